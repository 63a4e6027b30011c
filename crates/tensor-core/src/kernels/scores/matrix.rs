//! Rows of scores in either order, and the walk that gives each row a lane of its own.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::reals::{Ints, Vector};
use super::transpose::turn;
use super::{RealBuffer, Reals};
use crate::kernels::math::{Lanes, Real};
use crate::memory::prefetch;

/// A score for each row and class.
#[derive(Debug, Clone, Copy)]
pub struct Matrix<'a> {
    pub(super) values: Reals<'a>,
    pub(super) shape: Shape,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    pub rows: usize,
    pub classes: usize,
    /// From one row to the next, and from one class to the next. One of them is 1.
    strides: [usize; 2],
}

impl Shape {
    #[inline(always)]
    pub fn is_by_rows(self) -> bool {
        self.strides[1] == 1
    }

    #[inline(always)]
    pub fn index(self, row: usize, class: usize) -> usize {
        row * self.strides[0] + class * self.strides[1]
    }
}

impl<'a> Matrix<'a> {
    /// One row after another.
    #[inline]
    pub fn by_rows(values: Reals<'a>, [rows, classes]: [usize; 2]) -> Self {
        assert!(values.len() == rows * classes && (1..1 << 31).contains(&classes));
        let strides = [classes, 1];
        Self {
            values,
            shape: Shape {
                rows,
                classes,
                strides,
            },
        }
    }

    /// One class after another, each `stride` after the last.
    pub fn by_classes(values: Reals<'a>, [rows, classes]: [usize; 2], stride: usize) -> Self {
        assert!((2..1 << 31).contains(&classes) && stride >= rows.max(2));
        assert!(values.len() >= (classes - 1) * stride + rows);
        let strides = [1, stride];
        Self {
            values,
            shape: Shape {
                rows,
                classes,
                strides,
            },
        }
    }

    /// The scores, if they lie one row after another.
    #[inline]
    pub fn as_rows(self) -> Option<Reals<'a>> {
        self.shape.is_by_rows().then_some(self.values)
    }

    /// One score.
    #[inline(always)]
    pub fn at(self, row: usize, class: usize) -> f64 {
        self.values.at(self.shape.index(row, class))
    }

    /// The score of one class in each row, or of class 0 where that is negative.
    pub fn pick(self, classes: &[i32]) -> Vec<f64> {
        let shape = self.shape;
        let indices = classes
            .iter()
            .enumerate()
            .map(move |(row, &class)| shape.index(row, class.max(0) as usize));
        match self.values {
            Reals::F32(values) => indices.map(|index| values[index].into()).collect(),
            Reals::F64(values) => indices.map(|index| values[index]).collect(),
        }
    }

    /// Copies at least four classes, or all, of scores that lie row by row, and gives each class's
    /// scores as a slice.
    pub fn columns<'b>(
        self,
        classes: Range<usize>,
        buffer: &'b mut RealBuffer,
    ) -> impl Iterator<Item = Reals<'b>> + use<'b> {
        let shape = Shape {
            classes: classes.len(),
            ..self.shape
        };
        assert!(
            shape.is_by_rows()
                && classes.end <= self.shape.classes
                && shape.classes >= self.shape.classes.clamp(2, 4)
        );
        // Whole vectors fit each column, and no two columns compete for the same lines of the cache.
        let stride = shape.rows.next_multiple_of(MOST_LANES) | MOST_LANES;
        let values = self.values.slice(classes.start..self.values.len());
        let all = on_reals!(values, |simd, values| columns(
            simd, values, shape, stride, buffer
        ));
        (0..shape.classes).map(move |class| all.slice(class * stride..class * stride + shape.rows))
    }

    /// As [`Reals::round`].
    #[inline]
    pub fn round(self, value: f64) -> f64 {
        self.values.round(value)
    }
}

#[simd]
fn columns<'b, S: Simd, F: Real>(
    simd: S,
    values: &[F],
    shape: Shape,
    stride: usize,
    buffer: &'b mut RealBuffer,
) -> Reals<'b> {
    let out = F::buffer(buffer);
    out.resize(out.len().max(shape.classes * stride), F::ZERO);
    let out = &mut out[..];
    fold_rows(
        simd,
        values,
        shape,
        #[inline(always)]
        |first| first,
        #[inline(always)]
        |first, class, x: Vector<F, S>| {
            x.store_slice(&mut out[class * stride + *first..][..Vector::<F, S>::LEN])
        },
        #[inline(always)]
        |_, _| {},
    );
    F::as_reals(out)
}

