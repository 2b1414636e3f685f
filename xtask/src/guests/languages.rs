//! Debian's Python and JVM in a guest, with the programs that they run.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::checks::Job;
use crate::architecture::Architecture;
use crate::download::{self, Debian};
use crate::process::{RunCommand, copy_into};

const LIBRARIES: [&str; 3] = ["libc6", "libgcc-s1", "zlib1g"];
const PYTHON: [&str; 5] = [
    "python3.11-minimal",
    "libpython3.11-minimal",
    "libpython3.11-stdlib",
    "libexpat1",
    "libffi8",
];
const JAVA: [&str; 2] = ["openjdk-17-jre-headless", "libstdc++6"];

/// Puts what `job` needs of these under `root`.
pub fn install(job: Job, architecture: Architecture, root: &Path) -> Result<()> {
    let (tests, workloads) = (crate::root().join("tests"), root.join("workloads"));
    let (name, packages) = match job {
        Job::Python => {
            copy_into(&tests.join("python/program.py"), &workloads)?;
            ("python", &PYTHON[..])
        }
        Job::Java => {
            fs::create_dir_all(&workloads)?;
            let sources = ["Layers", "Tiers"].map(|name| format!("workloads/{name}.java"));
            Command::new("javac")
                .args(["-J-XX:TieredStopAtLevel=1", "--release", "17", "-d"])
                .arg(workloads)
                .args(sources.map(|source| tests.join(source)))
                .run()?;
            ("java", &JAVA[..])
        }
        _ => return Ok(()),
    };
    let files = download::cached(&format!("{name}-{}", architecture.name()), |directory| {
        let all = LIBRARIES.iter().chain(packages);
        let all = all.map(|package| format!("{package}:{}", architecture.debian_name()));
        Debian::this_release()?.extract(all, directory)
    })?;
    Command::new("cp")
        .args(["--archive", "--link", "--remove-destination"])
        .args([&files.join("."), root])
        .run()
}
