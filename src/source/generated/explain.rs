//! Works out how a value was made, from what it is in each run.

use data_encoding::BASE64;

use super::Runs;
use super::pieces::{Explained, Pieces};
use super::sampler::{Event, SHORT_KEY, Trace};
use super::transparent::is_transparent;
use crate::error::Error;
use crate::gotemplate::{Map, Str, Value, Walk, text_of, to_json_value, types};
use crate::secrets::recipe::{Expr, Generator, Part, Step};

/// A chart that feeds its results back into themselves makes expressions that double at each turn.
const LARGEST_EXPR: usize = 1 << 20;

/// A shorter text could be taken for another by chance.
const SHORTEST_PIECE: usize = 4;

/// One call, as each run made it.
struct Calls<'e>(Vec<&'e Event>);

/// A value that is no text, differs between the runs, and whose making is known.
struct Known {
    values: Vec<Value>,
    made: Explained,
}

/// An input that a template tests, and whose stand-in says nothing about the real one.
pub enum Tested {
    Clock,
    /// The name of a Secret and of its key.
    SecretKey(String),
}

pub struct Explainer<'a> {
    steps: &'a mut Vec<Step>,
    wanted: Runs,
    saw_short_value: bool,
    picked_by_short_key: bool,
    /// Whether it has seen the clock or a Secret's key.
    has_opaque_input: bool,
    /// By their numbers, where they are such.
    others: foldhash::HashMap<Vec<Option<i64>>, Vec<Known>>,
    pieces: Pieces,
}

fn same(first: &Value, second: &Value) -> bool {
    first.deep_equal(second, &mut Walk::default()).unwrap_or(false)
}

fn all_same(values: &[&Value]) -> bool {
    values[1..].iter().all(|other| same(values[0], other))
}

fn numbers(values: &[&Value]) -> Vec<Option<i64>> {
    values.iter().map(|value| if let Value::Int(number, _) = value { Some(*number) } else { None }).collect()
}

fn texts(values: &[&Value]) -> Option<Vec<Str>> {
    values.iter().map(|value| text_of(value).ok()).collect()
}

fn slices(texts: &[Str]) -> Vec<&[u8]> {
    texts.iter().map(|text| &**text).collect()
}

impl<'e> Calls<'e> {
    fn function(&self) -> &'static str {
        self.0[0].function
    }

    fn results(&self) -> Vec<&'e Value> {
        self.0.iter().map(|event| &event.result).collect()
    }

    /// Each argument, as each run gave it.
    fn arguments(&self) -> impl Iterator<Item = Vec<&'e Value>> {
        (0..self.0[0].arguments.len()).map(|at| self.0.iter().map(|event| &event.arguments[at]).collect())
    }

    /// Whether further runs may give results that differ, where these agree.
    fn may_agree_by_chance(&self) -> bool {
        let given = &self.0[0].arguments;
        let is_long =
            |value: &Value| value.as_record().is_some() || value.as_str().is_some_and(|text| text.len() >= 6);
        let mut differing = self.arguments().filter(|values| !all_same(values)).map(|values| values[0]);
        match self.function() {
            "eq" | "ne" | "deepEqual" | "has" => {
                !given.iter().any(is_empty) && differing.any(|value| !is_long(value))
            }
            // No generator makes braces or line breaks, and none of these runs would hit on a long text.
            "contains" | "hasPrefix" | "hasSuffix" => {
                let is_likely =
                    |needle: &Str| needle.len() < 3 && needle.iter().all(u8::is_ascii_alphanumeric);
                given[0].as_str().is_some_and(is_likely) && differing.next().is_some()
            }
            _ => differing.next().is_some(),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_nil() || value.as_str().is_some_and(|text| text.is_empty())
}

/// The calls that all runs made alike, and whether those are all of them. A generated value that chooses a branch
/// ends that, except for the calls at the end and the generators' own.
fn in_step<'e>(traces: &[&'e Trace]) -> (Vec<Calls<'e>>, bool) {
    let alike = |events: &Vec<&Event>| {
        let shape = |event: &Event| (event.function, event.site, event.arguments.len());
        events.iter().all(|event| shape(event) == shape(events[0]))
    };
    let shortest = traces.iter().map(|trace| trace.events.len()).min().unwrap_or_default();
    let from_start = (0..shortest).map(|at| Vec::from_iter(traces.iter().map(|trace| &trace.events[at])));
    let mut calls: Vec<Calls<'_>> = from_start.take_while(alike).map(Calls).collect();
    let start = calls.len();
    if traces.iter().all(|trace| trace.events.len() == start) {
        return (calls, true);
    }
    let back = |at: usize| Vec::from_iter(traces.iter().map(|trace| &trace.events[trace.events.len() - at]));
    let end: Vec<Calls<'_>> = (1..=shortest - start).map(back).take_while(alike).map(Calls).collect();
    let between = |trace: &'e Trace| &trace.events[start..trace.events.len() - end.len()];
    let by_site = |trace: &&'e Trace| -> foldhash::HashMap<u64, &'e Event> {
        between(trace).iter().filter_map(|event| Some((event.site?, event))).collect()
    };
    let by_site: Vec<_> = traces.iter().map(by_site).collect();
    for site in between(traces[0]).iter().filter_map(|event| event.site) {
        let events: Option<Vec<&Event>> = by_site.iter().map(|events| events.get(&site).copied()).collect();
        calls.extend(events.filter(alike).map(Calls));
    }
    calls.extend(end.into_iter().rev());
    (calls, false)
}

