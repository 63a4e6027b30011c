//! One query's result, from where its relevant documents stand.

use batchwise_tensor_core::kernels::math::Real;
use batchwise_tensor_core::kernels::scores::{Ranker, RealBuffer};
use batchwise_tensor_core::simd::vectorize;

use crate::input::for_each_where;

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
#[derive(Clone, Copy, Default)]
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
        match self.places(k).len() {
            places if places == self.size => float(self.relevant),
            places => float(self.relevant * places) / float(self.size),
        }
    }
}

/// Signed integers convert in one instruction.
#[inline(always)]
fn float(count: usize) -> f64 {
    count as i64 as f64
}

/// Buffers that one query after another uses.
#[derive(Default)]
pub(super) struct Standing {
    /// The score, the gain and the rank of each relevant document.
    scores: RealBuffer,
    gains: Vec<f64>,
    ranks: Vec<[u32; 2]>,
    ranker: Ranker,
    /// The tie that starts at each place, and a bit for each place that has one.
    places: Vec<Tie>,
    taken: Vec<u64>,
    ties: Vec<Tie>,
    discounts: Vec<f64>,
}

impl Standing {
    /// The result of a query, unless none of its documents is relevant.
    pub fn score<F: Real>(
        &mut self,
        measure: Measure,
        k: usize,
        scores: &[F],
        gains: &[f64],
    ) -> Option<f64> {
        let own = F::buffer(&mut self.scores);
        own.resize(own.len().max(scores.len()), F::ZERO);
        self.gains.resize(self.gains.len().max(scores.len()), 0.0);
        let (own, own_gains) = (&mut own[..], &mut self.gains[..]);
        let only_best = matches!(measure, Measure::ReciprocalRank | Measure::HitRate);
        let relevant = vectorize(
            #[inline(always)]
            || {
                let mut count = 0;
                for_each_where(
                    gains,
                    |gain| gain > 0.0,
                    #[inline(always)]
                    |document| {
                        (own[count], own_gains[count]) = (scores[document], gains[document]);
                        count += 1;
                    },
                );
                count
            },
        );
        let own = own.get_mut(..relevant).filter(|own| !own.is_empty())?;
        if only_best {
            let best = own.iter().fold(
                own[0],
                |best, &score| if score > best { score } else { best },
            );
            let (relevant, mut rank) =
                (own.iter().filter(|&&score| score == best).count(), [[0; 2]]);
            self.ranker.hold(F::as_reals(scores), 1);
            self.ranker.rank(F::as_reals(&[best]), &mut rank);
            let [above, reached] = rank[0].map(|count| count as usize);
            self.ties.clear();
            self.ties.push(Tie {
                above,
                size: reached - above,
                relevant,
                gain: 0.0,
            });
        } else {
            self.ranks.resize(relevant, [0; 2]);
            self.ranker.hold(F::as_reals(scores), relevant);
            self.ranker.rank(F::as_reals(own), &mut self.ranks);
            self.find_ties(k.min(scores.len()));
        }
        let found = || self.ties.iter().map(|tie| tie.found(k)).sum::<f64>();
        let result = match measure {
            Measure::Ndcg => self.ndcg(k, relevant),
            _ if self.ties.is_empty() => 0.0,
            Measure::Precision => found() / k as f64,
            Measure::Recall => found() / float(relevant),
            Measure::AveragePrecision => {
                let mut passed = 0;
                let precision = |tie: &Tie| {
                    passed += tie.relevant;
                    tie.found(k) * float(passed) / float(tie.above + tie.size)
                };
                self.ties.iter().map(precision).sum::<f64>() / found()
            }
            Measure::ReciprocalRank => first_hit(&self.ties[0], k)
                .map(|(place, chance)| chance / (place + 1) as f64)
                .sum(),
            Measure::HitRate => first_hit(&self.ties[0], k).map(|(_, chance)| chance).sum(),
        };
        Some(result.min(1.0) + 0.0)
    }

    /// Lists, from the top down, the ties that start in the first `k` places.
    fn find_ties(&mut self, k: usize) {
        self.places.resize(self.places.len().max(k), Tie::default());
        self.taken.resize(k / 64 + 1, 0);
        let (places, taken) = (&mut self.places[..k], &mut self.taken[..]);
        let mut add = |[above, reached]: [u32; 2], gain: f64| {
            let (above, size) = (above as usize, (reached - above) as usize);
            let tie = &mut places[above];
            *tie = Tie {
                above,
                size,
                relevant: tie.relevant + 1,
                gain: tie.gain + gain,
            };
            taken[above / 64] |= 1 << (above % 64);
        };
        let (ranks, gains) = (&self.ranks, &self.gains);
        vectorize(
            #[inline(always)]
            || {
                for_each_where(
                    ranks,
                    |[above, _]| (above as usize) < k,
                    #[inline(always)]
                    |document| add(ranks[document], gains[document]),
                );
            },
        );
        self.ties.clear();
        for (word, bits) in taken.iter_mut().enumerate() {
            while *bits != 0 {
                self.ties.push(std::mem::take(
                    &mut places[64 * word + bits.trailing_zeros() as usize],
                ));
                *bits &= *bits - 1;
            }
        }
    }

    fn ndcg(&mut self, k: usize, relevant: usize) -> f64 {
        let deepest = self
            .ties
            .last()
            .map_or(0, |tie| tie.places(k).end)
            .max(relevant.min(k));
        self.discounts
            .extend((self.discounts.len()..deepest).map(|place| 1.0 / ((place + 2) as f64).log2()));
        let shared = |tie: &Tie| match tie.size {
            1 => tie.gain * self.discounts[tie.above],
            size => tie.gain / float(size) * self.discounts[tie.places(k)].iter().sum::<f64>(),
        };
        let gained = self
            .ties
            .iter()
            .map(shared)
            .fold(0.0, |total, gain| total + gain);
        let (gains, discounts) = (
            &mut self.gains[..relevant],
            &self.discounts[..relevant.min(k)],
        );
        sort_gains(gains, discounts.len());
        gained
            / gains
                .iter()
                .zip(discounts)
                .map(|(gain, discount)| gain * discount)
                .sum::<f64>()
    }
}

/// Puts the highest `k` of some positive gains first, from the highest down.
fn sort_gains(gains: &mut [f64], k: usize) {
    // Positive floats are in the order of their bits.
    let key = |gain: &f64| !gain.to_bits();
    if gains.len() > 4 {
        // Gains are mostly a few grades, and each of those takes one quick pass.
        let (mut grades, mut ceiling, mut found) = ([(0.0, 0); 6], i64::MAX, 0);
        vectorize(
            #[inline(always)]
            || {
                for grade in &mut grades {
                    if found < k {
                        let bits = gains.iter().map(|gain| gain.to_bits() as i64);
                        ceiling = bits
                            .clone()
                            .fold(0, |top, own| top.max(if own < ceiling { own } else { 0 }));
                        *grade = (
                            f64::from_bits(ceiling as u64),
                            bits.filter(|&own| own == ceiling).count(),
                        );
                        found += grade.1;
                    }
                }
            },
        );
        if found >= k {
            let mut rest = &mut gains[..k];
            for (gain, count) in grades {
                rest.split_off_mut(..count.min(rest.len()))
                    .unwrap_or_default()
                    .fill(gain);
            }
            return;
        }
        gains.select_nth_unstable_by_key(k - 1, key);
        return gains[..k].sort_unstable_by_key(key);
    }
    gains.sort_unstable_by_key(key);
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
