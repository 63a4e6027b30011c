//! The laws that every metric obeys.

use std::sync::LazyLock;

use batchwise_metrics::ndarray::{ArrayD, Axis};
use batchwise_metrics::*;
use batchwise_tensor_core::{Seed, simd::SimdLevel};
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::reference::{REFERENCE, Tensor};
use crate::subject::{Numbers, Rows, Subject};

pub const PAD: i64 = -100;

/// Checks every law for a metric, whose `ignore_index` must be [`PAD`] if it has one.
pub fn obeys<M>(answer: &str, input: &str, metric: M)
where
    M: Metric<Output: Numbers, Error = Error>
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static,
{
    let array =
        |tensor: &Tensor| ArrayD::from_shape_vec(&tensor.shape[..], tensor.values.clone()).unwrap();
    let source = &REFERENCE.inputs[input];
    let rows = Rows {
        kind: source.kind,
        predictions: array(&source.predictions),
        targets: array(&source.targets),
        weights: None,
    };
    let case = Case {
        name: format!("{}/{input}", answer.to_lowercase()),
        metric: &metric,
        rows,
    };
    case.matches_the_reference();
    case.splits_merges_and_saves();
    case.counts_weights_as_repeats();
    case.ignores_rows_as_if_removed();
    case.reads_any_layout_and_type();
    case.is_the_same_on_any_threads();
    case.refuses_bad_rows_unchanged();
    case.survives_damaged_states();
}

struct Case<'a> {
    name: String,
    metric: &'a dyn Subject,
    rows: Rows,
}

