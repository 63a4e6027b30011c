//! Ranks, axes and sizes that the reference inputs do not have.

use batchwise_metrics::ndarray::{Array, Array1, Array2, Axis, array, s};
use batchwise_metrics::prelude::*;
use batchwise_tensor_core::Seed;

use crate::reference::REFERENCE;
use crate::{Outcome, close};

#[test]
fn a_class_axis_equals_moving_it_last() -> Outcome {
    let mut rng = Seed::new(1).rng();
    let logits = Array::from_shape_simple_fn((3, 7, 40, 41), || rng.uniform() as f32);
    let mask =
        Array::from_shape_simple_fn((3, 40, 41), || [0u8, 1, 2, 3, 4, 5, 6, 255][rng.below(8)]);
    let moved = logits
        .view()
        .permuted_axes([0, 2, 3, 1])
        .as_standard_layout()
        .into_owned();
    let (iou, loss) = (
        Jaccard::new(Average::Macro).ignore_index(255),
        LogLoss::new().ignore_index(255),
    );
    let expected = (iou.clone(), loss.clone()).score_weighted(Logits(&moved), &mask, [1, 0, 2])?;
    let weights = Array::from_shape_fn(mask.dim(), |(image, ..)| [1, 0, 2][image]);
    assert_eq!(
        (iou.class_axis(1), loss.class_axis(1)).score_weighted(Logits(&logits), &mask, weights)?,
        expected
    );

    let tags = logits.mapv(|logit| (logit * 100.0) as u8 % 2);
    let dice = Dice::new(Average::Macro).multilabel().per_class();
    let expected = dice.score(
        Probabilities(&moved),
        tags.view().permuted_axes([0, 2, 3, 1]),
    )?;
    assert_eq!(
        Dice::new(Average::Macro)
            .multilabel()
            .class_axis(1)
            .per_class()
            .score(Probabilities(&logits), &tags)?,
        expected
    );
    Ok(())
}

#[test]
fn shifted_views_of_wide_padded_logits_match_a_plain_loop() -> Outcome {
    let mut rng = Seed::new(2).rng();
    let logits = Array::from_shape_simple_fn((3, 9, 20_000), || rng.uniform() as f32 * 9.0);
    let ids = Array::from_shape_fn((3, 9), |(_, position)| {
        if position % 4 > 1 {
            -100
        } else {
            rng.below(20_000) as i64
        }
    });
    let (logits, ids) = (logits.slice(s![.., ..-1, ..]), ids.slice(s![.., 1..]));
    let rows = logits
        .lanes(Axis(2))
        .into_iter()
        .zip(ids)
        .filter(|(_, id)| **id >= 0);
    let losses: Array1<f64> = rows
        .map(|(row, &id)| {
            row.iter()
                .map(|&x| f64::from(x - row[id as usize]).exp())
                .sum::<f64>()
                .ln()
        })
        .collect();
    close(
        LogLoss::new()
            .ignore_index(-100)
            .score(Logits(logits), ids)?,
        losses.mean().unwrap(),
    );
    let kept = RocAuc::new().ignore_index(-100).average(Average::Micro);
    let counted: Vec<usize> = (0..8).filter(|&position| ids[[0, position]] >= 0).collect();
    close(
        kept.score(Logits(logits), ids)?,
        kept.score(
            Logits(logits.select(Axis(1), &counted)),
            ids.select(Axis(1), &counted),
        )?,
    );
    Ok(())
}

#[test]
fn one_column_is_binary_and_never_broadcasts() -> Outcome {
    close(
        Accuracy::new().score(Logits(array![[-1.0], [1.0]]), [false, true])?,
        1.0,
    );
    close(
        Accuracy::new()
            .binary()
            .score(Probabilities(array![[0.9, 0.1]]), array![[1.0, 1.0]])?,
        0.5,
    );
    close(
        Accuracy::new()
            .threshold(0.3)
            .score(Probabilities([0.3f32]), [0])?,
        1.0,
    );
    close(
        Accuracy::new()
            .threshold(0.2)
            .score(Logits(array![[5.0, 4.0], [5.0, 3.0]]), [1, 0])?,
        1.0,
    );
    close(
        MeanSquaredError::new().score(Values(array![[1.0], [2.0]]), [1, 4])?,
        2.0,
    );
    Ok(())
}

#[test]
fn a_confusion_matrix_grows_with_its_classes() -> Outcome {
    let (mut rng, mut expected) = (Seed::new(3).rng(), Array2::<f64>::zeros((300, 300)));
    let mut both = (ConfusionMatrix::new(), ClassificationReport::new());
    for (rows, classes) in [
        (5, 2),
        (3000, 32),
        (3, 300),
        (3000, 33),
        (50_000, 300),
        (9, 7),
    ] {
        let [predicted, targets] =
            [(); 2].map(|()| Array1::from_shape_simple_fn(rows, || rng.below(classes)));
        targets
            .iter()
            .zip(&predicted)
            .for_each(|(&target, &class)| expected[[target, class]] += 1.0);
        both.update(Labels(predicted), targets)?;
    }
    let (confusion, report) = both.compute()?;
    assert_eq!(confusion.counts(), expected);
    assert_eq!(confusion.report(), report);
    Ok(())
}

