//! Benchmarks of ensemble-selection.

fn main() {}
