//! Looking keys up, many at a time.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use batchwise_tensor_core::memory::prefetch;

use super::front::{self, Front};
use super::print::{Print, is_short, long_equals, sketch};
use super::{ABSENT, Index, MISSING};
use crate::input::{Key, is_text};
use crate::{Category, Value};

/// With more keys than this, a lookup waits for memory unless that is asked for ahead.
const MOST_CACHED: usize = 1 << 17;
/// How many keys are asked for together.
pub(super) const AHEAD: usize = 64;

impl<K: Category> Index<K> {
    /// Sets each of `numbers` to that of the value at its position, or to [`ABSENT`] or [`MISSING`].
    #[inline]
    pub fn find_all<'v, V: Value<K> + 'v, I: Iterator<Item = &'v V>>(
        &self,
        values: impl Fn(Range<usize>) -> I,
        numbers: &mut [u32],
    ) {
        if is_text::<K>()
            && let Some(front) = self.front(numbers.len())
        {
            let values = values(0..numbers.len());
            return match self.is_mixed {
                true => self.find_in_front::<V, true>(front, values, numbers),
                false => self.find_in_front::<V, false>(front, values, numbers),
            };
        }
        let (step, mut first) = (if self.is_large() { AHEAD } else { usize::MAX }, 0);
        for numbers in numbers.chunks_mut(step) {
            let positions = first..first + numbers.len();
            first = positions.end;
            if self.is_large() {
                self.fetch(values(positions.clone()).filter_map(V::key));
            }
            match self.is_mixed {
                true => self.find_each::<V, true>(values(positions), numbers),
                false => self.find_each::<V, false>(values(positions), numbers),
            }
        }
    }

    /// As [`Self::find_all`] where a number is [`ABSENT`], and adds the keys that are new.
    #[inline]
    pub fn add_absent<'v, V: Value<K> + 'v, I: Iterator<Item = &'v V>>(
        &mut self,
        values: impl Fn(Range<usize>) -> I,
        numbers: &mut [u32],
    ) {
        let (mut positions, mut keys, mut next) = ([0; AHEAD], [None; AHEAD], 0);
        while next < numbers.len() {
            // Which are absent cannot be predicted, so they are listed with no branch on it.
            let mut len = 0;
            for group in numbers[next..].chunks(AHEAD / 4) {
                if len + group.len() > AHEAD {
                    break;
                }
                if group
                    .iter()
                    .fold(false, |any, &number| any | (number == ABSENT))
                {
                    for (position, &number) in (next..).zip(group) {
                        positions[len] = position;
                        len += usize::from(number == ABSENT);
                    }
                }
                next += group.len();
            }
            for (key, &position) in keys.iter_mut().zip(&positions[..len]) {
                *key = values(position..position + 1).next().and_then(V::key);
                key.iter().for_each(|key| prefetch_text::<K>(*key));
            }
            // A new key's slot is seldom in cache, even in a table that mostly is.
            if self.keys.len() > MOST_CACHED / 8 {
                self.fetch(keys[..len].iter().copied().flatten());
            }
            for (key, &position) in keys.iter().zip(&positions[..len]) {
                numbers[position] = key.map_or(MISSING, |key| {
                    let wanted = self.wanted::<_, true>(key, self.is_mixed);
                    match self.probe::<V>(key, wanted) {
                        ABSENT => self.push(V::own(key), wanted),
                        number => number,
                    }
                });
            }
        }
    }

    /// The shortcut, if there can be one and it is there or pays for `lookups` at a time.
    pub(super) fn front(&self, lookups: usize) -> Option<&Front> {
        if lookups < 256 || self.keys.len() > front::MOST_KEYS {
            return self.front.get()?.as_ref();
        }
        let make = || {
            let keys = Vec::from_iter(self.keys.iter().filter_map(text::<K>));
            Front::new(&keys, &self.prints, self.seeds[0] | 1)
        };
        self.front.get_or_init(make).as_ref()
    }

    #[inline(never)]
    fn find_in_front<'v, V: Value<K> + 'v, const MIXED: bool>(
        &self,
        front: &Front,
        values: impl Iterator<Item = &'v V>,
        numbers: &mut [u32],
    ) {
        for (number, value) in numbers.iter_mut().zip(values) {
            *number = self.find::<V, MIXED>(value, Some(front));
        }
    }

    /// For keys that are not strings, `MIXED` must be the index's own `is_mixed`.
    #[inline(always)]
    pub(super) fn find<V: Value<K>, const MIXED: bool>(
        &self,
        value: &V,
        front: Option<&Front>,
    ) -> u32 {
        let Some(key) = value.key() else {
            return MISSING;
        };
        if let Some(bytes) = text::<K>(key) {
            prefetch_later(value, bytes);
        }
        let (guess, is_right) = match (text::<K>(key), front) {
            (Some(bytes), Some(front)) if is_short(bytes) => {
                let print = Print::of::<MIXED>(bytes, self.seeds);
                let &(other, number) = front.get(print.word());
                (number, other == print)
            }
            (Some(bytes), Some(front)) => {
                let number = front.get(sketch(bytes)).1;
                let other = self.keys.get(number as usize).and_then(text::<K>);
                (number, long_equals(bytes, other.unwrap_or_default()))
            }
            _ => {
                let wanted = self.wanted::<_, MIXED>(key, MIXED);
                let number = match MIXED || is_text::<K>() {
                    true => self.slots.likely(wanted.hash),
                    false => self.slots.first(wanted.hash),
                };
                (number, self.is_at::<V>(number, key, wanted))
            }
        };
        if is_right {
            guess
        } else {
            self.find_further::<V>(key)
        }
    }

    pub(super) fn is_large(&self) -> bool {
        self.keys.len() > MOST_CACHED
    }

    #[inline(never)]
    fn find_each<'v, V: Value<K> + 'v, const MIXED: bool>(
        &self,
        values: impl Iterator<Item = &'v V>,
        numbers: &mut [u32],
    ) {
        if self.slots.is_empty() {
            let lacking = values.map(|value| value.key().map_or(MISSING, |_| ABSENT));
            return numbers
                .iter_mut()
                .zip(lacking)
                .for_each(|(number, code)| *number = code);
        }
        for (number, value) in numbers.iter_mut().zip(values) {
            *number = self.find::<V, MIXED>(value, None);
        }
    }

    /// `is_mixed` is the index's own, or a constant that equals it. `MIXED` changes only the speed.
    #[inline(always)]
    pub(super) fn wanted<Q: Key + ?Sized, const MIXED: bool>(
        &self,
        key: &Q,
        is_mixed: bool,
    ) -> Wanted {
        let (print, hash) = match text::<K>(key) {
            Some(bytes) => {
                let print = Print::of::<MIXED>(bytes, self.seeds);
                (Some(print), print.hash(self.seeds))
            }
            None if is_mixed => (None, self.hasher.hash_one(key)),
            None => {
                let mut plain = Plain(0);
                key.hash(&mut plain);
                (None, plain.finish())
            }
        };
        Wanted {
            print,
            hash: hash as u32,
        }
    }

    #[inline(always)]
    fn is_at<V: Value<K>>(&self, number: u32, key: &V::Key, wanted: Wanted) -> bool {
        let other = || self.keys.get(number as usize);
        match text::<K>(key) {
            Some(bytes) if is_short(bytes) => {
                self.prints.get(number as usize) == wanted.print.as_ref()
            }
            Some(bytes) => long_equals(bytes, other().and_then(text::<K>).unwrap_or_default()),
            None => other().is_some_and(|other| V::borrow(other) == key),
        }
    }

    #[cold]
    #[inline(never)]
    fn find_further<V: Value<K>>(&self, key: &V::Key) -> u32 {
        self.probe::<V>(key, self.wanted::<_, true>(key, self.is_mixed))
    }

    #[inline(always)]
    pub(super) fn probe<V: Value<K>>(&self, key: &V::Key, wanted: Wanted) -> u32 {
        if self.is_direct() {
            let number = self.slots.first(wanted.hash);
            return if self.is_at::<V>(number, key, wanted) {
                number
            } else {
                ABSENT
            };
        }
        for number in self.slots.candidates(wanted.hash) {
            if self.is_at::<V>(number, key, wanted) {
                return number;
            }
        }
        ABSENT
    }

    /// Asks for what finding up to [`AHEAD`] `keys` will read, one level of pointers at a time.
    pub(super) fn fetch<'k, Q: Key + ?Sized + 'k>(&self, keys: impl Iterator<Item = &'k Q>) {
        let (mut hashes, mut len, mut all_short) = ([0; AHEAD], 0, true);
        for (hash, key) in hashes.iter_mut().zip(keys) {
            *hash = self.wanted::<_, true>(key, self.is_mixed).hash;
            self.slots.prefetch(*hash);
            all_short &= text::<K>(key).is_some_and(is_short);
            len += 1;
        }
        let numbers = &mut hashes[..len];
        for number in numbers.iter_mut() {
            *number = self.slots.likely(*number);
            let at = number.wrapping_add(1).saturating_sub(1) as usize;
            if is_text::<K>() {
                prefetch(&self.prints, at);
            }
            if !all_short {
                prefetch(&self.keys, at);
            }
        }
        if is_text::<K>() && !all_short {
            let keys = numbers.iter().filter_map(|&at| self.keys.get(at as usize));
            keys.for_each(|key| prefetch_text::<K>(key));
        }
    }
}

