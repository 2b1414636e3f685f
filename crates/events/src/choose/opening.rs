//! Opens one event on trial, with the fallbacks, and says what was changed or why it failed.

use std::io::ErrorKind;

use profile::Notice;

use super::choice::{Choice, Purpose};
use super::failure::OpenFailure;
use super::{naming, s390};
use crate::cpu::Vendor;
use crate::encode::core_pmus;
use crate::probe::{self, Refusal};
use crate::{Encoding, Error, Host, Opener, Resolved, Spec, explain_refusal, generic};

const NEEDS_ROOT: &str = "needs root, or /proc/sys/kernel/perf_event_paranoid at 1 or less";

/// Tries the events of one command line, and collects the notices about them.
pub(super) struct Chooser<'a> {
    pub purpose: Purpose,
    pub host: &'a Host,
    opener: &'a dyn Opener,
    notices: Vec<Notice>,
    /// The events that lost their kernel part, because this user may not measure it.
    user_space_only: Vec<String>,
    /// The timer, if it is counted with its kernel part, which any user may do.
    whole_clock: Option<String>,
}

impl<'a> Chooser<'a> {
    pub fn new(purpose: Purpose, host: &'a Host, opener: &'a dyn Opener) -> Self {
        Self {
            purpose,
            host,
            opener,
            notices: Vec::new(),
            user_space_only: Vec::new(),
            whole_clock: None,
        }
    }

    pub fn into_notices(mut self) -> Vec<Notice> {
        if !self.user_space_only.is_empty() {
            let names = self.user_space_only.join(", ");
            let notice = match self.whole_clock {
                None => format!("Measuring user space only: the kernel's share {NEEDS_ROOT}."),
                Some(clock) => format!(
                    "{clock} includes kernel time, but for {names} the kernel's share is left \
                     out: it {NEEDS_ROOT}."
                ),
            };
            self.notices.insert(0, Notice::advice(notice));
        }
        self.notices
    }

    /// Opens `event`, or the timer in its place if it is cycles that cannot be sampled.
    pub fn open_or_stand_in(&mut self, spec: &Spec, event: &Resolved) -> Result<Choice, Error> {
        let cause = match self.open(spec, event) {
            Ok(choice) => return Ok(choice),
            Err(OpenFailure::Other(error)) => return Err(error),
            Err(OpenFailure::Unsupported(cause)) => cause,
        };
        let Some(cycles) = spec.count.filter(|_| event.is(&generic::CYCLES)) else {
            return Err(self.refuse(spec, &cause));
        };
        let nanoseconds = cycles as f64 * 1e9 / self.host.cycles_per_second();
        let count = round_count(nanoseconds).clamp(generic::TIMER.min_count, i64::MAX as u64);
        let timer = Spec {
            name: "TIMER".to_owned(),
            count: Some(count),
            mask: None,
            ..spec.clone()
        };
        let mut choice = self.open_or_stand_in(&timer, &Resolved::generic(&generic::TIMER))?;
        let asked = &spec.name;
        choice.event.stands_in_for = Some(naming::file_name(asked));
        self.notice(format!(
            "Sampling TIMER:{count} in place of {asked}:{cycles}, at about the same rate: {cause}."
        ));
        Ok(choice)
    }

    pub fn open(&mut self, spec: &Spec, event: &Resolved) -> Result<Choice, OpenFailure> {
        if self.host.cpu_type().vendor() != Vendor::S390 || event.is_software() {
            return self.open_as_given(spec, event);
        }
        s390::check(spec, event, self.purpose)?;
        let Some(asked) = spec.count else {
            return self.open_as_given(spec, event);
        };
        let count = self.host.facility_count(asked);
        let possible = Spec {
            count: Some(count),
            ..spec.clone()
        };
        let mut choice = self.open_as_given(&possible, event)?;
        choice.is_from_facility = true;
        if count != asked {
            let name = &spec.name;
            self.notice(format!(
                "Sampling {name}:{count} in place of {name}:{asked}: that is the nearest count \
                 that this machine's sampling facility takes."
            ));
        }
        Ok(choice)
    }

