use std::array;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use batchwise_tensor_core::{Permutation, Seed, memory};
use foldhash::HashMap;

use crate::Error;
use crate::error::check_range;

/// Seeded splits of a dataset's indices, to be given to [`dataset::subset`](crate::dataset::subset).
///
/// Every index lands in exactly one part, and each part's indices rise.
///
/// ```
/// use batchwise_dataloader::Split;
///
/// let labels = ["a", "a", "a", "a", "b", "b", "b", "b"];
/// let [train, test] = Split::stratified(labels, 7).parts([0.75, 0.25])?;
/// assert_eq!(train.len(), 6);
/// assert_ne!(labels[test[0]], labels[test[1]]);
///
/// for fold in Split::random(10, 7).folds(5)? {
///     assert_eq!((fold.train.len(), fold.test.len()), (8, 2));
/// }
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Split {
    seed: Seed,
    rule: Rule,
}

#[derive(Debug, Clone)]
enum Rule {
    Random(usize),
    /// Each sample's class, numbered as they first appear.
    Stratified(Vec<usize>),
    /// Each sample's group, numbered likewise.
    Grouped(Vec<usize>),
}

/// One round of cross-validation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fold {
    /// The indices to fit on.
    pub train: Vec<usize>,
    /// The indices held out.
    pub test: Vec<usize>,
}

impl Split {
    /// Splits `len` samples at random.
    pub fn random(len: usize, seed: u64) -> Self {
        Self::new(seed, Rule::Random(len))
    }

    /// Gives each part its share of every class, to within one sample.
    pub fn stratified(labels: impl IntoIterator<Item: Hash + Eq>, seed: u64) -> Self {
        Self::new(seed, Rule::Stratified(number(labels)))
    }

    /// Keeps each group, such as one patient's samples, whole in one part. Sizes count samples,
    /// and are as near as whole groups taken in a random order come.
    pub fn by_group(groups: impl IntoIterator<Item: Hash + Eq>, seed: u64) -> Self {
        Self::new(seed, Rule::Grouped(number(groups)))
    }

    fn new(seed: u64, rule: Rule) -> Self {
        Self {
            seed: Seed::new(seed).split("split", 0, 0),
            rule,
        }
    }

    /// Parts with these fractions of the samples.
    ///
    /// # Errors
    ///
    /// [`Error::Option`] unless the fractions are above 0 and add up to 1, or if a part would be empty.
    pub fn parts<const N: usize>(&self, fractions: [f64; N]) -> Result<[Vec<usize>; N], Error> {
        let sum: f64 = fractions.iter().sum();
        if !(fractions.iter().all(|&fraction| fraction > 0.0) && (sum - 1.0).abs() < 1e-6) {
            return Err(Error::option(
                "the list of fractions",
                format_args!("{fractions:?}"),
                "positive and add up to 1",
            ));
        }
        let assigned = self.assign(&fractions.map(|fraction| fraction / sum))?;
        let parts = indices_by_part(assigned.iter().map(|&part| part as usize));
        match parts.iter().position(Vec::is_empty) {
            Some(part) => Err(Error::option(
                format_args!("part {part}"),
                "empty",
                "given a larger fraction or more samples",
            )),
            None => Ok(parts),
        }
    }

    /// `count` folds, in which every sample is held out once.
    ///
    /// # Errors
    ///
    /// [`Error::Option`] for fewer than 2 folds, or more than there are samples or groups.
    pub fn folds(
        &self,
        count: usize,
    ) -> Result<impl ExactSizeIterator<Item = Fold> + use<>, Error> {
        let most = match &self.rule {
            Rule::Random(len) => *len,
            Rule::Stratified(classes) => classes.len(),
            Rule::Grouped(groups) => sizes(groups).len(),
        };
        check_range(
            "the number of folds",
            count,
            2,
            most.min(Part::MAX as usize),
        )?;
        let mut fractions = memory::with_capacity(&[count])?;
        fractions.resize(count, 1.0 / count as f64);
        let held_out = self.assign(&fractions)?;
        Ok((0..count).map(move |fold| {
            let tested = held_out
                .iter()
                .map(|&part| usize::from(part as usize == fold));
            let [train, test] = indices_by_part(tested);
            Fold { train, test }
        }))
    }

