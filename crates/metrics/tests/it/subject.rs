//! Metrics and their rows in the one form that the laws work on.

use batchwise_metrics::ndarray::{Array1, ArrayD, Slice};
use batchwise_metrics::*;
use serde::{Serialize, de::DeserializeOwned};

/// A result as the numbers that the reference lists.
pub trait Numbers {
    fn numbers(self) -> Vec<f64>;
}

macro_rules! numbers {
    ($($type:ty => |$this:ident| $numbers:expr),* $(,)?) => {$(
        impl Numbers for $type {
            fn numbers(self) -> Vec<f64> {
                let $this = self;
                $numbers
            }
        }
    )*};
}

numbers! {
    f64 => |this| vec![this],
    (f64, f64) => |this| vec![this.0.midpoint(this.1)],
    Vec<f64> => |this| this,
    Vec<Option<f64>> => |this| this.into_iter().flatten().collect(),
    Threshold => |this| vec![this.score],
    Confusion => |this| this.counts().iter().copied().collect(),
    Curves => |this| [&this[0].x[..], &this[0].y].concat(),
    Reliability => |this| this.bins.iter().map(|bin| bin.frequency).chain(this.bins.iter().map(|bin| bin.confidence)).collect(),
    Report => |this| {
        let lines = this.classes.iter().chain([&this.macro_average, &this.weighted_average]);
        lines.flat_map(|line| [line.precision, line.recall, line.f1, line.support]).collect()
    },
}

#[derive(Clone)]
pub struct Rows {
    pub kind: Kind,
    pub predictions: ArrayD<f64>,
    pub targets: ArrayD<f64>,
    pub weights: Option<Array1<f64>>,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.targets.shape()[0]
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().collect();
        let select = |array: &ArrayD<f64>| {
            let (mut shape, all) = (array.shape().to_vec(), array.as_slice().unwrap());
            let width = all.len() / std::mem::replace(&mut shape[0], rows.len());
            ArrayD::from_shape_vec(
                shape,
                rows.iter()
                    .flat_map(|row| &all[row * width..][..width])
                    .copied()
                    .collect(),
            )
            .unwrap()
        };
        let weights = self
            .weights
            .as_ref()
            .map(|weights| rows.iter().map(|&row| weights[row]).collect());
        Self {
            kind: self.kind,
            predictions: select(&self.predictions),
            targets: select(&self.targets),
            weights,
        }
    }

    pub fn weighted(&self, weight: impl Fn(usize) -> f64) -> Self {
        Self {
            weights: Some((0..self.len()).map(weight).collect()),
            ..self.clone()
        }
    }

    /// Runs `work` on the rows with their floats as `F`, in one of three layouts.
    pub fn observe<F: Float, R>(
        &self,
        layout: usize,
        work: &mut dyn FnMut(&Observations<'_>) -> R,
    ) -> R {
        fn arranged<T: Element>(
            array: &ArrayD<f64>,
            layout: usize,
            convert: fn(f64) -> T,
        ) -> ArrayD<T> {
            let array = array.mapv(convert);
            match layout {
                0 => array,
                1 => array.t().as_standard_layout().into_owned().reversed_axes(),
                _ => {
                    let mut spaced = ArrayD::default(
                        array.shape().iter().map(|len| 2 * len).collect::<Vec<_>>(),
                    );
                    spaced.slice_each_axis_inplace(|_| Slice::new(0, None, -2));
                    spaced.assign(&array);
                    spaced
                }
            }
        }
        let floats =
            [&self.predictions, &self.targets].map(|array| arranged(array, layout, F::from_f64));
        let whole = [&self.predictions, &self.targets]
            .map(|array| arranged(array, layout, |value| value as i64));
        let view = |side: usize, is_float| {
            if is_float {
                AnyView::new(floats[side].view())
            } else {
                AnyView::new(whole[side].view())
            }
        };
        work(&Observations {
            kind: self.kind,
            predictions: view(0, self.kind != Kind::Labels),
            targets: view(1, self.kind == Kind::Values),
            weights: self
                .weights
                .as_ref()
                .map(|weights| AnyView::new(weights.view())),
        })
    }

    pub fn add_to(&self, state: &mut dyn Subject) -> Result<(), Error> {
        self.observe::<f64, _>(0, &mut |batch| state.add(batch))
    }
}

/// A metric without its type, so that the laws compile once.
pub trait Subject: Send + Sync {
    fn copy(&self) -> Box<dyn Subject>;
    fn add(&mut self, batch: &Observations<'_>) -> Result<(), Error>;
    fn result(&self) -> Result<Vec<f64>, Error>;
    fn clear(&mut self);
    fn json(&self) -> String;
    fn load(&self, json: &str) -> Option<Box<dyn Subject>>;
    fn through_postcard(&self) -> Box<dyn Subject>;
    fn merge_json(&mut self, json: &str) -> Result<(), Error>;
}

impl<
    M: Metric<Output: Numbers, Error = Error> + Serialize + DeserializeOwned + Send + Sync + 'static,
> Subject for M
{
    fn copy(&self) -> Box<dyn Subject> {
        Box::new(self.clone())
    }
    fn add(&mut self, batch: &Observations<'_>) -> Result<(), Error> {
        self.observe(batch)
    }
    fn result(&self) -> Result<Vec<f64>, Error> {
        self.compute().map(Numbers::numbers)
    }
    fn clear(&mut self) {
        self.reset();
    }
    fn json(&self) -> String {
        serde_json::to_string(self).unwrap()
    }
    fn load(&self, json: &str) -> Option<Box<dyn Subject>> {
        Some(Box::new(serde_json::from_str::<M>(json).ok()?))
    }
    fn through_postcard(&self) -> Box<dyn Subject> {
        Box::new(postcard::from_bytes::<M>(&postcard::to_stdvec(self).unwrap()).unwrap())
    }
    fn merge_json(&mut self, json: &str) -> Result<(), Error> {
        self.merge(&serde_json::from_str(json).unwrap())
    }
}
