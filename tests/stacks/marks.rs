//! The mark on a stack, the reports' warning and the truth agree.

use test_support::need_perf_events;

use crate::{CUT, Stacks, with_shapes};

#[test]
fn with_frame_pointers_chains_are_whole() {
    if !need_perf_events() {
        return;
    }
    // Without its debug file, the C library's start-up code has no names.
    let strip = "objcopy -S -R .note.gnu.build-id -R .gnu_debuglink \
                 $(cc -print-file-name=libc.so.6) libc.so.6";
    for (flags, then) in [
        ("", "true"),
        ("-static", "true"),
        ("-Wl,-rpath,$PWD", strip),
    ] {
        let scratch = with_shapes(&format!("-fno-omit-frame-pointer -pthread {flags}"));
        scratch.sh(then);
        Stacks::record(&scratch, "fp", "./shapes plain").assert_whole("main;plain;hot");
        Stacks::record(&scratch, "fp", "./shapes thread").assert_whole("thread;plain;hot");
    }
}

#[test]
fn a_chain_that_hides_a_caller_is_marked_and_warned_of() {
    if !need_perf_events() {
        return;
    }
    for (flags, shape) in [
        ("-fomit-frame-pointer", "plain"),
        ("-fno-omit-frame-pointer", "gap"),
    ] {
        let scratch = with_shapes(flags);
        let stacks = Stacks::record(&scratch, "fp", &format!("./shapes {shape}"));
        stacks.assert_most(";hot;", |stack| stack.contains(CUT));
        let share =
            stacks.samples(|stack| stack.contains(CUT)) as f64 / stacks.samples(|_| true) as f64;
        let warning = format!("{:.0}% of the stacks were cut short", 100.0 * share);
        let ran = scratch.sh("opreport --inclusive");
        assert!(ran.stderr.contains(&warning), "{ran:?}");
    }
}

#[test]
fn a_coroutines_stack_is_whole() {
    if !need_perf_events() {
        return;
    }
    for (flags, method) in [
        ("-fomit-frame-pointer", "dwarf"),
        ("-fno-omit-frame-pointer", "fp"),
    ] {
        let stacks = Stacks::record(&with_shapes(flags), method, "./shapes coroutine");
        stacks.assert_whole("plain;hot");
        stacks.assert_most(";hot;", |stack| stack.matches(';').count() == 4);
    }
}
