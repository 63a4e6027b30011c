use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The names of the classes, shared so that a batch does not copy them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
pub(crate) struct Names(Arc<[String]>);

impl Names {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The name of a class, or else its number.
    pub fn of(&self, class: usize) -> String {
        self.0
            .get(class)
            .cloned()
            .unwrap_or_else(|| class.to_string())
    }
}

impl From<Vec<String>> for Names {
    fn from(names: Vec<String>) -> Self {
        Self(names.into())
    }
}

impl From<Names> for Vec<String> {
    fn from(names: Names) -> Self {
        names.0.to_vec()
    }
}
