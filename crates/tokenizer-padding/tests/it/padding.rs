use batchwise_tensor_core::simd::SimdLevel;
use batchwise_tokenizer_padding::ndarray::{Array2, array, s};
use batchwise_tokenizer_padding::{Collate, Error, into_vec_and_shape, prelude::*};
use proptest::prelude::*;

use crate::{Outcome, SIDES, answer, any_rows, any_side, assert_error};

const NO_ROWS: [[u32; 0]; 0] = [];

#[test]
fn new_takes_the_pad_id_and_defaults_the_rest() {
    let params = PaddingParams::new(7);
    assert_eq!(
        (params.pad_id, params.pad_type_id, &*params.pad_token),
        (7, 0, "[PAD]")
    );
    assert_eq!(
        (params.strategy, params.pad_to_multiple_of),
        (PaddingStrategy::BatchLongest, None)
    );
    assert_eq!(
        (params.direction.as_ref(), PaddingDirection::Left.as_ref()),
        ("right", "left")
    );
}

#[test]
fn the_width_is_rounded_up_to_the_multiple() -> Outcome {
    let rows = [vec![1u32; 5], vec![1; 3]];
    for (strategy, multiple, width) in [
        (PaddingStrategy::Fixed(7), 0, 7),
        (PaddingStrategy::Fixed(7), 8, 8),
        (PaddingStrategy::BatchLongest, 6, 6),
        (PaddingStrategy::BatchLongest, 5, 5),
        (PaddingStrategy::BatchLongest, 0, 5),
    ] {
        let mut params = PaddingParams::new(0).strategy(strategy);
        params.pad_to_multiple_of = Some(multiple);
        assert_eq!(params.pad::<i64>(&rows)?.shape(), [2, width]);
        let mut encodings = rows.clone().map(Encoding::new);
        pad_encodings(&mut encodings, &params)?;
        assert_eq!(encodings.map(|encoding| encoding.len()), [width; 2]);
    }
    Ok(())
}

#[test]
fn an_empty_batch_is_fine() -> Outcome {
    let params = PaddingParams::new(0);
    pad_encodings(&mut [], &params)?;
    let batch = params.pad::<i64>(NO_ROWS)?;
    assert_eq!(batch, PaddedBatch::default());
    assert_eq!(batch.causal_mask()?.dim(), (0, 1, 0, 0));
    assert_eq!(params.collator::<i64>().collate(NO_ROWS.iter())?, batch);
    assert_eq!(
        params
            .pad::<i64>([[0u32; 0]; 2])?
            .decoder_input_ids(1)?
            .dim(),
        (2, 0)
    );
    let fixed = params
        .strategy(PaddingStrategy::Fixed(3))
        .pad::<i64>(NO_ROWS)?;
    assert_eq!(fixed.into_time_major()?.ids.dim(), (3, 0));
    Ok(())
}

