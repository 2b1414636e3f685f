//! Describes a JVM's machine code in the terms of a `PID.jo`.

use indexmap::IndexSet;
use runtimes::hotspot::{GeneratedCode, Method};
use symbols::jit::{CodeLine, CompiledCode, InlinedCall};

/// `is_exact` says that the JVM has a position for each instruction.
pub(super) fn describe(code: &GeneratedCode, is_exact: bool) -> CompiledCode {
    let mut files = IndexSet::<String>::new();
    let mut file_of = |method: &Method| {
        let (index, _) = files.insert_full(method.function.file.to_string_lossy().into());
        index
    };
    // The line of each scope. All scopes of one call share it.
    let (mut of_scopes, mut calls) = (Vec::<CodeLine>::new(), IndexSet::new());
    for scope in &code.scopes {
        let call = scope.caller.map(|caller| InlinedCall {
            name: scope.method.function.name.clone(),
            line: of_scopes[caller].line,
            file: of_scopes[caller].file,
            caller: of_scopes[caller].inlined,
        });
        of_scopes.push(CodeLine {
            offset: 0,
            line: scope.line,
            file: file_of(&scope.method),
            inlined: call.map(|call| calls.insert_full(call).0),
        });
    }

    let mut lines = Vec::<CodeLine>::new();
    if let Some(method) = code.method.as_ref().filter(|_| !code.positions.is_empty()) {
        // A function's position is that of its first byte, so that byte is always the method's own.
        let own = CodeLine {
            offset: 0,
            line: method.function.first_line,
            file: file_of(method),
            inlined: None,
        };
        lines.push(own);
        let known = code
            .positions
            .iter()
            .map(|at| (at.end, of_scopes[at.scope]));
        let mut offset = 1;
        for (end, line) in known.chain([(code.size, CodeLine { line: 0, ..own })]) {
            let end = end.min(code.size);
            let is_new = |last: &CodeLine| CodeLine { offset: 0, ..*last } != line;
            if offset < end && lines.last().is_some_and(is_new) {
                lines.push(CodeLine { offset, ..line });
            }
            offset = offset.max(end);
        }
    }
    CompiledCode {
        start: code.start,
        size: code.size,
        name: code.name.clone(),
        bytes: code.bytes.clone(),
        has_coarse_lines: !is_exact && !lines.is_empty(),
        lines,
        files: files.into_iter().collect(),
        inlined: calls.into_iter().collect(),
    }
}
