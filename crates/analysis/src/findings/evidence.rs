//! Turns the parts that a rule has picked into a finding: whose time they are, and where it went.

use profile::{LabelKey, StackId, is_own_code};
use symbols::SourceLine;

use super::ledger::{Ledger, Part, largest_first, sum_by, total};
use super::stalls::Stretch;
use super::tree::NodeId;
use super::{Finding, Kind, Layout, View};
use crate::{Dimension, FunctionId, HashMap, HashSet, IndexSet, ResolvedFunction, shown};

/// The threads that a finding names have this much of its cost.
const NAMED_SHARE: f64 = 0.9;
const MOST_NAMES: usize = 3;
/// A command chooses threads by their names only if they have no more than these.
const MOST_CHOSEN: usize = 8;
const MOST_CALLERS: usize = 3;

/// A function, which may have been inlined, and a line in it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Position {
    name: String,
    line: Option<String>,
}

/// A finding that is being written.
pub(super) struct Draft<'l> {
    ledger: &'l Ledger<'l>,
    parts: &'l [Part],
    /// The threads as the subject of a sentence.
    pub who: String,
    pub finding: Finding,
}

impl<'l> Draft<'l> {
    /// A finding whose cost is `parts`, which must not be empty.
    pub fn new(ledger: &'l Ledger<'l>, kind: Kind, parts: &'l [Part]) -> Self {
        let (cost, mut named) = (total(parts), 0.0);
        let mut actors = sum_by(parts, |part| Some(part.actor));
        actors.retain(|(_, time)| {
            let is_needed = named < NAMED_SHARE * cost || *time >= cost / 50.0;
            named += if is_needed { *time } else { 0.0 };
            is_needed
        });
        let mut is_named = vec![false; ledger.actors.len()];
        (actors.iter()).for_each(|&(actor, _)| is_named[actor as usize] = true);
        let bystanders = bystanders(ledger, parts, &is_named);
        let is_theirs = |part: &&Part| {
            is_named[part.actor as usize]
                && !bystanders.contains(&(part.actor, ledger.tree[part.node].entry))
        };
        let theirs = || ledger.parts.iter().filter(is_theirs);
        let names = actors.iter().map(|&(a, time)| (name_of(ledger, a), time));
        let names = Vec::from_iter(largest_first(names).into_iter().map(|(name, _)| name));

        let selection = ledger.tree.code.selection;
        let has_names = (actors.iter())
            .all(|&(a, _)| (ledger.actors[a as usize].thread).is_some_and(|name| !name.is_empty()));
        let is_chosen = has_names && names.len() <= MOST_CHOSEN;
        let is_continuous = ledger.runs().iter().any(|run| run.rotation.is_some());
        let has_id = |id| selection.columns.iter().any(|c| c.id(id).is_some());
        let view = View {
            labels: Vec::from_iter(is_chosen.then(|| (LabelKey::Thread, names.clone()))),
            origin: is_continuous.then_some(ledger.window.recorded.start),
            event: (selection.columns.events().len() > 1).then(|| ledger.event.name.clone()),
            has_ids: Dimension::IDS.into_iter().any(has_id),
            ..View::default()
        };
        let count = count_threads(ledger, &ledger.by_slice(theirs()));
        Self {
            ledger,
            parts,
            who: subject(&names, count.max(actors.len())),
            finding: Finding {
                kind,
                seconds: ledger.is_time.then_some(cost),
                share: (named / total(theirs())).min(1.0),
                threads: names,
                functions: Vec::new(),
                text: String::new(),
                view,
            },
        }
    }

    /// As in `7.10s (89% of their time)`.
    pub fn cost(&self) -> String {
        let owner = if self.who.ends_with('"') {
            "its"
        } else {
            "their"
        };
        let whole = match (self.ledger.is_wall_clock(), self.ledger.is_time) {
            (true, _) => "time",
            (_, true) => "CPU time",
            _ => "events",
        };
        let (amount, share) = (amount(self.ledger, total(self.parts)), self.finding.share);
        format!("{amount} ({} of {owner} {whole})", percent(share))
    }

