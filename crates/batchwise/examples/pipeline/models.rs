//! Small linear classifiers of text. They stand in for a real model, and know nothing of
//! Batchwise but the padded batch.

use batchwise::ndarray::{Array1, Array2, ArrayView1, Axis, stack};
use batchwise::prelude::PaddedBatch;

const BUCKET_BITS: u32 = 16;

pub struct Model {
    bayes: bool,
    /// The length of its runs of characters, or `None` for words.
    run: Option<usize>,
    /// `[buckets, classes]`: counts for naive Bayes, and weights for logistic regression.
    table: Array2<f32>,
}

impl Model {
    pub fn dozen(classes: usize) -> Vec<Self> {
        let runs = (1..=5).map(Some).chain([None]);
        let table = Array2::zeros((1 << BUCKET_BITS, classes));
        let both = |run| {
            [true, false].map(|bayes| Self {
                bayes,
                run,
                table: table.clone(),
            })
        };
        runs.flat_map(both).collect()
    }

    pub fn name(&self) -> String {
        let method = if self.bayes {
            "naive Bayes"
        } else {
            "logistic"
        };
        self.run.map_or(format!("{method}, words"), |run| {
            format!("{method}, {run}-grams")
        })
    }

    /// `targets` are one-hot.
    pub fn learn(&mut self, batch: &PaddedBatch<u32>, targets: &Array2<f32>) {
        for (buckets, target) in self.buckets(batch).iter().zip(targets.rows()) {
            let step = if self.bayes {
                target.to_owned()
            } else {
                let logits = self.total(buckets, |weights| weights.to_owned());
                let odds = (&logits - logits.fold(f32::MIN, |top, &logit| top.max(logit))).exp();
                (&target - &odds / odds.sum()) * (0.5 / (buckets.len() as f32).sqrt())
            };
            buckets
                .iter()
                .for_each(|&bucket| self.table.row_mut(bucket).scaled_add(1.0, &step));
        }
    }

    pub fn logits(&self, batch: &PaddedBatch<u32>) -> Array2<f32> {
        let totals = self.table.sum_axis(Axis(0)) + self.table.nrows() as f32;
        let score = |row: ArrayView1<f32>| {
            if self.bayes {
                ((&row + 1.0) / &totals).ln()
            } else {
                row.to_owned()
            }
        };
        let rows: Vec<_> = self
            .buckets(batch)
            .iter()
            .map(|buckets| self.total(buckets, score))
            .collect();
        stack(
            Axis(0),
            &rows.iter().map(|row| row.view()).collect::<Vec<_>>(),
        )
        .expect("rows of one length")
    }

    /// Adds up `score` of each bucket's row, scaled so that long sentences are not overconfident.
    fn total(
        &self,
        buckets: &[usize],
        score: impl Fn(ArrayView1<f32>) -> Array1<f32>,
    ) -> Array1<f32> {
        let add = |sum: Array1<f32>, &bucket: &usize| sum + score(self.table.row(bucket));
        buckets.iter().fold(Array1::zeros(self.table.ncols()), add)
            / (buckets.len().max(1) as f32).sqrt()
    }

    /// The hashed features of each sentence, without its padding.
    fn buckets(&self, batch: &PaddedBatch<u32>) -> Vec<Vec<usize>> {
        let mix = |hash: u64, &id: &u32| (hash ^ u64::from(id)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bucket = |ids: &[u32]| (ids.iter().fold(1, mix) >> (64 - BUCKET_BITS)) as usize;
        let features = |ids: &[u32]| match self.run {
            Some(run) => ids.windows(run).map(bucket).collect(),
            None => ids.split(|&id| id < u32::from('a')).map(bucket).collect(),
        };
        batch
            .unpad(batch.ids())
            .expect("its own ids")
            .rows()
            .map(features)
            .collect()
    }
}
