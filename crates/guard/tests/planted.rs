//! Each way of opening, among links and FIFOs.

use std::io::{Write, read_to_string};
use std::path::Path;

use oprofile_guard::{self as guard, DIRECTORY, Error, Links, RootedPath};
use rustix::fs::CWD;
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
    let mut output = guard::create(&scratch.path("link")).unwrap();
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
        assert!(matches!(read, Err(Error::UntrustedLink)));
        let written = guard::create(&link);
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
        let written = guard::create(&scratch.path(name));
        assert!(matches!(written, Err(Error::UntrustedOutput(_))), "{name}");
    }
    let (file, _) = guard::open_regular(CWD, &scratch.path("home/link"), Links::Trusted).unwrap();
    assert_eq!(read_to_string(file).unwrap(), "kept\n");
}
