//! The values of a recipe's expressions: read back from live content, or made.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use data_encoding::BASE64;

use super::{Draw, Expr, Generator, Part, Step};
use crate::encoding::decode_base64;
use crate::gotemplate::functions::{self, Args, Patterns, certificate_value, leaf_request, time_value};
use crate::gotemplate::{Context, Journal, Value, method, text_of};
use crate::pki::{self, Certificate, Pair};

/// Why an expression has no value.
pub enum NoValue {
    /// This step's output is not known.
    Step(usize),
    Failed(String),
}

#[derive(Clone)]
pub struct Values<'a> {
    steps: &'a [Step],
    /// By the first step that each expression names, as one Secret may have thousands of keys.
    known: BTreeMap<Option<usize>, Vec<(Expr, Vec<u8>)>>,
}

fn first_step(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Output(step, _) => Some(*step),
        other => other.parts().iter().find_map(first_step),
    }
}

fn call(name: &str, arguments: &[Value]) -> Result<Value, NoValue> {
    let function = functions::find(name.as_bytes()).or_else(|| method(arguments.first()?, name.as_bytes()));
    let function = function.ok_or_else(|| NoValue::Failed(format!("there is no function {name}")))?;
    let (mut host, mut journal, mut patterns) = ((), Journal::default(), Patterns::default());
    let fit = |(index, argument): (usize, &Value)| match argument {
        Value::Int(number, _) if name == "duration" || name == "durationRound" => Value::int64(*number),
        Value::Int(number, _) => function.fit_constant(index, Value::int(*number)),
        other => other.clone(),
    };
    let arguments: Vec<Value> = arguments.iter().enumerate().map(fit).collect();
    function
        .call(&mut Context::new(&mut host, &mut journal, &mut patterns), &arguments)
        .map_err(NoValue::Failed)
}

impl<'a> Values<'a> {
    pub fn new(steps: &'a [Step]) -> Self {
        Self { steps, known: BTreeMap::new() }
    }

    pub fn output(&self, step: usize, part: Part) -> Option<&[u8]> {
        self.get(&Expr::Output(step, part))
    }

    fn get(&self, expr: &Expr) -> Option<&[u8]> {
        let mut candidates = self.known.get(&first_step(expr))?.iter();
        candidates.find(|(known, _)| known == expr).map(|(_, content)| &content[..])
    }

    fn set(&mut self, expr: Expr, content: Vec<u8>) {
        self.known.entry(first_step(&expr)).or_default().push((expr, content));
    }

    /// Takes note of what `content` tells about the parts of `expr`. What is already known stays.
    pub fn learn(&mut self, expr: &Expr, content: &[u8]) {
        let inner = match expr {
            Expr::Join(parts) => {
                for (part, piece) in self.split(parts, content).unwrap_or_default() {
                    self.learn(part, piece);
                }
                return;
            }
            Expr::Call(function, arguments) => match (&**function, &arguments[..]) {
                ("b64enc", [inner]) => decode_base64(content).map(|decoded| (inner, decoded)),
                ("b64dec", [inner]) => Some((inner, BASE64.encode(content).into_bytes())),
                ("trim", [inner]) if content.ends_with(b"-----") => Some((inner, [content, b"\n"].concat())),
                _ => None,
            },
            Expr::Output(..) => None,
            _ => return,
        };
        match inner {
            Some((inner, content)) => self.learn(inner, &content),
            None if self.get(expr).is_none() => self.set(expr.clone(), content.to_vec()),
            None => {}
        }
    }

    /// The piece of `content` that each varying part stands for, as far as the text around it still matches.
    fn split<'e, 'c>(&self, parts: &'e [Expr], content: &'c [u8]) -> Option<Vec<(&'e Expr, &'c [u8])>> {
        let (mut pieces, mut rest) = (Vec::<(&Expr, &[u8])>::new(), content);
        for (index, part) in parts.iter().enumerate() {
            let length = match (part, parts.get(index + 1)) {
                (Expr::Text(text), _) if rest.starts_with(text.as_bytes()) => Some(text.len()),
                (Expr::Text(_), _) => None,
                (_, Some(Expr::Text(next))) => self
                    .fixed_length(part)
                    .or_else(|| rest.find(next))
                    .filter(|length| rest.get(*length) == next.as_bytes().first()),
                (_, Some(_)) => self.fixed_length(part),
                (_, None) => Some(rest.len()),
            };
            let Some((piece, after)) = length.and_then(|length| rest.split_at_checked(length)) else {
                // A changed host follows the password in a URL. Only a piece of a known length is sure without its end.
                return Some(
                    pieces.into_iter().filter(|(part, _)| self.fixed_length(part).is_some()).collect(),
                );
            };
            pieces.push((part, piece));
            rest = after;
        }
        rest.is_empty().then_some(pieces)
    }

