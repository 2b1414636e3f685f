//! `operf`: records a profile.

mod explain;
mod flags;
mod java;
mod outcome;
mod rotation;
mod schedule;
mod trace;
pub(crate) mod wall_clock;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail};
use clap::CommandFactory;
use events::{Choice, Purpose};
use host::Signals;
use profile::Profile;
use recorder::{OpenRecorder, Plan, ReadAhead};
use symbols::RunningKernel;

use self::flags::Flags;
use self::java::Java;
use self::schedule::{ENDED_EARLY, STARTED, Schedule, after};
use crate::cli::{Failure, tell};
use crate::repeats::{RunOutcome, run_series};
use crate::workload::{EarlierDescendants, Ending, Waiter, Workload};
use crate::{launcher, machine};

const CANNOT_WRITE: u8 = 4;

pub fn command() -> clap::Command {
    Flags::command()
}

pub fn run() -> Result<ExitCode> {
    launcher::with_flags(operf)
}

fn operf(mut flags: Flags, signals: Signals) -> Result<ExitCode> {
    host::check_proc().map_err(Failure::new)?;
    let shared = flags.shared.clone();
    let mut last_run = Profile::default();
    let code = run_series("operf", &shared, |number| {
        flags.append |= number > 1;
        record(&flags, &signals, &mut last_run)
    })?;
    tell("\nProfiling done.");
    explain::conclude(&flags, &last_run);
    Ok(code)
}

/// Records one run, and leaves its events and books in `last_run`.
fn record(flags: &Flags, signals: &Signals, last_run: &mut Profile) -> Result<RunOutcome> {
    let mut workload = Workload::of::<Flags>(&flags.target, &flags.shared.command)?;
    flags.shared.check_repeat::<Flags>()?;
    let kernel = RunningKernel::new(flags.vmlinux.as_deref()).map_err(Failure::new)?;
    let hides_addresses = kernel.hides_addresses();
    let no_kernel_names = machine::missing_kernel_names(&kernel);
    let mut plan = plan(flags, &workload)?;
    let (trace, _probes) = trace::choose(&flags.trace, &workload)?;
    plan.trace = trace;
    let mut encodings = plan.events.iter().flat_map(|choice| &choice.encodings);
    let samples_kernel = encodings.any(|encoding| !encoding.exclude_kernel);
    let kernel = ReadAhead::start(kernel, samples_kernel)?;
    flags
        .session_dir
        .as_deref()
        .map(check_directory)
        .transpose()?;
    let claim = flags
        .rotation
        .retention()
        .claim(flags.session_dir.as_deref())
        .map_err(Failure::new)?;
    if flags.append {
        keep_default_count(&mut plan.events, &claim.current().map_err(Failure::new)?);
        claim
            .check_append(&plan.profile_events())
            .map_err(Failure::new)?;
    }
    if samples_kernel && hides_addresses {
        tell(
            "Kernel profiling is not possible with current system config.\n\
             Set /proc/sys/kernel/kptr_restrict to 0 to collect kernel samples.",
        );
    }
    no_kernel_names
        .iter()
        .filter(|_| samples_kernel)
        .for_each(tell);
    let verbose = !flags.verbose.is_empty();
    if verbose {
        writeln!(std::io::stdout(), "{plan:#?}")?;
    }
    let session_dir = claim.session_dir().to_owned();

    let java = flags.java.then(|| Java::new(&mut workload, &mut plan));
    let java = java.transpose()?;
    let mut delay = flags.delay.filter(|delay| !delay.is_zero());
    let mut waiter = Waiter::new(&workload, signals);
    let command = workload.command.as_ref();
    let pending = command.map(|c| c.fork(signals)).transpose()?;
    // Attaching later is the same as starting later, and costs the target nothing.
    let attaches_later = delay.is_some() && !workload.attached().is_empty();
    if attaches_later && waiter.wait(after(delay.take()), None)? != Ending::TimeIsUp {
        bail!(ENDED_EARLY);
    }
    let scope = workload.scope(pending.as_ref(), delay.is_none());
    let waits_for_exec = !scope.is_per_cpu();
    let left_out = EarlierDescendants::of(&workload);
    plan.not_profiled = left_out.description();
    let opened = OpenRecorder::new(plan, scope).map_err(|error| workload.cannot_open(error))?;
    for notice in &opened.notices {
        tell(format_args!("operf: {notice}"));
    }
    if let Some(java) = &java {
        java.load_into_ready(workload.attached());
    }
    let mut schedule = Schedule {
        is_sampling: pending.is_some() && delay.is_none(),
        delay,
        duration: flags.duration,
        deadline: None,
        is_repeated: flags.shared.repeat.is_some(),
        failure: None,
    };
    if schedule.is_sampling {
        if !waits_for_exec {
            opened.start_sampling()?;
        }
        tell(STARTED);
    }
    if let Some((command, pending)) = command.zip(pending) {
        waiter.child = Some(command.release(pending)?);
    }
    schedule.deadline = after(
        flags
            .duration
            .map(|length| length + delay.unwrap_or_default()),
    );

    let recorded = match opened.begin(claim, || kernel.stop()) {
        Ok(recording) => schedule.sample(recording, &mut waiter),
        Err(error) => (Err(error.into()), Ending::RecorderFailed),
    };
    let (finished, ending) = match recorded {
        (Ok(finished), ending) => (finished, ending),
        (Err(error), ending) => {
            return Err(outlast(&error, ending, schedule.deadline, waiter)?.into());
        }
    };
    // Before the command is ended, because a JVM deletes its dump only once it is let go.
    java.into_iter().for_each(Java::finish);
    let status = waiter.conclude(ending)?;
    if verbose {
        writeln!(std::io::stdout(), "{:#?}", finished.this_run.books)?;
    }
    left_out.warning().iter().for_each(tell);
    outcome::tell_warnings(&finished, &session_dir);
    *last_run = finished.this_run;
    let failure = schedule.failure;
    Ok(RunOutcome { status, failure })
}

