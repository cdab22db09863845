//! The attribute: async, blocking, durable and in a worker. And `retrying!`, which takes the same options.
//!
//! Its options are fixed when it is compiled. So there is a function for each of several sets of them, and the
//! values come from the case.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::FutureExt;
use retry_runtime::durable::Job;
use retry_runtime::{retry, retrying};
use retry_tests::secs;

use super::Driver;
use crate::case::{Errors, Options, Recover, Schedule, Value};
use crate::generate::UNIT;
use crate::server::{ApiError, ApiResult, Client, map_err, on_give_up, on_retry};

const JOB: Job<()> = Job::new("job");

/// Turns words into options, one at a time, and then writes the function.
macro_rules! function {
    ($kind:ident $c:ident $cx:ident [$($done:tt)*] $context:tt $word:ident $($words:ident)*) => {
        function!(@$word $kind $c $cx [$($done)*] $context $($words)*);
    };
    (awaited $c:ident $cx:ident [$($done:tt)*] $context:tt) => {
        #[retry(policy = $c.call.options.policy.policy(), $($done)*)]
        pub(super) async fn awaited($c: &Client) -> ApiResult {
            $c.attempt $context.await
        }
    };
    (block $c:ident $cx:ident [$($done:tt)*] $context:tt) => {
        pub(super) async fn block($c: &Client) -> ApiResult {
            retrying!(policy = $c.call.options.policy.policy(), $($done)* async || $c.attempt $context.await).await
        }
    };
    (blocking $c:ident $cx:ident [$($done:tt)*] $context:tt) => {
        #[retry(policy = $c.call.options.policy.policy(), blocking, $($done)*)]
        pub(super) fn blocking($c: &Client) -> ApiResult {
            $c.attempt $context.now_or_never().unwrap()
        }
    };
    (durable $c:ident $cx:ident [$($done:tt)*] $context:tt) => {
        #[retry(policy = $c.call.options.policy.policy(), $($done)*
                durable(store = $c.world.store.as_ref().unwrap(), job = JOB, key = key))]
        pub(super) async fn durable($c: &Client, key: u64) -> ApiResult {
            $c.attempt $context.await
        }
    };
    (@context $kind:ident $c:ident $cx:ident [$($done:tt)*] $context:tt $($words:ident)*) => {
        function!($kind $c $cx [$($done)* context = $cx,] (Some($cx)) $($words)*);
    };
    (@$word:ident $kind:ident $c:ident $cx:ident $done:tt $context:tt $($words:ident)*) => {
        option!($word $kind $c ($kind $c $cx $done $context $($words)*));
    };
    (($kind:ident $c:ident $cx:ident [$($done:tt)*] $($rest:tt)*) $($option:tt)*) => {
        function!($kind $c $cx [$($done)* $($option)*] $($rest)*);
    };
}

