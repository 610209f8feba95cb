//! Strategic merge as Kustomize does it, which is not quite as the API server does.

use foldhash::HashMap;

use super::node::{Entry, Node, Shape};
use super::scalar::Scalar;
use super::schema::{Schema, Schemas};
use super::text::Text;
use crate::limits;

const DIRECTIVE: &str = "$patch";

/// Which of the two nodes holds the result of merging them.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
    Neither,
    Target,
    Patch,
}

#[derive(PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// What a collection is merged with.
enum With<'a> {
    /// The patch says nothing of it. It still loses each key that has no value.
    Nothing,
    /// It came from the patch, and loses its nulls and its directives.
    Itself,
    Patch(&'a mut Node),
}

pub struct Merger<'a> {
    pub schemas: &'a Schemas,
}

/// The error is the end of a sentence, after the path of the field at fault.
type Merged<T> = Result<T, String>;

impl<'a> Merger<'a> {
    pub fn merge(
        &self,
        target: Option<&mut Node>,
        patch: Option<&mut Node>,
        schema: Option<Schema<'a>>,
    ) -> Merged<Kept> {
        let schema =
            schema.or_else(|| self.schema_of(target.as_deref()).or_else(|| self.schema_of(patch.as_deref())));
        match (target, patch) {
            (None, None) => Ok(Kept::Neither),
            (Some(target), None) if target.is_null() && target.text().is_empty() => Ok(Kept::Neither),
            (Some(target), None) => self.descend(target, With::Nothing, schema).map(|()| Kept::Target),
            (_, Some(patch)) if patch.is_null() => Ok(Kept::Neither),
            (Some(target), Some(patch)) if !target.is_null() => {
                if target.shape() != patch.shape() {
                    return Err(format!(
                        " is {} in the object, but {} in the patch",
                        target.shape().name(),
                        patch.shape().name()
                    ));
                }
                if !is_merged(patch, schema) {
                    return Ok(Kept::Patch);
                }
                match take_directive(patch)? {
                    Directive::Delete => Ok(Kept::Neither),
                    Directive::Replace => self.descend(patch, With::Itself, schema).map(|()| Kept::Patch),
                    Directive::Merge => {
                        self.descend(target, With::Patch(patch), schema).map(|()| Kept::Target)
                    }
                }
            }
            (_, Some(patch)) => {
                if patch.shape() == Shape::Map && take_directive(patch)? == Directive::Delete {
                    return Ok(Kept::Neither);
                }
                self.descend(patch, With::Itself, schema).map(|()| Kept::Patch)
            }
        }
    }

    /// For a part of the patch that has nothing to merge with.
    fn adopt(&self, node: &mut Node, schema: Option<Schema<'a>>) -> Merged<Kept> {
        let schema = schema.or_else(|| self.schema_of(Some(node)));
        if node.is_null() || (is_merged(node, schema) && take_directive(node)? == Directive::Delete) {
            return Ok(Kept::Neither);
        }
        self.descend(node, With::Itself, schema).map(|()| Kept::Target)
    }

