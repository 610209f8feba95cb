use std::collections::{BTreeMap, BTreeSet};

use super::{BundleSource, Finding, Fix, Level, Role, Rule, Stage, Subject, bundle_source};
use crate::manifest::{Client, Fields, Object, Phase, Release, needed_by_backends, needs_of};

pub const RULE: Rule = Rule {
    id: "webhook-order",
    level: Level::Error,
    role: Role::Render("placed after the install"),
    summary: "An object meets a fail-closed webhook of its own release before a pod serves it",
    risk: "The API server rejects the object, and the install fails. A render puts webhook configurations \
        after the install, and what they intercept after them.",
    remedy: "Apply the object in a later wave or hook than the backend, or before the webhook configuration.",
    before: "kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}}
---
kind: Deployment
spec:
  template: {metadata: {labels: {app: operator}}, spec: {containers: []}}
---
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig: {service: {name: operator}}
    rules: [{apiGroups: [example.com], resources: [widgets], operations: [CREATE]}]
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: first",
    after: r#"kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}}
---
kind: Deployment
spec:
  template: {metadata: {labels: {app: operator}}, spec: {containers: []}}
---
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig: {service: {name: operator}}
    rules: [{apiGroups: [example.com], resources: [widgets], operations: [CREATE]}]
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: first
  annotations: {argocd.argoproj.io/sync-wave: "1"}"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let release = subject.release;
    let configurations = subject.printed().filter(|(_, object)| {
        object.is_webhook_configuration() && !object.clients().is_empty() && object.phase() != Phase::Never
    });
    let (mut findings, mut waited_for) = (Vec::new(), Vec::new());
    for (index, configuration) in configurations {
        let (stage, reason) = stage_of(subject, configuration);
        let finding = Finding::new(index, "", reason).at_level(Level::Off).fixed_by(Fix::Move(stage));
        findings.push(if stage == Stage::WithBackend { finding.untold() } else { finding });
        if stage != Stage::LateWebhooks {
            // Where the backend is not in the release, what is intercepted may be what creates it.
            let served =
                configuration.clients().into_iter().filter(|client| is_served_in_time(release, client));
            waited_for.extend(served.map(|client| (index, client)));
        }
    }
    let waited_for = Webhooks::new(waited_for);
    let waiting = waiting(subject, &waited_for);
    for (index, reason) in waiting {
        let finding = match waited_for
            .near(&release.objects[index])
            .find(|(configuration, client)| races(subject, index, *configuration, client))
        {
            Some((configuration, _)) => Finding::new(
                index,
                "",
                format!("meets {} before a pod serves it", release.objects[*configuration]),
            ),
            None => Finding::new(index, "", reason).at_level(Level::Off),
        };
        findings.push(finding.fixed_by(Fix::Move(Stage::Intercepted)));
    }
    findings
}

/// Webhooks, each with the index of its configuration.
struct Webhooks<'a> {
    all: Vec<(usize, Client<'a>)>,
    by_group: BTreeMap<&'a str, BTreeSet<usize>>,
}

