//! Archives as untrusted input.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use oprofile_sampledb::SessionStore;
use oprofile_sampledb::archive::ArchiveBuilder;
use tar::{EntryType, Header};

use crate::common::*;

/// A header with any name at all, which the tar crate would not write.
fn header(kind: EntryType, name: &str, link: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(link).unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn plain_file(name: &str) -> Vec<u8> {
    [header(EntryType::Regular, name, "", 512), vec![b'x'; 512]].concat()
}

fn gzip(store: &Store, mut tar: impl Read) -> PathBuf {
    let path = store.dir().join("run.tar.gz");
    let mut file = GzEncoder::new(fs::File::create(&path).unwrap(), Compression::fast());
    io::copy(&mut tar, &mut file).unwrap();
    file.write_all(&[0; 1024]).unwrap();
    path
}

fn total(location: &SessionStore) -> u64 {
    location.open("current".as_ref()).unwrap().profile.total()
}

/// An archive of `varied()`.
fn packed() -> Vec<u8> {
    let store = Store::with(&varied());
    let (session, mut contents, mut bytes) =
        (store.open("current"), ArchiveBuilder::default(), vec![]);
    contents.add_profile("current".as_ref(), &[&session], &session.profile);
    let warnings = contents.write_tar_gz(&mut bytes, Path::new("-")).unwrap();
    assert!(warnings.is_empty());
    bytes
}

#[test]
fn a_packed_session_comes_back_and_its_copy_is_removed() {
    let store = Store::new();
    write(&store.path("run.tar.gz"), packed());
    let location = SessionStore::archive(store.path("run.tar.gz")).unwrap();
    assert_eq!(
        facts(&location.open("current".as_ref()).unwrap().profile),
        facts(&varied())
    );
    let root = location.archive_root().unwrap().to_owned();
    drop(location);
    assert!(!root.exists());
}

#[test]
fn a_damaged_or_incomplete_archive_is_refused() {
    let (store, whole) = (Store::new(), packed());
    for eighth in 0..8 {
        let mut changed = whole.clone();
        let at = 10 + (whole.len() - 11) * eighth / 7;
        changed[at] ^= 0x55;
        for bytes in [&changed, &whole[..at]] {
            write(&store.path("run.tar.gz"), bytes);
            assert!(
                message(SessionStore::archive(store.path("run.tar.gz"))).contains("cannot unpack")
            );
        }
    }
}

#[test]
fn nothing_is_written_or_reached_outside() {
    let outside = Store::new();
    write(&outside.path("secret"), "secret");
    let (dir, secret) = (outside.path(""), outside.path("secret"));
    let (dir, secret) = (dir.to_str().unwrap(), secret.to_str().unwrap());
    let tar = [
        header(EntryType::Symlink, "door", dir, 0),
        plain_file("door/planted"),
        header(EntryType::Symlink, "soft", secret, 0),
        header(EntryType::Symlink, "up", &format!("../../..{secret}"), 0),
        header(EntryType::Link, "hard", secret, 0),
        header(EntryType::Fifo, "fifo", "", 0),
        plain_file(secret),
        header(EntryType::Symlink, "door/inside", "planted", 0),
    ];
    let location = SessionStore::archive(gzip(&outside, &tar.concat()[..])).unwrap();
    assert_eq!(files_below(&outside.path("")), [outside.path("secret")]);
    assert_eq!(fs::read(secret).unwrap(), b"secret");
    let files = files_below(location.archive_root().unwrap());
    assert!(files.iter().any(|file| file.ends_with("door/inside")));
    for file in files {
        assert!(fs::symlink_metadata(&file).unwrap().is_file());
        assert_eq!(fs::read(file).unwrap(), [b'x'; 512]);
    }

    let climbing = gzip(&outside, &plain_file("a/../../b")[..]);
    assert!(message(SessionStore::archive(climbing)).contains("outside the archive"));
}

#[test]
fn no_link_leads_out_of_a_directory_archive() {
    let outside = Store::with(&flat(1, 1000, true));
    for name in ["", "samples", "samples/current", "samples/current/profile"] {
        let archive = Store::new();
        let link: PathBuf = archive
            .dir()
            .join("var/lib/oprofile")
            .join(name)
            .iter()
            .collect();
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(outside.dir().join(name), link).unwrap();
        let location = SessionStore::archive(archive.dir()).unwrap();
        assert!(
            message(location.open("current".as_ref())).contains("not followed"),
            "{name}"
        );
    }
}

#[test]
fn a_bomb_is_refused_before_it_is_unpacked() {
    let store = Store::new();
    for (kind, limit) in [
        (EntryType::Regular, "an archive of its size"),
        (EntryType::GNULongName, "a file's name"),
        (EntryType::XHeader, "a file's name"),
    ] {
        let start = header(kind, "big", "", 4 << 30);
        let bomb = gzip(&store, start.chain(io::repeat(b'a').take(1 << 20)));
        let refusal = message(SessionStore::archive(bomb));
        assert!(refusal.contains(limit), "{refusal}");
    }
}

#[test]
fn sessions_are_found_where_old_releases_left_them() {
    let archive = Store::new();
    let session_dir = archive.dir().join("home/user/oprofile_data");
    fs::create_dir_all(&session_dir).unwrap();
    fs::rename(
        Store::with(&flat(1, 9, true)).path(""),
        session_dir.join("samples"),
    )
    .unwrap();
    assert_eq!(total(&SessionStore::archive(archive.dir()).unwrap()), 9);
}

#[test]
fn what_shrinks_as_much_as_a_bomb_is_still_written_so_that_it_is_read() {
    let (store, mut archive) = (Store::new(), ArchiveBuilder::default());
    let (zeros, packed) = (store.dir().join("zeros"), store.dir().join("run.tar.gz"));
    fs::File::create(&zeros)
        .unwrap()
        .set_len(100 << 20)
        .unwrap();
    archive.add_file(&zeros, Path::new("/zeros"));
    let file = fs::File::create(&packed).unwrap();
    archive.write_tar_gz(file, &packed).unwrap();
    let unpacked = SessionStore::archive(&packed).unwrap();
    let zeros = unpacked.archive_root().unwrap().join("zeros");
    assert_eq!(zeros.metadata().unwrap().len(), 100 << 20);
}

#[test]
fn a_tree_that_cannot_be_written_is_removed_and_fails_only_an_archive_that_needs_it() {
    for has_profile_file in [true, false] {
        let (store, copy) = (Store::with(&varied()), Store::new());
        let mut archive = ArchiveBuilder::default();
        if has_profile_file {
            let session = store.open("current");
            archive.add_profile("current".as_ref(), &[&session], &session.profile);
        } else {
            store.keep_only_tree();
            archive.add_tree("current".as_ref(), &store.open("current"), |_| true);
        }
        let session = copy.dir().join("var/lib/oprofile/samples/current");
        write(
            &session.join("{root}/bin/app/{dep}/{root}/tmp"),
            "in the way",
        );
        let written = archive.write_directory(copy.dir());
        assert!(!session.join("{root}").exists() && !session.join("{kern}").exists());
        if has_profile_file {
            assert!(
                matches!(&written.unwrap()[..], [only] if only.to_string().contains("sample tree"))
            );
            let copy = SessionStore::archive(copy.dir()).unwrap();
            assert_eq!(total(&copy), varied().total());
        } else {
            assert!(message(written).contains("Not a directory"));
        }
    }
}

#[test]
fn a_file_whose_name_the_file_system_refuses_costs_only_itself() {
    let (store, mut archive) = (Store::new(), ArchiveBuilder::default());
    write(&store.path("binary"), "code");
    for name in ["x".repeat(300), "fine".into()] {
        archive.add_file(&store.path("binary"), &Path::new("/bin").join(name));
    }
    let warnings = archive.write_directory(&store.path("copy")).unwrap();
    assert!(
        matches!(&warnings[..], [only] if only.to_string().contains("left out of the archive"))
    );
    assert_eq!(
        files_below(&store.path("copy")),
        [store.path("copy/bin/fine")]
    );
}
