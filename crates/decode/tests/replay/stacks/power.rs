//! POWER's chains, which begin with the link register and its save slot. Either may be stale.

use oprofile_decode::{Namer, UnnamedFrame};
use profile::{Function, ImageId, LinkAddr};

use super::*;

/// Where the kernel's functions begin.
const K: u64 = 0xc000_0000_0000_0000;

/// Each function has 0x100 bytes.
struct EvenFunctions;

impl Namer for EvenFunctions {
    fn frame(&mut self, profile: &mut Profile, unnamed: UnnamedFrame<'_>) -> Option<Frame> {
        let frame = Nameless.frame(profile, unnamed)?;
        let start = frame.offset.0 & !0xff;
        let function = Function {
            start: Offset(start),
            size: 0x100,
            address: LinkAddr(start),
            name: format!("{start:x}"),
        };
        profile.add_function(frame.image, function);
        Some(frame)
    }

    fn kernel(&mut self, profile: &mut Profile) -> ImageId {
        Nameless.kernel(profile)
    }
}

/// The numbers of the functions on the stack, innermost first, and `cut` if it was cut short.
/// The first 64 KiB of addresses have `contents`.
fn functions(contents: ImageBytes, chain: &[u64]) -> String {
    functions_on("ppc64le", contents, chain)
}

fn functions_on(machine: &str, contents: ImageBytes, chain: &[u64]) -> String {
    let image = Image::new("a", ImageKind::File, Identity::Unrecorded);
    let mapping = Mapping {
        start: RuntimeAddr(0),
        end: RuntimeAddr(0x10000),
        offset: Offset(0),
        code: Code::new(Backing::Image(image, contents), 7, None),
    };
    let (mut aggregator, mut profile) = (
        Aggregator::new(config_on(machine, "", 127)),
        Profile::default(),
    );
    feed(&mut aggregator, 0, exec(7));
    aggregator.change(0, ThreadId::main(7), Change::Map(mapping));
    aggregator.sample(&Sample {
        time: 1,
        mode: [Mode::User, Mode::Kernel][usize::from(chain[0] == KERNEL)],
        chain,
        ..at(7, chain[1])
    });
    aggregator.settle(u64::MAX);
    let batch = aggregator.take_batch();
    batch.add_to(&mut profile, EVENT, &mut EvenFunctions);

    let (mut stack, mut words) = (profile.samples().next().unwrap().stack, Vec::new());
    while let Some((callers, frame)) = profile.stacks.split(stack) {
        words.push(format!("{:x}", frame.offset.0 >> 8 & 0xf));
        stack = callers;
    }
    words.extend((stack == StackId::CUT).then(|| "cut".into()));
    words.join(" ")
}

#[test]
fn on_s390x_no_interrupted_function_of_the_kernel_calls_itself() {
    for (first, expected) in [(0x120, "1 3 4"), (0x210, "1 2 3 4")] {
        // The third function was interrupted too, and its slot is stale.
        let chain = [
            KERNEL,
            K + 0x110,
            K + first,
            K + 0x310,
            K + 0x320,
            K + 0x410,
        ];
        assert_eq!(
            functions_on("s390x", ImageBytes::Unavailable, &chain),
            expected
        );
    }
}

#[test]
fn without_call_frames_stale_entries_are_told_by_their_functions() {
    for (context, base) in [(KERNEL, K), (USER, 0)] {
        for (case, register, slot, expected) in [
            ("no frame", 0x210, 0x310, "1 2 3 4 4"),
            ("before a call", 0x210, 0x210, "1 2 4 4"),
            ("before a call, as the kernel has it", 0x210, 0, "1 2 4 4"),
            ("after a call", 0x108, 0x210, "1 2 4 4"),
            ("a leaf with a frame", 0x210, 0x208, "1 2 4 4"),
        ] {
            let entries = [0x110, register, slot, 0x410, 0x420, 0];
            let entries = entries.map(|entry| if entry == 0 { 0 } else { base + entry });
            let chain = [&[context], &entries[..]].concat();
            assert_eq!(
                functions(ImageBytes::Unavailable, &chain),
                expected,
                "{case}"
            );
        }
    }
}

#[test]
fn each_interrupt_and_signal_begins_with_such_entries() {
    let chain = [
        &[KERNEL, K + 0x110, K + 0x108, K + 0x210][..],
        &[KERNEL, K + 0x300, K + 0x320, K + 0x410],
        &[KERNEL, 0x510],
        &[USER, 0x510, 0x610, 0xdead_0000, 0x710],
        &[USER, 0x800, 0x820, 0x910, 0],
    ];
    let found = functions(ImageBytes::Unavailable, &chain.concat());
    assert_eq!(found, "1 2 3 4 5 6 7 8 9");
}

#[test]
#[cfg(target_endian = "little")]
fn call_frames_tell_recursion_from_stale_entries() {
    use object::{Object, ObjectSymbol};
    use test_support::{Scratch, need_programs};

    if !need_programs(&["powerpc64le-linux-gnu-gcc"]) {
        return;
    }
    let scratch = Scratch::default();
    scratch.write(
        "a.s",
        ".p2align 12; .cfi_startproc
        entered: nop; .cfi_def_cfa_offset 32
        framed: nop; .cfi_offset 65, 16
        saved: nop; .cfi_def_cfa_offset 0
        popped: nop; .cfi_endproc\n",
    );
    scratch.sh("powerpc64le-linux-gnu-gcc -shared -nostdlib -o a.so a.s");
    let bytes = std::fs::read(scratch.path("a.so")).unwrap();
    let library = object::File::parse(&*bytes).unwrap();
    let [entered, framed, saved, popped] = ["entered", "framed", "saved", "popped"]
        .map(|name| library.symbol_by_name(name).unwrap().address());
    for (ip, register, slot, expected) in [
        (entered, saved, 0x310, "0 0 3 4"),
        (framed, 0x210, 0x910, "0 2 4"),
        (saved, framed, saved, "0 0 4"),
        (popped, 0x210, 0x310, "0 2 3 4"),
        (popped, saved, 0x310, "0 cut"),
    ] {
        let chain = [USER, ip, register, slot, 0x410, 0];
        assert_eq!(
            functions(ImageBytes::Bytes(bytes.clone()), &chain),
            expected
        );
    }
}
