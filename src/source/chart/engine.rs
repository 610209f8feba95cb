//! Parses a chart's templates once, and evaluates them as often as needed.

use std::borrow::Cow;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::Helm;
use super::load::Chart;
use super::order::{self, Document};
use super::scope::scopes;
use super::syntax::Syntax;
use crate::error::{Error, Result, line_at};
use crate::gotemplate::functions::Patterns;
use crate::gotemplate::{
    self, Bytes, Context, Course, Executor, Host, Journal, Map, Output, Str, Templates, Value,
};
use crate::manifest::{Object, Origin, Section};
use crate::source::generated::{Program, Sampler};
use crate::source::{Request, excerpt};

const LONGEST_CHAIN: usize = 12;

struct File {
    name: Str,
    path: String,
    source: Bytes,
    /// The `.` of its chart, and that chart's `templates` folder.
    data: Map,
    base_path: Str,
}

pub struct Engine {
    templates: Templates,
    /// In the order of evaluation.
    files: Vec<File>,
    /// The indices of those that print something.
    printing: Vec<usize>,
    helm: Helm,
    values: Map,
    journal: Journal,
    /// Of each printing file, when all were last evaluated.
    courses: Vec<Course>,
    patterns: Patterns,
}

impl Engine {
    pub fn new(chart: &Chart, values: &Map, request: &Request) -> Result<Self> {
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
        let (templates, helm) = (templates_of(&all, request.helm)?, request.helm);
        Ok(Self {
            templates,
            printing: (0..all.len()).filter(|index| !is_partial(&all[*index].path)).collect(),
            files: all,
            helm,
            values: values.clone(),
            journal: Journal::default(),
            courses: Vec::new(),
            patterns: Patterns::default(),
        })
    }

    /// The files in between are not evaluated. What they changed in the values is only done again.
    fn documents_of(&mut self, chosen: &[usize], host: &mut dyn Host) -> Result<Vec<Vec<Document>>> {
        self.journal.undo();
        let mut executor =
            Executor::new(&self.templates, Context::new(host, &mut self.journal, &mut self.patterns));
        let (mut documents, mut courses, mut next) = (Vec::new(), Vec::new(), 0);
        let earlier = if chosen.len() == self.printing.len() { &[] } else { &self.courses[..] };
        for index in chosen {
            earlier.iter().take(*index).skip(next).for_each(|course| executor.pass_over(course));
            next = index + 1;
            let file = &self.files[self.printing[*index]];
            let about = Map::from_iter([
                ("Name", file.name.clone().into()),
                ("BasePath", file.base_path.clone().into()),
            ]);
            file.data.insert("Template", Value::Map(about, self.helm.values_type));
            let data = Value::Map(file.data.clone(), self.helm.values_type);
            let output = match earlier.get(*index) {
                Some(course) => executor.render_again(&file.name, data, course),
                None => executor.render_recording(&file.name, data).map(|(output, course)| {
                    courses.push(course);
                    output
                }),
            };
            let output = output.map_err(|error| explain(error, &self.files))?;
            documents.push(read_output(file, output, self.helm)?);
        }
        drop(executor);
        if !courses.is_empty() {
            self.courses = courses;
        }
        Ok(documents)
    }

    /// Every document, with real random values.
    pub fn documents(&mut self, host: &mut dyn Host) -> Result<Vec<Document>> {
        Ok(self.documents_of(&Vec::from_iter(0..self.printing.len()), host)?.into_iter().flatten().collect())
    }
}

impl Program for Engine {
    fn file_count(&self) -> usize {
        self.printing.len()
    }

    fn path(&self, file: usize) -> &str {
        &self.files[self.printing[file]].path
    }

    fn change_values(&mut self, change: &mut dyn FnMut(&Map)) -> Result<()> {
        self.journal.undo();
        change(&self.values);
        Ok(())
    }

    fn evaluate(&mut self, files: &[usize], sampler: &mut Sampler<'_>) -> Result<Vec<Vec<Object>>> {
        let objects = |documents: Vec<Document>| {
            documents.into_iter().flat_map(|document| document.objects).flat_map(Object::flatten).collect()
        };
        Ok(self.documents_of(files, sampler)?.into_iter().map(objects).collect())
    }
}

/// Helm parses every file before it evaluates any, so a fault of syntax comes first, wherever it is.
fn templates_of(files: &[File], helm: Helm) -> Result<Templates> {
    let mut syntax = Syntax::default();
    let parse = |file: &File| {
        syntax.parse(&file.source, helm).map_err(|mut error| {
            error.frames.iter_mut().for_each(|frame| frame.file = Some(file.name.clone()));
            explain(error, files)
        })
    };
    let parsed = files.iter().map(parse).collect::<Result<Vec<_>>>()?;
    // Of the copies of a library, only the last one's definitions count, unless a file's name is also a definition's.
    let last: HashMap<_, _> =
        parsed.iter().enumerate().map(|(index, syntax)| (Arc::as_ptr(syntax), index)).collect();
    let mut defined = last.values().flat_map(|index| parsed[*index].defined_names());
    let may_clash = defined.any(|name| name.contains_str("/templates/"));
    let mut templates = Templates::default();
    for (index, (file, syntax)) in files.iter().zip(&parsed).enumerate() {
        if may_clash || last[&Arc::as_ptr(syntax)] == index {
            crate::limits::spend(syntax.defined_names().count())?;
            templates.add(&file.name, syntax);
        } else {
            templates.add_body(&file.name, syntax);
        }
    }
    Ok(templates)
}

fn is_partial(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with('_'))
}

fn read_output(file: &File, Output { mut text, map }: Output, helm: Helm) -> Result<Vec<Document>> {
    if file.name.ends_with(b"NOTES.txt") || text.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    // The text that was parsed may be another file's copy, so this one is read only if a line is asked for.
    let source = file.source.clone();
    let line_of =
        Arc::new(move |offset| source.read().map_or(1, |text| line_at(text, map.source_offset(offset))));
    let origin = Origin {
        path: file.path.as_str().into(),
        name: file.name.text().into(),
        section: Section::Manifests,
        stage: 0,
        line_of,
    };
    // Helm ends each manifest with a line feed, which this way seldom takes a copy.
    text.push(b'\n');
    let text = str::from_utf8(&text).map_err(|error| {
        Error::new("this prints bytes that are not UTF-8")
            .at(&file.path, (origin.line_of)(error.valid_up_to()))
    })?;
    let read = |(offset, piece): (usize, &str)| {
        let in_place = text.get(offset..=offset + piece.len()).filter(|line| line.ends_with('\n'));
        let content = in_place.map_or_else(|| Cow::Owned([piece, "\n"].concat()), Cow::Borrowed);
        order::read(&content, &origin.shifted(offset, 0)).transpose()
    };
    order::cut(&text[..text.len() - 1], helm).filter_map(read).collect::<Result<_>>().map_err(|error| {
        let (Some(line), Ok(source)) = (error.place.as_ref().map(|place| place.line), file.source.read())
        else {
            return error;
        };
        error
            .in_place(excerpt::whole_line(&origin.path, source, line))
            .note("the fault is in what this line of the template printed, or just above it")
    })
}

/// Points at the innermost place that is in a file, and lists the calls that led there.
fn explain(error: gotemplate::Error, files: &[File]) -> Error {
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
