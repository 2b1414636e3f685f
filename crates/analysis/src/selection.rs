//! The samples that a report is about, each with its column and its application.

use std::path::PathBuf;

use profile::{CallArc, Context, Frame, ImageId, Profile, Sample, StackId};
use symbols::Locator;

use crate::names::Names;
use crate::{
    Columns, Filter, HashSet, IndexMap, IndexSet, Merge, NameId, NamedImage, Narrowed,
    Specification,
};

/// The flags that, beside a specification, decide what is selected.
#[derive(Clone, Copy, Debug, Default)]
pub struct SelectionOptions {
    pub merge: Merge,
    pub exclude_dependent: bool,
    /// Also selects call arcs. An arc is selected by its caller's image, wherever its sample fell.
    pub arcs: bool,
    /// Also selects call arcs, but only from a profile that has arcs in place of stacks.
    pub loose_arcs: bool,
    /// Orders the columns by CPU last instead of first, as XML has them.
    pub cpu_last: bool,
}

/// All selected samples of one stack in one context.
#[derive(Clone, Copy, Debug)]
pub struct SelectedSample {
    pub column: usize,
    pub app: NameId,
    pub stack: StackId,
    pub leaf: Frame,
    pub count: u64,
}

pub struct SelectedArc {
    pub column: usize,
    app: NameId,
    pub caller: Frame,
    pub callee: Frame,
    pub count: u64,
}

/// What a profile knows of its samples' callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallerInfo {
    Recorded,
    /// Some or all of the profile has only pairs of caller and callee, as OProfile stores them.
    ArcsOnly,
    Absent,
}

/// The samples of a profile that a specification selects, divided into columns.
pub struct SampleSelection {
    /// Everything that was read, selected or not.
    pub profile: Profile,
    pub columns: Columns,
    pub merge: Merge,
    pub samples: Vec<SelectedSample>,
    /// What a [`Narrowing`](crate::Narrowing) has done to the profile, for headers to tell.
    pub narrowed: Narrowed,
    pub arcs: Vec<SelectedArc>,
    /// Whether the versions of a compiled method are one function.
    pub(crate) merges_jit: bool,
    /// The images whose unnamed code is divided into functions.
    pub(crate) split: HashSet<NameId>,
    names: Names,
    /// Whether the samples of a context that fell in an image, and its arcs from there, are selected.
    verdicts: IndexMap<(Context, ImageId), bool>,
    exclude_dependent: bool,
}

impl SampleSelection {
    pub fn new(
        profile: Profile,
        spec: &Specification,
        options: SelectionOptions,
        locator: &Locator,
    ) -> Self {
        let filter = Filter::new(spec, options.exclude_dependent, &profile, locator);
        let names = Names::new(&profile, &filter.resolved);
        let mut verdicts = IndexMap::default();
        let mut admits = |context, frame: Frame| {
            let verdict = verdicts.entry((context, frame.image));
            *verdict.or_insert_with(|| filter.admits(context, frame.image))
        };
        let samples = profile.samples();
        let is_selected: Vec<_> =
            (samples.map(|s| s.count > 0 && admits(s.context, s.leaf))).collect();
        let mut arcs = Vec::new();
        if options.arcs || options.loose_arcs && profile.loose_arcs().len() > 0 {
            arcs.extend(profile.arcs().filter(|(arc, _)| {
                admits(arc.context, arc.caller) && filter.keeps(arc.context, arc.callee.image)
            }));
        }
        let admitted = verdicts.iter().filter(|(_, admitted)| **admitted);
        let contexts: IndexSet<Context> = admitted.map(|(&(context, _), _)| context).collect();
        let columns = Columns::new(
            &profile,
            contexts.into_iter(),
            options.merge,
            options.cpu_last,
        );

        let mut selection = Self {
            samples: Vec::new(),
            arcs: Vec::new(),
            merges_jit: false,
            split: HashSet::default(),
            merge: options.merge,
            narrowed: Narrowed::default(),
            exclude_dependent: options.exclude_dependent,
            profile,
            columns,
            names,
            verdicts,
        };
        let mut samples = Vec::with_capacity(is_selected.iter().filter(|&&is| is).count());
        let all = selection.profile.samples().zip(is_selected);
        let selected = all.filter(|&(_, is_selected)| is_selected);
        samples.extend(selected.map(|(sample, _)| selection.filed(sample)));
        let arcs = (arcs.into_iter()).map(|(arc, count)| selection.filed_arc(arc, count));
        (selection.samples, selection.arcs) = (samples, arcs.collect());
        selection
    }

    /// `sample`, which is a part of one of the profile's, if that is selected.
    pub fn select_sample(&self, sample: Sample) -> Option<SelectedSample> {
        let verdict = self.verdicts.get(&(sample.context, sample.leaf.image));
        (sample.count > 0 && verdict == Some(&true)).then(|| self.filed(sample))
    }

