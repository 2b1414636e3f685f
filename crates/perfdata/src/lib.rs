//! A perf.data file as a profile.
