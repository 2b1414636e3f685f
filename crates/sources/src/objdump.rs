//! Running objdump, for this machine's architecture or another.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use symbols::{Architecture, Binary};

#[derive(Debug, thiserror::Error)]
pub enum ObjdumpError {
    #[error("cannot disassemble {path}: it takes {program}, from the package {package}")]
    Missing {
        path: String,
        program: String,
        package: String,
    },
    #[error("An error occur during the execution of objdump:\n\n{0}")]
    Failed(String),
    #[error("cannot run objdump")]
    Io(#[from] io::Error),
}

/// What the user asked of objdump.
#[derive(Clone, Debug, Default)]
pub struct Objdump {
    /// Whether source lines go between the instructions.
    pub source: bool,
    pub params: Vec<OsString>,
    /// Whether it runs as root, which must not wait on a FIFO that another user has made.
    pub is_root: bool,
}

impl Objdump {
    /// Whether the parameters tell objdump where to find sources.
    pub(crate) fn names_source_directory(&self) -> bool {
        self.params
            .iter()
            .map(|param| param.to_string_lossy())
            .any(|param| {
                let name = param.split('=').next().unwrap_or_default();
                name.starts_with("-I") || ["--prefix", "--include"].contains(&name)
            })
    }

    /// Whether an instruction's text can depend on the code before it or on the binary's directory,
    /// as its source does. Options for the disassembler, such as `-Mintel`, change neither.
    pub(crate) fn may_need_context(&self, has_debug_info: bool) -> bool {
        self.source && has_debug_info
            || !self
                .params
                .iter()
                .all(|param| param.as_bytes().starts_with(b"-M"))
    }

    /// Whether objdump, run as root, could hang while it reads the sources of `range`: `binary` is
    /// another user's, and names a source that is not a regular file.
    pub(crate) fn could_block(&self, binary: &Binary, range: Option<Range<u64>>) -> bool {
        if !self.is_root || binary.path.metadata().is_ok_and(|file| file.uid() == 0) {
            return false;
        }
        let with_positions = Self {
            params: [&self.params[..], &["--line-numbers".into()]].concat(),
            ..Self::default()
        };
        let mut is_special = false;
        let _ = with_positions.run(binary, range, |line| {
            let name = &line[..line.iter().rposition(|&byte| byte == b':').unwrap_or(0)];
            is_special = fs::metadata(OsStr::from_bytes(name)).is_ok_and(|file| !file.is_file());
            match is_special {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        is_special
    }

    /// Hands each line of the disassembly to `each`, until that has seen enough. Returns what
    /// objdump complained of without failing.
    pub(crate) fn run(
        &self,
        binary: &Binary,
        range: Option<Range<u64>>,
        mut each: impl FnMut(Vec<u8>) -> ControlFlow<()>,
    ) -> Result<String, ObjdumpError> {
        let mut child = self.start(binary, range)?;
        let stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
        let mut stderr = child.stderr.take().expect("stderr is piped");
        let (has_enough, complaint) = std::thread::scope(|scope| {
            let complaint = scope.spawn(move || {
                let mut text = Vec::new();
                let _ = stderr.read_to_end(&mut text);
                String::from_utf8_lossy(&text).into_owned()
            });
            let mut lines = stdout.split(b'\n').map_while(Result::ok);
            let has_enough = lines.try_for_each(&mut each).is_break();
            if has_enough {
                let _ = child.kill();
            }
            drop(lines);
            (has_enough, complaint.join().unwrap_or_default())
        });
        if child.wait()?.success() || has_enough {
            Ok(complaint)
        } else if ["for architecture", "not recognized"]
            .iter()
            .any(|c| complaint.contains(c))
            && cross_prefix(binary).is_some()
        {
            Err(missing(binary))
        } else {
            Err(ObjdumpError::Failed(complaint))
        }
    }

    fn start(&self, binary: &Binary, range: Option<Range<u64>>) -> Result<Child, ObjdumpError> {
        let cross = cross_prefix(binary).into_iter().flat_map(|prefix| {
            let machine = prefix.split('-').next().unwrap_or_default();
            [
                format!("{prefix}-objdump"),
                format!("{machine}-suse-linux-objdump"),
            ]
        });
        // Plain `objdump` is tried last, since it may have been built for all architectures.
        for program in cross.chain(["objdump".to_owned()]) {
            let mut command = Command::new(program);
            command
                .args(["-d", "--no-show-raw-insn"])
                .args(self.source.then_some("-S"));
            if let Some(Range { start, end }) = range {
                command.arg(format!("--start-address={start}"));
                command.arg(format!("--stop-address={end}"));
            }
            command
                .args(&self.params)
                .arg(std::path::absolute(&binary.path)?);
            // `run` matches objdump's messages, and only --debuginfod may reach a server.
            command.env("LC_ALL", "C").env_remove("DEBUGINFOD_URLS");
            command
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            match command.spawn() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                started => return Ok(started?),
            }
        }
        Err(missing(binary))
    }
}

/// The prefix of the cross tools for `binary`, unless this machine's own can read it.
fn cross_prefix(binary: &Binary) -> Option<&'static str> {
    use Architecture::*;
    let (host, prefix) = match (binary.architecture, binary.big_endian) {
        (X86_64 | X86_64_X32 | I386, _) => ("x86", "x86_64-linux-gnu"),
        (Aarch64, _) => ("aarch64", "aarch64-linux-gnu"),
        (Arm, _) => ("arm", "arm-linux-gnueabihf"),
        (PowerPc64, false) => ("powerpc", "powerpc64le-linux-gnu"),
        (PowerPc64 | PowerPc, _) => ("powerpc", "powerpc64-linux-gnu"),
        (S390x, _) => ("s390x", "s390x-linux-gnu"),
        (Mips | Mips64, _) => ("mips", "mips-linux-gnu"),
        (Riscv64, _) => ("riscv64", "riscv64-linux-gnu"),
        _ => return None,
    };
    (!std::env::consts::ARCH.starts_with(host)).then_some(prefix)
}

fn missing(binary: &Binary) -> ObjdumpError {
    let (program, package) = match cross_prefix(binary) {
        Some(prefix) => (
            format!("{prefix}-objdump"),
            format!("binutils-{}", prefix.replace('_', "-")),
        ),
        None => ("objdump".to_owned(), "binutils".to_owned()),
    };
    ObjdumpError::Missing {
        path: binary.path.display().to_string(),
        program,
        package,
    }
}
