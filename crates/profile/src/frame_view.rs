//! The two ways to show a stack that has both an interpreter's frames and its language's.
//!
//! A stored stack has each source frame as the caller of the native frame that runs it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use crate::{
    Frame, Function, HashMap, Identity, Image, ImageId, ImageKind, Language, Offset, Profile,
    SourceFrame, SourceFunction, StackId,
};

/// How CPython begins the name of the code through which `-X perf` calls a function.
const TRAMPOLINE: &str = "py::";
const PYTHONS_EVALUATORS: [&str; 2] = ["_PyEval_EvalFrameDefault", "PyEval_EvalFrameEx"];
const JAVAS_INTERPRETER: &str = "Interpreter";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrameView {
    /// An interpreter's machine code counts for the function that it runs.
    #[default]
    Language,
    /// Only machine code has frames.
    Native,
}

/// What tells of the Python functions in a stack. A later one makes an earlier one needless.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PythonSigns {
    None,
    Trampolines,
    SourceFrames,
}

/// How much of an image is CPython's own code.
#[derive(Clone, Copy)]
enum PythonsPart {
    Nothing,
    /// A program that has CPython linked in keeps those of its functions that have other names.
    ByName,
    All,
}

/// Whether the file has the name of CPython's program or library.
pub fn has_pythons_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let rest = name
        .strip_prefix(b"lib")
        .unwrap_or(name)
        .strip_prefix(b"python");
    rest.is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_digit))
}

impl Profile {
    /// A copy with the frames that `view` shows, and with the same ids for its images and events.
    /// `None` if that would change nothing.
    pub fn in_view(&self, view: FrameView) -> Option<Self> {
        let has_trampolines = |image: &Image| {
            matches!(image.kind, ImageKind::Jit { .. })
                && image
                    .functions
                    .iter()
                    .any(|f| f.name.starts_with(TRAMPOLINE))
        };
        let is_affected = |(_, image): (_, &Image)| {
            image.language().is_some() || view == FrameView::Language && has_trampolines(image)
        };
        if !self.images().any(is_affected) {
            return None;
        }
        let (mut fold, mut copy) = (Fold::new(self, view), self.without_stacks());
        copy.add_counts(self, |copy, sample| {
            let stack = fold.stack(copy, sample.stack);
            (!stack.is_empty()).then_some((sample.context, stack))
        });
        Some(copy)
    }
}

struct Fold<'a> {
    original: &'a Profile,
    view: FrameView,
    /// By the image's id.
    parts: Vec<PythonsPart>,
    /// By the stack's id.
    signs: Vec<PythonSigns>,
    /// What each stack has become, as the outer part of a stack with each kind of signs.
    folded: Vec<[Option<StackId>; 3]>,
    /// The image and the first line of each Python function that has source frames, by its file and
    /// its name.
    definitions: HashMap<(&'a Path, &'a str), (&'a Image, u32)>,
}

