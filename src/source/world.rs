//! What a template may learn of the world outside its chart. By default, nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::gotemplate::functions::time_value;
use crate::gotemplate::{Call, Host, Map, Value};

#[derive(Default)]
pub struct World {
    /// What `now` returns, where it is fixed.
    pub now: Option<Timestamp>,
    lookups: BTreeSet<String>,
}

impl World {
    pub fn at(now: Option<Timestamp>) -> Self {
        Self { now, ..Self::default() }
    }

    pub fn notes(&self) -> Vec<String> {
        let lookups = Vec::from_iter(self.lookups.iter().map(String::as_str)).join(", ");
        Vec::from_iter((!lookups.is_empty()).then(|| format!("lookup returned nothing for {lookups}")))
    }
}

impl Host for World {
    fn generate(&mut self, call: &Call<'_>) -> Result<Option<Value>, String> {
        Ok(self.now.filter(|_| call.function.name == "now").map(time_value))
    }

    fn lookup(
        &mut self,
        _api_version: &str,
        kind: &str,
        _namespace: &str,
        name: &str,
    ) -> Result<Value, String> {
        self.lookups.insert(format!("{kind}/{}", if name.is_empty() { "*" } else { name }));
        Ok(Map::default().into())
    }
}
