use batchwise_encoding::ndarray::{Array, Array1, Array2, Array3, ArrayD, IxDyn, arr0, array};
use batchwise_encoding::prelude::*;
use batchwise_encoding::{Error, Ragged};
use batchwise_tensor_core::simd::SimdLevel;
use proptest::prelude::*;

use crate::{Outcome, message};

#[test]
fn one_hot_takes_any_rank_and_integer_and_its_type_from_the_values() -> Outcome {
    assert_eq!(one_hot(arr0(1u128), 2, true, false)?, array![false, true]);
    assert_eq!(one_hot([1i8, -1], 2, 0u8, 1)?, array![[1, 0], [1, 1]]);
    assert_eq!(
        one_hot(array![[0usize, 1], [0, 0]].t(), 2, 1, 0)?,
        array![[[1, 0], [1, 0]], [[0, 1], [1, 0]]]
    );
    assert_eq!(
        one_hot(ArrayD::<u16>::zeros(IxDyn(&[2, 0, 3])), 4, 1.0, 0.0)?.shape(),
        [2, 0, 3, 4]
    );
    assert_eq!(one_hot([-1], 0, 1.0, 0.0)?.dim(), (1, 0));
    Ok(())
}

#[test]
fn any_other_index_out_of_range_is_named() -> Outcome {
    assert_eq!(
        message(one_hot([0, 3], 3, 1, 0)),
        "row 1: index 3 is outside 0..3"
    );
    assert!(
        one_hot([-2], 3, 1, 0).is_err()
            && one_hot([u64::MAX], 3, 1, 0).is_err()
            && one_hot([255u8], 3, 1, 0).is_err()
    );
    assert!(one_hot([1i128 << 64], 3, 1, 0).is_err());
    assert_eq!(
        message(OneHot::new(3).encode([1, -100])),
        "row 1: index -100 is outside 0..3"
    );
    assert_eq!(
        OneHot::new(3).ignore_index(-100).encode([1, -100])?,
        array![[0.0, 1.0, 0.0], [0.0; 3]]
    );
    assert_eq!(
        OneHot::new(2).ignore_index(0).encode([0, 1])?,
        array![[0.0, 0.0], [0.0, 1.0]]
    );
    Ok(())
}

#[test]
fn bad_options_and_vast_outputs_are_errors() {
    for depth in [1 << 50, usize::MAX] {
        assert!(matches!(
            one_hot([0, 1], depth, 1.0, 0.0),
            Err(Error::Memory(_))
        ));
        assert!(matches!(
            one_hot([0, 1], depth, 0.0, 1.0),
            Err(Error::Memory(_))
        ));
        assert!(
            Cumulative::new(depth).encode::<f32, _>([0]).is_err()
                && MultiHot::new(depth).encode::<f32>([[0]]).is_err()
        );
    }
    assert!(one_hot([0; 0], usize::MAX, 1.0, 0.0).is_err());
    let zero = array![0];
    let vast = zero.broadcast(1 << 50).unwrap();
    assert!(one_hot(vast, 1, 1u8, 0).is_err() && OneHot::new(1).encode_sparse(vast).is_err());
    assert!(Cumulative::new(2).encode::<u8, _>(vast).is_err());
    assert!(message(OneHot::new(2).axis(2).encode([0])).contains("at most 1"));
    assert!(message(OneHot::new(2).label_smoothing(f64::NAN).encode([0])).contains("[0, 1)"));
    assert!(
        message(
            OneHot::new(2)
                .label_smoothing(0.1)
                .values(1u8, 0)
                .encode([0])
        )
        .contains("before")
    );
    assert!(message(OneHot::new(2).values(0, 1).encode_sparse([0])).contains("off value of 0"));
}

#[test]
fn smoothing_spreads_a_share_over_all_classes() -> Outcome {
    let smoothed = OneHot::new(4)
        .values(1.0f64, 0.0)
        .label_smoothing(0.5)
        .encode([2])?;
    assert_eq!(smoothed, array![[0.125, 0.125, 0.625, 0.125]]);
    Ok(())
}

#[test]
fn decoding_is_strict() {
    assert!(
        OneHot::new(2)
            .ignore_index(1)
            .decode::<u8, _>(array![[0.0, 1.0]])
            .is_err()
    );
    let decode = |row: [f32; 2]| OneHot::new(2).decode::<i64, _>(array![[1.0, 0.0], row]);
    assert_eq!(
        message(decode([0.0, 0.0])),
        "row 1: cannot be decoded, since it has 0 values on"
    );
    assert!(message(decode([1.0, 1.0])).contains("2 values on"));
    assert!(message(decode([0.1, 0.9])).contains("0.1 at 0") && decode([f32::NAN, 1.0]).is_err());
    assert!(
        message(
            OneHot::new(2)
                .ignore_index(-1)
                .decode::<u8, _>(array![[0.0, 0.0]])
        )
        .contains("does not fit u8")
    );
    assert!(
        message(OneHot::new(3).decode::<u8, _>(array![[1.0, 0.0]]))
            .contains("is 2, but should be 3")
    );
    assert!(message(Cumulative::new(3).decode(array![[0, 1]])).contains("a one after a zero"));
    assert!(message(MultiHot::new(2).decode(array![[0, 2]])).contains("2 at 1"));
}

