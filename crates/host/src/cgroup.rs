//! Control groups: which one a user means, who is in it, and whether the kernel can tell its
//! events from the others'.
//!
//! With version 1 a process has a group in each of several hierarchies. People know it by the one
//! that systemd keeps, while the kernel filters events by that of the `perf_event` controller.

mod hierarchy;
mod ids;
mod quota;
mod watch;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use self::hierarchy::{Hierarchy, Mount, groups_below, memberships};
pub use self::ids::CgroupIds;
pub use self::quota::{CpuGroups, CpuLimit};
pub use self::watch::CgroupWatch;
use crate::cpu_time::CpuTime;
use crate::error::Error;
use crate::process::Process;

/// A cgroup, together with those below it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cgroup {
    path: String,
    /// The directory that lists the group's members.
    directory: PathBuf,
    /// The directory of a group that has these members in the hierarchy of `perf_event`.
    filter: Option<PathBuf>,
}

/// Why a word names no cgroup that can be measured.
#[derive(Debug, thiserror::Error)]
pub enum CgroupError {
    #[error(
        "cannot find the cgroup '{0}': no cgroup file system is mounted.\n\
         Mount one, or run this on the host instead of in a container."
    )]
    NotMounted(String),
    #[error(
        "there is no cgroup '{0}'.\n\
         Give a path as in /proc/PID/cgroup, a directory in /sys/fs/cgroup, or the name of a \
         systemd unit that is running."
    )]
    Unknown(String),
    #[error(
        "the cgroup '{word}' is only in {}, by which events cannot be told apart.\n\
         Give the path on the 0::, name=systemd or perf_event line of /proc/PID/cgroup.",
        .mount.display()
    )]
    OtherController { word: String, mount: PathBuf },
    #[error("several cgroups are called '{word}'. Give one of these paths:\n{}", .paths.join("\n"))]
    Ambiguous { word: String, paths: Vec<String> },
}

impl Cgroup {
    /// The cgroup that `word` means: a directory, a path as in `/proc/PID/cgroup`, or the name of
    /// a systemd unit.
    pub fn find(word: impl AsRef<Path>) -> Result<Self, CgroupError> {
        Self::find_in(word.as_ref(), &Mount::all(), |pid| {
            Hierarchy::PerfEvent
                .path_in(&memberships(pid)?)
                .map(Into::into)
        })
    }

    /// `filtered_as` gives a process's path in the `perf_event` hierarchy of version 1.
    fn find_in(
        word: &Path,
        mounts: &[Mount],
        filtered_as: impl Fn(u32) -> Option<PathBuf>,
    ) -> Result<Self, CgroupError> {
        let (mount, path, directory) = locate(word, mounts)?;
        let mut cgroup = Self {
            path: path.to_string_lossy().into_owned(),
            directory,
            filter: None,
        };
        cgroup.filter = if mount.filters_events {
            Some(cgroup.directory.clone())
        } else {
            // A container's groups are made in every hierarchy, and a service's are not. So
            // `/system.slice` can be there and lack most of its processes.
            let is_inside = |pid| filtered_as(pid).is_none_or(|group| group.starts_with(&path));
            let twins = mounts
                .iter()
                .filter(|m| m.hierarchy == Hierarchy::PerfEvent);
            let twin = twins.filter_map(|mount| mount.directory_of(&path)).next();
            twin.filter(|_| cgroup.processes().into_iter().all(is_inside))
        };
        Ok(cgroup)
    }

    /// The group's path, as `/proc/PID/cgroup` and [`label_of`](Self::label_of) show it.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether `label` is the path of this cgroup or of one below it.
    pub fn contains(&self, label: &str) -> bool {
        Path::new(label).starts_with(&self.path)
    }

    /// Whether events can be opened for this cgroup alone. If not, they have to be opened for all
    /// tasks, and told apart by [`label_of`](Self::label_of).
    pub fn is_filtered_by_kernel(&self) -> bool {
        self.filter.is_some()
    }

    /// The group that has taken the name of `filter`, an earlier result of
    /// [`open_filter`](Self::open_filter), as happens when a service restarts. Events stay with the
    /// old group, and so have to be opened again.
    pub fn replacement_for(&self, filter: &File) -> Option<File> {
        let directory = self.filter.as_ref()?;
        // No new group gets the inode of one that is still open.
        let is_new = directory.metadata().ok()?.ino() != filter.metadata().ok()?.ino();
        is_new.then(|| File::open(directory).ok())?
    }

    /// Whether the group that the kernel filters by has been removed, and not made again.
    pub fn is_absent(&self) -> bool {
        (self.filter.as_ref()).is_some_and(|directory| !directory.exists())
    }

    /// `None` if the kernel does not filter by this group, or has no inotify instance left. The
    /// caller then learns of a [replacement](Self::replacement_for) only by asking.
    pub fn watch(&self) -> Option<CgroupWatch> {
        CgroupWatch::new(self.filter.clone()?)
    }

