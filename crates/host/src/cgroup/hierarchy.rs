//! The hierarchies of cgroups, and where they are mounted.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::procfs::proc_dir;

/// A group is looked for in the hierarchies in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hierarchy {
    /// Version 2. The others are of version 1.
    Unified,
    Systemd,
    PerfEvent,
    /// Groups are not looked for in this hierarchy, or in the next.
    Freezer,
    Other,
}

impl Hierarchy {
    /// The hierarchy of version 1 that has these comma-separated controllers.
    fn with(controllers: &str) -> Self {
        let has = |name| has_controller(controllers, name);
        match (has("perf_event"), has("name=systemd")) {
            (true, _) => Self::PerfEvent,
            (_, true) => Self::Systemd,
            _ if has("freezer") => Self::Freezer,
            _ => Self::Other,
        }
    }

    /// A process's group in this hierarchy, from the text of its `/proc/PID/cgroup`.
    pub fn path_in(self, memberships: &str) -> Option<&str> {
        path_where(memberships, |controllers| match controllers {
            "" => self == Self::Unified,
            _ => self == Self::with(controllers),
        })
    }
}

/// A process's group in the hierarchy of version 1 that has the `cpu` controller, if one has.
pub(super) fn cpu_group_in(memberships: &str) -> Option<&str> {
    path_where(memberships, |all| has_controller(all, "cpu"))
}

fn path_where(memberships: &str, fits_controllers: impl Fn(&str) -> bool) -> Option<&str> {
    memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        // A zombie's group may have been removed.
        fits_controllers(controllers).then(|| path.strip_suffix(" (deleted)").unwrap_or(path))
    })
}

fn has_controller(controllers: &str, name: &str) -> bool {
    controllers.split(',').any(|controller| controller == name)
}

#[derive(Debug)]
pub(super) struct Mount {
    pub hierarchy: Hierarchy,
    pub point: PathBuf,
    /// The path of the group at `point`. A container is shown only its own part.
    root: PathBuf,
    /// Whether this hierarchy has the `perf_event` controller.
    pub filters_events: bool,
    /// Whether this hierarchy has the `cpu` controller.
    pub limits_cpu: bool,
}

impl Mount {
    pub fn all() -> Vec<Self> {
        let read = |file| std::fs::read(file).unwrap_or_default();
        let memberships = read("/proc/self/cgroup");
        Self::parse(
            &read("/proc/self/mountinfo"),
            &String::from_utf8_lossy(&memberships),
        )
    }

    pub fn parse(mountinfo: &[u8], memberships: &str) -> Vec<Self> {
        // Version 2 has the controller unless version 1 has taken it, mounted here or not.
        let filtering = match Hierarchy::PerfEvent.path_in(memberships) {
            Some(_) => Hierarchy::PerfEvent,
            None => Hierarchy::Unified,
        };
        let mount = |line: &[u8]| {
            let fields: Vec<_> = line.split(|&byte| byte == b' ').collect();
            let (hierarchy, limits_cpu) = match fields[..] {
                [.., b"-", b"cgroup2", _, _] => {
                    (Hierarchy::Unified, cpu_group_in(memberships).is_none())
                }
                [.., b"-", b"cgroup", _, options] => {
                    let options = str::from_utf8(options).ok()?;
                    (Hierarchy::with(options), has_controller(options, "cpu"))
                }
                _ => return None,
            };
            Some(Self {
                hierarchy,
                root: unescape(fields.get(3)?),
                point: unescape(fields.get(4)?),
                filters_events: hierarchy == filtering,
                limits_cpu,
            })
        };
        let mut mounts: Vec<_> = mountinfo.split(|&b| b == b'\n').filter_map(mount).collect();
        mounts.sort_by_key(|mount| mount.hierarchy);
        mounts
    }

    /// The directory of the group with this path, if there is one.
    pub fn directory_of(&self, path: &Path) -> Option<PathBuf> {
        let directory = self.point.join(path.strip_prefix(&self.root).ok()?);
        directory.is_dir().then_some(directory)
    }

    pub fn path_of(&self, directory: &Path) -> Option<PathBuf> {
        let below = directory.strip_prefix(&self.point).ok()?;
        Some(self.root.join(below).components().collect())
    }

    /// The paths of the systemd units called `name`, which may lack its `.service`. The host's own
    /// unit hides those of users and containers, as it does for `systemctl`.
    pub fn units_called(&self, name: &str) -> Vec<PathBuf> {
        let is_called = |path: &PathBuf| {
            let unit = path.file_name().unwrap_or_default().to_string_lossy();
            // systemd puts an underscore before a name that could be a controller's file.
            let unit = unit.strip_prefix('_').unwrap_or(&unit);
            !name.is_empty() && (unit == name || unit.strip_suffix(".service") == Some(name))
        };
        let is_hosts = |path: &PathBuf| {
            let mut parents = path.ancestors().skip(1).filter_map(Path::file_name);
            parents.all(|parent| parent.as_encoded_bytes().ends_with(b".slice"))
        };
        let groups = groups_below(&self.point).into_iter();
        let paths = groups.filter_map(|group| self.path_of(&group));
        let mut units: Vec<_> = paths.filter(is_called).collect();
        if units.iter().any(is_hosts) {
            units.retain(is_hosts);
        }
        units.sort();
        units
    }
}

/// The text of `/proc/PID/cgroup`.
pub(super) fn memberships(pid: u32) -> Option<String> {
    let bytes = std::fs::read(proc_dir(pid)?.join("cgroup")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The directory of a group, and those of all groups below it.
pub(super) fn groups_below(top: &Path) -> Vec<PathBuf> {
    let mut groups = vec![top.to_owned()];
    let mut next = 0;
    while let Some(group) = groups.get(next) {
        let entries = std::fs::read_dir(group).into_iter().flatten().flatten();
        let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        groups.extend(below.map(|entry| entry.path()));
        next += 1;
    }
    groups
}

/// `mountinfo` writes spaces and backslashes as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
