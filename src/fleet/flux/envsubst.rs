//! The `${…}` expressions of a Flux Kustomization's `postBuild`.

use crate::fleet::pattern::matches_step;
use crate::limits;

/// What a variable is needed for.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Required,
    /// The expression has a default.
    Optional,
}

/// The error is the offset of an expression that is not valid.
pub fn substitute(text: &str, value_of: &mut dyn FnMut(&str, Need) -> String) -> Result<String, usize> {
    let (mut reader, mut out) =
        (Reader { rest: text, value_of, depth: 0 }, String::with_capacity(text.len()));
    while let Some(at) = reader.rest.find('$') {
        out.push_str(&reader.rest[..at]);
        reader.rest = &reader.rest[at..];
        let offset = text.len() - reader.rest.len();
        if reader.eat("${") {
            out.push_str(
                &reader.expression().filter(|_| out.len() < limits::TEXT_BYTES.get()).ok_or(offset)?,
            );
        } else if reader.eat("$$") || reader.eat("$") {
            out.push('$');
        }
    }
    out.push_str(reader.rest);
    Ok(out)
}

struct Reader<'a> {
    rest: &'a str,
    value_of: &'a mut dyn FnMut(&str, Need) -> String,
    depth: usize,
}

/// A longer one comes before any that it starts with.
const OPERATORS: [&str; 18] =
    [":=", ":-", ":?", ":+", "=", ":", ",,", ",", "^^", "^", "//", "/#", "/%", "/", "##", "#", "%%", "%"];

impl Reader<'_> {
    fn eat(&mut self, start: &str) -> bool {
        let rest = self.rest.strip_prefix(start);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// From after its `${` to after its `}`.
    fn expression(&mut self) -> Option<String> {
        self.depth += 1;
        let is_length = self.eat("#");
        let end = self.rest.find(|mark: char| !mark.is_alphanumeric() && mark != '_')?;
        let (name, rest) = self.rest.split_at(end);
        self.rest = rest;
        if name.is_empty() || self.depth > limits::NESTING.get() {
            return None;
        }
        let operator =
            OPERATORS.into_iter().find(|operator| !is_length && self.eat(operator)).unwrap_or_default();
        let has_default = matches!(operator, ":=" | ":-" | ":?" | ":+" | "=");
        let value = (self.value_of)(name, if has_default { Need::Optional } else { Need::Required });
        let result = match operator {
            _ if is_length => value.len().to_string(),
            // Unlike a shell, Flux takes all five for a default.
            _ if has_default => {
                let default = self.argument("}")?;
                if value.is_empty() { default } else { value }
            }
            ":" => {
                let start = self.argument(":}")?;
                let length = if self.eat(":") { Some(self.argument("}")?) } else { None };
                part_of(&value, &start, length.as_deref()).unwrap_or(value)
            }
            "/" | "//" | "/#" | "/%" => {
                let old = self.argument("/")?;
                self.eat("/");
                replaced(&value, operator, &old, &self.argument("}")?)
            }
            "#" | "##" | "%" | "%%" => trimmed(&value, operator, &self.argument("}")?),
            _ => cased(&value, operator),
        };
        self.depth -= 1;
        self.eat("}").then_some(result)
    }

    /// Up to one of these characters. It may hold expressions itself.
    fn argument(&mut self, ends: &str) -> Option<String> {
        let mut text = String::new();
        loop {
            let next = self.rest.chars().next()?;
            if ends.contains(next) {
                return Some(text);
            } else if self.eat("${") {
                text += &self.expression()?;
            } else if ends == "/" && self.eat("\\/") {
                text.push('/');
            } else {
                text.push(next);
                self.rest = &self.rest[next.len_utf8()..];
            }
        }
    }
}

fn part_of(value: &str, start: &str, length: Option<&str>) -> Option<String> {
    let start = start.parse::<isize>().ok()?;
    let start = if start < 0 { value.len().saturating_add_signed(start) } else { start.unsigned_abs() };
    let length = length.map_or(Ok(value.len()), str::parse::<usize>).ok()?;
    let bytes = value.as_bytes().get(start..start.saturating_add(length).min(value.len()));
    Some(String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned())
}

fn replaced(value: &str, operator: &str, old: &str, new: &str) -> String {
    match operator {
        "/" => value.replacen(old, new, 1),
        "//" => value.replace(old, new),
        "/#" if let Some(rest) = value.strip_prefix(old) => format!("{new}{rest}"),
        "/%" if let Some(rest) = value.strip_suffix(old) => format!("{rest}{new}"),
        _ => value.to_owned(),
    }
}

fn trimmed(value: &str, operator: &str, pattern: &str) -> String {
    // Flux's `*` also matches a slash here.
    let matches =
        |part: &str| !part.is_empty() && matches_step(&pattern.replace('/', "\0"), &part.replace('/', "\0"));
    let mut cuts = (0..=value.len()).filter(|at| value.is_char_boundary(*at)).map(|at| value.split_at(at));
    let kept = match operator {
        "#" => cuts.find(|(start, _)| matches(start)).map(|(_, end)| end),
        "##" => cuts.rfind(|(start, _)| matches(start)).map(|(_, end)| end),
        "%" => cuts.rfind(|(_, end)| matches(end)).map(|(start, _)| start),
        _ => cuts.find(|(_, end)| matches(end)).map(|(start, _)| start),
    };
    kept.unwrap_or(value).to_owned()
}

fn cased(value: &str, operator: &str) -> String {
    let (first, rest) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    match operator {
        "," => first.to_lowercase() + rest,
        ",," => value.to_lowercase(),
        "^" => first.to_uppercase() + rest,
        "^^" => value.to_uppercase(),
        _ => value.to_owned(),
    }
}