/// The most lanes in a vector of floats.
pub(super) const MOST_LANES: usize = 16;

/// Folds each row's scores from class 0 up, a vector of rows at a time.
///
/// `start` and `finish` get the number of the vector's first row. Lanes past the last row repeat it.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "adapters that are not inlined spill the vectors"
)]
pub(super) fn fold_rows<S: Simd, V: Lanes<S>, T: Copy>(
    simd: S,
    values: &[V::Element],
    shape: Shape,
    start: impl Fn(usize) -> T,
    mut step: impl FnMut(&mut T, usize, V),
    mut finish: impl FnMut(usize, T),
) {
    let Shape { rows, classes, .. } = shape;
    let whole = rows / V::LEN * V::LEN;
    if shape.is_by_rows() {
        let (side, stride) = (V::Block::LEN, shape.strides[0]);
        let ahead = (V::LEN * stride).max(2048 / size_of::<V::Element>());
        // Each use is a loop of its own, with nothing to decide for each vector of rows.
        macro_rules! tiles {
            ($len:expr, |$tile:ident, $state:ident| $body:block) => {{
                let (mut first, mut rest) = (0, values);
                while first < whole {
                    let ($tile, mut $state) = (&rest[..$len], start(first));
                    $body
                    finish(first, $state);
                    (first, rest) = (first + V::LEN, rest.get(V::LEN * stride..).unwrap_or_default());
                }
            }};
        }
        match classes {
            _ if whole == 0 => {}
            2 => tiles!(2 * V::LEN, |tile, state| {
                prefetch(tile, ahead);
                let (a, b) = V::from_slice(simd, &tile[..V::LEN])
                    .deinterleave(V::from_slice(simd, &tile[V::LEN..]));
                step(&mut state, 0, a);
                step(&mut state, 1, b);
            }),
            3 => tiles!(3 * V::LEN, |tile, state| {
                for class in 0..3 {
                    step(
                        &mut state,
                        class,
                        V::from_fn(
                            simd,
                            #[inline(always)]
                            |lane| tile[3 * lane + class],
                        ),
                    );
                }
            }),
            _ => {
                // Narrow numbers cannot overflow, which lets the checks of the lines be made once.
                let (classes, stride) = (classes as u32 as usize, stride as u32 as usize);
                assert!(classes >= side);
                tiles!((V::LEN - 1) * stride + classes, |tile, state| {
                    let mut lines = [&tile[..classes]; MOST_LANES];
                    for lane in 0..V::LEN {
                        lines[lane] = &tile[lane * stride..lane * stride + classes];
                    }
                    let mut class = 0;
                    while class + side <= classes {
                        for line in 0..V::LEN / 4 {
                            prefetch(tile, ahead + class * V::LEN + line * 4 * side);
                        }
                        let columns: [V; 4] = side_by_side(simd, &lines, class);
                        for offset in 0..side {
                            step(&mut state, class + offset, columns[offset]);
                        }
                        class += side;
                    }
                    if class < classes {
                        let columns: [V; 4] = side_by_side(simd, &lines, classes - side);
                        for offset in 1..side {
                            if classes - side + offset >= class {
                                step(&mut state, classes - side + offset, columns[offset]);
                            }
                        }
                    }
                })
            }
        }
    } else {
        let mut states = Vec::with_capacity(rows / V::LEN);
        for vector in 0..rows / V::LEN {
            states.push(start(vector * V::LEN));
        }
        let (stride, mut class) = (shape.strides[1], 0);
        // Memory is read along the classes' own runs, a few at once to spare the states' traffic.
        macro_rules! runs {
            ($($offset:literal)*) => {
                let runs = [$(&values[(class + $offset) * stride..][..whole]),*];
                for (vector, kept) in states.iter_mut().enumerate() {
                    let mut state = *kept;
                    $(
                        let lanes = &runs[$offset][vector * V::LEN..][..V::LEN];
                        prefetch(lanes, 8 * stride);
                        step(&mut state, class + $offset, V::from_slice(simd, lanes));
                    )*
                    *kept = state;
                }
                class += runs.len();
            };
        }
        while class + 4 <= classes {
            runs!(0 1 2 3);
        }
        while class < classes {
            runs!(0);
        }
        for (vector, &state) in states.iter().enumerate() {
            finish(vector * V::LEN, state);
        }
    }
    if whole < rows {
        let mut state = start(whole);
        for class in 0..classes {
            let column = V::from_fn(
                simd,
                #[inline(always)]
                |lane| values[shape.index((whole + lane).min(rows - 1), class)],
            );
            step(&mut state, class, column);
        }
        finish(whole, state);
    }
}

