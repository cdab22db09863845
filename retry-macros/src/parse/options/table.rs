//! Every option that is not part of a policy, each declared once. Parts have their say in this order.

use syn::spanned::Spanned;

use super::lend;
use super::spec::Step::{Admit, Begin, Claim, Decide, End, Hedge, Interrupt, Wait};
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
    option("poll_after", "poll_after = |value| …")
        .read(|options, value| value.callback().map(|it| options.poll_after = Some(it)))
        .note("A value that is not ready gives its hint by {}.")
        .slot(),
    option("case", "case(on = Api::RateLimited, fixed(60s), max_attempts = 5)")
        .read(|_, value| value.tokens("an `on` or `when`, and a curve, preset or `policy`").map(drop))
        .repeats()
        .slot(),
    option("recover", "recover(on = Api::Unauthorized, with = self.refresh())")
        .read(|_, value| value.tokens("an `on` or `when`, and a `with`").map(drop))
        .repeats()
        .slot(),
    option("fallback", "fallback = |error, info| …")
        .read(|options, value| value.hook().map(|it| options.fallback = Some(it)))
        .note("A `fallback` gives the result when the call stops, unless for a permanent error or a cancel.")
        .conflicts(&[Conflict { applies: |options| matches!(options.fallback, Some(Hook::Async { .. })), ..ASYNC_HOOK }])
        .slot(),
    option("within", "within = time_left")
        .host("a clock")
        .read(|options, value| value.amount().map(|it| options.within = Some(it)))
        .note("No wait ends more than {} after the start, here or in the annotated calls inside."),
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
    option("wait_for", "wait_for = online.wait_for(|is_up| *is_up)")
        .note("Each attempt is held back until {} finishes.")
        .conflicts(&[against("blocking", "a sleeping thread cannot await a future")])
        .slot(),
    option("cooldown", "cooldown = &COOLDOWN")
        .host("a clock")
        .note("A hint that any caller of the cooldown {} gets holds back the attempts of all.")
        .part(&[Admit, Hedge, Decide], |cooldown, _| {
            let Lent { setup, part } = lend::shared(cooldown, code!(__retry_cooldown));
            Lent { setup, part: code!(@cooldown.span() => __retry::cooldown(#part)) }
        }),
    option("breaker", "breaker = &BREAKER")
        .host("a clock")
        .note("While the circuit breaker {} is open, a `foreground` call stops at once, and any other is held back.")
        .part(&[Admit, Hedge, Decide, End], |breaker, _| {
            let Lent { setup, part } = lend::shared(breaker, code!(__retry_breaker));
            Lent {
                setup: code!(#setup let mut __retry_ticket = <__retry::Ticket as __retry::Default>::default();),
                part: code!(@breaker.span() => __retry_ticket.at(#part)),
            }
        }),
    option("hedge", "hedge = 50ms")
        .read(|options, value| value.amount().map(|it| options.hedge = Some(it)))
        .note("If an attempt has no result after {}, another starts beside it, and counts as an attempt. The first success wins.")
        .conflicts(&[
            against("blocking", "one thread cannot run two attempts side by side"),
            against("idempotent = false", "both attempts may have their effect"),
            against("durable", "a record has one attempt at a time"),
            against("keep", "two attempts cannot change one value at once"),
        ])
        .part(&[Begin, Hedge, Decide], |_, _| Lent {
            setup: code!(let mut __retry_hedge = <__retry::Hedge as __retry::Default>::default();),
            part: code!(&mut __retry_hedge),
        }),
    option("budget", "budget = &BUDGET")
        .note("Each retry spends a token of the budget {}. With none left, the call stops.")
        .part(&[Hedge, Decide, End], lend::budget),
    option("inner_retries", "inner_retries = false")
        .host("thread-local values")
        .read(|options, value| value.flag().map(|it| options.no_inner_retries = !it))
        .on_if(|options| options.no_inner_retries)
        .note("Inner retries are off: annotated functions inside this one make one attempt each."),
    option("cancel", "cancel = token.cancelled()")
        .note("The call is cancelled, with its last error, when {} finishes.")
        .conflicts(&[against("blocking", "a sleeping thread cannot await a future")])
        .part(&[Hedge, Decide, Wait, Interrupt], lend::cancel),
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
        .part(&[Claim, Begin, Decide], |_, _| Lent {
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
    option("seed", "seed = device_id()")
        .part(&[Decide], |seed, _| Lent { setup: code!(), part: code!(@seed.span() => __retry::Seed(#seed)) }),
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
