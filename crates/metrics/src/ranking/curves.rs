use std::ops::Deref;

use batchwise_tensor_core::memory;

use super::areas::{Area, Formula, Ties};
use super::column::Sorted;
use super::ranked::Ranked;
use crate::Result;
use crate::input::Reading;
use crate::names::Names;

/// One class's curve, with a point for each distinct score from the highest down.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Curve {
    /// The class that counts as positive.
    pub class: usize,
    /// Its name, or else its number.
    pub name: String,
    /// The false positive rate, or the recall.
    pub x: Vec<f64>,
    /// The true positive rate, or the precision.
    pub y: Vec<f64>,
    /// The lowest score that is positive at each point, starting with infinity for none. These are
    /// on the scale of the input, but a class's logit against the rest for multiclass logits, and
    /// lower edges for bins.
    pub thresholds: Vec<f64>,
    /// The ROC-AUC, or the average precision.
    pub area: f64,
}

/// The [`Curve`] of class 1 for two classes, and otherwise of each class that has one. It derefs to
/// a slice.
#[derive(Debug, Clone, PartialEq)]
pub struct Curves {
    pub(crate) is_roc: bool,
    curves: Vec<Curve>,
}

impl Deref for Curves {
    type Target = [Curve];

    fn deref(&self) -> &[Curve] {
        &self.curves
    }
}

fn trace(area: Area, sorted: &Sorted, class: usize, name: String) -> Result<Option<Curve>> {
    let (is_roc, [positives, negatives]) = (area != Area::Precision, sorted.totals);
    let column = |first| {
        let mut values = memory::zeros(&[sorted.sizes().sum::<usize>() + 1])?;
        values[0] = first;
        Ok::<_, crate::Error>(values)
    };
    let (mut x, mut y, mut thresholds) = (
        column(0.0)?,
        column(f64::from(!is_roc))?,
        column(f64::INFINITY)?,
    );
    let mut rest = [&mut x[1..], &mut y[1..], &mut thresholds[1..]];
    let tasks = sorted.sizes().map(|len| {
        rest.each_mut()
            .map(|rest| rest.split_off_mut(..len).unwrap_or_default())
    });
    let sums = sorted.scan(tasks, |[x, y, thresholds], steps| {
        for (((x, y), threshold), step) in x.iter_mut().zip(y).zip(thresholds).zip(&steps[1..]) {
            let (found, above) = (step.positives, step.negatives);
            (*x, *y) = if is_roc {
                (above / negatives, found / positives)
            } else {
                (found / positives, found / (found + above))
            };
            *threshold = step.score;
        }
        area.under(steps, negatives, Ties::Together)
    });
    let area = area.normalise(sums.iter().sum(), sorted.totals);
    Ok(area.map(|(area, _)| Curve {
        class,
        name,
        x,
        y,
        thresholds,
        area,
    }))
}

fn curves(area: Area, state: &Ranked, reading: &Reading, names: &Names) -> Result<Curves> {
    let layout = state.layout()?;
    let (_, columns) = Formula {
        area,
        average: None,
        reading,
    }
    .plan(layout)?;
    let curves = state.map_columns(&columns, |index, column| {
        trace(
            area,
            &column.sorted()?,
            layout.class(index),
            names.of(layout.class(index)),
        )
    })?;
    let curves: Vec<Curve> = curves.into_iter().flatten().collect();
    if curves.is_empty() {
        return Err(area.undefined("the targets"));
    }
    Ok(Curves {
        is_roc: area != Area::Precision,
        curves,
    })
}

macro_rules! curve {
    ($(#[$doc:meta])* $name:ident, $label:literal, $area:expr) => {
        metric! {
            $(#[$doc])*
            $name() -> Curves, Maximize;
            options: { reading: Reading = Reading::default(), names: Names = Names::default(), bins: Option<usize> = None }
            setters: classes, multilabel, bins, class_names;
            state: Ranked;
            name: |_| $label.into();
            measure: |this, batch| Ranked::measure(&this.reading, this.bins, batch);
            compute: |this| curves($area, &this.state, &this.reading, &this.names);
        }
    };
}

curve! {
    /// The true positive rate against the false positive rate, at every threshold.
    ///
    /// ```
    /// use batchwise_metrics::prelude::*;
    ///
    /// let curves = RocCurve::new().score(Probabilities(&[0.1, 0.4, 0.35, 0.8]), &[0, 0, 1, 1])?;
    /// assert_eq!(curves[0].x, [0.0, 0.0, 0.5, 0.5, 1.0]);
    /// assert_eq!(curves[0].y, [0.0, 0.5, 0.5, 1.0, 1.0]);
    /// # Ok::<(), batchwise_metrics::Error>(())
    /// ```
    RocCurve, "ROC curve", Area::Roc(1.0)
}

curve! {
    /// Precision against recall, at every threshold. It starts at recall 0 and precision 1.
    ///
    /// ```
    /// use batchwise_metrics::prelude::*;
    ///
    /// let curves = PrecisionRecallCurve::new().score(Probabilities(&[0.9, 0.2]), &[1, 0])?;
    /// assert_eq!(curves[0].y, [1.0, 1.0, 0.5]);
    /// # Ok::<(), batchwise_metrics::Error>(())
    /// ```
    PrecisionRecallCurve, "Precision-recall curve", Area::Precision
}

impl RocCurve {
    /// A curve that reads rows as another metric does.
    pub(super) fn like(reading: Reading) -> Self {
        Self {
            reading: Reading {
                threshold: None,
                ..reading
            },
            ..Self::new()
        }
    }

    pub(super) fn ranked(&self) -> Result<&Ranked> {
        self.counted()
    }
}
