//! Who may change a live value, and what is kept of the old one.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use proptest::prelude::*;
use serde_json::json;
use trueup::cluster::bootstrap::Aim;
use trueup::cluster::state::DEPTH;
use trueup::secrets::recipe::{Expr, ObjectName, Recipe};

use super::memory::*;
use crate::support::{assert_has, assert_lacks, runner};

const KEY: &str = "db/password";

/// With the password written as `text`, or left out.
fn chart(text: Option<&str>) -> Recipe {
    let password = text.map(|text| (KEY, text));
    recipe(&Vec::from_iter([("db/user", "app")].into_iter().chain(password)))
}

#[test]
fn a_job_and_the_command_each_change_only_what_they_may() {
    #[derive(PartialEq, Debug)]
    enum Outcome {
        Follows,
        Keeps,
        Tells,
        Refuses,
    }
    use Outcome::*;
    let table = [
        ("given", Some("other"), Follows, Follows),
        ("given", Some("{a}"), Keeps, Keeps),
        ("{a}", Some("given"), Follows, Refuses),
        ("given", Some(""), Follows, Refuses),
        ("given", None, Follows, Refuses),
        ("{a}", None, Follows, Refuses),
        ("given", Some("changeme"), Tells, Refuses),
        ("{a}", Some("changeme"), Tells, Refuses),
        ("changeme", Some("given"), Follows, Follows),
        ("db://app:{a}@db", Some("db://app:given@db"), Follows, Refuses),
    ];
    for (before, after, by_job, by_command) in table {
        let agreed = || if by_command == Keeps { Keeps } else { Follows };
        for (aim, wanted) in [(Aim::Job, &by_job), (command(), &by_command), (yes(), &agreed())] {
            let mut memory = Memory::with(&chart(Some(before)));
            let old = memory.get(KEY);
            let said = memory.run(&chart(after), &aim);
            let outcome = match memory.get(KEY) {
                now if now == after.unwrap_or_default() => Follows,
                now if now != old => panic!("{before} to {after:?} gave a third value"),
                _ if said.contains("refused") => Refuses,
                _ if said.contains(KEY) => Tells,
                _ => Keeps,
            };
            assert_eq!(&outcome, wanted, "{before} to {after:?}: {said}");
            assert_eq!(memory.earlier(KEY), Vec::from_iter((outcome == Follows).then_some(old)));
        }
    }
}

#[test]
fn what_someone_else_wrote_goes_only_by_its_name() {
    let mut memory = Memory::with(&chart(Some("given")));
    memory.set(KEY, "by-hand");
    for aim in [Aim::Job, command(), yes()] {
        assert_has(&memory.follow(&chart(Some("other")), &aim), "kept db/password, which someone else wrote");
        assert_eq!(memory.state("apps").ledgers[0].notices.len(), 1);
        memory.follow(&chart(None), &aim);
        assert_eq!(memory.get(KEY), "by-hand");
    }
    memory.follow(&chart(Some("other")), &overwrite(KEY));
    assert_eq!(
        (memory.get(KEY), memory.earlier(KEY)),
        ("other".into(), vec!["by-hand".into(), "given".into()])
    );
    assert!(memory.state("apps").ledgers[0].notices.is_empty());
}

#[test]
fn a_live_value_is_adopted_if_the_chart_gives_it_or_could_have_made_it() {
    for (live, then, is_adopted) in
        [("given", "given", true), ("Abcdefgh12345678", "{a}", true), ("my own!", "{a}", false)]
    {
        let mut memory = Memory::default();
        memory.set(KEY, live);
        memory.follow(&chart(Some(then)), &Aim::Job);
        assert_eq!(memory.get(KEY), live);
        memory.follow(&chart(Some("other")), &Aim::Job);
        assert_eq!(memory.get(KEY), if is_adopted { "other" } else { live });
    }
}

