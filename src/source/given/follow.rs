//! The evaluation with stand-ins for the given credentials, and how it differs from the real one.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde_json::Value as Json;

use super::origins::GivenValue;
use super::{Following, Swaps};
use crate::encoding::decode_base64;
use crate::error::{Error, Result};
use crate::gotemplate::{Str, Value, text_of};
use crate::manifest::{Fields, GivenField, Hashes, Object, Provenance, is_content, is_name, secret_contents};
use crate::secrets::credential::{self, stand_ins};
use crate::source::generated::{Analysis, Evaluator, Faults, Run, differences};
use crate::source::world::Secrets;

/// For each stand-in, in lower case, the index of the value that it stands for.
type Planted = HashMap<String, usize>;

/// A name that is made from a value may be cut short, or be in lower case.
const TELLING_LENGTH: usize = 20;

/// Makes `analysis` show the objects that know no credential. Returns the values that have proved to be credentials.
pub fn follow(
    evaluator: &mut Evaluator<'_>,
    mut values: Vec<GivenValue>,
    analysis: &mut Analysis,
    following: Following,
) -> Result<Vec<GivenValue>> {
    while !values.is_empty() || !evaluator.world.looked_up().is_empty() {
        let (planted, public) = evaluate_without(evaluator, &values)?;
        let public = match public {
            Ok(public) => public,
            Err(error) => {
                analysis
                    .refusals
                    .extend((following == Following::ToConceal).then(|| refusal(&values, error)));
                break;
            }
        };
        let references = references(&public.files, &analysis.files, &planted, &values);
        // A value that another has overridden is in no evaluation.
        let in_use: BTreeSet<usize> =
            planted.values().copied().filter(|at| !references.contains(at)).collect();
        if references.is_empty() {
            let names = Names { planted: &planted, values: &values, hashes: Hashes::new(&public.digests) };
            for (real, public) in analysis.files.iter_mut().zip(public.files) {
                mark_file(real, public, &names)?;
            }
        }
        values = values
            .into_iter()
            .enumerate()
            .filter(|(at, _)| in_use.contains(at))
            .map(|(_, value)| value)
            .collect();
        if references.is_empty() {
            break;
        }
    }
    Ok(values)
}

fn evaluate_without(evaluator: &mut Evaluator<'_>, values: &[GivenValue]) -> Result<(Planted, Result<Run>)> {
    // Merging copies a value to other paths, such as each subchart's `global`, but keeps its key.
    let mut by_content = HashMap::<(&[u8], &[u8]), Vec<usize>>::default();
    for (at, value) in values.iter().enumerate() {
        let key = value.leaf.path.last().map_or("", String::as_str);
        by_content.entry((key.as_bytes(), value.leaf.text.as_bytes())).or_default().push(at);
    }
    let (mut planted, mut swaps) = (Planted::default(), Swaps::default());
    let mut replace = |path: &[Str], scalar: &Value| {
        let text = text_of(scalar).ok()?;
        let alike = by_content.get(&(&**path.last()?, &*text))?;
        let place = Vec::from_iter(path.iter().map(Str::text)).join(".");
        let at = *alike.iter().find(|at| values[**at].path() == place).unwrap_or(&alike[0]);
        let stand_in = credential::stand_in(&place);
        planted.insert(stand_in[..TELLING_LENGTH].to_lowercase(), at);
        Some(credential::replaced(&values[at].leaf.text, &values[at].parts, &stand_in).into())
    };
    evaluator.change_values(&mut |values| swaps.replace(values, &mut replace))?;
    evaluator.world.secrets = Secrets::Concealed;
    let public = evaluator.repeat(Faults::Forgive);
    evaluator.world.secrets = Secrets::AsTheyAre;
    evaluator.change_values(&mut |_| swaps.undo())?;
    Ok((planted, public))
}

fn refusal(values: &[GivenValue], cause: Error) -> Error {
    let paths = Vec::from_iter(values.iter().take(8).map(GivenValue::path)).join(", ");
    let error = Error::new(
        "the templates fail with other texts in place of the credentials, so trueup cannot tell where those end up",
    );
    let error = Error { place: cause.place, ..error };
    match paths.is_empty() {
        true => error.note("the credentials are those that lookup returned"),
        false => error
            .note(format!("the credentials are the values {paths}"))
            .note("if one is no secret: --public-value PATH"),
    }
}

/// The values whose stand-ins a text shows, in any case.
fn shown_in(text: &str, planted: &Planted) -> Vec<usize> {
    let text = text.to_lowercase();
    let start = credential::stand_in("")[..4].to_lowercase();
    text.match_indices(&start)
        .filter_map(|(at, _)| planted.get(text.get(at..at + TELLING_LENGTH)?).copied())
        .collect()
}

