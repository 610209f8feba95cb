//! Where a generated value may land, and what is printed for it.

use insta::assert_snapshot;
use proptest::prelude::*;

use crate::parts::*;
use crate::support::{Folder, TRUEUP, assert_has, find, objects, run, runner};

#[test]
fn a_stand_in_is_refused_outside_metadata_whatever_was_done_to_it() {
    let expressions = [
        "randAlphaNum 16",
        "randAlphaNum 16 | trunc 1",
        "uuidv4 | sha256sum | trunc 1",
        "randAlpha 8 | sha256sum | regexFind `[0-9]` | int | lt 4",
        "mod (randInt 0 1000) 2",
        "ternary `a` `b` (lt (randInt 0 1000) 1)",
        "dict (randAlpha 4) 1 | toJson | b64enc",
        "shuffle `abc`",
        "(genCA `a` 1).Cert | b64enc",
        "bcrypt `a`",
        "now | date `2006`",
        "encryptAES `a` `b`",
    ];
    for expression in expressions {
        for name in ["a", "b", "c", "d"] {
            let folder = Folder::chart("").with(
                &format!("app/templates/{name}.yaml"),
                config_map("c", &format!("k: {{{{ {expression} | quote }}}}")),
            );
            let refused = folder.trueup("render app --render-sensitive");
            assert_eq!(refused.status, 1, "{expression} gave {refused:?}");
            assert_has(&refused.fails(1), "ConfigMap/c:/data/k");
        }
    }
}

#[test]
fn the_refusal_names_the_field_and_the_template() {
    let folder = Folder::chart(&config_map("c", "seed: {{ randNumeric 6 | quote }}"));
    assert_snapshot!(folder.trueup("render app").fails(1));
    assert_eq!(
        folder.trueup("render app --harmless ConfigMap/c:/data/seed").ok(),
        folder.trueup("render app --harmless ConfigMap/c:/data/seed").ok()
    );
}

#[test]
fn a_generated_key_or_object_is_refused() {
    assert_has(
        &Folder::chart(&config_map("c", "{{ randAlpha 5 }}: v")).trueup("render app").fails(1),
        "keys or items",
    );
    let sometimes = format!(
        "{}{{{{ if lt (randInt 0 9) 1 }}}}\n{}{{{{ end }}}}",
        config_map("a", "k: v"),
        config_map("b", "k: v")
    );
    Folder::chart(&sometimes).trueup("render app").fails(1);
}

#[test]
fn metadata_may_not_repeat_a_secret() {
    let chart = |value: &str, annotation: &str| {
        let parts = [
            "{{ $p := randAlphaNum 20 }}\n",
            &secret("s", &format!("stringData: {{k: {value} }}")),
            &annotated(&config_map("c", "a: b"), annotation),
        ];
        Folder::chart(&parts.concat()).trueup("render app").status
    };
    assert_eq!(chart("{{ $p }}", "note: {{ $p }} "), 1);
    assert_eq!(chart("{{ $p }}", "note: {{ $p | trunc 4 | b64enc }} "), 1);
    assert_eq!(chart("{{ sha1sum $p }}", "note: {{ sha1sum $p }} "), 1);
    assert_eq!(chart("{{ $p }}", "api-token: {{ randAlpha 9 }} "), 1);
    assert_eq!(chart("{{ $p }}", "checksum: {{ sha1sum $p }} "), 0);
    assert_eq!(chart("{{ $p }}", "rollme: {{ randAlpha 5 }} "), 0);
}

#[test]
fn a_value_stored_by_one_template_is_followed_into_another() {
    let folder = Folder::chart(&config_map("c", "k: {{ .Values.shared }}")).with(
        "app/templates/z.yaml",
        "{{ $_ := set .Values `shared` (.Values.shared | default (randAlpha 9)) }}",
    );
    assert_has(&folder.trueup("render app").fails(1), "ConfigMap/c:/data/k");
}

#[test]
fn a_checksum_changes_only_with_its_real_inputs() {
    let consumer = annotated(
        &config_map("c", "other: '{{ .Values.other }}'"),
        "sum: {{ include `app/templates/s.yaml` . | sha256sum }} ",
    );
    let folder = Folder::chart(&consumer).with(
        "app/templates/s.yaml",
        secret("s", "stringData: {user: '{{ .Values.user }}', k: {{ randAlpha 9 }} }"),
    );
    let sum = |flags: &str| {
        find(&folder.trueup(&format!("render app {flags}")).ok(), "ConfigMap/c")["metadata"]["annotations"]["sum"].clone()
    };
    assert_eq!(sum(""), sum("--set other=1"));
    assert_ne!(sum(""), sum("--set user=1"));
}

