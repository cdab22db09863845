//! Finds what a body gives away of its parameters.
//!
//! A macro sees no types, so this goes by syntax. A whole parameter may be judged by a guess: its clone stands in
//! for it from the first line to the last, so no write is lost. A field is cloned only where Rust moves it. What
//! is missed is a compile error, which `clone(…)` mends.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, ExprLet, Item, Local, Macro, Pat, PatIdent, Stmt, Token, UnOp};

use super::names::{borrows, consumes, converts, formats, unwraps};
use super::parameter::{Kind, Parameter};
use super::parts;
use super::patterns::{bindings, binds_by_ref, binds_by_value, borrow_instead, leaves_something, rebinding};
use crate::tokens::words;

/// What a body does with one parameter.
#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    /// It is named where none of the body's own variables hides it.
    pub(super) named: bool,
    /// A `move` closure or block takes it.
    pub(super) captured: bool,
    /// It is taken by value.
    pub(super) given_away: bool,
    /// A part of it is taken by value.
    pub(super) part_given_away: bool,
    /// A pattern or a `move` closure has the whole of it before it, and takes only parts.
    pub(super) picked_from: bool,
    /// A method, a macro or a closure may take it, or a field, by value.
    pub(super) in_doubt: bool,
}

/// Says how `body` uses each of `parameters`, and makes it take less of them: a clone of a part, or a reborrow.
pub(super) fn mend(body: &mut Block, parameters: &[Parameter]) -> Vec<Use> {
    let uses = vec![Use::default(); parameters.len()];
    let mut visitor = Uses { parameters, uses, shadows: Vec::new(), is_editable: true };
    visitor.visit_block_mut(body);
    // A clone of the whole serves a pattern or a closure too, and covers what cannot be seen.
    for (used, _) in visitor.uses.iter_mut().zip(parameters).filter(|(_, it)| !it.is_receiver()) {
        used.given_away |= used.picked_from && used.in_doubt;
    }
    visitor.uses
}

struct Uses<'a> {
    parameters: &'a [Parameter],
    uses: Vec<Use>,
    /// The body's own variables that are in scope.
    shadows: Vec<String>,
    /// False inside a macro that may print its input, or give it another meaning.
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

