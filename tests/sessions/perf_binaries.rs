//! Names come from the very binaries that perf sampled, however many there are.

use super::*;

/// `other` is `spin` with another name for `half`.
fn with_other(link_flags: &str) -> Option<Scratch> {
    let scratch = with_perf()?;
    scratch.sh(&format!(
        "cc -O1 {link_flags} -pthread src/spin.c -o first
         cc -O1 {link_flags} -Dhalf=late -pthread src/spin.c -o other"
    ));
    Some(scratch)
}

#[track_caller]
fn assert_app_has_no_names(scratch: &Scratch, script: &str) {
    let imported = scratch.sh(&format!("rm -f app; cp first app; {script}; {IMPORT}"));
    let warning = "app is not here as it was recorded";
    assert!(imported.stderr.contains(warning), "{script}: {imported:?}");
    let report = symbols(scratch, "");
    let named = report.samples("late") + report.samples("third");
    assert_eq!(named, 0, "{script}: {report:?}");
}

#[test]
fn a_binary_that_changes_during_the_recording_lends_no_names() {
    for link_flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let Some(scratch) = with_other(link_flags) else {
            return;
        };
        for change in ["cp other app", "cp -p other new; mv new app"] {
            let command = format!("-e cpu-clock:u sh -c './app 200; {change}'");
            for record in [
                format!("{RECORD} {command}"),
                format!("rm perf.data; HOME=$PWD perf record -o - {command} >perf.data"),
            ] {
                assert_app_has_no_names(&scratch, &record);
            }
        }
    }
}

#[test]
fn a_binary_without_a_build_id_that_changes_afterwards_lends_no_names() {
    let Some(scratch) = with_other("-Wl,--build-id=none") else {
        return;
    };
    for change in [
        "cp other app",
        "cp -p other app",
        "rm app; cp other app",
        // The copy's own times are later than the change.
        "sleep 4; cp other app; sleep 1; mv perf.data old; cat old >perf.data",
    ] {
        let record = format!("{RECORD} -e cpu-clock:u ./app 100; {change}");
        assert_app_has_no_names(&scratch, &record);
    }
}

#[test]
fn a_binary_keeps_its_names_when_perf_links_it_into_its_cache_at_the_end() {
    let Some(scratch) = with_perf() else { return };
    // It is static, so that perf links no library of the system.
    let found = scratch.sh("cc -print-file-name=libc.a").stdout;
    if !need("a static C library", found.starts_with('/')) {
        return;
    }
    scratch.sh("cc -O1 -static -pthread src/spin.c -o spin");
    scratch.sh(&format!(
        "HOME=$PWD perf record -o perf.data -e cpu-clock:u ./spin 100
         test $(stat -c %h spin) = 2; {IMPORT}"
    ));
    symbols(&scratch, "").assert_shares(&SHARES, 10.0);
}

#[test]
fn a_binary_keeps_its_names_when_perf_links_it_into_its_cache_later() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!(
        "{RECORD} -B -e cpu-clock:u ./spin 100; HOME=$PWD perf buildid-cache --add spin; {IMPORT}"
    ));
    assert_counts_are_perfs(&scratch);
}

#[test]
fn a_binary_that_is_made_during_the_recording_has_names() {
    let Some(scratch) = with_perf() else { return };
    // Unless perf notes the time of day, the program must run for longer than perf takes to start.
    for (flags, time) in [("-k monotonic", 100), ("", 4000)] {
        scratch.sh(&format!(
            "mv spin made; {RECORD} {flags} -e cpu-clock:u -F 500 \\
                 sh -c 'sleep 0.1; cp made spin; ./spin {time}'; {IMPORT}"
        ));
        assert_counts_are_perfs(&scratch);
    }
}

#[test]
fn more_binaries_than_descriptors_all_have_names_and_stacks() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!(
        "for i in $(seq 60); do cp spin spin$i; done
         {RECORD} -e cpu-clock:u -F 1000 --call-graph dwarf,2048 --user-callchains \\
             sh -c 'for i in $(seq 60); do ./spin$i 10; done'; {IMPORT}"
    ));
    let stacks = || scratch.sh("opreport --format=folded").stdout;
    let with_enough = stacks();
    assert!(with_enough.contains("main;outer;half"), "{with_enough}");
    let imported = scratch.sh(&format!("ulimit -n 48; {IMPORT}"));
    assert!(!imported.stderr.contains("names"), "{imported:?}");
    assert_eq!(stacks(), with_enough);
}

#[test]
fn copied_stacks_are_cut_short_in_a_missing_binary_and_whole_once_it_is_found() {
    let Some(scratch) = with_perf() else { return };
    scratch.write(
        "p.c",
        "volatile long s;
         __attribute__((noipa)) void leaf(void) { for (long i = 0; i < 50000000; i++) s += i; }
         __attribute__((noipa)) void mid(void) { leaf(); s++; }
         int main(void) { mid(); return 0; }",
    );
    scratch.sh(&format!(
        "cc -O2 -fno-omit-frame-pointer -Wl,--build-id p.c -o p
         {RECORD} -e cpu-clock:u -F 997 --call-graph dwarf ./p
         mkdir -p root$PWD; mv p root$PWD"
    ));
    let assert_stacks = |flags: &str, is_right: fn(&str) -> bool| {
        let advice = scratch.sh(&format!("{IMPORT} {flags}")).stderr;
        assert_eq!(
            advice.contains("import again with"),
            flags.is_empty(),
            "{advice}"
        );
        let folded = scratch.sh("opreport -p root --format=folded").stdout;
        let in_leaf = Vec::from_iter(folded.lines().filter(|row| row.contains("leaf ")));
        assert!(
            !in_leaf.is_empty() && in_leaf.into_iter().all(is_right),
            "{folded}"
        );
    };
    assert_stacks("", |row| row.contains("[cut short];leaf "));
    for flags in ["--image-path=root", "--root=root"] {
        assert_stacks(flags, |row| {
            row.contains(";main;mid;leaf ") && !row.contains("[cut")
        });
    }
}
