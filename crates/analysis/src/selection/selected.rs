//! Applying a query to a profile, or a query to each side of a comparison.

use std::ffi::OsString;

use profile::{EventId, Frame, ImageId, Profile, StackCount};
use symbols::Locator;

use super::buckets::{BucketSample, Buckets};
use super::columns::Columns;
use super::grouping::form_groups;
use super::groups::Group;
use super::samples::{SelectedArc, SelectedCell, SelectedSample};
use super::traced::crowded_out;
use crate::names::Names;
use crate::specification::ImageFilter;
use crate::{
    Arcs, Coordinates, Dependents, Dimension, HashMap, HashSet, IndexSet, Intervals, NameId,
    NamedImage, Query, Scope, shown,
};

/// One profile and what is asked of it.
pub struct SelectionInput<'a> {
    /// The profile, which has been [cut](Scope::cut) down to `scope`.
    pub profile: Profile,
    pub scope: Scope,
    pub query: &'a Query,
    pub locator: &'a Locator,
}

/// The samples of a profile that a query selects, divided into groups and columns.
pub struct SampleSelection {
    /// Everything that was read, selected or not.
    pub profile: Profile,
    pub scope: Scope,
    pub query: Query,
    pub columns: Columns,
    /// The samples of all groups. Each group's samples are adjacent, and so are its arcs.
    pub samples: Vec<SelectedSample>,
    pub arcs: Vec<SelectedArc>,
    /// Runs, times and CPUs are in ascending order, and other groups start with the most samples.
    /// A query that groups by nothing has one group.
    pub groups: Vec<Group>,
    /// All samples as one group, whatever the query groups by.
    pub whole: Group,
    /// The applications that samples are listed under, in the order in which the profile has them.
    pub applications: Vec<NameId>,
    /// The traced events that were selected, and left out for the query's [`Capacity`](crate::Capacity).
    pub crowded_out: Vec<EventId>,
    names: Names,
    images: ImageFilter,
    buckets: Buckets,
    column_of_bucket: Vec<usize>,
    /// The file names of the images whose builds differ between the sides of a comparison.
    rebuilt: HashSet<OsString>,
    /// For each stack, whether its samples were kept, if only some were.
    kept_stacks: Option<Vec<bool>>,
}

impl SampleSelection {
    /// The selection of one profile. See [`of_sides`](Self::of_sides) for a comparison.
    pub fn new(input: SelectionInput) -> Self {
        Self::of_sides(vec![input]).remove(0)
    }

    /// A selection for each side. The sides get intervals of one width, and divide the unnamed code
    /// of the same images.
    pub fn of_sides(sides: Vec<SelectionInput>) -> Vec<Self> {
        let by_time = |query: &&Query| query.divisions().any(|d| d == Dimension::Time);
        let intervals = sides
            .iter()
            .map(|side| side.query)
            .find(by_time)
            .map(|query| {
                let windows = sides
                    .iter()
                    .map(|side| (&side.profile, side.scope.window.as_ref()));
                Intervals::of_sides(&Vec::from_iter(windows), query.most_intervals)
            });
        let mut intervals = intervals.into_iter().flatten();
        let splitting = sides.iter().filter(|side| side.query.splits_unnamed);
        let rebuilt = rebuilt_images(splitting.map(|side| &side.profile));
        let select = |side| Self::select(side, intervals.next(), rebuilt.clone());
        sides.into_iter().map(select).collect()
    }

