//! Describes the chosen probes to the kernel, in as few tracepoints as it allows.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use decode::{PROBE_FIELDS, ProbeSites};

use crate::Planted;
use crate::group::{MOST_TRACEPOINTS, ProbeGroup};
use crate::machine::Registers;
use crate::selection::{Probe, Selection};

const MOST_PROBES: usize = 4096;
/// The numbers of the two tracepoints that all probes share.
const ENTRIES: usize = 0;
const RETURNS: usize = 1;

/// The error has the cause and the cure.
pub(crate) fn plant(selection: Selection, mut group: ProbeGroup) -> Result<Planted, String> {
    let probes = Vec::from_iter(
        selection
            .probes
            .iter()
            .map(|(&(_, offset), probe)| (probe, offset)),
    );
    let too_many = |most| {
        let count = probes.len();
        format!(
            "that takes {count} probes, one for each entry and return, and with this kernel the \
             most is {most}.\nName fewer functions"
        )
    };
    if probes.len() > MOST_PROBES {
        return Err(too_many(MOST_PROBES));
    }
    let refused = |error: io::Error| format!("the kernel refuses a probe there: {error}");
    let mut sites = ProbeSites {
        functions: selection.functions.clone(),
        sites: Vec::from_iter(probes.iter().map(|(probe, _)| probe.site.clone())),
        ..ProbeSites::default()
    };
    let (mut entries, mut returns) = (Vec::new(), Vec::new());
    if plant_shared(&probes, &mut group) {
        entries.push(group.tracepoint(ENTRIES).map_err(refused)?.id);
        returns.extend(group.tracepoint(RETURNS).map(|found| found.id));
    } else {
        group.clear();
        if probes.len() > MOST_TRACEPOINTS {
            return Err(too_many(MOST_TRACEPOINTS));
        }
        for (number, &(probe, offset)) in probes.iter().enumerate() {
            group
                .add(number, &definition(probe, offset, None))
                .map_err(refused)?;
            let id = group.tracepoint(number).map_err(refused)?.id;
            sites.by_tracepoint.insert(id, number);
            match probe.site.enters {
                Some(_) => entries.push(id),
                None => returns.push(id),
            }
        }
    }
    let first = group
        .tracepoint(ENTRIES)
        .map_err(refused)?
        .field(PROBE_FIELDS[0]);
    sites.fields_at = first.ok_or("the kernel's probes store no registers")?.start;
    Ok(Planted {
        entries,
        returns,
        sites: Arc::new(sites),
        notices: selection.notices,
        _group: group,
    })
}

/// Returns whether the kernel took all probes. Before Linux 5.4 it refuses constants, and lets a
/// probe replace an earlier one of the same tracepoint.
fn plant_shared(probes: &[(&Probe, u64)], group: &mut ProbeGroup) -> bool {
    let are_taken = probes.iter().enumerate().all(|(number, &(probe, offset))| {
        let tracepoint = probe.site.enters.map_or(RETURNS, |_| ENTRIES);
        group
            .add(tracepoint, &definition(probe, offset, Some(number)))
            .is_ok()
    });
    are_taken && group.probe_count() == probes.len()
}

/// The probe's place and its fields. One that shares a tracepoint has all fields, and a `number`.
fn definition(probe: &Probe, offset: u64, number: Option<usize>) -> String {
    let registers = Registers::of(probe.image.set);
    let mut values = vec![
        registers.stack_pointer.to_owned(),
        registers.return_address.to_owned(),
    ];
    if probe.is_go {
        // A goroutine begins with the two ends of its stack.
        values.extend([
            registers.goroutine.to_owned(),
            format!("+8({})", registers.goroutine),
        ]);
    }
    if let Some(number) = number {
        values.resize(PROBE_FIELDS.len() - 1, r"\0".to_owned());
        values.push(format!(r"\{number}"));
    }
    let fields = PROBE_FIELDS.iter().zip(values);
    let fields = String::from_iter(fields.map(|(name, value)| format!(" {name}={value}:u64")));
    // This path leads to the very file that was read, also in a container, and holds no space.
    let descriptor = probe.image.file.as_raw_fd();
    format!("/proc/self/fd/{descriptor}:{offset:#x}{fields}")
}
