//! `ocount`: counts events without sampling them.

mod counters;
mod flags;
mod results;
mod table;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::process::{ExitCode, ExitStatus};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use clap::CommandFactory;
use events::Purpose;
use perf::{Child, Signals, Stop};

use self::counters::AllCounters;
use self::flags::{Flags, Intervals, RunMode};
use self::results::Results;
use self::table::{CountTable, TimeSpan};
use crate::cli::{self, tell};
use crate::{host, launcher};

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    launcher::with_flags(ocount)
}

fn ocount(flags: Flags, signals: Signals) -> Result<ExitCode> {
    let ((mode, command), intervals) = (flags.mode()?, flags.intervals()?);
    let events = host::choose_events("ocount", &flags.events, Purpose::Count)?;
    let encodings: Vec<_> = events
        .iter()
        .map(|choice| choice.encodings.clone())
        .collect();
    if flags.verbose {
        writeln!(std::io::stdout(), "{mode:?}\n{encodings:#x?}")?;
    }
    let pending = command.as_ref().map(|c| c.fork(&signals)).transpose()?;
    perf::raise_descriptor_limit();
    let counters = AllCounters::open(
        &mode,
        pending.as_ref().map(|child| child.process.pid),
        encodings,
    )?;
    let output: Box<dyn Write> = match &flags.output_file {
        Some(path) => Box::new(
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?,
        ),
        None => Box::new(std::io::stdout()),
    };
    let table = CountTable {
        subject: mode.subject(),
        label_width: events
            .iter()
            .map(|choice| choice.label_width)
            .max()
            .unwrap_or(0),
        id_title: flags
            .separate_cpu
            .then_some("CPU")
            .or(flags.separate_thread.then_some("Task ID")),
        brief: flags.brief_format,
    };
    let mut results = Results::new(&mode, events, counters, table, output);

    let began = Instant::now();
    if !matches!(mode, RunMode::Command(_)) {
        results.counters.start()?;
    }
    let mut child = (command.zip(pending))
        .map(|(command, pending)| command.release(pending))
        .transpose()?;
    if child.is_none() {
        launcher::announce_stop_command("ocount", "counting");
    }
    let (stop, ended) = count(&mut results, began, intervals, child.as_mut(), &signals);
    results.counters.tell_warnings();
    let status = match (&mut child, stop, &ended) {
        (None, ..) => None,
        (Some(child), None, Ok(())) => {
            launcher::tell_of_survivors(child, "counted", "ocount --process-list");
            let status = child.status();
            status.inspect(|&status| launcher::tell_failure("app process", status))
        }
        (Some(child), Some(stop), _) => child.end(stop, &signals)?,
        (Some(child), None, Err(error)) if cli::is_closed_pipe(error) => {
            child.end(Stop::BY_ITSELF, &signals)?
        }
        (Some(child), None, Err(error)) => outlast(error, child, &signals)?,
    };
    ended.map(|()| launcher::exit_code(status.filter(|_| flags.shared.exit_status)))
}

/// Counts that cannot be written are no reason to harm the command: it runs to its end.
fn outlast(
    error: &anyhow::Error,
    child: &mut Child,
    signals: &Signals,
) -> Result<Option<ExitStatus>> {
    if child.status().is_none() {
        tell(format_args!(
            "ocount: {error:#}\nocount: Counting has stopped, and the command runs on."
        ));
    }
    loop {
        match (signals.take(), child.status()) {
            (Some(stop), _) => return Ok(child.end(stop, signals)?),
            (None, Some(status)) => return Ok(Some(status)),
            (None, None) => perf::wait_for_any([signals.as_fd()], None)?,
        }
    }
}

/// Prints the counts at each interval and at the end. Returns the request that stopped the run,
/// if one did, and whether the counts were written.
fn count(
    results: &mut Results,
    began: Instant,
    intervals: Option<Intervals>,
    mut child: Option<&mut Child>,
    signals: &Signals,
) -> (Option<Stop>, Result<()>) {
    let span = || match intervals {
        Some(Intervals { length, .. }) => TimeSpan::Interval {
            length,
            ended: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        },
        None => TimeSpan::Whole(began.elapsed()),
    };
    let mut blocks = 0;
    loop {
        let stop = signals.take();
        if stop.is_some() || child.as_mut().is_some_and(|child| child.status().is_some()) {
            return (stop, results.print(span()));
        }
        let left = intervals.map(|i| (i.length * (blocks + 1)).saturating_sub(began.elapsed()));
        let went_on = if left.is_none_or(|left| !left.is_zero()) {
            let timeout = left.into_iter().chain(results.watch()).min();
            perf::wait_for_any([signals.as_fd()], timeout).map_err(Into::into)
        } else {
            blocks += 1;
            results.print(span())
        };
        let is_last = intervals.and_then(|intervals| intervals.limit) == Some(blocks) && blocks > 0;
        if is_last || went_on.is_err() {
            return (is_last.then_some(Stop::BY_ITSELF), went_on);
        }
    }
}