/// The values that only name something else: a Secret, one of its keys, a file.
fn references(
    public: &[Vec<Object>],
    real: &[Vec<Object>],
    planted: &Planted,
    values: &[GivenValue],
) -> BTreeSet<usize> {
    let (mut naming, mut in_secrets) = (Vec::new(), BTreeSet::new());
    for (objects, twins) in public.iter().zip(real) {
        let changed = objects
            .iter()
            .enumerate()
            .filter(|(at, object)| twins.get(*at).is_none_or(|twin| twin.text != object.text));
        for (_, object) in changed {
            if object.is_secret() {
                let contents = secret_contents(&object.body)
                    .map(|(_, content)| String::from_utf8_lossy(&content).into_owned());
                in_secrets.extend(contents.flat_map(|content| shown_in(&content, planted)));
            }
            let holds_content = object.is_secret() || object.is("ConfigMap");
            naming.push(object.name());
            add_names(&object.body, holds_content, &mut naming);
        }
    }
    let named = naming.into_iter().flat_map(|text| shown_in(text, planted));
    named.filter(|at| !in_secrets.contains(at) && !values[*at].is_certain).collect()
}

/// Each key of a map, and each text that names an object, a key or a file.
fn add_names<'a>(tree: &'a Json, only_keys: bool, names: &mut Vec<&'a str>) {
    tree.items().iter().for_each(|item| add_names(item, only_keys, names));
    for (key, value) in tree.entries().filter(|(key, _)| *key != "httpGet") {
        names.push(key);
        let Some(text) = value.as_str() else {
            add_names(value, only_keys, names);
            continue;
        };
        let is_naming = ["name", "key", "path"].contains(&key.as_str())
            || ["Name", "Key", "Path", "File", "Ref"].iter().any(|ending| key.ends_with(ending));
        // `secretKey` is also what custom resources call a key of a Secret.
        let holds_credential =
            credential::is_credential(key, text) && (key != "secretKey" || tree.get("accessKey").is_some());
        if !only_keys && is_naming && !holds_credential && !text.contains(['?', '=', ' ']) {
            names.push(text);
        }
    }
}

/// What it takes to say where a differing field is from.
struct Names<'a> {
    planted: &'a Planted,
    values: &'a [GivenValue],
    hashes: Hashes<'a>,
}

impl Names<'_> {
    fn field(&self, pointer: String, real: &Json, public: &Json) -> GivenField {
        let text = public.scalar();
        let decoded =
            String::from_utf8_lossy(&decode_base64(text.as_bytes()).unwrap_or_default()).into_owned();
        let mut hashed = [&text, &decoded].into_iter().flat_map(|text| self.hashes.inputs(text)).peekable();
        let is_shown = [&text, &decoded].iter().any(|text| stand_ins(text).next().is_some());
        let is_hashed = public.is_string() && !is_shown && hashed.peek().is_some();
        let inputs = hashed.map(|input| String::from_utf8_lossy(input).into_owned());
        let source = [text.clone(), decoded.clone()]
            .into_iter()
            .chain(inputs)
            .find_map(|text| shown_in(&text, self.planted).pop());
        let source = source.map(|at| self.values[at].name());
        GivenField { pointer, real: real.clone(), public: public.clone(), source, is_hashed }
    }
}

fn mark_file(real: &mut [Object], public: Vec<Object>, names: &Names<'_>) -> Result<()> {
    if real.len() == public.len() {
        return real.iter_mut().zip(public).try_for_each(|(real, public)| mark(real, public, names));
    }
    // A credential decides which objects there are, so each has to be found by its name.
    let mut public: HashMap<String, Object> =
        public.into_iter().map(|object| (object.to_string(), object)).collect();
    for object in real {
        match public.remove(&object.to_string()) {
            Some(twin) => mark(object, twin, names)?,
            None if object.is_secret() => {
                object.provenance = secret_contents(&object.body)
                    .map(|(key, _)| (key.to_owned(), Provenance::Given))
                    .collect();
            }
            None => object.given.push(names.field(String::new(), &Json::Null, &Json::Null)),
        }
    }
    Ok(())
}

fn mark(object: &mut Object, public: Object, names: &Names<'_>) -> Result<()> {
    if object.text == public.text {
        return Ok(());
    }
    let (first, second) = (object.whole()?, public.whole()?);
    let found = differences(vec![&first, &second]).into_iter();
    let fields: Vec<GivenField> =
        found.map(|(pointer, both)| names.field(pointer, both[0], both[1])).collect();
    drop((first, second));
    if !object.is_secret() {
        *object = Object { generated: std::mem::take(&mut object.generated), given: fields, ..public };
        return Ok(());
    }
    // A Secret keeps its content, as it is withheld. Its metadata is not secret, and may be printed in a recipe.
    let public_contents: HashMap<&str, Vec<u8>> = secret_contents(&public.body).collect();
    let differing =
        secret_contents(&object.body).filter(|(key, content)| public_contents.get(key) != Some(content));
    object.provenance = differing.map(|(key, _)| (key.to_owned(), Provenance::Credential)).collect();
    let is_printed = |field: &GivenField| {
        is_name(&field.pointer)
            || (field.pointer.starts_with("/metadata") && !field.pointer.contains("last-applied"))
    };
    object.given =
        fields.into_iter().filter(|field| !is_content(&field.pointer) && is_printed(field)).collect();
    object.conceal()
}
