//! Finds the parameters that a body plainly gives away.
//!
//! A macro sees no types, so this goes by syntax: a variable is given away unless it stands where Rust
//! only borrows it. What it misses is a compile error, which `clone(…)` mends.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, Item, Local, Macro, Pat, Token, UnOp};

use super::parameter::{Kind, Parameter, bindings};
use crate::tokens::{is_ident, is_punct, words};

/// Marks the parameters that `body` gives away, in whole or in part.
pub(super) fn mark(body: &mut Block, parameters: &mut [Parameter]) {
    Uses { parameters, shadows: Vec::new(), mode: Mode::Mark }.visit_block_mut(body);
}

/// Makes `body` take less of `parameters`: a clone of a field, or a reborrow of `&mut self`.
pub(super) fn mend(body: &mut Block, parameters: &mut [Parameter]) {
    Uses { parameters, shadows: Vec::new(), mode: Mode::Mend }.visit_block_mut(body);
}

/// Whether `name` only ever stands before a field or a method, so that a `Deref` wrapper can take its place.
pub(super) fn only_through_dots(body: TokenStream, name: &Ident) -> bool {
    let tokens: Vec<_> = body.into_iter().collect();
    let is_member = |index: usize| matches!(&tokens[..index], [.., owner, dot] if is_punct(dot, '.') && !is_punct(owner, '.'));
    tokens.iter().enumerate().all(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Group(group), _) => only_through_dots(group.stream(), name),
        (TokenTree::Literal(_), _) => !words(token.to_token_stream()).contains(&name.to_string()),
        (TokenTree::Ident(ident), _) if ident != name || is_member(index) => true,
        // Every type has these, the wrapper too.
        (TokenTree::Ident(_), [_, member, ..])
            if ["borrow", "deref", "type_id"].iter().any(|it| is_ident(member, it)) =>
        {
            false
        }
        (TokenTree::Ident(_), [dot, member, ..]) => {
            is_punct(dot, '.') && !matches!(member, TokenTree::Punct(_))
        }
        (other, _) => matches!(other, TokenTree::Punct(_)),
    })
}

/// What to do about a place that is taken by value.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Mark,
    Mend,
    /// Inside a macro that may print its input.
    Ignore,
}

struct Uses<'a> {
    parameters: &'a mut [Parameter],
    /// The body's own variables that are in scope.
    shadows: Vec<String>,
    mode: Mode,
}

/// The variable that a place such as `a` or `a.b.c` belongs to, and whether it is the whole of it.
fn root(place: &Expr) -> Option<(String, bool)> {
    match place {
        Expr::Path(path) if path.qself.is_none() => {
            path.path.get_ident().map(|name| (name.to_string(), true))
        }
        Expr::Field(field) => root(&field.base).map(|(name, _)| (name, false)),
        Expr::Group(group) => root(&group.expr),
        Expr::Paren(paren) => root(&paren.expr),
        _ => None,
    }
}

fn binds_by_value(pattern: &Pat) -> bool {
    bindings(pattern).iter().any(|binding| binding.by_ref.is_none())
}

/// Whether a method takes its receiver by value, as far as its name and the receiver's type tell.
fn consumes(method: &str, receiver: Option<&Parameter>) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| method.starts_with(prefix));
    let is_adapter = |receiver: &Parameter| match &*receiver.head {
        "Option" | "Result" => {
            !starts(&["as_", "iter", "clone", "eq", "ne"]) && (!starts(&["is_"]) || method.ends_with("_and"))
        }
        "Vec" | "Box" | "String" => false,
        _ => {
            receiver.mentions(&["Iterator", "Range", "RangeInclusive"])
                && !matches!(
                    method,
                    "clone" | "len" | "size_hint" | "contains" | "is_empty" | "start" | "end"
                )
        }
    };
    matches!(method, "into" | "try_into" | "expect")
        || starts(&["into_", "unwrap", "ok_or"])
        || receiver.is_some_and(is_adapter)
}

