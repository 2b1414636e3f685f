//! Pairs the functions of scripts, whose names hold a path and a position that any edit may change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::moved_images;
use crate::{HashMap, NamedCode, ResolvedFunction};

/// A name such as V8's `JS:work /app/bench.js:3:14`. The script may be a URL, and the column absent.
static POSITIONED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.*?) ((?:\w+:)?/.*?|\S+?):(\d+)(?::(\d+))?$").expect("it is valid")
});

struct ScriptFunction<'a> {
    function: &'a ResolvedFunction<'a>,
    name: &'a str,
    script: &'a Path,
    /// The line and the column.
    position: (u32, u32),
}

impl<'a> ScriptFunction<'a> {
    fn new(function: &'a ResolvedFunction<'a>) -> Option<Self> {
        if !function.image_name.is_jit {
            return None;
        }
        let parts = POSITIONED.captures(&function.symbol.name)?;
        let part = |index| parts.get(index).map_or("0", |part| part.as_str());
        Some(Self {
            function,
            name: part(1),
            script: Path::new(part(2)),
            position: (part(3).parse().ok()?, part(4).parse().ok()?),
        })
    }
}

/// For the symbol of each script's function on the earlier side, that function on the later side.
pub(super) fn moved_functions<'a>(
    codes: [&'a NamedCode<'a>; 2],
) -> HashMap<&'a str, &'a ResolvedFunction<'a>> {
    let sides =
        codes.map(|code| Vec::from_iter(code.functions.iter().filter_map(ScriptFunction::new)));
    let scripts = |side: &Vec<ScriptFunction<'a>>| side.iter().map(|f| f.script).collect();
    let scripts: [BTreeSet<_>; 2] = sides.each_ref().map(scripts);
    let moved_scripts = moved_images(&scripts);
    let mut namesakes = HashMap::<_, [BTreeMap<_, _>; 2]>::default();
    for (side, functions) in sides.iter().enumerate() {
        for found in functions {
            let script = moved_scripts.get(found.script).unwrap_or(&found.script);
            let of_name = namesakes.entry((found.name, *script)).or_default();
            of_name[side].insert(found.position, found.function);
        }
    }
    let mut moved = HashMap::default();
    for [before, after] in namesakes.into_values() {
        // Functions of one name, such as those without any, keep their order and their columns when
        // lines are added. Where those differ, only the same position tells that two are one.
        let columns = [&before, &after].map(|side| Vec::from_iter(side.keys().map(|at| at.1)));
        let go_in_order = columns[0] == columns[1] || (before.len(), after.len()) == (1, 1);
        let mut in_order = after.values();
        for (position, function) in before {
            let later = match go_in_order {
                true => in_order.next(),
                false => after.get(&position),
            };
            moved.extend(later.map(|&later| (&*function.symbol.name, later)));
        }
    }
    moved
}
