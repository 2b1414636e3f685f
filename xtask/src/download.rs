//! Packages from Debian and conda-forge, unpacked under `target/` and kept there.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::architecture::Architecture;
use crate::process::{RunCommand, empty_directory};

/// The directory `name`, which `fill` has filled on this run or an earlier one.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let directory = crate::cross_directory().join("downloads").join(name);
    let marker = directory.join(".complete");
    if !marker.exists() {
        println!("fetching {name}");
        empty_directory(&directory)?;
        fill(&directory)?;
        fs::write(marker, "")?;
    }
    Ok(directory)
}

pub fn conda(package: &str, version: &str) -> Result<PathBuf> {
    cached(&format!("{package}-{version}"), |directory| {
        fs::remove_dir(directory)?;
        Command::new("micromamba")
            .args([
                "create",
                "--quiet",
                "--yes",
                "--no-deps",
                "--override-channels",
            ])
            .args(["--channel", "conda-forge", "--prefix"])
            .arg(directory)
            .arg(format!("{package}={version}"))
            .run()
    })
}

/// A directory with the files of `packages`, from another release of Debian.
pub fn debian_packages(suite: &str, packages: &[String]) -> Result<PathBuf> {
    cached(&format!("{suite}-{}", packages.join("+")), |directory| {
        Debian::release(suite)?.extract(packages, directory)
    })
}

/// The package lists of one release of Debian, apart from the system's.
pub struct Debian {
    state: PathBuf,
    architectures: &'static [Architecture],
}

impl Debian {
    /// The release that this machine runs, for all its architectures.
    pub fn this_release() -> Result<Self> {
        Self::fetch("debian", &Architecture::IN_DEBIAN, |sources| sources)
    }

    /// Another release, for x86-64.
    pub fn release(suite: &str) -> Result<Self> {
        Self::fetch(suite, &[Architecture::X86_64], |sources| {
            let main = sources.lines().take_while(|line| !line.is_empty());
            let main: Vec<_> = main.filter(|line| !line.starts_with("Suites:")).collect();
            format!("{}\nSuites: {suite}\n", main.join("\n"))
        })
    }

    fn fetch(
        name: &str,
        architectures: &'static [Architecture],
        adapt_sources: impl FnOnce(String) -> String,
    ) -> Result<Self> {
        let at = |state: &Path| Self {
            state: state.to_owned(),
            architectures,
        };
        let state = cached(&format!("lists-{name}"), |state| {
            fs::create_dir_all(state.join("lists/partial"))?;
            fs::create_dir(state.join("sources"))?;
            fs::write(state.join("status"), "")?;
            let sources = fs::read_to_string("/etc/apt/sources.list.d/debian.sources")?;
            fs::write(state.join("sources/debian.sources"), adapt_sources(sources))?;
            at(state).apt("apt-get").arg("update").run()
        })?;
        Ok(at(&state))
    }

    /// Unpacks all files of `packages` under `directory`.
    pub fn extract(
        &self,
        packages: impl IntoIterator<Item: AsRef<OsStr>>,
        directory: &Path,
    ) -> Result<()> {
        let download = tempfile::tempdir_in(directory)?;
        let mut fetch = self.apt("apt-get");
        fetch.arg("download").args(packages);
        fetch.current_dir(&download).run()?;
        for package in fs::read_dir(&download)? {
            let mut unpack = Command::new("dpkg-deb");
            unpack.arg("--extract").arg(package?.path());
            unpack.arg(directory).run()?;
        }
        Ok(())
    }

    /// Unpacks the first file that matches each of `patterns` into `directory`, without its path.
    pub fn unpack(
        &self,
        package: &str,
        architecture: Architecture,
        patterns: &[&str],
        directory: &Path,
    ) -> Result<()> {
        let download = tempfile::tempdir_in(directory)?;
        self.apt("apt-get")
            .args([
                "download",
                &format!("{package}:{}", architecture.debian_name()),
            ])
            .current_dir(&download)
            .run()?;
        let archive = fs::read_dir(&download)?
            .next()
            .context("nothing was downloaded")??;
        // tar stops at the last file that it wants, and dpkg-deb then complains of the closed pipe.
        let mut contents = Command::new("dpkg-deb")
            .arg("--fsys-tarfile")
            .arg(archive.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let unpacked = Command::new("tar")
            .args([
                "--extract",
                "--occurrence",
                "--transform=s,.*/,,",
                "--wildcards",
            ])
            .args(patterns)
            .current_dir(directory)
            .stdin(contents.stdout.take().unwrap())
            .run();
        contents.wait()?;
        unpacked
    }

    /// The package that a kernel's meta-package stands for today.
    pub fn kernel_package(&self, meta_package: &str, architecture: Architecture) -> Result<String> {
        let depends = self
            .apt("apt-cache")
            .args([
                "depends",
                &format!("{meta_package}:{}", architecture.debian_name()),
            ])
            .read()?;
        let mut words = depends.split([' ', ':', '\n']);
        let package = words.find(|word| word.starts_with("linux-image-") && *word != meta_package);
        Ok(package.context(depends.clone())?.to_owned())
    }

    fn apt(&self, program: &str) -> Command {
        let all = self.architectures.iter();
        let names: Vec<&str> = all.map(|architecture| architecture.debian_name()).collect();
        let state = self.state.display();
        let mut apt = Command::new(program);
        for option in [
            format!("Dir::Etc::SourceParts={state}/sources"),
            format!("Dir::State::Lists={state}/lists"),
            format!("Dir::State::status={state}/status"),
            format!("Dir::Cache={state}"),
            "Dir::Cache::pkgcache=pkgcache.bin".to_owned(),
            format!("APT::Architectures={}", names.join(",")),
            "APT::Sandbox::User=root".to_owned(),
            "quiet=2".to_owned(),
        ] {
            apt.args(["-o", &option]);
        }
        apt
    }
}
