//! Adding one profile to another: checkpoints, `--append`, lists of sessions, fleets.

use crate::{CallArc, Context, Frame, Profile, Run, StackCount, StackId, StackTree};

impl Profile {
    /// Adds all of `other`. Events, images and runs that both have become one.
    pub fn merge(&mut self, other: &Profile) {
        self.merge_innermost(other, usize::MAX);
    }

    /// Like [`merge`](Self::merge), but each stack keeps only its innermost `depth` frames.
    pub fn merge_innermost(&mut self, other: &Profile, depth: usize) {
        let images: Vec<_> = other.images().map(|(_, i)| self.copy_image(i)).collect();
        let image = |id: crate::ImageId| images[id.0 as usize];
        self.add_mapped(
            other,
            depth,
            |_, frame| Frame {
                image: image(frame.image),
                ..frame
            },
            |_, context, _| {
                Some(Context {
                    app: image(context.app),
                    ..context
                })
            },
        );
    }

    /// Adds `other`, whose images the two functions must add. `map_frame` translates a frame of
    /// `other`. `file` translates the context of a sample, given its leaf, or of an arc, given its
    /// caller, and returns `None` to leave the sample or the arc out.
    ///
    /// [`rewritten`](Self::rewritten) is easier to use.
    pub fn merge_with(
        &mut self,
        other: &Profile,
        map_frame: impl FnMut(&mut Profile, Frame) -> Frame,
        file: impl FnMut(&mut Profile, Context, Frame) -> Option<Context>,
    ) {
        self.add_mapped(other, usize::MAX, map_frame, file);
    }

    /// Like [`merge_with`](Self::merge_with), but each stack keeps only its innermost `depth` frames.
    pub(crate) fn add_mapped(
        &mut self,
        other: &Profile,
        depth: usize,
        mut map_frame: impl FnMut(&mut Profile, Frame) -> Frame,
        mut file: impl FnMut(&mut Profile, Context, Frame) -> Option<Context>,
    ) {
        let events: Vec<_> = other
            .events()
            .map(|(_, e)| self.add_event(e.clone()))
            .collect();
        let mut file = |this: &mut Profile, context, frame| {
            let context: Context = file(this, context, frame)?;
            Some(Context {
                event: events[context.event.0 as usize],
                ..context
            })
        };

        let mut stacks = vec![None; other.stacks.id_count()];
        for empty in [StackId::ROOT, StackId::CUT] {
            stacks[empty.index()] = Some(empty);
        }
        let too_deep = deeper_than(depth, &other.stacks);
        let (mut missing, mut kept) = (Vec::new(), Vec::new());
        self.add_counts(other, |this, sample| {
            let context = file(this, sample.context, sample.leaf)?;
            if too_deep.get(sample.stack.index()) == Some(&true) {
                kept.extend(other.stacks.frames(sample.stack).take(depth));
                let ours = kept.drain(..).rfold(StackId::CUT, |callers, frame| {
                    let frame = map_frame(this, frame);
                    this.stacks.push(callers, frame)
                });
                return Some((context, ours));
            }
            let mut theirs = sample.stack;
            let mut ours = loop {
                if let Some(known) = stacks[theirs.index()] {
                    break known;
                }
                let (callers, frame) = other.stacks.split(theirs).expect("empty stacks are known");
                missing.push((theirs, frame));
                theirs = callers;
            };
            while let Some((theirs, frame)) = missing.pop() {
                let frame = map_frame(this, frame);
                ours = this.stacks.push(ours, frame);
                stacks[theirs.index()] = Some(ours);
            }
            Some((context, ours))
        });

        for (arc, count) in other.loose_arcs() {
            let Some(context) = file(self, arc.context, arc.caller) else {
                continue;
            };
            let (caller, callee) = (map_frame(self, arc.caller), map_frame(self, arc.callee));
            self.add_loose_arc(
                CallArc {
                    context,
                    caller,
                    callee,
                },
                count,
            );
        }
        self.add_books(other);
        other.runs.iter().for_each(|run| self.add_run(run));
    }

