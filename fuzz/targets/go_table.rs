//! Whatever a Go program's table holds, its functions are in order, and each is found at its own
//! addresses.

#![no_main]

use elf::{Elf, ElfInput, GoTable};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(elf) = Elf::parse(ElfInput::of_bytes(data.to_vec())) else {
        return;
    };
    let Ok(Some(table)) = GoTable::read(&elf) else {
        return;
    };
    let mut covered = 0;
    for function in table.functions() {
        assert!(covered <= function.start && function.start < function.end);
        assert!(!function.name().is_empty());
        covered = function.end;
        function.first_line();
        function.is_top_of_stack();
        for address in [function.start, function.start.midpoint(covered)] {
            assert_eq!(table.function_at(address).unwrap().start, function.start);
            function.frame_size(address);
            function.line(address);
            function.inlined(&elf, address);
        }
        assert_eq!(function.frame_size(covered), None);
    }
});
