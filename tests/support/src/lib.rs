//! What the end-to-end tests share: a scratch directory, the tools, and a way to skip.

use std::ffi::OsStr;
use std::os::fd::{FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// The directory that holds the tools under test.
pub fn bin_dir() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().to_owned()
}

/// A file of the repository.
pub fn repo_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
        .join(relative)
}

/// Whether a test can go on. If not, it says that it was skipped; under `CI=true` it fails.
#[must_use]
pub fn need(what: &str, available: bool) -> bool {
    if !available {
        assert!(
            std::env::var("CI").as_deref() != Ok("true"),
            "this test needs {what}"
        );
        // Written directly, because the harness hides what a passing test prints.
        let test = std::thread::current();
        let note = format!(
            "SKIPPED {}: needs {what}\n",
            test.name().unwrap_or("a test")
        );
        std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    }
    available
}

/// [`need`] for programs on the `PATH`.
#[must_use]
pub fn need_programs(programs: &[&str]) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = |program| std::env::split_paths(&path).any(|dir| dir.join(program).is_file());
    programs.iter().all(|program| need(program, found(program)))
}

/// [`need`] for perf events, which a container's seccomp filter or a kernel setting may forbid.
#[must_use]
pub fn need_perf_events() -> bool {
    use perf_event_open_sys::bindings::{PERF_TYPE_SOFTWARE, perf_event_attr};
    // Asked without the tools, so that a fault of theirs cannot turn a failure into a skip.
    let mut clock = perf_event_attr {
        type_: PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        ..perf_event_attr::default()
    };
    clock.set_exclude_kernel(1);
    #[allow(unsafe_code)]
    // SAFETY: `clock` is as large as its `size` says, and nothing else owns the new descriptor.
    let opened = unsafe {
        let fd = perf_event_open_sys::perf_event_open(&mut clock, 0, -1, -1, 0);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd))
    };
    need("permission to open perf events", opened.is_some())
}

pub fn is_root() -> bool {
    std::os::unix::fs::MetadataExt::uid(&std::fs::metadata("/proc/self").unwrap()) == 0
}

/// Waits until `done`, for far longer than a busy machine takes.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// What a command printed, and its status (`None` if a signal ended it).
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// A child process that does not outlive its test.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary working directory, in which the tools under test come first on the `PATH`.
pub struct Scratch(tempfile::TempDir);

impl Default for Scratch {
    fn default() -> Self {
        let temp = std::env::temp_dir().canonicalize().unwrap();
        Self(
            tempfile::Builder::new()
                .prefix("oprofile-test-")
                .tempdir_in(temp)
                .unwrap(),
        )
    }
}

impl Scratch {
    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.dir().join(relative)
    }

    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(relative)).unwrap()).into_owned()
    }

    /// `program`, ready to run here. `$WORKLOADS` is the directory of the test programs.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::iter::once(bin_dir()).chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command
            .current_dir(self.dir())
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("WORKLOADS", repo_path("tests/workloads"))
            .env("LC_ALL", "C")
            .env_remove("OPROFILE_COMPAT")
            .stdin(Stdio::null());
        command
    }

    /// Runs a bash script, which stops at its first failing command.
    pub fn try_sh(&self, script: &str) -> Ran {
        self.command("bash")
            .args(["-eo", "pipefail", "-c", script])
            .output()
            .unwrap()
            .into()
    }

    /// Runs a bash script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        let ran = self.try_sh(script);
        assert_eq!(
            ran.status,
            Some(0),
            "{script}\n{}\n{}",
            ran.stdout,
            ran.stderr
        );
        ran
    }

    /// Starts one command, with any redirections, in the background.
    pub fn start(&self, command: &str) -> Running {
        Running(
            self.command("bash")
                .args(["-c", &format!("exec {command}")])
                .spawn()
                .unwrap(),
        )
    }
}

/// The rows of a one-column `opreport --symbols`.
#[derive(Debug)]
pub struct SymbolReport(pub Vec<(u64, String)>);

impl SymbolReport {
    /// Takes each row's count, and its text after the percentage.
    pub fn parse(report: &str) -> Self {
        let rows = report.lines().filter_map(|line| {
            let (count, rest) = line.split_once(' ')?;
            let (_, names) = rest.trim_start().split_once(' ')?;
            Some((count.parse().ok()?, names.trim_start().to_owned()))
        });
        Self(rows.collect())
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|(count, _)| count).sum()
    }

    /// The samples of all rows for `symbol`.
    pub fn samples(&self, symbol: &str) -> u64 {
        let is_last = |names: &str| {
            names
                .strip_suffix(symbol)
                // On big-endian ppc64 a function's name has a dot before it.
                .map(|rest| rest.strip_suffix('.').unwrap_or(rest))
                .is_some_and(|rest| rest.is_empty() || rest.ends_with(' '))
        };
        self.0
            .iter()
            .filter(|(_, names)| is_last(names))
            .map(|(count, _)| count)
            .sum()
    }

    /// Asserts that the functions have most of the samples, and share them in these percentages.
    ///
    /// The timer's periods take turns, which moves a standard deviation of about four samples
    /// between the functions of `spin`. So record enough for `points` to be worth 20 samples or more.
    #[track_caller]
    pub fn assert_shares(&self, shares: &[(&str, f64)], points: f64) {
        let sum: u64 = shares.iter().map(|(symbol, _)| self.samples(symbol)).sum();
        assert!(
            sum * 2 > self.total(),
            "{shares:?} have few samples in {self:#?}"
        );
        for (symbol, expected) in shares {
            let share = 100.0 * self.samples(symbol) as f64 / sum as f64;
            assert!(
                (share - expected).abs() <= points,
                "{symbol} has {share:.1}% in {self:#?}"
            );
        }
    }
}
