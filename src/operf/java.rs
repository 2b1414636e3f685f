//! `--java`: gives a `java` command exact lines, and the JVMTI agent to each profiled JVM whose
//! memory cannot be read.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};

use anyhow::Result;
use host::Process;
use jvm::{JvmProcess, Loader, Outcome};
use profile::Notice;
use recorder::{MappingListener, Plan};

use crate::cli::{Failure, tell};
use crate::workload::Workload;

/// The agents work until this is dropped.
pub struct Java {
    loading: Arc<Loading>,
    /// The processes that have mapped a JVM's library. `None` ends `listener`.
    sightings: Sender<Option<u32>>,
    listener: Option<JoinHandle<()>>,
}

struct Loading {
    loader: Loader,
    has_found_any: AtomicBool,
    /// The listener waits for this. If it took a ready JVM, sampling would not wait for the agent.
    ready_jvms_done: Once,
}

impl Java {
    /// Gives its options to a command that is `java`, and has the recorder tell of all JVMs.
    pub fn new(workload: &mut Workload, plan: &mut Plan) -> Result<Self> {
        let failure = |error| Failure::new(format!("operf: --java: {error}"));
        let loader = Loader::default();
        if let Some(command) = &mut workload.command {
            let arguments = loader.arguments_for(&command.program, command.arguments());
            let arguments = arguments.map_err(failure)?;
            if !arguments.is_empty() {
                let words = arguments.join(" ".as_ref());
                tell(format_args!("operf: Giving java {}", words.display()));
            }
            for argument in arguments.into_iter().rev() {
                command.prepend_argument(argument);
            }
        }
        plan.expects_jvm = true;
        let loading = Arc::new(Loading {
            loader,
            has_found_any: AtomicBool::new(false),
            ready_jvms_done: Once::new(),
        });
        let (sightings, sighted) = mpsc::channel();
        let (shared, sender) = (loading.clone(), sightings.clone());
        plan.mapping_listener = Some(MappingListener::new(move |pid, path| {
            if jvm::is_jvm_library(path) {
                let _ = sender.send(Some(pid));
            }
        }));
        let is_sampled = workload.is_sampled();
        let listener = thread::Builder::new().spawn(move || {
            shared.ready_jvms_done.wait();
            let (shared, pids) = (&shared, sighted.iter().map_while(|pid| pid));
            // A JVM that is starting or hung must not hold up the others.
            thread::scope(|scope| {
                for process in pids.filter_map(Process::find).filter(is_sampled) {
                    let load = move || shared.load_into(process);
                    if thread::Builder::new().spawn_scoped(scope, load).is_err() {
                        load();
                    }
                }
            });
        })?;
        Ok(Self {
            loading,
            sightings,
            listener: Some(listener),
        })
    }

    /// Loads the agent before sampling starts, so that its own work stays out of the profile.
    pub fn load_into_ready(&self, processes: &[Process]) {
        let is_ready = |process: &&Process| {
            JvmProcess::of(**process).is_some_and(|jvm| jvm.check_safe_to_signal().is_ok())
        };
        (processes.iter().filter(is_ready)).for_each(|&process| self.loading.load_into(process));
        self.loading.ready_jvms_done.call_once(|| ());
    }

    pub fn finish(mut self) {
        self.stop_listening();
        if !self.loading.has_found_any.load(Ordering::Relaxed) {
            tell(Notice::warning(
                "--java found no running JVM among the profiled processes.",
            ));
        }
    }

    fn stop_listening(&mut self) {
        self.loading.loader.close();
        self.loading.ready_jvms_done.call_once(|| ());
        let _ = self.sightings.send(None);
        // A thread that is attaching still has files to remove.
        let _ = self.listener.take().map(JoinHandle::join);
    }
}

impl Drop for Java {
    fn drop(&mut self) {
        self.stop_listening();
    }
}

impl Loading {
    fn load_into(&self, process: Process) {
        let Some(outcome) = self.loader.load_into(process) else {
            return;
        };
        self.has_found_any.store(true, Ordering::Relaxed);
        let pid = process.pid;
        match outcome {
            Outcome::Readable => {}
            Outcome::Loaded(reason) => tell(format_args!(
                "operf: Loaded the agent into the JVM with pid {pid}, because {reason}. \
                 It goes idle when this recording ends. Code that was compiled earlier has \
                 coarse lines, unless the JVM has -XX:+DebugNonSafepoints"
            )),
            Outcome::HadIt => tell(format_args!(
                "operf: The JVM with pid {pid} was started with the agent"
            )),
            Outcome::Failed(error) => tell(Notice {
                cure: error.cure().map(str::to_owned),
                ..Notice::warning(format!(
                    "the agent could not be loaded into process {pid}: {error}."
                ))
            }),
        }
    }
}
