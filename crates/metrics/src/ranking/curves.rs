use std::ops::Deref;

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

fn trace(area: Area, sorted: &Sorted, class: usize, name: String) -> Option<Curve> {
    let (is_roc, [positives, negatives]) = (area != Area::Precision, sorted.totals());
    let column = |first| {
        let mut values = Vec::with_capacity(sorted.ties().count() + 1);
        values.push(first);
        values
    };
    let area = area.of_sorted(sorted, Ties::Together)?.0;
    let mut curve = Curve {
        class,
        name,
        x: column(0.0),
        y: column(f64::from(!is_roc)),
        thresholds: column(f64::INFINITY),
        area,
    };
    let (mut found, mut above) = (0.0, 0.0);
    for step in sorted.steps() {
        (found, above) = (found + step.positives, above + step.negatives);
        let [x, y] = if is_roc {
            [above / negatives, found / positives]
        } else {
            [found / positives, found / (found + above)]
        };
        curve.x.push(x);
        curve.y.push(y);
        curve.thresholds.push(step.score);
    }
    Some(curve)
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
        Ok(trace(
            area,
            &column.sorted()?,
            layout.class(index),
            names.of(layout.class(index)),
        ))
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
