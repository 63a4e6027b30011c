//! Each kernel against a plain loop, in both precisions and at every level.

use super::*;
use crate::simd::SimdLevel;
use crate::{Rng, Seed};

const WIDTHS: [usize; 26] = [
    2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 79, 80, 112, 128, 129, 160, 1024, 1025,
    2500, 8193,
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

/// Two vectors of the widest kind, and some rows more.
const ROWS: usize = 35;
const ANY: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// Checks rows as they are, and then class by class with a gap between the classes.
fn in_both_orders(scores: &[f32], classes: usize, check: impl Fn(Matrix<'_>)) {
    let (rows, stride) = (scores.len() / classes, scores.len() / classes + 3);
    everywhere(scores, |reals| {
        check(Matrix::by_rows(reals, [rows, classes]))
    });
    let score = |index: usize| {
        scores
            .get(index % stride * classes + index / stride)
            .copied()
            .unwrap_or(f32::NAN)
    };
    let turned: Vec<f32> = (0..stride * classes).map(score).collect();
    everywhere(&turned, |reals| {
        check(Matrix::by_classes(reals, [rows, classes], stride))
    });
}

fn rank(row: &[f32], target: usize) -> usize {
    (0..row.len())
        .filter(|&class| row[class] > row[target] || (row[class] == row[target] && class < target))
        .count()
}

#[test]
fn row_kernels_match_plain_loops() {
    let mut rng = Seed::new(1).rng();
    for (classes, draw) in WIDTHS
        .into_iter()
        .flat_map(|width| DRAWS.map(|draw| (width, draw)))
    {
        let scores: Vec<f32> = (0..ROWS * classes).map(|_| draw(&mut rng)).collect();
        let targets: [i32; ROWS] = std::array::from_fn(|row| {
            if row % 5 == 3 {
                -1
            } else {
                rng.below(classes) as i32
            }
        });
        let plain = |row: &[f32]| {
            let top = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let best = row.iter().position(|&x| x == top).unwrap();
            let term = |class: usize| (f64::from(row[class]) - f64::from(top)).exp();
            let sums = [1, 2].map(|scale| {
                let others = Vec::from_iter((0..classes).filter(|&class| class != best));
                // One long sum of equal terms would itself be off by more than the tolerance.
                let of_piece = |piece: &[usize]| {
                    piece
                        .iter()
                        .map(|&class| term(class).powi(scale))
                        .sum::<f64>()
                };
                others.chunks(64).map(of_piece).sum::<f64>()
            });
            (
                best,
                f64::from(top),
                sums,
                row.iter().map(|&x| f64::from(x)).sum::<f64>(),
            )
        };
        let plain: Vec<_> = scores.chunks(classes).map(plain).collect();
        let are_probabilities = scores.iter().all(|x| (0.0..=1.0).contains(x));
        in_both_orders(&scores, classes, |matrix| {
            let (mut best, mut ranks, mut totals) = ([0; ROWS], [0; ROWS], [0.0; ROWS]);
            assert!(best_classes(matrix, ANY, Some(&targets), &mut best));
            assert_eq!(
                best_classes(matrix, [0.0, 1.0], None, &mut [0; ROWS]),
                are_probabilities
            );
            assert!(!target_ranks(matrix, &targets, &mut ranks));
            assert_eq!(sum_probabilities(matrix, &mut totals), are_probabilities);
            let counted = || (0..ROWS).filter(|&row| targets[row] >= 0);
            for row in counted() {
                assert_eq!(best[row] as usize, plain[row].0);
                assert_eq!(
                    ranks[row] as usize,
                    rank(&scores[row * classes..][..classes], targets[row] as usize)
                );
                assert!(
                    !are_probabilities || (totals[row] - plain[row].3).abs() <= 1e-5 * plain[row].3
                );
            }
            for scale in (1..=2).filter(|_| classes <= NARROW || matrix.as_rows().is_some()) {
                let (mut max, mut others) = ([0.0; ROWS], [0.0; ROWS]);
                sum_exp(matrix, scale as f64, &targets, &mut max, &mut others);
                let tolerance = if matrix.round(0.1) == 0.1 {
                    1e-13
                } else {
                    3e-6
                };
                for row in counted() {
                    let (top, sum) = (plain[row].1, plain[row].2[scale - 1]);
                    assert!(
                        (sum.is_nan() && others[row].is_nan())
                            || (max[row] == top && (others[row] - sum).abs() <= tolerance * sum),
                        "{classes} classes: {} is not {sum}",
                        others[row]
                    );
                }
            }
        });
    }
}

#[test]
fn a_nan_is_seen_wherever_it_stands() {
    for classes in WIDTHS.into_iter().filter(|&classes| classes < 2000) {
        for (row, class) in (0..classes)
            .rev()
            .step_by(1 + classes / 40)
            .map(|class| (class * 5 % 18, class))
        {
            let mut scores: Vec<f32> = (0..18 * classes)
                .map(|index| (index % 97) as f32 / 97.0)
                .collect();
            scores[row * classes + class] = f32::NAN;
            everywhere(&scores, |reals| assert!(!reals.all_within(ANY[0], ANY[1])));
            in_both_orders(&scores, classes, |matrix| {
                assert!(target_ranks(matrix, &[0; 18], &mut [0; 18]));
                assert!(!best_classes(matrix, ANY, None, &mut [0; 18]));
                assert!(!sum_probabilities(matrix, &mut [0.0; 18]));
                if classes <= NARROW || matrix.as_rows().is_some() {
                    let mut others = [0.0; 18];
                    sum_exp(matrix, 1.0, &[0; 18], &mut [0.0; 18], &mut others);
                    assert!((0..18).all(|other| others[other].is_nan() == (other == row)));
                }
            });
        }
    }
}

#[test]
fn wide_labels_are_the_best_classes() {
    everywhere(&[1.0, 3.0, 3.0, 9.0, 0.0, 0.0], |reals| {
        let mut best = [7; 2];
        assert!(!argmax(reals, 3, None, &mut best));
        assert_eq!(best, [1, 0]);
    });
    everywhere(&[1.0, f32::NAN], |reals| {
        assert!(argmax(reals, 2, Some(&[0]), &mut [0]))
    });
}

#[test]
fn binary_logits_match_their_formulas() {
    let mut rng = Seed::new(3).rng();
    let logits: Vec<f32> = (0..200)
        .map(|row| DRAWS[row % 5](&mut rng))
        .chain([f32::INFINITY, 60.0, -60.0])
        .collect();
    let targets: Vec<i32> = logits.iter().map(|_| rng.below(2) as i32).collect();
    everywhere(&logits, |reals| {
        let (mut chances, mut losses) = ([0.0; 203], [0.0; 203]);
        logistic(reals, None, &mut chances);
        logistic(reals, Some(&targets), &mut losses);
        let epsilon = if let Reals::F64(_) = reals {
            f64::EPSILON
        } else {
            f32::EPSILON.into()
        };
        for (row, x) in logits.iter().map(|&x| f64::from(x)).enumerate() {
            let loss = (x * f64::from(1 - 2 * targets[row])).max(0.0) + (-x.abs()).exp().ln_1p();
            for (ours, plain) in [
                (chances[row], 1.0 / (1.0 + (-x).exp())),
                (losses[row], loss),
            ] {
                assert!(
                    ours == plain || (ours - plain).abs() <= (4.0 + x.abs()) * epsilon * plain,
                    "{x}: {ours} is not {plain}"
                );
            }
        }
    });
}

#[test]
fn columns_are_copied_in_order() {
    for (width, classes) in [(2, 0..2), (3, 0..3), (7, 0..7), (40, 5..9), (40, 9..40)] {
        let scores: Vec<f32> = (0..ROWS * width).map(|index| index as f32).collect();
        everywhere(&scores, |reals| {
            let (matrix, mut buffer) =
                (Matrix::by_rows(reals, [ROWS, width]), RealBuffer::default());
            let columns = matrix.columns(classes.clone(), &mut buffer);
            let ours = columns.flat_map(|column| (0..column.len()).map(move |row| column.at(row)));
            assert!(
                ours.eq(classes
                    .clone()
                    .flat_map(|class| (0..ROWS).map(move |row| matrix.at(row, class))))
            );
        });
    }
}

#[test]
fn ranks_match_counting() {
    let mut rng = Seed::new(4).rng();
    for (len, draw) in [0, 1, 7, 8, 9, 17, 100, 900]
        .into_iter()
        .flat_map(|len| DRAWS.map(|draw| (len, draw)))
    {
        let scores: Vec<f32> = (0..len + 50)
            .map(|_| draw(&mut rng))
            .chain([f32::INFINITY])
            .collect();
        let count = |own: f32, ties: bool| {
            scores[..len]
                .iter()
                .filter(|&&x| x > own || (ties && x == own))
                .count() as u32
        };
        let plain: Vec<_> = scores
            .iter()
            .map(|&own| [count(own, false), count(own, true)])
            .collect();
        everywhere(&scores, |reals| {
            let (mut ranker, mut ranks) = (Ranker::default(), vec![[0; 2]; scores.len()]);
            for questions in [usize::MAX, 1] {
                ranker.hold(reals.slice(0..len), questions);
                ranker.rank(reals, &mut ranks);
                assert_eq!(ranks, plain);
            }
        });
    }
}

#[test]
fn pair_sums_and_sorting_match_the_standard_sort() {
    let mut rng = Seed::new(2).rng();
    for len in [
        0,
        1,
        2,
        9,
        13,
        33,
        200,
        900,
        5000,
        sort::PIECE,
        sort::PIECE + 1,
        70_001,
        pairs::MANY,
    ] {
        for (draw, one_in) in DRAWS.into_iter().flat_map(|draw| [(draw, 2), (draw, 50)]) {
            let scores: Vec<f32> = (0..len).map(|_| draw(&mut rng)).collect();
            let positive: Vec<bool> = (0..len).map(|_| rng.below(one_in) == 0).collect();
            let mut order: Vec<usize> = (0..len).collect();
            order.sort_by(|&a, &b| scores[b].partial_cmp(&scores[a]).unwrap());

            let limit = positive.iter().filter(|&&positive| !positive).count() as f64 / 8.0;
            let (mut found, mut above, mut twice_won, mut precisions, mut area) =
                (0, 0, 0, 0.0, 0.0);
            for group in order.chunk_by(|&a, &b| scores[a] == scores[b]) {
                let rows = group.iter().filter(|&&row| positive[row]).count();
                let tied = group.len() - rows;
                let width = (limit - above as f64).clamp(0.0, tied as f64);
                area += width * (found as f64 + rows as f64 * width / tied.max(1) as f64 / 2.0);
                twice_won += tied * (2 * found + rows);
                (found, above) = (found + rows, above + tied);
                precisions += (rows * found) as f64 / (found + above) as f64;
            }
            everywhere(&scores, |reals| {
                let parts = [0..len / 3, len / 3..len / 3, len / 3..len];
                let rows = Labelled::from_iter(
                    parts.map(|part| (reals.slice(part.clone()), &positive[part])),
                );
                let plain = PairSums {
                    sum: twice_won as f64 / 2.0,
                    sizes: [found, above],
                };
                assert_eq!(rows.sums(Goal::Area(1.0)), Ok(plain));
                for (goal, plain) in [(Goal::Precisions, precisions), (Goal::Area(0.125), area)] {
                    assert!((rows.sums(goal).unwrap().sum - plain).abs() <= 1e-10 * plain);
                }
            });

            let fill = |first: usize, out: &mut [Entry]| {
                (first..).zip(out).for_each(|(row, out)| {
                    *out = Entry::by_value((-scores[row]).into(), row as u64)
                });
            };
            for level in SimdLevel::available() {
                let entries = level.run(|| sorted(len, &fill)).unwrap();
                let rows = entries
                    .iter()
                    .map(|entry| (-entry.value(), entry.payload() as usize));
                assert!(rows.eq(order.iter().map(|&row| (scores[row].into(), row))));
            }
        }
    }
}
