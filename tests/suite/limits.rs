//! Input past a limit gets a refusal that names it, and input below one is rendered.

use serde_json::json;

use crate::charts::archive;
use crate::conformance::evaluate;
use crate::support::{Folder, Run, TRUEUP, assert_has, run};

/// An unoptimised build takes long to reach the usual limits.
const LOW: &str = "0.01";

fn with_factor(folder: &Folder, factor: &str, arguments: &str) -> Run {
    run(folder.command(TRUEUP).env("TRUEUP_LIMIT_FACTOR", factor).args(arguments.split(' ')), "")
}

fn config_map(content: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {{a: '{content}'}}\n")
}

fn package(template: &str) -> Folder {
    Folder::new().with("app/templates/a.yaml", template).with("app/values/default.yaml", "")
}

#[test]
fn a_runaway_template_is_refused() {
    let laughs: String =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let (laughs, brackets) =
        (format!("a0: &a0 x\n{laughs}"), format!("{{{{ {}1{} }}}}", "(".repeat(9000), ")".repeat(9000)));
    for template in include_str!("../runaways.txt").lines().chain([&*laughs, &*brackets]) {
        let refusal = with_factor(&Folder::chart(template), LOW, "render app");
        assert!(refusal.status == 2 && refusal.stderr.contains("past the limit"), "{template}: {refusal:?}");
    }
}

#[test]
fn a_runaway_package_is_refused() {
    for template in [
        "{% set n = namespace(l=[]) %}{% for i in range(9000) %}{% set n.l = n.l + ['a' * 100000] %}{% endfor %}",
        "{% for i in range(9000) %}{% for j in range(9000) %}{% endfor %}{% endfor %}",
        "{% set s = 'a' * 100000 %}{% for i in range(9000) %}{{ [s] }}{% endfor %}",
    ] {
        assert_has(&with_factor(&package(template), LOW, "render app").fails(2), "past the limit");
    }
}

#[test]
fn the_files_of_a_package_share_one_budget() {
    let template = "{% for i in range(9000) %}{% endfor %}";
    let folder = package(&(template.to_owned() + &config_map("")));
    with_factor(&folder, LOW, "render app").ok();
    (0..30).for_each(|file| folder.write(&format!("app/templates/{file}.yaml"), template));
    assert_has(&with_factor(&folder, LOW, "render app").fails(2), "500,000 steps");
}

#[test]
fn values_cannot_be_multiplied_past_the_limit() {
    let aliases: Vec<_> = (0..15)
        .map(|alias| json!({"name": "sub", "version": "1.0.0", "alias": format!("a{alias}")}))
        .collect();
    let about = json!({"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": aliases});
    let folder = Folder::chart("")
        .with("app/Chart.yaml", about.to_string())
        .with("app/charts/sub/Chart.yaml", "apiVersion: v2\nname: sub\nversion: 1.0.0\n")
        .with("app/charts/sub/values.yaml", format!("a: [{}]", "{},".repeat(9000)));
    assert_has(&with_factor(&folder, LOW, "render app").fails(2), "the memory that this takes");

    let indices = format!("render app --set a{}=1", "[65536]".repeat(30));
    assert_has(&with_factor(&Folder::chart(""), LOW, &indices).fails(2), "the memory that this takes");
}

