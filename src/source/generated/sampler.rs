//! The host of one evaluation: hands out stand-ins, and writes down what is done with them.

use bstr::ByteSlice;
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::Faults;
use super::stand_in::{self, Seed};
use crate::encoding::decode_base64;
use crate::gotemplate::functions::{Function, certificate_value};
use crate::gotemplate::{Call, Host, Str, Value, Walk, text_of};
use crate::pki::Pair;
use crate::secrets::recipe::{Expr, Generator};
use crate::source::World;
use crate::source::given::MadeValue;

/// A generated text of this length has so few values that a map may have them as keys.
pub const SHORT_KEY: usize = 2;

/// Which files may vary after one that has met a generated value.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those that look into a map that it has changed. That is all of them only if each run changes the same maps.
    Readers,
    Everywhere,
}

pub struct Event {
    pub function: &'static str,
    pub arguments: Vec<Value>,
    pub result: Value,
    /// For a generator, what tells this call from the others.
    pub site: Option<u64>,
}

/// What happened in one file.
#[derive(Default)]
pub struct Trace {
    /// The calls that were made while a generated value was within reach.
    pub events: Vec<Event>,
    watching: bool,
    /// For each action that only printed what it made of generated values, the hash, if it printed one.
    printed: Vec<Option<Str>>,
    /// It may have stored a generated value where a later file can read it.
    pub has_spread: bool,
    /// A map was asked for a short key, which may have been generated.
    pub picked_by_short_key: bool,
}

impl Trace {
    pub fn may_vary(&self) -> bool {
        self.watching || !self.printed.is_empty()
    }

    /// Whether hashes are all that can vary, and each does, so that further runs could find no other field.
    pub fn varies_in_hashes_alone(&self, other: &Self) -> bool {
        let mut pairs = self.printed.iter().zip(&other.printed);
        !self.watching
            && !other.watching
            && pairs.all(|pair| matches!(pair, (Some(one), Some(two)) if one != two))
    }
}

pub struct Sampler<'a> {
    world: &'a mut World,
    /// Which run this is, from 0.
    number: u32,
    faults: Faults,
    current: Trace,
    reach: Reach,
    calls: HashMap<[u8; 32], u32>,
    pub(super) traces: Vec<Trace>,
    pub(super) digests: Vec<(String, Str)>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(world: &'a mut World, number: u32, reach: Reach, faults: Faults) -> Self {
        let (current, calls, traces, digests) = Default::default();
        Self { world, number, faults, current, reach, calls, traces, digests }
    }

    /// Names a call by where it stands and how often that place has run, so that edits elsewhere leave it alone.
    fn site(&mut self, stack: &[Str], generator: Generator) -> u64 {
        let names = stack.iter().map(|name| &**name).chain([generator.name().as_bytes()]);
        let place: [u8; 32] = names
            .fold(Sha256::new(), |hash, name| hash.chain_update(name).chain_update([0]))
            .finalize()
            .into();
        let count = self.calls.entry(place).or_default();
        *count += 1;
        Seed::of(&[&place, &count.to_le_bytes()]).next()
    }

    fn draw(
        &mut self,
        generator: Generator,
        arguments: &[Value],
        stack: &[Str],
    ) -> Result<Option<Value>, String> {
        let site = self.site(stack, generator);
        let spelled = text_of(&Value::list(arguments.iter().cloned()))?;
        let seed = Seed::of(&[&site.to_le_bytes(), &spelled, &stand_in::series(self.number).to_le_bytes()]);
        let Some(result) = stand_in::make(generator, arguments, seed, self.number)? else { return Ok(None) };
        self.current.watching = true;
        let (function, arguments) = (generator.name(), arguments.to_vec());
        self.current.events.push(Event { function, arguments, result: result.clone(), site: Some(site) });
        Ok(Some(result))
    }

    /// The stand-in for one of the values, which any file may read.
    pub(super) fn draw_value(&mut self, made: &MadeValue) -> Result<Value, String> {
        let argument = |expr: &Expr| match expr {
            Expr::Int(number) => Value::int(*number),
            Expr::Text(text) => text.as_str().into(),
            _ => Value::Nil,
        };
        self.reach = Reach::Everywhere;
        let arguments = Vec::from_iter(made.step.arguments.iter().map(argument));
        let drawn = self.draw(made.step.generator, &arguments, &[made.path.as_str().into()])?;
        drawn.ok_or_else(|| format!("the value {} cannot be made", made.path))
    }
}

