//! Seeded templates and data. Most are well typed; now and then an argument is of any type at all.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value as Json, json};

/// Each call is a name and the types of its arguments: `s`tring, `i`nt, `b`ool, `l`ist, `m`ap, `n`umber, `a`ny,
/// `k`ey, `r`egular expression, `f`ormat, `v`ersion, `c`onstraint.
const STRING_CALLS: &str = "trim:s upper:s lower:s title:s untitle:s trimAll:ss trimPrefix:ss trimSuffix:ss trunc:is \
    replace:sss quote:a quote:aa squote:a cat:aaa toString:a join:sl toYaml:a toYaml:m toYaml:l toYamlPretty:m toJson:a \
    toPrettyJson:m toRawJson:a toToml:m b64enc:s b32enc:s sha1sum:s adler32sum:s print:aaa println:aa printf:fa printf:faa \
    kindOf:a typeOf:a snakecase:k kebabcase:k camelcase:k swapcase:s initials:k nospace:k abbrev:ik wrap:ik wrapWith:ikk \
    base:s dir:s clean:s ext:s html:a js:s urlquery:s regexFind:rk regexReplaceAll:rkk regexReplaceAllLiteral:rks \
    regexQuoteMeta:s plural:ssi seq:ii default:ss ternary:ssb";
const BOOL_CALLS: &str = "empty:a not:a eq:ss ne:ss eq:ii lt:ss ge:ii contains:ss hasPrefix:ss hasSuffix:ss hasKey:mk has:al \
    kindIs:ka deepEqual:aa all:aa any:aa regexMatch:rk semverCompare:cv isAbs:s";
const LIST_CALLS: &str = "list: list:a list:aaa append:la prepend:la rest:l initial:l reverse:l uniq:l compact:l without:la \
    concat:ll splitList:ss toStrings:l until:i untilStep:iii pluck:kmm regexFindAll:rki regexSplit:rki";
const MAP_CALLS: &str = "dict: dict:ka dict:kaka pick:mkk omit:mk fromYaml:y fromJson:j";
const NUMBER_CALLS: &str = "add:nn sub:nn mul:ii max:nn min:nn add1:n int:a int64:n float64:n floor:n ceil:n round:ni atoi:s \
    addf:nn subf:nn mulf:ii maxf:nn len:l len:m len:s";
const ANY_CALLS: &str =
    "default:aa coalesce:aaa and:aa or:aaa first:l last:l get:mk index:mk ternary:aab chunk:il";

const KEYS: &[&str] = &[
    "a",
    "b",
    "a2",
    "a10",
    "a_",
    "aB",
    "A",
    "1",
    "02",
    "y",
    "my key",
    "x-y.z",
    "fooBar",
    "HTTP2Server",
    "string",
    "",
];
const WORDS: &[&str] = &[
    "",
    " ",
    "  ",
    "a",
    "word",
    "Two Words",
    "no",
    "null",
    "1",
    "0755",
    "1e3",
    "1.5",
    "12:30",
    "2001-02-03",
    ": ",
    " #",
    "- ",
    "\n",
    "\n\n",
    "\t",
    "'",
    "\"",
    "\\",
    "/",
    "..",
    ",",
    "é",
    "✓",
    "😀",
    "<&>",
    "{",
    "[",
    "*",
    "!",
    "%",
    "|",
    "?",
    "---",
    "\r",
    "a rather long run of words that has to be folded somewhere along its way",
];
const PATTERNS: &[&str] = &[
    "a",
    "",
    "^[a-z]+",
    "\\d+",
    "(\\w)(\\w)",
    "[^a-c]",
    "o*",
    "\\s|-",
    "(?i)B",
    "\\W",
    "[\\w.-]+$",
    "\\b",
    ".",
];
const FORMATS: &[&str] = &[
    "%s", "%v", "%d", "%q", "%s-%s", "%v:%v", "%5v|", "%-6s|", "%.2f", "%03d", "%x", "%t", "%T", "%.1s",
    "%g", "%e", "%+v", "%#v", "%[2]v",
];
const VERSIONS: &[&str] =
    &["1.2.3", "v1.20.0-gke.1", "0.0.1", "0.2", "2", "1.2.3-0", "1.2.3-rc.2+m", "1.3.0", "0.0.0"];
const OPERATORS: &[&str] = &["", "=", "!=", ">", "<", ">=", "<=", "~", "^", ">= "];
const BOUNDS: &[&str] =
    &["1", "1.2", "1.2.3", "1.x", "1.2.*", "*", "0", "0.0", "0.2", "0.0.1", "1.2-0", "v1.2.3-rc.1", "0.0.0"];

struct Generator(Xoshiro256PlusPlus);

