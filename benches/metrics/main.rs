//! Benchmarks of metrics.

fn main() {}
