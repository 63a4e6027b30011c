//! The core of the public API, written as the calls a user makes.
#![allow(
    clippy::needless_borrows_for_generic_args,
    reason = "borrowed input is what is being pinned"
)]

use batchwise::dataloader::dataset;
use batchwise::ndarray::{Array1, Array2, array};
use batchwise::prelude::*;

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

fn close(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() < 1e-6,
        "{actual} is not {expected}"
    );
}

mod encoding {
    use super::*;

    #[test]
    fn one_hot_adds_an_axis_and_leaves_minus_one_off() -> Outcome {
        let indices = array![[3i64, -1], [0, 1]];
        let hot = one_hot(&indices, 4, 1.0f32, 0.0)?;
        assert_eq!(
            hot,
            array![
                [[0., 0., 0., 1.], [0., 0., 0., 0.]],
                [[1., 0., 0., 0.], [0., 1., 0., 0.]]
            ]
        );

        let cold = OneHot::new(3)
            .values(0u8, 1)
            .ignore_index(-100)
            .encode(&array![1i32, -100])?;
        assert_eq!(cold, array![[1, 0, 1], [1, 1, 1]]);

        assert!(one_hot(&array![4u8], 4, 1.0f32, 0.0).is_err());
        assert!(OneHot::new(4).encode(&[-1i64]).is_err());
        Ok(())
    }

    #[test]
    fn labels_get_sorted_codes() -> Outcome {
        let encoder: LabelEncoder<String> = LabelEncoder::fit(["sv", "da", "sv", "nb"])?;
        let codes: Array1<i64> = encoder.transform(["nb", "sv"])?;
        assert_eq!(codes, array![1, 2]);
        Ok(())
    }

    #[test]
    fn hashing_matches_scikit_learn() -> Outcome {
        let counts: Csr<f32> = FeatureHasher::new(8).transform([["cat", "dog", "cat"]])?;
        assert_eq!(
            counts.to_dense()?,
            array![[0., 0., 0., 0., 0., -1., 0., 2.]]
        );
        Ok(())
    }
}

mod padding {
    use super::*;

    #[test]
    fn rows_become_matrices() -> Outcome {
        let rows = [vec![7u32], vec![7, 8, 9]];
        let params = PaddingParams::new(1)
            .direction(PaddingDirection::Left)
            .pad_to_multiple_of(4);
        let batch = params.pad::<i64>(&rows)?;
        assert_eq!(batch.ids(), array![[1, 1, 1, 7], [1, 7, 8, 9]]);
        assert_eq!(batch.attention_mask(), array![[0, 0, 0, 1], [0, 1, 1, 1]]);
        assert_eq!(batch.position_ids(), array![[0, 0, 0, 0], [0, 0, 1, 2]]);

        let too_short = PaddingParams::new(1).strategy(PaddingStrategy::Fixed(2));
        assert!(too_short.pad::<i64>(&rows).is_err());
        Ok(())
    }

    #[test]
    fn encodings_are_padded_in_place_from_tokenizer_json() -> Outcome {
        let params: PaddingParams = serde_json::from_str(
            r#"{"strategy": {"Fixed": 3}, "direction": "Right", "pad_to_multiple_of": 4,
                "pad_id": 9, "pad_type_id": 0, "pad_token": "<pad>"}"#,
        )?;
        let mut encodings = [Encoding::new(vec![5, 6]), Encoding::new(vec![5])];
        pad_encodings(&mut encodings, &params)?;
        assert_eq!(encodings[1].ids(), [5, 9, 9, 9]);
        Ok(())
    }

    #[test]
    fn packing_fills_bins_with_row_indices() -> Outcome {
        let bins: Ragged<usize> = Packer::new(8).pack(&[5, 4, 3, 4])?;
        assert_eq!(bins.rows().collect::<Vec<_>>(), [[0, 2], [1, 3]]);
        Ok(())
    }

    /// `rows` are token ids without special tokens. `dir` is a Hugging Face model folder.
    #[allow(dead_code)]
    fn a_model_folder_says_how(dir: &std::path::Path, rows: &[Vec<u32>]) -> Outcome {
        let format = InputFormat::from_dir(dir)?.truncate();
        let single = format.batch::<i64>(rows)?;
        let pairs = format.batch_pairs::<i64>(rows, rows)?;
        assert_eq!(single.ids().nrows(), pairs.type_ids().nrows());
        Ok(())
    }
}

mod loading {
    use super::*;

    #[test]
    fn arrays_are_gathered_into_batches() -> Outcome {
        let features = Array2::from_shape_fn((10, 3), |(row, _)| row as f32);
        let labels = Array1::from_iter(0..10i64);
        let borrowed = DataLoader::builder((features.view(), &labels))
            .batch_size(4)
            .build()?;
        assert_eq!(borrowed.iter().count(), 3);
        drop(borrowed);

        let loader = DataLoader::builder((features, labels))
            .batch_size(4)
            .shuffle(42)
            .build()?;
        assert_eq!(loader.len(), 3);
        for batch in &loader {
            let (x, y): (Array2<f32>, Array1<i64>) = batch?;
            assert_eq!(x.column(0), y.mapv(|label| label as f32));
        }
        Ok(())
    }

