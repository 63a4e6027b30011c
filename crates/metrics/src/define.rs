//! What all metrics have in common: a struct of options and a state, its [`Metric`] impl, its
//! saved form, and the options that several share.
//!
//! [`Metric`]: crate::Metric

use std::fmt;
use std::marker::PhantomData;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Defines a metric from its options and three functions: `name`, `measure` (a batch to a state)
/// and `compute` (a state to the result). `check` validates the options before each batch and
/// after loading, `beside` may take the state from what a tuple shares, and `also` adds items to
/// the `Metric` impl.
macro_rules! metric {
    (
        $(#[$doc:meta])*
        $name:ident($($argument:ident: $argument_type:ty),*) -> $output:ty, $direction:ident $(or $chosen:ident)?;
        $(example: $call:literal => $result:literal;)?
        options: { $($(#[$attribute:meta])* $field:ident: $type:ty = $default:expr),* $(,)? }
        $(setters: $($setter:ident),+;)?
        state: $state:ty;
        $(check: $check:expr;)?
        name: $label:expr;
        measure: $measure:expr;
        $(beside: $beside:expr;)?
        compute: $compute:expr;
        $(also: { $($item:item)* })?
    ) => {
        $(#[$doc])*
        $(
            #[doc = concat!(
                "\n```\n# use batchwise_metrics::{ndarray::array, prelude::*};\nlet score = ", $call, "?;\n",
                "assert!((score - ", $result, ").abs() < 1e-4);\n# Ok::<(), batchwise_metrics::Error>(())\n```",
            )]
        )?
        ///
        /// # Errors
        ///
        /// Its [`Metric`](crate::Metric) methods give an [`Error`](crate::Error) for a bad option,
        /// for bad input, and for a result that is undefined, as it is before any update.
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
        #[serde(remote = "Self", deny_unknown_fields)]
        pub struct $name {
            version: batchwise_tensor_core::saved::Version<1>,
            metric: $crate::define::Tag<$name>,
            $($(#[$attribute])* $field: $type,)*
            state: $state,
            /// An option that changed after rows were counted. The state is unusable until a reset.
            #[serde(skip)]
            late_option: Option<&'static str>,
        }

        impl $name {
            /// A metric that has seen nothing, with its other options at their defaults.
            #[inline]
            pub fn new($($argument: $argument_type),*) -> Self {
                Self {
                    version: Default::default(),
                    metric: Default::default(),
                    $($field: $default,)*
                    state: Default::default(),
                    late_option: None,
                }
            }

            $($(setter!($setter);)+)?

            #[inline]
            fn check(&self) -> $crate::Result<()> {
                $(($check as fn(&Self) -> $crate::Result<()>)(self)?;)?
                Ok(())
            }

            #[inline]
            fn with_state(&self, state: $state) -> Self {
                Self { version: self.version, metric: Default::default(), $($field: Clone::clone(&self.$field),)* state, late_option: None }
            }

            /// The state, unless it was counted under other options.
            #[inline]
            fn counted(&self) -> $crate::Result<&$state> {
                self.late_option.map_or(Ok(&self.state), |name| Err($crate::Error::LateOption { name }))
            }
        }

        metric!(@default $name $($argument)*);

        impl $crate::Metric for $name {
            type Output = $output;
            type Error = $crate::Error;

            fn name(&self) -> String {
                ($label as fn(&Self) -> String)(self)
            }

            fn direction(&self) -> $crate::Direction {
                None$(.or(Some(self.$chosen)))?.unwrap_or($crate::Direction::$direction)
            }

            fn measure(&self, batch: &$crate::Observations<'_>) -> $crate::Result<Self> {
                self.check()?;
                let measure: fn(&Self, &$crate::Observations<'_>) -> $crate::Result<$state> = $measure;
                Ok(self.with_state(measure(self, batch)?))
            }

            $(fn measure_beside(&self, batch: &$crate::Observations<'_>, shared: &mut $crate::Shared) -> $crate::Result<Self> {
                self.check()?;
                let beside: fn(&Self, &$crate::Observations<'_>, &mut $crate::Shared) -> Option<$state> = $beside;
                beside(self, batch, shared).map_or_else(|| self.measure(batch), |state| Ok(self.with_state(state)))
            })?

            #[inline]
            fn check_merge(&self, other: &Self) -> $crate::Result<()> {
                $($crate::error::same(stringify!($field), &self.$field, &other.$field)?;)*
                $crate::state::State::check_merge(self.counted()?, other.counted()?)
            }

            #[inline]
            fn absorb(&mut self, other: Self) {
                $crate::state::State::absorb(&mut self.state, other.state);
            }

            fn compute(&self) -> $crate::Result<$output> {
                self.check()?;
                self.counted()?;
                let compute: fn(&Self) -> $crate::Result<$output> = $compute;
                $crate::define::refuse_nan(compute(self)?)
            }

            fn reset(&mut self) {
                self.state = Default::default();
                self.late_option = None;
            }

            $($($item)*)?
        }

        impl $crate::define::Named for $name {
            const NAME: &'static str = stringify!($name);
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.counted().map_err(serde::ser::Error::custom)?;
                Self::serialize(self, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                use serde::de::Error as _;
                let loaded = Self::deserialize(deserializer)?;
                loaded.check().map_err(D::Error::custom)?;
                if !$crate::state::State::is_valid(&loaded.state) {
                    return Err(D::Error::custom(concat!(
                        "the saved state is damaged: no updates could have left ", stringify!($name), " in it"
                    )));
                }
                Ok(loaded)
            }
        }
    };
    (@default $name:ident) => {
        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
    (@default $name:ident $($argument:ident)+) => {};
}

/// Defines a chained option that changes what is counted, or one of the shared ones by name.
macro_rules! setter {
    // An option cannot fail, so the next use of rows that were counted under its old value does.
    (@change $this:ident, $name:ident, $($field:ident).+ = $value:expr) => {
        let before = $this.$($field).+;
        $this.$($field).+ = $value;
        if $this.$($field).+ != before && $crate::state::discard(&mut $this.state) {
            $this.late_option = Some(stringify!($name));
        }
    };
    ($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty)?) => $($field:ident).+ = $value:expr) => {
        $(#[$doc])*
        #[must_use]
        #[inline]
        pub fn $name(mut self $(, $argument: $type)?) -> Self {
            setter!(@change self, $name, $($field).+ = $value);
            self
        }
    };
    (classes) => {
        setter! {
            /// Leaves out the rows whose target is `index`, such as a pad token, whatever was
            /// predicted for them.
            ignore_index(index: i64) => reading.ignore_index = Some(index)
        }
        setter! {
            /// The axis of the predictions that holds the classes, in place of the last: 1 for
            /// `[batch, class, height, width]`.
            class_axis(axis: usize) => reading.class_axis = Some(axis)
        }
        setter! {
            /// Declares two classes, so that scores of any rank may be shaped like their targets.
            binary() => reading.task = $crate::input::Task::Binary
        }
        setter! {
            /// Declares the number of classes, so that any other class is an error.
            num_classes(count: usize) => reading.num_classes = Some(count)
        }
    };
    (multilabel) => {
        setter! {
            /// Declares that a row has a prediction and a 0 or 1 target for each class.
            multilabel() => reading.task = $crate::input::Task::Multilabel
        }
    };
    (threshold) => {
        setter! {
            /// The probability above which a binary or multilabel score is positive, also for
            /// logits. The default is 0.5.
            threshold(probability: f64) => reading.threshold = Some(probability)
        }
    };
    (class_names) => {
        /// Names the classes in tables and plots, and so declares how many there are. Rows
        /// that were counted before are kept, if they fit that number.
        #[must_use]
        pub fn class_names(mut self, names: impl IntoIterator<Item: std::fmt::Display>) -> Self {
            self.names = Vec::from_iter(names.into_iter().map(|name| name.to_string())).into();
            let count = self.names.len();
            self.reading.num_classes = Some(count);
            if self.state != Default::default() && !self.state.declare_classes(count) {
                self.state = Default::default();
                self.late_option = Some("class_names");
            }
            self
        }
    };
    (zero_division) => {
        /// What 0/0 counts as.
        #[must_use]
        pub fn zero_division(mut self, value: f64) -> Self {
            self.zero_division = value.into();
            self
        }
    };
    (per_class) => {
        /// Gives one result for each class, in place of their average.
        pub fn per_class(self) -> $crate::Unaveraged<Self> {
            $crate::Unaveraged(self)
        }
    };
    (per_output) => {
        /// Gives one result for each position on the last axis, in place of their average.
        pub fn per_output(mut self) -> $crate::Unaveraged<Self> {
            setter!(@change self, per_output, separate = true);
            $crate::Unaveraged(self)
        }
    };
    (bins) => {
        setter! {
            /// The number of equal bins into which probabilities are counted. Memory is then
            /// constant.
            bins(count: usize) => bins = count.into()
        }
    };
}

/// The last guard against a quiet NaN, which only totals beyond the range of `f64` could give.
#[inline]
pub(crate) fn refuse_nan<T: 'static>(result: T) -> crate::Result<T> {
    match (&result as &dyn std::any::Any).downcast_ref::<f64>() {
        Some(value) if value.is_nan() => Err(crate::Error::undefined(
            "its totals are out of the range of f64",
        )),
        _ => Ok(result),
    }
}

/// A metric's name in its saved form.
pub(crate) trait Named {
    const NAME: &'static str;
}

/// A field that is saved as the name of `M`, so that one metric never loads another's state.
#[derive(Clone)]
pub(crate) struct Tag<M>(PhantomData<M>);

impl<M> Default for Tag<M> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<M: Named> fmt::Debug for Tag<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(M::NAME)
    }
}

impl<M: Named> Serialize for Tag<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        M::NAME.serialize(serializer)
    }
}

impl<'de, M: Named> Deserialize<'de> for Tag<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)? {
            name if name == M::NAME => Ok(Self::default()),
            name => Err(D::Error::custom(format_args!(
                "this state was saved by {name:?}, not by {}",
                M::NAME
            ))),
        }
    }
}
