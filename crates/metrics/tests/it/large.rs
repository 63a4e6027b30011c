//! Inputs long enough for the ways of counting that small ones never take, against plain loops.

use batchwise_metrics::ndarray::{Array1, Array2, ShapeBuilder, s};
use batchwise_metrics::prelude::*;
use batchwise_tensor_core::{Rng, Seed, simd::SimdLevel};

use crate::{Outcome, close, refused};

fn draws<T>(len: usize, rng: &mut Rng, mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..len).map(|_| draw(rng)).collect()
}

#[test]
fn classes_are_counted_alike_however_many_there_are() -> Outcome {
    let mut rng = Seed::new(1).rng();
    for (classes, run) in [
        (2, 1),
        (5, 1),
        (22, 1),
        (23, 1),
        (200, 1),
        (200, 19),
        (700, 1),
    ] {
        let pairs = draws(5003 / run, &mut rng, |rng| {
            [rng.below(classes + 1), rng.below(classes)]
        });
        let pairs = pairs.iter().flat_map(|&[target, label]| {
            vec![
                (
                    target,
                    if label % 3 == 0 {
                        target % classes
                    } else {
                        label
                    }
                );
                run
            ]
        });
        let (targets, labels): (Vec<usize>, Vec<usize>) = pairs.unzip();
        let weights = draws(targets.len(), &mut rng, |rng| rng.below(4) as f64);
        for weights in [None, Some(&weights)] {
            let mut plain = Array2::<f64>::zeros((classes, classes));
            for row in (0..targets.len()).filter(|&row| targets[row] < classes) {
                plain[[targets[row], labels[row]]] += weights.map_or(1.0, |weights| weights[row]);
            }
            macro_rules! score {
                ($metric:expr) => {{
                    let metric = $metric.num_classes(classes).ignore_index(classes as i64);
                    match weights {
                        Some(weights) => {
                            metric.score_weighted(Labels(&labels), &targets, weights)?
                        }
                        None => metric.score(Labels(&labels), &targets)?,
                    }
                }};
            }
            let confusion = score!(ConfusionMatrix::new());
            assert_eq!(confusion.counts(), plain);
            assert_eq!(score!(ClassificationReport::new()), confusion.report());
            assert_eq!(score!(Accuracy::new()), plain.diag().sum() / plain.sum());
        }
    }
    Ok(())
}

#[test]
fn input_that_is_compared_as_it_lies_scores_as_converted_input_does() -> Outcome {
    let mut rng = Seed::new(2).rng();
    for len in [1, 63, 65, 64 * 255 + 1, 600_000] {
        let mut targets = draws(len, &mut rng, |rng| [0u8, 0, 0, 1, 255][rng.below(5)]);
        targets[0] = 0;
        let labels = Vec::from_iter(
            targets
                .iter()
                .map(|&target| target ^ u8::from(rng.below(9) == 0)),
        );
        let wide = Vec::from_iter(labels.iter().map(|&label| u32::from(label)));
        let [labels32, targets32] = [&labels, &targets]
            .map(|bytes| Vec::from_iter(bytes.iter().map(|&byte| i32::from(byte))));
        let [labels64, targets64] = [&labels, &targets]
            .map(|bytes| Vec::from_iter(bytes.iter().map(|&byte| i64::from(byte))));
        let scores = Vec::from_iter(labels.iter().map(|&label| {
            [0.3f32, 0.31]
                .get(usize::from(label))
                .copied()
                .unwrap_or(f32::NAN)
        }));
        let binary = Accuracy::new().binary().ignore_index(255).threshold(0.3);
        let [plain, masked] = [Accuracy::new(), binary.clone()]
            .map(|metric| metric.score(Labels(&wide), &targets).unwrap());
        for level in SimdLevel::available() {
            level.run(|| {
                for (metric, expected) in [(&Accuracy::new(), plain), (&binary, masked)] {
                    assert_eq!(metric.score(Labels(&labels), &targets)?, expected);
                    assert_eq!(metric.score(Labels(&labels32), &targets32)?, expected);
                    assert_eq!(metric.score(Labels(&labels64), &targets64)?, expected);
                }
                assert_eq!(binary.score(Probabilities(&scores), &targets)?, masked);
                Outcome::Ok(())
            })?;
        }
    }
    for row in [0, 70, 129] {
        let [mut wide, mut narrow] = [[0i64; 130]; 2];
        let mut scores = [0.5f32; 130];
        (wide[row], narrow[row], scores[row]) = (1 << 32, -1, 1.5);
        let place = format!("row {row} ");
        refused(Accuracy::new().score(Labels(wide), [0i64; 130]), &place);
        refused(
            Accuracy::new().score(Labels([0; 130]), narrow.map(|class| class as i32)),
            &place,
        );
        refused(
            Accuracy::new().score(Probabilities(scores), [true; 130]),
            &place,
        );
    }
    let same = vec![true; 40_000];
    assert_eq!(Accuracy::new().score(Labels(&same), &same)?, 1.0);
    refused(
        Accuracy::new().binary().score(Labels([0u8, 2]), [0u8, 1]),
        "row 1 has the label 2",
    );
    Ok(())
}

