//! Profiles for compilers: their counts, and what clang, rustc and Go make of them.

use profile::{Frame, Offset};
use test_support::{Scratch, need, need_perf_events, need_programs, repo_path};

use crate::fixture::{Program, Recording, assert_holds, refusal};

const CLANG: &str = "clang -O2 -gline-tables-only -fdebug-info-for-profiling";
const EXPORT: &str = "opreport --format=llvm-profile";

/// Builds the workload `branches.c` under the name at which [`Program::line`] looks.
fn build(scratch: &Scratch, compiler: &str) {
    scratch.sh(&format!(
        "mkdir -p src; cp $WORKLOADS/branches.c src/layers.c
         {compiler} -nostdlib -static -Wl,--build-id,-e,main -o layers src/layers.c"
    ));
}

/// 600 samples on one instruction of the common branch of `step`, and 90 in `common`, of which 30
/// are from the call through the pointer.
fn add_samples(scratch: &Scratch, recording: &mut Recording) {
    let program = Program::at(scratch, "layers");
    let image = program.image(recording);
    let [hot, common] = ["hot", "in common"].map(|word| program.line(image, word));
    // A caller's frame is the last byte of its call, and the next line's code follows the call. On
    // POWER one instruction lies between the two.
    let is_power = scratch.sh("readelf -h layers").stdout.contains("PowerPC");
    let Offset(after_call) = program.line(image, "after the pointer").offset;
    let offset = Offset(after_call - if is_power { 5 } else { 1 });
    recording
        .add_frames(image, &[hot], 600)
        .add_frames(image, &[common], 60)
        .add_frames(image, &[Frame { image, offset }, common], 30);
}

fn sampled(compiler: &str) -> Scratch {
    let (scratch, mut recording) = (Scratch::default(), Recording::new());
    build(&scratch, compiler);
    add_samples(&scratch, &mut recording);
    recording.save(&scratch);
    scratch
}

/// The number that follows `start` in the first line that begins with it.
#[track_caller]
fn number_after(profile: &str, start: &str) -> u64 {
    let rest = profile.lines().find_map(|line| line.strip_prefix(start));
    let number = rest.and_then(|rest| rest.split(' ').next()?.parse().ok());
    number.unwrap_or_else(|| panic!("no {start:?} in:\n{profile}"))
}

#[test]
fn a_block_shares_its_samples_on_each_architecture() {
    if !need_programs(&["clang", "ld.lld", "s390x-linux-gnu-ld", "llvm-profdata"]) {
        return;
    }
    for target in [
        "x86_64-linux-gnu",
        "aarch64-linux-gnu -fuse-ld=lld",
        "powerpc64le-linux-gnu -fuse-ld=lld",
        "powerpc64-linux-gnu -mabi=elfv2 -fuse-ld=lld",
        "s390x-linux-gnu",
    ] {
        let scratch = sampled(&format!("{CLANG} --target={target}"));
        let script = format!("{EXPORT} -o out; llvm-profdata show --sample out >/dev/null");
        scratch.sh(&script);
        let profile = scratch.read("out");
        let hot = number_after(&profile, " 5: ");
        // The block has between 6 and 30 instructions.
        assert!((2_000..=10_000).contains(&hot), "{target}\n{profile}");
        let entries = number_after(&profile, "common:9000:");
        let through_pointer = (entries as f64 / 3.0).round();
        assert_holds(
            &profile,
            &[
                "step:60000:0\n 0: 0\n 1: 0\n 2: 0\n 3: 0\n",
                &format!("\n 7: {hot} common:{hot}\n 8: {hot} common:{through_pointer}\n"),
                &format!("\n 6: tucked:0\n  1: {hot}\n"),
            ],
        );
        assert!(!profile.contains("rare"), "{target}\n{profile}");
    }
}

