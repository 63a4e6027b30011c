use ndarray::Array2;

use crate::{Element, Error, Ragged, memory};

/// A sparse matrix in compressed rows, laid out as scipy's `csr_matrix` with sorted indices.
///
/// ```
/// use batchwise_tensor_core::{Csr, Ragged, ndarray::array};
///
/// let indices = Ragged::from_iter([vec![0, 2], vec![]]);
/// let matrix = Csr::from_parts(3, indices, vec![5, 7])?;
/// assert_eq!(matrix.to_dense()?, array![[5, 0, 7], [0, 0, 0]]);
/// # Ok::<(), batchwise_tensor_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Csr<T> {
    columns: usize,
    indices: Ragged<u32>,
    values: Vec<T>,
}

impl<T> Csr<T> {
    /// A matrix `columns` wide. `indices` holds each row's columns, and `values` one value for each.
    ///
    /// # Errors
    ///
    /// [`Error::Column`] unless each row's columns rise and stay below `columns`, and
    /// [`Error::ValueCount`] if the values and the indices differ in number.
    pub fn from_parts(columns: usize, indices: Ragged<u32>, values: Vec<T>) -> Result<Self, Error> {
        if values.len() != indices.values().len() {
            return Err(Error::ValueCount {
                values: values.len(),
                indices: indices.values().len(),
            });
        }
        for (row, indices) in indices.rows().enumerate() {
            let mut least = 0;
            for column in indices.iter().map(|&column| column as usize) {
                if column < least || column >= columns {
                    return Err(Error::Column {
                        row,
                        column,
                        columns,
                    });
                }
                least = column + 1;
            }
        }
        Ok(Self {
            columns,
            indices,
            values,
        })
    }

    /// The width, each row's columns, and the values.
    pub fn into_parts(self) -> (usize, Ragged<u32>, Vec<T>) {
        (self.columns, self.indices, self.values)
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.indices.len(), self.columns)
    }

    /// The stored values, row after row: scipy's `data`.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The column of each stored value: scipy's `indices`.
    pub fn indices(&self) -> &[u32] {
        self.indices.values()
    }

    /// Where each row starts, and where the last one ends: scipy's `indptr`.
    pub fn offsets(&self) -> &[usize] {
        self.indices.offsets()
    }

    /// Each row's columns and values.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (&[u32], &[T])> + Clone {
        let starts = self.indices.rows().zip(self.offsets());
        starts.map(|(columns, &start)| (columns, &self.values[start..][..columns.len()]))
    }

    /// The same matrix with its zeros written out.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if it cannot be allocated.
    pub fn to_dense(&self) -> Result<Array2<T>, Error>
    where
        T: Element,
    {
        let (rows, width) = self.shape();
        let mut dense = memory::zeros(&[rows, width])?;
        for (row, (columns, values)) in self.rows().enumerate() {
            for (&column, &value) in columns.iter().zip(values) {
                dense[row * width + column as usize] = value;
            }
        }
        Ok(Array2::from_shape_vec((rows, width), dense).expect("allocated for this shape"))
    }
}
