//! Recipes that are made from other recipes.

use std::collections::{BTreeMap, BTreeSet};

use super::{Class, Draw, Expr, ObjectName, Pairing, Part, Recipe, Values};

/// The JSON reader takes 128 levels, and a call has three.
const DEEPEST_STORED: usize = 36;

impl Expr {
    fn depth(&self) -> usize {
        1 + self.parts().iter().map(Expr::depth).max().unwrap_or_default()
    }

    pub fn can_be_stored(&self) -> bool {
        self.depth() <= DEEPEST_STORED
    }

    /// Replaces an expression that is too deep to be read back with one that only tells which steps it uses.
    fn make_storable(&mut self) {
        if !self.can_be_stored() {
            let outputs = self.direct_steps().into_iter().map(|step| Expr::Output(step, Part::Whole));
            *self = Expr::Join([Expr::Unknown].into_iter().chain(outputs).collect());
        }
    }
}

impl Recipe {
    /// Puts `namespace` wherever the render could not know the release's.
    pub fn placed_in(mut self, namespace: &str) -> Self {
        let fill = |open: &mut String| {
            if open.is_empty() {
                *open = namespace.to_owned();
            }
        };
        let filled = |mut reference: ObjectName| {
            fill(&mut reference.namespace);
            reference
        };
        let fill_all =
            |set: &mut BTreeSet<ObjectName>| *set = std::mem::take(set).into_iter().map(filled).collect();
        fill(&mut self.namespace);
        for secret in &mut self.secrets {
            fill(&mut secret.namespace);
            fill_all(&mut secret.tied);
            fill_all(&mut secret.readers);
        }
        self.footprint.witnesses.iter_mut().for_each(|witness| fill(&mut witness.namespace));
        fill_all(&mut self.footprint.claims);
        fill_all(&mut self.footprint.printed);
        self
    }

    /// The form in which the state keeps it. The copies have the given values, so it needs none.
    pub fn without_given_values(mut self) -> Self {
        for key in self.secrets.iter_mut().flat_map(|secret| secret.keys.values_mut()) {
            key.carried = None;
            if key.class == Class::Static {
                key.value = Expr::Unknown;
            }
        }
        self.exprs().for_each(Expr::make_storable);
        self.steps.iter_mut().flat_map(|step| &mut step.arguments).for_each(Expr::make_storable);
        self.version = Self::VERSION;
        self
    }

    /// A Job's recipe only names the Secrets that the command delivers. This takes those from an older recipe.
    pub fn completed_by(mut self, older: &Self) -> Self {
        // A step that both recipes use for the same key is one draw.
        let mut same = BTreeMap::new();
        for (secret, name, key) in older.keys() {
            let Some(newer) = self.key(&secret.id(), name) else { continue };
            let (steps, draws): (Vec<usize>, Vec<Draw>) =
                Draw::all_in(&key.value, &older.steps).into_iter().unzip();
            let pairs = Pairing::of(&draws, &newer.value, &self.steps).pairs;
            same.extend(pairs.into_iter().map(|(draw, step)| (steps[draw], step)));
        }
        let start = self.steps.len();
        let renumber = |expr: &mut Expr| {
            expr.visit_steps(&mut |step| *step = *same.get(step).unwrap_or(&(start + *step)))
        };
        self.steps.extend_from_slice(&older.steps);
        self.steps[start..].iter_mut().flat_map(|step| &mut step.arguments).for_each(renumber);
        for secret in self.secrets.iter_mut().filter(|secret| secret.shell.is_none()) {
            if let Some(known) = older.delivered().find(|known| known.id() == secret.id()) {
                *secret = known.clone();
                secret.keys.values_mut().for_each(|key| renumber(&mut key.value));
            }
        }
        self.drop_unused_steps();
        self
    }

    /// The part that a renewal touches: the Secrets that hold generated certificates, and the caBundles.
    pub fn certificates_only(mut self) -> Self {
        let steps = &self.steps;
        let has_certificate =
            |expr: &Expr| expr.steps(steps).iter().any(|step| steps[*step].generator.makes_certificate());
        self.secrets.retain(|secret| secret.keys.values().any(|key| has_certificate(&key.value)));
        self.callers.retain(|caller| caller.calls.iter().filter_map(|call| call.made()).any(has_certificate));
        self
    }

    /// Takes in what the same chart gives once the cluster answers its `lookup`.
    ///
    /// There a live password or certificate looks like a given one. The generators stay in this recipe, so that it
    /// can still be renewed and rotated.
    pub fn with_lookups(mut self, mut answered: Self) -> Self {
        let start = self.steps.len();
        let renumber = |expr: &mut Expr| expr.visit_steps(&mut |step| *step += start);
        answered.exprs().for_each(renumber);
        answered.steps.iter_mut().flat_map(|step| &mut step.arguments).for_each(renumber);
        self.steps.append(&mut answered.steps);
        for secret in answered.secrets {
            let Some(own) = self.secrets.iter_mut().find(|own| own.id() == secret.id()) else {
                self.secrets.push(secret);
                continue;
            };
            for (name, key) in secret.keys {
                let Some(blind) = own.keys.get_mut(&name) else {
                    own.keys.insert(name, key);
                    continue;
                };
                match (blind.class, key.class) {
                    (Class::Static, Class::Static) if key.value != blind.value => *blind = key,
                    (Class::Generated | Class::Derived | Class::Empty, Class::Static) => {
                        blind.carried = Values::new(&[]).content(&key.value).ok()
                    }
                    _ => {}
                }
            }
        }
        self.drop_unused_steps();
        self
    }
}
