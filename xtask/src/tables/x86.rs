//! Intel's and AMD's events: the kernel's `EVENT.MASK` becomes a mask of `event`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use events::table::{AllowedCounters, EventDefinition, Mask, MaskKind, Term};

use super::kernel::KernelEvent;
use super::min_counts::{FREQUENT_MIN_COUNT, MIN_COUNT};

/// The masks that best stand for a whole event, best first.
const DEFAULT_MASKS: [&str; 10] = [
    "thread",
    "any",
    "all_branches",
    "all",
    "total",
    "all_loads",
    "slots",
    "miss_causes_a_walk",
    "walk_completed",
    "miss",
];

/// A kernel event, as a mask with a code of its own.
struct Form {
    code: u64,
    mask: Mask,
    counters: Option<BTreeSet<u32>>,
    min_count: u64,
}

pub fn events(facts: &[KernelEvent], counters: u32) -> Result<Vec<EventDefinition>> {
    let mut forms: BTreeMap<String, Vec<Form>> = BTreeMap::new();
    for fact in facts {
        let name = fact.name().to_lowercase();
        // These are older spellings of the `ocr` masks, and there are a thousand of them.
        if name.starts_with("offcore_response.") && fact.text("Deprecated").is_some() {
            continue;
        }
        let (event, mask) = name
            .split_once('.')
            .map_or((&*name, None), |(e, m)| (e, Some(m)));
        forms
            .entry(event.to_owned())
            .or_default()
            .push(form(fact, mask)?);
    }
    let pmus: BTreeSet<&str> = facts.iter().filter_map(KernelEvent::pmu).collect();
    let events = forms.into_iter();
    let mut events: Vec<EventDefinition> = events
        .map(|(name, forms)| event(name, forms, pmus.len(), counters))
        .collect();
    events.sort_by_key(|event| event.code);
    Ok(events)
}

fn form(fact: &KernelEvent, name: Option<&str>) -> Result<Form> {
    let (mut code, mut umask) = (fact.number("EventCode")?, fact.number("UMask")?);
    // Every kernel knows these fixed counters by the code of the equivalent general event.
    match fact.name() {
        "INST_RETIRED.ANY" => (code, umask) = (0xc0, 0),
        "CPU_CLK_UNHALTED.THREAD" | "CPU_CLK_UNHALTED.CORE" | "CPU_CLK_UNHALTED.THREAD_ANY" => {
            (code, umask) = (0x3c, 0);
        }
        _ => {}
    }
    let filter = match fact.number("MSRIndex")? {
        0 => "",
        0x1a6 | 0x1a7 => "offcore_rsp",
        0x3f6 => "ldlat",
        0x3f7 => "frontend",
        other => bail!("{} needs the unknown register {other:#x}", fact.name()),
    };
    let fields = [
        ("cmask", "CounterMask"),
        ("inv", "Invert"),
        ("edge", "EdgeDetect"),
        ("any", "AnyThread"),
        (filter, "MSRValue"),
    ];
    let mut terms = Vec::new();
    for (field, key) in fields {
        terms.push(Term::new(field, fact.number(key)?));
    }
    terms.retain(|term| term.value != 0 && !term.field.is_empty());

    let is_precise = fact.number("PEBS")? == 2
        || matches!(filter, "ldlat" | "frontend")
        || name == Some("prec_dist");
    let counters = fact.text("Counter").unwrap_or_default().split(',');
    // Intel's suggested period tells how frequent an event is. AMD's data has none.
    let min_count = match fact.number("SampleAfterValue")? {
        0 if matches!(code, 0x76 | 0xc0) => FREQUENT_MIN_COUNT,
        0 => MIN_COUNT,
        1_000_000.. => FREQUENT_MIN_COUNT,
        period => period.min(MIN_COUNT),
    };
    Ok(Form {
        code,
        mask: Mask {
            name: name.map(str::to_owned),
            value: umask.try_into()?,
            is_precise,
            pmu: fact.pmu().map(str::to_owned),
            terms,
        },
        counters: counters.map(|counter| counter.parse().ok()).collect(),
        min_count,
    })
}

fn event(name: String, mut forms: Vec<Form>, pmus: usize, total_counters: u32) -> EventDefinition {
    let is_small_core = |form: &Form| {
        form.mask
            .pmu
            .as_deref()
            .is_some_and(|pmu| pmu != "cpu_core")
    };
    forms.sort_by_key(|form| (form.mask.name.clone(), is_small_core(form)));
    let preference = |form: &&Form| {
        let name = form.mask.name.as_deref();
        let rank = DEFAULT_MASKS.iter().position(|&known| name == Some(known));
        let is_special = !form.mask.terms.is_empty();
        let rank = rank.unwrap_or(DEFAULT_MASKS.len());
        (
            name.is_some(),
            is_small_core(form),
            rank,
            is_special,
            form.mask.value,
        )
    };
    let default = forms.iter().min_by_key(preference).unwrap();
    let (code, default_mask) = (default.code, default.mask.name.clone());
    let default_mask = default_mask.unwrap_or_else(|| format!("{:#x}", default.mask.value));

    let counters: Option<Vec<_>> = forms.iter().map(|form| form.counters.clone()).collect();
    let counters: BTreeSet<u32> = counters.into_iter().flatten().flatten().collect();
    let is_restricted = (1..total_counters as usize).contains(&counters.len());
    let min_count = forms.iter().map(|form| form.min_count).min().unwrap();
    let mut masks = masks(forms, code, pmus);
    let mask_kind = match &masks[..] {
        [only] if *only == Mask::default() => MaskKind::None,
        [_] => MaskKind::Mandatory,
        _ => MaskKind::Exclusive,
    };
    masks.retain(|_| mask_kind != MaskKind::None);
    EventDefinition {
        name,
        code,
        counters: match is_restricted {
            true => AllowedCounters::Only(counters.into_iter().collect()),
            false => AllowedCounters::All,
        },
        min_count,
        mask_kind,
        default_mask,
        masks,
        ..EventDefinition::default()
    }
}

/// Keeps one copy of each mask that is the same on all `pmus` kinds of core.
fn masks(forms: Vec<Form>, code: u64, pmus: usize) -> Vec<Mask> {
    let with_code = |Form {
                         code: own,
                         mut mask,
                         ..
                     }| {
        if own != code {
            mask.terms.insert(0, Term::new("event", own));
        }
        mask
    };
    let mut all: Vec<Mask> = forms.into_iter().map(with_code).collect();
    all.dedup();
    let anywhere = |mask: &Mask| Mask {
        pmu: None,
        ..mask.clone()
    };
    let mut masks = Vec::new();
    for namesakes in all.chunk_by(|a, b| a.name == b.name) {
        let common = anywhere(&namesakes[0]);
        if namesakes.len() == pmus && namesakes.iter().all(|mask| anywhere(mask) == common) {
            masks.push(common);
        } else {
            masks.extend_from_slice(namesakes);
        }
    }
    masks
}
