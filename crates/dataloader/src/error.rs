use std::time::Duration;

use batchwise_tensor_core::BoxError;

/// What can go wrong while building or running a loader.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option is out of range.
    #[error("{name} is {value}, but must be {expected}")]
    Option {
        /// The option.
        name: String,
        /// What it was set to.
        value: String,
        /// What it may be.
        expected: String,
    },
    /// Two options contradict each other.
    #[error("{first} cannot be used with {second}")]
    Conflict {
        /// One option.
        first: &'static str,
        /// The other.
        second: &'static str,
    },
    /// Two things that describe the same samples differ in length.
    #[error("{what} has {found} samples, but the data has {expected}")]
    Length {
        /// What has the other length.
        what: String,
        /// Its length.
        found: usize,
        /// The length of the data.
        expected: usize,
    },
    /// A subset or a batch sampler points past the data.
    #[error("{what} has index {index}, but the data has {len} samples")]
    Index {
        /// What gave the index.
        what: &'static str,
        /// The index.
        index: usize,
        /// The length of the data.
        len: usize,
    },
    /// A sample failed or panicked, and there was no budget left to skip it.
    #[error("sample {index} failed: {source}")]
    Sample {
        /// Its index in the data, or its place in the stream before any shuffle.
        index: usize,
        /// The sample's own error.
        source: BoxError,
    },
    /// Good samples could not be made into a batch.
    #[error("batch {batch} could not be collated: {source} (its rows are samples {})", abridged(.indices))]
    Collate {
        /// The number of the batch in this pass.
        batch: usize,
        /// The index of the sample in each row.
        indices: Vec<usize>,
        /// The collator's own error.
        source: BoxError,
    },
    /// Samples that should be stacked differ in shape.
    #[error(
        "row {row} has shape {found:?}, but row 0 has {expected:?}: pad them, or use another `collate_fn`"
    )]
    Shape {
        /// The row in the batch.
        row: usize,
        /// Its shape.
        found: Vec<usize>,
        /// The shape that the batch started with.
        expected: Vec<usize>,
    },
    /// Maps that should be collated together differ in their keys.
    #[error("row {row} and row 0 differ in their keys: only one of them has {key}")]
    Keys {
        /// The row in the batch.
        row: usize,
        /// A key that only one of them has.
        key: String,
    },
    /// A batch sampler or a stream could not start an epoch.
    #[error("epoch {epoch} could not start: {source}")]
    Start {
        /// The epoch.
        epoch: u64,
        /// The sampler's or the stream's own error.
        source: BoxError,
    },
    /// One of several ranks left an epoch part-way, and then started another pass.
    #[error(
        "epoch {epoch} was left part-way, and the other ranks may not have moved on: call `set_epoch` on every rank before the next pass"
    )]
    EpochUnclear {
        /// The epoch that was left.
        epoch: u64,
    },
    /// A checkpoint belongs to another loader.
    #[error("the checkpoint does not fit: its {what} is {saved}, but this loader's is {found}")]
    Checkpoint {
        /// What differs.
        what: &'static str,
        /// The checkpoint's value.
        saved: String,
        /// The loader's value.
        found: String,
    },
    /// A batch did not arrive in time.
    #[error("batch {batch} of epoch {epoch} stalled for {timeout:?}")]
    Timeout {
        /// The number of the batch in this pass.
        batch: usize,
        /// The epoch.
        epoch: u64,
        /// How long it was waited for.
        timeout: Duration,
    },
    /// The system refused a worker thread.
    #[error("a worker thread could not start: {0}")]
    Thread(#[source] std::io::Error),
    /// A launcher set only one of its two variables.
    #[error("{set} is set, but {missing} is not")]
    HalfSetLauncher {
        /// The variable that is set.
        set: &'static str,
        /// The one that should be set with it.
        missing: &'static str,
    },
    /// A file could not be mapped, or does not hold what it was opened as.
    #[error("cannot read {} as {expected}: {source}", .path.display())]
    File {
        /// The file.
        path: std::path::PathBuf,
        /// What it was opened as.
        expected: String,
        /// What is wrong with it.
        source: BoxError,
    },
    /// An output could not be allocated.
    #[error(transparent)]
    Memory(#[from] batchwise_tensor_core::Error),
}

impl Error {
    pub(crate) fn option(
        name: impl ToString,
        value: impl ToString,
        expected: impl ToString,
    ) -> Self {
        Self::Option {
            name: name.to_string(),
            value: value.to_string(),
            expected: expected.to_string(),
        }
    }

    /// Refuses indices that point past `len` samples.
    pub(crate) fn check_indices(
        what: &'static str,
        indices: &[usize],
        len: usize,
    ) -> Result<(), Self> {
        match indices.iter().find(|&&index| index >= len) {
            Some(&index) => Err(Self::Index { what, index, len }),
            None => Ok(()),
        }
    }
}

/// Refuses an option outside `least..=most`.
pub(crate) fn check_range(
    name: &str,
    value: usize,
    least: usize,
    most: usize,
) -> Result<(), Error> {
    match most {
        _ if (least..=most).contains(&value) => Ok(()),
        usize::MAX => Err(Error::option(name, value, format_args!("at least {least}"))),
        _ => Err(Error::option(
            name,
            value,
            format_args!("from {least} to {most}"),
        )),
    }
}

fn abridged(indices: &[usize]) -> String {
    const SHOWN: usize = 16;
    match indices.split_at_checked(SHOWN) {
        Some((first, rest)) if !rest.is_empty() => format!("{first:?} and {} more", rest.len()),
        _ => format!("{indices:?}"),
    }
}
