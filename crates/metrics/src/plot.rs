//! Curves and confusion matrices as SVG, in which names stay text.

use batchwise_tensor_core::Table;
use plotters::coord::{Shift, types::RangedCoordf64};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::classification::show_count;
use crate::error::require;
use crate::{BoxError, CalibrationNorm, Confusion, Curves, Error, Reliability, Result};

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn<T = ()> = Result<T, BoxError>;

/// The most curves, or classes of a matrix, in one picture.
const MAX_CLASSES: usize = 256;
/// The side of the square that holds a chart, in pixels.
const SIDE: u32 = 480;
const INK: RGBColor = RGBColor(40, 40, 40);
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

fn svg(size: (u32, u32), draw: impl FnOnce(&Canvas<'_>) -> Drawn) -> Result<String> {
    let mut text = String::new();
    let drawn = |canvas: Canvas<'_>| -> Drawn {
        canvas.fill(&WHITE)?;
        draw(&canvas)?;
        Ok(canvas.present()?)
    };
    drawn(SVGBackend::with_string(&mut text, size).into_drawing_area()).map_err(Error::Other)?;
    Ok(text)
}

fn font(size: u32, across: HPos) -> TextStyle<'static> {
    ("sans-serif", size)
        .into_font()
        .color(&INK)
        .pos(Pos::new(across, VPos::Center))
}

/// A name with what XML cannot hold written as an escape.
fn label(name: &str) -> String {
    Table::printable(name)
        .replace('\u{fffe}', "\\u{fffe}")
        .replace('\u{ffff}', "\\u{ffff}")
}

/// Enough pixels for the longest of some labels, whatever font the viewer has.
fn room(labels: &[String]) -> u32 {
    let width = |char: char| {
        if char < '\u{1100}' && !matches!(char, 'A'..='Z' | 'm' | 'w' | '@') {
            8
        } else {
            13
        }
    };
    labels
        .iter()
        .map(|label| label.chars().take(1000).map(width).sum())
        .max()
        .unwrap_or(0)
}

/// Axes from 0 to 1, with the diagonal if it means something.
fn chart<'a, 'b>(
    canvas: &'a Canvas<'b>,
    [title, x, y]: [&str; 3],
    diagonal: bool,
) -> Drawn<Chart<'a, 'b>> {
    let mut chart = ChartBuilder::on(canvas)
        .caption(title, ("sans-serif", 20).into_font().color(&INK))
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(54)
        .build_cartesian_2d(-0.01..1.01, -0.01..1.01)?;
    chart
        .configure_mesh()
        .x_labels(6)
        .y_labels(6)
        .max_light_lines(0)
        .bold_line_style(RGBColor(228, 228, 228))
        .label_style(("sans-serif", 16).into_font().color(&INK))
        .x_desc(x)
        .y_desc(y)
        .draw()?;
    if diagonal {
        chart.draw_series(DashedLineSeries::new(
            [(0.0, 0.0), (1.0, 1.0)],
            5,
            5,
            RGBColor(150, 150, 150).into(),
        ))?;
    }
    Ok(chart)
}

/// Drops the points within a pixel of the last one kept, so that a file is small for any curve.
fn thin(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let (mut kept, mut last) = (Vec::<(f64, f64)>::new(), None);
    for (x, y) in points {
        last = Some((x, y));
        if kept
            .last()
            .is_none_or(|from| (x - from.0).abs().max((y - from.1).abs()) * f64::from(SIDE) >= 1.0)
        {
            kept.extend(last.take());
        }
    }
    kept.extend(last);
    kept
}

impl Curves {
    /// The curves as an SVG picture, with each class's name and area beside them.
    ///
    /// ```
    /// use batchwise_metrics::prelude::*;
    ///
    /// let curves = RocCurve::new().score(Probabilities(&[0.1, 0.4, 0.35, 0.8]), &[0, 0, 1, 1])?;
    /// assert!(curves.to_svg()?.contains("AUC 0.750"));
    /// # Ok::<(), batchwise_metrics::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are more than 256 curves.
    pub fn to_svg(&self) -> Result<String> {
        require(
            self.len() <= MAX_CLASSES,
            "the number of curves",
            self.len(),
            "at most 256 in a picture",
        )?;
        let (titles, area) = match self.is_roc {
            true => (["ROC", "False positive rate", "True positive rate"], "AUC"),
            false => (["Precision and recall", "Recall", "Precision"], "AP"),
        };
        let legend: Vec<String> = self
            .iter()
            .map(|curve| format!("{} ({area} {:.3})", label(&curve.name), curve.area))
            .collect();
        svg(
            (
                SIDE + 50 + room(&legend),
                SIDE.max(60 + 22 * self.len() as u32),
            ),
            |canvas| {
                let square = canvas.clone().shrink((0, 0), (SIDE, SIDE));
                let mut chart = chart(&square, titles, self.is_roc)?;
                for (index, (curve, entry)) in self.iter().zip(&legend).enumerate() {
                    let points = curve.x.iter().copied().zip(curve.y.iter().copied());
                    // Average precision holds each precision back to the recall before it.
                    let steps = points
                        .clone()
                        .zip(points.clone().skip(1))
                        .flat_map(|(from, to)| [(from.0, to.1), to]);
                    let line = if self.is_roc {
                        thin(points)
                    } else {
                        thin(steps)
                    };
                    let style = COLOURS[index % COLOURS.len()].stroke_width(2);
                    let (left, top) = (SIDE as i32, 52 + 22 * index as i32);
                    // Once the colours run out, dashes tell the curves apart.
                    match (index / COLOURS.len()) as u32 {
                        0 => {
                            chart.draw_series(LineSeries::new(line, style))?;
                            canvas
                                .draw(&PathElement::new([(left, top), (left + 26, top)], style))?;
                        }
                        round => {
                            chart.draw_series(DashedLineSeries::new(line, 3 * round, 3, style))?;
                            canvas.draw(&plotters::element::DashedPathElement::new(
                                [(left, top), (left + 26, top)],
                                3 * round,
                                3,
                                style,
                            ))?;
                        }
                    }
                    canvas.draw_text(entry, &font(16, HPos::Left), (left + 34, top))?;
                }
                Ok(())
            },
        )
    }
}

