use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use batchwise_dataloader::prelude::*;
use batchwise_dataloader::{Error, Stats};

use crate::{Outcome, flat, lists, numbers};

#[test]
fn any_number_of_workers_gives_the_order_of_none() -> Outcome {
    let uneven = |index: usize| {
        thread::sleep(Duration::from_micros(index as u64 % 7 * 50));
        Ok(index)
    };
    let builder = numbers(100).map(uneven).batch_size(3).shuffle(7);
    let expected = lists(builder.clone().build()?);
    for (workers, prefetch) in [(0, 1), (1, 1), (2, 4), (5, 2), (3, 100)] {
        assert_eq!(
            lists(
                builder
                    .clone()
                    .workers(workers)
                    .prefetch(prefetch)
                    .build()?
            ),
            expected
        );
    }
    Ok(())
}

#[test]
fn threads_last_as_long_as_the_loader_and_are_joined() -> Outcome {
    thread_local!(static HELD: RefCell<Option<Arc<()>>> = const { RefCell::new(None) });
    let (threads, token) = (Arc::new(Mutex::new(HashSet::new())), Arc::new(()));
    let (seen, weak) = (threads.clone(), Arc::downgrade(&token));
    let note = move |index| {
        seen.lock().unwrap().insert(thread::current().id());
        HELD.set(weak.upgrade());
        Ok(index)
    };
    let loader = numbers(20)
        .map(note)
        .batch_size(2)
        .shuffle(1)
        .workers(2)
        .build()?;
    for epoch in 0..100 {
        assert_eq!(lists(loader.iter().take(epoch % 11)).len(), epoch % 11);
    }
    assert!((1..=2).contains(&threads.lock().unwrap().len()) && Arc::strong_count(&token) > 1);
    drop(loader);
    // A thread's locals are dropped as it ends.
    assert_eq!(Arc::strong_count(&token), 1);
    Ok(())
}

#[test]
fn a_slow_consumer_bounds_the_work_done_ahead() -> Outcome {
    let (sender, made) = mpsc::channel();
    let loader = numbers(1000)
        .map(move |index| Ok(sender.send(index)?))
        .collate_fn(NoOpCollate)
        .workers(2)
        .prefetch(3)
        .build()?;
    let mut batches = loader.iter();
    batches.nth(1);
    assert_eq!(made.iter().take(5).max(), Some(4));
    assert!(made.recv_timeout(Duration::from_millis(50)).is_err());
    Ok(())
}

#[test]
fn dropping_a_pass_stops_inside_a_batch() -> Outcome {
    let ((entered, inside), (gate, waiting)) = (mpsc::channel(), mpsc::channel::<()>());
    let (calls, waiting) = (Arc::new(AtomicUsize::new(0)), Mutex::new(waiting));
    let counted = calls.clone();
    let hold = move |index| {
        counted.fetch_add(1, SeqCst);
        entered.send(())?;
        let _ = waiting.lock().unwrap().recv();
        Ok(index)
    };
    let loader = numbers(1000).map(hold).batch_size(100).workers(1).build()?;
    let batches = loader.iter();
    inside.recv()?;
    drop((batches, gate, loader));
    assert_eq!(calls.load(SeqCst), 1);
    Ok(())
}

#[test]
fn a_timeout_names_the_batch_and_the_loader_outlives_the_stalled_thread() -> Outcome {
    let (_never, waiting) = mpsc::channel::<()>();
    let waiting = Mutex::new(Some(waiting));
    let stall_once = move |index| {
        let waiting = if index == 2 {
            waiting.lock().unwrap().take()
        } else {
            None
        };
        waiting.map(|waiting| waiting.recv());
        Ok(index)
    };
    let timeout = Duration::from_secs(1);
    let loader = numbers(4)
        .map(stall_once)
        .workers(1)
        .timeout(timeout)
        .build()?;
    let batches: Vec<_> = loader.iter().collect();
    assert!(
        matches!(
            batches[..],
            [
                Ok(_),
                Ok(_),
                Err(Error::Timeout {
                    batch: 2,
                    epoch: 0,
                    ..
                })
            ]
        ),
        "{batches:?}"
    );
    assert!(loader.stats().waited >= timeout);
    assert_eq!(loader.checkpoint().position(), 2);
    assert_eq!(flat(&loader), [0, 1, 2, 3]);
    Ok(())
}

#[test]
fn dropping_a_loader_does_not_wait_for_a_silent_stream() -> Outcome {
    let (sender, receiver) = mpsc::channel();
    (0..3).try_for_each(|number| sender.send(number))?;
    assert_eq!(
        flat(
            StreamLoader::builder(receiver)
                .batch_size(2)
                .workers(2)
                .build()?
                .into_iter()
                .take(1)
        ),
        [0, 1]
    );
    Ok(())
}

#[test]
fn loaders_run_side_by_side_and_inside_a_rayon_pool() -> Outcome {
    use rayon::prelude::*;
    let wide = batchwise_dataloader::ndarray::Array2::<u8>::ones((8, 1 << 19));
    let loader = DataLoader::builder(wide).batch_size(4).workers(2).build()?;
    let rows = |_| {
        loader
            .iter()
            .map(|batch| batch.unwrap().nrows())
            .sum::<usize>()
    };
    assert_eq!((0..16).into_par_iter().map(rows).sum::<usize>(), 16 * 8);
    Ok(())
}

#[test]
fn loaders_and_their_values_cross_threads() {
    fn shareable<T: Send + Sync>(value: T) -> T {
        value
    }
    let loader = shareable(numbers(2).workers(1).build().unwrap());
    let batches = shareable(loader.iter());
    assert_eq!(thread::spawn(|| flat(batches)).join().unwrap(), [0, 1]);
    shareable::<Option<(Checkpoint, Stats, Order, Error, StreamLoader<Vec<u8>>)>>(None);
}
