//! Sessions end to end: archives, imports, and what happens when things go wrong.

mod archive;
mod common;
mod damage;
mod faults;
mod import;
mod links;
mod perf_data;
mod perf_layouts;
mod privacy;