    fn fixed_length(&self, expr: &Expr) -> Option<usize> {
        let step = match expr {
            Expr::Output(step, Part::Whole) => step,
            Expr::Call(function, arguments) => {
                return match (&**function, &arguments[..]) {
                    ("lower" | "upper", [inner]) => self.fixed_length(inner),
                    ("b64enc", [inner]) => Some(self.fixed_length(inner)?.div_ceil(3) * 4),
                    ("sha256sum", _) => Some(64),
                    _ => None,
                };
            }
            _ => return None,
        };
        match (self.steps[*step].generator, &self.steps[*step].arguments[..]) {
            (generator, [Expr::Int(length)]) if generator.draws_text() => (*length).try_into().ok(),
            (Generator::Uuid, _) => Some(36),
            _ => None,
        }
    }

    /// Forgets a step's output, and everything that was made from it.
    pub fn forget(&mut self, step: usize) {
        for known in self.known.values_mut() {
            known.retain(|(expr, _)| !expr.steps(self.steps).contains(&step));
        }
    }

    pub fn content(&self, expr: &Expr) -> Result<Vec<u8>, NoValue> {
        Ok(text_of(&self.value(expr)?).map_err(NoValue::Failed)?.to_vec())
    }

    fn all(&self, exprs: &[Expr]) -> Result<Vec<Value>, NoValue> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    pub fn arguments(&self, step: usize) -> Result<Vec<Value>, NoValue> {
        self.all(&self.steps[step].arguments)
    }

    pub fn certificates(&self, step: usize) -> Vec<Certificate> {
        pki::certificates(self.output(step, Part::Certificate).unwrap_or_default())
    }

    /// What a step that makes a certificate asks for.
    pub fn certificate_request(&self, step: usize) -> Option<pki::CertificateRequest> {
        let Step { generator, arguments } = &self.steps[step];
        if !generator.makes_authority() {
            return leaf_request(Args(&self.all(arguments.get(..4)?).ok()?)).ok();
        }
        let arguments = self.all(arguments.get(..2)?).ok()?;
        let (common_name, days) = (Args(&arguments).text(0).into_owned(), Args(&arguments).int(1));
        Some(pki::CertificateRequest {
            common_name,
            days,
            is_authority: true,
            ..pki::CertificateRequest::default()
        })
    }

    /// The step that makes the CA of a step's certificate.
    pub fn signer(&self, step: usize) -> Option<usize> {
        let mut inputs = self.steps[step].arguments.iter().flat_map(Expr::direct_steps);
        inputs.find(|input| self.steps[*input].generator.makes_certificate())
    }

    /// Whether a step's known output has the shape that its generator gives.
    pub fn is_plausible(&self, step: usize) -> bool {
        let generator = self.steps[step].generator;
        if generator.makes_certificate() {
            let issuer = match (generator, self.signer(step)) {
                (_, Some(signer)) => self.certificate_request(signer).map(|request| request.common_name),
                (Generator::Signed | Generator::SignedWithKey, None) => None,
                _ => self.certificate_request(step).map(|request| request.common_name),
            };
            let (certificates, request) = (self.certificates(step), self.certificate_request(step));
            return matches!((&certificates[..], request), ([only], Some(request)) if only.could_answer(&request, issuer.as_deref()));
        }
        let Some(output) = self.output(step, Part::Whole) else { return true };
        let is_in_alphabet = |byte: &u8| match generator {
            Generator::RandAlphaNum => byte.is_ascii_alphanumeric(),
            Generator::RandAlpha => byte.is_ascii_alphabetic(),
            Generator::RandNumeric => byte.is_ascii_digit(),
            Generator::Uuid => byte.is_ascii_hexdigit() || *byte == b'-',
            _ => true,
        };
        self.fixed_length(&Expr::Output(step, Part::Whole)).is_none_or(|length| length == output.len())
            && output.iter().all(is_in_alphabet)
    }

    /// What is known of a step's output alone, as expressions over step 0.
    pub fn known_of(&self, step: usize) -> Vec<(Expr, Vec<u8>)> {
        let is_about = |expr: &Expr| expr.direct_steps().iter().all(|used| *used == step);
        let about = self.known.get(&Some(step)).into_iter().flatten().filter(|(expr, _)| is_about(expr));
        let mut known: Vec<(Expr, Vec<u8>)> = about.cloned().collect();
        known.iter_mut().for_each(|(expr, _)| expr.visit_steps(&mut |used| *used = 0));
        known
    }

