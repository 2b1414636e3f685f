//! opcontrol's command line. It is walked here and not by clap, because scripts match the
//! messages of the shell script that opcontrol was; help and manual come from the same table.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, ArgAction};

use crate::cli::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Init,
    StartDaemon,
    Start,
    Dump,
    Stop,
    Shutdown,
    Reset,
    Save,
    Deinit,
    ListEvents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Vmlinux,
    NoVmlinux,
    KernelRange,
    Event,
    Separate,
    Callgraph,
    Image,
    SessionDir,
    BufferSize,
    BufferWatershed,
    CpuBufferSize,
    S390BufferSize,
    Obsolete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Meaning {
    Do(Action),
    Set(Setting),
    Setup,
    Status,
    Verbose,
    Help,
    Version,
}

/// The long name with `=VALUE` if it takes one, the short name, the meaning and the help.
type Flag = (&'static str, Option<char>, Meaning, &'static str);

#[rustfmt::skip]
const FLAGS: &[Flag] = {
    use {Action::*, Meaning::*, Setting::*};
    &[
        ("start", Some('s'), Do(Start), "Start sampling the whole system, and the daemon if need be"),
        ("start-daemon", None, Do(StartDaemon), "Start the daemon, but no sampling yet"),
        ("dump", Some('d'), Do(Dump), "Return when all samples so far can be read"),
        ("stop", Some('t'), Do(Stop), "Stop sampling and dump; the daemon stays"),
        ("shutdown", Some('h'), Do(Shutdown), "Stop sampling, dump, and end the daemon"),
        ("reset", None, Do(Reset), "Delete the samples of the current session"),
        ("save=NAME", None, Do(Save), "Move the samples of the current session to session NAME"),
        ("status", None, Status, "Show the daemon's state and the settings"),
        ("list-events", Some('l'), Do(ListEvents), "List the events, as ophelp does"),
        ("init", None, Do(Init), "Nothing: there is no driver to load"),
        ("deinit", None, Do(Deinit), "Shut the daemon down if it runs"),
        ("setup", None, Setup, "Save the settings that follow; each of them implies it"),
        ("vmlinux=FILE", None, Set(Vmlinux), "Name kernel samples from this kernel image, or from /proc/kallsyms"),
        ("no-vmlinux", None, Set(NoVmlinux), "File all kernel samples under no-vmlinux"),
        ("event=SPEC", Some('e'), Set(Event), "Sample name:count[:unitmask[:kernel[:user]]], or default; repeat it for more events"),
        ("separate=LIST", Some('p'), Set(Separate), "Keep samples apart by lib, kernel, thread or cpu; also all and none"),
        ("callgraph=DEPTH", Some('c'), Set(Callgraph), "Record up to DEPTH callers with each sample; 0 for none"),
        ("image=PATHS", Some('i'), Set(Image), "Keep only the samples of these images and applications, or of all"),
        ("session-dir=DIR", None, Set(SessionDir), "Keep samples in DIR (default /var/lib/oprofile); with --dump, --reset and the like it is not saved"),
        ("kernel-range=START,END", None, Set(KernelRange), "Saved but not needed: the running kernel tells its range"),
        ("buffer-size=NUMBER", None, Set(BufferSize), "Saved but not needed"),
        ("buffer-watershed=NUMBER", None, Set(BufferWatershed), "Saved but not needed"),
        ("cpu-buffer-size=NUMBER", None, Set(CpuBufferSize), "Saved but not needed"),
        ("s390hwsampbufsize=NUMBER", None, Set(S390BufferSize), "Saved but not needed"),
        ("xen=FILE", None, Set(Obsolete), "Obsolete and ignored"),
        ("active-domains=LIST", None, Set(Obsolete), "Obsolete and ignored"),
        ("note-table-size=NUMBER", None, Set(Obsolete), "Obsolete and ignored"),
        ("verbose", Some('V'), Verbose, "Have a daemon that starts log each request; a =LIST is accepted"),
        ("version", Some('v'), Version, "Print the version"),
        ("help", Some('?'), Help, "Print this help"),
    ]
};

pub fn command() -> clap::Command {
    let arguments = FLAGS.iter().map(|&(name, short, _, help)| {
        let (long, value) = name.split_once('=').unzip();
        let long = long.unwrap_or(name);
        let argument = Arg::new(long).long(long).short(short).help(help);
        match value {
            Some(value) => argument.value_name(value).action(ArgAction::Append),
            None => argument.action(ArgAction::SetTrue),
        }
    });
    clap::Command::new("opcontrol")
        .about("Set up, start and stop profiling of the whole system.")
        .disable_help_flag(true)
        .args(arguments)
}

