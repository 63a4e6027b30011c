//! Benchmarks of dataloader.

fn main() {}
