//! Samples weigh as much as their periods, as in the `Overhead` column of `perf report`.

use super::*;

/// What `perf report` says of one event.
#[derive(Debug, Default)]
struct Amounts {
    samples: u64,
    /// The sum of the periods, in all and by function.
    events: u64,
    by_function: BTreeMap<String, u64>,
}

/// One for each event, in the order of the recording.
fn amounts_by_perf(scratch: &Scratch) -> Vec<Amounts> {
    let report = scratch.sh(&format!(
        "{REPORT} --stdio --no-children --no-group -g none -F sample,period,sym"
    ));
    let mut all = Vec::new();
    for line in report.stdout.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#", "Samples:", ..] => all.push(Amounts::default()),
            [samples, period, _, name, ..] if samples != "#" => {
                let (amounts, period) = (all.last_mut().unwrap(), period.parse::<u64>().unwrap());
                amounts.samples += samples.parse::<u64>().unwrap();
                amounts.events += period;
                *amounts.by_function.entry(name.to_owned()).or_default() += period;
            }
            _ => {}
        }
    }
    all
}

#[test]
fn shares_and_amounts_are_perfs() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh("cc -O1 -fno-omit-frame-pointer $WORKLOADS/fault_burst.c -o faults");
    for (flags, names) in [
        ("-e page-faults:u", &["PAGE_FAULTS"][..]),
        ("-e page-faults:u -g --user-callchains", &["PAGE_FAULTS"]),
        ("-e cpu-clock:u,page-faults:u", &["TIMER", "PAGE_FAULTS"]),
    ] {
        let imported = scratch.sh(&format!("{RECORD} {flags} ./faults; {IMPORT}"));
        assert!(!imported.stderr.contains("varied"), "{imported:?}");
        let (profile, by_perf) = (read(&scratch, "current").profile, amounts_by_perf(&scratch));
        assert_eq!(by_perf.len(), names.len());
        let samples: u64 = by_perf.iter().map(|amounts| amounts.samples).sum();
        assert_eq!(profile.books.received, samples, "{flags}");

        for (name, theirs) in names.iter().zip(by_perf) {
            let (_, event) = profile.events().find(|(_, e)| e.name == *name).unwrap();
            let ours = symbols(&scratch, &format!("event:{name}"));
            let mean = theirs.events as f64 / theirs.samples as f64;
            assert!((event.count as f64 - mean).abs() <= 0.5, "{flags}: {mean}");
            assert!((ours.total() * event.count).abs_diff(theirs.events) <= event.count);
            for function in ["burst", "trickle"] {
                let events = theirs.by_function.get(function).copied().unwrap_or(0);
                let difference = (ours.samples(function) * event.count).abs_diff(events);
                assert!(
                    difference <= theirs.events / 100 + 2 * event.count,
                    "{flags}: {theirs:?} {ours:?}"
                );
            }
        }
        let truth = [("burst", 90.0), ("trickle", 10.0)];
        symbols(&scratch, "event:PAGE_FAULTS").assert_shares(&truth, 6.0);
    }
}
