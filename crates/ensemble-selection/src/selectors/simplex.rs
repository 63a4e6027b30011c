//! The least value of a quadratic over weights that are at least 0 and sum to 1.

use batchwise_tensor_core::simd::vectorize;

/// What is left after this many moves for each weight lies along nearly flat directions.
const MOVES_PER_WEIGHT: usize = 400;

/// Moves `weights` towards the minimum, from the quadratic's `slopes` there. Moving weight `t`
/// between two entries bends it by `t^2` times their distance. Slopes within `slack` are level.
///
/// Each move shifts weight between the two entries that gain most from it. That needs no inverse,
/// so models that repeat one another do no harm, and a weight that is used up is exactly 0.
pub(super) fn minimize(
    distances: &[Vec<f64>],
    mut slopes: Vec<f64>,
    slack: f64,
    weights: &mut [f64],
) {
    let mut gains = vec![0.0; weights.len()];
    let step = |drop: f64, distance: f64, weight: f64| {
        let free = drop / (2.0 * distance);
        if free < weight { free } else { weight }
    };
    vectorize(
        #[inline(always)]
        || {
            for _ in 0..MOVES_PER_WEIGHT * weights.len() {
                let to = first_least(&slopes);
                let entries = slopes.iter().zip(&distances[to]).zip(&*weights);
                for (gain, ((slope, &distance), &weight)) in gains.iter_mut().zip(entries) {
                    let drop = slope - slopes[to];
                    let step = step(drop, distance, weight);
                    // It is negated, so that the best is the least.
                    *gain = if drop > slack {
                        step * (step * distance - drop)
                    } else {
                        0.0
                    };
                }
                let from = first_least(&gains);
                if gains[from] >= 0.0 {
                    return;
                }
                let amount = step(
                    slopes[from] - slopes[to],
                    distances[to][from],
                    weights[from],
                );
                weights[from] -= amount;
                weights[to] += amount;
                for ((slope, gained), lost) in
                    slopes.iter_mut().zip(&distances[to]).zip(&distances[from])
                {
                    *slope += amount * (lost - gained);
                }
            }
        },
    );
}

#[inline(always)]
fn first_least(values: &[f64]) -> usize {
    let lesser = |a: f64, b: f64| if b < a { b } else { a };
    let (mut lanes, (chunks, rest)) = ([f64::INFINITY; 8], values.as_chunks::<8>());
    for chunk in chunks {
        lanes
            .iter_mut()
            .zip(chunk)
            .for_each(|(lane, &value)| *lane = lesser(*lane, value));
    }
    let least = lanes
        .iter()
        .chain(rest)
        .copied()
        .fold(f64::INFINITY, lesser);
    values.iter().position(|&value| value == least).unwrap_or(0)
}
