use std::cell::Cell;

use batchwise_tokenizer_padding::ndarray::{array, s};
use batchwise_tokenizer_padding::{BatchSampler, Collate, Error, Seed, prelude::*};
use proptest::prelude::*;

use crate::{Outcome, any_rows, assert_error, lengths};

const X: i64 = IGNORE_INDEX;

#[test]
fn flattened_rows_restart_at_the_first_position() -> Outcome {
    let flat = flatten::<i64>([&[5, 6, 7][..], &[8, 9]])?.with_first_position(2)?;
    assert_eq!(flat.position_ids()?, array![[2, 3, 4, 2, 3]]);
    assert_eq!(flat.cumulative_lengths::<i32>()?, array![0, 3, 5]);
    assert_eq!(flat.unshifted_labels()?, array![[X, 6, 7, X, 9]]);
    assert_eq!(flat.next_token_targets()?, array![[6, 7, X, 9, X]]);
    assert_eq!(
        flatten::<i64>([[0u32; 0]; 0])?.cumulative_lengths::<i32>()?,
        array![0]
    );
    assert_error(flatten::<u8>([[1]; 257]), "segment id 256");
    assert_error(
        flatten::<u8>([[1; 200]; 2])?.cumulative_lengths::<u8>(),
        "cumulative length 400",
    );
    Ok(())
}

#[test]
fn a_long_row_is_an_error_unless_it_is_cut_or_split() -> Outcome {
    let (packer, lengths) = (Packer::new(4), [5, 2, 3, 1]);
    assert!(matches!(
        packer.pack(&lengths),
        Err(Error::OverCapacity {
            row: 0,
            length: 5,
            capacity: 4
        })
    ));
    assert_eq!(packer.truncate().plan(&lengths)?.cut_tokens(), 1);
    assert_eq!(
        packer.truncate().pack(&lengths)?,
        Ragged::from_iter([vec![0], vec![2, 3], vec![1]])
    );
    let split = packer.split().plan(&lengths)?;
    assert_eq!(
        (
            split.bins().len(),
            split.cut_tokens(),
            split.padding_share()
        ),
        (3, 0, 1.0 / 12.0)
    );
    assert_error(packer.split().pack(&lengths), "row 0 is split");
    Ok(())
}

#[test]
fn absurd_sizes_are_refused() {
    assert_error(Packer::new(0).pack(&[]), "the capacity");
    assert_error(Packer::new(1 << 50).pack(&[1]), "the capacity");
    assert_error(
        Packer::new(1).split().plan(&[usize::MAX, usize::MAX]),
        "cannot allocate",
    );
    assert_error(Packer::new(4).sampler(&[1], 0), "at least 1");
    assert_error(Packer::new(4).stream([[1]], 0), "at least 1");
}

#[test]
fn the_tail_of_a_bin_is_one_segment() -> Outcome {
    let batch = Packer::new(6).batch::<i64>([&[5, 6][..], &[7]], 9)?;
    assert_eq!(batch.cumulative_lengths::<u32>()?, array![0, 2, 3, 6]);
    assert_eq!(batch.unshifted_labels()?, array![[X, 6, X, X, X, X]]);
    let mask = batch.causal_mask()?;
    let blocks = array![
        [1, 0, 0, 0, 0],
        [1, 1, 0, 0, 0],
        [0, 0, 1, 0, 0],
        [0, 0, 0, 1, 0],
        [0, 0, 0, 1, 1]
    ];
    assert_eq!(mask.slice(s![0, 0, ..5, ..5]).mapv(u8::from), blocks);
    assert_eq!(
        batch
            .additive_causal_mask::<f64>()?
            .mapv(|bias| bias == 0.0),
        mask
    );
    let planes = batch.into_planes()?;
    assert_eq!(planes.ids, array![[5, 6, 7, 9, 9, 9]]);
    assert_eq!(planes.position_ids, array![[0, 1, 0, 0, 1, 2]]);
    assert_eq!(planes.segment_ids, array![[0, 0, 1, 2, 2, 2]]);
    assert_eq!(planes.attention_mask, array![[1, 1, 1, 0, 0, 0]]);
    Ok(())
}

#[test]
fn concatenated_rows_keep_their_order_prompts_and_labels() -> Outcome {
    let rows = [vec![1, 2], vec![3, 4, 5, 6, 7]];
    let batch = Packer::new(4)
        .concatenate()
        .batch::<i64>(&rows, 0)?
        .with_prompt_lengths(&[0, 4])?;
    assert_eq!(batch.ids(), array![[1, 2, 3, 4], [5, 6, 7, 0]]);
    assert_eq!(
        batch.unshifted_labels()?,
        array![[X, 2, X, X], [X, X, 7, X]]
    );
    assert_eq!(
        batch.token_labels(&rows)?,
        array![[1, 2, 3, 4], [5, 6, 7, X]]
    );
    assert_error(batch.token_labels(&rows[..1]), "expected 2 rows of labels");
    Ok(())
}

#[test]
fn a_plan_refuses_rows_that_it_was_not_made_for() -> Outcome {
    let plan = Packer::new(4).plan(&[3])?;
    assert_error(
        plan.batch::<i64, _>([0], |_| [1, 2], 0),
        "row 0 needs 3 tokens",
    );
    assert_error(plan.batch::<i64, _>([1], |_| [1, 2, 3], 0), "below 1");
    Ok(())
}

