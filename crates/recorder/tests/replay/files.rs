//! A sample is named from the file that was mapped, or not at all.

use super::*;

/// Where the linker puts the code of the programs below.
const FUNCTION: u64 = CODE.start + 0x1000;

/// Two programs of one size and time, each of which is one function of its own name.
fn programs(build_id: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "for name in first other; do
             number=$((${{number:-0}} + 1))
             echo \"int $name(void) {{ return $number; }}\" |
                 cc -xc - -static -nostdlib -e $name -Wl,--build-id={build_id} \\
                     -Wl,-z,separate-code,-z,max-page-size=4096 -o $name
         done
         touch -r first other; cp -p first app"
    ));
    scratch
}

fn run(scene: &Scene, scratch: &Scratch, pid: u32, time: u64) {
    let app = scratch.path("app");
    (scene.kernel).write(0, |ring| {
        ring.exec(time, pid)
            .map(time, pid, CODE, app)
            .sample(time + 1, pid, FUNCTION)
    });
}

#[test]
fn two_programs_that_had_one_path_size_and_time_keep_their_own_names() {
    for build_id in ["none", "sha1"] {
        let (scratch, scene) = (programs(build_id), Scene::new(1));
        run(&scene, &scratch, PID, now());
        scene.checkpoint();
        scratch.sh("cp -p other app");
        run(&scene, &scratch, PID + 1, now());
        let (profile, finished) = scene.finish();
        assert_eq!(counts(&profile), named([("first", 1), ("other", 1)]));
        assert_eq!(finished.warnings, []);
    }
}

#[test]
fn a_file_that_is_overwritten_or_deleted_before_its_first_sample_still_names_it() {
    for fate in ["cp -p other app", "rm app", ": >app"] {
        let (scratch, scene) = (programs("none"), Scene::new(1));
        let time = now();
        scene.kernel.write(0, |ring| {
            ring.exec(time, PID)
                .map(time, PID, CODE, scratch.path("app"))
        });
        scene.checkpoint();
        // Another thread reads it, and nothing shows when that is done.
        std::thread::sleep(std::time::Duration::from_secs(1));
        scratch.sh(fate);
        scene
            .kernel
            .write(0, |ring| ring.sample(now(), PID, FUNCTION));
        assert_eq!(counts(&scene.finish().0), named([("first", 1)]), "{fate}");
    }
}

#[test]
fn a_file_that_was_written_after_the_mapping_gives_no_names_and_a_warning() {
    let (scratch, scene) = (programs("none"), Scene::new(1));
    let time = now();
    // The times of files lag by up to a clock tick.
    scratch.sh("sleep 0.05; cp -p other app");
    run(&scene, &scratch, PID, time);
    let (profile, finished) = scene.finish();
    let app = scratch.path("app").display().to_string();
    assert_eq!(counts(&profile), named([(&app, 1)]));
    assert!(
        finished.warnings[0].to_string().contains(&app),
        "{:?}",
        finished.warnings
    );
}

/// How many files at the program's path this process has open, the deleted ones included.
fn open_copies(scratch: &Scratch) -> usize {
    let app = scratch.path("app").display().to_string();
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let files = descriptors.filter_map(|entry| entry.path().read_link().ok());
    files
        .filter(|file| file.to_string_lossy().starts_with(&app))
        .count()
}

#[test]
fn deleted_copies_of_a_program_are_closed_and_keep_their_names() {
    let (scratch, scene) = (programs("sha1"), Scene::new(1));
    let copies = [["first"; 6], ["other"; 6]].concat();
    for (pid, name) in (PID..).zip(copies) {
        // The times of files lag by up to a clock tick.
        scratch.sh(&format!("rm app; cp {name} app; sleep 0.02"));
        run(&scene, &scratch, pid, now());
        scene.checkpoint();
    }
    // Each program has its first copy and its last.
    assert_eq!(open_copies(&scratch), 4);
    for pid in PID..PID + 12 {
        scene.kernel.write(0, |ring| ring.exit(now(), pid));
    }
    // A process is forgotten at the first record that comes a while after its exit.
    scratch.sh("rm app; sleep 0.3");
    scene.kernel.write(0, |ring| ring.exec(now(), PID + 12));
    for _ in 0..5 {
        scene.checkpoint();
    }
    assert_eq!(open_copies(&scratch), 0);
    let (profile, finished) = scene.finish();
    assert_eq!(counts(&profile), named([("first", 6), ("other", 6)]));
    assert_eq!(finished.warnings, []);
}
