//! `--split-unnamed`.

use test_support::Scratch;

use crate::fixture::{Program, assert_holds, rows};

/// A session of `layers`, which was then stripped, and what `main`, `middle` and `leaf` are called.
fn stripped(scratch: &Scratch) -> [String; 3] {
    Program::layers(scratch).recording().save(scratch);
    let names = ["main", "middle", "leaf"].map(|name| {
        let script = format!("nm layers | sed -n 's/^0*\\(.*\\) . {name}$/[layers+0x\\1]/p'");
        scratch.sh(&script).stdout.trim().to_owned()
    });
    scratch.sh("strip layers");
    names
}

#[test]
fn stripped_functions_get_rows_arcs_and_assembly() {
    let scratch = Scratch::default();
    let [main, middle, leaf] = stripped(&scratch);
    assert_eq!(rows(&scratch, "opreport -ln").len(), 1);
    let split = rows(&scratch, "opreport -n --split-unnamed");
    assert!(
        split[0].starts_with("700 ") && split[0].ends_with(&leaf),
        "{split:?}"
    );
    let folded = rows(&scratch, "opreport --split-unnamed --format=folded");
    assert!(
        folded.contains(&format!("layers;{main};{middle};{leaf} 700")),
        "{folded:?}"
    );

    // Naming such a function is enough.
    let arcs = rows(&scratch, &format!("opreport -cn -i '{middle}'")).join("\n");
    assert_holds(&arcs, &[&main, &leaf]);
    let assembly = scratch.sh(&format!("opannotate -a -i '{leaf}'")).stdout;
    assert_holds(&assembly, &[&format!("<{leaf}>:"), "total:    700 100.000"]);
    assert_holds(&scratch.sh("opreport --format=html").stdout, &[&leaf]);
}

#[test]
fn addresses_of_different_builds_are_not_compared() {
    let scratch = Scratch::default();
    stripped(&scratch);
    stripped(&scratch);
    let compare = "opreport -n --split-unnamed { session:previous } { }";
    assert!(rows(&scratch, compare).len() > 1);
    scratch.sh("echo 'int other(void) { return 1; }' >>src/layers.c");
    stripped(&scratch);
    let compared = rows(&scratch, compare);
    assert!(
        compared.len() == 1 && compared[0].starts_with("1000 "),
        "{compared:?}"
    );
}
