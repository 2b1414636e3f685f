//! The running recorder: draining, holding images, naming, checkpoints.