    pub fn say(&mut self, sentence: impl AsRef<str>) {
        let text = &mut self.finding.text;
        text.extend((!text.is_empty()).then_some(' '));
        text.push_str(sentence.as_ref());
    }

    /// Narrows the view to the values that the parts have for `key`, if any has one.
    pub fn choose(&mut self, key: LabelKey) {
        let values = sum_by(self.parts, |part| self.ledger.labels(part).get(key));
        let values = Vec::from_iter(values.into_iter().map(|(value, _)| value.to_owned()));
        (self.finding.view.labels).extend((!values.is_empty()).then_some((key, values)));
    }

    pub fn group_by(&mut self, by: Dimension, layout: Layout) {
        (self.finding.view.by, self.finding.view.layout) = (Some(by), layout);
    }

    /// Says how long `stretch` lasted and when, as in `181ms, at 3.30 s`, and narrows the view to it.
    pub fn when(&mut self, stretch: &Stretch) -> String {
        self.finding.view.time = Some(stretch.elapsed(self.ledger));
        format!("{}, at {:.2} s", duration(stretch.seconds), stretch.start)
    }

    /// Where most of the time of `parts` went, as in ` in lookup (cache.c:41), called from serve`.
    /// `place` gives the node that stands for a part. It is empty if no function is known.
    pub fn place(&mut self, parts: &[Part], place: impl Fn(&Part) -> NodeId) -> String {
        let Some((stack, positions, share)) = self.hottest(parts, 1, place).pop() else {
            return String::new();
        };
        let mostly = match share {
            0.9.. => String::new(),
            _ => format!(", {} of that", percent(share)),
        };
        let head = self.name(&positions[0]);
        let callers = self.callers(stack, &positions[1..]);
        format!("{mostly} in {head}{callers}")
    }

    /// The few functions with most of the time of `parts`, as in `a (a.c:1) 60%, b (b.c:2) 20%`.
    pub fn hottest_functions(&mut self, parts: &[Part]) -> String {
        let tree = &self.ledger.tree;
        let hottest = self.hottest(parts, MOST_NAMES, |part| tree[part.node].place);
        let mut texts = Vec::new();
        for (_, positions, share) in &hottest {
            if texts.is_empty() || *share >= 0.05 {
                let mut text = self.name(&positions[0]);
                if let [_, .., outermost] = &positions[..] {
                    self.note_function(&outermost.name);
                    text += &format!(" in {}", outermost.name);
                }
                texts.push(format!("{text} {}", percent(*share)));
            }
        }
        texts.join(", ")
    }

    /// The `count` heaviest functions at the `place` of `parts`, each as the stack of its hottest line, the
    /// positions in that stack's innermost frame, and its share.
    fn hottest(
        &mut self,
        parts: &[Part],
        count: usize,
        place: impl Fn(&Part) -> NodeId,
    ) -> Vec<(StackId, Vec<Position>, f64)> {
        let (tree, whole) = (&self.ledger.tree, total(parts));
        let stacks = &tree.code.selection.profile.stacks;
        let functions = sum_by(parts, |part| tree[place(part)].function);
        let functions = functions.iter().map(|&(function, _)| function);
        // Reading debug information is slow, so only these functions are divided into inlined ones.
        let functions = Vec::from_iter(functions.filter(|&f| self.is_code(f)).take(count));
        let view = &mut self.finding.view;
        view.function = view.function.or(functions.first().copied());
        let calls = sum_by(parts, |part| {
            let node = place(part);
            tree[node].function.filter(|f| functions.contains(f))?;
            let callers = |&stack: &StackId| Some(stacks.split(stack)?.0);
            std::iter::successors(Some(part.stack), callers).find(|&s| tree.node_of(s) == node)
        });
        let mut of_frame = HashMap::default();
        let calls = Vec::from_iter(calls.into_iter().filter_map(|(stack, time)| {
            let (_, frame) = stacks.split(stack)?;
            of_frame
                .entry(frame)
                .or_insert_with(|| self.positions(stack));
            Some((stack, frame, time))
        }));
        let head = |frame| &of_frame[&frame][0];
        let lines = largest_first(calls.iter().map(|&(_, frame, time)| (head(frame), time)));
        let names = largest_first(lines.iter().map(|(line, time)| (&line.name, *time)));
        let hottest = names.iter().take(count).filter_map(|&(name, time)| {
            let (line, _) = lines.iter().find(|(line, _)| line.name == *name)?;
            let (stack, frame, _) = calls.iter().find(|call| head(call.1) == *line)?;
            Some((*stack, of_frame[frame].clone(), time / whole))
        });
        hottest.collect()
    }

