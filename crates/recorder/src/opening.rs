//! Opens a sampler on what a recording is about.

use decode::Role;
use perf::{Rings, Sampler, SamplerConfig, Target};

use crate::{Result, Scope};

/// Opens the events on all of `scope`. Also returns the processes that may not be sampled.
pub(crate) fn open_sampler(
    config: SamplerConfig<Role>,
    scope: &Scope,
    rings: &Rings,
) -> Result<(Sampler<Role>, Vec<u32>)> {
    let mut sampler = Sampler::new(config, scope.cgroup())?;
    let forbidden = add_scope(&mut sampler, scope, rings)?;
    Ok((sampler, forbidden))
}

/// Like [`open_sampler`], for a `sampler` that was made for `scope`.
pub(crate) fn add_scope(
    sampler: &mut Sampler<Role>,
    scope: &Scope,
    rings: &Rings,
) -> Result<Vec<u32>> {
    let (rings, mut forbidden) = (rings.handles(), Vec::new());
    match *scope {
        Scope::Child { pid, from_exec } => sampler.add(Target::Child { pid, from_exec }, &rings)?,
        Scope::Processes(ref pids) | Scope::ProcessTrees(ref pids) => {
            forbidden = sampler.add_processes(pids, || scope.attached(), &rings)?;
        }
        Scope::System | Scope::Cgroup(_) => sampler.add(Target::System, &rings)?,
    }
    Ok(forbidden)
}
