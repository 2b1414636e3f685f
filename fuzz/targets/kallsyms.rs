//! Any list of kernel symbols or modules can be read, and names only what lies in a function.

#![no_main]

use std::io::Cursor;

use profile::Offset;
use symbols::Rules;
use symbols::kernel::kallsyms::{Kallsyms, without_base};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    symbols::kernel::modules::parse(data);
    for (list, rules) in [
        (data.to_vec(), Rules::OProfile),
        (without_base(data), Rules::Full),
    ] {
        let list = Kallsyms::read_whole(Cursor::new(list), rules);
        for offset in [0, 1, 0x100, 0xff_ffff, u64::MAX] {
            if let Some(function) = list.function_at(Offset(offset)) {
                // Code before `_stext` has offsets that wrap around.
                assert!(
                    offset.wrapping_sub(function.start.0) < function.size,
                    "{offset} {function:?}"
                );
            }
        }
    }
});
