//! OProfile's sample tree, in both directions.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use oprofile_sampledb::tree::SampleFileLayout;
use oprofile_sampledb::tree::name::SamplePath;
use oprofile_sampledb::tree::sample_file::{Node, SampleFile, SampleFileHeader};
use profile::{Identity, Image, ImageKind, RuntimeAddr};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::*;

const APP_FILE: &str = "current/{root}/bin/app/{dep}/{root}/bin/app/TIMER.100000.0.all.all.all";

#[test]
fn the_tree_alone_gives_the_same_counts_and_losses() {
    let mut profile = varied();
    let store = Store::with(&profile);
    store.keep_only_tree();
    let session = store.open("current");
    assert_eq!(session.warnings, []);
    assert_eq!(counts(&session.profile), counts(&profile));
    profile.books.coverage.clear();
    assert_eq!(session.profile.books, profile.books);
}

#[test]
fn chains_lead_to_every_node() {
    for keys in [0, 127, 128, 1000] {
        let nodes: Vec<_> = (0..keys)
            .map(|i: u64| Node {
                key: i << 33 | (i * 8),
                count: 1,
            })
            .collect();
        let header = SampleFileHeader::default();
        let bytes = SampleFile {
            header,
            nodes: nodes.clone(),
        }
        .to_bytes();
        let table = &bytes[SampleFileLayout::NATIVE.header_size()..];
        let word = |at: usize| u32::from_ne_bytes(table[at..at + 4].try_into().unwrap()) as usize;
        let capacity = word(0);
        assert!(capacity.is_power_of_two() && capacity >= 128 && word(4) <= capacity);
        assert_eq!(
            (word(4), table.len()),
            (nodes.len() + 1, 32 + capacity * 20)
        );
        for Node { key, .. } in nodes {
            let folded = (key >> 32 ^ key & 0xffff_ffff) as usize;
            let head = word(32 + capacity * 16 + ((folded ^ folded >> 8) % capacity) * 4);
            let chain = std::iter::successors(Some(head), |node| Some(word(32 + node * 16 + 12)));
            let mut chain = chain.take_while(|&node| node != 0);
            assert!(chain.any(|node| table[32 + node * 16..][..8] == key.to_ne_bytes()));
        }
    }
}

/// Version, header size, and the offsets of the speed, the time (with its size), the callee's
/// kernel flag and the first anonymous start, for each ABI that OProfile ran on.
type Fields = (u32, usize, usize, (usize, usize), usize, usize);
const LAYOUTS: [Fields; 7] = [
    (0x13, 72, 32, (40, 8), 48, 56),
    (0x13, 64, 28, (36, 8), 44, 48),
    (0x12, 88, 32, (40, 8), 48, 64),
    (0x12, 80, 28, (36, 8), 44, 60),
    (0x11, 88, 32, (40, 8), 48, 64),
    (0x11, 88, 32, (40, 4), 44, 64),
    (0x11, 76, 28, (36, 4), 40, 56),
];

fn foreign(fields: Fields, big_endian: bool, header: &SampleFileHeader) -> Vec<u8> {
    let (version, size, speed, (mtime, mtime_size), callee, anon) = fields;
    let mut bytes = vec![0; size + 32 + 128 * 20];
    bytes[..4].copy_from_slice(b"DAE\n");
    for (at, width, value) in [
        (4, 4, version.into()),
        (8, 4, header.cpu_type.into()),
        (12, 4, header.code.into()),
        (20, 4, header.count.into()),
        (speed, 8, header.mhz.to_bits()),
        (mtime, mtime_size, header.mtime),
        (callee, 4, header.callee_is_kernel.into()),
        (anon, 8, header.anon_start),
        (anon + 8, 8, header.callee_anon_start),
        (size, 4, 128),
        (size + 4, 4, 2),
        (size + 48, 8, 0x1_0000_0002),
        (size + 56, 4, 3),
    ] {
        let field = &mut bytes[at..at + width];
        field.copy_from_slice(&u64::to_le_bytes(value)[..width]);
        if big_endian {
            field.reverse();
        }
    }
    bytes
}

