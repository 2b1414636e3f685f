//! Guarded opening of files that other users control.
