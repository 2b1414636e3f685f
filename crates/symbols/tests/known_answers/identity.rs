//! A file is used only for the image that it is.

use std::fs::File;
use std::path::Path;

use oprofile_symbols::{FunctionTable, ImageSymbols, Locator, Rules, Search};
use profile::{Image, Offset};
use test_support::Scratch;

use crate::support::*;

const REBUILD: &str = "-Dhidden=impostor -o app";

/// Builds `app`, and names its landmark as the recorder does.
fn recorded(scratch: &Scratch, flags: &str) -> (Image, Offset) {
    run(
        scratch,
        &format!("{CC} {flags} -o app; touch -d 2001-02-03 app"),
    );
    let landmark = offset(scratch, "app", "landmark");
    let mut image = image(&scratch.path("app"));
    image
        .functions
        .insert(recorder_table(&image.path).at(landmark).unwrap());
    (image, landmark)
}

#[test]
fn a_touched_binary_is_still_used() {
    let scratch = Scratch::default();
    let (image, landmark) = recorded(&scratch, "");
    run(&scratch, "touch app");
    assert_landmark(&open(&image), landmark, "touched");
}

#[test]
fn a_live_view_reads_only_binaries_that_the_recorder_did_not_name() {
    let scratch = Scratch::default();
    let (named, landmark) = recorded(&scratch, "");
    let exported = offset(&scratch, "app", "exported");
    let search = Search {
        trusts_stored_names: true,
        ..Default::default()
    };
    let locator = Locator::new(search, &[]).unwrap();
    let live = |image: &Image, at| name_at(&ImageSymbols::open(image, &locator, Rules::Full), at);
    assert!(live(&named, landmark).is_some());
    assert_eq!(live(&named, exported), None);
    assert!(name_at(&open(&named), exported).is_some());
    assert!(live(&image(&named.path), exported).is_some());
}

#[test]
fn a_rebuilt_binary_is_not_and_the_original_is_found_elsewhere() {
    for flags in ["", "-Wl,--build-id=none"] {
        let scratch = Scratch::default();
        let (image, landmark) = recorded(&scratch, flags);
        let exported = offset(&scratch, "app", "exported");
        let copies = "put app old/a/app; mkdir old/b";
        run(
            &scratch,
            &format!("{copies}; {CC} {flags} {REBUILD}; cp app old/b"),
        );
        let symbols = open(&image);
        assert_eq!(name_at(&symbols, landmark).unwrap(), "hidden");
        assert_eq!(name_at(&symbols, exported), None);
        assert_eq!(warnings(&symbols), "");
        assert_eq!((symbols.line_at(landmark), symbols.binary()), (None, None));
        assert!(warnings(&symbols).contains("app is not the file that was profiled"));

        let symbols = open_with(&image, image_path(scratch.path("old")), Rules::Full);
        assert_landmark(&symbols, landmark, flags);
    }
}

#[test]
fn another_build_of_the_same_size_and_second_is_told_by_its_functions() {
    for finish in ["true", "strip app", "split app"] {
        let scratch = Scratch::default();
        let build = |name| {
            let flags = format!("-Wl,--build-id=none -rdynamic -Dexported={name} -o app");
            run(
                &scratch,
                &format!("{CC} {flags}; cp app whole; {finish}; touch -d 2001-02-03 app"),
            );
        };
        build("original");
        let (mut image, place) = (
            image(&scratch.path("app")),
            offset(&scratch, "whole", "original"),
        );
        let function = recorder_table(&image.path).at(place).unwrap();
        image.functions.insert(function);
        run(&scratch, "mkdir old; cp -p app* old");

        build("impostor");
        assert_eq!(self::image(&image.path).identity, image.identity);
        let symbols = open(&image);
        assert_eq!(name_at(&symbols, place).unwrap(), "original");
        assert_eq!((symbols.line_at(place), symbols.binary()), (None, None));
        assert!(warnings(&symbols).contains("app is not the file that was profiled"));

        let symbols = open_with(&image, image_path(scratch.path("old")), Rules::Full);
        assert_eq!(symbols.binary().unwrap().path, scratch.path("old/app"));
        assert_eq!(warnings(&symbols), "");
    }
}

