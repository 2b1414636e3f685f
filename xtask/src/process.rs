//! Running other programs, and the directories that they work in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

pub trait RunCommand {
    /// Runs the program, and fails unless it succeeds.
    fn run(&mut self) -> Result<()>;
    /// Like `run`, and returns what was printed on stdout.
    fn read(&mut self) -> Result<String>;
}

impl RunCommand for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| not_started(self))?;
        ensure!(status.success(), "{self:?} failed: {status}");
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| not_started(self))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{self:?} failed:\n{stderr}");
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn not_started(command: &Command) -> String {
    let program = command.get_program().display();
    format!("cannot run {program}; docs/packaging.md says what to install")
}

/// A command that runs Cargo in the checkout.
pub fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo
        .current_dir(crate::root())
        .args([subcommand, "--quiet"]);
    cargo
}

/// Makes `directory`, and removes what it held.
pub fn empty_directory(directory: &Path) -> io::Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    fs::create_dir_all(directory)
}

/// Copies `file` into `directory`, which is made if need be.
pub fn copy_into(file: &Path, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    let copy = directory.join(file.file_name().unwrap_or_default());
    fs::copy(file, copy).with_context(|| format!("cannot copy {}", file.display()))?;
    Ok(())
}

pub fn files_in(directory: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(directory)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}