#[test]
fn a_buffer_is_reused_and_a_failure_leaves_it() -> Outcome {
    let (encoder, mut out) = (OneHot::new(2), Array2::from_elem((9, 9), 7.0));
    let address = out.as_ptr();
    encoder.encode_into([1, 0], &mut out)?;
    assert!(
        encoder.encode_into([0, 2], &mut out).is_err()
            && OneHot::new(1 << 50).encode_into([0], &mut out).is_err()
    );
    assert_eq!(
        (out.as_ptr(), &out),
        (address, &array![[0.0, 1.0], [1.0, 0.0]])
    );
    Ok(())
}

#[test]
fn large_outputs_are_right_on_every_path() -> Outcome {
    // Past one block, past the threading threshold, and past the size that comes zeroed.
    for (rows, depth, off) in [
        (500, 10, 0.0),
        (600, 1000, 0.0),
        (170, 50_257, 0.0),
        (170, 50_257, -0.0f32),
    ] {
        let indices = Array1::from_shape_fn(rows, |row| row * 7919 % depth);
        let hot = one_hot(&indices, depth, 1.0, off)?;
        assert!(
            indices
                .indexed_iter()
                .all(|(row, &index)| hot[[row, index]] == 1.0)
        );
        assert_eq!(
            hot.as_slice()
                .unwrap()
                .iter()
                .filter(|value| value.to_bits() != off.to_bits())
                .count(),
            rows
        );
    }
    Ok(())
}

proptest! {
    #[test]
    fn one_hot_equals_a_plain_loop_and_decodes_on_any_axis(
        mut indices in prop::collection::vec(-1..5i32, 0..140), axis in 0..3usize, smoothing in prop::sample::select(&[0.0, 0.2][..]),
    ) {
        indices.truncate(indices.len() / 2 * 2);
        let indices = Array::from_shape_vec((2, indices.len() / 2), indices).unwrap();
        let encoder = OneHot::new(5).ignore_index(-1).label_smoothing(smoothing).axis(axis);
        let (rows, columns) = indices.dim();
        let plain = Array3::from_shape_fn((rows, columns, 5), |(row, column, class)| match indices[[row, column]] {
            -1 => 0.0,
            index => (f64::from(index == class as i32) * (1.0 - smoothing) + smoothing / 5.0) as f32,
        });
        let plain = plain.permuted_axes([[2, 0, 1], [0, 2, 1], [0, 1, 2]][axis]);
        for level in SimdLevel::available() {
            assert_eq!(level.run(|| encoder.encode(&indices)).unwrap(), plain);
        }
        assert_eq!(encoder.decode::<i32, _>(&plain).unwrap(), indices);

        let (plain, flat) = (OneHot::new(5).ignore_index(-1), indices.flatten());
        assert_eq!(plain.encode_sparse(&indices).unwrap().to_dense().unwrap(), plain.encode(&flat).unwrap());
    }

    #[test]
    fn multi_hot_decodes_to_the_sorted_sets(sets in prop::collection::vec(prop::collection::vec(-1..6i8, 0..9), 0..9)) {
        let encoder = MultiHot::new(6).ignore_index(-1);
        let hot = encoder.encode::<f32>(&sets).unwrap();
        assert_eq!(encoder.encode_sparse::<f32>(&Ragged::from_iter(sets.clone())).unwrap().to_dense().unwrap(), hot);
        let sorted = sets.iter().map(|set| (0..6).filter(|&index| set.contains(&(index as i8))));
        assert_eq!(encoder.decode(&hot).unwrap(), sorted.collect());
        assert_eq!(MultiHot::new(6).encode::<u8>(&sets).is_err(), sets.concat().contains(&-1));
    }

    #[test]
    fn cumulative_decodes(classes in 1..7usize, indices in prop::collection::vec(0..6usize, 0..20)) {
        let encoder = Cumulative::new(classes);
        match encoder.encode::<bool, _>(&indices) {
            Ok(levels) => assert_eq!(encoder.decode(&levels).unwrap().to_vec(), indices),
            Err(_) => assert!(indices.iter().any(|&index| index >= classes)),
        }
    }
}
