//! Input past a limit gets a refusal that names it.

use crate::charts::archive;
use crate::support::{Folder, assert_has};

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    let templates = [
        format!("a0: &a0 x\n{laughs}"),
        "{{ define `a` }}{{ include `a` . }}{{ end }}{{ include `a` . }}".to_owned(),
        "{{ tpl `{{ tpl .t . }}` (dict `t` `{{ tpl .t . }}`) }}".to_owned(),
        "{{ repeat 2000000000 `ab` }}".to_owned(),
        "{{ until 2000000000 }}".to_owned(),
        "{{ $s := `ab` }}{{ range 40 }}{{ $s = print $s $s }}{{ end }}".to_owned(),
        "{{ $m := dict }}{{ $_ := set $m `m` $m }}{{ toYaml $m }}".to_owned(),
        "{{ $m := dict }}{{ $_ := set $m `m` $m }}{{ $m }}".to_owned(),
        format!("{{{{ {}1{} }}}}", "(".repeat(9000), ")".repeat(9000)),
        "{{ range 9000000000 }}{{ end }}".to_owned(),
        "{{ range 9999 }}{{ $_ := regexMatch (printf `(a{499}){499}%d` .) `` }}{{ end }}".to_owned(),
    ];
    for template in templates {
        assert_has(&Folder::chart(&template).trueup("render app").fails(2), "limit");
    }
}

#[test]
fn memory_is_bounded_in_any_library() {
    let doubling = "{% set n = namespace(l=[]) %}{% for i in range(9000) %}{% set n.l = n.l + ['a' * 1000000] %}{% endfor %}";
    let folder = Folder::new().with("app/templates/a.yaml", doubling).with("app/values/default.yaml", "");
    assert_has(&folder.trueup("render app").fails(2), "app ran past the limit of 320 MiB of memory");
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