    #[test]
    fn any_iterable_is_batched() -> Outcome {
        let loader = StreamLoader::builder(0..5i64)
            .batch_size(2)
            .drop_last()
            .build()?;
        let batches = loader.into_iter().collect::<Result<Vec<_>, _>>()?;
        assert_eq!(batches, [array![0, 1], array![2, 3]]);

        let loader = StreamLoader::builder(vec![1, 2, 3])
            .batch_size(2)
            .collate_fn(NoOpCollate)
            .build()?;
        assert_eq!(loader.iter().count(), 2);
        assert_eq!(
            loader.into_iter().collect::<Result<Vec<_>, _>>()?,
            [vec![1, 2], vec![3]]
        );

        let samples = vec![(0, vec![1, 2, 3]), (1, vec![4, 5, 6])];
        let loader = StreamLoader::builder(samples).batch_size(2).build()?;
        let batch = loader.iter().next().transpose()?;
        assert_eq!(batch, Some((array![0, 1], array![[1, 2, 3], [4, 5, 6]])));
        Ok(())
    }

    #[test]
    fn a_stream_may_fail() -> Outcome {
        let numbers = ["1", "2", "x"].map(str::parse::<i64>);
        let mut batches = StreamLoader::try_builder(numbers)
            .batch_size(2)
            .build()?
            .into_iter();
        assert_eq!(batches.next().transpose()?, Some(array![1, 2]));
        assert!(batches.next().transpose().is_err());
        Ok(())
    }

    #[test]
    fn the_epoch_can_be_read_and_set() -> Outcome {
        let loader = DataLoader::builder(vec![1i64, 2, 3, 4])
            .batch_size(4)
            .shuffle(7)
            .build()?;
        let first = loader.iter().collect::<Result<Vec<_>, _>>()?;
        assert_eq!(loader.checkpoint().epoch(), 1);
        loader.set_epoch(0);
        assert_eq!(loader.iter().collect::<Result<Vec<_>, _>>()?, first);
        Ok(())
    }

    #[test]
    fn a_checkpoint_resumes_on_other_workers_and_ranks() -> Outcome {
        let builder = || {
            let squares = dataset::from_fn(20, |index| Ok((index * index) as i64));
            DataLoader::builder(squares).batch_size(3).shuffle(7)
        };
        let mut seen = Vec::new();
        let loader = builder().workers(2).build()?;
        let mut saved = String::new();
        for batch in loader.iter().take(2) {
            seen.extend(batch?);
            saved = serde_json::to_string(&loader.checkpoint())?;
        }
        for rank in 0..2 {
            let checkpoint = serde_json::from_str(&saved)?;
            for batch in &builder()
                .shard(Shard::new(rank, 2)?)
                .resume(checkpoint)
                .build()?
            {
                seen.extend(batch?);
            }
        }
        seen.sort_unstable();
        assert_eq!(
            seen,
            (0..20).map(|index| index * index).collect::<Vec<i64>>()
        );
        Ok(())
    }

    #[test]
    fn padding_plugs_into_the_loader() -> Outcome {
        let rows: Vec<(Vec<u32>, i64)> = (1..=20).map(|length| (vec![5; length], 1)).collect();
        let lengths: Vec<usize> = rows.iter().map(|(tokens, _)| tokens.len()).collect();
        let params = PaddingParams::new(0).pad_to_multiple_of(8);
        let loader = DataLoader::builder(rows)
            .batch_sampler(TokenBudget::new(&lengths, 40)?.padding(&params))
            .shuffle(7)
            .collate_fn((params.collator::<i64>(), DefaultCollate))
            .build()?;
        let mut tokens = 0;
        for batch in &loader {
            let (batch, labels) = batch?;
            assert_eq!(batch.ids().nrows(), labels.len());
            assert!(batch.ids().len() <= 40);
            tokens += batch.attention_mask().sum();
        }
        assert_eq!(tokens, 210);
        Ok(())
    }
}

mod metrics {
    use super::*;

    #[test]
    fn a_metric_streams_merges_and_resets() -> Outcome {
        let logits = array![[0.1f32, 2.0, 0.3], [1.5, 0.2, 0.1], [9.0, 0.0, 0.0]];
        let mut here = Accuracy::new().ignore_index(-100);
        here.update(Logits(&logits), &[1i64, 2, -100])?;
        close(here.compute()?, 0.5);

        let mut there = Accuracy::new().ignore_index(-100);
        there.update_weighted(Labels(&[2i64]), &[2i64], &[2.0])?;
        here.merge(&serde_json::from_str(&serde_json::to_string(&there)?)?)?;
        close(here.compute()?, 0.75);

        here.reset();
        assert!(here.compute().is_err());
        Ok(())
    }

