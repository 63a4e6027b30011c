use super::buckets::{Spread, accumulate, bits, check_len, count, scatter};
use crate::simd::vectorize;
use crate::{Error, memory, parallel};

/// The most entries that are sorted in one piece, within a thread's own cache.
pub(super) const PIECE: usize = 1 << 14;
/// How far an entry may lie from its place once it is in its cell.
const REACH: usize = 5;

/// A key to sort by, and 64 bits that travel with it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Entry {
    key: i64,
    payload: u64,
}

impl Entry {
    /// An entry that sorts by an integer.
    #[inline]
    pub fn new(key: i64, payload: u64) -> Self {
        Self { key, payload }
    }

    /// An entry that sorts by a float other than NaN. The two zeros are equal.
    #[inline]
    pub fn by_value(value: f64, payload: u64) -> Self {
        Self::new(flip_negative((value + 0.0).to_bits() as i64), payload)
    }

    /// The key.
    #[inline]
    pub fn key(self) -> i64 {
        self.key
    }

    /// The float that [`Self::by_value`] was given.
    #[inline]
    pub fn value(self) -> f64 {
        f64::from_bits(flip_negative(self.key()) as u64)
    }

    /// What travels with the key.
    #[inline]
    pub fn payload(self) -> u64 {
        self.payload
    }
}

/// Turns the bits of a float into an integer with the same order, and back.
#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// `len` entries by rising key, sorted on threads if there are many. Equal keys keep their order.
///
/// `fill` writes the entries from some first one on, and may be asked for each more than once.
///
/// # Errors
///
/// [`Error::TooLarge`] if there is no memory for two copies, or there are 2^32 entries.
pub fn sorted(
    len: usize,
    fill: &(dyn Fn(usize, &mut [Entry]) + Sync),
) -> Result<Vec<Entry>, Error> {
    check_len::<Entry>(len)?;
    let blank = || {
        let mut entries = Vec::new();
        memory::write_rows(&mut entries, [len, 1], size_of::<Entry>(), |rows, out| {
            out.fill(rows.len(), Entry::default());
            Ok::<(), Error>(())
        })?;
        Ok::<_, Error>(entries)
    };
    let mut entries = blank()?;
    if len <= PIECE {
        fill(0, &mut entries);
        settle(&mut entries, &mut blank()?, &mut Buffers::default());
        return Ok(entries);
    }
    let buckets = Buckets::sample(len, fill);
    let spread = Spread::new(
        blank()?,
        (len / 2 + 1).min(1 << 16),
        buckets.len,
        &|first, cells, entries| {
            fill(first, entries);
            buckets.place(entries, cells);
        },
    );
    let mut rest = &mut entries[..];
    let tasks = spread.tasks(1).into_iter().map(|cells| {
        let out = rest.split_off_mut(..spread.before(cells.end) - spread.before(cells.start));
        (cells, out.expect("the cells add up to the input"))
    });
    parallel::map(tasks, |(cells, mut rest)| {
        let (mut spare, mut buffers) = (Vec::new(), Buffers::default());
        for cell in cells {
            let mut len = 0;
            for piece in spread.pieces(cell) {
                rest[len..len + piece.len()].copy_from_slice(piece);
                len += piece.len();
            }
            let bucket;
            (bucket, rest) = rest.split_at_mut(len);
            spare.resize(spare.len().max(len), Entry::default());
            settle(bucket, &mut spare[..len], &mut buffers);
        }
    });
    Ok(entries)
}

/// Buckets of about equal size, each made of narrow ranges of keys.
struct Buckets {
    bounds: [i64; 2],
    shift: u32,
    of_range: Vec<u16>,
    len: usize,
}

impl Buckets {
    fn sample(len: usize, fill: &dyn Fn(usize, &mut [Entry])) -> Self {
        const EACH: usize = 4;
        let buckets = (len / 2048).min(1024);
        let mut sample = vec![Entry::default(); EACH * buckets];
        let step = len / sample.len();
        for (index, entry) in sample.iter_mut().enumerate() {
            // An uneven step keeps clear of any period in the rows.
            fill(
                index * step + index * index % step,
                std::slice::from_mut(entry),
            );
        }
        let bounds = extremes(&sample);
        let span = bounds[1].abs_diff(bounds[0]);
        let shift = bits(span).saturating_sub(bits(len as u64 / 4).min(16));
        let (mut of_range, mut seen) = (vec![0; (span >> shift) as usize + 1], 0);
        sample
            .iter()
            .for_each(|entry| of_range[(entry.key.abs_diff(bounds[0]) >> shift) as usize] += 1);
        for slot in &mut of_range {
            // A range that fills a bucket shares it with no other.
            let size = *slot;
            (*slot, seen) = ((seen + size / 2) / EACH as u16, seen + size);
        }
        Self {
            bounds,
            shift,
            of_range,
            len: buckets + 1,
        }
    }

