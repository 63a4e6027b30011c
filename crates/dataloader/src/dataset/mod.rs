//! What a [`DataLoader`](crate::DataLoader) reads, and ways to combine it.
//!
//! | [`Source`] | sample |
//! |---|---|
//! | `Vec<T>`, `&[T]`, `[T; N]` | `T` |
//! | an ndarray array or view of numbers | a number for rank 1, else an array of one rank less |
//! | [`Ragged<T>`](crate::Ragged) | `Vec<T>` |
//! | a tuple of sources of one length | a tuple of their samples |
//! | a [`Dataset`] of your own, or [`from_fn`] | yours |
//! | `MappedArray`, with the `mmap` feature | as an array |
//!
//! A reference to one of the first three or to a `Dataset` is a source too, as is an `Arc` of any.
//! The combinators are functions, since `Vec` and arrays have methods of the same names.
//!
//! ```
//! use batchwise_dataloader::{DataLoader, dataset, ndarray::array};
//!
//! let all = dataset::concat([vec![1, 2], vec![3, 4]]);
//! let doubled = dataset::map(dataset::subset(all, [3, 0]), |number| Ok(number * 2));
//! let loader = DataLoader::builder(dataset::with_index(doubled)).batch_size(2).build()?;
//! assert_eq!(loader.iter().next().transpose()?, Some((array![0, 1], array![8, 2])));
//! # Ok::<(), batchwise_dataloader::Error>(())
//! ```

mod arrays;
mod concat;
mod custom;
mod gather;
mod lists;
mod map;
#[cfg(feature = "mmap")]
mod mapped;
mod source;
mod subset;
#[cfg(feature = "mmap")]
mod tokens;
mod tuples;

pub use concat::{Concat, Either, chain, concat};
pub use custom::{Dataset, FromFn, from_fn};
pub use map::{Map, map, map_random};
#[cfg(feature = "mmap")]
pub use mapped::MappedArray;
pub use source::{Gather, Source};
pub use subset::{Subset, subset};
#[cfg(feature = "mmap")]
pub use tokens::{Token, TokenWindows};
pub use tuples::{Indices, with_index};
