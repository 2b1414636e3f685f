//! Functions that a linker or a compiler has folded into one, and aliases, which look the same.

use test_support::{Scratch, need_perf_events, need_programs};

use crate::{OPERF, report};

const SOURCE: &str = "
volatile long sum;
static inline void step(long i) { sum += i * 3; }
LINKAGE __attribute__((noinline)) void audit_unused(long n) { while (n--) step(n); }
LINKAGE __attribute__((noinline)) void sum_rows(long n) { while (n--) step(n); }
LINKAGE __attribute__((noinline)) void zero_unused(long n) { while (n--) step(n); }
int main(int count, char **words) {
    if (count > 5) { audit_unused(count); zero_unused(count + 1); }
    sum_rows(120000000 + count);
}";
const NAMES: [&str; 3] = ["audit_unused", "sum_rows", "zero_unused"];

/// The name in the first row of `opreport --symbols`.
fn hottest(scratch: &Scratch, command: &str) -> String {
    let folded = scratch.sh(&format!("{command} --format=folded")).stdout;
    let rows = folded.lines().filter_map(|row| row.rsplit_once(' '));
    let (stack, _) = (rows.max_by_key(|(_, count)| count.parse::<u64>().unwrap())).unwrap();
    stack.rsplit(';').next().unwrap().to_owned()
}

#[track_caller]
fn assert_folded(flags: &str) {
    let scratch = Scratch::default();
    scratch.write("p.c", SOURCE);
    scratch.sh(&format!(
        "cc -O2 -ffunction-sections {flags} p.c -o p; {OPERF} ./p"
    ));
    let name = hottest(&scratch, "opreport");
    let list = name.strip_suffix(" [identical code]").expect(&name);
    let mut names: Vec<_> = list.split(" | ").collect();
    let first = names[0];
    names.sort_unstable();
    assert_eq!(names, NAMES, "{flags}");
    assert_eq!(hottest(&scratch, "opreport --inline"), name);
    assert_eq!(hottest(&scratch, "OPROFILE_COMPAT=1 opreport"), first);

    let all = report(&scratch, "").total();
    for one in NAMES {
        let included = report(&scratch, &format!("-i {one}")).total();
        assert!(included * 10 > all * 7, "{flags}: {included} of {all}");
        let excluded = scratch.try_sh(&format!("opreport -l -e {one}")).stdout;
        assert!(!excluded.contains("sum_rows"), "{excluded}");
    }
    let details = scratch.sh("opreport -dg -i sum_rows");
    assert!(!details.stdout.contains("p.c:"), "{details:?}");
    let source = scratch.try_sh("opannotate -s -i sum_rows");
    let is_explained = source.stderr.contains("have no source lines");
    assert_eq!(is_explained, flags.ends_with("-g"), "{source:?}");
    let assembly = scratch.try_sh("opannotate -a -i sum_rows").stdout;
    assert!(assembly.contains(&format!("<{name}>:")), "{assembly}");
    let mixed = scratch.try_sh("opannotate -as -i sum_rows").stdout;
    assert!(!mixed.contains("while (n--)"), "{mixed}");
}

#[test]
fn folded_by_a_linker() {
    if !need_perf_events() || !need_programs(&["ld.gold", "ld.lld", "ld.mold", "objdump"]) {
        return;
    }
    for flags in ["lld -g", "lld -static", "gold -g", "mold"] {
        assert_folded(&format!("-DLINKAGE= -Wl,--icf=all -fuse-ld={flags}"));
    }
}

#[test]
fn folded_by_gcc() {
    if need_perf_events() && need_programs(&["objdump"]) {
        assert_folded("-DLINKAGE=static -g");
        assert_folded("-DLINKAGE= -flto");
    }
}

#[test]
fn aliases_have_one_name() {
    if !need_perf_events() || !need_programs(&["c++", "ld.lld"]) {
        return;
    }
    let scratch = Scratch::default();
    scratch.write(
        "p.cc",
        "#include <stdlib.h>
         volatile long sum;
         struct Table { __attribute__((noipa)) Table(); };
         Table::Table() { for (int i = 0; i < 30000000; i++) sum += i; }
         int main() {
             Table table;
             for (int i = 0; i < 5000000; i++) { void *volatile p = malloc(9); free(p); }
         }",
    );
    for flags in ["", "-static", "-static -fuse-ld=lld -Wl,--icf=all"] {
        scratch.sh(&format!("c++ -O2 {flags} p.cc -o p; {OPERF} ./p"));
        let rows = scratch.sh("opreport -l --threshold=1").stdout;
        for name in [" Table::Table()", "malloc"] {
            assert!(rows.lines().any(|row| row.ends_with(name)), "{rows}");
        }
        assert!(!rows.contains("identical"), "{rows}");
    }
}
