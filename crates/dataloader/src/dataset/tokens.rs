use std::path::Path;

use batchwise_tensor_core::{BoxError, Integer};
use bytemuck::Pod;
use ndarray::{Ix2, ShapeBuilder};

use super::MappedArray;
use crate::Error;
use crate::error::check_range;

/// How many tokens are looked at for signs of the wrong width.
const PROBED: usize = 1 << 16;
/// Far above any vocabulary, and below most pairs of `u16` ids read as one `u32`.
const LARGEST_ID: i64 = (1 << 24) - 1;

/// The width of the ids in a token file: `u16` or `u32`.
pub trait Token: Integer + Pod {}
impl Token for u16 {}
impl Token for u32 {}

/// Cuts a flat file of token ids into windows of one length, which are its samples.
///
/// The file is ids in this machine's byte order and nothing else, as NumPy's `tofile` writes them.
///
/// ```no_run
/// use batchwise_dataloader::{DataLoader, dataset::TokenWindows};
///
/// // 1024 inputs and the token after them.
/// let windows = TokenWindows::new(1025).step(1024).drop_last().open::<u16>("train.bin")?;
/// println!("{} tokens left over", windows.dropped());
/// let loader = DataLoader::builder(windows).batch_size(8).shuffle(7).build()?;
/// # Ok::<(), batchwise_dataloader::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct TokenWindows {
    len: usize,
    step: usize,
    drop_last: bool,
}

impl TokenWindows {
    /// Windows of `len` tokens, end to end.
    pub fn new(len: usize) -> Self {
        Self {
            len,
            step: len,
            drop_last: false,
        }
    }

    /// Starts a window every `step` tokens, so that they overlap.
    pub fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// Leaves out the tokens after the last whole window, which are otherwise an error.
    pub fn drop_last(self) -> Self {
        Self {
            drop_last: true,
            ..self
        }
    }

    /// Maps the file, with one row for each window.
    ///
    /// # Errors
    ///
    /// [`Error::Option`] unless `0 < step <= len`. [`Error::File`] if the file cannot be opened,
    /// ends inside an id or a window, or is a `.npy` file. The file does not state its width, so
    /// the wrong one is told from the first 65,536 ids: a `u32` of 2^24 or more, one of 2^20 or
    /// more where all are pairs of small `u16`s, or every second `u16` being next to nothing.
    pub fn open<T: Token>(self, path: impl AsRef<Path>) -> Result<MappedArray<T, Ix2>, Error> {
        let Self {
            len,
            step,
            drop_last,
        } = self;
        check_range("the window length", len, 1, usize::MAX)?;
        check_range("the window step", step, 1, len)?;
        MappedArray::open(path.as_ref(), format!("{} tokens", T::NAME), |bytes| {
            let tokens = count::<T>(bytes)?;
            let (windows, left) = match tokens.checked_sub(len) {
                Some(after_first) => (after_first / step + 1, after_first % step),
                None => (0, tokens),
            };
            if left > 0 && !drop_last {
                return Err(format!(
                    "its last {left} tokens do not fill a window of {len}: unless it is truncated, call `drop_last`"
                )
                .into());
            }
            let strides = if windows == 0 { (0, 0) } else { (step, 1) };
            Ok((0, (windows, len).strides(strides), left))
        })
    }
}

/// The number of ids, if `bytes` can be ids of type `T`.
fn count<T: Token>(bytes: &[u8]) -> Result<usize, BoxError> {
    let width = size_of::<T>();
    if bytes.starts_with(b"\x93NUMPY") {
        return Err("it is a .npy file, which `MappedArray::open_npy` reads".into());
    }
    if !bytes.len().is_multiple_of(width) {
        return Err(format!(
            "it is truncated or of another width: its {} bytes end inside an id",
            bytes.len()
        )
        .into());
    }
    let (mut largest, mut bits) = ([0; 2], 0);
    for (position, id) in bytes.chunks_exact(width).take(PROBED).enumerate() {
        let id = bytemuck::pod_read_unaligned::<T>(id).to_i64();
        largest[position % 2] = id.max(largest[position % 2]);
        bits |= id;
    }
    let [even, odd] = largest;
    // Two ids of a vocabulary of characters or bytes stay below `LARGEST_ID`, but leave a gap.
    let small_pairs = even.max(odd) >= 1 << 20 && bits & 0xff00 == 0 && bytes.len() >= 32;
    if even.max(odd) > LARGEST_ID || small_pairs {
        return Err(format!("it has id {}, so it looks like u16 tokens", even.max(odd)).into());
    }
    if width == 2 && bytes.len() >= 32 && odd * 4096 < even {
        return Err(
            format!("every second id is at most {odd}, so it looks like u32 tokens").into(),
        );
    }
    Ok(bytes.len() / width)
}
