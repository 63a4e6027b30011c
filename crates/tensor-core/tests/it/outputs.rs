use batchwise_tensor_core::kernels::gather::gather_rows;
use batchwise_tensor_core::simd::SimdLevel;
use batchwise_tensor_core::{BoxError, Error, memory, parallel};
use proptest::prelude::*;

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
        .install(work)
}

#[test]
fn sums_and_first_errors_do_not_depend_on_the_threads() {
    let sum = |rows: std::ops::Range<usize>| {
        Ok::<_, ()>(rows.map(|row| 1.0 / (row as f32 + 1.0)).sum::<f32>())
    };
    let late = |rows: std::ops::Range<usize>| {
        rows.into_iter()
            .find(|&row| row >= 70_001)
            .map_or(Ok(()), Err)
    };
    let run = || {
        (
            parallel::try_reduce(200_000, 64, sum, |a, b| a + b),
            parallel::try_reduce(200_000, 64, late, |(), ()| ()),
        )
    };
    let alone = on_threads(1, run);
    assert_eq!(alone.1, Err(70_001));
    assert_eq!([on_threads(2, run), on_threads(7, run)], [alone; 2]);
}

#[test]
fn tasks_share_threads_and_keep_a_forced_simd_level() {
    let level = *SimdLevel::available().last().unwrap();
    // Each task waits for the other, so they must be on two threads.
    let both = std::sync::Barrier::new(2);
    let report = |_| (both.wait(), SimdLevel::current().to_string()).1;
    assert_eq!(
        on_threads(2, || level.run(|| parallel::map(0..2, report))),
        [level.to_string(), level.to_string()]
    );
}

#[test]
fn an_impossible_size_is_an_error_that_keeps_the_buffer() {
    let mut values = vec![1u64];
    for shape in [[1 << 50, 1], [usize::MAX, 2], [usize::MAX, 0]] {
        assert!(matches!(
            memory::reuse(&mut values, &shape),
            Err(Error::TooLarge { .. })
        ));
        assert!(memory::zeros::<u64>(&shape).is_err());
    }
    assert_eq!(values, [1]);
}

#[test]
fn rows_are_written_once_on_either_side_of_the_threading_threshold() {
    for rows in [0, 1, 1023, 1024, 1025, 5000] {
        let mut values = vec![9u32; 3];
        let write = |rows: std::ops::Range<usize>, out: &mut memory::Writer<'_, u32>| {
            rows.for_each(|row| out.fill(256, row as u32)[0] += 1);
            Ok::<(), Error>(())
        };
        memory::write_rows(&mut values, [rows, 256], 1024, write).unwrap();
        assert!(
            values
                .iter()
                .copied()
                .eq((0..rows as u32 * 256).map(|at| at / 256 + u32::from(at % 256 == 0)))
        );
    }
}

#[test]
fn unwritten_rows_never_become_visible() {
    let mut values = vec![1u8];
    assert!(memory::write_rows(&mut values, [2, 2], 1, |_, _| Err(BoxError::from("no"))).is_err());
    let short = std::panic::AssertUnwindSafe(|| {
        memory::write_rows(&mut values, [2, 2], 1, |_, out| {
            out.fill(3, 0);
            Ok::<(), Error>(())
        })
    });
    assert!(std::panic::catch_unwind(short).is_err());
    assert!(values.is_empty());
}

proptest! {
    #[test]
    fn gathering_equals_a_plain_loop(width in prop_oneof![0..170usize, 1020..1030usize, 4090..4100usize], indices in prop::collection::vec(0..9usize, 0..90)) {
        let all = Vec::from_iter(0..9 * width as u32);
        let row = |index: usize| &all[index * width..][..width];
        for level in SimdLevel::available() {
            let mut found = Vec::new();
            level.run(|| memory::write_rows(&mut found, [indices.len(), width], 1, |_, out| {
                gather_rows(row, width, &indices, out);
                Ok::<(), Error>(())
            })).unwrap();
            assert_eq!(found, Vec::from_iter(indices.iter().flat_map(|&index| row(index)).copied()));
        }
    }
}
