//! Finds the user's own code, which another macro or the function itself may have wrapped in a future.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::ToTokens;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Local, Pat, ReturnType, Stmt, Token, Type};

use crate::errors::refuse;
use crate::parse::{Function, Key, RetryOptions};
use crate::tokens::{group, reprinted, substitute, words};
use crate::types::{head, output_of};

/// A placeholder for the loop, among the statements that surround the body.
const HOLE: &str = "__retry_hole";

/// The code that is repeated, and what stands around it.
pub(crate) struct UserCode {
    pub(crate) body: Group,
    /// What one attempt returns.
    pub(crate) output: Type,
    /// The `let`s that run once before the body. To an attempt they are parameters.
    pub(crate) locals: Vec<Local>,
    /// The function's statements, where the body is only a part of them.
    pub(crate) frame: Option<Block>,
    /// The code is the closure of a `retrying!`, and not a function's body.
    pub(crate) is_block: bool,
}

impl UserCode {
    /// The function's statements, with `code` in the body's place.
    pub(crate) fn in_frame(self, code: TokenStream) -> TokenStream {
        match self.frame {
            Some(Block { stmts, .. }) => {
                substitute(quote::quote!(#(#stmts)*), &|ident| (ident == HOLE).then(|| code.clone()))
            }
            None => code,
        }
    }
}

pub(crate) fn work(function: &Function, options: &RetryOptions) -> syn::Result<UserCode> {
    let signature = &function.signature;
    let output = match &signature.output {
        ReturnType::Type(_, ty) => (**ty).clone(),
        ReturnType::Default => syn::parse_quote!(()),
    };
    if let Some(keyword) = signature.constness {
        return refuse(keyword, "a `const fn` cannot wait between attempts; remove `const`");
    }
    let work =
        UserCode { body: function.body.clone(), output, locals: Vec::new(), frame: None, is_block: false };
    let is_async = signature.asyncness.is_some();
    if is_async && !is_instrumented(&function.body) && !options.blocking {
        return Ok(work);
    }
    let mut block: Block = match syn::parse2(function.body.to_token_stream()) {
        Ok(block) => block,
        Err(_) if is_async || options.blocking => return Ok(work),
        Err(error) => return Err(error),
    };
    let mut locals = Vec::new();
    let future = if is_async { None } else { returned_future(&mut block, &mut locals)? };
    let mut digger =
        BodyFinder { in_future: is_async || future.is_some(), blocking: options.blocking, work, found: None };
    let body = match future {
        Some(future) => {
            (digger.work.output, digger.work.locals) = (output_of(&digger.work.output), locals);
            digger.dig(future)
        }
        None => digger.dig(&mut block),
    };
    let BodyFinder { mut work, in_future, .. } = digger;
    match (in_future, options.blocking) {
        (true, true) => Err(syn::Error::new(
            options.span(Key::Blocking),
            "`blocking` would put the executor's thread to sleep in an async function; remove it",
        )),
        (false, false) => not_async(function, &work.output),
        (false, true) if !is_instrumented(&function.body) => Ok(work),
        _ => {
            let inside = &body.stmts;
            work.body =
                group(Delimiter::Brace, reprinted(&quote::quote!(#(#inside)*)), body.brace_token.span.join());
            Ok(UserCode { frame: Some(block), ..work })
        }
    }
}

fn not_async<T>(function: &Function, output: &Type) -> syn::Result<T> {
    let words = words(output.to_token_stream());
    let returns = |kind| words.iter().any(|word| word.ends_with(kind));
    let message = if returns("Future") {
        "`#[retry]` cannot see the work that this function's future does; end the function with one `async move { … }` block that holds it"
    } else if returns("Stream") && head(output) != "Result" {
        "`#[retry]` cannot repeat a stream; put it on the `async fn` that opens the stream or fetches one item"
    } else {
        "`#[retry]` needs an `async fn`; add `async`, or write `blocking` in the attribute to sleep the thread between attempts"
    };
    refuse(function.signature.fn_token, message)
}

fn is_instrumented(body: &Group) -> bool {
    words(body.stream()).contains("__tracing_attr_span")
}

/// The block of the `async { … }` that `block` ends with, boxed or not.
fn returned_future<'a>(block: &'a mut Block, locals: &mut Vec<Local>) -> syn::Result<Option<&'a mut Block>> {
    let Some((Stmt::Expr(tail, None) | Stmt::Expr(tail @ Expr::Return(_), _), before)) =
        block.stmts.split_last_mut()
    else {
        return Ok(None);
    };
    locals.extend(lets(before));
    let future = async_block(tail, locals)?;
    let mut early = FirstReturn(None);
    before.iter().for_each(|statement| early.visit_stmt(statement));
    match early.0 {
        Some(early) if future.is_some() => refuse(
            early,
            "a future that is returned early would not be retried; move this `return` into the last `async` block",
        ),
        _ => Ok(future),
    }
}

/// Finds a `return` from the function itself.
struct FirstReturn(Option<Token![return]>);

impl Visit<'_> for FirstReturn {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Return(exit) => self.0 = self.0.or(Some(exit.return_token)),
            Expr::Async(_) | Expr::Closure(_) => {}
            other => syn::visit::visit_expr(self, other),
        }
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

fn async_block<'a>(expression: &'a mut Expr, locals: &mut Vec<Local>) -> syn::Result<Option<&'a mut Block>> {
    let inside = match expression {
        Expr::Async(future) => return Ok(Some(&mut future.block)),
        Expr::Block(block) => return returned_future(&mut block.block, locals),
        Expr::Group(group) => Some(&mut *group.expr),
        Expr::Paren(paren) => Some(&mut *paren.expr),
        Expr::Return(exit) => exit.expr.as_deref_mut(),
        Expr::Call(call) if words(call.func.to_token_stream()).contains("Box") => call.args.first_mut(),
        Expr::MethodCall(call) => {
            let keeps_output = ["boxed", "boxed_local", "instrument", "in_current_span"]
                .iter()
                .any(|name| call.method == name);
            keeps_output.then_some(&mut *call.receiver)
        }
        _ => None,
    };
    inside.map_or(Ok(None), |inside| async_block(inside, locals))
}

