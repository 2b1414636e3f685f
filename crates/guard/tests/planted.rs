//! Each way of opening, among links and FIFOs.

use std::io::{Write, read_to_string};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use oprofile_guard::{self as guard, DIRECTORY, Error, Links, Readers, RootedPath};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use test_support::{Scratch, is_root, need};

fn with(script: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.sh(script);
    scratch
}

#[test]
fn no_link_or_dot_dot_leads_out_of_a_root() {
    let scratch = with(
        "mkdir -p root/lib; echo outside >file; echo inside >root/file; cd root
         ln -s /file absolute; ln -s ../../file lib/up; ln -s $PWD/../file host; ln -s loop loop",
    );
    let follow = |path| RootedPath::new(scratch.path("root"), path).follow();
    for path in ["/absolute", "/lib/up", "../file", "/lib/../../file"] {
        let resolved = follow(path).unwrap();
        assert_eq!(resolved.place.inside, Path::new("/file"));
        assert_eq!(
            read_to_string(resolved.open().unwrap()).unwrap(),
            "inside\n"
        );
    }
    assert!(follow("/host").is_err() && follow("/loop").is_err());
}

#[test]
fn a_fifo_is_refused_without_waiting() {
    let scratch = with("mkfifo fifo");
    let fifo = scratch.path("fifo");
    assert!(RootedPath::on_host(&fifo).follow().unwrap().open().is_err());
    let read = guard::open_regular(CWD, &fifo, Links::Trusted);
    assert!(matches!(read, Err(Error::NotRegular)));
    let appended = guard::open_to_append(CWD, &fifo, 0o600);
    assert!(matches!(appended, Err(Error::NotExclusive)));
}

#[test]
fn ones_own_links_are_followed_unless_none_are() {
    let scratch = with("mkdir real; ln -s real dir; ln -s real/file link");
    let mut output = guard::create(&scratch.path("link"), Readers::Usual).unwrap();
    output.write_all(b"text").unwrap();
    let (file, _) = guard::open_regular(CWD, &scratch.path("link"), Links::Trusted).unwrap();
    assert_eq!(read_to_string(file).unwrap(), "text");
    guard::create_below(&scratch.path("dir"), "a/b".as_ref()).unwrap();
    assert!(scratch.path("real/a/b").is_file());
    for name in ["dir", "dir/", "dir/."] {
        let open = |links| guard::open_at(CWD, &scratch.path(name), DIRECTORY, links);
        assert!(open(Links::Trusted).is_ok());
        assert!(matches!(open(Links::Never), Err(Error::Link)), "{name}");
    }
}

#[test]
fn nothing_is_appended_through_a_link_of_either_kind() {
    let scratch = with("touch a b; ln -s a symbolic; ln b hard");
    for name in ["symbolic", "hard"] {
        let opened = guard::open_to_append(CWD, &scratch.path(name), 0o600);
        assert!(matches!(opened, Err(Error::NotExclusive)), "{name}");
    }
}

#[test]
fn root_follows_another_users_link_only_to_read_a_file_of_theirs() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = with(
        "echo kept | tee ours >theirs; ln -s ours planted; ln -s theirs honest; ln -s . dir
         chown -h 4242 theirs planted honest dir",
    );
    let misleads = |path| {
        let resolved = RootedPath::new(scratch.dir(), path).follow();
        resolved.unwrap().may_mislead_root()
    };
    assert!(misleads("planted") && misleads("dir/ours") && !misleads("honest"));
    for link in ["planted", "honest"].map(|name| scratch.path(name)) {
        let read = guard::open_regular(CWD, &link, Links::Trusted);
        assert!(matches!(read, Err(Error::UntrustedLink(_))));
        let written = guard::create(&link, Readers::Usual);
        assert!(matches!(written, Err(Error::UntrustedOutput(_))));
    }
    for (top, relative) in [("dir/", "ours"), (".", "dir/ours")] {
        assert!(guard::create_below(&scratch.path(top), relative.as_ref()).is_err());
    }
    assert_eq!(
        scratch.read("ours") + &scratch.read("theirs"),
        "kept\nkept\n"
    );
}

#[test]
fn root_writes_to_no_link_or_fifo_that_another_user_controls() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = with(
        "echo kept >ours; mkdir home; ln -s ../ours home/link; mkfifo fifo; chown 4242 home fifo",
    );
    for name in ["home/link", "fifo"] {
        let written = guard::create(&scratch.path(name), Readers::Usual);
        assert!(matches!(written, Err(Error::UntrustedOutput(_))), "{name}");
    }
    let (file, _) = guard::open_regular(CWD, &scratch.path("home/link"), Links::Trusted).unwrap();
    assert_eq!(read_to_string(file).unwrap(), "kept\n");
}

