//! Benchmarks of encoding.

fn main() {}