#[test]
fn a_tuple_gives_what_its_members_give_alone() -> Outcome {
    let mut rng = Seed::new(3).rng();
    for classes in [2, 9, 70] {
        let logits = Array2::from_shape_simple_fn((2100, classes), || rng.uniform() as f32);
        let [labels, targets] = [(); 2].map(|()| draws(4200, &mut rng, |rng| rng.below(classes)));
        macro_rules! check {
            ($predictions:expr, $targets:expr; $($metric:expr),*) => {
                assert_eq!(($($metric),*).score($predictions, $targets)?, ($($metric.score($predictions, $targets)?),*));
            };
        }
        let f1 = || FScore::new(Average::Macro);
        check!(Logits(&logits), &targets[..2100]; Accuracy::new(), f1().per_class(), f1().ignore_index(1), ConfusionMatrix::new(), Accuracy::new().top_k(2));
        check!(Labels(&labels), &targets; ConfusionMatrix::new(), (f1(), Accuracy::new()), CohenKappa::new().weights(KappaWeights::Linear), MatthewsCorrelation::new());
        let tags = logits.mapv(|_| rng.below(2) == 0);
        check!(Probabilities(&logits), &tags; f1().multilabel(), Accuracy::new().multilabel(), ConfusionMatrix::new().multilabel(), FScore::new(Average::Samples).multilabel());
    }
    let mut targets = vec![2; 5000];
    refused(
        (Accuracy::new(), FScore::new(Average::Binary)).score(Labels(&targets), &targets),
        "not binary",
    );
    targets[4321] = -1;
    refused(
        (FScore::new(Average::Macro), Accuracy::new()).score(Labels([2; 5000]), &targets),
        "row 4321",
    );
    Ok(())
}

#[test]
fn column_major_scores_give_what_row_major_ones_do() -> Outcome {
    let mut rng = Seed::new(4).rng();
    for (rows, classes) in [(2500, 3), (1100, 130), (35, 3000)] {
        let mut by_class =
            Array2::from_shape_simple_fn((rows, classes).f(), || rng.below(50) as f32 / 8.0);
        let (by_row, targets) = (
            by_class.as_standard_layout().into_owned(),
            draws(rows, &mut rng, |rng| rng.below(classes)),
        );
        let all = (
            Accuracy::new().top_k(2),
            FScore::new(Average::Macro),
            LogLoss::new(),
            BrierScore::new(),
            CalibrationError::new(),
        );
        let (ours, theirs) = (
            all.score(Logits(&by_class), &targets)?,
            all.score(Logits(&by_row), &targets)?,
        );
        assert_eq!((ours.0, ours.1), (theirs.0, theirs.1));
        for (ours, theirs) in [(ours.2, theirs.2), (ours.3, theirs.3), (ours.4, theirs.4)] {
            assert!((ours - theirs).abs() < 1e-13);
        }
        by_class[[33, 2]] = f32::NAN;
        refused(
            Accuracy::new().score(Logits(&by_class), &targets),
            "row 33 ",
        );
    }
    Ok(())
}

#[test]
fn tiny_probabilities_and_sure_logits_keep_their_precision() -> Outcome {
    close(
        LogLoss::new()
            .clip(0.0)
            .score(Probabilities([1e-200; 999]), [1; 999])?,
        200.0 * 10f64.ln(),
    );
    let sure = Array2::from_shape_fn((999, 3), |(_, class)| [60.0f64, 0.0, 0.0][class]);
    close(
        LogLoss::new().score(Logits(&sure), [0; 999])? / (-60f64).exp(),
        2.0,
    );
    close(
        BrierScore::new().score(Logits(&sure), [0; 999])? / (-120f64).exp(),
        6.0,
    );
    let far = Array2::from_shape_fn((2, 3), |(row, class)| {
        if class == 0 {
            [400.0f32, 500.0][row]
        } else {
            0.0
        }
    });
    assert_eq!(
        RocAuc::new().per_class().score(Logits(&far), [1, 0])?[0],
        Some(1.0)
    );
    Ok(())
}

