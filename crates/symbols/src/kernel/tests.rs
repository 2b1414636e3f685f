//! The running kernel, played by files in a scratch directory.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use test_support::{Scratch, need_programs};

use super::programs::ProgramCode;
use super::*;
use crate::Rules;

const BASE: u64 = 0xffff_ffff_9a00_0000;
const MODULE: u64 = 0xffff_ffff_c0a0_0000;
const ID: [u8; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

fn note(id: &[u8]) -> Vec<u8> {
    let header = [4, id.len() as u32, 3].map(u32::to_ne_bytes);
    [header.as_flattened(), b"GNU\0", id].concat()
}

fn listing(base: u64, lines: &[(u64, &str)]) -> String {
    let lines = lines
        .iter()
        .map(|(offset, rest)| format!("{:016x} {rest}\n", base + offset));
    lines.collect()
}

fn core(base: u64) -> String {
    let lines = [
        (0, "T _text"),
        (0, "T startup"),
        (0x100, "T _stext"),
        (0x100, "T __sched_text_start"),
        (0x100, "t __schedule"),
        (0x1f0, "T __pfx_idle"),
        (0x200, "T idle"),
        (0x200, "T __idle"),
        (0x300, "T _etext"),
        (0x1000, "D jiffies"),
    ];
    "0000000000000000 A fixed_percpu_data\n".to_owned() + &listing(base, &lines)
}

fn machine(kallsyms: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("proc/kallsyms", kallsyms);
    scratch.write("sys/kernel/notes", note(&ID));
    scratch
}

/// Loads a module whose text follows a header, as on s390x.
fn load(scratch: &Scratch, core: &str, name: &str, at: u64) {
    let functions = [
        (0x180, format!("t {name}_two\t[{name}]")),
        (0x100, format!("t {name}_one\t[{name}]")),
    ];
    let functions = functions
        .each_ref()
        .map(|(offset, line)| (*offset, &**line));
    scratch.write("proc/kallsyms", core.to_owned() + &listing(at, &functions));
    scratch.write(
        "proc/modules",
        format!("{name} 4096 0 - Live {at:#x} (OE)\n"),
    );
    scratch.write(
        format!("sys/module/{name}/sections/.text"),
        format!("{:#x}\n", at + 0x100),
    );
    scratch.write(
        format!("sys/module/{name}/notes/.note.gnu.build-id"),
        note(name.as_bytes()),
    );
}

fn running(scratch: &Scratch) -> RunningKernel {
    let mut kernel = RunningKernel::below(scratch.dir(), None).unwrap();
    kernel.loaded.ask = Vec::new;
    kernel
}

/// A loaded BPF program of 0x40 bytes.
fn program(offset: u64, tag: &str) -> ProgramCode {
    ProgramCode {
        addresses: MODULE + offset..MODULE + offset + 0x40,
        prefix: format!("bpf_prog_{tag}"),
    }
}

/// The image, the offset and the function.
fn placed(kernel: &mut RunningKernel, address: u64) -> String {
    let (image, offset, function) = kernel.place(RuntimeAddr(address));
    assert!(
        function
            .as_ref()
            .is_none_or(|f| offset.0 - f.start.0 < f.size)
    );
    let name = function.map_or("-".into(), |function| function.name);
    format!("{} {:#x} {name}", image.path.display(), offset.0 as i64)
}

#[test]
fn what_is_stored_is_the_same_wherever_the_kernel_is() {
    let stored = [0, BASE, BASE + 0x20_0000].map(|base| {
        let scratch = machine(&core(base));
        load(&scratch, &core(base), "xfsd", base + 0x1000_0000);
        let mut kernel = running(&scratch);
        assert!(!kernel.hides_addresses());
        assert_eq!(kernel.image().identity, Identity::BuildId(ID.into()));
        assert_eq!(
            placed(&mut kernel, base + 0x104),
            "/proc/kallsyms 0x4 __schedule"
        );
        assert_eq!(
            placed(&mut kernel, base + 0x2ff),
            "/proc/kallsyms 0x1ff idle"
        );
        assert_eq!(placed(&mut kernel, base + 0x300), "/no-vmlinux 0x0 -");
        [8, 0x104, 0x2000, 0x1000_0104].map(|offset| kernel.place(RuntimeAddr(base + offset)))
    });
    assert_eq!(stored[0][0].2.as_ref().unwrap().name, "startup");
    assert_eq!(stored[0], stored[1]);
    assert_eq!(stored[1], stored[2]);
}

#[test]
fn kallsyms_is_read_only_as_far_as_needed() {
    use std::io::Write;
    let function = |i: u64| listing(BASE, &[(16 * i, &format!("t function_{i}"))]);
    let head: String = (0..1000).map(function).collect();
    let scratch = machine(&(listing(BASE, &[(0, "T _text"), (0, "T _stext")]) + &head));
    let mut kernel = running(&scratch);
    assert_eq!(
        placed(&mut kernel, BASE + 16),
        "/proc/kallsyms 0x10 function_1"
    );
    // Had it read on to the end, it would never see these.
    let file = std::fs::File::options()
        .append(true)
        .open(scratch.path("proc/kallsyms"));
    let tail: String = (1000..1002).map(function).collect();
    file.unwrap().write_all(tail.as_bytes()).unwrap();
    kernel.read_ahead(&AtomicBool::new(true));
    assert_eq!(
        placed(&mut kernel, BASE + 16_000),
        "/proc/kallsyms 0x3e80 function_1000"
    );
}

#[test]
fn hidden_addresses_leave_only_no_vmlinux() {
    let zeros = core(0)
        .lines()
        .map(|line| format!("{:016x}{}\n", 0, &line[16..]))
        .collect::<String>();
    for scratch in [machine(&zeros), machine(&zeros.repeat(20))] {
        let mut kernel = running(&scratch);
        assert!(kernel.hides_addresses() && kernel.list_error().is_none());
        assert_eq!(kernel.image(), Image::no_vmlinux());
        assert_eq!(placed(&mut kernel, BASE), "/no-vmlinux 0x0 -");
    }
}

#[test]
fn a_missing_or_masked_list_is_not_taken_for_hidden_addresses() {
    for scratch in [Scratch::default(), machine("")] {
        let mut kernel = running(&scratch);
        assert!(!kernel.hides_addresses() && kernel.list_error().is_some());
        assert_eq!(placed(&mut kernel, BASE), "/no-vmlinux 0x0 -");
    }
}

#[test]
fn modules_come_and_go() {
    // As on s390x, the modules lie far below the kernel too.
    for at in [MODULE, 0x3ff_8000_0000] {
        let scratch = machine(&core(BASE));
        let mut kernel = running(&scratch);
        assert_eq!(placed(&mut kernel, at + 0x104), "/no-vmlinux 0x0 -");

        load(&scratch, &core(BASE), "xfsd", at);
        kernel.refresh();
        assert_eq!(placed(&mut kernel, at + 0x104), "/xfsd 0x4 xfsd_one");
        assert_eq!(placed(&mut kernel, at + 0xfff), "/xfsd 0xeff xfsd_two");
        assert_eq!(placed(&mut kernel, at + 0x1000), "/no-vmlinux 0x0 -");
        let (image, ..) = kernel.place(RuntimeAddr(at + 0x104));
        assert_eq!(image.identity, Identity::BuildId(b"xfsd".into()));

        load(&scratch, &core(BASE), "nfsd", at);
        kernel.refresh();
        assert_eq!(placed(&mut kernel, at + 0x104), "/nfsd 0x4 nfsd_one");

        scratch.write("proc/modules", "");
        kernel.refresh();
        assert_eq!(placed(&mut kernel, at + 0x104), "/nfsd 0x4 nfsd_one");
        kernel.refresh();
        kernel.refresh();
        assert_eq!(placed(&mut kernel, at + 0x104), "/no-vmlinux 0x0 -");
    }
}

#[test]
fn unlisted_code_after_a_module_s_last_function_does_not_have_its_name() {
    let lines = [
        (0, "t long\t[fs]"),
        (0x3f00, "t last\t[fs]"),
        (0x9000, "d table\t[fs]"),
    ];
    // The list has a module's data only under `CONFIG_KALLSYMS_ALL`.
    for listed in [&lines[..], &lines[..2]] {
        let scratch = machine(&(core(BASE) + &listing(MODULE, listed)));
        scratch.write("proc/modules", format!("fs 40960 0 - Live {MODULE:#x}\n"));
        let mut kernel = running(&scratch);
        assert_eq!(
            [0x3eff, 0x4fff, 0x5000].map(|offset| placed(&mut kernel, MODULE + offset)),
            ["/fs 0x3eff long", "/fs 0x4fff last", "/no-vmlinux 0x0 -"]
        );
        let (.., last) = kernel.place(RuntimeAddr(MODULE + 0x3f00));
        assert_eq!(last.unwrap().size, 0x1100);
    }
}

#[test]
fn a_module_s_text_is_found_without_its_section_addresses() {
    let scratch = machine("");
    load(&scratch, &core(BASE), "xfsd", MODULE);
    std::fs::remove_file(scratch.path("sys/module/xfsd/sections/.text")).unwrap();
    assert_eq!(
        placed(&mut running(&scratch), MODULE + 0x184),
        "/xfsd 0x84 xfsd_two"
    );
}

#[test]
fn bpf_programs_listed_and_announced() {
    let old = listing(MODULE, &[(0, "t bpf_prog_aa_old\t[bpf]")]);
    let scratch = machine(&(core(BASE) + &old));
    let mut kernel = running(&scratch);
    kernel.loaded.ask = || vec![program(0, "aa")];
    kernel.add_symbol(RuntimeAddr(MODULE + 0x800), 0x40, "bpf_prog_bb_new");
    kernel.remove_symbol(RuntimeAddr(MODULE + 0x800));
    kernel.refresh();
    assert_eq!(
        placed(&mut kernel, MODULE + 4),
        "/bpf_prog_aa_old 0x4 bpf_prog_aa_old"
    );
    assert_eq!(
        placed(&mut kernel, MODULE + 0x804),
        "/bpf_prog_bb_new 0x4 bpf_prog_bb_new"
    );
    assert_eq!(placed(&mut kernel, MODULE + 0x10_0000), "/no-vmlinux 0x0 -");
    kernel.add_symbol(RuntimeAddr(MODULE + 0x7f0), 0x20, "bpf_prog_cc_next");
    assert_eq!(
        placed(&mut kernel, MODULE + 0x804),
        "/bpf_prog_cc_next 0x14 bpf_prog_cc_next"
    );
}

#[test]
fn a_program_that_nothing_announced_never_has_the_name_of_another() {
    let old = listing(MODULE, &[(0, "t bpf_prog_aa_old\t[bpf]")]);
    let scratch = machine(&(core(BASE) + &old));
    let mut kernel = running(&scratch);
    kernel.loaded.ask = || vec![program(0, "aa")];
    assert!(placed(&mut kernel, MODULE).ends_with("_old"));
    // A filter of seccomp's is in no list.
    assert_eq!(placed(&mut kernel, MODULE + 0x40), "/no-vmlinux 0x0 -");

    kernel.loaded.ask = || vec![program(0x800, "bb"), program(0, "cc")];
    kernel.refresh();
    assert_eq!(
        [MODULE + 4, MODULE + 0x804].map(|address| placed(&mut kernel, address)),
        [
            "/bpf_prog_cc 0x4 bpf_prog_cc",
            "/bpf_prog_bb 0x4 bpf_prog_bb"
        ]
    );
    let new = listing(MODULE, &[(0x800, "t bpf_prog_bb_new\t[bpf]")]);
    scratch.write("proc/kallsyms", core(BASE) + &old + &new);
    (0..REFRESHES_BETWEEN_READS).for_each(|_| kernel.refresh());
    assert!(placed(&mut kernel, MODULE + 0x804).ends_with("_new"));
}

#[test]
fn static_functions_that_gcc_folded_have_all_their_names() {
    let lines = [
        (0, "T _stext"),
        (0x10, "t one"),
        (0x10, "t two"),
        (0x10, "t two.localalias"),
        (0x10, "t three"),
        (0x20, "t label"),
        (0x20, "T global"),
        (0x30, "T _etext"),
    ];
    let scratch = machine("");
    let twin = listing(MODULE, &[(0x100, "t twin\t[fs]")]);
    load(&scratch, &(listing(BASE, &lines) + &twin), "fs", MODULE);
    let mut kernel = running(&scratch);
    let mut name = |address| kernel.place(RuntimeAddr(address)).2.unwrap().name;
    assert_eq!(name(BASE + 0x10), "three | two | one [identical code]");
    assert_eq!(name(BASE + 0x20), "global");
    assert_eq!(name(MODULE + 0x100), "twin | fs_one [identical code]");
}

#[test]
fn padding_belongs_to_no_other_function() {
    let mut kernel = running(&machine(&core(BASE)));
    let padding = placed(&mut kernel, BASE + 0x1f4);
    assert_eq!(padding, "/proc/kallsyms 0xf4 __pfx_idle");
}

/// A machine with a module and `/run`, on which a recording has named a sample.
fn machine_with_a_saved_list() -> Scratch {
    let scratch = machine("");
    load(&scratch, &core(BASE), "xfsd", MODULE);
    scratch.write("proc/sys/kernel/random/boot_id", "first\n");
    std::fs::create_dir(scratch.path("run")).unwrap();
    assert_eq!(names_of_two(&scratch), ["idle", "xfsd_one"]);
    // No kernel renames its functions, but it shows which list a name comes from.
    let list = std::fs::read_to_string(scratch.path("proc/kallsyms")).unwrap();
    let list = list.replace("idle", "rest").replace("_one", "_new");
    scratch.write("proc/kallsyms", list);
    scratch
}

fn names_of_two(scratch: &Scratch) -> [String; 2] {
    let mut kernel = running(scratch);
    [BASE + 0x200, MODULE + 0x104].map(|at| kernel.place(RuntimeAddr(at)).2.unwrap().name)
}

#[test]
fn a_saved_list_serves_only_the_same_kernel_and_only_if_private() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    const SAVED: &str = "run/oprofile-kallsyms";
    let scratch = machine_with_a_saved_list();
    assert_eq!(names_of_two(&scratch), ["idle", "xfsd_one"]);
    let permissions = scratch.path(SAVED).metadata().unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o600);

    let changes: [fn(&Scratch); 8] = [
        |s| s.write("sys/kernel/notes", note(b"next")),
        |s| s.write("proc/sys/kernel/random/boot_id", "second\n"),
        |s| s.write("sys/module/xfsd/notes/.note.gnu.build-id", note(b"next")),
        |s| s.write("sys/module/xfsd/notes/.note.gnu.build-id", ""),
        |s| {
            s.write(
                "proc/modules",
                format!("xfsd 4096 0 - Loading {MODULE:#x}\n"),
            )
        },
        |s| {
            s.write(
                "proc/modules",
                format!("xfsd 4096 0 - Live {:#x}\n", MODULE - 16),
            )
        },
        |s| std::fs::set_permissions(s.path(SAVED), PermissionsExt::from_mode(0o666)).unwrap(),
        |s| {
            std::fs::rename(s.path(SAVED), s.path("elsewhere")).unwrap();
            symlink(s.path("elsewhere"), s.path(SAVED)).unwrap();
        },
    ];
    for (i, change) in changes.iter().enumerate() {
        let scratch = machine_with_a_saved_list();
        change(&scratch);
        assert_eq!(names_of_two(&scratch), ["rest", "xfsd_new"], "change {i}");
    }

    let moved = BASE + 0x20_0000;
    load(&scratch, &core(moved), "xfsd", MODULE);
    let found = placed(&mut running(&scratch), moved + 0x200);
    assert_eq!(found, "/proc/kallsyms 0x100 idle");
}

