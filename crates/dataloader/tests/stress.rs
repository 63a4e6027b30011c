//! Thousands of loaders that are started, failed, stalled and dropped leave no thread and no memory.
//!
//! This is a program of its own because it counts the threads and the heap of the whole process.

use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use batchwise_dataloader::ndarray::{Array1, Array2};
use batchwise_dataloader::prelude::*;
use batchwise_dataloader::{BoxError, Error, Seed, dataset};
use peak_alloc::PeakAlloc;
use rayon::prelude::*;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const LEN: usize = 24;
/// Long enough that only a hang reaches it.
const HANG: Duration = Duration::from_secs(120);

/// What happens at one sample.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Trouble {
    None,
    Error,
    Panic,
    Stall,
}

/// Runs one loader, whose options and troubles come from `seed`, and checks what it gives.
fn run(seed: u64) -> Result<(), BoxError> {
    let mut rng = Seed::new(seed).rng();
    let trouble = [
        Trouble::None,
        Trouble::Error,
        Trouble::Panic,
        Trouble::Stall,
    ][rng.below(4)];
    let (bad, size, workers) = (rng.below(LEN), 1 + rng.below(5), 1 + rng.below(4));
    let (prefetch, taken, slow) = (1 + rng.below(8), rng.below(LEN), rng.below(10) == 0);
    let timeout = if trouble == Trouble::Stall {
        Duration::from_millis(1)
    } else {
        HANG
    };
    let sample = move |index: usize| {
        match trouble {
            Trouble::Error if index == bad => return Err("a bad sample".into()),
            Trouble::Panic if index == bad => std::panic::resume_unwind(Box::new("a bad sample")),
            Trouble::Stall if index == bad => sleep(Duration::from_millis(3)),
            _ => {}
        }
        Ok(index)
    };
    let read = |batches: &mut dyn Iterator<Item = Result<Array1<usize>, Error>>| {
        let mut count = 0;
        for batch in batches.take(taken) {
            let expected = Vec::from_iter(count * size..LEN.min((count + 1) * size));
            let fails =
                matches!(trouble, Trouble::Error | Trouble::Panic) && expected.contains(&bad);
            match batch {
                Ok(batch) => assert!(batch.to_vec() == expected && !fails, "seed {seed}"),
                Err(Error::Sample { index, .. }) => assert!(index == bad && fails, "seed {seed}"),
                Err(Error::Timeout { .. }) if trouble == Trouble::Stall => return,
                Err(error) => panic!("seed {seed}: {error}"),
            }
            count += 1;
            sleep(Duration::from_micros(if slow { 200 } else { 0 }));
        }
        assert_eq!(count, taken.min(LEN.div_ceil(size)), "seed {seed}");
    };
    macro_rules! three_passes {
        ($builder:expr) => {{
            let builder = $builder
                .batch_size(size)
                .workers(workers)
                .prefetch(prefetch);
            let loader = builder.timeout(timeout).build()?;
            read(&mut loader.iter());
            read(&mut loader.iter());
            read(&mut loader.into_iter());
        }};
    }
    if rng.below(2) == 0 {
        three_passes!(DataLoader::builder(dataset::from_fn(LEN, sample)));
    } else {
        three_passes!(StreamLoader::builder(0..LEN).map(sample));
    }

    // With arrays and no timeout, the consumer makes batches too.
    let arrays = DataLoader::builder(Array2::from_shape_fn((LEN, 1), |(row, _)| row));
    let loader = arrays
        .batch_size(size)
        .workers(workers)
        .prefetch(prefetch)
        .build()?;
    for (number, batch) in loader.iter().take(taken).enumerate() {
        assert_eq!(batch?[[0, 0]], number * size, "seed {seed}");
    }
    Ok(())
}

/// 0 on a system that does not list them.
fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count)
}

/// The heap in use, once the threads that stalled have ended.
fn settled(most_threads: usize) -> usize {
    let start = Instant::now();
    while threads() > most_threads {
        assert!(start.elapsed() < HANG, "{} threads are left", threads());
        sleep(Duration::from_millis(5));
    }
    sleep(Duration::from_millis(50));
    HEAP.current_usage()
}

#[test]
fn loaders_leave_nothing_behind() -> Result<(), BoxError> {
    // Each of the pool's threads keeps a little memory of its own.
    rayon::ThreadPoolBuilder::new()
        .num_threads(4)
        .build_global()?;
    let (sender, rounds) = mpsc::channel();
    thread::spawn(move || {
        let idle = threads();
        for seeds in [0..100, 100..1000] {
            let outcome = seeds.clone().try_for_each(run);
            let in_pool = seeds.into_par_iter().try_for_each(|seed| run(!seed));
            let _ = sender.send(outcome.and(in_pool).map(|()| settled(idle)));
        }
    });
    let warm = rounds.recv_timeout(HANG)??;
    let last = rounds.recv_timeout(HANG)??;
    // The second round has 3600 loaders, so this is less than a word for each.
    assert!(
        last <= warm + (16 << 10),
        "the heap grew from {warm} to {last} bytes"
    );
    Ok(())
}
