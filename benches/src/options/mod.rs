//! Each option on the attribute, and its twin: a hand-written loop that does the same job.

pub mod annotated;
pub mod by_hand;

use crate::Measure;

/// Applies `measure` to each option and then to its twin, under one name.
pub fn each(measure: &mut impl Measure) {
    macro_rules! apply {
        ($($name:ident)*) => {$(
            measure.measure(stringify!($name), annotated::$name);
            measure.measure(stringify!($name), by_hand::$name);
        )*};
    }
    apply! {
        retrying unlimited jitter policy blocking sleep
        when until retry_after idempotent case recover shared_recover
        on_retry on_give_up fallback map_err context control
        deadline reset_after within attempt_timeout cancel inner_retries
        budget cooldown wait_for hedge breaker
    }
}
