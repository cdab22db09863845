//! Types that hold any error. Each answers as the outermost cause that this crate knows.

use core::error::Error;
use core::time::Duration;

use crate::Transient;
use crate::classify::{ErrorText, Link, Wrapper};

macro_rules! wrappers {
    ($($(#[$only:meta])* $wrapper:ty => |$this:ident| ($error:expr, $text:expr),)*) => {$(
        $(#[$only])*
        #[diagnostic::do_not_recommend]
        impl Transient for $wrapper {
            fn is_transient(&self) -> bool {
                self.__retry_cause().outermost().is_some_and(Transient::is_transient)
            }

            fn retry_after(&self) -> Option<Duration> {
                self.__retry_cause().hint()
            }

            fn had_no_effect(&self) -> bool {
                self.__retry_cause().outermost().is_some_and(Transient::had_no_effect)
            }

            fn __retry_status(&self) -> Option<u16> {
                self.__retry_cause().outermost()?.__retry_status()
            }

            fn __retry_cause(&self) -> Link<'_> {
                let $this = self;
                Link::at($error)
            }

            fn __retry_text(&self) -> ErrorText<'_> {
                let $this = self;
                $text
            }
        }
    )*};
}

wrappers! {
    dyn Error => |error| (error, ErrorText::Error(error)),
    dyn Error + Send => |error| (error, ErrorText::Error(error)),
    dyn Error + Send + Sync => |error| (error, ErrorText::Error(error)),
    #[cfg(feature = "anyhow")] anyhow::Error => |error| (&**error, ErrorText::Display(error)),
    #[cfg(feature = "eyre")] eyre::Report => |error| (&**error, ErrorText::Display(error)),
}

// Method lookup ignores lifetimes, so these must hold for a trait object that borrows too.
impl Wrapper for dyn Error + '_ {}
impl Wrapper for dyn Error + Send + '_ {}
impl Wrapper for dyn Error + Send + Sync + '_ {}
#[cfg(feature = "anyhow")]
impl Wrapper for anyhow::Error {}
#[cfg(feature = "eyre")]
impl Wrapper for eyre::Report {}
