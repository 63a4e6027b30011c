use batchwise_tensor_core::{ArrayLike, Integer, Ragged, Seed, memory};
use ndarray::{ArrayView, Dimension};

use crate::sampling::{by_class, choose, share, shuffled, sorted, take_evenly};
use crate::{Error, limits};

/// Which of the training rows each model gets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowSampling {
    /// All of them.
    #[default]
    All,
    /// As many as there are, drawn with replacement.
    Bootstrap,
    /// A part that no other model gets. The parts differ in size by at most one.
    Partition,
}

/// Plans which rows and features each model of a pool is trained on. You do the training.
///
/// The validation rows are set aside first, so no model is ever trained on one. A seed gives the
/// same plan on every CPU and in every release.
///
/// ```
/// use batchwise_ensemble_selection::prelude::*;
///
/// let plan = Planner::new(100, 8)
///     .validation(0.25)
///     .row_sampling(RowSampling::Bootstrap)
///     .feature_proportion(0.5)
///     .seed(7)
///     .plan(3)?;
/// assert_eq!(plan.validation.len(), 25);
/// assert_eq!((plan.rows[2].len(), plan.features[2].len()), (75, 4));
/// # Ok::<(), batchwise_ensemble_selection::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Planner {
    rows: usize,
    features: usize,
    validation: f64,
    row_sampling: RowSampling,
    feature_proportion: f64,
    /// How many classes were given, and their ranks if that is one a row.
    classes: Option<(usize, Vec<u32>)>,
    seed: u64,
}

/// Index lists for training a pool, each in rising order.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrainingPlan {
    /// The rows to select the ensemble on.
    pub validation: Vec<usize>,
    /// For each model, the rows to train it on.
    pub rows: Ragged<usize>,
    /// For each model, the features that it sees.
    pub features: Ragged<usize>,
}

impl Planner {
    /// For a data set of this shape. By default a fifth of the rows are held out, and every model
    /// gets all the others and every feature.
    pub fn new(rows: usize, features: usize) -> Self {
        Self {
            rows,
            features,
            validation: 0.2,
            row_sampling: RowSampling::All,
            feature_proportion: 1.0,
            classes: None,
            seed: 0,
        }
    }

    /// The proportion of the rows to hold out, rounded down but at least one. 0 holds out none.
    pub fn validation(mut self, proportion: f64) -> Self {
        self.validation = proportion;
        self
    }

    /// Gives each class its share of the validation rows, and of each partition.
    pub fn stratify(mut self, classes: impl ArrayLike<Elem: Integer>) -> Self {
        let classes = classes.as_view();
        let fits = classes.len() == self.rows && self.rows <= limits::VALUES;
        self.classes = Some((
            classes.len(),
            if fits { ranks(&classes) } else { Vec::new() },
        ));
        self
    }

    /// Which training rows each model gets.
    pub fn row_sampling(mut self, sampling: RowSampling) -> Self {
        self.row_sampling = sampling;
        self
    }

    /// Gives each model its own random features: this proportion, rounded down but at least one.
    pub fn feature_proportion(mut self, proportion: f64) -> Self {
        self.feature_proportion = proportion;
        self
    }

    /// The seed, 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// The plan for this many models.
    ///
    /// # Errors
    ///
    /// [`Error::Count`] if a count is 0 or past its limit, or a model would get no rows;
    /// [`Error::Option`] for a proportion out of range; [`Error::Length`] unless there is one
    /// class a row; [`Error::Memory`] if the lists cannot be allocated.
    pub fn plan(&self, models: usize) -> Result<TrainingPlan, Error> {
        limits::check("rows", self.rows, limits::VALUES)?;
        limits::check("features", self.features, limits::VALUES)?;
        limits::check("models", models, limits::MODELS)?;
        Error::check_proportion("the feature proportion", self.feature_proportion)?;
        let mut held_out = 0;
        if self.validation != 0.0 {
            Error::check_proportion("the validation proportion", self.validation)?;
            held_out = share(self.rows, self.validation);
        }
        let left = self.rows - held_out;
        limits::check("rows left for training", left, limits::VALUES)?;
        let copies = if self.row_sampling == RowSampling::Partition {
            limits::check("partitions", models, left)?;
            1
        } else {
            models
        };
        let feature_count = share(self.features, self.feature_proportion);
        let mut rows = memory::with_capacity(&[copies, left])?;
        let mut features =
            Ragged::from_parts(memory::with_capacity(&[models, feature_count])?, vec![0])?;

        let seed = |purpose, model: usize| Seed::new(self.seed).split(purpose, 0, model as u64);
        let mut order = shuffled(self.rows, self.rows, seed("hold-out", 0))?;
        if let Some((given, classes)) = &self.classes {
            Error::check_len("classes (one a row)", *given, self.rows)?;
            let count = classes.iter().max().map_or(0, |&last| last as usize + 1);
            order = by_class(&order, count, |row| classes[row] as usize);
        }
        let (validation, training) = take_evenly(order, held_out);
        let mut offsets = vec![0];
        if self.row_sampling == RowSampling::Partition {
            offsets.extend((1..=models).map(|end| end * (left / models) + end.min(left % models)));
            for model in 0..models {
                let part = training[model..].iter().step_by(models).copied().collect();
                rows.extend(sorted(part, self.rows).into_iter().map(|row| row as usize));
            }
        } else {
            offsets.extend((1..=models).map(|end| end * left));
            let training = sorted(training, self.rows);
            memory::write_rows(&mut rows, [models, left], 32 * left, |models, out| {
                for model in models {
                    if self.row_sampling == RowSampling::All {
                        out.map(&training, |&row| row as usize);
                    } else {
                        bootstrap(&training, seed("bootstrap", model), out.fill(left, 0));
                    }
                }
                Ok::<(), Error>(())
            })?;
        }
        for model in 0..models {
            features.push(choose(
                self.features,
                feature_count,
                seed("features", model),
            )?);
        }
        Ok(TrainingPlan {
            validation: sorted(validation, self.rows)
                .into_iter()
                .map(|row| row as usize)
                .collect(),
            rows: Ragged::from_parts(rows, offsets)?,
            features,
        })
    }
}

/// Numbers below the number of rows, which are in the order of the classes and equal where they are.
fn ranks<T: Integer, D: Dimension>(classes: &ArrayView<'_, T, D>) -> Vec<u32> {
    let mut ranks = Vec::with_capacity(classes.len());
    if classes.fold(true, |small, class| {
        small & (class.to_index() < classes.len() as u64)
    }) {
        classes
            .iter()
            .for_each(|class| ranks.push(class.to_index() as u32));
        return ranks;
    }
    let mut known: Vec<T> = classes.iter().copied().collect();
    known.sort_unstable();
    known.dedup();
    classes
        .iter()
        .for_each(|class| ranks.push(known.partition_point(|other| other < class) as u32));
    ranks
}

/// Fills `out`, which is all 0, with draws from `rows`. Counting them keeps the sample in the order
/// of `rows`, with no sort.
fn bootstrap(rows: &[u32], seed: Seed, out: &mut [usize]) {
    let (mut rng, mut draws) = (seed.rng(), vec![0u32; rows.len()]);
    rows.iter().for_each(|_| draws[rng.below(rows.len())] += 1);
    // Each row marks where its copies start. One that was not drawn is overwritten by the next.
    let mut start = 0;
    for (&row, draws) in rows.iter().zip(draws) {
        let Some(mark) = out.get_mut(start) else {
            break;
        };
        (*mark, start) = (row as usize, start + draws as usize);
    }
    let mut last = 0;
    for row in out {
        last = last.max(*row);
        *row = last;
    }
}