#[test]
fn a_deleted_or_removed_value_comes_back() {
    let chart = |last| recipe(&[("db/user", "app"), ("other/client/url", "db://app:{a}@db"), (last, "{a}")]);
    let mut memory = Memory::with(&chart(KEY));
    let before = [KEY, "other/client/url"].map(|label| memory.get(label));
    memory.delete(KEY);
    memory.delete("other/client/url");
    assert_has(&memory.follow(&chart(KEY), &Aim::Job), "comes back with its old value: db/password");
    assert_eq!([KEY, "other/client/url"].map(|label| memory.get(label)), before);
    assert!(
        memory.state("apps").history.keys().eq(["db"]) && memory.state("other").history.keys().eq(["client"])
    );

    let mut memory = Memory::with(&self::chart(Some("{a}")));
    let before = memory.get(KEY);
    memory.follow(&self::chart(None), &Aim::Job);
    assert!(memory.secret(KEY)["data"].get("password").is_none());
    memory.follow(&self::chart(Some("{a}")), &Aim::Job);
    assert_eq!(memory.get(KEY), before);
}

#[test]
fn the_copies_go_back_to_their_depth_and_must_fit() {
    let mut memory = Memory::default();
    for number in 0..DEPTH + 3 {
        memory.follow(&chart(Some(&format!("value-{number}"))), &command());
    }
    assert_eq!(
        memory.earlier(KEY),
        Vec::from_iter((2..DEPTH + 2).rev().map(|number| format!("value-{number}")))
    );

    let noise =
        |bytes: usize| BASE64.encode(&Vec::from_iter(std::iter::repeat_with(rand::random::<u8>).take(bytes)));
    let mut memory = Memory::with(&chart(Some(&noise(400_000))));
    memory.run(&chart(Some(&noise(400_000))), &command());
    assert_has(
        &memory.run(&chart(Some(&noise(400_000))), &command()),
        "dropped the oldest copies of db/password",
    );
    assert_eq!(memory.earlier(KEY).len(), 1);
    let before = memory.get(KEY);
    assert_has(&memory.run(&chart(Some(&noise(700_000))), &Aim::Job), "refused: the copies");
    assert_eq!(memory.get(KEY), before);
}

#[test]
fn labels_follow_the_chart_and_those_of_others_stay() {
    let labelled = |labels| {
        let mut recipe = chart(Some("given"));
        recipe.secrets[0].shell.as_mut().unwrap()["metadata"]["labels"] = labels;
        recipe
    };
    let mut memory = Memory::with(&labelled(json!({ "old": "1", "changed": "1" })));
    memory.secret(KEY)["metadata"]["labels"]["theirs"] = "1".into();
    memory.follow(&labelled(json!({ "new": "1", "changed": "2" })), &Aim::Job);
    assert_eq!(
        memory.secret(KEY)["metadata"]["labels"],
        json!({ "theirs": "1", "new": "1", "changed": "2" })
    );
}

#[test]
fn rotating_and_restoring_reach_every_key_that_holds_the_value() {
    let keys =
        [(KEY, "{a}"), ("other/copy/password", "{a}"), ("app/app.ini", "password = {a}\nsalt = {lower b}\n")];
    let mut memory = Memory::with(&recipe(&keys));
    let all = |memory: &Memory| keys.map(|(label, _)| memory.get(label));
    let before = all(&memory);
    memory.rotate(KEY);
    let new = memory.get(KEY);
    assert_ne!(new, before[0]);
    assert_eq!(all(&memory), before.clone().map(|text| text.replace(&before[0], &new)));
    memory.follow(&recipe(&keys), &command());
    memory.rotate(KEY);
    memory.restore(KEY, 2);
    assert_eq!(all(&memory), before);

    let given = |password: &str| recipe(&[(KEY, password), ("db/url", &format!("db://app:{password}@db"))]);
    let mut memory = Memory::with(&given("first-password"));
    memory.follow(&given("second-password"), &Aim::Job);
    memory.restore(KEY, 1);
    assert_eq!(memory.get("db/url"), "db://app:first-password@db");
}