/// An option as it was typed, with its value, which is empty if it takes none.
#[derive(Debug)]
pub struct Typed<T> {
    pub what: T,
    pub name: String,
    pub value: OsString,
}

impl<T> Typed<T> {
    pub fn invalid(&self) -> Failure {
        let (name, value) = (&self.name, self.value.display());
        Failure::new(format!(
            "Argument for {name}, {value}, is not valid argument."
        ))
    }
}

#[derive(Debug)]
pub enum Invocation {
    Help,
    Version,
    Work(Flags),
}

#[derive(Debug, Default)]
pub struct Flags {
    pub action: Option<Typed<Action>>,
    pub settings: Vec<Typed<Setting>>,
    pub status: bool,
    pub verbose: bool,
}

impl Flags {
    pub fn action(&self) -> Option<Action> {
        self.action.as_ref().map(|action| action.what)
    }

    pub fn starts(&self) -> bool {
        matches!(self.action(), Some(Action::Start | Action::StartDaemon))
    }
}

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Invocation, Failure> {
    let mut words = words.peekable();
    if words.peek().is_none() {
        return Ok(Invocation::Help);
    }
    let mut flags = Flags::default();
    let (mut has_setup, mut actions) = (false, 0);
    while let Some(word) = words.next() {
        let mut parts = word.as_bytes().splitn(2, |&byte| byte == b'=');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
        let attached = parts
            .next()
            .map(|value| OsStr::from_bytes(value).to_owned());
        let unknown = || Failure::new(format!("Unknown option \"{name}\". See opcontrol --help"));
        let (meaning, takes_value) = find(&name).ok_or_else(unknown)?;
        let is_stray = attached.is_some() && !takes_value && meaning != Meaning::Verbose;
        let value = match attached {
            None if takes_value => words.next_if(|next| !next.as_bytes().starts_with(b"-")),
            attached => attached,
        };
        let typed = Typed {
            what: (),
            name,
            value: value.unwrap_or_default(),
        };
        if takes_value && typed.value.is_empty() {
            return Err(Failure::new(format!(
                "No value given for option {}",
                typed.name
            )));
        }
        // The state file has a line for each value.
        if is_stray || typed.value.as_bytes().iter().any(u8::is_ascii_control) {
            return Err(typed.invalid());
        }
        let Typed { name, value, .. } = typed;
        match meaning {
            Meaning::Help => return Ok(Invocation::Help),
            Meaning::Version => return Ok(Invocation::Version),
            Meaning::Setup => has_setup = true,
            Meaning::Status => flags.status = true,
            Meaning::Verbose => flags.verbose = true,
            Meaning::Set(what) => flags.settings.push(Typed { what, name, value }),
            Meaning::Do(what) => {
                actions += 1;
                flags.action = Some(Typed { what, name, value });
            }
        }
    }
    if !flags.status {
        check_combination(&flags, has_setup, actions).map_err(Failure::new)?;
    }
    Ok(Invocation::Work(flags))
}

/// The meaning of `--long` or `-s`, and whether it takes a value.
fn find(typed: &str) -> Option<(Meaning, bool)> {
    FLAGS.iter().find_map(|&(name, short, meaning, _)| {
        let is_long = typed.strip_prefix("--") == name.split('=').next();
        let is_short = short.is_some_and(|short| typed == format!("-{short}"));
        (is_long || is_short).then_some((meaning, name.contains('=')))
    })
}

fn check_combination(flags: &Flags, has_setup: bool, actions: u32) -> Result<(), String> {
    let mut settings = flags.settings.iter();
    let sets_up = has_setup || settings.any(|setting| setting.what != Setting::SessionDir);
    match flags.action.as_ref().map(|action| &action.name) {
        Some(last) if actions > 1 => {
            Err(format!("Option \"{last}\" not valid with other options."))
        }
        Some(action) if sets_up && !flags.starts() => {
            Err(format!("Option \"--setup\" not valid with \"{action}\"."))
        }
        _ if flags.verbose && !flags.starts() => {
            Err("Option --verbose may only be used with --start or --start-daemon".into())
        }
        None if flags.settings.is_empty() => Err("No options specified for --setup.".into()),
        _ => Ok(()),
    }
}