#[test]
fn a_stream_holds_about_one_window_and_packs_tightly() -> Outcome {
    let (read, mut rng) = (Cell::new(0), Seed::new(1).rng());
    let rows = std::iter::repeat_with(|| vec![1u8; 1 + rng.below(60)])
        .inspect(|_| read.set(read.get() + 1));
    let (mut given, mut tokens) = (0, 0);
    for bin in Packer::new(128).stream(rows, 200)?.take(2000) {
        let bin = bin?;
        (given, tokens) = (given + bin.pieces().len(), tokens + bin.ids().len());
        assert!(read.get() - given <= 300);
    }
    assert!(tokens > 2000 * 127);
    Ok(())
}

#[test]
fn a_stream_names_a_bad_row_and_goes_on() -> Outcome {
    let rows = [
        Ok(vec![1u32]),
        Err("no such file"),
        Ok(vec![2; 5]),
        Ok(vec![3]),
    ];
    let mut bins = Packer::new(4).try_stream(rows, 10)?;
    assert_error(
        bins.next().unwrap(),
        "row 1 of the stream failed: no such file",
    );
    assert_error(bins.next().unwrap(), "row 2 has 5 tokens");
    let bin = bins.next().unwrap()?;
    assert_eq!(bin.ids(), [1, 3]);
    assert!(bins.next().is_none());
    assert_error(
        Packer::new(1).collator::<i64>(0).collate([bin].iter()),
        "the collator's capacity",
    );
    Ok(())
}

/// How full each bin is, in rising order, when rows are placed one at a time.
fn plain_best_fit(lengths: &[usize], capacity: usize) -> Vec<usize> {
    let (mut lengths, mut fills) = (lengths.to_vec(), Vec::new());
    lengths.sort_unstable();
    for length in lengths.into_iter().rev() {
        match fills
            .iter_mut()
            .filter(|fill| **fill + length <= capacity)
            .max()
        {
            Some(fill) => *fill += length,
            None => fills.push(length),
        }
    }
    fills.sort_unstable();
    fills
}

fn any_lengths() -> impl Strategy<Value = (usize, Vec<usize>)> {
    let capacity = prop_oneof![
        1..20usize,
        60..70usize,
        4000..4200usize,
        300_000..300_001usize
    ];
    (capacity, 1..5usize).prop_flat_map(|(capacity, part)| {
        (
            Just(capacity),
            prop::collection::vec(0..=capacity / part, 0..200),
        )
    })
}

proptest! {
    #[test]
    fn bins_are_as_full_as_a_plain_best_fit_makes_them((capacity, lengths) in any_lengths()) {
        let bins = Packer::new(capacity).pack(&lengths)?;
        let mut fills = Vec::from_iter(bins.rows().map(|bin| bin.iter().map(|&row| lengths[row]).sum::<usize>()));
        let (mut rows, _) = bins.into_parts();
        fills.sort_unstable();
        rows.sort_unstable();
        prop_assert_eq!(fills, plain_best_fit(&lengths, capacity));
        prop_assert_eq!(rows, Vec::from_iter(0..lengths.len()));
    }

    #[test]
    fn pack_then_unpack_loses_nothing(rows in any_rows(20, 30), capacity in 1..40usize, window in 1..9usize) {
        let packer = Packer::new(capacity);
        let whole = Ragged::from_iter(rows.clone());
        let cut = Ragged::from_iter(rows.iter().map(|row| row.iter().copied().take(capacity)));
        for (packer, expected) in [(Packer::new(30), &whole), (packer.split(), &whole), (packer.concatenate(), &whole), (packer.truncate(), &cut)] {
            let bins = packer.stream(&rows, window)?.collect::<Result<Vec<_>, _>>()?;
            let collator = packer.collator::<u32>(7);
            for batch in [packer.batch(&rows, 7)?, collator.collate(rows.iter()).unwrap(), collator.collate(bins.iter()).unwrap()] {
                prop_assert_eq!(&batch.unpack(batch.ids())?, expected);
                prop_assert_eq!(batch.cut_tokens(), whole.values().len() - expected.values().len());
            }
        }
        let flat = flatten::<u32>(&rows)?;
        prop_assert_eq!(flat.unpack(flat.ids())?, whole);
    }

    #[test]
    fn a_concatenated_stream_is_the_concatenated_whole(rows in any_rows(20, 30), capacity in 1..40usize, window in 1..9usize) {
        let bins = Packer::new(capacity).concatenate().stream(&rows, window)?;
        let bins = Vec::from_iter(bins.map(|bin| bin.unwrap().ids().to_vec()).filter(|ids| !ids.is_empty()));
        prop_assert_eq!(bins, Vec::from_iter(rows.concat().chunks(capacity).map(<[_]>::to_vec)));
    }

    #[test]
    fn a_samplers_batch_never_needs_more_bins(rows in any_rows(60, 20), per_batch in 1..4usize, seed: Option<u64>) {
        let packer = Packer::new(24);
        let batches = packer.sampler(&lengths(&rows), per_batch)?.batches(0, seed.map(Seed::new)).unwrap();
        prop_assert_eq!(batches.len(), packer.pack(&lengths(&rows))?.len().div_ceil(per_batch));
        for batch in &batches {
            // A loader may split a batch between ranks.
            for part in [batch, &batch[..batch.len() / 2], &batch[batch.len() / 2..]] {
                let packed = packer.collator::<i64>(0).collate(part.iter().map(|&row| &rows[row])).unwrap();
                prop_assert!(packed.len() <= per_batch);
            }
        }
        let (mut seen, _) = batches.into_parts();
        seen.sort_unstable();
        prop_assert_eq!(seen, Vec::from_iter(0..rows.len()));
    }
}
