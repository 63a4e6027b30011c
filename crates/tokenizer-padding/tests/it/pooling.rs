use batchwise_tokenizer_padding::ndarray::{Array2, Array3, Axis, array};
use batchwise_tokenizer_padding::{Seed, prelude::*};

use crate::{Outcome, SIDES, assert_error};

const KINDS: [Pooling; 4] = [
    Pooling::mean(),
    Pooling::max(),
    Pooling::first(),
    Pooling::last(),
];

#[test]
fn each_kind_reads_only_the_tokens() -> Outcome {
    let hidden = array![[
        [f32::NAN, 9.0],
        [-1.0, -6.0],
        [f32::INFINITY, 9.0],
        [-3.0, -2.0],
        [9.0, 9.0]
    ]];
    let expected = [[-2.0, -4.0], [-1.0, -2.0], [-1.0, -6.0], [-3.0, -2.0]];
    for (pooling, expected) in KINDS.into_iter().zip(expected) {
        assert_eq!(
            pooling.pool(&hidden, array![[false, true, false, true, false]])?,
            array![expected]
        );
    }
    assert!(Pooling::max().pool(&hidden, array![[1; 5]])?[[0, 0]].is_nan());
    Ok(())
}

#[test]
fn each_row_gets_what_it_would_alone_on_either_side_and_in_any_layout() -> Outcome {
    let mut rng = Seed::new(1).rng();
    // Enough values for threads.
    let rows = [700, 1, 33, 650, 8]
        .map(|tokens| Array2::from_shape_simple_fn((tokens, 200), || rng.uniform() as f32 - 0.5));
    for side in SIDES {
        let padder = SequencePadder::new(f32::NAN).direction(side);
        let (batch, time_major) = (padder.pad(&rows)?, padder.time_major().pad(&rows)?);
        let (hidden, mask) = (batch.values(), batch.mask::<i64>()?);
        let column_major = hidden.t().as_standard_layout().into_owned().reversed_axes();
        for pooling in KINDS.into_iter().chain([Pooling::mean().normalize()]) {
            let pooled = pooling.pool(hidden.into_dyn(), &mask)?;
            assert_eq!(pooling.pool(&column_major, &mask)?, pooled);
            assert_eq!(
                pooling.pool(
                    time_major.values().permuted_axes([1, 0, 2]),
                    time_major.mask::<f32>()?.t()
                )?,
                pooled
            );
            for (row, pooled) in rows.iter().zip(pooled.outer_iter()) {
                let alone = pooling.pool(
                    row.view().insert_axis(Axis(0)),
                    Array2::<u8>::ones((1, row.nrows())),
                )?;
                assert_eq!(alone.row(0), pooled);
            }
        }
    }
    Ok(())
}

#[test]
fn normalising_survives_zeros_and_extremes() -> Outcome {
    let scale = 2f64.powi(700);
    let hidden = array![
        [[0.0, 0.0]],
        [[3.0 * scale, 4.0 * scale]],
        [[3.0 / scale, 4.0 / scale]]
    ];
    assert_eq!(
        Pooling::mean()
            .normalize()
            .pool(&hidden, array![[1], [1], [1]])?,
        array![[0.0, 0.0], [0.6, 0.8], [0.6, 0.8]]
    );
    Ok(())
}

#[test]
fn bad_input_is_named_and_leaves_the_output_alone() -> Outcome {
    let (hidden, mut out) = (Array3::<f32>::ones((2, 2, 1)), Array2::zeros((2, 2)));
    let (mean, address) = (Pooling::mean(), out.as_ptr());
    assert_error(
        mean.pool_into(&hidden, array![[1, 0], [0, 0]], &mut out),
        "row 1 has no tokens",
    );
    assert_error(
        mean.pool_into(&hidden, array![[1.0, 0.5], [1.0, 1.0]], &mut out),
        "0.5 at column 1",
    );
    assert_error(
        mean.pool_into(&hidden, array![[1, 1]], &mut out),
        "must start with [1, 2]",
    );
    assert_error(
        mean.pool_into(array![[1.0]], array![[1]], &mut out),
        "expected 3 axes",
    );
    assert_eq!(out, Array2::<f32>::zeros((2, 2)));
    mean.pool_into(&hidden, array![[1, 0], [1, 1]], &mut out)?;
    assert_eq!((out.as_ptr(), out), (address, array![[1.0], [1.0]]));
    assert_eq!(
        mean.pool(Array3::<f32>::zeros((0, 0, 4)), Array2::<u8>::zeros((0, 0)))?
            .dim(),
        (0, 4)
    );
    assert_eq!(
        mean.pool(Array3::<f32>::zeros((1, 1, 0)), array![[1]])?
            .dim(),
        (1, 0)
    );
    Ok(())
}
