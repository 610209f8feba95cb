//! Executes parsed templates.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::context::check_size;
use super::functions::{Action, Function};
use super::syntax::{Arguments, Body, Expr, File, Kind, Loop, Node, Span};
use super::{Context, Error, Frame, IntType, Str, Value, format, parse, types};
use crate::limits;

/// What Go prints for nil, and Helm then deletes.
const NO_VALUE: &[u8] = b"<no value>";

struct Template {
    name: Str,
    file_name: Option<Str>,
    file: Arc<File>,
    define: Option<usize>,
}

impl Template {
    fn body(&self) -> &Body {
        self.define.map_or(&self.file.main, |index| &self.file.defines[index].1)
    }

    fn source(&self, span: &Span) -> &[u8] {
        &self.file.source[span.start as usize..span.end as usize]
    }

    fn frame(&self, span: &Span) -> Frame {
        let span = span.start as usize..span.end as usize;
        Frame { file: self.file_name.clone(), source: self.file.source.clone(), span }
    }

    #[cold]
    fn error(&self, span: &Span, message: impl Into<String>) -> Box<Error> {
        Box::new(Error { message: message.into(), frames: vec![self.frame(span)] })
    }
}

/// Templates by name. Of two with one name, the one added later counts.
#[derive(Default)]
pub struct Templates {
    by_name: HashMap<Str, Rc<Template>>,
    /// Texts given to `tpl`, parsed once.
    inline: RefCell<HashMap<Str, Rc<Template>>>,
}

impl Templates {
    pub fn add(&mut self, name: &Str, file: &Arc<File>) {
        self.add_defines(Some(name), file);
        self.add_body(name, file);
    }

    /// Without what it defines.
    pub fn add_body(&mut self, name: &Str, file: &Arc<File>) {
        self.insert(Template {
            name: name.clone(),
            file_name: Some(name.clone()),
            file: file.clone(),
            define: None,
        });
    }

    fn add_defines(&mut self, file_name: Option<&Str>, file: &Arc<File>) {
        for (index, (name, _)) in file.defines.iter().enumerate() {
            let (name, file_name) = (name.clone(), file_name.cloned());
            self.insert(Template { name, file_name, file: file.clone(), define: Some(index) });
        }
    }

    fn insert(&mut self, template: Template) {
        if !template.body().is_blank || !self.by_name.contains_key(&template.name) {
            self.by_name.insert(template.name.clone(), Rc::new(template));
        }
    }
}

#[derive(Default)]
pub struct Output {
    pub text: Vec<u8>,
    pub map: SourceMap,
}

/// Which part of a file's source wrote each part of its output.
#[derive(Default)]
pub struct SourceMap {
    marks: Vec<Mark>,
}

struct Mark {
    output: usize,
    source: u32,
    verbatim: bool,
}

impl SourceMap {
    /// The offset in the source of the text or action that wrote this offset of the output.
    pub fn source_offset(&self, offset: usize) -> usize {
        match self.marks[..self.marks.partition_point(|mark| mark.output <= offset)].last() {
            Some(mark) if mark.verbatim => mark.source as usize + offset - mark.output,
            Some(mark) => mark.source as usize,
            None => 0,
        }
    }
}

impl Output {
    fn drop_no_value(&mut self) {
        let found: Vec<usize> = self.text.find_iter(NO_VALUE).collect();
        if !found.is_empty() {
            self.text = self.text.replace(NO_VALUE, b"");
            for mark in &mut self.map.marks {
                let removed = found.partition_point(|at| *at < mark.output) * NO_VALUE.len();
                mark.output = mark.output.saturating_sub(removed);
            }
        }
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

type Outcome<T> = Result<T, Box<Error>>;

/// The template being executed, and where its variables start.
#[derive(Clone, Copy)]
struct Scope<'t> {
    template: &'t Template,
    base: usize,
}

pub struct Executor<'a> {
    pub context: Context<'a>,
    templates: &'a Templates,
    /// What the running `tpl` texts define, which only they can see.
    inline_defines: Vec<Templates>,
    variables: Vec<Value>,
    arguments: Vec<Value>,
    out: Output,
    depth: usize,
}

impl<'a> Executor<'a> {
    pub fn new(templates: &'a Templates, context: Context<'a>) -> Self {
        Self {
            context,
            templates,
            inline_defines: Vec::new(),
            variables: Vec::new(),
            arguments: Vec::new(),
            out: Output::default(),
            depth: 0,
        }
    }

