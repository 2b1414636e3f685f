//! The XML report.

use analysis::view::{CallGraph, Order, SymbolList};
use oprofile_render::xml;
use oprofile_render::xml::XmlOptions;

use crate::fixture::{named, printed, whole};

/// The report on one line, with single spaces and single quotes.
fn report(profile: &str, call_graph: bool) -> String {
    let selection = whole(profile);
    let (code, columns, options) = (named(&selection), &selection.columns, XmlOptions::default());
    let list = SymbolList::new(&code);
    let text = if call_graph {
        let graph = CallGraph::new(&code, list, 0.0, &Order::default());
        printed(|out| xml::call_graphs(out, &[graph], columns, &options))
    } else {
        printed(|out| xml::symbols(out, &[list], columns, &options))
    };
    text.replace('\n', "").replace("  ", " ").replace('"', "'")
}

#[track_caller]
fn assert_holds(report: &str, part: &str) {
    assert!(report.contains(part), "no {part} in {report}");
}

#[test]
fn libraries_are_modules_of_their_application() {
    assert_holds(
        &report("a f<&> 3; a l:g 4", false),
        "<binary name='/apps/a'><count>3</count><symbol idref='0'><count>3</count></symbol>\
         <module name='/apps/l'><count>4</count><symbol idref='1'><count>4</count></symbol>\
         </module></binary><symboltable>\
         <symboldata id='0' name='f&lt;&amp;&gt;' startingaddr='00400100'/>\
         <symboldata id='1' name='g' startingaddr='00400100'/></symboltable></profile>",
    );
}

#[test]
fn cpus_are_classes_of_counts() {
    let report = report("a f cpu=0 1; a f cpu=2 5", false);
    assert_holds(&report, "separatedcpus='3'");
    assert_holds(
        &report,
        "<class name='c0' cpu='0'/><class name='c1' cpu='2'/>",
    );
    assert_holds(
        &report,
        "<symbol idref='0'><count class='c0'>1</count><count class='c1'>5</count></symbol>",
    );
}

#[test]
fn each_thread_has_only_its_own_counts() {
    let report = report("a f tgid=5 tid=5 1; a f tgid=5 tid=6 2", false);
    assert_holds(&report, "<process pid='5' name='/apps/a'>");
    assert_holds(
        &report,
        "<thread tid='6'><count>2</count><module name='/apps/a'><count>2</count>\
         <symbol idref='0'><count>2</count></symbol></module></thread></process>",
    );
}

#[test]
fn a_call_graph_nests_callers_and_callees_in_each_symbol() {
    assert_holds(
        &report("a main f 3", true),
        "<symbol idref='0'><callers><symbol idref='1'><count>3</count></symbol></callers>\
         <callees><symbol idref='0' self='true'><count>3</count></symbol></callees>\
         <count>3</count></symbol>",
    );
}
