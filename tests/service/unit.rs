//! The unit's commands, in the file system that systemd 232 to 234 would give them.

use test_support::{Scratch, is_root, need, need_perf_events, repo_path};

/// The value that the unit gives `key`, without the `-` that makes a failure harmless.
fn setting(unit: &str, key: &str) -> String {
    let mut values = unit.lines().filter_map(|line| line.strip_prefix(key));
    let value = values.find_map(|rest| rest.strip_prefix('='));
    value.expect(key).trim_start_matches('-').to_owned()
}

/// Those versions ignore `StateDirectory`. They run each command in a new mount namespace, where all
/// is read-only but the `ReadWritePaths` that exist, and with only the unit's capabilities.
#[test]
fn the_service_records_where_systemd_makes_no_state_directory() {
    let scratch = Scratch::default();
    let namespaces = "unshare --mount --pid --fork --mount-proc";
    let probe = scratch.try_sh(&format!("{namespaces} setpriv --bounding-set=-all true"));
    let has_namespaces = is_root() && probe.status == Some(0);
    if !(need_perf_events() && need("root, unshare and setpriv", has_namespaces)) {
        return;
    }
    let unit = std::fs::read_to_string(repo_path("xtask/operf.service")).unwrap();
    let [capabilities, writable, umask, prepare, start] = [
        "CapabilityBoundingSet",
        "ReadWritePaths",
        "UMask",
        "ExecStartPre",
        "ExecStart",
    ]
    .map(|key| setting(&unit, key));
    let capabilities = capabilities.to_lowercase().replace("cap_", ",+");
    let capabilities = capabilities.replace(' ', "");
    scratch.write(
        "sandbox",
        format!(
            "for path in {writable}; do test ! -e $path || mount --bind $path $path; done
             for path in / /var/lib; do mount -o remount,bind,ro $path; done
             umask {umask}; exec setpriv --no-new-privs --bounding-set=-all{capabilities} \"$@\""
        ),
    );
    let start = start.replace("/usr/bin/", "").replace("--system-wide", "");
    scratch.write(
        "boot",
        format!(
            "mount -t tmpfs -o mode=755 none /var/lib; OPERF_FLAGS='--rotate=1m true'
             for _ in first second; do
                 unshare --mount bash -e sandbox {prepare}
                 unshare --mount bash -e sandbox {start} >&2
             done
             stat -c %a /var/lib/operf; ls -d /var/lib/operf/samples/current"
        ),
    );
    let ran = scratch.sh(&format!("{namespaces} bash -e boot"));
    assert_eq!(ran.stdout, "700\n/var/lib/operf/samples/current\n");
}