    pub fn render(&mut self, name: &[u8], data: Value) -> Result<Output, Error> {
        let failure = |message| Error { message, frames: Vec::new() };
        let template = self.find(name).map_err(failure)?;
        let mark = self.context.journal.mark();
        self.run(&template, data).map_err(|error| *error)?;
        let changed_shared_values = self.context.journal.outlived(mark);
        self.context.host.end_file(changed_shared_values);
        let mut output = std::mem::take(&mut self.out);
        self.context.allocate(output.text.len()).map_err(failure)?;
        output.drop_no_value();
        Ok(output)
    }

    fn find(&self, name: &[u8]) -> Result<Rc<Template>, String> {
        let mut sets = self.inline_defines.iter().rev().chain([self.templates]);
        sets.find_map(|set| set.by_name.get(name).cloned())
            .ok_or_else(|| format!("no template is named {:?}", name.as_bstr()))
    }

    fn run(&mut self, template: &Template, data: Value) -> Outcome<()> {
        let (body, base) = (template.body(), self.variables.len());
        self.variables.push(data.clone());
        self.variables.resize(base + body.slots, Value::Missing);
        self.context.stack.push(template.name.clone());
        self.nodes(&body.nodes, Scope { template, base }, &data)?;
        self.context.stack.pop();
        self.variables.truncate(base);
        Ok(())
    }

    fn call_template(
        &mut self,
        template: &Template,
        data: Value,
        from: Scope<'_>,
        span: &Span,
    ) -> Outcome<()> {
        if self.context.stack.len() > limits::CALL_DEPTH {
            let message =
                format!("templates call each other past the limit of {} levels", limits::CALL_DEPTH);
            return Err(from.template.error(span, message));
        }
        self.run(template, data).map_err(|mut error| {
            error.frames.push(from.template.frame(span));
            error
        })
    }

    fn mark(&mut self, span: &Span, verbatim: bool) {
        if self.context.stack.len() == 1 {
            self.out.map.marks.push(Mark { output: self.out.text.len(), source: span.start, verbatim });
        }
    }

    /// Counts a step and a level, so that neither time nor the stack can run out.
    fn descend(&mut self) -> Result<(), String> {
        self.depth += 1;
        if self.depth > 20 * limits::CALL_DEPTH {
            return Err("blocks and calls nest too deeply".to_owned());
        }
        self.context.spend(1)
    }

    fn nodes(&mut self, nodes: &[Node], scope: Scope<'_>, dot: &Value) -> Outcome<Flow> {
        for node in nodes {
            match node {
                Node::Text(span) => {
                    self.mark(span, true);
                    self.out.text.extend_from_slice(scope.template.source(span));
                    check_size(self.out.text.len()).map_err(|message| scope.template.error(span, message))?;
                }
                Node::Print(expr) => {
                    let value = self.pipeline(expr, scope, dot)?;
                    self.mark(&expr.span, false);
                    self.print(&value).map_err(|message| scope.template.error(&expr.span, message))?;
                }
                Node::Silent(expr) => drop(self.pipeline(expr, scope, dot)?),
                Node::Branch(branch) => {
                    let value = self.pipeline(&branch.condition, scope, dot)?;
                    self.descend()
                        .map_err(|message| scope.template.error(&branch.condition.span, message))?;
                    let flow = match value.is_true() {
                        true => {
                            self.nodes(&branch.then, scope, if branch.sets_dot { &value } else { dot })?
                        }
                        false => self.nodes(&branch.otherwise, scope, dot)?,
                    };
                    self.depth -= 1;
                    if flow != Flow::Next {
                        return Ok(flow);
                    }
                }
                Node::Range(range) => {
                    if self.range(range, scope, dot)? == Flow::Continue {
                        return Ok(Flow::Continue);
                    }
                }
                Node::Template { name, data, span } => {
                    let data =
                        data.as_ref().map_or(Ok(Value::Missing), |data| self.pipeline(data, scope, dot))?;
                    let found = self.context.spend(1).and_then(|()| self.find(name));
                    let template = found.map_err(|message| scope.template.error(span, message))?;
                    self.mark(span, false);
                    self.call_template(&template, data, scope, span)?;
                }
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
            }
        }
        Ok(Flow::Next)
    }

    fn print(&mut self, value: &Value) -> Result<(), String> {
        match value {
            Value::Str(text) => self.out.text.extend_from_slice(text),
            Value::Missing | Value::Nil => self.out.text.extend_from_slice(NO_VALUE),
            Value::Record(record) if let Some(show) = record.of.in_action => {
                self.out.text.extend(show(record).bytes())
            }
            other => format::print(&mut self.out.text, other)?,
        }
        check_size(self.out.text.len())
    }

