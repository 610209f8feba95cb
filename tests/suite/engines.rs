//! What a render does so that Argo CD and Flux are no worse than Helm.

use serde_json::{Value as Json, json};

use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks, find, label, objects, run};

const FLUX: &str = "render demo app -n apps --target flux --bootstrap manual --output-dir out";

fn argocd(parts: &[&str], flags: &str) -> String {
    Folder::chart(&parts.concat()).trueup(&format!("render demo app -n apps --target argocd {flags}")).ok()
}

fn annotation(object: &Json, key: &str) -> String {
    object["metadata"]["annotations"][key].as_str().unwrap_or_default().to_owned()
}

fn wave(stream: &str, wanted: &str) -> i64 {
    annotation(&find(stream, wanted), "argocd.argoproj.io/sync-wave").parse().unwrap_or(0)
}

fn read(folder: &Folder, path: &str) -> Json {
    objects(&folder.read(&format!("out/{path}.yaml"))).remove(0)
}

fn stage(folder: &Folder, name: &str) -> Json {
    find(&folder.read("out/stages.yaml"), &format!("Kustomization/apps-demo-{name}"))["spec"].take()
}

fn balancer() -> String {
    "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: front\nspec: {type: LoadBalancer}\n".to_owned()
}

#[test]
fn an_ordinary_job_protects_the_secrets_before_any_wave_can_prune() {
    let early = annotated(&generated_tls(), "argocd.argoproj.io/sync-wave: '-4'");
    let chart = [early, webhook(WIDGETS, GENERATED_BUNDLE)].concat();
    let repairs = |flags: &str| {
        let all = objects(&argocd(&[&chart], &format!("--job-image trueup {flags}")));
        Vec::from_iter(
            all.into_iter().filter(|object| object["metadata"]["labels"]["trueup/job"] == "repair"),
        )
    };
    let owners = |repairs: &[Json]| {
        let command = &repairs.last().unwrap()["spec"]["template"]["spec"]["containers"][0]["command"];
        let words = command.as_array().unwrap().iter();
        Vec::from_iter(words.filter_map(|word| Some(word.as_str()?.rsplit('/').nth(1)?.to_owned())))
    };
    let all = repairs("");
    assert_eq!(owners(&all), ["secrets", "validatingwebhookconfigurations"]);
    for object in &all[..all.len() - 1] {
        assert_eq!(annotation(object, "argocd.argoproj.io/hook"), "");
        assert_eq!(annotation(object, "argocd.argoproj.io/sync-wave"), "-5");
    }
    assert_eq!(owners(&repairs("--job-settings {\"repair\":false}")), ["configmaps"]);
}

#[test]
fn what_helm_never_deletes_is_never_pruned() {
    let kept =
        annotated(CLAIM, "helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: Validate=false");
    let long = format!("{DEFINITION}          description: {}\n", "long ".repeat(1000));
    let folder = Folder::chart(&(kept + &config_map("a", "b: c"))).with("app/crds/w.yaml", &long);
    let stream = folder.trueup("render app --target argocd").ok();
    let options = |name: &str| annotation(&find(&stream, name), "argocd.argoproj.io/sync-options");
    assert_eq!(options("PersistentVolumeClaim/data"), "Validate=false,Prune=false");
    assert_eq!(options("CustomResourceDefinition/widgets.example.com"), "Prune=false");
    assert_eq!(options("ConfigMap/a"), "");
    assert_has(&stream, long.split_once("\nspec:").unwrap().1);
    assert_eq!(folder.pipe(&stream, "render - --target argocd").ok(), stream);
    folder.trueup(FLUX).ok();
    for path in
        ["install/persistentvolumeclaim_data", "definitions/customresourcedefinition_widgets.example.com"]
    {
        assert_eq!(annotation(&read(&folder, path), "kustomize.toolkit.fluxcd.io/prune"), "disabled");
    }
}

#[test]
fn a_claim_and_an_autoscaler_go_with_their_workload() {
    let store =
        deployment("store", "none") + "        - {name: data, persistentVolumeClaim: {claimName: data}}\n";
    let scaler = "---\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata:\n  name: store
spec: {scaleTargetRef: {kind: Deployment, name: store}}\n";
    let parts = [&backend("operator"), &webhook(PODS, ""), &store, CLAIM, scaler];
    let stream = argocd(&parts, "");
    for name in ["Deployment/store", "PersistentVolumeClaim/data", "HorizontalPodAutoscaler/store"] {
        assert_eq!(wave(&stream, name), 2, "{name}");
    }
    let folder = Folder::chart(&parts.concat());
    folder.trueup(FLUX).ok();
    assert_eq!(stage(&folder, "install")["healthCheckExprs"][0]["kind"], "PersistentVolumeClaim");
    assert_eq!(stage(&folder, "intercepted").get("healthCheckExprs"), None);
}

