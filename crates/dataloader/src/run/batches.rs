use std::collections::VecDeque;
use std::fmt;
use std::iter::FusedIterator;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, unbounded};

use super::pass::{Launch, Numbered, Pass, Running, Step};
use super::pool::Task;
use super::{Pool, Progress, Skipped, Stats, Ticket, lock};
use crate::{Checkpoint, Error};

/// What a loader shares with its passes.
#[derive(Debug)]
pub(crate) struct Runner {
    pub progress: Mutex<Progress>,
    pub pool: Option<Pool>,
    pub prefetch: usize,
    pub timeout: Option<Duration>,
    pub skips: usize,
}

impl Runner {
    /// Starts the next pass, which `open` makes.
    pub fn start<P: Pass>(
        self: &Arc<Self>,
        launch: Option<Launch<P>>,
        open: impl FnOnce(Ticket) -> Result<P, Error>,
    ) -> Batches<P> {
        let ticket = lock(&self.progress).begin();
        let active = ticket.and_then(|ticket| {
            let pass = open(ticket).inspect_err(|_| lock(&self.progress).withdraw(ticket))?;
            Active::new(self.clone(), ticket, pass, launch)
        });
        let (active, refusal) = match active {
            Ok(active) => (Some(active), None),
            Err(error) => (None, Some(error)),
        };
        Batches {
            active,
            refusal,
            runner: self.clone(),
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        lock(&self.progress).current().at.clone()
    }

    pub fn stats(&self) -> Stats {
        lock(&self.progress).current().stats.clone()
    }
}

/// The batches of one pass, each a `Result`. Dropping it stops the work.
///
/// After a bad sample or a failed collate, the pass can go on with the next batch. The failed one
/// counts as handed out only then, so a checkpoint taken on the error tries it again. Any other
/// error ends the pass. A pass that ends or is dropped before its first batch leaves the loader as
/// it was.
#[must_use = "a pass does nothing until it is iterated"]
pub struct Batches<P: Pass> {
    active: Option<Active<P>>,
    /// Why the pass could not start. It is the only item.
    refusal: Option<Error>,
    runner: Arc<Runner>,
}

impl<P: Pass> Batches<P> {
    /// The loader's checkpoint, for when the loader itself has become this iterator.
    pub fn checkpoint(&self) -> Checkpoint {
        self.runner.checkpoint()
    }

    /// The loader's counters.
    pub fn stats(&self) -> Stats {
        self.runner.stats()
    }
}

impl<P: Pass> Iterator for Batches<P> {
    type Item = Result<P::Batch, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let Some(active) = &mut self.active else {
            return self.refusal.take().map(Err);
        };
        let item = active.next();
        if active.ended {
            self.active = None;
        }
        item
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let Some(active) = &self.active else {
            let errors = usize::from(self.refusal.is_some());
            return (errors, Some(errors));
        };
        let (least, most) = active.running.pass.size_hint();
        (
            least.saturating_sub(active.taken),
            most.map(|most| most.saturating_sub(active.taken)),
        )
    }
}

impl<P: Pass> FusedIterator for Batches<P> {}

impl<P: Pass> fmt::Debug for Batches<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches")
            .field("at", &self.checkpoint())
            .finish_non_exhaustive()
    }
}

/// A pass that has more to give.
struct Active<P: Pass> {
    running: Arc<Running<P>>,
    prefetch: Option<Prefetch<P::Batch>>,
    ticket: Ticket,
    taken: usize,
    skipped: usize,
    /// The `next` of a step that failed, to be counted if the consumer goes on.
    failed: Option<Option<usize>>,
    ended: bool,
    runner: Arc<Runner>,
}

impl<P: Pass> Active<P> {
    fn new(
        runner: Arc<Runner>,
        ticket: Ticket,
        pass: P,
        launch: Option<Launch<P>>,
    ) -> Result<Self, Error> {
        let running = Arc::new(Running {
            pass,
            cancelled: AtomicBool::new(false),
        });
        let prefetch = launch.filter(|_| runner.pool.is_some()).map(|launch| {
            let (sender, results) = unbounded();
            Prefetch {
                task: launch(running.clone(), sender),
                results,
                early: VecDeque::new(),
            }
        });
        let active = Self {
            running,
            prefetch,
            ticket,
            taken: 0,
            skipped: 0,
            failed: None,
            ended: false,
            runner,
        };
        (0..active.runner.prefetch).try_for_each(|_| active.submit())?;
        Ok(active)
    }

