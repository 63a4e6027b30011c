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

/// Where a loader is. Only its latest pass moves it.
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
        self.resumed = self.resumed.filter(|resumed| resumed.0 == epoch);
        self.move_to(epoch, position);
        self.open = true;
        self.stats = Stats::default();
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
        self.open = false;
        self.pass += 1;
    }

    pub fn is_latest(&self, ticket: Ticket) -> bool {
        self.pass == ticket.pass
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

    /// Takes back a pass that handed out nothing, so that it costs no epoch.
    pub fn withdraw(&mut self, ticket: Ticket) {
        if self.is_latest(ticket) {
            self.open = false;
        }
    }
}