#[test]
fn a_random_job_name_follows_the_inputs_but_no_secret() {
    let parts = [
        "{{ $name := printf `migrate-%s` (randAlphaNum 5 | lower) }}\n",
        &job("{{ $name }}"),
        &annotated(
            &config_map("c", "job: {{ $name }}\n  other: '{{ .Values.other }}'"),
            "sum: {{ .Values.password | toString | sha256sum }} ",
        ),
        &secret("s", "stringData: {password: '{{ .Values.password }}'}"),
    ];
    let folder = Folder::chart(&parts.concat());
    let name = |flags: &str| {
        let objects = objects(&folder.trueup(&format!("render app {flags}")).ok());
        assert_eq!(objects[0]["data"]["job"], objects[1]["metadata"]["name"]);
        objects[1]["metadata"]["name"].clone()
    };
    assert_eq!(name(""), name(""));
    assert_eq!(name("--set password=one"), name("--set password=another"));
    assert_ne!(name(""), name("--set other=1"));
}

#[test]
fn the_clock_is_source_date_epoch() {
    let folder = Folder::chart(&config_map("c", "at: {{ now | date `2006-01-02 15:04` }}"));
    let rendered = run(
        folder
            .command(TRUEUP)
            .args(["render", "app"])
            .env("SOURCE_DATE_EPOCH", "86400")
            .env("TZ", "Asia/Tokyo"),
        "",
    )
    .ok();
    assert_has(&rendered, "at: 1970-01-02 00:00");
}

#[test]
fn a_short_value_that_picks_from_a_map_is_found_at_each_key() {
    for key in 0..4 {
        let picked = format!("a: {{{{ hasKey (dict \"{key}\" 1) (randInt 0 4 | toString) | quote }}}}");
        assert_has(
            &Folder::chart(&config_map("a", &picked)).trueup("render app").fails(1),
            "/data/a holds a generated value",
        );
    }
}

/// Helm evaluates `z.yaml` first.
fn storing(store: &str, read: &str) -> Folder {
    Folder::chart(read)
        .with("app/values.yaml", "{a: {}, b: {}, deep: {inner: {}}, list: [{}]}")
        .with("app/templates/_read.tpl", "{{ define `read` }}{{ toJson .Values.a }}{{ end }}")
        .with("app/templates/z.yaml", format!("{{{{ $_ := include `read` . }}}}{store}"))
}

#[test]
fn a_stand_in_that_is_stored_is_found_however_a_later_file_reads_it() {
    let cases = [
        ("set .Values.a `k` (randAlpha 9)", ".Values.a.k"),
        ("set .Values.a `k` (randAlpha 9)", "include `read` . | b64enc"),
        ("set .Values.a `k` (randAlpha 9)", "tpl `{{ .Values.a.k }}` ."),
        ("set .Values.a `k` (randAlpha 9)", "(deepCopy .Values).a.k"),
        ("set .Values.a `k` (randAlpha 9)", "values .Values.a | first"),
        ("set .Values.a `k` (randAlpha 9)", "(merge (dict) .Values.a).k"),
        ("set .Values.a (randAlpha 9) 1", "keys .Values.a | first"),
        ("set .Values.a `k` (dict `l` (list (randAlpha 9)))", "first .Values.a.k.l"),
        ("set (first .Values.list) `k` (randAlpha 9)", "print .Values.list | quote"),
        ("merge .Values (dict `deep` (dict `inner` (dict `k` uuidv4)))", "dig `inner` `k` `` .Values.deep"),
        ("set . `k` (randAlpha 9)", ".k"),
    ];
    for (store, read) in cases {
        let folder =
            storing(&format!("{{{{ $_ := {store} }}}}"), &config_map("c", &format!("k: {{{{ {read} }}}}")));
        assert_has(&folder.trueup("render app").fails(1), "ConfigMap/c");
    }
}

#[test]
fn a_stand_in_that_chooses_which_map_to_change_is_found() {
    for chooser in ["eq (randInt 0 2) 0", "mod (randNumeric 6 | atoi) 2", "regexMatch `^[A-Z]` (randAlpha 9)"]
    {
        for read in ["a", "b"] {
            let store = format!("{{{{ $_ := set (ternary .Values.a .Values.b (not ({chooser}))) `k` 1 }}}}");
            let folder = storing(&store, &config_map("c", &format!("k: '{{{{ .Values.{read}.k }}}}'")));
            assert_has(&folder.trueup("render app").fails(1), "ConfigMap/c");
        }
    }
}