impl Tested {
    pub fn refusal(&self, path: &str) -> Error {
        match self {
            Self::Clock => {
                Error::new(format!("{path} tests the time, so its result depends on when it is rendered"))
                    .note("to render it for a time of your choice, set SOURCE_DATE_EPOCH")
            }
            Self::SecretKey(name) => Error::new(format!(
                "{path} tests the content of {name}, which a render never sees"
            ))
            .note("give that value in an encrypted file, or use the chart's setting for an existing Secret"),
        }
    }
}

impl<'a> Explainer<'a> {
    pub fn new(steps: &'a mut Vec<Step>) -> Self {
        Self {
            steps,
            wanted: Runs::Pair,
            saw_short_value: false,
            picked_by_short_key: false,
            has_opaque_input: false,
            others: Default::default(),
            pieces: Pieces::default(),
        }
    }

    /// How many runs it takes to see every field that may differ.
    pub(super) fn wanted(&self) -> Runs {
        if self.saw_short_value && self.picked_by_short_key { Runs::Many } else { self.wanted }
    }

    /// Whether a generated value may have decided what the templates do.
    pub fn may_branch(&self) -> bool {
        self.wanted > Runs::Pair
    }

    fn want(&mut self, runs: Runs) {
        self.wanted = self.wanted.max(runs);
    }

    /// Takes in the calls of one file in each run.
    pub fn learn(&mut self, traces: &[&Trace]) -> Option<Tested> {
        self.picked_by_short_key |= traces[0].picked_by_short_key;
        let (calls, is_whole) = in_step(traces);
        if !is_whole {
            self.want(Runs::Many);
        }
        let mut tested = None;
        for call in calls {
            let results = call.results();
            if self.has_opaque_input && matches!(results[0], Value::Bool(_)) {
                tested = tested.or_else(|| self.tested_by(&call));
            }
            if call.0[0].site.is_some() {
                self.learn_step(&call);
            } else if !all_same(&results) {
                self.learn_call(&call);
            } else if call.may_agree_by_chance() {
                self.want(Runs::Many);
            }
        }
        tested
    }

    fn tested_by(&self, call: &Calls<'_>) -> Option<Tested> {
        let (constants, varying): (Vec<_>, Vec<_>) = call.arguments().partition(|values| all_same(values));
        let constants = Vec::from_iter(constants.iter().map(|values| values[0]));
        // Charts ask whether a value is set, and whether it is a template.
        if constants
            .iter()
            .any(|value| is_empty(value) || value.as_str().is_some_and(|text| &**text == b"{{"))
        {
            return None;
        }
        let is_punctuation =
            |value: &&Value| value.as_str().is_some_and(|text| !text.iter().any(u8::is_ascii_alphanumeric));
        for made in varying.iter().map(|values| self.value(values).expr) {
            let mut used = made.steps(self.steps).into_iter().map(|step| &self.steps[step]);
            if let Some(read) = used.find(|step| step.generator == Generator::SecretKey)
                && let [Expr::Text(secret), Expr::Text(key)] = &read.arguments[..]
            {
                return Some(Tested::SecretKey(format!("the key {key} of Secret/{secret}")));
            }
            // Two times from the clock compare alike whenever they are taken, as where a chart tests a duration.
            if made.follows_clock(self.steps)
                && !constants.is_empty()
                && !constants.iter().any(is_punctuation)
            {
                return Some(Tested::Clock);
            }
        }
        None
    }