    /// Asks the workers for one more step. One is asked for each one taken, which bounds memory.
    fn submit(&self) -> Result<(), Error> {
        match (&self.runner.pool, &self.prefetch) {
            (Some(pool), Some(prefetch)) => pool.submit(&prefetch.task),
            _ => Ok(()),
        }
    }

    #[inline]
    fn take_step(&mut self, asked: Instant) -> Result<Step<P::Batch>, Error> {
        let Some(prefetch) = &mut self.prefetch else {
            return self
                .running
                .pass
                .step(&self.running.cancelled)
                .expect("the last step ends the pass")
                .1;
        };
        let timeout = self.runner.timeout.unwrap_or(Duration::MAX);
        let helped = self
            .runner
            .pool
            .as_ref()
            .filter(|_| P::COPIES && self.runner.timeout.is_none());
        let Some(step) = prefetch.wait(self.taken, asked.checked_add(timeout), helped) else {
            self.runner.pool.iter().for_each(Pool::detach);
            return Err(Error::Timeout {
                batch: self.taken,
                epoch: self.ticket.epoch,
                timeout,
            });
        };
        let step = step?;
        self.submit()?;
        Ok(step)
    }

    #[inline]
    fn next(&mut self) -> Option<Result<P::Batch, Error>> {
        if let Some(next) = self.failed.take() {
            self.record(|progress| progress.advance(next));
            self.ended = next.is_none();
            if self.ended {
                return None;
            }
        }
        let asked = Instant::now();
        let step = self.take_step(asked);
        let waited = asked.elapsed();
        let Step {
            batch,
            samples,
            mut failures,
            unread,
            next,
            dropped,
        } = match step {
            Ok(step) => step,
            Err(error) => {
                self.ended = true;
                if self.taken > 0 {
                    self.record(|progress| progress.stats.waited += waited);
                }
                return Some(Err(error));
            }
        };
        self.taken += 1;
        let budget = self.runner.skips - self.skipped;
        let over = (failures.len() > budget)
            .then(|| failures.drain(budget..).next())
            .flatten();
        self.skipped += failures.len();
        // With no budget, all ranks fail together on an item that all of them read.
        let error = over.map(|(index, source)| Error::Sample { index, source });
        let item = error
            .or(unread.filter(|_| self.runner.skips == 0))
            .map(Err)
            .or(batch);
        let failed = matches!(item, Some(Err(_)));
        self.failed = failed.then_some(next);
        self.ended = !failed && next.is_none();
        self.record(|progress| {
            let stats = &mut progress.stats;
            stats.waited += waited;
            stats.dropped += dropped as u64;
            stats
                .skipped
                .extend(failures.into_iter().map(|(index, error)| Skipped {
                    index,
                    error: error.into(),
                }));
            if !failed {
                stats.batches += u64::from(item.is_some());
                stats.samples += samples as u64;
                progress.advance(next);
            }
        });
        item
    }

    #[inline]
    fn record(&self, change: impl FnOnce(&mut Progress)) {
        if let Some(progress) = lock(&self.runner.progress).take_over(self.ticket) {
            change(progress);
        }
    }
}

impl<P: Pass> Drop for Active<P> {
    fn drop(&mut self) {
        self.running.cancelled.store(true, Ordering::Relaxed);
        if self.taken == 0 {
            lock(&self.runner.progress).withdraw(self.ticket);
        }
    }
}

/// Steps that workers are making, put back in order.
struct Prefetch<B> {
    task: Task,
    results: Receiver<Numbered<B>>,
    /// The steps from the awaited one on, where they have arrived.
    early: VecDeque<Option<Result<Step<B>, Error>>>,
}

impl<B> Prefetch<B> {
    /// Step `number`, or `None` if the deadline passes first.
    fn wait(
        &mut self,
        number: usize,
        deadline: Option<Instant>,
        helped: Option<&Pool>,
    ) -> Option<Result<Step<B>, Error>> {
        while !matches!(self.early.front(), Some(Some(_))) {
            if self.results.is_empty() && helped.is_some_and(Pool::help) {
                continue;
            }
            let (arrived, step) = match deadline {
                Some(deadline) => self.results.recv_deadline(deadline).ok()?,
                None => self.results.recv().expect("the task holds a sender"),
            };
            let ahead = arrived - number;
            self.early
                .resize_with(self.early.len().max(ahead + 1), || None);
            self.early[ahead] = Some(step);
        }
        self.early.pop_front().flatten()
    }
}
