//! opannotate.

use test_support::{Scratch, is_root, need, need_programs};

use crate::fixture::{Program, Recording, assert_holds, layers, refusal, rows};

const HOT_LINE: &str = "   600 60.0000 :        sink += i; /* hot */";

/// The counts of the instructions that have samples.
fn instruction_counts(scratch: &Scratch, command: &str) -> Vec<String> {
    rows(
        scratch,
        &format!("{command} | awk '/^ *[0-9]+ +[0-9.]+ : *[0-9a-f]+:/ {{ print $1 }}'"),
    )
}

#[test]
fn source_lines_have_their_samples() {
    let scratch = layers();
    let ran = scratch.sh("opannotate -s --session-dir=oprofile_data");
    assert_holds(
        &ran.stdout,
        &[
            " * Output all files\n",
            "/src/layers.c\"\n * \n *   1000 100.000\n */\n",
            "\n   100 10.0000 :    sink = n * 7; /* inlined */\n",
            "\n               :__attribute__((noinline)) void leaf(int n) { /* leaf total:    700 70.0000 */\n",
            HOT_LINE,
        ],
    );
    assert_eq!(ran.stderr, "");
    assert_holds(
        &scratch.sh("opannotate -s -e leaf").stdout,
        &["   300 100.000 :    sink = n;"],
    );
}