#[test]
fn split_and_separate_debug_information_give_the_same_profile() {
    if !need_programs(&["clang", "objcopy"]) {
        return;
    }
    let scratch = sampled(CLANG);
    let expected = scratch.sh(EXPORT).stdout;
    scratch.sh("objcopy --only-keep-debug layers layers.debug
                objcopy --strip-all --add-gnu-debuglink=layers.debug layers");
    assert_eq!(scratch.sh(EXPORT).stdout, expected);
    scratch.sh("oparchive -o archive; rm -r layers layers.debug oprofile_data");
    assert_eq!(
        scratch.sh(&format!("{EXPORT} archive:archive")).stdout,
        expected
    );
    for flags in ["-g -gdwarf-4", "-g -gsplit-dwarf"] {
        let scratch = sampled(&format!("{CLANG} {flags}"));
        assert_eq!(scratch.sh(EXPORT).stdout, expected, "{flags}");
    }
}

#[test]
fn sessions_add_up_and_an_earlier_build_is_left_out() {
    if !need_programs(&["clang"]) {
        return;
    }
    let scratch = sampled(&format!("{CLANG} -fno-omit-frame-pointer"));
    build(&scratch, CLANG);
    for (build, name) in [(2, "one"), (3, "two")] {
        scratch.sh(&format!("cd oprofile_data/samples; mv current {name}"));
        let mut recording = Recording {
            build,
            ..Recording::new()
        };
        add_samples(&scratch, &mut recording);
        recording.save(&scratch);
    }
    let ran = scratch.sh(&format!("{EXPORT} session:one,two,current"));
    assert!(ran.stdout.starts_with("step:120000:"), "{ran:?}");
    assert_holds(&ran.stderr, &["690 of 2070 samples are of other builds"]);
}

#[test]
fn what_cannot_serve_is_refused_with_the_cure() {
    if !need_programs(&["clang"]) {
        return;
    }
    let scratch = sampled("clang -O2 -gline-tables-only");
    let flags = "clang -gline-tables-only -fdebug-info-for-profiling";
    scratch.write("out", "an earlier profile");
    let export = format!("{EXPORT} -o out");
    assert_holds(
        &refusal(&scratch, &export),
        &["where its sampled functions start", flags],
    );
    scratch.sh("strip -g layers");
    assert_holds(
        &refusal(&scratch, &export),
        &["layers has no line tables.", flags],
    );
    scratch.sh("rm layers");
    assert_holds(&refusal(&scratch, &export), &["not found", "--image-path"]);
    assert_eq!(scratch.read("out"), "an earlier profile");

    let several = refusal(&Recording::office().saved(), EXPORT);
    assert_holds(
        &several,
        &["one binary", "500 /apps/editor\n", "50 /apps/mailer"],
    );
    let events = refusal(&crate::sessions::two_events().saved(), EXPORT);
    assert_holds(&events, &["Choose one with event:"]);
}

/// The commands of the manual that start with `start`.
fn recipe(start: &str) -> String {
    let page = std::fs::read_to_string(repo_path("docs/compilers.md")).unwrap();
    let block = page.split("```sh\n").find(|block| block.starts_with(start));
    block.unwrap().split_once("```").unwrap().0.to_owned()
}

#[test]
fn clang_follows_the_recipe_to_the_common_branch() {
    if !(need_perf_events() && need_programs(&["clang"])) {
        return;
    }
    let scratch = Scratch::default();
    let remarks = "clang() { command clang -Rpass-analysis=sample-profile \"$@\"; }";
    let recipe = recipe("flags='-O2");
    let ran = scratch.sh(&format!(
        "cp $WORKLOADS/branches.c app.c; {remarks}\n{recipe}./app"
    ));
    // The branches are the lines 2 and 5 of `step`, and one runs 63 times as often.
    let applied = |offset: u32| {
        let end = format!(" samples from profile (offset: {offset})");
        let line = ran.stderr.lines().find_map(|line| line.split_once(&end));
        line.unwrap()
            .0
            .rsplit(' ')
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert!(applied(5) > applied(2), "{ran:?}");
}

#[test]
fn rustc_finds_its_functions_and_their_inlined_calls() {
    if !(need_perf_events() && need_programs(&["rustc"])) {
        return;
    }
    let scratch = Scratch::default();
    scratch.write(
        "app.rs",
        "use std::hint::black_box;
         #[inline(never)]
         fn mix<T: Into<u64>>(seed: T) -> u64 {
             (0..black_box(30_000_000)).fold(seed.into(), |sum, i| black_box(sum.rotate_left(5) ^ i))
         }
         fn main() { black_box(mix(1_u8)); }",
    );
    let remarks =
        "rustc() { RUSTC_BOOTSTRAP=1 command rustc -Cremark=sample-profile-impl \"$@\"; }";
    let ran = scratch.sh(&format!("{remarks}\n{}./app", recipe("flags='-O ")));
    let profile = scratch.read("app.prof");
    let hottest = profile.lines().next().unwrap();
    assert!(
        hottest.starts_with('_') && hottest.contains("3app3mix"),
        "{profile}"
    );
    assert!(ran.stderr.contains("samples from profile"), "{ran:?}");
}

#[test]
fn clang_finds_each_line_of_a_cxx_program_that_was_optimised_as_a_whole() {
    if !(need_perf_events() && need_programs(&["clang++", "ld.lld"])) {
        return;
    }
    let scratch = Scratch::default();
    let class = "namespace shop { template <class T> struct Till { T sum; void add(T); }; }\n";
    let method = "extern volatile int sink;\n\ntemplate <class T>\nvoid shop::Till<T>::add(T price) {\n\
                  sum = sum * sum / (price | 1) + sink;\n}\ntemplate struct shop::Till<unsigned>;";
    let main = "volatile int sink;\nint main() {\nshop::Till<unsigned> till{3};\n\
                for (unsigned i = 0; i < 9000000; i++) till.add(i);\nsink = till.sum;\n}";
    scratch.write("till.cc", [class, method].concat());
    scratch.write("main.cc", [class, main].concat());
    let clang = CLANG.replace("clang", "clang++");
    let ran = scratch.sh(&format!(
        "{clang} -flto -fuse-ld=lld -o app main.cc till.cc
         operf --events=TIMER:50000 ./app; {EXPORT} | tee app.prof
         {clang} -fprofile-sample-use=app.prof -Rpass-analysis=sample-profile -c main.cc"
    ));
    // The call is a later part of the loop's line, and the method's lines count from its definition.
    let call = ran
        .stdout
        .lines()
        .position(|line| line.starts_with(" 2.") && line.contains(": _ZN4shop4TillIjE3addEj:"));
    let inside = ran
        .stdout
        .lines()
        .nth(call.expect(&ran.stdout) + 1)
        .unwrap();
    assert!(number_after(inside, "  1: ") > 0, "{ran:?}");
    assert!(
        ran.stderr.contains("samples from profile (offset: 2."),
        "{ran:?}"
    );
}

#[test]
fn go_inlines_a_hot_call_by_the_plain_pprof_file() {
    // The system's Go may be older than profile-guided optimisation.
    let go = std::env::var("OTHER_GO").unwrap_or_default();
    let go = go.split_whitespace().next_back().unwrap_or_default();
    if !(need_perf_events() && need("a current Go in $OTHER_GO", !go.is_empty())) {
        return;
    }
    let scratch = Scratch::default();
    // Without a profile `large` is too large to be inlined, and `small` is inlined into `main`.
    let steps = "x = (x*31 + 7) % 1000003; ".repeat(20);
    scratch.write(
        "app.go",
        format!(
            "package main\n\nfunc large(x int) int {{ {steps}return x }}\n\n\
             func small(x int) int {{\n\nreturn large(x)\n}}\n\n\
             func main() {{\nx := 1\nfor i := 0; i < 2e6; i++ {{\nx = small(x)\n}}\nprintln(x)\n}}\n"
        ),
    );
    let recipe = recipe("go build");
    // The last step would compile the whole runtime again, so only the program's own package is.
    let (record, _) = recipe.trim_end().rsplit_once('\n').unwrap();
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache");
    for linker in ["", "-s -w"] {
        let ran = scratch.sh(&format!(
            "export CGO_ENABLED=0 GOCACHE={cache} GOFLAGS=\"'-ldflags={linker}'\"
             go() {{ {go} \"$@\"; }}\n{record}
             go tool compile -p main -m -pgoprofile=app.pgo -d=pgodebug=3 app.go"
        ));
        assert_holds(&ran.stdout, &["app.go:7:13: inlining call to large"]);
    }
    assert_holds(
        &refusal(&scratch, EXPORT),
        &["Go program", "--format=pprof"],
    );
}
