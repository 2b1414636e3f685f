//! The report's side of the kernel: modules, and a vmlinux for names that came from kallsyms.

use oprofile_symbols::Rules;
use profile::{Function, Image, ImageKind, LinkAddr, Offset};
use test_support::{Scratch, need_programs};

use crate::support::*;

/// A module whose `.init.text` starts at address 0 as its `.text` does.
fn assert_module(prefix: &str, compress: &str) {
    let scratch = Scratch::default();
    scratch.write(
        "init.c",
        "__attribute__((section(\".init.text\"))) void start(void) { __asm__(\".skip 400\"); }",
    );
    let script = format!(
        "mkdir -p modules/net
         {prefix}gcc -O2 -g -r -nostdlib -Wl,--build-id init.c $WORKLOADS/landmarks.c -o whole
         cp whole modules/net/foo-bar.ko; {compress} modules/net/foo-bar.ko"
    );
    run(&scratch, &script);
    let landmark = Offset(address(&scratch, "whole", "landmark"));
    let identity = image(&scratch.path("whole")).identity;
    let image = Image::new("/foo_bar", ImageKind::Module, identity);
    let symbols = open_with(&image, image_path(scratch.path("modules")), Rules::Full);
    assert_landmark(&symbols, landmark, &script);
    let unpacked = std::fs::read(&symbols.binary().unwrap().path).unwrap();
    assert!(unpacked == std::fs::read(scratch.path("whole")).unwrap());
    let found = locator(&image, image_path(scratch.path("modules"))).files(&image);
    let archived = Vec::from_iter(found.files.iter().map(|(_, inside)| inside));
    assert_eq!(archived, [&image.path, &found.files[0].0]);
    assert_eq!(
        warnings(&open(&image)),
        "warning: /foo_bar could not be found.\n"
    );
}

#[test]
fn modules_plain_and_compressed() {
    assert_module("", "true");
    if need_programs(&["gzip", "xz", "zstd"]) {
        for compress in ["gzip", "xz", "zstd -q --rm"] {
            assert_module("", compress);
        }
    }
}

#[test]
fn foreign_modules() {
    for prefix in [
        "s390x-linux-gnu-",
        "powerpc64le-linux-gnu-",
        "aarch64-linux-gnu-",
    ] {
        if need_programs(&[&format!("{prefix}gcc")]) {
            assert_module(prefix, "true");
        }
    }
}

#[test]
fn a_vmlinux_adds_lines_and_code_to_a_kallsyms_profile() {
    let scratch = Scratch::default();
    let link = "-static -nostdlib -e main -Wl,--defsym=_stext=exported";
    run(
        &scratch,
        &format!("mkdir boot; {CC} {link} -o boot/vmlinux-1"),
    );
    let [origin, start, landmark] =
        ["_stext", "hidden", "landmark"].map(|s| address(&scratch, "boot/vmlinux-1", s));
    let identity = image(&scratch.path("boot/vmlinux-1")).identity;
    let mut image = Image::new(Image::KALLSYMS, ImageKind::Kallsyms, identity);
    image.functions.insert(Function {
        start: Offset(start.wrapping_sub(origin)),
        size: landmark - start + 1,
        address: LinkAddr(0),
        name: "hidden".into(),
    });
    let offset = Offset(landmark.wrapping_sub(origin));

    let alone = open(&image);
    assert_eq!(name_at(&alone, offset).unwrap(), "hidden");
    assert_eq!(
        (alone.line_at(offset), alone.binary(), warnings(&alone)),
        (None, None, String::new())
    );

    let symbols = open_with(&image, image_path(scratch.path("boot")), Rules::Full);
    assert_landmark(&symbols, offset, "kallsyms");
    assert_eq!(symbols.address_of(offset).0, landmark);
    let symbol = symbols.symbol_at(offset).unwrap();
    assert_eq!(
        symbols.bytes(&symbol).unwrap().len() as u64,
        landmark - start + 1
    );
    assert_eq!(
        symbols.binary().unwrap().path,
        scratch.path("boot/vmlinux-1")
    );
}
