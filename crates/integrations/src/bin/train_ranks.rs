//! Trains a linear classifier of languages on any number of ranks, and resumes on any other.

use std::fs;
use std::path::Path;

use batchwise::dataloader::dataset;
use batchwise::ndarray::Array2;
use batchwise::prelude::*;
use batchwise_integrations::corpus::{self, Examples, FEATURES, LANGUAGES};
use batchwise_integrations::{Result, arguments};
use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence};
use serde::{Deserialize, Serialize};

const EPOCHS: u64 = 2;
/// The rows of one step, over all ranks.
const STEP_ROWS: usize = 48;
const LEARNING_RATE: f32 = 0.5;

#[derive(Serialize, Deserialize)]
struct State {
    loader: Option<Checkpoint>,
    /// `[FEATURES, LANGUAGES]`.
    weights: Vec<f32>,
    /// How often each row has been learned from.
    visits: Vec<u32>,
}

fn main() -> Result {
    let universe = mpi::initialize().ok_or("MPI is already running")?;
    let world = universe.world();
    // Returning would wait in `MPI_Finalize` for ranks that wait for this one.
    if let Err(error) = train(&world) {
        eprintln!("rank {}: {error}", world.rank());
        world.abort(1);
    }
    Ok(())
}

fn train(world: &impl Communicator) -> Result {
    let arguments = arguments();
    let (path, mut steps_left) = match &arguments[..] {
        [path] => (Path::new(path), usize::MAX),
        [path, steps] => (Path::new(path), steps.parse()?),
        _ => return Err("usage: train_ranks CHECKPOINT [STEPS]".into()),
    };
    let sentences = Vec::from_iter(corpus::sentences().into_iter().step_by(3));
    let Examples { features, labels } = Examples::new(&sentences)?;
    let mut state = match path.try_exists()? {
        true => serde_json::from_slice(&fs::read(path)?)?,
        false => State {
            loader: None,
            weights: vec![0.0; FEATURES * LANGUAGES.len()],
            visits: vec![0; labels.len()],
        },
    };
    let mut weights = Array2::from_shape_vec((FEATURES, LANGUAGES.len()), state.weights)?;

    let shard = Shard::from_env()?;
    let loader = DataLoader::builder(dataset::with_index((features, labels)))
        .batch_size(STEP_ROWS.div_ceil(shard.world()))
        .shuffle(7)
        .shard(shard)
        .resume_if_some(state.loader)
        .build()?;
    let mut visits = vec![0u32; state.visits.len()];
    while loader.checkpoint().epoch() < EPOCHS && steps_left > 0 {
        for batch in loader.iter().take(steps_left) {
            let (rows, (features, labels)) = batch?;
            let targets = one_hot(&labels, LANGUAGES.len(), 1.0f32, 0.0)?;
            let gradient = features.t().dot(&(features.dot(&weights) - targets));

            // Ranks may differ in rows, so add up sums and divide once.
            let (gradient, shape) = into_vec_and_shape(gradient);
            let gradient = Array2::from_shape_vec((shape[0], shape[1]), all_sum(world, &gradient))?;
            let step_rows = all_sum(world, &[rows.len()])[0];
            weights.scaled_add(-LEARNING_RATE / step_rows as f32, &gradient);

            rows.iter().for_each(|&row| visits[row] += 1);
            steps_left -= 1;
        }
    }

    let visits = all_sum(world, &visits);
    if shard.rank() == 0 {
        state
            .visits
            .iter_mut()
            .zip(visits)
            .for_each(|(total, new)| *total += new);
        state.loader = Some(loader.checkpoint());
        state.weights = into_vec_and_shape(weights).0;
        let unfinished = path.with_added_extension("part");
        fs::write(&unfinished, serde_json::to_vec(&state)?)?;
        fs::rename(unfinished, path)?;
    }
    Ok(())
}

/// The sum of every rank's `values`, element by element.
fn all_sum<T: Equivalence + Clone>(world: &impl Communicator, values: &[T]) -> Vec<T> {
    let mut sums = values.to_vec();
    world.all_reduce_into(values, &mut sums[..], SystemOperation::sum());
    sums
}
