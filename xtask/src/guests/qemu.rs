//! Boots a guest under software emulation.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};

use super::guest::{Guest, Kernel};
use crate::architecture::Architecture;
use crate::process::RunCommand;

const TIME_LIMIT: &str = "15m";

/// Runs the guest until it powers off, and returns what it printed.
pub fn boot(guest: &Guest, kernel: &Path) -> Result<String> {
    let (started, architecture, directory) =
        (Instant::now(), guest.architecture, guest.directory());
    let (emulator, machine, console) = match architecture {
        Architecture::S390x => ("s390x", "-M s390-ccw-virtio -cpu max", "ttysclp0"),
        _ if guest.is_power9 => ("ppc64", "-M pseries,x-vof=on -cpu power9", "hvc0"),
        Architecture::Ppc64 | Architecture::Ppc64le => {
            ("ppc64", "-M pseries,x-vof=on -cpu power10", "hvc0")
        }
        Architecture::Aarch64 => ("aarch64", "-M virt -cpu neoverse-n1 -smp 2", "ttyAMA0"),
        // A machine that kernels as old as 2.6.32 know.
        _ if matches!(guest.kernel, Kernel::Given(_)) => {
            ("x86_64", "-M pc -cpu Nehalem -smp 3", "ttyS0")
        }
        Architecture::X86_64 => ("x86_64", "-M q35 -cpu Icelake-Server -smp 3", "ttyS0"),
    };
    // The guest's clock follows its instructions, so that a busy host does not disturb its shares.
    // Arm's instruction counter is right only at one a nanosecond.
    let shift = if architecture == Architecture::Aarch64 {
        0
    } else {
        2
    };
    // The file system may take half of the memory, and its archive lies beside it at first.
    let files = fs::metadata(directory.join("initramfs"))?.len();
    // A POWER guest takes its memory in blocks of 256 MiB.
    let megabytes = (4 * (files >> 20)).max(1024).next_multiple_of(256);
    let log = directory.join("console");
    Command::new("timeout")
        .args([TIME_LIMIT, &format!("qemu-system-{emulator}")])
        .args(machine.split(' '))
        .args("-accel tcg -nic none -nodefaults -display none -no-reboot".split(' '))
        .args(["-m", &megabytes.to_string()])
        .args(["-icount", &format!("shift={shift},sleep=off")])
        .args(["-serial", "stdio", "-kernel"])
        .arg(kernel)
        .arg("-initrd")
        .arg(directory.join("initramfs"))
        .args(["-append", &format!("console={console} quiet panic=1")])
        .stdin(Stdio::null())
        .stdout(File::create(&log)?)
        .stderr(File::create(directory.join("qemu.log"))?)
        .run()
        .with_context(|| format!("see the logs in {}", directory.display()))?;
    println!("{}: ran for {:.0?}", guest.name(), started.elapsed());
    Ok(String::from_utf8_lossy(&fs::read(log)?).replace('\r', ""))
}