#[test]
fn the_factor_lifts_each_limit() {
    let nested = |levels: usize| format!("{}1{}", "(".repeat(levels), ")".repeat(levels));
    let recursion =
        "define `a` }}{{ if lt . 1500 }}{{ include `a` (add1 . | int) }}{{ end }}{{ end }}{{ include `a` 0";
    for (action, too_low, enough, limit) in [
        ("range 600000 }}{{ end", LOW, "0.02", "500,000 steps"),
        ("repeat 2000000 `a` | len", LOW, "0.02", "1 MiB"),
        ("until 30000 | len", LOW, "0.02", "20,000 items"),
        ("$l := list }}{{ range 8 }}{{ $l = append $l (repeat 1000000 `a`) }}{{ end", LOW, "0.02", "6 MiB"),
        (&nested(900), "1", "2", "500 levels"),
        (recursion, "1", "2", "1,000 levels"),
    ] {
        let folder = Folder::chart(&config_map(&format!("{{{{ {action} }}}}")));
        assert_has(&with_factor(&folder, too_low, "render app").fails(2), limit);
        with_factor(&folder, enough, "render app").ok();
    }
    assert_has(&with_factor(&Folder::chart(""), "many", "render app").fails(2), "must be a positive number");
}

#[test]
fn memory_that_is_given_back_does_not_count() {
    let churn = "{{ range 10 }}{{ $_ := repeat 1000000 `a` }}{{ end }}";
    with_factor(&Folder::chart(&config_map(churn)), LOW, "render app").ok();
}

#[test]
fn a_runaway_fails_only_its_own_release() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: wiped}\ndata: {key: ''}\n";
    let folder = Folder::chart("{{ range 9000000000 }}{{ end }}")
        .with("plain.yaml", secret)
        .with("trueup.yaml", "releases:\n- {name: slow, source: app}\n- {name: plain, source: plain.yaml}\n");
    let linted = with_factor(&folder, LOW, "lint --format json");
    assert_ne!(linted.status, 0);
    assert_has(&linted.stdout, "Secret/wiped");
    assert_has(&(linted.stdout + &linted.stderr), "500,000 steps");
}

#[cfg(target_os = "linux")]
#[test]
fn a_small_render_needs_little_address_space() {
    let folder = Folder::chart(&config_map(""));
    run(folder.command("sh").args(["-c", "ulimit -v 500000; exec \"$0\" render app", TRUEUP]), "").ok();
}

#[test]
fn a_long_text_is_searched_as_a_short_one_is() {
    for pattern in [r"\bb\w*", r"a*", r"(?m)^(\S+) é$", r"(?i)B|\B", r"[^ ]+?", r"(a|ab)(c|bcd)?"] {
        let replace = |copies: usize| {
            let data = json!({"pattern": pattern, "text": "abcd ébb baa é\n".repeat(copies)});
            let replaced = evaluate("{{ regexReplaceAll .pattern .text `<$0,$1>` }}", &data).unwrap();
            replaced.lines().nth(1).unwrap().to_owned()
        };
        assert_eq!(replace(300), replace(3), "{pattern}");
    }
}

#[test]
fn a_large_map_is_written_in_natural_order() {
    let written = evaluate("{{ split `` (repeat 500 `a`) | toYaml }}", &json!({})).unwrap();
    assert_eq!(written, Vec::from_iter((0..500).map(|key| format!("_{key}: a"))).join("\n"));
}

#[test]
fn an_archive_may_neither_swell_nor_reach_out() {
    let large = "a".repeat(6 << 20);
    for (entry, message) in [
        (("app/big", large.as_str()), "limit of 5 MiB"),
        (("app/templates/big", large.as_str()), "limit of 5 MiB"),
        (("app/../../up", ""), "outside the chart's folder"),
    ] {
        assert_has(&Folder::new().with("a.tgz", archive(&[entry])).trueup("render a.tgz").fails(2), message);
    }
}

#[cfg(unix)]
#[test]
fn links_and_devices_cannot_be_followed_for_ever() {
    let folder = Folder::chart("").with("manifests/a.yaml", "kind: A");
    for link in ["app/a", "app/b", "manifests/a", "manifests/b"] {
        std::os::unix::fs::symlink(".", folder.path().join(link)).unwrap();
    }
    for (source, message) in [("app", "symbolic links"), ("manifests", "limit"), ("/dev/zero", "limit")] {
        assert_has(&folder.trueup(&format!("render {source}")).fails(2), message);
    }
}
