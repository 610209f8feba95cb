//! Executes parsed templates.

use std::rc::Rc;

use bstr::ByteSlice;

use super::context::check_size;
use super::functions::{Action, Function};
use super::journal::Effects;
use super::memo::Memo;
use super::output::{NO_VALUE, Output};
use super::reach::{Ending, FileReach};
use super::syntax::{Arguments, Block, Expr, Kind, Loop, Node, Span};
use super::templates::{Template, Templates};
use super::{Context, Error, IntType, MissingKey, Str, Value, format, types, with_stack};
use crate::limits;

/// Blocks and function calls that may stand around each nested template.
const LEVELS_PER_CALL: usize = 20;

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
    /// The rest of the file's output was known.
    Done,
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
    memo: Memo,
    reach: FileReach<'a>,
}

/// What a file has done besides printing, so that a later run can pass over it, or over its end.
pub struct Course {
    effects: Effects,
    ending: Option<Ending>,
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
            memo: Memo::default(),
            reach: FileReach::default(),
        }
    }

    pub fn render_recording(&mut self, name: &[u8], data: Value) -> Result<(Output, Course), Error> {
        let mark = self.context.journal.mark();
        let (output, ending) = self.render_file(name, data, None)?;
        Ok((output, Course { effects: self.context.journal.effects_since(mark), ending }))
    }

    /// Renders a file with other draws, as far as they can matter.
    pub fn render_again(&mut self, name: &[u8], data: Value, course: &'a Course) -> Result<Output, Error> {
        let (output, ending) = self.render_file(name, data, course.ending.as_ref())?;
        if ending.is_some() && course.ending.is_some() {
            self.pass_over(course);
        }
        Ok(output)
    }

    /// Changes the maps that a file shares with others as it did, without running it.
    pub fn pass_over(&mut self, course: &Course) {
        self.memo.start_replay(&self.context);
        self.context.journal.replay(&course.effects);
        self.memo.catch_up(&self.context);
    }

    pub fn render(&mut self, name: &[u8], data: Value) -> Result<Output, Error> {
        self.render_file(name, data, None).map(|(output, _)| output)
    }

    fn render_file(
        &mut self,
        name: &[u8],
        data: Value,
        known: Option<&'a Ending>,
    ) -> Result<(Output, Option<Ending>), Error> {
        self.reach = FileReach::up_to(known);
        let template = self.find(name)?;
        let mark = self.context.journal.mark();
        self.memo.start_file(&self.context, &data);
        self.run(&template, data).map_err(|error| *error)?;
        self.memo.catch_up(&self.context);
        let changed_shared_values = self.context.journal.outlived(mark);
        self.context.report_reads();
        let ending = if self.context.host.is_observing() {
            self.context.journal.taint(mark);
            None
        } else {
            self.reach.ending(&self.out.text)
        };
        self.context.host.end_file(changed_shared_values);
        let mut output = std::mem::take(&mut self.out);
        limits::hold(output.weight())?;
        if self.context.missing_key == MissingKey::AsHelm {
            output.drop_no_value();
        }
        Ok((output, ending))
    }

    fn find(&self, name: &[u8]) -> Result<Rc<Template>, String> {
        let mut sets = self.inline_defines.iter().rev().chain([self.templates]);
        sets.find_map(|set| set.get(name)).ok_or_else(|| format!("no template is named {:?}", name.as_bstr()))
    }

    fn run(&mut self, template: &Template, data: Value) -> Outcome<()> {
        let (body, base) = (template.body(), self.variables.len());
        self.variables.push(data.clone());
        self.variables.resize(base + body.slots, Value::Missing);
        self.context.stack.push(template.name.clone());
        with_stack(self.depth + self.context.stack.len(), || {
            self.nodes(&body.nodes, Scope { template, base }, &data)
        })?;
        self.context.stack.pop();
        self.variables.truncate(base);
        Ok(())
    }

    /// Whether the file's own actions are running, and not those of a template that it includes.
    fn is_in_file(&self) -> bool {
        self.context.stack.len() == 1
    }

    fn mark(&mut self, span: &Span, verbatim: bool) {
        if self.is_in_file() {
            self.out.mark(span.start, verbatim);
        }
    }

    /// Counts a step and a level, so that neither time nor the stack can run out.
    fn descend(&mut self) -> Result<(), String> {
        self.depth += 1;
        limits::CALL_DEPTH.check(self.depth / LEVELS_PER_CALL, "the nesting of calls")?;
        limits::spend(1)
    }

    /// Counts what was just printed. Reading the output takes as much memory again.
    #[inline]
    fn count_printed(&self, bytes: usize) -> Result<(), String> {
        if self.out.weight() > limits::room() / 2 {
            limits::hold(2 * self.out.weight() + 2)?;
        }
        limits::spend(1 + bytes / 64)
    }

    fn nodes(&mut self, block: &Block, scope: Scope<'_>, dot: &Value) -> Outcome<Flow> {
        for node in scope.template.nodes(block)? {
            match node {
                Node::Text(span) => {
                    self.mark(span, true);
                    self.out.text.extend_from_slice(scope.template.source(span));
                    self.count_printed(span.len()).map_err(|message| scope.template.error(span, message))?;
                }
                Node::Print(expr) if self.is_in_file() => {
                    if self.print_in_file(expr, scope, dot)? == Flow::Done {
                        return Ok(Flow::Done);
                    }
                }
                Node::Print(expr) => drop(self.print_action(expr, scope, dot)?),
                Node::Silent(expr) => {
                    self.pipeline(expr, scope, dot)?;
                    limits::spend(1).map_err(|message| scope.template.error(&expr.span, message))?;
                }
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
                    if let flow @ (Flow::Continue | Flow::Done) = self.range(range, scope, dot)? {
                        return Ok(flow);
                    }
                }
                Node::Template { name, data, span } => {
                    let data =
                        data.as_ref().map_or(Ok(Value::Missing), |data| self.pipeline(data, scope, dot))?;
                    let found = limits::spend(1 + name.len() / 128).and_then(|()| self.find(name));
                    let template = found.map_err(|message| scope.template.error(span, message))?;
                    self.mark(span, false);
                    let text = self.capture(&template, data, scope, span)?;
                    self.print(&text.into()).map_err(|message| scope.template.error(span, message))?;
                }
                Node::Break => return Ok(Flow::Break),
                Node::Continue => return Ok(Flow::Continue),
            }
        }
        Ok(Flow::Next)
    }

    fn print_action(&mut self, expr: &Expr, scope: Scope<'_>, dot: &Value) -> Outcome<Value> {
        let value = self.pipeline(expr, scope, dot)?;
        self.mark(&expr.span, false);
        self.print(&value).map_err(|message| scope.template.error(&expr.span, message))?;
        Ok(value)
    }

    fn print_in_file(&mut self, expr: &Expr, scope: Scope<'_>, dot: &Value) -> Outcome<Flow> {
        let before = self.reach.before_print(&mut self.context);
        let (value, length) = (self.print_action(expr, scope, dot)?, self.out.text.len());
        match before.and_then(|before| self.reach.after_print(&mut self.context, before, &value, length)) {
            Some(rest) => {
                self.out.text.extend_from_slice(rest);
                Ok(Flow::Done)
            }
            None => Ok(Flow::Next),
        }
    }

    fn print(&mut self, value: &Value) -> Result<(), String> {
        let start = self.out.text.len();
        match value {
            Value::Str(text) => self.out.text.extend_from_slice(text),
            Value::Missing | Value::Nil => self.out.text.extend_from_slice(NO_VALUE),
            Value::Record(record) if let Some(show) = record.of.in_action => {
                self.out.text.extend(show(record).bytes())
            }
            other => self.out.text.extend(format::sprint(std::slice::from_ref(other))?),
        }
        self.count_printed(self.out.text.len() - start)
    }

    fn range(&mut self, range: &Loop, scope: Scope<'_>, dot: &Value) -> Outcome<Flow> {
        let over = self.pipeline(&range.over, scope, dot)?;
        let error = |message: String| scope.template.error(&range.over.span, message);
        let numbered = |(index, item)| (Value::int(index as i64), item);
        let turns: Box<dyn Iterator<Item = (Value, Value)>> = match &over {
            Value::List(items, _) => Box::new(items.iter().cloned().enumerate().map(numbered)),
            Value::Bytes(bytes) => Box::new(
                bytes
                    .read()
                    .map_err(error)?
                    .iter()
                    .map(|byte| Value::Int((*byte).into(), IntType::Uint8))
                    .enumerate()
                    .map(numbered),
            ),
            Value::Map(map, _) => {
                let entries = map.snapshot();
                limits::spend(entries.len() / 2).map_err(error)?;
                Box::new(entries.into_iter().map(|(key, item)| (key.into(), item)))
            }
            Value::Int(count, of) if range.key.is_none() => {
                Box::new((0..*count).map(|turn| (Value::Missing, Value::Int(turn, *of))))
            }
            Value::Missing | Value::Nil | Value::NilOf(_) => Box::new(std::iter::empty()),
            other => return Err(error(format!("range can't iterate over a {}", other.type_name()))),
        };
        let mut is_empty = true;
        for (key, item) in turns {
            is_empty = false;
            self.descend().map_err(error)?;
            for (slot, value) in [(range.key, &key), (range.item, &item)] {
                if let Some(slot) = slot {
                    self.variables[scope.base + slot] = value.clone();
                }
            }
            let flow = self.nodes(&range.body, scope, &item)?;
            self.depth -= 1;
            match flow {
                Flow::Break => break,
                Flow::Done => return Ok(flow),
                Flow::Next | Flow::Continue => {}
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
                self.reach.assignments += usize::from(self.is_in_file());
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
        limits::spend(arguments.list.len() / 2).and_then(|()| self.descend()).map_err(error)?;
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
                limits::spend(text.len() / 128).map_err(error)?;
                match function.action {
                    Action::Tpl => self.tpl(text, data, scope, &expr.span)?,
                    _ => self.capture(&*self.find(&text).map_err(error)?, data, scope, &expr.span)?,
                }
                .into()
            }
            _ => match function.call(&mut self.context, &self.arguments[start..]) {
                Ok(result) => result,
                Err(message) => self
                    .context
                    .host
                    .excuse(function.name, &self.arguments[start..])
                    .ok_or_else(|| error(message))?,
            },
        };
        self.arguments.truncate(start);
        self.depth -= 1;
        Ok(result)
    }

    fn capture(&mut self, template: &Template, data: Value, from: Scope<'_>, span: &Span) -> Outcome<Str> {
        self.context.report_reads();
        // Within a `tpl` text that defines templates, a name may mean something else.
        let found = match self.inline_defines.is_empty() {
            true => self.memo.find(&self.context, std::ptr::from_ref(template).addr(), &data),
            false => Err(None),
        };
        let pending = match found {
            Ok(text) => return Ok(text),
            Err(pending) => pending,
        };
        let error = |message: String| from.template.error(span, message);
        limits::CALL_DEPTH
            .check(self.context.stack.len(), "the nesting of templates that call each other")
            .map_err(error)?;
        limits::spend(4 + template.body().slots / 8).map_err(error)?;
        let start = self.out.text.len();
        self.run(template, data).map_err(|mut error| {
            error.frames.push(from.template.frame(span));
            error
        })?;
        check_size(self.out.text.len() - start).map_err(error)?;
        let text = Str::from(&self.out.text[start..]);
        self.out.text.truncate(start);
        self.context.report_reads();
        pending.into_iter().for_each(|pending| self.memo.keep(&self.context, pending, &text));
        Ok(text)
    }

    fn tpl(&mut self, mut text: Str, data: Value, from: Scope<'_>, span: &Span) -> Outcome<Str> {
        if text.contains_str(b"{{") {
            let template = self.templates.inline(text).map_err(|mut error| {
                error.frames.push(from.template.frame(span));
                error
            })?;
            let outer = self.inline_defines.len();
            self.inline_defines.extend(Templates::defined_in(&template));
            text = self.capture(&template, data, from, span)?;
            self.inline_defines.truncate(outer);
        }
        Ok(if text.contains_str(NO_VALUE) { text.replace(NO_VALUE, b"").into() } else { text })
    }
}

