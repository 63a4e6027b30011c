use std::mem::replace;

use batchwise_tensor_core::BoxError;

use super::reader::{Block, Reader};
use crate::fetched::{Failures, Numbers, guard};
use crate::steps::{Batching, Steps};
use crate::transform::Transform;
use crate::{Checkpoint, Error};

/// Cuts a stream into steps, and keeps this rank's share of each.
pub(super) struct Cutter<I: Iterator> {
    reader: Reader<I>,
    batching: Batching,
    /// What has been read past `position`.
    ahead: Block<I::Item>,
    position: usize,
    /// The number of the next step, or `None` after the last.
    step: Option<usize>,
}

/// This rank's items for one step.
pub(super) struct Cut<T> {
    /// `None` if the stream has no steps at all.
    pub items: Option<Vec<T>>,
    pub places: Places,
    /// The first failed read in the other ranks' shares.
    pub unread: Option<Error>,
    /// Failed reads among the items that `drop_last` left out, which must not go unseen.
    pub left_out: Failures,
    pub next: Option<usize>,
    pub dropped: usize,
}

/// Where items were in the stream: as listed if it is shuffled, and else from `first` on.
pub(super) struct Places {
    first: usize,
    listed: Vec<usize>,
}

impl Places {
    #[inline]
    pub fn numbers(&self) -> Numbers<'_> {
        if self.listed.is_empty() {
            Numbers::From(self.first)
        } else {
            Numbers::List(&self.listed)
        }
    }
}

type NumberedCut<T> = (usize, Result<Cut<T>, Error>);

impl<I: Iterator> Cutter<I> {
    pub fn new(reader: Reader<I>, batching: Batching, position: usize) -> Self {
        Self {
            reader,
            batching,
            ahead: Block {
                items: Vec::new(),
                places: Vec::new(),
            },
            position,
            step: Some(0),
        }
    }

    #[inline]
    pub fn next<X: Transform<I::Item>>(&mut self) -> Option<NumberedCut<I::Item>> {
        let number = self.step.take()?;
        let cut = guard(|| Ok(self.cut::<X>(number)));
        let cut = cut.unwrap_or_else(|source: BoxError| {
            Err(Error::Sample {
                index: self.reader.read,
                source,
            })
        });
        self.step = matches!(cut, Ok(Cut { next: Some(_), .. })).then_some(number + 1);
        Some((number, cut))
    }

    #[inline]
    fn cut<X: Transform<I::Item>>(&mut self, number: usize) -> Result<Cut<I::Item>, Error> {
        let Batching {
            size,
            drop_last,
            shard,
        } = self.batching;
        if number == 0 {
            self.reader.skip(self.position, X::is_fault);
        }
        // Enough to tell whether this step is the last, or must lend rows to the last.
        let whole = size.saturating_mul(shard.world());
        let wanted = whole.saturating_add(if drop_last { whole } else { shard.world() });
        self.reader.reserve(&mut self.ahead, wanted)?;
        self.reader.fill(&mut self.ahead, wanted, X::is_fault);
        if number == 0 {
            Checkpoint::check_position(self.position, self.reader.read)?;
        }

        let len = self.ahead.items.len();
        let steps = Steps::sized(0..len, self.batching);
        let (share, end) = if steps.count() == 0 {
            (0..0, 0)
        } else {
            (steps.share(0), steps.position(1))
        };
        let last = steps.count() <= 1;
        let room = if last { 0 } else { len };
        let places = Vec::with_capacity(if self.reader.shuffles() { room } else { 0 });
        let Block { mut items, places } = replace(
            &mut self.ahead,
            Block {
                items: Vec::with_capacity(room),
                places,
            },
        );
        let mut places = Places {
            first: self.position,
            listed: places,
        };

        let fault = |(slot, item)| Some((places.numbers().at(slot), X::into_fault(item)?));
        let mut left_out = Vec::new();
        if last {
            left_out.extend((end..).zip(items.drain(end..)).filter_map(fault));
        } else {
            self.ahead.items.extend(items.drain(end..));
        }
        let mut unread = None;
        if shard.world() > 1 {
            let after = (share.end..).zip(items.drain(share.end..)).find_map(fault);
            let before = items.drain(..share.start).enumerate().find_map(fault);
            unread = before
                .or(after)
                .map(|(index, source)| Error::Sample { index, source });
            items.shrink_to_fit();
        }
        if self.reader.shuffles() {
            self.ahead.places.extend(places.listed.drain(end..));
            places.listed.drain(..share.start);
        }
        places.first += share.start;
        self.position += end;
        Ok(Cut {
            items: (steps.count() > 0).then_some(items),
            places,
            unread,
            left_out,
            next: (!last).then_some(self.position),
            dropped: if last { len - end } else { 0 },
        })
    }
}
