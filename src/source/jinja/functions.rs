//! The helpers and filters that a package has beyond Jinja's own.

use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};
use serde_json::{Value as Json, json};

use super::maker::{self, Argument};
use crate::limits;
use crate::manifest::{FILLED_BY, Fields};

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

pub fn from_json(json: &Json) -> Value {
    Serde(json).into()
}

/// An undefined value is an error wherever it stands, inside a list or a map too.
pub fn to_json(value: &Value) -> Result<Json, Error> {
    /// How much has been converted so far.
    #[derive(Default)]
    struct Size {
        nodes: usize,
        text_bytes: usize,
    }
    fn convert(value: &Value, depth: usize, size: &mut Size) -> Result<Json, Error> {
        let text = value.as_str().map_or(0, str::len);
        size.nodes += 1;
        size.text_bytes += text;
        limits::NESTING.check(depth, "the nesting of a value").map_err(failure)?;
        limits::ITEMS.check(size.nodes, "a value").map_err(failure)?;
        limits::TEXT_BYTES.check(size.text_bytes, "the text of a value").map_err(failure)?;
        limits::spend(2 + text / 32).map_err(failure)?;
        match value.kind() {
            ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
            ValueKind::Map => value
                .try_iter()?
                .map(|key| Ok((key.to_string(), convert(&value.get_item(&key)?, depth + 1, size)?)))
                .collect(),
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.map(|item| convert(&item, depth + 1, size)).collect()
            }
            _ => serde_json::to_value(value).map_err(|_| failure("this value cannot be written as YAML")),
        }
    }
    convert(value, 0, &mut Size::default())
}

fn call(function: &'static str, name: Option<String>, arguments: Json) -> Result<Json, Error> {
    maker::call(function, name, arguments.items().iter().cloned().map(Argument::Data).collect())
        .map_err(failure)
}

pub fn install(environment: &mut Environment<'_>) {
    for (filter, function) in
        [("b64encode", "b64enc"), ("b64decode", "b64dec"), ("sha256", "sha256sum"), ("to_yaml", "toYaml")]
    {
        environment.add_filter(filter, move |value: Value| {
            let value = to_json(&value)?;
            let argument = if function == "toYaml" { value } else { value.scalar().into() };
            Ok::<_, Error>(from_json(&call(function, None, json!([argument]))?))
        });
    }
    type Helper = fn(&str, &Kwargs) -> Result<Json, Error>;
    let helpers: [(&str, Helper); 4] = [
        ("password", password),
        ("authority", authority),
        ("certificate", certificate),
        ("operator_secret", operator_secret),
    ];
    for (helper_name, helper) in helpers {
        environment.add_function(helper_name, move |name: &str, options: Kwargs| {
            // Each import of a template runs its calls again.
            let given = options.args().map(|key| Ok((key.to_owned(), to_json(&options.peek(key)?)?)));
            let call = (helper_name, name.to_owned(), given.collect::<Result<_, Error>>()?);
            maker::once(call, || {
                let made = helper(name, &options)?;
                options.assert_all_used().map(|()| from_json(&made))
            })
        });
    }
    environment.add_function("lookup", |api_version: &str, kind: &str, namespace: &str, name: &str| {
        call("lookup", None, json!([api_version, kind, namespace, name])).map(|found| from_json(&found))
    });
    environment.add_function("fail", |message: &str| Err::<Value, _>(failure(message)));
}

fn password(name: &str, options: &Kwargs) -> Result<Json, Error> {
    let length = options.get::<Option<u16>>("length")?.unwrap_or(32);
    call("randAlphaNum", Some(format!("password {name}")), json!([length]))
}

fn authority(name: &str, options: &Kwargs) -> Result<Json, Error> {
    let days = options.get::<Option<u16>>("days")?.unwrap_or(3650);
    let made = call("genCA", Some(format!("authority {name}")), json!([name, days]))?;
    Ok(json!({ "name": name, "cert": made["Cert"], "key": made["Key"] }))
}

fn certificate(name: &str, options: &Kwargs) -> Result<Json, Error> {
    let list = |key: &str| options.get::<Option<Vec<String>>>(key).map(Option::unwrap_or_default);
    let (names, addresses, days) =
        (list("dns")?, list("ips")?, options.get::<Option<u16>>("days")?.unwrap_or(365));
    let signer = match options.get::<Option<Value>>("ca")? {
        Some(given) => to_json(&given)?,
        None => authority(&format!("{name}-ca"), &Kwargs::from_iter::<[(&str, Value); 0]>([]))?,
    };
    let data =
        [json!(names.first().map_or(name, String::as_str)), json!(addresses), json!(names), json!(days)]
            .map(Argument::Data);
    let arguments = data.into_iter().chain([Argument::Made(format!("authority {}", signer["name"].text()))]);
    let made = maker::call("genSignedCert", Some(format!("certificate {name}")), arguments.collect())
        .map_err(failure)?;
    Ok(json!({ "cert": made["Cert"], "key": made["Key"], "ca": signer["cert"] }))
}

/// A whole Secret, which is created once and then left to the operator.
fn operator_secret(name: &str, options: &Kwargs) -> Result<Json, Error> {
    let kind = options.get::<Option<&str>>("type")?.unwrap_or("Opaque");
    let mut keys = options.get::<Option<Vec<String>>>("keys")?.unwrap_or_default();
    if kind == "kubernetes.io/tls" {
        keys.splice(..0, ["tls.crt", "tls.key"].map(str::to_owned));
    }
    let data: Json = keys.into_iter().map(|key| (key, "")).collect();
    let mut metadata = json!({ "name": name, "annotations": { FILLED_BY: "operator" } });
    if let Some(namespace) = options.get::<Option<&str>>("namespace")? {
        metadata["namespace"] = namespace.into();
    }
    Ok(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data }))
}
