use super::corpus::Sentence;
use super::{Hypotheses, Text};
use crate::{Error, Result};

text! {
    /// The insertions, deletions and substitutions of words that would give the references, over
    /// the references' words. It can be above 1.
    WordErrorRate(), Minimize, Words, "WordErrorRate::new().score(Hypotheses(&[\"a b c\"]), &[\"a x c d\"])" => 0.5;
    options: {}
    name: |_| "WER".into();
    width: |_| 2;
    sentence: |_, sentence, out| edits(sentence, out);
    compute: |_, totals, _| rate(totals);
}

text! {
    /// As [`WordErrorRate`], for the Unicode scalar values of strings, spaces too.
    CharErrorRate(), Minimize, Chars, "CharErrorRate::new().score(Hypotheses(&[\"sø\"]), &[\"sjø!\"])" => 0.5;
    options: {}
    name: |_| "CER".into();
    width: |_| 2;
    sentence: |_, sentence, out| edits(sentence, out);
    compute: |_, totals, _| rate(totals);
}

fn edits(sentence: &mut Sentence, out: &mut [f64]) {
    out[0] = sentence.edit_distance() as f64;
    out[1] = sentence.texts.references().map(<[u32]>::len).sum::<usize>() as f64;
}

fn rate(totals: &[f64]) -> Result<f64> {
    if totals[1] > 0.0 {
        Ok(totals[0] / totals[1])
    } else {
        Err(Error::undefined("every reference is empty"))
    }
}
