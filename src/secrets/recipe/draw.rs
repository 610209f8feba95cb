//! Tells which call of a generator in a changed chart is which call in the old one.
//!
//! A draw goes by the text around it, never by its number: two lines that trade places keep their values.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Expr, Generator, Step};
use crate::encoding::{decode_base64, hex};

/// Stands for a draw in the text around it.
const MARK: char = '\0';
/// How many lines on each side must stay as they are, where nothing but their order tells draws apart.
const NEIGHBOURS: usize = 3;

/// A call of a generator that went into a key's value.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Draw {
    pub generator: Generator,
    pub places: Vec<Surroundings>,
    /// What is known of its output, as expressions over step 0 and their values in base64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<(Expr, String)>,
}

/// Where a draw stands in a key. Each field is a digest of some of the text around it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    /// The word before it, which is the setting's name.
    name: String,
    /// Its line up to it.
    lead: String,
    line: String,
    /// The section and the parents of its line.
    headings: String,
    neighbours: String,
}

/// How the draws of an old value go with the steps of a new expression.
#[derive(Default)]
pub struct Pairing {
    /// The index of each old draw, and its step.
    pub pairs: Vec<(usize, usize)>,
    /// The old draws that have no step now.
    pub lost: Vec<usize>,
    /// The steps that have no old draw.
    pub fresh: BTreeSet<usize>,
    /// Whether a fresh step might be a lost draw under another name.
    pub is_ambiguous: bool,
}

/// Generators of one family can take each other's place, and the value stays.
fn family(generator: Generator) -> &'static str {
    match generator {
        _ if generator.makes_authority() => "authority",
        _ if generator.makes_certificate() => "certificate",
        _ if generator.is_random() && generator != Generator::PrivateKey => "text",
        _ => generator.name(),
    }
}

fn digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..6])
}

/// An expression's text, with one mark for each run of draws that nothing separates.
#[derive(Default)]
struct Outline {
    text: String,
    runs: Vec<Vec<usize>>,
    seen: BTreeSet<usize>,
}

impl Outline {
    fn add(&mut self, expr: &Expr, steps: &[Step]) {
        match expr {
            Expr::Text(text) => self.text.extend(text.chars().filter(|character| *character != MARK)),
            Expr::Output(step, _) => self.add_draw(*step, steps),
            Expr::Join(parts) => parts.iter().for_each(|part| self.add(part, steps)),
            _ => {
                let varying = expr.parts().iter().filter(|part| !part.direct_steps().is_empty()).count();
                for part in expr.parts() {
                    match part {
                        // The arguments around a single draw say what is done to it, not what it is for.
                        Expr::Text(_) if varying < 2 => {}
                        // A format may name its arguments far from where they stand.
                        Expr::Text(text) if text.contains('\n') => self.text += &digest(text),
                        _ => self.add(part, steps),
                    }
                    if varying > 1 {
                        self.text.push(' ');
                    }
                }
            }
        }
    }

    fn add_draw(&mut self, step: usize, steps: &[Step]) {
        if !self.text.ends_with(MARK) {
            self.text.push(MARK);
            self.runs.push(Vec::new());
        }
        if let Some(run) = self.runs.last_mut() {
            run.push(step);
        }
        if self.seen.insert(step) {
            for inner in steps[step].arguments.iter().flat_map(Expr::direct_steps) {
                self.add_draw(inner, steps);
            }
        }
    }
}

/// The last word of a text. In a URL the user's name may change and the password stay, so there it is the scheme and
/// the word before that.
fn setting_name(lead: &str) -> String {
    let before_login = lead.rsplit_once("://").filter(|(_, login)| !login.contains(['/', '@', ' ']));
    let (lead, count) = before_login.map_or((lead, 1), |(before, _)| (before, 2));
    let words = lead.rsplit(|character: char| !character.is_alphanumeric() && !"_-.".contains(character));
    words.filter(|word| word.contains(char::is_alphanumeric)).take(count).collect()
}

fn headings(above: &[&str], line: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut depth, mut found) = (indent(line), String::new());
    for earlier in above.iter().rev().filter(|line| !line.trim().is_empty()) {
        let is_section = earlier.trim_start().starts_with('[') && earlier.trim_end().ends_with(']');
        if is_section || indent(earlier) < depth {
            depth = depth.min(indent(earlier));
            found += earlier.trim();
        }
        if is_section {
            break;
        }
    }
    found
}

