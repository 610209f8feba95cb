//! Which certificates are renewed, and which CAs are trusted meanwhile.

use super::keys::Keys;
use super::slot::{Footing, Slot};
use crate::cluster::state::{Notice, Succession};
use crate::pki::{self, Certificate, Pair};
use crate::secrets::recipe::{Expr, Part};

impl Keys<'_> {
    fn certificate_steps(&self) -> Vec<usize> {
        (0..self.recipe.steps.len())
            .filter(|step| self.recipe.steps[*step].generator.makes_certificate())
            .collect()
    }

    pub(super) fn has_certificate(&self, slot: &Slot<'_>) -> bool {
        slot.steps.iter().any(|step| self.recipe.steps[*step].generator.makes_certificate())
    }

    /// Finds each CA's key in the state: by its certificate, by one that it signed, or else by its subject.
    pub(super) fn recall_authorities(&mut self) {
        let ledgers =
            self.snapshot.state(&self.recipe.namespace).into_iter().flat_map(|state| &state.ledgers);
        let all: Vec<&Pair> = ledgers.flat_map(|ledger| &ledger.authorities).collect();
        let own = self.snapshot.ledger(self.recipe).map_or(&[][..], |ledger| &ledger.authorities);
        for step in self.certificate_steps() {
            if !self.recipe.steps[step].generator.makes_authority() {
                continue;
            }
            let live = self.values.certificates(step);
            let signed =
                self.certificate_steps().into_iter().filter(|leaf| self.values.signer(*leaf) == Some(step));
            let leaves: Vec<Certificate> = signed.flat_map(|leaf| self.values.certificates(leaf)).collect();
            let subject = self.values.certificate_request(step).map(|request| request.common_name);
            let fits = |pair: &Pair| {
                let Some(stored) = pki::certificates(pair.certificate.as_bytes()).pop() else { return false };
                match (&live[..], &leaves[..]) {
                    ([], []) => {
                        own.contains(pair)
                            && stored.common_name() == subject
                            && !self.values.knows(pair.certificate.as_bytes())
                    }
                    ([], _) => leaves.iter().any(|leaf| leaf.is_signed_by(&stored)),
                    _ => live == [stored],
                }
            };
            if let Some(pair) = all.iter().rfind(|pair| fits(pair)) {
                self.values.learn(&Expr::Output(step, Part::Certificate), pair.certificate.as_bytes());
                self.values.learn(&Expr::Output(step, Part::Key), pair.key.as_bytes());
            }
        }
    }

    /// Someone's own certificate in one Secret has no say over the generated one in another.
    pub(super) fn set_own_certificates_apart(&mut self) {
        for index in 0..self.slots.len() {
            let slot = &self.slots[index];
            let differs = self.values.content(&slot.key.value).is_ok_and(|made| made != slot.held_content());
            if self.has_certificate(slot) && !slot.is_ours() && !slot.is_named && differs {
                self.slots[index].held_steps.clear();
            }
        }
    }

    /// Gives up each certificate that is about to expire or lacks a name, unless it is someone's own.
    pub(super) fn discard_worn(&mut self) {
        for step in self.certificate_steps() {
            let fault = self.fault_of(step);
            let own = self.holders(step).find(|slot| slot.shows(step) && !self.may_remake(slot, step));
            let is_wholly_own = self.holders(step).next().is_some()
                && self.holders(step).all(|slot| !self.may_remake(slot, step));
            match (own, fault) {
                (Some(slot), _) => {
                    let (label, state) =
                        (slot.label(), fault.map(|fault| format!(" and {fault}")).unwrap_or_default());
                    let text = format!(
                        "kept the certificate in {label}, which bootstrap did not make{state}; renew it yourself, or pass --overwrite {label}"
                    );
                    self.notices.push(Notice { needs_person: fault.is_some(), ..slot.notice(text) });
                }
                (None, Some(_)) if !is_wholly_own => self.discard_or_tell(step),
                (None, _) => {}
            }
        }
    }

    /// Why a step's certificate should be replaced, as the end of a sentence about it.
    fn fault_of(&self, step: usize) -> Option<&'static str> {
        const WORN: &str = "which is about to expire";
        let certificates = self.values.certificates(step);
        let first = certificates.first()?;
        if self.recipe.steps[step].generator.makes_authority() {
            return certificates.iter().all(Certificate::is_worn).then_some(WORN);
        }
        if first.is_worn() {
            return Some(WORN);
        }
        if self.values.certificate_request(step).is_some_and(|request| !first.covers(&request)) {
            return Some("which lacks a name that the chart asks for");
        }
        // The CA may have been replaced while the Secret was gone.
        let signers = self.values.certificates(self.values.signer(step)?);
        let is_revived = self.holders(step).all(|slot| slot.footing == Footing::Revived);
        let is_orphan = !signers.is_empty() && !signers.iter().any(|signer| first.is_signed_by(signer));
        (is_revived && is_orphan).then_some("which the release's CA did not sign")
    }

    /// Each step whose certificate is in a caBundle, with that certificate.
    pub(super) fn trusted_certificates(&self) -> Vec<(usize, Certificate)> {
        let mut steps: Vec<usize> =
            self.recipe.calls().filter_map(|(_, call)| call.made()).flat_map(Expr::direct_steps).collect();
        steps.sort_unstable();
        steps.dedup();
        steps.into_iter().filter_map(|step| Some((step, self.values.certificates(step).pop()?))).collect()
    }

    /// Keeps trusting each CA that this round replaces, as pods still serve what it signed.
    pub(super) fn note_successions(&mut self, before: Vec<(usize, Certificate)>) {
        for (step, old) in before {
            let Some(new) = self.values.certificates(step).pop().filter(|new| *new != old) else { continue };
            let (old, new) = (old.to_pem(), new.to_pem());
            self.successions.retain(|succession| succession.old != new);
            for earlier in self.successions.iter_mut().filter(|earlier| earlier.new == old) {
                (earlier.new, earlier.awaits) = (new.clone(), None);
            }
            self.successions.push(Succession { old, new, awaits: None });
        }
    }

    /// The step whose certificate has replaced the old one of a succession.
    pub(super) fn successor(&self, succession: &Succession) -> Option<usize> {
        let new = pki::certificates(succession.new.as_bytes()).pop()?;
        self.trusted_certificates().into_iter().find(|(_, trusted)| *trusted == new).map(|(step, _)| step)
    }

    /// The CA of a caBundle, after those that it replaced.
    pub(super) fn bundle(&self, expr: &Expr) -> Option<Vec<u8>> {
        let (mut bundle, steps) = (Vec::new(), expr.direct_steps());
        for succession in &self.successions {
            if self.successor(succession).is_some_and(|step| steps.contains(&step)) {
                bundle.extend_from_slice(succession.old.as_bytes());
            }
        }
        bundle.extend(self.values.content(expr).ok()?);
        Some(bundle)
    }
}