    /// An object that another holds is merged by its own schema too.
    fn schema_of(&self, node: Option<&Node>) -> Option<Schema<'a>> {
        let kind = node?.get("kind")?;
        self.schemas.of_kind(node?.text_at("apiVersion"), kind.text())
    }

    fn descend(&self, node: &mut Node, with: With<'_>, schema: Option<Schema<'a>>) -> Merged<()> {
        if let With::Patch(patch) = &with
            && node.is_empty()
        {
            node.set_flow(patch.is_flow());
        }
        match node {
            Node::Map(entries) => self.merge_fields(entries, with, schema),
            Node::List(items) => match schema.and_then(Schema::merge_keys) {
                Some(keys) => self.merge_items(items, with, &keys, schema.and_then(Schema::item)),
                None => Ok(()),
            },
            Node::Scalar(_) => Ok(()),
        }
    }

    fn merge_fields(
        &self,
        entries: &mut Vec<Entry>,
        with: With<'_>,
        schema: Option<Schema<'a>>,
    ) -> Merged<()> {
        limits::spend(entries.len()).map_err(|why| format!(": {why}"))?;
        let is_adopted = matches!(with, With::Itself);
        let changes: &mut [Entry] =
            if let With::Patch(Node::Map(changes)) = with { changes } else { &mut [] };
        let mut unused: HashMap<Text, usize> =
            changes.iter().map(|change| change.key.clone()).zip(0..changes.len()).rev().collect();
        let mut fault = None;
        let mut merge_field = |key: &Text, mut target: Option<&mut Node>, mut change: Option<&mut Node>| {
            let schema = schema.and_then(|schema| schema.field(key));
            let kept = match target.as_deref_mut() {
                Some(target) if is_adopted => self.adopt(target, schema),
                target => self.merge(target, change.as_deref_mut(), schema),
            };
            let kept = kept.unwrap_or_else(|why| {
                fault.get_or_insert(format!("/{key}{why}"));
                Kept::Neither
            });
            match (kept, target, change) {
                (Kept::Patch, Some(target), Some(change)) => target.replace_with(change.clone()),
                (_, Some(Node::Scalar(kept)), _) | (_, None, Some(Node::Scalar(kept))) => {
                    kept.quote_if_ambiguous()
                }
                _ => {}
            }
            kept != Kept::Neither
        };
        entries.retain_mut(|entry| {
            let change = if unused.is_empty() { None } else { unused.remove(&entry.key) };
            merge_field(&entry.key, Some(&mut entry.value), change.map(|index| &mut changes[index].value))
        });
        for change in changes {
            if unused.remove(&change.key).is_some() && merge_field(&change.key, None, Some(&mut change.value))
            {
                entries.push(change.clone());
            }
        }
        fault.map_or(Ok(()), Err)
    }

    /// The patch's items go first. Kustomize's treatment of repeated and missing keys is kept, as its users' clusters
    /// hold the result.
    fn merge_items(
        &self,
        items: &mut Vec<Node>,
        with: With<'_>,
        keys: &[&str],
        schema: Option<Schema<'a>>,
    ) -> Merged<()> {
        let is_adopted = matches!(with, With::Itself);
        let changes = if let With::Patch(patch) = with { patch.items() } else { &[] };
        limits::spend((items.len() + changes.len()).pow(2)).map_err(|why| format!(": {why}"))?;
        let mut own = Vec::from_iter(0..items.len());
        let given = Vec::from_iter(items.len()..items.len() + changes.len());
        let mut pool = Pool(std::mem::take(items));
        pool.0.extend_from_slice(changes);

        let identities = pool.identities(given.iter().chain(&own), keys);
        let is_used = |place: &usize| identities.iter().any(|values| !values[*place].is_empty());
        let mut places = Vec::from_iter((0..keys.len()).filter(is_used));
        if places.is_empty() {
            places.extend(0..keys.len().max(1));
        }
        let keys = Vec::from_iter(places.iter().map(|place| keys.get(*place).copied().unwrap_or_default()));
        let mut result = Vec::new();
        for values in &identities {
            let wanted =
                Vec::from_iter(keys.iter().copied().zip(places.iter().map(|place| values[*place].clone())));
            let (target, change) = (pool.find(&own, &wanted), pool.find(&given, &wanted));
            let kept = match pool.pair(target, change) {
                (Some(target), _) if is_adopted => self.adopt(target, schema),
                (target, change) => self.merge(target, change, schema),
            };
            let kept = match kept.map_err(|why| format!("/{}{why}", target.unwrap_or(own.len())))? {
                Kept::Neither => None,
                Kept::Target => target,
                Kept::Patch => change,
            };
            match kept.filter(|kept| !pool.is_void(*kept)) {
                Some(kept) => {
                    if let Node::Scalar(string) = &mut pool.0[kept] {
                        string.assign(Scalar::open(string.text.clone()).tainted(string.taint));
                    }
                    pool.put(&mut result, &wanted, Some(kept))?;
                }
                None => pool.put(&mut own, &wanted, None)?,
            }
        }
        for index in own {
            pool.carry_over(&mut result, index, &keys)?;
        }
        *items = pool.into_items(&result);
        Ok(())
    }
}

fn is_merged(node: &Node, schema: Option<Schema<'_>>) -> bool {
    node.shape() == Shape::Map
        || (node.shape() == Shape::List && schema.and_then(Schema::merge_keys).is_some())
}

/// Removes a map's `$patch`, or the item of a list that has no other key.
fn take_directive(patch: &mut Node) -> Merged<Directive> {
    let word = match patch {
        Node::List(items) => {
            let first = items
                .iter()
                .find(|item| item.get(DIRECTIVE).is_some())
                .filter(|item| item.entries().len() == 1);
            let word = first.and_then(|item| item.get(DIRECTIVE)).cloned();
            if let Some(word) = &word {
                items.retain(|item| item.text_at(DIRECTIVE) != word.text() && !item.is_empty());
            }
            word
        }
        _ => patch.remove(DIRECTIVE),
    };
    match word.as_ref().map(Node::text) {
        None | Some("merge") => Ok(Directive::Merge),
        Some("replace") => Ok(Directive::Replace),
        Some("delete") => Ok(Directive::Delete),
        Some(_) => Err(" has a `$patch` that is none of `merge`, `replace` and `delete`".to_owned()),
    }
}

