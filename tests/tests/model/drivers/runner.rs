//! `Runner`, for a closure and for a stream.

use futures_util::{StreamExt, TryStreamExt, stream};
use retry_runtime::Runner;

use crate::case::{Step, Value};
use crate::log::{Event, note, pass};
use crate::server::{ApiError, ApiResult, Client, map_err, on_give_up, on_retry, request};

/// A runner with all the options that leave its type as it is.
fn runner(client: &Client) -> Runner<'_, ApiError> {
    let (options, world) = (&client.call.options, &client.world);
    let mut runner = options.policy.policy().runner().inner_retries(options.inner_retries);
    if options.is_promised || !options.idempotent {
        runner = runner.idempotent(options.idempotent);
    }
    if let Some(errors) = options.when {
        runner = runner.when(move |error: &ApiError| error.is_one_of(errors));
    }
    if let Some((errors, policy)) = options.case {
        runner = runner.case(move |error| error.is_one_of(errors), policy.policy());
    }
    for recover in options.recover.iter().flat_map(|recover| vec![*recover; recover.times as usize]) {
        let (test, with) = (move |error: &ApiError| error.is_one_of(recover.on), || client.recover());
        runner = if recover.no_effect {
            runner.recover(test, with).no_effect()
        } else {
            runner.recover(test, with)
        };
    }
    if let Some(limit) = options.attempt_timeout {
        runner = runner.attempt_timeout(limit);
    }
    if let Some(time) = options.within {
        runner = runner.within(time);
    }
    if let Some(time) = options.cancel {
        runner = runner.cancel(tokio::time::sleep(time));
    }
    if let Some(delay) = options.hedge {
        runner = runner.hedge(delay);
    }
    if options.budget {
        runner = runner.budget(&world.budget);
    }
    if options.breaker {
        runner = runner.breaker(&world.breaker);
    }
    if options.cooldown {
        runner = runner.cooldown(&world.cooldown);
    }
    if options.map_err {
        runner = runner.map_err(map_err);
    }
    if options.reopen {
        runner = runner.reopen();
    }
    if options.hooks {
        runner = runner.on_retry_async(|_, info| async move { on_retry(info) });
        runner = runner.on_give_up_async(|_, info| async move { on_give_up(info) });
    }
    runner
}

pub(super) async fn run(client: &Client) -> ApiResult {
    let options = &client.call.options;
    // Each of these options changes the runner's type.
    macro_rules! finish {
        ($runner:expr) => {
            match (options.fallback, $runner) {
                (true, runner) => finish!(@run runner.fallback(async |_, _| Ok(Value::Fallback))),
                (false, runner) => finish!(@run runner),
            }
        };
        (@run $runner:expr) => {
            match options.context {
                true => $runner.run_with_context(async |cx| client.attempt(Some(&cx)).await).await,
                false => $runner.run(|| client.attempt(None)).await,
            }
        };
    }
    match options.until {
        true => finish!(runner(client).until(|value| *value == Value::Done)),
        false => finish!(runner(client)),
    }
}

/// A request that makes progress opens at once, and gives one item before it ends. Any other is the opening.
pub(super) async fn stream(client: &Client) -> ApiResult {
    let open = async |()| {
        let step = client.begin_attempt(None);
        if !step.progresses {
            return request(step, None).await.map(|_| stream::empty().left_stream());
        }
        let item = async move {
            let in_flight = crate::server::InFlight;
            pass(step.takes).await;
            note(Event::Progress);
            std::mem::forget(in_flight);
            Ok(())
        };
        let end = stream::once(request(Step { progresses: false, ..step }, None));
        Ok(stream::once(item).chain(end.try_filter_map(async |_| Ok(None))).right_stream())
    };
    runner(client).stream((), open, |(), ()| {}).try_collect::<()>().await.map(|()| Value::Done)
}
