//! What a row of the options table can say.

use proc_macro2::TokenStream;

use super::Options;
use crate::parse::value::Value;

/// A step of the runtime's `Call`, to which parts are lent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    /// It may hold an attempt back, or refuse it.
    Admit,
    /// The store's: it gives the work its idempotency key.
    Claim,
    Begin,
    /// A second attempt is to start beside the first, or the first of two has failed.
    Hedge,
    Decide,
    Wait,
    /// It may end the call during a wait, so the failure is kept until then.
    Interrupt,
    /// `succeed` and `give_up`.
    End,
}

/// A part, as generated code has it.
pub(crate) struct Lent {
    /// Statements that come once, before the loop.
    pub(crate) setup: TokenStream,
    /// What each of its steps is handed.
    pub(crate) part: TokenStream,
}

/// What an option adds to the loop.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Nothing of its own.
    Setting,
    /// A `Part` of the runtime's for these steps, made from the option's value.
    Part(&'static [Step], fn(&TokenStream, &Options) -> Lent),
    /// The user's code, in a slot between the steps.
    Slot,
}

/// An option that another cannot stand beside.
pub(crate) struct Conflict {
    /// The other, as it is written.
    pub(crate) with: &'static str,
    pub(crate) why: &'static str,
    pub(crate) applies: fn(&Options) -> bool,
}

pub(super) const fn against(with: &'static str, why: &'static str) -> Conflict {
    Conflict { with, why, applies: |_| true }
}

pub(super) type Read = fn(&mut Options, &Value<'_>) -> syn::Result<()>;

pub(crate) struct Spec {
    pub(crate) name: &'static str,
    pub(super) example: &'static str,
    /// Without one, the value is an expression.
    pub(super) read: Option<Read>,
    /// Whether it has an effect as it is written, which `blocking = false` has not.
    pub(super) is_on: fn(&Options) -> bool,
    /// Its line in the generated docs, where `{}` stands for its value.
    pub(crate) note: Option<&'static str>,
    pub(crate) role: Role,
    /// The runtime's macro that asks for its feature.
    pub(crate) feature: Option<&'static str>,
    /// What it needs of an operating system.
    pub(crate) host: Option<&'static str>,
    pub(crate) conflicts: &'static [Conflict],
    /// It may be given more than once.
    pub(super) repeats: bool,
}

/// Starts a row from a name and a correct use.
pub(super) const fn option(name: &'static str, example: &'static str) -> Spec {
    Spec {
        name,
        example,
        read: None,
        is_on: |_| true,
        note: None,
        role: Role::Setting,
        feature: None,
        host: None,
        conflicts: &[],
        repeats: false,
    }
}

impl Spec {
    pub(super) const fn read(self, read: Read) -> Self {
        Self { read: Some(read), ..self }
    }

    pub(super) const fn on_if(self, is_on: fn(&Options) -> bool) -> Self {
        Self { is_on, ..self }
    }

    pub(super) const fn note(self, note: &'static str) -> Self {
        Self { note: Some(note), ..self }
    }

    pub(super) const fn part(self, steps: &'static [Step], lend: fn(&TokenStream, &Options) -> Lent) -> Self {
        Self { role: Role::Part(steps, lend), ..self }
    }

    pub(super) const fn repeats(self) -> Self {
        Self { repeats: true, ..self }
    }

    pub(super) const fn slot(self) -> Self {
        Self { role: Role::Slot, ..self }
    }

    pub(super) const fn feature(self, gate: &'static str) -> Self {
        Self { feature: Some(gate), ..self }
    }

    pub(super) const fn host(self, needed: &'static str) -> Self {
        Self { host: Some(needed), ..self }
    }

    pub(super) const fn conflicts(self, conflicts: &'static [Conflict]) -> Self {
        Self { conflicts, ..self }
    }
}
