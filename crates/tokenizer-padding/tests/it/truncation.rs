use batchwise_tokenizer_padding::{Collate, Error, ndarray::array, prelude::*};
use proptest::prelude::*;

use crate::{Outcome, answer, any_rows, any_side, assert_error};

fn bert(max_length: usize) -> InputFormat {
    InputFormat::new(PaddingParams::new(0))
        .template(Template::bert(101, 102))
        .max_length(max_length)
}

#[test]
fn windows_overlap_by_the_stride_inside_their_special_tokens() -> Outcome {
    let batch = bert(6)
        .windows(1)
        .batch::<i64>([Vec::from_iter(1..=10), vec![11]])?;
    let expected = array![
        [101, 1, 2, 3, 4, 102],
        [101, 4, 5, 6, 7, 102],
        [101, 7, 8, 9, 10, 102],
        [101, 11, 102, 0, 0, 0]
    ];
    assert_eq!(batch.ids(), expected);
    let origins = batch
        .origins()
        .map(|origin| (origin.row, origin.first.tokens, origin.first.column));
    assert_eq!(
        Vec::from_iter(origins),
        [(0, 0..4, 1), (0, 3..7, 1), (0, 6..10, 1), (1, 0..1, 1)]
    );
    assert_eq!(batch.cut_tokens(), 0);
    Ok(())
}

#[test]
fn windows_on_either_side_are_those_of_tokenizers_encodings() -> Outcome {
    for side in ["left", "right"] {
        let ids = |part| answer::<Vec<u32>>(&format!("/encodings/{side}/before/1{part}/ids"));
        let params: TruncationParams = answer(&format!("/encodings/{side}/truncation"));
        let format = InputFormat::new(PaddingParams::new(0))
            .truncation(params)
            .windows(params.stride);
        let batch = format.batch::<u32>([Vec::from_iter((5..15).chain([5]))])?;
        assert_eq!(
            batch.unpad(batch.ids())?,
            Ragged::from_iter(["", "/overflowing/0", "/overflowing/1"].map(ids))
        );
    }
    Ok(())
}

#[test]
fn a_question_stays_whole_beside_each_window_of_its_context() -> Outcome {
    let format = bert(7)
        .truncation_strategy(TruncationStrategy::OnlySecond)
        .padding_direction(PaddingDirection::Left);
    let batch = format
        .clone()
        .windows(1)
        .batch_pairs::<i64>([[9]], [[1, 2, 3, 4]])?;
    assert_eq!(
        batch.ids(),
        array![[101, 9, 102, 1, 2, 3, 102], [0, 101, 9, 102, 3, 4, 102]]
    );
    assert_eq!(
        batch.type_ids(),
        array![[0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1, 1]]
    );
    let last = batch
        .origins()
        .last()
        .and_then(|origin| origin.second)
        .unwrap();
    assert_eq!((last.columns(), last.tokens), (4..6, 2..4));
    assert_error(
        format.windows(3).batch_pairs::<i64>([[9]], [[1; 4]]),
        "usable window of 3",
    );
    Ok(())
}

#[test]
fn what_cannot_be_made_to_fit_is_explained() {
    assert_error(
        bert(10).windows(8).batch::<i64>([[1]]),
        "usable window of 8",
    );
    assert_error(
        bert(4).batch::<i64>([&[1, 2][..], &[1, 2, 3]]),
        "row 1 has length 5, but the limit is 4",
    );
    assert_error(bert(1).truncate().batch::<i64>([[1]]), "2 special tokens");
    assert_error(
        bert(9).batch_pairs::<i64>([[1]; 2], [[1]]),
        "expected 2 second sequences",
    );
    assert_error(bert(9).batch::<i8>([[200]]), "row 0 holds 200");
    assert_error(
        bert(9).template(Template::bert(300, 1)).batch::<u8>([[1]]),
        "special token 300",
    );
    let only_first = bert(6)
        .truncate()
        .truncation_strategy(TruncationStrategy::OnlyFirst);
    assert!(matches!(
        only_first.batch_pairs::<i64>([[1]], [[2; 3]]),
        Err(Error::CannotCut {
            row: 0,
            kept: 6,
            limit: 6
        })
    ));
    assert_error(Template::new("$A $A", "$A $B"), "one `$A`");
    assert_error(Template::new("$A", "[CLS] $A $B"), "[CLS]");
}

#[test]
fn a_fixed_length_is_also_a_limit() -> Outcome {
    let batch = bert(9)
        .padding_strategy(PaddingStrategy::Fixed(4))
        .truncate()
        .batch::<i64>([[1, 2, 3]])?;
    assert_eq!(
        (batch.cut_tokens(), batch.into_ids()),
        (1, array![[101, 1, 2, 102]])
    );
    Ok(())
}

#[test]
fn special_tokens_that_rows_have_are_kept_once() -> Outcome {
    let format = bert(5).rows_have_special_tokens().truncate();
    assert_eq!(
        format.batch::<i64>([[101, 1, 2, 3, 4, 102]])?.ids(),
        array![[101, 1, 2, 3, 102]]
    );
    let pairs = [([101, 1, 102], [101, 2, 102])];
    assert_eq!(
        format
            .collator::<i64>()
            .pairs()
            .collate(pairs.iter())?
            .ids(),
        array![[101, 1, 102, 2, 102]]
    );
    for row in [&[1, 2][..], &[101], &[], &[101, 1, 102, 0]] {
        assert_error(format.batch::<i64>([row]), "row 0 lacks");
    }
    Ok(())
}

