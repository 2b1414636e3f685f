//! The bytes of a `gmon.out` file.

use analysis::view::SymbolList;
use oprofile_render::gmon::Gmon;
use profile::ImageId;
use symbols::{Architecture, Binary};

use crate::fixture::{named, whole, written};

const HEADER_SIZE: usize = 20;

/// The profile's first image, for a 32-bit machine.
fn gmon(profile: &str, threshold: f64, big_endian: bool) -> Vec<u8> {
    let selection = whole(profile);
    let code = named(&selection);
    let mut list = SymbolList::new(&code);
    list.add_details(&code);
    let binary = Binary {
        path: "/apps/a".into(),
        address_size: 4,
        big_endian,
        architecture: Architecture::Mips,
    };
    written(|out| Gmon::new(&code, &list, ImageId(0), threshold).write(out, &binary))
}

/// A big-endian histogram record, with a bin for each eight bytes from `start`.
fn histogram(start: u32, bins: &[u16]) -> Vec<u8> {
    let count = bins.len() as u32;
    let mut record = vec![0];
    record.extend(
        [start, start + 8 * count, count, 1]
            .map(u32::to_be_bytes)
            .concat(),
    );
    record.extend(b"samples\0\0\0\0\0\0\0\x001");
    record.extend(bins.iter().flat_map(|bin| bin.to_be_bytes()));
    record
}

#[test]
fn a_file_has_the_samples_and_arcs_of_one_image() {
    let mut bins = [0; 33];
    (bins[0], bins[32]) = (2, 5);
    let arc = [0x40_0108, 0x40_0208, 6].map(u32::to_be_bytes).concat();
    assert_eq!(
        gmon("a main 2; a main f 5; a main f l:g 1", 0.0, true)[HEADER_SIZE..],
        [histogram(0x40_0108, &bins), vec![1], arc].concat()
    );
}

#[test]
fn a_bin_beyond_sixteen_bits_is_written_several_times() {
    let parts = [65_535, 65_535, 8_930].map(|part| histogram(0x40_0108, &[part]));
    assert_eq!(gmon("a f 140000", 0.0, true)[HEADER_SIZE..], parts.concat());
}

#[test]
fn a_threshold_empties_bins_and_keeps_the_range() {
    let mut bins = [0; 33];
    bins[32] = 99;
    let bytes = gmon("a f 1; a g 99", 2.0, true);
    assert_eq!(bytes[HEADER_SIZE..], histogram(0x40_0108, &bins));
}

#[test]
fn numbers_are_in_the_byte_order_of_the_binary() {
    assert!(gmon("a f 258", 0.0, true).starts_with(b"gmon\0\0\0\x01"));
    let little = gmon("a f 258", 0.0, false);
    assert!(little.starts_with(b"gmon\x01\0\0\0") && little.ends_with(&[2, 1]));
}
