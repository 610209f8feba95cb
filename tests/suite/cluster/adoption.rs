//! A running install moves to trueup and loses nothing.

use serde_json::{Value as Json, json};

use super::engines::helm;
use super::server::Cluster;
use crate::parts::*;
use crate::support::{assert_has, assert_lacks};

/// Passwords that belong together, a given one and its hash, and certificates.
pub fn use_chart(cluster: &Cluster) {
    let url = "url: 'db://app:{{ $password }}@{{ .Values.host }}/app'";
    let parts = [
        "{{ $password := randAlphaNum 16 }}\n",
        &secret("db", "data:\n  password: {{ b64enc $password }}"),
        &secret(
            "client",
            &format!(
                "stringData:\n  {url}\n  cache: 'cache://:{{{{ randAlpha 9 | lower }}}}@{{{{ .Values.host }}}}'"
            ),
        ),
        &secret(
            "admin",
            "stringData:\n  token: {{ .Values.token }}\n  auth: {{ htpasswd `admin` .Values.token | quote }}",
        ),
        &generated_tls(),
        &webhook(WIDGETS, GENERATED_BUNDLE),
    ];
    cluster.use_chart(&parts);
    cluster.folder.write("app/values.yaml", "host: old\ntoken: first-token");
}

pub fn contents(cluster: &Cluster) -> (Vec<Json>, String) {
    let secrets = cluster.get("secrets db client admin operator-tls")["items"].as_array().unwrap().clone();
    (secrets.iter().map(|secret| secret["data"].clone()).collect(), cluster.bundle())
}

cluster_test! { fn an_install_is_adopted_unchanged(cluster) {
    use_chart(cluster);
    let kubectl = |flags: &'static str| move |manifests: &str| drop(cluster.kubectl_with(&format!("apply {flags} -f -"), manifests).ok());
    let pruning = kubectl("--prune --all --prune-allowlist core/v1/Secret");
    let by_helm = |manifests: &str| drop(helm(cluster, manifests, "").ok());
    type Apply<'a> = &'a dyn Fn(&str);
    let appliers: [(Apply, &str); 3] = [(&pruning, ""), (&kubectl("--server-side"), ""), (&by_helm, "--target helm --bootstrap manual")];
    cluster.folder.write("app/templates/other.yaml", config_map("other", "a: b"));
    for (apply, flags) in appliers {
        cluster.clear();
        apply(&cluster.render("--raw"));
        apply(&cluster.render(flags));
        assert_eq!(cluster.bundle(), "");

        cluster.clear();
        apply(&cluster.render("--raw"));
        let before = contents(cluster);
        assert_has(&cluster.bootstrap("--set token=wrong-token,host=wrong"), "kept admin/token");
        assert_eq!(contents(cluster), before);
        assert_lacks(&cluster.bootstrap(""), "kept");
        for _ in 0..2 {
            apply(&cluster.render(flags));
            assert_eq!(contents(cluster), before);
        }
        let marks = cluster.get("secret/db")["metadata"]["annotations"].clone();
        assert_eq!([&marks["argocd.argoproj.io/sync-options"], &marks["kustomize.toolkit.fluxcd.io/prune"]], ["Prune=false", "disabled"]);
    }

    let (password, cache) = (cluster.secret("db", "password"), cluster.secret("client", "cache"));
    cluster.bootstrap("--set token=new-token,host=new");
    assert_eq!(cluster.secret("client", "url"), format!("db://app:{password}@new/app"));
    assert_eq!(cluster.secret("client", "cache"), cache.replace("@old", "@new"));
    assert_eq!((cluster.secret("db", "password"), cluster.secret("admin", "token")), (password, "new-token".to_owned()));
}}

cluster_test! { fn what_bootstrap_wrote_follows_the_values_until_someone_else_changes_it(cluster) {
    use_chart(cluster);
    let said = cluster.bootstrap("");
    let password = cluster.secret("db", "password");
    assert_lacks(&said, &password);
    cluster.bootstrap("--set token=second-token");
    assert_eq!(cluster.secret("admin", "token"), "second-token");
    assert!(bcrypt::verify("second-token", cluster.secret("admin", "auth").strip_prefix("admin:").unwrap()).unwrap());

    cluster.kubectl("delete secret db").ok();
    cluster.bootstrap("--set token=second-token,host=new");
    assert_eq!(cluster.secret("db", "password"), password);

    cluster.patch("secret/admin", &json!({"stringData": {"token": "by-hand"}})).ok();
    cluster.patch("secret/db", &json!({"stringData": {"password": "rotated"}})).ok();
    assert_has(&cluster.bootstrap("--set token=second-token"), "kept admin/token");
    assert_eq!([cluster.secret("admin", "token"), cluster.secret("client", "url")], ["by-hand", "db://app:rotated@old/app"]);

    let owner = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "1"}]);
    cluster.patch("secret/client", &json!({"metadata": {"ownerReferences": owner}})).ok();
    assert_has(&cluster.bootstrap("--set token=second-token,host=new"), "another controller owns");
    assert_eq!(cluster.secret("client", "url"), "db://app:rotated@old/app");
}}

cluster_test! { fn keys_that_are_built_up_in_steps_get_the_shape_that_helm_gives_them(cluster) {
    let hex = "{{ $hex := `` }}{{ range until 64 }}{{ $hex = print $hex (mod (randNumeric 4 | atoi) 16 | printf `%x`) }}{{ end }}{{ $p := randAlpha 9 }}\n";
    let keys = "stringData:\n  hex: '{{ $hex }}'\n  plain: {{ $p }}\n  hash: {{ (split `:` (htpasswd `` $p))._1 }}\n  safe: {{ randBytes 300 | replace `+` `-` }}";
    cluster.use_chart(&[hex, &secret("s", keys)]);
    cluster.bootstrap("");
    let [hex, plain, hash, safe] = ["hex", "plain", "hash", "safe"].map(|key| cluster.secret("s", key));
    assert!(hex.len() == 64 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()), "{hex}");
    assert!(bcrypt::verify(plain, &hash).unwrap());
    assert!(safe.len() == 400 && !safe.contains('+'));
    assert_has(&cluster.bootstrap(""), "nothing to write");
}}

cluster_test! { fn a_key_that_could_not_match_a_live_one_is_not_made(cluster) {
    cluster.use_chart(&["{{ $p := randAlpha 9 }}\n", &secret("plain", "stringData: {p: {{ $p }} }"), &secret("hashed", "stringData: {p: h{{ sha256sum $p }} }")]);
    cluster.apply(&cluster.render("--raw")).ok();
    cluster.kubectl("delete secret plain").ok();
    assert_has(&cluster.trueup("bootstrap", "").fails(1), "must match hashed/p");
    assert!(cluster.get("secret/plain").is_null());
}}