#[test]
fn without_the_chart_only_marked_secrets_change() {
    let mut memory = Memory::with(&recipe(&[(KEY, "{a}"), ("other/copy/password", "{a}")]));
    memory.secret("other/copy/password")["metadata"]["annotations"]["trueup/release"] = "other/theirs".into();
    let before = memory.get(KEY);
    let said = memory.run(&memory.stored_recipe(), &Aim::Rotate(memory.rotation(KEY)));
    assert_has(
        &said,
        "refused: copy/password needs a new value, but the Secret does not carry this release's mark",
    );
    assert_eq!([memory.get(KEY), memory.get("other/copy/password")], [before.clone(), before]);
}

#[test]
fn a_change_rolls_the_tied_workloads_even_after_a_kill() {
    let workload =
        |name: &str| ObjectName { kind: "Deployment".into(), namespace: "apps".into(), name: name.into() };
    let chart = |password| {
        let mut recipe = chart(Some(password));
        (recipe.secrets[0].tied, recipe.secrets[0].readers) =
            ([workload("tied")].into(), [workload("reader")].into());
        recipe
    };
    let mut start = Memory::default();
    for name in ["tied", "reader"] {
        let pod = json!({ "containers": [{ "envFrom": [{ "secretRef": { "name": "db" } }] }] });
        start.0.workloads.insert(workload(name), Some(json!({ "spec": { "template": { "spec": pod } } })));
    }
    let rolled = |memory: &Memory| {
        ["tied", "reader"].map(|name| {
            memory.0.workloads[&workload(name)].as_ref().unwrap()["spec"]["template"]
                .get("metadata")
                .is_some()
        })
    };
    start.follow(&chart("given"), &Aim::Job);
    start.delete(KEY);
    start.follow(&chart("given"), &Aim::Job);
    assert_eq!(rolled(&start), [false, false]);
    let plan = start.plan(&chart("other"), &Aim::Job);
    assert_has(&plan.remarks.concat(), "restart Deployment/reader");
    for count in 0..=plan.writes.len() {
        let mut memory = start.clone();
        memory.write(&plan, count);
        memory.follow(&chart("other"), &Aim::Job);
        assert_eq!(rolled(&memory), [true, false]);
        memory.restore(KEY, 1);
        assert_eq!(rolled(&memory), [true, true]);
    }
}

#[test]
fn a_value_from_another_secret_is_awaited_and_followed() {
    let reading = recipe(&[(KEY, "{read pw}"), ("db/url", "db://{a}:{read pw}@db")]);
    let mut memory = Memory::default();
    assert_eq!(memory.plan(&reading, &Aim::Job).awaited, ["the key pw of Secret/source in apps"]);
    memory.set("source/pw", "first");
    memory.follow(&reading, &Aim::Job);
    let url = memory.get("db/url");
    memory.set("source/pw", "second");
    memory.follow(&reading, &command());
    assert_eq!(
        [memory.get(KEY), memory.get("db/url")],
        ["second".to_owned(), url.replace("first", "second")]
    );

    assert_has(
        &memory.run(&recipe(&[("other/db/password", "{read pw}")]), &Aim::Job),
        "may not be copied into",
    );
    memory.secret("source/pw")["type"] = "kubernetes.io/service-account-token".into();
    assert_has(&memory.run(&reading, &Aim::Job), "refused: Secret/source is a service account's token");
}

#[test]
fn two_sources_of_one_name_keep_their_ledgers_apart() {
    let of = |source: &str, label| Recipe { source: source.to_owned(), ..recipe(&[(label, "{a}")]) };
    let mut memory = Memory::with(&of("db#1", KEY));
    memory.follow(&of("cache#2", "cache/password"), &Aim::Job);
    memory.follow(&of("db", KEY), &command());
    let secrets = Vec::from_iter(
        memory.state("apps").ledgers.iter().map(|ledger| Vec::from_iter(ledger.shells.keys().cloned())),
    );
    assert_eq!(secrets, [["apps/db"], ["apps/cache"]]);
}

