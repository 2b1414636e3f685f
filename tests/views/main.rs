//! opreport's formats for other programs and for browsers.

#[expect(dead_code, reason = "the tests of the text reports use the rest")]
#[path = "../report/fixture.rs"]
mod fixture;

mod comparisons;
mod json;
mod memory;
mod page;
mod pprof;
mod sessions;
mod stacks;
mod totals;
