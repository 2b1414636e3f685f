//! opreport's formats for other programs and for browsers.

#[path = "../report/fixture.rs"]
mod fixture;
#[path = "../report/service.rs"]
mod service;

mod assembly;
mod comparisons;
mod compilers;
mod groups;
mod json;
mod labels;
mod memory;
mod page;
mod pairing;
mod pprof;
mod sessions;
mod stacks;
mod totals;
