use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use batchwise_tensor_core::memory;

use super::plan::Plan;
use crate::collate::Batcher;
use crate::fetched::{Numbers, Request};
use crate::run::{Pass, Step};
use crate::{Batches, Error};

/// One pass over a [`DataLoader`](super::DataLoader).
#[derive(Debug)]
pub struct Epoch<S, C> {
    parts: Arc<(S, C)>,
    plan: Arc<Plan>,
    /// The first step that nobody has taken.
    untaken: AtomicUsize,
}

impl<S, C: Batcher<S>> Epoch<S, C> {
    pub(super) fn new(parts: Arc<(S, C)>, plan: Arc<Plan>) -> Self {
        Self {
            parts,
            plan,
            untaken: AtomicUsize::new(0),
        }
    }

    fn make(&self, number: usize, cancelled: &AtomicBool) -> Result<Step<C::Batch>, Error> {
        let (
            (source, batcher),
            Plan {
                epoch,
                sequence,
                len,
                steps,
            },
        ) = (&*self.parts, &*self.plan);
        let mut step = Step::empty();
        if number < steps.count() {
            let positions = steps.share(number);
            let mut indices = memory::with_capacity(&[positions.len()])?;
            indices.resize(positions.len(), 0);
            sequence.fill(positions.start, &mut indices);
            let (named, placed) = (Numbers::List(&indices), Numbers::From(positions.start));
            let keys = if sequence.repeats() { placed } else { named };
            let request = Request {
                epoch: *epoch,
                keys,
                cancelled,
            };
            step = Step::make(number, indices.len(), named, || {
                batcher.batch(source, &indices, request)
            });
        }
        if number + 1 < steps.count() {
            step.next = Some(steps.position(number + 1));
        } else {
            step.dropped = len - steps.position(steps.count());
        }
        Ok(step)
    }
}

impl<S, C: Batcher<S>> Pass for Epoch<S, C> {
    type Batch = C::Batch;
    const COPIES: bool = C::COPIES;

    fn step(&self, cancelled: &AtomicBool) -> Option<(usize, Result<Step<C::Batch>, Error>)> {
        let number = self.untaken.fetch_add(1, Ordering::Relaxed);
        (number < self.plan.steps.count().max(1)).then(|| (number, self.make(number, cancelled)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.plan.steps.count(), Some(self.plan.steps.count()))
    }
}

impl<S, C: Batcher<S>> ExactSizeIterator for Batches<Epoch<S, C>> {}
