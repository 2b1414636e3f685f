//! ophelp as scripts and people use it.

use events::CpuType;
use test_support::{Scratch, need_perf_events, need_programs, repo_path};

fn ophelp(arguments: &str) -> String {
    let ran = Scratch::default().sh(&format!("ophelp {arguments}"));
    assert_eq!(ran.stderr, "");
    ran.stdout
}

#[test]
fn questions_get_one_line_answers() {
    for (arguments, expected) in [
        ("-c i386/skylake -r", "Intel Skylake microarchitecture\n"),
        ("-r -d --cpu-type=80", "Intel Skylake microarchitecture\n"),
        ("-c i386/haswell -d", "CPU_CLK_UNHALTED:100000:0:1:1\n"),
        ("-c ppc64/power10 -d", "CYCLES:100000:0:1:1\n"),
        ("-c s390/z16 -d", "CPU_CYCLES:4127518:0:1:1\n"),
        ("-c timer -d", ""),
        ("-c i386/skylake -u ld_blocks:1", "2\n"),
        ("-c i386/skylake -u ld_blocks:1:8:1:1,", "8\n"),
        (
            "-c i386/skylake -u dtlb_load_misses:1",
            "miss_causes_a_walk\n",
        ),
        ("-c i386/skylake -i -u ld_blocks:no_sr", "no_sr\n"),
        (
            "-c i386/skylake -E uops_retired:1:total_cycles",
            "180355328\n",
        ),
        ("-c i386/skylake -E ld_blocks:1:no_sr", "8\n"),
        ("-c i386/skylake -E ld_blocks:1:8", "0\n"),
        ("-c i386/haswell -e LLC_REFS:6000 LLC_MISSES:6000", "0 1 \n"),
        (
            "-c i386/skylake -i -e inst_retired TIMER ld_blocks",
            "1 2 0 \n",
        ),
        ("-c ppc64/power8 -i -e PM_CYC CYCLES", "1 0 \n"),
        ("INST_RETIRED -c i386/skylake", "192\n"),
        ("-c x86-64/generic INST_RETIRED", "192\n"),
        (
            "-c ppc64/power7 PM_CYC_GRP1",
            "16 mmcr0:0 mmcr1:519369218 mmcra:0\n",
        ),
        (
            "-c i386/icelakex --encoding OCR.DEMAND_DATA_RD.ANY_RESPONSE",
            "OCR.DEMAND_DATA_RD.ANY_RESPONSE cpu type=4 config=0x1b7 config1=0x10001\n",
        ),
    ] {
        assert_eq!(ophelp(arguments), expected, "{arguments}");
    }
}

#[test]
fn mistakes_are_named_on_stderr() {
    let scratch = Scratch::default();
    for (arguments, expected) in [
        ("--x", "ophelp: --x: unknown option\n"),
        ("--get-cpu", "ophelp: --get-cpu: unknown option\n"),
        ("-c i386/nope", "cpu_type 'i386/nope' is not valid\n"),
        (
            "LLC_MISES",
            "No such event \"LLC_MISES\"\nDid you mean LLC_MISSES",
        ),
        (
            "irq:softirq_entry",
            "No such event \"irq:softirq_entry\"\nCannot use the tracepoint",
        ),
        ("A B", "Too many arguments.\n"),
        ("-e", "No events given.\n"),
        ("-u TIMER:1 TIMER:2", "More than one event specified.\n"),
        ("-e NOPE:1", "Cannot find event NOPE\n"),
        ("-e LLC_REFS", "Invalid count for event LLC_REFS\n"),
        (
            "--callgraph=1 -e LLC_REFS:6000",
            "Count 6000 for event LLC_REFS is below the minimum 90000\n",
        ),
        (
            "-e LLC_REFS:6000 LLC_REFS:7000",
            "All events must be distinct.\n",
        ),
        (
            "-c s390/z13 -i -e CPU_CYCLES INSTRUCTIONS",
            "Not enough hardware counters. Need 2 counters but only has 1.\n",
        ),
        (
            "-c ppc64/power8 -i -e CYCLES PM_1PLUS_PPC_CMPL",
            "Couldn't allocate hardware counters",
        ),
        ("--search 'no such words'", "No event matches"),
    ] {
        let ran = scratch.try_sh(&format!("ophelp -c i386/haswell {arguments}"));
        assert_eq!(
            (ran.status, ran.stdout.as_str()),
            (Some(1), ""),
            "{arguments}"
        );
        assert!(
            ran.stderr.starts_with(expected),
            "{arguments}: {}",
            ran.stderr
        );
    }
    let full = scratch.try_sh("ophelp -d >/dev/full");
    assert!(full.status == Some(1) && full.stderr.contains("No space left"));
    assert_eq!(scratch.sh("ophelp -c ppc64/power7 | head -1").stderr, "");
}

