//! The dotted paths of replacements and `vars`, such as `spec.containers.[name=app].args.0`.

use super::field_spec::first_step;
use super::node::{Entry, Node, Shape};
use super::scalar::Scalar;
use super::select::{Pattern, after_name, compile};
use crate::yaml::Spelling;

/// The numbers of the children that lead to a node.
pub type Route = Vec<usize>;

pub fn follow<'a>(root: &'a Node, route: &[usize]) -> &'a Node {
    route.iter().fold(root, |node, index| node.child(*index))
}

pub fn follow_mut<'a>(root: &'a mut Node, route: &[usize]) -> &'a mut Node {
    route.iter().fold(root, |node, index| node.child_mut(*index))
}

/// Follows a route that was found before the tree changed, and so may lead nowhere.
pub fn try_follow<'a>(root: &'a Node, route: &[usize]) -> Option<&'a Node> {
    route.iter().try_fold(root, |node, index| {
        node.items().get(*index).or(node.entries().get(*index).map(|entry| &entry.value))
    })
}

/// Dots within brackets do not part steps, so `[a.b/c]` is one key.
pub fn steps(path: &str) -> Vec<String> {
    let (mut steps, mut rest) = (Vec::<String>::new(), Some(path.strip_prefix('.').unwrap_or(path)));
    let mut is_open = false;
    while let Some((step, after)) = rest.map(|rest| first_step(rest, '.')) {
        match steps.last_mut().filter(|_| is_open) {
            Some(last) => {
                *last = format!("{last}.{step}");
                is_open = !step.ends_with(']');
                if (!is_open || after.is_none()) && !last.contains('=') {
                    *last = last.trim_matches(['[', ']']).to_owned();
                }
            }
            None => {
                is_open = step.starts_with('[') && !step.ends_with(']');
                steps.push(step.into_owned());
            }
        }
        rest = after;
    }
    steps
}

enum Step<'a> {
    Key,
    Index(usize),
    Every,
    /// The items whose field has a value. Without a field, the items are strings.
    Where(&'a str, &'a str),
}

fn parse(step: &str) -> Result<Step<'_>, String> {
    Ok(match step.strip_circumfix('[', ']') {
        Some(inner) => {
            let (field, value) =
                inner.split_once('=').ok_or_else(|| format!("{step} must be written [FIELD=VALUE]"))?;
            Step::Where(field, value)
        }
        None if step == "*" => Step::Every,
        None => step.parse().map_or(Step::Key, Step::Index),
    })
}

fn expect(node: &Node, shape: Shape, step: &str) -> Result<(), String> {
    if node.is_null() || node.shape() == shape {
        Ok(())
    } else {
        Err(format!("what comes before {step} {}", node.is_not(shape)))
    }
}

/// The one node at a path, as a source is found. `-` is the last item of a list.
pub fn find(root: &Node, steps: &[String]) -> Result<Option<Route>, String> {
    let (mut node, mut route) = (root, Route::new());
    for step in steps.iter().map(|step| step.trim()).filter(|step| !step.is_empty()) {
        let parsed = parse(step)?;
        let is_key = matches!(parsed, Step::Key) && step != "-";
        expect(node, if is_key { Shape::Map } else { Shape::List }, step)?;
        let items = node.items();
        let index = match parsed {
            Step::Key if step == "-" => items.len().checked_sub(1),
            Step::Key => node.position(step),
            Step::Index(index) => Some(index).filter(|index| *index < items.len()),
            Step::Every => return Err("a source cannot have `*`".to_owned()),
            Step::Where("", value) => items.iter().position(|item| item.text() == value),
            Step::Where(field, value) => {
                items.iter().position(|item| item.get(field).is_some_and(|it| it.text() == value))
            }
        };
        let Some(index) = index else { return Ok(None) };
        route.push(index);
        node = node.child(index);
    }
    Ok(Some(route))
}

/// All nodes at a path, as targets are found.
#[derive(Default)]
pub struct Targets {
    pub routes: Vec<Route>,
    /// The path also led into a null or into a document within a string. Kustomize sets nothing there, and goes on.
    pub has_dead_end: bool,
    /// What to make where the path ends and nothing is. Without it nothing is made.
    created: Option<Shape>,
}

