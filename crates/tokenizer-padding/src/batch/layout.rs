use std::ops::Range;

use batchwise_tensor_core::Integer;
use ndarray::Array2;

use crate::error::check_row_count;
use crate::row::{cast, narrow};
use crate::{Error, PaddingDirection, PaddingParams, grid};

/// Where a row of a batch came from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The index of the input row, or pair.
    pub row: usize,
    /// The part of the only sequence, or of a pair's first.
    pub first: Span,
    /// The part of a pair's second sequence.
    pub second: Option<Span>,
}

/// The part of an input sequence that a row of a batch holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// Which of the sequence's tokens these are.
    pub tokens: Range<usize>,
    /// The column of the first of them.
    pub column: usize,
    /// The length of the whole sequence.
    pub source_length: usize,
    /// Where the sequence ends without any special tokens that it came with.
    pub(crate) text_end: usize,
}

impl Span {
    pub(crate) fn whole(length: usize) -> Self {
        Self {
            tokens: 0..length,
            column: 0,
            source_length: length,
            text_end: length,
        }
    }

    /// The columns that hold the tokens.
    pub fn columns(&self) -> Range<usize> {
        self.column..self.column + self.tokens.len()
    }
}

impl Origin {
    /// Each span, and the tokens before its sequence when a pair is read as one row.
    pub(crate) fn spans(&self) -> impl Iterator<Item = (usize, &Span)> {
        let second = self
            .second
            .iter()
            .map(|span| (self.first.source_length, span));
        [(0, &self.first)].into_iter().chain(second)
    }

    pub(crate) fn source_length(&self) -> usize {
        self.spans().map(|(_, span)| span.source_length).sum()
    }
}

/// Everything about a padded batch but its ids. Columns in here count from a row's first token.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layout {
    pub width: usize,
    pub lengths: Vec<usize>,
    pub direction: PaddingDirection,
    pub pad_id: u32,
    pub pad_type_id: u32,
    pub first_position: usize,
    pub cut_tokens: usize,
    /// Empty if each row is one whole input row.
    pub origins: Vec<Origin>,
    /// The tokens at the start of each row that get no label. Empty if there are none.
    pub prompts: Vec<usize>,
    /// The type ids other than 0, in row order.
    types: Vec<TypeRun>,
}

#[derive(Debug, Clone)]
struct TypeRun {
    row: usize,
    columns: Range<usize>,
    type_id: u32,
}

impl Layout {
    pub fn new(params: &PaddingParams, lengths: Vec<usize>) -> Result<Self, Error> {
        Ok(Self {
            width: params.width().for_rows(lengths.iter().copied())?,
            lengths,
            direction: params.direction,
            pad_id: params.pad_id,
            pad_type_id: params.pad_type_id,
            ..Self::default()
        })
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.lengths.len(), self.width]
    }

    #[inline(always)]
    pub fn columns(&self, row: usize) -> Range<usize> {
        self.direction.columns(self.lengths[row], self.width)
    }

    pub fn source_rows(&self) -> usize {
        self.origins
            .last()
            .map_or(self.lengths.len(), |origin| origin.row + 1)
    }

    /// The origin of a row, in the batch's own columns.
    #[inline]
    pub fn origin(&self, row: usize) -> Origin {
        let length = self.lengths[row];
        let mut origin = self.origins.get(row).cloned().unwrap_or(Origin {
            row,
            first: Span::whole(length),
            second: None,
        });
        for span in [&mut origin.first].into_iter().chain(&mut origin.second) {
            span.column += self.columns(row).start;
        }
        origin
    }

    #[inline]
    pub fn set_type(&mut self, row: usize, columns: Range<usize>, type_id: u32) {
        match self.types.last_mut() {
            _ if type_id == 0 => {}
            Some(run)
                if (run.row, run.columns.end, run.type_id) == (row, columns.start, type_id) =>
            {
                run.columns.end = columns.end;
            }
            _ => self.types.push(TypeRun {
                row,
                columns,
                type_id,
            }),
        }
    }

    /// Gives a span the type ids that its sequence came with.
    pub fn copy_types(&mut self, row: usize, span: &Span, type_ids: &[u32]) -> Result<(), Error> {
        check_row_count(row, "type ids", type_ids.len(), span.source_length)?;
        let type_ids = &type_ids[span.tokens.clone()];
        if type_ids.iter().fold(0, |any, type_id| any | type_id) != 0 {
            let mut column = span.column;
            for run in type_ids.chunk_by(u32::eq) {
                self.set_type(row, column..column + run.len(), run[0]);
                column += run.len();
            }
        }
        Ok(())
    }

    /// Checks that every plane but the tokens fits in `T`, so that reading one cannot fail.
    pub fn check_type<T: Integer>(&self) -> Result<(), Error> {
        narrow::<T>("pad id", self.pad_id)?;
        let type_ids = self.types.iter().map(|run| run.type_id);
        narrow::<T>("type id", type_ids.fold(self.pad_type_id, u32::max))?;
        let last = self
            .lengths
            .iter()
            .max()
            .map_or(0, |longest| longest.saturating_sub(1));
        narrow::<T>("position", self.first_position.saturating_add(last)).map(drop)
    }

    /// Whether any token has a type id other than 0.
    pub fn has_types(&self) -> bool {
        !self.types.is_empty()
    }

    pub fn type_ids<T: Integer>(&self, buffer: Vec<T>) -> Result<Array2<T>, Error> {
        grid::paint(
            buffer,
            self.shape(),
            cast(self.pad_type_id),
            #[inline(always)]
            |row, out: &mut [T]| {
                let out = &mut out[self.columns(row)];
                if self.pad_type_id != 0 {
                    out.fill(T::ZERO);
                }
                let runs = &self.types[self.types.partition_point(|run| run.row < row)..];
                for run in runs.iter().take_while(|run| run.row == row) {
                    out[run.columns.clone()].fill(cast(run.type_id));
                }
            },
        )
    }

    pub fn position_ids<T: Integer>(&self, buffer: Vec<T>) -> Result<Array2<T>, Error> {
        grid::paint(
            buffer,
            self.shape(),
            cast(self.first_position.saturating_sub(1)),
            #[inline(always)]
            |row, out| grid::count_from(self.first_position, &mut out[self.columns(row)]),
        )
    }
}
