//! The bounds on memory that the manual states, measured with a counting allocator.

use batchwise_metrics::ndarray::{Array1, Array2, ShapeBuilder, s};
use batchwise_metrics::prelude::*;
use batchwise_metrics::{BoxError, Error};
use batchwise_tensor_core::Seed;
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

/// The most bytes that `work` holds at once.
fn peak<T>(work: impl FnOnce() -> Result<T, Error>) -> usize {
    let before = ALLOCATOR.current_usage();
    ALLOCATOR.reset_peak_usage();
    work().unwrap();
    ALLOCATOR.peak_usage() - before
}

fn exact_areas_take_at_most_eight_bytes_a_row() {
    const ROWS: usize = 1 << 21;
    let mut rng = Seed::new(1).rng();
    let logits = Array1::from_shape_simple_fn(ROWS, || rng.uniform() as f32 * 8.0 - 4.0);
    let targets = logits.mapv(|logit| rng.uniform() * 8.0 - 4.0 < f64::from(logit));
    let (crowded, tied) = (
        logits.mapv(|logit| 1.0 / (1.0 + (-5.0 * logit).exp())),
        logits.mapv(f32::round),
    );
    for (name, scores) in [("spread", &logits), ("crowded", &crowded), ("tied", &tied)] {
        let in_batches = |batch: usize| {
            peak(|| {
                let mut metric = RocAuc::new();
                for first in (0..ROWS).step_by(batch) {
                    let rows = s![first..ROWS.min(first + batch)];
                    metric.update(Values(scores.slice(rows)), targets.slice(rows))?;
                }
                metric.compute()
            })
        };
        let ways = [
            (
                "one call",
                peak(|| RocAuc::new().score(Values(scores), &targets)),
                4.0,
            ),
            ("one update", in_batches(ROWS), 8.0),
            ("updates of 100", in_batches(100), 8.0),
        ];
        for (way, bytes, bound) in ways {
            let each = bytes as f64 / ROWS as f64;
            println!("ROC-AUC, {name} scores, {way}: {each:.2} bytes a row");
            assert!(each <= bound);
        }
    }
}

fn streaming_metrics_take_no_more_for_more_rows() {
    const ROWS: usize = 400_000;
    let logits = Array2::from_shape_fn((ROWS, 4).f(), |(row, class)| {
        ((row * 7 + class * 3) % 11) as f32
    });
    let classes = Array1::from_shape_fn(ROWS, |row| (row % 4) as u8);
    let check = |name: &str, work: &dyn Fn(usize) -> Result<(), Error>| {
        let [few, many] = [ROWS / 10, ROWS].map(|rows| peak(|| work(rows)));
        println!("{name}: {few} bytes, and {many} for ten times the rows");
        assert!(many < 1 << 20);
    };
    let all = (
        Accuracy::new(),
        FScore::new(Average::Macro),
        LogLoss::new(),
        CalibrationError::new(),
        RocAuc::new().bins(100),
    );
    check("strided logits", &|rows| {
        all.score(
            Logits(logits.slice(s![..rows;2, ..])),
            classes.slice(s![..rows;2]),
        )
        .map(drop)
    });
    let errors = (MeanSquaredError::new(), R2::new());
    check("column-major values", &|rows| {
        errors
            .score(
                Values(logits.slice(s![..rows, ..2])),
                logits.slice(s![..rows, 2..]),
            )
            .map(drop)
    });
    #[cfg(feature = "half")]
    {
        let halves = logits
            .as_standard_layout()
            .mapv(batchwise_metrics::half::f16::from_f32);
        let both = (Accuracy::new(), LogLoss::new());
        check("f16 logits", &|rows| {
            both.score(
                Logits(halves.slice(s![..rows, ..])),
                classes.slice(s![..rows]),
            )
            .map(drop)
        });
    }
    check("small updates", &|rows| {
        let mut metric = (ConfusionMatrix::new(), FScore::new(Average::Macro));
        classes
            .slice(s![..rows])
            .exact_chunks(40)
            .into_iter()
            .try_for_each(|batch| metric.update(Labels(batch), batch))
    });
}

#[test]
fn memory_stays_within_its_bounds() -> Result<(), BoxError> {
    // Each thread has buffers of its own.
    rayon::ThreadPoolBuilder::new()
        .num_threads(2)
        .build_global()?;
    exact_areas_take_at_most_eight_bytes_a_row();
    streaming_metrics_take_no_more_for_more_rows();
    Ok(())
}