/// The columns from `first` on of one line a lane: as many as 128 bits hold.
#[inline(always)]
fn side_by_side<S: Simd, V: Lanes<S>>(
    simd: S,
    lines: &[&[V::Element]; MOST_LANES],
    first: usize,
) -> [V; 4] {
    let side = V::Block::LEN;
    // Each 128 bits of four vectors hold one square, and all squares are turned at once.
    let stack = {
        #[inline(always)]
        |line: usize| {
            let mut lanes = [V::Element::default(); MOST_LANES];
            for square in 0..V::LEN / side {
                let part =
                    V::Block::from_slice(simd, &lines[square * side + line][first..first + side]);
                part.store_slice(&mut lanes[square * side..][..side]);
            }
            V::from_slice(simd, &lanes[..V::LEN])
        }
    };
    turn(
        side,
        stack,
        #[inline(always)]
        |a: V, b: V| (zip_squares::<S, V, 0>(a, b), zip_squares::<S, V, 1>(a, b)),
    )
}

/// Interleaves the lower or upper `HALF` of each 128 bits. The indices are constants, so this
/// compiles to one instruction.
#[inline(always)]
fn zip_squares<S: Simd, V: Lanes<S>, const HALF: usize>(a: V, b: V) -> V {
    let (simd, size) = (a.token(), size_of::<V::Element>());
    let bytes = V::ByteVector::from_fn(
        simd,
        #[inline(always)]
        |byte| (8 * HALF + byte % 16 / (2 * size) * size + byte % size) as u8,
    );
    let is_even = V::Mask::from_vector(Ints::<S, V>::from_fn(
        simd,
        #[inline(always)]
        |lane| (lane as i32 % 2 - 1).into(),
    ));
    is_even.select(
        a.swizzle_dyn_within_blocks(bytes),
        b.swizzle_dyn_within_blocks(bytes),
    )
}

/// Writes the lanes to `out` from `first` on, as far as it reaches.
#[inline(always)]
pub(super) fn store<S: Simd, V: SimdBase<S>, T>(
    lanes: V,
    out: &mut [T],
    first: usize,
    convert: impl Fn(V::Element) -> T,
) {
    match out[first..].get_mut(..V::LEN) {
        Some(out) => (0..V::LEN).for_each(
            #[inline(always)]
            |lane| out[lane] = convert(lanes[lane]),
        ),
        None => {
            let mut all = [V::Element::default(); MOST_LANES];
            lanes.store_slice(&mut all[..V::LEN]);
            out[first..]
                .iter_mut()
                .zip(&all)
                .for_each(|(out, &lane)| *out = convert(lane));
        }
    }
}

/// The vector that starts at `values[first]`, in which lanes past the end repeat the last value.
#[inline(always)]
pub(super) fn load_as<S: Simd, V: SimdBase<S>, T: Copy>(
    simd: S,
    values: &[T],
    first: usize,
    convert: impl Fn(T) -> V::Element,
) -> V {
    #[cold]
    #[inline(never)]
    fn padded<T: Copy>(values: &[T]) -> [T; MOST_LANES] {
        std::array::from_fn(|lane| values[lane.min(values.len() - 1)])
    }
    let last;
    let lanes = match values[first..].get(..V::LEN) {
        Some(lanes) => lanes,
        None => {
            last = padded(&values[first..]);
            &last[..V::LEN]
        }
    };
    V::from_fn(
        simd,
        #[inline(always)]
        |lane| convert(lanes[lane]),
    )
}
