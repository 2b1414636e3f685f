//! Debug information that is packed, apart from its binary, or on a server.

use test_support::{Scratch, SymbolReport, need, need_perf_events, need_programs};

use crate::{CC, OPERF, assert_lines, assert_spin, report};

/// Builds a stripped `spin` and `elsewhere/spin.debug`, and profiles it.
fn profile_stripped(scratch: &Scratch) {
    scratch.sh(&format!(
        "mkdir elsewhere; {CC} -o spin; objcopy --only-keep-debug spin elsewhere/spin.debug
         strip spin; {OPERF} ./spin 200"
    ));
    assert_eq!(report(scratch, "").samples("half"), 0);
}

#[test]
fn compressed_split_and_shared_dwarf() {
    if !need_perf_events() {
        return;
    }
    if !need_programs(&["dwz"]) {
        return;
    }
    for build in [
        "-gdwarf-2 -gz -o spin",
        "-gdwarf-5 -o spin; objcopy --compress-debug-sections=zstd spin",
        "-gdwarf-4 -gsplit-dwarf -o spin",
        "-o spin; cp spin twin; dwz -m common spin twin; mkdir .debug
         objcopy --only-keep-debug spin spin.debug; objcopy -S --add-gnu-debuglink=spin.debug spin",
    ] {
        let scratch = Scratch::default();
        scratch.sh(&format!("{CC} {build}; {OPERF} ./spin 150"));
        assert_spin(&report(&scratch, ""));
        assert_lines(&scratch, "");
        let inlined = report(&scratch, "--inline");
        assert!(
            inlined.samples("burn") * 2 > inlined.total(),
            "{build}: {inlined:#?}"
        );
    }
}

#[test]
fn a_debug_file_installed_later_names_a_binary_that_is_gone() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    profile_stripped(&scratch);
    scratch.sh(
        r"entry=root/usr/lib/debug/.build-id/$(readelf -n spin | sed -n 's|.*Build ID: \(..\)|\1/|p')
          mkdir -p $(dirname $entry); mv elsewhere/spin.debug $entry.debug; rm spin",
    );
    assert_spin(&report(&scratch, "--root root"));
    assert_lines(&scratch, "--root root");
}

#[test]
fn only_a_terminal_is_told_what_to_install() {
    if !need_perf_events() {
        return;
    }
    if need_programs(&["script"]) {
        let scratch = Scratch::default();
        profile_stripped(&scratch);
        let id = scratch
            .sh("readelf -n spin | sed -n 's/.*Build ID: //p'")
            .stdout;
        let hint = format!("Install its debug file (build-id {})", id.trim());
        assert!(
            scratch
                .sh("script -qec 'opreport -l' /dev/null")
                .stdout
                .contains(&hint)
        );
        assert!(!scratch.sh("opreport -l 2>&1").stdout.contains("Install"));
    }
}

/// The server cannot be told an address, so it and its clients get a network that has only a
/// loopback. It ends with the script, whose pid namespace it is in.
const WITH_A_SERVER: &str = r"
    ip link set lo up
    DEBUGINFOD_URLS= debuginfod -d :memory: -p 8002 -F elsewhere >server.log 2>&1 &
    export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1
    id=$(readelf -n spin | sed -n 's/.*Build ID: //p')
    for try in $(seq 1200); do
        DEBUGINFOD_CACHE_PATH=$PWD/probe$try debuginfod-find debuginfo $id && break
        sleep 0.1
    done
    export DEBUGINFOD_CACHE_PATH=$PWD/cache
    opreport -lg >unasked
    test ! -e cache
    opreport -l --debuginfod >asked
    opannotate -s --debuginfod >annotated
    oparchive --debuginfod -o archive
    DEBUGINFOD_URLS= DEBUGINFOD_CACHE_PATH=$PWD/empty opreport -l --debuginfod 2>no-server
";

#[test]
fn debuginfod_is_asked_only_with_the_flag() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let unshare = "unshare --map-root-user --net --pid --kill-child";
    let can_unshare = || scratch.try_sh(&format!("{unshare} true")).status == Some(0);
    if !need_programs(&["debuginfod", "debuginfod-find", "ip"])
        || !need("a network namespace", can_unshare())
    {
        return;
    }
    profile_stripped(&scratch);
    scratch.write("script", WITH_A_SERVER);
    scratch.sh(&format!("{unshare} bash -e script"));
    assert_eq!(
        SymbolReport::parse(&scratch.read("unasked")).samples("half"),
        0
    );
    assert_spin(&SymbolReport::parse(&scratch.read("asked")));
    assert!(
        scratch
            .read("annotated")
            .contains("for (volatile long step")
    );
    assert_lines(&scratch, "archive:archive");
    assert!(
        scratch
            .read("no-server")
            .contains("DEBUGINFOD_URLS names no server")
    );
}
