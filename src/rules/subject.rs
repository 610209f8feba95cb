//! What the rules look at.

use std::collections::BTreeSet;

use super::{Finding, Policy, RULES, Role, Rule};
use crate::manifest::{Client, Object, Release, SecretKey};
use crate::secrets::delivery::Delivery;

pub struct Subject<'a> {
    pub release: &'a Release,
    pub policy: &'a Policy,
    pub withheld: Vec<Withheld<'a>>,
    /// The generators that Helm runs itself in a HelmRelease, so that what they make stays.
    pub steps_left_to_helm: BTreeSet<usize>,
    /// The version of the release that this one replaces.
    pub previous: Option<&'a Release>,
    /// CRDs that are given beside the release.
    pub definitions: &'a [Object],
}

pub struct Withheld<'a> {
    pub index: usize,
    pub secret: &'a Object,
    pub keys: Vec<SecretKey<'a>>,
    pub delivery: Delivery,
}

impl<'a> Subject<'a> {
    pub fn new(release: &'a Release, policy: &'a Policy) -> Self {
        let mut withheld = Vec::new();
        for (index, secret) in release.secrets().filter(|(_, secret)| !policy.drops(secret)) {
            let keys = release.keys_of(secret);
            let delivery = Delivery::of(secret, &keys, &release.steps, &policy.routes);
            if delivery != Delivery::Printed {
                withheld.push(Withheld { index, secret, keys, delivery });
            }
        }
        Self {
            release,
            policy,
            withheld,
            steps_left_to_helm: BTreeSet::new(),
            previous: None,
            definitions: &[],
        }
    }

    /// The findings that a render acts on.
    pub fn findings(&self) -> Vec<(&'static Rule, Finding)> {
        self.findings_of(|rule| matches!(rule.role, Role::Render(_)))
    }

    pub(super) fn findings_of(&self, is_wanted: impl Fn(&Rule) -> bool) -> Vec<(&'static Rule, Finding)> {
        let rules = RULES.iter().filter(|rule| is_wanted(rule));
        rules.flat_map(|rule| (rule.check)(self).into_iter().map(move |finding| (rule, finding))).collect()
    }

    pub fn withholds(&self, index: usize) -> Option<&Withheld<'a>> {
        self.withheld
            .binary_search_by_key(&index, |withheld| withheld.index)
            .ok()
            .map(|at| &self.withheld[at])
    }

    pub fn prints(&self, index: usize) -> bool {
        self.withholds(index).is_none() && !self.policy.drops(&self.release.objects[index])
    }

    /// The objects that will be printed.
    pub fn printed(&self) -> impl Iterator<Item = (usize, &'a Object)> {
        self.release.each().filter(|(index, _)| self.prints(*index))
    }

    /// Each webhook, conversion and APIService that will be printed.
    pub fn clients(&self) -> impl Iterator<Item = (usize, &'a Object, Client<'a>)> {
        self.printed().flat_map(|(index, object)| {
            object.clients().into_iter().map(move |client| (index, object, client))
        })
    }

    /// The objects that the previous version had too: the index, the old one and the new one.
    pub(super) fn kept(&self) -> impl Iterator<Item = (usize, &'a Object, &'a Object)> {
        self.release
            .each()
            .filter_map(|(index, new)| Some((index, self.previous?.counterpart(new, self.release)?, new)))
    }
}
