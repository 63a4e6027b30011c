//! Options that are set after an update.

use batchwise_metrics::ndarray::array;
use batchwise_metrics::prelude::*;

use crate::{Outcome, refused};

fn updated<M: Metric<Error: std::fmt::Debug>>(mut metric: M) -> M {
    metric
        .update(Probabilities([0.2, 0.4, 0.9]), [0, 1, 1])
        .unwrap();
    metric
}

#[test]
fn a_late_option_is_an_error_until_a_reset() -> Outcome {
    let (scores, words) = (Probabilities([0.4]), "`threshold` was set after an update");
    let mut late = updated(Accuracy::new()).threshold(0.3);
    refused(late.compute(), words);
    refused(late.update(scores, [1]), words);
    refused(Accuracy::new().threshold(0.3).merge(&late), words);
    assert!(
        serde_json::to_string(&late)
            .unwrap_err()
            .to_string()
            .contains(words)
    );
    assert_eq!(late.score(scores, [1])?, 1.0);
    late.reset();
    late.update(scores, [1])?;
    assert_eq!(late.compute()?, 1.0);
    Ok(())
}

#[test]
fn no_way_of_reading_or_adding_passes_over_a_late_option() -> Outcome {
    let recall = updated(Recall::new(Average::Macro));
    let loaded: Recall = serde_json::from_str(&serde_json::to_string(&recall)?)?;
    refused(
        loaded.ignore_index(0).per_class().compute(),
        "`ignore_index`",
    );
    let binned = updated(RocAuc::new()).bins(4);
    refused(binned.bounds(), "`bins`");
    refused(binned.per_class().compute(), "`bins`");
    refused(
        updated(BestThreshold::new(Accuracy::new()))
            .bins(4)
            .compute(),
        "`bins`",
    );
    refused(
        updated(ConfusionMatrix::new())
            .class_names(["a", "b", "c"])
            .compute(),
        "`class_names`",
    );

    let (mut mean, mut max) = (MeanAbsoluteError::new(), MaxError::new());
    mean.update(Values([1.0]), [0])?;
    max.update(Values([1.0]), [0])?;
    refused(mean.per_output().compute(), "`per_output`");
    refused(max.per_output().compute(), "`per_output`");

    let mut bleu = Bleu::new();
    bleu.update(Hypotheses(&["a"]), &["a"])?;
    refused(
        bleu.max_order(1).update(Hypotheses(&["a"]), &["a"]),
        "`max_order`",
    );
    let mut ndcg = Ndcg::new();
    ndcg.update_grouped(Values([1.0]), [1], [7])?;
    refused(
        ndcg.top_k(1).update_grouped(Values([1.0]), [1], [7]),
        "`top_k`",
    );
    Ok(())
}

#[test]
fn an_option_that_changes_no_count_keeps_the_rows() -> Outcome {
    assert_eq!(
        updated(Accuracy::new().threshold(0.3))
            .threshold(0.3)
            .compute()?,
        1.0
    );
    assert_eq!(updated(RocAuc::new()).max_fpr(0.5).compute()?, 1.0);
    assert_eq!(
        updated(RocCurve::new()).class_names(["a", "b"]).compute()?[0].name,
        "b"
    );
    let mut both = (ConfusionMatrix::new(), ClassificationReport::new());
    both.update(Labels([0, 1]), [0, 0])?;
    refused(both.0.clone().class_names(["a"]).compute(), "`class_names`");
    let names = ["a", "b", "c"];
    let mut both = (both.0.class_names(names), both.1.class_names(names));
    assert_eq!(both.0.compute()?.counts().dim(), (3, 3));
    both.update(Labels([2]), [2])?;
    let (confusion, report) = both.compute()?;
    assert_eq!(
        confusion.counts(),
        array![[1.0, 1.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 1.0]]
    );
    assert_eq!(
        (&*report.classes[0].name, report.classes[0].support),
        ("a", 2.0)
    );
    Ok(())
}

#[test]
fn a_late_option_out_of_range_is_refused_by_every_result() {
    let area = updated(RocAuc::new()).max_fpr(f64::NAN);
    refused(area.bounds(), "max_fpr is NaN");
    refused(area.per_class().compute(), "max_fpr is NaN");
}
