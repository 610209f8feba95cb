//! Cuts a text into what all runs share and the pieces whose making is known.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use super::Runs;
use crate::gotemplate::Str;
use crate::secrets::recipe::Expr;

/// How a value is made, and how many runs it takes to be sure of that.
#[derive(Clone)]
pub struct Explained {
    pub expr: Expr,
    pub needs: Runs,
}

/// A known value as it shows in the text of each run.
struct Piece {
    texts: Vec<Str>,
    /// How many bytes all of them start with alike.
    shared: usize,
    /// Of all the texts together.
    length: usize,
    made: Explained,
}

/// By a hash of the bytes that each run has from the first place where any of them differ.
#[derive(Default)]
pub struct Pieces(foldhash::HashMap<u64, Vec<Piece>>);

/// How many of those bytes a piece is found by. The wider is for all that are long enough, so that few share a key.
const WIDTHS: [usize; 2] = [1, 6];

fn key<T: std::ops::Deref<Target = [u8]>>(texts: &[T], shared: usize, width: usize) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write_usize(width);
    for text in texts {
        let bytes = text.iter().skip(shared).take(width);
        hasher.write_u64(bytes.enumerate().fold(0, |word, (at, byte)| word | u64::from(*byte) << (8 * at)));
    }
    hasher.finish()
}

impl From<Expr> for Explained {
    fn from(expr: Expr) -> Self {
        Self { expr, needs: Runs::Pair }
    }
}

impl Explained {
    pub fn from_parts(
        parts: impl IntoIterator<Item = Explained>,
        whole: impl FnOnce(Vec<Expr>) -> Expr,
    ) -> Self {
        let (exprs, needs): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.expr, part.needs)).unzip();
        Self { expr: whole(exprs), needs: needs.into_iter().max().unwrap_or_default() }
    }

    pub fn call(function: &str, arguments: impl IntoIterator<Item = Explained>) -> Self {
        Self::from_parts(arguments, |arguments| Expr::Call(function.into(), arguments.into()))
    }
}

/// How many bytes the texts start with alike, or `None` if they are the same.
fn shared_prefix<T: std::ops::Deref<Target = [u8]>>(texts: &[T]) -> Option<usize> {
    let (first, mut shared) = (&*texts[0], None);
    for other in &texts[1..] {
        let within = shared.unwrap_or(first.len());
        let alike = first[..within].iter().zip(other.iter()).take_while(|(a, b)| a == b).count();
        if alike < within || (shared.is_none() && other.len() > first.len()) {
            shared = Some(alike);
        }
    }
    shared
}

impl Pieces {
    pub fn add(&mut self, texts: Vec<Str>, made: Explained) {
        let Some(shared) = shared_prefix(&texts) else { return };
        let [narrow, wide] = WIDTHS;
        let width = if texts.iter().all(|text| text.len() >= shared + wide) { wide } else { narrow };
        let length = texts.iter().map(|text| text.len()).sum();
        self.0.entry(key(&texts, shared, width)).or_default().push(Piece { texts, shared, length, made });
    }

    /// The longest piece that covers the first difference, at `shared`. Of equals the last is taken, which has been
    /// through the most calls.
    fn longest_at(&self, texts: &[&[u8]], shared: usize) -> Option<&Piece> {
        let fits = |piece: &Piece| {
            let Some(start) = shared.checked_sub(piece.shared) else { return false };
            texts.iter().zip(&piece.texts).all(|(text, own)| text[start..].starts_with(own))
        };
        let mut longest: Option<&Piece> = None;
        for piece in WIDTHS.iter().filter_map(|width| self.0.get(&key(texts, shared, *width))).flatten().rev()
        {
            if longest.is_none_or(|longest| piece.length > longest.length) && fits(piece) {
                longest = Some(piece);
            }
        }
        longest
    }

    /// `texts` has one text for each run.
    pub fn cut(&self, mut texts: Vec<&[u8]>) -> Explained {
        let mut parts = Vec::new();
        while let Some(shared) = shared_prefix(&texts) {
            let Some(piece) = self.longest_at(&texts, shared) else { return Expr::Unknown.into() };
            let start = shared - piece.shared;
            if start > 0 {
                parts.push(Expr::literal(&texts[0][..start]).into());
            }
            parts.push(piece.made.clone());
            for (text, own) in texts.iter_mut().zip(&piece.texts) {
                *text = &text[start + own.len()..];
            }
        }
        if !texts[0].is_empty() || parts.is_empty() {
            parts.push(Expr::literal(texts[0]).into());
        }
        if parts.len() == 1 {
            return parts.remove(0);
        }
        Explained::from_parts(parts, |parts| Expr::Join(parts.into()))
    }
}
