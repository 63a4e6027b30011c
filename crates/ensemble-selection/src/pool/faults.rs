//! Finding invalid predictions.

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{Kind, parallel};

use super::{BLOCK, Interleaved, Outputs, Task, Tile, cut};
use crate::{Error, limits};

/// How far from 1 a row of probabilities may sum. It allows for `bf16`, and for rounded files.
const SLACK: f64 = 0.05;

impl Outputs<'_> {
    /// The first invalid prediction of each model that has one, in the order of the models.
    pub fn faults(&self, names: Option<&[String]>) -> Vec<(usize, Error)> {
        let mut faults = if self.is_f64() {
            self.scan::<f64>()
        } else {
            self.scan::<f32>()
        };
        faults.sort_by_key(|(slot, _)| *slot);
        faults.dedup_by_key(|(slot, _)| *slot);
        let describe = |(slot, Fault { row, value, rule }): (usize, Fault)| {
            let model = self.ids[slot];
            let name = names.map(|names| names[model].clone());
            (
                slot,
                Error::Prediction {
                    model,
                    name,
                    row,
                    value,
                    rule,
                },
            )
        };
        faults.into_iter().map(describe).collect()
    }

    /// Whether whole rows, as they were given, are valid.
    pub fn is_valid<F: Precision>(&self, values: &[F]) -> bool {
        self.check(values).is_none()
    }

    /// Some faults of each model that has any, in the order of its rows.
    fn scan<F: Precision>(&self) -> Vec<(usize, Fault)> {
        let (rows, width, slots) = (self.rows, self.task.width(), self.slots());
        if rows == 0 || self.is_valid_in_memory_order::<F>() {
            return Vec::new();
        }
        let [group, step] = self.tile_shape();
        let (groups, cost) = (slots.len().div_ceil(group), group * width * size_of::<F>());
        // Cutting the rows of all groups as one range keeps threads busy when models are few.
        let chunks = parallel::map_chunks(groups * rows, cost, |chunk| {
            let (mut tile, mut faults) = (Tile::<F>::default(), Vec::new());
            for index in chunk.start / rows..chunk.end.div_ceil(rows) {
                let slots = &slots[index * group..slots.len().min((index + 1) * group)];
                let part =
                    chunk.start.saturating_sub(index * rows)..rows.min(chunk.end - index * rows);
                for block in cut(part, step) {
                    for (&slot, values) in
                        slots
                            .iter()
                            .zip(self.given(slots, block.clone(), &mut tile))
                    {
                        let placed = |fault: Fault| Fault {
                            row: block.start + fault.row,
                            ..fault
                        };
                        faults.extend(self.check(values).map(|fault| (slot, placed(fault))));
                    }
                }
            }
            faults
        });
        chunks.into_iter().flatten().collect()
    }

    /// Rows of one value can be checked in any order.
    fn is_valid_in_memory_order<F: Precision>(&self) -> bool {
        let Some(Interleaved { memory, .. }) =
            self.interleaved.as_ref().filter(|_| self.task.width() == 1)
        else {
            return false;
        };
        let chunks = parallel::map_chunks(memory.len(), size_of::<F>(), |chunk| {
            let mut scratch = Vec::new();
            cut(chunk, BLOCK).all(|block| self.is_valid::<F>(memory.floats(block, &mut scratch)))
        });
        chunks.into_iter().all(|valid| valid)
    }

    fn check<F: Precision>(&self, values: &[F]) -> Option<Fault> {
        let width = self.task.width();
        let outside = |low: f64, high: f64, rule| {
            let at = F::first_outside(values, low, high)?;
            Some(Fault {
                row: at / width,
                value: values[at].to_f64(),
                rule,
            })
        };
        let largest = -F::MIN.to_f64();
        match (self.kind, self.task) {
            (Kind::Probabilities, _) => {
                // The sums go first, since they have enough to do while memory arrives.
                let unnormalized = (width > 1).then(|| F::first_unnormalized(values, width, SLACK));
                outside(0.0, 1.0, "a probability must be from 0 to 1").or_else(|| {
                    let (row, value) = unnormalized??;
                    Some(Fault {
                        row,
                        value,
                        rule: "a row of probabilities must sum to 1",
                    })
                })
            }
            (Kind::Logits, Task::Binary) => {
                outside(f64::NEG_INFINITY, f64::INFINITY, "a logit must be a number")
            }
            (Kind::Logits, _) => {
                // Masked classes are the rare case, so one test clears most blocks.
                outside(-largest, largest, "")?;
                let (value, rule) = (f64::NEG_INFINITY, "a row needs one finite logit");
                outside(value, largest, "a logit must be finite or minus infinity").or_else(|| {
                    let masked = |row: &[F]| row.iter().all(|logit| logit.to_f64() == value);
                    let row = values.chunks(width).position(masked)?;
                    Some(Fault { row, value, rule })
                })
            }
            _ => {
                let largest = largest.min(limits::MAGNITUDE);
                outside(
                    -largest,
                    largest,
                    "a value must be finite, and within 1e90 of 0",
                )
            }
        }
    }
}

struct Fault {
    row: usize,
    value: f64,
    rule: &'static str,
}
