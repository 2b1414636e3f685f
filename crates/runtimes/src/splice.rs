//! Puts a language's calls among the native frames of the same stack.

use crate::{Anchor, Call};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeKind {
    /// The function that runs bytecode. Parts that the compiler moved out of it are not known as such.
    Evaluator,
    /// Other code of the interpreter's file.
    Interpreter,
    Foreign,
}

#[derive(Clone, Copy, Debug)]
pub struct NativeFrame<'a> {
    pub kind: NativeKind,
    /// The address at which the frame's part of the stack ends, and its caller's begins.
    pub end: u64,
    /// As much of that part as was copied.
    pub bytes: &'a [u8],
}

/// For each of the `calls`, the position of the native frame that runs it. Both lists begin with the
/// innermost frame, and `is_whole` says that neither lacks its outer ones. Calls that lie beyond the
/// native frames get the last position.
///
/// Returns `None` if a call could end up on the wrong side of a foreign frame.
pub fn runners(calls: &[Call], frames: &[NativeFrame<'_>], is_whole: bool) -> Option<Vec<usize>> {
    let last = frames.len().checked_sub(1)?;
    let by_address = |call: &Call| {
        let Anchor::At(address) = call.anchor else {
            return None;
        };
        match frames.partition_point(|frame| frame.end <= address) {
            beyond if beyond > last => Some(last),
            position => (frames[position].kind != NativeKind::Foreign).then_some(position),
        }
    };
    let positions = match calls.first()?.anchor {
        Anchor::At(_) => calls.iter().map(by_address).collect(),
        Anchor::Holding(_) => by_evaluators(calls, frames, is_whole),
    };
    positions.filter(|positions| positions.is_sorted())
}

/// Each call has a frame of the evaluator to itself. The innermost of those frames may have no call
/// yet, or none any more.
fn by_evaluators(calls: &[Call], frames: &[NativeFrame<'_>], is_whole: bool) -> Option<Vec<usize>> {
    let is = |kind| move |&position: &usize| frames[position].kind == kind;
    let evaluators = Vec::from_iter((0..frames.len()).filter(is(NativeKind::Evaluator)));
    let last = frames.len() - 1;
    let beyond = match is_whole {
        true => *evaluators.last()?,
        false => last,
    };
    let assign = |evaluators: &[usize]| {
        let positions = evaluators.iter().copied().chain(std::iter::repeat(beyond));
        Vec::from_iter(positions.take(calls.len()))
    };
    let first = evaluators.first().copied().unwrap_or(last);
    if !(first..=beyond).any(|position| is(NativeKind::Foreign)(&position)) {
        return Some(assign(&evaluators));
    }
    if is_whole {
        let spare = evaluators.len().checked_sub(calls.len())?;
        return (spare <= 1).then(|| assign(&evaluators[spare..]));
    }
    let holds = |(&position, call): (&usize, &Call)| {
        let words = frames[position].bytes.as_chunks().0.iter();
        let mut words = words.copied().map(u64::from_ne_bytes);
        // The last frame may have been copied only in part.
        position == last
            || matches!(call.anchor, Anchor::Holding(own) if words.any(|word| own.contains(&word)))
    };
    let mut choices = (0..2).filter_map(|spare| evaluators.get(spare..));
    let fits = |own: &&[usize]| !own.is_empty() && own.iter().zip(calls).all(holds);
    choices.find(fits).map(assign)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use profile::{Identity, Language, SourceFrame, SourceFunction};

    use super::*;

    /// Each letter is a frame of 16 bytes, and a digit an evaluator's frame that holds that number.
    fn positions(frames: &str, anchors: &[Anchor], is_whole: bool) -> Option<Vec<usize>> {
        let function = Arc::new(SourceFunction {
            language: Language::Python,
            file: "a.py".into(),
            identity: Identity::Unavailable,
            name: "f".into(),
            first_line: 1,
        });
        let frame = SourceFrame { function, line: 1 };
        let call = |&anchor| Call {
            frame: frame.clone(),
            anchor,
        };
        let word = |letter: char| u64::from(letter.to_digit(10).unwrap_or(0)).to_ne_bytes();
        let words = Vec::from_iter(frames.chars().map(word));
        let frames = (frames.chars().zip(&words).zip(1..)).map(|((letter, bytes), number)| {
            let kind = match letter {
                'f' => NativeKind::Foreign,
                'i' => NativeKind::Interpreter,
                _ => NativeKind::Evaluator,
            };
            NativeFrame {
                kind,
                end: 16 * number,
                bytes,
            }
        });
        let calls = Vec::from_iter(anchors.iter().map(call));
        runners(&calls, &Vec::from_iter(frames), is_whole)
    }

    #[test]
    fn an_address_names_its_frame_but_never_a_foreign_one() {
        let at = [20, 20, 50, 900].map(Anchor::At);
        assert_eq!(positions("f0fif", &at, false), Some(vec![1, 1, 3, 4]));
        assert_eq!(positions("ff0if", &at, false), None);
        assert_eq!(positions("i0iii", &[50, 20].map(Anchor::At), true), None);
    }

    #[test]
    fn an_evaluator_that_has_no_call_yet_does_not_take_its_callers() {
        let calls = [1, 2].map(|number| Anchor::Holding([number; 2]));
        for is_whole in [true, false] {
            assert_eq!(positions("i1if2if", &calls, is_whole), Some(vec![1, 4]));
            assert_eq!(positions("0f1i2if", &calls, is_whole), Some(vec![2, 4]));
        }
        // The frame of the first call is in a part that was moved out of the evaluator.
        assert_eq!(positions("iif2if", &calls, false), None);
        assert_eq!(positions("i1f3if", &calls, false), None);
    }
}
