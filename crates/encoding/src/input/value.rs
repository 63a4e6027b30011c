use std::any::{Any, TypeId};
use std::borrow::{Borrow, Cow};
use std::fmt::Debug;
use std::hash::Hash;

/// What an encoder can have as its categories: `String`, an integer, or any ordered, hashable type.
pub trait Category: Ord + Hash + Clone + Debug + Send + Sync + 'static {}

impl<K: Ord + Hash + Clone + Debug + Send + Sync + 'static> Category for K {}

/// A category as it is looked up: the category type itself, or `str`.
pub trait Key: Hash + Eq + Debug + Sync {
    /// The key, if it is a string. Strings have quicker ways to be found and sorted.
    fn text(&self) -> Option<&str>;
}

impl<K: Category> Key for K {
    #[inline(always)]
    fn text(&self) -> Option<&str> {
        // The compiler settles this for each type.
        let any: &dyn Any = self;
        any.downcast_ref()
            .map(String::as_str)
            .or(any.downcast_ref::<&str>().copied())
    }
}

/// Whether every `K` has a [`Key::text`].
#[inline(always)]
pub(crate) fn is_text<K: Category>() -> bool {
    TypeId::of::<K>() == TypeId::of::<String>() || TypeId::of::<K>() == TypeId::of::<&str>()
}

impl Key for str {
    #[inline(always)]
    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

/// One value of the category type `K`: owned or borrowed, and in an `Option` if it can be missing.
/// For `String`, a `&str` will do.
///
/// A `&str` could as well be the category type itself, so Rust asks for the type to be named:
/// `LabelEncoder::<String>::fit(..)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a value of the category type `{K}`",
    note = "a list of rows or of columns needs `ByRow(..)` or `ByColumn(..)` around it"
)]
pub trait Value<K>: Sync {
    /// The borrowed form of `K` that is looked up.
    type Key: Key + ?Sized;

    /// The value, or `None` if it is missing.
    fn key(&self) -> Option<&Self::Key>;

    /// A category in the form of a key. The two must hash alike.
    fn borrow(category: &K) -> &Self::Key;

    /// A key as a category.
    fn own(key: &Self::Key) -> K;
}

/// One sample for an encoder of tables: a [`Value`] if there is one column, and else a `Vec` or
/// an array with one for each.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a value, or a `Vec` or array of values, of the category type `{K}`"
)]
pub trait Record<K>: Sync {
    /// One column's value.
    type Value: Value<K>;

    /// The value of each column.
    fn values(&self) -> &[Self::Value];
}

macro_rules! forms {
    ($generics:tt $category:ty => $key:ty { $($form:ty, |$value:ident| $get:expr;)* }) => {
        $(forms!(@one $generics $category, $key, $form, |$value| $get);)*
    };
    (@one [$($generics:tt)*] $category:ty, $key:ty, $form:ty, |$value:ident| $get:expr) => {
        impl<'a, $($generics)*> Value<$category> for $form {
            type Key = $key;

            #[inline(always)]
            fn key(&self) -> Option<&$key> {
                let $value = self;
                $get
            }

            #[inline(always)]
            fn borrow(category: &$category) -> &$key {
                Borrow::borrow(category)
            }

            fn own(key: &$key) -> $category {
                key.to_owned()
            }
        }

        forms!(@record [$($generics)*] $category, $form, $form, std::slice::from_ref);
        forms!(@record [$($generics)*] $category, $form, Vec<$form>, Vec::as_slice);
        forms!(@record [const N: usize, $($generics)*] $category, $form, [$form; N], <[_; N]>::as_slice);
    };
    (@record [$($generics:tt)*] $category:ty, $form:ty, $record:ty, $values:expr) => {
        impl<'a, $($generics)*> Record<$category> for $record {
            type Value = $form;

            #[inline]
            fn values(&self) -> &[$form] {
                $values(self)
            }
        }
    };
}

// One impl for all references and one for all options would overlap with the first.
forms!([K: Category] K => K {
    K, |value| Some(value);
    &'a K, |value| Some(value);
    Option<K>, |value| value.as_ref();
    Option<&'a K>, |value| *value;
    &'a Option<K>, |value| value.as_ref();
});

forms!([] String => str {
    &'a str, |value| Some(value);
    &'a &'a str, |value| Some(value);
    Option<&'a str>, |value| *value;
    &'a Option<&'a str>, |value| **value;
    Cow<'a, str>, |value| Some(value);
});

/// A value as messages show it.
pub(crate) fn describe<K>(value: &impl Value<K>) -> String {
    value
        .key()
        .map_or("a missing value".into(), |key| format!("{key:?}"))
}