    #[test]
    fn classes_are_the_last_axis_and_tuples_update_together() -> Outcome {
        let logits = array![[[3.0f32, 3.0], [0.0, 9.0]]]; // [batch, seq, vocab]
        let mut both = (
            Accuracy::new().ignore_index(-100),
            Perplexity::new().ignore_index(-100),
        );
        both.update(Logits(&logits), &array![[0i64, -100]])?;
        let (accuracy, perplexity) = both.compute()?;
        close(accuracy, 1.0);
        close(perplexity, 2.0);

        // Multilabel, one-hot or a binary mask? It is not guessed.
        assert!(
            Accuracy::new()
                .score(Probabilities(&array![[0.9f32, 0.1]]), &array![[1, 0]])
                .is_err()
        );
        Ok(())
    }

    #[test]
    fn every_metric_also_scores_in_one_call() -> Outcome {
        let logits = array![[0.0f32, 1.0, 2.0], [0.0, 1.0, 2.0]];
        close(
            Accuracy::new()
                .top_k(2)
                .score(Logits(&logits), &[1i64, 0])?,
            0.5,
        );
        close(
            Perplexity::new().score(Logits(&array![[3.0f32, 3.0]]), &[0i64])?,
            2.0,
        );

        let targets = [0i64, 1, 0, 1];
        let positive = [0.5f32, 0.5, 0.5, 0.9];
        close(
            RocAuc::new().score(Probabilities(&positive), &targets)?,
            0.75,
        );
        close(
            AveragePrecision::new().score(Probabilities(&positive), &targets)?,
            0.75,
        );
        close(
            LogLoss::new().score(Probabilities(&positive), &targets)?,
            0.546_200_5,
        );

        let f1 = FScore::new(Average::Macro);
        close(
            f1.score(Labels(&[2i64, 1, 0, 1]), &[2i64, 1, 0, 0])?,
            7.0 / 9.0,
        );

        let predicted = [1.0f32, 1.0, 2.0, 2.0];
        close(
            MeanSquaredError::new().score(Values(&predicted), &[0.0f32, 1.0, 2.0, 3.0])?,
            0.5,
        );
        close(
            R2::new().score(Values(&predicted), &[0.0f32, 1.0, 2.0, 3.0])?,
            0.6,
        );
        Ok(())
    }
}

mod ensembles {
    use super::*;

    #[test]
    fn the_best_models_are_kept_by_a_named_metric() -> Outcome {
        let candidates = [("a", 0.1), ("b", 0.9), ("c", 0.7), ("d", 0.2)].map(|(model, r2)| {
            Candidate::new(model, Scorecard::new().with("r2", r2, Direction::Maximize))
        });
        let kept = BestPerformanceSelector::proportion(0.5).prune(candidates, "r2")?;
        assert_eq!(
            kept.iter().map(|kept| kept.model).collect::<Vec<_>>(),
            ["b", "c"]
        );
        Ok(())
    }

    #[test]
    fn a_selector_turns_a_pool_into_an_ensemble() -> Outcome {
        let predictions = array![[1.0f32, 1.0], [-1.0, -1.0], [5.0, 5.0]]; // [models, rows]
        let targets = array![0.0f32, 0.0];
        let pool = Pool::regression(&predictions, &targets)?;
        let ensemble = GreedySelector::new()
            .rounds(3)
            .select(&pool, Objective::Rmse)?;
        assert_eq!(ensemble.weights(), [0.5, 0.5, 0.0]);
        assert_eq!(ensemble.members(), [0, 1]);
        assert_eq!(
            ensemble.predict(&array![[10.0f32], [20.0], [99.0]])?,
            array![15.0]
        );
        assert_eq!(
            ensemble.predict_members(&[array![10.0f32], array![20.0]])?,
            array![15.0]
        );
        Ok(())
    }

    #[test]
    fn any_metric_can_be_the_objective() -> Outcome {
        // [models, rows, classes]
        let predictions = array![[[0.9f32, 0.1], [0.2, 0.8]], [[0.4, 0.6], [0.7, 0.3]]];
        let targets = array![0i64, 1];
        let pool = Pool::multiclass(Probabilities(&predictions), &targets)?;
        let macro_f1 = Objective::metric(FScore::new(Average::Macro));
        assert_eq!(
            GreedySelector::new().select(&pool, macro_f1)?.members(),
            [0]
        );
        assert_eq!(
            GreedySelector::new()
                .select(&pool, Objective::Accuracy)?
                .members(),
            [0]
        );

        let positive = array![[0.1f32, 0.8], [0.6, 0.3]];
        let pool = Pool::binary(Probabilities(&positive), &targets)?;
        assert_eq!(
            GreedySelector::new()
                .select(&pool, Objective::RocAuc)?
                .members(),
            [0]
        );
        assert!(
            AutoSelector::new()
                .select(&pool, Objective::LogLoss)?
                .weights()[0]
                >= 0.5
        );
        Ok(())
    }
}
