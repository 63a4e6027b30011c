//! Small inputs that are easy to get wrong.

use batchwise_metrics::ndarray::{Array2, array};
use batchwise_metrics::prelude::*;

use crate::{Outcome, close, refused};

#[test]
fn accuracy_leaves_out_the_pad_token_and_shows_as_a_log() -> Outcome {
    let scores = |classes: &[usize]| {
        Array2::from_shape_fn((classes.len(), 4), |(row, class)| {
            f32::from(classes[row] == class)
        })
    };
    let mut accuracy = Tracker::new(Accuracy::new().ignore_index(3));
    assert_eq!(accuracy.to_string(), "Accuracy: epoch n/a - batch n/a");
    accuracy.update(Logits(scores(&[2, 1, 0, 1])), [2, 2, 1, 1])?;
    assert_eq!(
        (accuracy.name(), accuracy.compute()?),
        ("Accuracy".into(), 0.5)
    );
    accuracy.update(
        Logits(scores(&[2, 1, 0, 1, 3, 0, 3])),
        [2, 2, 1, 1, 3, 3, 3],
    )?;
    assert_eq!(
        accuracy.to_string(),
        "Accuracy: epoch 50.00 % - batch 50.00 %"
    );
    accuracy.update(Logits(scores(&[1, 1])), [1, 1])?;
    assert_eq!(
        accuracy.to_string(),
        "Accuracy: epoch 60.00 % - batch 100.00 %"
    );
    accuracy.reset();
    refused(accuracy.compute(), "no updates");
    Ok(())
}

#[test]
fn batches_count_by_their_rows() -> Outcome {
    let mut accuracy = Accuracy::new().ignore_index(0);
    accuracy.update(Labels([1; 10]), [1, 0, 0, 0, 0, 0, 0, 0, 0, 0])?;
    accuracy.update(Labels([2; 10]), [1; 10])?;
    accuracy.update(Labels([0; 10]), [0; 10])?;
    close(accuracy.compute()?, 1.0 / 11.0);

    let mut recall = Recall::new(Average::Binary);
    recall.update(Labels([1, 0, 0]), [1, 1, 1])?;
    recall.update(Labels([0, 1, 0]), [0, 1, 0])?;
    close(recall.compute()?, 0.5);

    let mut auc = RocAuc::new();
    for (logit, target) in [(1.2, 1), (0.9678, 0), (1.7, 1)] {
        auc.update(Logits([logit]), [target])?;
    }
    close(auc.compute()?, 1.0);
    Ok(())
}

#[test]
fn ties_do_not_depend_on_the_order_of_rows() -> Outcome {
    for targets in [[1, 0], [0, 1]] {
        close(
            AveragePrecision::new().score(Probabilities([0.5, 0.5]), targets)?,
            0.5,
        );
        close(
            MeanReciprocalRank::new().score(Values([0.5, 0.5]), targets)?,
            0.75,
        );
        close(HitRateAtK::new(1).score(Values([0.5, 0.5]), targets)?, 0.5);
        close(
            PrecisionAtK::new(1).score(Values([0.5, 0.5]), targets)?,
            0.5,
        );
    }
    close(
        Accuracy::new()
            .top_k(2)
            .score(Logits(Array2::<f32>::ones((4, 4))), [0, 1, 2, 3])?,
        0.5,
    );
    Ok(())
}

#[test]
fn averages_take_the_right_classes() -> Outcome {
    close(
        Precision::new(Average::Binary).score(Labels([1, 1, 1, 0]), [1, 0, 0, 0])?,
        1.0 / 3.0,
    );
    close(
        Recall::new(Average::Binary).score(Labels([1, 1, 1, 0]), [1, 0, 0, 0])?,
        1.0,
    );
    close(
        Recall::new(Average::Macro)
            .ignore_index(0)
            .score(Labels([0, 0, 0, 1]), [0, 0, 1, 1])?,
        0.5,
    );
    close(
        FScore::new(Average::Macro)
            .num_classes(5)
            .score(Labels([2, 1, 0, 1]), [2, 1, 0, 0])?,
        7.0 / 9.0,
    );
    close(
        BalancedAccuracy::new().score(Labels([0, 2, 1, 1]), [0, 0, 1, 1])?,
        0.75,
    );
    close(
        Recall::new(Average::Macro).score(Labels([0, 2, 1, 1]), [0, 0, 1, 1])?,
        0.5,
    );
    close(
        Recall::new(Average::Macro)
            .zero_division(1.0)
            .score(Labels([0, 2, 1, 1]), [0, 0, 1, 1])?,
        2.5 / 3.0,
    );

    let (scores, targets) = (array![[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]], [0, 1]);
    close(RocAuc::new().score(Probabilities(&scores), targets)?, 1.0);
    assert_eq!(
        RocAuc::new()
            .per_class()
            .score(Probabilities(&scores), targets)?,
        [Some(1.0), Some(1.0), None]
    );
    Ok(())
}

