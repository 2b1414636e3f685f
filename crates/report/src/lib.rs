//! Selecting samples, computing views of them and printing those.

#![forbid(unsafe_code)]
