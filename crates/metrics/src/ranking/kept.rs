//! Every score of an exact ranking metric, and whether it is that of a positive.

use batchwise_tensor_core::kernels::math::Real;
use batchwise_tensor_core::kernels::scores::{Labelled, Reals};
use batchwise_tensor_core::{memory, parallel, saved, simd::vectorize};
use serde::{Deserialize, Serialize};

use crate::input::{Block, Rows};
use crate::{Kind, Result};

/// Small batches are joined into parts of about this many scores.
const PART: usize = 1 << 14;

/// Scores in the precision that they came in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scores {
    F32(#[serde(with = "saved::exact")] Vec<f32>),
    F64(#[serde(with = "saved::exact")] Vec<f64>),
}

/// Whole rows. Multiclass logits are kept as log-odds against the rest, and NaN is an ignored label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    scores: Scores,
    positive: Vec<bool>,
}

impl Part {
    fn new(is_narrow: bool, room: usize) -> Self {
        let scores = if is_narrow {
            Scores::F32(Vec::with_capacity(room))
        } else {
            Scores::F64(Vec::with_capacity(room))
        };
        Self {
            scores,
            positive: Vec::with_capacity(room),
        }
    }

    pub fn scores(&self) -> Reals<'_> {
        match &self.scores {
            Scores::F32(scores) => Reals::F32(scores),
            Scores::F64(scores) => Reals::F64(scores),
        }
    }

    pub fn positive(&self) -> &[bool] {
        &self.positive
    }

    fn is_narrow(&self) -> bool {
        matches!(self.scores, Scores::F32(_))
    }

    fn widen(&mut self) {
        if let Scores::F32(scores) = &self.scores {
            self.scores = Scores::F64(scores.iter().map(|&score| score.into()).collect());
        }
    }

    /// Adds every `step`th of some scores of this part's type, from the first on.
    fn extend(&mut self, scores: Reals<'_>, positive: &[bool], step: usize) {
        fn extend<T: Copy>(out: &mut Vec<T>, values: &[T], step: usize) {
            match step {
                1 => out.extend_from_slice(values),
                _ => out.extend((0..values.len().div_ceil(step)).map(|row| values[row * step])),
            }
        }
        match &mut self.scores {
            Scores::F32(out) => extend(out, f32::of_reals(scores), step),
            Scores::F64(out) => extend(out, f64::of_reals(scores), step),
        }
        extend(&mut self.positive, positive, step);
    }

    /// Keeps only the rows of `width` scores in which some score counts, and their weights.
    pub fn drop_ignored(&mut self, width: usize, weights: &mut Vec<f64>) {
        fn counts<F: Real>(scores: &[F], width: usize) -> Vec<bool> {
            scores
                .chunks_exact(width)
                .map(|row| row.iter().any(|score| !score.to_f64().is_nan()))
                .collect()
        }
        fn retain<T: Copy>(values: &mut Vec<T>, keep: &[bool]) {
            let (width, mut end) = (values.len() / keep.len(), 0);
            for (row, &keep) in keep.iter().enumerate() {
                (0..width).for_each(|offset| values[end + offset] = values[row * width + offset]);
                end += width * usize::from(keep);
            }
            values.truncate(end);
            // A smaller copy would be a second one for a while, so a large one has to save as much.
            if end <= (values.capacity() / 2).max(1 << 18) {
                values.shrink_to_fit();
            }
        }
        let keep = match &self.scores {
            Scores::F32(scores) => counts(scores, width),
            Scores::F64(scores) => counts(scores, width),
        };
        match &mut self.scores {
            Scores::F32(scores) => retain(scores, &keep),
            Scores::F64(scores) => retain(scores, &keep),
        }
        retain(&mut self.positive, &keep);
        retain(weights, &keep);
    }

    /// The rows that count, and the weight of each if they have weights.
    pub fn measure(rows: &Rows<'_>) -> Result<(Self, Vec<f64>)> {
        match rows.predictions.fits_f32() {
            true => Self::copy(rows, Scores::F32),
            false => Self::copy(rows, Scores::F64),
        }
    }

    fn copy<F: Real>(rows: &Rows<'_>, wrap: fn(Vec<F>) -> Scores) -> Result<(Self, Vec<f64>)> {
        let (len, columns) = (rows.len / rows.labels, rows.width * rows.labels);
        let (mut scores, mut positive) = (
            memory::zeros::<F>(&[len, columns])?,
            memory::zeros(&[len, columns])?,
        );
        let mut weights = memory::zeros(&[if rows.weights.is_some() { len } else { 0 }])?;
        // Gives how many targets count.
        let copy = |first: usize, scores: &mut [F], positive: &mut [bool], weights: &mut [f64]| {
            let (mut written, mut counted) = (0, 0);
            rows.for_blocks(
                first..first + scores.len() / rows.width,
                rows.labels,
                &mut |block| {
                    let start = block.first - first;
                    let range = start * rows.width..(start + block.targets.len()) * rows.width;
                    scores[written..range.start].fill(F::from_f64(f64::NAN));
                    counted += copy_block(
                        block,
                        &mut scores[range.clone()],
                        &mut positive[range.clone()],
                    )?;
                    match block.weights {
                        Some(own) if rows.labels == 1 => {
                            weights[start..start + own.len()].copy_from_slice(own)
                        }
                        Some(own) => {
                            let out = weights[start / rows.labels..].iter_mut();
                            out.zip(own.chunks(rows.labels))
                                .for_each(|(out, row)| *out = row[0]);
                        }
                        None => {}
                    }
                    written = range.end;
                    Ok(())
                },
            )?;
            scores[written..].fill(F::from_f64(f64::NAN));
            Ok(counted)
        };
        let step = parallel::chunk_len(len, rows.labels * rows.cost());
        let counted: Result<usize> = if step >= len {
            copy(0, &mut scores, &mut positive, &mut weights)
        } else {
            let mut weight_chunks = weights.chunks_mut(step);
            let chunks = scores
                .chunks_mut(step * columns)
                .zip(positive.chunks_mut(step * columns));
            let tasks = chunks
                .enumerate()
                .map(|chunk| (chunk, weight_chunks.next().unwrap_or_default()));
            let work = |((chunk, (scores, positive)), weights)| {
                copy(chunk * step * rows.labels, scores, positive, weights)
            };
            parallel::map(tasks, work).into_iter().sum()
        };
        let mut part = Self {
            scores: wrap(scores),
            positive,
        };
        if counted? < rows.len {
            part.drop_ignored(columns, &mut weights);
        }
        Ok((part, weights))
    }
}

