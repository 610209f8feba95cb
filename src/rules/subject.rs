//! What the rules look at.

use super::{Finding, Maker, Policy, RULES, Role, Rule, secret};
use crate::manifest::{Client, Object, Release, SecretKey};
use crate::secrets::recipe::Class;

pub struct Subject<'a> {
    pub release: &'a Release,
    pub policy: &'a Policy,
    pub withheld: Vec<Withheld<'a>>,
    /// The version of the release that this one replaces.
    pub previous: Option<&'a Release>,
    /// CRDs that are given beside the release.
    pub definitions: &'a [Object],
}

pub struct Withheld<'a> {
    pub index: usize,
    pub secret: &'a Object,
    pub keys: Vec<SecretKey<'a>>,
    /// Who makes it, where the settings say that trueup does not.
    pub made_by: Option<Maker>,
    /// A recipe for it holds nothing that must stay out of Git.
    pub has_public_recipe: bool,
}

impl<'a> Subject<'a> {
    pub fn new(release: &'a Release, policy: &'a Policy) -> Self {
        let secrets = release.secrets().map(|(index, secret)| {
            let keys = release.keys_of(secret);
            let is_public = |key: &SecretKey<'_>| {
                matches!(key.class, Class::Empty | Class::Generated) || policy.keeps(secret, key)
            };
            Withheld {
                index,
                secret,
                made_by: policy.maker_of(secret),
                has_public_recipe: keys.iter().all(is_public),
                keys,
            }
        });
        let withheld = secrets.filter(|found| secret::must_withhold(found, policy)).collect();
        Self { release, policy, withheld, previous: None, definitions: &[] }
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

    /// The objects that will be printed.
    pub fn printed(&self) -> impl Iterator<Item = (usize, &'a Object)> {
        self.release
            .each()
            .filter(|(index, object)| self.withholds(*index).is_none() && !self.policy.drops(object))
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
