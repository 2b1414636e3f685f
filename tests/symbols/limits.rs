//! Small files that claim or unpack to huge sizes, recorded and reported under a memory cap.

use std::os::unix::fs::FileExt;

use object::{Object, ObjectSection};
use test_support::{Scratch, SymbolReport, need_perf_events, need_programs};

use crate::{CC, OPERF, assert_spin, report};

/// glibc reserves 64 MiB of addresses for each thread that allocates, which the cap would count.
const CAP: &str = "ulimit -v 1000000; export MALLOC_ARENA_MAX=2";

fn record(scratch: &Scratch) {
    scratch.sh(&format!("{CAP}; {OPERF} --exit-status ./spin 150"));
}

/// The report, which must have all samples, and its warnings.
fn capped_report(scratch: &Scratch, flags: &str) -> (SymbolReport, String) {
    let ran = scratch.sh(&format!("{CAP}; opreport -l {flags}"));
    let report = SymbolReport::parse(&ran.stdout);
    assert!(report.total() > 300, "{ran:?}");
    (report, ran.stderr)
}

#[track_caller]
fn assert_told(scratch: &Scratch, flags: &str, words: &str) -> SymbolReport {
    let (report, warnings) = capped_report(scratch, flags);
    assert!(warnings.contains(words), "{warnings}");
    report
}

/// Makes a section of `spin` reach `size` bytes into a hole at the end of the file.
fn claim(scratch: &Scratch, section: &str, size: u64) {
    let bytes = std::fs::read(scratch.path("spin")).unwrap();
    let elf = object::read::elf::NativeElfFile::parse(&*bytes).unwrap();
    let section = elf.section_by_name(section).unwrap();
    let field = &section.elf_section_header().sh_size;
    let position = std::ptr::from_ref(field).addr() - bytes.as_ptr().addr();
    let file = std::fs::File::options()
        .write(true)
        .open(scratch.path("spin"));
    let file = file.unwrap();
    file.write_all_at(&(size as usize).to_ne_bytes(), position as u64)
        .unwrap();
    file.set_len(section.file_range().unwrap().0 + size + bytes.len() as u64)
        .unwrap();
}

/// Makes the name of a symbol of `spin` start at `offset` of the string table.
fn move_name(scratch: &Scratch, symbol: &str, offset: u32) {
    let mut bytes = std::fs::read(scratch.path("spin")).unwrap();
    let elf = object::read::elf::NativeElfFile::parse(&*bytes).unwrap();
    let field = &elf.symbol_by_name(symbol).unwrap().elf_symbol().st_name;
    let position = std::ptr::from_ref(field).addr() - bytes.as_ptr().addr();
    bytes[position..][..4].copy_from_slice(&offset.to_ne_bytes());
    scratch.write("spin", bytes);
}

/// A command that prints an ELF file of so many MiB, packed.
fn bomb(mib: u32) -> String {
    format!(r"{{ printf '\177ELF'; head -c {mib}M /dev/zero; }} | gzip -1")
}

#[test]
fn a_symbol_table_that_claims_to_be_huge() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!("{CC} -o spin"));
    claim(&scratch, ".symtab", 300 << 20);
    record(&scratch);
    let words = ".symtab: it has more than the limit of 8388608 symbols";
    assert_eq!(assert_told(&scratch, "", words).samples("half"), 0);
}

#[test]
fn unwinding_reads_no_symbol_table() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!("{CC} -fomit-frame-pointer -o spin"));
    claim(&scratch, ".symtab", 3 << 30);
    scratch.sh(&format!("{CAP}; operf --unwind=dwarf ./spin 150"));
    let stacks = scratch.sh("opreport --format=folded").stdout;
    assert!(stacks.contains("__libc_start_main"), "{stacks}");
}

#[test]
fn names_that_claim_more_than_the_recorder_reads_are_left_to_the_report() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!("{CC} -o spin"));
    move_name(&scratch, "main", 512 << 20);
    claim(&scratch, ".strtab", 3 << 30);
    record(&scratch);
    assert_spin(&report(&scratch, ""));
    scratch.sh(&format!("{CC} -o spin"));
    move_name(&scratch, "main", (3 << 30) - 1);
    claim(&scratch, ".strtab", 3 << 30);
    let words = ".symtab: there is no memory for its 3072 MiB";
    assert_eq!(assert_told(&scratch, "", words).samples("half"), 0);
}

