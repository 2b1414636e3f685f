//! The licences of the crates that are linked into a package.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process::{RunCommand, files_in};

const SHIPPED: [&str; 3] = ["oprofile-rs", "oprofile-opagent", "oprofile-jvmti"];

/// Each crate's name, licence and source, followed by the licence files that it comes with.
pub fn third_party() -> Result<String> {
    let cargo = |arguments: &[&str]| {
        Command::new("cargo")
            .args(arguments)
            .current_dir(crate::root())
            .read()
    };
    let mut tree = vec![
        "tree",
        "--locked",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
    ];
    tree.extend(
        SHIPPED
            .into_iter()
            .flat_map(|package| ["--package", package]),
    );
    let tree = cargo(&tree)?;
    let linked: BTreeSet<_> = tree
        .lines()
        .map(|line| line.trim_end_matches(" (*)"))
        .collect();

    let platform = "--filter-platform=x86_64-unknown-linux-gnu";
    let metadata: Value = serde_json::from_str(&cargo(&[
        "metadata",
        "--locked",
        "--format-version=1",
        platform,
    ])?)?;
    let mut text = String::new();
    for package in metadata["packages"]
        .as_array()
        .context("cargo lists no packages")?
    {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        // Our own crates are listed with their paths, and so never match.
        let title = format!("{} v{}", field("name"), field("version"));
        if !linked.contains(title.as_str()) {
            continue;
        }
        text += &format!(
            "==== {title}: {}\nSource: {}\n\n",
            field("license"),
            field("repository")
        );
        let files = files_in(&Path::new(field("manifest_path")).with_file_name(""))?;
        for file in files.into_iter().collect::<BTreeSet<_>>() {
            let name = file
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_uppercase();
            if file.is_file()
                && ["LICEN", "COPYING", "NOTICE"]
                    .iter()
                    .any(|start| name.starts_with(start))
            {
                text += &(fs::read_to_string(&file)? + "\n");
            }
        }
    }
    Ok(text)
}
