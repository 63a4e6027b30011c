use std::collections::VecDeque;
use std::convert::Infallible;
use std::iter::{Enumerate, Fuse, FusedIterator};

use batchwise_tensor_core::{BoxError, Ragged, Rows};

use super::{Mode, Packer, Piece};
use crate::error::check_positive;
use crate::{Error, TokenRow};

impl Packer {
    /// Packs a stream, reading `window` rows at a time. Memory holds about that many rows, and
    /// the emptiest bins of one window wait for rows from the next.
    ///
    /// ```
    /// use batchwise_tokenizer_padding::prelude::*;
    ///
    /// let endless = [5, 3].into_iter().cycle().map(|length| vec![7u32; length]);
    /// for bin in Packer::new(8).stream(endless, 1000)?.take(3) {
    ///     assert_eq!(bin?.ids().len(), 8);
    /// }
    /// # Ok::<(), batchwise_tokenizer_padding::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a window of 0, or a capacity out of range. A row that is too long is
    /// an [`Error::OverCapacity`] in the stream, which then goes on.
    #[allow(
        clippy::type_complexity,
        reason = "the mapped iterator has no shorter name"
    )]
    pub fn stream<R: TokenRow, S: IntoIterator<Item = R>>(
        &self,
        rows: S,
        window: usize,
    ) -> Result<BinStream<std::iter::Map<S::IntoIter, fn(R) -> Result<R, Infallible>>, R::Id>, Error>
    {
        self.try_stream(rows.into_iter().map(Ok as fn(R) -> _), window)
    }

    /// As [`Self::stream`], for rows that may fail to be read.
    ///
    /// # Errors
    ///
    /// As [`Self::stream`]. A failed row is an [`Error::Stream`] in the stream.
    pub fn try_stream<R: TokenRow, E: Into<BoxError>, S: IntoIterator<Item = Result<R, E>>>(
        &self,
        rows: S,
        window: usize,
    ) -> Result<BinStream<S::IntoIter, R::Id>, Error> {
        self.check()?;
        check_positive("the window", window)?;
        Ok(BinStream {
            packer: *self,
            rows: rows.into_iter().enumerate().fuse(),
            window,
            read: 0,
            used: 0,
            pieces: Vec::new(),
            tokens: Ragged::new(),
            ready: VecDeque::new(),
        })
    }
}

/// One bin of a stream, with its tokens. [`Packer::collator`] makes a batch of several.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bin<I> {
    pieces: Vec<Piece>,
    tokens: Ragged<I>,
    cut_tokens: usize,
}

impl<I> Bin<I> {
    /// Where in the stream each segment came from.
    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// The ids of each segment.
    pub fn rows(&self) -> Rows<'_, I> {
        self.tokens.rows()
    }

    /// The ids of all segments, end to end.
    pub fn ids(&self) -> &[I] {
        self.tokens.values()
    }

    /// How many tokens [`Packer::truncate`] cut from these rows.
    pub fn cut_tokens(&self) -> usize {
        self.cut_tokens
    }
}

/// The bins of [`Packer::stream`].
#[derive(Debug, Clone)]
pub struct BinStream<S, I> {
    packer: Packer,
    rows: Fuse<Enumerate<S>>,
    window: usize,
    /// The rows read since the last packing.
    read: usize,
    /// As in [`Packer::cut`].
    used: usize,
    /// The pieces that wait for a bin, and their ids.
    pieces: Vec<Piece>,
    tokens: Ragged<I>,
    ready: VecDeque<Bin<I>>,
}

impl<S, I: Copy> BinStream<S, I> {
    /// Packs the waiting pieces. Unless the stream has ended, some go on waiting.
    fn pack(&mut self, has_ended: bool) -> Result<(), Error> {
        let bins = self.packer.bins(&self.pieces)?;
        let length = |&piece: &usize| self.pieces[piece].tokens.len();
        let fills = Vec::from_iter(bins.rows().map(|bin| bin.iter().map(length).sum::<usize>()));
        let mut waits = vec![false; bins.len()];
        if !has_ended {
            let mut unfilled =
                Vec::from_iter((0..bins.len()).filter(|&bin| fills[bin] < self.packer.capacity));
            unfilled.sort_by_key(|&bin| fills[bin]);
            // One bin may always wait, unless empty rows pile up in it.
            let mut room = (self.window / 4).max(1);
            for (rank, bin) in unfilled.into_iter().enumerate() {
                let pieces = bins[bin].len();
                waits[bin] = pieces <= room
                    || (rank == 0 && pieces <= self.window.saturating_add(self.packer.capacity));
                room = room.saturating_sub(pieces);
            }
        }
        if self.packer.mode == Mode::Concatenate && !waits.contains(&true) {
            self.used = 0;
        }
        let (mut pieces, mut tokens) = (Vec::new(), Ragged::new());
        for ((bin, waits), fill) in bins.rows().zip(waits).zip(fills) {
            let copy = |pieces: &mut Vec<Piece>, tokens: &mut Ragged<I>| {
                pieces.extend(bin.iter().map(|&piece| self.pieces[piece].clone()));
                bin.iter()
                    .for_each(|&piece| tokens.push_slice(&self.tokens[piece]));
            };
            if waits {
                copy(&mut pieces, &mut tokens);
            } else {
                let (mut pieces, mut tokens) = (Vec::new(), Ragged::with_capacity(bin.len(), fill));
                copy(&mut pieces, &mut tokens);
                let cut_tokens = self.packer.cut_tokens(&pieces);
                self.ready.push_back(Bin {
                    pieces,
                    tokens,
                    cut_tokens,
                });
            }
        }
        (self.pieces, self.tokens, self.read) = (pieces, tokens, 0);
        Ok(())
    }
}

impl<R: TokenRow, E: Into<BoxError>, S: Iterator<Item = Result<R, E>>> BinStream<S, R::Id> {
    fn next_bin(&mut self) -> Result<Option<Bin<R::Id>>, Error> {
        while self.ready.is_empty() {
            let Some((row, next)) = self.rows.next() else {
                self.pack(true)?;
                break;
            };
            let source = next.map_err(|error| Error::Stream {
                row,
                source: error.into(),
            })?;
            let ids = source.token_ids();
            self.packer.cut(row, ids.len(), &mut self.used, |piece| {
                self.tokens.push_slice(&ids[piece.tokens.clone()]);
                self.pieces.push(piece);
            })?;
            self.read += 1;
            if self.read >= self.window {
                self.pack(false)?;
            }
        }
        Ok(self.ready.pop_front())
    }
}

impl<R: TokenRow, E: Into<BoxError>, S: Iterator<Item = Result<R, E>>> Iterator
    for BinStream<S, R::Id>
{
    type Item = Result<Bin<R::Id>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_bin().transpose()
    }
}

impl<R: TokenRow, E: Into<BoxError>, S: Iterator<Item = Result<R, E>>> FusedIterator
    for BinStream<S, R::Id>
{
}