    fn open_as_given(&mut self, spec: &Spec, event: &Resolved) -> Result<Choice, OpenFailure> {
        let wanted = event.encode(self.host)?;
        // A timer that is counted, not sampled, runs on whichever part is excluded. So it needs no
        // permission for the kernel's part, even if only that is asked for.
        let is_clock = spec.count.is_none() && event.is(&generic::TIMER);
        let mut encodings = Vec::new();
        for on_pmu in &wanted {
            let encoding = Encoding {
                exclude_kernel: spec.excludes_kernel(),
                exclude_user: spec.excludes_user() && !is_clock,
                ..on_pmu.encoding.clone()
            };
            let accepted = probe::accept(&encoding, spec.count, self.opener);
            encodings.push(accepted.map_err(|refusal| self.explain(spec, event, refusal))?);
        }

        let name = &spec.name;
        let lost_kernel = encodings[0].exclude_kernel && !spec.excludes_kernel();
        if lost_kernel && probe::is_kernel_only(event) {
            return Err(OpenFailure::Unsupported(format!(
                "it happens only in the kernel, and measuring that {NEEDS_ROOT}"
            )));
        }
        if is_clock && (spec.excludes_kernel() || spec.excludes_user()) {
            self.notice(format!(
                "The kernel's {name} counts user and kernel time alike."
            ));
        } else if is_clock {
            self.whole_clock = Some(name.clone());
        } else if lost_kernel {
            self.user_space_only.push(name.clone());
        }
        let mut pairs = wanted.iter().zip(&encodings);
        let is_vaguer = pairs.any(|(wanted, got)| got.precise_ip < wanted.encoding.precise_ip);
        if spec.count.is_some() && is_vaguer {
            self.notice(format!(
                "{name} cannot be sampled precisely here: samples may fall a few instructions late."
            ));
        }
        let is_on_some_cores = encodings[0].cpus.is_some() && !name.contains('/');
        if is_on_some_cores && wanted.len() < core_pmus(self.host)?.len() {
            let pmus: Vec<&str> = wanted.iter().map(|on| on.pmu_name.as_str()).collect();
            self.notice(format!(
                "{name} exists only on the {} cores: work on the others is not measured.",
                pmus.join(" and ")
            ));
        }
        let mut choice = naming::choice(spec, event, encodings, self.host);
        if is_clock {
            choice.event.excludes_kernel = spec.excludes_kernel();
            choice.event.excludes_user = spec.excludes_user();
        }
        Ok(choice)
    }

    fn explain(&self, spec: &Spec, event: &Resolved, refusal: Refusal) -> OpenFailure {
        let error = match refusal {
            Refusal::Forbidden(error)
                if event.is_tracepoint() && error.kind() == ErrorKind::PermissionDenied =>
            {
                let cause = "that needs root or CAP_PERFMON, or /proc/sys/kernel/perf_event_paranoid \
                             at -1";
                return OpenFailure::Unsupported(cause.to_owned());
            }
            Refusal::Forbidden(error) => return Error::unavailable(explain_refusal(&error)).into(),
            Refusal::Exclusion => {
                let part = if spec.excludes_kernel() {
                    "the kernel"
                } else {
                    "user space"
                };
                let name = &spec.name;
                return Error::unavailable(format!(
                    "Cannot count {name} without {part}: this PMU does not tell the two apart.\n\
                     Leave out the kernel and user fields."
                ))
                .into();
            }
            Refusal::Unsupported(error) => error,
        };
        let counts = |event: &Resolved| probe::works(event, None, self.host, self.opener);
        OpenFailure::Unsupported(if spec.count.is_some() && counts(event) {
            "this machine can count it with ocount, but not sample it at that count".to_owned()
        } else if !event.is_software() && !counts(&Resolved::generic(&generic::CYCLES)) {
            "this machine exposes no hardware counters".to_owned()
        } else {
            format!("the kernel does not take it here: {error}")
        })
    }

    fn refuse(&self, spec: &Spec, cause: &str) -> Error {
        let (verb, period) = match self.purpose {
            Purpose::Sample { .. } => ("sample", Some(10_000_000)),
            Purpose::Count => ("count", None),
        };
        let working = probe::working_generics(period, self.host, self.opener);
        let names: Vec<&str> = working.iter().map(|generic| generic.names[0]).collect();
        let error = Error::unavailable(format!("Cannot {verb} {}: {cause}.", spec.name));
        if names.is_empty() {
            return error;
        }
        error.and(format!(
            "Events that work here: {} (see ophelp).",
            names.join(", ")
        ))
    }

    fn notice(&mut self, text: String) {
        let notice = Notice::advice(text);
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}

/// Rounds to two significant digits, so that a clock speed that wavers still gives the same count.
pub(super) fn round_count(count: f64) -> u64 {
    let unit = 10_u64.pow((count as u64).max(10).ilog10() - 1);
    ((count / unit as f64).round() as u64).saturating_mul(unit)
}
