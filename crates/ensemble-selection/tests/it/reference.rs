//! Against AutoGluon, scikit-learn and SciPy. `tests/reference/generate.py` writes their answers.

use std::collections::HashMap;

use crate::fixtures::*;

/// Rounds 16 and 25 score 0.27740509 and 0.27740505, which AutoGluon rounds to a tie.
const DECIDED_BY_ROUNDING: u64 = 13;

#[derive(serde::Deserialize)]
struct Case {
    seed: u64,
    classes: usize,
    models: usize,
    scaled: Vec<f64>,
    targets: Vec<i64>,
    row_weights: Option<Vec<f64>>,
    autogluon: Vec<f64>,
    first_model: HashMap<String, f64>,
    least_loss: f64,
}

impl Case {
    fn data<F: Float>(&self) -> Data<F> {
        let mut shape = vec![self.models, self.targets.len()];
        let task = match self.classes {
            0 => Task::Regression,
            2 => Task::Binary,
            classes => Task::Multiclass(classes),
        };
        shape.extend((self.classes > 2).then_some(self.classes));
        let values = self
            .scaled
            .iter()
            .map(|value| F::from_f64(value / 4096.0))
            .collect();
        let predictions = ArrayD::from_shape_vec(shape, values).unwrap();
        Data {
            task,
            predictions,
            targets: self.targets.clone(),
            weights: self.row_weights.clone(),
        }
    }
}

/// Runs `check` on every case, in both precisions.
fn each_case(check: impl Fn(&Case, &Pool<'_>) -> Outcome) -> Outcome {
    let cases: Vec<Case> = serde_json::from_str(include_str!("../reference/pools.json"))?;
    assert_eq!(cases.len(), 24);
    for case in &cases {
        check(case, &case.data::<f32>().pool())?;
        check(case, &case.data::<f64>().pool())?;
    }
    Ok(())
}

#[test]
fn greedy_gives_autogluons_weights() -> Outcome {
    each_case(|case, pool| {
        let tolerance = if case.seed == DECIDED_BY_ROUNDING {
            1e-6
        } else {
            1e-12
        };
        let greedy = GreedySelector::new().rounds(25).tolerance(tolerance);
        let ensemble = greedy.select(pool, smooth(pool.task()))?;
        assert_close(ensemble.weights(), &case.autogluon, 1e-12);
        Ok(())
    })
}

#[test]
fn objectives_give_scikit_learns_scores() -> Outcome {
    each_case(|case, pool| {
        for objective in objectives(pool.task()) {
            let expected = case.first_model[objective.name()];
            assert_close(&pool.scores(objective)?[..1], &[expected], 1e-12);
        }
        Ok(())
    })
}

#[test]
fn stacking_reaches_scipys_least_loss() -> Outcome {
    each_case(|case, pool| {
        let ensemble = StackingSelector::new().select(pool, smooth(pool.task()))?;
        assert_close(&[ensemble.score()], &[case.least_loss], 1e-7);
        Ok(())
    })
}
