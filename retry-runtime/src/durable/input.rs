//! Encodes an input as JSON, and refuses a value that would not decode to the same thing.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Value;

use super::{DurableError, MAX_INPUT_BYTES};

/// The deepest nesting that serde_json reads.
const MAX_DEPTH: usize = 127;
const TOO_LONG: &str = "it is too long; the limit is 1 MiB";

/// Encodes the input for the store.
pub fn encode(input: &(impl Serialize + ?Sized)) -> Result<Option<String>, DurableError> {
    let refuse = |cause: &dyn std::fmt::Display| {
        DurableError::Invalid(format!("the durable input cannot be stored as JSON: {cause}"))
    };
    let mut json = Json::default();
    serde_json::to_writer(&mut json, &Checked::new(input)).map_err(|cause| refuse(&cause))?;
    String::from_utf8(json.bytes).map(Some).map_err(|cause| refuse(&cause))
}

/// Whether two inputs are the same JSON value. A missing input counts as `null`.
pub(super) fn is_same(first: Option<&str>, second: Option<&str>) -> bool {
    let [first, second] = [first, second].map(|input| input.unwrap_or("null"));
    if first == second {
        return true;
    }
    let value = |input| serde_json::from_str::<Value>(input).ok();
    let has_long_number = [first, second]
        .iter()
        .any(|json| json.split(|c: char| !c.is_ascii_digit()).any(|run| run.len() > 18));
    value(first)
        .zip(value(second))
        .is_some_and(|(first, second)| first == second && (is_exact(&first) || !has_long_number))
}

/// A hash that inputs share if they are the same JSON value.
pub(super) fn fingerprint(input: Option<&str>) -> Option<u64> {
    let value: Value = serde_json::from_str(input.unwrap_or("null")).ok()?;
    Some(BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}

/// Whether `value` was read without rounding. serde_json rounds an integer that needs more than 64 bits, so
/// two different ones may be read alike.
fn is_exact(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            !number.is_f64() || number.as_f64().is_some_and(|it| it.abs() < i64::MAX as f64)
        }
        Value::Array(items) => items.iter().all(is_exact),
        Value::Object(fields) => fields.values().all(is_exact),
        _ => true,
    }
}

/// A buffer that stops the encoding as soon as it is too long or too deep.
#[derive(Default)]
struct Json {
    bytes: Vec<u8>,
    depth: usize,
    is_in_text: bool,
    is_escaped: bool,
}

impl io::Write for Json {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > MAX_INPUT_BYTES {
            return Err(io::Error::other(TOO_LONG));
        }
        for byte in bytes {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = true,
                b'"' => self.is_in_text = !self.is_in_text,
                _ if self.is_in_text => {}
                b'[' | b'{' if self.depth == MAX_DEPTH => {
                    return Err(io::Error::other(format!("it is nested more than {MAX_DEPTH} levels deep")));
                }
                b'[' | b'{' => self.depth += 1,
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        self.bytes.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Wraps a value or a serializer, to refuse what serde_json would write as a `null` that reads back as
/// something else. That is a float that is not finite, or a `Some` of a value that is itself `null`.
struct Checked<T> {
    inner: T,
    is_in_some: bool,
}

impl<T> Checked<T> {
    fn new(inner: T) -> Self {
        Self { inner, is_in_some: false }
    }
}

impl<T: Serialize + ?Sized> Serialize for Checked<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(Checked { inner: serializer, is_in_some: self.is_in_some })
    }
}

macro_rules! plain {
    ($($method:ident($($argument:ident: $type:ty),*) $(unless $is_bad:expr => $cause:expr)?;)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            $(if $is_bad {
                return Err(S::Error::custom($cause));
            })?
            self.inner.$method($($argument),*)
        }
    )*};
}

macro_rules! null {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            if self.is_in_some { Err(S::Error::custom(SOME_OF_NULL)) } else { self.inner.$method($($argument),*) }
        }
    )*};
}

macro_rules! opening {
    ($($method:ident($($argument:ident: $type:ty),*) -> $part:ident;)*) => {$(
        type $part = Checked<S::$part>;

        fn $method(self, $($argument: $type),*) -> Result<Self::$part, S::Error> {
            self.inner.$method($($argument),*).map(Checked::new)
        }
    )*};
}

const NOT_FINITE: &str = "it has a number that is NaN or infinite";
const SOME_OF_NULL: &str = "it has a `Some(None)` or a `Some(())`, which would come back as `None`; use an enum with a variant for each case";

impl<S: Serializer> Serializer for Checked<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    plain! {
        serialize_f32(value: f32) unless !value.is_finite() => NOT_FINITE;
        serialize_f64(value: f64) unless !value.is_finite() => NOT_FINITE;
        // The length is checked here because serde_json would search the whole string for escapes before it
        // wrote any of it.
        serialize_str(value: &str) unless value.len() > MAX_INPUT_BYTES => TOO_LONG;
        serialize_bool(value: bool); serialize_char(value: char); serialize_bytes(value: &[u8]);
        serialize_i8(value: i8); serialize_i16(value: i16); serialize_i32(value: i32); serialize_i64(value: i64);
        serialize_u8(value: u8); serialize_u16(value: u16); serialize_u32(value: u32); serialize_u64(value: u64);
        serialize_i128(value: i128); serialize_u128(value: u128);
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str);
    }

    null! {
        serialize_none(); serialize_unit(); serialize_unit_struct(name: &'static str);
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_some(&Checked { inner: value, is_in_some: true })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_struct(name, &Checked { inner: value, is_in_some: self.is_in_some })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_variant(name, index, variant, &Checked::new(value))
    }

    opening! {
        serialize_seq(length: Option<usize>) -> SerializeSeq;
        serialize_map(length: Option<usize>) -> SerializeMap;
        serialize_tuple(length: usize) -> SerializeTuple;
        serialize_tuple_struct(name: &'static str, length: usize) -> SerializeTupleStruct;
        serialize_struct(name: &'static str, length: usize) -> SerializeStruct;
        serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> SerializeTupleVariant;
        serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, length: usize) -> SerializeStructVariant;
    }
}

macro_rules! parts {
    ($($part:ident: $($method:ident($($field:ident)?)),+;)*) => {$(
        impl<S: ser::$part> ser::$part for Checked<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: &'static str,)? value: &T) -> Result<(), S::Error> {
                self.inner.$method($($field,)? &Checked::new(value))
            })+

            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    )*};
}

parts! {
    SerializeSeq: serialize_element();
    SerializeMap: serialize_key(), serialize_value();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeStruct: serialize_field(field);
    SerializeTupleVariant: serialize_field();
    SerializeStructVariant: serialize_field(field);
}
