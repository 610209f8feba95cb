//! From a release to its safe render: how the withheld Secrets reach the cluster, and what to tell the user.

use super::Failure;
use super::release::ReleaseArguments;
use crate::engine::{self, Arrangement, Contents, Jobs, Placed, Target};
use crate::error::Error;
use crate::manifest::Release;
use crate::report::{self, Summary, shell_word};
use crate::rules::{Policy, Subject, Withheld};
use crate::settings::Options;

pub struct Delivery<'a> {
    pub options: &'a Options,
    /// The words that name the release on the command line.
    pub words: Vec<String>,
    /// Whether the output may hold Secrets' content.
    pub is_sensitive: bool,
}

/// A safe render, and the lines that say what was done.
pub struct Arranged {
    pub placed: Vec<Placed>,
    pub notes: Vec<String>,
}

impl<'a> Delivery<'a> {
    pub fn new(arguments: &ReleaseArguments, options: &'a Options) -> Self {
        Self {
            options,
            words: arguments.words(options),
            is_sensitive: options.render_sensitive == Some(true),
        }
    }

    /// Applies the rules and the target. `inspect` sees the release first. Output that nobody applies can delete nothing.
    pub fn arrange(
        &self,
        release: Release,
        policy: &Policy,
        is_applied: bool,
        inspect: impl FnOnce(&Subject<'_>),
    ) -> Result<Arranged, Failure> {
        if policy.defer_conversion && !policy.prints_recipe {
            return Err(Error::new(
                "--defer-conversion needs --job-image, as it is the gate Job that writes the conversion",
            )
            .into());
        }
        let subject = Subject::new(&release, policy);
        let findings = subject.findings();
        let mut refusals = report::refusals(&release, &findings);
        refusals.extend(self.refusal(&subject).filter(|_| is_applied));
        if !refusals.is_empty() {
            return Err(Failure::Refused(refusals));
        }
        inspect(&subject);
        let (summary, advice) = (Summary::new(&release, &findings), self.advice(&subject));
        let placed = Arrangement::new(&subject, &findings, self.options.target(), self.jobs(&subject))?
            .apply(release, &findings)?;
        let moved: foldhash::HashSet<usize> =
            placed.iter().filter(|placed| placed.moved).filter_map(|placed| placed.index).collect();
        Ok(Arranged { notes: [summary.lines(|index| moved.contains(&index)), advice].concat(), placed })
    }

    fn contents(&self, subject: &Subject<'_>) -> Contents {
        let needs_content =
            subject.withheld.iter().any(|withheld| withheld.made_by.is_none() && !withheld.has_public_recipe);
        if self.is_sensitive && needs_content { Contents::All } else { Contents::NothingSecret }
    }

    pub fn jobs(&self, subject: &Subject<'_>) -> Option<Jobs> {
        let (image, contents) = (self.options.job_image()?.to_owned(), self.contents(subject));
        Some(Jobs {
            image,
            recipe: engine::recipe(subject, self.options.target(), contents),
            is_secret: contents == Contents::All,
        })
    }

    /// The withheld Secrets that no Job will make, or for those of another maker, protect.
    fn undelivered<'s>(&self, subject: &'s Subject<'_>) -> Vec<&'s Withheld<'s>> {
        let contents = self.options.job_image().map(|_| self.contents(subject));
        let is_seen_to = |withheld: &Withheld<'_>| {
            contents.is_some_and(|contents| contents.covers(withheld) || withheld.made_by.is_some())
        };
        subject.withheld.iter().filter(|withheld| !is_seen_to(withheld)).collect()
    }

    pub fn refusal(&self, subject: &Subject<'_>) -> Option<Error> {
        let (target, unsettled) = (
            self.options.target(),
            self.undelivered(subject).into_iter().filter(|withheld| withheld.made_by.is_none()),
        );
        let unsettled: Vec<_> = unsettled.collect();
        if unsettled.is_empty() || !target.prunes() || self.options.bootstrap.is_some() {
            return None;
        }
        let names: Vec<String> = unsettled.iter().map(|withheld| withheld.secret.to_string()).collect();
        let error = Error::new(format!(
            "{} would delete {}, which this render withholds",
            target.name(),
            names.join(", ")
        ));
        let with_job = match (
            self.options.job_image(),
            self.is_sensitive || unsettled.iter().all(|withheld| withheld.has_public_recipe),
        ) {
            (None, true) => "to have a Job deliver it, add: --job-image IMAGE",
            (None, false) => {
                "if this output never goes to Git, a Job can deliver it; add: --job-image IMAGE --render-sensitive"
            }
            (Some(_), _) => {
                "the Job's recipe holds no Secret content; if this output never goes to Git, add: --render-sensitive"
            }
        };
        Some(error.note(with_job).note(format!(
            "to deliver it yourself, run: {}\nand then add: --bootstrap manual",
            command("bootstrap", &self.words)
        )))
    }

    /// What the user has to do next.
    pub fn advice(&self, subject: &Subject<'_>) -> Vec<String> {
        let (target, release, mut lines) = (self.options.target(), &self.words, Vec::new());
        if !self.undelivered(subject).is_empty() {
            lines.push(format!("before you apply this, run: {}", command("bootstrap", release)));
            lines.push("if something else delivers the Secrets, add --protect-only to that, so that the live ones are not pruned".to_owned());
        }
        let is_set_later = |object: &crate::manifest::Object| {
            let is_generated = |client| {
                object.expr_at(&crate::manifest::Client::bundle_pointer(client)).is_some()
                    && subject.policy.live_bundle(object, client).is_none()
            };
            (target == Target::Helm || !object.is_webhook_configuration())
                && object.clients().iter().any(is_generated)
        };
        if self.options.job_image().is_none() && subject.printed().any(|(_, object)| is_set_later(object)) {
            lines.push(format!(
                "after you apply this, set the remaining caBundles with: {}",
                command("gate", release)
            ));
        }
        lines
    }
}

fn command(verb: &str, release: &[String]) -> String {
    let words =
        release.iter().map(|word| if word.starts_with('<') { word.clone() } else { shell_word(word) });
    format!("trueup {verb} {}", words.collect::<Vec<_>>().join(" "))
}
