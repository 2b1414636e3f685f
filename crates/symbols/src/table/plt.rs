//! Names the stubs through which calls reach other images.
//!
//! Linkers differ in the order and size of the stubs, so each one is decoded: it loads a slot of
//! the global offset table, and that slot's relocation names the function. On POWER the stubs are
//! in `.text`, and the linker gives them symbols of their own.

use std::collections::HashMap;

use bytes::Bytes;
use elf::{Elf, ElfSection, ElfSymbols, part_of};
use object::elf as abi;

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

pub(super) struct Stub<'a> {
    pub section: &'a ElfSection,
    pub address: u64,
    pub size: u64,
    /// The string table, from the name of the function on.
    pub target: Bytes,
}

/// A stub whose code has been decoded.
struct Decoded {
    /// Where the stub starts in its section.
    offset: usize,
    size: usize,
    /// The address of the slot that the stub jumps through.
    slot: u64,
}

/// The stubs of `binary`. `symbols` is the table that its relocations refer to.
pub(super) fn stubs<'a>(binary: &'a Elf<'a>, symbols: &ElfSymbols) -> Vec<Stub<'a>> {
    let mut decoded = Vec::new();
    for section in SECTIONS.iter().filter_map(|name| binary.section(name)) {
        let code = binary.contents(section).unwrap_or_default();
        let stubs = match binary.headers.machine {
            abi::EM_X86_64 | abi::EM_386 => x86(binary, &code, section.address),
            abi::EM_AARCH64 => aarch64(&code, section.address),
            abi::EM_S390 => s390x(&code, section.address),
            _ => Vec::new(),
        };
        decoded.extend(stubs.into_iter().map(|stub| (section, stub)));
    }
    let mut targets = decoded.iter().map(|(_, stub)| (stub.slot, None)).collect();
    name_slots(binary, symbols, &mut targets);
    let stubs = decoded.into_iter().filter_map(|(section, stub)| {
        Some(Stub {
            section,
            address: section.address.wrapping_add(stub.offset as u64),
            size: stub.size as u64,
            target: targets.get(&stub.slot)?.clone()?,
        })
    });
    stubs.collect()
}

/// For the address of each slot, the string table from the name of its function on.
type Targets = HashMap<u64, Option<Bytes>, foldhash::fast::RandomState>;

fn name_slots(binary: &Elf, symbols: &ElfSymbols, targets: &mut Targets) {
    let (Some(&first), Some(&last)) = (targets.keys().min(), targets.keys().max()) else {
        return;
    };

    // A slot that a resolver fills at start-up has that resolver's address instead of a symbol.
    let resolvers = std::cell::LazyCell::new(|| {
        let mut all: Vec<_> = symbols
            .iter()
            .filter(|s| s.kind == abi::STT_GNU_IFUNC)
            .collect();
        all.sort_by_key(|symbol| symbols.names.get(symbol.name as usize) == Some(&b'_'));
        let worst_first = all.iter().rev().map(|symbol| (symbol.address, symbol.name));
        worst_first.collect::<HashMap<_, _>>()
    });
    let name_at = |name: u32| {
        let length = symbols.names.len().checked_sub(name as usize)?;
        part_of(&symbols.names, name.into(), length as u64)
    };
    let is_loaded = |section: &&ElfSection| section.flags.contains(abi::SHF_ALLOC);
    // Sections do not overlap, so a file whose headers repeat a large one gains nothing.
    let mut unread = binary.input.size();
    for section in binary.relocation_sections().filter(is_loaded) {
        let visit = |relocation: object::read::elf::Crel| {
            if (first..=last).contains(&relocation.r_offset)
                && let Some(target) = targets.get_mut(&relocation.r_offset)
            {
                let name = match relocation.r_sym {
                    0 => resolvers.get(&(relocation.r_addend as u64)).copied(),
                    index => symbols.get(index as usize).map(|symbol| symbol.name),
                };
                *target = name.and_then(name_at);
            }
        };
        if section.size > unread || binary.each_relocation(section, visit).is_err() {
            return;
        }
        unread -= section.size;
    }
}

