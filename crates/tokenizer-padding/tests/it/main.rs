//! Tests of the public interface, a module a topic.

mod budget;
mod encodings;
#[cfg(feature = "model-folder")]
mod folder_cases;
#[cfg(feature = "model-folder")]
mod folders;
mod layouts;
mod masking;
mod packing;
mod padding;
mod pooling;
mod sequences;
mod training;
mod truncation;

use std::fmt::Debug;

use batchwise_tokenizer_padding::{BoxError, PaddingDirection};
use proptest::prelude::*;
use serde::de::DeserializeOwned;

type Outcome = Result<(), BoxError>;

const SIDES: [PaddingDirection; 2] = [PaddingDirection::Left, PaddingDirection::Right];

/// The part of the reference tools' answers at a JSON pointer.
fn answer<T: DeserializeOwned>(pointer: &str) -> T {
    static ANSWERS: std::sync::LazyLock<serde_json::Value> = std::sync::LazyLock::new(|| {
        serde_json::from_str(include_str!("../reference/answers.json")).unwrap()
    });
    T::deserialize(ANSWERS.pointer(pointer).expect(pointer)).unwrap()
}

#[track_caller]
fn assert_error<T: Debug>(result: Result<T, impl ToString>, part: &str) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

/// Up to `rows` rows of up to `longest` ids.
fn any_rows(rows: usize, longest: usize) -> impl Strategy<Value = Vec<Vec<u32>>> {
    prop::collection::vec(prop::collection::vec(0..50u32, 0..=longest), 0..=rows)
}

fn any_side() -> impl Strategy<Value = PaddingDirection> {
    prop::sample::select(SIDES.to_vec())
}

fn lengths(rows: &[Vec<u32>]) -> Vec<usize> {
    rows.iter().map(Vec::len).collect()
}

#[test]
fn public_types_cross_threads() {
    use batchwise_tokenizer_padding::*;
    fn check<T: Send + Sync + Clone + Debug>() {}
    check::<(
        PaddedBatch<i64>,
        PackedBatch<u32>,
        Encoding,
        InputFormat,
        Collator<i64>,
    )>();
    check::<(
        TokenBudget,
        BatchPlan,
        PackingSampler,
        PackingCollator<i64>,
        Bin<u32>,
        TokenMasker,
    )>();
    let _: BoxError = Error::EmptyRow { row: 0 }.into();
}
