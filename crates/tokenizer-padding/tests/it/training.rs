use batchwise_tokenizer_padding::ndarray::{ArrayView2, Axis, array};
use batchwise_tokenizer_padding::{Collate, prelude::*};

use crate::{Outcome, SIDES, answer, assert_error};

type Rows = Vec<Vec<i64>>;
const X: i64 = IGNORE_INDEX;

fn nested(matrix: ArrayView2<'_, i64>) -> Rows {
    matrix.outer_iter().map(|row| row.to_vec()).collect()
}

#[test]
fn batches_and_labels_are_those_of_transformers_collators() -> Outcome {
    for side in SIDES {
        let at = |name| format!("/collators/{}/{name}", side.as_ref());
        let expected = |name| answer::<Rows>(&at(name));
        let (rows, targets) = (expected("rows"), expected("targets"));
        let params = PaddingParams::new(0).direction(side).pad_to_multiple_of(4);
        let batch = params.pad::<i64>(&rows)?;
        assert_eq!(nested(batch.ids()), expected("causal/input_ids"));
        assert_eq!(
            nested(batch.attention_mask()),
            expected("causal/attention_mask")
        );
        assert_eq!(
            nested(batch.unshifted_labels()?.view()),
            expected("causal/labels")
        );
        assert_eq!(
            nested(batch.token_labels(expected("tags"))?.view()),
            expected("tagged/labels")
        );
        assert_eq!(
            nested(params.pad_labels(&targets)?.view()),
            expected("seq2seq/labels")
        );
        if side == PaddingDirection::Right {
            assert_eq!(
                nested(params.pad::<i64>(&targets)?.decoder_input_ids(2)?.view()),
                expected("decoder_input_ids")
            );
        }
        let choices = params.pad_choices::<i64>(rows.chunks(2))?.ids;
        assert_eq!(
            Vec::from_iter(choices.outer_iter().map(nested)),
            answer::<Vec<Rows>>(&at("choices"))
        );

        let flat = PackingCollator::<i64>::flatten().collate(rows.iter())?;
        assert_eq!(nested(flat.ids()), expected("flat/input_ids"));
        assert_eq!(
            nested(flat.unshifted_labels()?.view()),
            expected("flat/labels")
        );
        assert_eq!(nested(flat.position_ids()?), expected("flat/position_ids"));
        assert_eq!(nested(flat.segment_ids()?), expected("flat/seq_idx"));
        assert_eq!(
            flat.cumulative_lengths::<i32>()?.to_vec(),
            answer::<Vec<i32>>(&at("flat/cu_seq_lens_q"))
        );
        assert_eq!(
            flat.longest_segment(),
            answer::<usize>(&at("flat/max_length_q"))
        );
    }
    Ok(())
}

#[test]
fn an_end_token_that_equals_the_pad_id_is_still_learned() -> Outcome {
    let rows = [vec![5u32, 2], vec![5, 6, 2]];
    let right = PaddingParams::new(2).pad::<u32>(&rows)?;
    assert_eq!(right.unshifted_labels()?, array![[5, 2, X], [5, 6, 2]]);
    assert_eq!(right.next_token_targets()?, array![[2, X, X], [6, 2, X]]);
    let left = PaddingParams::new(2)
        .direction(PaddingDirection::Left)
        .pad::<u32>(&rows)?;
    assert_eq!(left.next_token_targets()?, array![[X, 2, X], [6, 2, X]]);
    Ok(())
}

#[test]
fn labels_are_padded_to_a_fixed_length_of_their_own() -> Outcome {
    let params = PaddingParams::new(0).strategy(PaddingStrategy::Fixed(4));
    assert_eq!(params.pad::<i64>([[5, 6]])?.ids(), array![[5, 6, 0, 0]]);
    assert_eq!(params.pad_labels([[7]])?, array![[7, X, X, X]]);
    Ok(())
}

#[test]
fn the_decoder_starts_at_the_first_target_on_either_side() -> Outcome {
    let targets = PaddingParams::new(0)
        .direction(PaddingDirection::Left)
        .pad::<i64>([&[5][..], &[6, X, 8]])?;
    assert_eq!(targets.decoder_input_ids(2)?, array![[0, 0, 2], [2, 6, 0]]);
    Ok(())
}