#[test]
fn a_load_balancer_holds_back_no_webhook() {
    let (operator, configuration) = (backend("operator"), webhook(WIDGETS, ""));
    let waves = |operator: &str| {
        let stream = argocd(&[operator, &configuration, &balancer()], "");
        ["Service/front", "ValidatingWebhookConfiguration/operator"].map(|name| wave(&stream, name))
    };
    assert_eq!(waves(&operator), [1, 1]);
    let called = argocd(
        &[&operator.replace("  selector: {app", "  type: LoadBalancer\n  selector: {app"), &configuration],
        "",
    );
    assert_eq!(["Deployment/operator", "Service/operator"].map(|name| wave(&called, name)), [0, 1]);
    assert_eq!(waves(&operator.replace("image:", "args: [--publish=apps/front]\n          image:")), [0, 0]);
}

#[test]
fn a_large_object_is_applied_server_side_or_named() {
    let large = config_map("a", &format!("b: '{}'", "<".repeat(50_000)));
    let definition =
        DEFINITION.to_owned() + &"          # A comment stands for a line of the schema.\n".repeat(7000);
    let stream =
        argocd(&[&large, &definition, &config_map("small", &format!("b: {}", "a".repeat(200_000)))], "");
    let marked = objects(&stream)
        .into_iter()
        .filter(|object| annotation(object, "argocd.argoproj.io/sync-options") == "ServerSideApply=true");
    assert_eq!(
        Vec::from_iter(marked.map(|object| label(&object))),
        ["ConfigMap/a", "CustomResourceDefinition/widgets.example.com"]
    );
    assert_has(
        &Folder::chart(&large).trueup("render app").stderr,
        "ConfigMap/a (use kubectl apply --server-side)",
    );
}

#[test]
fn a_repeated_variable_is_dropped_only_where_it_has_no_effect() {
    let with =
        |env: &str| deployment("app", "none").replace("image:", &format!("env: {env}\n          image:"));
    let env = |stream: &str| {
        find(stream, "Deployment/app")["spec"]["template"]["spec"]["containers"][0]["env"].take()
    };
    let repeated = with(
        "[{name: A, value: a}, {name: B, value: b}, {name: A, value: c}, {name: B}, {name: A, value: d}]",
    );
    assert_eq!(env(&argocd(&[&repeated], "")), json!([{"name": "B"}, {"name": "A", "value": "d"}]));
    assert_eq!(env(&Folder::chart(&repeated).trueup("render app").ok()).as_array().unwrap().len(), 5);
    let extended = Folder::chart(&with("[{name: A, value: a}, {name: A, value: '$(A):b'}]"))
        .trueup("render app --target argocd");
    assert_has(&extended.stderr, "A, which a server-side apply refuses");
    assert_eq!(env(&extended.ok()).as_array().unwrap().len(), 2);
}

#[test]
fn a_job_keeps_its_ttl_only_where_the_engine_can_bear_it() {
    let brief = hook("brief", "post-install").replace(": 60", ": 0");
    let stream = argocd(&[&job("plain"), &hook("long", "post-install"), &brief], "");
    let ttl = |name: &str| find(&stream, name)["spec"]["ttlSecondsAfterFinished"].take();
    assert_eq!(["Job/plain", "Job/long", "Job/brief"].map(ttl), [Json::Null, json!(60), Json::Null]);
    assert_has(&annotation(&find(&stream, "Job/plain"), "argocd.argoproj.io/sync-options"), "Replace=true");
}

#[test]
fn a_changed_hook_changes_an_ordinary_object_but_a_secrets_content_only_a_secret() {
    let ordinary = |hook: &str, other: &str| {
        let stream = argocd(
            &[&annotated(hook, "helm.sh/hook: pre-upgrade"), &config_map("plain", "a: b"), other],
            "--render-sensitive",
        );
        Vec::from_iter(
            objects(&stream).into_iter().filter(|object| annotation(object, "helm.sh/hook").is_empty()),
        )
    };
    assert_ne!(ordinary(&config_map("hook", "a: one"), ""), ordinary(&config_map("hook", "a: two"), ""));
    let [one, two, plain] = [("hook", "one"), ("hook", "two"), ("plain", "x")]
        .map(|(name, word)| secret(name, &format!("stringData: {{a: {word}}}")));
    assert_eq!(ordinary(&one, ""), ordinary(&two, ""));
    assert_ne!(ordinary(&one, &plain), ordinary(&two, &plain));
}

#[test]
fn what_no_render_can_mend_is_named() {
    let said = |chart: &str| Folder::chart(chart).trueup("render app").stderr;
    assert_has(&said(&job("a").replace("job:1", "job:2.0240612e+07")), "cannot pull the image of Job/a");
    assert_has(&said(&(DEFINITION.to_owned() + WIDGET)), "Widget/first (apply twice the first time)");
    let migration = format!("{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}\n{WIDGET}", job("migrate"));
    assert_has(&said(&migration), "asked whether this is an install or an upgrade");
    assert_eq!(said(WIDGET), "");
}

