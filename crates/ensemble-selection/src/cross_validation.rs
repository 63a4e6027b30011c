use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{Seed, memory};

use crate::ensemble::Merge;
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
        let mut fold_of = vec![0u32; rows];
        let order = stratified(pool, Seed::new(seed).split("folds", 0, 0))?;
        for (row, fold) in order.into_iter().zip((0..folds as u32).cycle()) {
            fold_of[row as usize] = fold;
        }
        let rows_where = |fold: u32, held_out: bool| {
            let (mut picked, mut len) = (
                vec![
                    0;
                    if held_out {
                        rows / folds + 2
                    } else {
                        rows - rows / folds + 1
                    }
                ],
                0,
            );
            for (row, &other) in (0..).zip(&fold_of) {
                picked[len] = row;
                len += usize::from((other == fold) == held_out);
            }
            picked.truncate(len);
            picked
        };
        let (mut ensembles, mut singles, mut members) = (Vec::new(), Vec::new(), 0);
        for fold in 0..folds as u32 {
            let ensemble = select(&pool.clone().with_rows(rows_where(fold, false))?)?;
            members += ensemble.members().len();
            ensembles.push((ensemble.combiner(), ensemble.slots(&pool.outputs)?));
            singles.push((
                Combiner::Mean,
                vec![(pool.outputs.slot_of(ensemble.best_single().0)?, 1.0)],
            ));
        }

        // Each fold's rows are predicted by the choice that was made without them.
        let score = |choices: Vec<(Combiner, Vec<(usize, f64)>)>| {
            let (mut blended, mut values) = (memory::zeros::<F>(&[rows, width])?, Vec::new());
            for (fold, (combiner, members)) in (0..).zip(choices) {
                let (held_out, (slots, weights)): (_, (Vec<usize>, _)) =
                    (rows_where(fold, true), members.into_iter().unzip());
                let unseen = pool.outputs.with_models(&slots).with_rows(held_out.clone());
                combiner.check_values(&unseen)?;
                Merge { combiner, weights }.write_as::<F, F>(&unseen, false, &mut values)?;
                for (&row, values) in held_out.iter().zip(values.chunks(width)) {
                    blended[row as usize * width..][..width].copy_from_slice(values);
                }
            }
            pool.score_of(&blended, objective)
        };
        Ok(Self {
            score: score(ensembles)?,
            best_single: score(singles)?,
            members: members as f64 / folds as f64,
        })
    }
}