    fn select(
        input: SelectionInput,
        intervals: Option<Intervals>,
        rebuilt: HashSet<OsString>,
    ) -> Self {
        let SelectionInput {
            profile,
            scope,
            query,
            locator,
        } = input;
        let profile = profile.in_view(query.frames).unwrap_or(profile);
        let mut buckets = Buckets::new(query, intervals);
        let mut samples = buckets.samples(&profile, query);
        let mut arcs = match query.arcs {
            Arcs::Never => Vec::new(),
            Arcs::InPlaceOfStacks if profile.loose_arcs().len() == 0 => Vec::new(),
            _ => buckets.arcs(&profile, query, &samples),
        };

        let excludes_dependents = query.dependents != Dependents::Included;
        let mut images = ImageFilter::new(&query.spec, excludes_dependents, &profile, locator);
        let app = |bucket: usize| buckets.list[bucket].app;
        if query.dependents == Dependents::AsLastResort {
            images.excludes_dependents = samples
                .iter()
                .any(|s| images.admits(app(s.bucket), s.leaf.image))
                || arcs
                    .iter()
                    .any(|arc| images.admits(app(arc.bucket), arc.caller.image));
        }
        let mut is_used = vec![false; buckets.list.len()];
        let mut admits = |bucket: usize, frame: Frame| {
            let is_admitted = images.admits(app(bucket), frame.image);
            is_used[bucket] |= is_admitted;
            is_admitted
        };
        samples.retain(|sample| admits(sample.bucket, sample.leaf));
        arcs.retain(|arc| {
            admits(arc.bucket, arc.caller)
                && !images.is_excluded_dependent(app(arc.bucket), arc.callee.image)
        });
        let keys = (buckets.list.iter().zip(&is_used))
            .map(|(bucket, is_used)| is_used.then_some(&bucket.column));
        let crowded_out = crowded_out(&profile, query.capacity, keys.clone().flatten());
        if !crowded_out.is_empty() {
            let has_room =
                |bucket: usize| !crowded_out.contains(&buckets.list[bucket].column.event);
            samples.retain(|sample| has_room(sample.bucket));
            arcs.retain(|arc| has_room(arc.bucket));
        }
        let keys = keys.map(|key| key.filter(|key| !crowded_out.contains(&key.event)));
        let (columns, column_of_bucket) = Columns::new(&profile, query, keys);

        let names = Names::new(&profile, &images.resolved, query);
        let app_of = |sample: &BucketSample| names.app_of(app(sample.bucket), sample.leaf.image);
        let mut is_new = vec![true; names.list.len()];
        let applications = samples
            .iter()
            .map(app_of)
            .filter(|app| std::mem::take(&mut is_new[app.0 as usize]));
        let applications = applications.collect();

        let whole = Group {
            key: None,
            name: None,
            samples: 0..samples.len(),
            arcs: 0..arcs.len(),
        };
        let groups = match query.group_by {
            Some(dimension) => {
                let is_weighed = |bucket: usize| {
                    columns[column_of_bucket[bucket]]
                        .event
                        .measures_same_as(&columns[0].event)
                };
                form_groups(
                    &profile,
                    dimension,
                    &buckets,
                    &mut samples,
                    &mut arcs,
                    is_weighed,
                )
            }
            None => vec![whole.clone()],
        };

        let samples = samples.into_iter().map(|sample| SelectedSample {
            column: column_of_bucket[sample.bucket],
            app: app_of(&sample),
            stack: sample.stack,
            leaf: sample.leaf,
            count: sample.count,
        });
        let arcs = arcs.into_iter().map(|arc| SelectedArc {
            column: column_of_bucket[arc.bucket],
            app: names.of(app(arc.bucket)).id,
            caller: arc.caller,
            callee: arc.callee,
            count: arc.count,
        });
        Self {
            samples: samples.collect(),
            arcs: arcs.collect(),
            query: query.clone(),
            profile,
            scope,
            columns,
            groups,
            whole,
            applications,
            crowded_out,
            names,
            images,
            buckets,
            column_of_bucket,
            rebuilt,
            kept_stacks: None,
        }
    }

    /// Drops the samples of each stack that `is_kept` marks as false. Arcs stay as they are.
    pub fn keep_stacks(&mut self, is_kept: Vec<bool>) {
        let all = std::mem::take(&mut self.samples);
        for group in &mut self.groups {
            let (first, samples) = (self.samples.len(), all[group.samples.clone()].iter());
            (self.samples).extend(samples.filter(|sample| is_kept[sample.stack.index()]));
            group.samples = first..self.samples.len();
        }
        self.whole.samples = 0..self.samples.len();
        self.kept_stacks = Some(is_kept);
    }

