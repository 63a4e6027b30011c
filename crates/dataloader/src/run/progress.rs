use std::sync::Arc;
use std::time::Duration;

use crate::{Checkpoint, Error};

/// What this rank's latest pass has done so far.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The batches handed out.
    pub batches: u64,
    /// The samples in them.
    pub samples: u64,
    /// How long the consumer waited for them. If that is a large share of the epoch, add workers.
    pub waited: Duration,
    /// The samples that `drop_last` left out, over all ranks. It is set when the pass ends.
    pub dropped: u64,
    /// The bad samples that were left out under [`Builder::skip_errors`](crate::Builder::skip_errors).
    pub skipped: Vec<Skipped>,
}

/// A bad sample that was left out of its batch.
#[derive(Debug, Clone)]
pub struct Skipped {
    /// Its index in the data, or its place in the stream before any shuffle.
    pub index: usize,
    /// Its own error.
    pub error: Arc<dyn std::error::Error + Send + Sync>,
}

/// Where a loader is. A pass takes over from earlier ones with its first step.
#[derive(Debug)]
pub(crate) struct Progress {
    pub at: Checkpoint,
    pub stats: Stats,
    /// The epoch and position resumed from, until the loader is past that epoch.
    resumed: Option<(u64, usize)>,
    /// Whether ranks would read different orders if they were in different epochs.
    ranks_must_agree: bool,
    /// The number of the latest pass, and whether it has begun its epoch and not ended it.
    pass: u64,
    open: bool,
    /// Where the loader still is, while the latest pass has taken no step.
    before: Option<Box<Self>>,
}

/// A pass's number, and where it starts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ticket {
    pub pass: u64,
    pub epoch: u64,
    pub position: usize,
}

impl Progress {
    pub fn new(at: Checkpoint, ranks_must_agree: bool) -> Self {
        let resumed = Some((at.epoch, at.position));
        Self {
            at,
            stats: Stats::default(),
            resumed,
            ranks_must_agree,
            pass: 0,
            open: false,
            before: None,
        }
    }

    /// The epoch and position that the next pass starts at.
    pub fn upcoming(&self) -> (u64, usize) {
        if self.open {
            (self.at.epoch.wrapping_add(1), 0)
        } else {
            (self.at.epoch, self.at.position)
        }
    }

    pub fn begin(&mut self) -> Result<Ticket, Error> {
        if self.open && self.ranks_must_agree {
            return Err(Error::EpochUnclear {
                epoch: self.at.epoch,
            });
        }
        let (epoch, position) = self.upcoming();
        let before = Self {
            at: self.at.clone(),
            stats: std::mem::take(&mut self.stats),
            before: self.before.take(),
            ..*self
        };
        self.resumed = self.resumed.filter(|resumed| resumed.0 == epoch);
        self.move_to(epoch, position);
        (self.open, self.before) = (true, Some(Box::new(before)));
        Ok(Ticket {
            pass: self.pass,
            epoch,
            position,
        })
    }

    pub fn set_epoch(&mut self, epoch: u64) {
        let resumed = self.resumed.filter(|resumed| resumed.0 == epoch);
        self.move_to(epoch, resumed.map_or(0, |resumed| resumed.1));
    }

    fn move_to(&mut self, epoch: u64, position: usize) {
        (self.at.epoch, self.at.position) = (epoch, position);
        (self.open, self.before) = (false, None);
        self.pass += 1;
    }

    /// What has been handed out, which a pass that has taken no step does not change.
    pub fn current(&self) -> &Self {
        self.before.as_deref().map_or(self, Self::current)
    }

    /// The progress of `ticket`'s pass, unless a later pass has taken over.
    fn of(&mut self, ticket: Ticket) -> Option<&mut Self> {
        if self.pass == ticket.pass {
            return Some(self);
        }
        self.before.as_mut()?.of(ticket)
    }

    /// As [`Self::of`], for a pass that has taken a step and so takes over from earlier ones.
    #[inline]
    pub fn take_over(&mut self, ticket: Ticket) -> Option<&mut Self> {
        let progress = self.of(ticket)?;
        progress.before = None;
        Some(progress)
    }

    /// Counts a step as handed out. `next` is the position after it, or `None` at the end.
    pub fn advance(&mut self, next: Option<usize>) {
        match next {
            Some(position) => self.at.position = position,
            None => {
                self.resumed = None;
                self.move_to(self.at.epoch.wrapping_add(1), 0);
            }
        }
    }

    /// Takes back a pass that handed out nothing, so that the loader is as it was.
    pub fn withdraw(&mut self, ticket: Ticket) {
        if let Some(progress) = self.of(ticket)
            && let Some(before) = progress.before.take()
        {
            *progress = *before;
        }
    }
}
