//! Refuses a borrowed reader that the user has not named in `keep`.
//!
//! A second attempt would find it where the first left it, and might upload half a file with no error.

use proc_macro2::TokenStream;

use super::parameter::{Parameter, ParameterKind};

/// Returns a statement that fails to compile if `parameter` is such a reader.
pub(super) fn check(parameter: &Parameter) -> Option<TokenStream> {
    let (name, span) = (&parameter.name, parameter.name.span());
    let of = |reference| code!(@span => ({ __retry::Pointee::of(#reference) }));
    let ask = |pointee| code!(@span => #pointee.ask_reader());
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
    let message = format!(
        "`{name}` is a reader, and a second attempt would go on from where the first left it; rewind it at the start \
         of the body if you need to, and write `keep({name})`"
    );
    // The trait is declared here, since only then can its message name the parameter.
    Some(code!(@span => {
        #[diagnostic::on_unimplemented(message = #message, label = "what an attempt has read stays read")]
        trait StartsAfresh {
            fn check(&self) {}
        }
        #[diagnostic::do_not_recommend]
        impl StartsAfresh for () {}
        StartsAfresh::check(&#answer);
    }))
}