#[test]
fn source_passes_through_as_bytes() {
    let scratch = Scratch::default();
    scratch.sh(
        r"mkdir src; { printf '\357\273\277/* caf\351 */\n'; cat $WORKLOADS/layers.c; } |
                 sed 's/$/\r/' | head -c -2 >src/layers.c",
    );
    Program::layers(&scratch).recording().save(&scratch);
    let ran = scratch.sh(r"opannotate -s -o out; cat out/$PWD/src/layers.c
        head -n 23 out/$PWD/src/layers.c | cut -c17- | sed -E 's| /\* [a-z]+ total: .*\*/||' |
        head -c -1 | cmp - src/layers.c");
    assert_holds(
        &ran.stdout,
        &[HOT_LINE, "leaf total:    700 70.0000 */\r\n", ":}\n/* \n"],
    );
}

#[test]
fn lines_end_where_the_compiler_ends_them() {
    let scratch = layers();
    scratch.sh(r"tr '\n' '\r' <$WORKLOADS/layers.c >src/layers.c; cc -g -o again src/layers.c");
    assert_holds(
        &scratch
            .sh("addr2line -e again $(nm again | awk '/ leaf/ { print $1 }')")
            .stdout,
        &["layers.c:8"],
    );
    assert_holds(
        &scratch.sh("opannotate -s").stdout,
        &[&format!("\n{HOT_LINE}\r\n")],
    );
}

#[test]
fn a_source_that_is_too_short_draws_a_warning() {
    let ran = layers().sh("sed -i '10,$d' src/layers.c; opannotate -s");
    assert_holds(
        &ran.stderr,
        &["it has 9 lines, and there are samples on line 15"],
    );
}

#[test]
fn large_counts_do_not_run_together() {
    let scratch = Scratch::default();
    let program = Program::layers(&scratch);
    let mut recording = program.recording();
    let image = program.image(&mut recording);
    recording.event.name = "VISITS".into();
    recording
        .add_frames(image, &[program.line(image, "hot")], 1_234_567)
        .save(&scratch);
    assert_holds(
        &scratch.sh("opannotate -s").stdout,
        &["   600 60.0000 1234567 100.000 :"],
    );
}

#[test]
fn moved_sources_are_searched_for_and_filtered() {
    let scratch = layers();
    let lost = scratch.sh("mv src checkout; opannotate -s");
    assert_holds(
        &lost.stderr,
        &["unable to open for reading: ", "/src/layers.c"],
    );
    assert_holds(
        &lost.stdout,
        &["\n /* leaf total:    700 70.0000 */\n /* middle total:"],
    );
    for (filter, is_shown) in [
        ("--include-file='*.c'", true),
        ("--include-file=$PWD/checkout/layers.c", true),
        ("--include-file='*.h'", false),
        ("--exclude-file=checkout", false),
    ] {
        let ran = scratch.sh(&format!(
            "opannotate -s -b $PWD/src -d absent,checkout {filter}"
        ));
        assert_eq!(ran.stdout.contains(HOT_LINE), is_shown, "{filter}");
    }
    let mixed = scratch.sh("opannotate -sa -b $PWD/src -d checkout").stdout;
    assert_holds(&mixed, &[":        sink += i; /* hot */\n   600 60.0000 :"]);
}

#[test]
fn sources_are_never_overwritten() {
    let scratch = layers();
    assert_holds(
        &refusal(&scratch, "opannotate -s -o /"),
        &["would over-write"],
    );
    scratch.sh("mkdir -p out$PWD; ln -s $PWD/src out$PWD/src");
    assert_holds(
        &refusal(&scratch, "opannotate -s -o out"),
        &["are identical"],
    );
    scratch.sh("cmp src/layers.c $WORKLOADS/layers.c");
}

#[test]
fn an_archive_leads_only_to_its_own_sources() {
    let scratch = layers();
    scratch.sh(
        "oparchive -o plain; oparchive --sources -o full; oparchive --sources -o full.tar.gz
                sed -i 's/hot/outside/' src/layers.c
                cp -a full linked; ln -sf $PWD/src/layers.c linked$PWD/src/layers.c",
    );
    for mode in ["-s", "-sa"] {
        let annotate = |words: &str| scratch.sh(&format!("opannotate {mode} {words}")).stdout;
        for archive in ["full", "full.tar.gz"] {
            assert_holds(&annotate(&format!("archive:{archive}")), &["/* hot */"]);
        }
        for archive in ["plain", "linked"] {
            let text = annotate(&format!("archive:{archive}"));
            assert!(
                text.contains("leaf total:") && !text.contains("sink +="),
                "{text}"
            );
        }
        assert_holds(&annotate("archive:plain -d /"), &["/* outside */"]);
    }
}

#[test]
fn instructions_have_their_samples() {
    let scratch = layers();
    assert_eq!(
        instruction_counts(&scratch, "opannotate -a"),
        ["600", "100", "300"]
    );
    assert_eq!(
        instruction_counts(&scratch, "opannotate -a -t 50"),
        ["600", "100"]
    );
    let mixed = scratch
        .sh("opannotate -sa -i middle --objdump-params -l")
        .stdout;
    assert_holds(
        &mixed,
        &[
            " <middle>: /* middle total:    300 100.000 */\n",
            "/* warm */\n   300 100.000 :",
            "layers.c:15",
        ],
    );
    assert_eq!(mixed.matches("<middle>:").count(), 1);
}

#[test]
fn a_stripped_binary_is_shown_around_its_samples() {
    let scratch = layers();
    scratch.sh("strip layers");
    assert_eq!(
        instruction_counts(&scratch, "opannotate -a"),
        ["600", "100", "300"]
    );
    assert_holds(
        &refusal(&scratch, "opannotate -s"),
        &["no debug information"],
    );
}

#[test]
fn many_functions_take_one_run_of_objdump() {
    let scratch = Scratch::default();
    scratch.sh(
        r#"for n in $(seq 120); do echo "int f$n(int x) { return x + $n; }"; done >many.c
                  cc -shared -fPIC -O2 -o many many.c"#,
    );
    let (program, mut recording) = (Program::at(&scratch, "many"), Recording::new());
    let image = program.image(&mut recording);
    for n in (1..=120).step_by(2) {
        let mut frame = program.start_of(image, &format!("f{n}"));
        // Inside the first instruction.
        frame.offset.0 += 1;
        recording.add_frames(image, &[frame], n);
    }
    recording.save(&scratch);
    let expected: Vec<_> = (1..=120).step_by(2).map(|n| n.to_string()).collect();
    assert_eq!(instruction_counts(&scratch, "opannotate -a"), expected);
    let text = scratch.sh("opannotate -a").stdout;
    assert_eq!(
        (
            text.matches("file format").count(),
            text.matches(">: /* f").count()
        ),
        (1, 60)
    );
    assert!(!text.contains("<f2>"), "{text}");
}

#[test]
fn nothing_to_show_is_a_failure() {
    let scratch = layers();
    assert_holds(
        &refusal(&scratch, "opannotate -a -i nothing"),
        &["doesn't contain any"],
    );
    let without_objdump = "tool=$(command -v opannotate); PATH=/nowhere $tool -a";
    assert_holds(
        &refusal(&scratch, without_objdump),
        &["from the package binutils\n"],
    );
    assert_holds(
        &refusal(&scratch, "opannotate -a --objdump-params=--nope"),
        &["objdump:", "--nope"],
    );
    assert_holds(
        &refusal(&scratch, "rm layers; opannotate -a"),
        &["could not be found"],
    );
}

#[test]
fn another_architecture_takes_its_own_objdump() {
    if cfg!(target_arch = "s390x")
        || !need_programs(&["s390x-linux-gnu-as", "s390x-linux-gnu-objdump"])
    {
        return;
    }
    let scratch = Scratch::default();
    scratch.write("z.s", ".globl _start\n.type _start,@function\n_start: lghi %r2,7\nbr %r14\n.size _start,.-_start\n");
    scratch.sh("s390x-linux-gnu-as -o z.o z.s; s390x-linux-gnu-ld --build-id -o z z.o");
    let (program, mut recording) = (Program::at(&scratch, "z"), Recording::new());
    let image = program.image(&mut recording);
    recording
        .add_frames(image, &[program.start_of(image, "_start")], 5)
        .save(&scratch);
    assert_holds(
        &rows(&scratch, "opannotate -a | grep '^ *5 '")[0],
        &["lghi %r2,7"],
    );
    let without = "tool=$(command -v opannotate); PATH=/nowhere $tool -a";
    assert_holds(
        &refusal(&scratch, without),
        &["package binutils-s390x-linux-gnu"],
    );
    assert_eq!(
        rows(
            &scratch,
            "opgprof; s390x-linux-gnu-gprof -b -p z | awk '/_start/ { print $3 }'"
        ),
        ["5.00"]
    );
}

#[test]
fn a_debug_file_names_the_labels_and_targets_of_a_stripped_binary() {
    let scratch = layers();
    let code = || rows(&scratch, "opannotate -a | grep -Eo '<(leaf|middle)[^>]*>'");
    let whole = code();
    assert!(whole.iter().any(|name| name.starts_with("<leaf+0x")));
    scratch.sh("objcopy --only-keep-debug layers layers.debug; strip layers
                objcopy --add-gnu-debuglink=layers.debug layers");
    assert_eq!(code(), whole);
}

#[test]
fn a_source_cannot_steer_a_terminal() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = layers();
    scratch.sh(r"sed -i 's/hot/\x1b[2J\thot/' src/layers.c");
    for mode in ["-s", "-sa"] {
        let shown = scratch.sh(&format!("script -qec 'opannotate {mode}' /dev/null"));
        assert_holds(&shown.stdout, &["/* \\u{1b}[2J\thot */"]);
    }
}

#[test]
fn a_source_of_any_size_takes_bounded_memory() {
    let ran = layers().sh("truncate -s 8G src/layers.c; ulimit -v 1000000; opannotate -s");
    assert_holds(&ran.stderr, &["larger than the limit"]);
    assert_holds(&ran.stdout, &["leaf total:"]);
}

#[test]
fn a_page_does_not_pass_on_a_secret_that_another_users_binary_names() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = layers();
    let page = |prepare: &str| {
        scratch
            .sh(&format!("{prepare}; opreport --format=html"))
            .stdout
    };
    assert!(page("chmod 600 src/layers.c").contains("/* hot */"));
    let refused = page("chown 4242 layers");
    assert!(refused.contains("it is private") && !refused.contains("/* hot */"));
}

