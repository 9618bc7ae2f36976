//! Durations as people write them: `90s`, `1h30m`, `14d`.
//!
//! The schema's rule and the parser accept the same strings, so whatever the API server stores can be read.

use std::{borrow::Cow, fmt, str::FromStr};

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::common::ruled_string;

/// Each unit, its length in seconds, and the most digits that it may have.
const UNITS: [(char, i64, usize); 4] = [('d', 86_400, 4), ('h', 3_600, 5), ('m', 60, 7), ('s', 1, 9)];
const UNLIMITED: &str = "unlimited";
const HOW_TO_WRITE: &str = "write whole numbers of d, h, m and s, largest unit first, such as 90s, 1h30m or 14d";

/// A string that is not a duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidDuration {
    /// It does not have the form of one.
    #[error("not a duration: {HOW_TO_WRITE}")]
    Malformed,
    /// It is a lifetime of no length.
    #[error("a lifetime cannot be zero: write at least 1s, or {UNLIMITED}")]
    ZeroLifetime,
}

/// A whole number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(i64);

impl Duration {
    /// Parses the value of a flag for which zero makes no sense.
    pub fn parse_positive(text: &str) -> Result<Self, String> {
        let duration = Self::from_str(text).map_err(|error| error.to_string())?;
        if duration.signed().is_zero() { Err("write at least 1s".to_owned()) } else { Ok(duration) }
    }

    /// A duration of so many seconds.
    pub const fn from_secs(seconds: u32) -> Self {
        Self(seconds as i64)
    }

    /// The whole seconds of `length`. One that is negative counts as none.
    pub fn saturating_from(length: SignedDuration) -> Self {
        Self(length.as_secs().clamp(0, 999_999_999))
    }

    /// Its length, for arithmetic on timestamps.
    pub const fn signed(self) -> SignedDuration {
        SignedDuration::from_secs(self.0)
    }
}

impl FromStr for Duration {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (mut rest, mut seconds) = (text, 0);
        for (unit, length, most_digits) in UNITS {
            let Some((digits, after)) = rest.split_once(unit) else { continue };
            if digits.len() > most_digits || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(InvalidDuration::Malformed);
            }
            seconds += length * digits.parse::<i64>().map_err(|_| InvalidDuration::Malformed)?;
            rest = after;
        }
        if text.is_empty() || !rest.is_empty() { Err(InvalidDuration::Malformed) } else { Ok(Self(seconds)) }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut left = self.0;
        for (unit, length, most_digits) in UNITS {
            // What one unit's digits cannot hold spills into the next, so that the text parses again.
            let count = (left / length).min(10_i64.pow(most_digits as u32) - 1);
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
            left -= count * length;
        }
        Ok(())
    }
}

/// How long a sandbox may run. Every limited lifetime sorts before the unlimited one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Lifetime {
    /// This long, and at least a second.
    Limited(Duration),
    /// For as long as the operator lives to renew its deadline.
    Unlimited,
}

impl Lifetime {
    /// How long it is, unless it is unlimited.
    pub const fn limit(self) -> Option<Duration> {
        if let Self::Limited(duration) = self { Some(duration) } else { None }
    }
}

impl FromStr for Lifetime {
    type Err = InvalidDuration;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == UNLIMITED {
            return Ok(Self::Unlimited);
        }
        match text.parse()? {
            Duration(0) => Err(InvalidDuration::ZeroLifetime),
            duration => Ok(Self::Limited(duration)),
        }
    }
}

impl fmt::Display for Lifetime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limited(duration) => duration.fmt(f),
            Self::Unlimited => f.write_str(UNLIMITED),
        }
    }
}

fn is_duration() -> String {
    let units: String = UNITS.iter().map(|(unit, _, digits)| format!("([0-9]{{1,{digits}}}{unit})?")).collect();
    format!("self != '' && self.matches('^{units}$')")
}

macro_rules! stored_as_string {
    ($type:ident, $rule:expr, $message:expr) => {
        impl TryFrom<String> for $type {
            type Error = InvalidDuration;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                ruled_string(64, $rule, $message)
            }
        }
    };
}

stored_as_string!(Duration, &is_duration(), HOW_TO_WRITE);
stored_as_string!(
    Lifetime,
    &format!("self == '{UNLIMITED}' || ({} && self.matches('[1-9]'))", is_duration()),
    &format!("{HOW_TO_WRITE} (at least 1s), or {UNLIMITED}")
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_parse_and_print_in_their_shortest_form() {
        for (text, seconds, printed) in [
            ("90s", 90, "1m30s"),
            ("1h30m", 5_400, "1h30m"),
            ("14d", 1_209_600, "14d"),
            ("1d2h3m4s", 93_784, "1d2h3m4s"),
            ("007m", 420, "7m"),
            ("0s", 0, "0s"),
        ] {
            assert_eq!(text.parse(), Ok(Duration(seconds)), "{text}");
            assert_eq!(Duration(seconds).to_string(), printed);
        }
    }

    #[test]
    fn the_longest_duration_survives_printing() {
        let longest: Duration = "9999d99999h9999999m999999999s".parse().unwrap();
        assert_eq!(longest.to_string().parse(), Ok(longest));
    }

    #[test]
    fn anything_else_is_malformed() {
        for text in ["", "30", "m", "1.5h", "-1h", "+1h", "30m1h", "1h1h", "1 h", "1H", "500ms", "10000d", "1w", "१s"]
        {
            assert_eq!(text.parse::<Duration>(), Err(InvalidDuration::Malformed), "{text:?}");
        }
    }

    #[test]
    fn a_lifetime_is_positive_or_unlimited() {
        assert_eq!("unlimited".parse(), Ok(Lifetime::Unlimited));
        assert_eq!("0h0s".parse::<Lifetime>(), Err(InvalidDuration::ZeroLifetime));
        assert!("9999d".parse::<Lifetime>().unwrap() < Lifetime::Unlimited);
    }
}