#[test]
fn every_version_byte_order_and_word_size_is_read() {
    for fields in LAYOUTS {
        for variant in 0..8 {
            let header = SampleFileHeader {
                cpu_type: 41,
                code: 0x3c,
                count: 100_000,
                mhz: 2933.25,
                mtime: [0, 1_300_000_000][variant & 1],
                callee_is_kernel: variant & 2 != 0,
                anon_start: 0x7f00_0000_1000,
                callee_anon_start: 0x7f00_0000_2000,
                ..SampleFileHeader::default()
            };
            let bytes = foreign(fields, variant & 4 != 0, &header);
            let (file, _) = SampleFile::read(&bytes[..], bytes.len() as u64).unwrap();
            let nodes = vec![Node {
                key: 0x1_0000_0002,
                count: 3,
            }];
            assert_eq!(file, SampleFile { header, nodes }, "{fields:?} {variant}");
        }
    }
}

#[test]
fn a_cpu_is_numbered_as_in_the_release_that_wrote_the_file() {
    for (fields, cpu_type, event, id) in [
        (LAYOUTS[4], 54, "CYCLES", "ppc64/power7"),
        (LAYOUTS[2], 79, "CPU_CLK_UNHALTED", "i386/haswell"),
        (LAYOUTS[0], 54, "CPU_CLK_UNHALTED", "i386/westmere"),
        (LAYOUTS[0], 82, "CPU_CYCLES", "s390/z13"),
        (LAYOUTS[0], 83, "CPU_CYCLES", "s390/z13"),
        (LAYOUTS[0], 999, "CYCLES", "unknown"),
    ] {
        let store = Store::new();
        let header = SampleFileHeader {
            cpu_type,
            ..SampleFileHeader::default()
        };
        write(
            &store.path(&APP_FILE.replace("TIMER", event)),
            foreign(fields, true, &header),
        );
        let profile = store.open("current").profile;
        assert_eq!(profile.events().next().unwrap().1.cpu.id, id);
    }
}

#[test]
fn odd_paths_stay_in_the_tree_and_clear_of_its_markers() {
    let kept: [&[u8]; 4] = [
        b"/a b/'q\",&<\xff\n",
        b"/x/{dep}/{root}/y",
        b"/{cg}",
        b"/a{anon:b}/c.jo",
    ];
    let changed = [
        "/../../../../../up".into(),
        "/long".repeat(900),
        "/d".repeat(300),
        format!("/{}", "n".repeat(300)),
        "/".into(),
    ];
    let mut profile = begun(1, true);
    let paths = kept
        .map(OsStr::from_bytes)
        .into_iter()
        .chain(changed.iter().map(OsStr::new));
    for image in paths.map(file) {
        add(&mut profile, &[(&image, 1), (&image, 2)], 1);
    }
    let store = Store::with(&profile);
    store.keep_only_tree();
    let tree = store.open("current");
    assert_eq!(
        (
            tree.profile.total(),
            tree.profile.images().len(),
            tree.warnings
        ),
        (9, 9, vec![])
    );
    for path in kept.map(OsStr::from_bytes) {
        assert!(
            tree.profile.images().any(|(_, image)| image.path == path),
            "{path:?}"
        );
    }
    assert_eq!(tree.tree_files.len(), 18);
    for file in tree.tree_files {
        let path = file.path.to_string_lossy();
        let markers = ["{dep}", "{cg}", "{anon:"].map(|marker| path.matches(marker).count());
        assert_eq!(markers, [1, file.callee.iter().count(), 0], "{path}");
        assert!(path.len() < 3500);
    }
}

#[test]
fn a_path_that_oprofile_did_not_escape_is_still_understood() {
    let name = SamplePath::parse(Path::new(
        "{root}/{dep}/a/{dep}/{root}/{cg}/b/E.1.0x10.5.-1.all",
    ))
    .unwrap();
    assert_eq!(
        name.to_path(),
        Path::new("{root}/%7Bdep}/a/{dep}/{root}/%7Bcg}/b/E.1.16.5.2147483647.all")
    );
}

