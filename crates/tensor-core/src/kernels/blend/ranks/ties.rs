//! Pair counts for scores that take few values, as votes and small forests give. Each value's rows
//! are added up in a hash table, and only the values are sorted.

use super::Side;
use crate::kernels::math::Real;

/// The first scores, among which some have to repeat for the table to be worth filling.
const GLANCE: usize = 256;
const REPEATS: usize = 4;
/// The most values, so that the table stays in the second cache.
const MOST: usize = 8192;

#[derive(Debug, Clone, Default)]
pub(super) struct Ties<F> {
    /// Places in `values`, counted from 1. All are 0 between calls.
    table: Vec<u16>,
    values: Vec<Value<F>>,
}

#[derive(Debug, Clone, Copy)]
struct Value<F> {
    score: F,
    slot: u32,
    /// On the held side, and on the asking one. Even and odd rows are kept apart, so that a run of
    /// one score does not wait on one sum.
    weights: [[f64; 2]; 2],
}

impl<F: Real> Ties<F> {
    /// `None` if there are too many values.
    #[inline(never)]
    pub fn pairs_below(&mut self, held: Side<'_, F>, asking: Side<'_, F>) -> Option<f64> {
        if asking.scores.len() < GLANCE {
            return None;
        }
        self.table.resize(1 << u16::BITS, 0);
        let most = ((held.scores.len() + asking.scores.len()) / 8).min(MOST);
        let glance = Side {
            scores: &asking.scores[..GLANCE],
            ..asking
        };
        let rest = Side {
            scores: &asking.scores[GLANCE..],
            weights: asking.weights.map(|weights| &weights[GLANCE..]),
        };
        let few = self.add(glance, 1, most.min(GLANCE - REPEATS))
            && self.add(rest, 1, most)
            && self.add(held, 0, most);
        for value in &self.values {
            self.table[value.slot as usize] = 0;
        }
        let pairs = few.then(|| {
            self.values
                .sort_unstable_by(|a, b| a.score.to_f64().total_cmp(&b.score.to_f64()));
            let (mut below, mut pairs) = (0.0, 0.0);
            for value in &self.values {
                let [held, asking] = value.weights.map(|[even, odd]| even + odd);
                pairs += asking * (below + held / 2.0);
                below += held;
            }
            pairs
        });
        self.values.clear();
        pairs
    }

    /// Gives up, with `false`, at more than `most` values.
    fn add(&mut self, side: Side<'_, F>, which: usize, most: usize) -> bool {
        let table: &mut [u16; 1 << u16::BITS] = self.table.first_chunk_mut().expect("it was sized");
        for (row, &score) in side.scores.iter().enumerate() {
            // Adding 0 turns -0 into 0.
            let (score, weight) = (
                score + F::ZERO,
                side.weights.map_or(1.0, |weights| weights[row]),
            );
            let bits = score.to_f64().to_bits();
            let mut slot = ((bits ^ bits >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16;
            loop {
                let place = usize::from(table[usize::from(slot)]).wrapping_sub(1);
                let full = self.values.len() == most;
                match self.values.get_mut(place) {
                    Some(value) if value.score == score => {
                        break value.weights[which][row % 2] += weight;
                    }
                    Some(_) => slot = slot.wrapping_add(1),
                    None if full => return false,
                    None => {
                        self.values.push(Value {
                            score,
                            slot: slot.into(),
                            weights: [[0.0; 2]; 2],
                        });
                        table[usize::from(slot)] = self.values.len() as u16;
                    }
                }
            }
        }
        true
    }
}
