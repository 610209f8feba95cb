use bstr::ByteSlice;
use data_encoding::BASE64;

use super::exposed_credential::static_credential;
use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::{Fields, leaves};

pub const RULE: Rule = Rule {
    id: "credential-checksum",
    level: Level::Warning,
    role: Role::Render("kept a checksum that guesses at a password can be tested against, in"),
    summary: "A checksum is taken over a static credential",
    risk: "Guesses at the password can be tested against it. A render keeps it, as rollouts need it.",
    remedy: "Use a long random password, or roll the pods by a value that is no secret.",
    before: r#"kind: Secret
metadata: {name: db}
stringData: {password: correct-horse}
---
kind: Pod
metadata:
  annotations:
    checksum/db: {{ sha256sum "correct-horse" }}"#,
    after: r#"kind: Secret
metadata: {name: db}
stringData: {password: correct-horse}
---
kind: Pod
metadata:
  annotations:
    db-revision: "2""#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let credentials =
        subject.withheld.iter().flat_map(|withheld| &withheld.keys).filter_map(static_credential);
    let credentials = credentials.chain(subject.release.looked_up.iter().map(|(_, text)| text.as_str()));
    let spellings: Vec<String> = credentials
        .filter(|text| !text.is_empty())
        .flat_map(|text| [text.to_owned(), BASE64.encode(text.as_bytes())])
        .collect();
    let digests = subject
        .release
        .digests
        .iter()
        .filter(|(_, input)| spellings.iter().any(|text| input.contains_str(text)));
    // Charts often shorten a checksum to fit a label.
    let starts: Vec<&str> = digests.map(|(hash, _)| hash.get(..8).unwrap_or(hash)).collect();
    let shows = |text: &str| starts.iter().any(|start| text.contains(start));
    let mut findings = Vec::new();
    for (index, object) in subject.printed().filter(|(_, object)| shows(&object.text)) {
        let fields = leaves(&object.body, &|value| shows(value.text())).into_iter();
        findings.extend(
            fields.map(|pointer| Finding::new(index, pointer, "has a checksum over a Secret's credential")),
        );
    }
    findings
}
