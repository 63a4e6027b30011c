//! Each kernel against a plain loop, in both precisions and at every level.

use super::*;
use crate::simd::SimdLevel;
use crate::{Rng, Seed};

const WIDTHS: [usize; 20] = [
    1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 80, 129, 1024, 1025, 2500,
];

/// Ways to draw a score: spread out, tied, crowded at both ends, dense, and extreme.
const DRAWS: [fn(&mut Rng) -> f32; 5] = [
    |rng| (rng.uniform() * 20.0 - 10.0) as f32,
    |rng| [-0.0, 0.0, 1.0, -2.5][rng.below(4)],
    |rng| (1.0 / (1.0 + (rng.uniform() * 60.0 - 30.0).exp())) as f32,
    |rng| {
        f32::from_bits(
            0x3f00_0000 + rng.below(20_000) as u32 + (rng.below(500) / 499 * 90_000_000) as u32,
        )
    },
    |rng| [f32::NEG_INFINITY, f32::MIN, 1e-42, 3.0, f32::MAX][rng.below(5)],
];

fn everywhere(scores: &[f32], check: impl Fn(Reals<'_>)) {
    let wide: Vec<f64> = scores.iter().map(|&score| score.into()).collect();
    for level in SimdLevel::available() {
        level.run(|| [Reals::F32(scores), Reals::F64(&wide)].map(&check));
    }
}

fn for_matrices(check: impl Fn(&[f32], usize, &[i64])) {
    let mut rng = Seed::new(1).rng();
    for (classes, draw) in WIDTHS
        .into_iter()
        .flat_map(|width| DRAWS.map(|draw| (width, draw)))
    {
        let scores: Vec<f32> = (0..19 * classes).map(|_| draw(&mut rng)).collect();
        let target = |row| {
            if row % 5 == 3 {
                -1
            } else {
                rng.below(classes) as i64
            }
        };
        check(&scores, classes, &(0..19).map(target).collect::<Vec<_>>());
    }
}

fn rank(row: &[f32], target: usize) -> usize {
    (0..row.len())
        .filter(|&class| row[class] > row[target] || (row[class] == row[target] && class < target))
        .count()
}

#[test]
fn row_kernels_match_plain_loops() {
    for_matrices(|scores, classes, targets| {
        let counted = || {
            scores
                .chunks(classes)
                .zip(targets)
                .enumerate()
                .filter(|(_, (_, target))| **target >= 0)
        };
        let weights: Vec<f64> = (0..targets.len()).map(|row| row as f64).collect();
        everywhere(scores, |reals| {
            for k in [1, 3, classes / 2 + 1] {
                let hit =
                    || counted().filter(|(_, (row, target))| rank(row, **target as usize) < k);
                let plain = Hits {
                    hits: hit().count() as f64,
                    rows: counted().count() as f64,
                    saw_nan: false,
                };
                assert_eq!(top_k_hits(reals, classes, targets, None, k), plain);
                let weighted = top_k_hits(reals, classes, targets, Some(&weights), k);
                assert_eq!(
                    weighted.hits,
                    hit().map(|(row, _)| weights[row]).sum::<f64>()
                );
            }
            let (mut best, mut max, mut excess) = ([0; 19], [0.0; 19], [0.0; 19]);
            assert!(!argmax(reals, classes, Some(targets), &mut best));
            log_sum_exp(reals, classes, Some(targets), &mut max, &mut excess);
            for (index, (row, _)) in counted() {
                let top = f64::from(row[best[index] as usize]);
                assert!(row.iter().all(|&x| f64::from(x) <= top));
                assert_eq!(rank(row, best[index] as usize), 0);
                let plain = row
                    .iter()
                    .map(|&x| (f64::from(x) - top).exp())
                    .sum::<f64>()
                    .ln();
                assert!(
                    (plain.is_nan() && excess[index].is_nan())
                        || (max[index] == top && (excess[index] - plain).abs() < 2e-6)
                );
            }
        });
    });
}

#[test]
fn a_nan_is_seen_wherever_it_stands() {
    for classes in WIDTHS.into_iter().filter(|&classes| classes < 2000) {
        for at in (0..2 * classes).step_by(1 + classes / 70) {
            let mut scores: Vec<f32> = (0..2 * classes).map(|index| index as f32).collect();
            scores[at] = f32::NAN;
            everywhere(&scores, |reals| {
                assert!(!reals.all_within(f64::NEG_INFINITY, f64::INFINITY));
                assert!(top_k_hits(reals, classes, &[0, 0], None, 1).saw_nan);
                assert!(argmax(reals, classes, None, &mut [0; 2]));
                let mut excess = [0.0; 2];
                log_sum_exp(reals, classes, None, &mut [0.0; 2], &mut excess);
                assert!(excess[at / classes].is_nan() && !excess[1 - at / classes].is_nan());
            });
        }
    }
}

#[test]
fn pair_counts_and_sorting_match_the_standard_sort() {
    let mut rng = Seed::new(2).rng();
    for len in [
        0,
        1,
        2,
        9,
        33,
        200,
        5000,
        buckets::PART,
        buckets::PART + 9001,
    ] {
        for (draw, one_in) in DRAWS.into_iter().flat_map(|draw| [(draw, 2), (draw, 50)]) {
            let scores: Vec<f32> = (0..len).map(|_| draw(&mut rng)).collect();
            let positive: Vec<bool> = (0..len).map(|_| rng.below(one_in) == 0).collect();
            let mut order: Vec<usize> = (0..len).collect();
            order.sort_by(|&a, &b| scores[b].partial_cmp(&scores[a]).unwrap());

            let limit = len as f64 / 7.0;
            let (mut found, mut above, mut twice_lost, mut precisions, mut area) =
                (0, 0, 0, 0.0, 0.0);
            for group in order.chunk_by(|&a, &b| scores[a] == scores[b]) {
                let rows = group.iter().filter(|&&row| positive[row]).count();
                let tied = group.len() - rows;
                let width = (limit - above as f64).clamp(0.0, tied as f64);
                area += width * (found as f64 + rows as f64 * width / tied.max(1) as f64 / 2.0);
                twice_lost += (rows * (2 * above + tied)) as u128;
                (found, above) = (found + rows, above + tied);
                precisions += (rows * found) as f64 / (found + above) as f64;
            }
            area += (limit - above as f64).max(0.0) * found as f64;
            everywhere(&scores, |reals| {
                let plain = PairCounts {
                    positives: found as u64,
                    negatives: above as u64,
                    twice_lost,
                };
                assert_eq!(count_pairs(reals, &positive), Ok(plain));
                assert!(
                    (precision_sum(reals, &positive).unwrap() - precisions).abs()
                        <= 1e-10 * precisions
                );
                assert!(
                    (partial_roc_area(reals, &positive, limit).unwrap() - area).abs()
                        <= 1e-10 * area
                );
            });

            let mut entries: Vec<Entry> = (0..len)
                .map(|row| Entry::by_value((-scores[row]).into(), row as u64))
                .collect();
            sort(&mut entries).unwrap();
            let mut seen = vec![false; len];
            for (entry, &row) in entries.iter().zip(&order) {
                assert_eq!(-entry.value(), f64::from(scores[row]));
                assert_eq!(scores[entry.payload() as usize], scores[row]);
                assert!(!std::mem::replace(
                    &mut seen[entry.payload() as usize],
                    true
                ));
            }
        }
    }
}