#[test]
fn other_sections_that_claim_to_be_huge_cost_no_names() {
    if !need_perf_events() {
        return;
    }
    for section in [".strtab", ".shstrtab", ".plt", ".rela.plt"] {
        let scratch = Scratch::default();
        scratch.sh(&format!("{CC} -o spin"));
        claim(&scratch, section, 3 << 30);
        record(&scratch);
        assert_spin(&capped_report(&scratch, "").0);
    }
}

#[test]
fn a_debug_file_that_is_one_huge_hole_is_not_read() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "{CC} -Wl,--build-id=none -o spin; objcopy --only-keep-debug spin spin.debug
         objcopy -S --add-gnu-debuglink=spin.debug spin; truncate -s 1T spin.debug"
    ));
    record(&scratch);
    assert_eq!(capped_report(&scratch, "").0.samples("half"), 0);
    assert_eq!(report(&scratch, "").samples("half"), 0);
}

#[test]
fn a_dwarf_section_that_claims_to_be_huge() {
    if !need_perf_events() {
        return;
    }
    const PACKED_NOTHING: &[u8] = b"\x78\x9c\x03\0\0\0\0\x01";
    let scratch = Scratch::default();
    scratch.sh(&format!("{CC} -o whole; objcopy -R .debug_str whole spin"));
    record(&scratch);
    for (size, words) in [
        (1u64 << 40, "it unpacks to more than the limit of 4096 MiB"),
        (3 << 30, "there is no memory for its 3072 MiB"),
        (1 << 28, "it holds less than it claims"),
    ] {
        let section = [b"ZLIB", &size.to_be_bytes()[..], PACKED_NOTHING];
        scratch.write("claim", section.concat());
        scratch
            .sh("objcopy -R .debug_str whole spin; objcopy --add-section .zdebug_str=claim spin");
        assert_spin(&assert_told(
            &scratch,
            "-g",
            &format!(".debug_str: {words}"),
        ));
    }
}

#[test]
fn mini_debug_info_that_unpacks_to_too_much() {
    if !need_perf_events() {
        return;
    }
    if need_programs(&["gzip"]) {
        let scratch = Scratch::default();
        scratch.sh(&format!(
            "{CC} -s -o spin; {} >mini; objcopy --add-section .gnu_debugdata=mini spin",
            bomb(129)
        ));
        record(&scratch);
        let words = ".gnu_debugdata: it unpacks to more than the limit of 128 MiB";
        assert_told(&scratch, "", words);
    }
}

/// Kernels and modules are the files that come compressed, but any image's may.
#[test]
fn a_compressed_file_is_used_up_to_the_limit() {
    if !need_perf_events() {
        return;
    }
    if !need_programs(&["gzip"]) {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!("{CC} -o spin"));
    record(&scratch);
    scratch.sh("truncate -s 130M spin; gzip -1 spin; mv spin.gz spin");
    let ran = scratch.sh(&format!("{CAP}; opreport -lg"));
    assert!(ran.stdout.contains(" spin.c:"), "{ran:?}");

    scratch.sh(&format!("{} >spin", bomb(513)));
    let words = "it unpacks to more than the limit of 512 MiB";
    assert_spin(&assert_told(&scratch, "-g", words));
    let ran = scratch.try_sh(&format!("{CAP}; operf --vmlinux spin true"));
    assert!(
        ran.status == Some(1) && ran.stderr.contains(words),
        "{ran:?}"
    );
}

#[test]
fn a_name_of_two_megabytes_is_cut() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.write("name.h", format!("#define half {}\n", "x".repeat(2 << 20)));
    scratch.sh(&format!("{CC} -include name.h -o spin"));
    record(&scratch);
    let report = capped_report(&scratch, "").0;
    let name = "x".repeat(profile::MAX_NAME_LEN);
    assert!(report.samples(&name) > report.samples("third"));
}
