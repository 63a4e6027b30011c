use std::fmt::Display;
use std::path::PathBuf;

use batchwise_tensor_core::BoxError;

/// What can go wrong in this crate. Rows count from 0, in the order of the call's input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A row is longer than the fixed length or the model's limit.
    #[error(
        "row {row} has length {length}, but the limit is {limit}: raise the limit, or for token \
         ids choose `InputFormat::truncate` or `InputFormat::windows`"
    )]
    TooLong {
        /// The row at fault.
        row: usize,
        /// Its length, special tokens included.
        length: usize,
        /// The most that fits.
        limit: usize,
    },
    /// The truncation strategy may not cut the sequence that is in the way.
    #[error(
        "row {row} cannot be cut to {limit} tokens: {kept} of them are special or in the sequence \
         that the truncation strategy keeps whole"
    )]
    CannotCut {
        /// The row at fault.
        row: usize,
        /// The tokens that may not be cut.
        kept: usize,
        /// The most that fits.
        limit: usize,
    },
    /// Windows would overlap so much that they never move on.
    #[error(
        "the stride is {stride}, but must be below the usable window of {window} tokens that \
         special tokens and any other sequence leave"
    )]
    Stride {
        /// The overlap that was asked for.
        stride: usize,
        /// The room for the sequence that slides.
        window: usize,
    },
    /// A row alone costs more than a batch may.
    #[error("row {row} takes {width} tokens once padded, but the budget of a batch is {budget}")]
    OverBudget {
        /// The row at fault.
        row: usize,
        /// Its length once padded.
        width: usize,
        /// The budget.
        budget: usize,
    },
    /// A budget was asked to count a row that becomes several.
    #[error(
        "row {row} becomes several windows, but a token budget counts one length a row: choose \
         `InputFormat::truncate`, or batch these rows without a budget"
    )]
    WindowedRow {
        /// The first such row.
        row: usize,
    },
    /// A row is longer than a bin.
    #[error(
        "row {row} has {length} tokens, but a bin holds {capacity}: raise the capacity, or choose \
         `Packer::truncate` or `Packer::split`"
    )]
    OverCapacity {
        /// The row at fault.
        row: usize,
        /// Its length.
        length: usize,
        /// The size of a bin.
        capacity: usize,
    },
    /// Bins of row indices were asked for, but a row lies in several bins.
    #[error(
        "row {row} is split between bins, which a row index cannot express: use `Packer::plan`, \
         `Packer::batch` or `Packer::stream`"
    )]
    SplitRow {
        /// The first row that is split.
        row: usize,
    },
    /// An id or a label is out of the output type's range.
    #[error("row {row} holds {value}, which does not fit in `{type_name}`")]
    IdOutOfRange {
        /// The row at fault.
        row: usize,
        /// The id or label.
        value: i128,
        /// The output type, or `i64`, which every id must also fit in.
        type_name: &'static str,
    },
    /// A number that the batch needs is out of the output type's range.
    #[error("{what} {value} does not fit in `{type_name}`: ask for a wider type")]
    OutOfRange {
        /// What the number is.
        what: &'static str,
        /// The number.
        value: i128,
        /// The output type.
        type_name: &'static str,
    },
    /// Two inputs that go together differ in size.
    #[error("expected {expected} {what}, but got {found}")]
    Count {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// How many there should be.
        expected: usize,
    },
    /// A row's companion differs from it in size.
    #[error("row {row} needs {expected} {what}, but has {found}")]
    RowCount {
        /// The row at fault.
        row: usize,
        /// What was counted.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// How many there should be.
        expected: usize,
    },
    /// An array has the wrong shape.
    #[error("the shape of {what} is {found:?}, but must start with {expected:?}")]
    Shape {
        /// The array at fault.
        what: String,
        /// Its shape.
        found: Vec<usize>,
        /// The axes that are known.
        expected: Vec<usize>,
    },
    /// A mask holds something other than 0 and 1.
    #[error("the mask of row {row} has {value} at column {column}, but must hold only 0 and 1")]
    Mask {
        /// The row at fault.
        row: usize,
        /// The column at fault.
        column: usize,
        /// What is there.
        value: f64,
    },
    /// There is nothing to pool.
    #[error("row {row} has no tokens to pool: its mask is all 0")]
    EmptyRow {
        /// The row at fault.
        row: usize,
    },
    /// A row already has the special tokens that the format would add.
    #[error(
        "row {row} already has the template's special tokens: encode without them and without \
         padding, or say `InputFormat::rows_have_special_tokens`"
    )]
    SpecialTokensTwice {
        /// The row at fault.
        row: usize,
    },
    /// A row was said to have its special tokens, and does not.
    #[error(
        "row {row} lacks the template's special tokens: encode with them, or leave out \
         `InputFormat::rows_have_special_tokens`"
    )]
    SpecialTokens {
        /// The row at fault.
        row: usize,
    },
    /// A row that was said to have its special tokens starts or ends with what may be padding.
    #[error(
        "row {row} starts or ends with the pad id {pad_id}, which may be a tokenizer's padding: \
         encode without padding or drop it with `unpad_rows`, and if it is text, choose another \
         `InputFormat::pad_id`"
    )]
    MaybePadded {
        /// The row at fault.
        row: usize,
        /// The pad id.
        pad_id: u32,
    },
    /// An option or argument has a value that makes no sense.
    #[error("{what} is {value}, but must be {expected}")]
    Invalid {
        /// The option or argument.
        what: String,
        /// Its value.
        value: String,
        /// What it may be.
        expected: String,
    },
    /// Neither the model folder nor the caller gave a setting.
    #[error("the model's {what} is not known: choose one with `{method}`")]
    Missing {
        /// The setting.
        what: &'static str,
        /// The method that sets it.
        method: &'static str,
    },
    /// A model folder, or a file in it, cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Folder {
        /// The folder or file.
        path: PathBuf,
        /// Why not.
        source: BoxError,
    },
    /// The caller's stream of rows failed.
    #[error("row {row} of the stream failed: {source}")]
    Stream {
        /// The row's place in the stream.
        row: usize,
        /// The caller's error.
        source: BoxError,
    },
    /// An output cannot be allocated.
    #[error(transparent)]
    Core(#[from] batchwise_tensor_core::Error),
}

