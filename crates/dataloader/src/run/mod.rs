//! Running a pass, for both kinds of loader: workers, skips, progress and counters.

mod batches;
mod pass;
mod pool;
mod progress;

pub use batches::Batches;
pub(crate) use batches::Runner;
pub use pass::{Inline, Mode, Pass, Threaded};
pub(crate) use pass::{Launch, Step};
pub(crate) use pool::Pool;
pub(crate) use progress::{Progress, Ticket};
pub use progress::{Skipped, Stats};

/// Locks a mutex whose contents stay whole even if a thread panicked while it held them.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
