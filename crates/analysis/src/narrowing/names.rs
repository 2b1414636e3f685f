//! Lists of patterns for the names of threads, and for the paths of cgroups.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use profile::{LabelKey, Labels, Profile};

use super::error::NarrowingError;
use crate::{Pattern, split_list};

/// How many of the names that there are an error lists.
const MOST_LISTED: usize = 12;

#[derive(Debug)]
pub(super) struct NameList {
    is_of_cgroups: bool,
    patterns: Vec<Pattern>,
}

impl NameList {
    pub fn of_threads(list: &OsStr) -> Self {
        let names = split_list(list).into_iter();
        Self {
            is_of_cgroups: false,
            patterns: Vec::from_iter(names.map(|name| Pattern::of_name(&name.to_string_lossy()))),
        }
    }

    pub fn of_cgroups(list: &OsStr) -> Self {
        // The whole line of `/proc/PID/cgroup` may have been pasted, or a slash completed.
        let paths = split_list(list).into_iter().map(|path| {
            let path = path.to_string_lossy();
            match path.trim_start_matches("0::").trim_end_matches('/') {
                "" if path.ends_with('/') => Pattern::of_name("/"),
                path => Pattern::of_name(path),
            }
        });
        Self {
            is_of_cgroups: true,
            patterns: paths.collect(),
        }
    }

    pub fn admits(&self, labels: &Labels) -> bool {
        let matches = |name| self.patterns.iter().any(|p| self.matches(p, name));
        self.name_in(labels).is_some_and(matches)
    }

    /// Fails if no pattern matches a name in `profiles`. Returns a warning if only some do.
    pub fn check(&self, profiles: &[&Profile]) -> Result<Option<String>, NarrowingError> {
        let names = self.names_by_samples(profiles);
        let is_unused = |pattern: &&Pattern| !names.iter().any(|name| self.matches(pattern, name));
        let unused = self.patterns.iter().filter(is_unused);
        let unused = Vec::from_iter(unused.map(|pattern| pattern.typed().to_string_lossy()));
        let (tag, advice) = match self.is_of_cgroups {
            true => (
                "cgroup",
                "A pattern must match the whole path, as '*/nginx.service' does.",
            ),
            false => (
                "thread",
                "A pattern must match the whole name, of which the kernel keeps 15 bytes.",
            ),
        };
        let typed = unused.join(",");
        if unused.len() < self.patterns.len() {
            let warning = format!("warning: {tag}:{typed} matches no {tag} that has samples");
            return Ok((!unused.is_empty()).then_some(warning));
        }
        let shown = names.iter().take(MOST_LISTED).copied();
        let mut known = Vec::from_iter(shown.map(profile::printable)).join(", ");
        if names.len() > MOST_LISTED {
            known += &format!(" and {} more", names.len() - MOST_LISTED);
        }
        Err(NarrowingError::NoSuchName {
            tag,
            typed,
            advice,
            known,
        })
    }

    /// The names that have samples, those with the most first.
    fn names_by_samples<'a>(&self, profiles: &[&'a Profile]) -> Vec<&'a str> {
        let mut sums = BTreeMap::<_, u64>::new();
        for profile in profiles {
            let mut counts = vec![0_u64; profile.all_labels().len()];
            for cell in profile.cells() {
                let count = &mut counts[cell.stamp.labels.index()];
                *count = count.saturating_add(cell.sample.count);
            }
            for (labels, count) in profile.all_labels().zip(counts) {
                if let Some(name) = self.name_in(labels).filter(|_| count > 0) {
                    let sum = sums.entry(name).or_default();
                    *sum = sum.saturating_add(count);
                }
            }
        }
        let mut names = Vec::from_iter(sums.keys().copied());
        names.sort_by_key(|name| Reverse(sums[name]));
        names
    }

    fn name_in<'a>(&self, labels: &'a Labels) -> Option<&'a str> {
        match self.is_of_cgroups {
            true => labels.get(LabelKey::Cgroup),
            false => labels.get(LabelKey::Thread),
        }
    }

    fn matches(&self, pattern: &Pattern, name: &str) -> bool {
        let name = Path::new(name);
        match self.is_of_cgroups {
            true => name.ancestors().any(|group| pattern.matches(group)),
            false => pattern.matches(name),
        }
    }
}