/// The recording has failed, which is no reason to harm the command: it runs to its end.
fn outlast(
    error: &anyhow::Error,
    mut ending: Ending,
    deadline: Option<Instant>,
    mut waiter: Waiter<'_>,
) -> Result<Failure> {
    if ending == Ending::RecorderFailed && waiter.child.is_some() {
        tell(format_args!(
            "operf: {error:#}\noperf: Sampling has stopped, and the command runs on."
        ));
        ending = waiter.wait(deadline, None)?;
    }
    waiter.conclude(ending)?;
    let key_text = "Error converting operf sample data to oprofile sample format";
    Ok(Failure::new(format!("{error:#}\n{key_text}")).with_status(CANNOT_WRITE))
}

fn plan(flags: &Flags, workload: &Workload) -> Result<Plan> {
    let purpose = Purpose::Sample {
        callgraph: flags.unwind().is_some(),
    };
    let mut plan = Plan::new(match flags.is_wall_clock() {
        true => vec![wall_clock::event::<Flags>(&flags.events)?],
        false => workload.choose_events(&flags.events, purpose)?,
    });
    plan.unwind = flags.unwind();
    plan.expects_jvm = workload.has_jvm();
    plan.separate_thread = flags.separate_thread;
    plan.separate_cpu = flags.separate_cpu;
    plan.adapt_count = !flags.append && flags.shared.repeat.is_none();
    plan.append = flags.append;
    plan.classic = !flags.no_classic;
    plan.subject = workload.to_string();
    flags.rotation.apply_to(&mut plan);
    Ok(plan)
}

/// A mistyped directory must not quietly become a new session.
fn check_directory(path: &Path) -> Result<(), Failure> {
    let shown = path.display();
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => Ok(()),
        Ok(_) => Err(Failure::new(format!(
            "Passed session-dir {shown} is not a directory"
        ))),
        Err(error) => Err(Failure::new(format!(
            "stat operation on passed session-dir failed: {error}\nCreate {shown} first, or name another directory."
        ))),
    }
}

/// Lets the default event add to the column that an earlier run gave it.
fn keep_default_count(choices: &mut [Choice], current: &Profile) {
    for choice in choices
        .iter_mut()
        .filter(|choice| choice.is_default && choice.is_timer())
    {
        let earlier = current.events().map(|(_, event)| event);
        let earlier = earlier.filter(|event| event.name == choice.event.name);
        let counts = earlier
            .map(|event| event.count)
            .filter(|&count| count >= choice.event.count);
        choice.event.count = counts.min().unwrap_or(choice.event.count);
    }
}