    /// Whether `function` is not one of the rows for time without a stack.
    fn is_code(&self, function: FunctionId) -> bool {
        !is_without_stack(self.ledger.tree.code.function(function))
    }

    /// The program's own functions in the innermost frame of `stack`, innermost first. If it has
    /// none, the frame's function stands in.
    fn positions(&self, stack: StackId) -> Vec<Position> {
        let tree = &self.ledger.tree;
        let profile = &tree.code.selection.profile;
        let frame = profile.stacks.frames(stack).next();
        let Some((function, frame)) = tree.function(tree.node_of(stack)).zip(frame) else {
            return Vec::new();
        };
        let text = |at: Option<SourceLine>| {
            let SourceLine { file, line } = at.filter(|at| at.line > 0)?;
            Some(format!("{}:{line}", shown(&file, false).display()))
        };
        // The C library's and the runtimes' debug information is large, and says nothing of the program.
        let has_own_code = is_own_code(profile.image(frame.image), "");
        let symbols = has_own_code.then(|| function.symbols());
        let mut line = symbols.and_then(|symbols| symbols.line_at(frame.offset));
        let mut positions = Vec::new();
        for call in symbols
            .into_iter()
            .flat_map(|s| s.inlined_calls_at(frame.offset))
        {
            let line = text(std::mem::replace(&mut line, call.called_from));
            if is_own_code(profile.image(frame.image), &call.name) {
                let name = symbols::demangle(&call.name, function.demangling).into_owned();
                positions.push(Position { name, line });
            }
        }
        if positions.is_empty() || tree[tree.node_of(stack)].is_own {
            let name = match function.symbol.is_placeholder {
                true => shown(&function.image_name.recorded, false)
                    .display()
                    .to_string(),
                false => plain_name(function),
            };
            let line = text(line);
            positions.push(Position { name, line });
        }
        positions
    }

    /// The nearest callers that have names, after those `inlined` in the innermost frame of `stack`.
    /// A wait deep in a library also gets the first function that is outside libraries.
    fn callers(&mut self, stack: StackId, inlined: &[Position]) -> String {
        let tree = &self.ledger.tree;
        let innermost = tree.node_of(stack);
        let is_named =
            |&node: &NodeId| tree[node].is_own && tree.function(node).is_some_and(|f| has_name(f));
        let is_in_program = |&node: &NodeId| {
            let path = tree.image(node).map(|image| image.path.to_string_lossy());
            path.is_some_and(|path| !path.contains(".so") && !path.contains("-packages/"))
        };
        let own = || tree.path(innermost).skip(1).filter(is_named);
        let in_program = own()
            .find(is_in_program)
            .filter(|_| !is_in_program(&innermost));
        let nearest = own().take(MOST_CALLERS.saturating_sub(inlined.len()));
        let nodes = nearest.chain(in_program).filter_map(|n| tree.function(n));
        let names = inlined.iter().take(MOST_CALLERS).map(|at| at.name.clone());
        let listed = Vec::from_iter(IndexSet::from_iter(names.chain(nodes.map(plain_name))));
        listed.iter().for_each(|name| self.note_function(name));
        match listed.is_empty() {
            true => String::new(),
            false => format!(", called from {}", listed.join(" < ")),
        }
    }

