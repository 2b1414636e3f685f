//! The HTML page, driven in Chromium and in Firefox by the scripts in `browser/`.

#[expect(dead_code, reason = "the judge of estimates uses the rest")]
#[path = "../../xtask/truth/src/cgroup.rs"]
mod cgroup;
mod orders;

use profile::State;
use test_support::{Scratch, need, need_programs, repo_path};

use crate::comparisons::BOTH;
use crate::fixture::{self, Recording};
use crate::service;
use crate::sessions::*;

/// Writes the page, runs `browser/SCRIPT.js` on it, and returns its size. Any words after the first
/// of `script` are its arguments. Only the commands that the page offers can find the session.
#[track_caller]
pub fn drive(scratch: &Scratch, arguments: &str, script: &str) -> u64 {
    let started = std::time::Instant::now();
    scratch.sh(&format!(
        "opreport --format=html -o report.html {arguments}"
    ));
    let size = scratch.path("report.html").metadata().unwrap().len();
    println!("opreport: {:?}, {size} bytes", started.elapsed());
    let tools = repo_path("tests/views");
    let is_installed = tools.join("node_modules/playwright-core").is_dir();
    if !need_programs(&["node"]) || !need("tests/views/check.sh run", is_installed) {
        return size;
    }
    scratch.sh("mkdir elsewhere; mv oprofile_data elsewhere; rm -rf src");
    for browser in ["chromium", "firefox-esr"] {
        if !need_programs(&[browser]) {
            continue;
        }
        let (mut node, mut words) = (scratch.command("node"), script.split(' '));
        node.arg(tools.join(format!("browser/{}.js", words.next().unwrap())));
        let output = node
            .arg(scratch.path("report.html"))
            .arg(browser)
            .args(words)
            .output()
            .unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{browser}: {complaint}");
        print!("{}", String::from_utf8_lossy(&output.stdout));
    }
    size
}

#[test]
fn tables_sort_search_filter_and_drill_down() {
    drive(&two_events().saved(), "", "tables");
}

#[test]
fn the_flame_graph_zooms_and_searches_by_mouse_and_keys() {
    drive(&office_with_cut_stacks().saved(), "", "flame");
}

#[test]
fn source_and_assembly_have_the_cost_of_each_line() {
    let scratch = Scratch::default();
    let source = std::fs::read_to_string(repo_path("tests/workloads/layers.c")).unwrap();
    let source = source.replace("/* hot */", "/* hot */ // </script><b>");
    scratch.write(
        "src/layers.c",
        format!("\u{feff}{}", source.replace('\n', "\r\n")),
    );
    let program = fixture::Program::layers(&scratch);
    let mut recording = program.recording();
    // One call site three times on a stack.
    let image = program.image(&mut recording);
    let [call, hot] = ["calls leaf", "hot"].map(|word| program.line(image, word));
    recording.add_frames(image, &[call, call, call, hot], 1000);
    recording.save(&scratch);
    scratch.sh("touch -d tomorrow src/layers.c");
    drive(&scratch, "", "listings");
}

#[test]
fn no_sources_leaves_the_costs_of_lines_without_their_text_or_machine_code() {
    let scratch = fixture::layers();
    // The text of each line of source, and of each instruction.
    let texts = |flags: &str| {
        let data = page_data(&scratch, flags);
        let listings = data["listings"][0].as_array().unwrap();
        let source = listings
            .iter()
            .flat_map(|listing| listing["source"].as_array().unwrap());
        let assembly = listings.iter().map(|listing| &listing["assembly"]);
        [Vec::from_iter(source), Vec::from_iter(assembly)].map(|blocks| {
            let lines = blocks
                .iter()
                .flat_map(|block| block["lines"].as_array().unwrap());
            Vec::from_iter(lines.filter_map(|line| Some(line["text"].as_str()?.to_owned())))
        })
    };
    let [source, assembly] = texts("");
    assert!(source.concat().contains("/* hot */") && !assembly.is_empty());
    let [source, assembly] = texts("--no-sources");
    assert!(
        !source.is_empty() && source.concat().is_empty(),
        "{source:?}"
    );
    assert!(assembly.is_empty(), "{assembly:?}");
    let error = fixture::refusal(&scratch, "opreport --xml --details --no-sources");
    fixture::assert_holds(&error, &["--no-sources is only for --format=html"]);
    drive(&scratch, "--no-sources", "no-sources");
}