#[test]
fn prompts_get_no_labels() -> Outcome {
    let samples = [(vec![5u32, 6, 7], 2), (vec![8, 9], 0), (vec![3], 1)];
    let batch = PaddingParams::new(0)
        .collator::<i64>()
        .with_prompt_lengths()
        .collate(samples.iter())?;
    assert_eq!(
        batch.unshifted_labels()?,
        array![[X, X, 7], [8, 9, X], [X, X, X]]
    );
    assert_eq!(
        batch.next_token_targets()?,
        array![[X, 7, X], [9, X, X], [X, X, X]]
    );
    assert_error(
        batch.clone().with_prompt_lengths(&[0, 3, 0]),
        "prompt length of row 1",
    );
    assert_error(batch.with_prompt_lengths(&[0]), "expected 3 prompt lengths");
    Ok(())
}

#[test]
fn prompts_follow_special_tokens_and_cuts() -> Outcome {
    let format = InputFormat::new(PaddingParams::new(0)).template(Template::bert(1, 2));
    let labels =
        |batch: PaddedBatch<i64>, prompt| batch.with_prompt_lengths(&[prompt])?.unshifted_labels();
    assert_eq!(
        labels(format.batch_pairs([[5, 6]], [[7]])?, 2)?,
        array![[X, X, X, X, 7, 2]]
    );
    assert_eq!(labels(format.batch([[5, 6]])?, 2)?, array![[X, X, X, 2]]);
    let short = format.max_length(4).truncate();
    assert_eq!(
        labels(short.batch([[5, 6, 7, 8]])?, 3)?,
        array![[X, X, X, X]]
    );
    let short = short.truncation_direction(TruncationDirection::Left);
    assert_eq!(
        labels(short.batch([[5, 6, 7, 8]])?, 3)?,
        array![[X, X, 8, 2]]
    );
    Ok(())
}

#[test]
fn word_labels_follow_their_tokens_into_windows() -> Outcome {
    let words = [Some(0), Some(0), Some(1), None];
    assert_eq!(align_labels(words, [1, 0], Subwords::First)?, [1, X, 0, X]);
    assert_eq!(align_labels(words, [1, 0], Subwords::All)?, [1, 1, 0, X]);
    assert_error(
        align_labels(words, [1], Subwords::All),
        "word id of token 2",
    );
    assert_error(
        align_labels(words, [5, 0], Subwords::Continue(&[0])),
        "label of word 0",
    );
    let labels = align_labels(words, [1, 0], Subwords::Continue(&[0, 2, 2]))?;

    let format = InputFormat::new(PaddingParams::new(0))
        .template(Template::bert(1, 2))
        .max_length(5);
    let batch = format.windows(1).batch::<i64>([[5, 6, 7, 8]])?;
    assert_eq!(
        batch.token_labels([&labels])?,
        array![[X, 1, 2, 0, X], [X, 0, X, X, X]]
    );
    assert_error(
        batch.token_labels([&labels[1..]]),
        "row 0 needs 4 labels, but has 3",
    );
    Ok(())
}

#[test]
fn causal_masks_hide_padding_and_leave_no_query_blind() -> Outcome {
    let expected = [
        array![[1, 0, 0], [0, 1, 0], [0, 1, 1]],
        array![[1, 0, 0], [1, 1, 0], [1, 1, 0]],
    ];
    for (side, expected) in SIDES.into_iter().zip(expected) {
        let batch = PaddingParams::new(0)
            .direction(side)
            .pad_to_multiple_of(3)
            .pad::<i64>([[5, 6]])?;
        let expected = expected.insert_axis(Axis(0)).insert_axis(Axis(0));
        assert_eq!(batch.causal_mask()?, expected.mapv(|on| on == 1));
        assert_eq!(
            batch.additive_causal_mask::<f32>()?,
            expected.mapv(|on| if on == 1 { 0.0 } else { f32::MIN })
        );
    }
    Ok(())
}
