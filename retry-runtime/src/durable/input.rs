//! An input as JSON, refused where JSON would not give it back.

use std::io;

use serde::ser::{self, Error as _, Serialize, Serializer};

use super::{DurableError, MAX_INPUT_BYTES};

/// serde_json reads no deeper.
const MAX_DEPTH: usize = 127;
const TOO_LONG: &str = "it is too long; the limit is 1 MiB";

/// The input as it is stored.
pub fn encode(input: &(impl Serialize + ?Sized)) -> Result<Option<String>, DurableError> {
    let refuse = |cause: &dyn std::fmt::Display| {
        DurableError::Invalid(format!("the durable input cannot be stored as JSON: {cause}"))
    };
    let mut json = Json::default();
    serde_json::to_writer(&mut json, &Checked(input)).map_err(|cause| refuse(&cause))?;
    String::from_utf8(json.bytes).map(Some).map_err(|cause| refuse(&cause))
}

/// Stops the encoding as soon as it is too long or too deep.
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

/// Wraps a value, a serializer or a part of one, to see each float: serde_json writes one that is not finite
/// as `null`.
struct Checked<T>(T);

impl<T: Serialize + ?Sized> Serialize for Checked<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Checked(serializer))
    }
}

macro_rules! plain {
    ($($method:ident($($argument:ident: $type:ty),*) $(unless $is_bad:expr => $cause:expr)?;)*) => {$(
        fn $method(self, $($argument: $type),*) -> Result<S::Ok, S::Error> {
            $(if $is_bad {
                return Err(S::Error::custom($cause));
            })?
            self.0.$method($($argument),*)
        }
    )*};
}

macro_rules! wrapping {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $($argument: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.0.$method($($argument,)* &Checked(value))
        }
    )*};
}

macro_rules! opening {
    ($($method:ident($($argument:ident: $type:ty),*) -> $part:ident;)*) => {$(
        type $part = Checked<S::$part>;

        fn $method(self, $($argument: $type),*) -> Result<Self::$part, S::Error> {
            self.0.$method($($argument),*).map(Checked)
        }
    )*};
}

const NOT_FINITE: &str = "it has a number that is NaN or infinite";

impl<S: Serializer> Serializer for Checked<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    plain! {
        serialize_f32(value: f32) unless !value.is_finite() => NOT_FINITE;
        serialize_f64(value: f64) unless !value.is_finite() => NOT_FINITE;
        // serde_json would search all of it for escapes before it wrote any.
        serialize_str(value: &str) unless value.len() > MAX_INPUT_BYTES => TOO_LONG;
        serialize_bool(value: bool); serialize_char(value: char); serialize_bytes(value: &[u8]);
        serialize_i8(value: i8); serialize_i16(value: i16); serialize_i32(value: i32); serialize_i64(value: i64);
        serialize_u8(value: u8); serialize_u16(value: u16); serialize_u32(value: u32); serialize_u64(value: u64);
        serialize_i128(value: i128); serialize_u128(value: u128);
        serialize_none(); serialize_unit(); serialize_unit_struct(name: &'static str);
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str);
    }

    wrapping! {
        serialize_some();
        serialize_newtype_struct(name: &'static str);
        serialize_newtype_variant(name: &'static str, index: u32, variant: &'static str);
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
                self.0.$method($($field,)? &Checked(value))
            })+

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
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