#[test]
fn a_saved_list_hides_no_program() {
    let scratch = machine_with_a_saved_list();
    let list = std::fs::read_to_string(scratch.path("proc/kallsyms")).unwrap();
    let program = listing(MODULE, &[(0x800, "t bpf_prog_aa_late\t[bpf]")]);
    scratch.write("proc/kallsyms", list + &program);
    let mut kernel = running(&scratch);
    kernel.loaded.ask = || vec![self::program(0x800, "aa")];
    assert_eq!(
        placed(&mut kernel, MODULE + 0x804),
        "/bpf_prog_aa_late 0x4 bpf_prog_aa_late"
    );
}

/// Links a kernel with the functions of [`core`], at another address.
fn link_vmlinux(scratch: &Scratch, id: &str, size: u64) {
    let code = format!(
        ".text\n.globl _text\n_text: .skip 0x100\n_stext: .skip 0x100\nfrom_elf: .skip {size}\n_etext:\n"
    );
    scratch.write("kernel.s", code);
    scratch.sh(&format!(
        "cc -static -nostdlib -e _text -Wl,--build-id={id} kernel.s -o vmlinux"
    ));
}

#[test]
fn a_vmlinux_is_shifted_to_the_running_kernel_also_when_compressed() {
    let scratch = machine(&core(BASE));
    link_vmlinux(&scratch, "0x0102030405060708", 0x100);
    let mut names = vec!["vmlinux"];
    if need_programs(&["gzip", "xz", "zstd"]) {
        scratch.sh("gzip -k vmlinux; xz -k vmlinux; zstd -q vmlinux");
        names.extend(["vmlinux.gz", "vmlinux.xz", "vmlinux.zst"]);
    }
    for path in names.iter().map(|name| scratch.path(name)) {
        let mut kernel = RunningKernel::below(scratch.dir(), Some(&path)).unwrap();
        let expected = format!("{} 0x204 from_elf", path.display());
        assert_eq!(placed(&mut kernel, BASE + 0x204), expected);
        assert_eq!(placed(&mut kernel, BASE + 0x300), "/no-vmlinux 0x0 -");
    }
}

