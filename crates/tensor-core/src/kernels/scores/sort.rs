use super::buckets::{Buckets, PART, Spread, check_len, extremes, scatter, span};
use crate::{Error, memory, parallel};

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
pub(super) fn flip_negative(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// Sorts entries by rising key, on threads if there are many. Equal keys end in an order that
/// depends on the input alone.
///
/// # Errors
///
/// [`Error::TooLarge`] if there is no memory for a second copy, or there are 2^32 entries.
pub fn sort(entries: &mut [Entry]) -> Result<(), Error> {
    let len = entries.len();
    check_len::<Entry>(len)?;
    if len <= PART {
        descend(entries, &mut vec![Entry::default(); len], false);
        return Ok(());
    }
    let bounds = parallel::map(entries.chunks(PART), |part| {
        extremes(part.iter().map(|entry| entry.key()))
    });
    let buckets = Buckets::new(extremes(bounds.into_iter().flatten()), 1024);
    let mut items = Vec::new();
    memory::write_rows(&mut items, [len, 1], size_of::<Entry>(), |rows, out| {
        out.fill(rows.len(), Entry::default());
        Ok::<(), Error>(())
    })?;
    let spread = Spread::new(items, |range, out| spread(&entries[range], buckets, out));
    let mut rest = entries;
    let tasks = spread.tasks(1).into_iter().map(|cells| {
        let out = rest.split_off_mut(..spread.sizes[cells.clone()].iter().sum());
        (cells, out.expect("the cells add up to the input"))
    });
    parallel::map(tasks, |(cells, mut rest)| {
        let mut spare = Vec::new();
        for cell in cells {
            let out;
            (out, rest) = rest.split_at_mut(spread.sizes[cell]);
            spare.resize(out.len(), Entry::default());
            spread.gather(cell, out);
            descend(out, &mut spare, false);
        }
    });
    Ok(())
}

fn spread(entries: &[Entry], buckets: Buckets, out: &mut [Entry]) -> Vec<u32> {
    let cells: Vec<u16> = entries
        .iter()
        .map(move |entry| buckets.of(entry.key))
        .collect();
    scatter(entries, |entry| entry, &cells, buckets.len, out)
}

/// Sorts `entries`, and leaves the result in `spare` if `moved`.
fn descend(entries: &mut [Entry], spare: &mut [Entry], moved: bool) {
    if entries.len() <= 16 {
        // Counting each entry's place has none of the branches that make small sorts slow.
        let mut taken = [0u8; 16];
        for entry in &*entries {
            let place: usize = entries
                .iter()
                .map(|other| usize::from(other.key < entry.key))
                .sum();
            spare[place + usize::from(taken[place])] = *entry;
            taken[place] += 1;
        }
        if !moved {
            entries.copy_from_slice(spare);
        }
        return;
    }
    let buckets = Buckets::new(
        extremes(entries.iter().map(|entry| entry.key)),
        (entries.len() / 4).min(2048),
    );
    if buckets.len > 1 {
        let ends = spread(entries, buckets, spare);
        for range in (0..buckets.len)
            .map(|cell| span(&ends, cell))
            .filter(|range| !range.is_empty())
        {
            descend(&mut spare[range.clone()], &mut entries[range], !moved);
        }
    } else if moved {
        spare.copy_from_slice(entries);
    }
}
