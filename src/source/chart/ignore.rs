//! `.helmignore`.

use crate::error::{Error, Result};

#[derive(Default)]
pub struct Ignore(Vec<Pattern>);

struct Pattern {
    glob: Vec<Token>,
    negated: bool,
    folders_only: bool,
    whole_path: bool,
}

impl Ignore {
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let lines = text.lines().chain(["templates/.?*"]).map(str::trim).enumerate();
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(index, line): (usize, &str)| {
            let fault = || {
                Error::new("a pattern must be a simple glob: no `**`, and each `[` closed")
                    .at(file, index + 1)
            };
            let positive = line.strip_prefix('!').unwrap_or(line);
            let path = positive.strip_suffix('/').unwrap_or(positive);
            Ok(Pattern {
                glob: tokens(path.strip_prefix('/').unwrap_or(path))
                    .filter(|_| !line.contains("**"))
                    .ok_or_else(fault)?,
                negated: positive != line,
                folders_only: path != positive,
                whole_path: path.contains('/'),
            })
        };
        rules.map(parse).collect::<Result<_>>().map(Self)
    }

    /// In Helm, `!pattern` ignores everything else; it takes nothing back.
    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|pattern| {
            pattern.negated
                != ((is_folder || !pattern.folders_only)
                    && matches(&pattern.glob, if pattern.whole_path { path } else { name }))
        })
    }
}

/// Go's `filepath.Match`. A glob library would compile each pattern to a regular expression, which takes longer
/// than rendering a small chart.
enum Token {
    Star,
    One { ranges: Vec<(char, char)>, negated: bool },
    Exactly(char),
}

pub fn matches_glob(glob: &str, path: &str) -> bool {
    tokens(glob).is_some_and(|glob| matches(&glob, path))
}

fn tokens(glob: &str) -> Option<Vec<Token>> {
    let (mut tokens, mut characters) = (Vec::new(), glob.chars().peekable());
    while let Some(character) = characters.next() {
        tokens.push(match character {
            '*' => Token::Star,
            '?' => Token::One { ranges: vec![('/', '/')], negated: true },
            '\\' => Token::Exactly(characters.next()?),
            '[' => {
                let (negated, mut ranges) = (characters.next_if_eq(&'^').is_some(), Vec::new());
                while ranges.is_empty() || characters.next_if_eq(&']').is_none() {
                    characters.next_if_eq(&'\\');
                    let low = characters.next()?;
                    ranges.push((
                        low,
                        if characters.next_if_eq(&'-').is_some() { characters.next()? } else { low },
                    ));
                }
                Token::One { ranges, negated }
            }
            _ => Token::Exactly(character),
        });
    }
    Some(tokens)
}

fn matches(glob: &[Token], text: &str) -> bool {
    let (mut rest, mut retry) = ((glob, text), None);
    loop {
        let mut characters = rest.1.chars();
        let fits = match (rest.0.first(), characters.next()) {
            (None, None) => return true,
            (Some(Token::Star), _) => {
                rest.0 = &rest.0[1..];
                retry = Some(rest);
                continue;
            }
            (Some(Token::Exactly(wanted)), Some(found)) => *wanted == found,
            (Some(Token::One { ranges, negated }), Some(found)) => {
                ranges.iter().any(|(low, high)| (*low..=*high).contains(&found)) != *negated
            }
            _ => false,
        };
        if fits {
            rest = (&rest.0[1..], characters.as_str());
            continue;
        }
        // Let the last star take one more character.
        let Some((after_star, text)) = retry else { return false };
        let Some(text) = text.strip_prefix(|taken| taken != '/') else { return false };
        rest = (after_star, text);
        retry = Some(rest);
    }
}