fn x86(binary: &Elf, code: &[u8], address: u64) -> Vec<Decoded> {
    const ENDBR: &[u8] = &[0xf3, 0x0f, 0x1e];
    let got = binary.section(".got.plt").or(binary.section(".got"));
    // A stub that is never bound lazily may be just the jump and a two-byte no-op.
    let is_short = matches!(code, [0xff, _, _, _, _, _, 0x66, 0x90, ..]);
    let size = if is_short { 8 } else { 16 };
    let slot_of = |at: usize, stub: &[u8]| {
        let mut jump = if stub.starts_with(ENDBR) { 4 } else { 0 };
        jump += match stub[jump..] {
            [0xf2, ..] => 1,       // bnd
            [0x41, 0xbb, ..] => 6, // mov $index, %r11d
            [0xb9, ..] => 5,       // mov $index, %ecx
            _ => 0,
        };
        let (opcode, operand) = stub.get(jump..jump + 6)?.split_at(2);
        let base = match (opcode, binary.headers.machine) {
            ([0xff, 0x25], abi::EM_X86_64) => address.wrapping_add((at + jump + 6) as u64),
            ([0xff, 0x25], _) => 0,
            // Relative to %ebx, which mold, whose stubs end in traps, points at another table.
            ([0xff, 0xa3], _) if stub.starts_with(ENDBR) && stub.ends_with(&[0xcc]) => {
                binary.section(".got")?.address
            }
            ([0xff, 0xa3], _) => got?.address,
            _ => return None,
        };
        let slot = base.wrapping_add_signed(i32::from_le_bytes(operand.try_into().ok()?).into());
        let unused_bits = if binary.headers.is_64 { 0 } else { 32 };
        Some(slot & u64::MAX >> unused_bits)
    };
    let stubs = code.chunks_exact(size).enumerate().filter_map(|(i, stub)| {
        let offset = i * size;
        slot_of(offset, stub).map(|slot| Decoded { offset, size, slot })
    });
    stubs.collect()
}

/// Each stub is `adrp x16, page; ldr x17, [x16, #offset]; add; br`, perhaps with `bti c` and
/// `autia1716`.
fn aarch64(code: &[u8], address: u64) -> Vec<Decoded> {
    const BTI_C: u32 = 0xd503_245f;
    const BR_X17: u32 = 0xd61f_0220;
    let (words, _) = code.as_chunks();
    let words: Vec<_> = words.iter().copied().map(u32::from_le_bytes).collect();
    let stubs = words.windows(2).enumerate().filter_map(|(i, pair)| {
        let (adrp, ldr) = (pair[0], pair[1]);
        if adrp & 0x9f00_001f != 0x9000_0010 || ldr & 0xffc0_03ff != 0xf940_0211 {
            return None;
        }
        let pages = ((adrp << 8) as i32 >> 13 << 2) | (adrp >> 29 & 3) as i32;
        let page = address.wrapping_add(4 * i as u64) & !0xfff;
        let offset = (i64::from(pages) << 12) + i64::from(ldr >> 10 & 0xfff) * 8;
        let first = i - usize::from(words[..i].last() == Some(&BTI_C));
        let last = i + words[i..].iter().take(5).position(|&word| word == BR_X17)?;
        Some(Decoded {
            offset: 4 * first,
            size: 4 * (last + 1 - first),
            slot: page.wrapping_add_signed(offset),
        })
    });
    stubs.collect()
}

/// Each stub starts with `larl %r1, slot`, whose operand counts half-words.
fn s390x(code: &[u8], address: u64) -> Vec<Decoded> {
    const SIZE: usize = 32;
    let stubs = code.chunks_exact(SIZE).enumerate().filter_map(|(i, stub)| {
        let operand = stub.strip_prefix(&[0xc0, 0x10])?.first_chunk()?;
        let distance = (i * SIZE) as i64 + 2 * i64::from(i32::from_be_bytes(*operand));
        Some(Decoded {
            offset: i * SIZE,
            size: SIZE,
            slot: address.wrapping_add_signed(distance),
        })
    });
    stubs.collect()
}
