//! Call stacks, with and without frame pointers.

use profile::StackId;

use super::*;

/// Each stack's functions, innermost first, with `?` for the unnamed and `...` where it was cut.
fn stacks(scratch: &Scratch) -> Vec<(String, u64)> {
    let profile = current(scratch);
    let describe = |mut stack| {
        let mut names = String::from(" ");
        while let Some((callers, frame)) = profile.stacks.split(stack) {
            let function = profile.image(frame.image).functions.at(frame.offset);
            names = names + function.map_or("?", |function| &function.name) + " ";
            stack = callers;
        }
        names + if stack == StackId::CUT { "... " } else { "" }
    };
    profile
        .samples()
        .map(|sample| (describe(sample.stack), sample.count))
        .collect()
}

/// Asserts that there are samples under `function`, and that `percent` of them have such a stack.
#[track_caller]
fn assert_most(
    stacks: &[(String, u64)],
    function: &str,
    percent: u64,
    test: impl Fn(&str) -> bool,
) {
    let under = stacks.iter().filter(|(names, _)| names.contains(function));
    let (good, bad): (Vec<_>, Vec<_>) = under.partition(|(names, _)| test(names));
    let sum = |stacks: &[&(String, u64)]| stacks.iter().map(|(_, count)| count).sum::<u64>();
    assert!(
        sum(&good) >= 20,
        "few samples under {function} in {stacks:#?}"
    );
    assert!(
        sum(&good) * 100 >= (sum(&good) + sum(&bad)) * percent,
        "{bad:#?}"
    );
}

#[test]
fn frame_pointers_give_the_true_callers() {
    if !need_perf_events() {
        return;
    }
    for (flags, operf) in [
        ("", "--unwind=fp"),
        ("", "--callgraph"),
        ("", "-g -e TIMER:100000"),
        ("-fno-asynchronous-unwind-tables", "--unwind=dwarf"),
    ] {
        let scratch = with("spin", &format!("-fno-omit-frame-pointer {flags}"));
        let ran = scratch.sh(&format!("operf {operf} ./spin 300"));
        assert_eq!(
            ran.stderr.contains("follow frame pointers"),
            operf.contains("TIMER"),
            "{operf}"
        );
        let stacks = stacks(&scratch);
        for (function, _) in SPIN_SHARES {
            let chain = format!(" {function} outer main ");
            assert_most(&stacks, &format!(" {function} "), 95, |names| {
                names.contains(&chain)
            });
        }
    }
}

#[test]
fn without_them_stacks_are_whole_through_libc_and_a_signal_handler() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("callbacks", "-fomit-frame-pointer");
    scratch.sh("operf --exit-status -g ./callbacks");
    let stacks = stacks(&scratch);
    assert_most(&stacks, "", 99, |names| {
        names.contains(" main ") && names.ends_with(" _start ")
    });
    assert_most(&stacks, " compare ", 99, |names| {
        names.contains(" sort main ")
    });
    assert_most(&stacks, " handler ", 99, |names| {
        names.contains(" interrupted main ")
    });
}

#[test]
fn a_stack_deeper_than_the_copy_is_marked_as_cut() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("callbacks", "-fomit-frame-pointer");
    scratch.sh("operf -g ./callbacks 20");
    let whole = format!("{} main ", " descend".repeat(21));
    assert_most(&stacks(&scratch), " descend ", 99, |names| {
        names.contains(&whole)
    });
    scratch.sh("operf -g ./callbacks 1000");
    assert_most(&stacks(&scratch), " descend ", 99, |names| {
        names.ends_with(" descend descend ... ")
    });
}

#[test]
fn a_32_bit_program_is_unwound_too() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.write("start.c", "void work(void); void _start(void) { work(); __asm__(\"int $0x80\" :: \"a\"(1), \"b\"(0)); }");
    scratch.write(
        "work.c",
        "#define KEEP __attribute__((noinline))\nvolatile int n;\n\
        KEEP void leaf(void) { while (n < 200000000) n++; }\nKEEP void work(void) { leaf(); n++; }",
    );
    let build =
        "cc -m32 -O2 -fomit-frame-pointer -nostdlib -static -o small start.c work.c && ./small";
    if test_support::need(
        "a kernel that runs i386 programs",
        scratch.try_sh(build).status == Some(0),
    ) {
        scratch.sh("operf --unwind=dwarf -e TIMER:500000 ./small");
        assert_most(&stacks(&scratch), " leaf ", 99, |names| {
            names.contains(" leaf work _start ")
        });
    }
}

#[test]
fn no_stack_memory_reaches_the_disk() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    // The environment lies just above the stack of `main`.
    scratch.sh("SECRET=not-for-the-disk operf -g ./spin 200");
    assert_eq!(
        scratch
            .try_sh("grep -r not-for-the-disk oprofile_data")
            .status,
        Some(1)
    );
}

#[test]
fn a_signal_handler_stands_on_what_it_interrupted() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("handler", "-fomit-frame-pointer");
    scratch.sh("operf --unwind=dwarf ./handler 300");
    assert_most(&stacks(&scratch), " in_handler ", 95, |names| {
        names.contains(" interrupted main ") && !names.contains("...")
    });
}
