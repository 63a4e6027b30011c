//! The shared pieces, as the other crates see them. Kernels have their tests beside them.

mod containers;
mod elements;
mod outputs;
mod randomness;
mod saving;
mod tables;
