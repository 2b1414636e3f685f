//! Where a sampled cgroup's own files are while it lives: below the root of one of its processes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use host::Cgroup;
use profile::{Profile, Run};
use sampledb::SessionStore;
use symbols::Locator;

/// Paths of cgroups.
type CgroupPaths = BTreeSet<Arc<str>>;

/// What tells one view of the file system from another: the mount namespace, and the device and
/// inode of the root.
type View = (Option<PathBuf>, u64, u64);

/// What some sessions tell of the cgroups that they sampled.
pub(super) struct SampledCgroups {
    labels: CgroupPaths,
    /// The cgroups that were recorded, unless any run recorded something else.
    targets: Option<CgroupPaths>,
    sessions: BTreeSet<OsString>,
}

impl SampledCgroups {
    pub fn of(name: &OsStr, profile: &Profile) -> Self {
        Self {
            labels: labels_of(profile).collect(),
            targets: profile.runs.iter().map(target_of).collect(),
            sessions: [name.to_owned()].into(),
        }
    }

    pub fn append(&mut self, more: Self) {
        self.labels.extend(more.labels);
        self.sessions.extend(more.sessions);
        match (&mut self.targets, more.targets) {
            (Some(targets), Some(more)) => targets.extend(more),
            _ => self.targets = None,
        }
    }

    /// Makes `locator` look in the cgroups of the sessions, which are from `store`.
    ///
    /// If they were read without their labels and do not say which cgroup was recorded, the labels are
    /// read only once a missing binary turns up in some process's root.
    pub fn search(self, locator: &Locator, store: SessionStore) {
        let (labels, targets, names) =
            (self.labels, self.targets.unwrap_or_default(), self.sessions);
        let are_known = !labels.is_empty() || !targets.is_empty();
        let members = move || match (labels.is_empty(), targets.is_empty()) {
            (false, _) => labelled(&labels),
            (_, false) => (targets.iter().flat_map(|path| Cgroup::find(&**path)))
                .flat_map(|cgroup| cgroup.processes())
                .collect(),
            _ => labelled(&stored(&store, &names)),
        };
        let (views, of_members) = (LazyLock::new(Views::now), OnceLock::new());
        let choose = move |holds: &dyn Fn(&Path) -> bool| {
            if !views.others.iter().any(|root| holds(root)) {
                return None;
            }
            let roots: &Vec<_> = of_members.get_or_init(|| views.roots_of(members()));
            roots.iter().find(|root| holds(root)).cloned()
        };
        locator.search_process_roots(choose, are_known);
    }
}

fn labels_of(profile: &Profile) -> impl Iterator<Item = Arc<str>> {
    profile
        .all_labels()
        .filter_map(|labels| labels.get(profile::LabelKey::Cgroup).map(Into::into))
}

/// The path that operf's `--cgroup` had in `run`.
fn target_of(run: &Run) -> Option<Arc<str>> {
    let subject = run.command.as_ref()?;
    subject.strip_prefix("cgroup ").map(Into::into)
}

fn stored(store: &SessionStore, names: &BTreeSet<OsString>) -> CgroupPaths {
    let sessions = names
        .iter()
        .flat_map(|name| store.open_session_or_file(name));
    (sessions.flat_map(|(_, session)| Vec::from_iter(labels_of(&session.profile)))).collect()
}

/// The processes that are in one of the cgroups now.
fn labelled(labels: &CgroupPaths) -> BTreeSet<u32> {
    let is_member =
        |&pid: &u32| Cgroup::label_of(pid).is_some_and(|label| labels.contains(&*label));
    host::all_processes()
        .into_iter()
        .filter(is_member)
        .collect()
}

/// The running processes whose roots we may look into.
struct Views {
    ours: Option<View>,
    of_pid: BTreeMap<u32, (View, PathBuf)>,
    /// A root for each view but ours.
    others: Vec<PathBuf>,
}

impl Views {
    fn now() -> Self {
        let processes = host::all_processes().into_iter().filter_map(|pid| {
            let directory = host::proc_dir(pid)?;
            Some((pid, (view(&directory)?, directory.join("root"))))
        });
        let mut views = Self {
            ours: view(Path::new("/proc/self")),
            of_pid: processes.collect(),
            others: Vec::new(),
        };
        views.others = views.roots_of(views.of_pid.keys().copied().collect());
        views.others.retain(|root| root != Path::new("/"));
        views
    }

    /// A root for each view that `pids` have. Our own view comes first if it is among them. For each
    /// other view the root is that of the lowest pid, which is the likeliest to last.
    fn roots_of(&self, pids: BTreeSet<u32>) -> Vec<PathBuf> {
        let (mut roots, mut seen) = (Vec::new(), BTreeSet::new());
        let processes = pids.into_iter().filter_map(|pid| self.of_pid.get(&pid));
        for (view, root) in processes.filter(|(view, _)| seen.insert(view)) {
            match Some(view) == self.ours.as_ref() {
                true => roots.insert(0, "/".into()),
                false => roots.push(root.clone()),
            }
        }
        roots
    }
}

/// `None` if the process has ended, or is not ours to look into.
fn view(process: &Path) -> Option<View> {
    let root = process.join("root").metadata().ok()?;
    let namespace = process.join("ns/mnt").read_link().ok();
    Some((namespace, root.dev(), root.ino()))
}
