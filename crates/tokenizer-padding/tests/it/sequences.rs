use batchwise_tokenizer_padding::ndarray::{Array2, Array3, arr0, array};
use batchwise_tokenizer_padding::{Collate, prelude::*};
use proptest::prelude::*;

use crate::{Outcome, any_side, assert_error};

#[test]
fn waveforms_are_padded_in_either_layout() -> Outcome {
    let clips = [vec![1.0f32], vec![2.0, 3.0]];
    let padder = SequencePadder::new(-1.0)
        .direction(PaddingDirection::Left)
        .pad_to_multiple_of(3);
    assert_eq!(
        padder.collate(clips.iter())?.into_values(),
        array![[-1.0, -1.0, 1.0], [-1.0, 2.0, 3.0]]
    );
    let batch = padder.time_major().pad(&clips)?;
    assert_eq!(
        batch.values().as_slice(),
        Some(&[-1.0, -1.0, -1.0, 2.0, 1.0, 3.0][..])
    );
    assert_eq!(
        (batch.mask::<u8>()?, batch.lengths()),
        (array![[0, 0], [0, 1], [1, 1]], &[1, 2][..])
    );
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_named_and_change_nothing() -> Outcome {
    let padder = SequencePadder::new(0.0f32);
    let mut batch = padder.pad([array![[1.0, 2.0]]])?;
    assert_error(
        padder.pad_into([Array2::zeros((1, 2)), Array2::zeros((1, 3))], &mut batch),
        "row 1 is [1, 3]",
    );
    assert_error(
        padder
            .strategy(PaddingStrategy::Fixed(1))
            .pad_into([Array2::zeros((2, 2))], &mut batch),
        "row 0",
    );
    assert_eq!(batch.values(), array![[[1.0, 2.0]]]);
    assert_error(padder.pad([arr0(1.0)]), "rank");
    assert_eq!(
        padder.pad(Vec::<Array2<f32>>::new())?.values().dim(),
        (0, 0, 0)
    );
    Ok(())
}

proptest! {
    #[test]
    fn pad_then_unpad_loses_nothing(lengths in prop::collection::vec(0..6usize, 1..5), depth in 0..3usize, side in any_side(), time_major: bool) {
        let clip = |&length: &usize| Array3::from_shape_fn((depth, 2, length), |(a, b, c)| (100 * a + 10 * b + c) as f64).reversed_axes();
        let clips = Vec::from_iter(lengths.iter().map(clip));
        let padder = SequencePadder::new(-1.0).direction(side);
        let batch = if time_major { padder.time_major() } else { padder }.pad(&clips)?;
        prop_assert_eq!(batch.unpad(batch.values())?, Ragged::from_iter(clips));
    }
}