/// Runs that stop after any write, with right and wrong values, between deletions and edits by hand.
#[test]
fn no_sequence_of_runs_loses_a_value_or_tells_one() {
    const LABELS: [&str; 3] = [KEY, "other/client/url", "db/token"];
    let chart = |number: usize| {
        let password = ["{a}", "{a}", "first-given", "second-given", "changeme"][number % 5];
        let url = format!("db://app:{password}@host-{}", number % 2);
        let keys =
            [(LABELS[0], password), (LABELS[1], &url), (LABELS[2], ["given-token", "", "{b}"][number % 3])];
        recipe(&keys[..if number.is_multiple_of(7) { 2 } else { 3 }])
    };
    let actions = prop::collection::vec((0..9usize, 0..210usize, 0..12usize), 1..14);
    let outcome = runner(150).run(&actions, |actions| {
        let (mut memory, mut seen) = (Memory::with(&chart(1)), BTreeMap::<&str, Vec<String>>::new());
        for (action, number, writes) in actions {
            for label in LABELS.into_iter().filter(|label| !memory.get(label).is_empty()) {
                let values = seen.entry(label).or_default();
                values.retain(|value| *value != memory.get(label));
                values.push(memory.get(label));
            }
            let (recipe, aim) = match action {
                0..3 => (chart(number), Aim::Job),
                3 | 4 => (chart(number), command()),
                5 => (chart(number), yes()),
                6 => (memory.stored_recipe(), Aim::Rotate(memory.rotation(KEY))),
                _ => {
                    memory.delete(LABELS[number % 2]);
                    continue;
                }
            };
            let plan = memory.plan(&recipe, &aim);
            memory.write(&plan, writes);
            let descriptions = plan.writes.iter().map(|write| write.description.clone());
            let notices = plan.notices.iter().map(|notice| notice.text.clone());
            let said: String = descriptions.chain(notices).chain(plan.problems).chain(plan.remarks).collect();
            for (label, values) in &seen {
                let kept = [memory.earlier(label), vec![memory.get(label)]].concat();
                for value in values {
                    assert_lacks(&said, value);
                    prop_assert!(kept.contains(value) || kept.len() > DEPTH, "{label} lost {value}");
                }
            }
        }
        memory.follow(&chart(1), &Aim::Job);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_default_password_that_stays_live_is_named_until_it_is_rotated() {
    let mut memory = Memory::with(&chart(Some("changeme")));
    assert_has(&memory.follow(&chart(Some("{a}")), &Aim::Job), "still holds the chart's default");
    memory.rotate(KEY);
    assert_eq!((memory.follow(&chart(Some("{a}")), &Aim::Job).as_str(), memory.get(KEY).len()), ("", 16));
}

#[test]
fn a_value_of_a_hundred_calls_leaves_a_state_that_can_be_read() {
    let mut deep = chart(Some("x{a}"));
    let key = deep.secrets[0].keys.get_mut("password").unwrap();
    key.value = (0..100).fold(key.value.clone(), |inner, _| Expr::call("sha256sum", inner));
    assert_eq!(Memory::with(&deep).get(KEY).len(), 64);
}

#[test]
fn a_wrong_value_that_never_arrived_is_not_written_by_a_later_run() {
    for wrong in [Some("wrong"), None] {
        let mut memory = Memory::with(&chart(Some("{a}")));
        let before = memory.get(KEY);
        memory.write(&memory.plan(&chart(wrong), &Aim::Job), 1);
        memory.follow(&chart(Some("{a}")), &Aim::Job);
        assert_eq!(memory.get(KEY), before);
    }
}
