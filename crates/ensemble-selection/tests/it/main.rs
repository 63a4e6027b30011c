//! The crate as a user calls it.

mod auto;
mod best_diverse;
mod best_performance;
mod combiners;
mod ensemble;
mod fixtures;
mod greedy;
mod hostile;
mod objectives;
mod plans;
mod pools;
mod reference;
mod saved;
mod stacking;
