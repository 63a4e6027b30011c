//! How much of the rows each pair of classifiers has in common, from 64 rows at a time.

use std::ops::Range;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::parallel;
use batchwise_tensor_core::simd::vectorize;

use crate::Pool;
use crate::pool::{GROUP, Tile, cut};
use crate::scoring::run;

/// The words of one stretch of rows, which stays in the cache while every pair is compared.
const WORDS: usize = 64;

/// Which rows count for a pair.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Overlap {
    /// They predict different classes.
    Differ,
    BothWrong,
}

/// A stretch of rows. Each model has a plane for each bit of the classes that it predicts, or one
/// for being wrong. A plane has one bit a row.
struct Stretch {
    rows: Range<usize>,
    /// By model, plane and word.
    bits: Vec<u64>,
}

/// Row `i` has the weight of the rows that count for slot `i` with each of slots `0..=i`.
pub(super) fn overlaps<F: Precision>(pool: &Pool<'_>, overlap: Overlap) -> Vec<Vec<f64>> {
    let planes = match overlap {
        Overlap::Differ => (pool.task().width().max(2) - 1).ilog2() as usize + 1,
        Overlap::BothWrong => 1,
    };
    let (slots, stretches) = (pool.outputs.slots(), cut(0..pool.rows(), 64 * WORDS));
    let tasks = stretches
        .clone()
        .flat_map(|rows| slots.chunks(GROUP).map(move |slots| (slots, rows.clone())));
    let pays = parallel::pays(pool.rows(), slots.len() * (16 + pool.outputs.row_cost()));
    let groups = run(tasks, pays, |(slots, rows)| {
        bits::<F>(pool, overlap, planes, slots, rows)
    });
    let stretches = stretches.zip(groups.chunks(slots.len().div_ceil(GROUP)));
    let stretches: Vec<_> = stretches
        .map(|(rows, groups)| Stretch {
            rows,
            bits: groups.concat(),
        })
        .collect();
    drop(groups);

    // A task takes every so-many-th model, which evens out the triangle.
    let pays = parallel::pays(
        pool.rows().div_ceil(64),
        8 * planes * slots.len() * slots.len(),
    );
    let tasks = if pays {
        (slots.len() / 48).clamp(2, 16)
    } else {
        1
    };
    let mut parts = parallel::map(0..tasks, |task| {
        let mut totals: Vec<Vec<f64>> = (task..slots.len())
            .step_by(tasks)
            .map(|i| vec![0.0; i + 1])
            .collect();
        for stretch in &stretches {
            match pool.weights_of(stretch.rows.clone()) {
                Some(weights) => stretch.weigh(overlap, planes, weights, &mut totals),
                None => stretch.count(overlap, planes, &mut totals),
            }
        }
        totals.into_iter()
    });
    slots
        .iter()
        .filter_map(|slot| parts[slot % tasks].next())
        .collect()
}

fn bits<F: Precision>(
    pool: &Pool<'_>,
    overlap: Overlap,
    planes: usize,
    slots: &[usize],
    rows: Range<usize>,
) -> Vec<u64> {
    let (outputs, words) = (&pool.outputs, rows.len().div_ceil(64));
    let (mut tile, mut classes) = (Tile::<F>::default(), Vec::new());
    let mut labels = vec![0u32; slots.len() * 64 * words];
    let targets: Vec<u32> = rows.clone().map(|row| pool.class(row) as u32).collect();
    for block in outputs.blocks(rows.clone()) {
        let start = block.start - rows.start;
        for (labels, values) in labels
            .chunks_mut(64 * words)
            .zip(outputs.read(slots, block, &mut tile))
        {
            outputs.task.classes(values, &mut classes);
            for ((label, &class), &target) in labels[start..]
                .iter_mut()
                .zip(&classes)
                .zip(&targets[start..])
            {
                *label = if overlap == Overlap::Differ {
                    class as u32
                } else {
                    u32::from(class as u32 != target)
                };
            }
        }
    }
    let mut bits = vec![0; slots.len() * planes * words];
    vectorize(
        #[inline(always)]
        || {
            for (bits, labels) in bits
                .chunks_mut(planes * words)
                .zip(labels.chunks(64 * words))
            {
                for (plane, bits) in bits.chunks_mut(words).enumerate() {
                    for (word, labels) in bits.iter_mut().zip(labels.as_chunks::<64>().0) {
                        let half = |labels: &[u32]| {
                            (0..32).fold(0, |bits, at| bits | (labels[at] >> plane & 1) << at)
                        };
                        *word =
                            u64::from(half(&labels[..32])) | u64::from(half(&labels[32..])) << 32;
                    }
                }
            }
        },
    );
    bits
}