#[test]
fn a_query_may_be_split_over_batches_and_ranks() -> Outcome {
    let input = &REFERENCE.inputs["tied queries"];
    let mut rows: Vec<usize> = (0..480).collect();
    Seed::new(4).rng().shuffle(&mut rows);
    let mut all = Ndcg::new().top_k(3);
    for part in rows.chunks(77) {
        let [scores, grades] = [&input.predictions, &input.targets]
            .map(|all| Array1::from_iter(part.iter().map(|&row| all.values[row])));
        let mut rank = Ndcg::new().top_k(3);
        rank.update_grouped(
            Values(scores),
            grades,
            Vec::from_iter(part.iter().map(|row| u64::MAX - *row as u64 / 8)),
        )?;
        all.merge(&serde_json::from_str(&serde_json::to_string(&rank)?)?)?;
    }
    close(
        all.compute()?,
        REFERENCE.answers["ndcg@3/tied queries"].plain[0],
    );
    Ok(())
}

#[test]
fn long_inputs_match_their_definitions() -> Outcome {
    let mut rng = Seed::new(5).rng();
    let [x, y] = [(); 2].map(|()| Array1::from_shape_simple_fn(700, || rng.below(900) as f64));
    let sign = |values: &Array1<f64>, pair: usize| {
        f64::from(values[pair / 700].total_cmp(&values[pair % 700]) as i8)
    };
    let agreement = |a, b| {
        (0..700 * 700)
            .map(|pair| sign(a, pair) * sign(b, pair))
            .sum::<f64>()
    };
    close(
        Kendall::new().score(Values(&x), &y)?,
        agreement(&x, &y) / (agreement(&x, &x) * agreement(&y, &y)).sqrt(),
    );
    let relevant = y.mapv(|y| y < 300.0);
    close(
        MeanAveragePrecision::new().score(Values(&x), &relevant)?,
        AveragePrecision::new().score(Values(&x), &relevant)?,
    );
    Ok(())
}

#[test]
fn bins_bound_the_exact_areas() -> Outcome {
    let mut rng = Seed::new(6).rng();
    let scores = Array1::from_shape_simple_fn(3000, || rng.uniform());
    let targets = scores.mapv(|score| rng.uniform() < score);
    macro_rules! check {
        ($($metric:expr),*) => {$(
            let exact = $metric.score(Probabilities(&scores), &targets)?;
            for (bins, width) in [(1, 1.0), (10, 0.1), (1000, 0.002)] {
                let mut binned = $metric.bins(bins);
                binned.update(Probabilities(&scores), &targets)?;
                let bounds = binned.bounds()?;
                assert!(bounds.contains(&exact) && bounds.contains(&binned.compute()?), "{exact} {bounds:?}");
                assert!(bounds.end() - bounds.start() <= width, "{bounds:?}");
            }
        )*};
    }
    check!(
        RocAuc::new(),
        RocAuc::new().max_fpr(0.5),
        AveragePrecision::new()
    );
    Ok(())
}

#[test]
fn the_best_threshold_gives_its_score_and_none_is_better() -> Outcome {
    let mut rng = Seed::new(7).rng();
    let logits = Array2::from_shape_simple_fn((200, 2), || rng.below(40) as f32 / 4.0 - 5.0);
    let chances = logits.column(1).mapv(|logit| 1.0 / (1.0 + (-logit).exp()));
    let targets = chances.mapv(|chance| rng.uniform() < f64::from(chance).powi(3));
    macro_rules! check {
        ($metric:expr, $scores:expr) => {
            let best = BestThreshold::new($metric).score($scores, &targets)?;
            close(
                $metric.threshold(best.threshold).score($scores, &targets)?,
                best.score,
            );
            for tried in (0..=50).filter_map(|step| {
                $metric
                    .threshold(f64::from(step) / 50.0)
                    .score($scores, &targets)
                    .ok()
            }) {
                assert!(
                    $metric.direction().best_first(best.score, tried).is_le()
                        || (best.score - tried).abs() < 1e-12
                );
            }
            let binned = BestThreshold::new($metric)
                .bins(7)
                .score($scores, &targets)?;
            close(
                $metric
                    .threshold(binned.threshold)
                    .score($scores, &targets)?,
                binned.score,
            );
        };
    }
    check!(FScore::new(Average::Macro), Probabilities(&chances));
    check!(MatthewsCorrelation::new(), Logits(logits.column(1)));
    check!(HammingLoss::new(), Logits(&logits));
    check!(Recall::new(Average::Binary), Probabilities(&chances));
    Ok(())
}
