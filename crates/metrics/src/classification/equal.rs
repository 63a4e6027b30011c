//! Accuracy in one pass, for input that is compared in less time than it takes to convert it.

use std::ops::{Add, BitAnd, Range};

use batchwise_tensor_core::{memory::prefetch, parallel, simd::vectorize};

use crate::input::{Rows, logit};
use crate::state::{Share, State};
use crate::{AnyView, Integer, Kind};

/// The share of right rows, if they have no weights and are labels of their targets' type, or `f32`
/// binary scores against bytes. Gives `None` for other input, and if something may be out of range.
pub(super) fn share_equal(rows: &Rows<'_>) -> Option<Share> {
    if rows.width > 1 || rows.weights.is_some() {
        return None;
    }
    if rows.kind != Kind::Labels {
        let (scores, targets) = (rows.predictions.as_slice::<f32>()?, bytes(rows.targets)?);
        let threshold = rows.reading.threshold.unwrap_or(0.5);
        let [cut, low, high] = match rows.kind {
            Kind::Logits => [logit(threshold) as f32, f32::NEG_INFINITY, f32::INFINITY],
            _ => [threshold as f32, 0.0, 1.0],
        };
        let label = move |score: f32| {
            i32::from(score > cut) | (i32::from((score >= low) & (score <= high)) - 1)
        };
        return count::<_, _, _, 16>(rows, scores, targets, label);
    }
    if let Some((labels, targets)) = bytes(rows.predictions).zip(bytes(rows.targets)) {
        return count::<_, _, _, 64>(rows, labels, targets, |label| label);
    }
    if let Some((labels, targets)) = rows
        .predictions
        .as_slice::<i32>()
        .zip(rows.targets.as_slice::<i32>())
    {
        return count::<_, _, _, 16>(rows, labels, targets, |label| label);
    }
    let (labels, targets) = rows
        .predictions
        .as_slice::<i64>()
        .zip(rows.targets.as_slice::<i64>())?;
    count::<_, _, _, 8>(rows, labels, targets, |label| label)
}

fn bytes<'a>(view: &AnyView<'a>) -> Option<&'a [u8]> {
    view.as_slice::<u8>()
        .or_else(|| Some(view.as_slice::<bool>().and(view.as_bytes())?.0))
}

fn count<P: Copy + Sync, Q: Copy + Sync + Into<T>, T: Class, const LANES: usize>(
    rows: &Rows<'_>,
    predictions: &[P],
    targets: &[Q],
    label: impl Fn(P) -> T + Copy + Sync,
) -> Option<Share> {
    let ignored = rows
        .reading
        .ignore_index
        .and_then(|index| T::from_i128(index.into()));
    let last = T::from_i128(rows.limit() as i128 - 1).unwrap_or(T::ALL);
    let chunk = |range: Range<usize>| {
        let (predictions, targets) = (&predictions[range.clone()], &targets[range]);
        vectorize(
            #[inline(always)]
            || match ignored {
                Some(ignored) => {
                    in_lanes::<P, Q, T, LANES>(predictions, targets, last, label, move |target| {
                        target != ignored
                    })
                }
                None => in_lanes::<P, Q, T, LANES>(predictions, targets, last, label, |_| true),
            },
        )
    };
    parallel::try_reduce(
        rows.len,
        size_of::<P>() + size_of::<Q>(),
        chunk,
        Share::plus,
    )
    .ok()
}

/// Keeps a count in each lane, in a type as wide as the input's. Fails if a class is not in `0..=last`.
#[inline(always)]
fn in_lanes<P: Copy, Q: Copy + Into<T>, T: Class, const LANES: usize>(
    predictions: &[P],
    targets: &[Q],
    last: T,
    label: impl Fn(P) -> T,
    counts: impl Fn(T) -> bool,
) -> Result<Share, ()> {
    let (mut share, piece) = (
        Share::default(),
        LANES * if size_of::<T>() == 1 { 255 } else { 1 << 20 },
    );
    for (predictions, targets) in predictions.chunks(piece).zip(targets.chunks(piece)) {
        let [mut right, mut counted, mut faults] = [[T::ZERO; LANES]; 3];
        let mut add = {
            #[inline(always)]
            |lane: usize, prediction: P, target: Q| {
                let target = target.into();
                let (label, mask) = (
                    label(prediction),
                    if counts(target) { T::ALL } else { T::ZERO },
                );
                right[lane] = right[lane] + (mask & T::from(label == target));
                counted[lane] = counted[lane] + (mask & T::ONE);
                faults[lane] = faults[lane].note([label & mask, target & mask], last);
            }
        };
        let ((lines, rest), (target_lines, last_targets)) = (
            predictions.as_chunks::<LANES>(),
            targets.as_chunks::<LANES>(),
        );
        for (predictions, targets) in lines.iter().zip(target_lines) {
            prefetch(predictions, 1024 / size_of::<P>());
            prefetch(targets, 1024 / size_of::<Q>());
            for lane in 0..LANES {
                add(lane, predictions[lane], targets[lane]);
            }
        }
        for (lane, (&prediction, &target)) in rest.iter().zip(last_targets).enumerate() {
            add(lane, prediction, target);
        }
        if !faults.iter().fold(true, |all, fault| {
            all & (T::ZERO..=last).contains(&(*fault & T::SHOWN))
        }) {
            return Err(());
        }
        let [total, weight] = [right, counted]
            .map(|lanes| lanes.iter().map(|count| count.to_i64()).sum::<i64>() as f64);
        share.absorb(Share { total, weight });
    }
    Ok(share)
}

/// An integer whose range a vector checks in few steps.
trait Class: Integer + From<bool> + Add<Output = Self> + BitAnd<Output = Self> {
    /// Every bit set.
    const ALL: Self;
    /// The bits of a [note](Self::note) that lie outside `0..=last` if some class did.
    const SHOWN: Self;

    fn note(self, classes: [Self; 2], last: Self) -> Self;
}

impl Class for u8 {
    const ALL: Self = Self::MAX;
    const SHOWN: Self = Self::MAX;

    #[inline(always)]
    fn note(self, [a, b]: [Self; 2], _: Self) -> Self {
        self.max(a.max(b))
    }
}

macro_rules! signed {
    ($($type:ty),*) => {$(
        impl Class for $type {
            const ALL: Self = -1;
            const SHOWN: Self = Self::MIN;

            #[inline(always)]
            fn note(self, [a, b]: [Self; 2], last: Self) -> Self {
                self | (a | last.wrapping_sub(a)) | (b | last.wrapping_sub(b))
            }
        }
    )*};
}

signed!(i32, i64);
