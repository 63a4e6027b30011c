//! Edit distance and the longest common subsequence, a strip of their tables at a time.

use batchwise_tensor_core::simd::vectorize;

use super::corpus::Sentence;

/// The rows of a strip, which take two words.
const STRIP: usize = 128;

/// A bit for each row of a strip.
pub(super) type Rows = [u64; 2];

/// Runs `work` with a mask for each token of where it stands in `strip`.
#[inline(always)]
fn with_masks<R>(masks: &mut [Rows], strip: &[u32], work: impl FnOnce(&[Rows]) -> R) -> R {
    for (word, tokens) in strip.chunks(64).enumerate().take(2) {
        let mut bit = 1u64;
        for &token in tokens {
            masks[token as usize][word] |= bit;
            bit <<= 1;
        }
    }
    let result = work(masks);
    strip
        .iter()
        .for_each(|&token| masks[token as usize] = [0; 2]);
    result
}

/// Two texts without what they share at either end, and the length of that.
fn trim<'a>(ours: &'a [u32], theirs: &'a [u32]) -> ([&'a [u32]; 2], usize) {
    let start = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    let (ours, theirs) = (&ours[start..], &theirs[start..]);
    let end = ours
        .iter()
        .rev()
        .zip(theirs.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    (
        [&ours[..ours.len() - end], &theirs[..theirs.len() - end]],
        start + end,
    )
}

/// Takes a strip across some columns by Myers' method, and gives the rows of the last column at
/// which the distance rises and those at which it falls.
///
/// Each of `steps` is 1 where the row above the strip rises and 2 where it falls. If `CARRIES`,
/// they are read and replaced with those of the strip's last row. Otherwise all are taken to rise.
#[inline(always)]
fn sweep<const WORDS: usize, const CARRIES: bool>(
    masks: &[Rows],
    columns: &[u32],
    steps: &mut [u8],
) -> [Rows; 2] {
    let (mut rises, mut falls) = ([u64::MAX; 2], [0u64; 2]);
    for (&token, step) in columns.iter().zip(steps) {
        let (mut came_up, mut came_down) = if CARRIES {
            (u64::from(*step & 1), u64::from(*step >> 1))
        } else {
            (1, 0)
        };
        let mask = masks[token as usize];
        for word in 0..WORDS {
            let (vertical, equal) = (mask[word] | falls[word], mask[word] | came_down);
            let horizontal =
                ((equal & rises[word]).wrapping_add(rises[word]) ^ rises[word]) | equal;
            let (up, down) = (
                falls[word] | !(horizontal | rises[word]),
                rises[word] & horizontal,
            );
            let (moved_up, moved_down) = (
                2u64.wrapping_mul(up) + came_up,
                2u64.wrapping_mul(down) + came_down,
            );
            (rises[word], falls[word]) = (moved_down | !(vertical | moved_up), moved_up & vertical);
            (came_up, came_down) = (up >> 63, down >> 63);
        }
        if CARRIES {
            *step = (came_up + 2 * came_down) as u8;
        }
    }
    [rises, falls]
}

/// The edit distance along paths that stray at most `reach` from the diagonals between the corners.
/// There are at least as many `columns` as `rows`, and some of each.
#[inline(always)]
fn banded(
    rows: &[u32],
    columns: &[u32],
    reach: usize,
    masks: &mut [Rows],
    steps: &mut Vec<u8>,
) -> usize {
    steps.clear();
    steps.resize(columns.len(), 1);
    let climb = |steps: &[u8]| {
        steps
            .iter()
            .map(|&step| i32::from(step & 1) - i32::from(step >> 1))
            .sum::<i32>()
    };
    // The distance above the strip's first column.
    let (mut corner, mut start) = (0, 0);
    for (index, strip) in rows.chunks(STRIP).enumerate() {
        let (top, is_last) = (index * STRIP, (index + 1) * STRIP >= rows.len());
        let band = top.saturating_sub(reach)
            ..columns
                .len()
                .min(top + STRIP + reach + (columns.len() - rows.len()));
        (corner, start) = (corner + climb(&steps[start..band.start]), band.start);
        let (columns, steps) = (&columns[band.clone()], &mut steps[band]);
        corner += if is_last { climb(steps) } else { STRIP as i32 };
        let last = with_masks(
            masks,
            strip,
            #[inline(always)]
            |masks| match rows.len() {
                ..=64 => sweep::<1, false>(masks, columns, steps),
                65..=STRIP => sweep::<2, false>(masks, columns, steps),
                _ => sweep::<2, true>(masks, columns, steps),
            },
        );
        if is_last {
            let [rises, falls] = last.map(|[low, high]| {
                ((u128::from(high) << 64 | u128::from(low)) << (STRIP - strip.len())).count_ones()
                    as i32
            });
            corner += rises - falls;
        }
    }
    corner as usize
}

impl Sentence {
    /// The fewest insertions, deletions and substitutions that give the first reference.
    pub fn edit_distance(&mut self) -> usize {
        let Self {
            texts,
            masks,
            carries,
            ..
        } = self;
        let ([ours, theirs], _) = trim(
            texts.hypothesis(),
            texts.references().next().unwrap_or_default(),
        );
        let (rows, columns) = if ours.len() <= theirs.len() {
            (ours, theirs)
        } else {
            (theirs, ours)
        };
        if rows.is_empty() {
            return columns.len();
        }
        masks.resize(texts.vocabulary.max(masks.len()), [0; 2]);
        // A narrow band gives a bound, and that says how far the best path can stray.
        let mut reach = if rows.len() <= 4 * STRIP {
            rows.len()
        } else {
            STRIP / 2 + rows.len() / 128
        };
        loop {
            let bound = vectorize(
                #[inline(always)]
                || banded(rows, columns, reach, masks, carries),
            );
            let needed = (bound - (columns.len() - rows.len())) / 2;
            if needed <= reach {
                return bound;
            }
            reach = needed;
        }
    }

    /// The length of the longest subsequence shared with a reference.
    pub fn common_subsequence(&mut self, reference: usize) -> usize {
        let Self {
            texts,
            masks,
            carries,
            ..
        } = self;
        let ([rows, columns], mut len) = trim(
            texts.hypothesis(),
            texts.references().nth(reference).unwrap_or_default(),
        );
        masks.resize(texts.vocabulary.max(masks.len()), [0; 2]);
        carries.clear();
        carries.resize(columns.len(), 0);
        for strip in rows.chunks(STRIP) {
            len += with_masks(masks, strip, |masks| {
                // A cleared bit is a row at which the length grows.
                let mut flat = u128::MAX;
                for (&token, carry) in columns.iter().zip(&mut *carries) {
                    let [low, high] = masks[token as usize];
                    let matched = flat & (u128::from(high) << 64 | u128::from(low));
                    let (sum, first) = flat.overflowing_add(matched);
                    let (sum, second) = sum.overflowing_add((*carry).into());
                    (flat, *carry) = (sum | (flat & !matched), u8::from(first | second));
                }
                flat.count_zeros() as usize
            });
        }
        len
    }
}
