//! A rule's page, for `trueup explain` and for the manual.

use crate::rules::{RULES, Role, Rule};

fn applies(rule: &Rule) -> &'static str {
    match rule.role {
        Role::Render(_) => "render, lint",
        Role::Lint => "lint",
        Role::Regression => "lint --against",
    }
}

pub fn rule_list() -> String {
    RULES.iter().map(|rule| format!("{:22} {:8} {}\n", rule.id, rule.level.name(), rule.summary)).collect()
}

/// Markdown, which reads well in a terminal too.
pub fn rule_page(rule: &Rule) -> String {
    let Rule { id, summary, risk, remedy, before, after, .. } = rule;
    let [first, second] = if rule.role == Role::Regression { ["From", "To"] } else { ["Before", "After"] };
    let examples = format!("{first}:\n\n```yaml\n{before}\n```\n\n{second}:\n\n```yaml\n{after}\n```");
    format!(
        "## {id}\n\n{summary}. Level: {}. Used by: {}.\n\n**Risk.** {risk}\n\n**Remedy.** {remedy}\n\n{examples}\n",
        rule.level.name(),
        applies(rule)
    )
}

pub fn rules_manual() -> String {
    let row = |rule: &Rule| {
        format!(
            "| [{0}](#{0}) | {1} | {2} | {3} |\n",
            rule.id,
            rule.level.name(),
            applies(rule),
            rule.summary
        )
    };
    format!(
        "# Rules\n\n`trueup explain RULE` prints the same pages. The examples leave out the fields that do not matter.\n\n\
        | Rule | Level | Used by | Finds |\n|---|---|---|---|\n{}\n{}",
        RULES.iter().map(row).collect::<String>(),
        RULES.iter().map(rule_page).collect::<Vec<_>>().join("\n")
    )
}
