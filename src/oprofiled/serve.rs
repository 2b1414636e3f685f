//! The daemon's life: it does what opcontrol asks, one request at a time.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::Result;
use daemon::{Client, DaemonRequest, Listener, Status};
use host::Signals;
use profile::Notice;
use recorder::Recording;

use crate::cli::tell;

/// Any user may ask for a dump, but not so often that the daemon does nothing else.
const REST_AFTER_OPEN_DUMP: Duration = Duration::from_secs(1);

/// What the daemon logs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Warnings,
    EachRequest,
}

struct Server<'a> {
    recording: &'a Recording,
    listener: &'a Listener,
    is_sampling: bool,
    verbosity: Verbosity,
}

/// Returns with the session complete, after a shutdown, a signal or a failure of the recorder.
pub fn serve(
    recording: Recording,
    listener: Listener,
    signals: &Signals,
    verbosity: Verbosity,
) -> Result<()> {
    let mut server = Server {
        recording: &recording,
        listener: &listener,
        is_sampling: false,
        verbosity,
    };
    let last_client = server.run(signals);
    let before = server.status();
    // The sockets go first, because the next daemon may make its own once the session is unlocked.
    drop(listener);
    let outcome = recording.finish(None).map_err(Into::into);
    let outcome = outcome
        .map(|finished| finished.warnings)
        .inspect(|w| log(w));
    if let Some(mut client) = last_client? {
        client.reply(before, &outcome);
        // The client waits until the connection closes, so leave that to our exit.
        std::mem::forget(client);
    }
    outcome.map(drop)
}

fn log(warnings: &[Notice]) {
    warnings.iter().for_each(tell);
}

impl Server<'_> {
    fn status(&self) -> Status {
        Status {
            pid: std::process::id(),
            is_sampling: self.is_sampling,
        }
    }

    /// Returns the client that is to hear how the recording ended, if there is one.
    fn run(&mut self, signals: &Signals) -> Result<Option<Client>> {
        let mut rested = Instant::now();
        loop {
            let rest = rested.checked_duration_since(Instant::now());
            let always = [
                signals.as_fd(),
                self.recording.as_fd(),
                self.listener.control_socket(),
            ];
            let open_dumps = rest.is_none().then(|| self.listener.dump_socket());
            host::wait_for_any(always.into_iter().chain(open_dumps), rest)?;
            if signals.take().is_some() || self.recording.has_failed() {
                return Ok(None);
            }
            if let Some((mut client, request)) = self.listener.accept() {
                let before = self.status();
                let outcome = self.carry_out(&request);
                if request == DaemonRequest::Shutdown || self.recording.has_failed() {
                    return Ok(Some(client));
                }
                client.reply(before, &outcome);
            }
            if rest.is_none() && self.serve_open_dumps() {
                rested = Instant::now() + REST_AFTER_OPEN_DUMP;
            }
        }
    }

    /// Returns whether anyone had asked for a dump.
    fn serve_open_dumps(&mut self) -> bool {
        let clients = self.listener.accept_dump_clients();
        if clients.is_empty() {
            return false;
        }
        let outcome = self.carry_out(&DaemonRequest::Dump);
        for mut client in clients {
            client.reply(self.status(), &outcome);
        }
        true
    }

    /// Returns warnings for the user.
    fn carry_out(&mut self, request: &DaemonRequest) -> Result<Vec<Notice>> {
        if self.verbosity == Verbosity::EachRequest && *request != DaemonRequest::Status {
            tell(format_args!("{:.3}: {request:?}", jiff::Timestamp::now()));
        }
        let warnings = match request {
            DaemonRequest::Status | DaemonRequest::Shutdown => Vec::new(),
            DaemonRequest::Start if self.is_sampling => Vec::new(),
            DaemonRequest::Start => {
                self.recording.resume()?;
                self.is_sampling = true;
                Vec::new()
            }
            DaemonRequest::Stop => {
                self.is_sampling = false;
                self.recording.pause()?
            }
            DaemonRequest::Dump => self.recording.dump()?,
            DaemonRequest::Reset => self.recording.reset()?,
            DaemonRequest::Save(name) => self.recording.save(name.clone())?,
        };
        if matches!(request, DaemonRequest::Stop | DaemonRequest::Dump) {
            self.listener.mark_dump()?;
        }
        log(&warnings);
        Ok(warnings)
    }
}
