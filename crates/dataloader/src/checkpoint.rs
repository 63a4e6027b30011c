use std::fmt::Display;

use batchwise_tensor_core::saved::Version;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Where a loader is: a small serde value with no samples in it, the same on every rank.
///
/// It counts the samples that all ranks were handed, never what was prefetched, so it resumes
/// with any number of workers, any number of ranks and any batch size.
///
/// ```
/// use batchwise_dataloader::DataLoader;
///
/// let builder = || DataLoader::builder(vec![1, 2, 3, 4, 5]).shuffle(7);
/// let loader = builder().batch_size(2).build()?;
/// loader.iter().next();
/// let saved = serde_json::to_string(&loader.checkpoint())?;
///
/// let resumed = builder().batch_size(1).resume(serde_json::from_str(&saved)?).build()?;
/// assert_eq!(resumed.len(), 3);
/// # Ok::<(), batchwise_dataloader::BoxError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    version: Version<1>,
    pub(crate) epoch: u64,
    pub(crate) position: usize,
    /// The length of the data, which a stream may not know.
    pub(crate) samples: Option<usize>,
    order: String,
    seed: Option<u64>,
    /// The size of a stream's shuffle window.
    pub(crate) window: Option<usize>,
    /// A hash of whatever else decides the order: weights, block sizes, a sampler's batches.
    pub(crate) fingerprint: Option<u64>,
}

impl Checkpoint {
    /// The start of epoch 0.
    pub(crate) fn start(order: &str, seed: Option<u64>) -> Self {
        Self {
            version: Version,
            epoch: 0,
            position: 0,
            samples: None,
            order: order.to_owned(),
            seed,
            window: None,
            fingerprint: None,
        }
    }

    /// The epoch that the next batch belongs to, from 0.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// How many of that epoch's samples have been handed out, over all ranks.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Moves to where `saved` is, if it came from a loader with the same data length and order.
    pub(crate) fn resume(self, saved: Option<Self>) -> Result<Self, Error> {
        let Some(saved) = saved else { return Ok(self) };
        same("order", Some(&saved.order), Some(&self.order))?;
        // A stream's length is checked when it is opened.
        same("data length", saved.samples, self.samples.or(saved.samples))?;
        same("seed", saved.seed, self.seed)?;
        same("shuffle window", saved.window, self.window)?;
        let what = "hash of the order's weights, sizes or sampled batches";
        same(what, saved.fingerprint, self.fingerprint)?;
        Ok(saved)
    }

    /// Refuses a position inside an epoch that has only `len` samples.
    pub(crate) fn check_position(position: usize, len: usize) -> Result<(), Error> {
        if position == 0 || position < len {
            return Ok(());
        }
        Err(Error::Checkpoint {
            what: "epoch length",
            saved: format!("more than {position}"),
            found: len.to_string(),
        })
    }
}

/// Refuses data of another length, where both lengths are known.
pub(crate) fn same_length(saved: Option<usize>, found: Option<usize>) -> Result<(), Error> {
    same("data length", saved.or(found), found.or(saved))
}

fn same<T: PartialEq + Display>(
    what: &'static str,
    saved: Option<T>,
    found: Option<T>,
) -> Result<(), Error> {
    if saved == found {
        return Ok(());
    }
    let show = |value: Option<T>| value.map_or("not set".to_owned(), |value| value.to_string());
    Err(Error::Checkpoint {
        what,
        saved: show(saved),
        found: show(found),
    })
}
