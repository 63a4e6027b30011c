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

mod ranks;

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
            (Loss::Signed, -0.5, |a, b| a + b),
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
fn a_floor_is_below_the_change_in_log_loss_and_close_for_small_steps() {
    fn floors<F: Precision>(rng: &mut Rng, len: usize, _: f64) {
        let len = len + len / 1000 * 1111;
        let (column, weights) = (random::<F>(rng, len, 1.0), random::<f64>(rng, len, 3.0));
        for (step, lowest, slack) in [
            (0.5, 0.0, f64::INFINITY),
            (0.01, 1e-17, f64::INFINITY),
            (0.02, 0.2, 1e-4),
        ] {
            let blend: Vec<f64> = random::<f64>(rng, len, 0.8)
                .iter()
                .map(|q| q + lowest)
                .collect();
            let offsets: Vec<f64> = blend.iter().map(|q| q * (1.0 - step)).collect();
            let loss = |offsets, step| {
                F::total_losses(Loss::Log, offsets, step, &[&column], Some(&weights))[0]
            };
            let change = loss(&offsets, step) - loss(&blend, 0.0);
            let floor = F::log_loss_floors(&offsets, step, &[&column], &weights)[0];
            assert!(
                (0.0..=slack * len as f64).contains(&(change - floor)),
                "{floor} and {change}"
            );
        }
    }
    check!(floors);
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
    fn sums<F: Precision>(rng: &mut Rng, len: usize, error: f64) {
        let columns: Vec<Vec<F>> = (0..len % 10 + 1).map(|_| random(rng, len, 9.0)).collect();
        let (columns, weights) = (slices(&columns), random::<f64>(rng, columns.len(), 1.0));
        let (mut sums, mut mixed, mut wide) = (vec![1.0; len], vec![F::ZERO; len], vec![0.0; len]);
        F::add_columns(&mut sums, &columns, &weights);
        F::mix(&mut mixed, &sums, columns[0], [0.5, 3.0]);
        F::mix_wide(&mut wide, &sums, columns[0], [0.5, 3.0]);
        let mut logarithms = columns[0].to_vec();
        F::to_logarithms(&mut logarithms);
        for at in 0..len {
            let terms = columns
                .iter()
                .zip(&weights)
                .map(|(column, w)| w * column[at].to_f64());
            assert_eq!(sums[at], terms.fold(1.0, |sum, term| sum + term));
            assert_eq!(wide[at], (sums[at] + 0.5 * columns[0][at].to_f64()) / 3.0);
            assert_close(mixed[at].to_f64(), wide[at], error);
            assert_close(
                logarithms[at].to_f64().exp(),
                columns[0][at].to_f64(),
                error,
            );
        }
    }
    check!(sums);
}

fn slices<F>(columns: &[Vec<F>]) -> Vec<&[F]> {
    columns.iter().map(Vec::as_slice).collect()
}

#[test]
fn distances_match_a_plain_sum() {
    fn distances<F: Precision>(rng: &mut Rng, len: usize, error: f64) {
        let mut columns: Vec<Vec<F>> = (0..len % 13 + 1).map(|_| random(rng, len, 1.0)).collect();
        columns.push(columns[0].clone());
        let (targets, weights) = (random::<f64>(rng, len, 1.0), random::<f64>(rng, len, 2.0));
        let (count, columns) = (columns.len() + 1, slices(&columns));
        let value = |row: usize, at: usize| {
            if row == 0 {
                targets[at]
            } else {
                columns[row - 1][at].to_f64()
            }
        };
        for (norm, power) in [(Norm::Square, 2), (Norm::Absolute, 1)] {
            for (weights, narrow) in [(None, true), (Some(&weights[..]), true), (None, false)] {
                let (lead, among_lead) = (rng.below(count) + 1, rng.below(2) == 0);
                let mut sums = DistanceSums::new(norm, [count, lead], among_lead, narrow);
                let rows = Rows {
                    targets: &targets,
                    columns: &columns,
                    reference: columns[1],
                    weights,
                };
                F::add_distances(&mut sums, rows);
                sums.merge(&sums.clone());
                for later in if among_lead { 1 } else { lead }..count {
                    for leading in 0..later.min(lead) {
                        let term = |at: usize| {
                            let gap = (value(leading, at) - value(later, at)).abs();
                            weights.map_or(1.0, |weights| weights[at]) * gap.powi(power)
                        };
                        let (actual, expected) = (
                            sums.between(leading, later),
                            (0..len).map(term).sum::<f64>(),
                        );
                        assert_close(actual, 2.0 * expected, if narrow { error } else { 1e-13 });
                        assert!((leading, later) != (1, count - 1) || actual == 0.0);
                    }
                }
            }
        }
    }
    check!(distances);
}

