//! Go's `filepath.Match`. A glob library would compile each pattern to a regular expression, which takes longer
//! than rendering a small chart.

pub enum Token {
    Star,
    One { ranges: Vec<(char, char)>, negated: bool },
    Exactly(char),
}

pub fn matches_glob(glob: &str, path: &str) -> bool {
    tokens(glob).is_some_and(|glob| matches(&glob, path))
}

/// `None` for a pattern that is malformed.
pub fn tokens(glob: &str) -> Option<Vec<Token>> {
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
                    let high = if characters.next_if_eq(&'-').is_some() { characters.next()? } else { low };
                    ranges.push((low, high));
                }
                Token::One { ranges, negated }
            }
            _ => Token::Exactly(character),
        });
    }
    Some(tokens)
}

pub fn matches(mut glob: &[Token], mut text: &str) -> bool {
    if matches!(glob.last(), Some(Token::Exactly(last)) if !text.ends_with(*last)) {
        return false;
    }
    // The tokens after the last star, and the text that the star has not taken.
    let mut retry = None;
    loop {
        let mut characters = text.chars();
        let fits = match (glob.first(), characters.next()) {
            (None, None) => return true,
            (Some(Token::Star), _) => {
                glob = &glob[1..];
                retry = Some((glob, text));
                continue;
            }
            (Some(Token::Exactly(wanted)), Some(found)) => *wanted == found,
            (Some(Token::One { ranges, negated }), Some(found)) => {
                ranges.iter().any(|(low, high)| (*low..=*high).contains(&found)) != *negated
            }
            _ => false,
        };
        if fits {
            (glob, text) = (&glob[1..], characters.as_str());
            continue;
        }
        // Let the last star take one more character.
        let Some((after_star, untaken)) = retry else { return false };
        let Some(untaken) = untaken.strip_prefix(|taken| taken != '/') else { return false };
        (glob, text) = (after_star, untaken);
        retry = Some((glob, text));
    }
}
