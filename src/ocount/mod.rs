//! `ocount`: counts events without sampling them.

mod flags;
mod opening;
mod printer;

use std::io::Write;
use std::os::fd::AsFd;
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use clap::CommandFactory;
use count::{Block, CountSummary, Results, RunMode, TimeSpan};
use events::{Choice, Purpose};
use host::{Child, Signals, Stop};
use perf::CountedEvent;

use self::flags::{Flags, Format, Intervals};
use self::opening::notify;
use self::printer::Printer;
use crate::cli::{self, tell};
use crate::launcher::Command;
use crate::repeats::{INTERRUPTED, RunOutcome, how_it_failed, run_series};
use crate::{launcher, machine};

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    launcher::with_flags(ocount)
}

/// What each run counts, and the blocks that are kept for their means.
struct Counting<'a> {
    flags: &'a Flags,
    mode: RunMode,
    command: Option<Command>,
    intervals: Option<Intervals>,
    events: Vec<Choice>,
    summary: Option<CountSummary>,
    /// The output is opened after the counters, so that a refusal leaves an earlier file as it was.
    printer: Option<Printer>,
    runs: Vec<Block>,
}

fn ocount(flags: Flags, signals: Signals) -> Result<ExitCode> {
    let ((mode, command), intervals) = (flags.mode()?, flags.intervals()?);
    let summary = flags
        .summary
        .then(|| opening::summary(&flags.events, &mode));
    let summary = summary.transpose()?;
    let mut counting = Counting {
        events: match &summary {
            Some(summary) => summary.events.clone(),
            None => machine::choose_events("ocount", &flags.events, Purpose::Count)?,
        },
        flags: &flags,
        mode,
        command,
        intervals,
        summary,
        printer: None,
        runs: Vec::new(),
    };
    let code = run_series("ocount", &flags.shared, |_| counting.run(&signals))?;
    if let Some(printer) = counting
        .printer
        .as_mut()
        .filter(|_| flags.shared.repeat.is_some())
    {
        printer.print(&Block::mean(&counting.runs))?;
    }
    Ok(code)
}

impl Counting<'_> {
    fn run(&mut self, signals: &Signals) -> Result<RunOutcome> {
        let (flags, mode) = (self.flags, &self.mode);
        let events = Vec::from_iter(self.events.iter().enumerate().map(|(position, choice)| {
            CountedEvent {
                encodings: choice.encodings.clone(),
                joins_previous: self
                    .summary
                    .iter()
                    .any(|summary| summary.joins_previous(position)),
            }
        }));
        if flags.verbose {
            let encodings = Vec::from_iter(events.iter().map(|event| &event.encodings));
            writeln!(std::io::stdout(), "{mode:?}\n{encodings:#x?}")?;
        }
        let pending = self.command.as_ref().map(|c| c.fork(signals)).transpose()?;
        host::raise_descriptor_limit();
        let counters = opening::counters(
            mode,
            pending.as_ref().map(|child| child.process.pid),
            events,
        )?;
        let printer = match &mut self.printer {
            Some(printer) => printer,
            none => none.insert(Printer::open(flags, mode, &self.events)?),
        };
        let keeps_apart = flags.separate_cpu || flags.separate_thread;
        if self.runs.is_empty() {
            let notices = match &self.summary {
                Some(summary) => summary.ungrouped_ratios(&counters),
                None => count::explain_timer_parts(mode, &self.events),
            };
            notices.into_iter().for_each(notify);
        }
        let mut results = Results::new(mode, self.events.clone(), counters, keeps_apart, notify);

        let began = Instant::now();
        if !matches!(mode, RunMode::Command(_)) {
            results.counters.start()?;
        }
        let mut child = (self.command.as_ref().zip(pending))
            .map(|(command, pending)| command.release(pending))
            .transpose()?;
        // The line goes to stdout, where it would spoil JSON.
        if child.is_none() && (flags.format == Format::Text || flags.output_file.is_some()) {
            launcher::announce_stop_command("ocount", "counting");
        }
        let deliver = |mut block: Block| {
            (self.summary.iter()).for_each(|summary| summary.derive(&mut block));
            if flags.shared.repeat.is_none() {
                return printer.print(&block);
            }
            self.runs.push(block);
            Ok(())
        };
        let timing = Timing {
            began,
            intervals: self.intervals,
            duration: flags.duration,
        };
        let (stop, ended) = count(&mut results, timing, child.as_mut(), signals, deliver);
        let is_up = flags.duration.is_some_and(|time| began.elapsed() >= time);
        results.counters.warnings().iter().for_each(tell);
        let status = match (&mut child, stop, &ended) {
            (None, ..) => None,
            (Some(child), None, Ok(())) => {
                launcher::tell_of_survivors(child, "counted", "ocount --process-list");
                let status = child.status();
                if matches!(mode, RunMode::Command(_)) {
                    let uncounted = results.counters.warning_of_uncounted(child.visible_time());
                    uncounted.into_iter().for_each(tell);
                }
                status.inspect(|&status| launcher::tell_failure("app process", status))
            }
            (Some(child), Some(stop), _) => child.end(stop, signals)?,
            (Some(child), None, Err(error)) if cli::is_closed_pipe(error) => {
                child.end(Stop::BY_ITSELF, signals)?
            }
            (Some(child), None, Err(error)) => outlast(error, child, signals)?,
        };
        let failure = match stop {
            None => status.and_then(how_it_failed),
            Some(_) => (!is_up).then(|| INTERRUPTED.to_owned()),
        };
        ended.map(|()| RunOutcome { status, failure })
    }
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
            (None, None) => host::wait_for_any([signals.as_fd()], None)?,
        }
    }
}