    fn learn_step(&mut self, call: &Calls<'_>) {
        let Some(generator) = Generator::named(call.function()) else { return };
        let Explained { expr, needs } =
            Explained::from_parts(call.arguments().map(|values| self.value(&values)), |all| {
                Expr::List(all.into())
            });
        let (step, results) = (self.steps.len(), call.results());
        self.steps.push(Step { generator, arguments: expr.parts().to_vec() });
        self.has_opaque_input |= matches!(generator, Generator::Now | Generator::SecretKey);
        // Two draws of a character or a small number can be alike in every run so far.
        let is_taken = !all_same(&results) && self.value(&results).expr.is_known();
        let needs = if is_taken { needs.max(Runs::WholeAlphabet) } else { needs };
        self.remember(&results, Explained { expr: Expr::Output(step, Part::Whole), needs });
        for (field, part) in [("Cert", Part::Certificate), ("Key", Part::Key)] {
            let halves: Option<Vec<&Value>> =
                results.iter().map(|pair| pair.as_record()?.get(field)).collect();
            if let Some(halves) = halves.filter(|_| !(generator.takes_key() && part == Part::Key)) {
                self.remember(&halves, Explained { expr: Expr::Output(step, part), needs });
            }
        }
    }

    fn learn_call(&mut self, call: &Calls<'_>) {
        let (function, results) = (call.function(), call.results());
        if matches!(results[0], Value::Bool(_)) {
            self.want(Runs::Many);
        }
        let mut made = Explained::call(function, call.arguments().map(|values| self.value(&values)));
        let without_call = self.value(&results).expr;
        if without_call.is_known() {
            if without_call == made.expr || self.passes_on(call, made.expr.parts(), &without_call) {
                return;
            }
            made.needs = Runs::WholeAlphabet;
        }
        if made.expr.size() > LARGEST_EXPR {
            made.expr = Expr::call(function, Expr::Unknown);
        }
        self.remember(&results, made);
    }

    /// Whether a call that has left the stand-ins as they were does so for every draw.
    fn passes_on(&self, call: &Calls<'_>, arguments: &[Expr], result: &Expr) -> bool {
        if let [Expr::Call(inner, inner_arguments)] = arguments
            && matches!([call.function(), inner], ["b64dec", "b64enc"] | ["b64enc", "b64dec"])
        {
            return inner_arguments[0] == *result;
        }
        if call.function().contains("Yaml") && may_need_quotes(&call.0[0].result, result) {
            return false;
        }
        // A list that a call has made may have other items for other draws.
        let is_made =
            |(given, expr): (&Value, &Expr)| given.as_list().is_some() && matches!(expr, Expr::Call(..));
        !call.0[0].arguments.iter().zip(arguments).any(is_made)
            && is_transparent(call.function(), arguments, self.steps)
    }

    fn remember(&mut self, values: &[&Value], made: Explained) {
        if all_same(values) {
            return;
        }
        let is_long_text = |value: &&Value| value.as_str().is_some_and(|text| text.len() >= SHORTEST_PIECE);
        let is_telling = values.iter().all(|value| value.as_record().is_some() || is_long_text(value));
        if !is_telling && !self.has_fixed_fields(&made.expr) {
            self.want(Runs::Few);
        }
        if let Some(texts) = texts(values) {
            self.remember_text(texts, values[0].as_str().is_some(), &made);
        }
        // `split` gives a map, whose fields a template reads without any call.
        if let Some(maps) = values.iter().map(|value| value.as_map()).collect::<Option<Vec<_>>>() {
            for (key, _) in maps[0].snapshot() {
                let parts = Vec::from_iter(maps.iter().map(|map| map.get(&*key).unwrap_or_default()));
                let parts = Vec::from_iter(&parts);
                if !self.value(&parts).expr.is_known() {
                    self.remember(
                        &parts,
                        Explained::call("index", [made.clone(), Expr::literal(&key).into()]),
                    );
                }
            }
        }
        if values[0].as_str().is_none() {
            let known = Known { values: values.iter().copied().cloned().collect(), made };
            self.others.entry(numbers(values)).or_default().push(known);
        }
    }

    /// Whether it is a text that is split where no draw can put a separator. Each field is then judged alone.
    fn has_fixed_fields(&self, made: &Expr) -> bool {
        matches!(made, Expr::Call(function, arguments)
            if &**function == "split" && is_transparent(function, arguments, self.steps))
    }

    fn remember_text(&mut self, texts: Vec<Str>, is_text: bool, made: &Explained) {
        self.saw_short_value |= texts[0].len() <= SHORT_KEY;
        // A block scalar may drop the newline at the end of a PEM text.
        if texts.iter().all(|text| text.ends_with(b"\n")) && matches!(made.expr, Expr::Output(..)) {
            let trimmed = texts.iter().map(|text| text.trim_ascii().into()).collect();
            self.pieces.add(trimmed, Explained::call("trim", [made.clone()]));
        }
        // A number prints as the digits that it was read from, unless those start with a zero.
        let is_taken = !is_text && self.pieces.cut(slices(&texts)).expr.is_known();
        let needs = if is_taken { Runs::WholeAlphabet } else { made.needs };
        self.pieces.add(texts, Explained { expr: made.expr.clone(), needs });
    }

