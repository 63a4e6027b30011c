//! From one-hot arrays back to indices.

use batchwise_tensor_core::{ArrayLike, Element, Integer, memory};
use ndarray::{Array, Axis, RemoveAxis};

use super::OneHot;
use crate::error::{ensure, same_len};
use crate::lanes::{check_on, undecodable, with_lanes};
use crate::{Error, Place, output};

impl<T: Element> OneHot<T> {
    /// The indices that [`Self::encode`] would turn into `encoded`. This is not an argmax.
    ///
    /// # Errors
    ///
    /// [`Error::Decode`] for a row that it never writes, such as one with two values on, or with
    /// none and no ignored index. [`Error::Shape`] for another depth, and [`Error::Narrow`].
    pub fn decode<I: Integer, D: RemoveAxis>(
        &self,
        encoded: impl ArrayLike<Elem = T, Dim = D>,
    ) -> Result<Array<I, D::Smaller>, Error> {
        let (encoded, levels) = (encoded.as_view(), self.levels()?);
        ensure!(
            levels[0] != levels[1],
            "nothing can be decoded when on and off are both {}",
            levels[0]
        );
        ensure!(
            encoded.ndim() > 0,
            "an array with no axes cannot be decoded"
        );
        let axis = Axis(self.checked_axis(encoded.ndim() - 1)?);
        same_len(
            "the length of the class axis",
            encoded.len_of(axis),
            self.depth,
        )?;
        let shape = encoded.raw_dim().remove_axis(axis);
        with_lanes(encoded, axis.0, |lanes| {
            output::build(shape, |indices| {
                memory::write_rows(indices, [lanes.len(), 1], lanes.cost(), |rows, out| {
                    lanes.marks(rows, levels[1], |row, lane, marks| {
                        let index = match *marks {
                            [at] if lane[at] == levels[0] && self.ignored != Some(at as i64) => {
                                at as i64
                            }
                            _ => self
                                .no_class(lane, marks, levels)
                                .map_err(|why| undecodable(row, why))?,
                        };
                        let narrow =
                            || output::too_narrow::<I>(Place::row(row), "its class".into(), index);
                        out.fill(1, output::exactly(index).ok_or_else(narrow)?);
                        Ok(())
                    })
                })
            })
        })
    }

    /// The ignored index if `lane`, which is no class's, is all off.
    fn no_class(&self, lane: &[T], marks: &[usize], levels: [T; 2]) -> Result<i64, String> {
        let is_blank = || match self.off == levels[1] {
            true => marks.is_empty(),
            false => lane.iter().all(|&value| value == self.off),
        };
        if let Some(ignored) = self.ignored.filter(|_| is_blank()) {
            return Ok(ignored);
        }
        marks
            .iter()
            .try_for_each(|&at| check_on(lane[at], at, levels))?;
        Err(match marks {
            [index] => format!("the ignored index {index} is on"),
            _ => format!("it has {} values on", marks.len()),
        })
    }
}
