//! Building a pool and selecting from it take no more memory than one copy of the predictions.

use batchwise_ensemble_selection::ndarray::{Array2, Array3, Axis};
use batchwise_ensemble_selection::{Error, prelude::*};
use batchwise_tensor_core::Seed;
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const THREADS: usize = 2;
/// Each thread's blocks of rows, whatever the size of the pool.
const THREAD_BYTES: usize = 1 << 20;

fn check<'a>(
    name: &str,
    values: usize,
    pool: impl Fn() -> Result<Pool<'a>, Error>,
    selector: &dyn Selector,
    objectives: &[Objective],
) {
    for objective in objectives {
        let (before, bytes) = (ALLOCATOR.current_usage(), values * size_of::<f32>());
        ALLOCATOR.reset_peak_usage();
        selector
            .select(&pool().unwrap(), objective.clone())
            .unwrap();
        let peak = ALLOCATOR.peak_usage() - before;
        let copies = peak as f64 / bytes as f64;
        println!("{name}, {}: {copies:.2} copies", objective.name());
        assert!(peak <= bytes + THREADS * THREAD_BYTES);
    }
}

#[test]
fn selection_needs_at_most_one_more_copy_of_the_pool() {
    rayon::ThreadPoolBuilder::new()
        .num_threads(THREADS)
        .build_global()
        .unwrap();
    let rng = &mut Seed::new(1).rng();
    let values: Vec<f32> = (0..1_920_000).map(|_| rng.uniform() as f32).collect();
    let (len, greedy) = (values.len(), GreedySelector::new().rounds(3));
    let classes =
        |rows: usize, classes: usize| (0..rows).map(|row| row % classes).collect::<Vec<_>>();
    let of_values = [Objective::Rmse, Objective::Mae];
    let of_classes = [Objective::LogLoss, Objective::Accuracy, Objective::RocAuc];

    let few = Array2::from_shape_vec((3, len / 3), values).unwrap();
    let targets = classes(len / 3, 2);
    let binary = || Pool::binary(Probabilities(&few), &targets);
    check("3 models", len, binary, &greedy, &of_classes);
    check(
        "3 models, stacked",
        len,
        binary,
        &StackingSelector::new(),
        &of_classes[..1],
    );
    check(
        "3 models",
        len,
        || Pool::regression(&few, few.row(0)),
        &greedy,
        &of_values,
    );

    let table = few.into_shape_with_order((len / 24, 24)).unwrap();
    let targets = classes(len / 24, 2);
    let logits = || Pool::binary(Logits(table.t()), &targets);
    check("24 columns of logits", len, logits, &greedy, &of_classes);

    let logits: Array3<f32> = table.into_shape_with_order((12, len / 120, 10)).unwrap();
    let targets = classes(logits.len_of(Axis(1)), 10);
    let multiclass = || Pool::multiclass(Logits(&logits), &targets);
    check(
        "12 models of 10 classes",
        len,
        multiclass,
        &greedy,
        &of_classes[..2],
    );
}
