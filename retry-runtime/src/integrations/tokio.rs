//! The error of `tokio::time::timeout`.

use tokio::time::error::Elapsed;

use crate::Transient;
use crate::classify::{ErrorText, Signs};

impl Transient for Elapsed {
    fn is_transient(&self) -> bool {
        true
    }

    fn __retry_signs(&self) -> Signs {
        Signs { is_timeout: true, ..Signs::NONE }
    }

    fn __retry_text(&self) -> ErrorText<'_> {
        ErrorText::Display(self)
    }
}