#[test]
fn two_builds_at_one_path_share_a_file() {
    let mut profile = flat(1, 3, true);
    let mut rebuilt = Image::new("/bin/app", ImageKind::File, Identity::BuildId(vec![9]));
    rebuilt.mtime = 1_800_000_000;
    add(&mut profile, &[(&rebuilt, 0x1000)], 4);
    let bytes = fs::read(Store::with(&profile).path(APP_FILE)).unwrap();
    let (file, _) = SampleFile::read(&bytes[..], bytes.len() as u64).unwrap();
    assert_eq!(
        (file.nodes, file.header.mtime),
        (
            vec![Node {
                key: 0x1000,
                count: 7
            }],
            1_800_000_000
        )
    );
}

#[test]
fn only_its_own_samples_are_looked_up_in_a_jit_object() {
    let mut profile = begun(1, true);
    let later = Image {
        identity: Identity::BuildId(vec![8]),
        ..jit_image()
    };
    let unnamed = Image::anonymous("anon", 77, RuntimeAddr(0), RuntimeAddr(0xfff));
    for (image, count) in [(&unnamed, 1), (&jit_image(), 2), (&later, 4)] {
        add(&mut profile, &[(&file("/bin/vm"), 1), (image, 0x10)], count);
    }
    let store = Store::with(&profile);
    store.keep_only_tree();
    let tree = store.open("current").profile;
    let is_jit =
        |s: &profile::StackCount| tree.image(s.leaf.image).kind == ImageKind::Jit { tgid: 77 };
    let mut counts: Vec<_> = tree.samples().map(|s| (s.count, is_jit(&s))).collect();
    counts.sort_unstable();
    assert_eq!(counts, [(1, false), (2, true), (4, true)]);
}

#[test]
fn a_damaged_or_stray_file_costs_only_itself() {
    let store = Store::with(&flat(1, 42, true));
    store.keep_only_tree();
    let good = fs::read(store.path(APP_FILE)).unwrap();
    let with_nodes_in_use = |used: u32| {
        let mut bytes = good.clone();
        bytes[SampleFileLayout::NATIVE.header_size() + 4..][..4]
            .copy_from_slice(&used.to_ne_bytes());
        bytes
    };
    let bad = [
        ("EMPTY.1.0.all.all.all", vec![]),
        ("MAGIC.1.0.all.all.all", [b"XXX", &good[3..]].concat()),
        ("MANY.1.0.all.all.all", with_nodes_in_use(1 << 30)),
        ("NONE.1.0.all.all.all", with_nodes_in_use(0)),
        ("SHORT.1.0.all.all.all", good[..2000].to_vec()),
        ("notes.txt", good.clone()),
    ];
    for (name, bytes) in &bad {
        fs::write(store.path(APP_FILE).with_file_name(name), bytes).unwrap();
    }
    write(&store.path("current/stats/lost_kernel"), "many");
    write(&store.path("current/stats/lost_no_mapping"), "5\r\n");
    let session = store.open("current");
    assert_eq!(
        (
            session.profile.total(),
            session.profile.books.unplaced_total()
        ),
        (42, 5)
    );
    assert_eq!(session.warnings.len(), bad.len() + 1);
    for (warning, (name, _)) in session.warnings.iter().zip(&bad) {
        assert!(warning.to_string().contains(name), "{warning}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_changed_sample_file_is_refused_or_can_be_written_again(
        layout in 0..LAYOUTS.len(),
        changes in vec((0..160usize, any::<u8>()), 1..6),
    ) {
        let mut bytes = foreign(LAYOUTS[layout], layout % 2 == 0, &SampleFileHeader::default());
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        if let Ok((file, _)) = SampleFile::read(&bytes[..], bytes.len() as u64) {
            let bytes = file.to_bytes();
            let (again, _) = SampleFile::read(&bytes[..], bytes.len() as u64).unwrap();
            prop_assert_eq!(again.nodes, file.nodes);
        }
    }

    #[test]
    fn a_name_that_was_read_is_written_as_one_that_reads_the_same(
        parts in vec(prop::sample::select(&[
            "{root}", "{kern}", "{dep}", "{cg}", "{dep}/{root}", "{cg}/{kern}", "a", "%7Bcg}",
            "{dep}/{anon:anon}/1.0x2.0x3",
        ][..]), 0..8),
    ) {
        let path = format!("{{root}}/app/{}/E.1.0.all.2.3", parts.join("/"));
        if let Some(name) = SamplePath::parse(Path::new(&path)) {
            prop_assert_eq!(SamplePath::parse(&name.to_path()), Some(name));
        }
    }
}