/// Each place where an expression uses a step, directly or through another step, in the order of the text.
fn occurrences(expr: &Expr, steps: &[Step]) -> Vec<(usize, Surroundings)> {
    let mut outline = Outline::default();
    outline.add(expr, steps);
    let lines: Vec<&str> = outline.text.split('\n').collect();
    let (mut runs, mut found) = (outline.runs.iter(), Vec::new());
    for (number, line) in lines.iter().enumerate() {
        let is_alone = line.matches(MARK).count() == 1;
        for ((at, _), run) in line.match_indices(MARK).zip(&mut runs) {
            let around = &lines[number.saturating_sub(NEIGHBOURS)..lines.len().min(number + NEIGHBOURS + 1)];
            let word = setting_name(&line[..at]);
            let shared = Surroundings {
                name: String::new(),
                lead: digest(if is_alone && !word.is_empty() { line[..at].trim() } else { line.trim() }),
                line: digest(line.trim()),
                headings: digest(&headings(&lines[..number], line)),
                neighbours: digest(&around.join("\n")),
            };
            let mut families = BTreeMap::<&str, Vec<usize>>::new();
            for step in run {
                families.entry(family(steps[*step].generator)).or_default().push(*step);
            }
            for (family, members) in families {
                for (index, step) in members.iter().enumerate() {
                    let name = digest(&format!("{word} {family} {index}/{}", members.len()));
                    found.push((*step, Surroundings { name, ..shared.clone() }));
                }
            }
        }
    }
    found
}

impl Draw {
    pub fn outputs(&self) -> impl Iterator<Item = (&Expr, Vec<u8>)> {
        self.known.iter().filter_map(|(expr, encoded)| Some((expr, decode_base64(encoded.as_bytes())?)))
    }

    /// The draws of an expression, each with its step, and with nothing known of their outputs yet.
    pub fn all_in(expr: &Expr, steps: &[Step]) -> Vec<(usize, Draw)> {
        let (mut draws, mut positions) = (Vec::<(usize, Draw)>::new(), BTreeMap::new());
        for (step, place) in occurrences(expr, steps) {
            let at = *positions.entry(step).or_insert(draws.len());
            if at == draws.len() {
                draws.push((
                    step,
                    Draw { generator: steps[step].generator, places: Vec::new(), known: Vec::new() },
                ));
            }
            draws[at].1.places.push(place);
        }
        draws
    }
}

/// The places that have one name, each with the index of its draw or step.
type Namesakes<'a> = Vec<(usize, &'a Surroundings)>;

/// What tells namesakes apart, the surest first. A setting in another section is another setting.
const TRAITS: [fn(&Surroundings) -> [&str; 2]; 3] = [
    |place| [&place.headings, ""],
    |place| [&place.headings, &place.line],
    |place| [&place.headings, &place.lead],
];

fn pair_namesakes(old: &Namesakes<'_>, new: &Namesakes<'_>) -> Vec<(usize, usize)> {
    let mut paired = BTreeMap::<usize, usize>::new();
    for of in TRAITS {
        let sole = |places: &Namesakes<'_>, wanted: [&str; 2]| {
            let mut alike = (0..places.len()).filter(|at| of(places[*at].1) == wanted);
            alike.next().filter(|_| alike.next().is_none())
        };
        for (_, place) in old {
            if let (Some(from), Some(to)) = (sole(old, of(place)), sole(new, of(place)))
                && !paired.values().any(|taken| *taken == to)
            {
                paired.entry(from).or_insert(to);
            }
        }
    }
    let old_rest: Vec<usize> = (0..old.len()).filter(|at| !paired.contains_key(at)).collect();
    let new_rest: Vec<usize> = (0..new.len()).filter(|at| !paired.values().any(|to| to == at)).collect();
    if old_rest.iter().map(|at| old[*at].1).eq(new_rest.iter().map(|at| new[*at].1)) {
        paired.extend(old_rest.into_iter().zip(new_rest));
    }
    paired.into_iter().map(|(from, to)| (old[from].0, new[to].0)).collect()
}

impl Pairing {
    pub fn of(old: &[Draw], expr: &Expr, steps: &[Step]) -> Self {
        let new = Draw::all_in(expr, steps);
        let mut names = BTreeMap::<&str, (Namesakes<'_>, Namesakes<'_>)>::new();
        for (index, draw) in old.iter().enumerate() {
            for place in &draw.places {
                names.entry(&place.name).or_default().0.push((index, place));
            }
        }
        for (step, draw) in &new {
            for place in &draw.places {
                names.entry(&place.name).or_default().1.push((*step, place));
            }
        }
        let pairs: Vec<(usize, usize)> =
            names.values().flat_map(|(old, new)| pair_namesakes(old, new)).collect();
        let (paired_draws, paired_steps): (BTreeSet<usize>, BTreeSet<usize>) = pairs.iter().copied().unzip();
        let lost: Vec<usize> = (0..old.len()).filter(|index| !paired_draws.contains(index)).collect();
        let fresh: BTreeSet<usize> =
            new.iter().map(|(step, _)| *step).filter(|step| !paired_steps.contains(step)).collect();
        let might_be_lost = |step: &usize| {
            let generator = steps[*step].generator;
            generator.is_random()
                && lost.iter().any(|index| family(old[*index].generator) == family(generator))
        };
        Self { is_ambiguous: fresh.iter().any(might_be_lost), pairs, lost, fresh }
    }
}
