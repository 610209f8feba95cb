//! What is derived from the code: the rule pages, the settings' schema, completions and man pages.

use crate::support::{Folder, assert_current, assert_has, project};

#[test]
fn the_manual_and_explain_come_from_one_text() {
    let manual = trueup::report::rules_manual();
    assert_current("docs/rules.md", &manual);
    assert_has(&manual, &Folder::new().trueup("explain ca-bundle").ok());
    assert_eq!(Folder::new().trueup("explain").ok().lines().count(), trueup::rules::RULES.len());
    assert_has(&Folder::new().trueup("explain cabundle").fails(2), "did you mean ca-bundle?");
}

#[test]
fn the_published_schema_is_that_of_the_settings() {
    let schema = trueup::settings::Settings::schema();
    assert_current("docs/trueup.schema.json", &schema);
    let validator = jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap();
    let read = |text: &str| trueup::yaml::read_first(text).unwrap().into_json();
    let manual = std::fs::read_to_string(project("docs/settings.md")).unwrap();
    let example = manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(validator.validate(&read(example)).map_err(|error| error.to_string()), Ok(()));
    assert!(
        trueup::settings::Settings::read(
            &Folder::new().with("trueup.yaml", example).path().join("trueup.yaml")
        )
        .is_ok()
    );
    assert!(!validator.is_valid(&read("releases: [{sorce: a}]")));
}

#[test]
fn completions_and_man_pages_know_every_flag() {
    let folder = Folder::new();
    assert_has(&folder.trueup("completions bash").ok(), "--render-sensitive");
    folder.trueup("man pages").ok();
    assert_has(&folder.read("pages/trueup-flux-patches.1"), "controller");
    assert_has(&folder.trueup("lint --help").ok(), "Examples:");
}

/// Every command that takes flags, such as `flux patches`.
fn commands(folder: &Folder, parent: &str) -> Vec<String> {
    let help = folder.trueup(&format!("{parent} -h")).ok();
    let Some((_, listed)) = help.split_once("Commands:\n") else { return vec![parent.to_owned()] };
    let lines = listed.lines().take_while(|line| !line.is_empty());
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !matches!(*name, "" | "help"));
    names.flat_map(|name| commands(folder, &format!("{parent} {name}"))).collect()
}

#[test]
fn short_help_shows_a_dozen_flags_at_most() {
    let folder = Folder::new();
    let flag = regex_lite::Regex::new(r"(?m)^  (-\w, |    )--[a-z]").unwrap();
    let all = commands(&folder, "");
    assert!(all.contains(&" flux patches".to_owned()));
    for command in all {
        let [short, long] = ["-h", "--help"].map(|help| folder.trueup(&format!("{command} {help}")).ok());
        // One of them is `--help`.
        let [shown, total] = [&short, &long].map(|help| flag.find_iter(help).count().saturating_sub(1));
        assert!(shown <= 12 && shown >= total.min(5), "{command} -h shows {shown} of {total} flags");
        assert_eq!(short.contains("--help shows all"), shown < total, "{command}");
    }
    assert_has(&folder.trueup("render -h").ok(), "--target");
    assert_has(&folder.trueup("render --help").ok(), "--kube-tls-server-name");
}