    /// `arc` with a part of its count, if it is selected.
    pub(crate) fn select_arc(&self, arc: CallArc, count: u64) -> Option<SelectedArc> {
        let verdict = self.verdicts.get(&(arc.context, arc.caller.image));
        let is_own = self.name_of(arc.context.app).id == self.name_of(arc.callee.image).id;
        (verdict == Some(&true) && !self.arcs.is_empty() && (is_own || !self.exclude_dependent))
            .then(|| self.filed_arc(arc, count))
    }

    fn filed(&self, sample: Sample) -> SelectedSample {
        let app = match self.merge.lib {
            true => sample.leaf.image,
            false => sample.context.app,
        };
        SelectedSample {
            column: self.columns.of(sample.context),
            app: self.names.of(app).id,
            stack: sample.stack,
            leaf: sample.leaf,
            count: sample.count,
        }
    }

    fn filed_arc(&self, arc: CallArc, count: u64) -> SelectedArc {
        SelectedArc {
            column: self.columns.of(arc.context),
            app: self.names.of(arc.context.app).id,
            caller: arc.caller,
            callee: arc.callee,
            count,
        }
    }

    /// Makes each resolved path begin with the first of `roots` that the file lies below.
    pub fn show_roots(&mut self, roots: &[PathBuf]) {
        for name in &mut self.names.list {
            let mut found = roots
                .iter()
                .filter_map(|root| symbols::inside(root, &name.resolved));
            if let Some(path) = found.next() {
                name.resolved = path;
            }
        }
    }

    /// Makes one function of all versions of a compiled method, in all processes.
    pub fn merge_jit(&mut self) {
        self.merges_jit = true;
        self.names.merge_jit();
        for sample in self.samples.iter_mut().filter(|_| self.merge.lib) {
            sample.app = self.names.of(sample.leaf.image).id;
        }
    }

    /// Divides the unnamed code of one profile, or of both sides of a comparison, into functions.
    /// They are named by their addresses, so an image whose build differs between the sides is
    /// left whole.
    pub fn split_unnamed(sides: &mut [&mut Self]) {
        let file_name = |name: &NamedImage| crate::names::shown(&name.recorded, false).to_owned();
        let builds = sides.iter().map(|side| {
            let identities = |name: &NamedImage| {
                let images = name.builds.iter().map(|&id| side.profile.image(id));
                HashSet::from_iter(images.map(|image| image.identity.clone()))
            };
            // A comparison may pair images by their file names alone.
            let mut builds = IndexMap::<_, HashSet<_>>::default();
            for name in &side.names.list {
                builds
                    .entry(file_name(name))
                    .or_default()
                    .extend(identities(name));
            }
            builds
        });
        let builds: Vec<_> = builds.collect();
        let is_one_build = |name: &&NamedImage| {
            let mut builds = builds.iter().filter_map(|side| side.get(&file_name(name)));
            let first = builds.next();
            builds.all(|other| Some(other) == first)
        };
        for side in sides {
            let names = side.names.list.iter().filter(is_one_build);
            side.split = names.map(|name| name.id).collect();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn name(&self, id: NameId) -> &NamedImage {
        &self.names.list[id.0 as usize]
    }

    pub fn name_of(&self, image: ImageId) -> &NamedImage {
        self.names.of(image)
    }

    pub fn has_several_apps(&self) -> bool {
        (self.samples.iter()).any(|sample| sample.app != self.samples[0].app)
    }

    pub fn stacks(&self) -> CallerInfo {
        let mut stacks = self.profile.stacks.iter();
        if self.profile.loose_arcs().len() > 0 {
            CallerInfo::ArcsOnly
        } else if stacks.any(|(_, callers, _)| callers != StackId::ROOT) {
            CallerInfo::Recorded
        } else {
            CallerInfo::Absent
        }
    }

    /// The share of the samples whose stacks lack their outer frames, or have no caller at all.
    pub fn share_of_cut_stacks(&self) -> f64 {
        let mut is_cut = vec![false; self.profile.stacks.id_count()];
        is_cut[StackId::CUT.index()] = true;
        for (stack, callers, _) in self.profile.stacks.iter() {
            is_cut[stack.index()] = is_cut[callers.index()];
        }
        let lacks_callers = |stack: StackId| {
            is_cut[stack.index()] || self.profile.stacks.frames(stack).nth(1).is_none()
        };
        let total = |only_cut: bool| {
            let samples = self
                .samples
                .iter()
                .filter(|s| !only_cut || lacks_callers(s.stack));
            samples.fold(0u64, |sum, sample| sum.saturating_add(sample.count))
        };
        crate::share(total(true), total(false))
    }

    /// The application that the whole stack of `sample` is listed under. There is none with
    /// `--merge=lib`, which lists each frame under its own image.
    pub fn app_of_stack(&self, sample: &SelectedSample) -> Option<NameId> {
        (!self.merge.lib).then_some(sample.app)
    }

    /// The application that `frame`, an end of `arc`, is listed under.
    pub(crate) fn app_at(&self, arc: &SelectedArc, frame: Frame) -> NameId {
        match self.merge.lib {
            true => self.name_of(frame.image).id,
            false => arc.app,
        }
    }
}
