//! One query's result, from where its relevant documents stand.

use batchwise_tensor_core::kernels::scores::Entry;
use batchwise_tensor_core::simd::vectorize;

#[derive(Clone, Copy)]
pub(super) enum Measure {
    Ndcg,
    AveragePrecision,
    ReciprocalRank,
    Precision,
    Recall,
    HitRate,
}

/// Documents that share a score, of which some are relevant.
struct Tie {
    above: usize,
    size: usize,
    relevant: usize,
    gain: f64,
}

impl Tie {
    /// The places, from 0, that the tie takes up among the first `k`.
    fn places(&self, k: usize) -> std::ops::Range<usize> {
        self.above..(self.above + self.size).min(k)
    }

    /// How many of its relevant documents are among the first `k`, on average over its orders.
    fn found(&self, k: usize) -> f64 {
        (self.relevant * self.places(k).len()) as f64 / self.size as f64
    }
}

/// Buffers that one query after another uses.
#[derive(Default)]
pub(super) struct Standing {
    relevant: Vec<Entry>,
    sorted: Vec<i64>,
    ties: Vec<Tie>,
    discounts: Vec<f64>,
}

impl Standing {
    /// The result of a query, unless none of its documents is relevant.
    pub fn score(
        &mut self,
        measure: Measure,
        k: usize,
        scores: &[f64],
        gains: &[f64],
    ) -> Option<f64> {
        self.relevant.clear();
        let relevant = scores.iter().zip(gains).filter(|(_, gain)| **gain > 0.0);
        self.relevant
            .extend(relevant.map(|(score, gain)| Entry::by_value(-score, gain.to_bits())));
        if self.relevant.is_empty() {
            return None;
        }
        let needed = if matches!(measure, Measure::ReciprocalRank | Measure::HitRate) {
            1
        } else {
            k
        };
        self.find_ties(scores, k, needed);
        let found: f64 = self.ties.iter().map(|tie| tie.found(k)).sum();
        let result = match measure {
            Measure::Ndcg => self.ndcg(k),
            _ if self.ties.is_empty() => 0.0,
            Measure::Precision => found / k as f64,
            Measure::Recall => found / self.relevant.len() as f64,
            Measure::AveragePrecision => {
                let mut passed = 0;
                let precision = |tie: &Tie| {
                    passed += tie.relevant;
                    tie.found(k) * passed as f64 / (tie.above + tie.size) as f64
                };
                self.ties.iter().map(precision).sum::<f64>() / found
            }
            Measure::ReciprocalRank => first_hit(&self.ties[0], k)
                .map(|(place, chance)| chance / (place + 1) as f64)
                .sum(),
            Measure::HitRate => first_hit(&self.ties[0], k).map(|(_, chance)| chance).sum(),
        };
        Some(result.min(1.0))
    }

    /// Finds the first `needed` ties that reach into the top `k`.
    fn find_ties(&mut self, scores: &[f64], k: usize, needed: usize) {
        self.relevant.sort_unstable_by_key(|entry| entry.key());
        // A pass over the scores for each of a few documents is quicker than sorting them.
        let sort = self.relevant.len().min(needed) > 48;
        if sort {
            self.sorted.clear();
            self.sorted
                .extend(scores.iter().map(|score| Entry::by_value(-score, 0).key()));
            self.sorted.sort_unstable();
        }
        self.ties.clear();
        for tied in self
            .relevant
            .chunk_by(|left, right| left.key() == right.key())
            .take(needed)
        {
            let (key, own) = (tied[0].key(), -tied[0].value());
            let (above, reached) = match sort {
                true => (
                    self.sorted.partition_point(|&other| other < key),
                    self.sorted.partition_point(|&other| other <= key),
                ),
                false => vectorize(
                    #[inline(always)]
                    || {
                        scores.iter().fold((0, 0), |(above, reached), &other| {
                            (
                                above + usize::from(other > own),
                                reached + usize::from(other >= own),
                            )
                        })
                    },
                ),
            };
            if above >= k {
                break;
            }
            let gain = tied
                .iter()
                .map(|entry| f64::from_bits(entry.payload()))
                .sum();
            self.ties.push(Tie {
                above,
                size: reached - above,
                relevant: tied.len(),
                gain,
            });
        }
    }

    fn ndcg(&mut self, k: usize) -> f64 {
        let deepest = self
            .ties
            .last()
            .map_or(0, |tie| tie.places(k).end)
            .max(self.relevant.len().min(k));
        self.discounts
            .extend((self.discounts.len()..deepest).map(|place| 1.0 / ((place + 2) as f64).log2()));
        let shared = |tie: &Tie| {
            tie.gain / tie.size as f64 * self.discounts[tie.places(k)].iter().sum::<f64>()
        };
        let gained = self
            .ties
            .iter()
            .map(shared)
            .fold(0.0, |total, gain| total + gain);
        // Positive floats are in the order of their bits.
        self.relevant.sort_unstable_by_key(|entry| !entry.payload());
        let best = self
            .relevant
            .iter()
            .zip(&self.discounts)
            .take(k)
            .map(|(entry, discount)| f64::from_bits(entry.payload()) * discount);
        gained / best.sum::<f64>()
    }
}

/// Each place in the top `k` with the chance, over the tie's orders, that its first relevant
/// document is there.
fn first_hit(tie: &Tie, k: usize) -> impl Iterator<Item = (usize, f64)> {
    tie.places(k)
        .take(tie.size - tie.relevant + 1)
        .scan(1.0, |none_yet, place| {
            let chance = *none_yet * tie.relevant as f64 / (tie.above + tie.size - place) as f64;
            *none_yet -= chance;
            Some((place, chance))
        })
}