    /// The part of each sample.
    fn assign(&self, fractions: &[f64]) -> Result<Vec<Part>, Error> {
        Ok(match &self.rule {
            Rule::Random(len) => deal(&[*len], fractions, self.seed)?.0,
            Rule::Stratified(classes) => {
                let (tickets, mut next) = deal(&sizes(classes), fractions, self.seed)?;
                let take = |&class: &usize| {
                    next[class] += 1;
                    tickets[next[class] - 1]
                };
                classes.iter().map(take).collect()
            }
            Rule::Grouped(groups) => place(groups, fractions, self.seed),
        })
    }
}

/// The number of a part. It is narrow so that more of a shuffle stays in cache.
type Part = u32;

fn indices_by_part<const N: usize>(parts: impl Iterator<Item = usize> + Clone) -> [Vec<usize>; N] {
    let mut lists = array::from_fn(|wanted| {
        Vec::with_capacity(parts.clone().filter(|&part| part == wanted).count())
    });
    parts
        .enumerate()
        .for_each(|(index, part)| lists[part].push(index));
    lists
}

fn number(keys: impl IntoIterator<Item: Hash + Eq>) -> Vec<usize> {
    let mut numbers = HashMap::default();
    let number = |key| {
        let next = numbers.len();
        *numbers.entry(key).or_insert(next)
    };
    keys.into_iter().map(number).collect()
}

fn sizes(numbers: &[usize]) -> Vec<usize> {
    let mut sizes = vec![0; numbers.iter().max().map_or(0, |largest| largest + 1)];
    numbers.iter().for_each(|&number| sizes[number] += 1);
    sizes
}

/// Shares out classes of these sizes among the parts. Gives the parts of all samples, class by
/// class and shuffled inside each, and where each class starts in that list.
fn deal(sizes: &[usize], fractions: &[f64], seed: Seed) -> Result<(Vec<Part>, Vec<usize>), Error> {
    let mut tickets = memory::with_capacity(&[sizes.iter().sum()])?;
    let (mut starts, mut rng) = (vec![0; sizes.len()], seed.mix(1).rng());
    let mut owed = vec![0.0f64; fractions.len()];
    for class in Permutation::new(sizes.len(), seed.mix(0)).to_vec() {
        starts[class] = tickets.len();
        let mut rounded_down = Vec::new();
        for (part, fraction) in fractions.iter().enumerate() {
            // The margins keep a whole share whole: 0.29 of 100 is 28.999999999999996.
            let share = fraction * sizes[class] as f64;
            let whole = (share * (1.0 + 1e-12)).floor();
            tickets.extend(std::iter::repeat_n(part as Part, whole as usize));
            owed[part] += share - whole;
            rounded_down.extend((share * (1.0 - 1e-12) > whole).then_some(part));
        }
        // What rounding left over goes to the parts that are furthest behind over all classes.
        rounded_down.sort_by(|&left, &right| owed[right].total_cmp(&owed[left]));
        for &part in rounded_down
            .iter()
            .take(starts[class] + sizes[class] - tickets.len())
        {
            tickets.push(part as Part);
            owed[part] -= 1.0;
        }
        rng.shuffle(&mut tickets[starts[class]..]);
    }
    Ok((tickets, starts))
}

/// Gives each group in turn to an empty part, or else to the one that lacks the most samples.
fn place(groups: &[usize], fractions: &[f64], seed: Seed) -> Vec<Part> {
    let sizes = sizes(groups);
    let wanted = |(part, fraction): (usize, &f64)| {
        (
            true,
            (fraction * groups.len() as f64).round() as i64,
            Reverse(part),
        )
    };
    let mut lacking: BinaryHeap<_> = fractions.iter().enumerate().map(wanted).collect();
    let mut parts = vec![0; sizes.len()];
    for group in Permutation::new(sizes.len(), seed).to_vec() {
        if let Some(mut neediest) = lacking.peek_mut() {
            let (_, lack, Reverse(part)) = *neediest;
            parts[group] = part as Part;
            *neediest = (false, lack - sizes[group] as i64, Reverse(part));
        }
    }
    groups.iter().map(|&group| parts[group]).collect()
}
