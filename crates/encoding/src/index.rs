use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::ensure;
use crate::{Category, Error, Value};

/// The most categories in one column. The numbers above it are free to stand for other things.
pub(crate) const MOST_CATEGORIES: usize = 1 << 31;

/// Distinct keys, each numbered by its place in a list. No hash decides an order or is saved.
#[derive(Debug, Clone)]
pub(crate) struct Index<K> {
    keys: Vec<K>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self {
            keys: Vec::new(),
            numbers: HashTable::new(),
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

    #[inline(always)]
    pub fn get<V: Value<K>>(&self, key: &V::Key) -> Option<u32> {
        let found = |&number: &u32| V::borrow(&self.keys[number as usize]) == key;
        self.numbers.find(self.hasher.hash_one(key), found).copied()
    }
}

impl<K: Hash + Eq> Index<K> {
    /// The number of `key`, which `own` adds if it is new. `borrow` must not change a hash.
    #[inline(always)]
    pub fn intern<Q: Hash + Eq + ?Sized>(
        &mut self,
        key: &Q,
        borrow: impl Fn(&K) -> &Q,
        own: impl FnOnce() -> K,
    ) -> usize {
        let Self {
            keys,
            numbers,
            hasher,
        } = self;
        let hash = hasher.hash_one(key);
        if let Some(&number) = numbers.find(hash, |&number| borrow(&keys[number as usize]) == key) {
            return number as usize;
        }
        keys.push(own());
        numbers.insert_unique(hash, (keys.len() - 1) as u32, |&number| {
            hasher.hash_one(&keys[number as usize])
        });
        keys.len() - 1
    }
}

impl<K: Category> Index<K> {
    /// Numbers `keys` in their order, and refuses one that comes twice.
    pub fn new(keys: Vec<K>) -> Result<Self, Error> {
        check_count(keys.len())?;
        let (mut numbers, hasher) = (HashTable::with_capacity(keys.len()), RandomState::default());
        for (key, number) in keys.iter().zip(0..) {
            let hash = hasher.hash_one(key);
            let repeated = numbers
                .find(hash, |&other: &u32| keys[other as usize] == *key)
                .is_some();
            ensure!(!repeated, "the category {key:?} is listed twice");
            numbers.insert_unique(hash, number, |&other| {
                hasher.hash_one(&keys[other as usize])
            });
        }
        Ok(Self {
            keys,
            numbers,
            hasher,
        })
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