#[test]
fn another_kernel_s_vmlinux_is_refused() {
    let scratch = machine(&core(BASE));
    let refusal = || {
        let kernel = RunningKernel::below(scratch.dir(), Some(&scratch.path("vmlinux")));
        kernel
            .err()
            .map(|error| error.to_string())
            .unwrap_or_default()
    };
    assert!(refusal().contains("does not seem to be valid.\nCause: No such file"));
    link_vmlinux(&scratch, "0x01020304", 0x100);
    assert!(refusal().contains("its build-id is 01020304, not 0102030405060708"));
    link_vmlinux(&scratch, "none", 0x110);
    assert!(refusal().contains("its code has another size"));
    link_vmlinux(&scratch, "none", 0x100);
    assert_eq!(refusal(), "");
    scratch.sh("strip vmlinux");
    assert!(refusal().contains("it lacks a kernel's symbols"));
}

#[test]
fn a_list_saved_on_another_system_reads_the_same() {
    let plain = core(BASE).split_once('\n').unwrap().1.to_owned();
    let saved = plain.trim_end().replace('\n', "\r\n");
    let [plain, saved] = [plain, saved].map(|list| {
        let list = Kallsyms::read_whole(std::io::Cursor::new(list), Rules::OProfile);
        [0, 0x1ff].map(|offset| list.function_at(Offset(offset)).unwrap())
    });
    assert_eq!(plain, saved);
    assert_eq!(plain[1].name, "__idle");
}

