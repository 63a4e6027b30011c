/// Any error, as closures and users' own datasets return it. `?` converts into it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What can go wrong with a container or an allocation.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The size of an output overflows, or the system refused the memory.
    #[error("cannot allocate an output of shape {shape:?} with {element_bytes}-byte elements")]
    TooLarge {
        /// The shape that was asked for.
        shape: Vec<usize>,
        /// The size of one element.
        element_bytes: usize,
    },
    /// Row offsets do not describe the values.
    #[error("offset {position} is wrong: offsets must start at 0, never fall, and end at {len}")]
    Offsets {
        /// The first offset at fault.
        position: usize,
        /// The number of values.
        len: usize,
    },
    /// A sparse row's columns are out of order or out of range.
    #[error("row {row} has column {column}: columns must rise within a row and be below {columns}")]
    Column {
        /// The row at fault.
        row: usize,
        /// The column at fault.
        column: usize,
        /// The width of the matrix.
        columns: usize,
    },
    /// A sparse matrix has more or fewer values than column indices.
    #[error("{values} values were given for {indices} column indices")]
    ValueCount {
        /// The number of values.
        values: usize,
        /// The number of column indices.
        indices: usize,
    },
}
