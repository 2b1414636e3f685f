//! Which thread an interpreter's samples are filed under.

use std::sync::Arc;

use oprofile_decode::{InterpreterFrames, ReadScope, ThreadRead};
use profile::{LabelKey, Language, SourceFrame, SourceFunction};
use runtimes::cpython::{FrameReader, Layout};
use runtimes::{Anchor, Call, Placement};

use super::*;

const MS: u64 = 1_000_000;
const READ: ThreadId = ThreadId::new(7, 8);
const UNREAD: ThreadId = ThreadId::new(7, 9);

fn read_of_handler(time: u64) -> Arc<ThreadRead> {
    let function = Arc::new(SourceFunction {
        language: Language::Python,
        file: "app.py".into(),
        identity: Identity::Unavailable,
        name: "handler".into(),
        first_line: 1,
    });
    let interpreter = Arc::new(Placement {
        root: 0,
        code: 0..0x100,
        evaluator: 0..0x100,
        pattern: Arc::new(FrameReader::new(Layout::ALL[0], 0)),
    });
    let calls = vec![Call {
        frame: SourceFrame { function, line: 2 },
        anchor: Anchor::At(0),
    }];
    let frames = InterpreterFrames { interpreter, calls };
    Arc::new(ThreadRead::new(READ, time, frames, None))
}

/// One thread is read, and ends. Another begins `later`, and takes over that read. Each has one
/// sample. Returns the counts of each `TID NAME`, and whether they have the read's function.
fn counts_by_thread(later: u64) -> BTreeMap<(String, bool), u64> {
    let mut aggregator = Aggregator::new(Config {
        separate_thread: true,
        ..config()
    });
    let (reads, read) = (aggregator.reads(), read_of_handler(MS));
    reads.scope = ReadScope {
        roles: vec![Role::Count(EVENT)],
        cpus: vec![0],
        most_samples: 64,
    };
    reads.add_interpreter(7, true);
    feed(&mut aggregator, 1, exec(7));
    feed(&mut aggregator, 2, map(7, 0..0x100, "python"));
    for (born, thread, name) in [(MS, READ, "read"), (MS + later, UNREAD, "unread")] {
        aggregator.reads().add(born, thread.tid, read.clone(), None);
        let (parent, tid) = (ThreadId::main(7), thread.tid);
        let life = [
            Step::Change(thread, Change::Fork { parent }),
            Step::Change(thread, Change::name(name)),
            Step::Sample(Sample { tid, ..at(7, 1) }),
            exit(7, tid),
        ];
        ((born..).zip(life)).for_each(|(time, step)| feed(&mut aggregator, time, step));
    }
    aggregator.settle(u64::MAX);
    let (mut profile, mut counts) = (Profile::default(), BTreeMap::new());
    (aggregator.take_batch()).add_to(&mut profile, EVENT, &mut Nameless);
    for cell in profile.cells() {
        let name = profile.labels(cell.stamp.labels).get(LabelKey::Thread);
        let thread = format!("{} {}", cell.sample.context.tid.unwrap(), name.unwrap());
        let has_function = profile.stacks.frames(cell.sample.stack).count() > 1;
        *counts.entry((thread, has_function)).or_default() += cell.sample.count;
    }
    counts
}

#[test]
fn a_function_is_filed_only_under_the_thread_that_ran_it() {
    let count = |thread: &str, has_function, count| ((thread.to_owned(), has_function), count);
    assert_eq!(counts_by_thread(MS), [count("8 read", true, 2)].into());
    let apart = [count("8 read", true, 1), count("9 unread", false, 1)];
    assert_eq!(counts_by_thread(2000 * MS), apart.into());
}