#[test]
fn no_function_spans_the_origin() {
    let lines = [(0, "t early"), (0x200, "t late"), (0x100, "T _stext")];
    let list = Kallsyms::read_whole(std::io::Cursor::new(listing(BASE, &lines)), Rules::Full);
    assert_eq!(list.function_at(Offset(4)), None);
}

fn garbage() -> impl Strategy<Value = Vec<u8>> {
    let parts = [
        "ffffffffffffffff",
        "0",
        "10",
        "20",
        "0x10",
        " ",
        " T ",
        " t ",
        "\n",
        "\t[",
        "]",
        "_text",
        "_stext",
        "_etext",
        "f",
        " 4096 0 - Live ",
        "18446744073709551615",
        "é",
        "/",
        "\n0 T ",
    ];
    prop::collection::vec(prop::sample::select(parts.to_vec()), 0..60)
        .prop_map(|p| p.concat().into())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_function_is_found_also_in_a_copy_without_the_base(
        base in prop_oneof![Just(0), 0x2000_0000..u64::MAX / 2],
        sizes in prop::collection::vec(1..5000u64, 1..40),
    ) {
        let mut list = listing(base, &[(0, "T _text")]);
        let mut functions = Vec::new();
        let mut start = 0;
        for (i, size) in sizes.into_iter().enumerate() {
            let name = format!("f{i}");
            list += &listing(base, &[(start, &format!("t {name}"))]);
            functions.push(Function { start: Offset(start), size, address: LinkAddr(start), name });
            start += size;
        }
        list += &listing(base, &[(start, "T _etext"), (start + 8, "t in_module\t[m]")]);
        let copy = kallsyms::without_base(list.as_bytes());
        prop_assert!(base == 0 || copy.starts_with(b"0000000010000000 T _text\n"));
        for list in [list.into_bytes(), copy] {
            let list = Kallsyms::read_whole(std::io::Cursor::new(list), Rules::Full);
            for function in &functions {
                let last = Offset(function.start.0 + function.size - 1);
                prop_assert_eq!(&list.function_at(last).unwrap(), function);
            }
            prop_assert_eq!(list.function_at(Offset(start)), None);
        }
    }

    #[test]
    fn a_module_s_line_is_read_back(start in 1..u64::MAX, size: u64, noise in garbage()) {
        let list = [noise, format!("\nfoo_bar {size} 1 a,b, Live {start:#x} (O)").into()].concat();
        let expected = modules::Module { name: "foo_bar".into(), start, size };
        prop_assert_eq!(modules::parse(&list).pop(), Some(expected));
    }

    #[test]
    fn garbage_places_every_address_somewhere(kallsyms in garbage(), modules in garbage()) {
        let scratch = machine("");
        scratch.write("proc/kallsyms", &kallsyms);
        scratch.write("proc/modules", modules);
        let mut kernel = running(&scratch);
        for address in [0, 0x10, 0x1f, 0x20, 0x100, u64::MAX] {
            let (image, offset, function) = kernel.place(RuntimeAddr(address));
            prop_assert!(image.is_kernel());
            prop_assert!(function.is_none_or(|f| offset.0.wrapping_sub(f.start.0) < f.size));
        }
    }
}
