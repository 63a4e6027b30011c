//! Which positions of an epoch each rank takes at each step.
//!
//! A step is a run of positions, cut into one slot a rank. So what has been handed out is always
//! a prefix of the epoch, and one number says where all ranks are.

use std::ops::Range;

use crate::Shard;

/// How rows are dealt when no batch sampler decides it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Batching {
    pub size: usize,
    pub drop_last: bool,
    pub shard: Shard,
}

/// The slots of what is left of an epoch, step after step and rank after rank.
#[derive(Debug)]
pub(crate) struct Steps {
    shard: Shard,
    count: usize,
    slots: Slots,
}

#[derive(Debug)]
enum Slots {
    /// `full` slots of `size` rows from `start`, then `tail` shared evenly by the other slots.
    Sized {
        start: usize,
        size: usize,
        full: usize,
        tail: usize,
    },
    /// Where each slot starts, and where the last one ends.
    Listed(Vec<usize>),
}

impl Steps {
    pub fn sized(positions: Range<usize>, batching: Batching) -> Self {
        let Batching {
            size,
            drop_last,
            shard,
        } = batching;
        let (world, rows) = (shard.world(), positions.len());
        let whole = rows / size / world;
        let left = if drop_last {
            0
        } else {
            rows - whole * world * size
        };
        // With fewer rows left than ranks, the step before gives some of its own.
        let lends = (1..world).contains(&left) && whole > 0;
        let full = (whole - usize::from(lends)) * world;
        let tail = left + if lends { world * size } else { 0 };
        let slots = Slots::Sized {
            start: positions.start,
            size,
            full,
            tail,
        };
        Self {
            shard,
            count: whole + usize::from(left > 0),
            slots,
        }
    }

    /// The batches that end at `offsets`, from position `start` on. The last ones are split until
    /// every rank has as many.
    pub fn listed(offsets: &[usize], start: usize, shard: Shard) -> Self {
        let mut bounds = vec![start];
        bounds.extend(offsets.iter().filter(|&&offset| offset > start));
        bounds.dedup();
        let count = (bounds.len() - 1).div_ceil(shard.world());
        let mut missing = count * shard.world() - (bounds.len() - 1);
        let mut ends = Vec::new();
        while let [.., from, to] = bounds[..]
            && missing > 0
        {
            let pieces = (missing + 1).min(to - from);
            ends.extend(
                (1..=pieces)
                    .rev()
                    .map(|piece| from + share(to - from, pieces, piece)),
            );
            missing -= pieces - 1;
            bounds.pop();
        }
        bounds.extend(ends.iter().rev());
        bounds.resize(count * shard.world() + 1, bounds[bounds.len() - 1]);
        Self {
            shard,
            count,
            slots: Slots::Listed(bounds),
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// This rank's positions at `step`.
    pub fn share(&self, step: usize) -> Range<usize> {
        let slot = step * self.shard.world() + self.shard.rank();
        self.bound(slot)..self.bound(slot + 1)
    }

    /// The position after `steps` steps.
    pub fn position(&self, steps: usize) -> usize {
        self.bound(steps * self.shard.world())
    }

    fn bound(&self, slot: usize) -> usize {
        match self.slots {
            Slots::Listed(ref bounds) => bounds[slot],
            Slots::Sized {
                start, size, full, ..
            } if slot <= full => start + slot * size,
            Slots::Sized {
                start,
                size,
                full,
                tail,
            } => {
                start
                    + full * size
                    + share(tail, self.count * self.shard.world() - full, slot - full)
            }
        }
    }
}

/// How many of `rows` the first `taken` of `slots` hold, when the longer slots come first. That
/// order makes a run resumed among them cut the rest in the same places.
fn share(rows: usize, slots: usize, taken: usize) -> usize {
    taken * (rows / slots) + taken.min(rows % slots)
}
