//! Encoders whose categories are learnt from data, or declared.

mod builder;
mod column;
mod label;
mod learn;
mod lookup;
mod multi_label;
mod one_hot;
mod one_hot_inverse;
mod ordinal;

pub use builder::{Builder, Unknown};
pub(crate) use column::Missing;
pub use column::{Column, Decoded};
pub use label::LabelEncoder;
pub(crate) use learn::column_names;
pub(crate) use lookup::{Lookup, put, unique_names};
pub use multi_label::MultiLabelBinarizer;
pub use one_hot::{Dropped, OneHotEncoder, OneHotOptions};
pub use ordinal::{OrdinalEncoder, OrdinalOptions};
