//! `diff` against the real API server.

use serde_json::{Value as Json, json};

use super::certificates::{issue, put_certificate, use_generated_chart};
use super::engines::helm;
use super::server::{Cluster, eventually};
use crate::parts::*;
use crate::support::{assert_has, assert_lacks, objects};

/// Each danger and change as a line, such as `wiped Secret/a` or `configured Service/a /spec/type`.
#[track_caller]
fn diff(cluster: &Cluster, flags: &str) -> Vec<String> {
    let done = cluster.trueup("diff", &format!("--format json {flags}"));
    let lines = crate::diff::lines(&done.stdout.parse().unwrap_or_else(|_| panic!("{}", done.stderr)));
    assert_eq!(done.status, i32::from(!lines.is_empty()));
    lines
}

const NOTHING: [&str; 0] = [];
const READER: &str = "--kube-as-user reader";

fn add_reader(cluster: &Cluster) {
    cluster.kubectl("create clusterrole reader --verb get,list --resource *.*").ok();
    cluster.kubectl("create clusterrolebinding reader --clusterrole reader --user reader").ok();
    eventually("the reader may read", || cluster.kubectl("get secrets --as reader").status == 0);
}

/// Each form in which the server stores something else than it was given.
const NOISY: &str = "---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations: null
spec:
  serviceName: db
  minReadySeconds: 0
  updateStrategy: {type: RollingUpdate, rollingUpdate: {}}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {}}
    spec:
      hostNetwork: false
      tolerations: []
      containers:
        - name: main
          image: db:{{ .Values.tag | default 1 }}
          env: [{name: EMPTY, value: ''}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{containerPort: 53, protocol: UDP}, {containerPort: 80}]
          readinessProbe: {initialDelaySeconds: 0, httpGet: {port: 80}}
          resources: {requests: {cpu: 1000m, memory: 1000M}, limits: {cpu: 1.5, memory: 2048Mi}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: db}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
  maxReplicas: 9
  metrics:
  {{- range .Values.metrics | default (list `cpu` `memory`) }}
    - {type: Resource, resource: {name: {{ . }}, target: {type: Utilization, averageUtilization: 50}}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: db}
rules: []
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {type: NodePort, ports: [{port: 80}]}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: first}
spec: {backendRefs: [{name: db}]}
";

fn definition_with_defaults() -> String {
    let reference =
        "{type: object, properties: {name: {type: string}, kind: {type: string, default: Service}}}";
    DEFINITION.replace("x-kubernetes-preserve-unknown-fields: true", &format!("properties: {{spec: {{type: object, properties: {{backendRefs: {{type: array, items: {reference} }} }} }} }}"))
}

cluster_test! { fn what_the_server_and_others_add_is_no_difference(cluster) {
    add_reader(cluster);
    cluster.use_chart(&[&definition_with_defaults(), NOISY]);
    for side in ["", "--server-side --force-conflicts"] {
        cluster.kubectl("delete statefulset,hpa,service db --ignore-not-found").ok();
        eventually("all is applied", || cluster.kubectl_with(&format!("apply {side} -f -"), &cluster.render("")).status == 0);
        eventually("the schema is published", || cluster.kubectl("get --raw /openapi/v3/apis/example.com/v1").status == 0);
        let sidecar = json!({"spec": {"replicas": 5, "template": {"spec": {"containers": [{"name": "sidecar", "image": "x"}]}}}});
        cluster.patch("statefulset/db --field-manager other", &sidecar).ok();
        let version = cluster.get("statefulset/db")["metadata"]["resourceVersion"].clone();
        for user in ["", READER] {
            assert_eq!(diff(cluster, user), NOTHING, "{side} {user}");
            assert_eq!(diff(cluster, &format!("{user} --set metrics={{memory,cpu}}")), NOTHING);
            assert_eq!(diff(cluster, &format!("{user} --set tag=2")), ["configured StatefulSet/db /spec/template/spec/containers/1/image"]);
            assert_eq!(diff(cluster, &format!("{user} --set tag=2 --ignore StatefulSet/*:/spec/template/spec/containers/*/image")), NOTHING);
        }
        assert_has(&cluster.trueup("diff", READER).stderr, "compared locally");
        assert_eq!(cluster.get("statefulset/db")["metadata"]["resourceVersion"], version);
    }
}}