#[test]
fn a_stored_stand_in_is_followed_into_a_later_files_secret() {
    let folder = storing(
        "{{ $_ := set .Values.a `k` (randAlpha 9) }}",
        &secret("s", "data: {k: {{ b64enc .Values.a.k }} }"),
    );
    assert_has(&folder.trueup("render app").stderr, "Secret/s (generated)");
}

#[test]
fn a_stand_in_that_chooses_whether_to_change_a_map_is_found() {
    for chooser in ["eq (randInt 0 2) 0", "ne (randInt 0 2) 0"] {
        let store = format!("{{{{ if {chooser} }}}}{{{{ $_ := set .Values.a `k` 1 }}}}{{{{ end }}}}");
        let folder = storing(&store, &config_map("c", "k: '{{ .Values.a.k }}'"));
        assert_has(&folder.trueup("render app").fails(1), "ConfigMap/c");
    }
}

#[test]
fn a_short_value_beside_a_checksum_is_found() {
    let checksum = "  annotations:\n    a: {{ randInt 0 1000 | toString | sha256sum }}\ndata:";
    let folder = Folder::chart(
        &config_map("c", "k: '{{ empty (randInt 0 1000) }}'")
            .replace("data:\n  k", &format!("{checksum}\n  k")),
    );
    assert_has(&folder.trueup("render app").fails(1), "ConfigMap/c");
}

/// Real draws tell which ConfigMaps vary. Only those may be refused, and each of the others must be printed as it is.
#[test]
fn a_stand_in_is_followed_exactly_as_far_as_it_reaches() {
    let helpers = "{{ define `draw` }}{{ $own := dict }}{{ $_ := set $own `k` (randAlpha 12) }}{{ $own.k }}{{ end }}
        {{ define `store` }}{{ $_ := set . `k` (randAlpha 12) }}{{ end }}{{ define `read` }}{{ .k }}{{ end }}";
    let actions = prop::sample::select(vec![
        "{{ randAlpha 12 }}",
        "{{ include `draw` . | sha256sum }}",
        "{{ range until 2 }}{{ include `draw` $ }}{{ end }}",
        "{{ include `store` .Values.a }}",
        "{{ include `store` $local }}",
        "{{ include `store` (dict) }}",
        "{{ print ($variable = randAlpha 12) }}",
        "{{ $variable = include `read` .Values.a }}",
        "{{ $variable = `fixed` }}",
        "{{ $_ := set .Values.b `k` $variable }}",
        "{{ $_ := set .Values.b `k` (print .Values.b.k `x`) }}",
        "{{ include `read` .Values.a }}",
    ]);
    let shown =
        prop::sample::select(vec!["$variable", "$local.k", "include `read` .Values.a", ".Values.b.k"]);
    let files = prop::collection::vec((prop::collection::vec(actions, 0..4), shown), 3);
    let check = |files: Vec<(Vec<&str>, &str)>| {
        let folder =
            Folder::chart("").with("app/values.yaml", "{a: {}, b: {}}").with("app/templates/_a.tpl", helpers);
        for (number, (actions, shown)) in files.iter().enumerate() {
            let start = "{{ $variable := `start` }}{{ $local := dict }}apiVersion: v1\nkind: ConfigMap";
            let metadata =
                format!("metadata: {{name: c{number}, annotations: {{a: '{}'}} }}", actions.concat());
            let text = format!("{start}\n{metadata}\ndata: {{k: '{{{{ {shown} }}}}'}}");
            folder.write(&format!("app/templates/{number}.yaml"), text);
        }
        let data = |stream: String| Vec::from_iter(objects(&stream).iter().map(|map| map["data"].clone()));
        let [first, second] = [(); 2].map(|()| data(folder.trueup("render app --raw").ok()));
        let safe = folder.trueup("render app");
        if first == second {
            prop_assert_eq!(data(safe.ok()), first);
            return Ok(());
        }
        let refusal = safe.fails(1);
        for number in 0..files.len() {
            let is_refused = refusal.contains(&format!("ConfigMap/c{number}:/data/k"));
            prop_assert_eq!(is_refused, first[number] != second[number], "{}", refusal);
        }
        Ok(())
    };
    runner(120).run(&files, check).unwrap();
}
