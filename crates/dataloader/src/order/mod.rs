//! Which sample comes at each position of an epoch.

mod blocks;
mod mixture;
mod weighted;

use std::borrow::Borrow;
use std::sync::Arc;

use batchwise_tensor_core::{Permutation, Seed};

use crate::error::check_range;
use crate::{Checkpoint, Error};
use blocks::Blocks;
use mixture::{Mixture, Part};
use weighted::Aliases;

/// So that the sum of two indices never overflows.
const MOST_SAMPLES: usize = 1 << (usize::BITS - 1);

/// The order in which a [`DataLoader`](crate::DataLoader) reads its data. The default is
/// sequential, and every other is drawn anew for each epoch.
///
/// The indices that a seed gives are the same on every CPU and in every release.
///
/// ```
/// use batchwise_dataloader::{DataLoader, Order};
///
/// // The rare class is drawn as often as the common one.
/// let order = Order::weighted(7, [1.0, 1.0, 1.0, 3.0], 1000);
/// let loader = DataLoader::builder(vec![0i64, 0, 0, 1]).order(order).batch_size(1000).build()?;
/// let rare = loader.iter().next().transpose()?.map_or(0, |labels| labels.sum());
/// assert!((450..550).contains(&rare));
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Order {
    seed: Option<u64>,
    rule: Rule,
}

#[derive(Debug, Clone, Default)]
enum Rule {
    #[default]
    Whole,
    Blocks {
        block_len: usize,
        window: usize,
    },
    Weighted {
        weights: Vec<f64>,
        draws: usize,
        replacement: bool,
    },
    Mixture {
        lengths: Vec<usize>,
        weights: Vec<f64>,
        draws: usize,
    },
}

impl Order {
    /// Every sample once, in constant memory and with an instant start at any position.
    pub fn shuffled(seed: u64) -> Self {
        Self {
            seed: Some(seed),
            rule: Rule::Whole,
        }
    }

    /// Every sample once, for data on disk. Blocks of `block_len` neighbours come in a random
    /// order, and the samples of `window` blocks at a time are shuffled together.
    pub fn blocks(seed: u64, block_len: usize, window: usize) -> Self {
        Self {
            seed: Some(seed),
            rule: Rule::Blocks { block_len, window },
        }
    }

    /// `draws` samples an epoch, with replacement, each as likely as its weight.
    pub fn weighted(
        seed: u64,
        weights: impl IntoIterator<Item: Borrow<f64>>,
        draws: usize,
    ) -> Self {
        Self {
            seed: Some(seed),
            rule: Rule::Weighted {
                weights: collect(weights),
                draws,
                replacement: true,
            },
        }
    }

    /// As [`Self::weighted`], with no sample twice in an epoch.
    pub fn weighted_without_replacement(
        seed: u64,
        weights: impl IntoIterator<Item: Borrow<f64>>,
        draws: usize,
    ) -> Self {
        Self {
            seed: Some(seed),
            rule: Rule::Weighted {
                weights: collect(weights),
                draws,
                replacement: false,
            },
        }
    }

    /// `draws` samples an epoch from the parts of a [`concat`](crate::dataset::concat), whose
    /// `lengths` are given, in the proportions of `weights` to the nearest sample.
    ///
    /// Each part is gone through in turn across epochs: a large one goes on where it stopped, and a
    /// small one repeats all its samples equally often. A weight above 0 that comes to no draw at all
    /// is an error when the loader is built.
    pub fn mixture(
        seed: u64,
        lengths: impl IntoIterator<Item: Borrow<usize>>,
        weights: impl IntoIterator<Item: Borrow<f64>>,
        draws: usize,
    ) -> Self {
        Self {
            seed: Some(seed),
            rule: Rule::Mixture {
                lengths: collect(lengths),
                weights: collect(weights),
                draws,
            },
        }
    }

    /// The seed, if this is the order of `shuffle` or the default, which a batch sampler can follow.
    pub(crate) fn plain_seed(&self) -> Option<Option<u64>> {
        matches!(self.rule, Rule::Whole).then_some(self.seed)
    }

