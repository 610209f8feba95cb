//! Moves credentials out of the environment, the arguments and the command of containers.

use json_patch::PatchOperation;
use serde_json::{Value as Json, json};

use super::expansion::{self, Content, Part};
use super::hidden::{Finder, Hidden};
use super::new_secret::{Key, Names, NewSecret, first_free};
use crate::error::Result;
use crate::manifest::{Fields, Object, Release, add, replace};
use crate::rules::Policy;
use crate::secrets::credential::words;

/// What is to change in one workload.
#[derive(Default)]
struct Edits {
    operations: Vec<PatchOperation>,
    /// The fields that no longer hold anything hidden.
    moved: Vec<String>,
    /// Each list of variables, and how many now come before its own.
    prepended: Vec<(String, usize)>,
}

pub fn move_credentials(release: &mut Release, policy: &Policy) -> Result<()> {
    let (finder, mut names, mut changes) = (Finder::new(release, policy), Names::of(release), Vec::new());
    for (at, workload, pod) in release.workloads().filter(|(_, workload, _)| finder.looks_at(workload)) {
        let (mut secret, mut edits) = (names.secret_for(workload, release), Edits::default());
        for (pointer, spec) in pod.containers_with_pointers() {
            let container =
                Container { release, workload, finder: &finder, spec, pointer, added: Vec::new() };
            container.rewrite(&mut secret, &mut edits);
        }
        if !secret.is_empty() {
            changes.push((at, edits, secret.into_object(workload)));
        }
    }
    for (at, edits, secret) in changes {
        let objects = release.objects_mut();
        objects[at].patch(&edits.operations)?;
        objects[at].unmark(|pointer| edits.moved.iter().any(|moved| moved == pointer));
        for (list, count) in edits.prepended {
            objects[at].shift_marks(&list, 0, count);
        }
        objects.push(secret);
    }
    Ok(())
}

struct Container<'a> {
    release: &'a Release,
    workload: &'a Object,
    finder: &'a Finder<'a>,
    spec: &'a Json,
    pointer: String,
    /// The variables that carry parts of other texts.
    added: Vec<Json>,
}

impl Container<'_> {
    fn rewrite(mut self, secret: &mut NewSecret, edits: &mut Edits) {
        let original = self.spec["env"].items();
        let mut variables = original.to_vec();
        for (at, variable) in variables.iter_mut().enumerate() {
            let (pointer, name) = (format!("{}/env/{at}/value", self.pointer), original[at]["name"].scalar());
            let Some((hidden, mut parts)) = self.split(&pointer, &original[..at]) else { continue };
            if self.is_expanded_in_probe(&name) {
                continue;
            }
            if let [Part::Hidden(content)] = &mut parts[..] {
                *variable = self.variable(&name, &name, content, &hidden, secret);
            } else {
                variable["value"] = self.join(parts, &name, &hidden, secret).into();
            }
            edits.moved.push(pointer);
        }
        for list in ["command", "args"] {
            let mut items = self.spec[list].items().to_vec();
            for at in 0..items.len() {
                let pointer = format!("{}/{list}/{at}", self.pointer);
                let Some((hidden, parts)) = self.split(&pointer, original) else { continue };
                let flag = at.checked_sub(1).map_or("", |before| items[before].text());
                let label = if flag.starts_with("--") && !flag.contains('=') { flag } else { "" };
                items[at] = self.join(parts, label, &hidden, secret).into();
                edits.moved.push(pointer);
            }
            if items != self.spec[list].items() {
                edits.operations.push(replace(&format!("{}/{list}", self.pointer), items));
            }
        }
        if !self.added.is_empty() || variables != original {
            // A variable can only refer to those before it.
            let list = format!("{}/env", self.pointer);
            edits.prepended.push((list.clone(), self.added.len()));
            edits.operations.push(add(&list, [self.added, variables].concat()));
        }
    }

    /// `visible` are the variables of its own that the field can refer to.
    fn split(&self, pointer: &str, visible: &[Json]) -> Option<(Hidden, Vec<Part>)> {
        let hidden = self.finder.at(self.workload, pointer)?;
        let is_defined =
            |name: &str| visible.iter().any(|variable| variable["name"] == name) || self.may_inherit(name);
        let parts = expansion::split(&hidden, &is_defined)?;
        Some((hidden, parts))
    }

    /// Whether `envFrom` or a Service may define a variable.
    fn may_inherit(&self, name: &str) -> bool {
        let is_usual =
            name.len() > 1 && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let defines = |from: &Json| {
            let Some(key) = name.strip_prefix(from["prefix"].text()) else { return false };
            let (kind, field) = if from.get("secretRef").is_some() {
                ("Secret", "secretRef")
            } else {
                ("ConfigMap", "configMapRef")
            };
            match self.release.find(
                kind,
                self.release.namespace_of(self.workload),
                from[field]["name"].text(),
            ) {
                Some((_, source)) => {
                    ["data", "stringData"].iter().any(|field| source.body[field].get(key).is_some())
                }
                None => is_usual,
            }
        };
        (is_usual && (name.contains("_SERVICE_") || name.contains("_PORT")))
            || self.spec["envFrom"].items().iter().any(defines)
    }

    /// The kubelet expands a probe's command with the variables' texts as they are written, and no others.
    fn is_expanded_in_probe(&self, name: &str) -> bool {
        let probes = ["livenessProbe", "readinessProbe", "startupProbe"].iter();
        let mut words = probes.flat_map(|probe| self.spec[probe]["exec"]["command"].items());
        words.any(|word| word.text().contains(&format!("$({name})")))
    }

    /// The text with a reference in place of each hidden part. `label` names a part that has no text before it.
    fn join(&mut self, parts: Vec<Part>, label: &str, hidden: &Hidden, secret: &mut NewSecret) -> String {
        let (mut text, mut before) = (String::new(), String::new());
        for part in parts {
            match part {
                Part::Public(public) => {
                    text += &public;
                    before = public;
                }
                Part::Hidden(content) => {
                    let wanted = variable_name(label, &before);
                    let is_free = |name: &str| {
                        !self.added.iter().chain(self.spec["env"].items()).any(|taken| taken["name"] == name)
                    };
                    let name = first_free(&wanted, '_', is_free);
                    let variable =
                        self.variable(&name, name.trim_start_matches("TRUEUP_"), &content, hidden, secret);
                    self.added.push(variable);
                    text += &format!("$({name})");
                }
            }
        }
        text
    }

    fn variable(
        &self,
        name: &str,
        key: &str,
        content: &Content,
        hidden: &Hidden,
        secret: &mut NewSecret,
    ) -> Json {
        let made = Key {
            content: content.text.clone().into_bytes(),
            expr: content.expr(),
            provenance: hidden.provenance,
        };
        let key = secret.add(&format!("{}.{key}", self.spec["name"].text()), made);
        json!({ "name": name, "valueFrom": { "secretKeyRef": { "name": secret.name, "key": key } } })
    }
}

/// Names a hidden part after its label and the word before it. Such a name stays when the chart's other lines move.
fn variable_name(label: &str, before: &str) -> String {
    let setting = before.split_whitespace().next_back().unwrap_or_default();
    let mut named = [words(label), words(setting)].concat();
    named.truncate(6);
    if named.is_empty() {
        return "TRUEUP_CREDENTIAL".to_owned();
    }
    format!("TRUEUP_{}", named.join("_").to_uppercase())
}
