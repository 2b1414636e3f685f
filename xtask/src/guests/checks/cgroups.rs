//! Cgroups of version 1: a container's, which the `perf_event` hierarchy has, and a service's,
//! which as on RHEL 7 and 8 only systemd's hierarchy has. `outsider` runs beside each.

use anyhow::ensure;

use super::figures::{Stacks, all_of_spin, cpu_time};
use super::{Results, Verdict, Verdicts};

pub fn checks(results: &Results) -> Verdicts {
    vec![
        ("operf of a container", only_members(results, "container")),
        ("operf of a service", only_members(results, "service")),
        (
            "ocount of a container",
            cpu_time(results, "container-ocount"),
        ),
        ("ocount of a service", uncountable(results)),
        ("cgroup: in a profile of the system", labels(results)),
    ]
}

fn only_members(results: &Results, step: &str) -> Verdict {
    let printed = results.step(step)?.stdout;
    ensure!(!printed.contains("outsider"), "{printed}");
    all_of_spin(results, step)
}

fn uncountable(results: &Results) -> Verdict {
    let ran = results.any_step("service-ocount")?;
    let is_advised = ran.stderr.contains("--process-list");
    ensure!(ran.status == Some(2) && is_advised, "{ran:?}");
    Ok("refused, with the processes to count instead".to_owned())
}

fn labels(results: &Results) -> Verdict {
    let of_program = |stacks: &Stacks, name: &str| stacks.count(|frames| frames[0] == name);
    let all = Stacks::of(results, "labels", &[])?;
    let service = Stacks::of(results, "labels", &["cgroup:/system.slice"])?;
    let (inside, spun) = (of_program(&service, "spin"), of_program(&all, "spin"));
    let is_apart = of_program(&all, "outsider") >= 100 && of_program(&service, "outsider") == 0;
    ensure!(
        is_apart && spun >= 100 && inside * 100 >= spun * 95,
        "{service:?} of {all:?}"
    );
    Ok(format!(
        "{inside} of the member's {spun} samples, and none of the outsider's"
    ))
}