impl<'a> Fold<'a> {
    fn new(original: &'a Profile, view: FrameView) -> Self {
        let part = |(_, image): (_, &Image)| {
            let mut names = image
                .functions
                .iter()
                .map(|function| crate::without_dot(&function.name));
            match image.kind {
                ImageKind::File if has_pythons_name(&image.path) => PythonsPart::All,
                ImageKind::File if names.any(|name| PYTHONS_EVALUATORS.contains(&name)) => {
                    PythonsPart::ByName
                }
                _ => PythonsPart::Nothing,
            }
        };
        let sources = original
            .images()
            .filter(|(_, image)| image.language() == Some(Language::Python));
        let definitions = sources.flat_map(|(_, image)| {
            let entry = move |function: &'a Function| {
                (
                    (&*image.path, &*function.name),
                    (image, function.address.0 as u32),
                )
            };
            image.functions.iter().map(entry)
        });
        let mut fold = Self {
            original,
            view,
            parts: original.images().map(part).collect(),
            signs: vec![PythonSigns::None; original.stacks.id_count()],
            folded: vec![[None; 3]; original.stacks.id_count()],
            definitions: definitions.collect(),
        };
        for (stack, callers, frame) in original.stacks.iter() {
            fold.signs[stack.index()] = fold.signs[callers.index()].max(fold.sign(frame));
        }
        fold
    }

    fn sign(&self, frame: Frame) -> PythonSigns {
        match self.original.image(frame.image).kind {
            ImageKind::Source(Language::Python) => PythonSigns::SourceFrames,
            _ if self.trampoline(frame).is_some() => PythonSigns::Trampolines,
            _ => PythonSigns::None,
        }
    }

    fn name(&self, image: ImageId, offset: Offset) -> Option<&'a str> {
        Some(&self.original.image(image).functions.at(offset)?.name)
    }

    fn compiled_name(&self, frame: Frame) -> Option<&'a str> {
        let is_compiled = matches!(self.original.image(frame.image).kind, ImageKind::Jit { .. });
        is_compiled.then(|| self.name(frame.image, frame.offset))?
    }

    /// The function and the file that the trampoline at `frame` is for.
    fn trampoline(&self, frame: Frame) -> Option<(&'a str, &'a str)> {
        let (function, file) = self
            .compiled_name(frame)?
            .strip_prefix(TRAMPOLINE)?
            .split_once(':')?;
        // A name that comes again has a tilde and a number added.
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        let unmarked = file.rsplit_once('~').filter(|(_, mark)| is_number(mark));
        Some((function, unmarked.map_or(file, |(file, _)| file)))
    }

    fn stack(&mut self, copy: &mut Profile, sampled: StackId) -> StackId {
        let signs = self.signs[sampled.index()];
        let (mut missing, mut outer) = (Vec::new(), sampled);
        let mut folded = loop {
            match (
                self.folded[outer.index()][signs as usize],
                self.original.stacks.split(outer),
            ) {
                (Some(known), _) => break known,
                (None, None) => break outer,
                (None, Some((callers, frame))) => {
                    missing.push((outer, callers, frame));
                    outer = callers;
                }
            }
        };
        while let Some((stack, callers, frame)) = missing.pop() {
            if let Some(shown) = self.frame(copy, callers, frame, signs) {
                folded = copy.stacks.push(folded, shown);
            }
            self.folded[stack.index()][signs as usize] = Some(folded);
        }
        folded
    }

    /// What is shown for `frame`, which `callers` called, in a stack with `signs`.
    fn frame(
        &self,
        copy: &mut Profile,
        callers: StackId,
        frame: Frame,
        signs: PythonSigns,
    ) -> Option<Frame> {
        let language = |frame: Frame| self.original.image(frame.image).language();
        if self.view == FrameView::Native {
            return language(frame).is_none().then_some(frame);
        }
        if let Some((name, file)) = self.trampoline(frame) {
            return (signs == PythonSigns::Trampolines)
                .then(|| copy.add_frame(self.source(name, file).named()));
        }
        let caller = self
            .original
            .stacks
            .split(callers)
            .map(|(_, caller)| caller);
        let runs_java = caller.and_then(language) == Some(Language::Java)
            && self.compiled_name(frame) == Some(JAVAS_INTERPRETER);
        let runs_python = signs != PythonSigns::None && self.is_pythons(frame);
        (!runs_java && !runs_python).then_some(frame)
    }

    fn is_pythons(&self, frame: Frame) -> bool {
        match self.parts[frame.image.0 as usize] {
            PythonsPart::Nothing => false,
            PythonsPart::ByName => (self.name(frame.image, frame.offset))
                .map(crate::without_dot)
                .is_none_or(|name| name.starts_with("Py") || name.starts_with("_Py")),
            PythonsPart::All => true,
        }
    }

    /// A trampoline tells no lines.
    fn source(&self, name: &str, file: &str) -> SourceFrame {
        let known = self.definitions.get(&(file.as_ref(), name));
        let function = Arc::new(SourceFunction {
            language: Language::Python,
            file: file.into(),
            name: name.into(),
            identity: known.map_or(Identity::Unavailable, |(image, _)| image.identity.clone()),
            first_line: known.map_or(0, |&(_, line)| line),
        });
        SourceFrame { function, line: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Context, Event, LinkAddr};

    /// Each word is `IMAGE/FUNCTION`, outermost first.
    fn shown(stacks: &[&str], view: FrameView) -> Vec<String> {
        let mut profile = Profile::default();
        let event = profile.add_event(Event::default());
        let mut offsets = 0..;
        for stack in stacks {
            let mut callers = StackId::ROOT;
            for (image, name) in stack.split(' ').filter_map(|word| word.split_once('/')) {
                let source = |language| {
                    let (file, name, first_line) = (image.into(), name.into(), 3);
                    let function = Arc::new(SourceFunction {
                        language,
                        file,
                        identity: Identity::Unavailable,
                        name,
                        first_line,
                    });
                    SourceFrame { function, line: 4 }.named()
                };
                let mut native = |kind| {
                    let start = Offset(offsets.next().unwrap());
                    let function = Function {
                        start,
                        size: 1,
                        address: LinkAddr(0),
                        name: name.into(),
                    };
                    (
                        Image::new(image, kind, Identity::Unrecorded),
                        start,
                        Some(function),
                    )
                };
                let frame = profile.add_frame(match image {
                    "a.py" => source(Language::Python),
                    "A.java" => source(Language::Java),
                    "jit" => native(ImageKind::Jit { tgid: 1 }),
                    _ => native(ImageKind::File),
                });
                callers = profile.stacks.push(callers, frame);
            }
            profile.add_samples(Context::new(event, ImageId(0)), callers, 1);
        }
        let folded = profile.in_view(view).unwrap();
        assert_eq!(folded.total(), profile.total());
        let describe = |sample: crate::StackCount| {
            let function = |f: Frame| folded.image(f.image).functions.at(f.offset).unwrap();
            let name = |frame| format!("{}:{}", function(frame).name, function(frame).address.0);
            let mut names = Vec::from_iter(folded.stacks.frames(sample.stack).map(name));
            names.reverse();
            names.join(" ").replace(":0", "")
        };
        folded.samples().map(describe).collect()
    }

    #[test]
    fn only_the_interpreters_own_code_gives_way_to_python() {
        let stacks = [
            "libc/start python3/main a.py/f python3/eval _json.so/scan a.py/g python3/eval python3/add",
            "libc/start python3/main python3/init",
            "app/main app/PyRun a.py/f app/PyEval_EvalFrameEx app/callback app/_PyAdd",
        ];
        let python = ["start f:3 scan g:3", "start main init", "main f:3 callback"];
        assert_eq!(shown(&stacks, FrameView::Language), python);
        assert_eq!(
            shown(&stacks, FrameView::Native)[0],
            "start main eval scan eval add"
        );
    }

    #[test]
    fn a_trampoline_stands_in_where_the_frames_were_not_read() {
        let stacks = [
            "jit/py::f:a.py a.py/f python3/eval libc/read",
            "jit/py::f:a.py~2 python3/eval jit/py::g:a.py python3/eval",
        ];
        assert_eq!(shown(&stacks, FrameView::Language), ["f:3 read", "f:3 g"]);
    }

    #[test]
    fn javas_interpreter_stays_where_its_method_is_unknown() {
        let stacks = ["jit/Interpreter A.java/m jit/Interpreter libjvm.so/resolve"];
        assert_eq!(
            shown(&stacks, FrameView::Language),
            ["Interpreter m:3 resolve"]
        );
    }
}