/// Each merge key of an item with its value. In a list of strings, the one key is empty.
type Wanted<'a> = [(&'a str, Text)];

/// The items of a list and of its patch. Lists in the making hold their numbers.
struct Pool(Vec<Node>);

impl Pool {
    /// The distinct values of the keys. A port that names no protocol counts as its twin that names one.
    fn identities<'a>(&self, items: impl Iterator<Item = &'a usize>, keys: &[&str]) -> Vec<Vec<Text>> {
        let mut all: Vec<Vec<Text>> = Vec::new();
        for item in items.map(|index| &self.0[*index]) {
            let values = match keys {
                [] => vec![item.text().into()],
                _ => keys.iter().map(|key| item.get(key).map_or_default(Node::content)).collect(),
            };
            if !all.contains(&values) {
                all.push(values);
            }
        }
        if keys.len() < 2 {
            return all;
        }
        for first in 0..all.len() {
            let values = all[first].clone();
            for second in 0..all.len() {
                let pairs = || values.iter().zip(&all[second]);
                if pairs().any(|(a, b)| a == b)
                    && pairs().all(|(a, b)| a == b || a.is_empty() || b.is_empty())
                {
                    all[first] = pairs().map(|(a, b)| if a.is_empty() { b } else { a }.clone()).collect();
                    all[second] = all[first].clone();
                }
            }
        }
        all
    }

    fn find(&self, list: &[usize], wanted: &Wanted<'_>) -> Option<usize> {
        let has_values = wanted.iter().any(|(_, value)| !value.is_empty());
        let fits = |item: &Node| {
            wanted.iter().filter(|(_, value)| !has_values || !value.is_empty()).all(|(key, value)| {
                if key.is_empty() {
                    *value == item.text()
                } else {
                    item.get(key).is_some_and(|field| *value == field.text())
                }
            })
        };
        list.iter().copied().find(|index| fits(&self.0[*index]))
    }

    /// The target's items come before the patch's.
    fn pair(
        &mut self,
        target: Option<usize>,
        change: Option<usize>,
    ) -> (Option<&mut Node>, Option<&mut Node>) {
        let start = change.unwrap_or(self.0.len());
        let (own, given) = self.0.split_at_mut(start);
        (target.map(|index| &mut own[index]), given.first_mut())
    }

    fn is_void(&self, index: usize) -> bool {
        self.0[index].is_empty() && self.0[index].shape() != Shape::List
    }

    /// Replaces or removes each item that fits, or else appends. An empty value fits any item that has the key.
    fn put(&self, list: &mut Vec<usize>, wanted: &Wanted<'_>, new: Option<usize>) -> Merged<()> {
        let (mut was_found, mut is_sound) = (false, true);
        list.retain_mut(|index| {
            let item = &self.0[*index];
            if self.is_void(*index) || wanted.is_empty() {
                return false;
            }
            is_sound &= !wanted[0].0.is_empty() || item.shape() == Shape::Scalar;
            let fits = wanted.iter().all(|(key, value)| match item.get(key) {
                _ if key.is_empty() => *value == item.text(),
                field => field.is_some_and(|field| value.is_empty() || *value == field.text()),
            });
            was_found |= fits;
            if fits && let Some(new) = new {
                *index = new;
            }
            !fits || new.is_some()
        });
        list.extend(new.filter(|new| !was_found && !self.0[*new].is_null()));
        if is_sound { Ok(()) } else { Err(" must be a list of strings".to_owned()) }
    }

    /// Adds one of the target's items to the result, in place of any that has its keys.
    fn carry_over(&self, result: &mut Vec<usize>, index: usize, keys: &[&str]) -> Merged<()> {
        let item = &self.0[index];
        if keys[0].is_empty() {
            return self.put(result, &[("", item.text().into())], Some(index));
        }
        if item.shape() != Shape::Map && !item.is_null() {
            return Err(format!("/{index} {}", item.is_not(Shape::Map)));
        }
        let values = keys.iter().filter_map(|key| item.get(key)).map(Node::shared_text);
        let wanted = Vec::from_iter(keys.iter().copied().zip(values));
        if keys.len() > 1 {
            if wanted.len() < keys.len() {
                result.push(index);
            }
            self.put(result, &wanted, None)?;
        }
        self.put(result, &wanted, Some(index))
    }

    fn into_items(mut self, list: &[usize]) -> Vec<Node> {
        let take = |(place, index): (usize, &usize)| match list[place + 1..].contains(index) {
            true => self.0[*index].clone(),
            false => std::mem::replace(&mut self.0[*index], Shape::Map.empty()),
        };
        list.iter().enumerate().map(take).collect()
    }
}