cluster_test! { fn a_dropped_field_goes_only_if_the_applier_owned_it(cluster) {
    add_reader(cluster);
    for side in ["", "--server-side"] {
        cluster.clear();
        cluster.use_chart(&[&config_map("c", "a: b\n  dropped: x")]);
        cluster.kubectl_with(&format!("apply {side} -f -"), &cluster.render("")).ok();
        cluster.patch("configmap/c", &json!({"data": {"foreign": "y"}})).ok();
        cluster.use_chart(&[&config_map("c", "a: b")]);
        for user in ["", READER] {
            assert_eq!(diff(cluster, user), ["configured ConfigMap/c /data/dropped"]);
        }
    }
    assert_eq!(diff(cluster, "--apply server --field-manager another"), NOTHING);
}}

cluster_test! { fn an_empty_cluster_and_a_webhook_that_is_down_are_no_obstacle(cluster) {
    cluster.use_chart(&[&generated_tls(), DEFINITION, &webhook(WIDGETS, GENERATED_BUNDLE), WIDGET, "size: {{ .Values.size | default 1 }}"]);
    let empty = cluster.folder.trueup("diff demo app -n absent --format summary").stdout;
    assert_has(&empty, "created    Widget/first in absent");
    assert_has(&empty, "Secret/operator-tls in absent: it is withheld, and it is not in the cluster");
    assert!(cluster.get("namespace/absent").is_null());

    cluster.bootstrap("");
    let rendered = objects(&cluster.render(""));
    rendered.iter().for_each(|object| eventually("it is applied", || cluster.apply(&object.to_string()).status == 0));
    assert_eq!(diff(cluster, ""), NOTHING);
    eventually("the webhook is called", || cluster.trueup("diff", "--set size=2").stderr.contains("a webhook does not answer"));
    assert_eq!(diff(cluster, "--set size=2"), ["configured Widget/first /size"]);

    cluster.use_chart(&[&WIDGET.replace("Widget", "Gadget")]);
    assert_eq!(diff(cluster, ""), ["rejected Gadget/first", "created Gadget/first"]);
}}

cluster_test! { fn wiped_and_expiring_certificates_are_dangers(cluster) {
    cluster.use_chart(&[&empty_tls(), &webhook(WIDGETS, "Cg==")]);
    cluster.apply(&cluster.render("--raw")).ok();
    let (authority, leaf) = issue(365);
    put_certificate(cluster, &leaf);
    super::webhooks::inject(cluster, &authority);
    let said = cluster.trueup("diff", "--raw").stdout;
    assert!(said.starts_with("danger: Secret/operator-tls in apps: its live certificate tls.crt would be wiped"), "{said}");
    assert_has(&said, "the live caBundle of check.example.com would be wiped");
    assert_eq!(diff(cluster, "")[0], "wiped ValidatingWebhookConfiguration/operator");
    cluster.bootstrap("");
    assert_eq!(diff(cluster, ""), NOTHING);
    put_certificate(cluster, &issue(0).1);
    assert_eq!(diff(cluster, ""), ["expiry Secret/operator-tls"]);

    cluster.clear();
    use_generated_chart(cluster);
    cluster.bootstrap("");
    cluster.apply(&cluster.render("")).ok();
    assert_eq!(diff(cluster, ""), NOTHING);
    let said = cluster.trueup("diff", "--raw").stdout;
    assert_has(&said, "tls.key would be replaced by a new random one");
    assert_has(&said, "would be replaced by another CA");
}}

