//! The kernel's call chains.

mod power;
#[cfg(target_arch = "x86_64")]
mod threads;

use oprofile_decode::Mode;
use profile::StackId;

use super::*;

pub const KERNEL: u64 = -128_i64 as u64;
pub const USER: u64 = -512_i64 as u64;

/// The frames of a sample with this chain, innermost first, and whether they were cut short.
fn frames(mode: Mode, chain: &'static [u64]) -> (String, bool) {
    let sample = Step::Sample(Sample {
        mode,
        chain,
        ..at(7, chain[1])
    });
    let steps = (1..).zip([exec(7), map(7, 0x1000..0x2000, "a"), sample]);
    let mut aggregator = Aggregator::new(config_on("x86_64", "", 5));
    steps.for_each(|(time, step)| feed(&mut aggregator, time, step));
    aggregator.settle(u64::MAX);
    let mut profile = Profile::default();
    checkpoint(&mut aggregator, &mut profile);
    let stack = profile.samples().next().unwrap().stack;
    let frames: Vec<_> = profile
        .stacks
        .frames(stack)
        .map(|frame| show(&profile, frame))
        .collect();
    (
        frames.join(" "),
        profile
            .stacks
            .iter()
            .any(|(_, callers, _)| callers == StackId::CUT),
    )
}

#[test]
fn the_sampled_address_is_not_its_own_caller() {
    let stack = frames(Mode::User, &[USER, 0x1010, 0x1021, 0x1031]);
    assert_eq!(stack, ("a+10 a+20 a+30".into(), false));
}

#[test]
fn the_user_address_under_the_kernel_is_no_return_address() {
    let stack = frames(Mode::Kernel, &[KERNEL, 0xa0, 0xb1, USER, 0x1000, 0x1021]);
    assert_eq!(stack, ("kernel+a0 kernel+b0 a+0 a+20".into(), false));
}

#[test]
fn no_arc_spans_an_unmapped_frame() {
    let stack = frames(Mode::User, &[USER, 0x1010, 0x1021, 0xdead, 0x1031]);
    assert_eq!(stack, ("a+10 a+20".into(), true));
}

#[test]
fn a_chain_at_the_kernels_limit_is_marked_as_cut() {
    assert!(frames(Mode::User, &[USER, 0x1010, 0x1021, 0x1021, 0x1021, 0x1021]).1);
}
