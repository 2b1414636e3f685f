//! JVM methods, which agents name by class signature, method and descriptor, with nothing between.

/// `Lp/C;m([IJ)Z~1` gives `boolean p.C.m(int[], long)~1`.
pub(super) fn demangle(name: &str) -> Option<String> {
    let (class, rest) = name.strip_prefix('L')?.split_once(';')?;
    let (method, mut rest) = rest.split_once('(')?;
    let mut parameters = Vec::new();
    while !rest.starts_with(')') {
        parameters.push(take_type(&mut rest)?);
    }
    rest = &rest[1..];
    let result = take_type(&mut rest)?;
    // opjitconv's marks for repeated names and for code that shared its address.
    let has_only_marks = rest.is_empty() || rest.starts_with(['~', '%', '#']);
    let (class, parameters) = (class.replace('/', "."), parameters.join(", "));
    has_only_marks.then(|| format!("{result} {class}.{method}({parameters}){rest}"))
}

fn take_type(descriptor: &mut &str) -> Option<String> {
    let element = descriptor.trim_start_matches('[');
    let brackets = "[]".repeat(descriptor.len() - element.len());
    let (code, mut rest) = element.split_at_checked(1)?;
    let name = match code {
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "V" => "void",
        "Z" => "boolean",
        "L" => {
            let class;
            (class, rest) = rest.split_once(';')?;
            class
        }
        _ => return None,
    };
    *descriptor = rest;
    Some(name.replace('/', ".") + &brackets)
}
