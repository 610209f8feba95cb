use super::{Finding, Level, Role, Rule, Subject};

pub const RULE: Rule = Rule {
    id: "moved-credential",
    level: Level::Warning,
    role: Role::Render("moved a credential or a random value to"),
    summary: "A credential or a random value stands in a container's settings or in a ConfigMap",
    risk: "A credential leaks if the output is committed, and a random value changes at each sync. A render moves \
        it to a Secret of its own and points the pods at that, so that each container sees the same environment, \
        arguments and files.",
    remedy: "Refer to a Secret.",
    before: "kind: Pod
metadata: {name: app}
spec:
  containers:
    - name: app
      env: [{name: PASSWORD, value: {{ .Values.password }} }]",
    after: "kind: Pod
metadata: {name: app}
spec:
  containers:
    - name: app
      env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password} } }]",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let moved =
        subject.release.secrets().filter_map(|(index, secret)| Some((index, secret.moved_from.as_ref()?)));
    let finding = |(index, source)| {
        Finding::new(index, "", format!("takes what may not be printed in {source}"))
            .briefly(format!("from {source}"))
    };
    moved.map(finding).collect()
}
