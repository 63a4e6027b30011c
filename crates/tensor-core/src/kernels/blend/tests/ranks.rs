//! Pair counts, and the bound on them.

use super::*;

#[test]
fn pairs_match_a_double_loop_however_scores_crowd() {
    fn pairs<F: Precision>(rng: &mut Rng, len: usize, _: f64) {
        let mut buffers = RankBuffers::default();
        for shape in [
            (|x| x) as fn(f64) -> f64,
            |x| (x * 3.0).round() / 3.0,
            |x| x.powi(60),
            |x| 1.0 - x.powi(60),
            |x| if x < 0.8 { 0.5 + x * 1e-6 } else { x },
            |x| {
                if x < 0.1 {
                    0.0
                } else if x < 0.4 {
                    0.5
                } else {
                    x
                }
            },
            |_| 0.25,
        ] {
            let [held, asking] = [len, len / 2 + 600].map(|len| {
                let scores = random(rng, len, 1.0)
                    .into_iter()
                    .map(|x| F::from_f64(shape(x)));
                (scores.collect::<Vec<_>>(), random::<f64>(rng, len, 2.0))
            });
            for weighted in [true, false] {
                let sides = [&held, &asking].map(|(scores, weights)| Side {
                    scores,
                    weights: weighted.then_some(weights),
                });
                let mut expected = 0.0;
                for (a, left) in held.0.iter().zip(&held.1) {
                    for (b, right) in asking.0.iter().zip(&asking.1) {
                        let weight = if weighted { left * right } else { 1.0 };
                        expected += weight * (f64::from(a < b) + f64::from(a <= b)) / 2.0;
                    }
                }
                for logits in [false, true] {
                    buffers.logits = logits;
                    assert_close(
                        F::pairs_below(sides[0], sides[1], &mut buffers),
                        expected,
                        1e-11,
                    );
                }

                let mut ceiling = RocCeiling::default();
                let range = ScoreRange::of(len, |at| held.0[at].to_f64());
                ceiling.start(range, [len, asking.0.len()]);
                for (sign, side) in [0.0, -0.0].into_iter().zip(sides) {
                    F::add_to_ceiling(
                        &mut ceiling,
                        &vec![sign; side.scores.len()],
                        1.0,
                        side.scores,
                    );
                }
                let bound = ceiling.pairs(weighted.then_some([&held.1, &asking.1]));
                assert!(bound >= expected * (1.0 - 1e-12));
            }
        }
    }
    check!(pairs);
}

#[test]
fn many_logits_are_ranked_and_their_bound_is_close() {
    let rng = &mut Seed::new(1).rng();
    let [mut held, mut asking] = [0.0, 1.0].map(|shift| {
        let logits = (0..300_000).map(|_| (shift + 4.0 * (rng.uniform() - rng.uniform())) as f32);
        logits.collect::<Vec<f32>>()
    });
    (held[7], asking[7], asking[8]) = (f32::INFINITY, f32::INFINITY, f32::NEG_INFINITY);
    let mut sorted = held.clone();
    sorted.sort_by(f32::total_cmp);
    let twice = |&x: &f32| sorted.partition_point(|&y| y < x) + sorted.partition_point(|&y| y <= x);
    let expected = asking.iter().map(twice).sum::<usize>() as f64 / 2.0;
    let [left, right] = [&held, &asking].map(|scores| Side {
        scores,
        weights: None,
    });
    let mut buffers = RankBuffers::default();
    buffers.logits = true;
    assert_eq!(f32::pairs_below(left, right, &mut buffers), expected);

    let mut ceiling = RocCeiling::default();
    f32::to_probabilities(&mut held, 1);
    f32::to_probabilities(&mut asking, 1);
    let range = ScoreRange::of(held.len(), |at| held[at].into());
    // One row more on either side makes the other one the smaller.
    for (extra, rows) in [(0.0, [300_001, 300_000]), (-0.0, [300_000, 300_001])] {
        ceiling.start(range, rows);
        f32::add_to_ceiling(&mut ceiling, &vec![0.0; held.len()], 1.0, &held);
        f32::add_to_ceiling(&mut ceiling, &vec![-0.0; asking.len()], 1.0, &asking);
        f32::add_to_ceiling(&mut ceiling, &[extra], 1.0, &[0.5]);
        assert!((0.0..5e-4).contains(&((ceiling.pairs(None) - expected) / 9e10)));
    }
    ceiling.start(range, [70_000; 2]);
    for offset in [0.5, -0.5] {
        f32::add_to_ceiling(&mut ceiling, &vec![offset; 70_000], 0.0, &held[..70_000]);
    }
    assert!(ceiling.pairs(None).is_nan(), "a bucket overflowed");
}
