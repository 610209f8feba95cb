use foldhash::HashMap;
use serde_json::Value as Json;

use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::engine::Target;
use crate::manifest::{Fields, remove};

pub const RULE: Rule = Rule {
    id: "repeated-entry",
    level: Level::Warning,
    role: Role::Render("has a repeated entry:"),
    summary: "A list of a pod has two entries for one key",
    risk: "A server-side apply refuses two variables of one name, or two ports of one number, and Flux and \
        Helm 4 apply that way. For every target but kubectl, a render drops an entry that has no effect: a \
        variable that a later one replaces, or an exact copy.",
    remedy: "Set each variable once.",
    before: r#"kind: Pod
spec:
  containers:
    - env: [{name: LEVEL, value: info}, {name: LEVEL, value: debug}]"#,
    after: r#"kind: Pod
spec:
  containers:
    - env: [{name: LEVEL, value: debug}]"#,
    check,
};

/// The lists that the API server merges by a key, and the field that holds it.
const POD_LISTS: [(&str, &str); 2] = [("imagePullSecrets", "name"), ("hostAliases", "ip")];
const CONTAINER_LISTS: [(&str, &str); 2] = [("env", "name"), ("ports", "containerPort")];

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, object) in subject.printed() {
        let Some(pod) = object.pod() else { continue };
        let mut look_at = |holder: &Json, pointer: &dyn Fn() -> String, (list, key): (&str, &str)| {
            let items = holder.field(list).items();
            // From the end, so that no removal shifts the next.
            for (earlier, later) in repeats(items, key).into_iter().rev() {
                let (at, name) = (format!("{}/{list}/{earlier}", pointer()), items[earlier][key].scalar());
                let has_effect = match list {
                    "env" => items[earlier + 1..=later]
                        .iter()
                        .any(|item| item["value"].text().contains(&format!("$({name})"))),
                    _ => items[earlier] != items[later],
                };
                let finding = Finding::new(
                    index,
                    &at,
                    format!("has {name} twice in {list}, which a server-side apply refuses"),
                );
                findings.push(match has_effect || subject.policy.applier == Target::Kubectl {
                    true => finding.briefly(format!("{name}, which a server-side apply refuses")),
                    false => {
                        finding.briefly(format!("{name}, dropped")).fixed_by(Fix::Patch(vec![remove(&at)]))
                    }
                });
            }
        };
        POD_LISTS.into_iter().for_each(|list| look_at(pod.spec, &|| pod.pointer.to_owned(), list));
        for field in ["initContainers", "containers"] {
            for (number, container) in pod.spec.field(field).items().iter().enumerate() {
                let pointer = || format!("{}/{field}/{number}", pod.pointer);
                CONTAINER_LISTS.into_iter().for_each(|list| look_at(container, &pointer, list));
            }
        }
    }
    findings
}

/// The index of each item whose key comes again, in order, and the index at which it does.
fn repeats(items: &[Json], key: &str) -> Vec<(usize, usize)> {
    if items.len() < 2 {
        return Vec::new();
    }
    let mut last = HashMap::default();
    let mut found = Vec::new();
    for (index, item) in items.iter().enumerate().filter(|(_, item)| !item.field(key).is_null()) {
        let protocol = item.field("protocol").as_str().unwrap_or("TCP");
        found.extend(last.insert((item.field(key), protocol), index).map(|earlier| (earlier, index)));
    }
    found.sort_unstable();
    found
}