pub fn method(receiver: &Value, name: &[u8]) -> Option<&'static Function> {
    receiver.go_type()?.methods.iter().find(|method| method.name.as_bytes() == name)
}

/// Follows a path such as `.a.b`.
fn fields(context: &mut Context<'_>, base: &Value, path: &[u8]) -> Result<Value, String> {
    limits::spend(path.len() / 16)?;
    if context.missing_key == MissingKey::AsHelm
        && let Some(found) = through_maps(base, path)
    {
        return Ok(found);
    }
    let (mut reached, mut rest) = (None, path);
    while let Some((name, after)) = first_field(rest) {
        let found = field(context, reached.as_ref().unwrap_or(base), name);
        (reached, rest) =
            (Some(found.or_else(|message| context.host.excuse(".", &[]).ok_or(message))?), after);
    }
    Ok(reached.unwrap_or_else(|| base.clone()))
}

/// Nearly every path leads through nothing but maps, and none on the way needs to be cloned.
fn through_maps(value: &Value, path: &[u8]) -> Option<Value> {
    const LONGEST: usize = 256;
    let (Value::Map(map, of), ..LONGEST) = (value, path.len()) else { return None };
    let (name, rest) = first_field(path)?;
    if !of.methods.is_empty() && name[0].is_ascii_uppercase() {
        return None;
    }
    match (map.entries().get(name), rest) {
        (Some(found), []) => Some(found.clone()),
        (Some(found), _) => through_maps(found, rest),
        (None, []) => Some(zero_element(of)),
        (None, _) => None,
    }
}

#[inline]
fn first_field(path: &[u8]) -> Option<(&[u8], &[u8])> {
    let names = path.get(1..)?;
    Some(names.split_at(names.iter().position(|byte| *byte == b'.').unwrap_or(names.len())))
}

fn field(context: &mut Context<'_>, receiver: &Value, name: &[u8]) -> Result<Value, String> {
    if let Some(method) = method(receiver, name) {
        return method.call(context, std::slice::from_ref(receiver));
    }
    if matches!(name, b"IsUpgrade" | b"IsInstall") {
        context.host.asked_if_upgrade();
    }
    let found = match receiver {
        Value::Map(map, of) => match (map.get(name), context.missing_key) {
            (None, MissingKey::Error) => {
                return Err(format!("map has no entry for key \"{}\"", name.as_bstr()));
            }
            (None, MissingKey::Default) => Some(Value::Missing),
            (found, _) => Some(found.unwrap_or_else(|| zero_element(of))),
        },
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
