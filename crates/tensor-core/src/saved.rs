//! Parts of the formats that users save: a version, and floats that survive JSON.
//!
//! ```
//! use batchwise_tensor_core::saved::{self, Version};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct State {
//!     version: Version<1>,
//!     #[serde(with = "saved::exact")]
//!     totals: Vec<f64>,
//! }
//!
//! let state = State { version: Version, totals: vec![0.1, f64::INFINITY] };
//! assert_eq!(serde_json::to_string(&state)?, r#"{"version":1,"totals":["0.1","inf"]}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A field that is saved as `N`, and refuses to load from any other number. Put it first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        N.serialize(serializer)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if found == N => Ok(Self),
            found if found > N => Err(D::Error::custom(format_args!(
                "saved in format version {found}, but this release reads version {N}: upgrade Batchwise"
            ))),
            found => Err(D::Error::custom(format_args!(
                "there is no format version {found}"
            ))),
        }
    }
}

/// For `#[serde(with = "saved::exact")]` on floats, and on `Vec`s and `Option`s of them.
///
/// Text formats get the shortest decimal that reads back the same, as a string: `serde_json`
/// writes NaN and infinity as `null`, and at its default features misreads the last bit of about
/// one `f64` in ten. Binary formats get the float itself.
pub mod exact {
    use super::*;

    /// A float, or a container of floats.
    pub trait Floats: Sized {
        /// Writes the value.
        fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
        /// Reads the value.
        fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
    }

    /// Writes floats without loss.
    pub fn serialize<T: Floats, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
        value.save(to)
    }

    /// Reads what [`serialize`] wrote.
    pub fn deserialize<'de, T: Floats, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        T::load(from)
    }

    struct Saving<'a, T>(&'a T);

    impl<T: Floats> Serialize for Saving<'_, T> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.save(serializer)
        }
    }

    #[derive(Deserialize)]
    #[serde(transparent, bound = "T: Floats")]
    struct Loaded<T>(#[serde(with = "self")] T);

    macro_rules! floats {
        ($($type:ty),*) => {$(
            impl Floats for $type {
                fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    if serializer.is_human_readable() {
                        serializer.collect_str(&format_args!("{self:?}"))
                    } else {
                        self.serialize(serializer)
                    }
                }

                fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    if !deserializer.is_human_readable() {
                        return Self::deserialize(deserializer);
                    }
                    let text = String::deserialize(deserializer)?;
                    text.parse().map_err(|_| D::Error::custom(format_args!("{text:?} is not a number")))
                }
            }
        )*};
    }

    floats!(f32, f64);

    impl<T: Floats> Floats for Vec<T> {
        fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.iter().map(Saving))
        }

        fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let loaded = Vec::<Loaded<T>>::deserialize(deserializer)?;
            Ok(loaded.into_iter().map(|Loaded(value)| value).collect())
        }
    }

    impl<T: Floats> Floats for Option<T> {
        fn save<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.as_ref().map(Saving).serialize(serializer)
        }

        fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Ok(Option::<Loaded<T>>::deserialize(deserializer)?.map(|Loaded(value)| value))
        }
    }
}
