//! What the user should know about traced calls at the end.

use std::time::Duration;

use decode::{ProbeSites, ProbeTotals};
use profile::Notice;

const NOTICEABLE: Duration = Duration::from_millis(10);

pub(crate) fn of_losses(records: u64) -> Option<Notice> {
    (records > 0).then(|| {
        Notice::warning(format!(
            "{records} entries and returns of traced calls were lost, so calls are missing.\n"
        ))
        .with_cure("Trace fewer calls, or fewer processes.")
    })
}

/// `cpu_time` is that of all that was recorded, with the probes.
pub(crate) fn of_functions(
    sites: &ProbeSites,
    totals: &ProbeTotals,
    cpu_time: Duration,
) -> Vec<Notice> {
    let with_names =
        |numbers: &[u64]| Vec::from_iter(numbers.iter().copied().zip(&sites.functions));
    let mut notices = Vec::new();
    let mut unreturned = with_names(&totals.unreturned);
    unreturned.retain(|&(calls, function)| calls > 0 && function.has_times);
    if let Some((most, function)) = unreturned.iter().max_by_key(|(calls, _)| calls) {
        let others = match unreturned.iter().map(|(calls, _)| calls).sum::<u64>() - most {
            0 => String::new(),
            others => format!(", and {others} of other functions"),
        };
        notices.push(Notice::advice(format!(
            "Calls without a return: {most} of {}{others}. They are counted, and have no time.
\
             An exception, a jump or an exit left them.",
            function.name
        )));
    }
    let is_costly = totals.cost(cpu_time) >= (cpu_time / 2).max(NOTICEABLE);
    let hottest = with_names(&totals.calls)
        .into_iter()
        .max_by_key(|&(calls, _)| calls);
    if let Some((calls, function)) = hottest.filter(|_| is_costly) {
        let evidence = format!(
            "tracing has slowed the program down, probably to twice its CPU time or more: {} was \
             called {calls} times.\nThe numbers of calls are exact, but their times are mostly the \
             probes' own.\n",
            function.name
        );
        notices.push(
            Notice::warning(evidence).with_cure("Trace a function that is called less often."),
        );
    }
    notices
}
