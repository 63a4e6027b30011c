//! Scores a guesser of languages and fits an encoder, each rank on its share of the sentences.
//! Rank 0 prints the merged result.

use batchwise::ndarray::Array2;
use batchwise::prelude::*;
use batchwise_integrations::{Result, arguments, corpus};
use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The model: a language's logit is how many of its letters a sentence has.
const LETTERS: [&[char]; 3] = [&['w', 'y'], &['æ', 'ø'], &['ä', 'ö']];

fn main() -> Result {
    let universe = mpi::initialize().ok_or("MPI is already running")?;
    let world = universe.world();
    // Returning would wait in `MPI_Finalize` for ranks that wait for this one.
    if let Err(error) = evaluate(&world) {
        eprintln!("rank {}: {error}", world.rank());
        world.abort(1);
    }
    Ok(())
}

fn evaluate(world: &impl Communicator) -> Result {
    let [every, batch_size] = &arguments()[..] else {
        return Err("usage: evaluate_ranks EVERY_NTH_SENTENCE BATCH_SIZE".into());
    };
    let every = every.parse::<std::num::NonZeroUsize>()?.get();
    let sentences = Vec::from_iter(corpus::sentences().into_iter().step_by(every));
    let shard = Shard::from_env()?;
    let loader = DataLoader::builder(sentences)
        .batch_size(batch_size.parse()?)
        .shard(shard)
        .build()?;

    let mut metrics = (
        Accuracy::new(),
        FScore::new(Average::Macro),
        LogLoss::new(),
        RocAuc::new(),
    );
    let mut initials = Vocabulary::<String>::new();
    for batch in &loader {
        let (texts, labels) = batch?;
        let logits = Array2::from_shape_fn((texts.len(), LETTERS.len()), |(row, language)| {
            texts[row].matches(LETTERS[language]).count() as f32
        });
        metrics.update(Logits(&logits), &labels)?;
        let initial = |text: &String| String::from_iter(text.chars().take(1));
        initials.update(Vec::from_iter(texts.iter().map(initial)))?;
    }

    let states = all_gather(world, &(metrics.clone(), initials))?;
    let rows = Vec::from_iter(states.iter().map(|(_, initials)| initials.rows()));
    let metrics = metrics.merged(states.iter().map(|(metrics, _)| metrics))?;
    let mut initials = Vocabulary::new();
    for (_, their_initials) in &states {
        initials.merge(their_initials)?;
    }
    let encoder = OneHotEncoder::builder()
        .min_frequency(10)
        .fit_vocabulary(initials)?;
    if shard.rank() == 0 {
        let scores = metrics.compute()?;
        println!(
            "{}",
            serde_json::json!({"rows": rows, "scores": scores, "encoder": encoder})
        );
    }
    Ok(())
}

/// Every rank's `value`, in the order of the ranks.
fn all_gather<T: Serialize + DeserializeOwned>(
    world: &impl Communicator,
    value: &T,
) -> Result<Vec<T>> {
    let mut mine = serde_json::to_vec(value)?;
    let mut longest = 0;
    world.all_reduce_into(&mine.len(), &mut longest, SystemOperation::max());
    mine.resize(longest, b' '); // JSON may end in spaces
    let mut all = vec![0u8; longest * world.size() as usize];
    world.all_gather_into(&mine[..], &mut all[..]);
    all.chunks(longest)
        .map(|json| Ok(serde_json::from_slice(json)?))
        .collect()
}
