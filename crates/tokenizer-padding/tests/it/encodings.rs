use batchwise_tokenizer_padding::{Collate, Error, ndarray::array, prelude::*};
use proptest::prelude::*;
use serde::Deserialize;

use crate::{Outcome, SIDES, answer, any_rows, any_side, assert_error};

#[derive(Debug, PartialEq, Deserialize)]
struct Columns {
    ids: Vec<u32>,
    type_ids: Vec<u32>,
    attention_mask: Vec<u32>,
    tokens: Vec<String>,
    offsets: Vec<(usize, usize)>,
    word_ids: Vec<Option<u32>>,
    special_tokens_mask: Vec<u32>,
    overflowing: Vec<Columns>,
}

impl Columns {
    fn of(encoding: &Encoding) -> Self {
        Self {
            ids: encoding.ids().to_vec(),
            type_ids: encoding.type_ids().to_vec(),
            attention_mask: encoding.attention_mask().to_vec(),
            tokens: encoding.tokens().unwrap().map(str::to_owned).collect(),
            offsets: encoding.offsets().unwrap().collect(),
            word_ids: encoding.word_ids().unwrap().collect(),
            special_tokens_mask: encoding.special_tokens_mask().unwrap().collect(),
            overflowing: encoding.overflowing().iter().map(Self::of).collect(),
        }
    }

    /// Some columns are set before the mask and some after, since both orders must work.
    fn encoding(&self) -> Result<Encoding, Error> {
        let windows: Result<_, _> = self.overflowing.iter().map(Self::encoding).collect();
        Encoding::new(&self.ids[..])
            .with_overflowing(windows?)
            .with_tokens(&self.tokens)?
            .with_offsets(&self.offsets[..])?
            .with_attention_mask(&self.attention_mask)?
            .with_type_ids(&self.type_ids)?
            .with_word_ids(&self.word_ids[..])?
            .with_special_tokens_mask(&self.special_tokens_mask[..])
    }
}

#[test]
fn every_column_and_window_is_padded_as_tokenizers_does() -> Outcome {
    for side in SIDES {
        let at = |name| format!("/encodings/{}/{name}", side.as_ref());
        let (before, after): (Vec<Columns>, Vec<Columns>) =
            (answer(&at("before")), answer(&at("after")));
        let mut encodings = before
            .iter()
            .map(Columns::encoding)
            .collect::<Result<Vec<_>, _>>()?;
        pad_encodings(&mut encodings, &answer(&at("padding")))?;
        assert_eq!(Vec::from_iter(encodings.iter().map(Columns::of)), after);
        assert_eq!(after[0].encoding()?, encodings[0]);
        assert_eq!(after[1].overflowing.len(), 2);
    }
    Ok(())
}

#[test]
fn a_failure_leaves_every_encoding_as_it_was() {
    let mut encodings = [
        Encoding::new([1]),
        Encoding::new([1]).with_overflowing(vec![Encoding::new([1; 5])]),
    ];
    let before = encodings.clone();
    assert_error(
        pad_encodings(
            &mut encodings,
            &PaddingParams::new(0).strategy(PaddingStrategy::Fixed(4)),
        ),
        "row 1",
    );
    assert_eq!(encodings, before);
}

#[test]
fn columns_must_fit_the_ids() {
    let encoding = || Encoding::new([1, 2, 3]);
    assert!(encoding().tokens().is_none());
    assert_error(
        encoding().with_type_ids([0]),
        "expected 3 type ids, but got 1",
    );
    assert_error(encoding().with_tokens(["a"]), "3 tokens");
    assert_error(encoding().with_word_ids([None]), "3 word ids");
    assert_error(encoding().with_attention_mask([1, 0, 1]), "column 2");
    assert_error(encoding().with_attention_mask([2, 0, 0]), "column 0");
    assert_error(
        encoding()
            .with_attention_mask([0, 1, 1])
            .unwrap()
            .with_attention_mask([1, 1, 1]),
        "column 0",
    );
}

#[test]
fn encodings_bring_their_type_ids_into_a_batch() -> Outcome {
    let encodings = [
        Encoding::new([5, 6, 7]).with_type_ids([0, 1, 1])?,
        Encoding::new([8]).with_type_ids([2])?,
    ];
    let params = PaddingParams::new(0).direction(PaddingDirection::Left);
    assert_eq!(
        params.pad::<i64>(&encodings)?.type_ids(),
        array![[0, 1, 1], [0, 0, 2]]
    );
    assert_eq!(
        params.collator::<i64>().collate(encodings.iter())?,
        params.pad(&encodings)?
    );
    Ok(())
}

#[test]
fn many_encodings_are_padded_on_threads() -> Outcome {
    let mut encodings =
        Vec::from_iter((0..200).map(|row| Encoding::new(vec![row; 9 * row as usize])));
    let params = PaddingParams::new(999).direction(PaddingDirection::Left);
    let expected = params.pad::<u32>(&encodings)?;
    pad_encodings(&mut encodings, &params)?;
    assert!(
        encodings.iter().map(Encoding::ids).eq(expected
            .ids()
            .outer_iter()
            .map(|row| row.to_slice().unwrap()))
    );
    Ok(())
}

#[test]
fn masks_are_right_at_any_length_and_with_padding_on_both_sides() -> Outcome {
    for len in [3, 4095, 4096, 4097] {
        let mask = |real: std::ops::Range<usize>, len| {
            Vec::from_iter((0..len).map(|at| u32::from(real.contains(&at))))
        };
        let mut encoding = Encoding::new(vec![5; len]);
        for real in [0..len, 1..len, 1..len - 1, 1..1] {
            encoding = encoding.with_attention_mask(mask(real.clone(), len))?;
            assert_eq!(encoding.attention_mask(), mask(real.clone(), len));
            assert_eq!(encoding.type_ids(), vec![0; len]);
            for side in crate::SIDES {
                let mut both = [encoding.clone(), Encoding::new(vec![6; len + 1])];
                pad_encodings(&mut both, &PaddingParams::new(0).direction(side))?;
                let start = if side == PaddingDirection::Left {
                    len + 1 - real.len()
                } else {
                    0
                };
                assert_eq!(
                    both[0].attention_mask(),
                    mask(start..start + real.len(), len + 1)
                );
                assert_eq!(both[0].type_ids(), vec![0; len + 1]);
            }
        }
    }
    Ok(())
}

proptest! {
    #[test]
    fn padding_again_equals_padding_once(rows in any_rows(4, 12), sides in [any_side(), any_side()], multiples in [0..20usize, 0..20], typed in 0..2u32, pad_types in [0..2u32, 0..2]) {
        let params = [0, 1].map(|at| PaddingParams::new(60 + at as u32).pad_type_id(pad_types[at]).direction(sides[at]).pad_to_multiple_of(multiples[at]));
        let encoding = |ids: &Vec<u32>| Encoding::new(&ids[..]).with_type_ids(Vec::from_iter(ids.iter().map(|id| id * typed))).unwrap();
        let mut encodings = Vec::from_iter(rows.iter().map(encoding));
        let expected = params[1].pad::<u32>(&encodings)?.into_planes()?;
        params.iter().try_for_each(|params| pad_encodings(&mut encodings, params))?;
        for (row, encoding) in encodings.iter().enumerate() {
            prop_assert_eq!(encoding.ids(), expected.ids.row(row).to_vec());
            prop_assert_eq!(encoding.type_ids(), expected.type_ids.row(row).to_vec());
            prop_assert_eq!(encoding.attention_mask(), expected.attention_mask.row(row).to_vec());
        }
    }
}