impl Reliability {
    /// The curve as an SVG picture, over bars for each bin's share of the rows.
    ///
    /// # Errors
    ///
    /// Only if the plotting library fails.
    pub fn to_svg(&self) -> Result<String> {
        let title = format!(
            "Reliability (calibration error {:.3})",
            self.error(CalibrationNorm::L1)
        );
        let total: f64 = self.bins.iter().map(|bin| bin.weight).sum();
        svg((SIDE, SIDE), |canvas| {
            let mut chart = chart(
                canvas,
                [
                    &title,
                    "Predicted probability",
                    "Observed frequency (bars: share of rows)",
                ],
                true,
            )?;
            let bars = self
                .bins
                .iter()
                .map(|bin| [(bin.low, 0.0), (bin.high, bin.weight / total)]);
            chart.draw_series(
                bars.map(|corners| Rectangle::new(corners, COLOURS[5].mix(0.35).filled())),
            )?;
            let points = thin(self.bins.iter().map(|bin| (bin.confidence, bin.frequency)));
            chart.draw_series(
                LineSeries::new(points, COLOURS[0].filled().stroke_width(2)).point_size(3),
            )?;
            Ok(())
        })
    }
}

impl Confusion {
    /// The matrix as an SVG picture. A cell is shaded by its share of its row.
    ///
    /// # Errors
    ///
    /// If there are more than 256 classes.
    pub fn to_svg(&self) -> Result<String> {
        let counts = self.counts();
        require(
            counts.nrows() <= MAX_CLASSES,
            "the number of classes",
            counts.nrows(),
            "at most 256 in a picture",
        )?;
        let [(down, rows), (across, columns)] = self
            .axes()
            .map(|(title, names)| (title, Vec::from_iter(names.iter().map(|name| label(name)))));
        let numbers: Vec<String> = counts.iter().map(|&count| show_count(count, 2)).collect();
        let cell = (320 / rows.len().max(columns.len()) as u32)
            .clamp(22, 90)
            .max(room(&numbers) + 10) as i32;
        let upright = room(&columns) as i32 <= cell;
        let (left, top) = (50 + room(&rows) as i32, 48);
        let (right, bottom) = (
            left + cell * columns.len() as i32,
            top + cell * rows.len() as i32,
        );
        let foot = bottom + 10 + if upright { 18 } else { room(&columns) as i32 };
        svg((right as u32 + 24, foot as u32 + 40), |canvas| {
            let centred = font(16, HPos::Center);
            canvas.draw_text(
                "Confusion matrix",
                &font(20, HPos::Center),
                ((left + right) / 2, 24),
            )?;
            canvas.draw_text(across, &centred, ((left + right) / 2, foot + 16))?;
            canvas.draw_text(
                down,
                &centred.transform(FontTransform::Rotate270),
                (18, (top + bottom) / 2),
            )?;
            for (x, name) in (0..)
                .map(|column| left + cell * column + cell / 2)
                .zip(&columns)
            {
                match upright {
                    true => canvas.draw_text(name, &centred, (x, bottom + 16))?,
                    false => canvas.draw_text(
                        name,
                        &font(16, HPos::Right).transform(FontTransform::Rotate270),
                        (x, bottom + 8),
                    )?,
                }
            }
            for ((y, name), row) in (0..)
                .map(|row| top + cell * row)
                .zip(&rows)
                .zip(counts.rows())
            {
                canvas.draw_text(name, &font(16, HPos::Right), (left - 8, y + cell / 2))?;
                let total = row.sum();
                for (x, &count) in (0..).map(|column| left + cell * column).zip(row) {
                    let share = if count > 0.0 {
                        0.06 + 0.94 * count / total
                    } else {
                        0.0
                    };
                    let [red, green, blue] =
                        [8.0, 69.0, 148.0].map(|full: f64| (247.0 + (full - 247.0) * share) as u8);
                    canvas.draw(&Rectangle::new(
                        [(x, y), (x + cell - 1, y + cell - 1)],
                        RGBColor(red, green, blue).filled(),
                    ))?;
                    let ink = if share > 0.55 { &WHITE } else { &INK };
                    canvas.draw_text(
                        &show_count(count, 2),
                        &centred.color(ink),
                        (x + cell / 2, y + cell / 2),
                    )?;
                }
            }
            Ok(())
        })
    }
}