#[test]
fn ranking_is_the_same_in_one_call_in_many_and_with_weights() -> Outcome {
    let mut rng = Seed::new(5).rng();
    // One score fills a stretch of the sorted rows by itself.
    let scores = draws(30_000, &mut rng, |rng| {
        if rng.below(3) == 0 {
            0.5
        } else {
            rng.below(9000) as f32 / 9000.0
        }
    });
    let targets = Vec::from_iter(scores.iter().map(|&score| rng.uniform() < f64::from(score)));
    let all = (
        RocAuc::new(),
        RocAuc::new().max_fpr(0.3),
        AveragePrecision::new(),
    );
    let mut streamed = all.clone();
    for (scores, targets) in scores.chunks(77).zip(targets.chunks(77)) {
        streamed.update(Probabilities(scores), targets)?;
    }
    let (whole, weighted) = (
        streamed.compute()?,
        all.score_weighted(Probabilities(&scores), &targets, vec![0.3; 30_000])?,
    );
    assert_eq!(all.0.score(Probabilities(&scores), &targets)?, whole.0);
    [
        (whole.0, weighted.0),
        (whole.1, weighted.1),
        (whole.2, weighted.2),
    ]
    .into_iter()
    .for_each(|(a, b)| close(a, b));

    let curve = &RocCurve::new().score(Probabilities(&scores), &targets)?[0];
    close(curve.area, whole.0);
    assert!(curve.thresholds.is_sorted_by(|high, low| high > low));
    let positives = targets.iter().filter(|&&target| target).count() as f64;
    let negatives = 30_000.0 - positives;
    for point in (0..curve.y.len()).step_by(211).chain([curve.y.len() - 1]) {
        let found = scores
            .iter()
            .zip(&targets)
            .filter(|&(&score, &target)| target && f64::from(score) >= curve.thresholds[point]);
        close(curve.y[point], found.count() as f64 / positives);
    }
    let best = BestThreshold::new(Accuracy::new()).score(Probabilities(&scores), &targets)?;
    let right = curve
        .x
        .iter()
        .zip(&curve.y)
        .map(|(x, y)| y * positives + (1.0 - x) * negatives);
    close(best.score, right.fold(0.0, f64::max) / 30_000.0);
    close(
        Accuracy::new()
            .threshold(best.threshold)
            .score(Probabilities(&scores), &targets)?,
        best.score,
    );
    Ok(())
}

#[test]
fn the_median_is_the_middle_of_the_sorted_errors() -> Outcome {
    let mut rng = Seed::new(6).rng();
    for (len, levels, heavy) in [
        (4096, 1 << 30, 1),
        (9001, 1 << 30, 1),
        (9000, 2, 1),
        (9000, 1 << 30, 20_000),
    ] {
        let errors = draws(len, &mut rng, |rng| rng.below(levels) as f64);
        let mut weights = draws(len, &mut rng, |rng| rng.below(3));
        // A row that no sample sees may outweigh all the others.
        weights[len - 2] = heavy;
        let middle = |mut all: Vec<f64>| {
            all.sort_by(f64::total_cmp);
            all[(all.len() - 1) / 2].midpoint(all[all.len() / 2])
        };
        let repeated = errors
            .iter()
            .zip(&weights)
            .flat_map(|(&error, &count)| vec![error; count]);
        let (metric, zeros) = (MedianAbsoluteError::new(), vec![0.0; len]);
        assert_eq!(
            metric.score_weighted(Values(&errors), &zeros, &weights)?,
            middle(repeated.collect())
        );
        assert_eq!(metric.score(Values(&errors), &zeros)?, middle(errors));
    }
    Ok(())
}

#[test]
fn each_of_many_outputs_scores_as_it_would_alone() -> Outcome {
    let mut rng = Seed::new(7).rng();
    let [values, targets, weights] =
        [(); 3].map(|()| Array2::from_shape_simple_fn((600, 131), || rng.uniform() as f32));
    let all = (
        R2::new().per_output(),
        MedianAbsoluteError::new().per_output(),
    );
    let (fits, medians) = all.score_weighted(Values(&values), &targets, &weights)?;
    for output in 0..131 {
        let [values, targets, weights] =
            [&values, &targets, &weights].map(|all| all.slice(s![.., output]));
        let (fit, median) = all.score_weighted(Values(values), targets, weights)?;
        close(fits[output], fit[0]);
        assert_eq!(medians[output], median[0]);
    }
    Ok(())
}

