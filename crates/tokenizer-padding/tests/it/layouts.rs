//! Turning batches over and taking them apart, at sizes around tiles, vectors and threads.

use batchwise_tensor_core::simd::SimdLevel;
use batchwise_tokenizer_padding::ndarray::{Array2, Array3, Array4, ShapeBuilder, s};
use batchwise_tokenizer_padding::{Seed, prelude::*};

use crate::{Outcome, SIDES, assert_error};

const SHAPES: [(usize, usize); 7] = [
    (1, 1),
    (7, 9),
    (8, 8),
    (9, 17),
    (17, 64),
    (3, 129),
    (90, 500),
];

fn rows(count: usize, width: usize) -> Vec<Vec<i64>> {
    let mut rng = Seed::new(1).rng();
    let mut row = |row: usize| {
        let len = if row == 0 {
            width
        } else {
            rng.below(width + 1)
        };
        Vec::from_iter((0..len).map(|at| (1000 * row + at + 1) as i64))
    };
    (0..count).map(&mut row).collect()
}

#[test]
fn time_major_planes_are_the_transposed_ones() -> Outcome {
    for (level, side) in SimdLevel::available()
        .into_iter()
        .flat_map(|level| SIDES.map(|side| (level, side)))
    {
        for (count, width) in SHAPES {
            let rows = rows(count, width);
            let format = InputFormat::new(PaddingParams::new(7).direction(side).pad_type_id(3))
                .first_position(2);
            for batch in [
                format.batch::<i64>(&rows)?,
                format.batch_pairs(&rows, &rows)?,
            ] {
                let planes = level.run(|| batch.clone().into_time_major())?;
                assert!(planes.ids.is_standard_layout() && planes.type_ids.is_standard_layout());
                assert_eq!(planes.ids.t(), batch.ids());
                assert_eq!(planes.attention_mask.t(), batch.attention_mask());
                assert_eq!(planes.type_ids.t(), batch.type_ids());
                assert_eq!(planes.position_ids.t(), batch.position_ids());
            }
            let padder = SequencePadder::new(-1).direction(side);
            let (plain, turned) = (
                padder.pad(&rows)?,
                level.run(|| padder.time_major().pad(&rows))?,
            );
            assert_eq!(turned.values().t(), plain.values());
            assert_eq!(
                level.run(|| turned.mask::<f32>())?.t(),
                plain.mask::<f32>()?
            );
            assert_eq!(turned.unpad(turned.values())?, Ragged::from_iter(rows));
        }
    }
    Ok(())
}

#[test]
fn unpadding_agrees_with_a_plain_loop_for_any_mask_and_layout() -> Outcome {
    let mut rng = Seed::new(2).rng();
    for (count, width, depth) in [
        (5, 63, 1),
        (5, 64, 3),
        (5, 65, 8),
        (4, 130, 0),
        (40, 128, 40),
    ] {
        let mut on = false;
        let mut mask = Array2::from_shape_simple_fn((count, width), || {
            on ^= rng.below(20) == 0;
            f32::from(on)
        });
        mask.row_mut(1).fill(0.0);
        mask.row_mut(2).fill(1.0);
        let value = |(row, column, at)| (row * 1000 + column) * 1000 + at;
        let kept = |row| {
            let columns = (0..width).filter(|&column| mask[[row, column]] == 1.0);
            Vec::from_iter(
                columns.flat_map(|column| (0..depth).map(move |at| value((row, column, at)))),
            )
        };
        let expected = Ragged::from_iter((0..count).map(kept));
        let wider = Array3::from_shape_fn((count, width, depth + 1), value);
        let layouts =
            [false, true].map(|f| Array3::from_shape_fn((count, width, depth).set_f(f), value));
        for level in SimdLevel::available() {
            for values in [
                layouts[0].view(),
                layouts[1].view(),
                wider.slice(s![.., .., ..depth]),
            ] {
                assert_eq!(level.run(|| unpad(values, &mask))?, expected);
            }
        }
        mask[[3, width - 1]] = 0.5;
        assert_error(unpad(&wider, &mask), &format!("column {}", width - 1));
    }
    Ok(())
}

#[test]
fn causal_masks_reuse_a_buffer_of_any_shape() -> Outcome {
    let (mut plain, mut additive) = (
        Array4::from_elem([9, 1, 40, 40], true),
        Array4::<f32>::zeros([0; 4]),
    );
    let address = plain.as_ptr();
    for (count, width) in [(7, 9), (1, 1), (12, 300)] {
        let batch = PaddingParams::new(0)
            .direction(PaddingDirection::Left)
            .pad::<i64>(&rows(count, width))?;
        batch.causal_mask_into(&mut plain)?;
        let expected = Array4::from_shape_fn([count, 1, width, width], |(row, _, query, key)| {
            key == query || key < query && key >= width - batch.lengths()[row]
        });
        assert_eq!(plain, expected);
        assert!(width > 9 || plain.as_ptr() == address);
        batch.additive_causal_mask_into(&mut additive)?;
        assert_eq!(additive.mapv(|score| score == 0.0), expected);
    }
    let packed = flatten::<i64>(&rows(3, 4))?;
    packed.causal_mask_into(&mut plain)?;
    assert_eq!(plain, packed.causal_mask()?);
    Ok(())
}

#[test]
fn the_first_id_out_of_range_is_named_in_a_batch_for_threads() {
    let mut rows = vec![vec![1i64; 1000]; 400];
    (rows[250][3], rows[399][0]) = (1 << 40, 1 << 41);
    assert_error(PaddingParams::new(0).pad::<i32>(&rows), "row 250");
    assert_error(flatten::<i32>(&rows), "row 250");
}
