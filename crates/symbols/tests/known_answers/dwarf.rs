//! Lines and inline chains from every form that DWARF is shipped in.

use oprofile_symbols::{Rules, Search};
use profile::{Image, Offset, Whereabouts};
use test_support::{Scratch, need_programs};

use crate::support::*;

/// `script` builds `app`. Its lines must be found in place, and in an archive of its files.
#[track_caller]
fn assert_lines(script: &str) {
    let scratch = Scratch::default();
    let script = format!("mkdir built; cd built; {script}; test -e whole || cp app whole");
    run(&scratch, &script);
    let landmark = offset(&scratch, "built/whole", "landmark");
    let image = image(&scratch.path("built/app"));
    assert_landmark(&open(&image), landmark, &script);

    for (file, inside) in locator(&image, Default::default()).files(&image).files {
        let copy = format!("archive{}", inside.display());
        scratch.write(copy, std::fs::read(file).unwrap());
    }
    run(&scratch, "rm -r built");
    let image = Image {
        whereabouts: Whereabouts::Archive(scratch.path("archive")),
        ..image
    };
    assert_landmark(&open(&image), landmark, &format!("archive of: {script}"));
}

#[test]
fn versions_2_to_5() {
    for version in ["2", "2 -gstrict-dwarf", "3", "4", "5", "5 -gdwarf64"] {
        assert_lines(&format!("{CC} -gdwarf-{version} -o app"));
    }
}

#[test]
fn without_aranges() {
    for version in ["2 -gstrict-dwarf", "5"] {
        assert_lines(&format!(
            "{CC} -gdwarf-{version} -o app; objcopy -R .debug_aranges app"
        ));
    }
}

#[test]
fn zlib() {
    for form in ["zlib-gabi", "zlib-gnu"] {
        assert_lines(&format!(
            "{CC} -o app; objcopy --compress-debug-sections={form} app"
        ));
    }
}

#[test]
fn zstd() {
    let help = Scratch::default().sh("objcopy --help").stdout;
    if test_support::need("binutils with zstd", help.contains("zstd")) {
        assert_lines(&format!(
            "{CC} -o app; objcopy --compress-debug-sections=zstd app"
        ));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn compressed_in_a_32_bit_file() {
    assert_lines(&format!("{CC} -m32 -gz -nostdlib -e main -o app"));
}

#[test]
fn split_into_dwo_files() {
    for version in [4, 5] {
        assert_lines(&format!(
            "{CC} -gdwarf-{version} -gsplit-dwarf -o app; ls *.dwo"
        ));
    }
}

#[test]
fn split_with_type_units() {
    assert_lines(&format!(
        "echo 'struct typed {{ int field; }} variable;' >type.h
         {CC} -include type.h -gdwarf-5 -gsplit-dwarf -fdebug-types-section -o app
         readelf --debug-dump=info *.dwo | grep -c DW_UT_split_type"
    ));
}

#[test]
fn split_into_a_package() {
    if need_programs(&["dwp"]) {
        assert_lines(&format!(
            "{CC} -gdwarf-4 -gsplit-dwarf -o app; dwp *.dwo -o app.dwp; rm *.dwo"
        ));
    }
}

#[test]
fn shared_by_dwz() {
    if need_programs(&["dwz"]) {
        for flags in ["-r", "-M $PWD/.dwz/common", "-r --dwarf-5"] {
            assert_lines(&format!(
                "{CC} -o app; cp app whole; {CC} -no-pie -o other
                 mkdir .dwz; dwz -m .dwz/common {flags} app other; test -s .dwz/common; split app"
            ));
        }
    }
}

#[test]
fn a_missing_or_stale_dwo_costs_only_inlines_and_is_told() {
    let scratch = Scratch::default();
    let other = "echo 'int main(void) { return 0; }' >other.c; cc -g -gsplit-dwarf -c other.c";
    run(
        &scratch,
        &format!("{CC} -gsplit-dwarf -o app; {other}; mv other.dwo *landmarks.dwo"),
    );
    let symbols = open(&image(&scratch.path("app")));
    let landmark = offset(&scratch, "app", "landmark");
    assert!(symbols.line_at(landmark).is_some());
    assert!(symbols.inlined_at(landmark).is_empty());
    assert!(warnings(&symbols).contains("landmarks.dwo is missing"));
}

#[test]
fn discarded_code_lends_no_lines_or_inlined_functions() {
    let scratch = Scratch::default();
    // The linker moves the lines of `unused` to address 0, from where they reach over the rest.
    scratch.write(
        "unused.c",
        "static inline void ghost(void) { __asm__(\".skip 100000\"); }
         void unused(void) { ghost(); }",
    );
    let link = "-ffunction-sections -Wl,--gc-sections -o app";
    run(
        &scratch,
        &format!("cc -O2 -g unused.c $WORKLOADS/landmarks.c {link}"),
    );
    let symbols = open(&image(&scratch.path("app")));
    assert_landmark(&symbols, offset(&scratch, "app", "landmark"), link);
    let start = offset(&scratch, "app", "_start");
    assert_eq!(symbols.line_at(start), None);
    assert_eq!(symbols.inlined_at(start), []);
}

/// `main` has 8 bytes each of the lines 5, 0 and 9. The DWARF is spelled out, because GNU as drops
/// a `.loc` with line 0.
const WITH_LINE_0: &str = r#"
    .text
    .globl main
    .type main, %function
main: .skip 24
    .size main, 24

    .section .debug_abbrev
    /* A unit with a line program, a start and a size. */
    .byte 1, 0x11, 0, 0x10, 0x17, 0x11, 0x01, 0x12, 0x0b, 0, 0, 0

    .section .debug_info
    .4byte 2f - 1f
1:  .2byte 4
    .4byte 0
    .byte __SIZEOF_POINTER__, 1
    .4byte 0
    .dc.a main
    .byte 24
2:
    .section .debug_line
    .4byte 3f - 1f
1:  .2byte 4
    .4byte 2f - 4f
4:  .byte 1, 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0
    .asciz "zero.c"
    .byte 0, 0, 0, 0
2:  .byte 0, 1 + __SIZEOF_POINTER__, 2
    .dc.a main
    .irp step, 4, -5, 9
    /* Advance the line, add a row, and advance the address. */
    .byte 3, \step & 0x7f, 1, 2, 8
    .endr
    .byte 0, 1, 1
3:
"#;

#[test]
fn line_0_takes_the_next_line_only_under_oprofile_s_rules() {
    let scratch = Scratch::default();
    scratch.write("zero.S", WITH_LINE_0);
    run(&scratch, "cc -nostdlib -e main zero.S -o app");
    let Offset(main) = offset(&scratch, "app", "main");
    let lines = |rules| {
        let symbols = open_with(&image(&scratch.path("app")), Search::default(), rules);
        [0, 8, 16].map(|distance| symbols.line_at(Offset(main + distance)).unwrap().line)
    };
    assert_eq!(lines(Rules::Full), [5, 0, 9]);
    assert_eq!(lines(Rules::OProfile), [5, 9, 9]);
}
