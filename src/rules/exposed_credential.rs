use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::manifest::{Fields, GivenField, Object, child, is_content, is_secret, secret_contents};
use crate::secrets::credential::{Search, holds_private_key, is_placeholder};
use crate::secrets::delivery::Destination;

pub const RULE: Rule = Rule {
    id: "exposed-credential",
    level: Level::Error,
    role: Role::Render("found a credential in"),
    summary: "A credential or a private key stands outside a Secret",
    risk: "Whoever reads the output has it. A render moves it to a Secret where it stands in a container's \
        environment, arguments or command, or in a ConfigMap that pods use. Anywhere else the render is refused.",
    remedy: "Refer to a Secret. If the value is no secret, declare it in `publicValues`.",
    before: "kind: Secret
metadata: {name: db}
stringData: {password: {{ .Values.password }} }
---
kind: ConfigMap
metadata: {name: app}
data: {url: postgres://app:{{ .Values.password }}@db}",
    after: "kind: ConfigMap
metadata: {name: app}
data: {url: postgres://app@db, passwordFile: /secrets/password}",
    check,
};

const USE_A_SECRET: &str =
    "have the chart read it from a Secret; or, if this output never goes to Git, pass --render-sensitive";

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    if subject.policy.routes.destination != Destination::Git {
        return Vec::new();
    }
    let mut findings = repeated_passwords(subject);
    for (index, object) in subject.release.each().filter(|(_, object)| !subject.policy.drops(object)) {
        // A generated caBundle is left out, and made in the cluster.
        let is_left_out = |pointer: &str| pointer.ends_with("/caBundle") && object.expr_at(pointer).is_some();
        let exposed = object.given.iter().filter(|field| !field.is_hashed && !is_left_out(&field.pointer));
        findings.extend(exposed.map(|field| exposure(index, object, field)));
        if object.is_secret() || object.is("CustomResourceDefinition") || object.is_encrypted() {
            continue;
        }
        let wrapped = wrapped_secrets(object).into_iter();
        for (pointer, message) in wrapped.filter(|(pointer, _)| !subject.policy.is_harmless(object, pointer))
        {
            findings.push(Finding::new(index, pointer, message).fixed_by(Fix::Refuse).noting(USE_A_SECRET));
        }
        let is_marked = !object.given.is_empty() || !object.generated.is_empty();
        if !is_marked && !subject.policy.has_harmless(object) && holds_private_key(&object.text) {
            let finding = Finding::new(index, "", "holds a private key, in a comment or a key");
            findings.push(finding.fixed_by(Fix::Refuse).noting(USE_A_SECRET));
        }
    }
    findings
}

fn exposure(index: usize, object: &Object, field: &GivenField) -> Finding {
    let (pointer, source) = (&field.pointer, field.source.as_deref().unwrap_or("a credential"));
    let is_within = |parts: &[&str]| parts.iter().any(|part| pointer.contains(part));
    let obstacle = if !object.is_built_in() {
        ", and a custom resource cannot be pointed at a Secret"
    } else if is_within(&["Probe/", "/lifecycle/"]) {
        ", and a probe or a lifecycle hook cannot read a Secret"
    } else if object.is("ConfigMap") && is_content(pointer) {
        ", and only a ConfigMap that nothing but pods can read moves to a Secret"
    } else {
        ""
    };
    let message = match &field.real {
        _ if pointer.is_empty() => "is printed or not depending on the content of a credential".to_owned(),
        Json::Array(_) | Json::Object(_) => format!("has keys or items that depend on {source}"),
        _ => format!("holds {source}{obstacle}"),
    };
    let finding = Finding::new(index, pointer, message).fixed_by(Fix::Refuse).noting(USE_A_SECRET);
    match source.strip_prefix("the value ") {
        Some(path) => finding.noting(format!(
            "if that value is no secret: --public-value {}",
            crate::report::shell_word(path)
        )),
        None => finding.offering_harmless(),
    }
}

/// One finding for each credential whose text is still printed. It is the app's name, or stands in a comment.
fn repeated_passwords(subject: &Subject<'_>) -> Vec<Finding> {
    let Some(search) = Search::new(&subject.release.credentials) else { return Vec::new() };
    let mut places = BTreeMap::<&str, (usize, usize)>::new();
    for (index, object) in subject.printed().filter(|(_, object)| !object.is_secret()) {
        if subject.policy.has_harmless(object) || object.is("CustomResourceDefinition") {
            continue;
        }
        for (_, credential) in search.find(&object.text) {
            places.entry(&credential.name).or_insert((index, 0)).1 += 1;
        }
    }
    let finding = |(name, (index, count)): (&str, (usize, usize))| {
        let others = if count > 1 { format!(" and in {} more places", count - 1) } else { String::new() };
        Finding::new(
            index,
            "",
            format!("shows the text of {name}, here{others}, so that password is no secret"),
        )
        .fixed_by(Fix::Refuse)
        .noting("it is the same as a name, a label, an image or a comment; choose another password")
    };
    places.into_iter().map(finding).collect()
}

/// The pointer of each Secret that is part of another object, and what to say about it.
fn wrapped_secrets(object: &Object) -> Vec<(String, &'static str)> {
    let mut found = Vec::new();
    if memchr::memmem::find(object.text.as_bytes(), b"Secret").is_none() {
        return found;
    }
    let is_kind_line = |line: &str| {
        line.strip_prefix("kind:").is_some_and(|kind| kind.trim().trim_matches(['"', '\'']) == "Secret")
    };
    let mut kinds = memchr::memmem::find_iter(object.text.as_bytes(), b"kind:");
    let starts_line = |at: &usize| *at == 0 || object.text.as_bytes()[at - 1] == b'\n';
    if kinds.any(|at| starts_line(&at) && object.text[at..].lines().next().is_some_and(is_kind_line)) {
        found.push((String::new(), "has a Secret in the same document; put a line of --- between them"));
    }
    let mut pointers = Vec::new();
    add_nested(&object.body, &mut Vec::new(), &mut pointers);
    // Content that is marked has a finding of its own.
    let is_marked = |pointer: &String| {
        let given = object.given.iter().map(|field| &field.pointer);
        given.chain(object.generated.iter().map(|(at, _)| at)).any(|at| at.starts_with(pointer))
    };
    found.extend(
        pointers
            .into_iter()
            .filter(|pointer| !is_marked(pointer))
            .map(|pointer| (pointer, "holds a Secret with its content")),
    );
    found
}

/// Adds the pointer of each Secret with content within a tree, be it a map or YAML in a string.
fn add_nested<'a>(tree: &'a Json, path: &mut Vec<KeyOrIndex<'a>>, pointers: &mut Vec<String>) {
    let holds = match tree {
        Json::String(text) if text.contains("kind: Secret") => {
            let documents = crate::yaml::split_documents(text).into_iter();
            documents
                .filter_map(|chunk| crate::yaml::read_first(chunk.text).ok())
                .any(|root| has_content(&root.into_json()))
        }
        other => other.field("kind") == "Secret" && has_content(other),
    };
    if holds {
        pointers.push(path.iter().fold(String::new(), |pointer, step| {
            step.either(|key| child(&pointer, key), |at| child(&pointer, at))
        }));
        return;
    }
    let entries = tree.entries().map(|(key, value)| (KeyOrIndex::Left(key.as_str()), value));
    for (step, inner) in
        entries.chain(tree.items().iter().enumerate().map(|(at, item)| (KeyOrIndex::Right(at), item)))
    {
        path.push(step);
        add_nested(inner, path, pointers);
        path.pop();
    }
}

type KeyOrIndex<'a> = either::Either<&'a str, usize>;

/// A policy or an operator's template has variables or patterns where a Secret has content.
fn has_content(body: &Json) -> bool {
    let is_real = |content: Vec<u8>| {
        let text = String::from_utf8_lossy_owned(content);
        text.len() >= 4
            && !is_placeholder(&text)
            && !["{{", "${", "$("].iter().any(|mark| text.contains(mark))
    };
    is_secret(body) && secret_contents(body).any(|(_, content)| is_real(content))
}