#[test]
fn params_read_and_write_the_blocks_of_tokenizer_json() -> Outcome {
    for side in SIDES {
        let block =
            |name| answer::<serde_json::Value>(&format!("/encodings/{}/{name}", side.as_ref()));
        let params: PaddingParams = serde_json::from_value(block("padding"))?;
        let built = PaddingParams::new(4)
            .strategy(PaddingStrategy::Fixed(7))
            .direction(side);
        assert_eq!(
            params,
            built.pad_to_multiple_of(8).pad_type_id(2).pad_token("∅")
        );
        assert_eq!(serde_json::to_value(&params)?, block("padding"));
        assert_eq!(
            postcard::from_bytes::<PaddingParams>(&postcard::to_stdvec(&params)?)?,
            params
        );

        let cut: TruncationParams = serde_json::from_value(block("truncation"))?;
        assert_eq!(
            (cut.max_length, cut.stride, cut.direction.as_ref()),
            (5, 1, side.as_ref())
        );
        assert_eq!(serde_json::to_value(cut)?, block("truncation"));
    }
    assert_eq!(
        serde_json::from_str::<PaddingParams>(r#"{"pad_id": 3}"#)?,
        PaddingParams::new(3)
    );
    assert_error(serde_json::from_str::<PaddingParams>("{}"), "pad_id");
    Ok(())
}

#[test]
fn a_row_beyond_a_fixed_length_is_named() {
    let params = PaddingParams::new(0).strategy(PaddingStrategy::Fixed(4));
    let rows = [vec![1u32; 3], vec![1; 7]];
    assert!(matches!(
        params.pad::<i64>(&rows),
        Err(Error::TooLong {
            row: 1,
            length: 7,
            limit: 4
        })
    ));
    assert_error(
        params.collator::<i64>().collate(rows.iter()),
        "row 1 has length 7",
    );
}

#[test]
fn absurd_lengths_are_refused() {
    let params = || PaddingParams::new(0);
    for params in [
        params().strategy(PaddingStrategy::Fixed(1 << 50)),
        params()
            .strategy(PaddingStrategy::Fixed(usize::MAX))
            .pad_to_multiple_of(8),
        params().pad_to_multiple_of(usize::MAX),
    ] {
        assert_error(params.pad::<i64>([[1]]), "the padded length");
        assert_error(
            pad_encodings(&mut [Encoding::new([1])], &params),
            "the padded length",
        );
    }
}

#[test]
fn nothing_is_narrowed_in_silence() -> Outcome {
    let params = PaddingParams::new(0);
    assert_error(
        params.pad::<u16>([[1u32], [70_000]]),
        "row 1 holds 70000, which does not fit in `u16`",
    );
    assert_error(params.pad::<u32>([[-1i8]]), "-1");
    assert_error(params.pad::<u64>([[u64::MAX]]), "`i64`");
    assert_error(params.pad::<bool>([[2u8]]), "`bool`");
    assert_error(params.pad::<u8>([[1u8; 257]]), "position 256");
    assert_error(
        params.pad::<u8>([[1u8; 2]])?.with_first_position(255),
        "position 256",
    );
    assert_error(
        params.pad::<u8>([[1u8; 256]])?.lengths_as::<u8>(),
        "length 256",
    );
    assert_error(PaddingParams::new(256).pad::<u8>([[1]]), "pad id 256");
    assert_error(
        params.clone().pad_type_id(256).pad::<u8>([[1]]),
        "type id 256",
    );
    assert_eq!(params.pad::<u16>([[65_535i64]])?.ids(), array![[65_535]]);
    assert_eq!(
        params.pad::<i64>([[i64::MIN as i128]])?.ids(),
        array![[i64::MIN]]
    );
    Ok(())
}

#[test]
fn a_padded_row_counts_at_its_true_length() -> Outcome {
    let (mut ids, mut mask) = (vec![0u32; 128], vec![0u32; 128]);
    ids[..3].copy_from_slice(&[5, 0, 6]);
    mask[..3].fill(1);
    let params = PaddingParams::new(9);
    assert_eq!(
        params.pad_masked::<i64>([&ids], [&mask])?.ids(),
        array![[5, 0, 6]]
    );
    let mut encodings = [Encoding::new(&ids[..]).with_attention_mask(&mask)?];
    assert_eq!(params.pad::<i64>(&encodings)?.lengths(), [3]);
    pad_encodings(&mut encodings, &params)?;
    assert_eq!(encodings[0].ids(), [5, 0, 6]);
    assert_error(
        params.pad_masked::<i64>([&ids], [&mask[1..]]),
        "needs 128 mask values",
    );
    assert_error(params.pad_masked::<i64>([&ids], [&ids]), "5 at column 0");
    Ok(())
}

#[test]
fn any_kind_of_row_gives_the_same_batch() -> Outcome {
    let params = PaddingParams::new(0);
    let expected = params.pad::<i32>([[1u8, 2], [3, 4]])?;
    assert_eq!(params.pad(array![[1i64, 3], [2, 4]].columns())?, expected);
    assert_eq!(
        params.pad(array![[2usize, 1], [4, 3]].slice(s![.., ..;-1]).rows())?,
        expected
    );
    assert_eq!(
        params.pad(&Ragged::from_iter([[1u16, 2], [3, 4]]))?,
        expected
    );
    assert_eq!(
        params.pad([1, 3].into_iter().map(|id| vec![id, id + 1]))?,
        expected
    );
    Ok(())
}

#[test]
fn planes_are_taken_in_row_major_order_and_ids_without_a_copy() -> Outcome {
    let batch = PaddingParams::new(9).pad::<i64>([&[1, 2, 3][..], &[4]])?;
    let time_major = batch.clone().into_time_major()?;
    assert_eq!(time_major.ids.as_slice(), Some(&[1, 4, 2, 9, 3, 9][..]));
    assert_eq!(time_major.attention_mask, batch.attention_mask().t());
    assert_eq!(
        batch.attention_mask_as::<bool>()?,
        array![[true; 3], [true, false, false]]
    );
    let address = batch.ids().as_ptr();
    let (ids, mask) = batch.into_ids_and_mask()?;
    let (values, shape) = into_vec_and_shape(ids);
    assert_eq!(
        (values.as_ptr(), values.len(), shape),
        (address, 6, vec![2, 3])
    );
    assert_eq!(mask, array![[1, 1, 1], [1, 0, 0]]);
    Ok(())
}

#[test]
fn questions_need_equal_numbers_of_choices() -> Outcome {
    let params = PaddingParams::new(0);
    assert_error(
        params.pad_choices::<i64>([vec![[1], [2]], vec![[3]]]),
        "row 1 needs 2 choices",
    );
    assert_error(params.pad::<i64>([[1]; 3])?.into_choices(2), "divisor");
    assert_error(params.pad::<i64>([[1]; 3])?.into_choices(0), "divisor");
    Ok(())
}

#[test]
fn pad_into_reuses_every_buffer_and_a_failure_changes_nothing() -> Outcome {
    let params = PaddingParams::new(0);
    let mut batch = params
        .pad::<u16>([[1; 9]; 4])?
        .with_prompt_lengths(&[1; 4])?;
    let addresses = |batch: &PaddedBatch<u16>| {
        [batch.ids(), batch.type_ids(), batch.position_ids()].map(|plane| plane.as_ptr())
    };
    let (before, rows) = (addresses(&batch), [vec![5], vec![6, 7]]);
    params.pad_into(&rows, &mut batch)?;
    assert_eq!(addresses(&batch), before);
    assert!(params.pad_into([[1], [70_000]], &mut batch).is_err());
    assert_eq!(batch, params.pad(&rows)?);
    assert_eq!(batch.unshifted_labels()?, array![[5, -100], [6, 7]]);
    Ok(())
}

fn check_against_a_plain_loop(
    rows: &[Vec<u32>],
    side: PaddingDirection,
    multiple: usize,
) -> Outcome {
    let params = PaddingParams::new(7)
        .direction(side)
        .pad_to_multiple_of(multiple)
        .pad_type_id(3);
    let batch = params.pad::<i32>(rows)?.with_first_position(2)?;
    let width = batch.shape()[1];
    let plane = |padding, token: &dyn Fn(&[u32], usize) -> i32| {
        Array2::from_shape_fn((rows.len(), width), |(row, column)| {
            let before = if side == PaddingDirection::Left {
                width - rows[row].len()
            } else {
                0
            };
            let at = column
                .checked_sub(before)
                .filter(|&at| at < rows[row].len());
            at.map_or(padding, |at| token(&rows[row], at))
        })
    };
    assert_eq!(batch.ids(), plane(7, &|row, at| row[at] as i32));
    assert_eq!(batch.clone().into_time_major()?.ids, batch.ids().t());
    assert_eq!(batch.attention_mask(), plane(0, &|_, _| 1));
    assert_eq!(batch.type_ids(), plane(3, &|_, _| 0));
    assert_eq!(batch.position_ids(), plane(1, &|_, at| at as i32 + 2));
    assert_eq!(
        params
            .collator::<i32>()
            .collate(rows.iter())?
            .with_first_position(2)?,
        batch
    );
    Ok(())
}

#[test]
fn a_batch_large_enough_for_threads_is_right() -> Outcome {
    let rows = Vec::from_iter((0..67).map(|row| Vec::from_iter(row..4000 - 31 * row)));
    SIDES
        .into_iter()
        .try_for_each(|side| check_against_a_plain_loop(&rows, side, 0))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn every_plane_matches_a_plain_loop(rows in any_rows(5, 70), side in any_side(), multiple in 0..9usize) {
        for level in SimdLevel::available() {
            level.run(|| check_against_a_plain_loop(&rows, side, multiple)).unwrap();
        }
    }

    #[test]
    fn pad_then_unpad_loses_nothing(rows in any_rows(8, 70), side in any_side(), multiple in 0..9usize) {
        let batch = PaddingParams::new(7).direction(side).pad_to_multiple_of(multiple).pad::<u32>(&rows)?;
        let expected = Ragged::from_iter(rows);
        prop_assert_eq!(&batch.unpad(batch.ids())?, &expected);
        prop_assert_eq!(&unpad(batch.ids(), batch.attention_mask())?, &expected);
        let planes = batch.into_time_major()?;
        prop_assert_eq!(&unpad(planes.ids.t(), planes.attention_mask.t())?, &expected);
    }
}
