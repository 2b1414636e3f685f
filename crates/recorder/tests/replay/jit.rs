//! Compiled code is named when its compiler describes it, however late that is.

use test_support::Running;

use super::*;

#[test]
fn a_map_that_is_written_at_the_end_names_the_samples_that_were_stored_before() {
    let scratch = Scratch::default();
    let compiler: Running = scratch.start("sleep 600");
    let pid = compiler.0.id();
    let scene = Scene::new(1);
    let time = now();
    scene.kernel.write(0, |ring| {
        let ring = ring.exec(time, pid).map(time, pid, CODE, "//anon");
        let ring = ring.map(time, pid, 0x1000..0x2000, "/runtime");
        ring.sample(time + 1, pid, CODE.start + 8)
            .sample(time + 2, pid, CODE.start + 0x100)
    });
    let region = format!("anon (tgid:{pid} range:0x100000-0x1fffff)");
    assert_eq!(counts(&scene.checkpoint()), named([(&region, 2)]));

    let map = format!("/tmp/perf-{pid}.map");
    std::fs::write(&map, format!("{:x} 10 compiled\n", CODE.start)).unwrap();
    let (profile, _) = scene.finish();
    std::fs::remove_file(map).unwrap();
    assert_eq!(counts(&profile), named([("compiled", 1), (&region, 1)]));
}