    /// Adds the counts of `other` with their slices and labels, and nothing else. `map_sample`
    /// returns the context and the stack here for a sample, or `None` to leave it out.
    ///
    /// It is the one way in which counts get from one profile to another.
    #[inline]
    pub fn add_counts(
        &mut self,
        other: &Profile,
        mut map_sample: impl FnMut(&mut Profile, StackCount) -> Option<(Context, StackId)>,
    ) {
        let has_cells = !other.cells.list.is_empty();
        let mut entries = Vec::new();
        for (context, stack, count) in other.counts.iter() {
            let mapped = (other.sample(context, stack, count)).and_then(|s| map_sample(self, s));
            let entry = mapped.map(|(context, stack)| self.counts.add(context, stack, count));
            entries.extend(has_cells.then_some(entry));
        }
        (self.cells).add_all(&other.cells, |cell| {
            Some((entries[cell.entry as usize]?, cell.count))
        });
    }

    /// Adds the events and the books of `other`, and nothing else.
    pub fn add_books(&mut self, other: &Profile) {
        let events: Vec<_> = other
            .events()
            .map(|(_, e)| self.add_event(e.clone()))
            .collect();
        self.books.add(&other.books, &events);
    }

    /// Adds `run`, or a later or an earlier state of a run that is known.
    pub fn add_run(&mut self, run: &Run) {
        self.runs.add(run);
    }
}

/// For each stack id, whether it has more than `depth` frames. Empty if none can have.
fn deeper_than(depth: usize, stacks: &StackTree) -> Vec<bool> {
    if depth >= stacks.id_count() {
        return Vec::new();
    }
    let mut depths = vec![0_u32; stacks.id_count()];
    for (stack, callers, _) in stacks.iter() {
        depths[stack.index()] = depths[callers.index()] + 1;
    }
    Vec::from_iter(depths.iter().map(|&frames| frames as usize > depth))
}

#[cfg(test)]
pub(crate) mod tests {
    use crate::*;

    /// A profile of one program, from stacks of offsets given outermost first.
    pub fn profile(build_id: u8, stacks: &[(&[u64], u64)]) -> Profile {
        let mut profile = Profile::default();
        let event = profile.add_event(Event::default());
        let identity = Identity::BuildId(vec![build_id]);
        let image = profile.add_image(Image::new("/bin/a", ImageKind::File, identity));
        for &(offsets, count) in stacks {
            let stack = offsets.iter().fold(StackId::ROOT, |callers, &offset| {
                profile.stacks.push(
                    callers,
                    Frame {
                        image,
                        offset: Offset(offset),
                    },
                )
            });
            profile.add_samples(Context::new(event, image), stack, count);
        }
        profile
    }

    #[test]
    fn equal_stacks_add_up_only_in_the_same_build() {
        let mut sum = profile(1, &[(&[1, 2], 3)]);
        sum.merge(&profile(1, &[(&[1, 3], 1), (&[1, 2], 4)]));
        sum.merge(&profile(2, &[(&[1, 2], 5)]));
        let counts: Vec<_> = sum.samples().map(|s| (s.leaf.image.0, s.count)).collect();
        assert_eq!(counts, [(0, 7), (0, 1), (1, 5)]);
    }

    #[test]
    fn an_arc_counts_once_for_each_pair_of_frames() {
        let profile = profile(1, &[(&[1, 2, 2, 2, 3], 10), (&[1, 2], 1), (&[9], 5)]);
        let mut arcs: Vec<_> = profile
            .arcs()
            .map(|(arc, n)| (arc.caller.offset.0, arc.callee.offset.0, n))
            .collect();
        arcs.sort_unstable();
        assert_eq!(arcs, [(1, 2, 11), (2, 2, 20), (2, 3, 10)]);
    }

    #[test]
    fn the_latest_state_of_a_run_wins() {
        let at = |ended, finished| {
            let mut profile = Profile::default();
            profile.runs.push(Run {
                ended,
                finished,
                ..Run::default()
            });
            profile
        };
        let mut sum = at(1, false);
        sum.merge(&at(2, true));
        sum.merge(&at(1, false));
        assert_eq!(sum.runs, at(2, true).runs);
    }
}
