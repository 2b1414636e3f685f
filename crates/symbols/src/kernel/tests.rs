//! A kernel made of files.
