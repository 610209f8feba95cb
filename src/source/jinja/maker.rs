//! Lets Jinja's helpers call the generators that charts use, so that the same rules and recipes cover both.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::gotemplate::functions::{self, Patterns};
use crate::gotemplate::{Context, Host, Journal, Value, to_json_value};

#[derive(Clone, PartialEq)]
pub enum Argument {
    Data(Json),
    /// What an earlier call with this name made.
    Made(String),
}

/// A helper, the name that it was given, and its options.
type HelperCall = (&'static str, String, Json);

struct Maker<'a> {
    context: Context<'a>,
    made: BTreeMap<String, (Vec<Argument>, Value)>,
    answers: HashMap<HelperCall, minijinja::Value>,
}

trait Calls {
    fn call(
        &mut self,
        function: &str,
        name: Option<String>,
        arguments: Vec<Argument>,
    ) -> Result<Json, String>;
    fn answers(&mut self) -> &mut HashMap<HelperCall, minijinja::Value>;
    fn end_file(&mut self);
}

// Jinja's functions may borrow nothing, so they find the evaluation's host here.
scoped_tls_hkt::scoped_thread_local!(static mut MAKER: for<'a> &'a mut dyn Calls);

/// Answers the calls that `render` makes.
pub fn serve<T>(host: &mut dyn Host, render: impl FnOnce() -> T) -> T {
    let (mut journal, mut patterns) = (Journal::default(), Patterns::default());
    let context = Context::new(host, &mut journal, &mut patterns);
    MAKER.set(&mut Maker { context, made: BTreeMap::new(), answers: HashMap::default() }, render)
}

/// Calls with one name are made once.
pub fn call(function: &str, name: Option<String>, arguments: Vec<Argument>) -> Result<Json, String> {
    MAKER.with(|maker| maker.call(function, name, arguments))
}

/// What a helper gave for this call before, or else gives now.
pub fn once<E>(
    call: HelperCall,
    helper: impl FnOnce() -> Result<minijinja::Value, E>,
) -> Result<minijinja::Value, E> {
    if let Some(known) = MAKER.with(|maker| maker.answers().get(&call).cloned()) {
        return Ok(known);
    }
    let made = helper()?;
    MAKER.with(|maker| maker.answers().insert(call, made.clone()));
    Ok(made)
}

pub fn end_file() {
    MAKER.with(|maker| maker.end_file());
}

impl Calls for Maker<'_> {
    fn call(
        &mut self,
        function: &str,
        name: Option<String>,
        arguments: Vec<Argument>,
    ) -> Result<Json, String> {
        let Self { context, made, .. } = self;
        if let Some((name, (earlier, value))) = name.as_ref().and_then(|name| made.get_key_value(name)) {
            context.host.recall();
            return if *earlier == arguments {
                to_json_value(value)
            } else {
                Err(format!("the {name} is asked for twice, in different ways"))
            };
        }
        let function = functions::find(function.as_bytes()).ok_or("there is no such function")?;
        let value = |(index, argument): (usize, &Argument)| match argument {
            Argument::Data(json) => Ok(function.fit_constant(index, json.into())),
            Argument::Made(name) => {
                made.get(name).map(|(_, value)| value.clone()).ok_or(format!("there is no {name}"))
            }
        };
        let values = arguments.iter().enumerate().map(value).collect::<Result<Vec<_>, _>>()?;
        context.stack = name.iter().map(|name| name.as_str().into()).collect();
        let result = function.call(context, &values)?;
        made.extend(name.map(|name| (name, (arguments, result.clone()))));
        to_json_value(&result)
    }

    fn answers(&mut self) -> &mut HashMap<HelperCall, minijinja::Value> {
        self.context.host.recall();
        &mut self.answers
    }

    fn end_file(&mut self) {
        // What was made under a name is there for every later file.
        self.context.host.end_file(true);
    }
}
