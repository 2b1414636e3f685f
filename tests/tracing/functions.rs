//! `operf --trace` of functions. Probes go only into files that each test has made for itself.

use test_support::need_programs;

use super::*;

/// A scratch directory in which `script` has built programs from the sources in `$SOURCES`.
pub fn built(script: &str) -> Option<Scratch> {
    let has_probes = std::path::Path::new("/sys/bus/event_source/devices/uprobe").exists();
    (need_perf_events() && need("root", is_root()) && need("uprobes", has_probes)).then(|| {
        let scratch = Scratch::default();
        scratch.sh(&format!("SOURCES=$WORKLOADS/../tracing\n{script}"));
        scratch
    })
}

pub const FAMILY: &str = "cc -O2 -pie -fPIE -pthread -o family $SOURCES/family.c -ldl";
const PLUGIN: &str = "mkdir plugins; echo 'int plugged(int i) { return i * 2; }' |
    cc -O2 -shared -fPIC -xc -o plugins/libplug.so -";

/// The numbers of calls of each function. Those that have no time are apart.
fn calls(scratch: &Scratch) -> BTreeMap<String, u64> {
    sums(scratch, Unit::Calls, |profile, cell| {
        let labels = profile.labels(cell.stamp.labels);
        let mark = labels.latency().map_or(" untimed", |_| "");
        format!("{}{mark}", labels.get(LabelKey::Call).unwrap())
    })
}

/// How many calls of `function` took at least the 2 ms for which the programs sleep.
fn slow_calls(scratch: &Scratch, function: &str) -> u64 {
    let is_slow = |profile: &Profile, cell: Cell| {
        let labels = profile.labels(cell.stamp.labels);
        labels.get(LabelKey::Call) == Some(function)
            && labels.latency() >= Some(Latency::of(2_000_000))
    };
    sums(scratch, Unit::Calls, is_slow)
        .get(&true)
        .copied()
        .unwrap_or(0)
}

#[test]
fn throwing_jumping_recursing_and_tail_calls_run_as_they_would() {
    let Some(scratch) = built("g++ -O2 -g -o exits $SOURCES/exits.cc") else {
        return;
    };
    let traced = "app::*,jumps,survives,recurses,tail_calls,empty,loops";
    let ran = scratch.sh(&format!("operf --trace='{traced}' ./exits"));
    assert_eq!(ran.stdout, scratch.sh("./exits").stdout);
    let expected = rows([
        ("app::catches(int)", 20),
        ("app::throws(int)", 15),
        ("app::throws(int) untimed", 5),
        ("empty", 20),
        ("jumps", 10),
        ("jumps untimed", 10),
        ("loops", 20),
        ("recurses", 177),
        ("survives", 20),
        ("tail_calls", 20),
    ]);
    if cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        assert_eq!(calls(&scratch), expected, "{}", ran.stderr);
    }
    // Elsewhere a conditional return leaves a function without times.
    assert_eq!(
        calls(&scratch).values().sum::<u64>(),
        expected.values().sum()
    );
    assert_eq!(slow_calls(&scratch, "tail_calls"), 20);
    assert_eq!(
        calls_in(&scratch, &["main"]).keys().collect::<Vec<_>>(),
        [&"main"]
    );
}

#[test]
fn go_is_timed_while_its_stacks_move() {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go");
    let build = format!("GOCACHE={cache} go build -ldflags='-s -w' $SOURCES/goroutines.go");
    let Some(scratch) = need_programs(&["go"]).then(|| built(&build)).flatten() else {
        return;
    };
    let ran = scratch.sh("operf --trace=main.descend,main.panics ./goroutines");
    assert_eq!(ran.stdout, "39616\n");
    let expected = [
        ("main.descend", 800),
        ("main.panics", 4),
        ("main.panics untimed", 4),
    ];
    assert_eq!(calls(&scratch), rows(expected), "{}", ran.stderr);
    assert_eq!(slow_calls(&scratch, "main.descend"), 800);
}

#[test]
fn forks_and_threads_keep_the_probes() {
    let Some(scratch) = built(FAMILY) else { return };
    let ran = scratch.sh("printf 'breed\nbreed\ncall\n' | operf --trace=work ./family");
    assert_eq!(ran.stdout, "done\n".repeat(3));
    assert_eq!(calls(&scratch), rows([("work", 610)]));
}

#[test]
fn libraries_are_found_before_they_are_loaded() {
    // `passes_on` ends by a jump into the library.
    let linked =
        "echo 'int plugged(int); __attribute__((noipa)) int passes_on(int i) { return plugged(i); }
        int main(void) { return passes_on(0) + plugged(0); }' |
        cc -O2 -xc -o linked - -Lplugins -lplug -Wl,-rpath,'$ORIGIN/plugins'";
    let Some(scratch) = built(&format!("{FAMILY}\n{PLUGIN}\n{linked}")) else {
        return;
    };
    for (command, expected) in [
        ("operf --trace=plugged ./linked", ("plugged", 2)),
        ("operf --trace=passes_on ./linked", ("passes_on", 1)),
        (
            "operf --trace=plugins/libplug.so:plug* ./family",
            ("plugged", 10),
        ),
        (
            "LD_LIBRARY_PATH=plugins operf --trace=libplug:plugged sh -c ./family",
            ("plugged", 10),
        ),
    ] {
        scratch.sh(&format!("rm -rf oprofile_data; {command} <<<plug"));
        assert_eq!(calls(&scratch), rows([expected]), "{command}");
    }
}

#[test]
fn what_cannot_be_traced_is_refused_by_name() {
    let many = "for i in $(seq 300); do echo \"int many$i(void) { return $i; }\"; done >many.c
        echo 'static void *choose(void) { return many1; }
            int chosen(void) __attribute__((ifunc(\"choose\")));' >>many.c
        cc -c many.c; g++ -O2 -g -o exits $SOURCES/exits.cc many.o";
    let Some(scratch) = built(many) else { return };
    for (pattern, cause) in [
        ("exits:missing", "no function in"),
        ("libabsent:jumps", "found no program or library libabsent"),
        ("exits:only_inlined", "only inlined copies of only_inlined"),
        ("many*", "301 functions, and the most is 256"),
        ("chosen", "the loader chooses"),
    ] {
        let ran = scratch.try_sh(&format!("operf --trace='jumps,{pattern}' ./exits"));
        let is_named = ran.stderr.contains(&format!("Cannot trace {pattern}: "));
        assert!(is_named && ran.stderr.contains(cause), "{ran:?}");
        assert_eq!((ran.status, &*ran.stdout), (Some(1), ""));
    }
}

#[test]
fn a_function_with_no_known_return_is_counted_with_a_notice() {
    let build = "echo '#include <unistd.h>
        __attribute__((noipa)) void quits(void) { _exit(0); }
        int main(void) { quits(); }' | cc -O2 -xc -o quits -";
    let Some(scratch) = built(build) else { return };
    let ran = scratch.sh("operf --trace=quits ./quits");
    assert!(
        ran.stderr
            .contains("Calls of quits are counted, and have no times"),
        "{ran:?}"
    );
    assert_eq!(calls(&scratch), rows([("quits untimed", 1)]));
}
