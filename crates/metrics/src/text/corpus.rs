//! Adds up statistics of sentences, which is the state of every text metric.

use std::ops::Range;

use batchwise_tensor_core::parallel;

use super::ngrams::Ngrams;
use super::tokens::{Text, Unit, Vocabulary};
use crate::error::require;
use crate::input::{Weights, check_weight};
use crate::state::{State, Tally};
use crate::{AnyView, Error, Kind, Observations, Result};

/// Keeps token numbers within 32 bits.
const MAX_SIZE: usize = 1 << 30;

/// Defines a text metric from `width` statistics of a sentence, and their totals' result.
macro_rules! text {
    (
        $(#[$doc:meta])*
        $name:ident($($argument:ident: $argument_type:ty),*), $direction:ident, $unit:ident, $call:literal => $result:literal;
        options: { $($options:tt)* }
        $(check: $check:expr;)?
        name: $label:expr;
        width: $width:expr;
        sentence: $sentence:expr;
        compute: $compute:expr;
    ) => {
        metric! {
            $(#[$doc])*
            $name($($argument: $argument_type),*) -> f64, $direction;
            example: $call => $result;
            options: { ignore_index: Option<i64> = None, $($options)* }
            state: $crate::state::Tally;
            check: |this| {
                $(($check as fn(&Self) -> Result<()>)(this)?;)?
                $crate::error::require(this.state.fits(this.width()), "the number of totals", this.width(), "as many as the saved state has")
            };
            name: $label;
            measure: |this, batch| this.with_counter(|counter| counter.of_ids(batch, this.ignore_index));
            compute: |this| {
                // The last total is the weight of the sentences.
                match this.state.totals(this.width())?.split_last() {
                    Some((&weight, totals)) if weight > 0.0 => ($compute as fn(&Self, &[f64], f64) -> Result<f64>)(this, totals, weight),
                    _ => Err($crate::Error::empty()),
                }
            };
        }

        impl $name {
            setter! {
                /// Leaves out this id wherever it stands in an array of token ids.
                ignore_index(index: i64) => ignore_index = Some(index)
            }

            /// Adds hypotheses, each with one reference.
            ///
            /// # Errors
            ///
            /// If an option is out of range, or there is not one reference for each hypothesis.
            pub fn update<H: Text, R: Text<Token = H::Token>>(&mut self, hypotheses: Hypotheses<'_, H>, references: &[R]) -> Result<()> {
                self.add(hypotheses, references, std::slice::from_ref, None)
            }

            /// As [`Self::update`], with each sentence counting by its weight.
            ///
            /// # Errors
            ///
            /// As [`Self::update`], and if a weight is missing, negative or NaN.
            pub fn update_weighted<H: Text, R: Text<Token = H::Token>>(
                &mut self,
                hypotheses: Hypotheses<'_, H>,
                references: &[R],
                weights: &[f64],
            ) -> Result<()> {
                self.add(hypotheses, references, std::slice::from_ref, Some(weights))
            }

            /// The result for these sentences alone. The state is neither read nor changed.
            ///
            /// # Errors
            ///
            /// As [`Self::update`] and [`Metric::compute`](crate::Metric::compute).
            pub fn score<H: Text, R: Text<Token = H::Token>>(&self, hypotheses: Hypotheses<'_, H>, references: &[R]) -> Result<f64> {
                self.score_after(|fresh| fresh.update(hypotheses, references))
            }

            /// As [`Self::score`], with each sentence counting by its weight.
            ///
            /// # Errors
            ///
            /// As [`Self::update_weighted`] and [`Metric::compute`](crate::Metric::compute).
            pub fn score_weighted<H: Text, R: Text<Token = H::Token>>(
                &self,
                hypotheses: Hypotheses<'_, H>,
                references: &[R],
                weights: &[f64],
            ) -> Result<f64> {
                self.score_after(|fresh| fresh.update_weighted(hypotheses, references, weights))
            }

            fn score_after(&self, update: impl FnOnce(&mut Self) -> Result<()>) -> Result<f64> {
                let mut fresh = self.with_state(Default::default());
                update(&mut fresh)?;
                $crate::Metric::compute(&fresh)
            }

            fn add<H: Text, G: Sync, R: Text<Token = H::Token>>(
                &mut self,
                hypotheses: Hypotheses<'_, H>,
                groups: &[G],
                references: fn(&G) -> &[R],
                weights: Option<&[f64]>,
            ) -> Result<()> {
                self.check()?;
                self.counted()?;
                let totals = self.with_counter(|counter| counter.of_texts(hypotheses.0, groups, references, weights))?;
                $crate::state::State::absorb(&mut self.state, totals);
                Ok(())
            }

            fn width(&self) -> usize {
                ($width as fn(&Self) -> usize)(self) + 1
            }

            fn with_counter<T>(&self, work: impl FnOnce(super::corpus::Counter<'_>) -> T) -> T {
                let sentence: fn(&Self, &mut Sentence, &mut [f64]) = $sentence;
                work(super::corpus::Counter {
                    unit: super::tokens::Unit::$unit,
                    width: self.width(),
                    count: &|own, out| sentence(self, own, out),
                })
            }
        }
    };
}

/// A hypothesis and its references as token numbers, with buffers to work on them.
#[derive(Default)]
pub(super) struct Sentence {
    pub texts: Texts,
    pub ngrams: Ngrams,
    pub masks: Vec<super::alignment::Rows>,
    pub carries: Vec<u8>,
}

/// The hypothesis, then each reference.
#[derive(Default)]
pub(super) struct Texts {
    ids: Vec<u32>,
    /// Where each text starts, and where the last ends.
    bounds: Vec<usize>,
    /// Every token number is below this.
    pub vocabulary: usize,
}

impl Texts {
    pub fn hypothesis(&self) -> &[u32] {
        &self.ids[..self.bounds[1]]
    }

    pub fn references(&self) -> impl Iterator<Item = &[u32]> + Clone {
        self.bounds[1..]
            .windows(2)
            .map(|bounds| &self.ids[bounds[0]..bounds[1]])
    }
}

/// How a metric counts one sentence.
#[derive(Clone, Copy)]
pub(super) struct Counter<'a> {
    pub unit: Unit,
    /// The number of statistics, with the weight as the last.
    pub width: usize,
    pub count: &'a (dyn Fn(&mut Sentence, &mut [f64]) + Sync),
}

impl Counter<'_> {
    pub fn of_texts<H: Text, G: Sync, R: Text<Token = H::Token>>(
        self,
        hypotheses: &[H],
        groups: &[G],
        references: fn(&G) -> &[R],
        weights: Option<&[f64]>,
    ) -> Result<Tally> {
        let len = hypotheses.len();
        if groups.len() != len {
            return Err(Error::shape(
                &[len],
                &[groups.len()],
                "expected a reference for each hypothesis",
            ));
        }
        if let Some(weights) = weights.filter(|weights| weights.len() != len) {
            return Err(Error::RowCount {
                what: "weights",
                shape: vec![weights.len()],
                rows: vec![len],
            });
        }
        let totals_of = |rows: Range<usize>| {
            let (mut sentence, mut vocabulary) = (Sentence::default(), Vocabulary::new());
            let (mut totals, mut own) = (Tally::default(), vec![0.0; self.width]);
            totals.reserve(self.width, self.width);
            for row in rows {
                let (weight, references) = (
                    weights.map_or(1.0, |weights| weights[row]),
                    references(&groups[row]),
                );
                check_weight(row, weight)?;
                if references.is_empty() {
                    return Err(Error::value(row, "number of references", 0.0, "at least 1"));
                }
                let size = references
                    .iter()
                    .fold(hypotheses[row].size(), |size, text| {
                        size.saturating_add(text.size())
                    });
                require(
                    size <= MAX_SIZE,
                    "the length of a sentence",
                    size,
                    "at most 1073741824 with its references",
                )?;
                let Texts { ids, bounds, .. } = &mut sentence.texts;
                ids.clear();
                bounds.clear();
                hypotheses[row].number(self.unit, &mut vocabulary, ids);
                bounds.extend([0, ids.len()]);
                for reference in references {
                    reference.number(self.unit, &mut vocabulary, ids);
                    bounds.push(ids.len());
                }
                sentence.texts.vocabulary = vocabulary.finish();
                own.fill(0.0);
                own[self.width - 1] = 1.0;
                (self.count)(&mut sentence, &mut own[..self.width - 1]);
                own.iter()
                    .enumerate()
                    .for_each(|(cell, value)| totals.add(cell, value * weight));
            }
            Ok(totals)
        };
        let size = hypotheses
            .iter()
            .fold(0usize, |size, text| size.saturating_add(text.size()));
        parallel::try_reduce(
            len,
            (size / len.max(1)).saturating_mul(256),
            totals_of,
            Tally::plus,
        )
    }

    /// Reads token ids, whose last axis is the sequence.
    pub fn of_ids(self, batch: &Observations<'_>, ignored: Option<i64>) -> Result<Tally> {
        if batch.kind != Kind::Labels || batch.targets.is_float() {
            return Err(Error::Kind {
                kind: batch.kind,
                expected: "Labels of token ids, against integer targets",
            });
        }
        let (given, shape) = (batch.predictions.shape(), batch.targets.shape());
        let rows = match (given.split_last(), shape.split_last()) {
            (Some((_, ours)), Some((_, rows))) if ours == rows => rows,
            _ => {
                return Err(Error::shape(
                    given,
                    shape,
                    "expected a sequence of token ids for each reference",
                ));
            }
        };
        let len: usize = rows.iter().product();
        let sequences = |view: &AnyView<'_>| {
            let mut sequences: Vec<Vec<i64>> =
                batchwise_tensor_core::memory::with_capacity(&[len])?;
            let (width, mut buffer) = (view.shape()[rows.len()], Vec::new());
            sequences.extend((0..len).map(|row| {
                view.integers(row * width..(row + 1) * width, &mut buffer)
                    .iter()
                    .copied()
                    .filter(|&id| Some(id) != ignored)
                    .collect()
            }));
            Ok::<_, Error>(sequences)
        };
        let (weights, mut buffer) = (Weights::of(batch, rows, 1)?.filter(|_| len > 0), Vec::new());
        let (hypotheses, references) = (sequences(&batch.predictions)?, sequences(&batch.targets)?);
        let weights = weights
            .as_ref()
            .map(|weights| weights.read(0..len, &mut buffer).map(|read| read.0))
            .transpose()?;
        self.of_texts(&hypotheses, &references, std::slice::from_ref, weights)
    }
}
