//! Looks for the type `T` that `on` names, in an error of type `E`.
//!
//! Generated code makes a [`Search`], calls `inside` to let it see the error's fields, and turns it into a
//! [`Finder`]. Each step is a ladder, and records what it has learnt in a type parameter.

use core::error::Error;
use core::marker::PhantomData;
#[cfg(not(target_os = "none"))]
use std::io;

use super::chain::ErrorObject;
use super::fields::{ContextValue, FindContext, HoldsContext, NoWrapper};
use super::link::Start;
use super::rule::Matches;
use super::{Classification, IsTransient, Same, Satisfied, SeeThrough, TypeTag};
use crate::Transient;

/// Marks a chain of causes that starts at the error itself.
pub struct Whole;
/// Marks a chain that starts at the error's `source()`.
pub struct Sources;
/// Marks a type that is not an error, and so has no chain.
pub struct NoChain;

/// Says how much of a chain of causes a search can follow.
pub trait Chain {
    /// The marker to use instead once the error's fields can be seen.
    type WithFields;
}

impl Chain for Whole {
    type WithFields = Self;
}

impl Chain for Sources {
    type WithFields = Self;
}

impl Chain for NoChain {
    type WithFields = Sources;
}

/// A chain that has at least one link to follow.
#[diagnostic::on_unimplemented(
    message = "`cause(transient)` has no causes to ask: the function's error does not implement `std::error::Error`",
    label = "never matches",
    note = "write `when = |error| …` to test the error yourself"
)]
pub trait HasLinks {}
#[diagnostic::do_not_recommend]
impl HasLinks for Whole {}
#[diagnostic::do_not_recommend]
impl HasLinks for Sources {}

/// The error is, or points to, a `Target` of which only `source()` can be seen.
pub struct Opaque<Target: ?Sized>(PhantomData<Target>);
/// The error is anyhow's or eyre's, whose context may be a `T` even if that is no error.
pub struct HasContext;

/// Says how much of the error can be seen. It is [`Opaque`], [`HasContext`], or [`Satisfied`] if everything
/// can.
pub trait Visibility {
    /// The type that must implement `CanHold` when no chain of an `E` can contain a `T`.
    type Holder<E>;
}

impl<Target: ?Sized> Visibility for Opaque<Target> {
    type Holder<E> = E;
}

impl Visibility for Satisfied {
    type Holder<E> = E;
}

impl Visibility for HasContext {
    type Holder<E> = Satisfied;
}

/// Marks an error that cannot hide a cause itself.
pub trait IsOpen {}
impl IsOpen for Satisfied {}
impl IsOpen for HasContext {}
impl<Target: ErrorObject + ?Sized> IsOpen for Opaque<Target> {}

pub(super) type AsTransient<E> = fn(&E) -> Option<&dyn Transient>;

/// A search for a `T` that has not been given its test yet.
pub struct Search<E, T, C, S> {
    paths: SearchPaths<E, T>,
    types: PhantomData<(C, S)>,
}

/// The places in an error where a search looks.
struct SearchPaths<E, T> {
    start: Start<E>,
    /// Gives access to the error's fields. If it is `None`, the search follows only `source()`.
    fields: Option<AsTransient<E>>,
    context: FindContext<E, T>,
}

impl<E, T, C, S> Clone for Search<E, T, C, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E, T, C, S> Copy for Search<E, T, C, S> {}

impl<E, T> Clone for SearchPaths<E, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E, T> Copy for SearchPaths<E, T> {}

impl<E, T> SearchPaths<E, T> {
    #[inline(always)]
    fn in_chain<'a, Found: Error + 'static>(
        self,
        error: &'a E,
        test: &mut dyn FnMut(&Found) -> bool,
    ) -> Option<&'a Found> {
        match self.fields {
            Some(fields) => (self.start)(error).with(fields(error)).find(test),
            None => (self.start)(error).find_source(test),
        }
    }

    #[inline(always)]
    fn in_context<'a>(self, error: &'a E, test: &mut dyn FnMut(&T) -> bool) -> Option<&'a T> {
        (self.context)(error).filter(|found| test(found))
    }

    #[inline(always)]
    fn anywhere<'a>(self, error: &'a E, test: &mut dyn FnMut(&T) -> bool) -> Option<&'a T>
    where
        T: Error + 'static,
    {
        self.in_context(error, test).or_else(|| self.in_chain(error, test))
    }
}

