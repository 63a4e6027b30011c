//! The order of distinct categories.

use batchwise_tensor_core::parallel;

use super::roomy;
use crate::Category;
use crate::input::{Key, is_text};

/// The bytes of a string that one round sorts by. The eighth byte of a word counts them.
const LEAD: usize = 7;

/// The places of distinct `keys`, from that of the least to that of the greatest.
pub(super) fn rising<K: Category>(keys: &[K]) -> Vec<u32> {
    if is_text::<K>() {
        by_bytes(keys.len(), &|place| {
            keys[place].text().unwrap_or_default().as_bytes()
        })
    } else if std::mem::needs_drop::<K>() {
        by_value(keys.iter())
    } else {
        by_value(keys.iter().cloned())
    }
}

fn by_value<K: Ord + Send>(keys: impl ExactSizeIterator<Item = K>) -> Vec<u32> {
    let mut pairs = roomy(keys.len());
    pairs.extend(keys.zip(0u32..));
    sort(&mut pairs, 3);
    pairs.iter().map(|pair| pair.1).collect()
}

/// Sorts by the first of each pair. Threads share parts that up to `splits` medians set apart, so
/// that each runs the standard library's sort, which takes half the time of rayon's.
fn sort<K: Ord + Send>(pairs: &mut [(K, u32)], splits: u32) {
    let compare = |left: &(K, u32), right: &(K, u32)| left.0.cmp(&right.0);
    if splits == 0
        || !parallel::pays(pairs.len(), 64)
        || pairs.is_sorted_by(|left, right| left.0 <= right.0)
    {
        return pairs.sort_unstable_by(compare);
    }
    let (low, _, high) = pairs.select_nth_unstable_by(pairs.len() / 2, compare);
    parallel::map([low, high], |part| sort(part, splits - 1));
}

/// Sorts by a few bytes kept beside each place, and then each run of ties by the next few. So a
/// string is read once a round, and not once a comparison.
fn by_bytes<'a>(len: usize, text: &(dyn Fn(usize) -> &'a [u8] + Sync)) -> Vec<u32> {
    let mut items = roomy(len);
    items.extend((0..len as u32).map(|place| (0, place)));
    let mut runs = Vec::new();
    sort_run(&mut items, 0, text, &mut runs);
    let cost = 1024 * len.checked_div(runs.len()).unwrap_or(0);
    let step = parallel::chunk_len(runs.len(), cost);
    parallel::map(runs.chunks_mut(step), |runs| {
        let mut runs = Vec::from_iter(runs.iter_mut().map(std::mem::take));
        while let Some((run, depth)) = runs.pop() {
            sort_run(run, depth, text, &mut runs);
        }
    });
    items.iter().map(|item| item.1).collect()
}

/// Strings that agree in their first bytes, and the number of those.
type Run<'a> = (&'a mut [(u64, u32)], usize);

fn sort_run<'a, 'r>(
    items: &'r mut [(u64, u32)],
    mut depth: usize,
    text: &dyn Fn(usize) -> &'a [u8],
    ties: &mut Vec<Run<'r>>,
) {
    let mut rests = items.iter().map(|item| &text(item.1 as usize)[depth..]);
    let mut shared = rests.next().unwrap_or_default();
    for rest in rests {
        if shared.is_empty() {
            break;
        }
        if !rest.starts_with(shared) {
            let same = shared.iter().zip(rest).take_while(|pair| pair.0 == pair.1);
            shared = &shared[..same.count()];
        }
    }
    depth += shared.len();
    for (lead, place) in items.iter_mut() {
        let rest = &text(*place as usize)[depth..];
        let bytes = rest.iter().take(LEAD).zip((1..=LEAD).rev());
        *lead = bytes.fold(rest.len().min(LEAD + 1) as u64, |lead, (&byte, at)| {
            lead | u64::from(byte) << (8 * at)
        });
    }
    sort(items, 3);
    let runs = items.chunk_by_mut(|left, right| left.0 == right.0);
    ties.extend(
        runs.filter(|run| run.len() > 1)
            .map(|run| (run, depth + LEAD)),
    );
}
