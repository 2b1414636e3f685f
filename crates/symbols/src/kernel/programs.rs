//! Where the BPF programs lie that the kernel has not announced.
//!
//! kallsyms gives only their starts, leaves out seccomp's filters, and is too slow to read often.
//! So the last name before an address can be a neighbour's, or that of a program which has gone.

use std::ops::Range;

use host::bpf;

use super::kallsyms::ListedFunction;

/// A function of a BPF program.
pub(super) struct ProgramCode {
    pub addresses: Range<u64>,
    /// How the function's name in kallsyms begins. That holds a hash of the code.
    pub prefix: String,
}

pub(super) struct LoadedPrograms {
    /// Asks the kernel. Tests put their own programs here.
    pub ask: fn() -> Vec<ProgramCode>,
    /// In ascending order. It is `None` until it is needed in a checkpoint.
    code: Option<Vec<ProgramCode>>,
}

impl Default for LoadedPrograms {
    fn default() -> Self {
        let ask = || {
            let functions = bpf::functions().into_iter();
            let code = functions.map(|function| ProgramCode {
                prefix: format!("bpf_prog_{}", crate::build_id::hex(&function.tag)),
                addresses: function.addresses,
            });
            code.collect()
        };
        Self { ask, code: None }
    }
}

impl LoadedPrograms {
    /// Forgets the programs, because others may have taken their places.
    pub fn age(&mut self) {
        self.code = None;
    }

    pub fn at(&mut self, address: u64) -> Option<&ProgramCode> {
        let code = self.code.get_or_insert_with(|| {
            let mut code = (self.ask)();
            code.sort_by_key(|code| code.addresses.start);
            code
        });
        let passed = code.partition_point(|code| code.addresses.start <= address);
        let last = code[..passed].last();
        last.filter(|code| code.addresses.contains(&address))
    }
}

impl ProgramCode {
    /// The name of `listed` if that entry of kallsyms is this very function, or else the prefix.
    pub fn name_given<'a>(&'a self, listed: Option<&'a ListedFunction>) -> &'a str {
        let is_it = |listed: &&ListedFunction| {
            listed.start == self.addresses.start && listed.name.starts_with(&self.prefix)
        };
        listed
            .filter(is_it)
            .map_or(&self.prefix, |listed| &listed.name)
    }
}