#[test]
fn names_are_shown_as_typed() {
    drive(&odd_names().saved(), "", "names");
}

#[test]
fn groups_are_the_outermost_frames_and_a_table() {
    let scratch = service::waiting().saved();
    drive(&scratch, "--by=thread time:..1 state:blocked", "groups");
}

#[test]
fn python_functions_come_first_with_the_interpreters_samples() {
    let mut recording = Recording::new();
    let kind = profile::ImageKind::Jit { tgid: 7 };
    let jit = profile::Image::new("7.jo", kind, profile::Identity::Unrecorded);
    let (jit, app) = (recording.profile.add_image(jit), recording.image("python"));
    let [main, eval] = ["main", "eval"].map(|name| recording.frame(app, name));
    let [down, hot] = ["py::down:/a.py", "py::hot:/a.py"].map(|name| recording.frame(jit, name));
    recording
        .add_frames(app, &[main, down, eval, down, eval, hot, eval], 70)
        .add_frames(app, &[main, down, eval], 20)
        .add_frames(app, &[main], 10);
    drive(&recording.saved(), "", "python");
}

#[test]
fn long_names_lose_their_arguments_in_tables() {
    drive(&long_names().saved(), "", "labels");
}

#[test]
fn a_session_of_arcs_says_so_and_shows_its_losses() {
    let mut recording = only_arcs();
    recording.profile.books.received = 100;
    recording.profile.books.lost_by_kernel = 1234;
    drive(&recording.saved(), "", "arcs");
}

#[test]
fn a_comparison_is_side_by_side_by_share_or_amount() {
    drive(&before_and_after(), BOTH, "comparison");
}

#[test]
fn a_replaced_sort_is_all_that_changed_in_a_rebuilt_program() {
    let scratch = Scratch::default();
    for (flags, in_leaf, in_sort) in [("-O1", 200, 800), ("-O0", 206, 0)] {
        let program = fixture::Program::layers(&scratch);
        scratch.sh(&format!("cc -g {flags} -o layers $PWD/src/layers.c"));
        let mut recording = Recording::new();
        let image = program.image(&mut recording);
        let [main, hot] = ["calls middle", "hot"].map(|word| program.line(image, word));
        for (name, frame) in [("main", main), ("leaf", hot)] {
            let (start, size, name) = (frame.offset, 1, name.to_owned());
            let address = profile::LinkAddr(start.0);
            let function = profile::Function {
                start,
                size,
                address,
                name,
            };
            recording.profile.add_function(image, function);
        }
        recording.add_frames(image, &[main, hot], in_leaf);
        let library = recording.image("libsort.so");
        let sort = recording.frame(library, "insertion_sort_by_key");
        recording
            .add_frames(image, &[main, sort], in_sort)
            .save(&scratch);
    }
    drive(&scratch, BOTH, "rebuilt");
}

#[test]
fn a_function_that_grew_through_its_callees_leads_a_comparison() {
    let scratch = Scratch::default();
    for (start, in_callee) in [(0, 40), (1_000_000, 120)] {
        let mut side = Recording::lasting(start, 1000);
        for run in 0..5 {
            side.run = Recording::lasting(start + 2000 * run, 1000).run;
            side.at(0, "app", "/");
            side.add("app", "start main steady", 20_000 + run);
            for callee in 0..16 {
                side.add(
                    "app",
                    &format!("start main grown part{callee}"),
                    in_callee + run,
                );
            }
            let (started, ended) = side.run.unwrap();
            side.profile.runs.extend((run < 4).then(|| profile::Run {
                started,
                ended,
                finished: true,
                host: "oprofile_data".into(),
                ..Default::default()
            }));
        }
        side.save(&scratch);
    }
    drive(&scratch, BOTH, "callees");
}