impl<'a> Webhooks<'a> {
    fn new(all: Vec<(usize, Client<'a>)>) -> Self {
        let mut by_group = BTreeMap::<&str, BTreeSet<usize>>::new();
        for (position, (_, client)) in all.iter().enumerate() {
            for group in client.webhook["rules"].items().iter().flat_map(|rule| rule["apiGroups"].items()) {
                by_group.entry(group.text()).or_default().insert(position);
            }
        }
        Self { all, by_group }
    }

    /// The webhooks with a rule for the group of an object or of its pods, in their order.
    fn near(&self, object: &Object) -> impl Iterator<Item = &(usize, Client<'a>)> {
        let groups = ["*", object.group()].into_iter().chain(object.pod().map(|_| ""));
        let positions: BTreeSet<usize> =
            groups.filter_map(|group| self.by_group.get(group)).flatten().copied().collect();
        positions.into_iter().map(|position| &self.all[position])
    }
}

/// Whether the source's own order has an object rejected.
fn races(subject: &Subject<'_>, index: usize, configuration: usize, client: &Client<'_>) -> bool {
    let (release, turn) = (subject.release, |index: usize| subject.release.objects[index].turn());
    let keeps_document_order = subject.policy.applier.ignores_hooks() && !release.is_templated;
    let comes_first = (turn(index), index) < (turn(configuration), configuration)
        || (keeps_document_order && index < configuration);
    !comes_first
        && client.fails_closed()
        && release.intercepts(client.webhook, &release.objects[index])
        && release.backends_of(client).into_iter().all(|backend| turn(backend) >= turn(index))
}

fn is_served_in_time(release: &Release, client: &Client<'_>) -> bool {
    release.backends_of(client).iter().any(|backend| release.objects[*backend].phase() <= Phase::Main)
}

fn stage_of(subject: &Subject<'_>, configuration: &Object) -> (Stage, &'static str) {
    let (release, clients) = (subject.release, configuration.clients());
    let mut backends = clients.iter().flat_map(|client| release.backends_of(client));
    if backends.any(|backend| release.may_patch(&release.objects[backend], configuration)) {
        (Stage::WithBackend, "its backend may need it to start")
    } else if gets_ca_late(subject, configuration) {
        (Stage::LateWebhooks, "its CA comes from a later Job")
    } else {
        (Stage::Webhooks, "its backend must serve first")
    }
}

/// Whether an object has no CA until a post-install Job of the release sets it.
pub fn gets_ca_late(subject: &Subject<'_>, object: &Object) -> bool {
    let mut late_jobs = ["Job", "Pod"]
        .into_iter()
        .flat_map(|kind| subject.release.of_kind(kind))
        .filter(|(_, job)| job.phase() == Phase::After);
    object.clients().iter().any(|client| bundle_source(subject, object, client) == BundleSource::Runtime)
        && late_jobs.any(|(_, job)| subject.release.may_patch(job, object))
}

/// The objects that have to wait for a webhook or a conversion, and why.
fn waiting(subject: &Subject<'_>, webhooks: &Webhooks<'_>) -> BTreeMap<usize, String> {
    let release = subject.release;
    let is_converted = |definition: &Object| {
        !gets_ca_late(subject, definition)
            && definition.clients().iter().any(|client| is_served_in_time(release, client))
    };
    let converted: BTreeSet<usize> = release
        .of_kind("CustomResourceDefinition")
        .filter(|(_, crd)| is_converted(crd))
        .map(|(at, _)| at)
        .collect();
    let mut waiting = BTreeMap::new();
    if webhooks.all.is_empty() && converted.is_empty() {
        return waiting;
    }
    let needed = needed_by_backends(release);
    let movable = subject.printed().filter(|(index, object)| {
        object.phase() == Phase::Main && !needed.contains(index) && !object.is_webhook_configuration()
    });
    let movable: Vec<_> = movable.collect();
    for (index, object) in &movable {
        let caught = webhooks.near(object).find(|(_, client)| {
            release.intercepts(client.webhook, object) || release.intercepts_pods_of(client.webhook, object)
        });
        if let Some((configuration, _)) = caught {
            waiting.insert(*index, format!("{} intercepts it", release.objects[*configuration]));
        } else if !object.is_built_in()
            && release.definition_of(object).is_some_and(|(at, _)| converted.contains(&at))
        {
            waiting.insert(*index, "a webhook converts it".to_owned());
        }
    }
    if !waiting.is_empty() {
        add_followers(release, &movable, &mut waiting);
    }
    waiting
}

/// Adds each movable object that needs a waiting one, directly or through others.
fn add_followers(release: &Release, movable: &[(usize, &Object)], waiting: &mut BTreeMap<usize, String>) {
    let needs: Vec<_> = movable.iter().map(|(index, object)| (*index, needs_of(release, object))).collect();
    loop {
        let mut followers = Vec::new();
        for (index, needs) in needs.iter().filter(|(index, _)| !waiting.contains_key(index)) {
            if let Some(need) = needs.iter().find(|need| waiting.contains_key(need)) {
                followers.push((*index, format!("it may wait for {}", release.objects[*need])));
            }
        }
        if followers.is_empty() {
            return;
        }
        waiting.extend(followers);
    }
}
