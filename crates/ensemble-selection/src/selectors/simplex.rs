//! The least value of a quadratic form over weights that are at least 0 and sum to 1.

/// A move has to be worth more than rounding.
const SLOPE_TOLERANCE: f64 = 1e-13;
/// What is left after this many moves for each weight lies along nearly flat directions.
const MOVES_PER_WEIGHT: usize = 400;

/// Moves `weights` towards the minimum of `w' G w`, for a positive semidefinite `gram`.
///
/// Each move shifts weight between the two entries that gain most from it. That needs no inverse,
/// so models that repeat one another do no harm, and a weight that is used up is exactly 0.
pub(super) fn minimize(gram: &[f64], weights: &mut [f64]) {
    let len = weights.len();
    let row = |i: usize| &gram[i * len..][..len];
    let slope = |i| {
        row(i)
            .iter()
            .zip(&*weights)
            .map(|(product, weight)| product * weight)
            .sum()
    };
    let mut slopes: Vec<f64> = (0..len).map(slope).collect();
    let diagonal: Vec<f64> = (0..len).map(|i| row(i)[i]).collect();
    for _ in 0..MOVES_PER_WEIGHT * len {
        let to = (0..len).fold(0, |to, i| if slopes[i] < slopes[to] { i } else { to });
        let (mut from, mut amount, mut best_gain) = (to, 0.0, 0.0);
        for (i, &product) in row(to).iter().enumerate() {
            let drop = slopes[i] - slopes[to];
            if weights[i] > 0.0 && drop > SLOPE_TOLERANCE * slopes[i].abs() {
                let curvature = (diagonal[i] + diagonal[to] - 2.0 * product).max(0.0);
                let step = (drop / curvature).min(weights[i]);
                let gain = step * (2.0 * drop - step * curvature);
                if gain > best_gain {
                    (from, amount, best_gain) = (i, step, gain);
                }
            }
        }
        if from == to {
            return;
        }
        weights[from] -= amount;
        weights[to] += amount;
        for ((slope, gained), lost) in slopes.iter_mut().zip(row(to)).zip(row(from)) {
            *slope += amount * (gained - lost);
        }
    }
}