#[test]
fn two_directories_builds_are_paired() {
    let scratch = Scratch::default();
    Recording::new()
        .add("base/app", "main sort.isra.0", 600)
        .save(&scratch);
    Recording::new()
        .add("head/app", "main sort", 200)
        .save(&scratch);
    let page = scratch.sh(&format!("opreport --format=html {BOTH}")).stdout;
    for once in [
        r#""name":"sort"#,
        r#""name":"main""#,
        r#""kind":"application""#,
    ] {
        assert_eq!(page.matches(once).count(), 1, "{once}");
    }
}

#[test]
fn every_pane_follows_the_timeline_and_the_chosen_names() {
    let mut recording = Recording::lasting(0, 1000);
    (recording.event.name, recording.event.count) = ("WALL_CLOCK".into(), service::MS);
    recording.event.unit = profile::Unit::WallTime;
    for time in (0..1000).step_by(20) {
        let stalled = if (500..700).contains(&time) { 20 } else { 0 };
        for (thread, cgroup, state, stack, count) in [
            (
                "work,er*",
                "/service",
                State::Running,
                "main serve",
                20 - stalled,
            ),
            ("work,er*", "/service", State::Blocked, "main lock", stalled),
            (
                "<b>janitor",
                "/service/helper",
                State::Running,
                "main sweep",
                stalled,
            ),
            (
                "<b>janitor",
                "/service/helper",
                State::Blocked,
                "main nap",
                20 - stalled,
            ),
        ] {
            (recording.at(time, thread, cgroup).in_state(state)).add("app", stack, count);
        }
    }
    drive(&recording.saved(), "", "timeline");
}

#[test]
fn the_address_holds_the_view() {
    drive(&two_events().saved(), "", "address");
}

#[test]
fn the_inverted_graph_leads_from_hot_functions_to_their_callers() {
    drive(&office_with_cut_stacks().saved(), "", "inverted");
}

#[test]
fn choices_never_leave_a_pane_behind() {
    let mut recording = two_events();
    (recording.event.name, recording.event.count) = ("SWITCHES".into(), 1);
    recording.event.unit = profile::Unit::Events;
    recording.add("editor", "main draw", 3);
    drive(&recording.saved(), "", "choices");
}

#[test]
fn the_deepest_recursion_counts_once() {
    drive(
        &recursion(1, profile::MAX_STACK_DEPTH).saved(),
        "",
        "recursion",
    );
}

/// With `--nocapture` it prints the CPU time of each step.
#[test]
fn a_hundred_thousand_stacks_make_few_elements() {
    const FUNCTIONS: usize = 10_000;
    let mut recording = Recording::lasting(0, 20_000);
    let app = recording.image("big");
    let frames: Vec<_> = (0..FUNCTIONS as u64)
        .map(|number| {
            let offset = profile::Offset(16 * number);
            let function = profile::Function {
                start: offset,
                size: 16,
                address: profile::LinkAddr(offset.0),
                name: format!("function_{number}"),
            };
            recording.profile.add_function(app, function);
            profile::Frame { image: app, offset }
        })
        .collect();
    for number in 0..100_000 {
        // Seventeen levels that each branch in two, and two more that no other stack has.
        let shared = (0..17).rev().map(|bit| 2 * bit + (number >> bit) % 2);
        let own = (1..=2).map(|level| 34 + (number * 7 + level * 1999) % (FUNCTIONS - 34));
        let stack: Vec<_> = shared.chain(own).map(|index| frames[index]).collect();
        let (time, thread) = (number as u64 * 7919 % 1000 * 20, number % 100);
        (recording.at(time, &format!("worker-{thread}"), "/")).add_frames(app, &stack, 1);
    }
    assert!(drive(&recording.saved(), "", "large") < 15_000_000);
}
