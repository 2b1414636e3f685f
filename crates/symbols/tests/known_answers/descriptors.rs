//! Big-endian ppc64's function descriptors, as today's programs and as Linux have them.

use oprofile_symbols::Rules;
use profile::{Image, ImageKind, Offset};
use test_support::{Scratch, need_programs};

use crate::support::*;

const COMPILER: &str = "powerpc64le-linux-gnu-gcc";
const FLAGS: &str = "-mbig-endian -mabi=elfv1 -O2 -nostdlib -Wl,--build-id -fno-toplevel-reorder \
                     -falign-functions=4 -mtraceback=no";
/// Linux is built with the second, which gives the code of each function a symbol with a dot.
const CONVENTIONS: [&str; 2] = ["", "-mcall-aixdesc"];

/// Two functions are shorter than a descriptor, and one is longer. Each begins with a label.
const SOURCE: &str = r#"
#define MARK(name) __asm__ volatile(#name ": nop")
void tiny(void) { MARK(in_tiny); }
__attribute__((used)) static void hidden(void) { MARK(in_hidden); }
void Load(void) { __asm__ volatile(".skip 64"); MARK(in_Load); }
"#;

/// Asserts the name and the size of the function just after each label.
#[track_caller]
fn assert_functions(case: &str, function_after: impl Fn(&str) -> Option<(String, u64)>) {
    for (name, size) in [("tiny", 8), ("hidden", 8), ("Load", 72)] {
        let found = function_after(&format!("in_{name}"));
        assert_eq!(found, Some((format!(".{name}"), size)), "{case}");
    }
}

fn build(scratch: &Scratch, case: &str, file: &str) {
    scratch.write("a.c", SOURCE);
    let script = format!(
        "{COMPILER} {FLAGS} {case} a.c -o whole
         powerpc64le-linux-gnu-objcopy --wildcard --strip-symbol='in_*' whole {file}"
    );
    run(scratch, &script);
}

#[test]
fn functions_have_the_sizes_of_their_code() {
    if !need_programs(&[COMPILER]) {
        return;
    }
    let scratch = Scratch::default();
    for convention in CONVENTIONS {
        for kind in ["-static -e tiny", "-shared -fPIC"] {
            let case = format!("{convention} {kind}");
            build(&scratch, &case, "app");
            let table = recorder_table(&scratch.path("app"));
            assert_functions(&case, |label| {
                let function = table.at(offset(&scratch, "whole", label))?;
                Some((function.name, function.size))
            });
        }
    }
}

#[test]
fn a_modules_descriptors_are_relocated() {
    if !need_programs(&[COMPILER]) {
        return;
    }
    let scratch = Scratch::default();
    for convention in CONVENTIONS {
        build(&scratch, &format!("{convention} -r"), "a.ko");
        let identity = image(&scratch.path("a.ko")).identity;
        let image = Image::new("/a", ImageKind::Module, identity);
        let symbols = open_with(&image, image_path(scratch.path("")), Rules::Full);
        assert_functions(convention, |label| {
            let symbol = symbols.symbol_at(Offset(address(&scratch, "whole", label)))?;
            Some((symbol.name.to_string(), symbol.end.0 - symbol.start.0))
        });
    }
}
