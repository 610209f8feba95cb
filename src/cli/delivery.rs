//! How the withheld Secrets of a render reach the cluster, and what to tell the user about it.

use crate::error::Error;
use crate::report::shell_word;
use crate::rules::{Subject, Withheld};
use crate::target::{self, Contents, Jobs, Target};

#[derive(clap::Args)]
#[command(next_help_heading = "Delivery of withheld Secrets")]
pub struct DeliveryArguments {
    /// Add the bootstrap Job and the gate Job, which run this image of trueup
    #[arg(long, value_name = "IMAGE", env = "TRUEUP_JOB_IMAGE")]
    job_image: Option<String>,
    /// Say that you deliver the withheld Secrets yourself
    #[arg(long, value_name = "HOW", value_parser = ["manual"])]
    bootstrap: Option<String>,
}

fn contents(subject: &Subject<'_>) -> Contents {
    let needs_content = subject.withheld.iter().any(|withheld| !Contents::NothingSecret.covers(withheld));
    if subject.policy.render_sensitive && needs_content { Contents::All } else { Contents::NothingSecret }
}

impl DeliveryArguments {
    pub fn image(&self) -> Option<&str> {
        self.job_image.as_deref().filter(|image| !image.is_empty())
    }

    pub fn jobs(&self, subject: &Subject<'_>, target: Target) -> Option<Jobs> {
        let (image, contents) = (self.image()?.to_owned(), contents(subject));
        Some(Jobs {
            image,
            recipe: target::recipe(subject, target, contents),
            is_secret: contents == Contents::All,
        })
    }

    /// The withheld Secrets that no Job will make.
    fn undelivered<'a>(&self, subject: &'a Subject<'_>) -> Vec<&'a Withheld<'a>> {
        let contents = self.image().map(|_| contents(subject));
        subject
            .withheld
            .iter()
            .filter(|withheld| !contents.is_some_and(|contents| contents.covers(withheld)))
            .collect()
    }

    /// `release` is the words that name the release on the command line.
    pub fn refusal(&self, subject: &Subject<'_>, target: Target, release: &[String]) -> Option<Error> {
        let names: Vec<String> =
            self.undelivered(subject).iter().map(|withheld| withheld.secret.to_string()).collect();
        if names.is_empty() || !target.prunes() || self.bootstrap.is_some() {
            return None;
        }
        let error = Error::new(format!(
            "{} would delete {}, which this render withholds",
            target.name(),
            names.join(", ")
        ));
        let is_all_generated =
            subject.withheld.iter().all(|withheld| Contents::NothingSecret.covers(withheld));
        let with_job = match (self.image(), is_all_generated || subject.policy.render_sensitive) {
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
            command("bootstrap", release)
        )))
    }

    /// What the user has to do next.
    pub fn advice(&self, subject: &Subject<'_>, target: Target, release: &[String]) -> Vec<String> {
        let mut lines = Vec::new();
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
        if self.image().is_none() && subject.printed().any(|(_, object)| is_set_later(object)) {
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
