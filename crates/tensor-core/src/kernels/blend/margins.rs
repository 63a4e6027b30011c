//! Which of many candidates would get a row right.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::memory::prefetch;
use crate::simd::level;

/// How many hurdles ahead the margins are fetched.
const AHEAD: usize = 4;

/// A height that each candidate's margin has to be above.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hurdle {
    /// Where the first candidate's margin is. The others' follow it.
    pub start: usize,
    /// The height.
    pub height: f32,
    /// Whether a margin of exactly that height is enough.
    pub tie_clears: bool,
}

/// For each row, adds its weight to the total of every candidate that clears all its hurdles.
///
/// A row is where its hurdles end, and its weight. It has at least one hurdle.
pub fn add_where_cleared(
    totals: &mut [f64],
    margins: &[f32],
    hurdles: &[Hurdle],
    rows: &[(usize, f64)],
) {
    dispatch!(level(), simd => add(simd, totals, margins, hurdles, rows));
}

#[simd]
fn add<S: Simd>(
    _: S,
    totals: &mut [f64],
    margins: &[f32],
    hurdles: &[Hurdle],
    rows: &[(usize, f64)],
) {
    let len = totals.len();
    let (mut standing, mut first) = (vec![1.0f32; len], 0);
    for &(end, weight) in rows {
        for at in first..end {
            if let Some(later) = hurdles.get(at + AHEAD) {
                (0..len.min(256))
                    .step_by(16)
                    .for_each(|line| prefetch(margins, later.start + line));
            }
            let Hurdle {
                start,
                height,
                tie_clears,
            } = hurdles[at];
            let height = [height, height.next_down()][usize::from(tie_clears)];
            let candidates = standing.iter_mut().zip(&margins[start..start + len]);
            if at + 1 < end {
                for (standing, &margin) in candidates {
                    *standing = if margin > height { *standing } else { 0.0 };
                }
            } else {
                for ((standing, &margin), total) in candidates.zip(&mut *totals) {
                    *total += weight * f64::from(if margin > height { *standing } else { 0.0 });
                    *standing = 1.0;
                }
            }
        }
        first = end;
    }
}
