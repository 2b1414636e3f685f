//! What is known of the runtimes that compile code: how they name its versions, and how to make
//! them describe it.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

/// A runtime whose compiled code has no names unless it is asked for them.
#[derive(Debug, PartialEq, Eq)]
pub struct RuntimeKind {
    pub name: &'static str,
    /// What to do for names, as a sentence.
    pub advice: &'static str,
    /// How the runtime's programs and libraries are named. A version or `.so` may follow.
    files: &'static [&'static str],
}

const RUNTIMES: [RuntimeKind; 5] = [
    RuntimeKind {
        name: "Java",
        advice: "Record with operf --java to name it.",
        files: &["java", "libjvm", "libj9vm", "libj9jit"],
    },
    RuntimeKind {
        name: "node",
        advice: "Start node with --perf-prof or --perf-basic-prof to name it.",
        files: &["node", "nodejs", "libnode"],
    },
    RuntimeKind {
        name: "Python",
        advice: "Start Python 3.12 or later with -X perf to name it.",
        files: &["python", "libpython"],
    },
    RuntimeKind {
        name: ".NET",
        advice: "Set DOTNET_PerfMapEnabled=1 for the program to name it.",
        files: &["dotnet", "libcoreclr"],
    },
    RuntimeKind {
        name: "Erlang",
        advice: "Start erl with +JPperf true to name it.",
        files: &["beam.smp"],
    },
];

impl RuntimeKind {
    /// The runtime that the program or library at `path` belongs to.
    pub fn of_file(path: &Path) -> Option<&'static Self> {
        let name = path.file_name()?.to_str()?;
        let name = name.split(".so").next()?;
        let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
        RUNTIMES.iter().find(|known| known.files.contains(&name))
    }
}

/// Patterns for the parts of a name that differ between compilations, each with its replacement.
static MARKS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    let marks = [
        // Our own mark of a further version, and opjitconv's of code that shared its address.
        (r"(.)(?:~\d+|%\d+|#[01])+$", "$1"),
        // V8's mark of the tier that compiled the code.
        (
            r"^(?:JS|LazyCompile|Function|InterpretedFunction):[~^+*]?'?",
            "JS:",
        ),
        // A JVM numbers the classes of lambdas as it loads them.
        (r"\$\$Lambda(?:\$\d+)?[./+](?:0x)?[0-9a-f]+\b", "$$$$Lambda"),
        // The name of any hidden class ends in an address.
        (r"[./+]0x[0-9a-f]{16}\b", ""),
    ];
    marks.map(|(mark, instead)| (Regex::new(mark).expect("it is valid"), instead))
});

/// The name of compiled code, not demangled, without what tells one compilation from another.
/// It is the same for all versions of a method, and in every run.
pub fn method_name(compiled: &str) -> String {
    let mut name = compiled.to_owned();
    for (mark, instead) in &*MARKS {
        if let Cow::Owned(plainer) = mark.replace_all(&name, *instead) {
            name = plainer;
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_versions_of_a_method_share_a_name() {
        let cases = [
            ("LShares;half(JI)J~12", "LShares;half(JI)J"),
            ("f~1%40#0", "f"),
            ("JS:*half /a/shares.js:3:14~1", "JS:half /a/shares.js:3:14"),
            ("LazyCompile:~half /a.js:3", "JS:half /a.js:3"),
            ("JS:^ /a.js:1:1", "JS: /a.js:1:1"),
            (
                "LA$$Lambda$14.0x00007f1c0c003000;run()V",
                "LA$$Lambda;run()V",
            ),
            ("LA$$Lambda$1/791452441;run()V", "LA$$Lambda;run()V"),
            (
                "void A$$Lambda/0x00007f1c0c003000.run()",
                "void A$$Lambda.run()",
            ),
            (
                "LForm$MH.0x00007f1c0c003000;invoke()V",
                "LForm$MH;invoke()V",
            ),
        ];
        for (compiled, method) in cases {
            assert_eq!(method_name(compiled), method);
        }
        for name in ["~1", "py::f:/a~1/b.py", "LA;lambda$main$0()V", "stub 2"] {
            assert_eq!(method_name(name), name);
        }
    }

    #[test]
    fn a_runtime_is_known_by_a_whole_name() {
        let name = |path| RuntimeKind::of_file(Path::new(path)).map(|runtime| runtime.name);
        assert_eq!(name("/jdk/lib/server/libjvm.so"), Some("Java"));
        assert_eq!(name("/usr/lib/libnode.so.108"), Some("node"));
        assert_eq!(name("/usr/bin/python3.13"), Some("Python"));
        assert_eq!(name("/usr/bin/node_exporter"), None);
        assert_eq!(name("/java/app"), None);
    }
}
