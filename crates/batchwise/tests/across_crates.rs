//! What only shows when two crates meet.

use batchwise::ndarray::{Array3, array, s};
use batchwise::prelude::*;

type Outcome = Result<(), BoxError>;

#[test]
fn both_kinds_of_causal_labels_give_one_perplexity() -> Outcome {
    // The pad id is also the end of a sequence, which must still be scored.
    let batch = PaddingParams::new(0).pad::<i64>(&[vec![1u32, 2, 3, 0], vec![3, 0]])?;
    // A model that gives the successor of each id 1/2, and the other three ids 1/6 each.
    let logits = Array3::from_shape_fn((2, 4, 4), |(row, position, id)| {
        if id as i64 == (batch.ids()[[row, position]] + 1) % 4 {
            3f64.ln()
        } else {
            0.0
        }
    });
    let perplexity = Perplexity::new().ignore_index(IGNORE_INDEX);

    let shifted = perplexity.score(Logits(&logits), batch.next_token_targets()?)?;
    let labels = batch.unshifted_labels()?;
    let by_hand = perplexity.score(
        Logits(logits.slice(s![.., ..-1, ..])),
        labels.slice(s![.., 1..]),
    )?;
    assert!((shifted - 2.0).abs() < 1e-9 && (by_hand - 2.0).abs() < 1e-9);
    // Forgetting to shift scores each token against itself.
    assert!((perplexity.score(Logits(&logits), &labels)? - 6.0).abs() < 1e-9);
    Ok(())
}

#[test]
fn encoders_collate_in_a_loader() -> Outcome {
    let (cities, classes) = (vec!["Oslo", "Lund", "Oslo"], array![1u8, 0, 1]);
    let encoder = OneHotEncoder::<String>::fit(&cities)?;
    let builder = DataLoader::builder((cities, classes))
        .batch_size(2)
        .workers(1);
    let loader = builder.collate_fn((encoder, OneHot::new(2))).build()?;
    let hot = array![[0.0, 1.0], [1.0, 0.0]];
    assert_eq!(loader.iter().next().transpose()?, Some((hot.clone(), hot)));
    Ok(())
}

#[test]
fn ranks_with_a_token_budget_merge_to_the_score_of_one_process() -> Outcome {
    let rows: Vec<(Vec<u32>, i64)> = (1..=7)
        .map(|len| (vec![5; len], i64::from(len % 3 == 0)))
        .collect();
    let lengths: Vec<usize> = rows.iter().map(|row| row.0.len()).collect();
    // With nine ranks, some get an empty batch.
    for world in [1, 3, 9] {
        let mut total = Accuracy::new();
        for rank in 0..world {
            let loader = DataLoader::builder(&rows)
                .batch_sampler(TokenBudget::new(&lengths, 12)?)
                .shuffle(1)
                .shard(Shard::new(rank, world)?)
                .collate_fn((PaddingParams::new(0).collator::<i64>(), DefaultCollate))
                .build()?;
            let mut here = Accuracy::new();
            for batch in &loader {
                let (padded, targets) = batch?;
                let is_long: Vec<bool> = padded.lengths().iter().map(|&len| len > 5).collect();
                here.update(Labels(&is_long), &targets)?;
            }
            total.merge(&here)?;
        }
        assert_eq!(total.compute()?, 5.0 / 7.0);
    }
    Ok(())
}
