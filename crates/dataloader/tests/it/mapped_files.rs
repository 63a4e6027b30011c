use std::io::Write;

use batchwise_dataloader::DataLoader;
use batchwise_dataloader::dataset::{self, MappedArray, TokenWindows};
use batchwise_dataloader::ndarray::{Array2, Axis, Ix1, Ix2, IxDyn, array};
use ndarray_npy::WriteNpyExt;
use tempfile::NamedTempFile;

use crate::{Outcome, message};

fn file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn npy(array: &Array2<f32>) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.write_npy(&mut bytes).unwrap();
    bytes
}

#[test]
fn an_npy_file_in_either_order_loads_as_its_array() -> Outcome {
    let rows = Array2::from_shape_fn((20, 3), |(row, column)| (row * 3 + column) as f32);
    for array in [rows.clone(), rows.reversed_axes(), Array2::zeros((0, 3))] {
        let file = file(&npy(&array));
        assert_eq!(
            MappedArray::<f32, IxDyn>::open_npy(&file)?.view(),
            array.view().into_dyn()
        );
        let source = dataset::with_index(MappedArray::<f32, Ix2>::open_npy(&file)?);
        let loader = DataLoader::builder(source)
            .batch_size(2)
            .shuffle(1)
            .workers(2)
            .build()?;
        assert_eq!(loader.len(), array.nrows().div_ceil(2));
        for batch in &loader {
            let (indices, batch) = batch?;
            assert_eq!(batch, array.select(Axis(0), &indices.to_vec()));
        }
    }
    Ok(())
}

#[test]
fn a_wrong_or_truncated_npy_file_says_which() {
    let bytes = npy(&array![[1.0, 2.0], [3.0, 4.0]]);
    assert!(
        message(MappedArray::<f64, Ix2>::open_npy(file(&bytes)))
            .contains("array of f64: its dtype is '<f4'")
    );
    assert!(message(MappedArray::<f32, Ix1>::open_npy(file(&bytes))).contains("2 axes, not 1"));
    assert!(message(MappedArray::<f32, Ix1>::open_npy("no-such.npy")).contains("no-such.npy"));
    for len in 0..bytes.len() {
        let error = message(MappedArray::<f32, Ix2>::open_npy(file(&bytes[..len])));
        assert!(error.contains("truncated"), "{error}");
    }
}

#[test]
fn token_windows_may_overlap_and_drop_nothing_unasked() -> Outcome {
    let file = file(&(1..=8u16).flat_map(u16::to_ne_bytes).collect::<Vec<_>>());
    assert_eq!(
        TokenWindows::new(4).open::<u16>(&file)?.view(),
        array![[1, 2, 3, 4], [5, 6, 7, 8]]
    );
    let overlapping = TokenWindows::new(3).step(2);
    assert!(
        message(overlapping.open::<u16>(&file)).contains("last 1 tokens do not fill a window of 3")
    );
    let windows = overlapping.drop_last().open::<u16>(&file)?;
    assert_eq!(windows.dropped(), 1);
    let loader = DataLoader::builder(windows).batch_size(3).build()?;
    assert_eq!(
        loader.iter().next().transpose()?,
        Some(array![[1, 2, 3], [3, 4, 5], [5, 6, 7]])
    );
    let none = TokenWindows::new(9).drop_last().open::<u16>(&file)?;
    assert_eq!((none.view().nrows(), none.dropped()), (0, 8));
    assert!(message(TokenWindows::new(3).step(4).open::<u16>(&file)).contains("step is 4"));
    Ok(())
}

#[test]
fn a_token_file_of_another_width_or_kind_says_so() -> Outcome {
    let ids = (0..64u32).map(|position| position * 787 % 50_257);
    let narrow: Vec<u8> = ids
        .clone()
        .flat_map(|id| (id as u16).to_ne_bytes())
        .collect();
    let wide: Vec<u8> = ids.flat_map(|id| (id * 4).to_ne_bytes()).collect();
    let windows = TokenWindows::new(8);
    assert_eq!(windows.open::<u32>(file(&wide))?.view()[[0, 1]], 787 * 4);
    assert!(message(windows.open::<u32>(file(&narrow))).contains("looks like u16"));
    assert!(message(windows.open::<u16>(file(&wide))).contains("looks like u32"));
    assert!(message(windows.open::<u16>(file(&narrow[..15]))).contains("truncated"));
    assert!(message(windows.open::<u16>(file(&npy(&array![[1.0]])))).contains("open_npy"));
    assert_eq!(windows.open::<u16>(file(&[]))?.view().nrows(), 0);
    Ok(())
}

#[test]
fn u16_ids_of_characters_are_not_taken_for_u32() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, Vec::from_iter((0..64u16).flat_map(u16::to_ne_bytes)))?;
    assert!(message(TokenWindows::new(4).open::<u32>(&file)).contains("looks like u16"));
    assert_eq!(TokenWindows::new(4).open::<u16>(&file)?.view().nrows(), 16);
    Ok(())
}
