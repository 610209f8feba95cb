//! Works out how a value was made, from what it is in two runs.

use data_encoding::BASE64;

use super::sampler::{Event, SHORT_KEY};
use crate::gotemplate::{Str, Value, Walk, text_of, types};
use crate::secrets::recipe::{Expr, Generator, Part, Step};

/// A chart that feeds its results back into themselves makes expressions that double at each turn.
const LARGEST_EXPR: usize = 1 << 20;

const SHORTEST_PIECE: usize = 4;

/// A value that differs between the runs, and whose making is known.
struct Known {
    values: [Value; 2],
    expr: Expr,
}

/// A known value as it shows in text.
struct Piece {
    texts: [Str; 2],
    /// How many bytes the two start with alike.
    shared: usize,
    expr: Expr,
}

#[derive(Default)]
pub struct Explainer {
    pub steps: Vec<Step>,
    pub sites: Vec<u64>,
    /// Some call gave one result for different arguments, so more runs may differ where these two do not.
    pub saw_narrowing: bool,
    pub saw_short_value: bool,
    /// Some value that differs is no long text, so a template could tell the runs apart by it.
    saw_choice: bool,
    /// By their numbers, where they are such.
    others: foldhash::HashMap<[Option<i64>; 2], Vec<Known>>,
    /// By their first bytes that differ.
    pieces: foldhash::HashMap<[Option<u8>; 2], Vec<Piece>>,
}

fn same(first: &Value, second: &Value) -> bool {
    first.deep_equal(second, &mut Walk::default()).unwrap_or(false)
}

fn number(value: &Value) -> Option<i64> {
    if let Value::Int(number, _) = value { Some(*number) } else { None }
}

fn shared_prefix(first: &[u8], second: &[u8]) -> usize {
    first.iter().zip(second).take_while(|(a, b)| a == b).count()
}

impl Explainer {
    /// Whether a generated value may have decided what the templates do.
    pub fn may_branch(&self) -> bool {
        self.saw_narrowing || self.saw_choice
    }

    /// Takes in the calls of one file in both runs.
    pub fn learn(&mut self, first: &[Event], second: &[Event]) {
        let in_step = first
            .iter()
            .zip(second)
            .take_while(|(a, b)| a.function == b.function && a.site == b.site)
            .count();
        // A generated value chose a branch. Calls no longer pair up, except the generators' own.
        self.saw_narrowing |= in_step < first.len().max(second.len());
        let by_site: foldhash::HashMap<u64, &Event> =
            second[in_step..].iter().filter_map(|event| Some((event.site?, event))).collect();
        let later = first[in_step..].iter().filter_map(|event| Some((event, *by_site.get(&event.site?)?)));
        for (a, b) in first.iter().zip(second).take(in_step).chain(later) {
            let is_opaque = |value: &Value| {
                value.as_record().is_some() || value.as_str().is_some_and(|text| text.len() >= SHORTEST_PIECE)
            };
            self.saw_choice |= !(is_opaque(&a.result) && is_opaque(&b.result) || same(&a.result, &b.result));
            match a.site {
                Some(site) => self.learn_step(site, a, b),
                None if same(&a.result, &b.result) => self.saw_narrowing |= may_agree_by_chance(a, b),
                None => self.learn_call(a, b),
            }
        }
    }

    fn arguments(&self, a: &Event, b: &Event) -> Vec<Expr> {
        a.arguments.iter().zip(&b.arguments).map(|(first, second)| self.value(first, second)).collect()
    }

    fn learn_step(&mut self, site: u64, a: &Event, b: &Event) {
        let step = self.steps.len();
        let Some(generator) = Generator::named(a.function) else { return };
        self.steps.push(Step { generator, arguments: self.arguments(a, b) });
        self.sites.push(site);
        self.remember([a.result.clone(), b.result.clone()], Expr::Output(step, Part::Whole));
        let given_key = generator.takes_key();
        for (field, part) in [("Cert", Part::Certificate), ("Key", Part::Key)] {
            let of = |event: &Event| event.result.as_record()?.get(field).cloned();
            if let (Some(first), Some(second), false) = (of(a), of(b), given_key && part == Part::Key) {
                self.remember([first, second], Expr::Output(step, part));
            }
        }
    }

