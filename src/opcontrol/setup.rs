//! Checks the settings of a command line and applies them to the saved ones.

use std::io::{self, Write};
use std::path::{Path, PathBuf, absolute};

use anyhow::Result;
use daemon::{Kernel, Separate, Settings, split_list};
use events::{Choices, Host, Purpose, Resolved, Spec};
use profile::Notice;

use super::flags::{Setting, Typed};
use crate::cli::{self, Failure};

pub fn apply(typed: &[Typed<Setting>], settings: &mut Settings) -> Result<()> {
    let all = |what| typed.iter().filter(move |setting| setting.what == what);
    // A range belongs to the kernel that it was given with.
    if all(Setting::Vmlinux).chain(all(Setting::NoVmlinux)).count() > 0 {
        settings.kernel_range.clear();
    }
    for setting in typed {
        apply_one(setting, settings)?;
    }
    let events: Vec<_> = all(Setting::Event)
        .map(|event| event.value.to_string_lossy())
        .collect();
    if !events.is_empty() {
        let host = Host::detect();
        let complete = |text: &str| with_all_fields(text, settings.callgraph, &host);
        settings.events = events
            .iter()
            .map(|text| complete(text))
            .collect::<Result<_>>()?;
    }
    let changes_rate = !events.is_empty() || all(Setting::Callgraph).count() > 0;
    if changes_rate && !settings.events.is_empty() {
        choose(&settings.events, settings.callgraph, &Host::detect())?;
    }
    Ok(())
}

fn apply_one(setting: &Typed<Setting>, settings: &mut Settings) -> Result<()> {
    let value = &setting.value;
    let text = value.to_string_lossy();
    let number = || text.parse::<u32>().map_err(|_| setting.invalid());
    match setting.what {
        Setting::Vmlinux => {
            require_vmlinux(Path::new(value))?;
            settings.kernel = Kernel::File(absolute(value)?);
        }
        Setting::NoVmlinux => settings.kernel = Kernel::WithoutNames,
        Setting::KernelRange => {
            let is_hex = |n: &str| u64::from_str_radix(n.trim_start_matches("0x"), 16).is_ok();
            let ends = text.split_once(',');
            ends.filter(|(start, end)| is_hex(start) && is_hex(end))
                .ok_or(setting.invalid())?;
            settings.kernel_range = text.into_owned();
        }
        // The events of one call are taken together.
        Setting::Event => {}
        Setting::Separate => settings.separate = parse_separate(&text)?,
        Setting::Callgraph => settings.callgraph = number()?,
        Setting::Image if value == "all" => settings.images.clear(),
        Setting::Image => {
            settings.images = split_list(value)
                .map(image_path)
                .collect::<io::Result<_>>()?;
        }
        Setting::SessionDir => settings.session_dir = absolute(value)?,
        Setting::BufferSize => settings.buffers.size = number()?,
        Setting::BufferWatershed => settings.buffers.watershed = number()?,
        Setting::CpuBufferSize => settings.buffers.cpu_size = number()?,
        Setting::S390BufferSize => settings.buffers.s390_size = number()?,
        Setting::Obsolete => cli::tell(format!("{} is obsolete, and is ignored.", setting.name)),
    }
    Ok(())
}

pub fn require_vmlinux(path: &Path) -> Result<(), Failure> {
    let missing = || {
        format!(
            "The specified vmlinux file \"{}\" doesn't exist.",
            path.display()
        )
    };
    path.is_file()
        .then_some(())
        .ok_or_else(|| Failure::new(missing()))
}

fn image_path(typed: &std::ffi::OsStr) -> io::Result<PathBuf> {
    let path = Path::new(typed);
    if path.exists() {
        return absolute(path);
    }
    cli::tell(Notice::warning(format!(
        "there is no file {}; unless it is a kernel module, or appears later, \
         --image keeps no samples for it.",
        path.display()
    )));
    Ok(path.to_owned())
}

fn parse_separate(list: &str) -> Result<Separate> {
    let mut separate = Separate::default();
    for word in list.split(',') {
        let Separate {
            library,
            kernel,
            thread,
            cpu,
        } = &mut separate;
        match word {
            "lib" | "library" => *library = true,
            "kernel" => [*library, *kernel] = [true; 2],
            "thread" => *thread = true,
            "cpu" => *cpu = true,
            "all" | "none" => [*library, *kernel, *thread, *cpu] = [word == "all"; 4],
            _ => {
                writeln!(
                    io::stdout(),
                    "invalid --separate= argument: {}",
                    profile::printable(word)
                )?;
                let cure = "--separate takes a list of none, lib, kernel, thread, cpu and all.";
                return Err(Failure::new(cure).into());
            }
        }
    }
    Ok(separate)
}

pub fn choose(specs: &[String], callgraph_depth: u32, host: &Host) -> Result<Choices, Failure> {
    let callgraph = callgraph_depth > 0;
    events::choose(specs, Purpose::Sample { callgraph }, host, &perf::Probe).map_err(Failure::new)
}

/// The default event as `name:count:unitmask:kernel:user`; call graphs lower its rate.
pub fn default_event(callgraph_depth: u32, host: &Host) -> Result<String> {
    let chosen = choose(&[], callgraph_depth, host)?;
    let event = &chosen.events[0].event;
    with_all_fields(
        &format!("{}:{}", event.name, event.count),
        callgraph_depth,
        host,
    )
}

fn with_all_fields(text: &str, callgraph_depth: u32, host: &Host) -> Result<String> {
    if text == "default" {
        return default_event(callgraph_depth, host);
    }
    let spec = Spec::parse(text, true).map_err(Failure::new)?;
    let mask = Resolved::find(&spec, host).map_err(Failure::new)?.mask;
    let default_mask = mask.name.unwrap_or_else(|| mask.value.to_string());
    // In `EVENT.MASK` the name holds the mask.
    let is_in_name = spec.name.contains('.');
    let mask = spec
        .mask
        .unwrap_or(if is_in_name { "0".into() } else { default_mask });
    let [kernel, user] = [spec.kernel, spec.user].map(|given| u8::from(given.unwrap_or(true)));
    let (name, count) = (spec.name, spec.count.unwrap_or_default());
    Ok(format!("{name}:{count}:{mask}:{kernel}:{user}"))
}
