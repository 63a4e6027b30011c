//! Encoders whose categories are learnt from data, or declared.

mod builder;
mod column;
mod label;
mod lookup;
mod multi_label;
mod one_hot;
mod ordinal;

pub(crate) use builder::column_names;
pub use builder::{Builder, Unknown};
pub use column::{Column, Decoded};
pub(crate) use column::{Missing, UNKNOWN};
pub use label::LabelEncoder;
pub(crate) use lookup::{look_up, unique_names};
pub use multi_label::MultiLabelBinarizer;
pub use one_hot::{Dropped, OneHotEncoder, OneHotOptions};
pub use ordinal::{OrdinalEncoder, OrdinalOptions};
