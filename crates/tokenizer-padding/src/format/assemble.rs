//! Fitting rows to a format's limit, and writing them into its template.

use std::ops::Range;

use batchwise_tensor_core::{Integer, memory};

use super::template::{Part, Slot, special_ids};
use super::truncation::{Windows, check_stride};
use super::{InputFormat, LongRows, Template, TruncationStrategy, known};
use crate::batch::Layout;
use crate::error::check_count;
use crate::row::{self, Slices, cast, check_parts, narrow};
use crate::{Error, Origin, PaddedBatch, Span, TokenRow};

/// An input sequence: its length, and the part that is not special tokens.
type Sequence = (usize, Range<usize>);

/// The rows of a batch, before any id is written.
pub(super) struct Fitted<'a> {
    slots: &'a [Slot],
    origins: Vec<Origin>,
    cut_tokens: usize,
}

impl Fitted<'_> {
    pub fn first_windowed_row(&self) -> Option<usize> {
        let mut neighbours = self.origins.windows(2);
        neighbours.find_map(|pair| (pair[0].row == pair[1].row).then_some(pair[0].row))
    }

    pub fn lengths(&self) -> Vec<usize> {
        let specials = special_ids(self.slots).count();
        let tokens = |origin: &Origin| {
            origin.first.tokens.len() + origin.second.as_ref().map_or(0, |span| span.tokens.len())
        };
        self.origins
            .iter()
            .map(|origin| specials + tokens(origin))
            .collect()
    }
}

impl InputFormat {
    pub(crate) fn write_singles<'a, T: Integer, R: TokenRow + 'a>(
        &self,
        rows: impl Iterator<Item = &'a R> + Clone,
        batch: &mut PaddedBatch<T>,
    ) -> Result<(), Error> {
        let ids = row::slices(rows.clone());
        let type_ids = Vec::from_iter(rows.map_while(R::token_type_ids));
        self.write::<T, _, R::Id>(self.fit_singles(&ids)?, &ids, &[], &type_ids, batch)
    }

