//! The interface of libopagent, which programs that were linked long ago rely on.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use object::{Object, ObjectSymbol};
use test_support::{Scratch, need_programs};

use crate::{need_namespaces, with_agents, with_program};

fn exports(scratch: &Scratch, library: &str) -> Vec<String> {
    let table = scratch
        .sh(&format!("readelf --dyn-syms --wide {library}"))
        .stdout;
    let defined = table
        .lines()
        .filter(|row| row.contains(" FUNC ") && !row.contains(" UND "));
    let mut names: Vec<_> = defined
        .map(|row| row.rsplit(' ').next().unwrap().to_owned())
        .collect();
    names.sort();
    names
}

#[test]
fn the_libraries_have_oprofiles_names_and_exports() {
    let scratch = with_agents();
    let functions = [
        "close_agent",
        "major_version",
        "minor_version",
        "open_agent",
        "unload_native_code",
        "write_debug_line_info",
        "write_native_code",
    ];
    let versioned = functions.map(|name| format!("op_{name}@@OPAGENT_1.0"));
    assert_eq!(exports(&scratch, "lib/libopagent.so.1"), versioned);
    let jvmti = exports(&scratch, "lib/libjvmti_oprofile.so");
    assert_eq!(jvmti, ["Agent_OnAttach", "Agent_OnLoad", "Agent_OnUnload"]);
    for (library, soname) in [("libopagent.so", 1), ("libjvmti_oprofile.so", 0)] {
        let dynamic = scratch
            .sh(&format!("readelf --dynamic lib/{library}"))
            .stdout;
        assert!(
            dynamic.contains(&format!("soname: [{library}.{soname}]")),
            "{dynamic}"
        );
    }
}

#[test]
fn calls_from_many_threads_and_handles_all_reach_a_private_dump() {
    let scratch = with_program("agent_calls");
    scratch.sh(
        "cc -o linked_statically -I\"$WORKLOADS/../../crates/opagent/include\" \
         \"$WORKLOADS/agent_calls.c\" lib/libopagent.a -pthread -ldl",
    );
    for program in ["./agent_calls", "./linked_statically"] {
        let ran = scratch.sh(program);
        assert_eq!(ran.stderr, "");
        let dump = symbols::jit::LeftDump::find(ran.stdout.trim().parse().unwrap());
        let path = dump.unwrap().unwrap().path;
        let file = File::open(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);

        let conversion = symbols::jit::convert(file, 0..=u64::MAX);
        assert!(conversion.damage.is_none());
        let object = conversion.object.unwrap();
        let object = object::File::parse(&*object).unwrap();
        let is_written = |symbol: &object::Symbol| symbol.name().unwrap().starts_with("written_");
        assert_eq!(object.symbols().filter(is_written).count(), 2000);
    }
}

#[test]
fn a_program_with_the_library_runs_under_valgrind() {
    if need_programs(&["valgrind"]) {
        let ran = with_program("agent_calls")
            .sh("valgrind --quiet --error-exitcode=9 ./agent_calls >pid
             rm /tmp/.oprofile/jitdump/$(cat pid).dump");
        assert_eq!(ran.stderr, "");
    }
}

/// Runs `script` with a `/tmp` of its own. `as USER COMMAND` changes the user.
fn in_private_tmp(program: &str, script: &str) -> String {
    let scratch = with_program(program);
    let prelude = "chmod 755 .; mount -t tmpfs tmpfs /tmp
        as() { setpriv --reuid=$1 --regid=$1 --clear-groups \"${@:2}\"; }";
    scratch.write("script", format!("{prelude}\n{script}"));
    scratch.sh("unshare --mount bash -e script").stdout
}

#[test]
fn a_child_can_write_whenever_it_was_forked_and_no_file_of_the_program_is_written() {
    if need_namespaces() {
        assert_eq!(
            in_private_tmp("agent_forks", "./agent_forks; wc -c <data"),
            "0\n"
        );
    }
}

#[test]
fn the_first_user_does_not_shut_out_the_others() {
    if !need_namespaces() {
        return;
    }
    let script = "umask 077
        for user in 1001 1002; do stat -c %u /tmp/.oprofile/jitdump/$(as $user ./agent_calls).dump; done
        chmod 755 /tmp/.oprofile/jitdump
        stat -c %u /tmp/.oprofile-$(as 1003 ./agent_calls).dump";
    assert_eq!(in_private_tmp("agent_calls", script), "1001\n1002\n1003\n");
}

#[test]
fn the_agent_writes_through_no_link() {
    if !need_namespaces() {
        return;
    }
    let script = "mkdir /tmp/elsewhere; ln -s elsewhere /tmp/.oprofile; echo kept > /tmp/file
        bash -c 'ln -s file /tmp/.oprofile-$$.dump; exec env ./agent_calls' > pid
        ls -A /tmp/elsewhere; cat /tmp/file; stat -c %F /tmp/.oprofile-$(cat pid).dump";
    assert_eq!(
        in_private_tmp("agent_calls", script),
        "kept\nregular file\n"
    );
}

#[test]
fn a_dump_that_cannot_be_made_leaves_the_cause_in_errno() {
    if !need_namespaces() {
        return;
    }
    let script = "mount -o remount,ro /tmp; ! ./agent_calls 2>&1";
    assert_eq!(
        in_private_tmp("agent_calls", script),
        "op_open_agent: Read-only file system\n"
    );
}
