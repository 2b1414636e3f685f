//! The DWARF of a `PID.jo`: a compilation unit for each piece of code, with its lines and its
//! inlined calls.

use gimli::write::{
    Address, AttributeValue, Dwarf, EndianVec, FileId, LineProgram, LineString, Range, RangeList,
    Result, Sections, Unit, UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding, NativeEndian};

use super::object_code::{ObjectCode, ObjectFunction};

/// The names and contents of the DWARF sections. There are none if no code has lines.
pub fn sections(object_code: &ObjectCode, is_64: bool) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let encoding = Encoding {
        format: Format::Dwarf32,
        version: 4,
        address_size: if is_64 { 8 } else { 4 },
    };
    let mut dwarf = Dwarf::new();
    for unit in object_code
        .iter()
        .filter_map(|placed| unit(placed, encoding))
    {
        dwarf.units.add(unit);
    }
    let mut sections = Sections::new(EndianVec::new(NativeEndian::default()));
    dwarf.write(&mut sections)?;
    let mut written = Vec::new();
    sections.for_each_mut(|id, data| -> Result<()> {
        if !data.slice().is_empty() {
            written.push((id.name(), data.take()));
        }
        Ok(())
    })?;
    Ok(written)
}

fn unit(placed: &ObjectFunction, encoding: Encoding) -> Option<Unit> {
    let ObjectFunction { function, code } = placed;
    let string = |text: &str| LineString::String(text.into());
    let main_file = &code.files[code.lines.first()?.file];
    let start = Address::Constant(function.address.0);
    let mut program = LineProgram::new(
        encoding,
        LineEncoding::default(),
        string(""),
        None,
        string(main_file),
        None,
    );
    program.begin_sequence(Some(start));
    let directory = program.default_directory();
    let mut files = vec![None; code.files.len()];
    let of_calls = code.inlined.iter().map(|call| call.file);
    for file in code.lines.iter().map(|line| line.file).chain(of_calls) {
        let add = || program.add_file(string(&code.files[file]), directory, None);
        files[file].get_or_insert_with(add);
    }
    for (index, line) in code.lines.iter().enumerate() {
        program.row().file = files[line.file]?;
        // The first line takes in the prologue: a function's position is that of its first byte.
        program.row().address_offset = if index == 0 { 0 } else { line.offset.into() };
        program.row().line = line.line.into();
        program.generate_row();
    }
    program.end_sequence(function.size);

    let mut unit = Unit::new(encoding, program);
    let root = unit.root();
    let subprogram = unit.add(root, gimli::DW_TAG_subprogram);
    for (id, name) in [(root, main_file), (subprogram, &function.name)] {
        let entry = unit.get_mut(id);
        entry.set(
            gimli::DW_AT_name,
            AttributeValue::String(name.as_str().into()),
        );
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(start));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(function.size));
    }
    add_inlined_calls(&mut unit, subprogram, placed, &files);
    Some(unit)
}

fn add_inlined_calls(
    unit: &mut Unit,
    subprogram: UnitEntryId,
    ObjectFunction { code, .. }: &ObjectFunction,
    files: &[Option<FileId>],
) {
    // A call's code includes that of the calls in it.
    let mut extents = vec![Vec::<std::ops::Range<u64>>::new(); code.inlined.len()];
    let ends = code.lines.iter().skip(1).map(|next| next.offset);
    for (line, end) in code.lines.iter().zip(ends.chain([code.size])) {
        let (start, end) = (line.offset.into(), end.into());
        for call in std::iter::successors(line.inlined, |&call| code.inlined[call].caller) {
            match extents[call].last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => extents[call].push(start..end),
            }
        }
    }
    let mut entries = Vec::new();
    for (call, extents) in code.inlined.iter().zip(extents) {
        // The ranges count from the start of the unit.
        let pairs = extents.into_iter().map(|extent| Range::OffsetPair {
            begin: extent.start,
            end: extent.end,
        });
        let ranges = unit.ranges.add(RangeList(pairs.collect()));
        let parent = call.caller.map_or(subprogram, |caller| entries[caller]);
        let id = unit.add(parent, gimli::DW_TAG_inlined_subroutine);
        entries.push(id);
        let (name, file) = (call.name.as_str().into(), files[call.file]);
        let entry = unit.get_mut(id);
        entry.set(gimli::DW_AT_name, AttributeValue::String(name));
        entry.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        entry.set(gimli::DW_AT_call_file, AttributeValue::FileIndex(file));
        entry.set(
            gimli::DW_AT_call_line,
            AttributeValue::Udata(call.line.into()),
        );
    }
}
