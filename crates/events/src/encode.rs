//! Turns an event into what `perf_event_open` takes, for each PMU that has it.

use perf_event_open_sys::bindings::{PERF_PMU_TYPE_SHIFT, PERF_TYPE_RAW, PERF_TYPE_TRACEPOINT};

use crate::cpu::Vendor;
use crate::generic::{self, Generic};
use crate::resolve::EventKind;
use crate::sysfs::Pmu;
use crate::table::{Mask, Term};
use crate::{Encoding, Error, Host, Resolved};

/// An event's encoding on one PMU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PmuEncoding {
    pub pmu_name: String,
    pub encoding: Encoding,
}

impl Resolved<'_> {
    /// Encodes the event for each kind of core that has it, and fails if none has.
    pub fn encode(&self, host: &Host) -> Result<Vec<PmuEncoding>, Error> {
        let vendor = host.cpu_type().vendor();
        let cores = core_pmus(host)?;
        let encoder = Encoder {
            name: &self.event.name,
            vendor,
            is_hybrid: cores.len() > 1,
        };
        // The s390 counter facility leaves out the kernel only for events asked for as portable.
        let as_portable = [&generic::CYCLES, &generic::INSTRUCTIONS]
            .into_iter()
            .find(|generic| vendor == Vendor::S390 && self.is(generic));
        let kind = as_portable.map(EventKind::Generic);

        let encodings: Vec<PmuEncoding> = match kind.as_ref().unwrap_or(&self.kind) {
            EventKind::Generic(generic) if generic.is_software() => vec![PmuEncoding {
                pmu_name: "software".to_owned(),
                encoding: generic_encoding(generic),
            }],
            EventKind::Generic(generic) => {
                let each = cores.iter().map(|pmu| encoder.portable(pmu, generic));
                each.collect()
            }
            EventKind::Tracepoint => vec![PmuEncoding {
                pmu_name: "tracepoint".to_owned(),
                encoding: Encoding {
                    pmu: PERF_TYPE_TRACEPOINT,
                    config: self.event.code,
                    ..Encoding::default()
                },
            }],
            EventKind::Raw => {
                let terms = [Term::new("config", self.event.code)];
                let each = cores.iter().map(|pmu| encoder.with_terms(pmu, &terms));
                each.collect::<Result<_, _>>()?
            }
            EventKind::Sysfs(listing) => {
                let each = listing.iter();
                let each = each.map(|(pmu, terms)| encoder.with_terms(pmu, terms));
                each.collect::<Result<_, _>>()?
            }
            EventKind::Table => {
                let each = cores.iter().filter_map(|pmu| self.on_core(pmu, &encoder));
                each.collect::<Result<_, _>>()?
            }
        };
        if encodings.is_empty() {
            return Err(encoder.refuse("no core of this machine has it"));
        }
        Ok(encodings)
    }

    /// Encodes a table's event for one kind of core, or gives `None` if that core lacks it.
    fn on_core(&self, pmu: &Pmu, encoder: &Encoder) -> Option<Result<PmuEncoding, Error>> {
        // With its small cores switched off, a hybrid CPU's one PMU is called `cpu`.
        let kind = if pmu.name == "cpu" {
            "cpu_core"
        } else {
            &pmu.name
        };
        let is_for_pmu = |mask: &&Mask| mask.pmu.as_deref().is_none_or(|only| only == kind);
        let masks: Vec<&Mask> = self.mask.masks.iter().filter(is_for_pmu).collect();
        let is_lacking = masks.is_empty() && !self.mask.masks.is_empty();
        if is_lacking || (encoder.vendor == Vendor::Arm && arm_lacks(pmu, self.event.code)) {
            return None;
        }

        let mut terms = vec![Term::new("event", self.event.code)];
        if matches!(encoder.vendor, Vendor::Intel | Vendor::Amd) {
            terms.push(Term::new("umask", self.umask(&masks)));
        }
        let of_masks = masks.iter().flat_map(|mask| &mask.terms);
        let of_masks = of_masks.filter(|term| term.field != "umask");
        for term in self.event.terms.iter().chain(of_masks) {
            terms.retain(|earlier| earlier.field != term.field);
            terms.push(term.clone());
        }
        Some(encoder.with_terms(pmu, &terms).map(|mut on_pmu| {
            let is_precise = masks.iter().any(|mask| mask.is_precise);
            on_pmu.encoding.precise_ip = if is_precise { 2 } else { 0 };
            on_pmu
        }))
    }

    /// The unit mask that the hardware takes. A few masks are listed under another value, as they
    /// are in OProfile.
    fn umask(&self, masks: &[&Mask]) -> u64 {
        let listed = self.mask.masks.iter().fold(0, |all, mask| all | mask.value);
        let unlisted = u64::from(self.mask.value & !listed);
        masks.iter().fold(unlisted, |all, mask| {
            let corrected = mask.terms.iter().find(|term| term.field == "umask");
            all | corrected.map_or(mask.value.into(), |term| term.value)
        })
    }
}

