//! What a pattern binds, and how.

use syn::visit::Visit;
use syn::{Expr, Pat, PatIdent};

/// Whether the pattern binds a variable. A name with a capital is assumed to be a variant or a constant.
pub(super) fn is_variable(binding: &PatIdent) -> bool {
    !binding.ident.to_string().starts_with(char::is_uppercase)
}

/// The variables that it binds, at any depth.
pub(super) fn bindings(pattern: &Pat) -> Vec<&PatIdent> {
    struct Bindings<'a>(Vec<&'a PatIdent>);

    impl<'a> Visit<'a> for Bindings<'a> {
        fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
            self.0.extend(is_variable(binding).then_some(binding));
            syn::visit::visit_pat_ident(self, binding);
        }

        /// A guard's own bindings do not belong to the pattern, so expressions are skipped.
        fn visit_expr(&mut self, _: &'a Expr) {}
    }

    let mut bindings = Bindings(Vec::new());
    bindings.visit_pat(pattern);
    bindings.0
}

pub(super) fn binds_by_value(pattern: &Pat) -> bool {
    bindings(pattern).iter().any(|binding| binding.by_ref.is_none())
}

pub(super) fn binds_by_ref(pattern: &Pat) -> bool {
    bindings(pattern).iter().any(|binding| binding.by_ref.is_some())
}
