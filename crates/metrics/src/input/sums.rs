use batchwise_tensor_core::memory::prefetch;

/// Separate totals in a sum, fixed so that it is the same on every CPU.
const LANES: usize = 8;

/// The weighted sums of `terms` of each pair of values. Call it inside `vectorize`.
#[inline(always)]
pub(crate) fn sums<A: Copy, B: Copy, const N: usize>(
    left: &[A],
    right: &[B],
    weights: Option<&[f64]>,
    terms: impl Fn(A, B) -> [f64; N],
) -> [f64; N] {
    let mut totals = [[0.0; LANES]; N];
    let whole = left.len() / LANES * LANES;
    let chunks = left
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(right.as_chunks::<LANES>().0);
    // A row with no weight may hold anything, NaN too.
    let weigh = |term: f64, weight: f64| if weight > 0.0 { term * weight } else { 0.0 };
    match weights {
        None => {
            for (left, right) in chunks {
                prefetch(left, 2048 / size_of::<A>());
                prefetch(right, 2048 / size_of::<B>());
                for lane in 0..LANES {
                    let terms = terms(left[lane], right[lane]);
                    (0..N).for_each(|sum| totals[sum][lane] += terms[sum]);
                }
            }
        }
        Some(weights) => {
            for ((left, right), weights) in chunks.zip(weights.as_chunks::<LANES>().0) {
                prefetch(left, 2048 / size_of::<A>());
                prefetch(right, 2048 / size_of::<B>());
                for lane in 0..LANES {
                    let terms = terms(left[lane], right[lane]);
                    (0..N).for_each(|sum| totals[sum][lane] += weigh(terms[sum], weights[lane]));
                }
            }
        }
    }
    // Hidden from the optimiser, which would otherwise shape the loops above after this one.
    let mut sums = std::hint::black_box(totals).map(|lanes| lanes.iter().sum::<f64>());
    for index in whole..left.len() {
        let terms = terms(left[index], right[index]);
        (0..N).for_each(|sum| {
            sums[sum] += weigh(terms[sum], weights.map_or(1.0, |weights| weights[index]))
        });
    }
    sums
}

/// Calls `visit` with the index of each value that passes `test`, with no branch for each that does
/// not. Call it inside `vectorize`.
#[inline(always)]
pub(crate) fn for_each_where<T: Copy>(
    values: &[T],
    test: impl Fn(T) -> bool,
    mut visit: impl FnMut(usize),
) {
    for (word, values) in values.chunks(64).enumerate() {
        let mut passed = 0u64;
        for (index, &value) in values.iter().enumerate() {
            passed |= u64::from(test(value)) << index;
        }
        while passed != 0 {
            visit(64 * word + passed.trailing_zeros() as usize);
            passed &= passed - 1;
        }
    }
}
