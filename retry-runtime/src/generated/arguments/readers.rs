//! Asks, by method lookup, whether an argument points to a reader.

use core::marker::PhantomData;

/// Stands for the type `T` that an argument points to.
pub struct Pointee<T: ?Sized>(PhantomData<T>);

/// The answer for a type that is `Read` or `AsyncRead`. For any other it is `()`.
pub struct Reader;

impl<T: ?Sized> Pointee<T> {
    /// Returns the marker for an argument's type.
    #[inline(always)]
    pub fn of(_: Option<&T>) -> Self {
        Self(PhantomData)
    }
}

#[cfg(not(target_os = "none"))]
impl<T: std::io::Read + ?Sized> Pointee<T> {
    /// Says that the type is a reader. Method lookup tries this first, and then the traits below.
    #[inline(always)]
    pub fn ask_reader(self) -> Reader {
        Reader
    }
}

/// Answers for a type that implements tokio's `AsyncRead`.
pub trait IsAsyncReader: Sized {
    /// Says that the type is a reader.
    #[inline(always)]
    fn ask_reader(self) -> Reader {
        Reader
    }
}

#[cfg(feature = "tokio")]
impl<T: tokio::io::AsyncRead + ?Sized> IsAsyncReader for Pointee<T> {}

/// Answers for a type that is not a reader.
pub trait IsNoReader {
    /// Returns `()`, so that the argument is accepted.
    #[inline(always)]
    fn ask_reader(&self) {}
}

impl<T: ?Sized> IsNoReader for Pointee<T> {}

impl<T: ?Sized> Pointee<&mut T> {
    /// Looks through a `&mut` that a type alias hides from the macro.
    #[inline(always)]
    pub fn shared_cursor(self) -> Pointee<T> {
        Pointee(PhantomData)
    }
}

// `T` is sized here, which leaves out `&[u8]`. Each copy of a slice has a position of its own, so it is safe.
impl<T> Pointee<&T> {
    /// Keeps a reference such as `&File`, whose copies would all share one position.
    #[inline(always)]
    pub fn shared_cursor(self) -> Self {
        self
    }
}

/// Answers for an argument whose copies share no position.
pub trait HasNoCursor {
    /// Returns a marker that is never a reader.
    #[inline(always)]
    fn shared_cursor(&self) -> Pointee<()> {
        Pointee(PhantomData)
    }
}

impl<T: ?Sized> HasNoCursor for Pointee<T> {}
