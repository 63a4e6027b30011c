//! The forms that categories come in.

mod table;
mod value;

pub(crate) use table::{BLOCK, Borrowed, Records, blocks};
pub use table::{ByColumn, ByRow, Tabular};
pub use value::{Category, Record, Value};
pub(crate) use value::{Key, describe, is_text};
