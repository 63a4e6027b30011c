use super::{Direction, Metric, Observations, Shared};

/// A result that fits a [`Scorecard`](super::Scorecard): an `f64`, or a tuple of such results.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a single number, so it has no place on a scorecard",
    note = "call `compute()` for curves, matrices and reports"
)]
pub trait Scalars {
    /// The numbers, in order.
    fn scalars(self) -> Vec<f64>;
}

impl Scalars for f64 {
    fn scalars(self) -> Vec<f64> {
        vec![self]
    }
}

macro_rules! tuple {
    ($($field:tt $metric:ident),*) => {
        impl<$($metric: Scalars),*> Scalars for ($($metric,)*) {
            fn scalars(self) -> Vec<f64> {
                [$(self.$field.scalars()),*].concat()
            }
        }

        /// Several metrics that update together. The first one gives the direction.
        impl<E: Into<crate::BoxError>, $($metric: Metric<Error = E>),*> Metric for ($($metric,)*) {
            type Output = ($($metric::Output,)*);
            type Error = E;

            fn name(&self) -> String {
                [$(self.$field.name()),*].join(", ")
            }

            fn direction(&self) -> Direction {
                self.0.direction()
            }

            fn headings(&self) -> Vec<(String, Direction)> {
                [$(self.$field.headings()),*].concat()
            }

            fn measure(&self, batch: &Observations<'_>) -> Result<Self, E> {
                self.measure_beside(batch, &mut Shared::default())
            }

            fn measure_beside(&self, batch: &Observations<'_>, shared: &mut Shared) -> Result<Self, E> {
                Ok(($(self.$field.measure_beside(batch, shared)?,)*))
            }

            fn check_merge(&self, other: &Self) -> Result<(), E> {
                $(self.$field.check_merge(&other.$field)?;)*
                Ok(())
            }

            fn absorb(&mut self, other: Self) {
                $(self.$field.absorb(other.$field);)*
            }

            fn compute(&self) -> Result<Self::Output, E> {
                Ok(($(self.$field.compute()?,)*))
            }

            fn reset(&mut self) {
                $(self.$field.reset();)*
            }
        }
    };
}

tuple!(0 M0, 1 M1);
tuple!(0 M0, 1 M1, 2 M2);
tuple!(0 M0, 1 M1, 2 M2, 3 M3);
tuple!(0 M0, 1 M1, 2 M2, 3 M3, 4 M4);
tuple!(0 M0, 1 M1, 2 M2, 3 M3, 4 M4, 5 M5);
tuple!(0 M0, 1 M1, 2 M2, 3 M3, 4 M4, 5 M5, 6 M6);
tuple!(0 M0, 1 M1, 2 M2, 3 M3, 4 M4, 5 M5, 6 M6, 7 M7);
