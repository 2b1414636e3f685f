//! What `/proc` tells of a JVM, and whether it is safe to signal.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use guard::RootedPath;
use host::Process;
use memchr::memmem;
use rustix::process::Signal;

use crate::user::User;
use crate::{Error, agent, lease};

/// Threads' names as the kernel keeps them. Java 8 gives its threads none.
const FIRST_THREAD: &str = "VM Thread";
/// The second starts after the JVM has deleted any socket that has its name.
const READY_THREADS: [&str; 2] = ["Signal Dispatch", "Service Thread"];
/// HotSpot's file of counters has at most 2 MiB.
const MAX_COUNTERS_SIZE: u64 = 2 << 20;

/// Whether a process that maps a file of this name may be a JVM. OpenJ9 has one too.
pub fn is_jvm_library(path: &Path) -> bool {
    path.file_name() == Some(OsStr::new("libjvm.so"))
}

/// A process that has a JVM's library mapped, as it was at one moment.
#[derive(Debug)]
pub struct Jvm {
    pub(crate) process: Process,
    directory: PathBuf,
    /// The paths that it has mapped, as they are shown to us.
    files: Vec<PathBuf>,
    status: String,
}

impl Jvm {
    pub fn of(process: Process) -> Option<Self> {
        let directory = host::proc_dir(process.pid)?;
        let maps = fs::read(directory.join("maps")).ok()?;
        let files = maps.split(|&byte| byte == b'\n').filter_map(|line| {
            let path = &line[memchr::memchr(b'/', line)?..];
            let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
            Some(PathBuf::from(OsStr::from_bytes(path)))
        });
        let status = fs::read(directory.join("status")).ok()?;
        let jvm = Self {
            process,
            directory,
            files: files.collect(),
            status: String::from_utf8_lossy(&status).into_owned(),
        };
        let has_library = jvm.files.iter().any(|file| is_jvm_library(file));
        (has_library && !process.has_ended()).then_some(jvm)
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.directory.join("root")
    }

    /// Its id in its own pid namespace.
    pub(crate) fn own_pid(&self) -> u32 {
        // Before Linux 4.1 only the name of its file of counters tells.
        let by_counters = || self.counters()?.file_name()?.to_str()?.parse().ok();
        let own = self.field("NSpid:").last().and_then(|id| id.parse().ok());
        own.or_else(by_counters).unwrap_or(self.process.pid)
    }

    pub(crate) fn user(&self) -> Result<User, Error> {
        let effective = |key| self.field(key).nth(1)?.parse().ok();
        let ids = effective("Uid:").zip(effective("Gid:"));
        ids.map(|(uid, gid)| User { uid, gid }).ok_or(Error::Ended)
    }

    pub(crate) fn has_agent_loaded(&self) -> bool {
        self.has_file(agent::FILE)
    }

    /// Whether it was started with the agent, for good or under the lease with this `option`.
    pub(crate) fn was_started_with_agent(&self, option: Option<&str>) -> bool {
        self.options().iter().any(|word| {
            word.contains("-agent")
                && word.contains(agent::NAME)
                && (!word.contains(lease::OPTION) || option.is_some_and(|own| word.ends_with(own)))
        })
    }

    /// Fails if it will not take a request, however long we wait.
    pub(crate) fn check_attachable(&self) -> Result<(), Error> {
        let is_flag = |word: &String| word.ends_with("-XX:+DisableAttachMechanism");
        if self.has_file("libj9vm") {
            Err(Error::OpenJ9)
        } else if matches!(self.field("State:").next(), Some("T" | "t")) {
            Err(Error::Stopped)
        } else if !(self.says_it_attaches()).unwrap_or_else(|| !self.options().iter().any(is_flag))
        {
            Err(Error::Disabled)
        } else {
            Ok(())
        }
    }

    /// Whether a JVM runs in it and answers SIGQUIT. Having the library mapped proves neither.
    pub fn is_safe_to_signal(&self) -> bool {
        let caught = self.field("SigCgt:").next();
        let caught = caught.and_then(|mask| u128::from_str_radix(mask, 16).ok());
        let tasks = fs::read_dir(self.directory.join("task")).into_iter();
        let names = tasks.flatten().flatten();
        let names = names.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
        let names: Vec<_> = names.collect();
        let has_thread = |wanted| names.iter().any(|name| name.trim_end() == wanted);
        // Java 8 maps its classes when it starts, and catches the signal once it is ready for it.
        let is_java_8 = || !has_thread(FIRST_THREAD) && self.has_file("rt.jar");
        caught.is_some_and(|mask| mask >> (Signal::QUIT.as_raw() - 1) & 1 == 1)
            && (READY_THREADS.into_iter().all(has_thread) || names.len() > 2 && is_java_8())
    }

    /// What HotSpot's counters say, unless it keeps none or has yet to.
    fn says_it_attaches(&self) -> Option<bool> {
        const KEY: &[u8] = b"sun.rt.jvmCapabilities\0";
        let file = RootedPath::new(self.root(), self.counters()?);
        let file = file.follow().and_then(|file| file.open()).ok()?;
        let mut counters = Vec::new();
        let read = file.take(MAX_COUNTERS_SIZE).read_to_end(&mut counters);
        let value = &counters[read.ok().and(memmem::find(&counters, KEY))? + KEY.len()..];
        // The value follows the name's padding, and has a digit for each capability.
        let first = value.iter().take(8).find(|&&byte| byte != 0)?;
        Some(*first == b'1')
    }

    fn counters(&self) -> Option<&Path> {
        let mut files = self.files.iter().map(PathBuf::as_path);
        files.find(|file| file.parent().is_some_and(|it| is_named(it, "hsperfdata_")))
    }

    fn has_file(&self, start: &str) -> bool {
        self.files.iter().any(|file| is_named(file, start))
    }

    /// The words of its command line, and of the variables that add to that.
    fn options(&self) -> Vec<String> {
        let strings = |file| {
            let bytes = fs::read(self.directory.join(file)).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            Vec::from_iter(text.split('\0').map(str::to_owned))
        };
        let variables = strings("environ");
        let added = variables.iter().filter_map(|variable| {
            let (name, words) = variable.split_once('=')?;
            let adds = matches!(
                name,
                "JAVA_TOOL_OPTIONS" | "JDK_JAVA_OPTIONS" | "_JAVA_OPTIONS"
            );
            adds.then(|| words.split_whitespace().map(str::to_owned))
        });
        added.flatten().chain(strings("cmdline")).collect()
    }

    fn field(&self, key: &str) -> impl Iterator<Item = &str> {
        let line = self.status.lines().find_map(|line| line.strip_prefix(key));
        line.unwrap_or_default().split_whitespace()
    }
}

fn is_named(path: &Path, start: &str) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_bytes().starts_with(start.as_bytes())
}
