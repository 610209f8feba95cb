//! Which objects a patch or a replacement is for.

use regex_lite::Regex;

use super::given::{Fields, Spot};
use super::node::Node;
use super::resource::{Id, Resource};
use crate::error::Result;

/// A regular expression. Nearly all are plain names, for which none is compiled.
pub enum Pattern {
    /// A dot in it stands for any character.
    Name(String),
    Compiled(Regex),
}

impl Pattern {
    pub fn is_name(text: &str) -> bool {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./:@=, ".contains(&byte))
    }

    fn whole(text: &str) -> Result<Self, String> {
        if Self::is_name(text) {
            return Ok(Self::Name(text.to_owned()));
        }
        compile(text, &format!("^(?:{text})$")).map(Self::Compiled)
    }

    /// An empty pattern matches everything.
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Name(name) => name.is_empty() || after_name(name, text) == Some(""),
            Self::Compiled(regex) => regex.is_match(text),
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Name(name) if name.is_empty())
    }
}

/// `given` is the user's part of `pattern`.
pub fn compile(given: &str, pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|cause| format!("{given:?} is not a regular expression: {cause}"))
}

/// What follows a name at the start of a text.
pub fn after_name<'a>(name: &str, text: &'a str) -> Option<&'a str> {
    let mut rest = text.chars();
    let fits = name.chars().all(|wanted| rest.next().is_some_and(|found| wanted == '.' || wanted == found));
    fits.then_some(rest.as_str())
}

pub struct Selector {
    group: Pattern,
    version: Pattern,
    kind: Pattern,
    name: Pattern,
    namespace: Pattern,
    labels: Vec<Requirement>,
    annotations: Vec<Requirement>,
    pub spot: Spot,
}

impl Selector {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let pattern = |name| {
            let given = fields.get(name);
            Pattern::whole(&given.text()?).map_err(|why| given.spot.error(why))
        };
        let requirements = |name| {
            let given = fields.get(name);
            requirements(&given.text()?)
                .ok_or_else(|| given.must_be("a selector such as `a=b,c in (d,e),!f`"))
        };
        Ok(Self {
            group: pattern("group")?,
            version: pattern("version")?,
            kind: pattern("kind")?,
            name: pattern("name")?,
            namespace: pattern("namespace")?,
            labels: requirements("labelSelector")?,
            annotations: requirements("annotationSelector")?,
            spot: fields.spot(),
        })
    }

    /// As a patch selects: by an object's first or present name and namespace.
    pub fn selects(&self, resource: &Resource) -> bool {
        let ids = [&resource.id, resource.first_id()];
        self.matches_type(&resource.id)
            && ids.iter().any(|id| self.name.matches(&id.name))
            && ids.iter().any(|id| self.namespace.matches(id.home()))
            && self.matches_metadata(resource)
    }

    /// As a replacement selects: by any one of the identities that an object has had.
    pub fn matches_any_id(&self, resource: &Resource) -> bool {
        resource.ids().any(|id| {
            self.matches_type(id) && self.name.matches(&id.name) && self.namespace.matches(&id.namespace)
        })
    }

    fn matches_type(&self, id: &Id) -> bool {
        self.kind.matches(&id.kind) && self.group.matches(&id.group) && self.version.matches(&id.version)
    }

    pub fn matches_metadata(&self, resource: &Resource) -> bool {
        self.labels.iter().all(|requirement| requirement.holds(resource.metadata("labels")))
            && self.annotations.iter().all(|requirement| requirement.holds(resource.metadata("annotations")))
    }

    pub fn has_name(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn has_id(&self) -> bool {
        [&self.group, &self.version, &self.kind, &self.name, &self.namespace]
            .iter()
            .any(|part| !part.is_empty())
    }

    pub fn has_metadata(&self) -> bool {
        !self.labels.is_empty() || !self.annotations.is_empty()
    }
}

/// One term of a selector, as kubectl's `-l` spells it.
struct Requirement {
    key: String,
    test: Test,
}

enum Test {
    Present,
    Absent,
    Among(Vec<String>),
    NotAmong(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Requirement {
    fn holds(&self, map: Option<&Node>) -> bool {
        let value = map.and_then(|map| map.get(&self.key)).map(Node::text);
        let is_among = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
        let number = value.and_then(|value| value.parse::<i64>().ok());
        match &self.test {
            Test::Present => value.is_some(),
            Test::Absent => value.is_none(),
            Test::Among(values) => is_among(values),
            Test::NotAmong(values) => !is_among(values),
            Test::Above(bound) => number.is_some_and(|number| number > *bound),
            Test::Below(bound) => number.is_some_and(|number| number < *bound),
        }
    }
}

fn requirements(selector: &str) -> Option<Vec<Requirement>> {
    if selector.trim().is_empty() {
        return Some(Vec::new());
    }
    let mut is_in_list = false;
    let terms = selector.split(|mark| {
        is_in_list = (is_in_list || mark == '(') && mark != ')';
        mark == ',' && !is_in_list
    });
    terms.map(|term| requirement(term.trim())).collect()
}

fn requirement(term: &str) -> Option<Requirement> {
    let values = |list: &str| {
        let values = list.split(',').map(str::trim);
        values
            .map(|value| (value.is_empty() || is_label(value)).then(|| value.to_owned()))
            .collect::<Option<Vec<_>>>()
    };
    let listed = |rest: &str| values(rest.trim().strip_circumfix('(', ')')?);
    let (key, rest) = term.split_at(term.find([' ', '\t', '=', '!', '<', '>']).unwrap_or(term.len()));
    let rest = rest.trim_start();
    let (sign, operand) = ["!=", "==", "=", "notin", "in", ">", "<", "!", ""]
        .into_iter()
        .find_map(|sign| Some((sign, rest.strip_prefix(sign)?.trim())))?;
    let (key, test) = match sign {
        "!=" => (key, Test::NotAmong(values(operand)?)),
        "==" | "=" => (key, Test::Among(values(operand)?)),
        "notin" => (key, Test::NotAmong(listed(operand)?)),
        "in" => (key, Test::Among(listed(operand)?)),
        ">" => (key, Test::Above(operand.parse().ok()?)),
        "<" => (key, Test::Below(operand.parse().ok()?)),
        "!" if key.is_empty() => (operand, Test::Absent),
        "" if operand.is_empty() => (key, Test::Present),
        _ => return None,
    };
    let (domain, name) = key.split_once('/').unwrap_or(("a", key));
    let is_domain = !domain.is_empty()
        && domain.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
    (is_domain && is_label(name)).then(|| Requirement { key: key.to_owned(), test })
}

fn is_label(text: &str) -> bool {
    let is_alphanumeric = |mark: char| mark.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|mark| is_alphanumeric(mark) || "-_.".contains(mark))
}
