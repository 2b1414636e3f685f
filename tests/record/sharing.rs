//! The times by which a shared counter is noticed.

use perf::{Features, Rings, Sampler, SamplerConfig, Stacks, Stream, Target};

use super::*;

#[test]
fn an_event_that_needs_no_counter_has_one_all_the_time_on_any_number_of_cpus() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.write(
        "job",
        "until [ -e go ]; do sleep .01; done; ./spin 100 & ./spin 100; wait",
    );
    let mut target = scratch.start("sh job >/dev/null");
    let mut timer = recorder::replay::timer(1_000_000).encodings.remove(0);
    timer.exclude_kernel = true;
    let streams = vec![Stream {
        encoding: timer,
        period: 10_000_000,
        role: "timer",
    }];
    let features = Features::negotiate(&streams, Stacks::None).unwrap();
    let rings = Rings::map(&host::online_cpus().unwrap(), 1 << 16, features).unwrap();
    let process = Target::Process(target.0.id());
    let config = SamplerConfig {
        streams,
        stacks: Stacks::None,
        features,
        tracks: true,
        has_clocks: true,
        turn: None,
    };
    let mut sampler = Sampler::new(config, None).unwrap();
    sampler.add(process, &rings.handles()).unwrap();
    sampler.resume().unwrap();
    scratch.write("go", "");
    assert_eq!(status_of(&mut target), Some(0));
    let reading = sampler.read("timer").unwrap();
    assert!(reading.running > 150_000_000);
    assert_near(reading.enabled as f64, reading.running as f64, 0.03);
}
