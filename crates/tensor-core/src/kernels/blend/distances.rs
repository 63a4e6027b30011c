//! The distances from a few leading rows to every row.
//!
//! Each row is first taken less a reference that is near the best ones, so that what tells
//! near-identical rows apart keeps its digits.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::kernels::math::Real;
use crate::memory::prefetch;

/// The lanes of the widest vector.
const ALIGNMENT: usize = 16;
/// The most bytes of a row that are summed at once: few enough for an `f32` sum, and for a hundred
/// rows in the second cache. It is no power of two, so rows do not compete for cache sets.
const STRETCH: usize = 3200;
/// Twelve sums and four operands fill the sixteen registers of AVX2.
const DOWN: usize = 4;
const ACROSS: usize = 3;

/// What a difference adds to a distance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Norm {
    /// Its square.
    Square,
    /// Its size.
    Absolute,
}

/// Rows of one length. Row 0 is `targets`, and the others are `columns`.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a, F> {
    /// The first row.
    pub targets: &'a [f64],
    /// The other rows.
    pub columns: &'a [&'a [F]],
    /// Values near those of the rows whose distances matter most.
    pub reference: &'a [F],
    /// The weight of each position.
    pub weights: Option<&'a [f64]>,
}

/// Running distances from each of the first `lead` rows to every later row.
#[derive(Debug, Clone)]
pub struct DistanceSums {
    norm: Norm,
    lead: usize,
    among_lead: bool,
    narrow: bool,
    /// For each four rows, their sums with each leading row, and last with themselves.
    totals: Vec<[f64; DOWN]>,
    packed: Vec<f64>,
}

impl DistanceSums {
    /// Without `among_lead`, the distances between two leading rows are left out. If `narrow`,
    /// `f32` rows are summed in `f32` a few hundred values at a time.
    pub fn new(norm: Norm, [rows, lead]: [usize; 2], among_lead: bool, narrow: bool) -> Self {
        assert!((1..=rows).contains(&lead));
        Self {
            norm,
            lead,
            among_lead,
            narrow,
            totals: vec![[0.0; DOWN]; rows.div_ceil(DOWN) * stride(lead)],
            packed: Vec::new(),
        }
    }

    /// The distance from a leading row to a later one. Equal rows are at exactly 0, and rounding
    /// can leave others just below it.
    #[inline]
    pub fn between(&self, leading: usize, later: usize) -> f64 {
        let (stride, own) = (stride(self.lead), stride(self.lead) - 1);
        let total = |row: usize, with: usize| self.totals[row / DOWN * stride + with][row % DOWN];
        match self.norm {
            Norm::Absolute => total(later, leading),
            Norm::Square => total(leading, own) + total(later, own) - 2.0 * total(later, leading),
        }
    }

    /// Adds sums of the same shape, over other positions.
    pub fn merge(&mut self, other: &Self) {
        for (total, other) in self
            .totals
            .as_flattened_mut()
            .iter_mut()
            .zip(other.totals.as_flattened())
        {
            *total += other;
        }
    }

    /// Frees the working memory.
    pub fn shrink(&mut self) {
        self.packed = Vec::new();
    }
}

/// The totals that each four rows have.
#[inline(always)]
fn stride(lead: usize) -> usize {
    lead.next_multiple_of(ACROSS) + 1
}

#[inline(always)]
pub(super) fn add<S: Simd, F: Real>(simd: S, sums: &mut DistanceSums, rows: Rows<'_, F>) {
    if const { size_of::<F>() == 4 } && sums.narrow {
        add_in::<S, F, f32>(simd, sums, rows);
    } else {
        add_in::<S, F, f64>(simd, sums, rows);
    }
}

#[simd]
fn add_in<S: Simd, F: Real, Sum: Real>(simd: S, sums: &mut DistanceSums, rows: Rows<'_, F>) {
    let (len, count, lead) = (rows.targets.len(), rows.columns.len() + 1, sums.lead);
    assert_eq!(sums.totals.len(), count.div_ceil(DOWN) * stride(lead));
    let stretches = (len * size_of::<Sum>()).div_ceil(STRETCH).max(1);
    let width = len.div_ceil(stretches).max(1).next_multiple_of(ALIGNMENT);
    // The leading rows stay packed. The others pass through the room after them.
    let spare = lead.next_multiple_of(DOWN);
    let needed = ((spare + DOWN + 1) * width + ALIGNMENT) * size_of::<Sum>() / size_of::<f64>();
    sums.packed.resize(needed.max(sums.packed.len()), 0.0);
    let packed: &mut [Sum] = bytemuck::cast_slice_mut(&mut sums.packed);
    let aligned = packed.as_ptr().align_offset(64).min(ALIGNMENT);
    let (factors, packed) = packed[aligned..].split_at_mut(width);

    for start in (0..len).step_by(width) {
        let range = start..len.min(start + width);
        let factors = rows.weights.map(|weights| {
            for (factor, &weight) in factors.iter_mut().zip(&weights[range.clone()]) {
                let root = if sums.norm == Norm::Square {
                    weight.sqrt()
                } else {
                    weight
                };
                *factor = Sum::from_f64(root);
            }
            &*factors
        });
        for (top, totals) in (0..count)
            .step_by(DOWN)
            .zip(sums.totals.chunks_exact_mut(stride(lead)))
        {
            let (bottom, at) = (count.min(top + DOWN), top.min(spare));
            for (row, out) in (top..bottom).zip(packed[at * width..].chunks_exact_mut(width)) {
                pack(out, rows, row, range.clone(), factors);
            }
            // A tile that overhangs repeats the last row, and those sums are never read.
            let row = |index: usize| &packed[index * width..][..width];
            let down = std::array::from_fn(|i| row(at + i.min(bottom - top - 1)));
            let (tiles, own) = totals.as_chunks_mut::<ACROSS>();
            if sums.norm == Norm::Square {
                for (total, square) in own[0].iter_mut().zip(squares(simd, down)) {
                    *total += square.to_f64();
                }
            }
            let right = if bottom > lead || sums.among_lead {
                lead.min(bottom)
            } else {
                0
            };
            // Each of the first tiles fetches one of the next rows, which hides the wait for memory.
            let (next, ahead) = if bottom < count {
                (bottom - 1, start)
            } else {
                (0, range.end)
            };
            for (index, totals) in tiles[..right.div_ceil(ACROSS)].iter_mut().enumerate() {
                let next = rows.columns.get(next + index.min(DOWN - 1));
                let next = (next.copied().unwrap_or(rows.reference), ahead);
                let across = std::array::from_fn(|j| row((index * ACROSS + j).min(right - 1)));
                match sums.norm {
                    Norm::Square => tile::<S, F, Sum, true>(simd, totals, down, across, next),
                    Norm::Absolute => tile::<S, F, Sum, false>(simd, totals, down, across, next),
                }
            }
        }
    }
}