impl Error {
    #[cold]
    pub(crate) fn invalid(what: impl Display, value: impl Display, expected: impl Display) -> Self {
        Self::Invalid {
            what: what.to_string(),
            value: value.to_string(),
            expected: expected.to_string(),
        }
    }
}

pub(crate) fn check_count(what: &'static str, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::Count {
        what,
        found,
        expected,
    })
}

pub(crate) fn check_row_count(
    row: usize,
    what: &'static str,
    found: usize,
    expected: usize,
) -> Result<(), Error> {
    if found == expected {
        return Ok(());
    }
    Err(Error::RowCount {
        row,
        what,
        found,
        expected,
    })
}

pub(crate) fn check_shape(
    what: impl Display,
    found: &[usize],
    expected: &[usize],
) -> Result<(), Error> {
    if found.starts_with(expected) {
        return Ok(());
    }
    Err(Error::Shape {
        what: what.to_string(),
        found: found.to_vec(),
        expected: expected.to_vec(),
    })
}

pub(crate) fn check_positive(what: &str, value: usize) -> Result<(), Error> {
    match value {
        0 => Err(Error::invalid(what, value, "at least 1")),
        _ => Ok(()),
    }
}

pub(crate) fn check_prompt(row: usize, prompt: usize, length: usize) -> Result<(), Error> {
    if prompt <= length {
        return Ok(());
    }
    let expected = format!("at most the row's {length} tokens");
    Err(Error::invalid(
        format_args!("the prompt length of row {row}"),
        prompt,
        expected,
    ))
}