impl Case<'_> {
    fn state(&self, rows: &Rows) -> Box<dyn Subject> {
        let mut state = self.metric.copy();
        rows.add_to(&mut *state)
            .unwrap_or_else(|error| panic!("{}: {error}", self.name));
        state
    }

    fn score(&self, rows: &Rows) -> Vec<f64> {
        self.state(rows)
            .result()
            .unwrap_or_else(|error| panic!("{}: {error}", self.name))
    }

    #[track_caller]
    fn agree(&self, actual: &[f64], expected: &[f64], tolerance: f64) {
        let close = |(actual, expected): (&f64, &f64)| {
            (actual - expected).abs() <= tolerance * expected.abs().max(1.0)
        };
        assert!(
            actual.len() == expected.len() && actual.iter().zip(expected).all(close),
            "{}: {actual:?} is not {expected:?}",
            self.name
        );
    }

    fn matches_the_reference(&self) {
        let answer = REFERENCE
            .answers
            .get(&self.name)
            .unwrap_or_else(|| panic!("no answer for {}", self.name));
        // The answers without a weighted twin include those of torchmetrics, which works in f32.
        self.agree(
            &self.score(&self.rows),
            &answer.plain,
            if answer.weighted.is_some() {
                1e-12
            } else {
                2e-7
            },
        );
        if let Some(weighted) = &answer.weighted {
            self.agree(
                &self.score(&self.rows.weighted(|row| REFERENCE.weights[row])),
                weighted,
                1e-12,
            );
        }
    }

    fn splits_merges_and_saves(&self) {
        let whole = self.score(&self.rows);
        let (mut streamed, mut merged) = (self.metric.copy(), self.metric.copy());
        for bounds in [0, 0, 1, 2, 9, 9, 40, 59, 60].windows(2) {
            let mut part = self.rows.select(bounds[0]..bounds[1]);
            // Batches with and without weights mix.
            part = if bounds[0] == 2 {
                part.weighted(|_| 1.0)
            } else {
                part
            };
            part.add_to(&mut *streamed).unwrap();
            let loaded = streamed.load(&streamed.json()).unwrap().through_postcard();
            assert_eq!(
                (loaded.json(), loaded.result().ok()),
                (streamed.json(), streamed.result().ok()),
                "{}",
                self.name
            );
            streamed = loaded;
            let backwards = self.rows.select(60 - bounds[1]..60 - bounds[0]);
            merged.merge_json(&self.state(&backwards).json()).unwrap();
        }
        self.agree(&streamed.result().unwrap(), &whole, 1e-12);
        self.agree(&merged.result().unwrap(), &whole, 1e-12);
        merged.clear();
        assert_eq!(merged.json(), self.metric.json());
        assert!(
            matches!(merged.result(), Err(Error::Undefined { .. })),
            "{}",
            self.name
        );
    }

    fn counts_weights_as_repeats(&self) {
        let repeated = self
            .rows
            .select((0..60).flat_map(|row| std::iter::repeat_n(row, row % 4)));
        let mut weighted = self.rows.weighted(|row| (row % 4) as f64);
        weighted
            .predictions
            .index_axis_mut(Axis(0), 8)
            .fill(f64::NAN);
        self.agree(&self.score(&weighted), &self.score(&repeated), 1e-12);
        let nothing = self.state(&self.rows.weighted(|_| 0.0));
        assert!(
            matches!(nothing.result(), Err(Error::Undefined { .. })),
            "{}",
            self.name
        );
    }

    fn ignores_rows_as_if_removed(&self) {
        if !self.metric.json().contains("ignore_index") || self.name.ends_with("/ids") {
            return;
        }
        let mut padded = self.rows.clone();
        for row in (0..60).step_by(3) {
            padded.targets.index_axis_mut(Axis(0), row).fill(PAD as f64);
            padded
                .predictions
                .index_axis_mut(Axis(0), row)
                .fill(if padded.kind == Kind::Labels {
                    -7.0
                } else {
                    f64::NAN
                });
        }
        self.agree(
            &self.score(&padded),
            &self.score(&self.rows.select((0..60).filter(|row| row % 3 != 0))),
            1e-12,
        );
    }

    fn reads_any_layout_and_type(&self) {
        let (whole, mut score) = (self.score(&self.rows), |batch: &Observations<'_>| {
            let mut state = self.metric.copy();
            state.add(batch).and_then(|()| state.result()).unwrap()
        });
        for layout in 0..3 {
            assert_eq!(
                self.rows.observe::<f64, _>(layout, &mut score),
                whole,
                "{}",
                self.name
            );
            let single = self.rows.observe::<f32, _>(layout, &mut score);
            self.agree(&single, &whole, 1e-6);
            #[cfg(feature = "half")]
            {
                assert_eq!(
                    self.rows.observe::<half::f16, _>(layout, &mut score),
                    single,
                    "{}",
                    self.name
                );
                assert_eq!(
                    self.rows.observe::<half::bf16, _>(layout, &mut score),
                    single,
                    "{}",
                    self.name
                );
            }
        }
        for level in SimdLevel::available() {
            self.agree(&level.run(|| self.score(&self.rows)), &whole, 1e-12);
        }
    }

    fn is_the_same_on_any_threads(&self) {
        static POOLS: LazyLock<[ThreadPool; 2]> = LazyLock::new(|| {
            [1, 3].map(|threads| {
                ThreadPoolBuilder::new()
                    .num_threads(threads)
                    .build()
                    .unwrap()
            })
        });
        // Enough rows for threads to pay.
        let copies = match self.name.split('/').nth(1).unwrap() {
            "values" => 2200,
            "outputs" => 750,
            "logits" | "shares" => 400,
            "tags" => 160,
            "ids" => 10,
            "queries" | "tied queries" => 40,
            _ => 630,
        };
        let many = self.rows.select((0..60 * copies).map(|row| row % 60));
        let [one, three] = many.observe::<f64, _>(0, &mut |batch| {
            POOLS.each_ref().map(|pool| {
                let mut state = self.metric.copy();
                pool.install(|| state.add(batch).and_then(|()| state.result()).unwrap())
            })
        });
        assert_eq!(one, three, "{}", self.name);
        self.agree(
            &one,
            &self.score(&self.rows.weighted(|_| copies as f64)),
            1e-10,
        );
    }

    fn refuses_bad_rows_unchanged(&self) {
        let mut state = self.state(&self.rows);
        let before = state.json();
        let spoilt = |spoil: &dyn Fn(&mut Rows)| {
            let mut rows = self.rows.clone();
            spoil(&mut rows);
            rows
        };
        let mut bad = Vec::from([-1.0, f64::NAN, f64::INFINITY].map(|weight| {
            self.rows
                .weighted(|row| if row == 41 { weight } else { 1.0 })
        }));
        if self.rows.kind != Kind::Labels {
            bad.push(spoilt(&|rows| {
                *rows
                    .predictions
                    .index_axis_mut(Axis(0), 41)
                    .last_mut()
                    .unwrap() = f64::NAN
            }));
        }
        // Any id is a token, and a running mean reads no targets.
        if !self.name.ends_with("/ids") && !self.name.starts_with("mean/") {
            let target = if self.rows.kind == Kind::Values {
                f64::NAN
            } else {
                1e12
            };
            bad.push(spoilt(&|rows| {
                *rows.targets.index_axis_mut(Axis(0), 41).last_mut().unwrap() = target
            }));
            let short = Rows {
                targets: self.rows.select(0..41).targets,
                ..self.rows.clone()
            };
            crate::refused(short.add_to(&mut *state), "row 41");
        }
        for rows in bad {
            let is_token = self.name.ends_with("/sequences") && rows.weights.is_none();
            crate::refused(
                rows.add_to(&mut *state),
                if is_token { "row 83 " } else { "row 41 " },
            );
        }
        assert_eq!(state.json(), before, "{}", self.name);
    }

    /// Whatever loads must be safe to use, and must never give NaN.
    fn survives_damaged_states(&self) {
        fn damage(value: &mut Value, rng: &mut batchwise_tensor_core::Rng) {
            match value {
                Value::Object(fields) => {
                    let index = if fields.contains_key("state") && rng.below(3) > 0 {
                        fields.keys().position(|key| key == "state").unwrap()
                    } else {
                        rng.below(fields.len())
                    };
                    damage(fields.values_mut().nth(index).unwrap(), rng);
                }
                Value::Array(items) if items.is_empty() || rng.below(4) == 0 => drop(items.pop()),
                Value::Array(items) => {
                    let index = rng.below(items.len());
                    damage(&mut items[index], rng);
                }
                Value::String(text) => {
                    *text = ["NaN", "inf", "-1.0", "0.0", "1e300", "7.0"][rng.below(6)].into()
                }
                Value::Bool(flag) => *flag ^= true,
                _ => *value = [0, 1, 2, 77, 1 << 31, u64::MAX][rng.below(6)].into(),
            }
        }
        let rows = self.rows.select(0..12).weighted(|row| row as f64);
        let (sound, mut rng) = (
            self.state(&rows).json(),
            Seed::new(self.name.len() as u64).rng(),
        );
        for _ in 0..25 {
            let mut value: Value = serde_json::from_str(&sound).unwrap();
            damage(&mut value, &mut rng);
            let Some(mut loaded) = self.metric.load(&value.to_string()) else {
                continue;
            };
            for step in 0..3 {
                assert!(
                    !loaded
                        .result()
                        .unwrap_or_default()
                        .iter()
                        .any(|number| number.is_nan()),
                    "{value}"
                );
                let _ = if step == 0 {
                    loaded.merge_json(&sound)
                } else {
                    rows.add_to(&mut *loaded)
                };
            }
        }
        assert!(
            self.metric
                .load(&sound.replace("\"version\":1", "\"version\":2"))
                .is_none()
        );
    }
}
