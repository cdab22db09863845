//! Lets a test see each attempt, and a rehearsal cut it. A build that ships has none of this.

use proc_macro2::TokenStream;

use super::run::after_statements;
use super::{Build, Loop};

impl Loop<'_> {
    /// Runs the `work` of an attempt, after the statements that come `before` it, and gives its output.
    ///
    /// After a cut, a loop in the function itself runs both again. A wrapper that did so would have to borrow
    /// the arguments that are cloned, and so could keep the future from being `Send`.
    pub(super) fn observed(&self, before: &TokenStream, work: TokenStream) -> TokenStream {
        if self.build == Build::Shipped {
            return after_statements(before, self.awaited(work));
        }
        let (site, option_refs, options) = (&self.site, self.option_refs(), self.options);
        let context =
            |name, is_there| if is_there { code!(__retry::Some(&#name)) } else { code!(__retry::None) };
        let first = context(code!(__retry_context), options.context.is_some());
        let second = context(code!(__retry_second), options.context.is_some() && options.hedge.is_some());
        let watch = code!(__retry_call.watch(#site, [#first, #second]));
        if options.blocking {
            return after_statements(before, code!({ let __retry_entered = #watch.enter(); #work }));
        }
        let run = after_statements(before, self.awaited(code!(#watch.around(#work))));
        code!(loop {
            let __retry_cut = match #run {
                __retry::Ok(__retry_watched) => break __retry_watched,
                __retry::Err(__retry_cut) => __retry_cut,
            };
            __retry_call.on_cut(__retry_cut, #option_refs);
            __retry_call.begin(#site, #option_refs);
        })
    }
}