impl<E, T, C, S> Search<E, T, C, S> {
    #[inline(always)]
    pub(super) fn new(_: PhantomData<T>, start: Start<E>) -> Self {
        Self { paths: SearchPaths { start, fields: None, context: |_| None }, types: PhantomData }
    }

    #[inline(always)]
    fn seeing<C2, S2>(self, fields: AsTransient<E>, context: FindContext<E, T>) -> Search<E, T, C2, S2> {
        Search { paths: SearchPaths { fields: Some(fields), context, ..self.paths }, types: PhantomData }
    }

    /// Returns a function that gives the error as `Transient`, if the search can see its fields.
    #[inline(always)]
    pub(super) fn own(self) -> AsTransient<E> {
        self.paths.fields.unwrap_or(|_| None)
    }
}

impl<E, C, S> Search<E, (), C, S> {
    /// Returns the matcher for `cause(transient)`.
    #[inline(always)]
    pub fn outermost(self) -> IsTransient<E>
    where
        C: HasLinks,
    {
        IsTransient::outermost(self.paths.start)
    }
}

// Lets the search look further than `source()`. `HoldsContext` explains the closure.
ladder! {
    impl[E, T, C, S] Search<E, T, C, S> where [E: SeeThrough, T: ContextValue, C: Chain] {
        fn inside(self, _find: FindContext<NoWrapper, T>) -> Search<E, T, C::WithFields, Satisfied> {
            self.seeing(|error| Some(error), E::__retry_context)
        }
    }
    InsideFields[E, T, C, S, Longer] for Search<E, T, C, S> where [E: SeeThrough, C: Chain<WithFields = Longer>] {
        fn inside(self, _find: FindContext<NoWrapper, T>) -> Search<E, T, Longer, Satisfied> {
            self.seeing(|error| Some(error), |_| None)
        }
    }
    InsideWrapper[E, T, C, S] for Search<E, T, C, S> where [E: HoldsContext, T: ContextValue] {
        fn inside(&self, find: FindContext<E, T>) -> Search<E, T, C, HasContext> { self.seeing(|_| None, find) }
    }
    NothingInside[E, T, C, S] for Search<E, T, C, S> where [] {
        fn inside(&mut self, _find: FindContext<NoWrapper, T>) -> Self { self.seeing(|_| None, |_| None) }
    }
}

/// Infers the type that a closure's pattern matches. Unlike a macro, inference sees through aliases, imports
/// and generics.
#[inline(always)]
pub fn type_of<T>(_: impl FnOnce(T)) -> PhantomData<T> {
    PhantomData
}

type Find<E, T, Found> =
    for<'a> fn(&'a E, SearchPaths<E, T>, &mut dyn FnMut(&T) -> bool) -> Option<&'a Found>;

/// Matches an `E` that holds a `T` which passes the test `F`.
///
/// `Holder` is a [`Visibility`]. If an `E` can never hold a `T`, it is `E` instead, which `CanHold` then
/// refuses.
pub struct Finder<E, T, Found, F, Holder = Satisfied> {
    find: Find<E, T, Found>,
    paths: SearchPaths<E, T>,
    test: F,
    facts: fn(&Found, &mut Classification),
    holder: PhantomData<Holder>,
}

impl<E, T, Found, F, Holder> Finder<E, T, Found, F, Holder> {
    #[inline(always)]
    fn new(paths: SearchPaths<E, T>, test: F, find: Find<E, T, Found>) -> Self {
        Self { find, paths, test, facts: |_, _| {}, holder: PhantomData }
    }

    #[inline(always)]
    fn held_by<Other>(self) -> Finder<E, T, Found, F, Other> {
        let Self { find, paths, test, facts, .. } = self;
        Finder { find, paths, test, facts, holder: PhantomData }
    }

    /// Returns the tag for the type that it finds.
    pub fn type_tag(self) -> TypeTag<Found> {
        TypeTag::NEW
    }
}

