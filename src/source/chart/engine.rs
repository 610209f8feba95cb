//! Parses a chart's templates once, and evaluates them as often as needed.

use std::sync::Arc;

use foldhash::HashMap;

use super::Helm;
use super::load::Chart;
use super::order::{self, Document};
use super::scope::scopes;
use super::syntax::{Parsed, Syntax};
use crate::error::{Error, Result, line_at};
use crate::gotemplate::functions::Patterns;
use crate::gotemplate::{self, Context, Executor, Host, Journal, Map, Output, Str, Templates, Value};
use crate::manifest::{Object, Origin, Section};
use crate::parallel::{Later, later};
use crate::source::generated::{Program, Sampler};
use crate::source::{Request, excerpt};

const LONGEST_CHAIN: usize = 12;

struct File {
    name: Str,
    path: String,
    source: Str,
    /// The `.` of its chart, and that chart's `templates` folder.
    data: Map,
    base_path: Str,
}

pub struct Engine {
    templates: Templates,
    /// Those that print something, in the order of evaluation.
    files: Vec<File>,
    partials: Vec<File>,
    helm: Helm,
    journal: Journal,
    patterns: Patterns,
}

impl Engine {
    pub fn new(chart: &Chart, values: &Map, request: &Request, mut syntax: Syntax) -> Result<Self> {
        let mut all = Vec::new();
        for scope in scopes(chart, values, request)? {
            let base_path = Str::from(format!("{}/templates", scope.prefix));
            for (name, source) in
                scope.chart.templates.iter().filter(|(name, _)| is_partial(name) || !scope.chart.is_library())
            {
                let (name, path) =
                    (format!("{}/{name}", scope.prefix).into(), format!("{}/{name}", scope.chart.path));
                all.push(File {
                    name,
                    path,
                    source: source.clone(),
                    data: scope.data.clone(),
                    base_path: base_path.clone(),
                });
            }
        }
        // Deepest first, so that a chart's definitions replace those of its subcharts.
        all.sort_by_cached_key(|file| {
            std::cmp::Reverse((memchr::memchr_iter(b'/', &file.name).count(), file.name.clone()))
        });
        let parsed: Vec<Parsed> = all.iter().map(|file| syntax.start(&file.source, request.helm)).collect();
        // That calls off the subcharts that are switched off.
        drop(syntax);
        parsed.iter().rev().for_each(Parsed::help);
        let mut templates = Templates::default();
        // Of the copies of a library, only the last one's definitions would count.
        let syntax = Vec::from_iter(parsed.iter().map(Parsed::get));
        let last: HashMap<_, _> = syntax
            .iter()
            .enumerate()
            .filter_map(|(index, file)| Some((Arc::as_ptr(file.as_ref().ok()?), index)))
            .collect();
        for (index, (file, syntax)) in all.iter().zip(&syntax).enumerate() {
            let named = |error: &gotemplate::Error| {
                let frames = error
                    .frames
                    .iter()
                    .map(|frame| gotemplate::Frame { file: Some(file.name.clone()), ..frame.clone() });
                explain(
                    gotemplate::Error { frames: frames.collect(), message: error.message.clone() },
                    &[file],
                )
            };
            let syntax = syntax.as_ref().map_err(named)?;
            if last[&Arc::as_ptr(syntax)] == index {
                templates.add(&file.name, syntax)
            } else {
                templates.add_body(&file.name, syntax)
            }
        }
        let (partials, files) = all.into_iter().partition(|file| is_partial(&file.path));
        Ok(Self {
            templates,
            files,
            partials,
            helm: request.helm,
            journal: Journal::default(),
            patterns: Patterns::default(),
        })
    }

    /// A helper reads each file's output while the next one is evaluated.
    fn documents_of(&mut self, chosen: &[usize], host: &mut dyn Host) -> Result<Vec<Vec<Document>>> {
        self.journal.undo();
        let mut executor =
            Executor::new(&self.templates, Context::new(host, &mut self.journal, &mut self.patterns));
        let render = |index: &usize| {
            let file = &self.files[*index];
            let about = Map::from_iter([
                ("Name", file.name.clone().into()),
                ("BasePath", file.base_path.clone().into()),
            ]);
            file.data.insert("Template", Value::Map(about, self.helm.values_type));
            let output = executor.render(&file.name, Value::Map(file.data.clone(), self.helm.values_type));
            let output = output
                .map_err(|error| explain(error, &Vec::from_iter(self.files.iter().chain(&self.partials))))?;
            Ok(read_output(file, output, self.helm))
        };
        let files = chosen.iter().map(render).collect::<Result<Vec<_>>>()?;
        files.iter().flatten().rev().for_each(Later::help);
        files
            .into_iter()
            .map(|pieces| pieces.into_iter().filter_map(|piece| piece.take().transpose()).collect())
            .collect()
    }