    fn learn_call(&mut self, a: &Event, b: &Event) {
        let arguments = self.arguments(a, b);
        // A character or two could match any earlier piece by chance, so their making is followed call by call.
        let is_short = |value: &Value| text_of(value).is_ok_and(|text| text.len() < SHORTEST_PIECE);
        let is_join = a.function == "print" && a.arguments.iter().all(|argument| argument.as_str().is_some());
        let is_ambiguous = is_short(&a.result) || (is_join && a.arguments.iter().any(is_short));
        let flatten = |part: Expr| if let Expr::Join(parts) = part { parts.to_vec() } else { vec![part] };
        let call = if is_join {
            Expr::Join(arguments.into_iter().flat_map(flatten).collect())
        } else {
            Expr::Call(a.function.into(), arguments.into())
        };
        // Stand-ins have no symbols, so a call that removes them seems to do nothing.
        let has_symbols =
            |step: &usize| matches!(self.steps[*step].generator, Generator::RandAscii | Generator::RandBytes);
        let may_matter = ["replace", "regexReplace", "urlquery", "nospace"]
            .iter()
            .any(|name| a.function.starts_with(name))
            && call.steps(&self.steps).iter().any(has_symbols);
        if may_matter || is_ambiguous || !self.value(&a.result, &b.result).is_known() {
            let expr = if call.size() <= LARGEST_EXPR { call } else { Expr::call(a.function, Expr::Unknown) };
            self.remember([a.result.clone(), b.result.clone()], expr);
        }
    }

    fn remember(&mut self, values: [Value; 2], expr: Expr) {
        if let [Ok(first), Ok(second)] = values.each_ref().map(text_of)
            && first != second
        {
            self.saw_short_value |= first.len() <= SHORT_KEY;
            // A block scalar may drop the newline at the end of a PEM text.
            if first.ends_with(b"\n") && second.ends_with(b"\n") && matches!(expr, Expr::Output(..)) {
                self.add_piece(
                    [first.trim_ascii().into(), second.trim_ascii().into()],
                    Expr::call("trim", expr.clone()),
                );
            }
            self.add_piece([first, second], expr.clone());
        }
        // `split` gives a map, whose fields a template reads without any call.
        if let [Value::Map(first, _), Value::Map(second, _)] = &values {
            for (key, part) in first.snapshot() {
                let field = Expr::Call("index".into(), [expr.clone(), Expr::literal(&key)].into());
                let parts = [part, second.get(&*key).unwrap_or_default()];
                if !self.value(&parts[0], &parts[1]).is_known() {
                    self.remember(parts, field);
                }
            }
        }
        if values[0].as_str().is_none() {
            self.others.entry(values.each_ref().map(number)).or_default().push(Known { values, expr });
        }
    }

    fn add_piece(&mut self, texts: [Str; 2], expr: Expr) {
        let shared = shared_prefix(&texts[0], &texts[1]);
        self.pieces.entry(texts.each_ref().map(|text| text.get(shared).copied())).or_default().push(Piece {
            texts,
            shared,
            expr,
        });
    }

