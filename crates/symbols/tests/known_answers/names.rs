//! Where names come from: each table, each linker's layout, stubs and descriptors.

use oprofile_symbols::{Rules, Search};
use profile::{Identity, Image, ImageKind, LinkAddr, Offset};
use test_support::{Scratch, need_programs};

use crate::support::*;

fn assert_every_layout(linker: &str) {
    let scratch = Scratch::default();
    let kinds = ["-pie -fPIE", "-no-pie", "-static", "-shared -fPIC"];
    let separations: &[_] = match linker {
        "gold" => &["", "-Wl,--rosegment"],
        _ => &["-Wl,-z,separate-code", "-Wl,-z,noseparate-code"],
    };
    for (kind, separation) in kinds
        .iter()
        .flat_map(|k| separations.iter().map(move |s| (k, s)))
    {
        let case = format!("-fuse-ld={linker} {kind} {separation}");
        run(
            &scratch,
            &format!("rm -rf root; mkdir root; {CC} {case} -o root/app"),
        );
        let landmark = offset(&scratch, "root/app", "landmark");
        let function = recorder_table(&scratch.path("root/app"))
            .at(landmark)
            .expect(&case);
        let start = address(&scratch, "root/app", "hidden");
        assert_eq!(
            (&*function.name, function.address.0),
            ("hidden", start),
            "{case}"
        );
        let image = archived(&scratch, "/app");
        assert_landmark(&open(&image), landmark, &case);

        // The debug file alone must do, though it has lost the program's file offsets.
        run(
            &scratch,
            "split root/app; put root/app.debug root/$(entry root/app); rm root/app",
        );
        assert_landmark(&open(&image), landmark, &format!("{case}, debug file only"));
    }
}

#[test]
fn bfd_layouts() {
    assert_every_layout("bfd");
}

#[test]
fn gold_layouts() {
    if need_programs(&["ld.gold"]) {
        assert_every_layout("gold");
    }
}

#[test]
fn lld_layouts() {
    if need_programs(&["ld.lld"]) {
        assert_every_layout("lld");
    }
}

#[test]
fn mold_layouts() {
    if need_programs(&["ld.mold"]) {
        assert_every_layout("mold");
    }
}

#[test]
fn a_stripped_library_names_its_exports_and_lends_no_name() {
    let scratch = Scratch::default();
    run(
        &scratch,
        &format!("{CC} -shared -fPIC -o whole; strip whole -o lib"),
    );
    let [exported, landmark] = ["exported", "landmark"].map(|s| offset(&scratch, "whole", s));
    let image = image(&scratch.path("lib"));
    let symbols = open(&image);
    assert_eq!(name_at(&symbols, exported).unwrap(), "exported");
    let placeholder = symbols.symbol_at(landmark).unwrap();
    assert!(placeholder.is_placeholder);
    assert_eq!(&*placeholder.name, image.path.to_str().unwrap());
    assert_eq!(
        symbols.address_of(landmark).0,
        address(&scratch, "whole", "landmark")
    );
    assert!(
        symbols
            .debuginfo_hint()
            .unwrap()
            .text()
            .contains("build-id")
    );
    assert_eq!(
        open(&crate::support::image(&scratch.path("whole"))).debuginfo_hint(),
        None
    );

    let classic = open_with(&image, Search::default(), Rules::OProfile);
    assert_eq!(name_at(&classic, exported), None);
}

#[test]
fn sizes_labels_and_aliases_under_both_rules() {
    let scratch = Scratch::default();
    scratch.write(
        "code.s",
        ".text
         .skip 16
         .globl __first; .weak first_weak; .globl first
         local: __first: first_weak: first: .skip 8
         label: .skip 8
         .size __first, 16
         .skip 16
         unsized: .skip 16
         last: .skip 16
         .size last, 8\n",
    );
    run(&scratch, "cc -shared -nostdlib code.s -o lib");
    let start = offset(&scratch, "lib", "first").0;
    let image = image(&scratch.path("lib"));
    let names = |rules| {
        let symbols = open_with(&image, Search::default(), rules);
        [-1, 0, 8, 16, 47, 48, 56]
            .map(|distance| {
                let symbol = symbols.symbol_at(Offset(start.wrapping_add_signed(distance)));
                symbol.map_or("dropped".into(), |s| {
                    if s.is_placeholder { "-".into() } else { s.name }
                })
            })
            .join(" ")
    };
    assert_eq!(names(Rules::Full), "- first first - unsized last -");
    assert_eq!(
        names(Rules::OProfile),
        "dropped first label label unsized last last"
    );
}

#[test]
fn mini_debug_info_names_local_functions() {
    if !need_programs(&["xz"]) {
        return;
    }
    let scratch = Scratch::default();
    let script =
        "objcopy --only-keep-debug whole mini; objcopy -S --keep-symbol=hidden mini; xz mini
        strip whole -o lib; objcopy --add-section .gnu_debugdata=mini.xz lib";
    run(&scratch, &format!("{CC} -shared -fPIC -o whole; {script}"));
    let table = recorder_table(&scratch.path("lib"));
    let name = |symbol| table.at(offset(&scratch, "whole", symbol)).unwrap().name;
    assert_eq!([name("landmark"), name("exported")], ["hidden", "exported"]);
}

