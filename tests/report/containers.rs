//! Binaries, debug files and sources that exist only in a cgroup's own mount namespace.

use std::path::{Path, PathBuf};

use test_support::{Running, Scratch, is_root, need, need_perf_events, need_programs, wait_until};

use crate::fixture::{Program, Recording, assert_holds};

/// A process in a new cgroup, which alone sees `layers`, its debug file and its source.
struct Container {
    process: Option<Running>,
    directory: PathBuf,
}

impl Container {
    /// Stores a session whose samples carry the cgroup's path, and returns that too.
    fn start(scratch: &Scratch) -> Option<(Self, String)> {
        if !need("root", is_root()) || !need_programs(&["cc", "objdump", "unshare", "findmnt"]) {
            return None;
        }
        let made = Self::make(scratch, "-t cgroup2", "0::")
            .or_else(|| Self::make(scratch, "-t cgroup -O name=systemd", "name=systemd:"));
        let can_mount = scratch.try_sh("unshare -m mount -t tmpfs none .").status == Some(0);
        if !need(
            "the right to make cgroups and mounts",
            made.is_some() && can_mount,
        ) {
            return None;
        }
        let (mut container, path) = made?;

        let program = Program::layers(scratch);
        let mut recording = Recording::lasting(0, 20);
        let image = program.image(&mut recording);
        let hot = program.line(image, "hot");
        recording
            .at(0, "layers", &path)
            .add_frames(image, &[hot], 600);
        recording.save(scratch);
        scratch.sh(
            "mkdir inside .debug; objcopy --only-keep-debug layers .debug/layers.debug
             objcopy --strip-all --add-gnu-debuglink=.debug/layers.debug layers
             mv layers .debug src inside; mkdir .debug src; : >layers",
        );
        scratch.write(
            "enter",
            format!(
                "set -e; echo $$ >'{}/cgroup.procs'
                 mount --bind inside/layers layers; mount --bind inside/src src
                 mount --bind inside/.debug .debug
                 touch ready; exec sleep 600",
                container.directory.display()
            ),
        );
        container.process = Some(scratch.start("unshare -m sh enter"));
        wait_until("the container runs", || scratch.path("ready").exists());
        Some((container, path))
    }

    /// `mount` picks the hierarchy for `findmnt`, and `line` its line in `/proc/self/cgroup`.
    fn make(scratch: &Scratch, mount: &str, line: &str) -> Option<(Self, String)> {
        let top = scratch
            .try_sh(&format!("findmnt -nfo TARGET {mount}"))
            .stdout;
        let ours = std::fs::read_to_string("/proc/self/cgroup").ok()?;
        let ours = ours.lines().find_map(|text| text.split_once(line))?.1;
        let path = Path::new(ours).join(scratch.dir().file_name()?);
        let directory = Path::new(top.lines().next()?).join(path.strip_prefix("/").ok()?);
        std::fs::create_dir(&directory).ok()?;
        let process = None;
        Some((Self { process, directory }, path.display().to_string()))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        drop(self.process.take());
        let _ = std::fs::remove_dir(&self.directory);
    }
}

const HOT_LINE: &str = "600 100.000 :        sink += i;";

#[test]
fn a_cgroups_files_are_found_in_its_own_root_while_it_lives() {
    let scratch = Scratch::default();
    let Some((container, path)) = Container::start(&scratch) else {
        return;
    };
    // Another file at the source's path on this machine must not be taken for it.
    scratch.write("src/layers.c", "decoy\n".repeat(100));
    for words in [format!("cgroup:{path}"), String::new()] {
        let ran = scratch.sh(&format!("opreport -lg {words}"));
        assert_holds(&ran.stdout, &["layers.c:", " leaf\n"]);
        assert!(!ran.stderr.contains("warning"), "{ran:?}");
        assert_holds(
            &scratch.sh(&format!("opannotate -s {words}")).stdout,
            &[HOT_LINE],
        );
        let both = scratch.sh(&format!("opannotate -sa {words}")).stdout;
        assert_holds(&both, &["<leaf>:", "/* hot */"]);
    }
    scratch.sh("oparchive --sources -o kept.tar.gz");

    drop(container);
    let ran = scratch.try_sh("opannotate -s");
    assert!(
        ran.status == Some(1) && !ran.stdout.contains("/* hot */"),
        "{ran:?}"
    );
    assert_holds(
        &scratch.sh("opannotate -s archive:kept.tar.gz").stdout,
        &[HOT_LINE],
    );
}

#[test]
fn another_build_or_another_cgroups_file_is_not_used() {
    let scratch = Scratch::default();
    let Some((_container, _)) = Container::start(&scratch) else {
        return;
    };
    let mut elsewhere = Recording::lasting(0, 20);
    let store = sampledb::SessionStore::directory(scratch.path("oprofile_data"));
    let profile = store.open("current".as_ref()).unwrap().profile;
    let leaf = profile.samples().next().unwrap().leaf;
    let image = elsewhere.profile.copy_image(profile.image(leaf.image));
    let leaf = profile::Frame { image, ..leaf };
    elsewhere
        .at(0, "layers", "/no/such/group")
        .add_frames(image, &[leaf], 600);
    elsewhere.save_in(&scratch, "elsewhere");
    assert!(
        !scratch
            .sh("opreport -l --session-dir=elsewhere")
            .stdout
            .contains("leaf")
    );

    assert_holds(&scratch.sh("opreport -l").stdout, &["leaf"]);
    scratch.sh("cc -g -O1 -o rebuilt inside/src/layers.c; cat rebuilt >inside/layers");
    assert!(!scratch.sh("opreport -l").stdout.contains("leaf"));
}

#[test]
fn a_source_outside_the_container_is_shown_only_if_it_is_public() {
    let scratch = Scratch::default();
    let Some((_container, _)) = Container::start(&scratch) else {
        return;
    };
    scratch.sh("chmod 755 . src; mv inside/src/layers.c src; chmod 644 src/layers.c");
    assert_holds(&scratch.sh("opannotate -s").stdout, &[HOT_LINE]);

    // A link inside leads to the container's own file of that name, which is missing.
    scratch.sh("chmod 600 src/layers.c; ln -s $PWD/src/layers.c inside/src/layers.c");
    let ran = scratch.sh("opannotate -s; opannotate -sa; oparchive --sources -o kept");
    assert!(!ran.stdout.contains("/* hot */"), "{ran:?}");
    assert_holds(
        &ran.stderr,
        &["not in the archive or the container", "missing or private"],
    );
}

#[test]
fn a_recorded_cgroups_source_is_used_even_if_this_machine_has_its_binary() {
    let scratch = Scratch::default();
    let Some((container, path)) = Container::start(&scratch).filter(|_| need_perf_events()) else {
        return;
    };
    let pid = container.process.as_ref().unwrap().0.id();
    scratch.sh("cp $WORKLOADS/{spin.c,burn.h} src; cc -g -O1 -pthread -o spin $PWD/src/spin.c; mv src/{spin.c,burn.h} inside/src");
    let join = format!(
        "echo \\$\\$ >{}/cgroup.procs",
        container.directory.display()
    );
    scratch.sh(&format!(
        "operf --cgroup {path} sh -c \"{join}; exec nsenter -m -t {pid} $PWD/spin 200\""
    ));
    for words in [String::new(), format!("cgroup:{path}")] {
        let source = scratch.sh(&format!("opannotate -s lib-image:./spin {words}"));
        assert!(source.stdout.contains("#include"), "{source:?}");
    }
}