    fn place(&self, entries: &[Entry], cells: &mut [u32]) {
        let ([low, high], shift, of_range) = (self.bounds, self.shift, &self.of_range[..]);
        for (cell, entry) in cells.iter_mut().zip(entries) {
            *cell = of_range
                [(entry.key.max(low).min(high).wrapping_sub(low) as u64 >> shift) as usize]
                .into();
        }
    }
}

#[inline(always)]
fn extremes(entries: &[Entry]) -> [i64; 2] {
    entries
        .iter()
        .fold([i64::MAX, i64::MIN], |[low, high], entry| {
            [low.min(entry.key), high.max(entry.key)]
        })
}

#[derive(Default)]
struct Buffers {
    cells: Vec<u32>,
    next: Vec<u32>,
    keys: Vec<i64>,
}

/// Sorts `entries`, with `spare` as room for as many.
///
/// They go to cells of equal width, about one to a cell. A crowded cell is sorted in the same way,
/// and any other entry finds its place by comparing with its neighbours, without a branch.
fn settle(entries: &mut [Entry], spare: &mut [Entry], buffers: &mut Buffers) {
    let len = entries.len();
    if len <= 12 {
        let mut taken = [0u8; 12];
        for entry in &*entries {
            let place: usize = entries
                .iter()
                .map(|other| usize::from(other.key < entry.key))
                .sum();
            spare[place + usize::from(taken[place])] = *entry;
            taken[place] += 1;
        }
        return entries.copy_from_slice(spare);
    }
    let Buffers { cells, next, .. } = buffers;
    let [low, high] = vectorize(
        #[inline(always)]
        || extremes(entries),
    );
    if low == high {
        return;
    }
    let span = high.abs_diff(low);
    let shift = bits(span).saturating_sub(if len <= 4 * PIECE {
        bits(len as u64)
    } else {
        8
    });
    cells.resize(len, 0);
    vectorize(
        #[inline(always)]
        || {
            for (cell, entry) in cells.iter_mut().zip(&*entries) {
                *cell = (entry.key.wrapping_sub(low) as u64 >> shift) as u32;
            }
        },
    );
    next.clear();
    next.resize((span >> shift) as usize + 1, 0);
    count(cells, next);
    let crowded = accumulate(next, REACH as u32 + 1);
    scatter(entries, cells, next, spare);
    let mut settled = 0;
    for range in crowded {
        settled += range.len();
        settle(&mut spare[range.clone()], &mut entries[range], buffers);
    }
    if settled == len || shift == 0 {
        return entries.copy_from_slice(spare);
    }
    let Buffers {
        cells: places,
        keys,
        ..
    } = buffers;
    keys.resize(len + 2 * REACH, 0);
    places.resize(len, 0);
    vectorize(
        #[inline(always)]
        || {
            keys[..REACH].fill(i64::MIN);
            keys[REACH..]
                .iter_mut()
                .zip(&*spare)
                .for_each(|(key, entry)| *key = entry.key);
            keys[REACH + len..].fill(i64::MAX);
            move_past_neighbours(keys, places);
        },
    );
    for (&entry, &place) in spare.iter().zip(&*places) {
        entries[place as usize] = entry;
    }
}

/// Writes each key's place, given [`REACH`] more keys on either side.
#[inline(always)]
fn move_past_neighbours(keys: &[i64], places: &mut [u32]) {
    for (index, (place, near)) in places
        .iter_mut()
        .zip(keys.windows(2 * REACH + 1))
        .enumerate()
    {
        let (own, mut moved) = (near[REACH], index as i64);
        for step in 1..REACH + 1 {
            moved += i64::from(near[REACH + step] < own) - i64::from(near[REACH - step] > own);
        }
        *place = moved as u32;
    }
}
