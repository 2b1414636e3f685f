//! `--cgroup`, on groups that the tests make below their own.

use profile::LabelKey;
use std::path::{Path, PathBuf};

use test_support::need;

use super::counting::{number, rows};
use super::*;

/// A cgroup with a group `inner` below it, named like a systemd service.
pub struct Service {
    pub directory: PathBuf,
    pub unit: String,
    pub path: PathBuf,
}

impl Service {
    /// A group by which the kernel can filter events.
    pub fn filtered(scratch: &Scratch) -> Option<Self> {
        let made = Self::make(scratch, "-t cgroup -O perf_event", ":perf_event:")
            .or_else(|| Self::make(scratch, "-t cgroup2", "0::"));
        need("the right to make cgroups", made.is_some()).then_some(made?)
    }

    /// `mount` picks the hierarchy for `findmnt`, and `line` its line in `/proc/self/cgroup`.
    fn make(scratch: &Scratch, mount: &str, line: &str) -> Option<Self> {
        let found = scratch
            .try_sh(&format!("findmnt -nfo TARGET {mount}"))
            .stdout;
        let ours = std::fs::read_to_string("/proc/self/cgroup").ok()?;
        let ours = ours.lines().find_map(|text| text.split_once(line))?.1;
        let unit = format!("{}.service", scratch.dir().file_name()?.display());
        let path = Path::new(ours).join(&unit);
        let directory = Path::new(found.lines().next()?).join(path.strip_prefix("/").ok()?);
        std::fs::create_dir(&directory).ok()?;
        std::fs::create_dir(directory.join("inner")).unwrap();
        // The script `join GROUP PID` moves a process.
        let join = format!("echo $2 >'{}'/$1/cgroup.procs", directory.display());
        scratch.write("join", join);
        Some(Self {
            directory,
            unit,
            path,
        })
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(self.directory.join("inner"));
        let _ = std::fs::remove_dir(&self.directory);
    }
}

/// Runs `spin` for 300 ms in the group, `below` for 200 ms below it and `outside` for 300 ms.
const JOB: &str = "sh -c './outside 300 >/dev/null &
    sh -c \"sh join . \\$\\$; exec ./spin 300\" >inside
    sh -c \"sh join inner \\$\\$; exec ./below 200\" >>inside; wait'";

fn with_job() -> Scratch {
    let scratch = with("spin", "");
    scratch.sh("cp spin below; cp spin outside");
    scratch
}

#[test]
fn a_cgroup_is_profiled_with_those_below_it_and_nothing_else() {
    let scratch = with_job();
    let Some(service) = Service::filtered(&scratch).filter(|_| need_perf_events()) else {
        return;
    };
    for word in [&service.path, &service.directory, Path::new(&service.unit)] {
        let ran = scratch.sh(&format!(
            "operf -e TIMER:1000000 --cgroup '{}' {JOB}",
            word.display()
        ));
        assert!(!ran.stderr.to_lowercase().contains("warning"), "{ran:?}");
        assert_near(
            symbols(&scratch, "image:./spin").total() as f64,
            300.0,
            0.25,
        );
        assert_near(
            symbols(&scratch, "image:./below").total() as f64,
            200.0,
            0.25,
        );
        assert_near(symbols(&scratch, "").total() as f64, 500.0, 0.25);
    }
}

#[test]
fn a_process_that_joins_the_cgroup_has_its_names() {
    let scratch = with("spin", "");
    let Some(service) = Service::filtered(&scratch).filter(|_| need_perf_events()) else {
        return;
    };
    scratch.write(
        "job",
        "./spin 800 & until grep -q libc /proc/$!/maps && [ /proc/$!/exe -ef spin ]; do :; done
         sh join . $!; wait",
    );
    scratch.sh(&format!(
        "operf -e TIMER:1000000 --cgroup {} sh job",
        service.unit
    ));
    symbols(&scratch, "").assert_shares(&SPIN_SHARES, 10.0);
}

#[test]
fn a_cgroups_time_is_counted_and_divided() {
    let scratch = with_job();
    let Some(service) = Service::filtered(&scratch).filter(|_| need_perf_events()) else {
        return;
    };
    let ocount = format!("ocount -b --cgroup {} -e TIMER", service.unit);
    let counted = scratch.sh(&format!("{ocount},TIMER:0:0:1 {JOB}")).stdout;
    let inside: f64 = scratch.read("inside").lines().map(number).sum();
    let [whole, user] = &rows(&counted)[..] else {
        panic!("{counted}");
    };
    assert_near(number(whole[1]), inside, 0.25);
    assert_near(number(user[1]), inside, 0.25);
    let is_divided = service.directory.join("cpu.stat").exists();
    assert_eq!(user[0] == "TIMER:0x0:0:1", is_divided, "{counted}");

    let by_cpu = scratch.sh(&format!("{ocount} --separate-cpu {JOB}")).stdout;
    assert_eq!(rows(&by_cpu).len(), host::online_cpus().unwrap().len());
    assert_near(
        rows(&by_cpu).iter().map(|row| number(row[2])).sum(),
        inside,
        0.25,
    );
}

