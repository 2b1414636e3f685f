//! Tries an encoding on the kernel, and weaker forms of it if the kernel refuses.

use std::io;

use crate::generic::{self, Generic};
use crate::{Encoding, Host, Opener, Resolved};

/// Why the kernel would not take an encoding.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// Perf events are forbidden, or something ran out.
    Forbidden(io::Error),
    /// No PMU takes the event.
    Unsupported(io::Error),
    /// The PMU takes the event, but cannot leave out what the user asked it to.
    Exclusion,
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        use libc::{EBUSY, EINVAL, ENODEV, ENOENT, ENXIO, EOPNOTSUPP};
        match error.raw_os_error() {
            Some(ENOENT | EOPNOTSUPP | EINVAL | ENODEV | ENXIO | EBUSY) => Self::Unsupported(error),
            _ => Self::Forbidden(error),
        }
    }
}

/// `wanted`, or the nearest encoding that the kernel takes: without the kernel's own share if
/// that is forbidden, and without guests or less precise if it must be.
pub(crate) fn accept(
    wanted: &Encoding,
    period: Option<u64>,
    opener: &dyn Opener,
) -> Result<Encoding, Refusal> {
    let mut encoding = wanted.clone();
    if period.is_none() {
        encoding.precise_ip = 0;
    }
    let mut denial = None;
    loop {
        let Err(error) = opener.try_open(&encoding, period) else {
            return Ok(encoding);
        };
        // While a virtual machine has counters of its own, the host's must leave it out.
        let of_host = Encoding {
            exclude_guest: true,
            ..encoding.clone()
        };
        if error.raw_os_error() == Some(libc::EOPNOTSUPP)
            && opener.try_open(&of_host, period).is_ok()
        {
            return Ok(of_host);
        }
        let is_limited = encoding.exclude_kernel || encoding.exclude_user;
        let rejects_attribute =
            matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EOPNOTSUPP));
        // Some architectures answer so to an exclusion that they lack.
        let rejects_exclusion = rejects_attribute || error.raw_os_error() == Some(libc::EPERM);
        if error.kind() == io::ErrorKind::PermissionDenied && !is_limited {
            encoding.exclude_kernel = true;
            denial = Some(error);
        } else if rejects_attribute && encoding.precise_ip > 0 {
            encoding.precise_ip -= 1;
        } else if rejects_exclusion && is_limited {
            return Err(blame_exclusion(encoding, period, opener, error, denial));
        } else {
            return Err(error.into());
        }
    }
}

/// Finds out whether the PMU objected to the event or only to leaving something out.
fn blame_exclusion(
    mut encoding: Encoding,
    period: Option<u64>,
    opener: &dyn Opener,
    error: io::Error,
    denial: Option<io::Error>,
) -> Refusal {
    match denial {
        // Sampling may be what it cannot do, and then the timer can stand in.
        Some(_) if period.is_some() => error.into(),
        Some(denial) => Refusal::Forbidden(denial),
        None => {
            (encoding.exclude_kernel, encoding.exclude_user) = (false, false);
            match opener.try_open(&encoding, period) {
                Ok(()) => Refusal::Exclusion,
                Err(_) => error.into(),
            }
        }
    }
}

/// Whether `event` can be counted on `host`, or with a `period` sampled.
pub(crate) fn works(
    event: &Resolved,
    period: Option<u64>,
    host: &Host,
    opener: &dyn Opener,
) -> bool {
    let Ok(encodings) = event.encode(host) else {
        return false;
    };
    encodings.iter().all(|on_pmu| {
        let accepted = accept(&on_pmu.encoding, period, opener);
        accepted.is_ok_and(|encoding| !(encoding.exclude_kernel && is_kernel_only(event)))
    })
}

/// Whether the event only ever happens in the kernel, so that without it the count is always 0.
pub(crate) fn is_kernel_only(event: &Resolved) -> bool {
    event.is_tracepoint()
        || event.is(&generic::CONTEXT_SWITCHES)
        || event.is(&generic::CPU_MIGRATIONS)
}

/// The portable and software events that work.
pub(crate) fn working_generics(
    period: Option<u64>,
    host: &Host,
    opener: &dyn Opener,
) -> Vec<&'static Generic> {
    let all = generic::ALL.iter();
    all.filter(|generic| works(&Resolved::generic(generic), period, host, opener))
        .collect()
}
