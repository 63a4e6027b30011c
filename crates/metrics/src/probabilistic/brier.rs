use batchwise_tensor_core::kernels::math::{self, Function};
use batchwise_tensor_core::kernels::scores::Reals;
use batchwise_tensor_core::simd::vectorize;

use crate::input::{Block, Need, Reading, combine, sums};
use crate::state::{Loss, State};
use crate::{Kind, Result};

metric! {
    /// The mean squared error of the probabilities: that of class 1 for two classes, and summed
    /// over the classes for more.
    BrierScore() -> f64, Minimize;
    example: "BrierScore::new().score(Probabilities(&[0.1, 0.7]), &[0, 1])" => 0.05;
    options: { reading: Reading = Reading::default() }
    setters: classes, multilabel;
    state: Loss;
    name: |_| "Brier score".into();
    measure: |this, batch| this.reading.probabilities(batch, |rows| {
        let need = if rows.kind == Kind::Logits { Need::Sums } else { Need::Scores };
        rows.needing(need).fold(|mean: &mut Loss, block| squared_errors(block).map(|more| mean.absorb(more)))
    });
    compute: |this| this.state.get();
}

fn squared_errors(block: &Block<'_>) -> Result<Loss> {
    let squared = |probability: f64, target: i32| (probability - f64::from(target)).powi(2);
    let mut mean = match (block.rows.kind, block.rows.width) {
        (Kind::Logits, 1) => block.mean(&block.probabilities()?, squared),
        (Kind::Logits, _) => of_logits(block)?,
        (_, width) => {
            block.check_probabilities()?;
            match block.flat() {
                Reals::F32(scores) if width == 1 => {
                    block.mean(scores, |score, target| squared(score.into(), target))
                }
                Reals::F64(scores) if width == 1 => block.mean(scores, squared),
                Reals::F32(scores) => of_probabilities(block, scores),
                Reals::F64(scores) => of_probabilities(block, scores),
            }
        }
    };
    mean.total *= if block.rows.width == 2 { 0.5 } else { 1.0 };
    Ok(mean)
}

/// In units of the highest class's probability, the others add up to `others` and their squares
/// to `squares`.
fn of_logits(block: &Block<'_>) -> Result<Loss> {
    let ([max, others], [_, squares]) = (block.sum_exp(1.0)?, block.sum_exp(2.0)?);
    let mut errors = block.scores.pick(block.targets);
    combine(&mut errors, &max, |own, max| own - max);
    math::apply(Function::Exp, &mut errors);
    // The target's own term is exactly 1 if it is the highest, so nothing cancels.
    for ((error, others), squares) in errors.iter_mut().zip(others).zip(squares) {
        let own = *error;
        *error =
            ((others + (1.0 - own)).powi(2) + squares + (1.0 - own * own)) / (1.0 + others).powi(2);
    }
    Ok(block.mean(&errors, |error, _| error))
}

/// A row's error is the sum of its squares, less twice the target's probability, plus 1.
fn of_probabilities<T: Copy + Into<f64>>(block: &Block<'_>, scores: &[T]) -> Loss {
    let squares = |scores: &[T]| {
        vectorize(
            #[inline(always)]
            || sums(scores, scores, None, |score, _| [score.into().powi(2)])[0],
        )
    };
    let mut errors = block.scores.pick(block.targets);
    let mut mean: Loss = if block.skips || block.weights.is_some() {
        for (error, row) in errors.iter_mut().zip(scores.chunks_exact(block.rows.width)) {
            let sum = if row.len() < 16 {
                row.iter().map(|&score| score.into().powi(2)).sum()
            } else {
                squares(row)
            };
            *error = sum + (1.0 - 2.0 * *error);
        }
        block.mean(&errors, |error, _| error)
    } else {
        let Loss { total, weight } = block.mean(&errors, |own, _| 1.0 - 2.0 * own);
        Loss {
            total: total + squares(scores),
            weight,
        }
    };
    mean.total = mean.total.max(0.0);
    mean
}
