//! The functions of all images, packed. They also divide each image into regions: one from its
//! start, and one from the start of each function.

use profile::{Frame, Function, Image, LinkAddr, MAX_NAME_LEN, Offset, Profile};

use super::columns::{Column, ColumnReaders, ColumnWriters, GAPS, SIZES, unzigzag, zigzag};
use crate::file::decode::Block;
use crate::file::defect::{Defect, within};
use crate::file::wire::OVERRUN;

/// No UTF-8 has this byte.
const END_OF_NAME: u8 = 0xff;
/// Compilers start most functions at a multiple of this.
const ALIGNMENT: u64 = 16;

/// What a function's address is predicted from. In a source file the address is a line.
fn base_of_address(image: &Image, start: u64) -> u64 {
    image.language().map_or(start, |_| 0)
}

/// Returns the first frame of each region, in ascending order.
pub fn write(out: &mut ColumnWriters, profile: &Profile) -> Vec<Frame> {
    let mut regions = Vec::new();
    for (id, image) in profile.images() {
        let first_frame = |offset| Frame { image: id, offset };
        regions.push(first_frame(Offset(0)));
        out[Column::Addresses].number(image.functions.iter().len() as u64);
        let (mut end, mut last_shift) = (0_u64, 0);
        for function in image.functions.iter() {
            let start = function.start.0;
            out.split(GAPS, (start / ALIGNMENT).wrapping_sub(end / ALIGNMENT));
            out[Column::Alignments].number(start % ALIGNMENT);
            out.split(SIZES, function.size);
            let shift = (function.address.0).wrapping_sub(base_of_address(image, start));
            out[Column::Addresses].number(zigzag(shift.wrapping_sub(last_shift)));
            let name = &function.name[..function.name.floor_char_boundary(MAX_NAME_LEN)];
            out[Column::Names]
                .0
                .extend(name.bytes().chain([END_OF_NAME]));
            (end, last_shift) = (start.saturating_add(function.size), shift);
            regions.push(first_frame(function.start));
        }
    }
    regions
}

pub fn read(input: &mut ColumnReaders, block: &mut Block) -> Result<Vec<Frame>, Defect> {
    let mut regions = Vec::new();
    for &image in &block.images {
        let first_frame = |offset| Frame { image, offset };
        regions.push(first_frame(Offset(0)));
        let (mut end, mut shift) = (0_u64, 0_u64);
        let mut functions = Vec::new();
        for _ in 0..input[Column::Addresses].number()? {
            let aligned =
                (input.split(GAPS)?.wrapping_add(end / ALIGNMENT)).wrapping_mul(ALIGNMENT);
            let start = aligned.wrapping_add(input[Column::Alignments].number()?);
            let size = input.split(SIZES)?.min(u64::MAX - start);
            shift = shift.wrapping_add(unzigzag(input[Column::Addresses].number()?));
            let base = base_of_address(block.profile.image(image), start);
            functions.push(Function {
                start: Offset(start),
                size,
                address: LinkAddr(base.wrapping_add(shift)),
                name: name(&mut input[Column::Names].0)?,
            });
            end = start + size;
            regions.push(first_frame(Offset(start)));
        }
        block.profile.add_functions(image, functions);
    }
    Ok(regions)
}

fn name(names: &mut &[u8]) -> Result<String, Defect> {
    let Some(length) = memchr::memchr(END_OF_NAME, names) else {
        return Err(OVERRUN);
    };
    within("bytes in a name", length, MAX_NAME_LEN)?;
    let name = crate::file::wire::text_of(&names[..length]);
    *names = &names[length + 1..];
    Ok(name)
}
