//! A bootstrap of a mean, which reads the predictions once.

use batchwise_tensor_core::{memory, parallel, simd::vectorize};

use crate::input::{Block, Rows, sums};
use crate::{Resampler, Result};

/// Resamples `finish` of the weighted mean of one value a target, unless some are not finite.
pub(crate) fn mean_resampler(
    rows: &Rows<'_>,
    values: &(dyn Fn(&Block<'_>) -> Result<Vec<f64>> + Sync),
    finish: fn(f64) -> f64,
) -> Result<Option<Resampler>> {
    let shape = rows.targets.shape();
    // With a class axis, the first axis of multilabel targets may be another here.
    let Some(&samples) = shape.first().filter(|_| rows.len > 0 && rows.labels == 1) else {
        return Ok(None);
    };
    let (mut totals, mut weights) = (
        memory::zeros::<f64>(&[samples])?,
        memory::zeros::<f64>(&[samples])?,
    );
    let targets = rows.len / samples;
    let step = parallel::chunk_len(samples, targets * rows.cost());
    let chunks = totals
        .chunks_mut(step)
        .zip(weights.chunks_mut(step))
        .enumerate();
    let filled = parallel::map(chunks, |(chunk, (totals, weights))| {
        let first = chunk * step * targets;
        rows.for_blocks(first..first + totals.len() * targets, 1, &mut |block| {
            let values = values(block)?;
            for (row, _) in block.counted() {
                let sample = (block.first - first + row) / targets;
                totals[sample] += values[row] * block.weight(row);
                weights[sample] += block.weight(row);
            }
            Ok(())
        })
    });
    filled.into_iter().collect::<Result<()>>()?;
    if !totals.iter().all(|total| total.is_finite()) {
        return Ok(None);
    }
    Ok(Some(Box::new(move |counts| {
        let [total, weight] = [&totals, &weights].map(|values| {
            vectorize(
                #[inline(always)]
                || {
                    sums(values, counts, None, |value, count| {
                        [value * f64::from(count)]
                    })[0]
                },
            )
        });
        (weight > 0.0).then(|| finish(total / weight))
    })))
}
