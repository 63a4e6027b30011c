use batchwise_tensor_core::kernels::scores::target_ranks;
use batchwise_tensor_core::simd::vectorize;

use super::counts::{Counts, Outcomes};
use super::equal::share_equal;
use super::shared::Counted;
use crate::bootstrap::mean_resampler;
use crate::error::require;
use crate::input::{Block, Buffer, Need, Reading, Rows, Task};
use crate::state::{Share, State};
use crate::{Kind, Observations, Resampler, Result};

metric! {
    /// The share of rows whose predicted class is the target, as a fraction. A multilabel row is
    /// right only if all its labels are.
    Accuracy() -> f64, Maximize;
    example: "Accuracy::new().ignore_index(9).score(Labels(&[2, 1, 0, 1, 0]), &[2, 2, 1, 1, 9])" => 0.5;
    options: { reading: Reading = Reading::default(), top_k: usize = 1 }
    setters: classes, multilabel, threshold;
    state: Share;
    check: |this| require(this.top_k > 0, "top_k", this.top_k, "at least 1");
    name: |this| if this.top_k == 1 { "Accuracy".into() } else { format!("Top-{} accuracy", this.top_k) };
    measure: |this, batch| this.reading.decisions(batch, |rows| this.hits(rows));
    beside: |this, batch, shared| {
        let reading = Some(&this.reading).filter(|reading| this.top_k == 1 && reading.task != Task::Multilabel)?;
        Counted::of(reading, batch, shared)?.cheap_counts(reading, batch).map(Counts::share_right)
    };
    compute: |this| this.state.get();
    also: {
        fn format(&self, value: f64) -> String {
            format!("{:.2} %", 100.0 * value)
        }

        fn resampler(&self, batch: &Observations<'_>) -> Option<Resampler> {
            let right = |block: &Block<'_>| {
                let hit = |(class, target): (&i32, &i32)| f64::from(class == target);
                Ok(block.predicted.iter().zip(block.targets).map(hit).collect())
            };
            self.reading.decisions(batch, |rows| match self.top_k {
                1 if rows.labels == 1 => mean_resampler(rows, &right, |share| share),
                _ => Ok(None),
            }).ok()?
        }
    }
}

impl Accuracy {
    setter! {
        /// Counts a row as right if its target is among its `k` highest scores.
        top_k(k: usize) => top_k = k
    }

    #[inline]
    fn hits(&self, rows: &Rows<'_>) -> Result<Share> {
        match self.top_k {
            1 if rows.labels == 1 => return matches(rows),
            1 => return whole_matches(rows, rows.labels),
            k => require(
                rows.width > 1,
                "top_k",
                k,
                "1, unless each row has a score for every class and one target",
            )?,
        }
        let k = self.top_k.min(rows.width) as i32;
        rows.needing(Need::Ranks).fold(|share: &mut Share, block| {
            let mut buffer = Buffer::new();
            let ranks = buffer.take(block.targets.len());
            if target_ranks(block.scores, block.targets, ranks) || rows.kind == Kind::Probabilities
            {
                block.check_scores()?;
            }
            share.absorb(share_of(block, ranks, move |rank, _| rank < k));
            Ok(())
        })
    }
}

metric! {
    /// The share of samples that are right throughout: in every label of a multilabel row, or else
    /// at every position of an item on the first axis, such as a sequence. A sample has one weight.
    ExactMatch() -> f64, Maximize;
    example: "ExactMatch::new().score(Labels(&array![[1, 2], [3, 4]]), &array![[1, 2], [3, 0]])" => 0.5;
    options: { reading: Reading = Reading::default() }
    setters: classes, multilabel, threshold;
    state: Share;
    name: |_| "Exact match".into();
    measure: |this, batch| this.reading.decisions(batch, |rows| {
        if rows.classes.is_multilabel() {
            return whole_matches(rows, rows.labels);
        }
        let rank = batch.weights.as_ref().map_or(0, |weights| weights.shape().len());
        require(rank <= 1, "the rank of the weights", rank, "1: one weight for each sample")?;
        whole_matches(rows, rows.targets.shape().iter().skip(1).product::<usize>().max(1))
    });
    compute: |this| this.state.get();
}

metric! {
    /// The share of targets that were predicted wrongly. Each label of a multilabel row counts
    /// on its own.
    HammingLoss() -> f64, Minimize;
    example: "HammingLoss::new().multilabel().score(Labels(&array![[1, 0], [1, 1]]), &array![[1, 0], [0, 1]])" => 0.25;
    options: { reading: Reading = Reading::default() }
    setters: classes, multilabel, threshold;
    state: Share;
    name: |_| "Hamming loss".into();
    measure: |this, batch| this.reading.decisions(batch, matches);
    compute: |this| Ok(1.0 - this.state.get()?);
}

from_counts!(Accuracy, |this, [_, positive]| (this.top_k == 1)
    .then(|| share_right(positive)));
from_counts!(HammingLoss, |_, [_, positive]| Some(
    1.0 - share_right(positive)
));

#[inline]
fn share_right(class: Outcomes) -> f64 {
    (class.true_positives + class.true_negatives) / (class.support() + class.negatives())
}

/// The share of the targets for which `is_right` holds.
#[inline]
fn share_of(block: &Block<'_>, values: &[i32], is_right: impl Fn(i32, i32) -> bool) -> Share {
    if block.weights.is_some() {
        return block.mean(values, move |value, target| {
            f64::from(i32::from(is_right(value, target)))
        });
    }
    let (right, counted) = vectorize(
        #[inline(always)]
        || {
            values.iter().zip(block.targets).fold(
                (0u32, 0u32),
                |(right, counted), (&value, &target)| {
                    (
                        right + u32::from(is_right(value, target) & (target >= 0)),
                        counted + u32::from(target >= 0),
                    )
                },
            )
        },
    );
    Share {
        total: right.into(),
        weight: counted.into(),
    }
}

/// Counts each target on its own.
#[inline]
fn matches(rows: &Rows<'_>) -> Result<Share> {
    if let Some(share) = share_equal(rows) {
        return Ok(share);
    }
    rows.fold(|share: &mut Share, block| {
        share.absorb(share_of(block, block.predicted, |class, target| {
            class == target
        }));
        Ok(())
    })
}

/// Counts each run of `group` targets as one.
fn whole_matches(rows: &Rows<'_>, group: usize) -> Result<Share> {
    rows.fold_with(
        group,
        || 0,
        |share: &mut Share, block| {
            // 0 where right and 1 where wrong, so that the highest tells a group's result.
            let results = block.cells(block.predicted, |class, target| {
                u32::from(class as u32 != target)
            });
            let mut own = *share;
            vectorize(
                #[inline(always)]
                || {
                    for (sample, results) in results.chunks_exact(group).enumerate() {
                        let worst = results
                            .iter()
                            .fold(-1, |worst, &result| worst.max(result as i32));
                        let weight = if worst < 0 {
                            0.0
                        } else {
                            block.weight(sample * group)
                        };
                        own.add(f64::from(i32::from(worst == 0)), weight);
                    }
                },
            );
            *share = own;
            Ok(())
        },
    )
}
