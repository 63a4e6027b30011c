use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use batchwise_tensor_core::parallel;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use super::lock;
use crate::Error;
use crate::fetched::guard;

pub type Task = Arc<dyn Fn() + Send + Sync>;

/// A loader's worker threads. They live until it is dropped, and are then joined.
#[derive(Debug)]
pub(crate) struct Pool {
    workers: usize,
    /// How long a drop waits for them before it detaches them. `None` is for ever.
    patience: Option<Duration>,
    crew: Mutex<Option<Crew>>,
}

#[derive(Debug)]
struct Crew {
    tasks: Sender<Task>,
    queue: Receiver<Task>,
    threads: Vec<JoinHandle<()>>,
    /// Disconnects when the last thread ends.
    alive: Receiver<()>,
}

impl Pool {
    pub fn new(workers: usize, patience: Option<Duration>) -> Result<Self, Error> {
        Ok(Self {
            workers,
            patience,
            crew: Mutex::new(Some(Crew::hire(workers)?)),
        })
    }

    /// Has a worker run `task` once.
    pub fn submit(&self, task: &Task) -> Result<(), Error> {
        let mut crew = lock(&self.crew);
        let crew = match &mut *crew {
            Some(crew) => crew,
            none => none.insert(Crew::hire(self.workers)?),
        };
        crew.tasks
            .send(task.clone())
            .expect("workers run until their sender is dropped");
        Ok(())
    }

    /// Runs a task that no worker has taken yet, and says whether there was one.
    pub fn help(&self) -> bool {
        let task = lock(&self.crew)
            .as_ref()
            .and_then(|crew| crew.queue.try_recv().ok());
        task.map(|task| task()).is_some()
    }

    /// Lets go of the threads, since a stalled one cannot be killed. Each ends once it is free,
    /// and the next task starts new ones.
    pub fn detach(&self) {
        *lock(&self.crew) = None;
    }
}

impl Crew {
    fn hire(workers: usize) -> Result<Self, Error> {
        let (tasks, queue) = unbounded::<Task>();
        let (living, alive) = bounded(0);
        let spawn = |number| {
            let (queue, living) = (queue.clone(), living.clone());
            thread::Builder::new()
                .name(format!("batchwise-{number}"))
                .spawn(move || {
                    let _living = living;
                    parallel::work_alone();
                    for task in queue {
                        // Steps catch their own panics. This is for one in a sample's `Drop`.
                        let _ = guard(move || {
                            task();
                            Ok(())
                        });
                    }
                })
        };
        let threads = (0..workers)
            .map(spawn)
            .collect::<Result<_, _>>()
            .map_err(Error::Thread)?;
        Ok(Self {
            tasks,
            queue,
            threads,
            alive,
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let Some(Crew {
            tasks,
            threads,
            alive,
            ..
        }) = lock(&self.crew).take()
        else {
            return;
        };
        drop(tasks);
        if self
            .patience
            .is_none_or(|patience| alive.recv_timeout(patience) != Err(RecvTimeoutError::Timeout))
        {
            threads.into_iter().for_each(|thread| drop(thread.join()));
        }
    }
}
