//! One limit, and the factor that raises them all.

use std::fmt::{self, Display};
use std::sync::LazyLock;

const VARIABLE: &str = "TRUEUP_LIMIT_FACTOR";
/// Each level takes stack, which is reserved ahead. This many times 500 is Go's own limit on nesting.
const LARGEST_FACTOR_OF_LEVELS: f64 = 20.0;

/// `None` where the variable holds something else than a positive number.
static FACTOR: LazyLock<Option<f64>> = LazyLock::new(|| match std::env::var_os(VARIABLE) {
    Some(text) if !text.is_empty() => text.to_str()?.parse().ok().filter(|factor| *factor > 0.0),
    _ => Some(1.0),
});

pub fn check_factor() -> Result<(), String> {
    FACTOR.map(drop).ok_or_else(|| format!("{VARIABLE} must be a positive number, such as 4"))
}

#[derive(Clone, Copy)]
pub struct Limit {
    usual: usize,
    unit: Unit,
}

#[derive(Clone, Copy)]
enum Unit {
    Bytes,
    Levels,
    Things(&'static str),
}

impl Limit {
    pub const fn count(usual: usize, things: &'static str) -> Self {
        Self { usual, unit: Unit::Things(things) }
    }

    pub const fn mebibytes(usual: usize) -> Self {
        Self { usual: usual << 20, unit: Unit::Bytes }
    }

    pub const fn levels(usual: usize) -> Self {
        Self { usual, unit: Unit::Levels }
    }

    /// The limit in force. It leaves room for sums and small multiples.
    #[inline]
    pub fn get(self) -> usize {
        let factor = match (self.unit, FACTOR.unwrap_or(1.0)) {
            (_, 1.0) => return self.usual,
            (Unit::Levels, factor) => factor.clamp(1.0, LARGEST_FACTOR_OF_LEVELS),
            (_, factor) => factor,
        };
        ((self.usual as f64 * factor) as usize).min(usize::MAX / 1024)
    }

    #[inline]
    pub fn check(self, amount: usize, what: impl Display) -> Result<(), String> {
        if amount > self.get() { Err(self.refusal(&what)) } else { Ok(()) }
    }

    #[cold]
    pub fn refusal(self, what: &dyn Display) -> String {
        format!("{what} is past the limit of {self}; {VARIABLE} raises it")
    }
}

impl Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (amount, unit) = match self.unit {
            Unit::Bytes if self.get() < 1 << 20 => (self.get() >> 10, "KiB"),
            Unit::Bytes => (self.get() >> 20, "MiB"),
            Unit::Levels => (self.get(), "levels"),
            Unit::Things(things) => (self.get(), things),
        };
        let mut digits = amount.to_string();
        for comma in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(comma, ',');
        }
        write!(formatter, "{digits} {unit}")
    }
}
