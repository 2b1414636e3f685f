//! The section that holds a profile in about a third of the bytes, for sessions that are kept by the
//! thousand. Packing takes several times as long as the plain sections do.
//!
//! Values of one kind share a column, and each column is deflated by itself.

mod cells;
mod columns;
mod frames;
mod functions;
mod stacks;

use profile::Profile;

use self::columns::{Column, ColumnReaders, ColumnWriters};
use super::decode::{Block, Sections};
use super::defect::Defect;
use super::encode;
use super::wire::{Reader, Writer, tag};

/// The body of a block that holds `profile` packed.
pub fn block(profile: &Profile) -> Vec<u8> {
    let mut columns = ColumnWriters::default();
    let small = &mut columns[Column::Sections];
    encode::events(small, profile);
    encode::images_without_functions(small, profile);
    encode::arcs(small, profile);
    encode::books(small, profile);
    encode::conditions(small, profile);
    let regions = functions::write(&mut columns, profile);
    stacks::write(&mut columns, profile, &regions);

    let mut out = Writer::default();
    // Sessions are chosen by their runs, without being unpacked.
    encode::runs(&mut out, profile);
    out.section(tag::PACKED, |out| columns.deflate(out));
    out.0
}

pub fn read(input: Reader, block: &mut Block, options: &mut Sections) -> Result<(), Defect> {
    let inflated = columns::inflate(input, options.skips_timeline)?;
    let mut columns = ColumnReaders::new(&inflated);
    while !columns[Column::Sections].0.is_empty() {
        let (tag, contents) = columns[Column::Sections].section()?;
        block.plain_section(tag, contents, options)?;
    }
    let regions = functions::read(&mut columns, block)?;
    stacks::read(&mut columns, block, regions, options)?;
    match columns.are_used_up() {
        true => Ok(()),
        false => Err(Defect::Malformed("a column is longer than its contents")),
    }
}

/// Whether the section has any counts, without unpacking it.
pub fn has_counts(mut input: Reader) -> Result<bool, Defect> {
    (0..Column::Counts as usize).try_for_each(|_| input.section().map(drop))?;
    Ok(input.number()? > 0)
}
