//! A stripped Go program tells what the same program's symbols and DWARF do.

use std::fs::File;

use elf::{Elf, ElfInput, GoTable};
use gimli::UnwindSection;
use profile::Offset;
use test_support::{Scratch, need_programs};

use crate::support::{image, name_at, offset, offset_at, open, recorder_table, run, warnings};

/// `go`, and the other releases that `$OTHER_GO` names.
fn toolchains() -> Vec<String> {
    let others = std::env::var("OTHER_GO").unwrap_or_default();
    let all = ["go"].into_iter().chain(others.split_whitespace());
    all.map(Into::into).collect()
}

/// Builds `whole`, and the same program stripped as `bare`. `flags` are for the linker.
fn build(scratch: &Scratch, go: &str, environment: &str, mode: &str, flags: &str) {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache");
    let script = format!(
        "cp $WORKLOADS/two_thirds.go .; printf 'package main\\nimport \"C\"\\n' >c.go
         case '{environment}' in *CC=*) c=c.go CGO_ENABLED=1;; *) c= CGO_ENABLED=0;; esac
         export CGO_ENABLED GOCACHE={cache} {environment}
         {go} build -buildmode={mode} -ldflags='{flags}' -o whole two_thirds.go $c
         {go} build -buildmode={mode} -ldflags='{flags} -s -w' -o bare two_thirds.go $c"
    );
    run(scratch, &script);
}

fn assert_agreement(environment: &str, mode: &str, flags: &str) {
    let scratch = Scratch::default();
    for go in toolchains() {
        build(&scratch, &go, environment, mode, flags);
        let case = format!("{environment} {go} {mode} {flags}");
        assert_names_and_lines(&scratch, &case);
        assert_frames(&scratch, &case);
    }
}

fn assert_names_and_lines(scratch: &Scratch, case: &str) {
    let [whole, bare] = ["whole", "bare"].map(|file| open(&image(&scratch.path(file))));
    let recorded = recorder_table(&scratch.path("bare"));
    let (first, last) = (
        offset(scratch, "whole", "runtime.text"),
        offset(scratch, "whole", "main.main"),
    );
    let (mut compared, mut inlined, mut differences) = (0, 0, Vec::new());
    for at in (first.0..last.0).step_by(52).map(Offset) {
        let (Some(name), Some(line)) = (name_at(&whole, at), whole.line_at(at)) else {
            continue;
        };
        // These labels of the linker hide the function that starts there.
        if name.starts_with("runtime.text") {
            continue;
        }
        // The symbol table adds the calling convention, and spells type arguments out.
        let plain = |name: &str| {
            let name = name.trim_end_matches(".abi0").replace('·', ".");
            name.split('[').next().unwrap().to_owned()
        };
        let found = name_at(&bare, at).unwrap();
        assert_eq!(plain(&found), plain(&name), "{case}");
        assert_eq!(recorded.at(at).unwrap().name, found, "{case}");
        let [chain, found_chain] = [&whole, &bare].map(|symbols| {
            let chain = symbols.inlined_at(at);
            chain.iter().map(|name| plain(name)).collect::<Vec<_>>()
        });
        // DWARF gives the padding after a function that function's last line.
        let Some(found_line) = bare.line_at(at) else {
            continue;
        };
        compared += 1;
        inlined += usize::from(!chain.is_empty());
        let same_file = found_line.file.file_name() == line.file.file_name();
        if !same_file || found_line.line != line.line || found_chain != chain {
            differences.push(format!(
                "{name}: {line:?} {chain:?}, but {found_line:?} {found_chain:?}"
            ));
        }
    }
    assert!(
        compared > 3000 && inlined > 300,
        "{case}: {compared} {inlined}"
    );
    let some = &differences[..differences.len().min(9)];
    assert!(
        differences.len() * 100 < compared,
        "{case}: {} {some:#?}",
        differences.len()
    );
    assert!(bare.has_debug_info(), "{case}");
    assert_eq!(warnings(&bare), "", "{case}");
}