impl Targets {
    pub fn find(root: &mut Node, steps: &[String], created: Option<Shape>) -> Result<Self, String> {
        if steps.len() > 100 {
            return Err("the path is past the limit of 100 steps".to_owned());
        }
        let mut targets = Self { created, ..Self::default() };
        targets.search(root, steps, &mut Route::new())?;
        Ok(targets)
    }

    pub fn is_empty(&self) -> bool {
        self.routes.is_empty() && !self.has_dead_end
    }

    fn search(&mut self, node: &mut Node, steps: &[String], route: &mut Route) -> Result<(), String> {
        let Some((step, rest)) = steps.split_first() else {
            self.routes.push(route.clone());
            return Ok(());
        };
        let parsed = parse(step)?;
        if let Node::Scalar(scalar) = node {
            let mut inner = super::embedded::parse(&scalar.text)
                .ok_or_else(|| format!("there is no map or list before {step}"))?;
            self.has_dead_end |= match inner {
                Node::Scalar(_) if inner.is_null() => self.created.is_some() && matches!(parsed, Step::Key),
                Node::Scalar(_) => return Err(format!("there is no map or list before {step}")),
                _ => !Self::find(&mut inner, steps, self.created)?.is_empty(),
            };
            return Ok(());
        }
        expect(node, if matches!(parsed, Step::Key) { Shape::Map } else { Shape::List }, step)?;
        let (indexes, rest) = match parsed {
            Step::Key => {
                if let Some(new) = self.new_node(rest) {
                    node.get_or_add(step, || new);
                }
                (Vec::from_iter(node.position(step)), rest)
            }
            Step::Every => (Vec::from_iter(0..node.items().len()), rest),
            Step::Index(index) => {
                if let Node::List(items) = node
                    && items.len() == index
                {
                    items.extend(self.new_node(rest));
                }
                if index >= node.items().len() {
                    return Err(format!("there is no item {index} in a list of {}", node.items().len()));
                }
                (vec![index], rest)
            }
            Step::Where(field, value) => {
                (self.matching(node, field, value)?, if field.is_empty() { &[][..] } else { rest })
            }
        };
        for index in indexes {
            route.push(index);
            self.search(node.child_mut(index), rest, route)?;
            route.pop();
        }
        Ok(())
    }

    /// An empty node of the shape that the rest of the path needs.
    fn new_node(&self, rest: &[String]) -> Option<Node> {
        let last = self.created?;
        let shape = rest.first().map_or(last, |next| match parse(next) {
            Ok(Step::Key | Step::Every) => Shape::Map,
            _ => Shape::List,
        });
        Some(shape.empty())
    }

    /// The value is a regular expression that may match anywhere, so `[name=app]` also finds `app-sidecar`.
    fn matching(&self, list: &mut Node, field: &str, pattern: &str) -> Result<Vec<usize>, String> {
        let regex = (!Pattern::is_name(pattern)).then(|| compile(pattern, pattern)).transpose()?;
        let fits = |item: &Node| {
            let value = if field.is_empty() { Some(item) } else { item.get(field) };
            value.and_then(Node::scalar).is_some_and(|scalar| match (&regex, scalar.spelling) {
                (Some(regex), Spelling::SingleQuoted) => regex.is_match(&format!("'{}'", scalar.text)),
                (Some(regex), Spelling::DoubleQuoted) => regex.is_match(&format!("\"{}\"", scalar.text)),
                (Some(regex), _) => regex.is_match(&scalar.text),
                (None, _) => scalar
                    .text
                    .char_indices()
                    .any(|(at, _)| after_name(pattern, &scalar.text[at..]).is_some()),
            })
        };
        let Node::List(items) = list else { return Ok(Vec::new()) };
        let found = Vec::from_iter((0..items.len()).filter(|index| fits(&items[*index])));
        if !found.is_empty() || self.created.is_none() {
            return Ok(found);
        }
        let value = Scalar::open(pattern);
        let item =
            if field.is_empty() { value.into() } else { Node::Map(vec![Entry::new(field, value)].into()) };
        if !fits(&item) {
            return Err(format!("no item has {field}={pattern}, and none can be made from a pattern"));
        }
        items.push(item);
        Ok(vec![items.len() - 1])
    }
}
