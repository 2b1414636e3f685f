//! What no real JVM can be made to show. `tests/hotspot` has the real ones.

use super::compressed::Numbers;
use super::history::History;
use super::{Jvm, Library, Unsupported};

const MS: u64 = 1_000_000;

#[test]
fn numbers_have_one_to_five_bytes_and_from_java_20_no_zero() {
    let cases: [(u32, &[u8], u32); 6] = [
        (19, &[191], 191),
        (19, &[192, 0], 192),
        (19, &[200, 193, 2], 200 + 193 * 64 + 2 * 64 * 64),
        (20, &[1], 0),
        (20, &[192, 1], 191),
        (20, &[200, 193, 2], 199 + 192 * 64 + 64 * 64),
    ];
    for (version, bytes, number) in cases {
        assert_eq!(Numbers::new(bytes, version).unsigned(), Ok(number));
    }
    let mut endless = Numbers::new(&[255, 255, 255, 255, 255, 7], 8);
    assert!(endless.unsigned().is_ok() && endless.signed() == Ok(-4));
    assert!(endless.byte().is_err() && Numbers::new(&[0], 25).unsigned().is_err());
}

/// A history in which `old` was sampled at 10 s, and seen from 10.1 s to 20 s.
fn with_old_code() -> History<&'static str> {
    let mut history = History::new();
    history.add(
        "old",
        0x1000..0x1100,
        0,
        10_000 * MS,
        10_100 * MS..10_100 * MS,
    );
    history.present_at(0x1000).unwrap().seen.end = 20_000 * MS;
    history
}

fn names<const N: usize>(
    history: &mut History<&'static str>,
    times: [u64; N],
) -> [&'static str; N] {
    times.map(|time| *history.at(0x1080, time * MS, 0, false).unwrap_or(&"-"))
}

#[test]
fn code_is_believed_from_its_first_sample_to_the_last_look() {
    let mut history = with_old_code();
    let times = [9_990, 10_000, 20_000, 20_001];
    assert_eq!(names(&mut history, times), ["-", "old", "old", "-"]);
    let after_end = [20_100, 30_000].map(|time| history.at(0x1080, time * MS, 0, true).is_some());
    assert_eq!(after_end, [true, false]);
}

#[test]
fn code_that_replaces_idle_code_gets_its_first_samples() {
    let mut history = with_old_code();
    history.add(
        "new",
        0x1040..0x1200,
        0,
        30_000 * MS,
        30_100 * MS..30_100 * MS,
    );
    let times = [15_000, 25_000, 30_000, 30_100];
    assert_eq!(names(&mut history, times), ["old", "-", "new", "new"]);
}

#[test]
fn nothing_is_guessed_around_code_that_is_replaced_right_after_it_ran() {
    let mut history = with_old_code();
    history.add(
        "other",
        0x2000..0x2100,
        0,
        20_010 * MS,
        20_100 * MS..20_100 * MS,
    );
    history.add(
        "new",
        0x1040..0x1200,
        0,
        20_050 * MS,
        20_100 * MS..20_100 * MS,
    );
    let times = [10_000, 20_000, 20_050, 20_100];
    assert_eq!(names(&mut history, times), ["old", "old", "-", "new"]);
    assert_eq!(history.at(0x2000, 20_010 * MS, 0, false), None);
    assert_eq!(history.at(0x1080, 20_150 * MS, 0, true), None);
}

#[test]
fn nothing_is_guessed_across_the_unloading_of_a_class() {
    let mut history = with_old_code();
    history.note_unloading(30_100 * MS);
    history.add(
        "new",
        0x1040..0x1200,
        0,
        30_000 * MS,
        30_100 * MS..30_100 * MS,
    );
    assert_eq!(names(&mut history, [30_000, 30_100]), ["-", "new"]);
}

#[test]
fn idle_code_is_forgotten() {
    let mut history = with_old_code();
    history.add(
        "large",
        0x2000..0x2100,
        1 << 30,
        10_000 * MS,
        10_100 * MS..10_100 * MS,
    );
    assert!(history.is_full());
    history.at(0x1080, 15_000 * MS, 60_000 * MS, false);
    history.forget_idle(100_000 * MS);
    assert!(!history.is_full() && history.present_at(0x2000).is_none());
    assert_eq!(names(&mut history, [15_000]), ["old"]);
}

/// Opens a JVM whose tables have nothing but its version.
fn open_version(version: u64) -> Option<Unsupported> {
    let mut memory = vec![0; 8];
    let mut put = |bytes: &[u8]| {
        memory.extend(bytes);
        (memory.len() - bytes.len()) as u64
    };
    let (value, holder) = (put(&version.to_ne_bytes()), put(b"Abstract_VM_Version\0"));
    let names = [&b"_vm_major_version\0"[..], b"_vm_security_version\0"].map(&mut put);
    let entries = [
        holder, names[0], 0, !0, value, holder, names[1], 0, !0, value,
    ];
    let fields = put(entries.map(u64::to_ne_bytes).as_flattened());
    let empty = put(&[0; 40]);
    let exports = [
        ("Structs", fields),
        ("StructEntryArrayStride", 40),
        ("StructEntryTypeNameOffset", 0),
        ("StructEntryFieldNameOffset", 8),
        ("StructEntryTypeStringOffset", 16),
        ("StructEntryIsStaticOffset", 24),
        ("StructEntryOffsetOffset", 32),
        ("StructEntryAddressOffset", 32),
        ("Types", empty),
        ("TypeEntryArrayStride", 16),
        ("TypeEntryTypeNameOffset", 0),
        ("TypeEntrySizeOffset", 8),
    ];
    let exports = exports.map(|(name, value)| (name.to_owned(), put(&value.to_ne_bytes())));
    let library = Library {
        exports: exports.into_iter().collect(),
        stub_list: None,
    };
    memory.resize(4096, 0);
    Jvm::open(Box::new(memory), &library, || 0).err()
}

#[test]
fn an_unknown_version_or_a_missing_field_is_named() {
    assert_eq!(open_version(26), Some(Unsupported::Version(26)));
    let missing = Unsupported::Missing("CodeCache::_heaps");
    assert_eq!(open_version(25), Some(missing));
}
