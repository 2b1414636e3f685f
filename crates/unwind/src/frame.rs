//! One frame's registers, and the step to its caller's.

mod chain;
mod hotspot;

use gimli::{
    CfaRule, Evaluation, EvaluationResult, Location, RegisterRule, UnwindExpression, Value,
};

use crate::arch::{Arch, Chain, PC, SLOTS};
use crate::rule::Rule;
use crate::table::{Bytes, CallFrameTable};
use crate::task::UserState;

/// Real expressions take a dozen steps; a crafted one may loop.
const EXPRESSION_STEPS: u32 = 256;

/// No ABI lets a function keep anything further below its stack pointer.
const RED_ZONE: u64 = 512;

/// How a frame was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reached {
    /// The sample or a signal interrupted the frame, at any instruction. Other frames are at a call.
    Interrupt,
    /// The callee's call-frame information led to the frame.
    Rule,
    /// The chain of frame pointers or the callee's machine code led to the frame.
    Chain,
}

/// A register's value in the caller, if that can be told.
#[derive(Debug)]
pub(super) struct RestoredRegister {
    slot: u8,
    value: Option<u64>,
}

pub(super) struct Frame<'a> {
    arch: &'a Arch,
    values: [u64; SLOTS],
    /// A bit for each slot that holds a value.
    known: u64,
    stack: &'a [u8],
    stack_start: u64,
    /// The frame pointer from which the kernel followed its chain.
    first_pointer: Option<u64>,
    /// The stack pointer, if the callee was HotSpot's interpreter, which moves it further down.
    sp_before_interpreter: Option<u64>,
    pub reached: Reached,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn innermost(arch: &'a Arch, state: &UserState<'a>) -> Option<Self> {
        let mut frame = Self {
            arch,
            values: [0; SLOTS],
            known: 0,
            stack: state.stack,
            stack_start: 0,
            first_pointer: None,
            sp_before_interpreter: None,
            reached: Reached::Interrupt,
        };
        let word_mask = u64::MAX >> (64 - 8 * arch.word);
        let mut set = |(slot, value): (u8, &u64)| frame.set(slot, Some(value & word_mask));
        if state.is_of_blocked_thread() {
            [arch.sp, PC]
                .into_iter()
                .zip(state.registers)
                .for_each(&mut set);
        } else {
            let slots = arch.sampled.iter().map(|&(_bit, slot)| slot);
            slots.zip(state.registers).for_each(&mut set);
        }
        Some(Self {
            stack_start: frame.sp()?,
            first_pointer: frame.pointer(),
            ..frame
        })
    }

    #[inline]
    fn get(&self, slot: u8) -> Option<u64> {
        (self.known >> slot & 1 == 1).then(|| self.values[usize::from(slot)])
    }

    #[inline]
    fn set(&mut self, slot: u8, value: Option<u64>) {
        self.values[usize::from(slot)] = value.unwrap_or(0);
        self.known = self.known & !(1 << slot) | u64::from(value.is_some()) << slot;
    }

    #[inline]
    pub fn pc(&self) -> Option<u64> {
        Some(self.get(PC)? & self.arch.address_mask)
    }

    #[inline]
    pub fn sp(&self) -> Option<u64> {
        self.get(self.arch.sp)
    }

    pub fn has_back_chain(&self) -> bool {
        matches!(self.arch.chain, Chain::Back(_))
    }

    pub fn set_pointer(&mut self, pointer: u64) {
        if let Chain::FramePointer(slot) = self.arch.chain {
            self.set(slot, Some(pointer));
        }
    }

    /// The return address in the frame record at `pointer`.
    pub fn return_address_above(&self, pointer: u64) -> Option<u64> {
        self.load(pointer.checked_add(self.arch.word)?, self.arch.word)
    }

    #[inline]
    pub fn pointer(&self) -> Option<u64> {
        match self.arch.chain {
            Chain::FramePointer(slot) | Chain::FrameRecord(slot) => self.get(slot),
            Chain::Back(_) | Chain::OptionalBack(_) => None,
        }
    }

    #[inline]
    fn load(&self, address: u64, size: u64) -> Option<u64> {
        let bytes = self
            .stack
            .get(usize::try_from(address.checked_sub(self.stack_start)?).ok()?..)?;
        match size {
            4 => Some(u32::from_ne_bytes(*bytes.first_chunk()?).into()),
            8 => Some(u64::from_ne_bytes(*bytes.first_chunk()?)),
            _ => None,
        }
    }

    /// The caller's value of the register in `slot`, which a rule says is saved at `address`.
    #[inline]
    fn saved_at(&self, address: u64, slot: u8) -> Option<u64> {
        // In an epilogue the rule still names the address that was just popped.
        let is_popped = || matches!(self.stack_start.checked_sub(address), Some(1..=RED_ZONE));
        (self.load(address, self.arch.word)).or_else(|| self.get(slot).filter(|_| is_popped()))
    }

    /// Becomes the caller's frame, and returns its program counter. `restored` is working space.
    #[inline]
    pub fn step_by_rule(
        &mut self,
        rule: &Rule,
        table: &CallFrameTable,
        restored: &mut Vec<RestoredRegister>,
    ) -> Option<u64> {
        let evaluate = |at: UnwindExpression<usize>, cfa| {
            self.evaluate(table.expression(rule, at)?, rule, cfa)
        };
        let cfa = match rule.cfa {
            CfaRule::RegisterAndOffset { register, offset } => {
                let base = self.arch.slot(register)?;
                match (self.arch.chain, self.reached, base == self.arch.sp) {
                    (Chain::FrameRecord(pointer), Reached::Chain, true) => {
                        self.cfa_by_frame_record(pointer, rule)?
                    }
                    // A callee may have saved the register below its stack, which is not copied.
                    (Chain::Back(_), Reached::Rule | Reached::Chain, false) => {
                        self.load(self.sp()?, self.arch.word)?
                    }
                    _ => self.get(base)?.wrapping_add_signed(offset),
                }
            }
            CfaRule::Expression(at) => evaluate(at, None)?,
        };
        restored.clear();
        for &(slot, ref saved) in &rule.saved.others {
            let load = |address| self.saved_at(address, slot);
            let value = match *saved {
                RegisterRule::SameValue => self.get(slot),
                RegisterRule::Offset(offset) => load(cfa.wrapping_add_signed(offset)),
                RegisterRule::ValOffset(offset) => Some(cfa.wrapping_add_signed(offset)),
                RegisterRule::Register(other) => {
                    self.arch.slot(other).and_then(|slot| self.get(slot))
                }
                RegisterRule::Expression(at) => evaluate(at, Some(cfa)).and_then(load),
                RegisterRule::ValExpression(at) => evaluate(at, Some(cfa)),
                _ => None,
            };
            restored.push(RestoredRegister { slot, value });
        }
        self.sp_before_interpreter = None;
        self.reached = if rule.is_signal_frame {
            Reached::Interrupt
        } else {
            Reached::Rule
        };
        let mut sp = Some(cfa.wrapping_sub(self.arch.cfa_above_sp));
        for &(slot, offset) in rule.saved.nearby() {
            let value = self.saved_at(cfa.wrapping_add_signed(offset.into()), slot);
            match slot == self.arch.sp {
                true => sp = value,
                false => self.set(slot, value),
            }
        }
        self.set(self.arch.sp, sp);
        for &RestoredRegister { slot, value } in restored.iter() {
            self.set(slot, value);
        }
        self.set(PC, self.get(rule.return_address));
        if !rule.is_signal_frame && rule.return_address != PC {
            // The call overwrote the link register, so the caller must have saved its own.
            self.set(rule.return_address, None);
        }
        self.pc()
    }

    /// Finds the canonical frame address from the frame pointer, which points to where `rule` says
    /// that the caller's frame pointer is saved.
    fn cfa_by_frame_record(&self, pointer: u8, rule: &Rule) -> Option<u64> {
        match rule.saved.of(pointer)? {
            RegisterRule::Offset(offset) => self.get(pointer)?.checked_sub_signed(offset),
            _ => None,
        }
    }

    fn evaluate(&self, code: Bytes<'_>, rule: &Rule, cfa: Option<u64>) -> Option<u64> {
        let mut evaluation = Evaluation::<_, Inline>::new_in(code, rule.encoding);
        evaluation.set_max_iterations(EXPRESSION_STEPS);
        cfa.inspect(|&cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.load(address, size.into())?))
                }
                // x86 gives the program counter the number of the return address.
                EvaluationResult::RequiresRegister { register, .. } => {
                    let slot = self.arch.slot(register)?;
                    let value = self
                        .get(slot)
                        .or(self.get(PC).filter(|_| slot == rule.return_address));
                    evaluation.resume_with_register(Value::Generic(value?))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}

/// Room to evaluate an expression without allocating.
struct Inline;

impl<'a> gimli::EvaluationStorage<Bytes<'a>> for Inline {
    type Stack = [Value; 16];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [gimli::Piece<Bytes<'a>>; 1];
}