    fn name(&mut self, Position { name, line }: &Position) -> String {
        self.note_function(name);
        (line.as_ref()).map_or(name.clone(), |line| format!("{name} ({line})"))
    }

    pub fn note_function(&mut self, name: &str) {
        if !self.finding.functions.iter().any(|known| known == name) {
            self.finding.functions.push(name.to_owned());
        }
    }
}

pub(super) fn is_without_stack(function: &ResolvedFunction) -> bool {
    function.image_name.recorded.as_os_str() == "[no stack]"
}

/// The printed name, without the number that tells the versions of a compiled method apart.
pub(super) fn plain_name(function: &ResolvedFunction) -> String {
    match function.image_name.is_jit {
        true => symbols::demangle(
            &symbols::method_name(&function.symbol.name),
            function.demangling,
        )
        .into_owned(),
        false => function.name().to_owned(),
    }
}

pub(super) fn has_name(function: &ResolvedFunction) -> bool {
    !function.symbol.is_placeholder && !function.symbol.name.starts_with('[')
}

/// The name of an actor's threads or, failing that, of its program.
pub(super) fn name_of(ledger: &Ledger, actor: u32) -> String {
    let actor = &ledger.actors[actor as usize];
    let app = &ledger.tree.code.selection.name(actor.app).recorded;
    (actor.thread).map_or_else(|| shown(app, false).display().to_string(), Into::into)
}

/// Threads that share a name with those of `parts`, but were started for another function and bore
/// next to none of the cost. Each is its actor and that function.
fn bystanders(ledger: &Ledger, parts: &[Part], is_named: &[bool]) -> HashSet<(u32, NodeId)> {
    let role = |part: &Part| Some((part.actor, ledger.tree[part.node].entry));
    let named = || {
        ledger
            .parts
            .iter()
            .filter(|part| is_named[part.actor as usize])
    };
    let mut several = sum_by(named().filter(|_| ledger.is_wall_clock()), |p| {
        Some(p.actor)
    });
    several.retain(|&(_, time)| time >= 1.3 * ledger.length);
    let several = HashSet::from_iter(several.into_iter().map(|(actor, _)| actor));
    let roles = sum_by(named().filter(|part| several.contains(&part.actor)), role).into_iter();
    let lasting = roles.filter(|&(_, time)| time >= 0.5 * ledger.length);
    let mut others = HashSet::from_iter(lasting.map(|(role, _)| role));
    if !others.is_empty() {
        let (least, costs) = (total(parts) / 50.0, sum_by(parts, role));
        for (role, _) in costs.iter().take_while(|(_, cost)| *cost >= least) {
            others.remove(role);
        }
    }
    others
}

/// How many threads there usually were, if they have `times` in the slices of a wall-clock profile.
fn count_threads(ledger: &Ledger, times: &[f64]) -> usize {
    let used = (0..times.len()).filter(|&slice| times[slice] > 0.0 && ledger.is_wall_clock());
    let mut counts = Vec::from_iter(used.map(|s| (times[s] / ledger.width(s)).round() as usize));
    counts.sort_unstable();
    counts.get(counts.len() / 2).copied().unwrap_or(1)
}

fn subject(names: &[String], count: usize) -> String {
    let quoted = Vec::from_iter(names.iter().take(MOST_NAMES).map(|n| format!("\"{n}\"")));
    match names.len() {
        1 if count <= 1 => quoted.concat(),
        1 => format!("{count} {} threads", quoted.concat()),
        ..=MOST_NAMES => format!("{count} threads ({})", quoted.join(", ")),
        _ => format!("{count} threads ({} and others)", quoted.join(", ")),
    }
}

pub(super) fn amount(ledger: &Ledger, time: f64) -> String {
    match ledger.is_time {
        true => duration(time),
        false => format!("{time:.0} {}", ledger.event.name),
    }
}

pub(super) fn duration(seconds: f64) -> String {
    match (seconds * 1e9).round() as u64 {
        0 => "0s".to_owned(),
        nanoseconds => crate::duration(nanoseconds),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
