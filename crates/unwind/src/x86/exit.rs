//! Follows the code from an instruction to where its function ends.

use std::collections::VecDeque;

use foldhash::{HashSet, HashSetExt};

use super::decode::{Decoded, Effect, decode};
use super::hotspot;
use super::pages::Pages;
use crate::rule::FixedFrame;
use crate::task::Link;

const PUSH_RBP: u8 = 0x55;

/// How a function ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Returns(FixedFrame),
    /// The function ends by its frame pointer, which is therefore its own.
    Chained,
    /// The code is HotSpot's interpreter.
    Interpreted,
    /// The function jumps to a pointer, which is a tail call or a mere `switch`.
    Jumps(FixedFrame),
    /// The function sets the stack pointer in a way that cannot be followed.
    Lost,
    /// The code goes on beyond the search, and pops this many bytes on the way.
    Unseen(u32),
}

pub(super) struct Search {
    /// The most instructions that are followed.
    pub instructions: usize,
    /// Whether a path goes on after a call.
    pub passes_calls: bool,
}

#[derive(Clone, Copy)]
struct Call {
    return_address: u64,
    rise: i64,
}

/// One way through the code, as far as it has been followed.
#[derive(Clone, Copy, Default)]
struct Path {
    pc: u64,
    /// How far the stack pointer has risen.
    rise: i64,
    /// `rise` means nothing any more, but the path may still end by the frame pointer.
    has_lost_stack: bool,
    /// The call on this path at which the stack pointer was highest.
    highest_call: Option<Call>,
    /// Where the frame pointer was popped from, if that value was on the stack from the start.
    pointer_at: Option<u32>,
    /// The frame pointer was pushed on the way, so popping it changes nothing.
    has_pushed_pointer: bool,
}

impl Path {
    /// The bytes that the path has popped, unless it has undone the frame itself.
    fn popped(&self) -> u32 {
        let rise = u32::try_from(self.rise).ok();
        rise.filter(|_| self.pointer_at.is_none()).unwrap_or(0)
    }

    /// The frame, if the return address lies this far above the stack pointer at the path's end.
    fn frame(&self, above: i64) -> Option<FixedFrame> {
        let return_at = u32::try_from(self.rise + above).ok()?;
        // A function has a frame at each call. If this one had none, the call never returned, and
        // the path has run on into the next function.
        let has_left = self.highest_call.is_some_and(|call| {
            self.rise + above <= call.rise && self.pc != call.return_address.wrapping_add(1)
        });
        (!self.has_lost_stack && !has_left).then_some(FixedFrame {
            return_at,
            pointer_at: self.pointer_at,
            keeps_chain: return_at >= 8 && self.pointer_at == Some(return_at - 8),
            ..FixedFrame::default()
        })
    }
}

impl Search {
    /// A call may never return, so the paths with the fewest calls are tried first.
    pub fn exit_from(&self, code: &mut Pages<'_>, Link { pc, is_caller }: Link) -> Exit {
        let mut paths = VecDeque::from([Path {
            pc,
            highest_call: is_caller.then_some(Call {
                return_address: pc,
                rise: 0,
            }),
            ..Path::default()
        }]);
        let mut seen = HashSet::with_capacity(256);
        let (mut best_guess, mut popped) = (None, 0);
        while let Some(mut path) = paths.pop_front() {
            if seen.len() == self.instructions {
                popped = popped.max(path.popped());
                continue;
            }
            let Some(bytes) = code
                .bytes::<16>(path.pc)
                .filter(|_| seen.insert((path.pc, path.has_lost_stack)))
            else {
                continue;
            };
            if hotspot::is_interpreter(&bytes) {
                return Exit::Interpreted;
            }
            if hotspot::leaves_for_handler(&bytes) {
                path.pointer_at = u32::try_from(path.rise).ok();
                return path.frame(8).map_or(Exit::Lost, Exit::Returns);
            }
            let Some(Decoded { len, effect }) = decode(&bytes) else {
                continue;
            };
            let follows_push =
                effect == Effect::Links && code.bytes(path.pc.wrapping_sub(1)) == Some([PUSH_RBP]);
            path.pc = path.pc.wrapping_add(len);
            let end = match effect {
                Effect::Returns => path.frame(0),
                Effect::None if hotspot::is_entry(&bytes) => path.frame(0),
                _ if hotspot::begins_adapting(&bytes) => path.frame(0),
                Effect::Links if follows_push => path.frame(8),
                _ => None,
            };
            if let Some(frame) = end {
                return Exit::Returns(frame);
            }
            match effect {
                Effect::None => {}
                Effect::Moves(distance) => path.rise += distance,
                Effect::PushesFramePointer => {
                    path.rise -= 8;
                    path.has_pushed_pointer = true;
                }
                Effect::PopsFramePointer if path.has_lost_stack => continue,
                Effect::PopsFramePointer => {
                    if !path.has_pushed_pointer {
                        path.pointer_at = u32::try_from(path.rise).ok();
                    }
                    path.rise += 8;
                }
                Effect::Jumps(distance) => path.pc = path.pc.wrapping_add_signed(distance),
                Effect::MayJump(distance) => paths.push_front(Path {
                    pc: path.pc.wrapping_add_signed(distance),
                    ..path
                }),
                Effect::Unlinks if path.pointer_at.is_none() => return Exit::Chained,
                Effect::Calls => {
                    popped = popped.max(path.popped());
                    if path.highest_call.is_none_or(|call| call.rise <= path.rise) {
                        path.highest_call = Some(Call {
                            return_address: path.pc,
                            rise: path.rise,
                        });
                    }
                    paths.extend(self.passes_calls.then_some(path));
                    continue;
                }
                Effect::JumpsToPointer => {
                    if !matches!(best_guess, Some(Exit::Jumps(_))) {
                        best_guess = path.frame(0).map(Exit::Jumps).or(best_guess);
                    }
                    continue;
                }
                Effect::Links | Effect::Unlinks | Effect::LosesStack => {
                    best_guess.get_or_insert(Exit::Lost);
                    if effect != Effect::LosesStack {
                        continue;
                    }
                    path.has_lost_stack = true;
                }
                Effect::Returns | Effect::Stops => continue,
            }
            paths.push_front(path);
        }
        best_guess.unwrap_or(Exit::Unseen(popped))
    }
}