#[test]
fn a_million_classes_take_no_matrix() -> Outcome {
    let mut logits = Array2::<f32>::zeros((1, 1_000_000));
    logits[[0, 999_999]] = 1.0;
    let mut f1 = FScore::new(Average::Macro);
    f1.update(Logits(&logits), [999_999])?;
    close(f1.compute()?, 1.0);
    assert!(postcard::to_stdvec(&f1)?.len() < 200);
    Ok(())
}

#[test]
fn certainty_has_a_bin_and_a_loss() -> Outcome {
    close(
        CalibrationError::new()
            .bins(10)
            .score(Probabilities([0.95, 1.0]), [1, 0])?,
        0.475,
    );
    assert_eq!(
        LogLoss::new()
            .score(Probabilities([1.0f32]), [1])?
            .to_bits(),
        0
    );
    close(
        LogLoss::new().score(Probabilities([0.0f64]), [1])?,
        -1e-15f64.ln(),
    );
    close(
        LogLoss::new().score(Probabilities([0.0f32]), [1])?,
        -1e-15f64.ln(),
    );
    #[cfg(feature = "half")]
    close(
        LogLoss::new().score(Probabilities([batchwise_metrics::half::f16::ZERO]), [1])?,
        -1e-15f64.ln(),
    );
    close(
        LogLoss::new()
            .clip(1e-7)
            .score(Probabilities([1.0f32]), [0])?,
        -1e-7f64.ln(),
    );
    Ok(())
}

#[test]
fn extreme_logits_keep_their_precision() -> Outcome {
    let masked = array![[f32::NEG_INFINITY, 3.0, 3.0]];
    close(Perplexity::new().score(Logits(&masked), [1])?, 2.0);
    close(BrierScore::new().score(Logits(&masked), [1])?, 0.5);
    close(Accuracy::new().score(Logits(&masked), [1])?, 1.0);
    assert_eq!(LogLoss::new().score(Logits(&masked), [0])?, f64::INFINITY);
    close(
        LogLoss::new().score(Logits(array![[1e30f32, 1e30]]), [1])?,
        2f64.ln(),
    );
    close(LogLoss::new().score(Logits([-1000.0f32]), [1])?, 1000.0);
    // A stored softmax would round all of these to 1.
    close(
        RocAuc::new().score(Logits(array![[0.0f32, 40.0], [0.0, 50.0]]), [0, 1])?,
        1.0,
    );
    close(
        RocAuc::new().score(Logits(array![[0.0f32, 400.0], [0.0, 500.0]]), [0, 1])?,
        1.0,
    );
    close(RocAuc::new().score(Logits([40.0f32, 50.0]), [0, 1])?, 1.0);
    Ok(())
}

#[test]
fn correlations_hold_for_any_split_and_offset() -> Outcome {
    for (offset, cuts) in [0.0, 1e7]
        .into_iter()
        .flat_map(|offset| (0..25).map(move |cuts| (offset, [cuts / 5, cuts % 5])))
    {
        let (x, y) = (
            [3.0, -0.5, 2.0, 7.0].map(|x| x + offset),
            [2.5, 0.0, 2.0, 8.0].map(|y| y + offset),
        );
        let mut pearson = Pearson::new();
        for bounds in [0, cuts[0].min(cuts[1]), cuts[0].max(cuts[1]), 4].windows(2) {
            let mut part = Pearson::new();
            part.update(Values(&x[bounds[0]..bounds[1]]), &y[bounds[0]..bounds[1]])?;
            pearson.merge(&part)?;
        }
        close(pearson.compute()?, 0.984_869_62);
    }
    Ok(())
}

