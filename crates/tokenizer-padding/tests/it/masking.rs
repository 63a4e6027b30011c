use batchwise_tokenizer_padding::{Seed, prelude::*};

use crate::{Outcome, assert_error};

fn masker() -> TokenMasker {
    TokenMasker::new(3, 1000, [0, 1, 2, 500, 999])
}

#[test]
fn tokens_are_chosen_and_replaced_at_berts_rates() -> Outcome {
    let (ids, labels) = masker().mask(vec![7u32; 200_000], &mut Seed::new(1).rng())?;
    let chosen = Vec::from_iter(
        ids.iter()
            .zip(&labels)
            .filter(|pair| *pair.1 == 7)
            .map(|pair| *pair.0),
    );
    assert!(
        ids.iter()
            .zip(&labels)
            .all(|(&id, &label)| label == 7 || (id, label) == (7, IGNORE_INDEX))
    );
    let share =
        |id| chosen.iter().filter(|&&chosen| chosen == id).count() as f64 / chosen.len() as f64;
    assert!((chosen.len() as f64 / 200_000.0 - 0.15).abs() < 0.004);
    assert!((share(3) - 0.8).abs() < 0.01 && (share(7) - 0.1).abs() < 0.01);
    Ok(())
}

#[test]
fn every_ordinary_token_is_drawn_and_no_special_one() -> Outcome {
    let masker = TokenMasker::new(3, 8, [0, 4, 7, 20])
        .probability(1.0)
        .replace(0.0, 1.0);
    let (ids, _) = masker.mask([1u8; 200], &mut Seed::new(1).rng())?;
    assert_eq!(
        std::collections::BTreeSet::from_iter(ids),
        [1, 2, 5, 6].into()
    );
    Ok(())
}

#[test]
fn a_seed_gives_the_same_masks_in_every_release() -> Outcome {
    let mask = |seed| {
        masker()
            .probability(0.5)
            .mask(Vec::from_iter(10..22u32), &mut Seed::new(seed).rng())
    };
    assert_eq!(mask(1)?.0, [10, 11, 12, 3, 3, 15, 16, 17, 3, 19, 20, 21]);
    assert_ne!(mask(1)?, mask(2)?);
    Ok(())
}

#[test]
fn words_are_chosen_whole() -> Outcome {
    let words = Vec::from_iter((0..3000).map(|token| (token >= 3).then_some(token / 3)));
    let (_, labels) = masker().mask_words([7u32; 3000], &words, &mut Seed::new(1).rng())?;
    assert!(
        labels
            .chunks(3)
            .all(|word| word == [7; 3] || word == [IGNORE_INDEX; 3])
    );
    assert_eq!(labels[0], IGNORE_INDEX);
    assert!((110..190).contains(&labels.chunks(3).filter(|word| word[0] == 7).count()));
    assert_error(
        masker().mask_words([7u32], &words, &mut Seed::new(1).rng()),
        "word ids",
    );
    Ok(())
}

#[test]
fn a_batch_keeps_its_padding_and_special_tokens() -> Outcome {
    let format = InputFormat::new(PaddingParams::new(9)).template(Template::bert(11, 12));
    let mut batch = format.batch::<i64>([&[7][..], &[500, 8]])?;
    let labels = masker()
        .probability(1.0)
        .replace(1.0, 0.0)
        .mask_batch(&mut batch, &mut Seed::new(1).rng())?;
    assert_eq!(
        batch.ids().as_slice(),
        Some(&[11, 3, 12, 9, 11, 500, 3, 12][..])
    );
    assert_eq!(
        labels.as_slice(),
        Some(&[-100, 7, -100, -100, -100, -100, 8, -100][..])
    );
    Ok(())
}

#[test]
fn senseless_options_are_refused() {
    let rng = &mut Seed::new(1).rng();
    assert_error(masker().probability(f64::NAN).mask([7], rng), "probability");
    assert_error(masker().replace(0.8, 0.3).mask([7], rng), "sum");
    assert_error(masker().mask([7u8], rng), "token id 999");
    assert_error(TokenMasker::new(0, 0, []).mask([7], rng), "vocabulary size");
}
