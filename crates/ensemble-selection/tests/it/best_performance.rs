use crate::fixtures::*;

fn scored(scores: &[f64], direction: Direction) -> Vec<Candidate<usize>> {
    let candidate =
        |(model, &score)| Candidate::new(model, Scorecard::new().with("m", score, direction));
    scores.iter().enumerate().map(candidate).collect()
}

fn kept(proportion: f64, scores: &[f64], direction: Direction) -> Vec<usize> {
    let kept =
        BestPerformanceSelector::proportion(proportion).prune(scored(scores, direction), "m");
    kept.unwrap()
        .into_iter()
        .map(|candidate| candidate.model)
        .collect()
}

#[test]
fn the_direction_comes_with_the_metric() {
    assert_eq!(kept(0.5, &[0.9, 0.1], Direction::Maximize), [0]);
    assert_eq!(kept(0.5, &[0.9, 0.1], Direction::Minimize), [1]);
}

#[test]
fn a_proportion_means_the_decimal_that_was_typed() {
    let count =
        |models, proportion| kept(proportion, &vec![0.0; models], Direction::Maximize).len();
    assert_eq!(
        [
            count(100, 0.53),
            count(3, 0.1),
            count(7, 1.0),
            count(6, 1.0 / 3.0)
        ],
        [53, 1, 7, 2]
    );
    assert_eq!(count(100, 0.529_999_999_999), 52);
    for models in [1, 7, 50, 100, 300] {
        for percent in 1..=100 {
            let typed = format!("{}.{:02}", percent / 100, percent % 100)
                .parse()
                .unwrap();
            assert_eq!(count(models, typed), (models * percent / 100).max(1));
        }
    }
}

#[test]
fn nan_ranks_last_and_ties_keep_their_order() {
    for direction in [Direction::Maximize, Direction::Minimize] {
        assert_eq!(kept(1.0, &[0.8, f64::NAN, 0.8], direction), [0, 2, 1]);
        assert_eq!(kept(0.7, &[f64::NAN, 0.8, 0.8], direction), [1, 2]);
    }
}

#[test]
fn failed_models_count_but_are_never_kept() -> Outcome {
    let trained = || {
        scored(&[0.1, 0.3, 0.2], Direction::Maximize)
            .into_iter()
            .map(Some)
    };
    let all = || [None].into_iter().chain(trained());
    assert_eq!(
        BestPerformanceSelector::proportion(1.0)
            .prune(all(), "m")?
            .len(),
        3
    );
    assert_eq!(
        BestPerformanceSelector::proportion(0.5)
            .prune(all(), "m")?
            .len(),
        2
    );
    assert_fails(
        BestPerformanceSelector::count(1).prune::<usize>([None, None], "m"),
        "every model failed",
    );
    Ok(())
}

#[test]
fn the_ranking_prints_as_a_table() -> Outcome {
    let mut candidates: Vec<_> = scored(&[0.1, 0.25], Direction::Maximize)
        .into_iter()
        .map(Some)
        .collect();
    candidates[1] = candidates[1]
        .take()
        .map(|candidate| candidate.named("two\nlines"));
    candidates.push(None);
    let ranking = BestPerformanceSelector::count(1).rank(candidates, "m")?;
    let expected = [
        "model       rank       m  kept",
        "two\\nlines     1    0.25   yes",
        "model 0        2    0.10    no",
        "model 2           failed    no",
    ];
    assert_eq!(format!("{ranking:.2}"), expected.join("\n"));
    assert_eq!(
        ranking
            .iter()
            .map(|(position, _)| position)
            .collect::<Vec<_>>(),
        [1, 0]
    );
    assert_eq!(ranking.failed(), [2]);
    Ok(())
}

#[test]
fn bad_scorecards_and_options_are_errors() {
    let good = || scored(&[0.5], Direction::Maximize);
    let with = |card| {
        good()
            .into_iter()
            .chain([Candidate::new(1, card).named("tree")])
    };
    let selector = BestPerformanceSelector::proportion(0.5);
    assert_fails(
        selector.prune(
            with(Scorecard::new().with("f1", 0.5, Direction::Maximize)),
            "m",
        ),
        r#"model 1 ("tree") has no score named "m"; it has ["f1"]"#,
    );
    assert_fails(
        selector.prune(
            with(Scorecard::new().with("m", 0.5, Direction::Minimize)),
            "m",
        ),
        "opposite direction",
    );
    assert_fails(
        selector.prune(scored(&[], Direction::Maximize), "m"),
        "number of models is 0",
    );
    assert_fails(
        BestPerformanceSelector::count(0).prune(good(), "m"),
        "models to keep is 0",
    );
    for proportion in [0.0, -0.5, 1.5, f64::NAN] {
        assert_fails(
            BestPerformanceSelector::proportion(proportion).prune(good(), "m"),
            "at most 1",
        );
    }
}

#[test]
fn on_a_pool_the_best_get_equal_weights() -> Outcome {
    let pool = Pool::regression(&[[4.0], [-1.0], [9.0], [2.0]], [0.0])?;
    let ensemble = BestPerformanceSelector::proportion(0.5).select(&pool, Objective::Mae)?;
    assert_eq!(ensemble.weights(), [0.0, 0.5, 0.0, 0.5]);
    assert_eq!(ensemble.history(), [1.0, 0.5]);
    assert_eq!(
        BestPerformanceSelector::count(usize::MAX)
            .select(&pool, Objective::Mae)?
            .members()
            .len(),
        4
    );
    Ok(())
}
