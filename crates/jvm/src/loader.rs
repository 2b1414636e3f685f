//! Gives the agent to each JVM of one recording, and takes it out of service at the end.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use host::Process;

use crate::attach::Attachment;
use crate::error::cannot;
use crate::launcher::is_java_command;
use crate::lease::Lease;
use crate::{Agent, Error, Jvm, agent};

/// What was done with one JVM.
#[derive(Debug)]
pub enum Outcome {
    Loaded,
    /// The JVM was started with the agent.
    HadIt,
    Failed(Error),
}

/// Loads agents, which describe code until the loader is dropped. Any thread may use it.
pub struct Loader {
    agent: Agent,
    /// The lease of a JVM that we start, and the option that names it.
    launch: OnceLock<(Lease, String)>,
    /// The JVMs that were met and still run, each with its attachment once that is made.
    met: Mutex<Vec<(Process, Option<Attachment>)>>,
    is_closing: AtomicBool,
}

impl Loader {
    pub fn new(agent: Agent) -> Self {
        Self {
            agent,
            launch: OnceLock::new(),
            met: Mutex::default(),
            is_closing: AtomicBool::new(false),
        }
    }

    /// The first argument that gives the agent to `program`, if that is `java` and its `arguments`
    /// do not name the agent.
    ///
    /// `JAVA_TOOL_OPTIONS` would reach the JVMs that a script starts too. But they would announce
    /// it on their stderr, and one that cannot read the agent would not start at all.
    pub fn argument_for(
        &self,
        program: &Path,
        arguments: &[OsString],
    ) -> Result<Option<OsString>, Error> {
        let path = self.agent.path();
        let names_agent = |word: &OsString| word.to_string_lossy().contains(agent::NAME);
        // The JVM takes the first `=` for the end of the path.
        if !is_java_command(program)
            || arguments.iter().any(names_agent)
            || path.to_string_lossy().contains('=')
        {
            return Ok(None);
        }
        let tmp = Path::new("/tmp");
        let lease = Lease::new_in(tmp).map_err(cannot("create a file in /tmp"))?;
        let option = lease.option(tmp);
        let (_, option) = self.launch.get_or_init(|| (lease, option));
        let parts = [
            "-agentpath:".into(),
            path.into(),
            format!("={option}").into(),
        ];
        Ok(Some(OsString::from_iter::<[OsString; 3]>(parts)))
    }

    /// Loads the agent into `process`, which can take seconds. `None` if it is no JVM, or one that
    /// was met before.
    pub fn load_into(&self, process: Process) -> Option<Outcome> {
        let jvm = Jvm::of(process)?;
        {
            let mut met = self.met();
            met.retain(|(known, _)| !known.has_ended());
            if met.iter().any(|(known, _)| known.pid == process.pid) {
                return None;
            }
            met.push((process, None));
        }
        if jvm.was_started_with_agent(self.launch.get().map(|(_, option)| &**option)) {
            return Some(Outcome::HadIt);
        }
        let is_wanted = || !self.is_closing.load(Ordering::Relaxed);
        Some(match Attachment::new(jvm, &self.agent, is_wanted) {
            Ok(attachment) => {
                self.met().push((process, Some(attachment)));
                Outcome::Loaded
            }
            Err(_) if process.has_ended() => Outcome::Failed(Error::Ended),
            Err(error) => Outcome::Failed(error),
        })
    }

    /// Stops the waiting for JVMs that are still starting.
    pub fn close(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    fn met(&self) -> MutexGuard<'_, Vec<(Process, Option<Attachment>)>> {
        self.met.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