#[test]
fn a_cgroup_that_is_made_again_is_followed_from_its_start() {
    let scratch = with_job();
    let Some(service) = Service::filtered(&scratch).filter(|_| need_perf_events()) else {
        return;
    };
    scratch.sh("cp spin late");
    // The group above is made again too, and the program of the third start is short.
    scratch.write(
        "job",
        r#"run() { sh -c 'sh join inner $$; exec "$@"' - "$@" >/dev/null; }
        run ./spin 300; rmdir "$1/inner"; mkdir "$1/inner"; ./outside 100 >/dev/null
        run ./below 300; rmdir "$1/inner" "$1"
        for _ in 1 2 3 4 5; do mkdir -p "$1/inner"; run ./late 60; rmdir "$1/inner"; done"#,
    );
    let (outer, event) = (service.directory.display(), "-e TIMER:1000000");
    for flags in [event, "--rotate=1 -e TIMER:1000000", "--wall-clock"] {
        let _ = std::fs::create_dir(service.directory.join("inner"));
        scratch.sh(&format!(
            "rm -rf oprofile_data; operf {flags} --cgroup '{outer}/inner' sh job '{outer}'"
        ));
        let state = if flags == "--wall-clock" {
            "state:running"
        } else {
            ""
        };
        let report = scratch
            .sh(&format!("opreport -n --by=thread 'session:*' {state}"))
            .stdout;
        let samples = |program: &str| {
            let row = report.lines().find(|row| row.ends_with(program));
            row.map_or(0, |row| {
                row.split_whitespace().next().unwrap().parse().unwrap()
            })
        };
        for program in ["spin", "below", "late"] {
            assert!(
                (240..400).contains(&samples(program)),
                "{flags}: {program} in
{report}"
            );
        }
        assert_eq!(samples("outside"), 0, "{flags}: {report}");
    }
}

#[test]
fn a_cgroup_that_the_kernel_cannot_filter_by_is_not_counted() {
    let scratch = Scratch::default();
    // Hosts with version 2 alone have no such groups.
    let Some(service) = Service::make(&scratch, "-t cgroup -O name=systemd", ":name=systemd:")
    else {
        return;
    };
    let member = scratch.start("sleep 600");
    scratch.sh(&format!("sh join . {}", member.0.id()));
    let ran = scratch.try_sh(&format!("ocount --cgroup {} touch ran", service.unit));
    assert_eq!((ran.status, scratch.path("ran").exists()), (Some(2), false));
    assert_has(
        &ran.stderr,
        &format!("ocount --process-list {}\n", member.0.id()),
    );
}

#[test]
fn an_unknown_cgroup_is_refused_before_anything_is_changed() {
    let scratch = Scratch::default();
    for tool in ["operf", "ocount"] {
        for word in ["no-such-unit.service", "/no/such/group", ".."] {
            let ran = scratch.try_sh(&format!("{tool} --cgroup='{word}' touch ran"));
            assert_eq!(ran.status, Some(2), "{ran:?}");
            assert_has(&ran.stderr, &format!("cgroup '{word}'"));
        }
    }
    assert_eq!(std::fs::read_dir(scratch.dir()).unwrap().count(), 0);
}

/// The counts that are labelled with the group `path`, and not with one below it.
fn labelled(profile: &Profile, path: &Path) -> f64 {
    let is_inside = |labels: &profile::Labels| labels.get(LabelKey::Cgroup) == path.to_str();
    super::timeline::only(profile, is_inside).total() as f64
}

#[test]
fn every_recording_labels_samples_with_their_cgroups() {
    let scratch = with_job();
    let service = Service::make(&scratch, "-t cgroup2", "0::");
    let Some(service) = service.filter(|_| need_perf_events()) else {
        return;
    };
    scratch.sh(&format!("operf -e TIMER:1000000 {JOB}"));
    let profile = current(&scratch);
    assert_near(labelled(&profile, &service.path), 300.0, 0.25);
    assert_near(labelled(&profile, &service.path.join("inner")), 200.0, 0.25);
}

#[test]
fn a_service_that_only_systemd_knows_is_told_apart_by_its_label() {
    let scratch = with_job();
    // Only hosts with version 1 have such groups. The guests test it where this one does not.
    let service = Service::make(&scratch, "-t cgroup -O name=systemd", ":name=systemd:");
    let is_root_of_version_2 = |line: &str| !line.starts_with("0::") || line == "0::/";
    let has_label = scratch
        .read("/proc/self/cgroup")
        .lines()
        .all(is_root_of_version_2);
    let Some(service) = service.filter(|_| has_label && need_perf_events()) else {
        return;
    };
    let unit = &service.unit;
    scratch.sh(&format!("operf -e TIMER:1000000 --cgroup {unit} {JOB}"));
    assert_near(symbols(&scratch, "").total() as f64, 500.0, 0.25);
    assert_near(labelled(&current(&scratch), &service.path), 300.0, 0.25);
}

#[test]
fn a_wall_clock_profile_of_a_cgroup_has_its_sleepers_and_no_others() {
    let scratch = with_job();
    let Some(service) = Service::filtered(&scratch).filter(|_| need_perf_events()) else {
        return;
    };
    let sleeper = scratch.start("sleep 600");
    scratch.sh(&format!("sh join inner {}", sleeper.0.id()));
    let unit = &service.unit;
    scratch.sh(&format!("operf --wall-clock --cgroup {unit} {JOB}"));
    let profile = current(&scratch);
    let thread = |name| super::timeline::of_thread(&profile, name);
    let running = super::wall_clock::in_state(&thread("spin"), profile::State::Running);
    assert_near(running.total() as f64, 300.0, 0.25);
    assert!(thread("sleep").total() >= thread("spin").total() + thread("below").total());
    assert_eq!(thread("outside").total() + thread("operf").total(), 0);
}
