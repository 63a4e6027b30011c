//! The forms that categories come in.

mod table;
mod value;

pub use table::{ByColumn, ByRow, Tabular};
pub(crate) use table::{Labels, Records, blocks};
pub use value::{Category, Record, Value};
pub(crate) use value::{Key, describe};
