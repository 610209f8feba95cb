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

pub fn matches(glob: &[Token], text: &str) -> bool {
    if matches!(glob.last(), Some(Token::Exactly(last)) if !text.ends_with(*last)) {
        return false;
    }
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