    /// Every document, with real random values.
    pub fn documents(&mut self, host: &mut dyn Host) -> Result<Vec<Document>> {
        Ok(self.documents_of(&Vec::from_iter(0..self.files.len()), host)?.into_iter().flatten().collect())
    }
}

impl Program for Engine {
    fn file_count(&self) -> usize {
        self.files.len()
    }

    fn evaluate(&mut self, files: &[usize], sampler: &mut Sampler<'_>) -> Result<Vec<Vec<Object>>> {
        let objects = |documents: Vec<Document>| {
            documents.into_iter().flat_map(|document| document.objects).flat_map(Object::flatten).collect()
        };
        Ok(self.documents_of(files, sampler)?.into_iter().map(objects).collect())
    }
}

fn is_partial(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('_'))
}

fn read_output(
    file: &File,
    Output { text, map }: Output,
    helm: Helm,
) -> Vec<Later<Result<Option<Document>>>> {
    if file.name.ends_with(b"NOTES.txt") || text.trim_ascii().is_empty() {
        return Vec::new();
    }
    let source = file.source.clone();
    let line_of = Arc::new(move |offset| line_at(&source, map.source_offset(offset)));
    let origin = Origin {
        path: file.path.as_str().into(),
        name: file.name.text().into(),
        section: Section::Manifests,
        stage: 0,
        line_of,
    };
    let text = match String::from_utf8(text) {
        Ok(text) => Arc::new(text),
        Err(error) => {
            let error = Error::new("this prints bytes that are not UTF-8")
                .at(&file.path, (origin.line_of)(error.utf8_error().valid_up_to()));
            return vec![later(0, || Err(error))];
        }
    };
    let read = |(offset, piece): (usize, &str)| {
        let (text, source, origin, length) =
            (text.clone(), file.source.clone(), origin.shifted(offset, 0), piece.len());
        later(length, move || {
            order::read(&text[offset..offset + length], &origin).map_err(|error| {
                let Some(line) = error.place.as_ref().map(|place| place.line) else { return error };
                error
                    .in_place(excerpt::whole_line(&origin.path, &source, line))
                    .note("the fault is in what this line of the template printed, or just above it")
            })
        })
    };
    order::cut(&text, helm).into_iter().map(read).collect()
}

/// Points at the innermost place that is in a file, and lists the calls that led there.
fn explain(error: gotemplate::Error, files: &[&File]) -> Error {
    let path = |name: &Str| files.iter().find(|file| file.name == *name).map_or("?", |file| &file.path);
    let mut explained = Error::new(error.message);
    for (depth, frame) in error.frames.iter().enumerate() {
        let line = line_at(&frame.source, frame.span.start);
        explained = match &frame.file {
            None => explained.note(format!("in line {line} of a text given to tpl")),
            Some(name) if explained.place.is_none() => {
                explained.in_place(excerpt::place(path(name), &frame.source, frame.span.clone()))
            }
            Some(name) => explained.note(format!("included from {}:{line}", path(name))),
        };
        if depth == LONGEST_CHAIN {
            return explained.note(format!("and {} more calls", error.frames.len() - depth - 1));
        }
    }
    explained
}

/// The result of `--name-template`. A name that changed on each run would make a new release each time.
pub fn release_name(template: &str) -> Result<String> {
    struct Fixed;
    impl Host for Fixed {
        fn generate(&mut self, call: &gotemplate::Call<'_>) -> Result<Option<Value>, String> {
            Err(format!("{} would give the release another name on each run", call.function.name))
        }
    }
    let render = || {
        let (mut templates, mut host, mut journal, mut patterns) =
            (Templates::default(), Fixed, Journal::default(), Patterns::default());
        templates.add(&"name".into(), &Arc::new(gotemplate::parse(template.into(), &[])?));
        Executor::new(&templates, Context::new(&mut host, &mut journal, &mut patterns))
            .render(b"name", Value::Missing)
    };
    let output = render().map_err(|error| format!("--name-template: {}", error.message))?;
    Ok(String::from_utf8_lossy(&output.text).into_owned())
}