    fn value(&self, first: &Value, second: &Value) -> Expr {
        let known = || {
            let candidates =
                self.others.get(&[first, second].map(number)).filter(|_| !same(first, second))?;
            candidates.iter().rfind(|known| same(&known.values[0], first) && same(&known.values[1], second))
        };
        match (first, second) {
            (Value::Str(first), Value::Str(second)) => self.text(first, second),
            _ if let Some(known) = known() => known.expr.clone(),
            _ if let (Some(first), Some(second)) = (first.as_list(), second.as_list()) => {
                match first.len() == second.len() {
                    true => Expr::List(first.iter().zip(second).map(|(a, b)| self.value(a, b)).collect()),
                    false => Expr::Unknown,
                }
            }
            (Value::Record(a), Value::Record(b)) if a.of.is(&types::CERTIFICATE) => {
                let halves = a
                    .fields
                    .iter()
                    .zip(&b.fields)
                    .map(|(a, b)| Expr::call("b64enc", self.value(&a.value, &b.value)));
                Expr::Call("buildCustomCert".into(), halves.collect())
            }
            _ if !same(first, second) => Expr::Unknown,
            (Value::Int(number, _), _) => Expr::Int(*number),
            (Value::Float(number), _) => Expr::Float(*number),
            (Value::Bool(truth), _) => Expr::Bool(*truth),
            // The only nil that a generator takes is an empty list of names.
            _ if first.is_nil() => Expr::List([].into()),
            _ => Expr::Unknown,
        }
    }

    /// Cuts two texts into what they share and the known pieces in between.
    pub fn text(&self, mut first: &[u8], mut second: &[u8]) -> Expr {
        let mut parts = Vec::new();
        while first != second {
            let shared = shared_prefix(first, second);
            let fits = |piece: &&Piece| {
                shared.checked_sub(piece.shared).is_some_and(|start| {
                    first[start..].starts_with(&piece.texts[0])
                        && second[start..].starts_with(&piece.texts[1])
                })
            };
            let candidates = self.pieces.get(&[first, second].map(|text| text.get(shared).copied()));
            // Of equals the last is taken, which has been through the most calls.
            let Some(piece) =
                candidates.into_iter().flatten().filter(fits).max_by_key(|piece| piece.texts[0].len())
            else {
                return Expr::Unknown;
            };
            let start = shared - piece.shared;
            parts.extend((start > 0).then(|| Expr::literal(&first[..start])));
            parts.push(piece.expr.clone());
            (first, second) =
                (&first[start + piece.texts[0].len()..], &second[start + piece.texts[1].len()..]);
        }
        if !first.is_empty() || parts.is_empty() {
            parts.push(Expr::literal(first));
        }
        if parts.len() == 1 { parts.remove(0) } else { Expr::Join(parts.into()) }
    }

    /// How the content of a base64 field is made.
    pub fn encoded(&self, first: &str, second: &str) -> Expr {
        let decoded = [first, second].map(|text| BASE64.decode(text.as_bytes()).ok());
        match self.text(first.as_bytes(), second.as_bytes()) {
            Expr::Call(function, arguments) if &*function == "b64enc" => arguments[0].clone(),
            _ if let [Some(first), Some(second)] = &decoded
                && let inner = self.text(first, second)
                && inner.is_known() =>
            {
                inner
            }
            whole => Expr::call("b64dec", whole),
        }
    }
}

fn may_agree_by_chance(a: &Event, b: &Event) -> bool {
    let differing = a.arguments.iter().zip(&b.arguments).filter(|(first, second)| !same(first, second));
    let is_long =
        |value: &Value| value.as_record().is_some() || value.as_str().is_some_and(|text| text.len() >= 6);
    let is_empty = |value: &Value| value.is_nil() || value.as_str().is_some_and(|text| text.is_empty());
    let mut differing = differing.map(|(first, _)| first);
    match a.function {
        "eq" | "ne" | "deepEqual" | "has" => {
            !a.arguments.iter().any(is_empty) && differing.any(|value| !is_long(value))
        }
        // No generator makes braces or line breaks, and none of these runs would hit on a long text.
        "contains" | "hasPrefix" | "hasSuffix" => {
            let needle = a.arguments[0]
                .as_str()
                .filter(|needle| needle.len() < 3 && needle.iter().all(u8::is_ascii_alphanumeric));
            needle.is_some() && differing.next().is_some()
        }
        _ => differing.next().is_some(),
    }
}
