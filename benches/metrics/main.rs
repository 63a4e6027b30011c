//! Benchmarks of metrics, each called as a user would, with validation on.

mod inputs;

use std::cell::LazyCell;
use std::hint::black_box;
use std::time::Duration;

use batchwise::metrics::Error;
use batchwise::ndarray::{Array1, s};
use batchwise::prelude::*;
use batchwise::tensor_core::half::{bf16, f16};
use batchwise::tensor_core::simd::SimdLevel;
use criterion::{Criterion, criterion_group, criterion_main};
use inputs::{PAD, labels, logits, scores, sentences, values, weights};

/// Times `work`. Inputs are lazy, so that a filter skips building them.
fn time<I, R>(
    c: &mut Criterion,
    name: &str,
    input: &LazyCell<I, impl FnOnce() -> I>,
    work: impl Fn(&I) -> Result<R, Error>,
) {
    c.bench_function(name, |bencher| {
        let input = &**input;
        bencher.iter(|| work(black_box(input)).unwrap());
    });
}

fn accuracy(c: &mut Criterion) {
    let metric = Accuracy::new().ignore_index(PAD);
    for (rows, classes, padded) in [
        (32, 10, 0),
        (100_000, 2, 0),
        (100_000, 10, 0),
        (10_000, 100, 0),
        (4096, 1000, 0),
        (2048, 50_257, 30),
    ] {
        let input = LazyCell::new(|| logits(rows, classes, padded));
        time(
            c,
            &format!("accuracy/{rows}x{classes}"),
            &input,
            |(x, y)| metric.score(Logits(x), y),
        );
        if classes == 1000 {
            time(c, "top_5_accuracy/4096x1000", &input, |(x, y)| {
                metric.clone().top_k(5).score(Logits(x), y)
            });
        }
        let f1 = FScore::new(Average::Macro).ignore_index(PAD);
        time(
            c,
            &format!("macro_f1/{rows}x{classes}"),
            &input,
            |(x, y)| f1.score(Logits(x), y),
        );
        let perplexity = Perplexity::new().ignore_index(PAD);
        time(
            c,
            &format!("perplexity/{rows}x{classes}"),
            &input,
            |(x, y)| perplexity.score(Logits(x), y),
        );
    }
}

/// The same input at each level on one thread, and at the best level on one thread and on all.
fn simd_and_threads(c: &mut Criterion) {
    let input = LazyCell::new(|| logits(4096, 1000, 0));
    let one_thread = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    for level in SimdLevel::available() {
        time(
            c,
            &format!("accuracy_paths/4096x1000/{level}/one_thread"),
            &input,
            |(x, y)| one_thread.install(|| level.run(|| Accuracy::new().score(Logits(x), y))),
        );
    }
    let name = format!(
        "accuracy_paths/4096x1000/{}/all_threads",
        SimdLevel::current()
    );
    time(c, &name, &input, |(x, y)| {
        Accuracy::new().score(Logits(x), y)
    });
}

fn types_and_layouts(c: &mut Criterion) {
    let (metric, input) = (Accuracy::new(), LazyCell::new(|| logits(4096, 1000, 0)));
    let y = || &input.1;
    time(
        c,
        "accuracy_forms/f64",
        &LazyCell::new(|| input.0.mapv(f64::from)),
        |x| metric.score(Logits(x), y()),
    );
    time(
        c,
        "accuracy_forms/f16",
        &LazyCell::new(|| input.0.mapv(f16::from_f32)),
        |x| metric.score(Logits(x), y()),
    );
    time(
        c,
        "accuracy_forms/bf16",
        &LazyCell::new(|| input.0.mapv(bf16::from_f32)),
        |x| metric.score(Logits(x), y()),
    );
    let transposed = LazyCell::new(|| input.0.t().as_standard_layout().into_owned());
    time(c, "accuracy_forms/column_major", &transposed, |x| {
        metric.score(Logits(x.t()), y())
    });
    time(c, "accuracy_forms/every_other_row", &input, |(x, y)| {
        metric.score(Logits(x.slice(s![..;2, ..])), y.slice(s![..;2]))
    });
    let weighted = LazyCell::new(|| (logits(100_000, 10, 0), weights(100_000)));
    time(
        c,
        "accuracy_forms/weighted_100000x10",
        &weighted,
        |((x, y), w)| metric.score_weighted(Logits(x), y, w),
    );
    let images = LazyCell::new(|| {
        let (x, y) = logits(4 * 256 * 256, 21, 0);
        let x = x
            .into_shape_with_order((4, 256, 256, 21))
            .unwrap()
            .permuted_axes([0, 3, 1, 2]);
        (
            x.as_standard_layout().into_owned(),
            y.mapv(|class| class as u8)
                .into_shape_with_order((4, 256, 256))
                .unwrap(),
        )
    });
    let iou = Jaccard::new(Average::Macro).class_axis(1).ignore_index(255);
    time(c, "mean_iou/4x21x256x256", &images, |(x, y)| {
        iou.score(Logits(x), y)
    });
}