    /// `values` has one value for each run.
    fn value(&self, values: &[&Value]) -> Explained {
        if let Some(texts) = values.iter().map(|value| Some(&**value.as_str()?)).collect() {
            return self.pieces.cut(texts);
        }
        let is_constant = all_same(values);
        let is_alike = |known: &&Known| known.values.iter().zip(values).all(|(own, value)| same(own, value));
        let candidates = self.others.get(&numbers(values)).filter(|_| !is_constant);
        if let Some(known) = candidates.into_iter().flatten().rfind(is_alike) {
            return known.made.clone();
        }
        if let Some(lists) = values.iter().map(|value| value.as_list()).collect::<Option<Vec<_>>>() {
            return self.list(&lists);
        }
        let expr = match values[0] {
            Value::Record(record) if record.of.is(&types::CERTIFICATE) => return self.certificate(values),
            Value::Map(..) if is_constant => constant(values[0]),
            Value::Map(..) => return self.map(values).unwrap_or(Expr::Unknown.into()),
            _ if !is_constant => Expr::Unknown,
            Value::Int(number, _) => Expr::Int(*number),
            Value::Float(number) => Expr::Float(*number),
            Value::Bool(truth) => Expr::Bool(*truth),
            // The only nil that a generator takes is an empty list of names.
            nil if nil.is_nil() => Expr::List([].into()),
            _ => Expr::Unknown,
        };
        expr.into()
    }

    fn list(&self, lists: &[&[Value]]) -> Explained {
        if lists.iter().any(|list| list.len() != lists[0].len()) {
            return Expr::Unknown.into();
        }
        let items =
            (0..lists[0].len()).map(|at| self.value(&Vec::from_iter(lists.iter().map(|list| &list[at]))));
        Explained::from_parts(items, |items| Expr::List(items.into()))
    }

    fn map(&self, values: &[&Value]) -> Option<Explained> {
        let maps: Vec<&Map> = values.iter().map(|value| value.as_map()).collect::<Option<_>>()?;
        let (entries, mut arguments) = (maps[0].snapshot(), Vec::new());
        if maps.iter().any(|map| map.entries().len() != entries.len()) {
            return None;
        }
        for (key, first) in &entries {
            let items: Vec<Value> = maps.iter().map(|map| map.get(&**key)).collect::<Option<_>>()?;
            let items = Vec::from_iter(&items);
            let is_constant = first.as_str().is_none() && all_same(&items);
            arguments.push(Expr::literal(key).into());
            arguments.push(if is_constant { constant(first).into() } else { self.value(&items) });
        }
        Some(Explained::call("dict", arguments))
    }

    fn certificate(&self, values: &[&Value]) -> Explained {
        let half = |field: &str| {
            let texts: Option<Vec<&Value>> =
                values.iter().map(|value| value.as_record()?.get(field)).collect();
            Explained::call("b64enc", [texts.map_or(Expr::Unknown.into(), |texts| self.value(&texts))])
        };
        Explained::call("buildCustomCert", [half("Cert"), half("Key")])
    }

    /// How a field is made, from its text in each run.
    pub(super) fn text(&self, texts: &[String]) -> Explained {
        self.pieces.cut(texts.iter().map(String::as_bytes).collect())
    }

    /// How the content of a base64 field is made.
    pub(super) fn encoded(&self, texts: &[String]) -> Explained {
        let whole = self.text(texts);
        if let Expr::Call(function, arguments) = &whole.expr
            && &**function == "b64enc"
        {
            return Explained { expr: arguments[0].clone(), ..whole };
        }
        let decoded: Option<Vec<Vec<u8>>> =
            texts.iter().map(|text| BASE64.decode(text.as_bytes()).ok()).collect();
        let inner = decoded.map(|decoded| self.pieces.cut(decoded.iter().map(Vec::as_slice).collect()));
        inner.filter(|inner| inner.expr.is_known()).unwrap_or_else(|| Explained::call("b64dec", [whole]))
    }
}

/// Whether a varying part of some YAML may read as a number or a boolean for other draws.
fn may_need_quotes(written: &Value, made: &Expr) -> bool {
    let text = written.as_str().map(Str::text).unwrap_or_default();
    let may_read_otherwise = |part: &str| {
        let is_hex = part.bytes().all(|byte| byte.is_ascii_hexdigit());
        part.len() < if is_hex { 32 } else { 10 }
    };
    made.spans(&text).is_none_or(|spans| spans.into_iter().any(|(span, _)| may_read_otherwise(&text[span])))
}

/// A part of a map that is the same in each run.
fn constant(value: &Value) -> Expr {
    to_json_value(value)
        .map_or(Expr::Unknown, |json| Expr::call("mustFromJson", Expr::Text(json.to_string())))
}
