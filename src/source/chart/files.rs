//! `.Files`.

use bstr::ByteSlice;
use data_encoding::BASE64;

use super::unpack::Files;
use crate::gotemplate::functions::{Args, Function, Outcome, Regex, moves, yaml_or_empty};
use crate::gotemplate::{GoType, Map, Str, Value};
use crate::limits;

static FILES: GoType = GoType::new("engine.files", &METHODS);

static METHODS: [Function; 6] = [
    moves("Get", "as", |_, a| Ok(content(a)?.into())),
    moves("GetBytes", "as", |_, a| Ok(Value::Bytes(content(a)?.into()))),
    moves("Lines", "as", |_, a| {
        let content = content(a)?;
        limits::ITEMS.check(memchr::memchr_iter(b'\n', &content).count(), "a list")?;
        let lines = content.strip_suffix(b"\n").unwrap_or(&content).split_str("\n");
        Ok(Value::strings(lines.filter(|_| !content.is_empty())))
    }),
    moves("Glob", "as", |_, a| glob(&a.map(0), &a.text(1))),
    moves("AsConfig", "a", |_, a| by_base_name(a, |content| content.into())),
    moves("AsSecrets", "a", |_, a| by_base_name(a, |content| BASE64.encode(content).into())),
];

pub fn value(files: &Files) -> Value {
    Value::Map(
        files.iter().map(|(name, content)| (name.as_str(), Value::Bytes(content.clone()))).collect(),
        &FILES,
    )
}

fn content(a: Args<'_>) -> Result<Str, String> {
    Ok(a.map(0).get(a.str(1)).unwrap_or_default().content()?.cloned().unwrap_or_default())
}

/// A pattern that is not valid matches everything, as in Helm.
fn glob(files: &Map, pattern: &str) -> Outcome {
    let (start, rest) = pattern.split_at(pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len()));
    if rest.is_empty() {
        return Ok(Value::Map(files.get(start).map(|file| (start, file)).into_iter().collect(), &FILES));
    }
    let regex = Regex::new(glob_to_regex(rest))?;
    let mut matching = Vec::new();
    for (name, file) in files.entries().iter() {
        limits::spend(1)?;
        let is_match = match (&regex, name.strip_prefix(start.as_bytes())) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(regex), Some(rest)) => regex.is_match(&rest.to_str_lossy())?,
        };
        if is_match {
            matching.push((name.clone(), file.clone()));
        }
    }
    Ok(Value::Map(matching.into_iter().collect(), &FILES))
}

/// Here `**` crosses slashes wherever it stands, as in `files/**.yaml`, which glob libraries do not allow.
fn glob_to_regex(pattern: &str) -> String {
    let (mut regex, mut characters, mut braces) = ("^(?s:".to_owned(), pattern.chars().peekable(), 0);
    let literal = |character: char| regex_lite::escape(character.encode_utf8(&mut [0; 4]));
    while let Some(character) = characters.next() {
        regex += &match character {
            '*' if characters.next_if_eq(&'*').is_some() => ".*".to_owned(),
            '*' => "[^/]*".to_owned(),
            '?' => "[^/]".to_owned(),
            '\\' => characters.next().map(literal).unwrap_or_default(),
            '[' => {
                let opening = if characters.next_if_eq(&'!').is_some() { "[^" } else { "[" };
                let members = characters.by_ref().take_while(|member| *member != ']');
                format!(
                    "{opening}{}]",
                    members
                        .map(|member| if member == '-' { "-".to_owned() } else { literal(member) })
                        .collect::<String>()
                )
            }
            '{' => {
                braces += 1;
                "(?:".to_owned()
            }
            ',' if braces > 0 => "|".to_owned(),
            '}' if braces > 0 => {
                braces -= 1;
                ")".to_owned()
            }
            _ => literal(character),
        };
    }
    regex + ")$"
}

fn by_base_name(a: Args<'_>, convert: fn(&[u8]) -> Value) -> Outcome {
    let files = Map::default();
    for (path, file) in a.map(0).snapshot() {
        if let (Some(name), Some(content)) = (path.rsplit_str("/").next(), file.content()?) {
            files.insert(name, convert(content));
        }
    }
    yaml_or_empty(&files.into())
}
