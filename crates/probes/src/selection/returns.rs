//! The instructions by which a call can return. After a tail call they are another function's, so
//! that the time of a call does not depend on whether the compiler made a call or a jump.

use std::collections::HashSet;
use std::rc::Rc;

use profile::{Function, Offset};
use symbols::CodeKind;

use crate::image::{OpenImage, OpenImages};
use crate::scope::Scope;

/// Tail calls are followed into this many functions, each of which then traps for all its callers.
const MOST_FOLLOWED: usize = 32;

pub(super) struct Return {
    pub image: Rc<OpenImage>,
    pub offset: u64,
    pub is_go: bool,
}

pub(super) struct Exits {
    pub returns: Vec<Return>,
    /// Whether every direct jump could be followed.
    pub are_all: bool,
}

/// The error says why no call of `function` can be timed.
pub(super) fn of(
    image: &Rc<OpenImage>,
    function: &Function,
    scope: &Scope,
    images: &mut OpenImages,
) -> Result<Exits, &'static str> {
    image.body(function).returns?;
    let (mut returns, mut are_all) = (Vec::new(), true);
    let mut seen = HashSet::from([(image.id, function.start)]);
    let mut waiting = vec![(image.clone(), function.clone())];
    while let Some((image, function)) = waiting.pop() {
        let (body, is_go) = (image.body(&function), image.is_go(&function));
        let Ok(offsets) = body.returns else {
            are_all = false;
            continue;
        };
        returns.extend(offsets.into_iter().map(|offset| Return {
            image: image.clone(),
            offset,
            is_go,
        }));
        for target in body.continues_at {
            match destination(&image, Offset(target), scope, images) {
                Some((image, next)) if seen.contains(&(image.id, next.start)) => {}
                Some((image, next)) if seen.len() <= MOST_FOLLOWED => {
                    seen.insert((image.id, next.start));
                    waiting.push((image, next));
                }
                _ => are_all = false,
            }
        }
    }
    match returns.is_empty() {
        true => Err("it never returns, or only by a jump to code that is not known"),
        false => Ok(Exits { returns, are_all }),
    }
}

/// The function that a jump to `target` leads to. If the loader binds a stub to another function
/// than this one, the calls only lack their times.
fn destination(
    image: &Rc<OpenImage>,
    target: Offset,
    scope: &Scope,
    images: &mut OpenImages,
) -> Option<(Rc<OpenImage>, Function)> {
    let found = image.functions().at(target)?;
    if image.functions().kind_at(target) == Some(CodeKind::Function) {
        return Some((image.clone(), found));
    }
    let wanted = found.name.strip_suffix("@plt")?;
    let candidates = scope.loaded().filter_map(|at| images.open(at));
    let (image, start, kind) = candidates.chain([image.clone()]).find_map(|image| {
        let is_wanted = |(name, ..): &(String, _, _)| name.split("@@").next() == Some(wanted);
        let (_, start, kind) = image.functions().names().find(is_wanted)?;
        Some((image, start, kind))
    })?;
    let function = image.functions().at(start)?;
    (kind == CodeKind::Function).then_some((image, function))
}
