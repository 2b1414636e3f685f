//! What a sample of a probe in a traced function tells.
//!
//! Each probe stores [`PROBE_FIELDS`] in that order, as numbers of 64 bits. Since Linux 5.4 many
//! probes share one tracepoint. Before that each probe is a tracepoint, and has only the first two
//! fields, or in Go code the first four.

use foldhash::HashMap;

pub const PROBE_FIELDS: [&str; 5] = ["sp", "caller", "goroutine", "stack_top", "site"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TracedFunction {
    /// The demangled name.
    pub name: String,
    /// Whether the function's returns are probed.
    pub has_times: bool,
    /// Whether a loop passes the probe at the entry. Such a function always leaves by a probed
    /// return, so a hit during an open call is no new call.
    pub loops_to_entry: bool,
}

/// A probed instruction. The numbers are positions in [`ProbeSites::functions`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProbeSite {
    pub enters: Option<u32>,
    /// The functions whose calls this return can end: its own, and those that jump to its own.
    pub ends: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct ProbeSites {
    pub functions: Vec<TracedFunction>,
    pub sites: Vec<ProbeSite>,
    /// Where the first of [`PROBE_FIELDS`] lies in a sample's raw data. That varies between kernels.
    pub fields_at: usize,
    /// The position in `sites` of each probe that is a tracepoint by itself, by that tracepoint's id.
    pub by_tracepoint: HashMap<u64, usize>,
}

/// Tells a call from all others that are open in its process, and is the same at its return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallFrame {
    /// 0 outside Go code.
    pub goroutine: u64,
    /// The stack pointer. Go moves its stacks, so there it counts from the top of the stack.
    pub depth: u64,
    pub return_address: u64,
}

impl ProbeSites {
    /// The probe that took the sample with `raw_data`, and the call in which it was hit.
    pub fn read(&self, raw_data: &[u8]) -> Option<(&ProbeSite, CallFrame)> {
        let tracepoint = u16::from_ne_bytes(*raw_data.first_chunk()?);
        let (fields, _padding) = raw_data.get(self.fields_at..)?.as_chunks();
        let field = |position: usize| fields.get(position).copied().map(u64::from_ne_bytes);
        let site = match self.by_tracepoint.get(&tracepoint.into()) {
            Some(&site) => site,
            None => field(4)?.try_into().ok()?,
        };
        let frame = CallFrame {
            goroutine: field(2).unwrap_or(0),
            depth: field(0)?.wrapping_sub(field(3).unwrap_or(0)),
            return_address: field(1)?,
        };
        Some((self.sites.get(site)?, frame))
    }
}
