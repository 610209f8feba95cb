//! Lets Jinja's helpers call the generators that charts use, so that the same rules and recipes cover both.
//!
//! Jinja's functions must be free to move between threads, and the host of an evaluation is not. So the templates
//! run on a thread of their own, and send their calls back.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Sender};

use serde_json::Value as Json;

use crate::error::{Doing, Result};
use crate::gotemplate::functions::{self, Patterns};
use crate::gotemplate::{Context, Host, Journal, Value, to_json_value};
use crate::limits;

#[derive(Clone, PartialEq)]
pub enum Argument {
    Data(Json),
    /// What an earlier call with this name made.
    Made(String),
}

enum Message {
    /// Calls with one name are made once.
    Call {
        function: &'static str,
        name: Option<String>,
        arguments: Vec<Argument>,
        reply: Sender<Result<Json, String>>,
    },
    EndFile,
}

#[derive(Clone)]
pub struct Link(Sender<Message>);

impl Link {
    pub fn call(
        &self,
        function: &'static str,
        name: Option<String>,
        arguments: Vec<Argument>,
    ) -> Result<Json, String> {
        let (reply, answer) = mpsc::channel();
        let _ = self.0.send(Message::Call { function, name, arguments, reply });
        answer.recv().map_err(|error| error.to_string())?
    }

    pub fn end_file(&self) {
        let _ = self.0.send(Message::EndFile);
    }
}

pub fn serve<T: Send>(host: &mut dyn Host, render: impl FnOnce(&Link) -> Result<T> + Send) -> Result<T> {
    let (sender, messages) = mpsc::channel();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(limits::STACK_BYTES)
            .spawn_scoped(scope, move || render(&Link(sender)));
        let thread = thread.doing("cannot start a thread")?;
        let (mut journal, mut patterns, mut made) = (Journal::default(), Patterns::default(), Made::new());
        let mut context = Context::new(host, &mut journal, &mut patterns);
        for message in messages {
            match message {
                Message::Call { function, name, arguments, reply } => {
                    drop(reply.send(call(&mut context, &mut made, function, name, arguments)))
                }
                // Any later template may ask for what this one made.
                Message::EndFile => context.host.end_file(true),
            }
        }
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

type Made = BTreeMap<String, (Vec<Argument>, Value)>;

fn call(
    context: &mut Context<'_>,
    made: &mut Made,
    function: &str,
    name: Option<String>,
    arguments: Vec<Argument>,
) -> Result<Json, String> {
    if let Some((name, (earlier, value))) = name.as_ref().and_then(|name| made.get_key_value(name)) {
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
