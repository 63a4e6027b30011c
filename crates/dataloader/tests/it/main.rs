//! The loaders, as their users see them.

mod checkpoints;
mod collating;
mod extremes;
mod failures;
#[cfg(feature = "mmap")]
mod mapped_files;
mod orders;
mod ranks;
mod sources;
mod splits;
mod streams;
mod workers;

use batchwise_dataloader::ndarray::Array1;
use batchwise_dataloader::parts::Indexed;
use batchwise_dataloader::{BatchSampler, BoxError, Builder, DataLoader, Error, Ragged, Seed};

type Outcome = Result<(), BoxError>;

/// A loader whose samples are their own indices.
fn numbers(len: usize) -> Builder<Indexed<Vec<usize>>> {
    DataLoader::builder((0..len).collect())
}

fn lists<T: Clone>(batches: impl IntoIterator<Item = Result<Array1<T>, Error>>) -> Vec<Vec<T>> {
    batches
        .into_iter()
        .map(|batch| batch.unwrap().to_vec())
        .collect()
}

fn flat<T: Clone>(batches: impl IntoIterator<Item = Result<Array1<T>, Error>>) -> Vec<T> {
    lists(batches).concat()
}

fn sorted(mut indices: Vec<usize>) -> Vec<usize> {
    indices.sort_unstable();
    indices
}

fn message<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>) -> String {
    result.unwrap_err().to_string()
}

/// Batches of these sizes, over all samples in order or shuffled.
#[derive(Clone, Debug)]
struct Sizes(Vec<usize>);

impl BatchSampler for Sizes {
    fn samples(&self) -> usize {
        self.0.iter().sum()
    }

    fn batches(&self, _: u64, shuffle: Option<Seed>) -> Result<Ragged<usize>, BoxError> {
        let mut order: Vec<usize> = (0..self.samples()).collect();
        if let Some(seed) = shuffle {
            seed.rng().shuffle(&mut order);
        }
        Ok(self
            .0
            .iter()
            .map(|&size| order.drain(..size).collect::<Vec<_>>())
            .collect())
    }
}
