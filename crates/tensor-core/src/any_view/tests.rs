use ndarray::{Array, s};

use super::*;

#[test]
fn every_range_of_every_layout_reads_in_row_major_order() {
    let cube = Array::from_iter(0..3 * 70 * 9)
        .into_shape_with_order((3, 70, 9))
        .unwrap();
    let cube = cube.mapv(|x| x as f32);
    let views = [
        cube.view(),
        cube.t(),
        cube.view().permuted_axes([0, 2, 1]),
        cube.view().permuted_axes([1, 2, 0]),
        cube.slice(s![.., 1.., ..]),
        cube.slice(s![..;-1, ..;3, ..;-2]),
        cube.slice(s![.., .., 2..7]),
    ];
    for view in views {
        let (any, all) = (AnyView::new(view), Vec::from_iter(view.iter().copied()));
        for start in (0..=all.len()).step_by(35) {
            for end in (start..all.len()).step_by(27).chain([all.len()]) {
                assert_eq!(any.floats::<f32>(start..end, &mut vec![]), &all[start..end]);
                let whole: Vec<i64> = all[start..end].iter().map(|&x| x as i64).collect();
                assert_eq!(any.integers(start..end, &mut vec![]), whole);
            }
        }
    }
}

#[test]
fn scores_are_read_by_classes_only_where_they_lie_so() {
    let cube = Array::from_iter(0..2 * 3 * 4 * 5)
        .mapv(f64::from)
        .into_shape_with_order((2, 3, 4, 5))
        .unwrap();
    let found = |axes: [usize; 4]| {
        let view = cube.view().permuted_axes(axes);
        let (any, all) = (AnyView::new(view), Vec::from_iter(view.iter().copied()));
        let (classes, mut found) = (view.dim().3, 0);
        for first in 0..all.len() / classes - 1 {
            let Some(matrix) = any.by_classes(first..first + 2) else {
                continue;
            };
            let read = (0..2 * classes).map(|index| matrix.at(index / classes, index % classes));
            assert_eq!(Vec::from_iter(read), all[first * classes..][..2 * classes]);
            found += 1;
        }
        found
    };
    let orders = [
        [0, 2, 3, 1],
        [1, 2, 3, 0],
        [0, 1, 3, 2],
        [0, 1, 2, 3],
        [3, 2, 1, 0],
        [2, 0, 3, 1],
    ];
    assert_eq!(orders.map(found), [38, 59, 24, 0, 0, 0]);
}

#[test]
fn only_whole_numbers_in_range_are_classes() {
    fn check<T: Element>(values: &[T], ignored: Option<i64>, expected: &[i32]) {
        for level in crate::simd::SimdLevel::available() {
            let (values, expected) = (values.repeat(23), expected.repeat(23));
            let mut out = vec![0; values.len()];
            let extremes =
                level.run(|| AnyView::new(ndarray::aview1(&values)).classes(0, ignored, &mut out));
            assert_eq!(out, expected);
            assert_eq!(
                extremes.map(Some),
                [out.iter().min().copied(), out.iter().max().copied()]
            );
        }
    }
    const BAD: i32 = i32::MAX;
    check(
        &[3i64, -100, -1, 1 << 32, i64::MIN],
        Some(-100),
        &[3, -1, BAD, BAD, BAD],
    );
    check(&[0u8, 156, 255], Some(-100), &[0, 156, 255]);
    check(&[0u8, 255], Some(255), &[0, -1]);
    check(&[7u64, u64::MAX], Some(-1), &[7, BAD]);
    check(&[true, false], Some(3), &[1, 0]);
    check(
        &[-0.0f32, 2.0, 0.5, f32::NAN, -1.0, -7.0, 1e30],
        Some(-7),
        &[0, 2, BAD, BAD, BAD, -1, BAD],
    );
    check(
        &[1.0, 4_294_967_296.0, f64::INFINITY, 1e-300],
        None,
        &[1, BAD, BAD, BAD],
    );
}

#[cfg(feature = "half")]
#[test]
fn every_half_float_widens_exactly() {
    fn check<T: Float>(from_bits: fn(u16) -> T) {
        let all = Array::from_iter((0..=u16::MAX).map(from_bits));
        let (any, mut scratch) = (AnyView::new(all.view()), vec![]);
        for (ours, x) in any
            .floats::<f64>(0..all.len(), &mut scratch)
            .iter()
            .zip(&all)
        {
            assert!(
                ours.to_bits() == x.to_f64().to_bits() || (ours.is_nan() && x.to_f64().is_nan())
            );
        }
    }
    check(half::f16::from_bits);
    check(half::bf16::from_bits);
}
