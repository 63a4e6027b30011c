use batchwise_tensor_core::kernels::scores::top_k_hits;
use batchwise_tensor_core::simd::vectorize;

use super::Outcomes;
use crate::Result;
use crate::error::require;
use crate::input::{Block, Reading, Rows};
use crate::state::{Share, State};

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
    compute: |this| this.state.get();
    also: {
        fn format(&self, value: f64) -> String {
            format!("{:.2} %", 100.0 * value)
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
        if rows.width == 1 || (self.reading.threshold.is_some() && self.top_k == 1) {
            require(
                self.top_k == 1,
                "top_k",
                self.top_k,
                "1, unless each row has a score for every class and one target",
            )?;
            return if rows.labels == 1 {
                rows.fold(matches)
            } else {
                whole_matches(rows, rows.labels)
            };
        }
        rows.fold(|share: &mut Share, block| {
            let found = top_k_hits(
                block.scores,
                rows.width,
                block.targets,
                block.weights,
                self.top_k,
            );
            share.absorb(Share {
                total: found.hits,
                weight: found.rows,
            });
            block.check_scores(found.saw_nan)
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
    measure: |this, batch| this.reading.decisions(batch, |rows| rows.fold(matches));
    compute: |this| Ok(1.0 - this.state.get()?);
}

from_counts!(Accuracy, |this, [_, positive]| (this.top_k == 1)
    .then(|| share_right(positive)));
from_counts!(HammingLoss, |_, [_, positive]| Some(
    1.0 - share_right(positive)
));

fn share_right(class: Outcomes) -> f64 {
    (class.true_positives + class.true_negatives) / (class.support() + class.negatives())
}

/// Adds each target on its own.
fn matches(share: &mut Share, block: &Block<'_>) -> Result<()> {
    let predicted = block.predicted()?;
    let pairs = predicted.iter().zip(block.targets);
    if block.weights.is_some() {
        let mut right = vec![0.0; predicted.len()];
        vectorize(
            #[inline(always)]
            || {
                right
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(right, (class, target))| {
                        *right = if class == target { 1.0 } else { 0.0 }
                    })
            },
        );
        share.absorb(block.mean(&right));
        return Ok(());
    }
    let (right, counted) = vectorize(
        #[inline(always)]
        || {
            pairs.fold((0, 0), |(right, counted), (&class, &target)| {
                (
                    right + i64::from((class == target) & (target >= 0)),
                    counted + i64::from(target >= 0),
                )
            })
        },
    );
    share.absorb(Share {
        total: right as f64,
        weight: counted as f64,
    });
    Ok(())
}

/// Adds each run of `group` targets as one.
fn whole_matches(rows: &Rows<'_>, group: usize) -> Result<Share> {
    rows.fold_groups(group, |share: &mut Share, block| {
        let predicted = block.predicted()?;
        for (sample, (classes, targets)) in predicted
            .chunks(group)
            .zip(block.targets.chunks(group))
            .enumerate()
        {
            if targets.iter().any(|&target| target >= 0) {
                let right = classes
                    .iter()
                    .zip(targets)
                    .fold(true, |all, (&class, &target)| {
                        all & ((class == target) | (target < 0))
                    });
                share.add(right.into(), block.weight(sample * group));
            }
        }
        Ok(())
    })
}
