//! Peak memory, with the result included.

use batchwise_encoding::prelude::*;
use batchwise_encoding::{Error, ndarray::Array2};
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

/// Checks that `work` takes at most `each` bytes for each of `items`, and `fixed` MiB.
fn check<R>(
    name: &str,
    items: usize,
    [each, fixed]: [usize; 2],
    work: impl FnOnce() -> Result<R, Error>,
) -> R {
    let before = ALLOCATOR.current_usage();
    ALLOCATOR.reset_peak_usage();
    let result = work().unwrap();
    let peak = ALLOCATOR.peak_usage() - before;
    println!(
        "{name}: {:.2} MB, {:.2} bytes an item",
        peak as f64 / 1e6,
        peak as f64 / items as f64
    );
    assert!(
        peak <= each * items + (fixed << 20) + (256 << 10),
        "{name} took {peak} bytes"
    );
    result
}

#[test]
fn memory_is_the_output_and_what_the_job_needs() {
    let names = Vec::from_iter((0..100).map(|name| format!("name {name}")));
    for rows in [16_000, 160_000] {
        println!("{rows} rows");
        let indices = Vec::from_iter((0..rows).map(|row| row * 7919 % 10));
        let hot = check("one-hot, a row of 10 f32", rows, [40, 0], || {
            one_hot(&indices, 10, 1f32, 0.0)
        });
        check("decode, a row", rows, [1, 0], || {
            OneHot::new(10).decode::<u8, _>(&hot)
        });

        let table = Array2::from_shape_fn((rows, 4), |(row, column)| &*names[(row + column) % 100]);
        let (cells, builder) = (table.len(), OrdinalEncoder::<String>::builder());
        let encoder = check("fit, a cell", cells, [0, 2], || builder.fit(&table));
        check("transform, a cell", cells, [4, 0], || {
            encoder.transform::<u32>(&table)
        });
        check("fit_transform, a cell", cells, [8, 0], || {
            builder.fit_transform::<u32>(&table)
        });
        let labels = check("fit labels, a row", rows, [0, 0], || {
            LabelEncoder::<usize>::fit(&indices)
        });
        check("transform labels, a row", rows, [1, 0], || {
            labels.transform::<u8>(&indices)
        });
        check("fit distinct labels, a class", rows, [64, 0], || {
            LabelEncoder::<usize>::fit((0..rows).rev())
        });

        let fit = TargetEncoder::<usize>::continuous;
        check("target fit, a cell", rows, [4, 0], || {
            fit().fit(&indices, &indices)
        });
        check("target fit_transform, a row", rows, [21, 0], || {
            fit().fit_transform::<f32>(&indices, &indices, 1)
        });
        let tokens = (0..rows / 20).map(|row| &names[row % 80..][..20]);
        check("hash, a token", rows, [18, 0], || {
            FeatureHasher::new(1 << 20).transform::<f32>(tokens)
        });
    }
}
