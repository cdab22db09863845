//! Every option that is not part of a policy, each declared once. Parts have their say in this order.

use syn::spanned::Spanned;

use super::lend;
use super::spec::Step::{Begin, Claim, Decide, End, Interrupt, Wait};
use super::spec::{Conflict, Lent, Spec, against, option};
use crate::parse::matcher::matcher;
use crate::parse::value::Hook;

const ASYNC_HOOK: Conflict = against("blocking", "nothing would await this async hook");

#[rustfmt::skip]
pub(crate) const OPTIONS: &[Spec] = &[
    option("policy", "policy = self.policy"),
    option("on", "on = MyError::Timeout | std::io::Error")
        .read(|options, value| matcher(value).map(|it| options.on = Some(it))),
    option("when", "when = |error| …")
        .read(|options, value| value.callback().map(|it| options.when = Some(it)))
        .slot(),
    option("until", "until = |value| …")
        .read(|options, value| value.callback().map(|it| options.until = Some(it)))
        .note("A value that fails {} is retried too. Out of attempts, the last one is returned.")
        .conflicts(&[against("idempotent = false", "an attempt that gave a value had its effect")])
        .slot(),
    option("retry_after", "retry_after = |error| …")
        .read(|options, value| value.callback().map(|it| options.retry_after = Some(it)))
        .note("Hints also come from {}.")
        .slot(),
    option("attempt_timeout", "attempt_timeout = 10s")
        .read(|options, value| value.amount().map(|it| options.attempt_timeout = Some(it)))
        .note("An attempt times out after {}, or at the deadline if that comes first.")
        .conflicts(&[against("blocking", "a blocking attempt cannot be interrupted")])
        .slot(),
    option("idempotent", "idempotent = false")
        .read(|options, value| value.flag().map(|it| options.not_idempotent = !it))
        .on_if(|options| options.not_idempotent)
        .note("Not idempotent: only an error that certainly had no effect is retried."),
    option("budget", "budget = &BUDGET")
        .note("Each retry spends a token of the budget {}. With none left, the call stops.")
        .part(&[Decide, End], lend::budget),
    option("inner_retries", "inner_retries = false")
        .read(|options, value| value.flag().map(|it| options.no_inner_retries = !it))
        .on_if(|options| options.no_inner_retries)
        .note("Inner retries are off: annotated functions inside this one make one attempt each."),
    option("cancel", "cancel = token.cancelled()")
        .note("The call is cancelled, with its last error, when {} finishes.")
        .conflicts(&[against("blocking", "a sleeping thread cannot await a future")])
        .part(&[Decide, Wait, Interrupt], lend::cancel),
    option("control", "control = &CONTROL")
        .note("The control {} shows the call's status and can end a wait.")
        .conflicts(&[against("blocking", "a control cannot wake a sleeping thread")])
        .feature("needs_control")
        .part(&[Begin, Wait, End], |control, _| Lent {
            setup: code!(@control.span() => let mut __retry_control = __retry::pin!(__retry::Reporter::new(&(#control)));),
            part: code!(__retry_control.as_mut()),
        }),
    option("on_retry", "on_retry = |error, info| …")
        .read(|options, value| value.hook().map(|it| options.on_retry = Some(it)))
        .note("An `on_retry` hook runs before each wait.")
        .conflicts(&[Conflict { applies: |options| matches!(options.on_retry, Some(Hook::Async { .. })), ..ASYNC_HOOK }])
        .slot(),
    option("on_give_up", "on_give_up = |error, info| …")
        .read(|options, value| value.hook().map(|it| options.on_give_up = Some(it)))
        .note("An `on_give_up` hook runs when the call stops without succeeding.")
        .conflicts(&[Conflict { applies: |options| matches!(options.on_give_up, Some(Hook::Async { .. })), ..ASYNC_HOOK }])
        .slot(),
    option("durable", "durable(store = store, key = id, input = &order)")
        .read(|options, value| value.durable().map(|it| options.durable = Some(it)))
        .note("The attempt count is durable ({}): it survives a restart, and delivery is at least once.")
        .conflicts(&[against("blocking", "the store is async")])
        .feature("needs_store")
        .slot(),
    option("context", "context = cx")
        .read(|options, value| value.ident().map(|it| options.context = Some(it)))
        .part(&[Claim, Begin], |_, _| Lent {
            setup: code!(let mut __retry_context = __retry::new_context();),
            part: code!(&mut __retry_context),
        }),
    option("clone", "clone(request)")
        .read(|options, value| value.names().map(|it| options.clone = it)),
    option("keep", "keep(buffer)")
        .read(|options, value| value.names().map(|it| options.keep = it))
        .note("Changes to {} carry over from one attempt to the next."),
    option("blocking", "blocking")
        .read(|options, value| value.flag().map(|it| options.blocking = it))
        .on_if(|options| options.blocking)
        .note("Waits are blocking: they put the thread to sleep."),
    option("sleep", "sleep = async_io::Timer::after")
        .conflicts(&[against("blocking", "the thread itself sleeps"), against("durable", "leases run on tokio's timer")]),
    option("name", "name = \"upload\"")
        .read(|options, value| value.string().map(|it| options.name = Some(it))),
    option("level", "level = debug")
        .read(|options, value| value.choice(&["Trace", "Debug", "Info", "Warn", "Error"]).map(|it| options.level = Some(it))),
    option("log_error", "log_error = false")
        .read(|options, value| value.flag().map(|it| options.no_error_text = !it)),
    option("doc", "doc = false")
        .read(|options, value| value.flag().map(|it| options.no_doc = !it)),
    option("crate", "crate = my_crate::retry_runtime")
        .read(|options, value| value.path().map(|it| options.runtime = Some(it))),
];
