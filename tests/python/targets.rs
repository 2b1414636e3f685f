//! Python's frames for each kind of target, user and recording.

use std::path::{Path, PathBuf};

use test_support::{Scratch, is_root, need, need_programs, repo_path, wait_until};

use crate::stacks::Stacks;
use crate::{PYTHON, SHARES, assert_shares, assert_shares_in_part, symbols, with_program};

const AS_USER: &str = "setpriv --reuid=4242 --regid=4242 --clear-groups";

/// Records with `flags` until the process with the id in the file `pid` has used 2 s of CPU time.
fn record_running(scratch: &Scratch, flags: &str) {
    wait_until("Python runs", || {
        scratch.path("pid").exists() && scratch.read("pid").ends_with('\n')
    });
    scratch.sh(&format!(
        "used() {{ awk '{{ print $14 + $15 }}' /proc/$(cat pid)/stat; }}
         : >out; operf {flags} >out & recorder=$!
         until grep -q . out; do kill -0 $recorder; sleep 0.05; done
         enough=$(($(used) + 200))
         until [ $(used) -ge $enough ]; do sleep 0.05; done
         kill -INT $recorder; wait $recorder"
    ));
}

#[test]
fn a_running_interpreter_is_read() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    let python = scratch.start(&format!("{PYTHON} program.py 600000 shares"));
    scratch.write("pid", format!("{}\n", python.0.id()));
    record_running(&scratch, "--pid $(cat pid)");
    assert_shares(&symbols(&scratch, ""));
}

struct Cgroup(PathBuf);

impl Cgroup {
    /// A new group below ours, by which the kernel can filter events.
    fn make(scratch: &Scratch) -> Option<Self> {
        let ours = std::fs::read_to_string("/proc/self/cgroup").ok()?;
        let hierarchies = [
            ("-t cgroup -O perf_event", ":perf_event:/"),
            ("-t cgroup2", "0::/"),
        ];
        hierarchies.into_iter().find_map(|(mount, line)| {
            let top = scratch
                .try_sh(&format!("findmnt -nfo TARGET {mount}"))
                .stdout;
            let parent = ours.lines().find_map(|text| text.split_once(line))?.1;
            let directory = Path::new(top.lines().next()?)
                .join(parent)
                .join(scratch.dir().file_name()?);
            std::fs::create_dir(&directory)
                .ok()
                .map(|()| Self(directory))
        })
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = self.0.join("cgroup.procs").exists().then(|| {
            wait_until("the cgroup is empty", || {
                std::fs::remove_dir(&self.0).is_ok()
            });
        });
    }
}

#[test]
fn an_interpreter_in_a_container_is_read() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    let cgroup =
        Cgroup::make(&scratch).filter(|_| scratch.try_sh("unshare -mpf true").status == Some(0));
    if !need("the right to make cgroups and namespaces", cgroup.is_some()) {
        return;
    }
    let directory = cgroup.as_ref().unwrap().0.display();
    // Only the container has the program and the interpreter at their paths, and it has other ids.
    scratch.write(
        "enter",
        format!(
            "set -e; mkdir inside; mount -t tmpfs none inside; cp program.py {PYTHON} inside
             read -r pid _ </proc/self/stat; echo 0 >'{directory}/cgroup.procs'; echo $pid >pid
             exec inside/python3 $PWD/inside/program.py 600000 shares"
        ),
    );
    let _container = scratch.start("unshare --mount --pid --kill-child sh enter");
    record_running(&scratch, &format!("-g --cgroup '{directory}'"));
    assert_shares(&symbols(&scratch, ""));
    Stacks::of(&scratch, "").assert_only_along(&["half"], &["<module>", "shares", "half"]);
    let annotated = scratch.sh("opannotate -s --include-file=program.py");
    assert!(
        annotated.stdout.contains("# the line of half"),
        "{annotated:?}"
    );
}

