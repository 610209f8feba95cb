use super::{Finding, Level, Role, Rule, Subject};

pub const RULE: Rule = Rule {
    id: "dropped-conversion",
    level: Level::Error,
    role: Role::Regression,
    summary: "A CRD loses its conversion",
    risk: "The live conversion can stay behind without its backend. Where it does go, the next write erases \
        the fields that only it carried over.",
    remedy: "Migrate the stored resources to one version first. `trueup bootstrap` resets a conversion where \
        nothing can be lost.",
    before: "kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  conversion:
    strategy: Webhook
    webhook: {clientConfig: {service: {name: operator}}}",
    after: "kind: CustomResourceDefinition
metadata:
  name: widgets.example.com",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let dropped = subject.kept().filter(|(_, old, new)| {
        new.is("CustomResourceDefinition") && !old.clients().is_empty() && new.clients().is_empty()
    });
    dropped.map(|(index, ..)| Finding::new(index, "/spec/conversion", "loses its conversion")).collect()
}