#[test]
fn padding_that_no_special_token_closes_off_is_refused() -> Outcome {
    let format = |template: &str| {
        let template = Template::new(template, "$A $B").unwrap();
        InputFormat::new(PaddingParams::new(2))
            .template(template)
            .rows_have_special_tokens()
    };
    for (template, whole, padded) in [
        ("1 $A", &[1, 2, 5][..], &[1, 5, 2][..]),
        ("$A 3", &[5, 2, 3], &[2, 5, 3]),
        ("1 $A 2", &[1, 5, 2], &[1, 5, 2, 2]),
        ("2 $A", &[2, 5], &[2, 2, 5]),
        ("$A", &[5, 2, 5], &[5, 2]),
    ] {
        assert_eq!(
            format(template).batch::<i64>([whole])?.lengths(),
            [whole.len()]
        );
        let message = "row 1 starts or ends with the pad id 2";
        assert_error(format(template).batch::<i64>([whole, padded]), message);
        assert_error(
            format(template).batch_pairs::<i64>([whole; 2], [whole, padded]),
            message,
        );
        let as_text = format(template).pad_id(0).batch::<i64>([padded])?;
        assert_eq!(as_text.lengths(), [padded.len()]);
    }
    let masked = Encoding::new([1, 5, 2]).with_attention_mask([1, 1, 0])?;
    assert_eq!(format("1 $A").batch::<i64>([masked])?.ids(), array![[1, 5]]);
    Ok(())
}

proptest! {
    #[test]
    fn windows_cover_every_token_and_cuts_are_counted(
        rows in any_rows(6, 30), limit in 9..20usize, stride in 0..3usize, side in any_side(), from_left: bool,
    ) {
        let direction = if from_left { TruncationDirection::Left } else { TruncationDirection::Right };
        let format = bert(limit).padding_direction(side).truncation_direction(direction);
        let others = Vec::from_iter(rows.iter().rev().cloned());

        let cut = format.clone().truncate().batch_pairs::<u32>(&rows, &others)?;
        let given = 2 * rows.iter().map(Vec::len).sum::<usize>() + 3 * rows.len();
        prop_assert_eq!(cut.lengths().iter().sum::<usize>() + cut.cut_tokens(), given);

        let format = format.windows(stride);
        let batch = format.batch_pairs::<u32>(&rows, &others)?;
        prop_assert!(batch.shape()[1] <= limit);
        prop_assert_eq!(format.pair_lengths(&rows, &others)?, batch.lengths());
        let mut rebuilt = [&rows, &others].map(|rows| Vec::from_iter(rows.iter().map(|row| vec![u32::MAX; row.len()])));
        for (origin, ids) in batch.origins().zip(batch.ids().outer_iter()) {
            for (rebuilt, span) in rebuilt.iter_mut().zip([origin.first, origin.second.unwrap()]) {
                rebuilt[origin.row][span.tokens.clone()].copy_from_slice(&ids.to_vec()[span.columns()]);
            }
        }
        prop_assert_eq!(rebuilt, [rows, others]);
    }
}

#[test]
fn rows_never_get_their_special_tokens_twice() -> Outcome {
    let bert = bert(16);
    let wrapped = [
        vec![101u32, 5, 102],
        vec![101, 102, 0, 0],
        vec![0, 101, 6, 102],
    ];
    let bare = [[5u32], [6], [7]];
    for result in [
        bert.batch::<i64>(&wrapped),
        bert.batch_pairs(&wrapped, bare),
        bert.batch_pairs(bare, &wrapped),
    ] {
        assert!(matches!(result, Err(Error::SpecialTokensTwice { row: 0 })));
    }
    assert!(matches!(
        bert.token_budget(&wrapped, 9),
        Err(Error::SpecialTokensTwice { row: 0 })
    ));

    let among_others = bert.batch::<i64>([vec![5u32], vec![101, 5, 102]]);
    assert!(matches!(
        among_others,
        Err(Error::SpecialTokensTwice { row: 1 })
    ));

    let start_alone = bert.template(Template::new("1 $A", "1 $A 1 $B")?);
    assert!(matches!(
        start_alone.batch::<i64>([[1u32, 5]]),
        Err(Error::SpecialTokensTwice { row: 0 })
    ));
    Ok(())
}

#[test]
fn a_multiple_never_pads_past_the_limit() -> Outcome {
    let format = |limit| bert(limit).truncate().pad_to_multiple_of(8);
    let refused = format(10).batch::<i64>([[5u32; 20]]);
    assert!(refused.is_err_and(|error| error.to_string().contains("a multiple of 8")));
    assert_eq!(format(16).batch::<i64>([[5u32; 20]])?.shape(), [1, 16]);
    Ok(())
}

#[test]
fn an_empty_answer_keeps_its_closing_token_whoever_added_it() -> Outcome {
    let bare = bert(8)
        .batch::<i64>([[5u32, 6]])?
        .with_prompt_lengths(&[2])?;
    let wrapped = bert(8)
        .rows_have_special_tokens()
        .batch::<i64>([[101u32, 5, 6, 102]])?;
    for batch in [bare, wrapped.with_prompt_lengths(&[3])?] {
        assert_eq!(
            batch.unshifted_labels()?.as_slice(),
            Some(&[-100, -100, -100, 102][..])
        );
    }
    Ok(())
}

#[test]
fn the_word_ids_of_a_pair_are_refused() {
    let pair = [None, Some(0), None, Some(0), None];
    let refused = align_labels(pair, [3, 4], Subwords::First);
    assert!(refused.is_err_and(|error| error.to_string().contains("token 3")));
}
