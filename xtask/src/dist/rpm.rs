//! Wraps the files of a tarball as an RPM.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::architecture::Architecture;
use crate::process::RunCommand;

pub fn build(
    version: &str,
    architecture: Architecture,
    prefix: &Path,
    out: &Path,
) -> Result<PathBuf> {
    let scratch = tempfile::tempdir_in(out)?;
    let name = format!("oprofile-rs-{version}-1.{}.rpm", architecture.name());
    let mut rpmbuild = Command::new("rpmbuild");
    for definition in [
        format!("_topdir {}", scratch.path().display()),
        format!("_rpmdir {}", out.display()),
        format!("_rpmfilename {name}"),
        format!("package_version {version}"),
        format!("built_files {}", prefix.display()),
    ] {
        rpmbuild.args(["--define", &definition]);
    }
    rpmbuild
        .args(["-bb", "--quiet", "--target", architecture.name()])
        .arg(crate::root().join("xtask/oprofile-rs.spec"))
        .run()?;
    Ok(out.join(name))
}