    fn range(&mut self, range: &Loop, scope: Scope<'_>, dot: &Value) -> Outcome<Flow> {
        let over = self.pipeline(&range.over, scope, dot)?;
        let error = |message: String| scope.template.error(&range.over.span, message);
        let numbered = |(index, item)| (Value::int(index as i64), item);
        let turns: Box<dyn Iterator<Item = (Value, Value)>> = match &over {
            Value::List(items, _) => Box::new(items.iter().cloned().enumerate().map(numbered)),
            Value::Bytes(bytes) => Box::new(
                bytes.iter().map(|byte| Value::Int((*byte).into(), IntType::Uint8)).enumerate().map(numbered),
            ),
            Value::Map(map, _) => Box::new(map.snapshot().into_iter().map(|(key, item)| (key.into(), item))),
            Value::Int(count, of) if range.key.is_none() => {
                Box::new((0..*count).map(|turn| (Value::Missing, Value::Int(turn, *of))))
            }
            Value::Missing | Value::Nil | Value::NilOf(_) => Box::new(std::iter::empty()),
            other => return Err(error(format!("range can't iterate over a {}", other.type_name()))),
        };
        let mut is_empty = true;
        for (key, item) in turns {
            is_empty = false;
            self.context.spend(range.body.len() / 8).and_then(|()| self.descend()).map_err(error)?;
            for (slot, value) in [(range.key, &key), (range.item, &item)] {
                if let Some(slot) = slot {
                    self.variables[scope.base + slot] = value.clone();
                }
            }
            let flow = self.nodes(&range.body, scope, &item)?;
            self.depth -= 1;
            if flow == Flow::Break {
                break;
            }
        }
        if !is_empty {
            return Ok(Flow::Next);
        }
        for slot in range.key.into_iter().chain(range.item) {
            self.variables[scope.base + slot] = over.clone();
        }
        self.nodes(&range.otherwise, scope, dot)
    }

    fn pipeline(&mut self, expr: &Expr, scope: Scope<'_>, dot: &Value) -> Outcome<Value> {
        let value = self.eval(expr, scope, dot)?;
        Ok(if matches!(value, Value::Nil) { Value::Missing } else { value })
    }

    fn eval(&mut self, expr: &Expr, scope: Scope<'_>, dot: &Value) -> Outcome<Value> {
        let error = |message: String| scope.template.error(&expr.span, message);
        Ok(match &expr.kind {
            Kind::Nil => Value::Missing,
            Kind::Bool(value) => Value::Bool(*value),
            Kind::Int(value) => Value::int(*value),
            Kind::Float(value) => Value::Float(*value),
            Kind::Text(text) => Value::Str(text.clone()),
            Kind::Dot => dot.clone(),
            Kind::Variable(slot) => self.variables[scope.base + slot].clone(),
            Kind::Fields { variable, path } => {
                let base = variable.map_or(dot, |slot| &self.variables[scope.base + slot]);
                fields(&mut self.context, base, scope.template.source(path)).map_err(error)?
            }
            Kind::Chain(chain) => {
                let base = self.eval(&chain.base, scope, dot)?;
                let path = scope.template.source(&chain.path);
                if chain.arguments.list.is_empty() {
                    return fields(&mut self.context, &base, path).map_err(error);
                }
                let (path, name) = path.rsplit_once_str(".").unwrap_or_default();
                let receiver = fields(&mut self.context, &base, path).map_err(error)?;
                match method(&receiver, name) {
                    Some(method) => self.call(method, Some(receiver), &chain.arguments, expr, scope, dot)?,
                    None if matches!(receiver, Value::Missing) => Value::Missing,
                    None => {
                        return Err(error(format!(
                            "{} is not a method, so it takes no arguments",
                            name.as_bstr()
                        )));
                    }
                }
            }
            Kind::Call(function, arguments) => self.call(function, None, arguments, expr, scope, dot)?,
            Kind::Group(inner) => self.pipeline(inner, scope, dot)?,
            Kind::Assign(slot, inner) => {
                let value = self.pipeline(inner, scope, dot)?;
                self.variables[scope.base + slot] = value.clone();
                value
            }
            Kind::Invalid(message) => return Err(error((*message).to_owned())),
        })
    }