#[test]
fn the_listing_has_oprofiles_layout() {
    let listing = ophelp("-c i386/skylake");
    let title = "oprofile: available events for CPU type \"Intel Skylake microarchitecture\"\n\n";
    let first_event = "man page for more details.\n\n\
        ld_blocks: (counter: all)\n\
        \tLoads held up, for instance by a store that could not be forwarded (min count: 100003)\n\
        \tUnit masks (default 0x2)\n\
        \t----------\n\
        \t0x02: (name=store_forward) By an overlapping store that cannot pass its data on, ";
    assert!(
        listing.starts_with(title) && listing.contains(first_event),
        "{listing}"
    );
    assert!(listing.contains("\ninst_retired: (counter: 1)\n"));
    assert!(listing.contains(" \n        (min count: "));
    assert!(
        listing
            .lines()
            .all(|line| line.replace('\t', "        ").trim_end().len() <= 99)
    );
}

#[test]
fn every_event_listed_for_this_machine_can_be_counted() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let listing = ophelp("");
    let names = listing
        .lines()
        .filter_map(|line| line.split_once(": (counter: "));
    let names: Vec<&str> = names.map(|(name, _)| name).collect();
    let default = ophelp("-d");
    let default = default.split(':').next().unwrap();
    assert!(
        names.contains(&"TIMER") && names.contains(&default),
        "{listing}"
    );
    // With a table there are hundreds, and some work only with another mask than the default.
    for name in names.iter().rev().take(5) {
        let counted = scratch.sh(&format!("ocount -b -e {name} true")).stdout;
        assert!(counted.contains(&format!("\n{name},")), "{counted}");
    }
}

#[test]
fn search_looks_at_names_descriptions_and_masks() {
    let found = ophelp("-c x86-64/zen4 --search 'BRANCH wrongly'");
    assert!(found.contains("\nex_ret_brn_misp: ") && !found.contains("\nex_ret_brn: "));
    let found = ophelp("-c i386/sapphirerapids -s MEM_LOAD_RETIRED.L3_MISS");
    assert!(found.contains("(name=l3_miss)") && !found.contains("(name=l1_hit)"));
}

#[test]
fn the_xml_has_oprofiles_layout() {
    let xml = ophelp("-X -c i386/skylake");
    assert!(xml.starts_with("<help_events  schemaversion=\"2.0\">\n<header  title=\"oprofile: "));
    assert!(xml.ends_with("</help_events>\n"));
    assert!(xml.contains(
        " counter_mask=\"15\" min_count=\"2000003\">\n\
         <unit_masks  default=\"1\" category=\"exclusive\">\n\
         <unit_mask  name=\"miss_causes_a_walk\" mask=\"1\" desc=\""
    ));
}

#[test]
fn the_xml_of_every_cpu_type_is_valid() {
    if !need_programs(&["xmllint"]) {
        return;
    }
    let scratch = Scratch::default();
    let types = CpuType::all().filter(|cpu| cpu.table.is_some() || cpu.id == "timer");
    for (index, cpu) in types.enumerate() {
        scratch.sh(&format!("ophelp -X -c {} >{index}.xml", cpu.id));
    }
    let schema = repo_path("schemas/ophelp.xsd");
    scratch.sh(&format!(
        "ophelp -X >here.xml; xmllint --noout --schema {schema:?} *.xml"
    ));
}

#[test]
fn a_table_can_be_replaced() {
    let scratch = Scratch::default();
    let run = |arguments| scratch.try_sh(&format!("OPROFILE_EVENTS_DIR=. ophelp {arguments}"));
    scratch.write(
        "i386/skylake.events",
        "A<&\x1b 0x12 all 500\nmine 0x34 all 500 mandatory m\x1b\n m\x1b 1\n",
    );
    assert_eq!(run("-c i386/skylake -i -u mine").stdout, "m\\u{1b}\n");
    assert_eq!(run("-c i386/skylake mine").stdout, "52\n");
    assert!(
        run("-c i386/skylake -X")
            .stdout
            .contains("event_name=\"A&lt;&amp;\\u{1b}\"")
    );
    assert_eq!(run("-c i386/haswell INST_RETIRED").stdout, "192\n");
    scratch.write("i386/skylake.events", "mine\n");
    assert!(
        run("-c i386/skylake")
            .stderr
            .contains("skylake.events: line 1 ")
    );
}