impl Stretch {
    /// Each of `totals` is the row of the slot that is one less than its length.
    fn count(&self, overlap: Overlap, planes: usize, totals: &mut [Vec<f64>]) {
        let words = self.rows.len().div_ceil(64);
        let models = self.bits.chunks_exact(planes * words);
        vectorize(
            #[inline(always)]
            || {
                let mut counted = [0; WORDS];
                for totals in totals {
                    let ours = &self.bits[(totals.len() - 1) * planes * words..][..planes * words];
                    for (total, theirs) in totals.iter_mut().zip(models.clone()) {
                        compare(overlap, ours, theirs, &mut counted[..words]);
                        *total += counted[..words]
                            .iter()
                            .map(|word| u64::from(word.count_ones()))
                            .sum::<u64>() as u32 as f64;
                    }
                }
            },
        );
    }

    /// As [`Self::count`]. A table gives the weight of any subset of eight rows.
    fn weigh(&self, overlap: Overlap, planes: usize, weights: &[f64], totals: &mut [Vec<f64>]) {
        let (words, mut tables) = (self.rows.len().div_ceil(64), [[0.0; 256]; 8]);
        let mut counted = Vec::new();
        for (word, weights) in weights.chunks(64).enumerate() {
            for (table, weights) in tables.iter_mut().zip(weights.chunks(8)) {
                for (bit, weight) in weights.iter().enumerate() {
                    let (without, with) = table.split_at_mut(1 << bit);
                    with.iter_mut()
                        .zip(without)
                        .for_each(|(with, without)| *with = *without + weight);
                }
            }
            let plane = |plane: usize| {
                self.bits[plane * words + word..]
                    .iter()
                    .step_by(planes * words)
                    .copied()
                    .collect()
            };
            let by_plane: Vec<Vec<u64>> = (0..planes).map(plane).collect();
            for totals in totals.iter_mut() {
                counted.clear();
                counted.resize(totals.len(), 0);
                for plane in &by_plane {
                    let ours = plane[totals.len() - 1];
                    counted
                        .iter_mut()
                        .zip(plane)
                        .for_each(|(bits, &theirs)| *bits |= overlap.of(ours, theirs));
                }
                for (total, bits) in totals.iter_mut().zip(&counted) {
                    let [a, b, c, d, e, f, g, h]: [f64; 8] =
                        std::array::from_fn(|at| tables[at][usize::from((bits >> (8 * at)) as u8)]);
                    *total += ((a + b) + (c + d)) + ((e + f) + (g + h));
                }
            }
        }
    }
}

impl Overlap {
    #[inline(always)]
    fn of(self, ours: u64, theirs: u64) -> u64 {
        match self {
            Self::Differ => ours ^ theirs,
            Self::BothWrong => ours & theirs,
        }
    }
}

/// Marks the rows that count for two models, in any of their planes.
#[inline(always)]
fn compare(overlap: Overlap, ours: &[u64], theirs: &[u64], counted: &mut [u64]) {
    let words = counted.len();
    for ((bits, &ours), &theirs) in counted.iter_mut().zip(ours).zip(theirs) {
        *bits = overlap.of(ours, theirs);
    }
    let mut start = words;
    while start < ours.len() {
        for ((bits, &ours), &theirs) in counted.iter_mut().zip(&ours[start..]).zip(&theirs[start..])
        {
            *bits |= overlap.of(ours, theirs);
        }
        start += words;
    }
}
