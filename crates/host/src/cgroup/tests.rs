use tempfile::TempDir;

use super::*;

const VERSION_1: &str = "3:memory:/\n2:perf_event:/\n1:name=systemd:/\n";

/// Cgroup file systems made of plain directories.
struct Host(TempDir, Vec<Mount>);

impl Host {
    /// Each of `groups` is a directory, with the text of its `cgroup.procs`.
    fn new(memberships: &str, root: &str, groups: &[(&str, &str)]) -> Self {
        let top = TempDir::new().unwrap();
        for (group, members) in groups {
            let directory = top.path().join(group);
            std::fs::create_dir_all(&directory).unwrap();
            std::fs::write(directory.join("cgroup.procs"), members).unwrap();
        }
        let mounts = [
            ("memory", "cgroup none rw,memory"),
            ("perf", "cgroup cgroup rw,perf_event"),
            ("systemd", "cgroup cgroup rw,xattr,name=systemd"),
            (r"v\0402", "cgroup2 cgroup2 rw"),
        ];
        let at = top.path().canonicalize().unwrap();
        let line = |(name, kind)| {
            format!(
                "3 2 0:9 {root} {}/{name} rw shared:4 - {kind}\n",
                at.display()
            )
        };
        let mounts = Mount::parse(mounts.map(line).concat().as_bytes(), memberships);
        Self(top, mounts)
    }

    /// Only the process 20 has a `perf_event` group of its own.
    fn find(&self, word: impl AsRef<Path>) -> Result<Cgroup, CgroupError> {
        let group = |pid| {
            if pid == 20 {
                "/system.slice/box.scope"
            } else {
                "/"
            }
        };
        Cgroup::find_in(word.as_ref(), &self.1, |pid| Some(group(pid).into()))
    }
}

#[test]
fn a_path_a_directory_and_a_unit_are_the_same_group() {
    let groups = [
        ("v 2/system.slice/db.service", "7\n0\n"),
        ("v 2/system.slice/db.service/workers", "9\n8\n"),
        ("v 2/system.slice/db.service2", "10\n"),
        ("v 2/user.slice/user@1.service/db.service", "11\n"),
    ];
    let host = Host::new("0::/\n", "/", &groups);
    let by_directory = host.find(host.0.path().join(groups[0].0)).unwrap();
    assert_eq!(by_directory.path(), "/system.slice/db.service");
    assert_eq!(by_directory.processes(), [7, 8, 9]);
    assert!(by_directory.is_filtered_by_kernel());
    assert!(by_directory.contains("/system.slice/db.service/workers"));
    assert!(!by_directory.contains("/system.slice/db.service2"));
    let paths = ["/system.slice/db.service/", "system.slice//db.service"];
    for word in paths
        .into_iter()
        .chain(["0::/system.slice/db.service", "db.service", "db"])
    {
        assert_eq!(host.find(word).unwrap(), by_directory, "{word}");
    }
}

#[test]
fn the_kernel_filters_only_where_its_group_has_all_the_members() {
    let groups = [
        ("systemd/system.slice/db.service", "7\n"),
        ("systemd/system.slice/box.scope", "20\n"),
        ("perf/system.slice/box.scope", "20\n"),
        ("perf/handmade", "30\n"),
    ];
    let host = Host::new(VERSION_1, "/", &groups);
    let filters = |word| host.find(word).unwrap().is_filtered_by_kernel();
    assert!(filters("box.scope") && filters("/handmade") && filters("/"));
    assert!(!filters("db") && !filters("/system.slice"));
}

#[test]
fn a_container_sees_its_own_part_under_the_hosts_path() {
    let host = Host::new(VERSION_1, "/box", &[("perf/inner", "5\n")]);
    assert_eq!(host.find("/box/inner").unwrap().processes(), [5]);
    assert_eq!(
        host.find(host.0.path().join("perf")).unwrap().path(),
        "/box"
    );
}

#[test]
fn what_is_no_single_usable_group_is_refused_with_its_cause() {
    let groups = [
        ("memory/m", ""),
        ("v 2/a/x.service", ""),
        ("v 2/b/x.service", ""),
    ];
    let host = Host::new(VERSION_1, "/", &groups);
    let error = |word| host.find(word).unwrap_err().to_string();
    for word in [
        "",
        "/none",
        "/a/..",
        "/../perf",
        "/a/x.service/cgroup.procs",
        "/usr",
    ] {
        assert!(error(word).starts_with("there is no cgroup"), "{word}");
    }
    assert!(error("/m").contains("only in"));
    assert!(error("x").ends_with("\n/a/x.service\n/b/x.service"));
}

#[test]
fn the_label_is_of_version_2_unless_that_says_nothing() {
    assert_eq!(
        label_in("1:name=systemd:/old\n0::/a:b (deleted)\n"),
        Some("/a:b")
    );
    assert_eq!(label_in("1:name=systemd:/old\n0::/\n"), Some("/old"));
    assert_eq!(label_in("2:cpu:/c\n1:name=systemd:/old\n"), Some("/old"));
    assert_eq!(label_in("0::/\n"), Some("/"));
    assert_eq!(label_in("2:cpu:/c\n"), None);
}

#[test]
fn a_container_that_runc_left_in_the_runtimes_service_has_its_own_label() {
    let label = |controller, moved, systemd, unified| {
        let text = format!("2:{controller}:{moved}\n1:name=systemd:{systemd}\n0::{unified}\n");
        label_in(&text).unwrap().to_owned()
    };
    let (runtime, container) = ("/system.slice/containerd.service", "/docker/4f1c");
    let (unit, own) = ("/docker/4f1c/init.scope", "/docker/4f1c/own");
    for controller in ["perf_event", "freezer"] {
        assert_eq!(label(controller, container, container, runtime), container);
        assert_eq!(label(controller, container, unit, runtime), unit);
        assert_eq!(label(controller, container, container, own), own);
        assert_eq!(label(controller, "/", runtime, "/handmade"), "/handmade");
        assert_eq!(label(controller, "/handmade", runtime, runtime), runtime);
    }
}
