//! A policy in a config file: its text, or a table of the same keys.

use std::fmt;
use std::time::Duration;

use retry_runtime_policy::{DurationText, MAX_TEXT_BYTES, PlanReader};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Unexpected, Visitor};
use serde::{Serialize, Serializer};

use crate::Policy;

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Compact formats cannot say what comes next, and hold only what `serialize` wrote.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(TextOrTable)
        } else {
            deserializer.deserialize_str(TextOrTable)
        }
    }
}

struct TextOrTable;

impl<'de> Visitor<'de> for TextOrTable {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a retry policy such as \"exponential(30s), max_attempts = 8\", or a table of its options",
        )
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Policy, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Policy, A::Error> {
        let mut reader = PlanReader::default();
        while let Some(Scalar(key)) = table.next_key()? {
            // The key is checked first. Another tool's key may have a list or a table as its value, and the
            // message should name the key.
            match PlanReader::name_of(&key) {
                Ok(name) => {
                    if let Some(Scalar(value)) = table.next_value_seed(ValueOf(name))? {
                        reader.set(name, Some(&value)).map_err(A::Error::custom)?;
                    }
                }
                Err(message) => {
                    if !matches!(table.next_value(), Ok(None::<Unread>)) {
                        return Err(A::Error::custom(message));
                    }
                }
            }
        }
        reader.finish().map(|plan| Policy { plan }).map_err(A::Error::custom)
    }
}

/// Refuses any value without reading it, however large it is.
enum Unread {}

impl<'de> Deserialize<'de> for Unread {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(D::Error::custom("the value is not read"))
    }
}

/// Reads the value of the option with this name, which may be null.
struct ValueOf(&'static str);

impl<'de> DeserializeSeed<'de> for ValueOf {
    type Value = Option<Scalar>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for ValueOf {
    type Value = Option<Scalar>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        AnyScalar(Some(self.0)).expecting(f)
    }

    fn visit_none<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(AnyScalar(Some(self.0))).map(Some)
    }
}

/// A key or value of the table, as the text that the attribute would have.
struct Scalar(String);

impl Scalar {
    /// Reads a whole number. It may be given as text, since a table made from environment variables holds
    /// nothing else.
    fn whole<E: Error>(self) -> Result<u64, E> {
        self.0.trim().parse().map_err(|_| E::invalid_value(Unexpected::Str(&self.0), &"a whole number"))
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyScalar(None))
    }
}

/// Reads any scalar as text. The field is the option's name, for error messages.
struct AnyScalar(Option<&'static str>);

impl AnyScalar {
    fn for_option(&self) -> String {
        self.0.map(|name| format!(" for `{name}`")).unwrap_or_default()
    }
}

macro_rules! as_text {
    ($($visit:ident: $scalar:ty),*) => {$(
        fn $visit<E: Error>(self, value: $scalar) -> Result<Scalar, E> {
            Ok(Scalar(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyScalar {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a string, a number, a boolean or a duration as `{{ secs, nanos }}`{}", self.for_option())
    }

    as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_str<E: Error>(self, text: &str) -> Result<Scalar, E> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(E::custom(format_args!(
                "a policy option is {} bytes long; the limit is 4 KiB",
                text.len()
            )));
        }
        Ok(Scalar(text.to_owned()))
    }

    /// Reads the table that serde writes for a `Duration`. People also type it without `nanos`.
    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Scalar, A::Error> {
        let (mut secs, mut nanos) = (None, None);
        while let Some(key) = table.next_key::<String>()? {
            match &*key {
                "secs" if secs.is_none() => secs = Some(table.next_value::<Scalar>()?.whole()?),
                "nanos" if nanos.is_none() => nanos = Some(table.next_value::<Scalar>()?.whole()?),
                _ => {
                    let option = self.for_option();
                    return Err(A::Error::custom(format_args!(
                        "a duration's table{option} holds `secs` and `nanos`, once each"
                    )));
                }
            }
        }
        let secs = Duration::from_secs(secs.ok_or_else(|| A::Error::missing_field("secs"))?);
        Ok(Scalar(DurationText(secs.saturating_add(Duration::from_nanos(nanos.unwrap_or(0)))).to_string()))
    }
}
