//! Runs a case: starts the program and operf, and reads the clocks and the profile.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use test_support::{Ran, Running, is_root, wait_until};

use crate::case::{Case, Mode, Target, User};
use crate::cgroup::Cgroup;
use crate::clocks::Clocks;
use crate::measured::Measured;
use crate::script::Cpu;
use crate::verdict::Verdict;

const AS_NOBODY: [&str; 3] = ["--reuid=65534", "--regid=65534", "--clear-groups"];
const WITH_PERFMON: [&str; 2] = ["--inh-caps=+perfmon", "--ambient-caps=+perfmon"];
const PERIODS_LIBRARY: &str = "periods.so";

/// A directory with the tools and the workloads, and below it one for each seed.
pub struct Judge {
    directory: TempDir,
    keeps_files: bool,
}

impl Judge {
    /// A judge of the operf and the opreport in `tools`.
    pub fn new(tools: &Path, keeps_files: bool) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("oprofile-truth-")
            .permissions(Permissions::from_mode(0o755))
            .disable_cleanup(keeps_files)
            .tempdir()?;
        // An ordinary user may be unable to reach the tools where they are.
        for tool in ["operf", "opreport"] {
            // A file that this process wrote could still be open in another thread's child, and so busy.
            run(Command::new("cp")
                .arg(tools.join(tool))
                .arg(directory.path()))?;
        }
        let judge = Self {
            directory,
            keeps_files,
        };
        let build =
            format!(r#"cc -O2 -shared -fPIC -o {PERIODS_LIBRARY} "$SOURCES/periods.c" -ldl"#);
        judge.build(PERIODS_LIBRARY, &build)?;
        Ok(judge)
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// What the case needs and this machine or user lacks.
    pub fn lacks(&self, case: &Case) -> Option<&'static str> {
        let is_cgroup = case.recording.target == Target::Cgroup;
        let may_give_perfmon =
            || run(Command::new("setpriv").args(WITH_PERFMON).arg("true")).is_ok();
        if !Path::new("/proc/self/schedstat").exists() {
            Some("/proc/PID/schedstat")
        } else if !is_root() && (case.recording.user == User::Root || is_cgroup) {
            Some("root")
        } else if is_cgroup && self.make_cgroup().is_none() {
            Some("the right to make cgroups")
        } else if is_cgroup && case.recording.user == User::Ordinary && !may_give_perfmon() {
            Some("CAP_PERFMON")
        } else {
            None
        }
    }

    /// Records the case's program, and compares the profile with the program's clocks.
    pub fn judge(&self, case: &Case) -> Result<Verdict> {
        let trial = Trial::new(self, case)?;
        let clocks = trial.record()?;
        let measured = trial.measure(&clocks)?;
        Ok(Verdict::new(
            &case.recording,
            &case.program,
            &clocks,
            &measured,
        ))
    }

    /// Runs the case's program with no recorder, below the command `wrapper`.
    pub fn run_unrecorded(&self, case: &Case, wrapper: &[&str]) -> Result<Clocks> {
        let trial = Trial::new(self, case)?;
        let mut command = trial.as_user(&[]);
        let (_process, program) = Started::start(command.args(wrapper).args(trial.workload()))?;
        trial.run_program(program, &[case.recording.period()])
    }

    fn build(&self, file: &str, script: &str) -> Result<()> {
        if !self.directory().join(file).exists() {
            run(Command::new("sh")
                .args(["-c", script])
                .env("SOURCES", env!("CARGO_MANIFEST_DIR"))
                .current_dir(self.directory()))?;
        }
        Ok(())
    }

    fn make_cgroup(&self) -> Option<Cgroup> {
        Cgroup::make(self.directory().file_name()?.to_str()?)
    }
}

fn run(command: &mut Command) -> Result<()> {
    let ran = Ran::from(
        command
            .output()
            .with_context(|| format!("cannot run {command:?}"))?,
    );
    ensure!(ran.status == Some(0), "{command:?} failed:\n{}", ran.stderr);
    Ok(())
}

