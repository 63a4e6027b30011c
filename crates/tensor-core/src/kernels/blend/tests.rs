//! Each kernel against a plain loop, at every SIMD level and around every lane width.

use super::*;
use crate::simd::SimdLevel;
use crate::{Rng, Seed};

/// Runs a generic check in both precisions, with the error that each allows.
macro_rules! check {
    ($check:ident) => {
        for level in SimdLevel::available() {
            for len in (1..=35).chain([127, 128, 129, 1000]) {
                let rng = &mut Seed::new(len as u64).rng();
                level.run(|| $check::<f32>(rng, len, 1e-5));
                level.run(|| $check::<f64>(rng, len, 1e-13));
            }
        }
    };
}

/// Numbers in `[0, high)`, a fifth of them 0.
fn random<F: Real>(rng: &mut Rng, len: usize, high: f64) -> Vec<F> {
    let mut draw = || F::from_f64((1.25 * rng.uniform() - 0.25).max(0.0) * high);
    (0..len).map(|_| draw()).collect()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, error: f64) {
    let allowed = error * expected.abs().max(1.0);
    assert!(
        (actual - expected).abs() <= allowed,
        "{actual} is not {expected}"
    );
}

#[test]
fn losses_match_a_plain_sum() {
    fn losses<F: Precision>(rng: &mut Rng, len: usize, _: f64) {
        let columns: Vec<Vec<F>> = (0..6).map(|_| random(rng, len, 1.0)).collect();
        let columns: Vec<&[F]> = columns
            .iter()
            .chain(&columns[..1])
            .map(Vec::as_slice)
            .collect();
        let weights = random(rng, len, 3.0);
        for (loss, high, term) in [
            (
                Loss::Log,
                0.75,
                (|a, b| -f64::max(a + b, 1e-15).ln()) as fn(f64, f64) -> f64,
            ),
            (Loss::Absolute, -0.5, |a, b| (a + b).abs()),
            (Loss::Square, -0.5, |a, b| (a + b).powi(2)),
            (Loss::Nonzero, -0.5, |a, b| f64::from(a + b != 0.0)),
            (Loss::Product, -0.5, |a, b| a * b),
        ] {
            let offsets = random(rng, len, high);
            for weights in [None, Some(&weights[..])] {
                let totals = F::total_losses(loss, &offsets, 0.25, &columns, weights);
                assert_eq!(totals[0], totals[6], "equal columns, {loss:?}");
                for (total, column) in totals.into_iter().zip(&columns) {
                    let weight = |i: usize| weights.map_or(1.0, |weights| weights[i]);
                    let terms =
                        (0..len).map(|i| weight(i) * term(offsets[i], column[i].to_f64() / 4.0));
                    assert_close(total, terms.sum(), 1e-12);
                }
            }
        }
    }
    check!(losses);
}

#[test]
fn log_loss_is_exact_at_both_ends() {
    let columns: [&[f32]; 2] = [&[1.0; 1001], &[0.0; 1001]];
    let totals = f32::total_losses(Loss::Log, &[0.0; 1001], 1.0, &columns, None);
    assert_eq!(totals[0], 0.0);
    assert_close(totals[1], -1001.0 * 1e-15f64.ln(), 1e-14);
}

#[test]
fn sums_match_a_plain_loop() {
    fn sums<F: Precision>(rng: &mut Rng, len: usize, _: f64) {
        let values: Vec<F> = random(rng, len, 9.0);
        let mut sums = vec![1.0; len];
        F::add_scaled(&mut sums, &values, 0.3);
        F::add_scaled_ln(&mut sums, &values, 0.7, 1e-9);
        for (sum, value) in sums.into_iter().zip(values.into_iter().map(F::to_f64)) {
            assert_close(sum, 1.0 + 0.3 * value + 0.7 * value.max(1e-9).ln(), 1e-14);
        }
    }
    check!(sums);
}

#[test]
fn the_gram_matrix_fills_its_lower_triangle() {
    fn gram<F: Precision>(rng: &mut Rng, len: usize, error: f64) {
        let (rows, width) = (len % 19 + 1, len.next_multiple_of(GRAM_ALIGNMENT));
        let block: Vec<F> = random(rng, rows * width, 1.0);
        let mut totals = vec![1.0; rows * rows];
        F::add_gram(&mut totals, &block, width);
        for (at, total) in totals.into_iter().enumerate() {
            let (i, j) = (at / rows, at % rows);
            let product = |k: usize| block[i * width + k].to_f64() * block[j * width + k].to_f64();
            let added = if j <= i {
                (0..width).map(product).sum()
            } else {
                0.0
            };
            assert_close(total, 1.0 + added, error);
        }
    }
    check!(gram);
}

