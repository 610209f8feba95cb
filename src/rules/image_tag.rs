use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::Fields;

pub const RULE: Rule = Rule {
    id: "image-tag",
    level: Level::Error,
    role: Role::Render("cannot pull the image of"),
    summary: "An image tag is a number in scientific notation",
    risk: "Helm reads an unquoted tag such as 20240612 as a float, and prints 2.0240612e+07. The API server \
        takes that, and the pod ends in InvalidImageName. A render prints what Helm does.",
    remedy: "Quote the tag in the values.",
    before: r#"kind: Pod
spec:
  containers: [{image: "app:{{ float64 20240612 }}"}]"#,
    after: r#"kind: Pod
spec:
  containers: [{image: "app:20240612"}]"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, _, pod) in subject.release.workloads() {
        for (pointer, container) in pod.containers_with_pointers() {
            // No image's name may hold a plus, and `%!s(float64=…)` is what printf makes of a number.
            if ["e+", "%!"].iter().any(|mark| container.field("image").text().contains(mark)) {
                let finding =
                    Finding::new(index, pointer + "/image", "has an image whose tag was read as a number");
                findings.push(finding.briefly("quote its tag in the values"));
            }
        }
    }
    findings
}