    pub fn samples_of(&self, group: &Group) -> &[SelectedSample] {
        &self.samples[group.samples.clone()]
    }

    pub fn arcs_of(&self, group: &Group) -> &[SelectedArc] {
        &self.arcs[group.arcs.clone()]
    }

    /// The same samples as the timeline divides them, for views that need each one's time or labels.
    pub fn cells(&self) -> impl Iterator<Item = SelectedCell> {
        self.cells_in_buckets().map(|(_, cell)| cell)
    }

    /// The [`cells`](Self::cells), each with the index of its group.
    pub fn cells_in_groups(&self) -> impl Iterator<Item = (usize, SelectedCell)> {
        let groups = IndexSet::from_iter(self.groups.iter().map(|group| &group.key));
        let of_buckets =
            (self.buckets.list.iter()).map(|bucket| groups.get_index_of(&&bucket.group));
        let of_buckets = Vec::from_iter(of_buckets);
        (self.cells_in_buckets())
            .filter_map(move |(bucket, cell)| Some((of_buckets[bucket]?, cell)))
    }

    fn cells_in_buckets(&self) -> impl Iterator<Item = (usize, SelectedCell)> {
        let mut bucket_at = self.buckets.finder();
        self.profile.cells().filter_map(move |stored| {
            let StackCount {
                context,
                stack,
                leaf,
                count,
            } = stored.sample;
            let bucket = bucket_at(Coordinates::from(&stored))?;
            let sample = SelectedSample {
                column: self.column_of_bucket[bucket],
                app: self.names.app_of(context.app, leaf.image),
                stack,
                leaf,
                count,
            };
            let is_kept = (self.kept_stacks.as_ref()).is_none_or(|kept| kept[stack.index()])
                && self.images.admits(context.app, leaf.image)
                && !self.crowded_out.contains(&context.event);
            (count > 0 && is_kept).then_some((bucket, SelectedCell { sample, stored }))
        })
    }

    /// The intervals, if the query divides by time.
    pub fn intervals(&self) -> Option<&Intervals> {
        self.buckets.intervals.as_ref()
    }

    /// Whether the unnamed code of `image` is divided into functions. Those are named by their
    /// addresses, so an image whose build differs between the sides is left whole.
    pub(crate) fn splits_unnamed(&self, image: ImageId) -> bool {
        self.query.splits_unnamed
            && !self
                .rebuilt
                .contains(shown(&self.profile.image(image).path, false))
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
        self.applications.len() > 1
    }

    /// The application that the whole stack of `sample` is listed under. There is none with
    /// `--merge=lib`, which lists each frame under its own image.
    pub fn app_of_stack(&self, sample: &SelectedSample) -> Option<NameId> {
        (!self.query.merges_applications).then_some(sample.app)
    }

    /// The application that `frame`, the caller or the callee of `arc`, is listed under.
    pub(crate) fn app_at(&self, arc: &SelectedArc, frame: Frame) -> NameId {
        match self.query.merges_applications {
            true => self.name_of(frame.image).id,
            false => arc.app,
        }
    }
}

/// The file names under which `profiles` have different builds. A comparison may pair images by their
/// file names alone.
fn rebuilt_images<'a>(profiles: impl Iterator<Item = &'a Profile>) -> HashSet<OsString> {
    let (mut earlier, mut rebuilt) = (HashMap::default(), HashSet::default());
    for profile in profiles {
        let mut builds = HashMap::<_, HashSet<_>>::default();
        for (_, image) in profile.images() {
            builds
                .entry(shown(&image.path, false))
                .or_default()
                .insert(&image.identity);
        }
        for (name, identities) in builds {
            if *earlier.entry(name).or_insert_with(|| identities.clone()) != identities {
                rebuilt.insert(name.to_owned());
            }
        }
    }
    rebuilt
}
