//! How a value is made from the outputs of generators.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Generator;

/// One call of a generator, such as `randAlphaNum 16`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub generator: Generator,
    pub arguments: Vec<Expr>,
}

/// A value in terms of the steps' outputs. Clones share their parts, as each value in a loop holds the one before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Expr {
    Text(String),
    /// Bytes that are not text.
    Base64(String),
    Int(i64),
    Float(f64),
    Bool(bool),
    List(Arc<[Expr]>),
    Join(Arc<[Expr]>),
    /// The output of the step with this index.
    Output(usize, Part),
    /// A template function that gives the same result on each run.
    Call(Arc<str>, Arc<[Expr]>),
    /// It varies in a way that could not be followed.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Whole,
    Certificate,
    Key,
}

/// What a walk over an expression does with the arguments of a hash function.
#[derive(Clone, Copy, PartialEq)]
enum Hashes {
    Enter,
    Skip,
}

impl Step {
    /// Whether it can be written down without any secret: lengths, names, and other such steps.
    pub fn is_public(&self, steps: &[Step]) -> bool {
        let Some(public_count) = self.generator.public_arguments() else { return false };
        let (public, others) = self.arguments.split_at(public_count.min(self.arguments.len()));
        public.iter().all(Expr::is_known) && others.iter().all(|argument| argument.is_plain_output(steps))
    }
}

impl Expr {
    pub fn literal(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(
            |_| Expr::Base64(data_encoding::BASE64.encode(bytes)),
            |text| Expr::Text(text.to_owned()),
        )
    }

    pub fn call(function: &str, argument: Expr) -> Self {
        Expr::Call(function.into(), [argument].into())
    }

    pub fn parts(&self) -> &[Expr] {
        match self {
            Expr::List(parts) | Expr::Join(parts) | Expr::Call(_, parts) => parts,
            _ => &[],
        }
    }

    pub fn visit_steps(&mut self, visit: &mut impl FnMut(&mut usize)) {
        match self {
            Expr::Output(step, _) => visit(step),
            Expr::List(parts) | Expr::Join(parts) | Expr::Call(_, parts) => {
                Arc::make_mut(parts).iter_mut().for_each(|part| part.visit_steps(visit))
            }
            _ => {}
        }
    }

    /// Whether it joins a varying value with other text.
    pub fn is_composite(&self) -> bool {
        self.as_output().is_none()
            && (matches!(self, Expr::Join(_)) || self.parts().iter().any(Expr::is_composite))
    }

    pub fn is_known(&self) -> bool {
        *self != Expr::Unknown && self.parts().iter().all(Expr::is_known)
    }

    pub fn is_hash(&self) -> bool {
        matches!(self, Expr::Call(function, _) if function.ends_with("sum"))
    }

    /// The output that this is, apart from base64 and white space around it.
    pub fn as_output(&self) -> Option<(usize, Part)> {
        match self {
            Expr::Output(step, part) => Some((*step, *part)),
            Expr::Call(function, arguments) if matches!(&**function, "b64enc" | "b64dec" | "trim") => {
                arguments.first()?.as_output()
            }
            Expr::Join(parts) => match &parts[..] {
                [only, Expr::Text(end)] if end.trim().is_empty() => only.as_output(),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn is_plain_output(&self, steps: &[Step]) -> bool {
        self.as_output().is_some_and(|(step, _)| steps[step].is_public(steps))
    }

    /// Whether it depends on the time. Sprig's date functions take anything that is no time for the clock.
    pub fn follows_clock(&self, steps: &[Step]) -> bool {
        match self {
            Expr::Output(step, _) => steps[*step].generator == Generator::Now,
            Expr::Call(function, _)
                if matches!(&**function, "date" | "dateInZone" | "htmlDate" | "htmlDateInZone" | "ago") =>
            {
                true
            }
            _ => self.parts().iter().any(|part| part.follows_clock(steps)),
        }
    }

    /// The varying parts of a text that it has made: where each stands, and how it is made.
    pub fn spans(&self, text: &str) -> Option<Vec<(Range<usize>, Expr)>> {
        let Expr::Join(parts) = self else { return Some(vec![(0..text.len(), self.clone())]) };
        let (mut spans, mut start) = (Vec::new(), 0);
        let mut runs = parts.chunk_by(|a, b| a.as_text().is_none() && b.as_text().is_none()).peekable();
        while let Some(run) = runs.next() {
            let rest = text.get(start..)?;
            if let Some(literal) = run[0].as_text() {
                start += rest.starts_with(literal).then_some(literal.len())?;
                continue;
            }
            let length = match runs.peek().and_then(|next| next[0].as_text()) {
                Some(next) if runs.clone().nth(1).is_none() => rest.strip_suffix(next)?.len(),
                Some(next) => rest.match_indices(next).find(|(at, _)| *at > 0)?.0,
                None => rest.len(),
            };
            spans.push((start..start + length, Expr::joined(run.to_vec())));
            start += length;
        }
        Some(spans)
    }

    pub fn joined(mut parts: Vec<Expr>) -> Self {
        if parts.len() == 1 { parts.remove(0) } else { Expr::Join(parts.into()) }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Expr::Text(text) = self { Some(text) } else { None }
    }

    /// Each text that is written out in it or in the steps that it uses.
    pub fn literals<'a>(&'a self, steps: &'a [Step]) -> Vec<&'a str> {
        let mut open: Vec<&Expr> =
            self.steps(steps).into_iter().flat_map(|step| &steps[step].arguments).collect();
        open.push(self);
        let mut found = Vec::new();
        while let Some(expr) = open.pop() {
            found.extend(expr.as_text());
            open.extend(expr.parts());
        }
        found
    }

    /// The steps whose outputs it uses itself, and not through another step, in the order of the text.
    pub fn direct_steps(&self) -> Vec<usize> {
        match self {
            Expr::Output(step, _) => vec![*step],
            _ => self.parts().iter().flat_map(Expr::direct_steps).collect(),
        }
    }

    /// Whether it uses this part of a step's output itself.
    pub fn shows(&self, output: &Expr) -> bool {
        self == output || self.parts().iter().any(|part| part.shows(output))
    }

    /// The steps that it uses, directly or through other steps.
    pub fn steps(&self, steps: &[Step]) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        self.collect(steps, Hashes::Enter, &mut found);
        found
    }

    /// The steps that it uses other than through a hash, or `None` where that cannot be told.
    pub fn steps_shown(&self, steps: &[Step]) -> Option<BTreeSet<usize>> {
        let mut found = BTreeSet::new();
        self.collect(steps, Hashes::Skip, &mut found).then_some(found)
    }

    /// Adds the steps that it uses to `found`. Returns whether all that it looked at is known.
    fn collect(&self, steps: &[Step], hashes: Hashes, found: &mut BTreeSet<usize>) -> bool {
        let inner = match self {
            Expr::Unknown => return false,
            Expr::Output(step, _) if found.insert(*step) => &steps[*step].arguments[..],
            _ if self.is_hash() && hashes == Hashes::Skip => &[],
            _ => self.parts(),
        };
        let mut is_known = true;
        for part in inner {
            is_known &= part.collect(steps, hashes, found);
        }
        is_known
    }

    pub fn size(&self) -> usize {
        let own = if let Expr::Text(text) | Expr::Base64(text) = self { text.len() } else { 0 };
        own + 32 + self.parts().iter().map(Expr::size).sum::<usize>()
    }
}
