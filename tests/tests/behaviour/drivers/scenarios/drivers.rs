//! Turns each row into a test that runs it through its drivers.

macro_rules! scenarios {
    (|$world:ident, $runner:ident| $(
        $name:ident: $drivers:ident $policy:tt $options:tt => $configured:expr, $(in $setting:expr,)?
        [$($reply:expr),*] => $attempts:literal, [$($wait:literal),*], $reason:expr;
    )*) => {
        $(#[tokio::test]
        async fn $name() {
            let mut scenario = world::Scenario {
                setting: [Setting::Alone $(, $setting)?].into_iter().next_back().unwrap(),
                replies: vec![$($reply),*],
                attempts: $attempts,
                waits: vec![$(secs($wait)),*],
                reason: $reason,
                events: None,
            };
            drive!($drivers, scenario, $world, $policy, $options, $runner => $configured);
        })*
    };
}

macro_rules! drive {
    (all_and_middleware, $($row:tt)*) => {
        drive!(all_and_tower, $($row)*);
        drive!(middleware (through_http, retry_runtime::tower::RetryLayer::http, .log_error()), $($row)*);
        drive!(middleware (through_reqwest, retry_runtime::reqwest_middleware::RetryMiddleware::new,), $($row)*);
    };
    (all_and_tower, $($row:tt)*) => {
        drive!(all, $($row)*);
        drive!(middleware (through_tower, retry_runtime::tower::RetryLayer::new, .log_error()), $($row)*);
    };
    (all, $($row:tt)*) => {
        drive!(awaited, $($row)*);
        drive!(blocking, $($row)*);
    };
    (awaited, $($row:tt)*) => {
        drive!(in_memory, $($row)*);
        drive!(stored, $($row)*);
    };
    (in_memory, $($row:tt)*) => {
        drive!(attribute (), $($row)*);
        // A hook makes the macro write out the steps that it would otherwise leave to one call.
        drive!(attribute (on_give_up = |_, _| {},), $($row)*);
        drive!(runner, $($row)*);
    };
    (stored, $scenario:ident, $world:ident, $($row:tt)*) => {
        drive!(attribute (durable(store = &$world.store, key = "a"),), $scenario, $world, $($row)*);
    };
    (attribute ($($extra:tt)*), $scenario:ident, $world:ident, ($($policy:tt)*), ($($options:tt)*), $($runner:tt)*) => {{
        #[retry_runtime::retry($($policy)*, name = "scenario", $($extra)* $($options)*)]
        async fn call($world: &world::World) -> Result<bool, Fault> {
            $world.server.answer()
        }
        $scenario.check(stringify!(attribute $($extra)*), call).await;
    }};
    (blocking, $scenario:ident, $world:ident, ($($policy:tt)*), ($($options:tt)*), $($runner:tt)*) => {{
        #[retry_runtime::retry($($policy)*, name = "scenario", blocking, $($options)*)]
        fn call($world: &world::World) -> Result<bool, Fault> {
            $world.server.answer()
        }
        $scenario.check("blocking", async |world| call(world)).await;
    }};
    (runner, $scenario:ident, $world:ident, ($($policy:tt)*), $options:tt, $runner:ident => $configured:expr) => {{
        let policy: retry_runtime::Policy = stringify!($($policy)*).parse().unwrap();
        let call = async |$world: &world::World| {
            let $runner = policy.runner::<Fault>().name("scenario").log_error();
            $configured.run(async || $world.server.answer()).await
        };
        $scenario.check("runner", call).await;
    }};
    // Its options are written as a runner's are.
    (middleware ($through:ident, $new:path, $($extra:tt)*), $scenario:ident, $world:ident, ($($policy:tt)*), $options:tt, $runner:ident => $configured:expr) => {{
        let policy = stringify!($($policy)*).parse().unwrap();
        let call = async |$world: &world::World| {
            let $runner = $new(policy).name("scenario")$($extra)*;
            middleware::$through($configured, $world.server).await
        };
        $scenario.check(stringify!($through), call).await;
    }};
}
