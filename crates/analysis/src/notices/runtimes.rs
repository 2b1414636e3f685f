//! What a reader needs to be told about programs that run in a virtual machine.

use profile::{ImageId, ImageKind, Notice};
use symbols::Runtime;

use super::selection::HOT_PERCENT;
use crate::{
    ColumnCounts, HashMap, HashSet, IndexMap, NamedCode, ResolvedFunction, SampleSelection, share,
};

/// How CPython begins the names that it gives to perf.
const PYTHON: &str = "py::";

const MOST_PYTHON_FUNCTIONS: usize = 5;

/// For each runtime that has much code without names, how to get them. A process that has described
/// other code is left out, since it needs no advice.
pub fn unnamed_runtimes(selection: &SampleSelection) -> Vec<Notice> {
    let profile = &selection.profile;
    let described = profile.images().filter_map(|(_, image)| match image.kind {
        ImageKind::Jit { tgid } => Some(tgid),
        _ => None,
    });
    let described: HashSet<_> = described.collect();
    let anonymous = profile.images().filter(|(_, image)| {
        matches!(image.kind, ImageKind::Anonymous { tgid, .. } if !described.contains(&tgid))
    });
    let anonymous: HashSet<_> = anonymous.map(|(id, _)| id).collect();
    let known = profile.images();
    let known = known.filter_map(|(id, image)| Some((id, Runtime::of_file(&image.path)?)));
    let known: HashMap<_, _> = known.collect();
    if anonymous.is_empty() || known.is_empty() {
        return Vec::new();
    }

    // A program of any name can embed a runtime, and then has samples in its library.
    let (mut runtimes, mut apps) = (known.clone(), HashMap::<ImageId, ImageId>::default());
    for sample in profile.samples() {
        let (app, image) = (sample.context.app, sample.leaf.image);
        if let Some(&runtime) = known.get(&image) {
            runtimes.entry(app).or_insert(runtime);
        } else if anonymous.contains(&image) {
            apps.insert(image, app);
        }
    }
    let mut totals = ColumnCounts::default();
    let mut unnamed = IndexMap::<_, (_, ColumnCounts)>::default();
    for sample in &selection.samples {
        totals.add(sample.column, sample.count);
        if let Some(&runtime) = apps
            .get(&sample.leaf.image)
            .and_then(|app| runtimes.get(app))
        {
            let entry = unnamed.entry(runtime.name);
            let (_, counts) = entry.or_insert((runtime, ColumnCounts::default()));
            counts.add(sample.column, sample.count);
        }
    }
    let hot = unnamed.into_values();
    let hot = hot.filter(|(_, counts)| counts.reaches(HOT_PERCENT, &totals));
    let notices = hot.map(|(Runtime { name, advice, .. }, _)| {
        Notice::advice(format!("The anon rows hold code that {name} has compiled."))
            .with_cure(*advice)
    });
    notices.collect()
}

/// Lists the Python functions that were running. A table gives them no samples of their own, and
/// their inclusive counts are lower than those of all their callers.
pub fn hot_python_functions(code: &NamedCode) -> Option<Notice> {
    let functions = python_functions(code)
        .into_iter()
        .take(MOST_PYTHON_FUNCTIONS);
    let lines = String::from_iter(functions.map(|(function, share)| {
        format!(
            "\n{:6.1}%  {}",
            100.0 * share,
            profile::printable(function.name())
        )
    }));
    let title = "The hottest Python functions, with the C code but not the Python that they call:";
    (!lines.is_empty()).then(|| Notice::advice(format!("{title}{lines}")))
}

/// Each Python function with its share of the first event, the hottest first. It gets the samples
/// in which it is the innermost one: those of the interpreter and the C code that work for it.
/// `code` must have been named with [`Reach::Stacks`](crate::Reach::Stacks).
fn python_functions<'a>(code: &'a NamedCode<'a>) -> Vec<(&'a ResolvedFunction<'a>, f64)> {
    let is_python = |function: &ResolvedFunction| {
        function.image_name.is_jit && function.symbol.name.starts_with(PYTHON)
    };
    if !code.functions.iter().any(is_python) {
        return Vec::new();
    }
    let (selection, stacks) = (code.selection, &code.selection.profile.stacks);
    let mut innermost = vec![None; stacks.id_count()];
    for (stack, callers, _) in stacks.iter() {
        let own = code
            .functions_on(stack)
            .first()
            .map(|&id| code.function(id));
        innermost[stack.index()] = own
            .filter(|own| is_python(own))
            .or(innermost[callers.index()]);
    }
    let events = Vec::from_iter(selection.columns.iter().map(|column| &column.event));
    let (mut total, mut sums) = (0u64, IndexMap::<_, (_, u64)>::default());
    for sample in (selection.samples.iter()).filter(|s| events[s.column] == events[0]) {
        total = total.saturating_add(sample.count);
        // The workers of a server are processes with the same functions.
        if let Some(function) = innermost[sample.stack.index()] {
            let (_, sum) = sums.entry(&function.symbol.name).or_insert((function, 0));
            *sum = sum.saturating_add(sample.count);
        }
    }
    sums.sort_by(|a, (_, sum_a), b, (_, sum_b)| sum_b.cmp(sum_a).then(a.cmp(b)));
    let shares = sums.into_values();
    Vec::from_iter(shares.map(|(function, sum)| (function, share(sum, total))))
}
