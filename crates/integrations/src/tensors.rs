//! Arrays to candle's and burn's tensors without a copy, and logits back again.

use batchwise::ndarray::{Array, Array2, Dimension};
use batchwise::prelude::*;
use burn::tensor::{Device, Element, Int, Tensor, TensorData};

use crate::Result;

/// A candle tensor on the CPU that owns the array's buffer.
pub fn to_candle<T: candle_core::WithDType>(
    array: Array<T, impl Dimension>,
) -> Result<candle_core::Tensor> {
    let (values, shape) = into_vec_and_shape(array);
    Ok(candle_core::Tensor::from_vec(
        values,
        shape,
        &candle_core::Device::Cpu,
    )?)
}

/// A copy of a candle matrix.
pub fn from_candle(tensor: &candle_core::Tensor) -> Result<Array2<f32>> {
    let values = tensor.flatten_all()?.to_vec1()?;
    Ok(Array2::from_shape_vec(tensor.dims2()?, values)?)
}

/// A burn tensor of floats that owns the array's buffer.
pub fn floats_to_burn<const D: usize>(
    array: Array<f32, impl Dimension>,
    device: &Device,
) -> Tensor<D> {
    Tensor::from_data(burn_data(array), device)
}

/// A burn tensor of integers that owns the array's buffer. Unless it is told their type, burn
/// converts them to the device's.
pub fn integers_to_burn<const D: usize>(
    array: Array<i64, impl Dimension>,
    device: &Device,
) -> Tensor<D, Int> {
    Tensor::from_data(burn_data(array), (device, burn::tensor::DType::I64))
}

/// A burn matrix as an array.
pub fn from_burn(tensor: Tensor<2>) -> Result<Array2<f32>> {
    let shape = tensor.dims();
    Ok(Array2::from_shape_vec(
        shape,
        tensor.into_data().try_into_vec()?,
    )?)
}

fn burn_data<T: Element>(array: Array<T, impl Dimension>) -> TensorData {
    let (values, shape) = into_vec_and_shape(array);
    TensorData::new(values, shape)
}
