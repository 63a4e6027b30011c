use batchwise_tensor_core::kernels::scores::target_ranks;
use batchwise_tensor_core::{parallel, simd::vectorize};

use super::counts::{Counts, Outcomes};
use super::shared::Counted;
use crate::bootstrap::mean_resampler;
use crate::error::require;
use crate::input::{Block, Buffer, Need, Reading, Rows, Task};
use crate::state::{Share, State};
use crate::{AnyView, Kind, Observations, Resampler, Result};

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
    if rows.kind == Kind::Labels
        && let Some(share) = equal_bytes(rows)
    {
        return Ok(share);
    }
    rows.fold(|share: &mut Share, block| {
        share.absorb(share_of(block, block.predicted, |class, target| {
            class == target
        }));
        Ok(())
    })
}

/// As [`matches`] for masks of bytes, which are compared in less time than it takes to widen them.
/// Gives `None` for other input, and if a byte may be out of range.
fn equal_bytes(rows: &Rows<'_>) -> Option<Share> {
    fn bytes<'a>(view: &AnyView<'a>) -> Option<&'a [u8]> {
        let is_unsigned = view.as_slice::<u8>().is_some() || view.as_slice::<bool>().is_some();
        Some(view.as_bytes().filter(|_| is_unsigned)?.0)
    }
    let (labels, targets) = (
        bytes(rows.predictions).filter(|_| rows.weights.is_none())?,
        bytes(rows.targets)?,
    );
    let ignored = rows
        .reading
        .ignore_index
        .and_then(|index| u8::try_from(index).ok());
    let count = |range: std::ops::Range<usize>| {
        let (mut right, mut counted, mut highest) = (0, 0, 0);
        let (skips, ignored) = (u8::from(ignored.is_some()), ignored.unwrap_or(0));
        vectorize(
            #[inline(always)]
            || {
                // So few that a lane's count fits a byte.
                for (labels, targets) in labels[range.clone()]
                    .chunks(64 * 255)
                    .zip(targets[range].chunks(64 * 255))
                {
                    let mut lanes = [[0u8; 64]; 3];
                    let mut add = {
                        #[inline(always)]
                        |lane: usize, label: u8, target: u8| {
                            let counts = 1 ^ (skips & u8::from(target == ignored));
                            lanes[0][lane] += counts & u8::from(label == target);
                            lanes[1][lane] += counts;
                            lanes[2][lane] =
                                lanes[2][lane].max(label.max(target) & counts.wrapping_neg());
                        }
                    };
                    let ((labels, last_labels), (targets, last_targets)) =
                        (labels.as_chunks::<64>(), targets.as_chunks::<64>());
                    for (labels, targets) in labels.iter().zip(targets) {
                        for lane in 0..64 {
                            add(lane, labels[lane], targets[lane]);
                        }
                    }
                    for (lane, (&label, &target)) in
                        last_labels.iter().zip(last_targets).enumerate()
                    {
                        add(lane, label, target);
                    }
                    right += lanes[0].iter().map(|&count| u64::from(count)).sum::<u64>();
                    counted += lanes[1].iter().map(|&count| u64::from(count)).sum::<u64>();
                    highest = lanes[2].into_iter().fold(highest, u8::max);
                }
            },
        );
        let share = Share {
            total: right as f64,
            weight: counted as f64,
        };
        Some(share)
            .filter(|_| usize::from(highest) < rows.limit())
            .ok_or(())
    };
    parallel::try_reduce(rows.len, 2, count, Share::plus).ok()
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
