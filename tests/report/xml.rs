//! `opreport --xml`, read by xmllint.

use test_support::{Scratch, need_programs, repo_path};

use crate::columns::{threads, two_events};
use crate::fixture::{Recording, layers};

/// Checks the report against the schema, and evaluates `xpath` on it.
#[track_caller]
pub fn query(scratch: &Scratch, flags: &str, xpath: &str) -> String {
    let schema = repo_path("schemas/opreport.xsd");
    let script = format!(
        "opreport -X {flags} -o report.xml
         xmllint --noout --schema '{}' report.xml
         xmllint --xpath 'string({xpath})' report.xml",
        schema.display()
    );
    scratch.sh(&script).stdout.trim().to_owned()
}

#[test]
fn the_layout_is_oprofiles() {
    let scratch = Recording::new().add("app", "leaf", 700).saved();
    let expected = r#"<?xml version="1.0" ?>
<profile  schemaversion="3.1" cputype="x86-64"
 processor="test"
 mhz="2000.00"
 title="opreport --format=xml ">
<options />
<setup>
<eventsetup  id="0" eventname="TIMER" unitmask="0" setupcount="100000"/>
</setup>

<binary  name="/apps/app">
<count>
700</count>
<symbol  idref="0">
<count>
700</count>
</symbol>
</binary>
<symboltable>
<symboldata  id="0"  name="leaf"  startingaddr="00400100"/>
</symboltable>
</profile>
"#;
    assert_eq!(scratch.sh("opreport --format=xml").stdout, expected);
}

#[test]
fn modules_call_graphs_and_details() {
    if !need_programs(&["xmllint"]) {
        return;
    }
    let office = Recording::office().saved();
    assert_eq!(
        query(
            &office,
            "",
            r#"//binary[@name="/apps/mailer"]/module/count"#
        ),
        "250"
    );
    assert_eq!(
        query(
            &office,
            "-c",
            "sum(//binary/module/symbol/callers//symbol/count)"
        ),
        "450"
    );
    assert_eq!(query(&office, "-c -i send", "count(//symboldata)"), "3");
    assert_eq!(query(&office, "-l -i nothing", "count(//symboldata)"), "0");
    let layers = layers();
    assert_eq!(
        query(&layers, "-dg", r#"//detaildata[@line="10"]/count"#),
        "600"
    );
    assert_eq!(query(&layers, "-d", "count(//bytes)"), "2");
}

#[test]
fn any_mix_of_axes() {
    if !need_programs(&["xmllint"]) {
        return;
    }
    let scratch = threads().saved();
    let on_cpu_1 = r#"//thread[@tid="11"]/count[@class=//class[@cpu="1"]/@name]"#;
    assert_eq!(query(&scratch, "-d", on_cpu_1), "30");
    assert_eq!(
        query(
            &scratch,
            "-c -m tid,cpu",
            r#"//process[@pid="10"]/thread[@tid="all"]/count"#
        ),
        "51"
    );
    assert_eq!(query(&scratch, "-m all", "//binary/count"), "451");

    let mut recording = two_events();
    recording.event.count = 2;
    let scratch = recording.add("toucher", "touch", 3).saved();
    let of_count_2 =
        r#"//binary/count[@class=//class[@event=//eventsetup[@setupcount="2"]/@id]/@name]"#;
    assert_eq!(query(&scratch, "", of_count_2), "3");
}