impl Uses<'_> {
    fn named(&mut self, name: &str) -> impl Iterator<Item = &mut Parameter> {
        let hidden = self.shadows.iter().any(|shadow| shadow == name);
        self.parameters.iter_mut().filter(move |parameter| !hidden && parameter.name == name)
    }

    /// The parameter that `expression` is.
    fn whole(&mut self, expression: &Expr) -> Option<Parameter> {
        let (name, true) = root(expression)? else { return None };
        self.named(&name).next().cloned()
    }

    /// Visits an expression that is only borrowed.
    fn borrow(&mut self, place: &mut Expr) {
        match place {
            Expr::Path(_) => {}
            Expr::Field(field) => self.borrow(&mut field.base),
            Expr::Group(group) => self.borrow(&mut group.expr),
            Expr::Paren(paren) => self.borrow(&mut paren.expr),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.borrow(&mut unary.expr),
            other => self.visit_expr_mut(other),
        }
    }

    fn take_if(&mut self, by_value: bool, expression: &mut Expr) {
        if by_value { self.visit_expr_mut(expression) } else { self.borrow(expression) }
    }

    fn take(&mut self, place: &mut Expr, name: &str, is_whole: bool) {
        let mode = self.mode;
        let (mut takes_field, mut takes_unique) = (false, false);
        for parameter in self.named(name) {
            parameter.given_away |= is_whole;
            takes_unique |= is_whole && parameter.kind == Kind::Unique;
            takes_field |= !is_whole && mode != Mode::Ignore && parameter.kind == Kind::Owned;
            parameter.field_given_away |= takes_field;
        }
        if mode == Mode::Mend && takes_field {
            *place = Expr::Verbatim(code!(@place.span() => __retry::CloneForEachAttempt::fresh(&#place)));
        } else if mode == Mode::Mend && takes_unique {
            *place = Expr::Verbatim(code!(@place.span() => (&mut *#place)));
        }
    }

    /// A `move` closure or block takes all that it names.
    fn capture(&mut self, code: &impl ToTokens) {
        for word in words(code.to_token_stream()) {
            self.named(&word).for_each(|parameter| (parameter.given_away, parameter.captured) = (true, true));
        }
    }

    fn bind(&mut self, pattern: &Pat) {
        self.shadows.extend(bindings(pattern).iter().map(|binding| binding.ident.to_string()));
    }

    fn scope(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.shadows.len();
        visit(self);
        self.shadows.truncate(outer);
    }

    /// Looks for calls and blocks in a macro with a syntax of its own, such as `select!`.
    fn scan(&mut self, tokens: TokenStream) {
        let mut after_name = false;
        for token in tokens {
            if let TokenTree::Group(group) = &token {
                let code = match group.delimiter() {
                    Delimiter::Parenthesis if after_name => Some(quote::quote!(call #group)),
                    Delimiter::Brace => Some(group.to_token_stream()),
                    _ => None,
                };
                match code.map(syn::parse2) {
                    Some(Ok(mut expression)) => self.visit_expr_mut(&mut expression),
                    _ => self.scan(group.stream()),
                }
            }
            after_name = matches!(token, TokenTree::Ident(_));
        }
    }
}

impl VisitMut for Uses<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if let Some((name, is_whole)) = root(expression) {
            return self.take(expression, &name, is_whole);
        }
        match expression {
            Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::RawAddr(syn::ExprRawAddr { expr, .. }) => self.borrow(expr),
            Expr::Field(field) => self.borrow(&mut field.base),
            Expr::Index(index) => {
                self.borrow(&mut index.expr);
                self.visit_expr_mut(&mut index.index);
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let is_box = self.whole(&unary.expr).is_some_and(|parameter| parameter.head == "Box");
                self.take_if(is_box, &mut unary.expr);
            }
            Expr::Assign(assign) => {
                self.borrow(&mut assign.left);
                self.visit_expr_mut(&mut assign.right);
            }
            Expr::Binary(binary) => {
                let compares = matches!(
                    binary.op,
                    BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_)
                );
                let assigns = binary.op.to_token_stream().to_string().ends_with('=');
                self.take_if(!compares && !assigns, &mut binary.left);
                self.take_if(!compares, &mut binary.right);
            }
            Expr::Call(call) => {
                let runs_once =
                    self.whole(&call.func).is_some_and(|callee| callee.mentions(&["FnOnce", "AsyncFnOnce"]));
                self.take_if(runs_once, &mut call.func);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::MethodCall(call) => {
                let receiver = self.whole(&call.receiver);
                self.take_if(consumes(&call.method.to_string(), receiver.as_ref()), &mut call.receiver);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::Let(test) => {
                self.take_if(binds_by_value(&test.pat), &mut test.expr);
                self.bind(&test.pat);
            }
            Expr::Match(test) => {
                self.take_if(test.arms.iter().any(|arm| binds_by_value(&arm.pat)), &mut test.expr);
                for arm in &mut test.arms {
                    self.scope(|uses| {
                        uses.bind(&arm.pat);
                        uses.visit_arm_mut(arm);
                    });
                }
            }
            Expr::If(branch) => {
                self.scope(|uses| {
                    uses.visit_expr_mut(&mut branch.cond);
                    uses.visit_block_mut(&mut branch.then_branch);
                });
                branch.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::While(repeat) => self.scope(|uses| uses.visit_expr_while_mut(repeat)),
            Expr::ForLoop(each) => self.scope(|uses| {
                uses.visit_expr_mut(&mut each.expr);
                uses.bind(&each.pat);
                uses.visit_block_mut(&mut each.body);
            }),
            Expr::Closure(closure) => self.scope(|uses| {
                closure.inputs.iter().for_each(|input| uses.bind(input));
                if closure.capture.is_some() {
                    uses.capture(&closure.body)
                } else {
                    uses.visit_expr_mut(&mut closure.body)
                }
            }),
            Expr::Async(future) if future.capture.is_some() => self.capture(&future.block),
            other => visit_mut::visit_expr_mut(self, other),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scope(|uses| visit_mut::visit_block_mut(uses, block));
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        if let Some(init) = &mut local.init {
            self.take_if(binds_by_value(&local.pat), &mut init.expr);
            init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        }
        self.bind(&local.pat);
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let name = call.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
        let tokens = &call.tokens;
        if let ("vec" | "pin" | "join" | "try_join" | "dbg", Ok(mut list)) =
            (&*name, syn::parse2::<Expr>(quote::quote!([#tokens])))
        {
            self.visit_expr_mut(&mut list);
            if let Some(TokenTree::Group(inside)) = list.into_token_stream().into_iter().next() {
                call.tokens = inside.stream();
            }
            return;
        }
        let outer = std::mem::replace(&mut self.mode, Mode::Ignore);
        match Punctuated::<Expr, Token![,]>::parse_terminated.parse2(call.tokens.clone()) {
            _ if name == "stringify" => {}
            Ok(mut arguments) => {
                let wraps_error = matches!(&*name, "bail" | "anyhow" | "eyre") && arguments.len() == 1;
                for argument in &mut arguments {
                    // In a format macro, `name = value` borrows the value.
                    let argument =
                        if let Expr::Assign(named) = argument { &mut *named.right } else { argument };
                    self.take_if(wraps_error, argument);
                }
            }
            Err(_) => self.scan(call.tokens.clone()),
        }
        self.mode = outer;
    }
}
