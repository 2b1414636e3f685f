//! Finds out what this kernel takes, by trying it.

use std::io;

use events::{Encoding, Opener};
use perf_event_open_sys::bindings::PERF_COUNT_SW_CPU_CLOCK;

use crate::attributes::{self, Features, Stacks, Stream};
use crate::descriptor::Descriptor;
use crate::error::Error;
use crate::own_mapping::BUILD_IDS_ARE_HARMLESS;

/// Asks the running kernel whether it takes an event.
pub struct Probe;

impl Opener for Probe {
    fn try_open(&self, encoding: &Encoding, period: Option<u64>) -> io::Result<()> {
        let attr = match period {
            Some(period) => Features::default().sampling(encoding, period, Stacks::None),
            None => attributes::counting(encoding),
        };
        match Descriptor::open_raw(attr, Some(0), None) {
            Err(error)
                if error.raw_os_error() == Some(libc::EINVAL)
                    && period.is_some()
                    && lacks_times_in_records() =>
            {
                Err(io::Error::new(io::ErrorKind::Unsupported, too_old()))
            }
            opened => opened.map(drop),
        }
    }
}

/// Whether the kernel refuses `sample_id_all`. Its records of mappings then have no times, and so
/// cannot be put in order with the samples of other CPUs.
fn lacks_times_in_records() -> bool {
    let opens = |has_times: bool| {
        let mut attr = Features::default().silent();
        attr.config = PERF_COUNT_SW_CPU_CLOCK.into();
        attr.set_sample_id_all(has_times.into());
        Descriptor::open_raw(attr, Some(0), None).is_ok()
    };
    !opens(true) && opens(false)
}

fn too_old() -> String {
    format!(
        "Linux {} is too old to be profiled: its perf events lack sample_id_all.\n\
         Update the kernel. That of RHEL 6.8 works, and so does Linux 3.0.",
        rustix::system::uname().release().to_string_lossy()
    )
}

/// A kernel that has one of these features has all that come later in this list.
const NEWEST_FIRST: [fn(&mut Features) -> &mut bool; 6] = [
    |features| &mut features.loss_counts,
    |features| &mut features.build_ids,
    |features| &mut features.kernel_symbols,
    |features| &mut features.monotonic_clock,
    |features| &mut features.exec_marks,
    |features| &mut features.partial_chains,
];

impl Features {
    /// All features with which all `streams` open.
    pub fn negotiate<Role>(streams: &[Stream<Role>], stacks: Stacks) -> Result<Self, Error> {
        let open = |features: Self, mut attr| {
            features.track(&mut attr);
            Descriptor::open(attr, Some(0), None).map(drop)
        };
        let mut found = Self::newest(|features| {
            let sampling = |s: &Stream<Role>| features.sampling(&s.encoding, s.period, stacks);
            (streams.iter()).try_for_each(|stream| open(features, sampling(stream)))
        })?;
        found.build_ids = found.build_ids && *BUILD_IDS_ARE_HARMLESS;
        // Vendors backport these two, and a kernel can be built without cgroups.
        let opens = |features: Self| open(features, features.silent()).is_ok();
        let cgroups = opens(Self {
            cgroups: true,
            ..Self::default()
        });
        // Without a clock that we can read too, a wait that is still going on has no length.
        let switches = found.monotonic_clock
            && opens(Self {
                switches: true,
                ..Self::default()
            });
        Ok(Self {
            cgroups,
            switches,
            ..found
        })
    }

    /// Gives up one feature after another, for as long as `try_open` fails for the kernel's age.
    fn newest(try_open: impl Fn(Self) -> Result<(), Error>) -> Result<Self, Error> {
        let unknown = [libc::EINVAL, libc::EOPNOTSUPP, libc::E2BIG].map(Some);
        let mut features = Self::default();
        for feature in NEWEST_FIRST {
            *feature(&mut features) = true;
        }
        for feature in NEWEST_FIRST {
            match try_open(features) {
                Err(Error::Open(error)) if unknown.contains(&error.raw_os_error()) => {}
                outcome => return outcome.map(|()| features),
            }
            *feature(&mut features) = false;
        }
        try_open(features).map(|()| features)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is found on a kernel that refuses, with `errno`, the features for which `refuses` holds.
    fn kernel(refuses: fn(Features) -> bool, errno: i32) -> Result<Features, Error> {
        Features::newest(|features| match refuses(features) {
            true => Err(Error::Open(io::Error::from_raw_os_error(errno))),
            false => Ok(()),
        })
    }

    #[test]
    fn an_old_kernel_gets_the_attributes_it_knows() {
        let found = |refuses| kernel(refuses, libc::EINVAL).ok();
        assert_eq!(found(|f| f.partial_chains), Some(Features::default()));
        let linux_4_18 = Features {
            partial_chains: true,
            exec_marks: true,
            monotonic_clock: true,
            ..Features::default()
        };
        assert_eq!(found(|f| f.kernel_symbols), Some(linux_4_18));
        assert!(found(|_| false).is_some_and(|f| f.loss_counts && f.build_ids));
        assert_eq!(found(|_| true), None);
    }

    #[test]
    fn a_lack_of_permission_is_not_taken_for_age() {
        assert!(kernel(|f| f.exec_marks, libc::EACCES).is_err());
    }
}
