//! Pairs the entries of system calls with their returns. A thread is in at most one.

use profile::Labels;

use super::descriptors::Opening;
use super::ledger::{Call, Callee};
use super::{Scene, Tracer};
use crate::sample::Sample;
use crate::system_calls::{Errno, Kind, Number, SystemCall};

#[derive(Debug)]
pub(super) struct OpenSystemCall {
    /// `None` after an exec, which returns under the number that the new program has for it.
    pub number: Option<i32>,
    kind: Kind,
    /// The first two arguments, as descriptors.
    arguments: [u32; 2],
    /// `None` for a call that is seen only because it changes descriptors.
    pub call: Option<Call>,
    file: Option<Opening>,
}

impl Tracer {
    pub(super) fn enter_system_call(
        &mut self,
        (number, SystemCall { kind, is_traced }): (Number, SystemCall),
        arguments: [i64; 4],
        sample: &Sample<'_>,
        scene: &mut Scene<'_>,
    ) {
        self.abandon_system_call(sample.tid);
        let (kind, [first, second, ..]) = (kind.with(arguments), arguments);
        let entry = (Callee::System(number), None);
        let call = is_traced
            .then(|| self.begin(entry, sample, scene))
            .flatten();
        let (arguments, is_sure) = (
            [first as u32, second as u32],
            sample.time >= self.unsure_until,
        );
        let has_descriptor = call.is_some() && matches!(kind, Kind::UsesFile | Kind::Closes);
        let open = OpenSystemCall {
            number: Some(number.value),
            kind,
            arguments,
            call,
            file: (has_descriptor && is_sure)
                .then(|| self.descriptors.opening(sample.thread(), arguments[0])),
        };
        self.forget_closed(sample, &open);
        if is_sure && kind != Kind::EndsHandler {
            self.threads.entry(sample.tid).or_default().system_call = Some(open);
        } else {
            // The call does not return, or a later call's return could pass for its own.
            self.finish_system_call(open);
        }
    }

    /// A return without an entry is that of a new task, or of a call from before the recording.
    pub(super) fn leave_system_call(&mut self, number: i32, result: i64, sample: &Sample<'_>) {
        let thread = self.threads.get_mut(&sample.tid);
        let Some(mut open) = thread.and_then(|thread| thread.system_call.take()) else {
            return;
        };
        if open.number.is_some_and(|entered| entered != number) {
            return self.finish_system_call(open);
        }
        self.forget_closed(sample, &open);
        let error = Errno::in_result(result);
        let made = match open.kind {
            Kind::OpensFile if error.is_none() => Some(result as u32),
            Kind::NamesSocket => Some(open.arguments[0]),
            _ => None,
        };
        if let Some(descriptor) = made {
            self.descriptors.close(sample.time, sample.pid, descriptor);
            open.file = (open.call.is_some())
                .then(|| self.descriptors.opening(sample.thread(), descriptor));
        }
        // A file that is opened later under this number is not the one that the call meant.
        if error == Some(Errno::BAD_DESCRIPTOR) {
            open.file = None;
        }
        open.call = open.call.map(|call| Call {
            error,
            ..call.returned_at(sample.time)
        });
        self.finish_system_call(open);
    }

    /// The descriptors change at some moment during the call, so this is done before and after it.
    fn forget_closed(&mut self, &Sample { time, pid, .. }: &Sample<'_>, open: &OpenSystemCall) {
        let [first, second] = open.arguments;
        match open.kind {
            Kind::Closes => self.descriptors.close(time, pid, first),
            Kind::Replaces => self.descriptors.close(time, pid, second),
            Kind::ClosesRange => self.descriptors.close_range(time, pid, first..=second),
            _ => {}
        }
    }

    /// Counts the call that the thread `tid` is in, with no time.
    pub(super) fn abandon_system_call(&mut self, tid: u32) {
        let thread = self.threads.get_mut(&tid);
        if let Some(open) = thread.and_then(|thread| thread.system_call.take()) {
            self.finish_system_call(open);
        }
    }

    fn finish_system_call(&mut self, open: OpenSystemCall) {
        let Some(call) = open.call else { return };
        match open.file {
            Some(opening) => match opening.name() {
                Some(name) => self.ledger.add(call, Some(name.clone())),
                None => self.unnamed.push((call, opening)),
            },
            None => {
                let has_none = open.kind == Kind::OpensFile && call.error.is_some();
                let file = (open.kind.has_file() && !has_none).then(|| Labels::UNKNOWN.into());
                self.ledger.add(call, file);
            }
        }
    }
}
