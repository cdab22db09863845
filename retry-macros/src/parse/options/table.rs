//! Every option that is not part of a policy, each declared once. The generated docs list them in this order.

use super::spec::{Conflict, Key, Spec, against, option};
use crate::parse::matcher::matcher;
use crate::parse::value::HookOption;

const ASYNC_HOOK: Conflict = against(Key::Blocking, "nothing would await this async hook");

#[rustfmt::skip]
pub(crate) const OPTIONS: &[Spec] = &[
    option("policy", Key::Policy, "policy = self.policy",
        |options, value| value.object().map(|it| options.policy = Some(it))),
    option("on", Key::On, "on = MyError::Timeout | std::io::Error",
        |options, value| matcher(value).map(|it| options.on = Some(it))),
    option("when", Key::When, "when = |error| …",
        |options, value| value.callback().map(|it| options.when = Some(it))),
    option("until", Key::Until, "until = |value| …",
        |options, value| value.callback().map(|it| options.until = Some(it)))
        .conflicts(&[against(Key::Idempotent, "an attempt that gave a value had its effect")]),
    option("poll_after", Key::PollAfter, "poll_after = |value| …",
        |options, value| value.callback().map(|it| options.poll_after = Some(it))),
    option("case", Key::Case, "case(on = Api::RateLimited, fixed(60s), max_attempts = 5)",
        |_, value| value.tokens("an `on` or `when`, and a curve, preset or `policy`").map(drop))
        .repeats(),
    option("recover", Key::Recover, "recover(on = Api::Unauthorized, with = self.refresh())",
        |_, value| value.tokens("an `on` or `when`, and a `with`").map(drop))
        .repeats(),
    option("fallback", Key::Fallback, "fallback = |error, info| …",
        |options, value| value.hook().map(|it| options.fallback = Some(it)))
        .conflicts(&[Conflict { applies: |options| matches!(options.fallback, Some(HookOption::Async { .. })), ..ASYNC_HOOK }]),
    option("map_err", Key::MapErr, "map_err = |error, info| …",
        |options, value| value.mapper().map(|it| options.map_err = Some(it))),
    option("within", Key::Within, "within = time_left",
        |options, value| value.amount().map(|it| options.within = Some(it)))
        .host("a clock"),
    option("retry_after", Key::RetryAfter, "retry_after = |error| …",
        |options, value| value.callback().map(|it| options.retry_after = Some(it))),
    option("attempt_timeout", Key::AttemptTimeout, "attempt_timeout = 10s",
        |options, value| value.amount().map(|it| options.attempt_timeout = Some(it)))
        .conflicts(&[against(Key::Blocking, "a blocking attempt cannot be interrupted")]),
    option("idempotent", Key::Idempotent, "idempotent = false",
        |options, value| value.flag().map(|it| options.not_idempotent = !it))
        .on_if(|options| options.not_idempotent),
    option("wait_for", Key::WaitFor, "wait_for = online.wait_for(|is_up| *is_up)",
        |options, value| value.object().map(|it| options.wait_for = Some(it)))
        .conflicts(&[against(Key::Blocking, "a sleeping thread cannot await a future")]),
    option("cooldown", Key::Cooldown, "cooldown = &COOLDOWN",
        |options, value| value.pointer().map(|it| options.cooldown = Some(it)))
        .host("a clock"),
    option("breaker", Key::Breaker, "breaker = &BREAKER",
        |options, value| value.pointer().map(|it| options.breaker = Some(it)))
        .host("a clock"),
    option("hedge", Key::Hedge, "hedge = 50ms",
        |options, value| value.amount().map(|it| options.hedge = Some(it)))
        .conflicts(&[
            against(Key::Blocking, "one thread cannot run two attempts side by side"),
            against(Key::Idempotent, "both attempts may have their effect"),
            against(Key::Durable, "a record has one attempt at a time"),
            against(Key::Keep, "two attempts cannot change one value at once"),
        ]),
    option("budget", Key::Budget, "budget = &BUDGET",
        |options, value| value.pointer().map(|it| options.budget = Some(it))),
    option("inner_retries", Key::InnerRetries, "inner_retries = false",
        |options, value| value.flag().map(|it| options.no_inner_retries = !it))
        .host("thread-local values")
        .on_if(|options| options.no_inner_retries),
    option("cancel", Key::Cancel, "cancel = token.cancelled()",
        |options, value| value.cancel().map(|it| options.cancel = Some(it)))
        .conflicts(&[against(Key::Blocking, "a sleeping thread cannot await a future")]),
    option("control", Key::Control, "control = &CONTROL",
        |options, value| value.object().map(|it| options.control = Some(it)))
        .conflicts(&[against(Key::Blocking, "a control cannot wake a sleeping thread")])
        .feature("needs_control"),
    option("on_retry", Key::OnRetry, "on_retry = |error, info| …",
        |options, value| value.hook().map(|it| options.on_retry = Some(it)))
        .conflicts(&[Conflict { applies: |options| matches!(options.on_retry, Some(HookOption::Async { .. })), ..ASYNC_HOOK }]),
    option("on_give_up", Key::OnGiveUp, "on_give_up = |error, info| …",
        |options, value| value.hook().map(|it| options.on_give_up = Some(it)))
        .conflicts(&[Conflict { applies: |options| matches!(options.on_give_up, Some(HookOption::Async { .. })), ..ASYNC_HOOK }]),
    option("durable", Key::Durable, "durable(store = store, key = id, input = &order)",
        |options, value| value.durable().map(|it| options.durable = Some(it)))
        .conflicts(&[against(Key::Blocking, "the store is async")])
        .feature("needs_store"),
    option("context", Key::Context, "context = cx",
        |options, value| value.ident().map(|it| options.context = Some(it))),
    option("clone", Key::Clone, "clone(request)",
        |options, value| value.names().map(|it| options.clone = it)),
    option("keep", Key::Keep, "keep(buffer)",
        |options, value| value.names().map(|it| options.keep = it)),
    option("blocking", Key::Blocking, "blocking",
        |options, value| value.flag().map(|it| options.blocking = it))
        .on_if(|options| options.blocking),
    option("sleep", Key::Sleep, "sleep = async_io::Timer::after",
        |options, value| value.object().map(|it| options.sleep = Some(it)))
        .conflicts(&[against(Key::Blocking, "the thread itself sleeps"), against(Key::Durable, "leases run on tokio's timer")]),
    option("seed", Key::Seed, "seed = device_id()",
        |options, value| value.object().map(|it| options.seed = Some(it))),
    option("name", Key::Name, "name = \"upload\"",
        |options, value| value.string().map(|it| options.name = Some(it))),
    option("level", Key::Level, "level = debug",
        |options, value| value.choice(&["Trace", "Debug", "Info", "Warn", "Error"]).map(|it| options.level = Some(it))),
    option("log_error", Key::LogError, "log_error = false",
        |options, value| value.flag().map(|it| options.no_error_text = !it)),
    option("doc", Key::Doc, "doc = false",
        |options, value| value.flag().map(|it| options.no_doc = !it)),
    option("crate", Key::Crate, "crate = my_crate::retry_runtime",
        |options, value| value.path().map(|it| options.runtime = Some(it))),
];
