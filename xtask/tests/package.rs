//! Uses the x86-64 packages as a user would, outside the checkout.

use std::path::PathBuf;
use std::process::Command;

use test_support::{Scratch, SymbolReport, need, need_perf_events, need_programs, repo_path};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];

fn tarball() -> PathBuf {
    repo_path(&format!("target/dist/oprofile-rs-{VERSION}-x86_64.tar.gz"))
}

fn rpm() -> PathBuf {
    repo_path(&format!("target/dist/oprofile-rs-{VERSION}-1.x86_64.rpm"))
}

/// Unpacks the tarball as `any prefix`.
fn unpacked() -> Scratch {
    let scratch = Scratch::default();
    let tarball = tarball();
    scratch.sh(&format!(
        "mkdir 'any prefix'; tar -xf {tarball:?} -C 'any prefix' --strip-components=1"
    ));
    scratch
}

#[test]
#[ignore = "needs `cargo xtask dist x86_64`"]
fn it_profiles_a_c_program() {
    if !need_perf_events() {
        return;
    }
    let ran = unpacked().sh("cc -O2 -pthread $WORKLOADS/spin.c -o spin
         PATH=\"$PWD/any prefix/bin\"
         operf --events TIMER:200000 ./spin 1000 >/dev/null
         opreport --symbols");
    SymbolReport::parse(&ran.stdout).assert_shares(&SHARES, 3.0);
}

#[test]
#[ignore = "needs `cargo xtask dist x86_64`"]
fn it_profiles_a_java_program() {
    if !need_perf_events() || !need_programs(&["java", "javac"]) {
        return;
    }
    let ran = unpacked().sh(
        "javac -d . $WORKLOADS/Shares.java
         java=$(command -v java)
         PATH=\"$PWD/any prefix/bin\"
         operf --events TIMER:500000 $java -XX:CompileCommand=dontinline,Shares::* \
             -agentpath:\"$PWD/any prefix/lib64/oprofile/libjvmti_oprofile.so\" Shares 3000 >/dev/null
         opreport --symbols",
    );
    let rows = SymbolReport::parse(&ran.stdout).0.into_iter();
    let methods = rows.filter_map(|(count, names)| {
        let (method, _) = names.split_once("Shares.")?.1.split_once('(')?;
        Some((count, method.to_owned()))
    });
    SymbolReport(methods.collect()).assert_shares(&SHARES, 5.0);
}

#[test]
#[ignore = "needs `cargo xtask dist x86_64`"]
fn each_tool_has_its_man_page_and_completions() {
    let ran = unpacked().sh("cd 'any prefix'
         for tool in $(ls bin); do
             grep -q '^.SH OPTIONS' share/man/man1/$tool.1
             grep -qF \"fB$tool\\\\fR(1)\" share/man/man1/oprofile.1
             bash -n share/bash-completion/completions/$tool.bash
             test -s share/zsh/site-functions/_$tool
             test -s share/fish/vendor_completions.d/$tool.fish
             echo $tool
         done
         cd share/doc/oprofile
         grep -q '^==== inferno .*CDDL' THIRD-PARTY-LICENSES
         ls ophelp.xsd opreport.xsd ../../../include/opagent.h >&2
         grep -q '<section id=\"events\">' oprofile.html
         grep -q '<section id=\"architecture\">' internals.html");
    let tools = std::fs::read_dir(repo_path("src/bin")).unwrap();
    assert_eq!(ran.stdout.lines().count(), tools.count());
}

#[test]
#[ignore = "needs `cargo xtask dist x86_64`"]
fn the_rpm_stands_in_for_oprofiles_and_holds_the_same_files() {
    if !need_programs(&["rpm", "rpm2cpio", "cpio"]) {
        return;
    }
    let scratch = unpacked();
    let rpm = rpm();
    scratch.sh(&format!(
        "rpm2cpio {rpm:?} | cpio -id; diff -r --no-dereference usr 'any prefix'"
    ));
    let provides = scratch
        .sh(&format!("rpm --dbpath $PWD/db -qp --provides {rpm:?}"))
        .stdout;
    for name in [
        "oprofile =",
        "oprofile-jit =",
        "oprofile-devel =",
        "libopagent.so.1(OPAGENT_1.0)",
    ] {
        assert!(
            provides.lines().any(|line| line.starts_with(name)),
            "{provides}"
        );
    }
}

/// `rpm --showrc` of rpm 4.4.2.3 lists these among the features that it has.
const FEATURES_OF_OLD_RPM: [&str; 3] = [
    "rpmlib(CompressedFileNames)",
    "rpmlib(PayloadFilesHavePrefix)",
    "rpmlib(VersionedDependencies)",
];

#[test]
#[ignore = "needs `cargo xtask dist x86_64`"]
fn the_rpm_needs_nothing_that_sles_11_lacks() {
    if !need_programs(&["rpm"]) {
        return;
    }
    let query = format!("rpm --dbpath $PWD/db -qp {:?}", rpm());
    let scratch = Scratch::default();
    let compressor = scratch.sh(&format!("{query} --queryformat '%{{PAYLOADCOMPRESSOR}}'"));
    assert_eq!(compressor.stdout, "gzip");
    let requires = scratch.sh(&format!("{query} --requires")).stdout;
    assert!(requires.contains("libc.so.6(GLIBC_2.2.5)"), "{requires}");
    for name in requires.lines().filter_map(|line| line.split(' ').next()) {
        let release = name.split_once("GLIBC_2.").and_then(|(_, rest)| {
            let minor = rest.split(['.', ')']).next()?;
            minor.parse::<u32>().ok()
        });
        let is_there = match release {
            Some(minor) => minor <= 11,
            None if name.starts_with("rpmlib(") => FEATURES_OF_OLD_RPM.contains(&name),
            None => name == "/bin/sh" || name.contains(".so.") && !name.starts_with("libgcc"),
        };
        assert!(is_there, "{name}");
    }
}

/// A private `/etc` keeps the scriptlets' changes from this machine.
#[test]
#[ignore = "needs `cargo xtask dist x86_64`"]
fn the_rpm_installs_under_any_prefix_and_tells_the_loader() {
    let can_mount = Command::new("unshare").args(["--mount", "true"]).status();
    if !need_programs(&["rpm"]) || !need("root, to mount", can_mount.is_ok_and(|s| s.success())) {
        return;
    }
    let scratch = Scratch::default();
    let script = format!(
        "mkdir -p etc/ld.so.conf.d; cp /etc/passwd /etc/group etc
         mount --bind etc /etc
         mount --bind /bin/true /sbin/ldconfig
         rpm --dbpath $PWD/db --install --nodeps --prefix $PWD/opt {:?}
         opt/bin/ophelp --version >&2
         ls $(cat /etc/ld.so.conf.d/*)/libjvmti_oprofile.so
         rpm --dbpath $PWD/db --erase oprofile-rs
         find opt /etc/ld.so.conf.d -type f",
        rpm()
    );
    scratch.write("install", script);
    let agent = scratch.path("opt/lib64/oprofile/libjvmti_oprofile.so");
    let ran = scratch.sh("unshare --mount sh -e install");
    assert_eq!(ran.stdout, format!("{}\n", agent.display()));
}
