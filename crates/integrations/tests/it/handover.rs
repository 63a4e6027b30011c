//! A tensor's elements must be at the address where the loader or the padder wrote them.

use batchwise::ndarray::{Array1, Array2, array};
use batchwise::prelude::*;
use batchwise_integrations::Result;
use batchwise_integrations::tensors::{floats_to_burn, integers_to_burn, to_candle};
use burn::tensor::Device;
use candle_core::{Storage, WithDType};
use ort::value::TensorRef;

/// A full batch and a short one, made on a worker.
fn batches() -> Result<Vec<(Array2<f32>, Array1<i64>)>> {
    let features = Array2::from_shape_fn((10, 3), |(row, column)| (row * 3 + column) as f32);
    let builder = DataLoader::builder((features, Array1::from_iter(0..10i64)));
    let loader = builder.batch_size(6).shuffle(7).workers(1).build()?;
    Ok(loader.iter().collect::<std::result::Result<_, _>>()?)
}

fn padded() -> Result<PaddedBatch<i64>> {
    Ok(PaddingParams::new(0).pad([vec![5u32, 6], vec![7]])?)
}

fn candle_address<T: WithDType>(tensor: &candle_core::Tensor) -> Result<*const T> {
    match &*tensor.storage_and_layout().0 {
        Storage::Cpu(storage) => Ok(storage.as_slice::<T>()?.as_ptr()),
        _ => Err("the tensor is not on the CPU".into()),
    }
}

#[test]
fn candle_takes_a_loaders_arrays_without_a_copy() -> Result {
    for (features, labels) in batches()? {
        let (first, second, rows) = (features.as_ptr(), labels.as_ptr(), labels.len());
        let (features, labels) = (to_candle(features)?, to_candle(labels)?);
        assert_eq!(
            (candle_address(&features)?, candle_address(&labels)?),
            (first, second)
        );
        assert_eq!(features.dims(), [rows, 3]);
    }
    Ok(())
}

#[test]
fn candle_takes_padded_ids_without_a_copy() -> Result {
    let batch = padded()?;
    let address = batch.ids().as_ptr();
    let (ids, mask) = batch.into_ids_and_mask()?;
    let (ids, mask) = (to_candle(ids)?, to_candle(mask)?);
    assert_eq!(candle_address(&ids)?, address);
    assert_eq!(ids.to_vec2::<i64>()?, [[5, 6], [7, 0]]);
    assert_eq!(mask.to_vec2::<i64>()?, [[1, 1], [1, 0]]);
    Ok(())
}

#[test]
fn burn_takes_a_loaders_arrays_without_a_copy() -> Result {
    let device = Device::flex().autodiff();
    for (features, labels) in batches()? {
        let (first, second, rows) = (features.as_ptr(), labels.as_ptr(), labels.len());
        let features = floats_to_burn::<2>(features, &device);
        assert_eq!(features.dims(), [rows, 3]);
        assert_eq!(features.into_data().as_slice::<f32>()?.as_ptr(), first);
        let labels = integers_to_burn::<1>(labels, &device);
        assert_eq!(labels.into_data().as_slice::<i64>()?.as_ptr(), second);
    }
    Ok(())
}

#[test]
fn burn_takes_padded_ids_without_a_copy() -> Result {
    let batch = padded()?;
    let address = batch.ids().as_ptr();
    let ids = integers_to_burn::<2>(batch.into_ids(), &Device::flex()).into_data();
    assert_eq!(ids.as_slice::<i64>()?.as_ptr(), address);
    assert_eq!(ids.as_slice::<i64>()?, [5, 6, 7, 0]);
    Ok(())
}

#[test]
fn ort_borrows_every_plane_and_takes_a_loaders_arrays() -> Result {
    let batch = padded()?;
    assert_eq!(batch.ids(), array![[5, 6], [7, 0]]);
    for plane in [
        batch.ids(),
        batch.attention_mask(),
        batch.type_ids(),
        batch.position_ids(),
    ] {
        let tensor = TensorRef::from_array_view(plane)?;
        assert_eq!(tensor.extract_array().as_ptr(), plane.as_ptr());
    }
    for (features, _) in batches()? {
        let address = features.as_ptr();
        let tensor = ort::value::Tensor::from_array(features)?;
        assert_eq!(tensor.extract_array().as_ptr(), address);
    }
    Ok(())
}
