//! One frame's registers, and the step to its caller's.

use gimli::{
    CfaRule, Evaluation, EvaluationResult, Location, RegisterRule, UnwindExpression, Value,
};

use super::arch::{Arch, Chain, PC, SLOTS};
use super::table::{Bytes, CallFrameTable, Rule};
use crate::UserState;

/// Real expressions take a dozen steps; a crafted one may loop.
const EXPRESSION_STEPS: u32 = 256;

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    arch: &'a Arch,
    values: [u64; SLOTS],
    /// A bit for each slot that holds a value.
    known: u64,
    stack: &'a [u8],
    stack_start: u64,
}

impl<'a> Frame<'a> {
    pub fn innermost(arch: &'a Arch, state: &UserState<'a>) -> Option<Self> {
        let mut frame = Self {
            arch,
            values: [0; SLOTS],
            known: 0,
            stack: state.stack,
            stack_start: 0,
        };
        let word_mask = u64::MAX >> (64 - 8 * arch.word);
        for (&(_, slot), &value) in arch.sampled.iter().zip(state.registers) {
            frame.set(slot, Some(value & word_mask));
        }
        Some(Self {
            stack_start: frame.sp()?,
            ..frame
        })
    }

    fn get(&self, slot: u8) -> Option<u64> {
        (self.known >> slot & 1 == 1).then(|| self.values[usize::from(slot)])
    }

    fn set(&mut self, slot: u8, value: Option<u64>) {
        self.values[usize::from(slot)] = value.unwrap_or(0);
        self.known = self.known & !(1 << slot) | u64::from(value.is_some()) << slot;
    }

    pub fn pc(&self) -> Option<u64> {
        Some(self.get(PC)? & self.arch.address_mask)
    }

    pub fn sp(&self) -> Option<u64> {
        self.get(self.arch.sp)
    }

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

    pub fn caller_by_rule(&self, rule: &Rule, table: &CallFrameTable) -> Option<Self> {
        let evaluate = |at: UnwindExpression<usize>, cfa| {
            self.evaluate(table.expression(rule, at)?, rule, cfa)
        };
        let cfa = match rule.cfa {
            CfaRule::RegisterAndOffset { register, offset } => self
                .get(self.arch.slot(register)?)?
                .wrapping_add_signed(offset),
            CfaRule::Expression(at) => evaluate(at, None)?,
        };
        let mut caller = *self;
        caller.set(self.arch.sp, Some(cfa.wrapping_sub(self.arch.cfa_above_sp)));
        for &(slot, ref saved) in &rule.saved {
            let load = |address| match address < self.stack_start {
                // In an epilogue the rule still names the place that was just popped.
                true => self.get(slot),
                false => self.load(address, self.arch.word),
            };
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
            caller.set(slot, value);
        }
        caller.set(PC, caller.get(rule.return_address));
        if !rule.is_signal_frame && rule.return_address != PC {
            // The call overwrote the link register, so the caller must have saved its own.
            caller.set(rule.return_address, None);
        }
        Some(caller)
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

    /// The caller's program counter is 0 at the end of the chain.
    pub fn caller_by_chain(&self) -> Option<Self> {
        let word = self.arch.word;
        let mut caller = Self { known: 0, ..*self };
        let (sp, pc) = match self.arch.chain {
            Chain::FramePointer(slot) => {
                let record = self.get(slot).filter(|&record| Some(record) >= self.sp())?;
                caller.set(slot, self.load(record, word));
                (
                    record.checked_add(2 * word)?,
                    self.load(record + word, word)?,
                )
            }
            Chain::Back(return_address) => match self.load(self.sp()?, word)? {
                0 => (0, 0),
                sp => (sp, self.load(sp.checked_add(return_address)?, word)?),
            },
        };
        caller.set(self.arch.sp, Some(sp));
        caller.set(PC, Some(pc));
        Some(caller)
    }
}

/// Room to evaluate an expression without allocating.
struct Inline;

impl<'a> gimli::EvaluationStorage<Bytes<'a>> for Inline {
    type Stack = [Value; 16];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [gimli::Piece<Bytes<'a>>; 1];
}
