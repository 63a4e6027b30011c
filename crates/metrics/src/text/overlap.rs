//! Metrics of what a hypothesis shares with its references.

use batchwise_tensor_core::saved;
use serde::{Deserialize, Serialize};

use super::corpus::Sentence;
use super::{Hypotheses, Text};
use crate::Result;
use crate::error::require;

const MAX_ORDER: usize = 32;

fn check_order(order: usize) -> Result<()> {
    require(
        (1..=MAX_ORDER).contains(&order),
        "the n-gram order",
        order,
        "from 1 to 32",
    )
}

/// The n-grams of an order in a text.
fn ngrams(text: &[u32], order: usize) -> f64 {
    (text.len() + 1).saturating_sub(order) as f64
}

/// The weighted harmonic mean, or 0 if both are 0.
fn f_score(precision: f64, recall: f64, beta: f64) -> f64 {
    let whole = beta * beta * precision + recall;
    if whole > 0.0 {
        (1.0 + beta * beta) * precision * recall / whole
    } else {
        0.0
    }
}

text! {
    /// Corpus BLEU from 0 to 1: sacrebleu's `BLEU(tokenize="none")` over 100, with its default
    /// `smooth_method="exp"`, `max_ngram_order=4` and `effective_order=False`.
    Bleu(), Maximize, Words, "Bleu::new().score(Hypotheses(&[\"a b c d e\"]), &[\"a b c d x\"])" => 0.66874;
    options: { max_order: usize = 4, smooth: bool = true }
    check: |this| check_order(this.max_order);
    name: |this| if this.max_order == 4 { "BLEU".into() } else { format!("BLEU-{}", this.max_order) };
    width: |this| 2 * this.max_order + 1;
    sentence: Self::count;
    compute: |this, totals, _| Ok(this.bleu(totals));
}

impl Bleu {
    setter! {
        /// The longest n-grams that count. The default is 4.
        max_order(order: usize) => max_order = order
    }

    /// Gives 0 if some order has no match, as `smooth_method="none"` does.
    #[must_use]
    pub fn unsmoothed(self) -> Self {
        Self {
            smooth: false,
            ..self
        }
    }

    /// The matches of each order, its n-grams, and the nearest reference length.
    fn count(
        &self,
        Sentence {
            texts,
            ngrams: counter,
            ..
        }: &mut Sentence,
        out: &mut [f64],
    ) {
        let (orders, hypothesis) = (self.max_order, texts.hypothesis());
        counter.matches(
            hypothesis,
            texts.references(),
            texts.vocabulary,
            &mut out[..orders],
        );
        (0..orders).for_each(|order| out[orders + order] = ngrams(hypothesis, order + 1));
        let nearest = texts
            .references()
            .map(<[u32]>::len)
            .min_by_key(|&len| (len.abs_diff(hypothesis.len()), len));
        out[2 * orders] = nearest.unwrap_or(0) as f64;
    }

    fn bleu(&self, totals: &[f64]) -> f64 {
        let (matches, rest) = totals.split_at(self.max_order);
        let (ngrams, reference_len) = (&rest[..self.max_order], rest[self.max_order]);
        if matches[0] == 0.0 || ngrams.contains(&0.0) {
            return 0.0;
        }
        // Each order without a match is credited half as much as the one before.
        let mut credit = f64::from(self.smooth);
        let log_precision = |(&matches, ngrams): (&f64, &f64)| {
            credit /= if matches == 0.0 { 2.0 } else { 1.0 };
            (if matches == 0.0 { credit } else { matches } / ngrams)
                .min(1.0)
                .ln()
        };
        let mean =
            matches.iter().zip(ngrams).map(log_precision).sum::<f64>() / self.max_order as f64;
        (mean + (1.0 - reference_len / ngrams[0]).min(0.0)).exp()
    }
}

text! {
    /// Corpus chrF from 0 to 1: sacrebleu's `CHRF()` over 100, with its defaults `char_order=6`,
    /// `word_order=0`, `beta=2`, `whitespace=False` and `eps_smoothing=False`.
    Chrf(), Maximize, CharsWithoutSpace, "Chrf::new().score(Hypotheses(&[\"a b\"]), &[\"abc\"])" => 0.63636;
    options: { max_order: usize = 6, #[serde(with = "saved::exact")] beta: f64 = 2.0 }
    check: |this| {
        check_order(this.max_order)?;
        require((0.0..=1e6).contains(&this.beta), "beta", this.beta, "a number from 0 to 1e6")
    };
    name: |this| format!("chrF{}", this.beta);
    width: |this| 3 * this.max_order;
    sentence: Self::count;
    compute: |this, totals, _| Ok(this.chrf(totals));
}

impl Chrf {
    setter! {
        /// The longest n-grams that count. The default is 6.
        max_order(order: usize) => max_order = order
    }
    setter! {
        /// How many times as much recall matters as precision. The default is 2.
        beta(beta: f64) => beta = beta
    }

    /// For the best reference and each order: the matches, and the n-grams of both texts.
    fn count(
        &self,
        Sentence {
            texts,
            ngrams: counter,
            ..
        }: &mut Sentence,
        out: &mut [f64],
    ) {
        let (mut best, mut matches, mut own) = (-1.0, [0.0; MAX_ORDER], [[0.0; 3]; MAX_ORDER]);
        for reference in texts.references() {
            counter.matches(
                texts.hypothesis(),
                [reference].into_iter(),
                texts.vocabulary,
                &mut matches[..self.max_order],
            );
            for order in 1..=self.max_order {
                let theirs = ngrams(reference, order);
                own[order - 1] = [
                    matches[order - 1],
                    if theirs > 0.0 {
                        ngrams(texts.hypothesis(), order)
                    } else {
                        0.0
                    },
                    theirs,
                ];
            }
            let own = own[..self.max_order].as_flattened();
            if self.chrf(own) > best {
                best = self.chrf(own);
                out.copy_from_slice(own);
            }
        }
    }

    fn chrf(&self, totals: &[f64]) -> f64 {
        let orders = || {
            totals
                .as_chunks::<3>()
                .0
                .iter()
                .filter(|[_, ours, theirs]| *ours > 0.0 && *theirs > 0.0)
        };
        let mean = |side: usize| {
            orders().map(|order| order[0] / order[side]).sum::<f64>()
                / orders().count().max(1) as f64
        };
        f_score(mean(1), mean(2), self.beta)
    }
}

/// Which of its three numbers a ROUGE metric gives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RougeMeasure {
    /// The harmonic mean of the other two.
    #[default]
    F1,
    /// The share of the hypothesis that is in the reference.
    Precision,
    /// The share of the reference that is in the hypothesis.
    Recall,
}

