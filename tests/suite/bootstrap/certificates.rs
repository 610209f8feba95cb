//! Whose a certificate is, and how one CA follows another.

use serde_json::json;
use trueup::cluster::bootstrap::{Aim, Rotation};
use trueup::pki::{self, Pair};
use trueup::secrets::recipe::{Bundle, Call, Caller, CallerKind, ObjectName, Recipe};

use super::memory::*;
use crate::cluster::server::decoded;
use crate::support::assert_has;

const KEYS: [&str; 3] = ["tls/tls.crt", "tls/tls.key", "tls/ca.crt"];

fn chart(host: &str) -> Recipe {
    recipe(&[(KEYS[0], &format!("{{crt {host}}}")), (KEYS[1], &format!("{{key {host}}}")), (KEYS[2], "{ca}")])
}

fn all(memory: &Memory) -> [String; 3] {
    KEYS.map(|label| memory.get(label))
}

fn issue(request: pki::CertificateRequest, signer: Option<&Pair>) -> Pair {
    pki::issue(&request, Some(&pki::new_key("ecdsa").unwrap()), signer).unwrap()
}

/// A live certificate for `name`, as a CA of the chart's name signed it.
fn installed(common_name: &str, name: &str, days: i64) -> Memory {
    let authority = issue(
        pki::CertificateRequest {
            common_name: "app-ca".into(),
            days: 365,
            is_authority: true,
            ..Default::default()
        },
        None,
    );
    let request = pki::CertificateRequest {
        common_name: common_name.into(),
        names: vec![name.into()],
        days,
        ..Default::default()
    };
    let (leaf, mut memory) = (issue(request, Some(&authority)), Memory::default());
    memory.set(KEYS[0], &leaf.certificate);
    memory.set(KEYS[1], &leaf.key);
    memory
}

#[test]
fn only_a_certificate_that_the_chart_could_have_made_is_replaced_unasked() {
    for (common_name, days) in [("app.example.com", 365), ("app", 90), ("app", 0)] {
        let mut memory = installed(common_name, "app.example.com", days);
        let before = all(&memory);
        for aim in [Aim::Job, yes()] {
            assert_has(
                &memory.follow(&chart("other.example.com"), &aim),
                "kept the certificate in tls/tls.crt",
            );
            assert_eq!(all(&memory), before);
        }
        memory.run(&chart("other.example.com"), &overwrite(KEYS[0]));
        assert!(all(&memory).iter().zip(&before).all(|(now, before)| now != before));
        assert_eq!(memory.earlier(KEYS[1]), before[1..2]);
    }
    let mut memory = installed("app", "app.example.com", 365);
    memory.follow(&chart("other.example.com"), &Aim::Job);
    assert_eq!(pki::certificates(memory.get(KEYS[0]).as_bytes())[0].names, ["other.example.com"]);
}

#[test]
fn a_given_certificate_stays_when_the_values_lose_it() {
    let own = all(&installed("app", "app.example.com", 365));
    let mut memory = Memory::with(&recipe(&[(KEYS[0], &own[0]), (KEYS[1], &own[1])]));
    memory.follow(&chart("other.example.com"), &Aim::Job);
    assert_eq!(all(&memory), own);
}

#[test]
fn names_are_matched_as_tls_matches_them() {
    let certificate =
        pki::certificates(installed("app", "*.Example.com", 365).get(KEYS[0]).as_bytes()).remove(0);
    let covers = |name: &str| {
        certificate.covers(&pki::CertificateRequest { names: vec![name.into()], ..Default::default() })
    };
    assert_eq!(
        ["app.example.com", "*.example.com", "example.com", "a.b.example.com"].map(covers),
        [true, true, false, false]
    );
}

#[test]
fn a_new_ca_is_trusted_beside_the_old_until_the_pods_have_rolled() {
    let mut recipe = chart("app.apps.svc");
    let workload = ObjectName { kind: "Deployment".into(), namespace: "apps".into(), name: "app".into() };
    let (bundle, body) = (
        Bundle::Made(recipe.secrets[0].keys["ca.crt"].value.clone()),
        json!({ "name": "a", "clientConfig": {} }),
    );
    let calls = vec![Call { name: "a".into(), service: None, bundle, body: Some(body) }];
    recipe.callers.push(Caller {
        kind: CallerKind::ValidatingWebhookConfiguration,
        name: "app".into(),
        calls,
    });
    recipe.secrets[0].tied.insert(workload.clone());
    let mut memory = Memory::with(&recipe);
    let pod = json!({ "spec": { "volumes": [{ "secret": { "secretName": "tls" } }] } });
    let rolling = json!({ "spec": { "replicas": 1, "template": pod }, "status": { "replicas": 2, "updatedReplicas": 1 } });
    memory.0.workloads.insert(workload.clone(), Some(rolling));
    let trusted = |memory: &Memory| {
        decoded(
            &memory.0.callers["ValidatingWebhookConfiguration/app"]["webhooks"][0]["clientConfig"]["caBundle"],
        )
    };

    let first = all(&memory);
    memory.rotate(KEYS[1]);
    let second = all(&memory);
    assert!(second[0] != first[0] && second[1] != first[1] && second[2] == first[2]);
    memory.follow(
        &memory.stored_recipe(),
        &Aim::Rotate(Rotation { includes_authority: true, ..memory.rotation(KEYS[0]) }),
    );
    let third = all(&memory);
    memory.follow(&memory.stored_recipe().certificates_only(), &Aim::Renew);
    assert_eq!(trusted(&memory), [&*first[2], &third[2]].concat());

    memory.0.workloads.get_mut(&workload).unwrap().as_mut().unwrap()["status"]["replicas"] = 1.into();
    let mut retired = memory.clone();
    retired.follow(&retired.stored_recipe().certificates_only(), &Aim::Renew);
    assert_eq!(trusted(&retired), third[2]);
    retired.run(&retired.stored_recipe(), &retired.restoring(KEYS[0], 2));
    assert_eq!((all(&retired), trusted(&retired)), (first.clone(), [&*third[2], &first[2]].concat()));
    retired.run(&recipe, &Aim::Job);
    assert_eq!(all(&retired), first);
}
