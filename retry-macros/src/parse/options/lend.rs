//! Parts whose expression may borrow `self`, which the body must still be free to change.

use proc_macro2::TokenStream;
use syn::Expr;
use syn::spanned::Spanned;
use syn::visit::Visit;

use super::spec::Lent;
use super::{Options, is_repeatable};
use crate::tokens::reprinted;

pub(super) fn cancel(cancel: &TokenStream, _: &Options) -> Lent {
    if is_repeatable(cancel) {
        let part = code!(@cancel.span() => __retry::pin!(__retry::Cancel::new(#cancel)));
        return Lent { setup: code!(), part };
    }
    let setup = code!(@cancel.span() =>
        let __retry_cancel = #cancel;
        let mut __retry_cancel = __retry::pin!(__retry::Cancel::new(async move { let _ = __retry_cancel.await; }));
    );
    Lent { setup, part: code!(__retry_cancel.as_mut()) }
}

/// A reference to what callers share. A place is looked at for each step, and anything else is computed once.
pub(super) fn shared(value: &TokenStream, name: TokenStream) -> Lent {
    match call(value) {
        None => Lent { setup: code!(), part: code!(@value.span() => &(#value)) },
        Some(_) => Lent { setup: code!(@value.span() => let #name = &(#value);), part: name },
    }
}

/// The same, but any call that may borrow a variable is made for each step, as released programs rely on.
pub(super) fn budget(budget: &TokenStream, _: &Options) -> Lent {
    let span = budget.span();
    let Some(call) = call(budget).filter(|call| !is_closed(call)) else {
        let Lent { setup, part } = shared(budget, code!(__retry_budget));
        return Lent { setup, part: code!(@span => __retry::budget(#part)) };
    };
    let call = reprinted(&call);
    Lent {
        setup: code!(@span => let __retry_budget = { use __retry::Points as _; __retry::FirstValue(#call).own_budget() };),
        part: code!(@span => __retry_budget.as_ref().map_or(__retry::budget(&(#budget)), |__retry_own| __retry::budget(__retry_own))),
    }
}

/// What an expression computes, behind any `&`. `None` is a place, such as `&self.budget`, which is free to
/// look at again.
pub(super) fn call(expression: &TokenStream) -> Option<Expr> {
    let mut expression = syn::parse2(expression.clone()).ok()?;
    loop {
        expression = match expression {
            Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Group(syn::ExprGroup { expr, .. }) => *expr,
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) | Expr::Unary(_) => return None,
            other => return Some(other),
        }
    }
}

/// Whether it calls a function, and borrows no variable.
fn is_closed(expression: &Expr) -> bool {
    struct Variables(bool);

    impl Visit<'_> for Variables {
        fn visit_expr_path(&mut self, path: &syn::ExprPath) {
            self.0 |= path.path.get_ident().is_some_and(|name| name.to_string().contains(char::is_lowercase));
        }
    }

    let Expr::Call(call) = expression else { return false };
    let mut variables = Variables(false);
    call.args.iter().for_each(|argument| variables.visit_expr(argument));
    !variables.0
}
