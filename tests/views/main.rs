//! opreport's formats for other programs and for browsers.

#[expect(dead_code, reason = "the tests of the text reports use the rest")]
#[path = "../report/fixture.rs"]
mod fixture;
#[path = "../report/service.rs"]
mod service;

mod comparisons;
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
