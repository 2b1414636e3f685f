//! What each tool shows of Python's frames.

use test_support::SymbolReport;

use crate::stacks::Stacks;
use crate::{PYTHON, assert_shares, line_of, symbols, with_program};

#[test]
fn one_recording_has_both_views() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    scratch.sh(&format!("operf {PYTHON} program.py 1500 shares"));
    let python = symbols(&scratch, "");
    assert_shares(&python);
    let native = symbols(&scratch, "--native");
    assert_eq!(native.total(), python.total());
    assert!(
        native.samples("_PyEval_EvalFrameDefault") * 4 > native.total(),
        "{native:?}"
    );
    assert!(
        native.0.iter().all(|(_, row)| !row.contains("program.py")),
        "{native:?}"
    );
    // A flat profile has no callers in either view.
    for view in ["", "--native"] {
        assert_eq!(
            Stacks::of(&scratch, view).count(|stack| stack.len() != 2),
            0
        );
    }

    let compatible = scratch.sh("OPROFILE_COMPAT=1 opreport -l").stdout;
    assert!(compatible.contains("python3") && !compatible.contains("program.py"));
    let tree = scratch.sh("find oprofile_data/samples/current").stdout;
    assert!(
        tree.contains("python3") && !tree.contains("program.py") && !tree.contains("{cg}"),
        "{tree}"
    );

    let line = line_of("# the line of half");
    let listed = scratch.sh("opreport -lg -i half").stdout;
    assert!(
        listed.contains(&format!("program.py:{} ", line - 4)),
        "{listed}"
    );
    let annotated = scratch.sh("opannotate -s --include-file=program.py").stdout;
    let count = |comment| {
        let row = annotated
            .lines()
            .find(|row| row.ends_with(comment))
            .unwrap();
        row.split_whitespace().next().unwrap().parse().unwrap_or(0)
    };
    assert!(
        count("# the line of half") * 4 > python.samples("half"),
        "{annotated}"
    );
    assert!(
        count("# the call of half") * 10 < python.samples("half"),
        "{annotated}"
    );

    // Names and lines are stored, and the source can be archived.
    let edited = scratch.sh("oparchive --sources -o archive; echo >>program.py; opannotate -s");
    assert!(
        edited
            .stderr
            .contains("program.py has changed since it was recorded"),
        "{edited:?}"
    );
    scratch.sh("rm program.py");
    assert_eq!(scratch.sh("opreport -lg -i half").stdout, listed);
    let archived = scratch
        .sh("opannotate -s --include-file=program.py archive:archive")
        .stdout;
    assert!(archived.contains("# the line of half"), "{archived}");
}

#[test]
fn functions_pair_across_checkouts() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    scratch.sh(&format!(
        "mkdir base head; cp program.py base; {{ echo; echo; cat program.py; }} >head/program.py
         operf {PYTHON} base/program.py 300 shares
         operf {PYTHON} head/program.py 900 shares"
    ));
    let changes = scratch
        .sh("opreport --changes { session:previous } { }")
        .stdout;
    let rows = Vec::from_iter(
        changes
            .lines()
            .filter(|row| row.split(' ').any(|word| word == "half")),
    );
    assert!(
        matches!(rows[..], [row] if row.contains("slower")),
        "{changes}"
    );
}

#[test]
fn dense_samples_all_get_frames_and_count_as_few_observations() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    scratch.sh(&format!(
        "operf -e TIMER:100000 {PYTHON} program.py 1500 shares"
    ));
    let report = symbols(&scratch, "");
    assert_shares(&report);
    let store = sampledb::SessionStore::directory(scratch.path("oprofile_data"));
    let profile = store.open("current".as_ref()).unwrap().profile;
    assert!(
        profile.books.received * 2 < profile.total(),
        "{:?}",
        profile.books
    );
}

#[test]
fn optop_has_both_views() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    let last_table = |flags| {
        let command = format!("optop --batch --window=600 {flags} {PYTHON} program.py 300 shares");
        SymbolReport::parse(scratch.sh(&command).stdout.rsplit("\n\n").next().unwrap())
    };
    assert!(last_table("").samples("half") > 30);
    assert!(last_table("--native").samples("_PyEval_EvalFrameDefault") > 30);
}

#[test]
fn trampolines_add_no_frames() {
    let Some(scratch) = with_program("python3.13") else {
        return;
    };
    scratch.sh(
        "operf -g sh -c 'echo $$ >pid; exec python3.13 -X perf program.py 400 shares'
         rm /tmp/perf-$(cat pid).map",
    );
    let stacks = Stacks::of(&scratch, "");
    stacks.assert_only_along(
        &["half"],
        &["<module>", "shares", "repeat", "one_round", "half"],
    );
    assert_eq!(stacks.through(&["half", "half"]), 0);
    assert_eq!(
        stacks.count(|stack| stack.iter().any(|name| name.starts_with("py::"))),
        0
    );
}

#[test]
fn an_event_that_is_not_time_keeps_its_own_stacks() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    let told = scratch
        .sh(&format!(
            "operf -e PAGE_FAULTS:1 {PYTHON} program.py 300 shares"
        ))
        .stderr;
    assert!(
        told.contains("without its Python functions: that needs the timer"),
        "{told}"
    );
    assert!(
        symbols(&scratch, "")
            .0
            .iter()
            .all(|(_, row)| !row.contains("program.py"))
    );
}