/// What is needed to find a key.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub print: Option<Print>,
    pub hash: u32,
}

/// The bytes of `key`, if the categories are strings.
#[inline(always)]
pub(super) fn text<K: Category>(key: &(impl Key + ?Sized)) -> Option<&[u8]> {
    key.text().filter(|_| is_text::<K>()).map(str::as_bytes)
}

#[inline(always)]
pub(super) fn prefetch_text<K: Category>(key: &(impl Key + ?Sized)) {
    if let Some(bytes) = text::<K>(key) {
        prefetch(bytes, 0);
        prefetch(bytes, bytes.len());
    }
}

/// Strings that were made in turn mostly lie in turn. The CPU is slow to notice that when it goes
/// from column to column.
#[inline(always)]
fn prefetch_later<V>(value: &V, bytes: &[u8]) {
    prefetch(std::slice::from_ref(value), 2048 / size_of::<V>().max(1));
    prefetch(bytes, 4096);
    if !is_short(bytes) {
        prefetch(bytes, 4096 + bytes.len());
    }
}

/// Leaves an integer as it is. What it makes of other keys only has to be the same each time.
struct Plain(u64);

impl Hasher for Plain {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (mut word, len) = ([0; 8], bytes.len().min(8));
        word[..len].copy_from_slice(&bytes[..len]);
        self.0 = self
            .0
            .wrapping_mul(31)
            .wrapping_add(u64::from_le_bytes(word));
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_too_large_for_the_cache_finds_its_keys() {
        let key = |number: usize| format!("{number:0width$}", width = number % 20);
        let index = Index::new((0..=MOST_CACHED).map(key).collect()).unwrap();
        let asked = Vec::from_iter((0..200).map(|at| (at % 7 > 0).then(|| key(1000 * at))));
        let mut numbers = [0; 200];
        index.find_all(|at| asked[at].iter(), &mut numbers);
        for (at, number) in numbers.into_iter().enumerate() {
            let present = if 1000 * at <= MOST_CACHED {
                1000 * at as u32
            } else {
                ABSENT
            };
            assert_eq!(number, if at % 7 > 0 { present } else { MISSING });
        }
    }
}