    /// Checks the order against `len` samples, and gives the start of its first epoch too.
    pub(crate) fn prepare(self, len: usize) -> Result<(Prepared, Checkpoint), Error> {
        check_range("the number of samples", len, 0, MOST_SAMPLES)?;
        let seed = Seed::new(self.seed.unwrap_or(0));
        let bits = |weights: &[f64]| fingerprint(weights.iter().map(|weight| weight.to_bits()));
        let (name, details, prepared) = match self.rule {
            Rule::Whole if self.seed.is_none() => ("sequential", vec![], Prepared::Sequential(len)),
            Rule::Whole => ("shuffled", vec![], Prepared::Shuffled(seed, len)),
            Rule::Blocks { block_len, window } => {
                check_range("the block length", block_len, 1, usize::MAX)?;
                check_range("the number of blocks in a window", window, 1, usize::MAX)?;
                (
                    "blocks",
                    vec![block_len as u64, window as u64],
                    Prepared::Blocks {
                        seed,
                        len,
                        block_len,
                        window,
                    },
                )
            }
            Rule::Weighted {
                weights,
                draws,
                replacement,
            } => {
                same_len("the list of weights", weights.len(), len)?;
                let details = vec![bits(&weights), draws as u64];
                let drawable = weighted::positive(&weights)?;
                if replacement {
                    (
                        "weighted",
                        details,
                        Prepared::Weighted(seed, Arc::new(Aliases::new(&drawable)?), draws),
                    )
                } else if draws <= drawable.len() {
                    (
                        "weighted without replacement",
                        details,
                        Prepared::Distinct(seed, drawable, draws),
                    )
                } else {
                    let most = format!("at most {}, the number of weights above 0", drawable.len());
                    return Err(Error::option("the number of draws", draws, most));
                }
            }
            Rule::Mixture {
                lengths,
                weights,
                draws,
            } => {
                same_len(
                    "the mixture",
                    lengths.iter().fold(0, |sum, &len| len.saturating_add(sum)),
                    len,
                )?;
                let details = vec![
                    fingerprint(lengths.iter().map(|&len| len as u64)),
                    bits(&weights),
                    draws as u64,
                ];
                (
                    "mixture",
                    details,
                    Prepared::Mixture(
                        seed,
                        Part::share(seed, &lengths, &weights, draws)?.into(),
                        draws,
                    ),
                )
            }
        };
        let mut start = Checkpoint::start(name, self.seed);
        start.fingerprint = (!details.is_empty()).then(|| fingerprint(details));
        Ok((prepared, start))
    }
}

fn collect<T: Copy>(values: impl IntoIterator<Item: Borrow<T>>) -> Vec<T> {
    values.into_iter().map(|value| *value.borrow()).collect()
}

pub(crate) fn same_len(what: &str, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::Length {
            what: what.to_owned(),
            found,
            expected,
        })
    }
}

/// A hash that checkpoints keep, so it must never change.
pub(crate) fn fingerprint(words: impl IntoIterator<Item = u64>) -> u64 {
    let hashes = words
        .into_iter()
        .zip(0..)
        .map(|(word, position)| Seed::new(position).mix(word).value());
    hashes.fold(0, u64::wrapping_add)
}

/// An order that fits the data, with what all its epochs share.
#[derive(Debug)]
pub(crate) enum Prepared {
    Sequential(usize),
    Shuffled(Seed, usize),
    Blocks {
        seed: Seed,
        len: usize,
        block_len: usize,
        window: usize,
    },
    Weighted(Seed, Arc<Aliases>, usize),
    Distinct(Seed, Vec<(usize, f64)>, usize),
    Mixture(Seed, Arc<[Part]>, usize),
}

impl Prepared {
    /// The order of one epoch, and its length.
    pub fn epoch(&self, epoch: u64) -> Result<(Sequence, usize), Error> {
        let split = |seed: Seed| seed.split("order", epoch, 0);
        Ok(match *self {
            Self::Sequential(len) => (Sequence::Sequential, len),
            Self::Shuffled(seed, len) => {
                (Sequence::Shuffled(Permutation::new(len, split(seed))), len)
            }
            Self::Blocks {
                seed,
                len,
                block_len,
                window,
            } => (
                Sequence::Blocks(Blocks::new(split(seed), len, block_len, window)),
                len,
            ),
            Self::Weighted(seed, ref aliases, draws) => {
                (Sequence::Weighted(split(seed), aliases.clone()), draws)
            }
            Self::Distinct(seed, ref weights, draws) => (
                Sequence::Listed(weighted::distinct(split(seed), weights, draws)?),
                draws,
            ),
            Self::Mixture(seed, ref parts, draws) => (
                Sequence::Mixture(Mixture::new(split(seed), epoch, parts.clone(), draws)),
                draws,
            ),
        })
    }
}

/// The indices of one epoch, readable at any position.
#[derive(Debug)]
pub(crate) enum Sequence {
    Sequential,
    Shuffled(Permutation),
    Blocks(Blocks),
    Weighted(Seed, Arc<Aliases>),
    Listed(Vec<usize>),
    Mixture(Mixture),
}

impl Sequence {
    /// Writes the indices from position `start` on.
    pub fn fill(&self, start: usize, out: &mut [usize]) {
        match self {
            Self::Sequential => out
                .iter_mut()
                .enumerate()
                .for_each(|(slot, out)| *out = start + slot),
            Self::Shuffled(order) => order.fill(start, out),
            Self::Blocks(blocks) => blocks.fill(start, out),
            Self::Weighted(seed, aliases) => aliases.fill(*seed, start, out),
            Self::Listed(indices) => out.copy_from_slice(&indices[start..][..out.len()]),
            Self::Mixture(mixture) => mixture.fill(start, out),
        }
    }

    /// Whether the order is meant to give a sample more than once.
    pub fn repeats(&self) -> bool {
        matches!(self, Self::Weighted(..) | Self::Mixture(_))
    }
}
