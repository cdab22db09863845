//! What a pattern binds, and how.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Expr, FieldPat, Pat, PatIdent, PatRest, PatWild, Token};

use crate::tokens::words;

/// A name with a capital is taken for a variant or a constant.
pub(super) fn is_variable(binding: &PatIdent) -> bool {
    !binding.ident.to_string().starts_with(char::is_uppercase)
}

/// What stands in a pattern, at any depth.
#[derive(Default)]
struct Contents<'a> {
    bindings: Vec<&'a PatIdent>,
    /// It has a `_` or a `..`.
    skips: bool,
    /// The names that stand under an attribute, or in a guard that cannot be rewritten.
    fixed: Vec<String>,
}

impl<'a> Visit<'a> for Contents<'a> {
    fn visit_pat_ident(&mut self, binding: &'a PatIdent) {
        self.bindings.extend(is_variable(binding).then_some(binding));
        syn::visit::visit_pat_ident(self, binding);
    }

    fn visit_field_pat(&mut self, field: &'a FieldPat) {
        if !field.attrs.is_empty() {
            self.fixed.extend(words(field.pat.to_token_stream()));
        }
        self.visit_pat(&field.pat);
    }

    fn visit_pat_rest(&mut self, _: &'a PatRest) {
        self.skips = true;
    }

    fn visit_pat_wild(&mut self, _: &'a PatWild) {
        self.skips = true;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        use Expr::{Binary, Call, Cast, Field, Group, Index, MethodCall, Paren, Path, Reference, Unary};
        match expression {
            Binary(_) | Call(_) | Cast(_) | Field(_) | Group(_) | Index(_) | MethodCall(_) | Paren(_)
            | Path(_) | Reference(_) | Unary(_) => {
                syn::visit::visit_expr(self, expression);
            }
            other => self.fixed.extend(words(other.to_token_stream())),
        }
    }
}

fn contents(pattern: &Pat) -> Contents<'_> {
    let mut contents = Contents::default();
    contents.visit_pat(pattern);
    contents
}

pub(super) fn bindings(pattern: &Pat) -> Vec<&PatIdent> {
    contents(pattern).bindings
}

pub(super) fn binds_by_value(pattern: &Pat) -> bool {
    bindings(pattern).iter().any(|binding| binding.by_ref.is_none())
}

pub(super) fn binds_by_ref(pattern: &Pat) -> bool {
    bindings(pattern).iter().any(|binding| binding.by_ref.is_some())
}

/// Whether the pattern leaves a part of its subject where it is.
pub(super) fn leaves_something(pattern: &Pat) -> bool {
    contents(pattern).skips || binds_by_ref(pattern)
}

/// Makes `pattern` borrow what it took by value, and gives the bindings as they were written.
///
/// The subject must be no reference. Deeper down, a plain name may bind a reference, so it is left alone unless
/// a `ref` beside it shows otherwise.
pub(super) fn borrow_instead(pattern: &mut Pat) -> Vec<PatIdent> {
    struct Borrower {
        fixed: Vec<String>,
        /// How many more levels are known to be matched by value.
        levels: usize,
        taken: Vec<PatIdent>,
    }

    impl VisitMut for Borrower {
        fn visit_pat_mut(&mut self, pattern: &mut Pat) {
            let levels = self.levels;
            self.levels = match pattern {
                Pat::Guard(_) | Pat::Or(_) | Pat::Paren(_) | Pat::Type(_) | Pat::Ident(_) => levels,
                _ if binds_by_ref(pattern) => 1,
                _ => levels.saturating_sub(1),
            };
            syn::visit_mut::visit_pat_mut(self, pattern);
            self.levels = levels;
        }

        fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
            let is_plain = is_variable(binding) && binding.by_ref.is_none() && binding.subpat.is_none();
            if is_plain && self.levels > 0 && !self.fixed.contains(&binding.ident.to_string()) {
                if self.taken.iter().all(|taken| taken.ident != binding.ident) {
                    self.taken.push(binding.clone());
                }
                binding.ident = hidden(&binding.ident);
                (binding.by_ref, binding.mutability) = (Some(Token![ref](binding.ident.span())), None);
            }
        }

        /// A guard reads through the new references.
        fn visit_expr_mut(&mut self, expression: &mut Expr) {
            let name = if let Expr::Path(path) = expression { path.path.get_ident() } else { None };
            match name.filter(|name| self.taken.iter().any(|taken| taken.ident == **name)).map(hidden) {
                Some(borrowed) => *expression = Expr::Verbatim(code!((*#borrowed))),
                None => syn::visit_mut::visit_expr_mut(self, expression),
            }
        }
    }

    let mut borrower = Borrower { fixed: contents(pattern).fixed, levels: 2, taken: Vec::new() };
    borrower.visit_pat_mut(pattern);
    borrower.taken
}

/// A pattern and a value that bind what [`borrow_instead`] gave, each to a clone.
pub(super) fn rebinding(taken: &[PatIdent]) -> (TokenStream, TokenStream) {
    let clones = taken.iter().map(|binding| {
        let borrowed = hidden(&binding.ident);
        code!(@borrowed.span() => __retry::Part(#borrowed).cloned())
    });
    (code!((#(#taken,)*)), code!((#(#clones,)*)))
}

/// The same name, for generated code only.
pub(super) fn hidden(name: &Ident) -> Ident {
    let mut hidden = name.clone();
    hidden.set_span(Span::mixed_site().located_at(name.span()));
    hidden
}
