//! Asks, by method lookup, whether an argument points to a reader.

use core::marker::PhantomData;

/// Stands for the type `T` that an argument points to.
pub struct Pointee<T: ?Sized>(PhantomData<T>);

/// The answer for a type that is `Read` or `AsyncRead`. For any other it is `()`.
pub struct Reader;

impl<T: ?Sized> Pointee<T> {
    /// The one for an argument.
    #[inline(always)]
    pub fn of(_: Option<&T>) -> Self {
        Self(PhantomData)
    }
}

#[cfg(not(target_os = "none"))]
impl<T: std::io::Read + ?Sized> Pointee<T> {
    /// Lookup tries this first, and then the traits below.
    #[inline(always)]
    pub fn ask_reader(self) -> Reader {
        Reader
    }
}

/// It is one of tokio's readers.
pub trait IsAsyncReader: Sized {
    /// So it is a reader.
    #[inline(always)]
    fn ask_reader(self) -> Reader {
        Reader
    }
}

#[cfg(feature = "tokio")]
impl<T: tokio::io::AsyncRead + ?Sized> IsAsyncReader for Pointee<T> {}

/// It is anything else.
pub trait IsNoReader {
    /// So there is nothing to refuse.
    #[inline(always)]
    fn ask_reader(&self) {}
}

impl<T: ?Sized> IsNoReader for Pointee<T> {}

impl<T: ?Sized> Pointee<&mut T> {
    /// The argument is a `&mut` behind an alias.
    #[inline(always)]
    pub fn shared_cursor(self) -> Pointee<T> {
        Pointee(PhantomData)
    }
}

// `T` is sized, which leaves out `&[u8]`: each copy of that has a position of its own.
impl<T> Pointee<&T> {
    /// The argument is a reference such as `&File`, whose copies would share one position.
    #[inline(always)]
    pub fn shared_cursor(self) -> Self {
        self
    }
}

/// It is any other argument.
pub trait HasNoCursor {
    /// So there is nothing to ask about.
    #[inline(always)]
    fn shared_cursor(&self) -> Pointee<()> {
        Pointee(PhantomData)
    }
}

impl<T: ?Sized> HasNoCursor for Pointee<T> {}
