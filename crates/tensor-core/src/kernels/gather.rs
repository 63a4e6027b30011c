//! Copying scattered rows into a batch.
//!
//! Scattered rows defeat the CPU's prefetcher, so a plain loop waits for memory at each. Both ways
//! here keep the loads of several rows in flight together.

use crate::Element;
use crate::memory::{PREFETCHED, Writer, look_ahead, prefetch, prefetch_start};
use crate::simd::vectorize;

/// Rows up to this many bytes are copied this many at once. Longer ones stream well alone.
const WIDE: usize = 16 << 10;
const TOGETHER: usize = 4;
/// Rows up to this many bytes end before the CPU has learnt to prefetch them.
const PAGE: usize = 4 << 10;

/// Writes `row(index)` for each of `indices`. Every row is `width` long.
#[inline]
pub fn gather_rows<'a, T: Element + 'a>(
    row: impl Fn(usize) -> &'a [T],
    width: usize,
    indices: &[usize],
    out: &mut Writer<'_, T>,
) {
    if width == 1 {
        out.map(indices, |&index| row(index)[0]);
        return;
    }
    let bytes = width * size_of::<T>();
    if bytes <= PREFETCHED {
        for row in look_ahead(indices.iter().map(|&index| row(index)), prefetch_start) {
            out.copy(row);
        }
        return;
    }
    let grouped = if bytes <= WIDE { indices.len() } else { 0 };
    let groups = indices[..grouped].as_chunks::<TOGETHER>().0;
    vectorize(
        #[inline(always)]
        || {
            for (number, group) in groups.iter().enumerate() {
                match groups.get(number + 1).filter(|_| bytes <= PAGE) {
                    Some(next) => {
                        let next = next.map(&row);
                        let warm = |start| next.iter().for_each(|row| prefetch(row, start));
                        out.interleave(group.map(&row), warm);
                    }
                    None => out.interleave(group.map(&row), |_| ()),
                }
            }
        },
    );
    for &index in &indices[groups.len() * TOGETHER..] {
        out.copy(row(index));
    }
}
