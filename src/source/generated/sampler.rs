//! The host of one evaluation: hands out stand-ins, and writes down what is done with them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::stand_in::{self, Seed};
use crate::gotemplate::functions::Function;
use crate::gotemplate::{Call, Host, Str, Value, text_of};
use crate::source::World;

/// The calls whose stand-ins follow the release's inputs, and a digest of those inputs.
#[derive(Default)]
pub struct Salt {
    pub sites: BTreeSet<u64>,
    pub digest: [u8; 32],
}

/// A generated text of this length has so few values that a map may have them as keys.
pub const SHORT_KEY: usize = 2;

/// Which later files may vary once a generated value has been stored in a shared map.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those that look into that map. That is all of them only if each run changes the same maps.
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
    /// The calls from the first moment at which a generated value was within reach.
    pub events: Vec<Event>,
    watching: bool,
    pub changed_shared_values: bool,
    /// A map was asked for a short key, which may have been generated.
    pub picked_by_short_key: bool,
}

impl Trace {
    pub fn may_vary(&self) -> bool {
        self.watching
    }
}

pub struct Sampler<'a> {
    world: &'a mut World,
    number: u32,
    salt: &'a Salt,
    current: Trace,
    reach: Reach,
    /// A generated value may have been stored where a later file can read it.
    spread: bool,
    calls: HashMap<[u8; 32], u32>,
    later_seeds: Seed,
    pub(super) traces: Vec<Trace>,
    pub(super) digests: Vec<(String, Str)>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(world: &'a mut World, number: u32, salt: &'a Salt, reach: Reach) -> Self {
        let (current, calls, traces, digests) = Default::default();
        Self {
            world,
            number,
            salt,
            current,
            reach,
            spread: false,
            calls,
            later_seeds: Seed::of(&[&number.to_le_bytes()]),
            traces,
            digests,
        }
    }

    /// Names a call by where it stands and how often that place has run, so that edits elsewhere leave it alone.
    fn site(&mut self, call: &Call<'_>) -> u64 {
        let names = call.stack.iter().map(|name| &**name).chain([call.function.name.as_bytes()]);
        let place: [u8; 32] = names
            .fold(Sha256::new(), |hash, name| hash.chain_update(name).chain_update([0]))
            .finalize()
            .into();
        let count = self.calls.entry(place).or_default();
        *count += 1;
        Seed::of(&[&place, &count.to_le_bytes()]).next()
    }
}

impl Host for Sampler<'_> {
    fn generate(&mut self, call: &Call<'_>) -> Result<Option<Value>, String> {
        if let Some(fixed) = self.world.generate(call)? {
            return Ok(Some(fixed));
        }
        if self.number >= 2 {
            // These runs only show which fields vary.
            return stand_in::make(call, self.later_seeds.fork(), self.number);
        }
        let site = self.site(call);
        let salt: &[u8] = if self.salt.sites.contains(&site) { &self.salt.digest } else { &[] };
        let arguments = text_of(&Value::list(call.arguments.iter().cloned()))?;
        // The first two runs share a seed, from which they are made to differ in every character.
        let seed = Seed::of(&[&site.to_le_bytes(), salt, &arguments, &1u32.to_le_bytes()]);
        let Some(result) = stand_in::make(call, seed, self.number)? else { return Ok(None) };
        self.current.watching = true;
        let (function, arguments) = (call.function.name, call.arguments.to_vec());
        self.current.events.push(Event { function, arguments, result: result.clone(), site: Some(site) });
        Ok(Some(result))
    }

    fn observe(&mut self, function: &'static Function, arguments: &[Value], result: &Value) {
        if self.number == 0
            && function.name.ends_with("sum")
            && let ([Value::Str(input)], Value::Str(hash)) = (arguments, result)
        {
            self.digests.push((hash.text().into_owned(), input.clone()));
        }
        if !self.current.watching || self.number >= 2 {
            return;
        }
        // A map may have changed by the time the event is read.
        if arguments.iter().any(|argument| argument.as_map().is_some()) {
            self.current.picked_by_short_key |=
                arguments.iter().filter_map(Value::as_str).any(|key| (1..=SHORT_KEY).contains(&key.len()));
        } else {
            self.current.events.push(Event {
                function: function.name,
                arguments: arguments.to_vec(),
                result: result.clone(),
                site: None,
            });
        }
    }

    fn recall(&mut self) {
        self.current.watching = true;
    }

    fn is_observing(&self) -> bool {
        self.current.watching
    }

    fn end_file(&mut self, changed_shared_values: bool) {
        self.spread |= changed_shared_values && self.current.watching;
        let next = Trace { watching: self.spread && self.reach == Reach::Everywhere, ..Trace::default() };
        self.traces.push(Trace { changed_shared_values, ..std::mem::replace(&mut self.current, next) });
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
}
