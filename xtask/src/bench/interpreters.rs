//! Python's frames beside py-spy: whether stacks can exist, how many there are, and what they cost.

use anyhow::{Result, ensure};

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost};
use super::table::Unit::Percent;
use super::table::row;

const WORK: &str = "/usr/bin/python3 calls.py";

pub fn cpython(bench: &Bench) -> Result<()> {
    bench.sh("cp \"$ROOT/xtask/bench/calls.py\" .; ln -s \"$(
        PATH=$ROOT/target/tools/venv/bin:$PATH command -v py-spy)\" .")?;
    // py-spy prints on the program's stdout, and its status varies with how the program ends.
    let py_spy = |flags| {
        format!(
            "sh -c './py-spy record {flags} --rate 1000 --format raw --output theirs -- {WORK} \
             | grep \"^[0-9.]*$\" | grep .'"
        )
    };
    let [bare, ours, theirs] =
        bench.race([WORK, &format!("operf -g {WORK}"), &py_spy("--native")])?;
    let [ours, theirs] = [ours, theirs].map(|cost| cost.printed / bare.printed - 1.0);
    let work = "Slowdown of Python at 1 kHz, with native frames";
    row(
        work,
        Percent,
        ours,
        ("py-spy --native", theirs),
        AtMost(0.1),
    );

    bench.sh(&py_spy("--nonblocking"))?;
    let ours = Shares::of(&bench.sh("opreport --format=folded")?)?;
    let theirs = Shares::of(&bench.sh("cat theirs")?)?;
    let peer = ("py-spy --nonblocking", theirs.impossible);
    row(
        "The same: stacks that cannot exist",
        Percent,
        ours.impossible,
        peer,
        AtMost(0.0),
    );
    let work = "The same: time with Python frames";
    row(work, Percent, ours.in_python, ("all", 1.0), AtLeast(0.99));

    bench.sh(&format!(
        "for _ in $(seq $((2 * $(nproc)))); do ./spin 600000 >/dev/null & crowd+=($!); done
         trap 'kill ${{crowd[*]}}' EXIT; operf -g {WORK}"
    ))?;
    let crowded = Shares::of(&bench.sh("opreport --format=folded")?)?;
    row(
        "The same on crowded CPUs",
        Percent,
        crowded.in_python,
        ("all", 1.0),
        AtLeast(0.95),
    );

    // Only root can become another user, and any other is one already.
    bench.sh(&format!(
        "home=$(mktemp -d); trap 'rm -r $home' EXIT; cp calls.py \"$(command -v operf)\" $home
         [ $(id -u) != 0 ] || {{ chown -R 4242 $home; as='setpriv --reuid=4242 --regid=4242 --clear-groups'; }}
         cd $home; $as ./operf -g {WORK}; opreport --format=folded >\"$OLDPWD/as-user\""
    ))?;
    let as_user = Shares::of(&bench.sh("cat as-user")?)?.in_python;
    let work = "The same for an ordinary user";
    row(work, Percent, as_user, ("all", 1.0), AtLeast(0.95));
    Ok(())
}

struct Shares {
    in_python: f64,
    impossible: f64,
}

impl Shares {
    /// py-spy's frames have their file and line after a space.
    fn of(folded: &str) -> Result<Self> {
        let (mut all, mut in_python, mut impossible) = (0.0, 0.0, 0.0);
        for (stack, count) in folded.lines().filter_map(|line| line.rsplit_once(' ')) {
            let count: f64 = count.parse()?;
            let names = stack.split(';').filter_map(|frame| frame.split(' ').next());
            let links = Vec::from_iter(names.filter_map(|name| {
                let (chain, depth) = name.split_at_checked(1)?;
                Some((chain, depth.parse::<usize>().ok()?)).filter(|_| "ab".contains(chain))
            }));
            let can_exist =
                (links.iter().enumerate()).all(|(depth, &link)| link == (links[0].0, depth));
            all += count;
            in_python += if stack.contains("<module>") {
                count
            } else {
                0.0
            };
            impossible += if can_exist { 0.0 } else { count };
        }
        ensure!(all > 100.0, "there are only {all} samples");
        Ok(Self {
            in_python: in_python / all,
            impossible: impossible / all,
        })
    }
}
