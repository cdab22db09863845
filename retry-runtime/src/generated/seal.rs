//! Stops other crates from implementing our helper traits, so that their hidden methods can change.

/// No other crate can name this, and so none can implement a trait that requires a constant of it.
/// A private supertrait would do the same, but would show in compile errors.
pub struct Seal;