    fn call(
        &mut self,
        function: &'static Function,
        receiver: Option<Value>,
        arguments: &Arguments,
        expr: &Expr,
        scope: Scope<'_>,
        dot: &Value,
    ) -> Outcome<Value> {
        let error = |message: String| scope.template.error(&expr.span, message);
        self.descend().map_err(error)?;
        let (written, piped) = match arguments.list.split_last() {
            Some((last, written)) if arguments.piped => (written, Some(self.pipeline(last, scope, dot)?)),
            _ => (&arguments.list[..], None),
        };
        let start = self.arguments.len();
        self.arguments.extend(receiver);
        for argument in written {
            let value = match (&argument.kind, self.eval(argument, scope, dot)?) {
                (Kind::Int(_) | Kind::Float(_), constant) => {
                    function.fit_constant(self.arguments.len() - start, constant)
                }
                (_, value) => value,
            };
            if matches!(function.action, Action::StopAt(truth) if truth == value.is_true()) {
                self.arguments.truncate(start);
                self.depth -= 1;
                return Ok(value);
            }
            self.arguments.push(value);
        }
        self.arguments.extend(piped);
        let result = match function.action {
            Action::Include | Action::Tpl => {
                function.check(&self.arguments[start..]).map_err(error)?;
                let data = self.arguments.pop().filter(|data| !data.is_nil()).unwrap_or_default();
                let text = self.arguments[start].as_str().cloned().unwrap_or_default();
                match function.action {
                    Action::Tpl => self.tpl(text, data, scope, &expr.span)?,
                    _ => self.capture(&*self.find(&text).map_err(error)?, data, scope, &expr.span)?,
                }
                .into()
            }
            _ => function.call(&mut self.context, &self.arguments[start..]).map_err(error)?,
        };
        self.arguments.truncate(start);
        self.depth -= 1;
        Ok(result)
    }

    fn capture(&mut self, template: &Template, data: Value, from: Scope<'_>, span: &Span) -> Outcome<Str> {
        let start = self.out.text.len();
        self.call_template(template, data, from, span)?;
        let text = Str::from(&self.out.text[start..]);
        self.out.text.truncate(start);
        self.context.allocate(text.len()).map_err(|message| from.template.error(span, message))?;
        Ok(text)
    }

    fn tpl(&mut self, mut text: Str, data: Value, from: Scope<'_>, span: &Span) -> Outcome<Str> {
        if text.contains_str(b"{{") {
            let template = self.parse_inline(text).map_err(|mut error| {
                error.frames.push(from.template.frame(span));
                error
            })?;
            let mut defines = Templates::default();
            defines.add_defines(None, &template.file);
            self.inline_defines.push(defines);
            text = self.capture(&template, data, from, span)?;
            self.inline_defines.pop();
        }
        Ok(if text.contains_str(NO_VALUE) { text.replace(NO_VALUE, b"").into() } else { text })
    }

    fn parse_inline(&mut self, text: Str) -> Outcome<Rc<Template>> {
        if let Some(template) = self.templates.inline.borrow().get(&text) {
            return Ok(template.clone());
        }
        let file = Arc::new(parse(text.clone(), &[])?);
        let template = Rc::new(Template { name: "tpl".into(), file_name: None, file, define: None });
        self.templates.inline.borrow_mut().insert(text, template.clone());
        Ok(template)
    }
}

pub fn method(receiver: &Value, name: &[u8]) -> Option<&'static Function> {
    receiver.go_type()?.methods.iter().find(|method| method.name.as_bytes() == name)
}

/// Follows a path such as `.a.b`.
fn fields(context: &mut Context<'_>, base: &Value, path: &[u8]) -> Result<Value, String> {
    let mut reached = None;
    for name in path.split(|byte| *byte == b'.').skip(1) {
        reached = Some(field(context, reached.as_ref().unwrap_or(base), name)?);
    }
    Ok(reached.unwrap_or_else(|| base.clone()))
}

fn field(context: &mut Context<'_>, receiver: &Value, name: &[u8]) -> Result<Value, String> {
    if let Some(method) = method(receiver, name) {
        return method.call(context, std::slice::from_ref(receiver));
    }
    let found = match receiver {
        Value::Map(map, of) => Some(map.get(name).unwrap_or_else(|| zero_element(of))),
        Value::NilOf(of) if receiver.kind() == "map" => Some(zero_element(of)),
        Value::Record(record) if name[0].is_ascii_uppercase() => record.get(name).cloned(),
        Value::Missing => Some(Value::Missing),
        Value::Nil => {
            return Err(format!(
                "nil pointer evaluating .{}: the value before it is not set",
                name.as_bstr()
            ));
        }
        _ => None,
    };
    found.ok_or_else(|| format!("can't evaluate field {} in type {}", name.as_bstr(), receiver.type_name()))
}

pub(super) fn zero_element(of: &super::GoType) -> Value {
    if of.is(&types::STRING_MAP) { "".into() } else { Value::Nil }
}