impl RougeMeasure {
    fn name(self, metric: &str) -> String {
        match self {
            Self::F1 => metric.into(),
            Self::Precision => format!("{metric} precision"),
            Self::Recall => format!("{metric} recall"),
        }
    }

    /// The measure for the first reference with the best F1, from what is shared and both sizes.
    fn of_best(self, references: impl Iterator<Item = [f64; 3]>) -> f64 {
        let scores = references.map(|[shared, ours, theirs]| {
            let (precision, recall) = (shared / ours.max(1.0), shared / theirs.max(1.0));
            [f_score(precision, recall, 1.0), precision, recall]
        });
        scores
            .reduce(|best, next| if next[0] > best[0] { next } else { best })
            .map_or(0.0, |best| best[self as usize])
    }
}

text! {
    /// The mean over the sentences of their overlap in n-grams: rouge-score's `rouge1`, `rouge2`
    /// and so on, with a tokenizer that only splits at white space and no stemmer.
    RougeN(n: usize), Maximize, Words, "RougeN::new(2).score(Hypotheses(&[\"a b c\"]), &[\"a b d\"])" => 0.5;
    options: { n: usize = n, measure: RougeMeasure = RougeMeasure::F1 }
    check: |this| check_order(this.n);
    name: |this| this.measure.name(&format!("ROUGE-{}", this.n));
    width: |_| 1;
    sentence: |this, Sentence { texts, ngrams: counter, .. }, out| {
        out[0] = this.measure.of_best(texts.references().map(|reference| {
            let mut matches = [0.0; MAX_ORDER];
            counter.matches(texts.hypothesis(), [reference].into_iter(), texts.vocabulary, &mut matches[..this.n]);
            [matches[this.n - 1], ngrams(texts.hypothesis(), this.n), ngrams(reference, this.n)]
        }));
    };
    compute: |_, totals, weight| Ok(totals[0] / weight);
}

text! {
    /// As [`RougeN`] for the longest common subsequence: rouge-score's `rougeL`, not `rougeLsum`.
    RougeL(), Maximize, Words, "RougeL::new().score(Hypotheses(&[\"a x b c\"]), &[\"a b y c\"])" => 0.75;
    options: { measure: RougeMeasure = RougeMeasure::F1 }
    name: |this| this.measure.name("ROUGE-L");
    width: |_| 1;
    sentence: |this, sentence, out| {
        let ours = sentence.texts.hypothesis().len();
        let lengths: Vec<usize> = sentence.texts.references().map(<[u32]>::len).collect();
        let sizes = |(index, theirs)| [sentence.common_subsequence(index), ours, theirs].map(|size: usize| size as f64);
        out[0] = this.measure.of_best(lengths.into_iter().enumerate().map(sizes));
    };
    compute: |_, totals, weight| Ok(totals[0] / weight);
}

macro_rules! several_references {
    ($($name:ident $($measure:ident)?),*) => {$(
        impl $name {
            $(setter! {
                /// Gives precision or recall in place of F1.
                $measure(measure: RougeMeasure) => measure = measure
            })?

            /// Adds hypotheses, each with its own list of one or more references.
            ///
            /// # Errors
            ///
            /// As [`Self::update`], and if a list is empty.
            pub fn update_multi<H: Text, R: Text<Token = H::Token>, G: AsRef<[R]> + Sync>(
                &mut self,
                hypotheses: Hypotheses<'_, H>,
                references: &[G],
            ) -> Result<()> {
                self.add(hypotheses, references, G::as_ref, None)
            }

            /// The result for these hypotheses alone, each with its own list of references.
            ///
            /// # Errors
            ///
            /// As [`Self::update_multi`] and [`Metric::compute`](crate::Metric::compute).
            pub fn score_multi<H: Text, R: Text<Token = H::Token>, G: AsRef<[R]> + Sync>(
                &self,
                hypotheses: Hypotheses<'_, H>,
                references: &[G],
            ) -> Result<f64> {
                self.score_after(|fresh| fresh.update_multi(hypotheses, references))
            }
        }
    )*};
}

several_references!(Bleu, Chrf, RougeN measure, RougeL measure);