/// Each call in `caller` must land on the stub of the function that the source calls.
fn assert_stubs(compiler: &str, objdump: &str) {
    let scratch = Scratch::default();
    scratch.write(
        "calls.c",
        "void one(void), two(void), three(void);
         void (*taken(void))(void) { return two; }
         int caller(void) { three(); one(); two(); return 1; }",
    );
    let script = format!(
        "{compiler} -O1 -fPIC -shared -nostdlib calls.c -o whole
         {objdump} -d --no-show-raw-insn --disassemble=caller whole | grep -v get_pc |
             sed -nE 's/.*\\s(call|bl|brasl)\\s+(%r14,)?([0-9a-f]+) <.*/\\3/p'
         {} whole -o lib",
        objdump.replace("objdump", "strip")
    );
    let targets = run(&scratch, &script);
    let table = recorder_table(&scratch.path("lib"));
    let names = targets.lines().map(|target| {
        let target = u64::from_str_radix(target, 16).unwrap();
        let stub = table
            .at(offset_at(&scratch, "lib", target + 4))
            .expect(compiler);
        assert_eq!(stub.address, LinkAddr(target), "{compiler}");
        stub.name
    });
    assert_eq!(
        names.collect::<Vec<_>>(),
        ["three@plt", "one@plt", "two@plt"],
        "{compiler}"
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn x86_stubs() {
    for flags in ["", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt"] {
        assert_stubs(&format!("cc {flags}"), "objdump");
        assert_stubs(&format!("cc -m32 {flags}"), "objdump");
    }
    if need_programs(&["ld.gold", "ld.lld", "ld.mold"]) {
        for linker in [
            "gold",
            "lld",
            "lld -fcf-protection",
            "mold",
            "mold -fcf-protection",
        ] {
            assert_stubs(&format!("cc -fuse-ld={linker}"), "objdump");
            assert_stubs(&format!("cc -m32 -fuse-ld={linker}"), "objdump");
        }
    }
}

#[test]
fn foreign_stubs() {
    if need_programs(&["aarch64-linux-gnu-gcc", "s390x-linux-gnu-gcc"]) {
        for flags in ["", "-mbranch-protection=standard -Wl,-z,pac-plt"] {
            assert_stubs(
                &format!("aarch64-linux-gnu-gcc {flags}"),
                "aarch64-linux-gnu-objdump",
            );
        }
        assert_stubs("s390x-linux-gnu-gcc", "s390x-linux-gnu-objdump");
    }
}

#[test]
fn ppc64_descriptors_with_the_debug_file_apart() {
    if !need_programs(&["powerpc64le-linux-gnu-gcc"]) {
        return;
    }
    let scratch = Scratch::default();
    for kind in ["-static -e main", "-shared -fPIC"] {
        let script = format!(
            "p=powerpc64le-linux-gnu
             $p-gcc -mbig-endian -mabi=elfv1 -O2 -g -nostdlib {kind} $WORKLOADS/landmarks.c -o whole
             $p-objcopy --only-keep-debug whole app.debug
             $p-objcopy -S --add-gnu-debuglink=app.debug whole app
             readelf -SW app | grep -c '\\.opd'"
        );
        run(&scratch, &script);
        let symbols = open(&image(&scratch.path("app")));
        let landmark = offset(&scratch, "whole", "landmark");
        assert_landmark(&symbols, landmark, kind);
        assert_eq!(
            recorder_table(&scratch.path("app"))
                .at(landmark)
                .unwrap()
                .name,
            ".hidden"
        );
        assert!(symbols.binary().unwrap().big_endian);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_vdso_function_that_only_jumps_names_its_body() {
    let scratch = Scratch::default();
    scratch.write(
        "vdso.s",
        ".text
         body: .cfi_startproc; .skip 200; .cfi_endproc
         other: .cfi_startproc; .skip 8; .cfi_endproc
         .globl clock_gettime
         clock_gettime: jmp body
         .size clock_gettime, . - clock_gettime\n",
    );
    run(
        &scratch,
        "cc -shared -nostdlib vdso.s -o whole; strip whole -o vdso",
    );
    let table =
        oprofile_symbols::FunctionTable::of_bytes(&std::fs::read(scratch.path("vdso")).unwrap());
    let other = offset(&scratch, "whole", "other");
    assert_eq!(table.at(Offset(other.0 - 1)).unwrap().name, "clock_gettime");
    assert_eq!(table.at(other), None);
}

#[test]
fn symbols_in_more_sections_than_their_field_counts() {
    let scratch = Scratch::default();
    let map: String = (1..66_000)
        .map(|i| format!("{:x} 8 f{i}\n", i << 13))
        .collect();
    scratch.write("map", map);
    let map = std::fs::File::open(scratch.path("map")).unwrap();
    scratch.write(
        "1.jo",
        oprofile_symbols::jit::convert(map, 0..=u64::MAX)
            .object
            .unwrap(),
    );
    let kind = ImageKind::Jit { tgid: 1 };
    let symbols = open(&Image::new(
        scratch.path("1.jo"),
        kind,
        Identity::Unrecorded,
    ));
    for i in [1, 65_279, 65_280, 65_999] {
        assert_eq!(name_at(&symbols, Offset(i << 13)), Some(format!("f{i}")));
    }
}
