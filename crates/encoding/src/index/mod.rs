//! Finding the number of a category.

mod find;
mod front;
mod order;
mod print;
mod slots;
mod table;

use std::hash::BuildHasher;
use std::sync::OnceLock;

use batchwise_tensor_core::memory::{self, prefetch};
use foldhash::quality::RandomState;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::ensure;
use crate::input::is_text;
use crate::{Category, Error};
use find::{AHEAD, Wanted, prefetch_text, text};
use front::Front;
use print::{Print, Seeds};
use slots::Slots;
pub(crate) use table::find_column;

/// The most categories in one column. The numbers above it are free to stand for other things.
pub(crate) const MOST_CATEGORIES: usize = 1 << 31;
/// The number of a missing value.
pub(crate) const MISSING: u32 = u32::MAX;
/// The number of a value that an index lacks.
pub(crate) const ABSENT: u32 = u32::MAX - 1;

/// Distinct keys, each numbered by its place in a list. No hash decides an order or is saved.
///
/// Unlike a general hash map, it settles nearly every lookup with no branch that is hard to
/// predict, it can fetch ahead, and it is renumbered without hashing again.
#[derive(Debug, Clone)]
pub(crate) struct Index<K> {
    keys: Vec<K>,
    /// One for each key, if they are strings.
    prints: Vec<Print>,
    slots: Slots,
    /// The number of keys at which the slots are made anew.
    room: usize,
    /// For strings, whether no class of lengths has most of them. For other keys, whether they are
    /// hashed: until two want one slot, as the integers of a range never do, each is its own hash.
    is_mixed: bool,
    /// The number of strings in each class of lengths.
    classes: [usize; 4],
    /// Made when many strings are first looked up, and dropped when the keys change. In a box, it
    /// lets the compiler see that lookups change no other field.
    front: Box<OnceLock<Option<Front>>>,
    hasher: RandomState,
    seeds: Seeds,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self {
            keys: Vec::new(),
            prints: Vec::new(),
            slots: Slots::default(),
            room: 0,
            is_mixed: false,
            classes: [0; 4],
            front: Box::default(),
            seeds: [0u8, 1].map(|which| hasher.hash_one(which)),
            hasher,
        }
    }
}

impl<K> Index<K> {
    pub fn keys(&self) -> &[K] {
        &self.keys
    }
}

impl<K: Category> Index<K> {
    /// Numbers `keys` in their order, and refuses one that comes twice.
    pub fn new(keys: Vec<K>) -> Result<Self, Error> {
        check_count(keys.len())?;
        let mut index = Self::default();
        if !keys.is_empty() {
            index.grow(keys.len());
            index.slots = Slots::new(keys.len());
        }
        let mut keys = keys.into_iter();
        while keys.len() > 0 {
            index.fetch(keys.as_slice().iter());
            for key in keys.by_ref().take(AHEAD) {
                let wanted = index.wanted::<_, true>(&key, index.is_mixed);
                ensure!(
                    index.probe::<K>(&key, wanted) == ABSENT,
                    "the category {key:?} is listed twice"
                );
                index.push(key, wanted);
            }
        }
        Ok(index)
    }

    /// The numbers from the least key's to the greatest's.
    pub fn rising(&self) -> Vec<u32> {
        order::rising(&self.keys)
    }

    /// Gives number `i` to the key that had `order[i]`. The result is the new number of each old one.
    pub fn reorder(&mut self, order: &[u32]) -> Vec<u32> {
        if order.is_sorted() {
            return order.to_vec();
        }
        let mut ranks = vec![0; order.len()];
        for (&old, new) in order.iter().zip(0..) {
            ranks[old as usize] = new;
        }
        self.front.take();
        self.slots.renumber(&ranks);
        if is_text::<K>() {
            self.prints = gather(&self.prints, order, |_| ());
        }
        // Moved strings would lie scattered over the heap, and take several times as long to free.
        self.keys = gather(&self.keys, order, |key| prefetch_text::<K>(key));
        ranks
    }

    /// Whether each key is in the first slot for its hash.
    #[inline(always)]
    fn is_direct(&self) -> bool {
        !is_text::<K>() && !self.is_mixed
    }

    #[inline(never)]
    fn push(&mut self, key: K, wanted: Wanted) -> u32 {
        let number = self.keys.len();
        if let Some(bytes) = text::<K>(&key) {
            self.front.take();
            self.classes[print::class(bytes)] += 1;
            self.is_mixed = self.classes.iter().all(|&count| 5 * count <= 4 * number);
        }
        let is_full = number == self.room;
        if is_full {
            self.grow((2 * number).max(16));
        }
        self.keys.push(key);
        self.prints.extend(wanted.print);
        if is_full && !is_text::<K>() {
            self.is_mixed = false;
        }
        if is_full || self.is_direct() && !self.slots.is_free(wanted.hash) {
            self.place_all();
        } else {
            self.slots.insert(wanted.hash, number);
        }
        number as u32
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        self.room = room;
        enlarge(&mut self.keys, room);
        enlarge(&mut self.prints, if is_text::<K>() { room } else { 0 });
    }

    #[cold]
    fn place_all(&mut self) {
        self.slots = Slots::default();
        let mut slots = Slots::new(self.room);
        let hash = |number: usize| match self.prints.get(number) {
            Some(print) => print.hash(self.seeds) as u32,
            None => self
                .keys
                .get(number)
                .map_or(0, |key| self.wanted::<_, true>(key, self.is_mixed).hash),
        };
        for number in 0..self.keys.len() {
            slots.prefetch(hash(number + 16));
            if self.is_direct() && !slots.is_free(hash(number)) {
                drop(slots);
                self.is_mixed = true;
                return self.place_all();
            }
            slots.insert(hash(number), number);
        }
        self.slots = slots;
    }
}

/// An empty `Vec` with room for `len`, on huge pages if it is large. If those are refused, it
/// grows as any other does.
pub(crate) fn roomy<T>(len: usize) -> Vec<T> {
    memory::with_capacity(&[len]).unwrap_or_default()
}

fn enlarge<T>(values: &mut Vec<T>, room: usize) {
    let mut larger = roomy(room);
    larger.append(values);
    *values = larger;
}

/// Copies of `values` in `order`. `ask` may fetch what a value points to, ahead of its turn.
fn gather<T: Clone>(values: &[T], order: &[u32], ask: impl Fn(&T)) -> Vec<T> {
    let mut gathered = roomy(order.len());
    let old = |new: usize| order[new.min(order.len() - 1)] as usize;
    gathered.extend((0..order.len()).map(|new| {
        prefetch(values, old(new + 24));
        ask(&values[old(new + 12)]);
        values[old(new)].clone()
    }));
    gathered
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
