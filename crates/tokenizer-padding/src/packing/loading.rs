//! Packing inside a loader.

use std::marker::PhantomData;

use batchwise_tensor_core::{BatchSampler, BoxError, Collate, Integer, Ragged, Seed};

use super::{Bin, PackedBatch, Packer, piece_lengths};
use crate::by_length::shuffle_groups;
use crate::error::check_positive;
use crate::{Error, TokenRow, row};

impl Packer {
    /// A loader's sampler, whose batches are the rows of `bins_per_batch` bins. Collate them with
    /// [`Self::collator`].
    ///
    /// ```
    /// use batchwise_tokenizer_padding::{BatchSampler, Collate, prelude::*};
    ///
    /// let rows = [5, 4, 3, 4].map(|length| vec![7u32; length]);
    /// let packer = Packer::new(8);
    /// // What a loader does with the two.
    /// let batches = packer.sampler(&[5, 4, 3, 4], 2)?.batches(0, None)?;
    /// let samples = batches[0].iter().map(|&row| &rows[row]);
    /// assert_eq!(packer.collator::<i64>(0).collate(samples)?.shape(), [2, 8]);
    /// # Ok::<(), batchwise_tokenizer_padding::BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Self::pack`], and [`Error::Invalid`] for no bins a batch.
    pub fn sampler(
        &self,
        lengths: &[usize],
        bins_per_batch: usize,
    ) -> Result<PackingSampler, Error> {
        check_positive("the number of bins in a batch", bins_per_batch)?;
        Ok(PackingSampler {
            packer: *self,
            bins: self.pack(lengths)?,
            lengths: lengths.to_vec(),
            bins_per_batch,
        })
    }

    /// Packs a loader's samples, which are rows of ids or a stream's [`Bin`]s.
    ///
    /// Rows stay in their order, so segments line up with the samples' other fields. The rows of
    /// a [sampler](Self::sampler)'s bins never need more bins than they had.
    pub fn collator<T: Integer>(&self, pad_id: u32) -> PackingCollator<T> {
        PackingCollator {
            packer: Some(*self),
            pad_id,
            output: PhantomData,
        }
    }
}

/// A [`BatchSampler`] of packed bins. [`Packer::sampler`] makes one.
///
/// Each shuffled epoch deals rows of equal length out anew and reorders the bins. The number of
/// batches stays the same.
#[derive(Debug, Clone)]
pub struct PackingSampler {
    packer: Packer,
    lengths: Vec<usize>,
    bins: Ragged<usize>,
    bins_per_batch: usize,
}

impl BatchSampler for PackingSampler {
    fn samples(&self) -> usize {
        self.lengths.len()
    }

    fn batches(&self, _epoch: u64, shuffle: Option<Seed>) -> Result<Ragged<usize>, BoxError> {
        let bins = match shuffle.map(|seed| seed.split("packing", 0, 0).rng()) {
            Some(mut rng) => shuffle_groups(
                &self.packer.pack_rows(&self.lengths, Some(&mut rng))?,
                &mut rng,
            )?,
            None => self.bins.clone(),
        };
        let starts = bins.offsets()[..bins.len()]
            .iter()
            .copied()
            .step_by(self.bins_per_batch);
        let offsets = starts.chain([self.lengths.len()]).collect();
        Ok(Ragged::from_parts(bins.into_parts().0, offsets)?)
    }
}

/// Makes a loader's samples into a [`PackedBatch`] of `T`. [`Packer::collator`] and
/// [`Self::flatten`] make one.
#[derive(Debug, Clone)]
pub struct PackingCollator<T> {
    packer: Option<Packer>,
    pad_id: u32,
    output: PhantomData<fn() -> T>,
}

impl<T> PackingCollator<T> {
    /// Joins all samples into one row, as [`flatten`](crate::flatten) does.
    pub const fn flatten() -> Self {
        Self {
            packer: None,
            pad_id: 0,
            output: PhantomData,
        }
    }
}

impl<T: Integer, R: TokenRow> Collate<R> for PackingCollator<T> {
    type Batch = PackedBatch<T>;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a R> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        R: 'a,
    {
        let ids = row::slices(samples);
        let Some(packer) = self.packer else {
            return Ok(PackedBatch::flat(&ids)?);
        };
        let pieces = packer.pieces(&row::lengths(&ids))?;
        let offsets = packer.in_order(piece_lengths(&pieces));
        Ok(PackedBatch::of_rows(
            Ragged::from_parts(pieces, offsets)?,
            &ids,
            self.packer,
            self.pad_id,
        )?)
    }
}

impl<T: Integer, I: Integer> Collate<Bin<I>> for PackingCollator<T> {
    type Batch = PackedBatch<T>;

    fn collate<'a>(
        &self,
        samples: impl ExactSizeIterator<Item = &'a Bin<I>> + Clone,
    ) -> Result<Self::Batch, BoxError>
    where
        I: 'a,
    {
        let tokens = Vec::from_iter(samples.clone().flat_map(Bin::rows));
        let pieces = samples.clone().map(|bin| bin.pieces().iter().cloned());
        let pieces = match self.packer {
            Some(_) => Ragged::from_iter(pieces),
            None => Ragged::from_iter([pieces.flatten()]),
        };
        if let Some(Packer { capacity, .. }) = self.packer
            && let Some(bin) = samples.clone().find(|bin| bin.ids().len() > capacity)
        {
            let expected = format!("at least the {} tokens of a bin", bin.ids().len());
            return Err(Error::invalid("the collator's capacity", capacity, expected).into());
        }
        let mut batch = PackedBatch::new(pieces, &tokens, self.packer, self.pad_id)?;
        // The stream's packer did the cutting, and this one may have other options.
        batch.cut_tokens = samples.map(Bin::cut_tokens).sum();
        Ok(batch)
    }
}