/// Writes which of a block's binary targets are 1.
pub(super) fn mark_positives(block: &Block<'_>, positive: &mut [bool]) {
    vectorize(
        #[inline(always)]
        || {
            positive
                .iter_mut()
                .zip(block.targets)
                .for_each(|(out, &target)| *out = target == 1)
        },
    );
}

/// Copies a block, with NaN for the targets that do not count, and returns how many do.
fn copy_block<F: Real>(
    block: &Block<'_>,
    scores: &mut [F],
    positive: &mut [bool],
) -> Result<usize> {
    let width = block.rows.width;
    if block.rows.kind == Kind::Logits && width > 1 {
        scores
            .iter_mut()
            .zip(block.log_odds()?)
            .for_each(|(out, odds)| *out = F::from_f64(odds));
    } else {
        scores.copy_from_slice(F::of_reals(block.flat()));
        block.check_scores()?;
    }
    if width == 1 {
        mark_positives(block, positive);
    } else {
        block
            .counted()
            .for_each(|(row, target)| positive[row * width + target] = true);
    }
    if !block.skips {
        return Ok(block.targets.len());
    }
    for (row, _) in scores
        .chunks_exact_mut(width)
        .zip(block.targets)
        .filter(|(_, target)| **target < 0)
    {
        row.fill(F::from_f64(f64::NAN));
    }
    Ok(block.counted().count())
}

/// Rows in parts of one type, so that adding some never copies those before. It is saved as one part.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Part", into = "Part")]
pub(super) struct Kept {
    parts: Vec<Part>,
    len: usize,
}

impl From<Part> for Kept {
    fn from(part: Part) -> Self {
        let len = part.positive.len();
        Self {
            parts: if len.max(part.scores().len()) > 0 {
                vec![part]
            } else {
                Vec::new()
            },
            len,
        }
    }
}

impl From<Kept> for Part {
    fn from(kept: Kept) -> Self {
        let mut all = Self::new(kept.is_narrow(), kept.len);
        kept.parts
            .iter()
            .for_each(|part| all.extend(part.scores(), &part.positive, 1));
        all
    }
}

impl Kept {
    /// The number of scores.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_narrow(&self) -> bool {
        self.parts.first().is_some_and(Part::is_narrow)
    }

    /// Whether each score has a class.
    pub fn is_valid(&self) -> bool {
        self.parts
            .iter()
            .all(|part| part.scores().len() == part.positive.len())
    }

    pub fn has_ignored(&self) -> bool {
        !self
            .parts
            .iter()
            .all(|part| part.scores().all_within(f64::NEG_INFINITY, f64::INFINITY))
    }

    pub fn labelled(&self) -> Labelled<'_> {
        self.parts
            .iter()
            .map(|part| (part.scores(), part.positive()))
            .collect()
    }

    /// Adds more rows, in the wider of the two precisions.
    pub fn append(&mut self, mut other: Self) {
        if self.len > 0 && other.len > 0 && self.is_narrow() != other.is_narrow() {
            self.parts
                .iter_mut()
                .chain(&mut other.parts)
                .for_each(Part::widen);
        }
        for part in other.parts {
            let len = part.positive.len();
            match self.parts.last_mut() {
                Some(last) if last.positive.capacity() - last.positive.len() >= len => {
                    last.extend(part.scores(), &part.positive, 1)
                }
                Some(_) if len < PART / 16 => {
                    let mut next = Part::new(
                        part.is_narrow(),
                        (self.len / 4).clamp(4 * len, PART) / len * len,
                    );
                    next.extend(part.scores(), &part.positive, 1);
                    self.parts.push(next);
                }
                _ => self.parts.push(part),
            }
            self.len += len;
        }
    }

    /// Copies some neighbouring columns of rows that are `width` long.
    pub fn columns(&self, columns: &[usize], width: usize) -> Vec<Part> {
        let mut out: Vec<_> = columns
            .iter()
            .map(|_| Part::new(self.is_narrow(), self.len / width))
            .collect();
        for part in &self.parts {
            // Rows that are few enough to stay in the nearest cache from one column to the next.
            for start in (0..part.positive.len()).step_by(128 * width) {
                for (out, column) in out.iter_mut().zip(columns) {
                    let range = start + column..part.positive.len().min(start + 128 * width);
                    out.extend(
                        part.scores().slice(range.clone()),
                        &part.positive[range],
                        width,
                    );
                }
            }
        }
        out
    }
}