pub fn case(seed: u64) -> (String, Json) {
    let mut generator = Generator(Xoshiro256PlusPlus::seed_from_u64(seed));
    let data = json!({ "s": generator.text(), "n": generator.number(), "l": generator.list(2), "m": generator.map(2), "o": generator.map(2), "a": generator.json(1) });
    (format!("{{{{ $v := .a }}}}{}", generator.statement(2)), data)
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn text(&mut self) -> String {
        (0..=self.below(4)).map(|_| self.pick(WORDS)).collect()
    }

    fn number(&mut self) -> Json {
        self.pick(&["0", "1", "-2", "7", "0.5", "-1.25", "1000000", "12345678.9", "0.00001", "4294967296"])
            .parse()
            .unwrap()
    }

    fn list(&mut self, depth: usize) -> Json {
        (0..self.below(4)).map(|_| self.json(depth - 1)).collect()
    }

    fn map(&mut self, depth: usize) -> Json {
        (0..self.below(5)).map(|_| (self.pick(KEYS), self.json(depth - 1))).collect()
    }

    fn json(&mut self, depth: usize) -> Json {
        match self.below(if depth == 0 { 6 } else { 9 }) {
            0 => Json::Null,
            1 => (self.below(2) == 0).into(),
            2 => self.number(),
            3..6 => self.text().into(),
            6 => self.list(depth),
            _ => self.map(depth),
        }
    }

    fn call(&mut self, calls: &str, depth: usize) -> String {
        let (name, types) = self.pick(&Vec::from_iter(calls.split_whitespace())).split_once(':').unwrap();
        let mut arguments: Vec<String> = types.chars().map(|kind| self.expression(kind, depth - 1)).collect();
        match arguments.pop_if(|last| last != "nil" && self.below(3) == 0) {
            Some(last) => format!("({last} | {name} {})", arguments.join(" ")),
            None => format!("({name} {})", arguments.join(" ")),
        }
    }

    fn expression(&mut self, kind: char, depth: usize) -> String {
        let is_leaf = depth == 0 || self.below(4) == 0;
        let literal = |text: &str| Json::from(text).to_string();
        match kind {
            's' | 'b' | 'l' | 'm' | 'n' if self.below(40) == 0 => self.expression('a', 0),
            'k' => literal(self.pick(KEYS)),
            'r' => literal(self.pick(PATTERNS)),
            'f' => literal(self.pick(FORMATS)),
            'v' => literal(self.pick(VERSIONS)),
            'c' => {
                let bounds: Vec<String> =
                    (0..=self.below(2)).map(|_| [self.pick(OPERATORS), self.pick(BOUNDS)].concat()).collect();
                literal(&bounds.join(self.pick(&[" ", ", ", " || "])))
            }
            'y' => "(toYaml $.m)".to_owned(),
            'j' => "(toJson $.o)".to_owned(),
            'i' => self.pick(&["0", "1", "2", "5", "-1", "9"]).to_owned(),
            's' if is_leaf && self.below(2) == 0 => "$.s".to_owned(),
            's' if is_leaf => literal(&self.text()),
            's' if self.below(10) == 0 => format!("(nindent 2 {})", self.expression('s', depth - 1)),
            's' => self.call(STRING_CALLS, depth),
            'b' if is_leaf => self.pick(&["true", "false"]).to_owned(),
            'b' => self.call(BOOL_CALLS, depth),
            'l' if is_leaf => "$.l".to_owned(),
            'l' => self.call(LIST_CALLS, depth),
            'm' if is_leaf => self.pick(&["$.m", "$.o"]).to_owned(),
            'm' if self.below(3) == 0 => {
                format!("({} (deepCopy $.m) (deepCopy $.o))", self.pick(&["merge", "mergeOverwrite"]))
            }
            'm' => self.call(MAP_CALLS, depth),
            'n' if is_leaf => self.pick(&["$.n", "3", "-2.5", "\"4\""]).to_owned(),
            'n' => self.call(NUMBER_CALLS, depth),
            _ if is_leaf => self
                .pick(&["$.a", "$v", "$.missing", "$.m.a", "($.m.a)", "$.s", "$.n", "$.l", "$.o", "1"])
                .to_owned(),
            _ => match self.pick(&["s", "b", "l", "m", "n", "a"]) {
                "a" => self.call(ANY_CALLS, depth),
                kind => self.expression(kind.chars().next().unwrap(), depth),
            },
        }
    }

    fn statement(&mut self, depth: usize) -> String {
        let (open, close) = (self.pick(&["{{", "{{ ", "{{- "]), self.pick(&["}}", " }}", " -}}"]));
        let action = |inside: String| format!(" {open}{inside}{close}\n");
        let head = match self.below(if depth == 0 { 7 } else { 11 }) {
            0..3 => return action(self.expression('s', 3)),
            3..5 => return action(self.expression('a', 3)),
            5 => {
                return action(format!("$v {} {}", self.pick(&["=", ":="]), self.expression('a', 2)))
                    + "{{ $v }}";
            }
            6 => {
                return action(format!(
                    "$_ := set $.m {} {}",
                    self.expression('k', 0),
                    self.expression('s', 1)
                )) + "{{ toYaml $.m }}";
            }
            7 => format!("if {}", self.expression('a', 2)),
            8 => format!("with {}", self.expression('a', 2)),
            9 => format!("range $v := {}", self.expression('l', 2)),
            _ => format!("range $k, $v := {}", self.expression('m', 2)),
        };
        format!(
            "{}{{{{ . }}}}{}{{{{ else }}}}{}{{{{ end }}}}{{{{ $v }}}}",
            action(head),
            self.statement(depth - 1),
            self.statement(0)
        )
    }
}
