use batchwise_tensor_core::ndarray::{Array, s};
use batchwise_tensor_core::{Csr, Error, Ragged, into_vec_and_shape};

#[test]
fn any_layout_comes_apart_in_row_major_order() {
    let cube = Array::from_iter(0..24)
        .into_shape_with_order((4, 3, 2))
        .unwrap();
    for array in [
        cube.clone().reversed_axes(),
        cube.clone().slice_move(s![1..3, .., ..]),
        cube.clone().slice_move(s![..;-1, 1.., ..]),
        cube.clone().slice_move(s![2..2, .., ..]),
    ] {
        let expected = (array.iter().copied().collect(), array.shape().to_vec());
        assert_eq!(into_vec_and_shape(array), expected);
    }
    let address = cube.as_ptr();
    let (values, _) = into_vec_and_shape(cube);
    assert_eq!(values.as_ptr(), address);
}

#[test]
fn ragged_rows_round_trip_and_bad_offsets_are_refused() {
    let ragged = Ragged::from_iter([vec![1, 2], vec![], vec![3]]);
    assert_eq!(
        (ragged.lengths(), ragged.get(2), ragged.get(3)),
        (vec![2, 0, 1], Some(&[3][..]), None)
    );
    let text = serde_json::to_string(&ragged).unwrap();
    assert_eq!(serde_json::from_str::<Ragged<i32>>(&text).unwrap(), ragged);
    assert!(serde_json::from_str::<Ragged<i32>>(&text.replace("2,2,3]", "2,2,4]")).is_err());
    for (offsets, position) in [
        (vec![], 0),
        (vec![1, 2], 0),
        (vec![0, 2, 1, 2], 2),
        (vec![0, 1], 1),
    ] {
        assert_eq!(
            Ragged::from_parts(vec![7, 8], offsets),
            Err(Error::Offsets { position, len: 2 })
        );
    }
}

#[test]
fn sparse_columns_must_rise_and_fit() {
    let matrix = |row: [u32; 2]| Csr::from_parts(3, Ragged::from_iter([row]), vec![1.0f32, 2.0]);
    assert_eq!(
        matrix([1, 1]),
        Err(Error::Column {
            row: 0,
            column: 1,
            columns: 3
        })
    );
    assert_eq!(
        matrix([0, 3]),
        Err(Error::Column {
            row: 0,
            column: 3,
            columns: 3
        })
    );
    let vast = Csr::<f32>::from_parts(1 << 50, Ragged::from_iter([[]]), vec![]).unwrap();
    assert!(matches!(vast.to_dense(), Err(Error::TooLarge { .. })));
}