#[test]
fn flux_runs_a_hook_on_the_occasions_that_helm_does() {
    let hooks = [
        hook("seed", "post-install"),
        hook("migrate", "post-install,pre-upgrade"),
        hook("each", "post-install,post-upgrade"),
    ];
    let folder = Folder::chart(&(hooks.concat() + &config_map("a", "b: {{ .Values.b | quote }}")));
    let files = ["post-hook/job_seed", "pre-hook/job_migrate", "post-install/job_each"];
    let templates = |flags: &str| {
        folder.trueup(&format!("{FLUX} {flags}")).ok();
        files.map(|path| read(&folder, path)["spec"].take())
    };
    let (before, after) = (templates("--set b=1"), templates("--set b=2"));
    assert_eq!([0, 1, 2].map(|at| before[at] == after[at]), [true, false, false]);
    let policy = |path: &str| annotation(&read(&folder, path), "kustomize.toolkit.fluxcd.io/ssa");
    assert_eq!(policy("post-hook/job_migrate"), "${TRUEUP_INSTALL_HOOKS:=Override}");
    assert_has(&policy(files[1]), "${TRUEUP_UPGRADE_HOOKS:=Ignore}");
    assert_eq!(policy(files[2]), "");
    let record = read(&folder, "installed/record");
    assert_eq!(
        stage(&folder, "pre-hook")["postBuild"]["substituteFrom"][0]["name"],
        record["metadata"]["name"]
    );
}

#[test]
fn an_install_hook_of_an_older_folder_is_not_pruned_and_run_again() {
    let index = "# trueup files, version 1\npost-install/job_seed.yaml\npost-install/kustomization.yaml\n";
    let folder = Folder::chart(&hook("seed", "post-install")).with("out/.trueup_apps_demo", index);
    for _ in 0..2 {
        folder.trueup(FLUX).ok();
        assert_eq!(
            annotation(&read(&folder, "post-install/job_seed"), "kustomize.toolkit.fluxcd.io/ssa"),
            "Ignore"
        );
    }
}

#[test]
fn no_stage_ever_loses_an_object_that_is_still_rendered() {
    use proptest::prelude::*;
    let places = ["", "helm.sh/hook: 'pre-install,pre-upgrade'", "helm.sh/hook: 'post-install,post-upgrade'"];
    let version = (0..3_usize, 0..3_usize, any::<bool>(), any::<bool>());
    let check = |versions: Vec<(usize, usize, bool, bool)>| {
        let (folder, mut first) = (Folder::chart(""), Vec::new());
        for (claim, widget, has_webhook, has_crds_folder) in versions {
            let (crds, templated) = if has_crds_folder { (DEFINITION, "") } else { ("", DEFINITION) };
            let parts =
                [annotated(CLAIM, places[claim]), annotated(WIDGET, places[widget]), backend("operator")];
            let configuration = if has_webhook { webhook(WIDGETS, "") } else { String::new() };
            folder.write("app/crds/w.yaml", crds);
            folder.write("app/templates/all.yaml", parts.concat() + templated + &configuration);
            folder.trueup(FLUX).ok();
            let files = folder.files("out");
            if first.is_empty() {
                first = Vec::from_iter(
                    files.iter().filter(|file| file.contains('_') && !file.contains("webhookconf")).cloned(),
                );
            }
            prop_assert!(first.iter().all(|file| files.contains(file)), "{first:?} {files:?}");
            folder.trueup(FLUX).ok();
            prop_assert_eq!(folder.files("out"), files);
        }
        Ok(())
    };
    crate::support::runner(12).run(&proptest::collection::vec(version, 2..5), check).unwrap();
}

#[test]
fn the_stages_take_an_account_and_a_deletion_policy() {
    let folder = Folder::chart(&config_map("a", "b: c"));
    folder.trueup(&format!("{FLUX} --flux-service-account tenant --flux-deletion-policy delete")).ok();
    let install = stage(&folder, "install");
    assert_eq!(
        (&install["serviceAccountName"], &install["deletionPolicy"]),
        (&json!("tenant"), &json!("Delete"))
    );
}

#[test]
#[ignore = "needs kustomize"]
fn kustomize_builds_every_stage_as_helm_reads_it() {
    let odd = config_map("odd", "a: first\n  a: second\n  day: 2024-01-02\nimmutable: yes");
    let nameless = hook("each", "post-install,post-upgrade").replace("  name: each", "  generateName: each-");
    let folder = Folder::chart(&[&odd, &nameless, CLAIM, DEFINITION, &empty_tls()].concat());
    folder.trueup(FLUX).ok();
    let build =
        |path: &str| run(folder.command("kustomize").args(["build", &format!("out/{path}")]), "").ok();
    let odd = find(&build("install"), "ConfigMap/odd");
    assert_eq!(
        (&odd["data"], &odd["immutable"]),
        (&json!({"a": "second", "day": "2024-01-02"}), &json!(true))
    );
    assert_has(&build("post-install"), "name: each-");
    let top = build("");
    let policy = |name: &str| annotation(&find(&top, name), "kustomize.toolkit.fluxcd.io/ssa");
    assert_eq!(["PersistentVolumeClaim/data", "Secret/operator-tls"].map(policy), ["Ignore", "Ignore"]);
    assert_eq!(policy("CustomResourceDefinition/widgets.example.com"), "IfNotPresent");
    assert_lacks(&top, "storage: 1Gi");
}
