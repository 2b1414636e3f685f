//! Tells which package has the symbols that an image lacks.

use std::path::Path;
use std::process::{Command, Stdio};

use profile::{Identity, Image, Notice};

use crate::build_id::hex;
use crate::locate::FoundFile;

pub(crate) fn for_image(image: &Image, binary: Option<&FoundFile>) -> Option<Notice> {
    let id = match &image.identity {
        Identity::BuildId(id) => Some(&id[..]),
        _ => binary?.elf.build_id(),
    };
    // This machine's packages say nothing about a file from an archive or a container.
    let installed = binary.filter(|binary| binary.location.root == Path::new("/"));
    let cure = match (installed.and_then(|b| package_cure(&b.location.inside)), id) {
        (Some(cure), _) => format!("{cure}, or try --debuginfod"),
        (None, Some(id)) => format!(
            "Install its debug file (build-id {}), or try --debuginfod",
            hex(id)
        ),
        (None, None) => "Profile a build that is not stripped".to_owned(),
    };
    let path = image.path.display();
    let evidence = format!("{path} is stripped, so some of its code has no name.");
    Some(Notice::advice(evidence).with_cure(format!("{cure}.")))
}

fn package_cure(path: &Path) -> Option<String> {
    // Packages from before /bin and /lib became links into /usr list the old paths.
    let unmerged = path.strip_prefix("/usr").map(|p| Path::new("/").join(p));
    let paths = [Some(path), unmerged.as_deref().ok()];
    paths.into_iter().flatten().find_map(|path| {
        if let Some(owner) = ask("dpkg-query", &["--search"], path) {
            let package = owner.split([':', ',']).next()?;
            return Some(format!("Install {package}-dbgsym or {package}-dbg"));
        }
        let package = ask("rpm", &["--queryformat", "%{NAME}\n", "-qf"], path)?;
        Some(if Path::new("/usr/bin/zypper").exists() {
            format!("Run `zypper install {package}-debuginfo`")
        } else {
            format!("Run `debuginfo-install {package}`")
        })
    })
}

/// Asks a package manager about `path`, and returns its last line: dpkg lists diversions first.
fn ask(program: &str, flags: &[&str], path: &Path) -> Option<String> {
    let mut command = Command::new(program);
    let output = command.args(flags).arg(path).stdin(Stdio::null()).output();
    let output = output.ok().filter(|output| output.status.success())?;
    let answer = String::from_utf8_lossy(&output.stdout);
    answer.lines().last().map(Into::into)
}
