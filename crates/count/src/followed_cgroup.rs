//! A cgroup that is counted by its name. A restarted service gets a new group, and the kernel's
//! counters stay with the old one.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use host::{Cgroup, CgroupWatch};
use perf::{CountedEvent, Counters};
use profile::Notice;

pub(crate) struct FollowedCgroup {
    cgroup: Cgroup,
    /// The directory of the group that the counters are open in.
    filter: File,
    watch: Option<CgroupWatch>,
    /// Why the counters could not be opened in a new group at once.
    failure: Option<perf::Error>,
}

impl FollowedCgroup {
    pub fn open(cgroup: &Cgroup) -> Result<Self, perf::Error> {
        let cause = io::Error::other("it has no group in the perf_event hierarchy");
        let unfiltered = host::Error::System("count in this cgroup", cause);
        Ok(Self {
            watch: cgroup.watch(),
            filter: cgroup.open_filter()?.ok_or(unfiltered)?,
            cgroup: cgroup.clone(),
            failure: None,
        })
    }

    pub fn counters_on(&self, cpu: u32, events: &[CountedEvent]) -> Result<Counters, perf::Error> {
        Counters::open_in_cgroup(&self.filter, cpu, events)
    }

    pub fn is_absent(&self) -> bool {
        self.cgroup.is_absent()
    }

    /// Readable when the group may have been made again.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.watch.as_ref().map(AsFd::as_fd)
    }

    /// Running counters for each CPU if a new group has taken the name, and else none. After a
    /// failure, the next call tries again.
    pub fn follow(&mut self, events: &[CountedEvent]) -> Vec<Counters> {
        if self.descriptor().is_some_and(host::is_readable) {
            self.watch.iter_mut().for_each(CgroupWatch::rearm);
        }
        let Some(filter) = self.cgroup.replacement_for(&self.filter) else {
            return Vec::new();
        };
        match start_on_all_cpus(&filter, events) {
            Ok(counters) => {
                self.filter = filter;
                counters
            }
            Err(error) => {
                self.failure = Some(error);
                Vec::new()
            }
        }
    }

    pub fn warning(&self) -> Option<Notice> {
        let (path, failure) = (self.cgroup.path(), self.failure.as_ref()?);
        Some(Notice::warning(format!(
            "the cgroup {path} was made again, and the new one was not counted from its start.\n\
             {failure}"
        )))
    }
}

fn start_on_all_cpus(filter: &File, events: &[CountedEvent]) -> Result<Vec<Counters>, perf::Error> {
    let start = |cpu| {
        let counters = Counters::open_in_cgroup(filter, cpu, events)?;
        counters.start().map(|()| counters)
    };
    host::online_cpus()?.into_iter().map(start).collect()
}
