//! Notices the processes that the kernel stops measuring, and keeps their time from `/proc`.
//!
//! When a process starts a program that is set-user-id or that it may not read, the kernel takes its
//! events away. The records show that as an exit.

use std::collections::BTreeSet;
use std::time::Duration;

use decode::{Aggregator, Escaped};
use host::Process;
use profile::{Identity, Image, ImageKind, Notice, Unit};
use unwind::{Backing, Code, ImageBytes};

use crate::setup::Setup;

const MOST_NAMED: usize = 5;

#[derive(Default)]
pub(crate) struct Escapes {
    /// The processes whose first thread seemed to exit, and when.
    pub exits: Vec<(u32, u64)>,
    /// Each process that has escaped and still lives, as it was at the last look.
    living: Vec<(Escaped, Process)>,
    names: BTreeSet<String>,
    cpu_time: Duration,
}

impl Escapes {
    /// Adds what the processes have used since the last call to `[not sampled]`. `aggregator` has
    /// settled up to `horizon`.
    pub fn look(&mut self, horizon: u64, setup: &Setup, aggregator: &mut Aggregator) {
        let mut uses = Vec::new();
        for (escaped, then) in std::mem::take(&mut self.living) {
            uses.extend(then.now().map(|now| (escaped, Some(then), now)));
        }
        for (pid, _) in self.exits.extract_if(.., |&mut (_, time)| time <= horizon) {
            // Its id may have gone to a new process that is recorded.
            let is_recorded = || aggregator.processes().contains(&pid);
            let found = find(pid).filter(|_| !is_recorded());
            uses.extend(found.map(|(escaped, now)| (escaped, None, now)));
        }
        for (escaped, then, now) in uses {
            for sampled in &setup.events {
                let event = &sampled.choice.event;
                let counts = |process: &Process| {
                    let time = match (event.excludes_kernel, event.excludes_user) {
                        (true, _) => process.user_time,
                        (_, true) => process.cpu_time() - process.user_time,
                        _ => process.cpu_time(),
                    };
                    time.as_nanos() as u64 / event.count
                };
                if event.unit == Unit::CpuTime {
                    let new = counts(&now).saturating_sub(then.as_ref().map_or(0, counts));
                    aggregator.count_escaped(&escaped, sampled.id, new);
                }
            }
            self.cpu_time +=
                (now.cpu_time()).saturating_sub(then.map_or(Duration::ZERO, |t| t.cpu_time()));
            if self.names.len() < MOST_NAMED {
                self.names.insert(escaped.name.to_string());
            }
            self.living.push((escaped, now));
        }
    }

    pub fn notice(&self) -> Option<Notice> {
        self.names.first()?;
        let evidence = format!(
            "the kernel stops measuring a process that starts a set-user-id or unreadable program. \
             These were not sampled, and used at least {:.2} s of CPU time: {}.\n",
            self.cpu_time.as_secs_f64(),
            Vec::from_iter(self.names.iter().map(String::as_str)).join(", ")
        );
        Some(Notice::warning(evidence).with_cure("Use --system-wide or --cgroup to sample them."))
    }
}

/// The process `pid`, if it lives on.
fn find(pid: u32) -> Option<(Escaped, Process)> {
    if !Process::exists(pid) || Process::is_exiting(pid) {
        return None;
    }
    let process = Process::find(pid).filter(|process| !process.has_ended())?;
    let directory = host::proc_dir(pid)?;
    let name = std::fs::read(directory.join("comm")).ok()?;
    let name = String::from_utf8_lossy(name.trim_ascii_end());
    // Only root may see which program such a process runs.
    let path = directory.join("exe").read_link();
    let path = path.unwrap_or_else(|_| format!("/{name}").into());
    let image = Image::new(path, ImageKind::File, Identity::Unavailable);
    let program = Code::new(Backing::Image(image, ImageBytes::Unavailable), pid, None);
    let name = name.into();
    Some((Escaped { pid, name, program }, process))
}
