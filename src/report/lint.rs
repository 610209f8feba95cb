//! Lint's faults as text, JSON, SARIF, GitHub annotations or JUnit.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use super::{diagnostic, plain};
use crate::error::{Error, Place};
use crate::rules::{Fault, Level, RULES};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LintFormat {
    /// As a compiler reports
    Text,
    Json,
    /// SARIF 2.1.0
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    Junit,
}

/// What came of one release.
pub struct Linted {
    pub id: String,
    pub faults: Vec<(Fault, Place)>,
    /// Why it could not be checked.
    pub error: Option<Error>,
}

/// Faults from the level `failing` up fail the run.
pub fn lint(releases: &[Linted], format: LintFormat, failing: Level) -> String {
    match format {
        LintFormat::Text => text(releases),
        LintFormat::Json => format!("{:#}\n", json_report(releases)),
        LintFormat::Sarif => format!("{:#}\n", sarif(releases)),
        LintFormat::Github => github(releases),
        LintFormat::Junit => junit(releases, failing),
    }
}

fn faults(releases: &[Linted]) -> impl Iterator<Item = (&str, &Fault, &Place)> {
    releases
        .iter()
        .flat_map(|release| release.faults.iter().map(|(fault, place)| (&*release.id, fault, place)))
}

fn errors(releases: &[Linted]) -> impl Iterator<Item = (&str, &Error)> {
    releases.iter().filter_map(|release| Some((&*release.id, release.error.as_ref()?)))
}

/// The file of a place, as a code host names it.
fn file(place: &Place) -> String {
    place.file.replace(std::path::MAIN_SEPARATOR, "/").trim_start_matches("./").replace("/./", "/")
}

fn text(releases: &[Linted]) -> String {
    let show = |(id, fault, place): (&str, &Fault, &Place)| {
        let notes = [
            (releases.len() > 1).then(|| format!("in the release {id}")),
            fault.is_in_previous.then(|| "this line is the old version's".to_owned()),
            Some(format!("help: {}", fault.rule.remedy)),
            fault.is_mended.then(|| "trueup render mends this".to_owned()),
        ];
        let error =
            notes.into_iter().flatten().fold(Error::new(&fault.message).in_place(place.clone()), Error::note);
        diagnostic(&format!("{}[{}]", fault.level.name(), fault.rule.id), &error) + "\n\n"
    };
    faults(releases).map(show).collect()
}

fn json_report(releases: &[Linted]) -> Json {
    let finding = |(id, fault, place): (&str, &Fault, &Place)| {
        json!({
            "release": id, "rule": fault.rule.id, "level": fault.level, "message": fault.message, "object": fault.object,
            "pointer": fault.pointer, "file": file(place), "line": place.line, "mendedByRender": fault.is_mended,
        })
    };
    let error = |(id, error): (&str, &Error)| {
        let place = error.place.as_deref();
        json!({ "release": id, "message": error.message, "file": place.map(file), "line": place.map(|place| place.line) })
    };
    json!({ "version": 1, "findings": Vec::from_iter(faults(releases).map(finding)), "errors": Vec::from_iter(errors(releases).map(error)) })
}

fn sarif(releases: &[Linted]) -> Json {
    const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    // Brackets would make a link, and braces a placeholder.
    let message = |text: &str| json!({ "text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}") });
    let location = |place: &Place| {
        let uri = utf8_percent_encode(&file(place), IN_PATH).to_string();
        json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": place.line } } })
    };
    let rule = |rule: &crate::rules::Rule| {
        json!({
            "id": rule.id, "shortDescription": message(rule.summary), "fullDescription": message(rule.risk), "help": message(rule.remedy),
            "defaultConfiguration": { "enabled": rule.level != Level::Off, "level": rule.level.max(Level::Note) },
        })
    };
    let result = |(id, fault, place): (&str, &Fault, &Place)| {
        json!({
            "ruleId": fault.rule.id, "level": fault.level, "message": message(&fault.message), "locations": [location(place)],
            "properties": { "release": id, "pointer": fault.pointer },
        })
    };
    let notification = |(id, error): (&str, &Error)| json!({ "level": "error", "message": message(&format!("{id}: {error}")), "locations": Vec::from_iter(error.place.as_deref().map(location)) });
    let notifications: Vec<Json> = errors(releases).map(notification).collect();
    let run = json!({
        "tool": { "driver": { "name": "trueup", "version": env!("CARGO_PKG_VERSION"), "rules": Vec::from_iter(RULES.iter().map(rule)) } },
        "invocations": [{ "executionSuccessful": notifications.is_empty(), "toolExecutionNotifications": notifications }],
        "results": Vec::from_iter(faults(releases).map(result)),
    });
    json!({ "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run] })
}

fn github(releases: &[Linted]) -> String {
    let data = |text: &str| plain(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let command = |name: &str, title: String, place: Option<&Place>, message: &str| {
        let place = place.map(|place| format!("file={},line={},", property(&file(place)), place.line));
        format!("::{name} {}title={}::{}\n", place.unwrap_or_default(), property(&title), data(message))
    };
    let found = faults(releases).map(|(id, fault, place)| {
        let name = if fault.level == Level::Note { "notice" } else { fault.level.name() };
        command(
            name,
            format!("{} in {id}", fault.rule.id),
            Some(place),
            &format!("{}\n{}", fault.message, fault.rule.remedy),
        )
    });
    found
        .chain(
            errors(releases)
                .map(|(id, error)| command("error", id.to_owned(), error.place.as_deref(), &error.message)),
        )
        .collect()
}

fn junit(releases: &[Linted], failing: Level) -> String {
    let suites: String = releases.iter().map(|release| junit_suite(release, failing)).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"trueup\">\n{suites}</testsuites>\n"
    )
}

/// A test case for each fault, and one for the render itself.
fn junit_suite(release: &Linted, failing: Level) -> String {
    let id = xml_text(&release.id);
    let case = |name: &str, body: &str| {
        format!("    <testcase classname=\"{id}\" name=\"{}\">{body}</testcase>\n", xml_text(name))
    };
    let (mut cases, mut failures) = (Vec::new(), 0);
    for (fault, place) in &release.faults {
        let message = xml_text(&fault.message);
        let at = xml_text(&format!("{}:{}", file(place), place.line));
        let body = if fault.level >= failing {
            failures += 1;
            format!("<failure type=\"{}\" message=\"{message}\">{at}</failure>", fault.rule.id)
        } else {
            format!("<system-out>{at}: {message}</system-out>")
        };
        cases.push(case(&format!("{} {}{}", fault.rule.id, fault.object, fault.pointer), &body));
    }
    let error = release
        .error
        .as_ref()
        .map_or_default(|error| format!("<error message=\"{}\"/>", xml_text(&error.message)));
    cases.push(case("render", &error));
    let errors = usize::from(release.error.is_some());
    let counts = format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\"", cases.len());
    format!("  <testsuite name=\"{id}\" {counts}>\n{}  </testsuite>\n", cases.concat())
}

fn xml_text(text: &str) -> String {
    quick_xml::escape::escape(plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}
