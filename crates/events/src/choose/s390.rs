//! What the counter and sampling facilities of s390 can do.

use super::choice::Purpose;
use super::failure::OpenFailure;
use crate::{Error, Resolved, Spec, generic};

/// Refuses what s390 cannot do. Its sampling facility samples only cycles and records no
/// stacks. Its counter facility can count user space or everything, but not the kernel alone.
pub(super) fn check(spec: &Spec, event: &Resolved, purpose: Purpose) -> Result<(), OpenFailure> {
    let is_cycles = event.is(&generic::CYCLES);
    let is_from_sampler = spec.name.starts_with("cpum_sf/");
    match purpose {
        Purpose::Sample { .. } if !is_cycles && !is_from_sampler => {
            let first = format!("Profiling with {} is not supported.", spec.name);
            Err(Error::bad(first)
                .and("Only CPU_CYCLES is allowed to use with operf.")
                .and("Software events such as TIMER work too; ocount counts the others.")
                .into())
        }
        Purpose::Sample { callgraph: true } => Err(OpenFailure::Unsupported(
            "the sampling facility records no call chains".to_owned(),
        )),
        Purpose::Count if spec.excludes_user() => {
            Err(Error::bad("Counting for just the kernel is not supported.").into())
        }
        _ => Ok(()),
    }
}