ladder! {
    // Here `E` is `T` itself, and may also wrap another `T`.
    impl[E, T, S] Search<E, T, Whole, S> where [E: Same<T>, T: Error + 'static] {
        fn find[F: FnMut(&T, &Classification) -> bool](self, test: F) -> Finder<E, T, T, F> {
            Finder::new(self.paths, test, |error: &E, paths, test| {
                if test(error.same()) { Some(error.same()) } else { paths.anywhere(error, test) }
            })
        }
    }
    Itself[E, T, C, S] for Search<E, T, C, S> where [E: Same<T>] {
        fn find[F: FnMut(&T, &Classification) -> bool](self, test: F) -> Finder<E, T, T, F> {
            Finder::new(self.paths, test, |error: &E, _, test| Some(error.same()).filter(|found| test(found)))
        }
    }
    BehindPointer[E, T] for Search<E, T, Whole, Opaque<T>> where [T: Error + 'static] {
        fn find[F: FnMut(&T, &Classification) -> bool](self, test: F) -> Finder<E, T, T, F> {
            Finder::new(self.paths, test, |error, paths, test| paths.anywhere(error, test))
        }
    }
    InChain[E, T, C, S] for Search<E, T, C, S> where [C: HasLinks, T: Error + 'static] {
        fn find[F: FnMut(&T, &Classification) -> bool](&self, test: F) -> Finder<E, T, T, F, S> {
            Finder::new(self.paths, test, |error, paths, test| paths.anywhere(error, test))
        }
    }
    // A pattern on `io::ErrorKind` stands for an `io::Error` of that kind.
    #[cfg(not(target_os = "none"))]
    OfKind[E, C, S] for Search<E, io::ErrorKind, C, S> where [C: HasLinks] {
        fn find[F: FnMut(&io::ErrorKind, &Classification) -> bool](&self, test: F) -> Finder<E, io::ErrorKind, io::Error, F, S> {
            Finder::new(self.paths, test, |error, paths, test| {
                paths.in_chain(error, &mut |found: &io::Error| test(&found.kind()))
            })
        }
    }
    Nowhere[E, T, C, S, Holder] for Search<E, T, C, S> where [S: Visibility<Holder<E> = Holder>] {
        fn find[F: FnMut(&T, &Classification) -> bool](&mut self, test: F) -> Finder<E, T, T, F, Holder> {
            Finder::new(self.paths, test, |error, paths, test| paths.in_context(error, test))
        }
    }
}

// Makes the finder report the hint and effect of what it finds, if that type implements `Transient`.
ladder! {
    impl[E, T, Found, F, Holder] Finder<E, T, Found, F, Holder> where [Found: Transient] {
        fn with_facts(self) -> Self { Self { facts: |found, classification| *classification = classification.or(Classification::of(found)), ..self } }
    }
    NoFacts[E, T, Found, F, Holder] for Finder<E, T, Found, F, Holder> where [] {
        fn with_facts(self) -> Self { self }
    }
}

/// A `Holder` whose type converts from a `Found`, and so may keep one behind `#[error(transparent)]`.
pub trait MayHide<Found> {
    /// The type that may hide it.
    type Target;
}

impl<Target: From<Found>, Found> MayHide<Found> for Opaque<Target> {
    type Target = Target;
}

// If the error's type may hide what is searched for, this makes that type the `Holder`. `ShowsItsCause` then
// refuses it.
ladder! {
    impl[E, T, Found, F, Holder] Finder<E, T, Found, F, Holder> where [Holder: MayHide<Found>] {
        fn in_sight(self) -> Finder<E, T, Found, F, Holder::Target> { self.held_by() }
    }
    InSight[E, T, Found, F, Holder] for Finder<E, T, Found, F, Holder> where [] {
        fn in_sight(self) -> Finder<E, T, Found, F> { self.held_by() }
    }
}

impl<E, T, Found, F: FnMut(&T, &Classification) -> bool, Holder> Matches<E>
    for Finder<E, T, Found, F, Holder>
{
    #[inline(always)]
    fn matches(self, error: &E, classification: &mut Classification) -> bool {
        let mut test = self.test;
        let found = (self.find)(error, self.paths, &mut |found| test(found, classification));
        found.map(|found| (self.facts)(found, classification)).is_some()
    }
}
