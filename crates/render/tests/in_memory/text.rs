//! The text reports, in which every space counts.

use analysis::Dimension;
use analysis::view::{CallGraph, Order, Summary, SymbolList};
use oprofile_render::text;
use oprofile_render::text::Style;

use crate::fixture::{named, printed, whole};

fn symbols(profile: &str, style: Style) -> String {
    let selection = whole(profile);
    let code = named(&selection);
    let mut list = SymbolList::new(&code);
    if style.address {
        list.add_details(&code);
    }
    printed(|out| text::symbols(out, &[list], selection.columns.len(), &style))
}

#[test]
fn names_of_images_and_applications_appear_when_they_are_needed() {
    let style = Style {
        titles: true,
        ..Style::default()
    };
    assert_eq!(
        symbols("a f 1; a g 2", style),
        "samples  %        symbol name\n1        33.3333  f\n2        66.6667  g\n"
    );
    assert_eq!(
        symbols("a f 1; b l:g 39", style),
        "samples  %        image name               app name                 symbol name\n\
         1         2.5000  a                        a                        f\n\
         39       97.5000  l                        b                        g\n"
    );
}

#[test]
fn extreme_numbers_stay_apart_from_the_next_field() {
    assert_eq!(
        symbols("a f 1; a g 9999999999", Style::default()),
        "1        1.0e-08  f\n9999999999 100.000  g\n"
    );
    assert_eq!(
        symbols("a f cpu=0 1; a g cpu=1 1", Style::default()),
        "1        100.000  0              0  f\n0              0  1        100.000  g\n"
    );
}

#[test]
fn details_are_relative_to_their_function_and_restart_the_running_sums() {
    let style = Style {
        address: true,
        accumulated: true,
        ..Style::default()
    };
    let expected = [
        "00400100 1        1             25.0000  25.0000    f",
        "  00400108 1        1             100.000  100.000",
        "00400200 3        4             75.0000  100.000    g",
        "  00400208 3        3             100.000  100.000",
    ];
    assert_eq!(
        Vec::from_iter(symbols("a f 1; a g 3", style).lines()),
        expected
    );
}

#[test]
fn a_call_graph_has_callers_above_and_callees_below() {
    let selection = whole("a main f 3; a main 1");
    let code = named(&selection);
    let graph = CallGraph::new(&code, SymbolList::new(&code), 0.0, &Order::default());
    let text = printed(|out| text::call_graphs(out, &[graph], 1, &Style::default()));
    let entries = [
        "",
        "  3        100.000  main\n3        75.0000  f\n  3        100.000  f [self]\n",
        "1        25.0000  main\n  3        75.0000  f\n  1        25.0000  main [self]\n",
        "",
    ];
    assert_eq!(text, entries.join(&("-".repeat(79) + "\n")));
}

#[test]
fn the_summary_indents_the_images_of_an_application() {
    let selection = whole("a f 3; a l:g 1; b h 4");
    let summary = Summary::new(&selection, 0.0, false);
    let (columns, style) = (&selection.columns, Style::default());
    assert_eq!(
        printed(|out| text::summary(out, &summary, columns, Dimension::Event, &style)),
        "        4 50.0000 a\n\t        3 75.0000 a\n\t        1 25.0000 l\n        4 50.0000 b\n"
    );
}

#[test]
fn the_header_names_the_event_and_each_column() {
    let selection = whole("a f mask=2 cpu=0 1; a f mask=2 cpu=3 1");
    let event = "Counted TIMER events (No description) with a unit mask of 0x02 (No description) \
                 count 1000";
    assert_eq!(
        text::header_lines(&selection.columns, Dimension::Cpu)[1..],
        [event, "Samples on CPU 0", "Samples on CPU 3"]
    );
}