fn lets(statements: &[Stmt]) -> impl Iterator<Item = Local> {
    statements
        .iter()
        .filter_map(|statement| if let Stmt::Local(local) = statement { Some(local.clone()) } else { None })
}

/// The value of `let name = …`, and the type if one is written.
fn binding<'a>(statement: &'a mut Stmt, name: &str) -> Option<(&'a mut Expr, Option<&'a Type>)> {
    let Stmt::Local(Local { pat, init: Some(init), .. }) = statement else { return None };
    let (pattern, ty) = match &*pat {
        Pat::Type(typed) => (&*typed.pat, Some(&*typed.ty)),
        plain => (plain, None),
    };
    matches!(pattern, Pat::Ident(bound) if bound.ident == name).then_some((&mut *init.expr, ty))
}

/// What `#[tokio::test]` and `#[tokio::main]` hand to `block_on`.
fn tokio_body(block: &mut Block) -> Option<&mut Block> {
    let is_run = words(block.stmts.last().to_token_stream()).contains("Builder");
    match binding(block.stmts.first_mut()?, "body")? {
        (Expr::Async(future), _) if is_run => Some(&mut future.block),
        _ => None,
    }
}

/// Goes through what tokio's macros, async-trait and `#[instrument]` have put around the body.
struct BodyFinder {
    work: UserCode,
    in_future: bool,
    blocking: bool,
    found: Option<Block>,
}

impl BodyFinder {
    /// Takes the innermost block out, and leaves the placeholder in its place.
    fn dig(&mut self, block: &mut Block) -> Block {
        if let Some(inside) = tokio_body(block).filter(|_| !self.in_future && !self.blocking) {
            self.in_future = true;
            return self.dig(inside);
        }
        if let Some(inside) = instrumented_future(block) {
            return match logged_future(inside) {
                Some(logged) => self.dig(logged),
                None => self.dig(inside),
            };
        }
        if let Some(inside) = async_trait_body(block, &mut self.work) {
            return self.dig(inside);
        }
        self.visit_block_mut(block);
        self.found.take().unwrap_or_else(|| {
            let hole = Expr::Verbatim(Ident::new(HOLE, Span::call_site()).into_token_stream());
            let stmts = std::mem::replace(&mut block.stmts, vec![Stmt::Expr(hole, None)]);
            Block { brace_token: block.brace_token, stmts }
        })
    }
}

fn instrumented_future(block: &mut Block) -> Option<&mut Block> {
    match block.stmts.iter_mut().find_map(|statement| binding(statement, "__tracing_instrument_future"))? {
        (Expr::Async(future), _) => Some(&mut future.block),
        _ => None,
    }
}

/// With `err` or `ret`, `#[instrument]` awaits the body as a future of its own and then logs the result.
fn logged_future(block: &mut Block) -> Option<&mut Block> {
    let logs = |code: TokenStream| {
        ["tracing", "event", "target"].iter().all(|word| words(code.clone()).contains(*word))
    };
    let (first, rest) = block.stmts.split_first_mut()?;
    let awaited = match first {
        Stmt::Local(Local { init: Some(init), .. }) if logs(quote::quote!(#(#rest)*)) => &mut *init.expr,
        Stmt::Expr(Expr::Match(result), None) if logs(result.arms.last().to_token_stream()) => {
            &mut *result.expr
        }
        _ => return None,
    };
    let Expr::Await(awaited) = awaited else { return None };
    if let Expr::Async(future) = &mut *awaited.base { Some(&mut future.block) } else { None }
}

/// async-trait moves the arguments in with `let`s and then writes `let __ret: Output = { body };`.
fn async_trait_body<'a>(block: &'a mut Block, work: &mut UserCode) -> Option<&'a mut Block> {
    let index = block.stmts.iter_mut().position(|statement| binding(statement, "__ret").is_some())?;
    let (before, rest) = block.stmts.split_at_mut(index);
    let (Expr::Block(body), Some(output)) = binding(&mut rest[0], "__ret")? else { return None };
    work.output = output.clone();
    work.locals.extend(lets(before));
    Some(&mut body.block)
}

/// Finds `{ if false { let __tracing_attr_fake_return … } { body } }` at any depth.
impl VisitMut for BodyFinder {
    fn visit_block_mut(&mut self, block: &mut Block) {
        if let [Stmt::Expr(Expr::If(fake), _), Stmt::Expr(Expr::Block(body), None)] = &mut block.stmts[..] {
            if fake
                .then_branch
                .stmts
                .iter_mut()
                .any(|statement| binding(statement, "__tracing_attr_fake_return").is_some())
            {
                self.found = Some(self.dig(&mut body.block));
                return;
            }
        }
        syn::visit_mut::visit_block_mut(self, block);
    }
}