#[test]
fn an_ordinary_user_gets_true_stacks() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    if !need("root", is_root()) || !need_programs(&["setpriv"]) {
        return;
    }
    scratch.sh(&format!(
        "cp $(type -p operf) .; chmod 755 . operf; chown -R 4242 .
         {AS_USER} ./operf --exit-status -g {PYTHON} program.py 1000 chains"
    ));
    let stacks = Stacks::of(&scratch, "");
    stacks.assert_chains_can_exist();
    assert!(
        stacks.through(&["all_chains"]) * 3 > stacks.count(|_| true),
        "{stacks:?}"
    );
}

#[test]
fn identical_short_threads_have_their_frames_in_their_shares() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    scratch.sh(&format!("operf -g {PYTHON} program.py 4000 short_threads"));
    let stacks = Stacks::of(&scratch, "");
    stacks.assert_only_along(&["half"], &["start_thread", "short_round", "half"]);
    // Starting and ending the threads takes about half of the time.
    assert_shares_in_part(&symbols(&scratch, ""), 3);
}

#[test]
fn a_short_thread_shows_only_the_function_that_it_ran() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    for flag in ["-g", "--wall-clock"] {
        scratch.sh(&format!(
            "operf {flag} {PYTHON} program.py 700 named_threads"
        ));
        for (thread, _) in SHARES {
            let stacks = Stacks::of(&scratch, &format!("thread:{thread}"));
            for (function, _) in SHARES {
                let is_shown = stacks.through(&[function]) > 0;
                assert_eq!(is_shown, function == thread, "{flag}, {thread}: {stacks:?}");
            }
        }
    }
}

#[test]
fn an_embedded_interpreter_is_read() {
    let Some(scratch) = with_program("python3.12") else {
        return;
    };
    let source = repo_path("tests/python/embed.c");
    scratch.sh(&format!(
        "home=$(python3.12 -c 'import sys; print(sys.base_prefix)')
         cc -o server '{}' -I$home/include/python3.12 -L$home/lib -Wl,-rpath,$home/lib -lpython3.12
         PYTHONHOME=$home operf --exit-status -g ./server program.py 300 shares",
        source.display()
    ));
    let path = [
        "__libc_start_main",
        "<module>",
        "shares",
        "one_round",
        "half",
    ];
    Stacks::of(&scratch, "").assert_only_along(&["half"], &path);
}

#[test]
fn rotated_sessions_have_the_frames() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    scratch.sh(&format!(
        "operf --rotate=1s -g -e TIMER:1000000 {PYTHON} program.py 2000 shares"
    ));
    assert_shares(&symbols(&scratch, "time:-1h.."));
}

#[test]
fn a_wall_clock_profile_has_the_frames_of_work_and_of_waits() {
    let Some(scratch) = with_program(PYTHON) else {
        return;
    };
    let parts = "shares shares nap waits";
    scratch.sh(&format!(
        "operf --wall-clock {PYTHON} program.py 1000 {parts}"
    ));
    assert_shares(&symbols(&scratch, "state:running"));
    let blocked = Stacks::of(&scratch, "state:blocked");
    assert!(blocked.through(&["<module>", "nap"]) > 900, "{blocked:?}");

    let [short, long] =
        ["short_wait", "long_wait"].map(|name| blocked.through(&["waits", name]) as f64);
    let share = short / (short + long);
    assert!(
        short + long > 300.0 && (0.15..0.35).contains(&share),
        "{blocked:?}"
    );
}

/// Before 3.7, no exported variable leads to the threads while none of them has the GIL.
#[test]
fn an_old_interpreter_that_only_waits_is_read() {
    for python in ["python2.7", "python3.6"] {
        let Some(scratch) = with_program(python) else {
            return;
        };
        scratch.sh(&format!("operf --wall-clock {python} program.py 1000 nap"));
        let blocked = Stacks::of(&scratch, "state:blocked");
        assert!(blocked.through(&["<module>", "nap"]) > 900, "{blocked:?}");
    }
}