#[test]
fn root_writes_through_nothing_that_another_user_planted() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = layers();
    scratch.sh(
        "mkdir private -p out$PWD; echo kept >private/layers.c; mkfifo fifo
                ln -s private/layers.c gmon.out; ln -s $PWD/private out$PWD/src; ln -s private top
                chown -h 4242 gmon.out out$PWD/src top fifo",
    );
    for command in [
        "opgprof",
        "opreport -o gmon.out",
        "opreport -o fifo",
        "opannotate -s -o out",
    ] {
        assert_holds(&refusal(&scratch, command), &["another user controls"]);
    }
    let through_link = refusal(&scratch, "opannotate -s -o top/");
    assert_holds(&through_link, &["top is another user's symbolic link"]);
    assert_eq!(scratch.sh("cat private/*").stdout, "kept\n");
    for own in ["/dev/stdout | cat", ">(cat)"] {
        let ran = scratch.sh(&format!("opreport -l -o {own}"));
        assert_holds(&ran.stdout, &["leaf"]);
    }
}

#[test]
fn root_does_not_wait_for_a_source_that_is_a_fifo() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = layers();
    let annotated = |prepare: &str| {
        let script = format!("{prepare}; timeout 60 opannotate -sa");
        scratch.sh(&script).stdout
    };
    assert_eq!(annotated("true"), annotated("chown 4242 layers"));
    let text = annotated("rm src/layers.c; mkfifo src/layers.c");
    assert_holds(&text, &["   600 60.0000 :"]);
}
