//! Finds which of its parameters a body gives away.
//!
//! A macro sees no types, so this goes by syntax. For a whole parameter a guess is safe: the clone replaces
//! the parameter in the whole body, so no write is lost. A field is cloned only where it is plainly moved, as
//! in `send(x.body)`. No pattern, closure or method call is rewritten.
//!
//! A move that this misses is a compile error, which the user fixes with `clone(…)`.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, ExprCall, ExprMethodCall, Item, Local, Macro, Pat, Token, UnOp};

use super::names::{consumes, takes_self};
use super::parameter::{Parameter, ParameterKind};
use super::patterns::{bindings, binds_by_ref, binds_by_value};
use crate::tokens::words;

/// What a body does with one parameter.
#[derive(Clone, Default)]
pub(super) struct Use {
    /// It is named where none of the body's own variables hides it.
    pub(super) named: bool,
    /// A `move` closure or block takes it.
    pub(super) captured: bool,
    /// It is taken by value.
    pub(super) given_away: bool,
    /// A field of it is plainly moved.
    pub(super) field_given_away: bool,
    /// The first call of `drop` on it, or on a field of it.
    pub(super) dropped: Option<TokenStream>,
}

/// Returns how `body` uses each of `parameters`. It also rewrites `body` to clone a field that it moves, and
/// to reborrow a `&mut self` that it passes on.
pub(super) fn find_and_rewrite(body: &mut Block, parameters: &[Parameter]) -> Vec<Use> {
    let uses = vec![Use::default(); parameters.len()];
    let mut visitor = UseFinder { parameters, uses, shadows: Vec::new(), is_editable: true };
    visitor.visit_block_mut(body);
    visitor.uses
}

struct UseFinder<'a> {
    parameters: &'a [Parameter],
    uses: Vec<Use>,
    /// The body's own variables that are in scope.
    shadows: Vec<String>,
    /// This is `false` inside a macro, which may print its input or give it another meaning.
    is_editable: bool,
}

/// The variable that a place such as `a` or `a.b.c` belongs to, and whether it is the whole of it.
fn root(place: &Expr) -> Option<(&Ident, bool)> {
    match place {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident().map(|name| (name, true)),
        Expr::Field(field) => root(&field.base).map(|(name, _)| (name, false)),
        Expr::Group(group) => root(&group.expr),
        Expr::Paren(paren) => root(&paren.expr),
        _ => None,
    }
}

/// The variables that a value is moved out of: `x`, `x.field`, `x.take()`, or a tuple of these.
fn owners(value: &Expr) -> Vec<&Ident> {
    match value {
        Expr::Tuple(tuple) => tuple.elems.iter().flat_map(owners).collect(),
        Expr::MethodCall(call) if call.method == "take" && call.args.is_empty() => owners(&call.receiver),
        place => root(place).map(|(name, _)| name).into_iter().collect(),
    }
}

impl<'a> UseFinder<'a> {
    fn note(&mut self, name: &str, change: impl Fn(&mut Use)) {
        if self.shadows.iter().all(|shadow| shadow != name) {
            for (_, used) in self.parameters.iter().zip(&mut self.uses).filter(|(it, _)| it.name == name) {
                used.named = true;
                change(used);
            }
        }
    }

