use std::collections::BTreeSet;

use crate::fixtures::*;

#[test]
fn no_model_is_trained_on_a_validation_row() -> Outcome {
    for sampling in [
        RowSampling::All,
        RowSampling::Bootstrap,
        RowSampling::Partition,
    ] {
        let plan = Planner::new(100, 1)
            .validation(0.29)
            .row_sampling(sampling)
            .plan(6)?;
        let held_out: BTreeSet<_> = plan.validation.iter().collect();
        assert_eq!(held_out.len(), 29);
        assert!(
            plan.rows
                .values()
                .iter()
                .all(|row| *row < 100 && !held_out.contains(row))
        );
        assert!(plan.rows.rows().all(|rows| rows.is_sorted()));
    }
    Ok(())
}

#[test]
fn a_bootstrap_draws_about_63_percent_of_the_rows() -> Outcome {
    let plan = Planner::new(5000, 1)
        .validation(0.0)
        .row_sampling(RowSampling::Bootstrap)
        .plan(2)?;
    assert_eq!(
        (plan.rows.lengths(), plan.validation.len()),
        (vec![5000; 2], 0)
    );
    assert!((3050..3270).contains(&plan.rows[0].iter().collect::<BTreeSet<_>>().len()));
    assert_ne!(plan.rows[0], plan.rows[1]);
    Ok(())
}

#[test]
fn partitions_share_out_every_row_and_class() -> Outcome {
    let classes: Vec<bool> = (0..200).map(|row| row % 10 == 3).collect();
    let plan = Planner::new(200, 1)
        .stratify(&classes)
        .row_sampling(RowSampling::Partition)
        .plan(4)?;
    let mut all = [plan.rows.values(), &plan.validation].concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..200));
    for rows in plan.rows.rows().chain([&plan.validation[..]]) {
        assert_eq!(
            (rows.len(), rows.iter().filter(|&&row| classes[row]).count()),
            (40, 4)
        );
    }
    Ok(())
}

#[test]
fn a_seed_always_gives_the_same_plan() -> Outcome {
    let planner = Planner::new(10, 9)
        .row_sampling(RowSampling::Bootstrap)
        .feature_proportion(0.5);
    let plan = planner.clone().seed(7).plan(2)?;
    assert_eq!(
        (
            &plan.validation[..],
            plan.rows.values(),
            plan.features.values()
        ),
        (
            &[6, 7][..],
            &[0, 1, 3, 4, 5, 5, 8, 9, 0, 1, 1, 3, 3, 5, 8, 8][..],
            &[1, 2, 4, 7, 0, 2, 3, 5][..]
        )
    );
    assert_ne!(plan, planner.seed(8).plan(2)?);
    Ok(())
}

#[test]
fn impossible_plans_are_errors() {
    let planner = || Planner::new(10, 3);
    assert_fails(planner().plan(0), "number of models is 0");
    assert_fails(
        planner().validation(1.0).plan(1),
        "rows left for training is 0",
    );
    assert_fails(
        planner().validation(f64::NAN).plan(1),
        "validation proportion is NaN",
    );
    assert_fails(
        planner().feature_proportion(0.0).plan(1),
        "feature proportion is 0",
    );
    assert_fails(planner().stratify([0, 1]).plan(1), "2 classes");
    assert_fails(planner().stratify([0; 20]).plan(1), "20 classes");
    assert_fails(
        planner().row_sampling(RowSampling::Partition).plan(9),
        "from 1 to 8",
    );
    assert_fails(Planner::new(1 << 50, 1).plan(1), "from 1 to 4294967295");
    assert_fails(Planner::new(1 << 31, 1).plan(1_000_000), "cannot allocate");
}