/// Writes a row less the reference, times the factors, and then zeros.
#[inline(always)]
fn pack<F: Real, Sum: Real>(
    out: &mut [Sum],
    rows: Rows<'_, F>,
    row: usize,
    range: Range<usize>,
    factors: Option<&[Sum]>,
) {
    let (out, padding) = out.split_at_mut(range.len());
    if !padding.is_empty() {
        padding.fill(Sum::ZERO);
    }
    let reference = &rows.reference[range.clone()];
    if row == 0 {
        for ((out, reference), target) in out.iter_mut().zip(reference).zip(&rows.targets[range]) {
            *out = Sum::from_f64(target - reference.to_f64());
        }
    } else {
        let less = |value: F, reference: F| {
            Sum::from_f64(value.to_f64()) - Sum::from_f64(reference.to_f64())
        };
        let (outs, last_outs) = out.as_chunks_mut::<ALIGNMENT>();
        let (values, last_values) = rows.columns[row - 1][range].as_chunks::<ALIGNMENT>();
        let (references, last_references) = reference.as_chunks::<ALIGNMENT>();
        for ((out, &values), &references) in outs.iter_mut().zip(values).zip(references) {
            let mut differences = [Sum::ZERO; ALIGNMENT];
            for lane in 0..ALIGNMENT {
                differences[lane] = less(values[lane], references[lane]);
            }
            *out = differences;
        }
        for ((out, &value), &reference) in
            last_outs.iter_mut().zip(last_values).zip(last_references)
        {
            *out = less(value, reference);
        }
    }
    for (out, &factor) in out.iter_mut().zip(factors.unwrap_or(&[])) {
        *out *= factor;
    }
}

/// Each row's product with itself, added up in the order of [`tile`].
#[inline(always)]
fn squares<S: Simd, F: Real>(simd: S, rows: [&[F]; DOWN]) -> [F; DOWN] {
    let mut sums = [F::Native::<S>::splat(simd, F::ZERO); DOWN];
    let [a, b, c, d] = rows.map(|row| row.chunks_exact(F::Native::<S>::LEN));
    for (((a, b), c), d) in a.zip(b).zip(c).zip(d) {
        for (sum, values) in sums.iter_mut().zip([a, b, c, d]) {
            let values = F::Native::<S>::from_slice(simd, values);
            *sum = values.mul_add(values, *sum);
        }
    }
    let mut totals = [F::ZERO; DOWN];
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = sum.reduce_sum();
    }
    totals
}

/// Adds up each pair's products, or else its absolute differences, and fetches `next` from `ahead`
/// on. Inlined, it would lose a register to its caller.
#[inline(never)]
#[simd]
fn tile<S: Simd, Given, F: Real, const PRODUCTS: bool>(
    simd: S,
    totals: &mut [[f64; DOWN]; ACROSS],
    down: [&[F]; DOWN],
    across: [&[F]; ACROSS],
    (next, mut ahead): (&[Given], usize),
) {
    let zero = F::Native::<S>::splat(simd, F::ZERO);
    let lanes = F::Native::<S>::LEN;
    let mut sums = [[zero; ACROSS]; DOWN];
    let [a, b, c, d] = down.map(|row| row.chunks_exact(lanes));
    let [x, y, z] = across.map(|row| row.chunks_exact(lanes));
    for ((((((a, b), c), d), x), y), z) in a.zip(b).zip(c).zip(d).zip(x).zip(y).zip(z) {
        prefetch(next, ahead);
        ahead += lanes;
        let mut across = [zero; ACROSS];
        for (vector, values) in across.iter_mut().zip([x, y, z]) {
            *vector = SimdBase::from_slice(simd, values);
        }
        for (sums, values) in sums.iter_mut().zip([a, b, c, d]) {
            let down = F::Native::<S>::from_slice(simd, values);
            for (sum, across) in sums.iter_mut().zip(across) {
                *sum = if PRODUCTS {
                    down.mul_add(across, *sum)
                } else {
                    *sum + (down - across).abs()
                };
            }
        }
    }
    for (j, totals) in totals.iter_mut().enumerate() {
        for (total, sums) in totals.iter_mut().zip(&sums) {
            *total += sums[j].reduce_sum().to_f64();
        }
    }
}