#[test]
fn negative_retrieval_scores_count() -> Outcome {
    close(
        MeanAveragePrecision::new().score(Values([-1.0, -2.0]), [1, 0])?,
        1.0,
    );
    close(
        MeanReciprocalRank::new().score(Values([-1.0, -2.0]), [1, 0])?,
        1.0,
    );
    Ok(())
}

#[test]
fn undefined_results_say_why() -> Outcome {
    refused(
        RocAuc::new().score(Probabilities([0.1, 0.9]), [1, 1]),
        "only one class",
    );
    refused(
        AveragePrecision::new().score(Probabilities([0.1, 0.9]), [0, 0]),
        "no positives",
    );
    refused(
        RocAuc::new()
            .ignore_index(1)
            .score(Probabilities([0.1, 0.9]), [1, 1]),
        "every row was ignored",
    );
    refused(RocAuc::new().compute(), "no updates");
    refused(
        R2::new().score(Values([0.0; 9]), [0.1; 9]),
        "targets are constant",
    );
    refused(
        R2::new().score(Values(Array2::<f64>::eye(2)), array![[0, 5], [1, 5]]),
        "in output 1",
    );
    refused(
        Pearson::new().score_weighted(Values([9.0, 0.1, 0.1]), [1, 2, 3], [0.0, 0.3, 0.7]),
        "predictions are constant",
    );
    refused(
        Spearman::new().score(Values([1.0, 2.0]), [3, 3]),
        "targets are constant",
    );
    refused(
        Kendall::new().score(Values([1.0, 1.0]), [2, 3]),
        "predictions are constant",
    );
    refused(
        MatthewsCorrelation::new().score(Labels([1, 1]), [0, 1]),
        "one class",
    );
    close(
        MatthewsCorrelation::new()
            .zero_division(0.0)
            .score(Labels([1, 1]), [0, 1])?,
        0.0,
    );
    refused(CohenKappa::new().score(Labels([1, 1]), [1, 1]), "one class");
    refused(
        LogLossReduction::new().score(Probabilities([0.5]), [1]),
        "one class",
    );
    refused(
        WordErrorRate::new().score(Hypotheses(&["a"]), &[" "]),
        "reference is empty",
    );

    let (scores, relevances) = (array![[0.9, 0.1], [0.9, 0.1]], array![[1, 0], [0, 0]]);
    refused(
        Ndcg::new().score(Values(&scores), &relevances),
        "row 1 has no relevant",
    );
    close(
        Ndcg::new()
            .empty_queries(EmptyQueries::Skip)
            .score(Values(&scores), &relevances)?,
        1.0,
    );
    close(
        Ndcg::new()
            .empty_queries(EmptyQueries::Zero)
            .score(Values(&scores), &relevances)?,
        0.5,
    );
    Ok(())
}

#[test]
fn a_variance_that_overflows_between_batches_is_an_error() -> Outcome {
    let mut both = (Pearson::new(), R2::new());
    both.update(Values([0.0]), [0.0])?;
    both.update(Values([1.0]), [1e200])?;
    refused(both.0.compute(), "too large");
    refused(both.1.compute(), "too large");
    Ok(())
}

#[test]
fn weights_for_single_values_mask_outputs() -> Outcome {
    let (predictions, targets) = (array![[1.0, 4.0], [1.0, f64::NAN]], array![[0, 0], [0, 0]]);
    let (metric, mask) = (
        MeanAbsoluteError::new(),
        array![[true, true], [true, false]],
    );
    close(
        metric.score_weighted(Values(&predictions), &targets, &mask)?,
        2.0,
    );
    let each = metric
        .per_output()
        .score_weighted(Values(&predictions), &targets, &mask)?;
    assert_eq!(each, [1.0, 4.0]);
    Ok(())
}

#[test]
fn text_scores_in_one_call_with_weights_or_several_references() -> Outcome {
    let hypotheses = Hypotheses(&["a b", "a x"]);
    close(
        WordErrorRate::new().score_weighted(hypotheses, &["a b"; 2], &[3.0, 1.0])?,
        0.125,
    );
    close(
        RougeL::new().score_multi(hypotheses, &[["x y", "a b"], ["a b", "c"]])?,
        0.75,
    );
    Ok(())
}
