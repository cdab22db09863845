//! Advice about `#[derive(Transient)]`.

use std::io;
use std::time::Duration;

use retry_runtime::Transient;

// message: `forward` needs a field to ask: the only one, or one that is named `source` or marked `#[source]`
//   or `#[from]`
// advice: the only one
#[derive(Transient)]
#[transient(forward)]
struct Only(io::Error);

// advice: named `source`
#[derive(Transient)]
#[transient(forward)]
struct Named {
    path: String,
    source: io::Error,
}

// advice: marked `#[source]` or `#[from]`
#[derive(Debug, thiserror::Error, Transient)]
enum Marked {
    #[error("cannot read {0}")]
    #[transient(forward)]
    Source(String, #[source] io::Error),
    #[error("cannot write")]
    #[transient(forward)]
    From(#[from] io::Error),
}

// message: this is marked twice; keep one of `transient`, `transient(no_effect)` and `transient(forward)`
// advice: keep one of `transient`, `transient(no_effect)` and `transient(forward)`
#[derive(Transient)]
enum Once {
    #[transient]
    Plain(io::Error),
    #[transient(no_effect)]
    NoEffect(io::Error),
    #[transient(forward)]
    Forward(io::Error),
}

// message: `#[transient]` goes on the variant or struct; write `#[transient(forward)]` there to ask this
//   field
// advice: write `#[transient(forward)]` there to ask this field
#[derive(Transient)]
enum OnVariant {
    #[transient(forward)]
    Io(io::Error),
}

// message: an enum is not transient as a whole; put `#[transient]` on each variant that is
// advice: put `#[transient]` on each variant that is
#[derive(Transient)]
enum Each {
    #[transient]
    Busy,
    Denied,
}

// message: `crate` goes on the enum, not on a variant
// advice: `crate` goes on the enum
#[derive(Transient)]
#[transient(crate = retry_runtime)]
enum Renamed {
    Denied,
}

// message: write `#[transient]` alone, and leave it off what is permanent
// advice: write `#[transient]` alone, and leave it off what is permanent
#[derive(Transient)]
enum Alone {
    #[transient]
    Busy,
    Denied,
}

// message: unknown option `sometimes`; the options are `forward`, `no_effect`, `crate`
// advice: the options are `forward`, `no_effect`, `crate`
#[derive(Transient)]
#[transient(crate = retry_runtime)]
enum Known {
    #[transient(forward)]
    Io(io::Error),
    #[transient(no_effect)]
    Odd,
}

// message: `#[retry_after]` goes on the field that holds the duration
// advice: goes on the field
#[derive(Transient)]
enum OnField {
    Busy(#[retry_after] Duration),
}

// message: only one field can be `#[retry_after]`; remove the mark from the others
// advice: remove the mark from the others
#[derive(Transient)]
enum OneHint {
    Throttled(#[retry_after] Duration, Duration),
}

// message: a `#[retry_after]` field is a `Duration` or an `Option<Duration>`, not `u64`
// advice: a `Duration` or an `Option<Duration>`
#[derive(Transient)]
enum Hints {
    #[transient]
    Busy(#[retry_after] Duration),
    #[transient]
    Throttled(#[retry_after] Option<Duration>),
}

// message: `Transient` cannot be derived for a union; implement it by hand
// advice: implement it by hand
impl Transient for Code {
    fn is_transient(&self) -> bool {
        true
    }
}

union Code {
    number: u32,
}