#[test]
fn a_debug_file_that_has_come_or_gone_casts_no_doubt_on_its_binary() {
    for (before, after) in [
        ("mv app.debug away", "mv away app.debug"),
        ("true", "rm app.debug"),
    ] {
        let scratch = Scratch::default();
        let flags = "-Wl,--build-id=none -rdynamic -o app";
        run(
            &scratch,
            &format!("{CC} {flags}; cp app whole; split app; {before}"),
        );
        let mut image = image(&scratch.path("app"));
        let table = recorder_table(&image.path);
        let places = ["exported", "landmark"].map(|name| offset(&scratch, "whole", name));
        for function in places.into_iter().filter_map(|place| table.at(place)) {
            image.functions.insert(function);
        }
        run(&scratch, after);
        let symbols = open(&image);
        assert!(!image.functions.is_empty() && symbols.binary().is_some());
        assert_eq!(warnings(&symbols), "");
    }
}

#[test]
fn the_recorder_takes_no_names_from_a_file_overwritten_since() {
    let scratch = Scratch::default();
    let (image, landmark) = recorded(&scratch, "");
    let file = File::open(&image.path).unwrap();
    let table = FunctionTable::of_file(&file, &image, Path::new("/"));
    run(&scratch, &format!("{CC} {REBUILD}2; cat app2 >app"));
    assert_eq!(
        FunctionTable::of_file(&file, &image, Path::new("/")).at(landmark),
        None
    );
    run(&scratch, ": >app");
    assert_eq!(table.at(landmark).unwrap().name, "hidden");
}

#[test]
fn a_binary_whose_code_was_moved_under_the_same_build_id_is_not_used() {
    let scratch = Scratch::default();
    let id = "-Wl,--build-id=0x0123456789abcdef";
    let (image, landmark) = recorded(&scratch, id);
    run(&scratch, &format!("{CC} {id} -no-pie -o app"));
    let symbols = open(&image);
    assert_eq!(symbols.line_at(landmark), None);
    assert!(warnings(&symbols).contains("is not the file that was profiled"));
}

#[test]
fn a_sample_tree_can_only_warn() {
    let scratch = Scratch::default();
    run(&scratch, &format!("{CC} -o app"));
    let image = from_tree(image(&scratch.path("app")));
    let path = image.path.display();
    assert_eq!(warnings(&open(&image)), "");
    let unchecked = warnings(&open(&Image {
        mtime: 0,
        ..image.clone()
    }));
    assert!(unchecked.starts_with(&format!(
        "warning: could not check that the binary file {path} "
    )));

    run(&scratch, "touch -d 2001-02-03 app");
    let locator = locator(&image, Default::default());
    let lines = [(); 2].map(|()| {
        let symbols = oprofile_symbols::ImageSymbols::open(&image, &locator, Rules::Full);
        warnings(&symbols).lines().count()
    });
    assert_eq!(lines, [2, 1]);

    run(
        &scratch,
        "put app a/app; mkdir b; cp a/app b; mkdir c; ln -s ../a/app c/app",
    );
    assert_eq!(
        warnings(&open(&image)),
        format!("warning: {path} could not be found.\n")
    );
    let search = image_path(scratch.dir());
    assert!(
        warnings(&open_with(&image, search.clone(), Rules::Full)).contains("more than one file")
    );
    run(&scratch, "rm b/app");
    assert_eq!(
        Locator::new(search, &[]).unwrap().resolve(&image),
        scratch.path("a/app")
    );

    run(&scratch, "echo text >app");
    assert!(warnings(&open(&image)).contains("app is not in a usable binary format.\n"));
}

#[test]
fn a_bad_image_path_is_refused() {
    let scratch = Scratch::default();
    let error = Locator::new(image_path("/no/such"), &[scratch.dir()])
        .err()
        .unwrap();
    let expected = format!(
        "{}/no/such isn't a valid directory",
        scratch.dir().display()
    );
    assert_eq!(error.to_string(), expected);
}

#[test]
fn a_build_id_is_found_among_notes_of_either_padding() {
    let scratch = Scratch::default();
    for padding in [4, 8] {
        let notes = format!(
            r#".section .note.both, "a", %note; .balign {padding}
               .long 4, 4, 77; .asciz "ABC"; .long 1; .balign {padding}
               .long 4, 8, 3; .asciz "GNU"; .ascii "build-id"
            "#
        );
        scratch.write("notes.s", notes);
        run(
            &scratch,
            "cc -shared -nostdlib -Wl,--build-id=none notes.s -o lib",
        );
        let expected = profile::Identity::BuildId(b"build-id".into());
        assert_eq!(image(&scratch.path("lib")).identity, expected, "{padding}");
    }
}
