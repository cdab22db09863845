//! The error of `tokio::time::timeout`.

use tokio::time::error::Elapsed;

use crate::Transient;
use crate::classify::{ErrorDetails, ErrorText};

impl Transient for Elapsed {
    fn is_transient(&self) -> bool {
        true
    }

    fn __retry_details(&self) -> ErrorDetails {
        ErrorDetails { is_timeout: true, ..ErrorDetails::NONE }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}