/// The option that a word stands for. One that a kind of function cannot have is left out.
#[rustfmt::skip]
macro_rules! option {
    (timeout blocking $c:ident $then:tt) => { function!($then); };
    (cancel blocking $c:ident $then:tt) => { function!($then); };
    (hedge blocking $c:ident $then:tt) => { function!($then); };
    (hedge durable $c:ident $then:tt) => { function!($then); };
    (hedge $kind:ident $c:ident $then:tt) => { function!($then hedge = $c.call.options.hedge.unwrap(),); };
    (timeout $kind:ident $c:ident $then:tt) => { function!($then attempt_timeout = $c.call.options.attempt_timeout.unwrap(),); };
    (cancel $kind:ident $c:ident $then:tt) => { function!($then cancel = tokio::time::sleep($c.call.options.cancel.unwrap()),); };
    (within $kind:ident $c:ident $then:tt) => { function!($then within = $c.call.options.within.unwrap(),); };
    (when $kind:ident $c:ident $then:tt) => { function!($then when = |error| error.is_one_of($c.call.options.when.unwrap()),); };
    (until $kind:ident $c:ident $then:tt) => { function!($then until = |value| *value == Value::Done,); };
    (case $kind:ident $c:ident $then:tt) => {
        function!($then case(when = |error| error.is_one_of($c.call.options.case.unwrap().0),
                             policy = $c.call.options.case.unwrap().1.policy()),);
    };
    (recover $kind:ident $c:ident $then:tt) => { option!(@recover $kind $c $then times = 2); };
    (vouch $kind:ident $c:ident $then:tt) => { option!(@recover $kind $c $then no_effect); };
    (@recover blocking $c:ident $then:tt $($more:tt)*) => {
        function!($then recover(when = |error| recovers($c, error), with = $c.recover().now_or_never().unwrap(), $($more)*),);
    };
    (@recover $kind:ident $c:ident $then:tt $($more:tt)*) => {
        function!($then recover(when = |error| recovers($c, error), with = $c.recover(), $($more)*),);
    };
    (write $kind:ident $c:ident $then:tt) => { function!($then idempotent = false,); };
    (promise $kind:ident $c:ident $then:tt) => { function!($then idempotent = true,); };
    (outermost $kind:ident $c:ident $then:tt) => { function!($then inner_retries = false,); };
    (budget $kind:ident $c:ident $then:tt) => { function!($then budget = &$c.world.budget,); };
    (breaker $kind:ident $c:ident $then:tt) => { function!($then breaker = &$c.world.breaker,); };
    (cooldown $kind:ident $c:ident $then:tt) => { function!($then cooldown = &$c.world.cooldown,); };
    (hooks $kind:ident $c:ident $then:tt) => { function!($then on_retry = |_, info| on_retry(info), on_give_up = |_, info| on_give_up(info),); };
    (mapped $kind:ident $c:ident $then:tt) => { function!($then map_err = map_err,); };
    (fallback $kind:ident $c:ident $then:tt) => { function!($then fallback = |_, _| Ok(Value::Fallback),); };
}

fn recovers(client: &Client, error: &ApiError) -> bool {
    error.is_one_of(client.call.options.recover.unwrap().on)
}

macro_rules! functions {
    ($($name:ident: $($word:ident)*;)*) => {
        $(mod $name {
            use super::*;

            function!(awaited client cx [] (None) $($word)*);
            function!(block client cx [] (None) $($word)*);
            function!(blocking client cx [] (None) $($word)*);
            function!(durable client cx [] (None) $($word)*);
        })*

        const WORDS: &[&[&str]] = &[$(&[$(stringify!($word)),*]),*];

        async fn call_with_key(client: &Client, key: u64) -> ApiResult {
            match ([$(stringify!($name)),*][client.call.function], client.call.driver) {
                $(
                    (stringify!($name), Driver::Attribute) => Box::pin($name::awaited(client)).await,
                    (stringify!($name), Driver::Block) => Box::pin($name::block(client)).await,
                    (stringify!($name), Driver::Blocking) => $name::blocking(client),
                    (stringify!($name), _) => Box::pin($name::durable(client, key)).await,
                )*
                _ => unreachable!("each function has a name"),
            }
        }
    };
}

functions! {
    bare: ;
    plain: budget context within outermost;
    plain_write: write budget mapped;
    sharing: promise budget breaker cooldown;
    narrow: when breaker cooldown hooks fallback;
    timed: timeout breaker context hooks fallback;
    hurried: timeout within cancel breaker cooldown budget hooks fallback mapped;
    polling: until when context breaker hooks fallback mapped;
    cases: promise case timeout budget cooldown context hooks;
    recovering: recover breaker cooldown context hooks fallback mapped;
    recovering_in_time: recover timeout within cancel case breaker hooks fallback;
    writing: write context breaker cooldown hooks fallback;
    vouching: write vouch context hooks fallback;
    vouching_in_time: write vouch timeout case when breaker hooks fallback;
    hedged: hedge case budget breaker cooldown context hooks;
    hedged_in_time: hedge timeout cancel recover until breaker hooks fallback;
    outer: outermost when breaker cooldown cancel hooks fallback;
}

