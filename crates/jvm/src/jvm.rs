//! What `/proc` tells of a JVM, and whether it is safe to signal.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use guard::RootedPath;
use host::{Process, TaskStatus};
use runtimes::hotspot::is_jvm_library;
use rustix::process::Signal;

use crate::counters::Counters;
use crate::launcher::is_launcher;
use crate::user::User;
use crate::{Error, agent, lease};

/// Threads' names as the kernel keeps them. Java 8 gives its threads none.
const FIRST_THREAD: &str = "VM Thread";
/// The service thread starts after the JVM has deleted any old socket with its id.
const READY_THREADS: [&str; 2] = ["Signal Dispatch", "Service Thread"];
/// How the words begin that make a JVM read further options from a file.
const OPTION_FILES: [&str; 3] = ["@", "-XX:Flags=", "-XX:VMOptionsFile="];

/// A process that has a JVM's library mapped, as it was at one moment.
#[derive(Debug)]
pub struct JvmProcess {
    pub(crate) process: Process,
    pub(crate) directory: PathBuf,
    /// The paths that the process has mapped, as they are shown to us.
    files: Vec<PathBuf>,
    status: TaskStatus,
}

impl JvmProcess {
    pub fn of(process: Process) -> Option<Self> {
        let directory = host::proc_dir(process.pid)?;
        let maps = fs::read(directory.join("maps")).ok()?;
        let files = maps.split(|&byte| byte == b'\n').filter_map(|line| {
            let path = &line[memchr::memchr(b'/', line)?..];
            let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
            Some(PathBuf::from(OsStr::from_bytes(path)))
        });
        let status = host::read_status(&directory).ok()?;
        let jvm = Self {
            process,
            directory,
            files: files.collect(),
            status,
        };
        let has_library = jvm.files.iter().any(|file| is_jvm_library(file));
        (has_library && !process.has_ended()).then_some(jvm)
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.directory.join("root")
    }

    /// The JVM's id in its own pid namespace.
    pub(crate) fn own_pid(&self) -> u32 {
        // Before Linux 4.1 only the name of its file of counters tells.
        let by_counters = || self.counters_path()?.file_name()?.to_str()?.parse().ok();
        let own = self.status.nspid.iter().flatten().last();
        own.map(|id| id.cast_unsigned())
            .or_else(by_counters)
            .unwrap_or(self.process.pid)
    }

    pub(crate) fn user(&self) -> User {
        User {
            uid: self.status.euid,
            gid: self.status.egid,
        }
    }

    pub(crate) fn has_agent_loaded(&self) -> bool {
        self.has_file(agent::FILE)
    }

    /// Whether the JVM was started with the agent, either without a lease or with the one that
    /// `option` names.
    pub(crate) fn was_started_with_agent(&self, option: Option<&str>) -> bool {
        self.options().iter().any(|word| {
            word.contains("-agent")
                && word.contains(agent::NAME)
                && (!word.contains(lease::OPTION) || option.is_some_and(|own| word.ends_with(own)))
        })
    }

    /// Fails if the JVM will not take a request, however long we wait.
    pub(crate) fn check_attachable(&self) -> Result<(), Error> {
        let is_flag = |word: &String| word.ends_with("-XX:+DisableAttachMechanism");
        let allows_attaching = || match self.counters() {
            Some(counters) => counters.allows_attaching,
            None => !self.options().iter().any(is_flag),
        };
        if self.has_file("libj9vm") {
            Err(Error::OpenJ9)
        } else if self.status.state.starts_with(['T', 't']) {
            Err(Error::Stopped)
        } else if !allows_attaching() {
            Err(Error::Disabled)
        } else {
            Ok(())
        }
    }

    /// Fails unless SIGQUIT would reach HotSpot's own handler, in a JVM that has finished starting.
    pub fn check_safe_to_signal(&self) -> Result<(), Error> {
        let names_file = |word: &String| OPTION_FILES.iter().any(|start| word.starts_with(start));
        // `/proc` tells that a signal has a handler, but not whose. A program that embeds a JVM may
        // have its own.
        if !self.has_file("libjli.so") || !is_launcher(&self.directory.join("exe")) {
            return Err(Error::Embedded);
        }
        match (self.handles_sigquit(), self.counters()) {
            (_, Some(counters)) if !counters.has_started => Err(Error::Starting),
            (false, _) => Err(Error::NotReady),
            (true, None) if self.options().iter().any(names_file) => Err(Error::HiddenOptions),
            (true, _) => Ok(()),
        }
    }

    /// Whether the signal is caught, and HotSpot's thread for it runs. Under `-Xrs` neither holds.
    fn handles_sigquit(&self) -> bool {
        let is_caught = self.status.sigcgt >> (Signal::QUIT.as_raw() - 1) & 1 == 1;
        let tasks = fs::read_dir(self.directory.join("task")).into_iter();
        let names = tasks.flatten().flatten();
        let names = names.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
        let names: Vec<_> = names.collect();
        let has_thread = |wanted| names.iter().any(|name| name.trim_end() == wanted);
        // Java 8 maps its classes when it starts, and catches the signal once it is ready for it.
        let is_java_8 = || !has_thread(FIRST_THREAD) && self.has_file("rt.jar");
        is_caught && (READY_THREADS.into_iter().all(has_thread) || names.len() > 2 && is_java_8())
    }

    /// What HotSpot's counters say, unless it keeps none or has yet to.
    fn counters(&self) -> Option<Counters> {
        let file = RootedPath::new(self.root(), self.counters_path()?);
        Counters::read(file.follow().and_then(|file| file.open()).ok()?)
    }

    fn counters_path(&self) -> Option<&Path> {
        let mut files = self.files.iter().map(PathBuf::as_path);
        files.find(|file| file.parent().is_some_and(|it| is_named(it, "hsperfdata_")))
    }

    fn has_file(&self, start: &str) -> bool {
        self.files.iter().any(|file| is_named(file, start))
    }

    /// The words of the command line, and of the environment variables that add options to it.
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
}

fn is_named(path: &Path, start: &str) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_bytes().starts_with(start.as_bytes())
}
