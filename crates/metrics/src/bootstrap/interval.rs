use std::fmt;

/// A result and the range that most resamples gave. It prints as `0.9400 [0.9250, 0.9550]`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The result for the samples as they are.
    pub estimate: f64,
    /// The lower percentile of the resamples.
    pub low: f64,
    /// The upper percentile.
    pub high: f64,
    /// The standard deviation of the resamples.
    pub standard_error: f64,
    /// The resamples that were left out because they had no result, such as those of one class.
    pub undefined: usize,
}

impl Interval {
    /// From at least two results.
    pub(super) fn new(
        estimate: f64,
        mut results: Vec<f64>,
        resamples: usize,
        confidence: f64,
    ) -> Self {
        results.sort_unstable_by(f64::total_cmp);
        let count = results.len() as f64;
        let percentile = |share: f64| {
            let place = share * (count - 1.0);
            let (below, above) = (
                results[place.floor() as usize],
                results[place.ceil() as usize],
            );
            match above - below {
                gap if gap.is_finite() => below + gap * place.fract(),
                _ if share < 0.5 => below,
                _ => above,
            }
        };
        let mean = results.iter().sum::<f64>() / count;
        let variance = results
            .iter()
            .map(|result| (result - mean).powi(2))
            .sum::<f64>()
            / (count - 1.0);
        Self {
            estimate,
            low: percentile((1.0 - confidence) / 2.0),
            high: percentile((1.0 + confidence) / 2.0),
            standard_error: if mean.is_finite() {
                variance.sqrt()
            } else {
                f64::INFINITY
            },
            undefined: resamples - results.len(),
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (
            Self {
                estimate,
                low,
                high,
                undefined,
                ..
            },
            digits,
        ) = (self, f.precision().unwrap_or(4));
        write!(f, "{estimate:.digits$} [{low:.digits$}, {high:.digits$}]")?;
        if *undefined > 0 {
            write!(f, " without {undefined} undefined resamples")?;
        }
        Ok(())
    }
}

/// Two models' results on the same samples.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The first model's result.
    pub first: f64,
    /// The second model's result.
    pub second: f64,
    /// The first less the second.
    pub difference: Interval,
    /// Twice the share of resamples on the rarer side of zero, with one added to both counts so
    /// that it is never 0.
    pub p_value: f64,
}

impl Comparison {
    pub(super) fn new(
        [first, second]: [f64; 2],
        differences: Vec<f64>,
        resamples: usize,
        confidence: f64,
    ) -> Self {
        let on_side = |sign: f64| {
            differences
                .iter()
                .filter(|&&difference| sign * difference >= 0.0)
                .count()
        };
        let p_value = (2.0 * (on_side(1.0).min(on_side(-1.0)) + 1) as f64
            / (differences.len() + 1) as f64)
            .min(1.0);
        Self {
            first,
            second,
            difference: Interval::new(first - second, differences, resamples, confidence),
            p_value,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (
            Self {
                first,
                second,
                difference,
                p_value,
            },
            digits,
        ) = (self, f.precision().unwrap_or(4));
        write!(
            f,
            "{first:.digits$} - {second:.digits$} = {difference:.digits$}, p = {p_value:.digits$}"
        )
    }
}
