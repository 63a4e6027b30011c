//! The one rule for when work goes to rayon's threads, and how it is cut up.
//!
//! Callers give the `cost` of one item: the bytes that it reads and writes, or about 16 for each
//! nanosecond that it computes. Chunks depend on the sizes alone, and results come back in order,
//! so an answer is the same to the bit on any number of threads.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rayon::slice::ParallelSliceMut;

use crate::simd::SimdLevel;

/// Below this cost, waking a thread takes longer than it saves.
const THRESHOLD: usize = 1 << 20;
/// Two huge pages, so that threads seldom fault on the same one.
const LARGEST_CHUNK: usize = 4 << 20;
/// Enough chunks to even out a thread that wakes late.
const FEWEST_CHUNKS: usize = 16;
/// How long a caller stays awake for the other threads. Being woken would cost it a tenth of this.
const WAKEFUL: Duration = Duration::from_micros(100);

thread_local! {
    static ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Makes the calling thread do its own chunks from now on, with the same results.
///
/// A loader's workers call it. They already run side by side, and rayon's threads may all be
/// waiting for their batches, so that waiting for rayon in turn would never end.
pub fn work_alone() {
    ALONE.set(true);
}

/// Whether `len` items of this cost are worth more than one thread.
#[inline]
pub fn pays(len: usize, cost: usize) -> bool {
    len > 1 && len.saturating_mul(cost) >= THRESHOLD
}

/// How many items make one chunk: all of them unless threads [pay](pays), and never 0.
#[inline]
pub fn chunk_len(len: usize, cost: usize) -> usize {
    if pays(len, cost) {
        len.div_ceil(FEWEST_CHUNKS)
            .min(LARGEST_CHUNK.div_ceil(cost))
    } else {
        len.max(1)
    }
}

/// Runs `work` on each task, on as many threads as help, and gives the results in order.
///
/// The caller works too, so nothing waits for a sleeping thread before it starts.
pub fn map<T: Send, R: Send>(
    tasks: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let tasks: Vec<T> = tasks.into_iter().collect();
    if tasks.len() < 2 || ALONE.get() {
        return tasks.into_iter().map(work).collect();
    }
    let mut results: Vec<Option<R>> = tasks.iter().map(|_| None).collect();
    let count = tasks.len();
    let queue = Mutex::new(tasks.into_iter().zip(&mut results));
    on_threads(count, &|thread| {
        loop {
            let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
            // Working from both ends keeps each thread on neighbouring memory.
            let next = if thread % 2 == 0 {
                queue.next()
            } else {
                queue.next_back()
            };
            drop(queue);
            let Some((task, result)) = next else { return };
            *result = Some(work(task));
        }
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

/// Calls `work` with 0 here, and with 1, 2 and so on on rayon's threads.
fn on_threads(most: usize, work: &(dyn Fn(usize) + Sync)) {
    let level = SimdLevel::current();
    let threads = most.min(rayon::current_num_threads());
    let finished = &AtomicUsize::new(1);
    rayon::in_place_scope(|scope| {
        for thread in 1..threads {
            scope.spawn(move |_| {
                level.run(|| work(thread));
                finished.fetch_add(1, Relaxed);
            });
        }
        work(0);
        // At the end of the scope, a thread that is not rayon's sleeps if the others are still busy.
        if threads > 1 && rayon::current_thread_index().is_none() {
            let start = Instant::now();
            while finished.load(Relaxed) < threads && start.elapsed() < WAKEFUL {
                thread::yield_now();
            }
        }
    });
}

/// Runs `work` on each chunk of `0..len`, and gives the results in order. An empty range is one
/// empty chunk.
pub fn map_chunks<R: Send>(
    len: usize,
    cost: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    let step = chunk_len(len, cost);
    map((0..len.max(1)).step_by(step), |start| {
        work(start..len.min(start + step))
    })
}

/// Runs `work` on each chunk of `0..len`, and folds the results from the left.
///
/// ```
/// use batchwise_tensor_core::parallel::try_reduce;
///
/// let values = vec![1u64; 1_000_000];
/// let sum = |rows: std::ops::Range<usize>| Ok::<u64, ()>(values[rows].iter().sum());
/// assert_eq!(try_reduce(values.len(), 8, sum, |a, b| a + b), Ok(1_000_000));
/// ```
///
/// # Errors
///
/// That of the first chunk that failed.
#[inline]
pub fn try_reduce<R: Send, E: Send>(
    len: usize,
    cost: usize,
    work: impl Fn(Range<usize>) -> Result<R, E> + Sync,
    mut fold: impl FnMut(R, R) -> R,
) -> Result<R, E> {
    if !pays(len, cost) {
        return work(0..len);
    }
    let results = map_chunks(len, cost, work).into_iter();
    results
        .reduce(|left, right| Ok(fold(left?, right?)))
        .expect("there is always a chunk")
}

/// Runs `work` on chunks of whole rows of `values`, each `width` long. It gets the number of the
/// chunk's first row, and the chunk. `cost` is that of one row.
///
/// # Errors
///
/// That of the first chunk that failed.
#[inline]
pub fn try_for_rows<T: Send, E: Send>(
    values: &mut [T],
    width: usize,
    cost: usize,
    work: impl Fn(usize, &mut [T]) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let rows = values.len().checked_div(width).unwrap_or(0);
    if !pays(rows, cost) {
        return work(0, values);
    }
    let step = chunk_len(rows, cost);
    let chunks = values.chunks_mut(step * width).enumerate();
    map(chunks, |(index, chunk)| work(index * step, chunk))
        .into_iter()
        .collect()
}

/// Sorts `items`, on threads if that pays. No two may compare equal, or their order would depend
/// on the threads.
pub fn sort_by<T: Send>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Sync) {
    if pays(items.len(), 128) && !ALONE.get() {
        items.par_sort_unstable_by(compare);
    } else {
        items.sort_unstable_by(compare);
    }
}
