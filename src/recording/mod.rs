//! A recording from start to finish.