    fn parameter(&self, name: &Ident) -> Option<&'a Parameter> {
        let is_hidden = self.shadows.iter().any(|shadow| name == shadow);
        // Under `cfg`, several parameters may have the same name.
        let named = self.parameters.iter().filter(|parameter| !is_hidden && parameter.name == *name);
        named.max_by_key(|parameter| (parameter.kind == ParameterKind::Owned, parameter.mutability.is_some()))
    }

    /// The parameter that `expression` is.
    fn whole(&self, expression: &Expr) -> Option<&'a Parameter> {
        let (name, true) = root(expression)? else { return None };
        self.parameter(name)
    }

    /// The parameter that `expression` is a field of, if the function owns it.
    fn owner(&self, expression: &Expr) -> Option<&'a Parameter> {
        let (name, false) = root(expression)? else { return None };
        self.parameter(name).filter(|owner| owner.kind == ParameterKind::Owned)
    }

    /// Notes that a part of `owner` may be moved, so that each attempt gets a clone of the whole.
    ///
    /// `self` is never cloned. For it, either that part is `Copy`, or the compiler objects and quotes our
    /// advice.
    fn take_from(&mut self, owner: &Parameter) {
        self.note(&owner.name.to_string(), |used| used.given_away |= !owner.is_receiver());
    }

    /// Visits an expression that is only borrowed.
    fn borrow(&mut self, place: &mut Expr) {
        if let Some((name, _)) = root(place) {
            return self.note(&name.to_string(), |_| {});
        }
        match place {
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

    fn take(&mut self, place: &mut Expr) {
        self.borrow(place);
        if let Some(owner) = self.owner(place).filter(|_| self.is_editable) {
            self.note(&owner.name.to_string(), |used| used.field_given_away = true);
            *place = Expr::Verbatim(code!(@place.span() => __retry::FieldRef(&#place).cloned()));
        } else if let Some(whole) = self.whole(place) {
            self.note(&whole.name.to_string(), |used| used.given_away = true);
            if self.is_editable && whole.name == "self" && whole.kind == ParameterKind::Unique {
                *place = Expr::Verbatim(code!(@place.span() => (&mut *#place)));
            }
        }
    }

    /// Visits the left of `=`, which may be written like a pattern.
    fn assign(&mut self, target: &mut Expr) {
        match target {
            Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Call(syn::ExprCall { args: elems, .. }) => {
                elems.iter_mut().for_each(|it| self.assign(it))
            }
            Expr::Struct(it) => it.fields.iter_mut().for_each(|field| self.assign(&mut field.expr)),
            place => self.borrow(place),
        }
    }

    fn call(&mut self, call: &mut ExprCall) {
        let is_drop = matches!(&*call.func, Expr::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == "drop"));
        for name in call.args.first().filter(|_| is_drop && call.args.len() == 1).into_iter().flat_map(owners)
        {
            self.note(&name.to_string(), |used| _ = used.dropped.get_or_insert(call.to_token_stream()));
        }
        let is_once = |callee: &Parameter| {
            callee.kind == ParameterKind::Owned && callee.mentions(&["FnOnce", "AsyncFnOnce"])
        };
        self.take_if(self.whole(&call.func).is_some_and(is_once), &mut call.func);
        call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
    }

    fn method_call(&mut self, call: &mut ExprMethodCall) {
        let method = call.method.to_string();
        if let Some(owner) = self.owner(&call.receiver).filter(|_| takes_self(&method)) {
            self.take_from(owner);
        }
        self.take_if(self.whole(&call.receiver).is_some_and(|it| consumes(&method, it)), &mut call.receiver);
        call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
    }

    /// Visits the subject of `patterns`.
    fn destructure<'p>(&mut self, subject: &mut Expr, patterns: impl Iterator<Item = &'p Pat> + Clone) {
        let any = |test: fn(&Pat) -> bool| patterns.clone().any(test);
        let owner = match self.whole(subject) {
            Some(whole) => (whole.kind == ParameterKind::Owned && !any(|it| matches!(it, Pat::Ident(_))))
                .then_some(whole),
            // A `ref` must bind the field itself, and not a clone of it.
            None => self.owner(subject).filter(|_| any(binds_by_ref)),
        };
        match owner.filter(|_| any(binds_by_value)) {
            Some(owner) => self.take_from(owner),
            None => self.take_if(any(binds_by_value), subject),
        }
    }

    /// Visits a `move` closure or block. It takes all that it names, which may be only some fields.
    fn capture(&mut self, expression: &mut Expr) {
        let uses = vec![Use::default(); self.parameters.len()];
        let mut inside = UseFinder { uses, shadows: self.shadows.clone(), is_editable: false, ..*self };
        match expression {
            Expr::Closure(closure) => inside.closure(closure),
            other => visit_mut::visit_expr_mut(&mut inside, other),
        }
        for (parameter, inside) in self.parameters.iter().zip(inside.uses).filter(|(_, used)| used.named) {
            let is_given_away = !(parameter.is_receiver() && parameter.kind == ParameterKind::Owned);
            self.note(&parameter.name.to_string(), |used| {
                (used.given_away, used.captured) = (used.given_away || is_given_away, true);
                used.dropped = used.dropped.take().or(inside.dropped.clone());
            });
        }
    }

    fn closure(&mut self, closure: &mut syn::ExprClosure) {
        self.scope(|uses| {
            closure.inputs.iter().for_each(|input| uses.bind(input));
            uses.visit_expr_mut(&mut closure.body);
        });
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

impl VisitMut for UseFinder<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if root(expression).is_some() {
            return self.take(expression);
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
                self.assign(&mut assign.left);
                self.take_if(!matches!(*assign.left, Expr::Infer(_)), &mut assign.right);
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
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Let(test) => {
                self.destructure(&mut test.expr, [&*test.pat].into_iter());
                self.bind(&test.pat);
            }
            Expr::Match(test) => {
                self.destructure(&mut test.expr, test.arms.iter().map(|arm| &arm.pat));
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
            Expr::While(repeat) => self.scope(|uses| visit_mut::visit_expr_while_mut(uses, repeat)),
            Expr::ForLoop(each) => self.scope(|uses| {
                uses.visit_expr_mut(&mut each.expr);
                uses.bind(&each.pat);
                uses.visit_block_mut(&mut each.body);
            }),
            Expr::Closure(closure) if closure.capture.is_none() => self.closure(closure),
            Expr::Closure(_) | Expr::Async(syn::ExprAsync { capture: Some(_), .. }) => {
                self.capture(expression)
            }
            other => visit_mut::visit_expr_mut(self, other),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scope(|uses| visit_mut::visit_block_mut(uses, block));
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        if let Some(init) = &mut local.init {
            self.destructure(&mut init.expr, [&local.pat].into_iter());
            init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        }
        self.bind(&local.pat);
    }

    /// Of all items, only a macro can name a parameter.
    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Macro(definition) = item {
            words(definition.mac.tokens.clone()).iter().for_each(|word| self.note(word, |_| {}));
        }
    }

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
        if name != "stringify" {
            words(tokens.clone()).iter().for_each(|word| self.note(word, |_| {}));
        }
        let outer = std::mem::replace(&mut self.is_editable, false);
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
        self.is_editable = outer;
    }
}