#[derive(Clone, Copy)]
struct Timing {
    began: Instant,
    intervals: Option<Intervals>,
    duration: Option<Duration>,
}

/// Delivers the counts at each interval, and when the command or the duration ends.
/// Returns the request that stopped the run, if one did, and whether the counts were written.
fn count(
    results: &mut Results,
    Timing {
        began,
        intervals,
        duration,
    }: Timing,
    mut child: Option<&mut Child>,
    signals: &Signals,
    mut deliver: impl FnMut(Block) -> Result<()>,
) -> (Option<Stop>, Result<()>) {
    let mut close_block = |results: &mut Results| {
        let elapsed = began.elapsed();
        let span = match intervals {
            Some(Intervals { length, .. }) => TimeSpan::Interval {
                length,
                ended: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            },
            None => TimeSpan::Whole(elapsed),
        };
        deliver(results.close_block(span, elapsed)?)
    };
    let mut blocks = 0;
    loop {
        let until_end = duration.map(|duration| duration.saturating_sub(began.elapsed()));
        let is_up = until_end == Some(Duration::ZERO);
        let stop = signals.take().or(is_up.then_some(Stop::BY_ITSELF));
        if stop.is_some() || child.as_mut().is_some_and(|child| child.status().is_some()) {
            return (stop, close_block(results));
        }
        let left = intervals.map(|i| (i.length * (blocks + 1)).saturating_sub(began.elapsed()));
        let went_on = if left.is_none_or(|left| !left.is_zero()) {
            wait(results, signals, left.into_iter().chain(until_end).min())
        } else {
            blocks += 1;
            close_block(results)
        };
        let is_last = intervals.and_then(|intervals| intervals.limit) == Some(blocks) && blocks > 0;
        if is_last || went_on.is_err() {
            return (is_last.then_some(Stop::BY_ITSELF), went_on);
        }
    }
}

/// Returns at a signal, after `most`, or earlier.
fn wait(results: &mut Results, signals: &Signals, most: Option<Duration>) -> Result<()> {
    let timeout = results.watch()?.into_iter().chain(most).min();
    let descriptors = results
        .counters
        .wake_up()
        .into_iter()
        .chain([signals.as_fd()]);
    Ok(host::wait_for_any(descriptors, timeout)?)
}
