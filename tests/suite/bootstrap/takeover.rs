//! What a release wrote to a cluster opens whole. `tests/formats` holds each version, without private keys.

use data_encoding::BASE64;
use serde_json::Value as Json;
use trueup::cluster::bootstrap::Aim;
use trueup::cluster::state::digest;
use trueup::pki;
use trueup::secrets::recipe::{Expr, Recipe};

use super::memory::*;
use crate::support::assert_has;

const KEYS: [&str; 6] = ["db/password", "db/url", "db/token", "db/app.ini", "tls/tls.crt", "tls/tls.key"];

/// A cluster with these Secrets, and each mark in them replaced.
fn holding(secrets: &str, made: &[(&str, String)]) -> Memory {
    let mut memory = Memory::default();
    for mut secret in serde_json::from_str::<Vec<Json>>(secrets).unwrap() {
        for (key, text) in secret.as_object_mut().unwrap().remove("stringData").unwrap().as_object().unwrap()
        {
            let text = made
                .iter()
                .fold(text.as_str().unwrap().to_owned(), |text, (mark, value)| text.replace(mark, value));
            secret["data"][key] = BASE64.encode(text.as_bytes()).into();
        }
        memory.0.secrets.insert(("apps".into(), secret["metadata"]["name"].as_str().unwrap().into()), secret);
    }
    memory
}

fn stored() -> (Memory, Recipe, pki::Pair) {
    let issue =
        |request, signer| pki::issue(&request, Some(&pki::new_key("ecdsa").unwrap()), signer).unwrap();
    let named =
        |name: &str| pki::CertificateRequest { common_name: name.into(), days: 365, ..Default::default() };
    let authority = issue(pki::CertificateRequest { is_authority: true, ..named("app-ca") }, None);
    let leaf = issue(
        pki::CertificateRequest { names: vec!["app.apps.svc".into()], ..named("app") },
        Some(&authority),
    );
    let made = [
        ("<ca.crt>", authority.certificate.clone()),
        ("<ca.key>", authority.key.clone()),
        ("<digest of tls.crt>", digest(leaf.certificate.as_bytes())),
        ("<digest of tls.key>", digest(leaf.key.as_bytes())),
        ("<tls.crt>", leaf.certificate),
        ("<tls.key>", leaf.key),
    ];
    let memory = holding(include_str!("../../formats/v1/cluster/secrets.json"), &made);
    (
        memory,
        Recipe::parse(include_bytes!("../../formats/v1/cluster/recipe.json")).unwrap(),
        authority.clone(),
    )
}

#[test]
fn the_state_of_version_1_is_taken_over_with_no_value_changed() {
    let (mut memory, mut recipe, authority) = stored();
    let before = KEYS.map(|label| memory.get(label));
    assert_eq!(memory.follow(&recipe, &Aim::Job), "");
    assert_eq!(KEYS.map(|label| memory.get(label)), before);
    let state = memory.state("apps");
    assert!(state.inherited.is_empty() && state.ledgers.len() == 1);

    memory.delete(KEYS[0]);
    memory.delete(KEYS[4]);
    memory.follow(&recipe, &Aim::Job);
    assert_eq!(KEYS.map(|label| memory.get(label)), before);
    recipe.secrets[0].keys.get_mut("token").unwrap().value = Expr::literal(b"new-token");
    memory.follow(&recipe, &command());
    assert_eq!(memory.get("db/token"), "new-token");
    memory.rotate("tls/tls.crt");
    let leaf = pki::certificates(memory.get("tls/tls.crt").as_bytes()).remove(0);
    assert!(leaf.is_signed_by(&pki::certificates(authority.certificate.as_bytes())[0]));
}

#[test]
fn a_chart_that_changes_along_with_the_version_loses_nothing() {
    let (mut memory, ..) = stored();
    let before = KEYS.map(|label| memory.get(label));
    let swapped = "session_key = {b}\nencryption_key = {c}\n";
    let changed =
        |password| recipe(&[(KEYS[0], password), (KEYS[1], "db://app:{a}@new/app"), (KEYS[3], swapped)]);
    assert_has(
        &memory.run(&changed("wrong"), &command()),
        "refused: db/password would lose a generated value",
    );
    assert_has(&memory.follow(&changed("{a}"), &Aim::Job), "kept db/token, which an earlier trueup wrote");
    assert_eq!(memory.get(KEYS[1]), before[1].replace("@db", "@new"));
    assert!(memory.get(KEYS[3]).lines().eq(before[3].lines().rev()));
    assert_eq!([memory.get(KEYS[0]), memory.get(KEYS[2])], [&*before[0], &before[2]]);
}

#[test]
fn the_state_of_version_2_keeps_its_values_and_their_copies() {
    let mut memory = holding(include_str!("../../formats/v2/secrets.json"), &[]);
    assert_eq!(memory.follow(&memory.stored_recipe(), &Aim::Job), "");
    memory.delete("db/password");
    memory.follow(&memory.stored_recipe(), &Aim::Job);
    assert_eq!(memory.get("db/password"), "J2vSkyubg8zr4Qgw");
    memory.restore("db/password", 1);
    assert_eq!(memory.get("db/url"), "db://app:thV1oDmZXkbS8nxf@db/app");
}