#[test]
fn long_queries_match_their_definitions_however_they_are_given() -> Outcome {
    let mut rng = Seed::new(8).rng();
    for (grades, k) in [(3, 10), (40, 10), (40, 500)] {
        let scores = Array2::from_shape_simple_fn((30, 300), || rng.uniform());
        let gains = scores.mapv(|_| rng.below(grades) as f64);
        let weights = Array1::from_iter((0..30).map(|query| f64::from(query % 3)));
        let ndcg = |query: usize| {
            let gain_by = |keys: &Array2<f64>| {
                let mut order = Vec::from_iter(0..300);
                order.sort_by(|&a, &b| keys[[query, b]].total_cmp(&keys[[query, a]]));
                (2..)
                    .zip(order)
                    .take(k)
                    .map(|(place, document)| gains[[query, document]] / f64::from(place).log2())
                    .sum::<f64>()
            };
            weights[query] * gain_by(&scores) / gain_by(&gains)
        };
        let (metric, plain) = (
            Ndcg::new().top_k(k),
            (0..30).map(ndcg).sum::<f64>() / weights.sum(),
        );
        close(
            metric.score_weighted(Values(&scores), &gains, &weights)?,
            plain,
        );
        assert_eq!(
            metric.score(
                Values(&gains.mapv(|gain| gain + rng.uniform() / 2.0)),
                &gains
            )?,
            1.0
        );

        let ids = Array2::from_shape_fn((30, 300), |(query, _)| query * 7 % 30);
        let each = Array2::from_shape_fn((30, 300), |(query, _)| weights[query]);
        let [mut together, mut mixed] = [metric.clone(), metric];
        together.update_grouped_weighted(Values(&scores), &gains, &ids, &each)?;
        mixed.update_grouped_weighted(Values(scores.t()), gains.t(), ids.t(), each.t())?;
        close(together.compute()?, plain);
        close(mixed.compute()?, plain);
        mixed.update_grouped_weighted(Values([0.5]), [1], [7], [9])?;
        refused(mixed.compute(), "query 7 has the weights 1 and 9");
    }
    Ok(())
}

#[test]
fn alignments_match_their_tables() -> Outcome {
    let mut rng = Seed::new(9).rng();
    for (len, edits) in [1, 63, 66, 127, 130, 260, 700, 1100]
        .into_iter()
        .flat_map(|len| [(len, len / 9 + 1), (len, len)])
    {
        let reference = draws(len, &mut rng, |rng| rng.below(6));
        let mut hypothesis = reference.clone();
        // Moving a long piece takes the best path far from the diagonal.
        hypothesis.rotate_left(if len == 1100 { 150 } else { 0 });
        for _ in 0..edits {
            let at = rng.below(hypothesis.len());
            hypothesis.splice(
                at..at + rng.below(2),
                draws(1 + rng.below(3) / 2, &mut rng, |rng| rng.below(7)),
            );
        }
        let (mut distances, mut lengths) = (Vec::from_iter(0..=len), vec![0; len + 1]);
        for (row, token) in hypothesis.iter().enumerate() {
            let (above, shorter) = (distances.clone(), lengths.clone());
            distances[0] = row + 1;
            for (column, other) in reference.iter().enumerate() {
                distances[column + 1] = (above[column] + usize::from(token != other))
                    .min(above[column + 1].min(distances[column]) + 1);
                lengths[column + 1] = (shorter[column] + usize::from(token == other))
                    .max(shorter[column + 1].max(lengths[column]));
            }
        }
        // Two of these letters share their low byte.
        let text = |ids: &[usize]| {
            [String::from_iter(
                ids.iter()
                    .map(|&id| ['a', 'ø', 'Ǹ', ' ', '語', 'b', '🦀'][id]),
            )]
        };
        let rate = distances[len] as f64 / len as f64;
        assert_eq!(
            CharErrorRate::new().score(Hypotheses(&text(&hypothesis)), &text(&reference))?,
            rate
        );
        let recall = RougeL::new()
            .measure(RougeMeasure::Recall)
            .score(Hypotheses(&[hypothesis]), &[reference])?;
        assert_eq!(recall, lengths[len] as f64 / len as f64);
    }
    Ok(())
}

#[test]
fn words_end_at_every_kind_of_white_space_and_nowhere_else() -> Outcome {
    for char in '\0'..'\u{3100}' {
        let is_space = char.is_whitespace() || matches!(char, '\x1c'..='\x1f');
        let rate = WordErrorRate::new().score(Hypotheses(&[format!("a{char}b")]), &["a b"])?;
        assert_eq!(rate == 0.0, is_space, "{char:?}");
    }
    Ok(())
}
