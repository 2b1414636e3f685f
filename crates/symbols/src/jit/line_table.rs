//! The DWARF of a `PID.jo`: a compilation unit with a line table for each piece of code.

use gimli::write::{
    Address, AttributeValue, Dwarf, EndianVec, LineProgram, LineString, Result, Sections, Unit,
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

fn unit(ObjectFunction { function, code }: &ObjectFunction, encoding: Encoding) -> Option<Unit> {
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
    let mut ids = vec![None; code.files.len()];
    for (index, line) in code.lines.iter().enumerate() {
        let add = || program.add_file(string(&code.files[line.file]), directory, None);
        let file = *ids[line.file].get_or_insert_with(add);
        program.row().file = file;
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
    Some(unit)
}
