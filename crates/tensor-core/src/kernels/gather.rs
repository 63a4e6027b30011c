//! Copying scattered rows into a batch.
