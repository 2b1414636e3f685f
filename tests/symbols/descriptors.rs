//! Reports on more images than the process may have open.

use test_support::{Scratch, need_perf_events};

use crate::OPERF;

const LIBRARIES: usize = 60;

/// Profiles many stripped libraries, whose debug files come only afterwards.
fn profile_libraries() -> Scratch {
    let scratch = Scratch::default();
    scratch.write(
        "library.c",
        "__attribute__((noinline)) static void hot(void) { for (volatile int i = 0; i < 4000000; i++); }
         void run(void) { hot(); }",
    );
    scratch.write(
        "main.c",
        "#include <dlfcn.h>
         int main(int count, char **paths) {
             while (--count) ((void (*)(void))dlsym(dlopen(paths[count], RTLD_NOW), \"run\"))();
         }",
    );
    scratch.sh(&format!(
        "cc -O1 -g -shared -fPIC library.c -o library; cc main.c -o main -ldl
         objcopy --only-keep-debug library library.debug
         objcopy -S --add-gnu-debuglink=library.debug library
         mkdir lib; for i in $(seq {LIBRARIES}); do cp library lib/$i.so; done
         {OPERF} --exit-status ./main lib/*.so; mv library.debug lib"
    ));
    scratch
}

#[test]
fn a_report_is_whole_or_says_that_descriptors_ran_out() {
    if !need_perf_events() {
        return;
    }
    let scratch = profile_libraries();
    for (step, flags) in [("true", ""), ("mv lib moved", "-p moved")] {
        scratch.sh(step);
        let report = format!("opreport -lg 'lib-image:*.so' {flags}");
        let whole = scratch.sh(&report).stdout;
        let is_named = |row: &&str| row.contains(" library.c:1 ") && row.ends_with(" hot");
        assert_eq!(whole.lines().filter(is_named).count(), LIBRARIES, "{whole}");

        let within = |limit| format!("ulimit -n {limit}; RAYON_NUM_THREADS=16 {report}");
        for limit in [16, 48] {
            assert_eq!(scratch.sh(&within(limit)).stdout, whole, "{limit}");
        }
        for limit in 4..12 {
            let ran = scratch.try_sh(&within(limit));
            let is_told = ran.status != Some(0) || ran.stderr.contains("ulimit -n");
            assert!(ran.stdout == whole || is_told, "{limit}: {ran:?}");
        }
    }
}
