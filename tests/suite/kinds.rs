//! Derives the table of built-in types from the source of k8s-openapi, which has one folder for each Kubernetes version.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::support::{Folder, assert_current, assert_has};

const OLDEST: u32 = 33;
const NEWEST: u32 = 37;

/// The first and the last minor version that has a kind or a field.
#[derive(Clone, Copy)]
struct Span(u32, u32);

impl Span {
    /// As the table spells it: `:since`, `:since:gone` or nothing, as far as it differs from that of what it is in.
    fn within(self, whole: Span) -> String {
        let since = if self.0 > whole.0 { self.0 } else { 0 };
        match (since, self.1 < whole.1) {
            (_, true) => format!(":{since}:{}", self.1 + 1),
            (0, false) => String::new(),
            (_, false) => format!(":{since}"),
        }
    }
}

fn source_folder() -> PathBuf {
    let version = std::process::Command::new(env!("CARGO")).arg("-vV").output().unwrap().stdout;
    let host =
        str::from_utf8(&version).unwrap().lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
    let arguments = ["metadata", "--format-version=1", "--locked", "--filter-platform", host];
    let metadata = std::process::Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout;
    let metadata: serde_json::Value = serde_json::from_slice(&metadata).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "k8s-openapi");
    Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("src")
}

fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else { return vec![path.to_owned()] };
    entries.flat_map(|entry| files(&entry.unwrap().path())).collect()
}

fn shape(rust: &str) -> String {
    let inside = |start: &str| rust.strip_prefix(start)?.strip_suffix('>');
    if let Some(inner) = inside("Option<").or(inside("std::boxed::Box<")) {
        return shape(inner);
    }
    let list = inside("std::vec::Vec<").map(|item| format!("[{}", shape(item)));
    let map =
        inside("std::collections::BTreeMap<std::string::String, ").map(|item| format!("{{{}", shape(item)));
    let steps: Vec<&str> = rust.split("::").collect();
    list.or(map).unwrap_or_else(|| match *steps.last().unwrap() {
        "String" | "Time" | "MicroTime" => "string".to_owned(),
        "ByteString" => "bytes".to_owned(),
        "bool" => "boolean".to_owned(),
        "i32" => "int32".to_owned(),
        "i64" => "integer".to_owned(),
        "f64" => "number".to_owned(),
        "IntOrString" => "int-or-string".to_owned(),
        "Quantity" => "quantity".to_owned(),
        "RawExtension" | "FieldsV1" | "JSONSchemaProps" | "CustomResourceSubresourceStatus" => {
            "any".to_owned()
        }
        _ => steps[steps.len().saturating_sub(3)..].join("."),
    })
}

#[test]
fn the_table_of_kinds_is_that_of_k8s_openapi() {
    let (root, mut kinds) = (source_folder(), BTreeMap::new());
    let mut types = BTreeMap::<String, BTreeMap<String, (String, Span)>>::new();
    let mut spans = BTreeMap::new();
    let constant = Regex::new(r#"const (?:API_VERSION|KIND): &'static str = "(.*?)""#).unwrap();
    for minor in OLDEST..=NEWEST {
        for file in files(&root.join(format!("v1_{minor}"))) {
            let source = std::fs::read_to_string(&file).unwrap();
            let Some((name, rest)) =
                source.split_once("\npub struct ").and_then(|(_, rest)| rest.split_once(" {\n"))
            else {
                continue;
            };
            let folders: Vec<_> =
                file.iter().rev().skip(1).take(2).map(|step| step.to_str().unwrap()).collect();
            let name = format!("{}.{}.{name}", folders[1], folders[0]);
            let (body, rest) = rest.split_once("}\n\n").unwrap_or_default();
            let shapes = body
                .lines()
                .filter_map(|line| line.strip_prefix("    pub ")?.split_once(": ")?.1.strip_suffix(','));
            let keys = rest
                .lines()
                .filter_map(|line| line.trim().strip_prefix('"')?.split_once("\" => Field::Key_"));
            let head = rest
                .split_once("impl crate::Resource for")
                .map_or("", |(_, head)| head.split("}\n").next().unwrap());
            let kind: Vec<&str> =
                constant.captures_iter(head).map(|found| found.get(1).unwrap().as_str()).collect();
            let keys = keys
                .map(|(key, _)| key)
                .filter(|key| kind.is_empty() || !matches!(*key, "apiVersion" | "kind"));
            spans.entry(name.clone()).or_insert(Span(minor, minor)).1 = minor;
            let fields = types.entry(name.clone()).or_default();
            // A kind can stand within another, as a claim does in a StatefulSet.
            let heads =
                ["apiVersion", "kind"].into_iter().filter(|_| !kind.is_empty()).map(|key| (key, "String"));
            for (key, of) in keys.zip(shapes).chain(heads) {
                let of = if key == "status" && !kind.is_empty() { "any".to_owned() } else { shape(of) };
                fields.entry(key.to_owned()).or_insert((of, Span(minor, minor))).1.1 = minor;
            }
            kinds.extend((!kind.is_empty()).then(|| (kind.join(" "), name)));
        }
    }
    let (mut lines, mut pending) = (BTreeSet::new(), Vec::from_iter(kinds.values().map(String::as_str)));
    while let Some(name) = pending.pop() {
        let Some(fields) = types.get(name) else {
            // A type with no fields is an empty map.
            lines.extend(name.contains('.').then(|| format!("{name}\t\n")));
            continue;
        };
        let spelled =
            fields.iter().map(|(key, (of, span))| format!("{key}:{of}{}", span.within(spans[name])));
        if lines.insert(format!("{name}\t{}\n", spelled.collect::<Vec<_>>().join(" "))) {
            pending.extend(fields.values().map(|(of, _)| of.trim_start_matches(['[', '{'])));
        }
    }
    let line = |(kind, name)| format!("{kind}\t{name}{}\n", spans[name].within(Span(OLDEST, NEWEST)));
    let table: String = kinds.iter().map(line).chain(lines).collect();
    assert_current(
        "src/manifest/schema/kinds.tsv",
        &format!("# Derived from k8s-openapi (Apache-2.0).\n{table}"),
    );
}

#[test]
fn a_kind_or_a_field_counts_only_in_the_versions_that_have_it() {
    let policy = "admissionregistration.k8s.io/v1\nkind: MutatingAdmissionPolicy";
    let class = "storage.k8s.io/v1beta1\nkind: VolumeAttributesClass";
    let pod = "v1\nkind: Pod\nspec: {workloadRef: {name: a}}";
    for (object, minor, expected) in [
        (policy, 35, Some("has this kind from Kubernetes 1.36")),
        (policy, 36, None),
        (class, 36, None),
        (class, 37, Some("which Kubernetes 1.37 removed")),
        (pod, 34, Some("which came with Kubernetes 1.35")),
        (pod, 35, None),
        (pod, 36, Some("which Kubernetes 1.36 removed")),
        (
            "certificates.k8s.io/v1\nkind: ClusterTrustBundle\nspec: {bundle: a}",
            37,
            Some("unknown field spec.bundle"),
        ),
    ] {
        let manifest = format!("apiVersion: {object}\nmetadata: {{name: a}}");
        let done = Folder::new().pipe(&manifest, &format!("lint - --kube-version 1.{minor}"));
        assert_eq!(done.status, i32::from(expected.is_some()), "{object} in 1.{minor}: {}", done.stdout);
        assert_has(&done.stdout, expected.unwrap_or_default());
    }
}
