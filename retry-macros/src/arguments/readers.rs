//! Refuses a borrowed reader that the user has not named in `keep`.
//!
//! A second attempt would find it where the first left it, and might upload half a file with no error.

use std::collections::HashSet;

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprUnary, Item, Local, PatIdent, StmtMacro, UnOp};

use super::parameter::{Parameter, ParameterKind};
use crate::parse::RetryOptions;
use crate::tokens::words;

/// Returns a statement that fails to compile if `parameter` is such a reader.
pub(super) fn check(parameter: &Parameter) -> Option<TokenStream> {
    let (name, span) = (&parameter.name, parameter.name.span());
    let (of, ask) = (|reference| pointee(&reference, span), |pointee| code!(@span => #pointee.ask_reader()));
    // The runtime knows only tokio's trait, so another crate's is recognised by its name.
    let is_named_so = parameter.mentions(&["AsyncRead", "AsyncBufRead", "AsyncReadExt"]);
    let answer = match parameter.kind {
        _ if parameter.is_receiver() => return None,
        ParameterKind::Unique | ParameterKind::Pinned | ParameterKind::Optional if is_named_so => {
            code!(@span => __retry::Reader)
        }
        ParameterKind::Unique | ParameterKind::Pinned => ask(of(code!(__retry::Some(&*#name)))),
        ParameterKind::Optional => ask(of(code!(__retry::Option::as_deref(&#name)))),
        // An alias may hide a `&mut`, and a `mut` reference may be a `&File`.
        ParameterKind::Owned | ParameterKind::Copied if parameter.may_borrow => {
            let argument = of(code!(__retry::Some(&#name)));
            ask(code!(@span => #argument.shared_cursor()))
        }
        _ => return None,
    };
    Some(refuse_reader(name, &answer))
}

/// Returns the statements that fail to compile if a block reads from such a variable of the code around it.
///
/// They belong after the block's own code, from which the compiler may have to learn a variable's type.
pub(crate) fn check_block(options: &RetryOptions, body: &Group) -> Option<TokenStream> {
    let mut variables = Variables::default();
    variables.visit_block(&syn::parse2(body.to_token_stream()).ok()?);
    let Variables { used, mut passed_over, has_cfg, .. } = variables;
    // A statement that is configured away may name a variable that does not exist.
    if has_cfg {
        return None;
    }
    passed_over.extend(options.keep.iter().chain(&options.clone).map(Ident::to_string));
    // Inserting each name reports a variable only once.
    let checks =
        used.into_iter().filter(|(name, _)| passed_over.insert(name.to_string())).map(|(name, pointee)| {
            let check = refuse_reader(&name, &code!(@name.span() => #pointee.ask_reader()));
            code!(let () = #check;)
        });
    Some(checks.collect::<TokenStream>()).filter(|checks| !checks.is_empty())
}

/// The variables that a block may read from.
#[derive(Default)]
struct Variables {
    /// Each name, and the runtime's `Pointee` for what may be a reader.
    used: Vec<(Ident, TokenStream)>,
    /// The variables that the block has declared so far.
    declared: HashSet<String>,
    /// The names that may be those of the block's items, which are visible before their declaration too.
    passed_over: HashSet<String>,
    has_cfg: bool,
}

impl Variables {
    /// Returns the name, if `expression` is a variable from outside the block.
    fn outside<'a>(&self, expression: &'a Expr) -> Option<&'a Ident> {
        variable(expression).filter(|name| !self.declared.contains(&name.to_string()))
    }

    /// Notes that the block uses `place` itself, if that is a variable or what one points to.
    fn note(&mut self, place: &Expr) {
        let variable = match place {
            Expr::Unary(ExprUnary { op: UnOp::Deref(_), expr, .. }) => self.outside(expr),
            _ => self.outside(place),
        };
        if let Some(name) = variable {
            self.used.push((name.clone(), pointee(&code!(__retry::Some(&#place)), name.span())));
        }
    }

    /// Notes an argument that may be a `&mut` to a reader.
    ///
    /// A bare name may also be a generic function, whose type cannot be asked for. So this takes only the two
    /// names that people give to readers and not to functions.
    fn note_argument(&mut self, argument: &Expr) {
        if let Some(name) = self.outside(argument).filter(|name| *name == "reader" || *name == "file") {
            let argument = pointee(&code!(__retry::Some(&#name)), name.span());
            self.used.push((name.clone(), code!(@name.span() => #argument.shared_cursor())));
        }
    }
}

impl Visit<'_> for Variables {
    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.note(&borrow.expr),
            Expr::Call(call) => call.args.iter().for_each(|argument| self.note_argument(argument)),
            Expr::MethodCall(call) => {
                if moves_position(&call.method.to_string()) {
                    self.note(&call.receiver);
                }
                call.args.iter().for_each(|argument| self.note_argument(argument));
            }
            // The check would stand outside this block, where it may not follow a raw pointer.
            Expr::Unsafe(_) => return,
            _ => {}
        }
        visit::visit_expr(self, expression);
    }

    /// The value comes first, since it may use the variable that the pattern then shadows.
    fn visit_local(&mut self, local: &Local) {
        local.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        local.init.iter().for_each(|init| self.visit_local_init(init));
        self.visit_pat(&local.pat);
    }

    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.declared.insert(pattern.ident.to_string());
        visit::visit_pat_ident(self, pattern);
    }

    /// A macro may declare the names that it is given, as `pin! { let x = … }` and `let_assert!` do.
    fn visit_stmt_macro(&mut self, statement: &StmtMacro) {
        let words = words(statement.mac.to_token_stream());
        if words.iter().any(|word| word.split('_').any(|part| part == "let")) {
            self.declared.extend(words);
        }
    }

    /// An item inside the block cannot use the variables around it.
    fn visit_item(&mut self, item: &Item) {
        self.passed_over.extend(words(item.to_token_stream()));
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        self.has_cfg |= attribute.path().is_ident("cfg");
    }
}

fn moves_position(method: &str) -> bool {
    matches!(method, "read" | "by_ref" | "fill_buf")
        || method.starts_with("read_") && !method.ends_with("_at")
}

/// Returns the name, if `expression` looks like a variable. A constant or a static has capitals.
fn variable(expression: &Expr) -> Option<&Ident> {
    let Expr::Path(path) = expression else { return None };
    path.path.get_ident().filter(|name| *name != "self" && !name.to_string().contains(char::is_uppercase))
}

/// Writes the runtime's marker for the type that an `Option<&T>` points to.
fn pointee(reference: &TokenStream, span: Span) -> TokenStream {
    code!(@span => ({ __retry::Pointee::of(#reference) }))
}

/// Writes an expression that compiles only if `answer` says that `name` is no reader.
fn refuse_reader(name: &Ident, answer: &TokenStream) -> TokenStream {
    let span = name.span();
    let message = format!(
        "`{name}` is a reader, and a second attempt would go on from where the first left it; rewind it at the start \
         of the body if you need to, and write `keep({name})`"
    );
    // The trait is declared here, since only then can its message name the parameter.
    code!(@span => {
        #[diagnostic::on_unimplemented(message = #message, label = "what an attempt has read stays read")]
        trait StartsAfresh {
            fn check(&self) {}
        }
        #[diagnostic::do_not_recommend]
        impl StartsAfresh for () {}
        StartsAfresh::check(&#answer);
    })
}
