//! Each version of CPython: its layout, and the stacks of a program whose truth is known.

use runtimes::cpython::Layout;
use test_support::{Scratch, need_programs, repo_path};

use crate::stacks::Stacks;
use crate::{PYTHON, line_of, with_program};

/// The offsets that differ between architectures, where each build tells them itself.
const TOLD_BY_THE_BUILD: [&str; 3] = ["interpreters:", "next_interpreter:", "threads:"];

#[test]
fn each_layout_is_that_of_its_versions_headers() {
    for layout in Layout::ALL {
        let (python, scratch) = (format!("python{}", layout.version), Scratch::default());
        if !need_programs(&[&python, "cc"]) {
            continue;
        }
        let headers = "import sysconfig; print(sysconfig.get_path('include'))";
        let source = repo_path("tests/python/layout.c");
        let build = format!(
            "cc -I\"$({python} -c \"{headers}\")\" '{}'",
            source.display()
        );
        let offsets = scratch.sh(&format!("{build}; ./a.out")).stdout;
        assert!(offsets.lines().count() >= 14, "{offsets}");
        let table = format!("{layout:#?}");
        for offset in offsets.lines() {
            let is_told = layout.version.1 >= 13
                && TOLD_BY_THE_BUILD
                    .iter()
                    .any(|name| offset.starts_with(name));
            assert!(
                is_told || table.contains(&format!(" {offset}")),
                "{offset} {table}"
            );
        }
    }
}

fn stacks_are_the_programs(python: &str) {
    let Some(scratch) = with_program(python) else {
        return;
    };
    let has_coroutines = python != "python2.7";
    let coroutine = if has_coroutines { "coroutine" } else { "" };
    let parts =
        format!("shares chains chains deep threads fork generator callback renamed {coroutine}");
    scratch.sh(&format!(
        "operf --exit-status -g {python} program.py 150 {parts}"
    ));
    let stacks = Stacks::of(&scratch, "");
    let all = stacks.count(|_| true);
    let in_python = stacks.through(&["repeat"]);
    assert!(in_python * 10 > all * 7, "{in_python} of {all}");

    stacks.assert_chains_can_exist();
    assert!(stacks.through(&["all_chains"]) > 100, "{stacks:?}");
    stacks.assert_only_along(
        &["one_round"],
        &["<module>", "shares", "repeat", "one_round"],
    );
    stacks.assert_only_along(
        &["descend", "half"],
        &[&["deep"], &["descend"; 1000][..], &["half"]].concat(),
    );
    assert_eq!(stacks.through(&["descend"; 1001]), 0);
    stacks.assert_only_along(&["<lambda>", "third"], &["in_one_thread", "third"]);
    stacks.assert_only_along(&["<lambda>", "fifth"], &["in_another_thread", "fifth"]);
    stacks.assert_only_along(&["in_child"], &["<module>", "fork", "in_child"]);
    stacks.assert_only_along(&["numbers"], &["generator", "<lambda>", "numbers"]);
    stacks.assert_only_along(
        &["compare"],
        &["callback", "sort", "ffi_call", "qsort_r", "compare"],
    );
    stacks.assert_only_along(&["f1"], &["as_odd", "f1"]);
    stacks.assert_only_along(&["f2"], &["as_even", "f2"]);
    if has_coroutines {
        stacks.assert_only_along(
            &["inner", "half"],
            &["coroutine", "run", "outer", "inner", "half"],
        );
    }

    let details = scratch
        .sh("opreport --session-dir=oprofile_data --details --debug-info -i half")
        .stdout;
    let hottest = line_of("# the line of half");
    let lines = details.lines().filter(|row| row.starts_with("  "));
    let lines = Vec::from_iter(lines.filter_map(|row| {
        row.rsplit_once("program.py:")?
            .1
            .trim()
            .parse::<usize>()
            .ok()
    }));
    assert!(lines.contains(&hottest), "{details}");
    assert!(
        lines
            .iter()
            .all(|line| (hottest - 4..=hottest).contains(line)),
        "{details}"
    );
}

macro_rules! versions {
    ($($test:ident: $python:expr,)*) => {
        $(#[test]
        fn $test() {
            stacks_are_the_programs($python);
        })*
    };
}

versions! {
    debians_python: PYTHON,
    python_2_7: "python2.7",
    python_3_6: "python3.6",
    python_3_7: "python3.7",
    python_3_8: "python3.8",
    python_3_9: "python3.9",
    python_3_10: "python3.10",
    python_3_11: "python3.11",
    python_3_12: "python3.12",
    python_3_13: "python3.13",
    python_3_14: "python3.14",
}