    /// Takes a stored draw for a step's. What is already known of that step goes first.
    pub fn recall(&mut self, step: usize, draw: &Draw) {
        let known = self.known_of(step);
        let stored: Vec<(&Expr, Vec<u8>)> = draw.outputs().collect();
        let contradicts = |(expr, content): &(&Expr, Vec<u8>)| {
            known.iter().any(|(other, value)| other == *expr && value != content)
        };
        if stored.iter().any(contradicts) {
            return;
        }
        for (expr, content) in stored {
            let mut expr = expr.clone();
            expr.visit_steps(&mut |used| *used = step);
            self.learn(&expr, &content);
        }
    }

    pub fn knows(&self, content: &[u8]) -> bool {
        self.known.values().flatten().any(|(_, known)| known == content)
    }

    fn value(&self, expr: &Expr) -> Result<Value, NoValue> {
        Ok(match expr {
            Expr::Text(text) => text.as_str().into(),
            Expr::Base64(text) => {
                decode_base64(text.as_bytes()).ok_or(NoValue::Failed("it is not base64".to_owned()))?.into()
            }
            Expr::Int(number) => Value::int(*number),
            Expr::Float(number) => (*number).into(),
            Expr::Bool(truth) => (*truth).into(),
            Expr::List(items) => Value::list(self.all(items)?),
            Expr::Join(parts) => {
                parts.iter().map(|part| self.content(part)).collect::<Result<Vec<_>, _>>()?.concat().into()
            }
            Expr::Output(step, part) => self.typed_output(*step, *part).ok_or(NoValue::Step(*step))?,
            Expr::Call(function, arguments) => match self.all(arguments) {
                Ok(arguments) => call(function, &arguments)?,
                // A call that cannot be undone is known by its result alone.
                Err(missing) => self.get(expr).ok_or(missing)?.into(),
            },
            Expr::Unknown => {
                return Err(NoValue::Failed("trueup cannot follow how the chart makes it".to_owned()));
            }
        })
    }

    fn typed_output(&self, step: usize, part: Part) -> Option<Value> {
        let text = |part| Some(self.output(step, part)?.to_str_lossy().into_owned());
        if part == Part::Whole && self.steps[step].generator.makes_certificate() {
            return Some(certificate_value(Pair {
                certificate: text(Part::Certificate)?,
                key: text(Part::Key).or_else(|| self.given_key(step))?,
            }));
        }
        Some(match self.steps[step].generator {
            Generator::RandInt if let Ok(number) = text(part)?.parse() => Value::int(number),
            Generator::Now if let Ok(instant) = text(part)?.parse() => time_value(instant),
            _ => self.output(step, part)?.into(),
        })
    }

    fn given_key(&self, step: usize) -> Option<String> {
        let key = self.steps[step].arguments.last().filter(|_| self.steps[step].generator.takes_key())?;
        String::from_utf8(self.content(key).ok()?).ok()
    }

    /// Runs a step's generator for real.
    pub fn make(&mut self, step: usize) -> Result<(), NoValue> {
        let made = match self.steps[step].generator {
            Generator::Now => jiff::Timestamp::now().to_string().into(),
            Generator::SecretKey => return Err(NoValue::Failed("its source has not been read".to_owned())),
            generator => call(generator.name(), &self.arguments(step)?)?,
        };
        match made.as_record() {
            Some(pair) => {
                self.set(Expr::Output(step, Part::Certificate), pair.text("Cert").into_bytes());
                self.set(Expr::Output(step, Part::Key), pair.text("Key").into_bytes());
            }
            None => {
                self.set(Expr::Output(step, Part::Whole), text_of(&made).map_err(NoValue::Failed)?.to_vec())
            }
        }
        Ok(())
    }

    /// Whether a known output was made from other arguments than the step has now, such as the hash of an old password.
    pub fn is_stale(&self, step: usize) -> bool {
        let (Some(output), Ok(arguments)) = (self.output(step, Part::Whole), self.arguments(step)) else {
            return false;
        };
        let verifies =
            |password: &[u8], hash: &[u8]| bcrypt::verify(password, &hash.to_str_lossy()).unwrap_or(false);
        let sorted = |text: &[u8]| {
            let mut characters: Vec<char> = text.chars().collect();
            characters.sort_unstable();
            characters
        };
        match (self.steps[step].generator, &arguments[..]) {
            (Generator::Bcrypt, [Value::Str(password)]) => !verifies(password, output),
            (Generator::Htpasswd, [Value::Str(user), Value::Str(password)]) => !output
                .split_once_str(":")
                .is_some_and(|(name, hash)| name == &**user && verifies(password, hash)),
            (Generator::EncryptAes, [password, Value::Str(text)]) => {
                !call("decryptAES", &[password.clone(), output.into()])
                    .is_ok_and(|opened| opened.as_str() == Some(text))
            }
            (Generator::Shuffle, [Value::Str(text)]) => sorted(text) != sorted(output),
            _ => false,
        }
    }
}