    /// The processes that are in the group or below it now, in ascending order.
    pub fn processes(&self) -> Vec<u32> {
        let ids = |file: PathBuf| {
            let text = std::fs::read_to_string(file).ok()?;
            // A task outside our pid namespace is listed as 0.
            let ids = text.lines().filter_map(|line| line.parse().ok());
            Some(Vec::from_iter(ids.filter(|&id| id != 0)))
        };
        // A threaded group of version 2 lists only threads.
        let members = |group: PathBuf| {
            ids(group.join("cgroup.procs")).or_else(|| {
                let threads = ids(group.join("cgroup.threads"))?.into_iter();
                Some(threads.filter_map(Process::owning).map(|p| p.pid).collect())
            })
        };
        let groups = groups_below(&self.directory).into_iter();
        let mut pids: Vec<_> = groups.filter_map(members).flatten().collect();
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    /// The path that a process's samples are labelled with: its group of version 2, or systemd's
    /// of version 1 where the first is absent, the root, or not the process's container.
    pub fn label_of(pid: u32) -> Option<String> {
        label_in(&memberships(pid)?).map(Into::into)
    }

    /// Tells the group that has the name now from earlier and later ones.
    pub(crate) fn inode(&self) -> Option<u64> {
        Some(self.directory.metadata().ok()?.ino())
    }

    /// Only version 2 keeps the time of every group.
    pub(crate) fn cpu_time(&self) -> Option<CpuTime> {
        let text = std::fs::read_to_string(self.directory.join("cpu.stat")).ok()?;
        let time = |key| {
            let value = text.lines().find_map(|line| line.strip_prefix(key))?;
            value.parse().ok().map(Duration::from_micros)
        };
        Some(CpuTime {
            user: time("user_usec ")?,
            kernel: time("system_usec ")?,
        })
    }

    /// What `perf_event_open` takes for this cgroup, if the kernel filters.
    pub fn open_filter(&self) -> Result<Option<File>, Error> {
        let directory = self.filter.as_ref().map(File::open);
        directory
            .transpose()
            .map_err(Error::during("open the cgroup"))
    }
}

fn label_in(memberships: &str) -> Option<&str> {
    let unified = Hierarchy::Unified.path_in(memberships);
    let systemd = Hierarchy::Systemd.path_in(memberships);
    // Before 1.1, runc moves a container in each hierarchy of version 1, and leaves it in the
    // runtime's own group of version 2. systemd never moves a process in these two.
    let moved = [Hierarchy::PerfEvent, Hierarchy::Freezer].into_iter();
    let mut moved = moved.filter_map(|hierarchy| hierarchy.path_in(memberships));
    let is_in = |path: Option<&str>, group| path.is_some_and(|p| Path::new(p).starts_with(group));
    let is_left_behind = moved.any(|group| is_in(systemd, group) && !is_in(unified, group));
    let telling = unified.filter(|&path| path != "/" && !is_left_behind);
    telling.or(systemd).or(unified)
}

/// The mount that shows the group called `word`, with the group's path and directory.
fn locate<'a>(
    word: &Path,
    mounts: &'a [Mount],
) -> Result<(&'a Mount, PathBuf, PathBuf), CgroupError> {
    let shown = word.to_string_lossy().into_owned();
    if mounts.is_empty() {
        return Err(CgroupError::NotMounted(shown));
    }
    let real = word.canonicalize().ok();
    let given = mounts
        .iter()
        .find_map(|m| Some((m, m.path_of(real.as_ref()?)?)));
    let path = given
        .clone()
        .map(|(_, path)| path)
        .or_else(|| as_path(word));
    let is_usable = |mount: &&Mount| mount.hierarchy <= Hierarchy::PerfEvent;
    let usable = || mounts.iter().filter(is_usable);
    let in_mount = |mount: &'a Mount, path: &Option<PathBuf>| {
        let path = path.clone()?;
        mount.directory_of(&path).map(|found| (mount, path, found))
    };
    let first = given.map(|(mount, _)| mount).filter(is_usable);
    if let Some(found) = (first.into_iter().chain(usable())).find_map(|m| in_mount(m, &path)) {
        return Ok(found);
    }
    for mount in usable() {
        let units = mount.units_called(&shown);
        if units.len() > 1 {
            let paths = units
                .iter()
                .map(|path| path.display().to_string())
                .collect();
            return Err(CgroupError::Ambiguous { word: shown, paths });
        }
        if let Some(found) = in_mount(mount, &units.into_iter().next()) {
            return Ok(found);
        }
    }
    Err(match mounts.iter().find_map(|m| in_mount(m, &path)) {
        Some((mount, ..)) => CgroupError::OtherController {
            word: shown,
            mount: mount.point.clone(),
        },
        None => CgroupError::Unknown(shown),
    })
}

/// `word` as a path from the root of a hierarchy. It may be the whole line of version 2.
fn as_path(word: &Path) -> Option<PathBuf> {
    let word = word.strip_prefix("0::").unwrap_or(word);
    let is_plain = |part| matches!(part, Component::RootDir | Component::Normal(_));
    // An empty word is mostly an unset variable, and must not mean the root.
    let is_path = !word.as_os_str().is_empty() && word.components().all(is_plain);
    is_path.then(|| Path::new("/").join(word).components().collect())
}

#[cfg(test)]
mod tests;
