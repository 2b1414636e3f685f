//! The commands in the README and on the tasks page work as they are written.

mod links;

use test_support::{
    Scratch, SymbolReport, is_root, need, need_perf_events, need_programs, repo_path,
};

/// The `sh` blocks of a page.
fn examples(page: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repo_path(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1);
    blocks
        .map(|block| block.split_once("```").unwrap().0.to_owned())
        .collect()
}

#[test]
fn the_readme_makes_a_page() {
    if !need_perf_events() {
        return;
    }
    let [_install, tests, page] = examples("README.md").try_into().unwrap();
    let ci = std::fs::read_to_string(repo_path(".ci/run")).unwrap();
    assert!(
        ci.lines().any(|line| line.trim() == tests.trim()),
        "CI must run the README's test command"
    );
    let scratch = Scratch::default();
    scratch.sh(&page);
    assert!(scratch.read("report.html").contains("libc.so"));
}

#[test]
#[ignore = "makes a release build; .ci/run runs it"]
fn the_readme_installs_and_profiles() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    // The README's reader is in the checkout, where this test must leave no profile.
    let line = examples("README.md")[0].replace("--path .", "--path \"$WORKLOADS/../..\"");
    let ran = scratch.sh(&format!(
        "export CARGO_INSTALL_ROOT=$PWD PATH=$PWD/bin:$PATH\n{line}test -x bin/operf"
    ));
    assert!(SymbolReport::parse(&ran.stdout).total() > 0, "{ran:?}");
}

#[test]
fn the_recipe_for_ci_fails_only_a_change_that_is_slower() {
    if !(need_perf_events() && need_programs(&["git", "make"])) {
        return;
    }
    let scratch = Scratch::default();
    let bench = |ms: u32| {
        let work = format!("KEEP void work(void) {{ burn_until({ms}000000); }}");
        format!("#include \"burn.h\"\n{work}\nint main(void) {{ work(); return 0; }}\n")
    };
    scratch.write("Makefile", "CFLAGS = -O1 -I$(WORKLOADS)\nbench:\n");
    scratch.write("bench.c", bench(40));
    scratch.sh(
        "git init -q; git add .; git -c user.name=CI -c user.email=ci@localhost commit -qm Base",
    );
    let recipe = format!("BASE=HEAD\n{}", examples("docs/changes.md").pop().unwrap());
    for (ms, status) in [(40, 0), (80, 3)] {
        scratch.write("bench.c", bench(ms));
        let ran = scratch.try_sh(&format!("rm -rf base runs\n{recipe}"));
        assert_eq!(ran.status, Some(status), "{ran:?}");
        assert_eq!(ran.stderr.contains("work grew by at least"), status == 3);
    }
}

#[test]
fn every_task_works() {
    if !(need_perf_events() && need("root", is_root()) && need_programs(&["make", "node", "perf"]))
    {
        return;
    }
    let scratch = Scratch::default();
    scratch.write("app.c", "#include \"burn.h\"\nKEEP void hot_spot(void) { burn_until(300000000); }\nint main(void) { hot_spot(); return 0; }\n");
    scratch.write("Makefile", "CFLAGS = -O1 -g -I$(WORKLOADS)\napp:\n");
    scratch.write("app.js", "function hot_spot() { let s = 0; for (let i = 0; i < 3e8; i++) s ^= i; return s; }\nhot_spot();\n");
    scratch.sh("make; cc -O2 -pthread -Dhalf=hot_spot -o server \"$WORKLOADS/spin.c\"");
    let server = scratch.start("./server 6000000");
    let setting = format!(
        "pid={}; export OPCONTROL_STATE_DIR=$PWD; ssh() {{ shift; \"$@\"; }}
        trap 'kill $(jobs -p) 2>/dev/null || true; [ ! -e daemon ] || opcontrol --shutdown' EXIT",
        server.0.id()
    );
    let tasks = examples("docs/tasks.md");
    assert!(tasks.len() >= 10);
    for task in tasks {
        let shown = scratch.sh(&format!("{setting}\n{task}")).stdout;
        let expected = if task.contains("PAGE_FAULTS") {
            "Counted PAGE_FAULTS"
        } else {
            "hot_spot"
        };
        assert!(shown.contains(expected), "{task}\n{shown}");
    }
}
