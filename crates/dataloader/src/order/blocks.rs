use batchwise_tensor_core::{Permutation, Seed};

/// Blocks in a random order, with the samples of a few at a time shuffled together.
#[derive(Debug)]
pub(crate) struct Blocks {
    seed: Seed,
    len: usize,
    block_len: usize,
    /// The order of the whole blocks.
    blocks: Permutation,
    /// Where the short last block comes among them, in samples.
    short_start: usize,
    /// The order inside a whole window, and inside the short last one.
    windows: [Permutation; 2],
}

impl Blocks {
    pub fn new(seed: Seed, len: usize, block_len: usize, window: usize) -> Self {
        let whole = len / block_len;
        let window_len = block_len.saturating_mul(window).min(len).max(1);
        Self {
            seed: seed.mix(0),
            len,
            block_len,
            blocks: Permutation::new(whole, seed.mix(1)),
            short_start: seed.mix(2).rng().below(whole.saturating_add(1)) * block_len,
            windows: [window_len, len % window_len].map(|len| Permutation::new(len, seed.mix(3))),
        }
    }

    pub fn fill(&self, mut start: usize, mut out: &mut [usize]) {
        let window_len = self.windows[0].len();
        while !out.is_empty() {
            let (window, offset) = (start / window_len, start % window_len);
            let order = &self.windows[usize::from(window == self.len / window_len)];
            let (part, rest) = out.split_at_mut(out.len().min(order.len() - offset));
            order.fill(offset, part);
            // All windows share one shuffle, and each turns it by an amount of its own.
            let turn = self.seed.mix(window as u64).rng().below(order.len());
            for index in part.iter_mut() {
                let turned = index
                    .checked_sub(turn)
                    .unwrap_or_else(|| order.len() - turn + *index);
                *index = self.unshuffled(window * window_len + turned);
            }
            (start, out) = (start + part.len(), rest);
        }
    }

    /// The sample at `position` when the blocks are laid end to end.
    fn unshuffled(&self, position: usize) -> usize {
        let short = self.len % self.block_len;
        let position = match position.checked_sub(self.short_start) {
            Some(offset) if offset < short => return self.len - short + offset,
            Some(_) => position - short,
            None => position,
        };
        let block = self
            .blocks
            .get(position / self.block_len)
            .expect("inside the whole blocks");
        block * self.block_len + position % self.block_len
    }
}
