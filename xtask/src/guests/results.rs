//! What a guest sent back: a directory for each step, with its output and its sessions.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use test_support::Ran;

use crate::process::RunCommand;

pub struct Results {
    /// The directory that holds `results`, and the guest's files in `root`.
    directory: PathBuf,
}

impl Results {
    pub fn unpack(console: &str, directory: &Path) -> Result<Self> {
        let encoded = console
            .split_once("BEGIN RESULTS\n")
            .and_then(|(_, rest)| rest.split_once("END RESULTS\n"));
        let (encoded, _) =
            encoded.with_context(|| format!("the guest sent no results:\n{console}"))?;
        fs::write(directory.join("results.base64"), encoded)?;
        Command::new("base64")
            .args(["--decode", "results.base64"])
            .current_dir(directory)
            .stdout(File::create(directory.join("results.tar.gz"))?)
            .run()?;
        Command::new("tar")
            .args([
                "--extract",
                "--touch",
                "--no-same-owner",
                "--file=results.tar.gz",
            ])
            .current_dir(directory)
            .run()?;
        let directory = directory.to_owned();
        Ok(Self { directory })
    }

    /// What a step printed, whether it succeeded or not.
    pub fn any_step(&self, name: &str) -> Result<Ran> {
        let read = |file| {
            let path = self.directory.join("results").join(name).join(file);
            fs::read_to_string(&path).with_context(|| path.display().to_string())
        };
        Ok(Ran {
            status: read("status")?.trim().parse().ok(),
            stdout: read("stdout")?,
            stderr: read("stderr")?,
        })
    }

    /// What a step printed. This fails unless the step succeeded.
    pub fn step(&self, name: &str) -> Result<Ran> {
        let ran = self.any_step(name)?;
        ensure!(
            ran.status == Some(0),
            "{name} failed:\n{}{}",
            ran.stdout,
            ran.stderr
        );
        Ok(ran)
    }

    /// A command that runs this machine's opreport on a step's session.
    pub fn opreport(&self, step: &str) -> Command {
        let tools = crate::root().join("target/debug");
        let mut opreport = Command::new(tools.join("opreport"));
        opreport.current_dir(self.directory.join("results").join(step));
        opreport
    }

    /// The directory that the guest's file system was made from.
    pub fn root(&self) -> PathBuf {
        self.directory.join("root")
    }
}
