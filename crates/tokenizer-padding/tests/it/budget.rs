use std::collections::BTreeSet;

use batchwise_tokenizer_padding::ndarray::{Array2, array};
use batchwise_tokenizer_padding::{BatchSampler, Seed, prelude::*};
use proptest::prelude::*;

use crate::{Outcome, assert_error};

#[test]
fn similar_lengths_share_a_batch_and_save_padding() -> Outcome {
    let budget = TokenBudget::new(&[2, 8, 3, 7], 16)?;
    let plan = budget.plan()?;
    assert_eq!(Vec::from_iter(plan.batches()), [[1, 3], [2, 0]]);
    assert_eq!(
        (plan.padded_tokens(), plan.padding_share()),
        (22, 2.0 / 22.0)
    );
    assert_eq!(budget.plan_in_order(2)?.padding_share(), 10.0 / 30.0);
    assert_eq!(TokenBudget::new(&[], 1)?.plan()?.padding_share(), 0.0);
    Ok(())
}

#[test]
fn each_epoch_has_other_batches_even_without_ties() -> Outcome {
    let budget = TokenBudget::new(&Vec::from_iter(1..=200), 2000)?;
    let epoch = |seed| budget.batches(0, Some(Seed::new(seed))).unwrap();
    assert_eq!(epoch(1), epoch(1));
    let contents = BTreeSet::from_iter(
        (0..8).map(|seed| BTreeSet::from_iter(epoch(seed).rows().map(<[_]>::to_vec))),
    );
    assert!(contents.len() >= 4);
    Ok(())
}

#[test]
fn a_seed_gives_the_same_batches_in_every_release() -> Outcome {
    let lengths = [3, 3, 1, 4, 3, 1, 2, 2];
    let batches = TokenBudget::new(&lengths, 8)?.batches(0, Some(Seed::new(7)))?;
    assert_eq!(
        batches.into_parts(),
        (vec![3, 1, 0, 6, 5, 2, 4, 7], vec![0, 1, 3, 6, 8])
    );
    let batches = Packer::new(4)
        .sampler(&lengths, 2)?
        .batches(0, Some(Seed::new(7)))?;
    assert_eq!(
        batches.into_parts(),
        (vec![4, 5, 1, 0, 2, 6, 7, 3], vec![0, 3, 7, 8])
    );
    Ok(())
}

#[test]
fn a_row_over_the_budget_is_named() -> Outcome {
    assert_error(TokenBudget::new(&[1, 11], 10), "row 1 takes 11");
    assert_error(TokenBudget::new(&[], 0), "at least 1");
    let budget = || TokenBudget::new(&[1, 9], 10).unwrap();
    assert_error(
        budget()
            .padding(&PaddingParams::new(0).pad_to_multiple_of(8))
            .batches(0, None),
        "row 1 takes 16",
    );
    assert_error(
        budget()
            .padding(&PaddingParams::new(0).strategy(PaddingStrategy::Fixed(5)))
            .plan(),
        "row 1",
    );
    assert_error(budget().max_rows(0).plan(), "at least 1");
    assert_error(
        TokenBudget::new(&[usize::MAX], usize::MAX)?.plan(),
        "padded length",
    );
    Ok(())
}

#[test]
fn results_must_match_the_plan() -> Outcome {
    let plan = TokenBudget::new(&[1, 4, 2], 4)?.plan()?;
    assert_eq!(
        plan.restore_arrays([array![[1, 1]], array![[2, 0], [2, 0]].reversed_axes()])?,
        array![[0, 0], [1, 1], [2, 2]]
    );
    assert_error(plan.restore([0; 2]), "expected 3 results, but got 2");
    assert_error(plan.restore([0; 4]), "got 4");
    assert_error(plan.restore_arrays([array![[1]], array![[2]]]), "batch 1");
    assert_error(
        plan.restore_arrays([array![[1]], array![[2, 2], [0, 0]]]),
        "batch 1",
    );
    assert_eq!(
        TokenBudget::new(&[], 4)?
            .plan()?
            .restore_arrays([(); 0].map(|()| Array2::<f32>::zeros((0, 0))))?
            .len(),
        0
    );
    Ok(())
}

proptest! {
    #[test]
    fn every_row_comes_once_and_no_batch_is_over_budget(
        lengths in prop::collection::vec(0..300usize, 0..60),
        budget in 320..2000usize, multiple in 0..17usize, max_rows in 1..30usize, seed: Option<u64>,
    ) {
        let params = PaddingParams::new(0).pad_to_multiple_of(multiple);
        let sampler = TokenBudget::new(&lengths, budget)?.padding(&params).max_rows(max_rows);
        let plan = seed.map_or_else(|| sampler.plan(), |seed| sampler.shuffled_plan(Seed::new(seed)))?;
        prop_assert!(plan.batches().len() <= sampler.plan()?.batches().len() + 1);
        let mut cells = 0;
        for rows in plan.batches() {
            let batch = params.pad::<u16>(rows.iter().map(|&row| vec![1u16; lengths[row]]))?;
            prop_assert!((1..=max_rows).contains(&rows.len()) && batch.ids().len() <= budget);
            cells += batch.ids().len() as u64;
        }
        prop_assert_eq!(cells, plan.padded_tokens());
        prop_assert_eq!(plan.restore(plan.batches().flatten().copied())?, Vec::from_iter(0..lengths.len()));
    }
}

#[test]
fn a_formats_budget_counts_special_tokens_cuts_and_multiples() -> Outcome {
    let rows: Vec<Vec<u32>> = [1, 40, 3, 2].map(|length| vec![7; length]).into();
    let format = InputFormat::new(PaddingParams::new(0).pad_to_multiple_of(4))
        .template(Template::bert(101, 102))
        .max_length(12);
    let cutting = format.clone().truncate();
    let plan = cutting.token_budget(&rows, 12)?.plan()?;
    let mut shapes = Vec::new();
    for rows in plan.select(&rows)? {
        shapes.push(cutting.batch::<i64>(rows)?.shape());
    }
    assert_eq!(shapes, [[1, 12], [1, 8], [2, 4]]);
    assert!(plan.select(&rows[1..]).is_err());

    let error = format.windows(0).token_budget(&rows, 99).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("row 1 becomes several windows")
    );
    Ok(())
}
