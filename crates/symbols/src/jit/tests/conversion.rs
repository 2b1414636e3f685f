//! The rules for samples that carry no times, and the ELF files that come of them.

use object::{Object, ObjectSection, ObjectSymbol};

use super::super::convert;
use super::*;

/// Each symbol of the object for a run from second 100 to second 200.
fn symbols(bytes: &[u8]) -> Vec<String> {
    let object = convert(file_of(bytes), 100..=200).object.unwrap();
    let object = object::File::parse(&*object).unwrap();
    let describe = |symbol: object::Symbol<'_, '_>| {
        let section = object
            .section_by_index(symbol.section_index().unwrap())
            .unwrap();
        let (name, offset) = (symbol.name().unwrap(), symbol.address());
        if let Some(code) = section.data().unwrap().get(offset as usize..) {
            assert!(
                code.iter()
                    .take(symbol.size() as usize)
                    .all(|&b| b == name.as_bytes()[0])
            );
        }
        format!(
            "{:x}+{:x} {name}",
            section.address() + offset,
            symbol.size()
        )
    };
    object.symbols().map(describe).collect()
}

#[test]
fn the_longest_lived_code_keeps_its_addresses() {
    let dump = Dump::agent(1)
        .load(100, "brief", 0x1000, 0x30)
        .unload(125, 0x1000);
    let dump = dump.load(125, "long", 0x1010, 0x10);
    let expected = ["1000+10 brief#0", "1010+10 long%75", "1020+10 brief#1"];
    assert_eq!(symbols(&dump.0), expected);
}

#[test]
fn code_from_outside_the_run_is_left_out() {
    let dump = Dump::agent(1)
        .load(10, "gone", 0x1000, 16)
        .unload(99, 0x1000);
    let dump = dump
        .load(99, "kept", 0x1000, 16)
        .load(150, "empty", 0x2000, 0);
    assert_eq!(
        symbols(&dump.load(201, "later", 0x1000, 32).0),
        ["1000+10 kept"]
    );
}

#[test]
fn equal_names_are_numbered() {
    let dump = Dump::agent(1)
        .load(100, "f", 0x1000, 8)
        .load(100, "f", 0x1010, 8);
    let expected = ["1000+8 f", "1010+8 f~1", "9000+8 f~2"];
    assert_eq!(symbols(&dump.load(100, "f", 0x9000, 8).0), expected);
}

#[test]
fn there_may_be_more_sections_than_an_elf_header_counts() {
    let map: String = (0..66_000)
        .map(|i| format!("{:x} 8 f{i}\n", i << 13))
        .collect();
    let symbols = symbols(map.as_bytes());
    assert_eq!(symbols[65_999], format!("{:x}+8 f65999", 65_999 << 13));
}

#[test]
fn code_that_shares_an_address_in_a_map_is_left_out() {
    let map = "1000 20 old\n2000 8 same\n1010 8 new\n1018 8 newer\n2000 8 same\n1020 8 next\n";
    let expected = ["1020+8 next", "2000+8 same", "2008+0 _etext"];
    assert_eq!(symbols(map.as_bytes()), expected);
}
