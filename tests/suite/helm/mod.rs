//! The tier that compares trueup with real Helm: 4.2 as `helm` and 3.19 as `helm3`, both on the PATH.

mod generator;
#[cfg(unix)]
mod kustomize;
mod sources;

use serde_json::Value as Json;

use crate::conformance::{self, evaluate};
use crate::support::{Folder, objects, run};

/// What Helm makes of each template on its data, or `None` if it refuses any.
fn helm_all(cases: &[(String, Json)]) -> Option<Vec<String>> {
    let folder = Folder::chart(
        "{{- range $i, $data := .Values.cases }}\n- {{ include (printf \"app/templates/_%d.tpl\" $i) $data | b64enc | quote }}\n{{- end }}"
            .replacen("{{-", "results:\n{{-", 1)
            .as_str(),
    );
    cases
        .iter()
        .enumerate()
        .for_each(|(index, (template, _))| folder.write(&format!("app/templates/_{index}.tpl"), template));
    folder.write(
        "data.json",
        serde_json::json!({ "cases": Vec::from_iter(cases.iter().map(|(_, data)| data)) }).to_string(),
    );
    let done = run(folder.command("helm").args(["template", "app", "-f", "data.json"]).env("TZ", "UTC"), "");
    let decode = |text: &Json| {
        let bytes = data_encoding::BASE64.decode(text.as_str().unwrap().as_bytes()).unwrap();
        String::from_utf8_lossy(&bytes).replace("<no value>", "")
    };
    (done.status == 0)
        .then(|| objects(&done.stdout)[0]["results"].as_array().unwrap().iter().map(decode).collect())
}

/// Halves a batch until the templates that Helm refuses stand alone.
fn helm_each(cases: &[(String, Json)]) -> Vec<Option<String>> {
    match helm_all(cases) {
        Some(results) => results.into_iter().map(Some).collect(),
        None if cases.len() == 1 => vec![None],
        None => cases.chunks(cases.len().div_ceil(2)).flat_map(helm_each).collect(),
    }
}

#[test]
#[ignore = "needs Helm"]
fn the_conformance_table_is_what_helm_gives() {
    let table = conformance::table();
    let actual: Vec<_> = table
        .iter()
        .map(|(template, _)| {
            (template.clone(), helm_each(&[(template.clone(), conformance::data())]).remove(0))
        })
        .collect();
    if std::env::var_os("TRUEUP_RECORD").is_some() {
        let rows = actual
            .iter()
            .map(|(template, result)| format!("{template}\t{}\n", serde_json::to_string(result).unwrap()));
        return std::fs::write(conformance::TABLE, rows.collect::<String>()).unwrap();
    }
    table.iter().zip(&actual).for_each(|(recorded, actual)| assert_eq!(recorded, actual));
}

#[test]
#[ignore = "needs Helm"]
fn generated_templates_agree_with_helm() {
    use rayon::prelude::*;
    let setting =
        |name: &str, default: u64| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let first = setting("TRUEUP_FIRST_CASE", 0);
    let cases = (first..first + setting("TRUEUP_CASES", 10_000)).map(generator::case);
    let (accepted, refused): (Vec<_>, Vec<_>) =
        cases.partition(|(template, data)| evaluate(template, data).is_ok());
    let batches: Vec<_> = accepted.chunks(100).chain(refused.chunks(1)).collect();
    let compare = |((template, data), theirs): (&(String, Json), Option<String>)| {
        let ours = evaluate(template, data);
        (ours.as_ref().ok() != theirs.as_ref())
            .then(|| format!("{template:?} on {data}\n  helm: {theirs:?}\n  ours: {ours:?}"))
    };
    let wrong: Vec<String> = batches
        .par_iter()
        .flat_map_iter(|batch| batch.iter().zip(helm_each(batch)).filter_map(compare))
        .collect();
    println!("{} rendered and {} refused", accepted.len(), refused.len());
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
#[ignore = "needs Helm"]
fn the_test_charts_print_what_helm_prints() {
    for (name, folder, flags) in crate::charts::cases() {
        for (program, version) in [("helm", 4), ("helm3", 3)] {
            let theirs = run(folder.command(program).arg("template").args(flags.split_whitespace()), "");
            let ours = folder.trueup(&format!("render --raw --helm-version {version} {flags}"));
            assert_eq!(
                (ours.status == 0, ours.stdout),
                (theirs.status == 0, theirs.stdout),
                "{name} in {program}"
            );
        }
    }
}

#[test]
#[ignore = "needs Helm"]
fn every_flag_of_helm_template_is_known() {
    let folder = Folder::chart("kind: A\n").with("app/templates/hook.yaml", crate::parts::hook("h", "test"));
    for (program, version) in [("helm", 4), ("helm3", 3)] {
        let helm = |arguments: &str| {
            run(folder.command(program).arg("template").args(arguments.split_whitespace()), "").ok()
        };
        let help = helm("--help");
        let flags = help
            .lines()
            .filter(|line| line.starts_with("  "))
            .filter_map(|line| line.split_whitespace().take(2).find(|word| word.starts_with("--")));
        flags.for_each(|flag| {
            crate::support::assert_lacks(
                &folder.trueup(&format!("render app {flag}")).stderr,
                "unexpected argument",
            )
        });
        let ours = |arguments: &str| {
            folder.trueup(&format!("render --raw --helm-version {version} {arguments}")).ok()
        };
        let idle = format!("app {}", crate::helm_flags::IDLE);
        assert_eq!(ours(&idle), helm(&idle));
        assert_eq!(ours("app --output-dir out --release-name"), helm("app --output-dir out --release-name"));
    }
}
