//! Makes each field that names an object follow that object's new name.

use foldhash::HashMap;

use super::config::Config;
use super::field_spec::{FieldSpec, Kinds, Missing};
use super::node::{Node, Shape};
use super::resource::{History, Resource};
use super::scalar::Scalar;
use super::text::Text;
use crate::error::Result;
use crate::limits;

pub fn follow(resources: &mut [Resource], config: &Config) -> Result<()> {
    let index = Index::of(resources);
    // The fields to look at are the same for all objects of a type.
    let mut by_type: HashMap<[Text; 3], Vec<(&Kinds, &FieldSpec)>> = HashMap::default();
    for at in 0..resources.len() {
        let id = resources[at].first_id();
        let fields =
            by_type.entry([id.group.clone(), id.version.clone(), id.kind.clone()]).or_insert_with(|| {
                let all = config
                    .name_references
                    .iter()
                    .flat_map(|it| it.from.iter().map(move |spec| (&it.to, spec)));
                all.filter(|(_, spec)| spec.kinds.cover(id)).collect()
            });
        if fields.is_empty() {
            continue;
        }
        limits::spend(fields.len() * 2)?;
        check_subjects(&resources[at])?;
        let mut node = std::mem::replace(&mut resources[at].node, Shape::Map.empty());
        let referrer = Referrer::new(&resources[at], &node, resources, &index);
        let mut is_changed = false;
        for (to, spec) in fields.iter() {
            let mut update =
                |field: &mut Node| referrer.update(field, to, spec).map(|changed| is_changed |= changed);
            spec.walk(&mut node, Missing::Skipped, &mut update)
                .map_err(|why| spec.fault(&resources[at], &why))?;
        }
        resources[at].node = node;
        if is_changed {
            resources[at].settle_links();
        }
    }
    Ok(())
}

/// The subjects of a RoleBinding, and none for any other kind.
fn subjects<'a>(kind: &str, node: &'a Node) -> &'a [Node] {
    match node.get("subjects") {
        Some(subjects) if kind == "RoleBinding" => subjects.items(),
        _ => &[],
    }
}

fn check_subjects(resource: &Resource) -> Result<()> {
    let is_blank = |subject: &Node| {
        subject.text_at("kind") == "ServiceAccount"
            && subject.get("namespace").is_some_and(|it| !it.scalar().is_some_and(Scalar::is_string))
    };
    match subjects(&resource.id.kind, &resource.node).iter().position(is_blank) {
        Some(index) => Err(resource
            .error(&format!("/subjects/{index}/namespace"), "a subject's `namespace` must be a string")),
        None => Ok(()),
    }
}

struct Index {
    /// The objects that have had a name, in the order of the build.
    by_name: HashMap<Text, Vec<usize>>,
    /// The objects that have had a name, by that name and their present namespace.
    by_place: HashMap<(Text, Text), Vec<usize>>,
    /// The present namespaces of the objects that began in a namespace.
    moves: HashMap<Text, Vec<Text>>,
}

impl Index {
    fn of(resources: &[Resource]) -> Self {
        let mut index =
            Self { by_name: HashMap::default(), by_place: HashMap::default(), moves: HashMap::default() };
        for (at, resource) in resources.iter().enumerate() {
            let home = Text::from(resource.id.home());
            for former in &resource.history.former {
                let by_place = index.by_place.entry((former.name.clone(), home.clone())).or_default();
                for list in [index.by_name.entry(former.name.clone()).or_default(), by_place] {
                    if list.last() != Some(&at) {
                        list.push(at);
                    }
                }
            }
            let homes = index.moves.entry(resource.first_id().home().into()).or_default();
            if homes.last() != Some(&home) {
                homes.push(home);
            }
        }
        for homes in index.moves.values_mut() {
            homes.sort_unstable_by(|a, b| str::cmp(a, b));
            homes.dedup();
        }
        index
    }
}

struct Referrer<'a> {
    own: &'a Resource,
    all: &'a [Resource],
    index: &'a Index,
    /// The namespaces in which it can name an object. A cluster-wide referrer has no such bounds.
    reach: Option<Vec<Text>>,
    /// What its `roleRef` says that the role is.
    role: Option<Kinds>,
}

impl<'a> Referrer<'a> {
    fn new(own: &'a Resource, node: &Node, all: &'a [Resource], index: &'a Index) -> Self {
        let reach = (!own.id.is_cluster_wide).then(|| {
            let accounts = subjects(&own.id.kind, node)
                .iter()
                .filter(|subject| subject.text_at("kind") == "ServiceAccount");
            let mut reach =
                Vec::from_iter(accounts.filter_map(|account| Some(account.get("namespace")?.content())));
            reach.extend([own.id.home().into(), super::resource::NO_NAMESPACE.into()]);
            reach
        });
        let role = node.get("roleRef").and_then(|role| {
            Some(Kinds {
                group: role.get("apiGroup")?.text().to_owned(),
                version: String::new(),
                kind: role.get("kind")?.text().to_owned(),
            })
        });
        Self { own, all, index, reach, role }
    }

