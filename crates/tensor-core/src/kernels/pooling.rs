//! Reducing a sequence of vectors to one.
