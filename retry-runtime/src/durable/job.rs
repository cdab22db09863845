//! A kind of work, by name and type.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;

use super::error::check_text;
use super::input::encode;
use super::transition::Id;
use super::{DurableError, Enqueue, MAX_KEY_BYTES, Store};

/// A kind of work: a name, and the type of its input.
///
/// It ties together the function that does the work (`durable(job = …)`), those who [enqueue](Self::enqueue)
/// it, and the [`Worker`](super::Worker) that runs it. It shares records with a function of that `name`.
pub struct Job<Input> {
    name: &'static str,
    input: PhantomData<fn(Input) -> Input>,
}

impl<Input> Job<Input> {
    /// The job whose records have this name. Keep the name when the code is renamed.
    pub const fn new(name: &'static str) -> Self {
        Self { name, input: PhantomData }
    }

    /// The name of its records.
    pub const fn name(&self) -> &'static str {
        self.name
    }
}

impl<Input: Serialize> Job<Input> {
    /// Stores work for a worker to run. Awaiting it returns once the record is committed, with no attempt
    /// spent.
    ///
    /// The policy and deadline begin with the first attempt. If `key` has unfinished work with the same
    /// input, that is kept. With another input, this fails with [`DurableError::Conflict`].
    pub fn enqueue<'a>(&self, store: &Store, key: impl Display, input: &Input) -> Enqueue<'a> {
        let key = key.to_string();
        let input =
            store.check(self.name).and(check_text("key", &key, MAX_KEY_BYTES)).and_then(|()| encode(input));
        Enqueue {
            store: store.clone(),
            id: Id::new(self.name, key),
            input,
            after: Duration::ZERO,
            replaces: false,
            transaction: None,
        }
    }

    #[doc(hidden)]
    pub fn encode(&self, input: &Input) -> Result<Option<String>, DurableError> {
        encode(input)
    }
}

impl<Input> Clone for Job<Input> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Input> Copy for Job<Input> {}

impl<Input> fmt::Debug for Job<Input> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.name).finish()
    }
}
