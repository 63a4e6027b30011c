use std::fmt;

/// Where in the input a fault is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    /// The column's name, if the input is a table.
    pub column: Option<String>,
    /// The row, unless only its count was kept. In an array of indices, it is the position in
    /// row-major order.
    pub row: Option<usize>,
}

impl Place {
    pub(crate) fn row(row: usize) -> Self {
        Self {
            column: None,
            row: Some(row),
        }
    }

    pub(crate) fn cell(column: &str, row: usize) -> Self {
        Self {
            column: Some(column.to_owned()),
            row: Some(row),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.column, self.row) {
            (Some(column), Some(row)) => write!(f, "column {column:?}, row {row}"),
            (Some(column), None) => write!(f, "column {column:?}"),
            (None, Some(row)) => write!(f, "row {row}"),
            (None, None) => f.write_str("the labels"),
        }
    }
}

/// What can go wrong while fitting, encoding or decoding.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An index or a code is negative or too large.
    #[error("{place}: index {value} is outside 0..{len}")]
    Index {
        /// Where it is.
        place: Place,
        /// The index.
        value: i128,
        /// The number of valid indices.
        len: usize,
    },
    /// A value is not one of the encoder's categories.
    #[error("{place}: {value} is not a known category")]
    Unknown {
        /// Where it is.
        place: Place,
        /// The value, as `Debug` writes it.
        value: String,
    },
    /// A value is missing, and the encoder has no place for that.
    #[error("{place}: the value is missing, and no category stands for that")]
    Missing {
        /// Where it is.
        place: Place,
    },
    /// The output type cannot hold a code.
    #[error("{place}: {value} has code {code}, which does not fit {target}")]
    Narrow {
        /// Where it is.
        place: Place,
        /// What has the code.
        value: String,
        /// The code.
        code: i64,
        /// The output type.
        target: &'static str,
    },
    /// A row is nothing that the encoder writes.
    #[error("{place}: cannot be decoded, since {reason}")]
    Decode {
        /// Where it is.
        place: Place,
        /// What is wrong with it.
        reason: String,
    },
    /// A target or a feature's number is out of range.
    #[error("row {row}: {value} is not {expected}")]
    Number {
        /// Where it is.
        row: usize,
        /// The number.
        value: f64,
        /// What it should be.
        expected: String,
    },
    /// A length is not the one that goes with the rest.
    #[error("{what} is {found}, but should be {expected}")]
    Shape {
        /// Which length.
        what: String,
        /// What it is.
        found: usize,
        /// What it should be.
        expected: usize,
    },
    /// There were no rows to learn from.
    #[error("there is nothing to fit: no rows were given")]
    Empty,
    /// The options, or a saved encoder, contradict themselves or pass a limit.
    #[error("{0}")]
    Invalid(String),
    /// An output could not be allocated.
    #[error(transparent)]
    Memory(#[from] batchwise_tensor_core::Error),
}

/// Refuses a length that is not the expected one.
#[inline]
pub(crate) fn same_len(
    what: impl fmt::Display,
    found: usize,
    expected: usize,
) -> Result<(), Error> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::Shape {
            what: what.to_string(),
            found,
            expected,
        })
    }
}

/// Gives [`Error::Invalid`] with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)*)));
        }
    };
}
pub(crate) use ensure;