impl Host for Sampler<'_> {
    fn generate(&mut self, call: &Call<'_>) -> Result<Option<Value>, String> {
        if let Some(fixed) = self.world.generate(call)? {
            return Ok(Some(fixed));
        }
        let name = call.function.name;
        let generator = Generator::named(name).ok_or_else(|| format!("there is no stand-in for {name}"))?;
        self.draw(generator, call.arguments, call.stack)
    }

    fn observe(&mut self, function: &'static Function, arguments: &[Value], result: &Value) {
        if self.number == 0
            && function.name.ends_with("sum")
            && let ([Value::Str(input)], Value::Str(hash)) = (arguments, result)
        {
            crate::limits::tally(2 * size_of::<(String, Str)>() + hash.len());
            self.digests.push((hash.text().into_owned(), input.clone()));
        }
        if !self.current.watching {
            return;
        }
        let kept = if arguments.iter().all(|argument| argument.as_map().is_none()) {
            Some(arguments.to_vec())
        } else if super::transparent::serialises(function.name) {
            // The map may have changed by the time the event is read.
            arguments.iter().map(|argument| argument.deep_copy(&mut Walk::default()).ok()).collect()
        } else {
            self.current.picked_by_short_key |=
                arguments.iter().filter_map(Value::as_str).any(|key| (1..=SHORT_KEY).contains(&key.len()));
            None
        };
        let event =
            |arguments| Event { function: function.name, arguments, result: result.clone(), site: None };
        self.current.events.extend(kept.map(event));
    }

    fn excuse(&self, function: &str, arguments: &[Value]) -> Option<Value> {
        if self.faults == Faults::Stop {
            return None;
        }
        // The certificate beside a given key is public, and may well be printed.
        let [Value::Str(certificate), Value::Str(key)] = arguments else { return Some(Value::Missing) };
        let decoded = |text: &Str| decode_base64(text).unwrap_or_default().to_str_lossy().into_owned();
        let pair = || certificate_value(Pair { certificate: decoded(certificate), key: decoded(key) });
        Some(if function == "buildCustomCert" { pair() } else { Value::Missing })
    }

    fn recall(&mut self) {
        self.current.watching = true;
    }

    fn is_observing(&self) -> bool {
        self.current.watching
    }

    fn stop_observing(&mut self, printed: &Value) {
        let last = self.current.events.last().filter(|event| event.function.ends_with("sum"));
        let hash = last.and_then(|event| event.result.as_str()).filter(|hash| printed.as_str() == Some(hash));
        self.current.printed.push(hash.cloned());
        self.current.watching = false;
    }

    fn end_file(&mut self, changed_shared_values: bool) {
        let has_spread = changed_shared_values && self.current.watching;
        let next = Trace {
            watching: self.reach == Reach::Everywhere && self.current.may_vary(),
            ..Trace::default()
        };
        self.traces.push(Trace { has_spread, ..std::mem::replace(&mut self.current, next) });
    }

    fn lookup(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Value, String> {
        self.world.lookup(api_version, kind, namespace, name)
    }

    fn resolve_host(&mut self, name: &str) -> Result<String, String> {
        self.world.resolve_host(name)
    }

    fn missing_capability(&mut self, name: &str) {
        self.world.missing_capability(name);
    }

    fn asked_if_upgrade(&mut self) {
        self.world.asked_if_upgrade();
    }
}
