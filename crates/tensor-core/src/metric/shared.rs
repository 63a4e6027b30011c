use std::any::Any;

/// What the metrics of a tuple have worked out about one batch, for each other to use. See
/// [`Metric::measure_beside`](crate::Metric::measure_beside).
#[derive(Debug, Default)]
pub struct Shared(Vec<Box<dyn Any>>);

impl Shared {
    /// The one value of this type, which starts as its default.
    pub fn get<T: Any + Default>(&mut self) -> &mut T {
        let index = self
            .0
            .iter()
            .position(|value| value.is::<T>())
            .unwrap_or_else(|| {
                self.0.push(Box::new(T::default()));
                self.0.len() - 1
            });
        self.0[index]
            .downcast_mut()
            .expect("it was found by its type")
    }
}