#[test]
fn root_follows_no_link_of_another_user_anywhere_in_a_path() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = with(
        "mkdir -p ours/sub home/real; ln -s ../ours home/link; ln -s ../ours/new home/dangling
         chown -hR 4242 home; ln -s home/link chain; ln -s $PWD/chain/sub longer",
    );
    for way in [
        "home/link",
        "home/link/sub",
        "home/real/../link",
        "home/link/sub/..",
        "home/dangling",
        "chain",
        "longer",
    ] {
        let (directory, file) = (scratch.path(way), scratch.path(way).join("file"));
        let refusals = [
            guard::create(&file, Readers::Usual).err(),
            guard::create(&file, Readers::Owner).err(),
            guard::create_below(&directory, "a/file".as_ref()).err(),
            guard::make_directory(&directory, 0o700).err(),
            guard::make_directory(&file.join("deeper"), 0o700).err(),
            guard::open_at(CWD, &directory, DIRECTORY, Links::Trusted).err(),
            guard::Draft::of(&file).err(),
        ];
        for refusal in refusals {
            assert!(
                matches!(
                    refusal,
                    Some(Error::UntrustedLink(_) | Error::UntrustedOutput(_))
                ),
                "{way}: {refusal:?}"
            );
        }
    }
    assert_eq!(scratch.sh("find ours").stdout, "ours\nours/sub\n");
}

#[test]
fn paths_lead_where_the_kernel_would_take_them() {
    let scratch =
        with("mkdir -p a/b; ln -s a/b near; ln -s $PWD/near far; ln -s loop loop; touch file");
    for (path, made) in [
        ("far/../1", "a/1"),
        ("near//./2", "a/b/2"),
        ("a/b/../../3", "3"),
    ] {
        guard::create(&scratch.path(path), Readers::Usual).unwrap();
        assert!(scratch.path(made).is_file(), "{path}");
    }
    for path in [
        "loop", "loop/x", "new/", "file/", "file/x", "absent/x", "a", "a/..",
    ] {
        let ours = guard::create(&scratch.path(path), Readers::Usual);
        assert!(matches!(ours, Err(Error::Io(_))), "{path}");
    }
    assert!(guard::create("".as_ref(), Readers::Usual).is_err() && !scratch.path("new").exists());
}

#[test]
fn exchanging_a_directory_with_a_link_does_not_mislead_root() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = with("mkdir ours real; ln -s ours link; chown -h 4242 link");
    let (mut written, mut refused) = (0, 0);
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (real, link) = (scratch.path("real"), scratch.path("link"));
            while !is_done.load(Ordering::Relaxed) {
                renameat_with(CWD, &real, CWD, &link, RenameFlags::EXCHANGE).unwrap();
            }
        });
        while written < 2000 || refused < 2000 {
            match guard::create(&scratch.path("real/file"), Readers::Usual) {
                Ok(_) => written += 1,
                Err(_) => refused += 1,
            }
        }
        is_done.store(true, Ordering::Relaxed);
    });
    assert!(!scratch.path("ours/file").exists());
}

#[test]
fn root_overwrites_nothing_through_a_hard_link_in_another_users_directory() {
    if !need("root", is_root()) {
        return;
    }
    let scratch = with("chmod 755 .; echo kept >ours; install -d -o 4242 home; ln ours home/file");
    let written = guard::create(&scratch.path("home/file"), Readers::Usual);
    assert!(matches!(written, Err(Error::UntrustedOutput(_))));
    assert_eq!(scratch.read("ours"), "kept\n");
    guard::create(&scratch.path("ours"), Readers::Usual).unwrap();
    assert_eq!(scratch.read("home/file"), "");
}

#[test]
fn whoever_has_the_old_file_open_does_not_see_a_private_output() {
    let scratch = with("echo old >file; chmod 666 file");
    let old = std::fs::File::open(scratch.path("file")).unwrap();
    let mut new = guard::create(&scratch.path("file"), Readers::Owner).unwrap();
    new.write_all(b"secret").unwrap();
    assert_eq!(read_to_string(old).unwrap(), "old\n");
    assert_eq!(
        scratch.sh("stat -c %a file; cat file").stdout,
        "600\nsecret"
    );
}