fn small_updates(c: &mut Criterion) {
    fn stream(c: &mut Criterion, name: &str, classes: usize, metric: impl Metric<Error = Error>) {
        time(
            c,
            &format!("1000_updates_of_32/{name}/{classes}_classes"),
            &LazyCell::new(|| logits(32, classes, 0)),
            |(x, y)| {
                let mut metric = metric.clone();
                (0..1000).try_for_each(|_| metric.update(Logits(x), y))?;
                Ok(metric)
            },
        );
    }
    stream(c, "accuracy", 10, Accuracy::new());
    stream(c, "tracked_accuracy", 10, Tracker::new(Accuracy::new()));
    stream(c, "macro_f1", 10, FScore::new(Average::Macro));
    stream(c, "confusion", 1000, ConfusionMatrix::new());
    stream(c, "roc_auc", 2, RocAuc::new());
}

fn counts(c: &mut Criterion) {
    for (rows, classes) in [(1000, 10), (10_000_000, 10), (10_000_000, 1000)] {
        let input = LazyCell::new(|| labels(rows, classes));
        time(
            c,
            &format!("confusion_and_macro_f1/{rows}_labels_of_{classes}"),
            &input,
            |(x, y)| {
                Ok(ConfusionMatrix::new()
                    .score(Labels(x), y)?
                    .report()
                    .macro_average
                    .f1)
            },
        );
        time(
            c,
            &format!("macro_f1/{rows}_labels_of_{classes}"),
            &input,
            |(x, y)| FScore::new(Average::Macro).score(Labels(x), y),
        );
    }
    let tags = LazyCell::new(|| scores(2_000_000, 5, |margin| margin));
    time(c, "multilabel_f1/100000x20", &tags, |(x, y)| {
        let shaped = batchwise::ndarray::ArrayView2::from_shape((100_000, 20), x).unwrap();
        FScore::new(Average::Macro).multilabel().score(
            Probabilities(shaped),
            batchwise::ndarray::ArrayView2::from_shape((100_000, 20), y).unwrap(),
        )
    });
}

fn ranking(c: &mut Criterion) {
    let spread: fn(f64) -> f64 = |margin| margin;
    for rows in [100, 10_000, 10_000_000] {
        for (name, one_in, shape) in [
            ("spread", 2, spread),
            ("rare", 100, spread),
            ("tied", 2, f64::round),
            ("crowded", 2, |margin| 12.0 * margin),
        ] {
            let input = LazyCell::new(|| scores(rows, one_in, shape));
            time(c, &format!("roc_auc/{rows}/{name}"), &input, |(x, y)| {
                RocAuc::new().score(Probabilities(x), y)
            });
            time(
                c,
                &format!("average_precision/{rows}/{name}"),
                &input,
                |(x, y)| AveragePrecision::new().score(Probabilities(x), y),
            );
        }
    }
    let input = LazyCell::new(|| (scores(1_000_000, 2, spread), weights(1_000_000)));
    time(
        c,
        "binary_1000000/weighted_roc_auc",
        &input,
        |((x, y), w)| RocAuc::new().score_weighted(Probabilities(x), y, w),
    );
    time(c, "binary_1000000/binned_roc_auc", &input, |((x, y), _)| {
        RocAuc::new().bins(1000).score(Probabilities(x), y)
    });
    time(c, "binary_1000000/roc_curve", &input, |((x, y), _)| {
        RocCurve::new().score(Probabilities(x), y)
    });
    time(c, "binary_1000000/best_threshold", &input, |((x, y), _)| {
        BestThreshold::new(FScore::new(Average::Binary)).score(Probabilities(x), y)
    });
    time(c, "binary_1000000/f1", &input, |((x, y), _)| {
        FScore::new(Average::Binary).score(Probabilities(x), y)
    });
    time(c, "binary_1000000/log_loss", &input, |((x, y), _)| {
        LogLoss::new().score(Probabilities(x), y)
    });
    time(
        c,
        "binary_1000000/log_loss_of_logits",
        &input,
        |((x, y), _)| LogLoss::new().score(Logits(x), y),
    );
    time(c, "binary_1000000/brier", &input, |((x, y), _)| {
        BrierScore::new().score(Probabilities(x), y)
    });
    time(c, "binary_1000000/calibration", &input, |((x, y), _)| {
        CalibrationError::new().score(Probabilities(x), y)
    });
    let input = LazyCell::new(|| logits(20_000, 100, 0));
    time(c, "one_vs_rest_roc_auc/20000x100", &input, |(x, y)| {
        RocAuc::new().score(Logits(x), y)
    });

    let input = LazyCell::new(|| scores(100_000, 2, spread));
    time(c, "bootstrap_1000/roc_auc/100000", &input, |(x, y)| {
        Bootstrap::new(1).interval(&RocAuc::new(), Probabilities(x), y)
    });
    time(c, "bootstrap_1000/accuracy/100000", &input, |(x, y)| {
        Bootstrap::new(1).interval(&Accuracy::new(), Probabilities(x), y)
    });
}