/// A workload that waits for its script.
struct Started {
    pid: String,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Started {
    /// `command` is the workload, or a program that runs it.
    fn start(command: &mut Command) -> Result<(Running, Self)> {
        let mut process = Running(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?,
        );
        let input = process.0.stdin.take().context("no stdin")?;
        let mut output = BufReader::new(process.0.stdout.take().context("no stdout")?);
        let mut line = String::new();
        output.read_line(&mut line)?;
        let pid: u32 = line.trim().parse().context("the program did not start")?;
        Ok((
            process,
            Self {
                pid: pid.to_string(),
                input,
                output,
            },
        ))
    }
}

/// One run of a case, in a directory of its own.
struct Trial<'a> {
    judge: &'a Judge,
    case: &'a Case,
    directory: TempDir,
}

impl<'a> Trial<'a> {
    fn new(judge: &'a Judge, case: &'a Case) -> Result<Self> {
        judge.build(case.kind.workload.file, case.kind.workload.build)?;
        let directory = tempfile::Builder::new()
            .prefix(&format!("{}-", case.seed))
            .disable_cleanup(judge.keeps_files)
            .tempdir_in(judge.directory())?;
        let trial = Self {
            judge,
            case,
            directory,
        };
        if trial.changes_user() {
            std::os::unix::fs::chown(trial.directory.path(), Some(65534), Some(65534))?;
        }
        Ok(trial)
    }

