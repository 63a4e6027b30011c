use fearless_simd::{dispatch, f32x4, prelude::*};
use fearless_simd_macros::simd;

use crate::memory::prefetch;
use crate::simd::level;

/// The columns of a square with this `side`, 4 or 2. With 2, only the first two mean anything.
#[inline(always)]
pub(super) fn turn<V: Copy>(
    side: usize,
    line: impl Fn(usize) -> V,
    zip: impl Fn(V, V) -> (V, V),
) -> [V; 4] {
    if side == 2 {
        let (first, second) = zip(line(0), line(1));
        return [first, second, first, second];
    }
    let ((a, b), (c, d)) = (zip(line(0), line(2)), zip(line(1), line(3)));
    let ((first, second), (third, fourth)) = (zip(a, c), zip(b, d));
    [first, second, third, fourth]
}

/// An element that [`transpose`] can move.
pub trait Transpose: Copy {
    /// Writes four lines to the start of each row of `out`. The last row may end after them.
    #[inline]
    fn four_columns([a, b, c, d]: [&[Self]; 4], width: usize, out: &mut [Self]) {
        let values = a.iter().zip(b).zip(c).zip(d);
        for (row, (((&a, &b), &c), &d)) in out.chunks_mut(width).zip(values) {
            row[..4].copy_from_slice(&[a, b, c, d]);
        }
    }
}

impl Transpose for f32 {
    fn four_columns(lines: [&[Self]; 4], width: usize, out: &mut [Self]) {
        dispatch!(level(), simd => squares(simd, lines, width, out));
    }
}

#[simd]
fn squares<S: Simd>(simd: S, lines: [&[f32]; 4], width: usize, out: &mut [f32]) {
    let len = lines[0].len();
    let [a, b, c, d] = lines.map(|line| line.as_chunks::<4>().0);
    for (square, (((a, b), c), d)) in a.iter().zip(b).zip(c).zip(d).enumerate() {
        let rows = turn(
            4,
            #[inline(always)]
            |line| f32x4::load_array_ref(simd, [a, b, c, d][line]),
            #[inline(always)]
            |a, b| a.interleave(b),
        );
        let out = &mut out[4 * square * width..][..3 * width + 4];
        for (index, row) in rows.into_iter().enumerate() {
            row.store_slice(&mut out[index * width..][..4]);
        }
    }
    for row in len / 4 * 4..len {
        out[row * width..][..4].copy_from_slice(&lines.map(|line| line[row]));
    }
}

/// Writes `count` lines of one length as the columns of `out`, whose rows are `count` long. The
/// lines are about `stride` elements apart in memory.
pub fn transpose<'a, T: Transpose + 'a>(
    line: impl Fn(usize) -> &'a [T],
    count: usize,
    stride: usize,
    out: &mut [T],
) {
    if count < 4 {
        for index in 0..count {
            for (row, &value) in out.chunks_exact_mut(count).zip(line(index)) {
                row[index] = value;
            }
        }
        return;
    }
    for first in (0..count).step_by(4).map(|first| first.min(count - 4)) {
        let lines = [
            line(first),
            line(first + 1),
            line(first + 2),
            line(first + 3),
        ];
        // Short pieces of distant lines are too scattered for the hardware to see coming.
        for start in (0..lines[0].len().min(64)).step_by(64 / size_of::<T>()) {
            (8..12).for_each(|ahead| prefetch(lines[0], ahead * stride + start));
        }
        T::four_columns(lines, count, &mut out[first..]);
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(impl Transpose for $type {})*};
}

plain!(
    bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f64
);
#[cfg(feature = "half")]
plain!(half::f16, half::bf16);
