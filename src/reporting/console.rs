//! What the user sees while sessions are read.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use analysis::notices::{missing_debug_info, unmatched_symbols};
use analysis::{NamedCode, Scope};
use load::{Observer, SelectedProfile};
use profile::Notice;
use sampledb::Session;

use super::progress::{with_changing_progress, with_progress};
use crate::cli;

pub struct Console {
    pub(super) lists_sessions: bool,
}

/// The console that shows warnings and progress, and nothing else.
pub const CONSOLE: &Console = &Console {
    lists_sessions: false,
};

impl Observer for Console {
    fn tell(&self, notice: Notice) {
        cli::tell(notice);
    }

    fn during<T>(&self, step: &'static str, work: impl FnOnce() -> T) -> T {
        with_progress(step, work)
    }

    fn counting<T>(
        &self,
        step: &'static str,
        done: &AtomicUsize,
        total: usize,
        work: impl FnOnce() -> T,
    ) -> T {
        let message = || match total {
            1 => step.to_owned(),
            _ => format!(
                "{step}: session {} of {total}",
                done.load(Ordering::Relaxed)
            ),
        };
        with_changing_progress(message, work)
    }

    fn describe(&self, session: &Session) -> Option<String> {
        self.lists_sessions.then(|| describe(session))
    }

    fn print(&self, description: &str) -> io::Result<()> {
        io::stdout().write_all(description.as_bytes())
    }
}

/// Says which binaries were missing or changed and, on a terminal, how to get better names.
pub fn warn_of_images(profile: &SelectedProfile, code: &NamedCode, needs_lines: bool) {
    profile.warn_of_new_problems(code, CONSOLE);
    if io::stderr().is_terminal() {
        missing_debug_info(code, needs_lines).for_each(cli::tell);
    }
}

/// Says which names of `--include-symbols` match nothing. Scripts exclude what is often absent, so only
/// a terminal is told the same of `--exclude-symbols`.
pub fn warn_of_filters(sides: &[NamedCode]) {
    let mut notices = unmatched_symbols(sides, "--include-symbols", |names| &names.included);
    if io::stderr().is_terminal() {
        notices.extend(unmatched_symbols(sides, "--exclude-symbols", |names| {
            &names.excluded
        }));
    }
    notices.iter().for_each(cli::tell);
}

/// Says what time is covered, for an output that has no header to say it.
pub fn tell_time(scope: &Scope) {
    if let Some(window) = &scope.window {
        cli::tell(format!("Time: {window}"));
    }
}

fn describe(Session { path, profile, .. }: &Session) -> String {
    let mut lines = vec![
        format!("session {}: {} samples", path.display(), profile.total()),
        format!("  {:?}", profile.books),
    ];
    for (_, image) in profile.images() {
        lines.push(format!(
            "  image {}: {:02x?}",
            image.path.display(),
            image.identity
        ));
    }
    lines
        .iter()
        .map(|line| format!("{}\n", profile::printable(line)))
        .collect()
}