fn assert_frames(scratch: &Scratch, case: &str) {
    let files = ["whole", "bare"].map(|file| File::open(scratch.path(file)).unwrap());
    let [whole, bare] = [0, 1].map(|i| Elf::parse(ElfInput::of_file(&files[i]).unwrap()).unwrap());
    let table = GoTable::read(&bare).unwrap().unwrap();
    let named = |name: &str| table.functions().find(|f| f.name() == name.as_bytes());
    let flags = |name| named(name).map(|f| (f.is_top_of_stack(), f.switches_stack()));
    assert_eq!(flags("runtime.goexit"), Some((true, false)), "{case}");
    assert_eq!(flags("runtime.mcall"), Some((false, true)), "{case}");
    assert_eq!(flags("main.main"), Some((false, false)), "{case}");

    let frames = whole.debug_section(".debug_frame").unwrap();
    let frames = whole.contents(frames).unwrap();
    let endian = match whole.is_big_endian() {
        true => gimli::RunTimeEndian::Big,
        false => gimli::RunTimeEndian::Little,
    };
    let mut frames = gimli::DebugFrame::new(&frames, endian);
    frames.set_address_size(whole.address_size());
    let return_address = match whole.headers.machine {
        object::elf::EM_X86_64 | object::elf::EM_386 => whole.address_size().into(),
        _ => 0,
    };
    let (bases, mut context) = (Default::default(), gimli::UnwindContext::new());
    for function in ["main.main", "runtime.mallocgc"].map(|name| named(name).unwrap()) {
        let middle = function.start.midpoint(function.end);
        for at in (function.start..middle).step_by(8) {
            let cie = gimli::DebugFrame::cie_from_offset;
            let row = frames.unwind_info_for_address(&bases, &mut context, at, cie);
            let &gimli::CfaRule::RegisterAndOffset { offset, .. } = row.unwrap().cfa() else {
                panic!("{case}");
            };
            let size = table.function_at(at).unwrap().frame_size(at).unwrap();
            assert_eq!(i64::from(size) + return_address, offset, "{case}");
        }
    }
}

#[test]
fn go_linked_by_itself() {
    if need_programs(&["go"]) {
        assert_agreement("", "exe", "");
        assert_agreement("", "pie", "");
    }
}

#[test]
fn go_linked_by_others() {
    if need_programs(&["go", "ld.lld"]) {
        assert_agreement("CC=cc", "exe", "-linkmode=external");
        assert_agreement("CC=cc", "c-shared", "");
        // lld leaves zeros where the dynamic linker will put pointers.
        let lld = "-linkmode=external -extldflags=-fuse-ld=lld";
        assert_agreement("CC=cc", "pie", lld);
    }
}

#[test]
fn go_for_other_architectures() {
    let compilers = [
        ("arm64", "aarch64-linux-gnu-gcc"),
        ("ppc64le", "powerpc64le-linux-gnu-gcc"),
        ("s390x", "s390x-linux-gnu-gcc"),
    ];
    if !need_programs(&["go"]) {
        return;
    }
    assert_agreement("GOARCH=386", "exe", "");
    for (architecture, cc) in compilers {
        assert_agreement(&format!("GOARCH={architecture}"), "exe", "");
        if need_programs(&[cc]) {
            assert_agreement(&format!("GOARCH={architecture} CC={cc}"), "pie", "");
        }
    }
}

#[test]
fn go_in_several_text_sections() {
    let cc = "powerpc64le-linux-gnu-gcc";
    if need_programs(&["go", cc]) {
        let scratch = Scratch::default();
        let environment = format!("GOARCH=ppc64le CC={cc}");
        let flags = "-linkmode=external -debugtextsize=65536";
        build(&scratch, "go", &environment, "pie", flags);
        assert!(run(&scratch, "nm whole").contains("runtime.text.3"));
        assert_names_and_lines(&scratch, flags);
    }
}

#[test]
fn a_damaged_go_table_costs_only_its_own_names() {
    if !need_programs(&["go"]) {
        return;
    }
    let scratch = Scratch::default();
    build(&scratch, "go", "CC=cc", "exe", "-linkmode=external");
    let hot = offset(&scratch, "whole", "main.major");
    let sound = std::fs::read(scratch.path("bare")).unwrap();
    let elf = Elf::parse(ElfInput::of_bytes(sound.clone())).unwrap();
    let table = elf.section(".gopclntab").unwrap();
    let plt = elf.section(".plt").unwrap();
    let stub = offset_at(&scratch, "bare", plt.end() - 1);
    let damaged = |start: u64, size: u64| {
        let mut bytes = sound.clone();
        bytes[start as usize..][..size as usize].fill(0xfe);
        scratch.write("damaged", bytes);
        open(&image(&scratch.path("damaged")))
    };

    let symbols = damaged(table.offset, 4);
    assert_eq!((name_at(&symbols, hot), symbols.line_at(hot)), (None, None));
    assert!(name_at(&symbols, stub).unwrap().ends_with("@plt"));
    assert!(warnings(&symbols).contains(".gopclntab: it is damaged"));

    let mut kept = 0;
    for start in (0..table.size - 64).step_by(table.size as usize / 40) {
        let symbols = damaged(table.offset + start, 64);
        let name = name_at(&symbols, hot);
        assert!(name.as_ref().is_none_or(|name| name.contains("major")));
        kept += usize::from(name.is_some() && symbols.line_at(hot).is_some());
    }
    assert!(kept > 30, "{kept}");
}