pub(crate) const FUNCTIONS: usize = WORDS.len();

/// Makes `options` say what the function has, and answers whether the driver can run that.
pub(super) fn fit(driver: Driver, function: usize, options: &mut Options) -> bool {
    let has = |word| WORDS[function].contains(&word);
    let (is_async, limit) = (driver != Driver::Blocking, UNIT * 3 / 2);
    let on = options.recover.map_or(Errors::Status(401), |recover| recover.on);
    let case = options
        .case
        .unwrap_or((Errors::Status(429), Schedule { foreground: false, deadline: None, ..options.policy }));
    *options = Options {
        policy: options.policy,
        when: has("when").then_some(options.when.unwrap_or(Errors::All)),
        until: has("until"),
        case: has("case").then_some(case),
        recover: match (has("recover"), has("vouch")) {
            (true, _) => Some(Recover { on, times: 2, no_effect: false }),
            (_, no_effect) => no_effect.then_some(Recover { on, times: 1, no_effect }),
        },
        idempotent: !has("write"),
        is_promised: has("promise"),
        inner_retries: !has("outermost"),
        attempt_timeout: (has("timeout") && is_async).then_some(options.attempt_timeout.unwrap_or(limit)),
        within: has("within").then_some(options.within.unwrap_or(limit * 5)),
        cancel: (has("cancel") && is_async).then_some(options.cancel.unwrap_or(limit * 7)),
        hedge: (has("hedge") && matches!(driver, Driver::Attribute | Driver::Block)).then_some(secs(5)),
        budget: has("budget"),
        breaker: has("breaker"),
        cooldown: has("cooldown"),
        context: has("context"),
        hooks: has("hooks"),
        fallback: has("fallback"),
        map_err: has("mapped"),
        reopen: false,
    };
    let has_unlimited_case = options.case.is_some_and(|(_, case)| case.is_unlimited());
    if matches!(driver, Driver::Durable | Driver::Worker)
        && (options.policy.is_endless() || has_unlimited_case)
    {
        return false;
    }
    if !driver.has_exact_clock() {
        // A ban that is cut to a hint limit must end on a whole unit, and no sum of holds may meet that limit.
        let whole =
            |policy: &mut Schedule| policy.max_retry_after = policy.max_retry_after.map(|it| it - UNIT / 2);
        whole(&mut options.policy);
        options.case.iter_mut().for_each(|(_, policy)| whole(policy));
        options.policy.foreground &= !options.cooldown;
    }
    // Each attempt in a worker is a call of its own, and the database's clock does not see the time between them.
    let policy = options.policy;
    let counts_across_calls = policy.foreground
        || [policy.deadline, policy.max_retry_after, options.within, options.cancel]
            .iter()
            .any(Option::is_some)
        || options.case.is_some_and(|(_, case)| case.max_retry_after.is_some());
    driver != Driver::Worker || !counts_across_calls
}

fn new_key() -> u64 {
    static KEYS: AtomicU64 = AtomicU64::new(0);
    KEYS.fetch_add(1, Relaxed)
}

pub(super) async fn call(client: &Client) -> ApiResult {
    call_with_key(client, new_key()).await
}

/// Enqueues the call as a job, and runs a worker until that is over.
pub(super) async fn work(client: &Client) {
    let (store, key) = (client.world.store.as_ref().unwrap(), new_key());
    JOB.enqueue(store, key, &()).await.unwrap();
    let job = |_, ()| async move {
        // The store counts whole milliseconds, so a record may come up a moment before a ban ends.
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        client.world.note_result(&call_with_key(client, key).await);
    };
    store.local_worker().job(JOB, job).drain().await.unwrap();
}
