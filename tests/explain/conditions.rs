//! The rules that need to know what the host was doing.

use profile::{Conditions, Members, Quota};

use crate::made_up::{explain_profile, profile, series};

const STARVED: &str = "job all 4 running main crunch cgroup=/pod/app
                       job all 16 ready main crunch cgroup=/pod/app";

fn with_quota(throttled: u64, members: Members) -> Conditions {
    let quota = Quota {
        allowed: 20_000_000,
        period: 100_000_000,
        members: [("/pod/app".into(), members)].into(),
        throttled: series(throttled),
    };
    Conditions {
        quotas: [("/pod".into(), quota)].into(),
        rivals: [("backup".into(), series(3600))].into(),
        ..Conditions::default()
    }
}

#[test]
fn a_wait_for_a_cpu_is_the_quotas_only_as_far_as_that_throttled() {
    let explained =
        |throttled, members| explain_profile(profile(STARVED, with_quota(throttled, members)));
    let throttled = explained(1600, Members::default());
    assert_eq!(throttled.kinds(), ["throttled", "code"]);
    let words = ["cgroup /pod.", "20% of a CPU"];
    assert_eq!(throttled.expect("throttled", &words).seconds, 1.6);

    let both = explained(1000, Members::default());
    let seconds = |kind| both.expect(kind, &[]).seconds;
    assert_eq!(["throttled", "cpu_shortage"].map(seconds), [1.0, 0.6]);

    let another_process = Members {
        pids: [8].into(),
        is_partial: true,
    };
    for crowded in [
        explained(0, Members::default()),
        explained(1600, another_process),
    ] {
        assert_eq!(crowded.kinds(), ["cpu_shortage", "code"]);
        crowded.expect("cpu_shortage", &["\"backup\" (1.8)"]);
    }
}

#[test]
fn the_moments_that_wake_ups_take_are_no_shortage() {
    let text = "job all 1 running main handle\njob all 1 ready main libc.so.6:poll
                job all 18 poll main libc.so.6:poll";
    let explained = explain_profile(profile(text, Conditions::default()));
    assert_eq!(explained.kinds(), ["code"]);
}

#[test]
fn steal_time_is_the_same_share_of_the_program_as_of_the_host() {
    let explained = |stolen| {
        let conditions = Conditions {
            busy: series(4000),
            stolen: series(stolen),
            ..Conditions::default()
        };
        explain_profile(profile("job all 20 running main crunch", conditions))
    };
    assert_eq!(explained(1000).expect("steal", &["25%"]).seconds, 0.5);
    assert_eq!(explained(40).kinds(), ["code"]);
}

#[test]
fn reading_the_clock_is_a_finding_only_on_a_slow_source() {
    let explained = |source: &str| {
        let conditions = Conditions {
            clock_source: Some(source.into()),
            ..Conditions::default()
        };
        let text = "job all 12 running main log libc.so.6:clock_gettime\njob all 8 running main";
        explain_profile(profile(text, conditions))
    };
    explained("hpet").expect("clock_source", &["in log", "hpet"]);
    assert_eq!(explained("tsc").kinds(), ["code"]);
}

#[test]
fn the_profile_file_keeps_the_conditions() {
    let members = Members {
        pids: [7, 300].into(),
        is_partial: true,
    };
    let conditions = Conditions {
        clock_source: Some("tsc".into()),
        busy: series(4000),
        stolen: series(1),
        replies: [((7, "tcp [::1]:80".into()), series(5))].into(),
        ..with_quota(1600, members)
    };
    let written = profile(STARVED, conditions);
    let (bytes, _) = sampledb::file::ChecksumChain::start(&written);
    assert_eq!(
        sampledb::file::read(&*bytes).unwrap().profile.runs,
        written.runs
    );
}

#[test]
fn an_event_loop_is_held_up_while_it_awaits_a_reply() {
    let explained = |pid| {
        let conditions = Conditions {
            replies: [((pid, "tcp 10.0.0.1:80".into()), series(1000))].into(),
            ..Conditions::default()
        };
        let text = "proxy all 2 running main forward\nproxy all 18 poll main libc.so.6:epoll_wait
                    proxy all 20 poll helper libc.so.6:epoll_wait";
        explain_profile(profile(text, conditions))
    };
    let awaiting = explained(7);
    assert_eq!(awaiting.expect("peer", &["tcp 10.0.0.1:80"]).seconds, 0.9);
    assert_eq!(explained(8).kinds(), ["code"]);
}
