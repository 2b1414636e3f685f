//! Gives the agent to each JVM of one recording that needs it, and takes it out of service at the
//! end.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use host::Process;
use runtimes::hotspot::Unsupported;

use crate::attach::Attachment;
use crate::error::cannot;
use crate::launcher::{is_java_command, is_openj9};
use crate::lease::Lease;
use crate::{Agent, Error, JvmProcess, agent};

/// These flags make HotSpot keep the position of each instruction, and not only of its safepoints.
const EXACT_LINES: [&str; 2] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"];

/// What was done with one JVM.
#[derive(Debug)]
pub enum Outcome {
    /// The JVM's memory can be read, so the JVM was left alone.
    Readable,
    /// The JVM got the agent, because its memory cannot be read for this reason.
    Loaded(Unsupported),
    /// The JVM was started with the agent.
    HadIt,
    Failed(Error),
}

/// Loads agents, which describe code until the loader is dropped. Any thread may use it.
#[derive(Default)]
pub struct Loader {
    /// The agent is looked for when a JVM first needs it.
    agent: OnceLock<Agent>,
    /// The lease of a JVM that we start, and the option that names it.
    launch: OnceLock<(Lease, String)>,
    /// The JVMs that were met and still run, each with its attachment once that is made.
    met: Mutex<Vec<(Process, Option<Attachment>)>>,
    is_closing: AtomicBool,
}

impl Loader {
    fn agent(&self) -> Result<&Agent, Error> {
        match self.agent.get() {
            Some(agent) => Ok(agent),
            None => Agent::beside_tools().map(|found| self.agent.get_or_init(|| found)),
        }
    }

    /// The first arguments for `program`, if that is `java` and its `arguments` do not name the
    /// agent. HotSpot gets the flags for exact lines, and OpenJ9 the agent.
    ///
    /// `JAVA_TOOL_OPTIONS` would reach the JVMs that a script starts too. But they would announce
    /// it on their stderr, and one that cannot read the agent would not start at all.
    pub fn arguments_for(
        &self,
        program: &Path,
        arguments: &[OsString],
    ) -> Result<Vec<OsString>, Error> {
        let names_agent = |word: &OsString| word.to_string_lossy().contains(agent::NAME);
        if !is_java_command(program) || arguments.iter().any(names_agent) {
            return Ok(Vec::new());
        }
        if !is_openj9(program) {
            return Ok(EXACT_LINES.map(OsString::from).into());
        }
        let path = self.agent()?.path();
        // The JVM takes the first `=` for the end of the path.
        if path.to_string_lossy().contains('=') {
            return Ok(Vec::new());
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
        Ok(vec![OsString::from_iter::<[OsString; 3]>(parts)])
    }

    /// Loads the agent into `process` if it needs that, which can take seconds. `None` if it is no
    /// JVM, or one that was met before.
    pub fn load_into(&self, process: Process) -> Option<Outcome> {
        let jvm = JvmProcess::of(process)?;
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
        let Err(reason) = jvm.check_readable(is_wanted) else {
            return Some(Outcome::Readable);
        };
        let attach = |agent| Attachment::new(jvm, agent, is_wanted);
        Some(match self.agent().and_then(attach) {
            Ok(attachment) => {
                self.met().push((process, Some(attachment)));
                Outcome::Loaded(reason)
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
