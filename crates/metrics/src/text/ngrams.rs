//! The n-grams that a hypothesis shares with references.

use foldhash::HashMap;

/// Buffers for counting.
///
/// An n-gram is numbered from the number of its first n - 1 tokens and its last token, so every
/// order costs the same, and only where the order before it matched.
#[derive(Default)]
pub(super) struct Ngrams {
    numbers: HashMap<u64, u32>,
    /// For the hypothesis and each reference: the start and the number of each n-gram in play.
    live: Vec<Vec<(u32, u32)>>,
    /// For each number: how often the hypothesis has it, the most that a reference has it, and how
    /// often the reference at hand does.
    counts: Vec<[u32; 3]>,
}

impl Ngrams {
    /// Writes the matches of each order from 1 up. An n-gram matches at most as often as one
    /// reference has it.
    pub fn matches<'a>(
        &mut self,
        hypothesis: &[u32],
        references: impl Iterator<Item = &'a [u32]> + Clone,
        vocabulary: usize,
        out: &mut [f64],
    ) {
        self.live
            .resize_with(1 + references.clone().count(), Vec::new);
        let Self {
            numbers,
            live,
            counts,
        } = self;
        let (ours, theirs) = live.split_first_mut().expect("the hypothesis comes first");
        let start = |live: &mut Vec<(u32, u32)>, text: &[u32]| {
            live.clear();
            live.extend((0..).zip(text.iter().copied()));
        };
        start(ours, hypothesis);
        theirs
            .iter_mut()
            .zip(references.clone())
            .for_each(|(live, text)| start(live, text));
        let mut distinct = vocabulary;
        for (last, out) in out.iter_mut().enumerate() {
            if last > 0 {
                numbers.clear();
                extend(ours, hypothesis, last, counts, |key| {
                    let next = numbers.len() as u32;
                    Some(*numbers.entry(key).or_insert(next))
                });
                for (live, text) in theirs.iter_mut().zip(references.clone()) {
                    extend(live, text, last, counts, |key| numbers.get(&key).copied());
                }
                distinct = numbers.len();
            }
            counts.clear();
            counts.resize(distinct, [0; 3]);
            for live in theirs.iter() {
                for &(_, number) in live {
                    let [_, most, here] = &mut counts[number as usize];
                    *here += 1;
                    *most = (*most).max(*here);
                }
                live.iter()
                    .for_each(|&(_, number)| counts[number as usize][2] = 0);
            }
            let matched = |&(_, number): &(u32, u32)| {
                let [seen, most, _] = &mut counts[number as usize];
                *seen += 1;
                u32::from(seen <= most)
            };
            *out = ours.iter().map(matched).sum::<u32>().into();
        }
    }
}

/// Makes each n-gram that both sides had one token longer, and drops the others.
#[inline]
fn extend(
    live: &mut Vec<(u32, u32)>,
    text: &[u32],
    last: usize,
    counts: &[[u32; 3]],
    mut renumber: impl FnMut(u64) -> Option<u32>,
) {
    live.retain_mut(|(start, number)| {
        let [ours, theirs, _] = counts[*number as usize];
        let token = text
            .get(*start as usize + last)
            .filter(|_| ours.min(theirs) > 0);
        token
            .and_then(|&token| renumber(u64::from(*number) << 32 | u64::from(token)))
            .map(|longer| *number = longer)
            .is_some()
    });
}
