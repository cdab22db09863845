//! `seed`.

use crate::platform::random;
use crate::protocol::{Failure, Part, Site};

/// What makes this device's jitter its own.
#[derive(Debug)]
pub struct Seed(pub u64);

impl Part for Seed {
    fn review(&mut self, _: &Site, _: &mut Failure) {
        random::stir(self.0);
    }
}
