//! The `abi` file, which tells opimport how the machine laid out its sample files.

use std::collections::BTreeMap;

use super::layout::{self, DESCRIPTOR_SIZE, NODE_SIZE, SampleFileLayout};

pub const ABI: &str = "abi";

const HEADER_SIZE: &str = "sizeof_struct_opd_header";
const LITTLE_ENDIAN: &str = "little_endian";

fn native_entries() -> [(&'static str, usize); 31] {
    let native = SampleFileLayout::NATIVE;
    [
        ("sizeof_double", 8),
        ("sizeof_u64", 8),
        ("sizeof_u8", 1),
        ("sizeof_u32", 4),
        ("sizeof_int", 4),
        ("sizeof_unsigned_int", 4),
        ("sizeof_odb_key_t", 8),
        ("sizeof_odb_index_t", 4),
        ("sizeof_odb_value_t", 4),
        ("sizeof_odb_node_nr_t", 4),
        ("sizeof_odb_descr_t", DESCRIPTOR_SIZE),
        ("sizeof_odb_node_t", NODE_SIZE),
        (HEADER_SIZE, native.header_size()),
        ("offsetof_node_key", 0),
        ("offsetof_node_value", 8),
        ("offsetof_node_next", 12),
        ("offsetof_descr_size", 0),
        ("offsetof_descr_current_size", 4),
        ("offsetof_header_magic", 0),
        ("offsetof_header_version", layout::VERSION),
        ("offsetof_header_cpu_type", layout::CPU_TYPE),
        ("offsetof_header_ctr_event", layout::CODE),
        ("offsetof_header_ctr_um", layout::UNIT_MASK),
        ("offsetof_header_ctr_count", layout::COUNT),
        ("offsetof_header_is_kernel", layout::IS_KERNEL),
        ("offsetof_header_cpu_speed", native.cpu_speed()),
        ("offsetof_header_mtime", native.mtime()),
        ("offsetof_header_cg_to_is_kernel", native.callee_is_kernel()),
        ("offsetof_header_anon_start", native.anon_start()),
        ("offsetof_header_cg_to_anon_start", native.anon_start() + 8),
        (LITTLE_ENDIAN, usize::from(!native.big_endian)),
    ]
}

/// The text of this machine's `abi` file.
pub(crate) fn native_text() -> String {
    let lines = native_entries().map(|(name, value)| format!("{name} {value}\n"));
    lines.concat()
}

/// The names and values of an `abi` file.
#[derive(Debug)]
pub struct Abi(BTreeMap<String, usize>);

impl Abi {
    /// Reads pairs of a name and a number, and stops at the first text that is not such a pair.
    pub fn parse(text: &str) -> Self {
        let mut words = text.split_whitespace();
        let pair = || Some((words.next()?.to_owned(), words.next()?.parse().ok()?));
        Self(std::iter::from_fn(pair).collect())
    }

    pub fn is_native(&self) -> bool {
        self.0 == Self::parse(&native_text()).0
    }

    /// Checks that this is the ABI of a sample file that was found to have `layout`.
    pub fn check(&self, layout: SampleFileLayout) -> Result<(), String> {
        for (key, in_file) in [
            (HEADER_SIZE, layout.header_size()),
            (LITTLE_ENDIAN, usize::from(!layout.big_endian)),
        ] {
            match self.0.get(key) {
                None => return Err(format!("missing ABI key: {key}")),
                Some(&value) if value != in_file => {
                    return Err(format!(
                        "it gives {key} {value}, but the input has {in_file}"
                    ));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
