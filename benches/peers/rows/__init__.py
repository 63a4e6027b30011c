"""The rows of each crate. Our side of each is the program of the same name."""