cluster_test! { fn immutable_fields_and_an_autoscalers_replicas_are_dangers(cluster) {
    add_reader(cluster);
    let app = deployment("app", "none").replace("{app: app}", "{app: {{ .Values.label | default `a` }} }").replace("\nspec:\n", "\nspec:\n  replicas: 2\n");
    cluster.use_chart(&[&app]);
    cluster.apply(&cluster.render("")).ok();
    for user in ["", READER] {
        assert_eq!(diff(cluster, &format!("{user} --set label=b"))[0], "immutable Deployment/app");
    }
    assert_eq!(diff(cluster, "--set label=a!")[0], "immutable Deployment/app");
    cluster.kubectl("scale deployment app --replicas 7").ok();
    assert_eq!(diff(cluster, ""), ["configured Deployment/app /spec/replicas"]);
    cluster.kubectl("autoscale deployment app --max 9").ok();
    assert_eq!(diff(cluster, "")[0], "autoscaler Deployment/app");
}}

cluster_test! { fn prunes_follow_each_engines_own_tracking(cluster) {
    let (kept, login) = (config_map("kept", "a: b"), secret("login", "stringData: {password: {{ randAlpha 9 }} }"));
    let definition = DEFINITION.to_owned() + &conversion("''");
    type Track = fn(&mut Json);
    let track: [(&str, Track); 3] = [
        ("argocd", |object| {
            let group = object["apiVersion"].as_str().unwrap().rsplit_once('/').map_or("", |(group, _)| group).to_owned();
            let id = format!("my-app:{group}/{}:apps/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
            object["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = id.into();
        }),
        ("argocd", |object| object["metadata"]["labels"]["app.kubernetes.io/instance"] = "demo".into()),
        ("flux", |object| object["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] = "apps-demo-install".into()),
    ];
    for (target, mark) in track.map(|(target, mark)| (target, Some(mark))).into_iter().chain([("helm", None)]) {
        cluster.clear();
        cluster.apply(&config_map("foreign", "a: b")).ok();
        cluster.use_chart(&[&kept, &login, &definition, &backend("operator")]);
        let mut rendered = objects(&cluster.render("--raw"));
        match mark {
            Some(mark) => {
                rendered.iter_mut().for_each(mark);
                cluster.apply(&rendered.iter().map(Json::to_string).collect::<String>()).ok()
            }
            None => helm(cluster, &cluster.render("--raw"), "").ok(),
        };
        let flags = format!("--target {target}");
        assert_eq!(diff(cluster, &flags), ["pruned Secret/login", "deleted Secret/login"], "{target}");
        cluster.bootstrap("");
        assert_eq!(diff(cluster, &flags), NOTHING, "{target}");
        cluster.use_chart(&[&kept, &definition]);
        let mut found = diff(cluster, &flags);
        found.sort();
        assert_eq!(found, ["conversion CustomResourceDefinition/widgets.example.com", "deleted Deployment/operator", "deleted Service/operator"], "{target}");
        assert_lacks(&diff(cluster, "").concat(), "deleted");
    }
}}

cluster_test! { fn no_format_shows_a_secrets_content(cluster) {
    let chart = |body: &str| [secret("s", body), config_map("c", "url: db://{{ .Values.p }}@host")];
    cluster.use_chart(&chart("stringData: {password: {{ .Values.p }}, gone: MARKER-gone, same: MARKER-same}").each_ref().map(String::as_str));
    cluster.apply(&cluster.render("--raw --set p=MARKER-old")).ok();
    let bodies = ["stringData: {password: {{ .Values.p }}, new: MARKER-new, same: MARKER-same}", "stringData: {password: {{ .Values.p }}, bad: [MARKER]}\ndata: {worse: MARKER!}"];
    for body in bodies {
        cluster.use_chart(&chart(body).each_ref().map(String::as_str));
        for flags in ["--raw", "--render-sensitive", "--raw --apply server"] {
            for format in ["text", "summary", "json", "markdown"] {
                let done = cluster.trueup("diff", &format!("{flags} --format {format} --set p=MARKER-longer-new"));
                assert_eq!(done.status, 1, "{}", done.stderr);
                ["MARKER", "TUFSS0VS"].iter().for_each(|marker| assert_lacks(&[&*done.stdout, &done.stderr].concat(), marker));
            }
        }
    }
    cluster.use_chart(&[&secret("s", bodies[0])]);
    let shown = cluster.trueup("diff", "--raw --set p=other").stdout;
    ["-  gone: '*** (removed)'", "+  new: '*** (added)'", "+  password: '*** (changed)'", "   same: '***'"].iter().for_each(|line| assert_has(&shown, line));
    assert_eq!(diff(cluster, "--set p=other"), ["configured Secret/s /data/password /data/new"]);
}}

cluster_test! { fn a_long_list_is_read_page_by_page(cluster) {
    let maps = (0..620).map(|number| config_map(&format!("c{number}"), "a: b").replace("metadata:", "metadata:\n  labels: {app.kubernetes.io/instance: demo}"));
    cluster.kubectl_with("create --validate=false -f -", &maps.collect::<String>()).ok();
    cluster.use_chart(&[&config_map("c0", "a: b")]);
    assert_eq!(diff(cluster, "--target argocd").len(), 619);
}}

cluster_test! { fn a_new_object_is_tried_by_the_apply_that_will_create_it(cluster) {
    cluster.use_chart(&[&config_map("large", &format!("a: {}", "a".repeat(300_000)))]);
    assert_eq!(diff(cluster, ""), ["rejected ConfigMap/large", "created ConfigMap/large"]);
    for flags in ["--apply server", "--target argocd", "--target helm"] {
        assert_eq!(diff(cluster, flags), ["created ConfigMap/large"], "{flags}");
    }
    let extended = "env: [{name: A, value: a}, {name: A, value: '$(A)b'}]\n          image:";
    cluster.use_chart(&[&deployment("app", "none").replace("image:", extended)]);
    assert_eq!(diff(cluster, ""), ["created Deployment/app"]);
    assert_eq!(diff(cluster, "--target flux"), ["rejected Deployment/app", "created Deployment/app"]);
}}

cluster_test! { fn the_controller_that_set_a_field_is_named(cluster) {
    cluster.use_chart(&[&(webhook(WIDGETS, "") + "    failurePolicy: Ignore\n")]);
    cluster.apply(&cluster.render("")).ok();
    let closed = json!({"webhooks": [{"name": "check.example.com", "failurePolicy": "Fail"}]});
    cluster.patch("validatingwebhookconfiguration/operator --field-manager mesh", &closed).ok();
    assert_has(&cluster.trueup("diff", "--format json").stdout, "/webhooks/0/failurePolicy, which mesh set");
}}

cluster_test! { fn another_releases_objects_are_never_listed_as_pruned(cluster) {
    let labelled = |name: &str, labels: &str| config_map(name, "a: b").replace("metadata:", &format!("metadata:\n  labels: {{{labels}}}"));
    cluster.kubectl("create namespace prod").ok();
    cluster.kubectl_with("apply -n prod -f -", &labelled("namesake", "app.kubernetes.io/instance: demo")).ok();
    cluster.use_chart(&[&config_map("own", "a: b")]);
    assert_eq!(diff(cluster, "--target argocd"), ["created ConfigMap/own"]);
    for (name, instance) in [("own", "demo"), ("dropped", "demo"), ("neighbour", "other")] {
        cluster.apply(&labelled(name, &format!("kustomize.toolkit.fluxcd.io/name: all, app.kubernetes.io/instance: {instance}"))).ok();
    }
    let deleted = |flags: &str| Vec::from_iter(diff(cluster, flags).into_iter().filter(|line| line.starts_with("deleted")));
    assert_eq!(deleted("--target flux"), ["deleted ConfigMap/dropped"]);
    assert_eq!(deleted("--target flux --app all").len(), 2);
}}

cluster_test! { fn an_install_hook_in_a_running_release_is_a_danger_until_the_install_is_on_record(cluster) {
    cluster.use_chart(&[&deployment("app", "none"), &hook("seed", "post-install")]);
    cluster.apply(&deployment("app", "none")).ok();
    assert_eq!(diff(cluster, "--target flux")[0], "install-hook Job/seed");
    cluster.render("--target flux --flux-namespace apps --output-dir out");
    cluster.kubectl("apply -k out/installed").ok();
    assert_eq!(diff(cluster, "--target flux"), NOTHING);
}}
