use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::ensure;
use crate::input::Key;
use crate::{Category, Error, Value};

/// The most categories in one column. The numbers above it are free to stand for other things.
pub(crate) const MOST_CATEGORIES: usize = 1 << 31;
/// The length in the print of a key that is not a short string.
const HASHED: u32 = u32::MAX;

/// Distinct keys, each numbered by its place in a list. No hash decides an order or is saved.
#[derive(Debug, Clone)]
pub(crate) struct Index<K> {
    keys: Vec<K>,
    entries: HashTable<Entry>,
    hasher: RandomState,
}

/// A key's print and number. The print of a string of up to 16 bytes is the whole string, so it
/// is found with no pointer followed and no `memcmp`. That of any other key is its hash.
#[derive(Debug, Clone, Copy)]
struct Entry {
    words: [u64; 2],
    len: u32,
    number: u32,
}

impl Entry {
    #[inline(always)]
    fn of<Q: Key + ?Sized>(key: &Q, hasher: &RandomState) -> Self {
        let (words, len) = match key.text().map(str::as_bytes) {
            Some(bytes) if bytes.len() <= 16 => (pack(bytes), bytes.len() as u32),
            _ => ([hasher.hash_one(key), 0], HASHED),
        };
        Self {
            words,
            len,
            number: 0,
        }
    }

    #[inline(always)]
    fn hash(&self, hasher: &RandomState) -> u64 {
        let [low, high] = self.words;
        if self.len == HASHED {
            low
        } else {
            hasher.hash_one((low, high.wrapping_add(self.len.into())))
        }
    }

    /// `same_key` is asked only if the prints agree and do not settle it.
    #[inline(always)]
    fn matches(&self, other: &Self, same_key: impl FnOnce(usize) -> bool) -> bool {
        let difference = (self.words[0] ^ other.words[0])
            | (self.words[1] ^ other.words[1])
            | u64::from(self.len ^ other.len);
        difference == 0 && (self.len != HASHED || same_key(other.number as usize))
    }
}

/// Up to 16 bytes in overlapping reads that cover them all, with no loop on their length.
#[inline(always)]
fn pack(bytes: &[u8]) -> [u64; 2] {
    let len = bytes.len();
    if len < 4 {
        let byte = |at: usize| u64::from(bytes.get(at).copied().unwrap_or(0));
        return [
            byte(0) | byte(len / 2) << 8 | byte(len.wrapping_sub(1)) << 16,
            0,
        ];
    }
    let word = |at: usize| {
        u64::from(u32::from_le_bytes(
            *bytes[at..].first_chunk().expect("four bytes are left"),
        ))
    };
    let inner = len / 8 * 4;
    [
        word(0) | word(inner) << 32,
        word(len - 4) | word(len - 4 - inner) << 32,
    ]
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self {
            keys: Vec::new(),
            entries: HashTable::new(),
            hasher: RandomState::default(),
        }
    }
}

impl<K> Index<K> {
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    pub fn into_keys(self) -> Vec<K> {
        self.keys
    }

    pub fn reserve(&mut self, more: usize) {
        self.keys.reserve(more);
        self.entries.reserve(more, |entry| entry.hash(&self.hasher));
    }

    #[inline(always)]
    pub fn get<V: Value<K>>(&self, key: &V::Key) -> Option<u32> {
        self.find(key, V::borrow).ok()
    }

    /// The number of `key`, which `own` adds if it is new. `borrow` must not change a hash.
    #[inline(always)]
    pub fn intern<Q: Key + ?Sized>(
        &mut self,
        key: &Q,
        borrow: impl Fn(&K) -> &Q,
        own: impl FnOnce() -> K,
    ) -> usize {
        self.find(key, borrow)
            .unwrap_or_else(|entry| self.push(entry, own())) as usize
    }

    /// The number of `key`, or the entry that it would have.
    #[inline(always)]
    fn find<Q: Key + ?Sized>(&self, key: &Q, borrow: impl Fn(&K) -> &Q) -> Result<u32, Entry> {
        let wanted = Entry::of(key, &self.hasher);
        let matches =
            |entry: &Entry| wanted.matches(entry, |number| borrow(&self.keys[number]) == key);
        self.entries
            .find(wanted.hash(&self.hasher), matches)
            .map(|entry| entry.number)
            .ok_or(wanted)
    }

    #[inline(never)]
    fn push(&mut self, entry: Entry, key: K) -> u32 {
        let number = self.keys.len() as u32;
        // Collisions cost mispredicted branches, and a small table can afford the room to avoid them.
        if self.keys.len() <= 1024 && self.entries.capacity() < 4 * self.keys.len() {
            self.reserve(7 * self.keys.len());
        }
        self.keys.push(key);
        self.entries.insert_unique(
            entry.hash(&self.hasher),
            Entry { number, ..entry },
            |entry| entry.hash(&self.hasher),
        );
        number
    }
}

impl<K: Category> Index<K> {
    /// Numbers `keys` in their order, and refuses one that comes twice.
    pub fn new(keys: Vec<K>) -> Result<Self, Error> {
        check_count(keys.len())?;
        let mut index = Self::default();
        index.reserve(keys.len());
        for key in keys {
            match index.find(&key, |key| key) {
                Ok(_) => {
                    return Err(Error::Invalid(format!(
                        "the category {key:?} is listed twice"
                    )));
                }
                Err(entry) => index.push(entry, key),
            };
        }
        Ok(index)
    }
}

pub(crate) fn check_count(categories: usize) -> Result<(), Error> {
    ensure!(
        categories <= MOST_CATEGORIES,
        "{categories} categories are too many: the limit is {MOST_CATEGORIES}"
    );
    Ok(())
}

impl<K: PartialEq> PartialEq for Index<K> {
    fn eq(&self, other: &Self) -> bool {
        self.keys == other.keys
    }
}

impl<K: Serialize> Serialize for Index<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.keys.serialize(serializer)
    }
}

impl<'de, K: Category + Deserialize<'de>> Deserialize<'de> for Index<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