/// `code`, where each of `taken` is bound to a clone.
fn with_clones(taken: &[PatIdent], code: &impl ToTokens) -> Expr {
    let (pattern, clones) = rebinding(taken);
    Expr::Verbatim(code!(match #clones { #pattern => #code }))
}

impl<'a> Uses<'a> {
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
        // Under `cfg`, several may have the name.
        let named = self.parameters.iter().filter(|parameter| !is_hidden && parameter.name == *name);
        named.max_by_key(|parameter| (parameter.kind == Kind::Owned, parameter.mutability.is_some()))
    }

    /// The parameter that `expression` is.
    fn whole(&self, expression: &Expr) -> Option<&'a Parameter> {
        let (name, true) = root(expression)? else { return None };
        self.parameter(name)
    }

    /// The parameter that `expression` is a field of, if a clone may be taken in its place.
    fn owner(&self, expression: &Expr) -> Option<&'a Parameter> {
        let (name, false) = root(expression)? else { return None };
        self.parameter(name).filter(|owner| self.is_editable && owner.kind == Kind::Owned)
    }

    fn take_part(&mut self, owner: &Parameter) {
        self.note(&owner.name.to_string(), |used| used.part_given_away = true);
    }

    fn doubt(&mut self, place: &Expr) {
        root(place)
            .into_iter()
            .for_each(|(name, _)| self.note(&name.to_string(), |used| used.in_doubt = true));
    }

    /// For code that may outlive the attempt, with a field that it takes.
    fn doubt_all(&mut self, code: &impl ToTokens) {
        let named = words(code.to_token_stream());
        for (_, used) in
            self.parameters.iter().zip(&mut self.uses).filter(|(it, _)| named.contains(&it.name.to_string()))
        {
            used.in_doubt = true;
        }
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
        if let Some(owner) = self.owner(place) {
            self.take_part(owner);
            *place = Expr::Verbatim(parts::cloned(place));
        } else if let Some(whole) = self.whole(place) {
            self.note(&whole.name.to_string(), |used| used.given_away = true);
            if self.is_editable && whole.name == "self" && whole.kind == Kind::Unique {
                *place = Expr::Verbatim(code!(@place.span() => (&mut *#place)));
            }
        } else {
            self.doubt(place);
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

    fn arguments(&mut self, arguments: &mut Punctuated<Expr, Token![,]>) {
        let closures = arguments.iter().filter(|it| matches!(it, Expr::Closure(_))).count();
        let (last, outer) = (arguments.len().saturating_sub(1), self.is_editable);
        for (index, argument) in arguments.iter_mut().enumerate() {
            // A closure may get its types from the other arguments, which it would not from inside a block.
            let is_inferred =
                matches!(argument, Expr::Closure(it) if it.capture.is_some() && !it.inputs.is_empty());
            self.is_editable = outer && !(is_inferred && (index < last || closures > 1));
            self.visit_expr_mut(argument);
        }
        self.is_editable = outer;
    }

    /// Visits a call of a method.
    fn call(&mut self, expression: &mut Expr) {
        let Expr::MethodCall(call) = expression else { return };
        let method = call.method.to_string();
        self.take_if(self.whole(&call.receiver).is_some_and(|it| consumes(&method, it)), &mut call.receiver);
        self.arguments(&mut call.args);
        let Some(owner) = self.owner(&call.receiver).filter(|_| converts(&method) || unwraps(&method)) else {
            if !borrows(&method) {
                self.doubt(&call.receiver);
            }
            return;
        };
        self.take_part(owner);
        if unwraps(&method) && call.turbofish.is_none() {
            *call.receiver = Expr::Verbatim(parts::receiver(call, owner.mutability.is_some()));
        } else {
            *expression = Expr::Verbatim(parts::conversion(call.clone(), owner.mutability.is_some()));
        }
    }

    /// Visits the subject of `patterns`. For each, it gives the bindings that must now be bound to clones.
    fn destructure(&mut self, subject: &mut Expr, mut patterns: Vec<&mut Pat>) -> Vec<Vec<PatIdent>> {
        let any = |test: &dyn Fn(&Pat) -> bool| patterns.iter().any(|pattern| test(pattern));
        let takes = any(&binds_by_value);
        let can_borrow = |pattern: &Pat| {
            let mut trial = pattern.clone();
            borrow_instead(&mut trial);
            !binds_by_value(&trial)
        };
        let owner = match self.whole(subject).filter(|it| self.is_editable && it.kind == Kind::Owned) {
            Some(whole) => (any(&leaves_something)
                && any(&|pattern| whole.is_no_reference(pattern))
                && !any(&|pattern| !can_borrow(pattern)))
            .then_some(whole),
            // A `ref` must bind the field itself, and not a clone of it.
            None => self.owner(subject).filter(|_| any(&binds_by_ref)),
        };
        let Some(owner) = owner.filter(|_| takes) else {
            self.take_if(takes, subject);
            return Vec::new();
        };
        let is_whole = self.whole(subject).is_some();
        self.take_part(owner);
        self.note(&owner.name.to_string(), |used| used.picked_from |= is_whole);
        patterns.iter_mut().map(|pattern| borrow_instead(pattern)).collect()
    }

    /// Visits a `let` in a condition, where no statement can follow it.
    fn test(&mut self, test: &mut ExprLet) {
        let needs_the_field = self.owner(&test.expr).is_some() && binds_by_ref(&test.pat);
        self.take_if(binds_by_value(&test.pat) && !needs_the_field, &mut test.expr);
        self.bind(&test.pat);
    }

    /// Visits an `if` or a `while`.
    fn branch(&mut self, condition: &mut Expr, block: &mut Block) {
        self.scope(|uses| {
            let mut taken = Vec::new();
            if let Expr::Let(test) = condition {
                taken = uses.destructure(&mut test.expr, vec![&mut test.pat]).concat();
                uses.bind(&test.pat);
            } else {
                uses.visit_expr_mut(condition);
            }
            uses.visit_block_mut(block);
            if !taken.is_empty() {
                block.stmts = vec![Stmt::Expr(with_clones(&taken, block), None)];
            }
        });
    }

    /// Visits a `let`, and gives the statement that must follow it.
    fn declare(&mut self, local: &mut Local) -> Option<Stmt> {
        let mut taken = Vec::new();
        if let Some(init) = &mut local.init {
            taken = self.destructure(&mut init.expr, vec![&mut local.pat]).concat();
            init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        }
        self.bind(&local.pat);
        (!taken.is_empty()).then(|| {
            let (attributes, (pattern, clones)) = (super::repeated(&local.attrs), rebinding(&taken));
            super::relax(&mut local.attrs);
            Stmt::Expr(Expr::Verbatim(code!(#attributes let #pattern = #clones;)), None)
        })
    }

    /// Visits a `move` closure or block. It takes all that it names, which may be only some fields.
    fn capture(&mut self, expression: &mut Expr) {
        let uses = vec![Use::default(); self.parameters.len()];
        let mut inside = Uses { uses, shadows: self.shadows.clone(), is_editable: false, ..*self };
        match &mut *expression {
            Expr::Closure(closure) => inside.closure(closure),
            other => visit_mut::visit_expr_mut(&mut inside, other),
        }
        let code = expression.to_token_stream();
        for (parameter, _) in self.parameters.iter().zip(inside.uses).filter(|(_, used)| used.named) {
            let (name, mut fields) = (&parameter.name, Vec::new());
            let takes_fields =
                parameter.kind == Kind::Owned && parts::only_fields(code.clone(), name, &mut fields);
            let is_only_one = self.parameters.iter().filter(|it| it.name == *name).count() == 1;
            if takes_fields && parameter.is_receiver() {
                // `self` cannot be bound anew. The fields are copied, or the compiler objects.
                self.note(&name.to_string(), |_| {});
            } else if takes_fields && self.is_editable && is_only_one {
                self.note(&name.to_string(), |used| (used.part_given_away, used.picked_from) = (true, true));
                *expression = Expr::Verbatim(parts::capturing(expression, name, &fields));
            } else {
                self.note(&name.to_string(), |used| (used.given_away, used.captured) = (true, true));
            }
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

impl VisitMut for Uses<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        if root(expression).is_some() {
            return self.take(expression);
        }
        if matches!(expression, Expr::Async(it) if it.capture.is_none())
            || matches!(expression, Expr::Closure(it) if it.capture.is_none())
        {
            self.doubt_all(expression);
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
                self.doubt(&unary.expr);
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
            Expr::Call(call) => {
                let runs_once =
                    self.whole(&call.func).is_some_and(|callee| callee.mentions(&["FnOnce", "AsyncFnOnce"]));
                self.doubt(&call.func);
                self.take_if(runs_once, &mut call.func);
                self.arguments(&mut call.args);
            }
            Expr::MethodCall(_) => self.call(expression),
            Expr::Let(test) => self.test(test),
            Expr::Match(test) => {
                let patterns = test.arms.iter_mut().map(|arm| &mut arm.pat).collect();
                let mut taken = self.destructure(&mut test.expr, patterns).into_iter();
                for arm in &mut test.arms {
                    self.scope(|uses| {
                        uses.bind(&arm.pat);
                        uses.visit_arm_mut(arm);
                    });
                    let mut taken = taken.next().unwrap_or_default();
                    if let Pat::Guard(arm_pattern) = &arm.pat {
                        // A binding that only the guard reads would be reported as unused.
                        let (guard, body) =
                            (words(arm_pattern.guard.to_token_stream()), words(arm.body.to_token_stream()));
                        taken.retain(|it| {
                            body.contains(&it.ident.to_string()) || !guard.contains(&it.ident.to_string())
                        });
                    }
                    if !taken.is_empty() {
                        *arm.body = with_clones(&taken, &arm.body);
                    }
                }
            }
            Expr::If(branch) => {
                self.branch(&mut branch.cond, &mut branch.then_branch);
                branch.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::While(repeat) => self.branch(&mut repeat.cond, &mut repeat.body),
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
        self.scope(|uses| {
            for mut statement in std::mem::take(&mut block.stmts) {
                let next = if let Stmt::Local(local) = &mut statement {
                    uses.declare(local)
                } else {
                    uses.visit_stmt_mut(&mut statement);
                    None
                };
                block.stmts.extend([statement].into_iter().chain(next));
            }
        });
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
            words(tokens.clone())
                .iter()
                .for_each(|word| self.note(word, |used| used.in_doubt |= !formats(&name)));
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