    /// Returns whether it changed anything.
    fn update(&self, field: &mut Node, to: &Kinds, spec: &FieldSpec) -> Result<bool, String> {
        let Node::List(items) = field else { return self.update_one(field, to, spec) };
        let mut is_changed = false;
        for item in items.iter_mut() {
            is_changed |= self.update_one(item, to, spec)?;
        }
        Ok(is_changed)
    }

    /// A reference is a name, or a map of a name and a namespace.
    fn update_one(&self, field: &mut Node, to: &Kinds, spec: &FieldSpec) -> Result<bool, String> {
        let (name, shape) = match &*field {
            null if null.is_null() => return Ok(false),
            Node::Scalar(name) => (name.text.clone(), Shape::Scalar),
            Node::Map(_) => {
                (field.get("name").ok_or("names an object, but has no `name`")?.content(), Shape::Map)
            }
            Node::List(_) => return Err("holds a list, where a name is expected".to_owned()),
        };
        let mut candidates = self.candidates(&name, field.get("namespace").map(Node::text))?;
        let role = self.role.as_ref().filter(|_| spec.path.ends_with("roleRef/name"));
        let has_been =
            |resource: &Resource, kinds: &Kinds| resource.history.former.iter().any(|id| kinds.cover(id));
        candidates.retain(|it| has_been(it, to) && role.is_none_or(|role| has_been(it, role)));
        let Some(found) = self.choose(candidates, shape)? else { return Ok(false) };
        let new_name =
            Scalar::open(found.id.name.clone()).tainted(found.metadata("name").map_or_default(Node::taint));
        let is_same = found.id.name == name && (shape == Shape::Scalar || found.id.namespace.is_empty());
        if is_same {
            return Ok(false);
        }
        if shape == Shape::Scalar {
            return field.assign(new_name).map(|()| true);
        }
        field.set("name", new_name);
        if !found.id.namespace.is_empty() {
            field.set("namespace", Scalar::open(found.id.namespace.clone()));
        }
        Ok(true)
    }

    /// The objects within reach that have had the name.
    fn candidates(&self, name: &Text, namespace: Option<&str>) -> Result<Vec<&'a Resource>, String> {
        let mut found = match &self.reach {
            None => self.index.by_name.get(name).cloned().unwrap_or_default(),
            Some(reach) => {
                let lists =
                    reach.iter().filter_map(|home| self.index.by_place.get(&(name.clone(), home.clone())));
                lists.flatten().copied().collect()
            }
        };
        limits::spend(found.len() + self.reach.as_ref().map_or(0, Vec::len))?;
        found.sort_unstable();
        found.dedup();
        let is_near = |it: &Resource| {
            self.reach.is_none()
                || it.id.is_cluster_wide
                || it.id.kind == "ServiceAccount"
                || it.id.home() == self.own.id.home()
        };
        let mut found = Vec::from_iter(found.into_iter().map(|at| &self.all[at]).filter(|it| is_near(it)));
        // A namespace in the reference is the one that an object began in. If none did, it is the one that it is in now.
        if let Some(namespace) = namespace {
            let homes = self.index.moves.get(&Text::from(namespace));
            let is_first = homes.is_some_and(|homes| match &self.reach {
                Some(reach) => {
                    reach.iter().any(|home| homes.binary_search_by(|it| str::cmp(it, home)).is_ok())
                }
                None => true,
            });
            found.retain(|it| namespace == if is_first { it.first_id().home() } else { it.id.home() });
        }
        Ok(found)
    }

    /// Of several, the one that got the same prefixes and suffixes as the referrer is meant.
    fn choose(
        &self,
        mut candidates: Vec<&'a Resource>,
        shape: Shape,
    ) -> Result<Option<&'a Resource>, String> {
        let ends_alike = |a: &[String], b: &[String]| a.iter().rev().zip(b.iter().rev()).all(|(a, b)| a == b);
        let affixes = |history: &'a History| [&history.prefixes, &history.suffixes];
        let pairs = |other: &'a Resource| affixes(&self.own.history).into_iter().zip(affixes(&other.history));
        if candidates.len() > 1 {
            candidates.retain(|other| pairs(other).all(|(own, other)| ends_alike(own, other)));
        }
        if candidates.len() > 1 {
            candidates.retain(|other| pairs(other).all(|(own, other)| own.is_empty() == other.is_empty()));
        }
        let Some(first) = candidates.first() else { return Ok(None) };
        let differs = |other: &Resource| {
            other.id.name != first.id.name
                || (shape == Shape::Map && other.id.namespace != first.id.namespace)
        };
        match candidates.iter().find(|other| differs(other)) {
            Some(other) => Err(format!("could mean either {} or {}", first.id, other.id)),
            None => Ok(Some(first)),
        }
    }
}
