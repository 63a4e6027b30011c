use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{Seed, memory};

use crate::sampling::stratified;
use crate::{Combiner, Ensemble, Error, Objective, Pool};

/// What a selector scores on rows that it did not select on.
/// [`Selector::cross_validate`](crate::Selector::cross_validate) makes one.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The score of every row's prediction by the ensemble that was selected without its fold.
    pub score: f64,
    /// The same for picking the best single model, which overfits too.
    pub best_single: f64,
    /// The mean number of members.
    pub members: f64,
}

impl CrossValidation {
    pub(crate) fn run<F: Precision>(
        select: &dyn Fn(&Pool<'_>) -> Result<Ensemble, Error>,
        pool: &Pool<'_>,
        objective: &Objective,
        folds: usize,
        seed: u64,
    ) -> Result<Self, Error> {
        let (rows, width) = (pool.rows(), pool.task().width());
        if !(2..=rows).contains(&folds) {
            let expected = format!("from 2 to the number of rows, {rows}");
            return Err(Error::Option {
                name: "the number of folds",
                value: folds as f64,
                expected,
            });
        }
        let mut fold_of = vec![0; rows];
        for (place, row) in stratified(pool, Seed::new(seed).split("folds", 0, 0))?
            .into_iter()
            .enumerate()
        {
            fold_of[row] = place % folds;
        }
        let mut blended = memory::zeros::<F>(&[rows, width])?;
        let mut single = memory::zeros::<F>(&[rows, width])?;
        let (mut members, mut values) = (0, Vec::new());
        for fold in 0..folds {
            let (held_out, seen): (Vec<usize>, _) =
                (0..rows).partition(|&row| fold_of[row] == fold);
            let ensemble = select(&pool.clone().with_rows(seen)?)?;
            members += ensemble.members().len();
            let unseen = pool.outputs.clone().with_rows(held_out.clone());
            let best = [(unseen.slot_of(ensemble.best_single().0)?, 1.0)];
            for (out, combiner, members) in [
                (
                    &mut blended,
                    ensemble.combiner(),
                    &ensemble.slots(&unseen)?[..],
                ),
                (&mut single, Combiner::Mean, &best),
            ] {
                combiner.apply(&unseen, members, &mut values)?;
                for (row, values) in held_out.iter().zip(values.chunks(width)) {
                    out[row * width..][..width].copy_from_slice(values);
                }
            }
        }
        Ok(Self {
            score: pool.score_of(&blended, objective)?,
            best_single: pool.score_of(&single, objective)?,
            members: members as f64 / folds as f64,
        })
    }
}
