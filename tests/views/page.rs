//! The HTML page, driven in Chromium by the scripts in `browser/`.

use test_support::{Scratch, need, need_programs, repo_path};

use crate::comparisons::BOTH;
use crate::fixture::{self, Recording};
use crate::service;
use crate::sessions::*;

/// Writes the page and runs `browser/SCRIPT.js` on it, with nothing else of the session left.
#[track_caller]
fn drive(scratch: &Scratch, arguments: &str, script: &str) {
    let started = std::time::Instant::now();
    scratch.sh(&format!(
        "opreport --format=html -o report.html {arguments}"
    ));
    let size = scratch.path("report.html").metadata().unwrap().len();
    println!("opreport: {:?}, {size} bytes", started.elapsed());
    let tools = repo_path("tests/views");
    let is_installed = tools.join("node_modules/playwright-core").is_dir();
    if !need_programs(&["node", "chromium"]) || !need("tests/views/check.sh run", is_installed) {
        return;
    }
    scratch.sh("rm -rf oprofile_data src");
    let mut node = scratch.command("node");
    node.arg(tools.join(format!("browser/{script}.js")));
    let output = node.arg(scratch.path("report.html")).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    print!("{}", String::from_utf8_lossy(&output.stdout));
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
    let [down, hot] = ["py::down", "py::hot"].map(|name| recording.frame(jit, name));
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
    let mut recording = Recording::new();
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
        recording.add_frames(app, &stack, 1);
    }
    drive(&recording.saved(), "", "large");
}
