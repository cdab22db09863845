//! The kinds of value that options take.

use std::time::Duration;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use retry_runtime_policy::{repeated_option, unknown_option};
use syn::parse::{Parse, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, Lit, LitBool, LitStr, Pat, Token};

use super::argument::{Argument, arguments};
use crate::errors::{Errors, refuse};
use crate::tokens::{flatten, is_punct, reprinted};
use crate::types::is_primitive;

/// A duration that is written out, or an expression that gives one.
pub(crate) enum TimeValue {
    Literal(Duration),
    Expression(TokenStream),
}

/// A closure or a function that an option calls.
pub(crate) struct Callback {
    pub(crate) code: TokenStream,
    /// A closure is passed to a helper, which gives its parameters their types. A function is called
    /// directly, so that `&E` may coerce.
    pub(crate) is_closure: bool,
    pub(crate) span: Span,
    /// It is a closure whose last parameter is `_`.
    pub(crate) ignores_last: bool,
}

/// A `budget`, a `breaker` or a `cooldown`.
pub(crate) struct SharedValue {
    pub(crate) code: TokenStream,
    /// A place, such as `&self.budget`, is evaluated for each step, and so leaves `self` free for the body.
    /// Any other expression is evaluated once for each call.
    pub(crate) is_place: bool,
}

pub(crate) struct CancelOption {
    pub(crate) code: TokenStream,
    /// It can be evaluated for each wait, and so need not borrow its token through the attempts.
    pub(crate) is_repeatable: bool,
}

/// `on_retry`, `on_give_up` or `fallback`.
pub(crate) enum HookOption {
    Plain(Callback),
    /// An async closure's parameters and block. The block is inlined, because the compiler cannot prove that
    /// a call of an async closure is `Send`.
    Async {
        error: Box<Pat>,
        info: Box<Pat>,
        body: TokenStream,
        span: Span,
    },
}

impl HookOption {
    /// Whether it may look at its second argument.
    pub(crate) fn reads_info(&self) -> bool {
        match self {
            Self::Plain(callback) => !callback.ignores_last,
            Self::Async { info, .. } => !matches!(**info, Pat::Wild(_)),
        }
    }
}

/// `durable(store = …, key = …, input = …)`
pub(crate) struct Durable {
    pub(crate) store: TokenStream,
    pub(crate) key: TokenStream,
    pub(crate) input: Option<TokenStream>,
    /// The `Job`, which gives the name in place of `name`.
    pub(crate) job: Option<TokenStream>,
    /// Work with another input under the same key is replaced, instead of being a conflict.
    pub(crate) replaces: bool,
}

/// An argument, and how a correct one is written.
pub(super) struct Value<'a> {
    pub(super) argument: &'a Argument,
    pub(super) example: &'a str,
}

