//! The modes that answer a question in a line or a few.

use anyhow::{Result, anyhow, bail};
use events::{CpuType, Host, Opener, PmuEncoding, Resolved, Spec};

use super::flags::Flags;

/// The lines to print, or `None` if the flags ask for a listing.
pub fn answer(
    flags: &Flags,
    host: &Host,
    opener: Option<&dyn Opener>,
) -> Result<Option<Vec<String>>> {
    let line = if flags.get_cpu_type {
        host.cpu_type().name.to_owned()
    } else if flags.get_default_event {
        return Ok(Some(Vec::from_iter(events::default_specification(
            host, opener,
        ))));
    } else if flags.unit_mask {
        let mask = only_event(flags, host)?.mask;
        mask.name.unwrap_or_else(|| mask.value.to_string())
    } else if flags.extra_mask {
        let mask = only_event(flags, host)?.mask;
        mask.named_number().unwrap_or(0).to_string()
    } else if flags.check_events {
        counters(flags, host)?
    } else if flags.encoding {
        return encodings(flags, host).map(Some);
    } else if flags.list_cpu_types {
        let with_table = CpuType::all().filter(|cpu| cpu.table.is_some());
        let mut lines: Vec<_> = with_table
            .map(|cpu| format!("{:<28} {}", cpu.id, cpu.name))
            .collect();
        lines.sort();
        return Ok(Some(lines));
    } else {
        match &flags.events[..] {
            [] => return Ok(None),
            [name] => code(name, host)?,
            _ => bail!("Too many arguments."),
        }
    };
    Ok(Some(vec![line]))
}

fn specifications(flags: &Flags) -> Result<Vec<Spec>> {
    if flags.events.is_empty() {
        bail!("No events given.");
    }
    let has_count = !flags.ignore_count && !flags.encoding;
    let parsed = flags.events.iter().map(|text| Spec::parse(text, has_count));
    Ok(parsed.collect::<Result<_, _>>()?)
}

fn only_event<'a>(flags: &Flags, host: &'a Host) -> Result<Resolved<'a>> {
    match &specifications(flags)?[..] {
        [spec] => Ok(Resolved::find(spec, host)?),
        _ => bail!("More than one event specified."),
    }
}

fn counters(flags: &Flags, host: &Host) -> Result<String> {
    let mut checked = Vec::new();
    for spec in specifications(flags)? {
        let event = Resolved::find(&spec, host)?;
        if let Some(count) = spec.count {
            event.check_count(count, flags.callgraph != 0)?;
        }
        checked.push(event);
    }
    let counters = events::allocate_counters(&checked, host)?;
    Ok(counters
        .iter()
        .map(|counter| counter.to_string() + " ")
        .collect())
}

/// Shows the kernel's encoding, in a line for each event and each kind of core.
fn encodings(flags: &Flags, host: &Host) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for (text, spec) in flags.events.iter().zip(specifications(flags)?) {
        for PmuEncoding { pmu_name, encoding } in Resolved::find(&spec, host)?.encode(host)? {
            let (pmu, config) = (encoding.pmu, encoding.config);
            let mut line = format!("{text} {pmu_name} type={pmu} config={config:#x}");
            for (field, value) in [("config1", encoding.config1), ("config2", encoding.config2)] {
                if value != 0 {
                    line += &format!(" {field}={value:#x}");
                }
            }
            if encoding.precise_ip != 0 {
                line += &format!(" precise_ip={}", encoding.precise_ip);
            }
            lines.push(line);
        }
    }
    Ok(lines)
}

/// The code of the event `name`. On POWER7 the registers of its group follow.
fn code(name: &str, host: &Host) -> Result<String> {
    let table = host.table()?;
    let spec = Spec::named(name.trim_matches(','));
    let found = Resolved::find(&spec, host).map_err(|error| {
        let advice = match name.contains(':') {
            true => error.to_string(),
            false => events::nearest_events(name, host),
        };
        anyhow!("No such event \"{name}\"\n{advice}")
    })?;
    let code = found.event.code;
    let group = found.event.group().map_or(0, |(_, number)| number);
    Ok(
        match table.groups.get(group).filter(|_| !found.is_software()) {
            Some([mmcr0, mmcr1, mmcra]) => {
                format!("{code} mmcr0:{mmcr0} mmcr1:{mmcr1} mmcra:{mmcra}")
            }
            None => code.to_string(),
        },
    )
}