#[test]
fn logits_become_probabilities() {
    fn probabilities<F: Precision>(rng: &mut Rng, width: usize, error: f64) {
        let mut logits: Vec<F> = random(rng, 67 * width, 12.0);
        logits
            .iter_mut()
            .for_each(|logit| *logit -= F::from_f64(6.0));
        logits[0] = F::from_f64(f64::NEG_INFINITY);
        let mut values = logits.clone();
        F::to_probabilities(&mut values, width);
        for (values, logits) in values.chunks(width).zip(logits.chunks(width)) {
            let powers = logits.iter().map(|logit| logit.to_f64().exp());
            let total = powers.clone().sum::<f64>() + f64::from(width == 1);
            for (value, power) in values.iter().zip(powers) {
                assert_close(value.to_f64(), power / total, error);
            }
        }
    }
    check!(probabilities);
}

#[test]
fn checks_find_the_first_fault() {
    fn faults<F: Precision>(rng: &mut Rng, width: usize, error: f64) {
        let mut values = vec![F::from_f64(1.0 / width as f64); 5 * width];
        assert_eq!(F::first_outside(&values, 0.0, 1.0), None);
        assert_eq!(F::first_unnormalized(&values, width, 0.01), None);
        let at = rng.below(values.len());
        values[at] += F::ONE;
        let (row, sum) = F::first_unnormalized(&values, width, 0.01).expect("one row sums to 2");
        assert_eq!(row, at / width);
        assert_close(sum, 2.0, error);
        for fault in [1.5, -0.5, f64::NAN] {
            values[at] = F::from_f64(fault);
            assert_eq!(F::first_outside(&values, 0.0, 1.0), Some(at));
        }
    }
    check!(faults);
}

#[test]
fn only_lanes_that_clear_every_hurdle_gain() {
    for level in SimdLevel::available() {
        for len in 1..75 {
            let margins: Vec<f32> = random(&mut Seed::new(1).rng(), 2 * len, 1.0);
            let hurdles = [(len, 0.0, false), (0, 0.3, true), (0, 0.0, true)].map(
                |(start, height, tie_clears)| Hurdle {
                    start,
                    height,
                    tie_clears,
                },
            );
            let mut totals = vec![1.0; len];
            level.run(|| add_where_cleared(&mut totals, &margins, &hurdles, &[(2, 0.5), (3, 2.0)]));
            for (i, total) in totals.into_iter().enumerate() {
                let cleared = margins[len + i] > 0.0 && margins[i] >= 0.3;
                assert_eq!(total, if cleared { 3.5 } else { 3.0 });
            }
        }
    }
}

#[test]
fn pairs_match_a_double_loop_however_scores_crowd() {
    fn pairs<F: Precision>(rng: &mut Rng, len: usize, _: f64) {
        let mut buffers = RankBuffers::default();
        for shape in [
            (|x| x) as fn(f64) -> f64,
            |x| (x * 3.0).round() / 3.0,
            |x| x.powi(60),
            |x| 1.0 - x.powi(60),
            |x| if x < 0.8 { 0.5 + x * 1e-6 } else { x },
            |_| 0.25,
        ] {
            let [held, asking] = [len, len / 2 + 600].map(|len| {
                let scores = random(rng, len, 1.0)
                    .into_iter()
                    .map(|x| F::from_f64(shape(x)));
                (scores.collect::<Vec<_>>(), random::<f64>(rng, len, 2.0))
            });
            for weighted in [true, false] {
                let sides = [&held, &asking].map(|(scores, weights)| Side {
                    scores,
                    weights: weighted.then_some(weights),
                });
                let mut expected = 0.0;
                for (a, left) in held.0.iter().zip(&held.1) {
                    for (b, right) in asking.0.iter().zip(&asking.1) {
                        let weight = if weighted { left * right } else { 1.0 };
                        expected += weight * (f64::from(a < b) + f64::from(a <= b)) / 2.0;
                    }
                }
                assert_close(
                    F::pairs_below(sides[0], sides[1], &mut buffers),
                    expected,
                    1e-11,
                );
            }
        }
    }
    check!(pairs);
}