impl Value<'_> {
    pub(super) fn wrong<T>(&self, wanted: &str) -> syn::Result<T> {
        refuse(
            self.argument.blame(),
            format_args!("`{}` takes {wanted}; write `{}`", self.argument.key, self.example),
        )
    }

    pub(super) fn tokens(&self, wanted: &str) -> syn::Result<TokenStream> {
        self.argument.value.clone().filter(|value| !value.is_empty()).map_or_else(|| self.wrong(wanted), Ok)
    }

    fn parse<T: Parse>(&self, wanted: &str) -> syn::Result<T> {
        syn::parse2(self.tokens(wanted)?).or_else(|_| self.wrong(wanted))
    }

    pub(super) fn flag(&self) -> syn::Result<bool> {
        if self.argument.value.is_none() {
            Ok(true)
        } else {
            self.parse("`true` or `false`").map(|flag: LitBool| flag.value)
        }
    }

    pub(super) fn expression(&self) -> syn::Result<TokenStream> {
        self.parse::<Expr>("an expression").map(|expression| reprinted(&expression))
    }

    /// Parses an expression that cannot be a literal, such as a reference to a budget.
    pub(super) fn object(&self) -> syn::Result<TokenStream> {
        match ungroup(self.parse("an expression")?) {
            Expr::Lit(_) => self.wrong("no literal"),
            _ => self.expression(),
        }
    }

    pub(super) fn pointer(&self) -> syn::Result<SharedValue> {
        let expression = self.parse("an expression")?;
        if holds_lock(&expression, false) {
            let message = "this would hold the lock for the whole call, waits included; keep an `Arc` behind the lock, and clone that";
            return Err(syn::Error::new_spanned(expression, message));
        }
        Ok(SharedValue { code: self.object()?, is_place: is_place(&expression) })
    }

    pub(super) fn cancel(&self) -> syn::Result<CancelOption> {
        let code = self.object()?;
        let is_repeatable =
            matches!(syn::parse2(code.clone()), Ok(Expr::MethodCall(call)) if call.method == "cancelled");
        Ok(CancelOption { code, is_repeatable })
    }

    /// Parses an expression that is evaluated each time that it is needed. It must not be a closure.
    pub(super) fn future(&self) -> syn::Result<TokenStream> {
        match ungroup(self.parse("an expression")?) {
            Expr::Closure(_) => self.wrong("the call itself, not a closure"),
            _ => self.expression(),
        }
    }

    pub(super) fn count(&self) -> syn::Result<u8> {
        let wanted = "a number from 1 to 30";
        let count = self.parse::<syn::LitInt>(wanted)?.base10_parse().ok();
        count.filter(|count| (1..=30).contains(count)).map_or_else(|| self.wrong(wanted), Ok)
    }

    pub(super) fn ident(&self) -> syn::Result<Ident> {
        self.parse("a name")
    }

    pub(super) fn string(&self) -> syn::Result<LitStr> {
        let string: LitStr = self.parse("a string")?;
        if string.value().is_empty() { self.wrong("a string that is not empty") } else { Ok(string) }
    }

    pub(super) fn path(&self) -> syn::Result<TokenStream> {
        let quoted = self.parse::<LitStr>("").and_then(|string| string.parse::<syn::Path>());
        quoted.or_else(|_| self.parse("a path")).map(ToTokens::into_token_stream)
    }

    pub(super) fn names(&self) -> syn::Result<Vec<Ident>> {
        let list = |input: syn::parse::ParseStream<'_>| {
            Punctuated::<Ident, Token![,]>::parse_terminated_with(
                input,
                <Ident as syn::ext::IdentExt>::parse_any,
            )
        };
        let wanted = "the names of parameters";
        list.parse2(self.tokens(wanted)?).map(Vec::from_iter).or_else(|_| self.wrong(wanted))
    }

    /// One of `choices`, in any letter case.
    pub(super) fn choice(&self, choices: &[&'static str]) -> syn::Result<&'static str> {
        let wanted = format!("one of `{}`", choices.join("`, `").to_lowercase());
        let text = text(self.tokens(&wanted)?);
        choices
            .iter()
            .copied()
            .find(|choice| choice.eq_ignore_ascii_case(&text))
            .map_or_else(|| self.wrong(&wanted), Ok)
    }

    pub(super) fn amount(&self) -> syn::Result<TimeValue> {
        let tokens = self.tokens("a duration")?;
        if is_expression(&tokens) {
            return self.expression().map(TimeValue::Expression);
        }
        let duration = retry_runtime_policy::parse_duration(&text(tokens.clone()));
        duration
            .map(TimeValue::Literal)
            .or_else(|cause| refuse(tokens, format_args!("`{}`: {cause}", self.argument.key)))
    }

    pub(super) fn callback(&self) -> syn::Result<Callback> {
        self.plain(1)
    }

    /// A plain closure or function of an error and its `GiveUpInfo`.
    pub(super) fn mapper(&self) -> syn::Result<Callback> {
        self.plain(2)
    }

    fn plain(&self, inputs: usize) -> syn::Result<Callback> {
        match self.callable(inputs)? {
            Expr::Closure(closure) if closure.asyncness.is_some() || async_block(&closure).is_some() => {
                self.wrong("a plain closure, not an async one")
            }
            other => Ok(Callback::from(other)),
        }
    }

    pub(super) fn hook(&self) -> syn::Result<HookOption> {
        let closure = match self.callable(2)? {
            Expr::Closure(closure) => closure,
            function => return Ok(HookOption::Plain(function.into())),
        };
        let body = match (closure.asyncness, async_block(&closure)) {
            (Some(_), _) => match &*closure.body {
                Expr::Block(block) if block.label.is_none() => reprinted(&block.block),
                expression => {
                    let expression = reprinted(expression);
                    code!({ #expression })
                }
            },
            (None, Some(block)) => reprinted(block),
            (None, None) => return Ok(HookOption::Plain(Expr::Closure(closure).into())),
        };
        let [error, info] = [0, 1].map(|index| Box::new(closure.inputs[index].clone()));
        Ok(HookOption::Async { error, info, body, span: closure.body.span() })
    }

    pub(super) fn durable(&self) -> syn::Result<Durable> {
        const PARTS: [&str; 5] = ["store", "key", "input", "job", "replace"];
        const WANTED: &str = "a `store`, a `key` and, if the work has one, an `input`";
        let mut errors = Errors::default();
        let (arguments, _) = arguments(self.tokens(WANTED)?, &mut errors);
        let (mut parts, mut replaces) = ([const { None }; PARTS.len()], false);
        for argument in &arguments {
            let Some(index) = PARTS.iter().position(|part| argument.key == part) else {
                return refuse(&argument.key, unknown_option(&argument.key.to_string(), &PARTS).message);
            };
            if argument.key == "replace" {
                replaces = Value { argument, ..*self }.flag()?;
            }
            // `store` alone stands for `store = store`, as in a struct.
            let shorthand = argument.value.is_none().then(|| argument.blame());
            let expression = shorthand.map_or_else(|| Value { argument, ..*self }.expression(), Ok)?;
            if parts[index].replace(expression).is_some() {
                return refuse(&argument.key, repeated_option(PARTS[index]));
            }
        }
        match parts {
            [Some(store), Some(key), input, job, _] if errors.is_empty() => {
                Ok(Durable { store, key, input, job, replaces })
            }
            _ => self.wrong(WANTED),
        }
    }

    fn callable(&self, inputs: usize) -> syn::Result<Expr> {
        let wanted = format!(
            "a closure or function of {}",
            if inputs == 1 { "one argument" } else { "two arguments" }
        );
        match ungroup(self.parse(&wanted)?) {
            Expr::Closure(closure) if closure.inputs.len() != inputs => self.wrong(&wanted),
            // The closure is made again for each failure, so `move` is removed.
            Expr::Closure(closure) => Ok(Expr::Closure(ExprClosure { capture: None, ..closure })),
            Expr::Lit(_) => self.wrong(&wanted),
            function => Ok(function),
        }
    }
}

impl From<Expr> for Callback {
    fn from(callable: Expr) -> Self {
        let span = if let Expr::Closure(closure) = &callable { closure.body.span() } else { callable.span() };
        let ignores_last =
            matches!(&callable, Expr::Closure(it) if matches!(it.inputs.last(), Some(Pat::Wild(_))));
        Self {
            code: reprinted(&callable),
            is_closure: matches!(callable, Expr::Closure(_)),
            span,
            ignores_last,
        }
    }
}

/// Whether it names a value that is there already, and calls nothing to get at it.
fn is_place(expression: &Expr) -> bool {
    match expression {
        Expr::Path(_) => true,
        Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. })
        | Expr::Index(syn::ExprIndex { expr, .. }) => is_place(expr),
        _ => false,
    }
}

/// Whether it names a field of what looks like a lock's guard. Keeping that in a variable would keep the lock
/// for the whole call.
fn holds_lock(expression: &Expr, is_part: bool) -> bool {
    match expression {
        Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Try(syn::ExprTry { expr, .. })
        | Expr::Await(syn::ExprAwait { base: expr, .. }) => holds_lock(expr, is_part),
        Expr::Unary(syn::ExprUnary { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. })
        | Expr::Index(syn::ExprIndex { expr, .. }) => holds_lock(expr, true),
        Expr::MethodCall(call) => match call.method.to_string().trim_start_matches("blocking_") {
            "unwrap" | "expect" | "unwrap_or_else" => holds_lock(&call.receiver, is_part),
            "lock" | "read" | "write" | "borrow" | "borrow_mut" => is_part && call.args.is_empty(),
            _ => false,
        },
        _ => false,
    }
}

fn ungroup(expression: Expr) -> Expr {
    match expression {
        Expr::Group(group) => ungroup(*group.expr),
        Expr::Paren(paren) => ungroup(*paren.expr),
        other => other,
    }
}

/// The block of `|…| async { … }`.
fn async_block(closure: &ExprClosure) -> Option<&syn::Block> {
    if let Expr::Async(future) = &*closure.body { Some(&future.block) } else { None }
}

/// Whether a value is code, such as `FIRST` or `2 * N`, and not a spelling such as `30s` or `1h 30 min`.
pub(super) fn is_expression(tokens: &TokenStream) -> bool {
    let mut after_number = false;
    flatten(tokens.clone()).iter().any(|token| {
        let is_code = match token {
            TokenTree::Ident(_) => !after_number,
            TokenTree::Group(_) => true,
            other => is_punct(other, '*') || is_punct(other, '+'),
        };
        after_number = matches!(token, TokenTree::Literal(_));
        is_code
    })
}

/// A spelling as the policy crate reads it, without Rust's quotes and type suffixes.
pub(super) fn text(tokens: TokenStream) -> String {
    let piece = |token: TokenTree| match token {
        TokenTree::Literal(literal) => match Lit::new(literal.clone()) {
            Lit::Str(string) => string.value(),
            Lit::Int(number) if is_primitive(number.suffix()) => number.base10_digits().to_owned(),
            Lit::Float(number) if is_primitive(number.suffix()) => number.base10_digits().to_owned(),
            _ => literal.to_string(),
        },
        other => other.to_string(),
    };
    flatten(tokens).into_iter().map(piece).collect::<Vec<_>>().join(" ").replace("- ", "-").replace(" %", "%")
}