/// The host's core PMUs, or those that its table speaks of where sysfs shows none.
pub(crate) fn core_pmus(host: &Host) -> Result<Vec<Pmu>, Error> {
    let mut pmus: Vec<Pmu> = host.core_pmus().cloned().collect();
    if pmus.is_empty() {
        let masks = host.table()?.events.iter().flat_map(|event| &event.masks);
        let mut names: Vec<&str> = masks.filter_map(|mask| mask.pmu.as_deref()).collect();
        names.sort_by_key(|&name| (name != "cpu_core", name));
        names.dedup();
        if names.is_empty() {
            names.push("cpu");
        }
        pmus.extend(names.into_iter().map(Pmu::assumed));
    }
    Ok(pmus)
}

pub(crate) fn generic_encoding(generic: &Generic) -> Encoding {
    Encoding {
        pmu: generic.pmu,
        config: generic.config,
        ..Encoding::default()
    }
}

/// Whether an Arm core is known to lack an event. The driver opens any code, and one that the core
/// lacks counts nothing. But sysfs lists those of the common events (up to 0x30) that the core has,
/// except for two that the driver cannot use.
fn arm_lacks(pmu: &Pmu, code: u64) -> bool {
    const SW_INCR: u64 = 0;
    const CHAIN: u64 = 0x1e;
    if code > 0x30 || code == SW_INCR || code == CHAIN {
        return false;
    }
    let names = pmu.event_names();
    let mut listed = names.iter().filter_map(|name| pmu.event(name));
    !names.is_empty() && !listed.any(|terms| terms == [Term::new("event", code)])
}

struct Encoder<'a> {
    name: &'a str,
    vendor: Vendor,
    is_hybrid: bool,
}

impl Encoder<'_> {
    fn portable(&self, pmu: &Pmu, generic: &Generic) -> PmuEncoding {
        let mut encoding = generic_encoding(generic);
        // On a hybrid CPU a portable event names its PMU in the upper half of `config`.
        if self.is_hybrid {
            encoding.config |= u64::from(pmu.number) << PERF_PMU_TYPE_SHIFT;
        }
        self.on(pmu, encoding)
    }

    fn with_terms(&self, pmu: &Pmu, terms: &[Term]) -> Result<PmuEncoding, Error> {
        let mut encoding = pmu.encode(terms, self.vendor).map_err(|term| {
            let (pmu, field, value) = (&pmu.name, &term.field, term.value);
            self.refuse(&format!(
                "this kernel's PMU '{pmu}' does not take {field}={value:#x}"
            ))
        })?;
        // On s390 the raw type is the sampling facility's.
        let has_own_type = self.is_hybrid || !pmu.is_core || self.vendor == Vendor::S390;
        encoding.pmu = if has_own_type {
            pmu.number
        } else {
            PERF_TYPE_RAW
        };
        Ok(self.on(pmu, encoding))
    }

    fn on(&self, pmu: &Pmu, encoding: Encoding) -> PmuEncoding {
        PmuEncoding {
            pmu_name: pmu.name.clone(),
            encoding: Encoding {
                cpus: pmu.cpus.clone().filter(|_| self.is_hybrid),
                ..encoding
            },
        }
    }

    fn refuse(&self, cause: &str) -> Error {
        Error::unavailable(format!("Cannot count {}: {cause}.", self.name))
    }
}
