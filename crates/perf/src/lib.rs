//! The kernel edge: opening events, rings, counters, launching and attaching.
