//! Peak memory, and what becomes of a call when memory is refused.

use batchwise_tokenizer_padding::ndarray::Array3;
use batchwise_tokenizer_padding::{BoxError, Error, prelude::*};
use cap::Cap;
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: Cap<PeakAlloc> = Cap::new(PeakAlloc, usize::MAX);

/// Checks that `work` takes at most `most` bytes for each of `items`, its result included.
fn check<R>(name: &str, items: usize, most: f64, work: impl FnOnce() -> Result<R, Error>) {
    let before = PeakAlloc.current_usage();
    PeakAlloc.reset_peak_usage();
    work().unwrap();
    let each = (PeakAlloc.peak_usage() - before) as f64 / items as f64;
    println!("{name}: {each:.2} bytes an item");
    assert!(each <= most, "{name} took {each} bytes an item");
}

/// Runs `work` with only `room` more bytes to be had.
fn within<R>(room: usize, work: impl FnOnce() -> R) -> R {
    ALLOCATOR.set_limit(ALLOCATOR.allocated() + room).unwrap();
    let result = work();
    ALLOCATOR.set_limit(usize::MAX).unwrap();
    result
}

#[test]
fn memory_is_bounded_and_may_be_refused() -> Result<(), BoxError> {
    let params = PaddingParams::new(0);
    let format = InputFormat::new(params.clone()).template(Template::bert(101, 102));
    for count in [200, 2000] {
        println!("{count} rows");
        let rows = Vec::from_iter((0..count).map(|row| vec![7u32; 510 - row % 200]));
        let (cells, tokens) = (count * 512, rows.iter().map(Vec::len).sum());
        let batch = params.pad::<i64>(&rows)?;
        let (ids, mask) = (batch.ids(), batch.attention_mask());
        check("pad, a cell", cells, 16.3, || params.pad::<i64>(&rows));
        check("template, a cell", cells, 16.5, || {
            format.batch::<i64>(&rows)
        });
        check("pad_masked, a cell", cells, 16.5, || {
            params.pad_masked::<i64>(ids.outer_iter(), mask.outer_iter())
        });
        check("pad_labels, a cell", cells, 8.3, || {
            params.pad_labels(&rows)
        });
        check("four planes, a cell", cells, 42.0, || {
            params.pad::<i64>(&rows)?.into_planes()
        });
        check("flatten, a token", tokens, 8.5, || flatten::<i64>(&rows));
        check("unpad, a token", tokens, 8.3, || unpad(ids, mask));
        let hidden = Array3::<f32>::zeros((count, 510, 2));
        check("pool, a row", count, 64.0, || {
            Pooling::mean().pool(&hidden, mask)
        });
        let lengths = Vec::from_iter((0..100 * count).map(|row| 1 + row * 7919 % 1024));
        check("pack, a row", lengths.len(), 36.0, || {
            Packer::new(2048).pack(&lengths)
        });
        check("token budget, a row", lengths.len(), 32.0, || {
            TokenBudget::new(&lengths, 16_384)?.plan()
        });
    }

    let fixed = |length| params.clone().strategy(PaddingStrategy::Fixed(length));
    let (small, packed) = (
        fixed(1 << 17).pad::<i64>([[7]])?,
        Packer::new(1 << 17).batch::<i64>([[7]], 0)?,
    );
    let refused = |work: &dyn Fn(PaddedBatch<i64>) -> Option<Error>| {
        let batch = small.clone();
        assert!(matches!(
            within(1 << 19, || work(batch)),
            Some(Error::Core(_))
        ));
    };
    refused(&|batch| batch.into_planes().err());
    refused(&|batch| batch.into_time_major().err());
    refused(&|batch| batch.into_ids_and_mask().err());
    refused(&|_kept| packed.attention_mask().err());
    refused(&|_kept| packed.position_ids().err());
    refused(&|_kept| packed.segment_ids().err());

    // A large batch is refused unless all its planes can be had, so that reading them cannot fail.
    let (large, plane) = (fixed(1 << 21), 32 << 20);
    let mut batch = params.pad::<i128>([[7]])?;
    assert!(within(3 * plane, || large.pad_into([[7, 8]], &mut batch)).is_err());
    assert_eq!(batch, params.pad([[7]])?);
    large.pad_into([[7, 8]], &mut batch)?;
    within(1 << 16, || {
        assert_eq!(
            (batch.type_ids()[[0, 1]], batch.position_ids()[[0, 1]]),
            (0, 1)
        )
    });
    Ok(())
}
