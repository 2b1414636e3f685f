//! opcontrol and its daemon. Each test keeps the settings and the session in its own directory,
//! and asserts only on the samples of its own workload.

mod channel;
mod filing;
mod lifecycle;
mod old_kernels;
mod settings;

use std::sync::{Mutex, MutexGuard, PoisonError};

use test_support::{Ran, Scratch, SymbolReport, is_root, need, need_perf_events};

const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];

/// One sample for each millisecond of CPU time.
const MILLISECONDS: &str = "--event=TIMER:1000000";
/// Four samples for each, which the shares of a short run need.
const DENSE: &str = "--event=TIMER:250000";

/// Runs a command as another user, with the copies of the tools in `bin/`.
const AS_NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups env PATH=$PWD/bin";

/// A place for opcontrol whose daemon, if one is left, is shut down with it.
struct Control {
    scratch: Scratch,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Control {
    /// With no settings at all, so only for what leaves the session directory alone.
    fn fresh() -> Self {
        Self {
            scratch: Scratch::default(),
            _turn: None,
        }
    }

    /// With `session/` on record, and `spin` built. One daemon runs at a time, so that the others'
    /// interrupts do not count as the workload's time.
    fn for_daemon() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        (need_perf_events() && need("root", is_root())).then(|| {
            let control = Self {
                _turn: Some(TURN.lock().unwrap_or_else(PoisonError::into_inner)),
                scratch: Scratch::default(),
            };
            control.sh(
                "cc -O1 -fno-omit-frame-pointer -pthread -o spin \"$WORKLOADS/spin.c\"
                 opcontrol --session-dir=session --no-vmlinux",
            );
            control
        })
    }

    fn try_sh(&self, script: &str) -> Ran {
        self.scratch.try_sh(&Self::in_place(script))
    }

    #[track_caller]
    fn sh(&self, script: &str) -> Ran {
        self.scratch.sh(&Self::in_place(script))
    }

    fn in_place(script: &str) -> String {
        format!("export OPCONTROL_STATE_DIR=$PWD/state\n{script}")
    }

    /// The stdout of a script that says nothing on stderr, with `DIR` for the scratch directory.
    #[track_caller]
    fn output(&self, script: &str) -> String {
        let ran = self.sh(script);
        assert_eq!(ran.stderr, "", "{script}");
        ran.stdout
            .replace(self.scratch.dir().to_str().unwrap(), "DIR")
    }

    #[track_caller]
    fn assert_fails(&self, script: &str, message: &str) {
        let ran = self.try_sh(script);
        assert!(
            ran.status == Some(1) && ran.stderr.contains(message),
            "{script}: {ran:?}"
        );
    }

    fn symbols(&self, arguments: &str) -> SymbolReport {
        let report = self.sh(&format!(
            "opreport --session-dir=session --symbols {arguments}"
        ));
        SymbolReport::parse(&report.stdout)
    }

    /// Asserts that `spin` has its shares of about so much time in a session of [`DENSE`].
    #[track_caller]
    fn assert_spun(&self, session: &str, milliseconds: u64) {
        let expected = 4 * milliseconds;
        let report = self.symbols(&format!("session:{session} image:$PWD/spin"));
        report.assert_shares(&SHARES, 6.0);
        assert!(
            report.total().abs_diff(expected) < expected / 4,
            "not {expected}: {report:#?}"
        );
    }

    fn lend_tools(&self) {
        self.sh("chmod 755 .; mkdir bin; cp $(type -p opcontrol oprofiled opreport ophelp) bin");
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        if self._turn.is_some() {
            self.try_sh("opcontrol --shutdown");
        }
    }
}
