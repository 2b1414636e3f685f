//! The forms in which perf writes a recording, and what they leave out.

use super::*;

const FROM_PIPE: &str = "HOME=$PWD opimport --session-dir=oprofile_data";

/// The number of samples in the kernel's core that have the name of a function.
fn named_in_kernel(scratch: &Scratch) -> u64 {
    let profile = read(scratch, "current").profile;
    let is_named = |frame: profile::Frame| {
        let image = profile.image(frame.image);
        image.kind == ImageKind::Kallsyms && image.functions.at(frame.offset).is_some()
    };
    let named = profile.samples().filter(|sample| is_named(sample.leaf));
    named.map(|sample| sample.count).sum()
}

/// Changes the first `old` in `perf.data`, and any other, to `new`.
fn replace(scratch: &Scratch, old: &[u8], new: &[u8]) {
    let mut data = std::fs::read(scratch.path("perf.data")).unwrap();
    let places = (0..data.len()).filter(|&at| data[at..].starts_with(old));
    let places: Vec<_> = places.collect();
    assert!(!places.is_empty(), "{old:?}");
    for at in places {
        data[at..at + old.len()].copy_from_slice(new);
    }
    scratch.write("perf.data", data);
}

#[test]
fn compressed_files_and_directories_have_perfs_counts() {
    let Some(scratch) = with_perf() else { return };
    if !can_record_with(&scratch, "-z --threads") {
        return;
    }
    // The copies of stacks fill many compressed records, and more than the decoder's window.
    for flags in [
        "-z",
        "--threads",
        "--threads -z",
        "-z --call-graph dwarf --user-callchains",
    ] {
        let imported = scratch.sh(&format!(
            "rm -r perf.data; {RECORD} {flags} -e cpu-clock -F 2000 \\
                 sh -c './spin 60 2 & ./spin 60; wait'; {IMPORT}"
        ));
        assert!(!imported.stderr.contains("spin"), "{flags}: {imported:?}");
        assert_counts_are_perfs(&scratch);
    }
}

#[test]
fn a_directory_is_imported_whole_or_not_at_all() {
    let Some(scratch) = with_perf() else { return };
    if !can_record_with(&scratch, "--threads") {
        return;
    }
    scratch.sh(&format!(
        "{RECORD} --threads -e cpu-clock ./spin 50 2; {IMPORT}/data"
    ));
    assert_counts_are_perfs(&scratch);
    for script in [
        format!("cat perf.data/data | {FROM_PIPE} -"),
        format!("rm perf.data/data.0; {IMPORT}"),
    ] {
        assert!(refusal(&scratch, &script).contains("data.0 is missing"));
    }
}

#[test]
fn a_pipe_is_read_as_perf_writes_it() {
    let Some(scratch) = with_perf() else { return };
    let record = "HOME=$PWD perf record -o - -e cpu-clock";
    for input in ["-", "/dev/stdin"] {
        scratch.sh(&format!(
            "{record} ./spin 100 | tee perf.data | {FROM_PIPE} {input}"
        ));
        assert_counts_are_perfs(&scratch);
    }
    for input in ["- <perf.data", "<(cat perf.data)"] {
        scratch.sh(&format!("{FROM_PIPE} {input}"));
        assert_counts_are_perfs(&scratch);
    }
    // Not every perf can read this combination back.
    if can_record_with(&scratch, "-z") {
        scratch.sh(&format!("{record} -z ./spin 200 | {FROM_PIPE} -"));
        symbols(&scratch, "").assert_shares(&SHARES, 10.0);
    }
}

#[test]
fn the_vdso_has_names_without_a_build_id_or_a_cached_copy() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh("cc -O1 $WORKLOADS/clock_reads.c -o clock");
    for flags in ["-B", "", "--buildid-mmap"] {
        if !can_record_with(&scratch, flags) {
            return;
        }
        scratch.sh(&format!(
            "{RECORD} {flags} -e cpu-clock:u ./clock; {IMPORT}"
        ));
        let in_vdso = symbols(&scratch, "lib-image:'*vdso*'");
        let named = in_vdso
            .0
            .iter()
            .filter(|row| row.1.contains("clock_gettime"));
        let named: u64 = named.map(|row| row.0).sum();
        assert!(named * 2 > in_vdso.total(), "{flags}: {in_vdso:?}");
    }

    scratch.sh(&format!("{RECORD} -B -e cpu-clock:u ./clock"));
    let release = scratch.sh("uname -r").stdout.trim().to_owned();
    replace(&scratch, release.as_bytes(), &vec![b'9'; release.len()]);
    assert!(scratch.sh(IMPORT).stderr.contains("[vdso] has no names"));
}

#[test]
fn a_kernel_without_a_build_id_is_named_only_in_the_same_boot() {
    let Some(scratch) = with_perf() else { return };
    let text = scratch.try_sh("grep -m1 -w _text /proc/kallsyms | cut -d' ' -f1");
    let text = u64::from_str_radix(text.stdout.trim(), 16).unwrap_or(0);
    if !need("the kernel's symbols", text != 0 && is_root()) {
        return;
    }
    scratch.sh(&format!(
        "{RECORD} -B -e cpu-clock dd if=/dev/zero of=/dev/null bs=64k count=20000
         cp perf.data original; {IMPORT}"
    ));
    assert!(named_in_kernel(&scratch) * 2 > symbols(&scratch, "").total());

    let rename = |flag: &str| {
        let name = scratch
            .sh(&format!("uname {flag}"))
            .stdout
            .replace('\n', "\0");
        let mut other = name.clone().into_bytes();
        other[0] ^= 1;
        replace(&scratch, name.as_bytes(), &other);
    };
    let touch = |seconds_after_boot: i32| {
        scratch.sh(&format!(
            "touch -d @$(($(grep btime /proc/stat | cut -d' ' -f2) + {seconds_after_boot})) perf.data"
        ));
    };
    let moved = (text + (2 << 20)).to_ne_bytes();
    let changes: [(&str, &dyn Fn()); 5] = [
        ("host", &|| rename("-n")),
        ("release", &|| rename("-r")),
        ("address", &|| {
            replace(&scratch, &text.to_ne_bytes(), &moved)
        }),
        ("written before the boot", &|| touch(-60)),
        ("written before its records", &|| touch(2)),
    ];
    for (what, change) in changes {
        scratch.sh("cp original perf.data");
        change();
        let imported = scratch.sh(IMPORT);
        assert!(imported.stderr.contains("under no-vmlinux"), "{what}");
        assert_eq!(named_in_kernel(&scratch), 0, "{what}");
    }
}