    pub(crate) fn write_pairs<'a, T: Integer>(
        &self,
        first: impl Iterator<Item = &'a (impl TokenRow + 'a)>,
        second: impl Iterator<Item = &'a (impl TokenRow + 'a)>,
        batch: &mut PaddedBatch<T>,
    ) -> Result<(), Error> {
        let (first, second) = (row::slices(first), row::slices(second));
        self.write(
            self.fit_pairs(&first, &second)?,
            &first,
            &second,
            &[],
            batch,
        )
    }

    pub(super) fn fit_singles(&self, rows: &Slices<'_, impl Integer>) -> Result<Fitted<'_>, Error> {
        self.check_bare(rows)?;
        let sequences = |row| Ok((self.sequence(row, &rows[row])?, None));
        self.fit(&self.known_template()?.single, rows.len(), &sequences)
    }

    pub(super) fn fit_pairs(
        &self,
        first: &Slices<'_, impl Integer>,
        second: &Slices<'_, impl Integer>,
    ) -> Result<Fitted<'_>, Error> {
        check_count("second sequences", second.len(), first.len())?;
        self.check_bare(first)?;
        self.check_bare(second)?;
        let slots = self.known_template()?.pair.as_ref();
        let slots = known(slots, "template for pairs", "InputFormat::template")?;
        let sequences = |row| {
            Ok((
                self.sequence(row, &first[row])?,
                Some(self.sequence(row, &second[row])?),
            ))
        };
        self.fit(slots, first.len(), &sequences)
    }

    fn known_template(&self) -> Result<&Template, Error> {
        known(
            self.template.as_ref(),
            "special-token template",
            "InputFormat::template",
        )
    }

    #[inline]
    fn sequence<I: Integer>(&self, row: usize, ids: &[I]) -> Result<Sequence, Error> {
        if !self.rows_have_special_tokens {
            return Ok((ids.len(), 0..ids.len()));
        }
        let tokens = self.known_template()?.inside(ids);
        let tokens = tokens.ok_or(Error::SpecialTokens { row })?;
        // Unless another token closes an end of the row, padding there cannot be told from text.
        let pad_id = self.padding.pad_id;
        let is_pad = |id: Option<&I>| id.is_some_and(|id| id.to_i128() == i128::from(pad_id));
        let text = &ids[tokens.clone()];
        let ends = [(ids.first(), text.first()), (ids.last(), text.last())];
        if self.has_pad_id && ends.iter().any(|end| is_pad(end.0) && is_pad(end.1)) {
            return Err(Error::MaybePadded { row, pad_id });
        }
        Ok((ids.len(), tokens))
    }

    /// Refuses what a tokenizer gives at its defaults: rows that would get their special tokens
    /// twice, with any padding taken for tokens.
    fn check_bare<I: Integer>(&self, rows: &Slices<'_, I>) -> Result<(), Error> {
        let template = self.known_template()?;
        if self.rows_have_special_tokens || template.single.len() == 1 {
            return Ok(());
        }
        let is_token = |id: &I| id.to_i128() != i128::from(self.padding.pad_id);
        let is_wrapped = |ids: &[I]| {
            let start = ids.iter().position(is_token).unwrap_or(0);
            let end = ids.iter().rposition(is_token).map_or(0, |last| last + 1);
            template.inside(ids).is_some() || template.inside(&ids[start..end]).is_some()
        };
        match rows.iter().position(|ids| is_wrapped(ids)) {
            Some(row) => Err(Error::SpecialTokensTwice { row }),
            None => Ok(()),
        }
    }

    fn fit<'a>(
        &self,
        slots: &'a [Slot],
        rows: usize,
        sequences: &dyn Fn(usize) -> Result<(Sequence, Option<Sequence>), Error>,
    ) -> Result<Fitted<'a>, Error> {
        let (limit, specials) = (self.limit()?, special_ids(slots).count());
        let room = limit.checked_sub(specials).ok_or_else(|| {
            let expected = format!("at least the template's {specials} special tokens");
            Error::invalid("the length limit", limit, expected)
        })?;
        let stride = match self.long_rows {
            LongRows::Windows { stride } => check_stride(stride, room).map(|()| Some(stride))?,
            LongRows::Refuse | LongRows::Truncate => None,
        };
        let (mut origins, mut cut_tokens) = (memory::with_capacity(&[rows])?, 0);
        for row in 0..rows {
            let ((first_length, first), second) = sequences(row)?;
            let second_length = second.as_ref().map(|sequence| sequence.0);
            let second = second.map_or(0..0, |sequence| sequence.1);
            let (first_end, second_end) = (first.end, second.end);
            let span = |tokens, source_length, text_end| Span {
                tokens,
                column: 0,
                source_length,
                text_end,
            };
            let origin = |first, second| Origin {
                row,
                first: span(first, first_length, first_end),
                second: second_length.map(|length| span(second, length, second_end)),
            };
            let tokens = first.len() + second.len();
            if tokens <= room {
                origins.push(origin(first, second));
                continue;
            }
            let sizes = self.share(row, [first.len(), second.len()], specials, limit)?;
            let first = Windows::new(first, sizes[0], stride, self.truncation_direction)?;
            let second = Windows::new(second, sizes[1], stride, self.truncation_direction)?;
            if origins
                .try_reserve(first.count.saturating_mul(second.count))
                .is_err()
            {
                let (shape, element_bytes) = (vec![first.count, second.count], size_of::<Origin>());
                return Err(batchwise_tensor_core::Error::TooLarge {
                    shape,
                    element_bytes,
                }
                .into());
            }
            for outer in 0..first.count {
                origins.extend(
                    (0..second.count).map(|inner| origin(first.get(outer), second.get(inner))),
                );
            }
            if stride.is_none() {
                cut_tokens += tokens - room;
            }
        }
        Ok(Fitted {
            slots,
            origins,
            cut_tokens,
        })
    }

    /// How many tokens of each sequence a row keeps when they are too long together.
    fn share(
        &self,
        row: usize,
        lengths: [usize; 2],
        specials: usize,
        limit: usize,
    ) -> Result<[usize; 2], Error> {
        if self.long_rows == LongRows::Refuse {
            return Err(Error::TooLong {
                row,
                length: specials + lengths[0] + lengths[1],
                limit,
            });
        }
        let strategy = self.truncation_strategy;
        strategy.share(lengths, limit - specials).ok_or_else(|| {
            let whole = lengths[usize::from(strategy == TruncationStrategy::OnlyFirst)];
            Error::CannotCut {
                row,
                kept: specials + whole,
                limit,
            }
        })
    }

    /// Gives each span its column and each token its type. `type_ids` are the rows' own, if any.
    fn lay_out(&self, mut fitted: Fitted<'_>, type_ids: &[&[u32]]) -> Result<Layout, Error> {
        let mut layout = Layout::new(self.padding()?, fitted.lengths())?;
        for (row, origin) in fitted.origins.iter_mut().enumerate() {
            let mut column = 0;
            for &(part, type_id) in fitted.slots {
                let span = match part {
                    Part::Special(_) => None,
                    Part::First => Some(&mut origin.first),
                    Part::Second => origin.second.as_mut(),
                };
                let end = column + span.as_ref().map_or(1, |span| span.tokens.len());
                layout.set_type(row, column..end, type_id);
                if let Some(span) = span {
                    span.column = column;
                    if let Some(type_ids) = type_ids.get(origin.row) {
                        layout.copy_types(row, span, type_ids)?;
                    }
                }
                column = end;
            }
        }
        layout.first_position = self.first_position;
        layout.cut_tokens = fitted.cut_tokens;
        layout.origins = fitted.origins;
        Ok(layout)
    }

    fn write<T: Integer, A: Integer, B: Integer>(
        &self,
        fitted: Fitted<'_>,
        first: &Slices<'_, A>,
        second: &Slices<'_, B>,
        type_ids: &[&[u32]],
        batch: &mut PaddedBatch<T>,
    ) -> Result<(), Error> {
        let slots = fitted.slots;
        let layout = self.lay_out(fitted, type_ids)?;
        let kept = |origin: &Origin| {
            let second = origin
                .second
                .as_ref()
                .map(|span| &second[origin.row][span.tokens.clone()]);
            (
                &first[origin.row][origin.first.tokens.clone()],
                second.unwrap_or_default(),
            )
        };
        special_ids(slots).try_for_each(|id| narrow::<T>("special token", id).map(drop))?;
        let origins = &layout.origins;
        check_parts::<T, A>(layout.shape(), |row| {
            (origins[row].row, kept(&origins[row]).0)
        })?;
        if !second.is_empty() {
            check_parts::<T, B>(layout.shape(), |row| {
                (origins[row].row, kept(&origins[row]).1)
            })?;
        }
        batch.write(
            layout,
            #[inline(always)]
            |layout, row, out| {
                let (first, second) = kept(&layout.origins[row]);
                for slot in slots {
                    match slot.0 {
                        Part::Special(id) => out.fill(1, cast(id)),
                        Part::First => out.map(first, |&id| cast(id)),
                        Part::Second => out.map(second, |&id| cast(id)),
                    };
                }
            },
        )
    }
}
