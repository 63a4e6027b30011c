//! Which vector instructions the kernels use. They are chosen at run time, so a default build
//! gets the best that the CPU has.

use std::cell::Cell;
use std::fmt;

use fearless_simd::{Level, dispatch};

thread_local! {
    static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
}

/// The level that kernels dispatch on.
#[inline]
pub(crate) fn level() -> Level {
    FORCED.get().unwrap_or_else(Level::new)
}

/// An instruction set that this CPU has. Tests and benchmarks use it to try each one.
///
/// ```
/// use batchwise_tensor_core::simd::SimdLevel;
///
/// for level in SimdLevel::available() {
///     level.run(|| assert_eq!(SimdLevel::current().to_string(), level.to_string()));
/// }
/// ```
#[derive(Debug, Clone, Copy)]
pub struct SimdLevel(Level);

impl SimdLevel {
    /// The level in use on this thread.
    pub fn current() -> Self {
        Self(level())
    }

    /// Every level that this CPU has, the best first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let lower = [
            best.as_avx2().map(Level::Avx2),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_sse2().map(Level::Sse2),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let lower: [Option<Level>; 0] = [];
        let mut levels = vec![Self(best)];
        levels.extend(lower.into_iter().flatten().map(Self));
        levels.dedup_by_key(|level| std::mem::discriminant(&level.0));
        levels
    }

    /// Runs `work` with this level, also in what it hands to [`parallel`](crate::parallel).
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Level>);
        impl Drop for Restore {
            fn drop(&mut self) {
                FORCED.set(self.0);
            }
        }
        let _restore = Restore(FORCED.replace(Some(self.0)));
        work()
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "avx512",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "avx2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Sse4_2(_) => "sse4.2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Sse2(_) => "sse2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "portable",
        })
    }
}

/// Compiles a plain loop once for each level, and runs the copy for this CPU.
///
/// Mark the closure, and what it calls, `#[inline(always)]`: only inlined code gets the wider
/// instructions.
#[inline(always)]
pub fn vectorize<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(level(), _simd => work())
}
