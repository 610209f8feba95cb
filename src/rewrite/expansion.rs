//! Cuts the hidden parts out of a text in which Kubernetes expands `$(NAME)` and `$$`.
//!
//! Nothing is expanded in what comes from a Secret. So a hidden part is expanded here as far as that is possible,
//! and each reference to a variable stays in the open.

use std::ops::Range;

use super::hidden::Hidden;
use crate::secrets::recipe::Expr;

pub enum Part {
    /// As it is to be printed.
    Public(String),
    Hidden(Content),
}

/// What the container gets for a hidden part.
#[derive(Default)]
pub struct Content {
    pub text: String,
    /// How it is made, piece by piece.
    parts: Vec<Expr>,
}

enum Token<'a> {
    /// An escape or a reference, which keeps its meaning where it is.
    Syntax(&'a str),
    Public(char),
    Given(char),
    Generated(&'a str, &'a Expr),
}

impl Content {
    /// `None` where nothing in it is generated.
    pub fn expr(&self) -> Option<Expr> {
        self.parts.iter().any(|part| part.as_text().is_none()).then(|| Expr::joined(self.parts.clone()))
    }

    fn push_given(&mut self, character: char) {
        self.text.push(character);
        match self.parts.last_mut() {
            Some(Expr::Text(text)) => text.push(character),
            _ => self.parts.push(Expr::Text(character.to_string())),
        }
    }

    fn push_generated(&mut self, stand_in: &str, expr: &Expr) {
        self.text += &stand_in.replace("$$", "$");
        // A chart doubles the dollars of a password hash for Kubernetes to halve them.
        self.parts.push(match stand_in.contains("$$") {
            true => Expr::Call(
                "replace".into(),
                [Expr::Text("$$".into()), Expr::Text("$".into()), expr.clone()].into(),
            ),
            false => expr.clone(),
        });
    }
}

/// `None` where the generated parts cannot be told from the rest.
pub fn split(hidden: &Hidden, is_defined: &dyn Fn(&str) -> bool) -> Option<Vec<Part>> {
    let generated = hidden.expr.as_ref().map_or(Some(Vec::new()), |expr| expr.spans(&hidden.text))?;
    let tokens = tokens(&hidden.text, &hidden.given, &generated, is_defined);
    let mut parts = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_hidden = matches!(token, Token::Given(_) | Token::Generated(..));
        if parts.last().is_none_or(|last| matches!(last, Part::Hidden(_)) != is_hidden) {
            parts.push(if is_hidden {
                Part::Hidden(Content::default())
            } else {
                Part::Public(String::new())
            });
        }
        // A plain dollar must not come to start a reference or an escape.
        let is_before_syntax =
            !matches!(tokens.get(at + 1), None | Some(Token::Public(..='#' | '%'..='\'' | ')'..)));
        match (token, parts.last_mut()?) {
            (Token::Syntax(text), Part::Public(public)) => public.push_str(text),
            (Token::Public('$'), Part::Public(public)) if is_before_syntax => public.push_str("$$"),
            (Token::Public(character), Part::Public(public)) => public.push(*character),
            (Token::Given(character), Part::Hidden(content)) => content.push_given(*character),
            (Token::Generated(stand_in, expr), Part::Hidden(content)) => {
                content.push_generated(stand_in, expr)
            }
            _ => {}
        }
    }
    Some(parts)
}

fn tokens<'a>(
    text: &'a str,
    given: &[Range<usize>],
    generated: &'a [(Range<usize>, Expr)],
    is_defined: &dyn Fn(&str) -> bool,
) -> Vec<Token<'a>> {
    let mut is_given = vec![false; text.len()];
    for span in given {
        // The dollars before a credential would pair up with its own, which would show in the output.
        is_given[text[..span.start].trim_end_matches('$').len()..span.end].fill(true);
    }
    let (mut tokens, mut at, mut generated) = (Vec::new(), 0, generated.iter().peekable());
    // Kubernetes leaves all of an unknown reference as it is, the dollars within it too.
    let mut verbatim_until = 0;
    while let Some(character) = text[at..].chars().next() {
        if let Some((span, expr)) = generated.next_if(|(span, _)| span.start <= at) {
            tokens.push(Token::Generated(&text[span.clone()], expr));
            at = span.end;
            continue;
        }
        let (rest, next_generated) =
            (&text[at..], generated.peek().map_or(text.len(), |(span, _)| span.start));
        let is_open =
            |length: usize| at + length <= next_generated && !is_given[at..at + length].contains(&true);
        let mut length = character.len_utf8();
        if at >= verbatim_until && rest.starts_with("$$") && at + 2 <= next_generated {
            tokens.push(if is_open(2) { Token::Syntax("$$") } else { Token::Given('$') });
            at += 2;
            continue;
        }
        let reference =
            rest.strip_prefix("$(").filter(|_| at >= verbatim_until).and_then(|rest| rest.split_once(')'));
        match reference {
            Some((name, _)) if is_open(name.len() + 3) || is_defined(name) => {
                length = name.len() + 3;
                tokens.push(Token::Syntax(&rest[..length]));
            }
            _ => {
                verbatim_until = reference.map_or(verbatim_until, |(name, _)| at + name.len() + 3);
                tokens.push(if is_given[at] { Token::Given(character) } else { Token::Public(character) });
            }
        }
        at += length;
    }
    tokens
}
