//! The assembly of many pieces, for which objdump reads a copy that lacks the other code.

use test_support::{Scratch, need_programs};

use crate::fixture::{Program, Recording};
use crate::sessions::page_data;

/// A library of 240 functions, of which every fourth has samples. Half of those have no name.
fn scattered_samples(prefix: &str) -> Scratch {
    let scratch = Scratch::default();
    // The functions differ in length, so that the stretches between samples do too.
    let function = |n: u64| {
        let steps = "x = x * 3 + outside(x);".repeat(3 + n as usize % 7);
        let scope = if n % 8 == 3 { "static" } else { "" };
        format!("{scope} int f{n}(int x) {{ {steps} return x; }}\n")
    };
    let functions = String::from_iter((0..240).map(function));
    scratch.write("many.c", format!("int outside(int);\n{functions}"));
    scratch.sh(&format!(
        "{prefix}-gcc -shared -fPIC -nostdlib -Wl,--build-id -o many many.c"
    ));
    let (program, mut recording) = (Program::at(&scratch, "many"), Recording::new());
    let image = program.image(&mut recording);
    for n in (3..240).step_by(4) {
        recording.add_frames(image, &[program.start_of(image, &format!("f{n}"))], n);
    }
    recording.save(&scratch);
    scratch.sh(&format!("{prefix}-strip many"));
    scratch
}

#[test]
fn skipping_the_unsampled_code_changes_no_line() {
    for machine in ["x86_64", "aarch64", "powerpc64le", "s390x"] {
        let prefix = format!("{machine}-linux-gnu");
        if !need_programs(&[&format!("{prefix}-gcc"), &format!("{prefix}-objdump")]) {
            return;
        }
        let scratch = scattered_samples(&prefix);
        // This stands in for objdump, and notes how many lines it had to print.
        let counter = format!(
            "#!/bin/sh\n{} \"$@\" >all; wc -l <all >>lines; exec cat all\n",
            scratch
                .sh(&format!("command -v {prefix}-objdump"))
                .stdout
                .trim()
        );
        scratch.write("bin/objdump", counter);
        scratch.sh(&format!(
            "chmod +x bin/objdump; ln -s objdump bin/{prefix}-objdump"
        ));
        // With any parameter but -M, objdump reads the binary itself.
        let [skipping, whole] = ["", "--objdump-params=--no-show-raw-insn"].map(|flag| {
            let script = format!(
                "rm -f lines; PATH=$PWD/bin:$PATH opannotate -a {flag} | sed '1,/^ \\*\\//d'"
            );
            let listing = scratch.sh(&script).stdout;
            (
                listing,
                scratch.read("lines").trim().parse::<u64>().unwrap(),
            )
        });
        assert_eq!(skipping.0.matches(" total: ").count(), 60, "{}", skipping.0);
        assert_eq!(skipping.0, whole.0, "{machine}");
        assert!(
            skipping.1 * 2 < whole.1,
            "{machine}: {} of {}",
            skipping.1,
            whole.1
        );
    }
}

#[test]
fn the_page_has_the_instructions_that_objdump_prints() {
    let prefix = format!("{}-linux-gnu", std::env::consts::ARCH);
    if !need_programs(&[&format!("{prefix}-gcc"), "objdump"]) {
        return;
    }
    let scratch = scattered_samples(&prefix);
    let whole = scratch.sh("objdump -d --no-show-raw-insn many").stdout;
    let page = page_data(&scratch, "");
    let listings = page["listings"][0].as_array().unwrap();
    assert_eq!(listings.len(), 60);
    for listing in listings {
        let lines = listing["assembly"]["lines"].as_array().unwrap();
        assert!(
            !lines[0]["addresses"].is_null() && lines.len() > 20,
            "{listing}"
        );
        for line in lines {
            let [at, text] = ["at", "text"].map(|key| line[key].as_str().unwrap());
            assert!(whole.contains(&format!(" {at}:\t{text}\n")), "{line}");
        }
    }
}
