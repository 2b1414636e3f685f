//! The limits that cgroups set on CPU time, and how long each has held its tasks back.

use std::path::Path;
use std::time::Duration;

use super::hierarchy::{Hierarchy, Mount, cpu_group_in, memberships};
use crate::process::Process;

/// The hierarchy that has the `cpu` controller.
#[derive(Debug)]
pub struct CpuGroups(Mount);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuLimit {
    /// The CPU time that the group may use in each `period`.
    pub allowed: Duration,
    pub period: Duration,
    /// How long the group has been held back so far, summed over the CPUs.
    pub throttled: Duration,
}

impl CpuGroups {
    pub fn find() -> Option<Self> {
        Self::among(Mount::all())
    }

    fn among(mounts: Vec<Mount>) -> Option<Self> {
        mounts.into_iter().find(|mount| mount.limits_cpu).map(Self)
    }

    /// Whether a process's group is the one that its samples are labelled with.
    pub fn has_labels_as_paths(&self) -> bool {
        self.0.hierarchy == Hierarchy::Unified
    }

    /// Version 1 shows an exiting process as in the root group, so its group is unknown.
    pub fn group_of(&self, pid: u32) -> Option<String> {
        let memberships = memberships(pid)?;
        let path = cpu_group_in(&memberships).or(Hierarchy::Unified.path_in(&memberships))?;
        (path != "/" || !Process::is_exiting(pid)).then(|| path.to_owned())
    }

    /// The groups that limit the tasks of the group `path`: itself, or any above it.
    pub fn limiting(&self, path: &str) -> Vec<String> {
        let paths = Path::new(path).ancestors().filter_map(Path::to_str);
        let limiting = paths.filter(|path| self.limit_of(path).is_some());
        limiting.map(Into::into).collect()
    }

    /// The limit that the group `path` itself sets, if any.
    pub fn limit_of(&self, path: &str) -> Option<CpuLimit> {
        let directory = self.0.directory_of(path.as_ref())?;
        let read = |file| std::fs::read_to_string(directory.join(file)).ok();
        // No limit is written as `max` or as -1.
        let micros = |text: &str| text.trim().parse().ok().map(Duration::from_micros);
        let statistic = |key: &str| {
            let statistics = read("cpu.stat")?;
            let value = statistics.lines().find_map(|line| line.strip_prefix(key))?;
            value.parse().ok()
        };
        Some(if self.has_labels_as_paths() {
            let limit = read("cpu.max")?;
            let (allowed, period) = limit.split_once(' ')?;
            CpuLimit {
                allowed: micros(allowed)?,
                period: micros(period)?,
                throttled: Duration::from_micros(statistic("throttled_usec ")?),
            }
        } else {
            CpuLimit {
                allowed: micros(&read("cpu.cfs_quota_us")?)?,
                period: micros(&read("cpu.cfs_period_us")?)?,
                throttled: Duration::from_nanos(statistic("throttled_time ")?),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks a hierarchy in which `files` give `/pod` a limit of 20% and `/pod/app` none.
    fn check(file_system: &str, memberships: &str, files: &[(&str, &str)]) {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(top.path().join("pod/app")).unwrap();
        for (file, text) in files {
            std::fs::write(top.path().join(file), text).unwrap();
        }
        let mountinfo = format!(
            "1 1 0:1 / /other rw - cgroup cgroup rw,cpuset\n2 1 0:2 / {} rw - {file_system}\n",
            top.path().display()
        );
        let groups = CpuGroups::among(Mount::parse(mountinfo.as_bytes(), memberships)).unwrap();
        assert_eq!(groups.limiting("/pod/app"), ["/pod"]);
        let [allowed, period, throttled] = [20, 100, 7].map(Duration::from_millis);
        let limit = CpuLimit {
            allowed,
            period,
            throttled,
        };
        assert_eq!(groups.limit_of("/pod"), Some(limit));
    }

    #[test]
    fn a_parents_limit_is_found_in_version_1() {
        let files = [
            ("pod/cpu.cfs_quota_us", "20000\n"),
            ("pod/cpu.cfs_period_us", "100000\n"),
            ("pod/cpu.stat", "nr_throttled 1\nthrottled_time 7000000\n"),
            ("pod/app/cpu.cfs_quota_us", "-1\n"),
            ("pod/app/cpu.cfs_period_us", "100000\n"),
            ("pod/app/cpu.stat", "throttled_time 0\n"),
        ];
        let memberships = "3:cpuset:/\n2:cpu,cpuacct:/pod/app\n0::/\n";
        assert_eq!(cpu_group_in(memberships), Some("/pod/app"));
        check("cgroup cgroup rw,cpu,cpuacct", memberships, &files);
    }

    #[test]
    fn a_parents_limit_is_found_in_version_2() {
        let files = [
            ("pod/cpu.max", "20000 100000\n"),
            ("pod/cpu.stat", "usage_usec 5\nthrottled_usec 7000\n"),
            ("pod/app/cpu.max", "max 100000\n"),
            ("pod/app/cpu.stat", "throttled_usec 0\n"),
        ];
        check("cgroup2 cgroup2 rw", "0::/pod/app\n", &files);
    }
}