#[test]
fn transposing_and_splitting_move_every_value() {
    fn moves<F: Precision>(rng: &mut Rng, len: usize, _: f64) {
        let width = rng.below(20) + 1;
        let lines: Vec<Vec<F>> = (0..len).map(|_| random(rng, width + 3, 1.0)).collect();
        let mut turned = vec![-F::ONE; width * (len + 1)];
        F::transpose(&slices(&lines), 2..2 + width, &mut turned, len + 1);
        for (column, turned) in (2..).zip(turned.chunks(len + 1)) {
            let expected: Vec<F> = lines
                .iter()
                .map(|line| line[column])
                .chain([-F::ONE])
                .collect();
            assert_eq!(turned, expected);
        }

        let flags: Vec<u8> = (0..len).map(|_| rng.below(2) as u8).collect();
        let expected = [0, 1].map(|side| {
            let rows = (0..len).filter(|&row| flags[row] == side);
            rows.map(|row| turned[row]).collect::<Vec<F>>()
        });
        let mut sides = expected
            .each_ref()
            .map(|side| vec![F::ZERO; side.len() + SPLIT_SLACK]);
        let counts = F::split(
            &turned[..len],
            &flags,
            sides.each_mut().map(Vec::as_mut_slice),
        );
        for side in 0..2 {
            assert_eq!(sides[side][..counts[side]], expected[side]);
        }
    }
    check!(moves);
}

#[test]
fn a_weighted_median_is_that_of_the_repeated_values() {
    fn medians<F: Precision>(rng: &mut Rng, count: usize, _: f64) {
        let columns: Vec<Vec<F>> = (0..count).map(|_| random(rng, 19, 1.0)).collect();
        for most in [1, 3] {
            let repeats: Vec<usize> = (0..count).map(|_| rng.below(most) + 1).collect();
            let weights: Vec<f64> = repeats
                .iter()
                .map(|&repeats| repeats as f64 / 6.0)
                .collect();
            let mut medians = [0.0; 19];
            F::medians(&mut medians, &slices(&columns), &weights);
            for (at, median) in medians.into_iter().enumerate() {
                let repeated = columns.iter().zip(&repeats);
                let mut all: Vec<f64> = repeated
                    .flat_map(|(column, &n)| vec![column[at].to_f64(); n])
                    .collect();
                all.sort_by(f64::total_cmp);
                assert_eq!(
                    median,
                    (all[(all.len() - 1) / 2] + all[all.len() / 2]) / 2.0
                );
            }
        }
    }
    check!(medians);
}

#[test]
fn logits_become_probabilities() {
    fn probabilities<F: Precision>(rng: &mut Rng, width: usize, error: f64) {
        let mut logits: Vec<F> = random(rng, 67 * width, 12.0);
        logits
            .iter_mut()
            .for_each(|logit| *logit -= F::from_f64(6.0));
        logits[0] = F::from_f64(f64::NEG_INFINITY);
        let (mut values, mut maxima) = (logits.clone(), [F::ZERO; 67]);
        F::row_maxima(&logits, width, &mut maxima);
        for (row, highest) in logits.chunks(width).zip(maxima) {
            assert!(row.contains(&highest) && row.iter().all(|&logit| logit <= highest));
        }
        let mut alone = logits[66 * width..].to_vec();
        F::to_probabilities(&mut alone, width);
        F::to_probabilities(&mut values, width);
        assert_eq!(values[66 * width..], alone, "a row's place does not matter");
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
        let mut values = vec![F::from_f64(1.0 / width as f64); 135 * width];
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
