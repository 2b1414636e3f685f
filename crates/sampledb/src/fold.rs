//! Keeping a profile small enough to hold in memory and to read back.
//!
//! A program whose stacks never repeat makes a profile grow for as long as it runs. Past a limit,
//! stacks are folded: each keeps its innermost frames, loses the outer ones and is marked as cut.
//! No sample leaves its function, so flat reports do not change.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use foldhash::HashSet;
use profile::{MAX_STACK_DEPTH, Notice, Profile, Rewrite, StackId, StackTree};

use crate::file::{ChecksumChain, Defect, Encoding, MAX_FILE_SIZE, check_counts};

/// The numbers of frames that folding tries in turn, before it keeps only the sampled one.
const DEPTHS: [usize; 15] = [256, 192, 128, 96, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2];

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most entries of a profile: frames in its tree of stacks, plus counts.
    pub entries: usize,
    /// The most bytes in a profile file or a sample file.
    pub file_size: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            entries: 1 << 23,
            file_size: MAX_FILE_SIZE,
        }
    }
}

/// Decides when the stacks of one session are folded, and how far.
#[derive(Debug)]
pub struct StackFolder {
    pub limits: Limits,
    /// How many frames stacks keep, once they have been folded. Later samples are cut to this depth
    /// too. Otherwise all stacks that are whole would come from the last seconds.
    depth: Option<usize>,
    /// The depth that the last warning gave.
    told_depth: Option<usize>,
    /// With more entries than this, the profile is folded.
    threshold: usize,
    /// The profile has at most this many entries. Counting them takes a pass over it.
    most_entries: usize,
}

impl StackFolder {
    pub fn new(limits: Limits, start: &Profile) -> Self {
        let mut folder = Self {
            limits,
            depth: None,
            told_depth: None,
            threshold: 0,
            most_entries: 0,
        };
        folder.accept(start);
        folder
    }

    /// Sets the threshold for `profile`. One that is over the limit already may double before it
    /// is folded again.
    fn accept(&mut self, profile: &Profile) {
        self.most_entries = entries(profile);
        self.threshold = match self.most_entries > self.limits.entries {
            true => self.most_entries * 2,
            false => self.limits.entries,
        };
    }

    /// Cuts the stacks of `profile` to the depth that is in force, and marks its last run.
    pub fn cut(&mut self, profile: &mut Cow<'_, Profile>) {
        let depth = self.depth.unwrap_or(MAX_STACK_DEPTH);
        if profile.stacks.id_count() > depth && deepest(&profile.stacks) > depth {
            self.depth = Some(depth);
            *profile = Cow::Owned(profile.rewritten(&Innermost(depth)));
        }
        let kept = profile.runs.last().map(|run| run.frames_kept);
        if self.depth.is_some() && kept.is_some_and(|kept| kept != self.depth) {
            let run = profile.to_mut().runs.last_mut().expect("checked");
            run.frames_kept = self.depth;
        }
    }

    /// Whether `sum`, to which `added` has just been added, must now be [folded](Self::fold).
    pub fn is_due(&mut self, sum: &Profile, added: &Profile) -> bool {
        self.most_entries += entries(added);
        if self.most_entries > self.threshold {
            self.most_entries = entries(sum);
        }
        self.most_entries > self.threshold
    }

    /// Folds `profile` to half of its entries or of the limit, or as near to that as it can.
    /// Returns whether there were any callers to drop.
    pub fn fold(&mut self, profile: &mut Cow<'_, Profile>) -> bool {
        let target = entries(profile).min(self.limits.entries) / 2;
        let deepest = deepest(&profile.stacks);
        if deepest > 1 {
            let mut depths = DEPTHS.into_iter().filter(|&depth| depth < deepest);
            let fitting = depths.find(|&depth| fits(profile, depth, target));
            self.depth = Some(fitting.unwrap_or(1));
            self.cut(profile);
        }
        self.accept(profile);
        deepest > 1
    }

    /// The bytes of a file that readers accept, for which `profile` is folded if need be.
    pub fn encode(
        &mut self,
        profile: &mut Cow<'_, Profile>,
        encoding: Encoding,
    ) -> Result<(Vec<u8>, ChecksumChain), Defect> {
        check_counts(profile)?;
        self.cut(profile);
        self.most_entries = entries(profile);
        loop {
            let (bytes, chain) = ChecksumChain::start_as(encoding, profile);
            if bytes.len() as u64 <= self.limits.file_size {
                return Ok((bytes, chain));
            }
            drop(bytes);
            if !self.fold(profile) {
                let (what, limit) = ("bytes", self.limits.file_size);
                return Err(Defect::Limit { what, limit });
            }
        }
    }

    /// A warning, if stacks have been folded further since the last call.
    pub fn take_warning(&mut self) -> Option<Notice> {
        let is_news = std::mem::replace(&mut self.told_depth, self.depth) != self.depth;
        let depth = self.depth.filter(|_| is_news)?;
        Some(Notice::warning(format!(
            "the profile {}",
            consequence(depth)
        )))
    }
}

/// Lets `change` replace `profile`, without copying it first.
pub fn changing<T>(profile: &mut Profile, change: impl FnOnce(&mut Cow<Profile>) -> T) -> T {
    let mut owned = Cow::Owned(std::mem::take(profile));
    let outcome = change(&mut owned);
    *profile = owned.into_owned();
    outcome
}

/// What a reader must be told if stacks of `profile` were folded, to follow "the profile".
pub fn notice(profile: &Profile) -> Option<String> {
    profile
        .runs
        .iter()
        .filter_map(|run| run.frames_kept)
        .min()
        .map(consequence)
}

fn consequence(depth: usize) -> String {
    format!(
        "outgrew its size limit, so stacks were folded to a depth of {depth}; every sample keeps \
         its function, but outer callers are missing"
    )
}

struct Innermost(usize);

impl Rewrite for Innermost {
    fn depth(&self) -> NonZeroUsize {
        NonZeroUsize::new(self.0).unwrap_or(NonZeroUsize::MIN)
    }
}

fn entries(profile: &Profile) -> usize {
    profile.stacks.iter().len() + profile.samples().count()
}

/// The number of frames in the deepest stack.
fn deepest(stacks: &StackTree) -> usize {
    let mut depths = vec![0_u32; stacks.id_count()];
    for (stack, callers, _) in stacks.iter() {
        depths[stack.index()] = depths[callers.index()] + 1;
    }
    depths.into_iter().max().unwrap_or(0) as usize
}

/// Whether `profile` would have at most `target` entries when cut to `depth`. Cut stacks no longer
/// share their outer frames and can take far more room than before, so this gives up early.
fn fits(profile: &Profile, depth: usize, target: usize) -> bool {
    let (mut stacks, mut counts) = (StackTree::default(), HashSet::default());
    let mut frames = Vec::new();
    profile.samples().all(|sample| {
        let mut outer = sample.stack;
        while frames.len() < depth
            && let Some((callers, frame)) = profile.stacks.split(outer)
        {
            frames.push(frame);
            outer = callers;
        }
        let base = if outer.is_empty() {
            outer
        } else {
            StackId::CUT
        };
        let stack = (frames.drain(..)).rfold(base, |callers, frame| stacks.push(callers, frame));
        counts.insert((sample.context, stack));
        stacks.iter().len() + counts.len() <= target
    })
}

#[cfg(test)]
mod tests;