fn regression(c: &mut Criterion) {
    fn score(
        metric: impl Metric<Output = f64, Error = Error>,
    ) -> impl Fn(&(Array1<f32>, Array1<f32>)) -> Result<f64, Error> {
        move |(x, y)| metric.score(Values(x), y)
    }
    for rows in [32, 10_000, 10_000_000] {
        let input = LazyCell::new(|| values(rows));
        time(
            c,
            &format!("mean_squared_error/{rows}"),
            &input,
            score(MeanSquaredError::new()),
        );
        time(c, &format!("r2/{rows}"), &input, score(R2::new()));
    }
    let input = LazyCell::new(|| values(1_000_000));
    time(
        c,
        "regression_1000000/msle",
        &input,
        score(MeanSquaredLogError::new()),
    );
    time(
        c,
        "regression_1000000/tweedie",
        &input,
        score(TweedieDeviance::new(1.5)),
    );
    time(c, "regression_1000000/max", &input, score(MaxError::new()));
    time(
        c,
        "regression_1000000/median",
        &input,
        score(MedianAbsoluteError::new()),
    );
    time(
        c,
        "regression_1000000/spearman",
        &input,
        score(Spearman::new()),
    );
    time(
        c,
        "regression_1000000/kendall",
        &input,
        score(Kendall::new()),
    );
    time(
        c,
        "regression_1000000/r2_of_10_outputs",
        &input,
        |(x, y)| {
            let [x, y] =
                [x, y].map(|flat| flat.view().into_shape_with_order((100_000, 10)).unwrap());
            R2::new().score(Values(x), y)
        },
    );
}

fn retrieval_and_text(c: &mut Criterion) {
    let input = LazyCell::new(|| {
        let (x, y) = scores(1_000_000, 10, |margin| margin);
        let shape = (10_000, 100);
        (
            Array1::from(x).into_shape_with_order(shape).unwrap(),
            Array1::from(y).into_shape_with_order(shape).unwrap(),
        )
    });
    let ndcg = Ndcg::new().top_k(10).empty_queries(EmptyQueries::Zero);
    time(c, "ndcg_at_10/10000x100", &input, |(x, y)| {
        ndcg.score(Values(x), y)
    });
    for count in [10, 10_000] {
        let input = LazyCell::new(|| sentences(count));
        time(c, &format!("text/wer/{count}"), &input, |(x, y)| {
            WordErrorRate::new().score(Hypotheses(x), y)
        });
        time(c, &format!("text/cer/{count}"), &input, |(x, y)| {
            CharErrorRate::new().score(Hypotheses(x), y)
        });
        time(c, &format!("text/bleu/{count}"), &input, |(x, y)| {
            Bleu::new().score(Hypotheses(x), y)
        });
        time(c, &format!("text/chrf/{count}"), &input, |(x, y)| {
            Chrf::new().score(Hypotheses(x), y)
        });
        time(c, &format!("text/rouge_l/{count}"), &input, |(x, y)| {
            RougeL::new().score(Hypotheses(x), y)
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(300)).nresamples(2000);
    targets = accuracy, simd_and_threads, types_and_layouts, small_updates, counts, ranking, regression, retrieval_and_text
}
criterion_main!(benches);
