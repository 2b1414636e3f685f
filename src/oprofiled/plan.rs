//! From the saved settings to what the recorder is to do.

use std::path::{Path, PathBuf};

use anyhow::Result;
use daemon::{Kernel, Settings};
use events::Purpose;
use profile::{Event, Image, Profile};
use recorder::{Filing, Plan, Unwind};
use symbols::RunningKernel;

use super::LOG;
use crate::cli::{Failure, tell};
use crate::machine;

pub fn resolve(settings: &Settings) -> Result<(Plan, RunningKernel)> {
    let callgraph = settings.callgraph > 0;
    let separate = settings.separate;
    let events = machine::choose_events_for_cpus(
        "oprofiled",
        &settings.events,
        Purpose::Sample { callgraph },
    )?;
    let mut plan = Plan::new(events);
    plan.unwind = callgraph.then_some(Unwind::Auto);
    plan.separate_thread = separate.thread;
    plan.separate_cpu = separate.cpu;
    plan.filing = Filing {
        separate_library: separate.library || separate.kernel,
        separate_kernel: separate.kernel,
        only_images: Vec::from_iter(settings.images.iter().flat_map(|path| spellings(path))),
        depth: callgraph.then_some(settings.callgraph as usize),
    };
    plan.append = true;
    plan.log = LOG;
    plan.subject = "the whole system, by opcontrol".to_owned();
    Ok((plan, kernel(&settings.kernel)?))
}

fn kernel(choice: &Kernel) -> Result<RunningKernel> {
    let Kernel::File(path) = choice else {
        return Ok(RunningKernel::without_names());
    };
    let vmlinux = Some(path.as_path()).filter(|path| *path != Image::KALLSYMS);
    let kernel = RunningKernel::new(vmlinux).map_err(|error| {
        let key_text = format!(
            "The specified file {} does not seem to be valid",
            path.display()
        );
        Failure::new(format!("{key_text}\n{error}"))
    })?;
    if kernel.hides_addresses() {
        tell(
            "oprofiled: the kernel hides its addresses, so its samples go under no-vmlinux.\n\
              Set /proc/sys/kernel/kptr_restrict to 0 or 1 to have them named.",
        );
    }
    machine::missing_kernel_names(&kernel).iter().for_each(tell);
    Ok(kernel)
}

/// The paths that a profile may have for an image of the filter. A module is there as `/NAME`.
fn spellings(path: &Path) -> impl Iterator<Item = PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let module = match name.split_once(".ko") {
        Some((module, _compression)) => Some(module),
        None => path.is_relative().then_some(&*name),
    };
    let module = module.map(|module| Path::new("/").join(module.replace('-', "_")));
    [Some(path.to_owned()), path.canonicalize().ok(), module]
        .into_iter()
        .flatten()
}

pub fn warn_of_other_events(events: &[Event], current: Profile) {
    let is_chosen = |old| events.iter().any(|new| new.measures_same_as(old));
    let mut sampled = current
        .samples()
        .map(|sample| current.event(sample.context.event));
    if let Some(old) = sampled.find(|old| !is_chosen(old)) {
        tell(format_args!(
            "oprofiled: the current session also holds samples of {}:{}, which reports show in a \
             column of their own; opcontrol --reset deletes them.",
            old.name, old.count
        ));
    }
}