    fn changes_user(&self) -> bool {
        self.case.recording.user == User::Ordinary && is_root()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A command that becomes its arguments, as the case's user with these flags of `setpriv`.
    fn as_user(&self, privileges: &[&str]) -> Command {
        let mut command = Command::new("setpriv");
        if self.changes_user() {
            command.args(AS_NOBODY).args(privileges);
        }
        command
            .current_dir(self.directory.path())
            .env_remove("OPROFILE_COMPAT")
            .stdin(Stdio::null());
        command
    }

    fn workload(&self) -> Vec<OsString> {
        let workload = self.case.kind.workload;
        let file = self.judge.directory().join(workload.file);
        workload
            .interpreter
            .iter()
            .map(OsString::from)
            .chain([file.into()])
            .collect()
    }

    fn record(&self) -> Result<Clocks> {
        self.record_quietly()
            .with_context(|| format!("operf said:\n{}", self.read("log")))
    }

    /// Records with operf's messages going to the file `log`.
    fn record_quietly(&self) -> Result<Clocks> {
        let recording = &self.case.recording;
        let cgroup = match recording.target {
            Target::Cgroup => Some(self.judge.make_cgroup().context("cannot make a cgroup")?),
            _ => None,
        };
        let mut command = self.as_user(if cgroup.is_some() { &WITH_PERFMON } else { &[] });
        command
            .arg(self.judge.directory().join("operf"))
            .args(recording.flags())
            .env("LD_PRELOAD", self.judge.directory().join(PERIODS_LIBRARY))
            .stderr(File::create(self.path("log"))?);
        let (mut operf, program, attached) = if recording.target == Target::Command {
            let (operf, program) = Started::start(command.args(self.workload()))?;
            (operf, program, None)
        } else {
            let (process, program) = Started::start(self.as_user(&[]).args(self.workload()))?;
            if let Some(cgroup) = &cgroup {
                cgroup.add(&program.pid)?;
                command.arg("--cgroup").arg(&cgroup.0);
            } else {
                command.args(["--pid", &program.pid]);
            }
            (
                Running(command.stdout(Stdio::null()).spawn()?),
                program,
                Some(process),
            )
        };
        let mut has_ended = || !matches!(operf.0.try_wait(), Ok(None));
        wait_until("operf has started", || {
            self.read("log").contains("Profiler started") || has_ended()
        });
        ensure!(!has_ended(), "operf ended before the program began");

        let periods: Vec<f64> = self.read("periods").lines().flat_map(str::parse).collect();
        let clocks = self.run_program(program, &periods)?;
        drop(attached);
        if cgroup.is_some() {
            run(Command::new("sh").args(["-c", &format!("kill -INT {}", operf.0.id())]))?;
        }
        wait_until("operf has ended", || {
            !matches!(operf.0.try_wait(), Ok(None))
        });
        let status = operf.0.wait()?;
        ensure!(status.success(), "operf failed: {status}");
        Ok(clocks)
    }

    fn run_program(&self, mut program: Started, periods: &[f64]) -> Result<Clocks> {
        let script = (self.case.program.script(periods))
            .with_context(|| format!("operf opened no timer near its count: {periods:?}"))?;
        fs::write(self.path("script"), &script)?;
        let _rival = arrange_cpu(self.case.program.cpu, &program.pid)?;
        program.input.write_all(script.as_bytes())?;
        drop(program.input);
        let mut clocks = String::new();
        program.output.read_to_string(&mut clocks)?;
        fs::write(self.path("clocks"), &clocks)?;
        clocks.parse()
    }

    /// Sums the recording's sessions, of which `--rotate` makes several.
    fn measure(&self, clocks: &Clocks) -> Result<Measured> {
        let mut measured = Measured::default();
        for entry in fs::read_dir(self.path("oprofile_data/samples"))? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                continue;
            }
            let session = format!("session:{}", entry.file_name().display());
            let Some(json) = self.report(&["--format=json", &session])? else {
                continue;
            };
            let json: serde_json::Value = serde_json::from_str(&json)?;
            let event = &json["profiles"][0]["events"][0];
            ensure!(
                event["unit"] == "nanoseconds",
                "the event is no timer: {event}"
            );
            let period = event["count"].as_f64().context("the event has no count")?;
            let mut words = vec!["--format=folded", &session];
            if self.case.recording.mode == Mode::WallClock {
                // The name leaves out the wait for the script, which the clocks do not cover.
                words.extend(["--by=state", "thread:judged"]);
            }
            measured.add(&self.report(&words)?.unwrap_or_default(), period, clocks)?;
        }
        Ok(measured)
    }

    /// What opreport prints, or `None` if it finds no samples.
    fn report(&self, words: &[&str]) -> Result<Option<String>> {
        let opreport = self.judge.directory().join("opreport");
        let ran = Ran::from(self.as_user(&[]).arg(opreport).args(words).output()?);
        if ran.status == Some(0) {
            return Ok(Some(ran.stdout));
        }
        ensure!(
            ran.stderr.contains("No sample found"),
            "opreport {words:?} failed:\n{}",
            ran.stderr
        );
        Ok(None)
    }
}

/// Gives the program its CPU, and returns the rival that crowds it.
fn arrange_cpu(cpu: Cpu, pid: &str) -> Result<Option<Running>> {
    match cpu {
        Cpu::Any => Ok(None),
        Cpu::Reserved => {
            // The clocks are as true without the priority; some faults are only harder to see.
            let _ = run(Command::new("chrt").args(["--fifo", "--pid", "1", pid]));
            Ok(None)
        }
        Cpu::Crowded => {
            let status = fs::read_to_string("/proc/self/status")?;
            let allowed = status
                .lines()
                .find(|line| line.starts_with("Cpus_allowed_list"));
            let last = allowed.and_then(|list| list.rsplit(['\t', ',', '-']).next());
            let last = last.context("cannot tell which CPUs are allowed")?;
            run(Command::new("taskset").args(["-pc", last, pid]))?;
            // The limit ends a rival whose judge was killed.
            let spin = "ulimit -t 60; while :; do :; done";
            let rival = Command::new("taskset")
                .args(["-c", last, "sh", "-c", spin])
                .spawn()?;
            Ok(Some(Running(rival)))
        }
    }
}
