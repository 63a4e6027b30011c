//! Which samples are in each batch of an epoch.

use std::sync::{Arc, Mutex};

use batchwise_tensor_core::{BatchSampler, Ragged, Seed};

use crate::builder::Options;
use crate::order::{Prepared, Sequence, fingerprint, same_len};
use crate::run::lock;
use crate::steps::{Batching, Steps};
use crate::{Checkpoint, Error, Shard};

/// An epoch from some position on.
#[derive(Debug)]
pub(super) struct Plan {
    pub epoch: u64,
    pub sequence: Sequence,
    pub len: usize,
    pub steps: Steps,
}

pub(super) struct Planner {
    rule: Rule,
    /// A sampler's plan is dear, and `build`, `len` and `iter` all ask for the same one.
    latest: Mutex<Option<Arc<Plan>>>,
}

enum Rule {
    Ordered(Prepared, Batching),
    Sampled(Sampler),
}

struct Sampler {
    sampler: Arc<dyn BatchSampler>,
    seed: Option<u64>,
    shard: Shard,
}

impl Planner {
    /// The planner for `len` samples, and the start of its first epoch.
    pub fn new(
        len: usize,
        sampler: Option<Arc<dyn BatchSampler>>,
        options: &mut Options,
    ) -> Result<(Self, Checkpoint), Error> {
        let order = std::mem::take(&mut options.order);
        let (rule, first, mut start) = if let Some(sampler) = sampler {
            let conflict = |second| {
                Err(Error::Conflict {
                    first: "batch_sampler",
                    second,
                })
            };
            let seed = match order.plain_seed() {
                _ if options.batch_size.is_some() => return conflict("batch_size"),
                _ if options.drop_last => return conflict("drop_last"),
                None => return conflict("an order other than shuffle"),
                Some(seed) => seed,
            };
            same_len("the batch sampler", sampler.samples(), len)?;
            let sampler = Sampler {
                sampler,
                seed,
                shard: options.shard,
            };
            // A sampler is known only by what it gives, so its first epoch stands for it.
            let batches = sampler.batches(0)?;
            let mut start = Checkpoint::start("batch sampler", seed);
            let words = batches.values().iter().chain(batches.offsets());
            start.fingerprint = Some(fingerprint(words.map(|&word| word as u64)));
            let first = sampler.plan(0, 0, batches);
            (Rule::Sampled(sampler), Some(Arc::new(first)), start)
        } else {
            let (prepared, start) = order.prepare(len)?;
            (Rule::Ordered(prepared, options.batching()?), None, start)
        };
        start.samples = Some(len);
        Ok((
            Self {
                rule,
                latest: Mutex::new(first),
            },
            start,
        ))
    }

    /// Whether the order can differ between epochs.
    pub fn varies(&self) -> bool {
        !matches!(self.rule, Rule::Ordered(Prepared::Sequential(_), _))
    }

    pub fn plan(&self, epoch: u64, position: usize) -> Result<Arc<Plan>, Error> {
        let latest = lock(&self.latest).clone();
        if let Some(plan) =
            latest.filter(|plan| (plan.epoch, plan.steps.position(0)) == (epoch, position))
        {
            return Ok(plan);
        }
        let plan = match &self.rule {
            Rule::Sampled(sampler) => sampler.plan(epoch, position, sampler.batches(epoch)?),
            Rule::Ordered(order, batching) => {
                let (sequence, len) = order.epoch(epoch)?;
                Plan {
                    epoch,
                    sequence,
                    len,
                    steps: Steps::sized(position..len, *batching),
                }
            }
        };
        Checkpoint::check_position(position, plan.len)?;
        Ok(lock(&self.latest).insert(Arc::new(plan)).clone())
    }
}

impl Sampler {
    fn batches(&self, epoch: u64) -> Result<Ragged<usize>, Error> {
        let seed = self
            .seed
            .map(|seed| Seed::new(seed).split("batch sampler", epoch, 0));
        let batches = self
            .sampler
            .batches(epoch, seed)
            .map_err(|source| Error::Start { epoch, source })?;
        Error::check_indices(
            "the batch sampler",
            batches.values(),
            self.sampler.samples(),
        )?;
        Ok(batches)
    }

    fn plan(&self, epoch: u64, position: usize, batches: Ragged<usize>) -> Plan {
        let (indices, offsets) = batches.into_parts();
        let steps = Steps::listed(&offsets, position, self.shard);
        Plan {
            epoch,
            len: indices.len(),
            sequence: Sequence::Listed(indices),
            steps,
        }
    }
}
