//! Benchmarks of tokenizer-padding.

fn main() {}
