//! The events to show for a CPU type, or for this machine.

mod search;
mod text;
mod xml;

pub use search::matching_events;
pub use text::write_listing;
pub use xml::write_listing_xml;

use crate::generic::{self, Generic};
use crate::resolve::in_sysfs;
use crate::sysfs::Pmu;
use crate::table::EventDefinition;
use crate::{Error, Host, MaskSelection, Opener, Resolved, probe, tracepoint};

/// The events that ophelp lists, and the remarks above them.
#[derive(Debug)]
pub struct EventListing {
    pub events: Vec<EventDefinition>,
    /// Lines that say what the reader should know about these events.
    pub remarks: Vec<String>,
}

impl EventListing {
    /// Lists the table of a CPU type, or the portable and software events if it has no table.
    pub fn of_type(host: &Host) -> Result<Self, Error> {
        let mut events = host.table()?.events.clone();
        let remark = if events.is_empty() {
            let has_counters = host.cpu_type().default_event.is_some();
            let generics = generic::ALL.iter();
            let generics = generics.filter(|generic| has_counters || generic.is_software());
            events.extend(generics.map(Generic::event));
            "There is no table for this CPU type; these events need none."
        } else {
            "Without --cpu-type, ophelp lists what works on this machine, software events included."
        };
        Ok(Self {
            events,
            remarks: vec![remark.to_owned()],
        })
    }

    /// Lists the events that the kernel accepts: the table's, then portable, software and sysfs ones.
    pub fn of_machine(host: &Host, opener: &dyn Opener) -> Result<Self, Error> {
        let timer = Resolved::generic(&generic::TIMER).encode(host)?;
        if let Err(probe::Refusal::Forbidden(error)) =
            probe::accept(&timer[0].encoding, None, opener)
        {
            return Self::untried(host, &crate::explain_refusal(&error));
        }
        let works = |event: &Resolved| probe::works(event, None, host, opener);
        let generics = probe::working_generics(None, host, opener);
        let has_counters = generics.iter().any(|generic| !generic.is_software());

        let mut events = Vec::new();
        if has_counters {
            let table = host.table()?.events.iter();
            events.extend(table.filter(|event| any_mask_works(event, &works)).cloned());
        }
        let mut add_new = |new: EventDefinition| {
            if !events
                .iter()
                .any(|old| old.name.eq_ignore_ascii_case(&new.name))
            {
                events.push(new);
            }
        };
        generics
            .into_iter()
            .map(Generic::event)
            .for_each(&mut add_new);
        for name in host.core_pmus().flat_map(Pmu::event_names) {
            if let Some(found) = in_sysfs(&name, host).filter(|_| Generic::named(&name).is_none())
                && works(&found)
            {
                add_new(found.event.into_owned());
            }
        }
        Ok(Self {
            events,
            remarks: remarks(host, has_counters, opener),
        })
    }

    pub fn of_tracepoints(host: &Host) -> Result<Self, Error> {
        let remark = "Give operf or ocount a tracepoint as --events=GROUP:NAME[:COUNT].";
        Ok(Self {
            events: tracepoint::all(host)?,
            remarks: vec![remark.to_owned()],
        })
    }

    /// Lists the events without trying them, for a user who may not open any.
    fn untried(host: &Host, refusal: &str) -> Result<Self, Error> {
        let has_counters = host.core_pmus().next().is_some();
        let mut events = Vec::new();
        if has_counters {
            events.clone_from(&host.table()?.events);
        }
        let software = generic::ALL.iter().filter(|generic| generic.is_software());
        events.extend(software.map(Generic::event));
        let remarks = ["None of these events can be opened now:", refusal];
        Ok(Self {
            events,
            remarks: remarks.map(str::to_owned).into(),
        })
    }
}

fn any_mask_works(event: &EventDefinition, works: &impl Fn(&Resolved) -> bool) -> bool {
    let names = event.masks.iter().map(|mask| mask.name.as_deref());
    [None].into_iter().chain(names).any(|name| {
        let mut resolved = Resolved::in_table(event);
        MaskSelection::of(event, name).is_ok_and(|mask| {
            resolved.mask = mask;
            works(&resolved)
        })
    })
}

fn remarks(host: &Host, has_counters: bool, opener: &dyn Opener) -> Vec<String> {
    let cpu = host.cpu_type();
    let mut remarks = Vec::new();
    if has_counters {
        remarks.push("The kernel takes each of these events on this machine.".to_owned());
        remarks.push("Raw codes (r01c2) and events in sysfs (PMU/NAME/) work too.".to_owned());
        let cycles = Resolved::generic(&generic::CYCLES);
        if !probe::works(&cycles, Some(10_000_000), host, opener) {
            remarks.push("The hardware events can be counted (ocount) but not sampled.".to_owned());
        } else if cpu.vendor() == crate::cpu::Vendor::S390 {
            remarks.push("Of the hardware events, operf can sample only CPU_CYCLES.".to_owned());
        }
    } else {
        remarks.push(
            "This machine exposes no hardware counters, so only these events work; \
             TIMER is the default."
                .to_owned(),
        );
        if cpu.table.is_some() {
            let id = cpu.id;
            remarks.push(format!(
                "'ophelp --cpu-type {id}' lists the events of its CPU."
            ));
        }
    }
    remarks
}
