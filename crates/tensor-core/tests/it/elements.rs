use batchwise_tensor_core::ndarray::{Array, s};
use batchwise_tensor_core::{AnyView, Element, Integer};

#[test]
fn narrowing_is_checked_and_no_wide_value_passes_for_a_small_one() {
    assert_eq!(
        (
            u16::from_i128(65_535),
            u16::from_i128(70_000),
            u8::from_i128(-1)
        ),
        (Some(65_535), None, None)
    );
    assert_eq!((bool::from_i128(1), bool::from_i128(2)), (Some(true), None));
    assert_eq!(
        (
            u64::MAX.to_i64(),
            (1u128 << 64).to_i64(),
            (-1i128 << 64).to_i64()
        ),
        (i64::MAX, i64::MAX, i64::MIN)
    );
    assert!((-1i8).to_index() > isize::MAX as u64);
}

#[test]
fn every_range_of_every_layout_reads_in_row_major_order() {
    let cube = Array::from_iter(0..24i16)
        .into_shape_with_order((2, 3, 4))
        .unwrap();
    for view in [
        cube.view(),
        cube.t(),
        cube.slice(s![.., ..;-1, 1..]),
        cube.slice(s![.., ..2, ..]),
    ] {
        let (any, expected) = (
            AnyView::new(view),
            Vec::from_iter(view.iter().map(|&x| i64::from(x))),
        );
        for end in 0..=view.len() {
            for start in 0..=end {
                assert_eq!(
                    any.integers(start..end, &mut Vec::new()),
                    &expected[start..end]
                );
                let floats = Vec::from_iter(expected[start..end].iter().map(|&x| x as f32));
                assert_eq!(any.floats::<f32>(start..end, &mut Vec::new()), floats);
            }
        }
    }
}
