//! From findings to the faults that lint reports.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Deserialize;

use super::{Finding, Fix, Level, Rule, Subject};
use crate::glob::matches_glob;
use crate::manifest::{Fields, Identity, Object};

/// Findings that are not reported.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    pub rule: String,
    /// A glob over `Kind/name`. Without it, every object.
    pub object: Option<String>,
    pub reason: String,
}

pub struct Fault {
    pub rule: &'static Rule,
    pub level: Level,
    pub object: Identity,
    pub pointer: String,
    pub message: String,
    pub file: String,
    pub line: usize,
    /// Whether that line is a template's, and holds no credential.
    pub can_quote: bool,
    pub is_in_previous: bool,
    /// Whether a render ends it.
    pub is_mended: bool,
}

/// The user's say in what counts as a fault.
pub struct Judge<'a> {
    pub levels: &'a BTreeMap<String, Level>,
    pub exceptions: &'a [Exception],
}

impl Judge<'_> {
    /// Where the subject has a previous version, only the faults that are new.
    pub fn faults(&self, subject: &Subject<'_>) -> Vec<Fault> {
        let old = subject.previous.map(|previous| Subject {
            definitions: subject.definitions,
            ..Subject::new(previous, subject.policy)
        });
        let known: HashSet<_> = old.iter().flat_map(|old| self.all(old)).map(|fault| fault.key()).collect();
        let mut faults = self.all(subject);
        faults.retain(|fault| !known.contains(&fault.key()));
        faults.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        faults
    }

    fn all(&self, subject: &Subject<'_>) -> Vec<Fault> {
        let findings =
            subject.findings_of(|rule| self.levels.get(rule.id).unwrap_or(&rule.level) != &Level::Off);
        let (placed, findings): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|(_, it)| it.place.is_some());
        let mut faults =
            Vec::from_iter(placed.into_iter().filter_map(|(rule, it)| self.in_kustomization(rule, it)));
        // An object is read once for all of its lines.
        let place = |finding: &Finding| (finding.is_in_previous, finding.object);
        for run in findings.chunk_by(|(_, a), (_, b)| place(a) == place(b)) {
            let release = subject.previous.filter(|_| run[0].1.is_in_previous).unwrap_or(subject.release);
            let object = &release.objects[run[0].1.object];
            let counted: Vec<_> = run
                .iter()
                .filter(|(rule, finding)| finding.level != Some(Level::Off) && !self.excepts(rule, object))
                .collect();
            let lines = object.lines(counted.iter().map(|(_, finding)| finding.pointer.as_str()));
            faults.extend(counted.into_iter().zip(lines).map(|((rule, finding), line)| Fault {
                rule,
                level: self.levels.get(rule.id).copied().or(finding.level).unwrap_or(rule.level),
                object: release.identity(object),
                pointer: finding.pointer.clone(),
                message: format!("{object} {}", finding.message),
                file: object.origin.path.to_string(),
                line,
                can_quote: release.is_templated && !object.is_secret() && !finding.is_in_previous,
                is_in_previous: finding.is_in_previous,
                is_mended: !matches!(finding.fix, Fix::None | Fix::Refuse),
            }));
        }
        let exposing = findings.iter().filter(|(_, finding)| matches!(finding.fix, Fix::Refuse));
        let exposing: HashSet<&str> =
            exposing.map(|(_, finding)| &*subject.release.objects[finding.object].origin.path).collect();
        faults.iter_mut().for_each(|fault| fault.can_quote &= !exposing.contains(fault.file.as_str()));
        faults
    }

    /// An exception names such a fault's object as `Kustomization/FILE`.
    fn in_kustomization(&self, rule: &'static Rule, finding: Finding) -> Option<Fault> {
        let place = finding.place?;
        let [group, kind, namespace, name] = ["", "Kustomization", "", &place.file].map(str::to_owned);
        let object = Identity { group, kind, namespace, name };
        (!self.lists_exception(rule, &object)).then(|| Fault {
            rule,
            level: self.levels.get(rule.id).copied().unwrap_or(rule.level),
            object,
            pointer: finding.pointer,
            message: finding.message,
            file: place.file,
            line: place.line,
            can_quote: false,
            is_in_previous: false,
            is_mended: false,
        })
    }

    fn excepts(&self, rule: &Rule, object: &Object) -> bool {
        self.lists_exception(rule, object)
            || !object.annotations()[format!("trueup/ignore-{}", rule.id)].text().is_empty()
    }

    fn lists_exception(&self, rule: &Rule, object: &dyn std::fmt::Display) -> bool {
        let covers = |exception: &Exception| {
            exception.rule == rule.id
                && exception.object.as_ref().is_none_or(|glob| matches_glob(glob, &object.to_string()))
        };
        self.exceptions.iter().any(covers)
    }
}

impl Fault {
    /// What makes a fault the same in two versions. An item that is added to a list shifts the indices after it.
    fn key(&self) -> (&'static str, Identity, String, Level) {
        let steps = self.pointer.split('/').filter(|step| step.parse::<usize>().is_err());
        (self.rule.id, self.object.clone(), steps.collect::<Vec<_>>().join("/"), self.level)
    }
}
