//! The summary, the symbol list, the call graph,  comparisons and orders.

use analysis::view::{
    CallGraph, Neighbours, Order, ShareChange, SortKey, Summary, SymbolList, differences,
};
use analysis::{NamedCode, Naming, Pairing, PairingRule, SymbolFilter};

use crate::fixture::{OFFICE, locator, merged, named, rows, whole};

#[test]
fn the_summary_divides_each_application_by_image() {
    let selection = whole(OFFICE);
    let summary = Summary::new(&selection, 31.0, false);
    let [editor] = &summary.applications[..] else {
        panic!("only the editor reaches the threshold");
    };
    assert_eq!((editor.counts.get(0), summary.totals.get(0)), (700, 1000));
    let images = editor.images.iter();
    let images = images.map(|(image, counts)| (image.recorded.to_str().unwrap(), counts.get(0)));
    assert_eq!(
        Vec::from_iter(images),
        [("/apps/editor", 500), ("/apps/libz", 200)]
    );
}

#[test]
fn a_library_function_has_a_row_in_each_application_unless_merged() {
    let apart = [("pack", 250), ("pack", 200)];
    for (selection, packs) in [
        (whole(OFFICE), &apart[..]),
        (merged(OFFICE), &[("pack", 450)]),
    ] {
        let code = named(&selection);
        let mut list = SymbolList::new(&code);
        list.sort(&Order::default());
        list.rows.retain(|row| row.function.name() == "pack");
        assert_eq!(rows(&list), packs);
    }
}

#[test]
fn a_symbol_filter_changes_the_total_and_a_threshold_does_not() {
    let selection = whole(OFFICE);
    let naming = Naming {
        filter: SymbolFilter::new(Vec::new(), vec!["pack".into()]),
        ..Naming::default()
    };
    let code = NamedCode::new(&selection, &locator(), &naming);
    let mut list = SymbolList::new(&code);
    list.apply_threshold(10.0);
    assert_eq!(rows(&list), [("main", 100), ("draw", 400)]);
    assert_eq!(list.totals.get(0), 550);
}

#[test]
fn builds_share_a_row_unless_they_are_kept_apart() {
    let selection = whole("a f 1; a g 2; a g build=2 4; a ? 8");
    let unnamed = ("/apps/a", 8);
    let together = [unnamed, ("f", 1), ("g", 6)];
    let apart = [unnamed, ("f", 1), ("g", 2), ("g", 4)];
    for (by_build, expected) in [(false, &together[..]), (true, &apart)] {
        let naming = Naming {
            by_build,
            ..Naming::default()
        };
        let code = NamedCode::new(&selection, &locator(), &naming);
        assert_eq!(rows(&SymbolList::new(&code)), expected);
    }
}

#[test]
fn inclusive_counts_take_a_sample_once_however_deep_its_recursion() {
    let selection = whole("a main f g f g 1; a main f 2; a main g f 4; a cut g 8; a main h 16");
    let code = named(&selection);
    let list = SymbolList::of_groups(&code, &selection.groups, true).remove(0);
    assert_eq!(rows(&list), [("main", 23), ("f", 7), ("g", 13), ("h", 16)]);
    let own = list.rows.iter().map(|row| row.counts.get(0));
    assert_eq!(Vec::from_iter(own), [0, 6, 9, 16]);
}

#[test]
fn inclusive_counts_keep_shared_stacks_in_their_columns_and_applications() {
    let selection = whole("a l:f l:g cpu=0 1; a l:f l:g cpu=1 2; b l:f l:g cpu=1 4; a l:f cpu=1 8");
    let code = named(&selection);
    let list = SymbolList::of_groups(&code, &selection.groups, true).remove(0);
    let counts = (list.rows.iter()).map(|row| [0, 1].map(|column| row.weight().get(column)));
    // f in a, f in b, g in a, g in b.
    assert_eq!(Vec::from_iter(counts), [[1, 10], [0, 4], [1, 2], [0, 4]]);
}

#[test]
fn the_call_graph_counts_each_pair_of_frames() {
    let selection = whole("a main f f f 10; a main g f 3; a main f h 5");
    let code = named(&selection);
    let graph = CallGraph::new(&code, SymbolList::new(&code), 0.0, &Order::default());
    let entries = graph.entries.iter().map(|entry| entry.row.function.name());
    assert_eq!(Vec::from_iter(entries), ["f", "h", "g", "main"]);
    let lines = |neighbours: &Neighbours| {
        let lines = neighbours.lines.iter().map(|line| {
            let own = if line.is_self { " self" } else { "" };
            format!("{}{own} {}", line.function.name(), line.counts.get(0))
        });
        Vec::from_iter(lines)
    };
    assert_eq!(lines(&graph.entries[0].callers), ["g 3", "main 15", "f 20"]);
    assert_eq!(
        lines(&graph.entries[0].callees),
        ["f 20", "f self 13", "h 5"]
    );
}

#[test]
fn a_difference_pairs_functions_by_name_and_compares_shares() {
    let before = whole("a gone 25; a grows 25; a shrinks 50");
    let after = whole("a shrinks build=2 3; a grows build=2 4; a new build=2 1");
    let (before, after) = (named(&before), named(&after));
    let pairing = Pairing::new([&before, &after], PairingRule::OProfile);
    let mut list = differences(
        &pairing,
        pairing.codes.map(|code| vec![SymbolList::new(code)]),
    )
    .remove(0);
    let changes = list.rows.iter().map(|row| row.change.clone().unwrap());
    use ShareChange::{Added, Grew, Removed};
    let expected = [Grew(vec![-0.25]), Grew(vec![1.0]), Added, Removed];
    assert_eq!(Vec::from_iter(changes), expected);
    list.apply_threshold(26.0);
    assert_eq!(rows(&list), [("grows", 4), ("new", 1), ("gone", 25)]);
}

#[test]
fn rows_sort_by_each_key_and_ties_by_the_others() {
    use SortKey::*;
    let selection = whole("b x 2; b a:y 2; a z 1; a c:w 3");
    let code = named(&selection);
    for (keys, reverse, expected) in [
        (vec![], false, "wyxz"),
        (vec![], true, "zxyw"),
        (vec![Image], false, "yzxw"),
        (vec![App], false, "wzyx"),
        (vec![App, Symbol], false, "wzxy"),
        (vec![Symbol], true, "zyxw"),
        (vec![Address], false, "wyxz"),
        (vec![Image, Address], true, "wxzy"),
    ] {
        let mut list = SymbolList::new(&code);
        let order = Order {
            keys,
            reverse,
            ..Order::default()
        };
        list.sort(&order);
        let names = String::from_iter(rows(&list).into_iter().map(|(name, _)| name));
        assert_eq!(names, expected, "{order:?}");
    }
}
