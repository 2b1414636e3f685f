//! What tracing adds to a call of a function.

use anyhow::{Result, ensure};

use super::harness::{Bench, total};
use super::table::Goal::AtMost;
use super::table::Unit::Seconds;
use super::table::row;

/// Runs a command while the kernel only counts the hits of probes at the entry and the return of
/// `traced`. In that program a function's address is its offset.
const FLOOR: &str = r#"mount -t tracefs none /sys/kernel/tracing
list=/sys/kernel/tracing/uprobe_events group=bench_$$
trap 'echo -:$group/entry >>$list; echo -:$group/return >>$list' EXIT
code=$(objdump --disassemble=traced --no-show-raw-insn traced | grep '^ *[0-9a-f]*:')
place() { tr -d ' ' | cut -d : -f 1 | head -n 1; }
echo p:$group/entry $PWD/traced:0x$(place <<<"$code") >>$list
echo p:$group/return $PWD/traced:0x$(grep -Ew 'retq?|blr|br' <<<"$code" | place) >>$list
perf stat -o floor.txt -e $group:entry,$group:return "$@""#;

pub fn traced_function(bench: &Bench) -> Result<()> {
    bench.sh(&format!(
        "cc -O2 -pie -fPIE -o traced \"$ROOT/xtask/bench/traced.c\"; cat >floor <<'END'\n{FLOOR}\nEND"
    ))?;
    for (case, calls, pause) in [
        ("each with its stack", 15_000, 66_000),
        ("in a flood", 300_000, 0),
    ] {
        let program = format!("./traced {calls} {pause}");
        let [bare, ours, floor] = bench.race([
            &program,
            &format!("operf --trace=traced {program}"),
            &format!("unshare --mount bash -e floor {program}"),
        ])?;
        let counted = total(&bench.sh("opreport -l -n event:CALLS")?);
        ensure!(
            counted == f64::from(calls),
            "{counted} of {calls} calls were counted"
        );
        row(
            &format!("Time added to a call of a traced function, {case}"),
            Seconds,
            ours.printed - bare.printed,
            (
                "the kernel's floor for its probes",
                floor.printed - bare.printed,
            ),
            AtMost(2.0),
        );
    }
    Ok(())
}
