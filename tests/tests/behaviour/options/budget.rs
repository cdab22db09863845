//! Which budget a call pays from, and for what.

use retry_runtime::Policy;
use retry_runtime::{Budget, retry};
use retry_tests::waits;
use retry_tests::{Flaky, secs};
use std::io::Result;
use std::sync::Arc;
use tokio::time::sleep;

#[tokio::test(start_paused = true)]
async fn a_retry_that_is_withdrawn_costs_nothing() {
    #[retry(fixed(10s), deadline = 15s, budget = budget, on_retry = async |_, _| sleep(secs(9)).await)]
    async fn slow_hook(budget: &Budget, flaky: &Flaky) -> Result<usize> {
        flaky.step()
    }

    #[retry(fixed(10s), budget = budget, cancel = sleep(secs(15)))]
    async fn cancelled(budget: &Budget, flaky: &Flaky) -> Result<usize> {
        flaky.step()
    }

    let (budget, flaky) = (Budget::new(5), Flaky::down());
    slow_hook(&budget, flaky).await.unwrap_err();
    assert_eq!((flaky.calls(), budget.available()), (1, 5.0));
    cancelled(&budget, flaky).await.unwrap_err();
    assert_eq!((flaky.calls(), budget.available()), (3, 4.0), "one retry was made, and one was not");

    let runner = Policy::fixed(secs(10)).deadline(secs(15)).build().runner().budget(&budget);
    runner.on_retry_async(|_, _| sleep(secs(9))).run(|| flaky.call()).await.unwrap_err();
    assert_eq!((flaky.calls(), budget.available()), (4, 4.0));
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_the_option_makes_is_made_once_a_call() {
    assert_eq!(waits!(fixed(10s), budget = &Budget::new(1)).len(), 1);
    assert_eq!(waits!(fixed(10s), budget = Arc::new(Budget::new(2))).len(), 2);
    assert_eq!(waits!(fixed(10s), budget = Budget::new(3).earning_percent(1), on_retry = |_, _| {}).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_place_or_a_budget_that_the_call_owns_leaves_self_free() {
    struct Client(Budget, Arc<Budget>, u32);

    macro_rules! methods {
        ($this:ident: $($name:ident $budget:expr;)*) => {
            impl Client {
                $(#[retry(fixed(10s), budget = $budget)]
                async fn $name(&mut $this) -> Result<usize> {
                    $this.2 += 1;
                    Flaky::down().call().await
                })*
            }
            $(let mut client = Client(Budget::new(2), Arc::new(Budget::new(2)), 0);
            let calls = tokio::spawn(async move { client.$name().await.map_err(|_| client.2) });
            assert_eq!(calls.await.unwrap(), Err(3), stringify!($name));)*
        };
    }

    methods! { self:
        field &self.0;
        cloned Arc::clone(&self.1);
        boxed Box::new(Budget::new(self.2 + 2));
        field_of_made &(Budget::new(self.2 + 2),).0;
        counted &Arc::new(Budget::new(self.2 + 2));
        made &Budget::new(self.2 + 2);
    }
}

#[retry(fixed(1ms), foreground, max_attempts = 30, blocking, budget = budget)]
pub(crate) fn spend(flaky: &Flaky, budget: &Budget) -> Result<usize> {
    flaky.step()
}

#[test]
fn a_budget_is_spent_by_retries_and_refilled_by_successes() {
    let (budget, down, up) = (Budget::new(2), Flaky::down(), Flaky::failing(0));
    spend(down, &budget).unwrap_err();
    assert_eq!((down.calls(), budget.available()), (3, 0.0));
    (0..9).for_each(|_| assert!(spend(up, &budget).is_ok(), "first attempts are never refused"));
    assert!(spend(Flaky::failing(1), &budget).is_err());
    spend(up, &budget).unwrap();
    assert!(spend(Flaky::failing(1), &budget).is_ok());
    (0..100).for_each(|_| drop(spend(up, &budget)));
    assert_eq!(budget.available(), 2.0);

    let generous = Budget::new(2).earning_percent(50);
    spend(Flaky::failing(2), &generous).unwrap();
    assert_eq!(generous.available(), 0.5);
}

#[test]
fn a_budget_holds_across_threads() {
    let (budget, down, up) = (Budget::new(500), Flaky::down(), Flaky::failing(0));
    let on_threads = |flaky| {
        std::thread::scope(|scope| {
            (0..16).for_each(|_| drop(scope.spawn(|| (0..200).for_each(|_| drop(spend(flaky, &budget))))))
        });
    };
    on_threads(down);
    assert_eq!(down.calls(), 3200 + 500);
    on_threads(up);
    assert_eq!(budget.available(), 320.0);
}
