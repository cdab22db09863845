//! Where a rehearsal cuts, and where it does not.

use std::cell::Cell;
use std::io::Result;

use retry_runtime::testing::{Cut, rehearse};
use retry_runtime::{retry, retrying};
use retry_tests::{Flaky, secs};
use tokio::task::yield_now;

use super::{Counter, failure};

#[retry(network, max_attempts = 3)]
async fn turns(count: u32) -> Result<()> {
    for _ in 0..count {
        yield_now().await;
    }
    Ok(())
}

fn names(cuts: &[Cut]) -> Vec<String> {
    cuts.iter().map(Cut::to_string).collect()
}

#[tokio::test]
async fn each_wake_up_of_each_attempt_but_the_last_is_a_point() {
    #[retry(network, max_attempts = 3)]
    async fn outer(flaky: &Flaky) -> Result<usize> {
        turns(1).await?;
        flaky.step()
    }

    let rehearsal = rehearse(async || outer(Flaky::failing(2)).await.map(drop)).await;
    assert_eq!(
        names(rehearsal.cuts()),
        ["outer/1/1/1", "turns/1/1/1", "outer/1/2/1", "turns/2/1/1", "turns/3/1/1"]
    );
    assert!(rehearsal.is_complete());
    assert_eq!(rehearsal.report().waits(), [secs(30), secs(60)]);
}

#[tokio::test]
async fn a_wake_up_of_another_future_in_the_task_is_none() {
    let rehearsal = rehearse(async || {
        let (send, receive) = tokio::sync::watch::channel(false);
        let waiting = retrying!(network, name = "idle", async || -> Result<()> {
            receive.clone().wait_for(|is_sent| *is_sent).await.unwrap();
            Ok(())
        });
        tokio::join!(waiting, async { (turns(2).await, send.send(true)) }).0
    });
    assert_eq!(names(rehearsal.await.cuts()), ["turns/1/1/1", "turns/1/1/2", "idle/1/1/1"]);
}

#[tokio::test]
async fn what_would_never_be_repeated_is_not_cut() {
    let rehearsal = rehearse(async || -> Result<()> {
        let counter = Counter::default();
        retrying!(network, idempotent = false, async || counter.add().await).await?;
        retrying!(network, max_attempts = 1, async || counter.add().await).await?;
        let inner = async || retrying!(network, async || counter.add().await).await;
        retrying!(network, idempotent = false, inner_retries = false, async || inner().await).await?;
        retrying!(network, name = "shows", context = cx, async || {
            yield_now().await;
            cx.stop_retrying();
            counter.add().await
        })
        .await?;
        // Nor is what follows the last await.
        retrying!(network, name = "late", async || -> Result<()> {
            yield_now().await;
            futures_util::FutureExt::now_or_never(counter.add());
            Ok(())
        })
        .await?;
        assert_eq!(counter.get(), 5);
        Ok(())
    });
    assert_eq!(names(rehearsal.await.cuts()), ["shows/1/1/1", "late/1/1/1"]);
}

#[tokio::test]
async fn a_last_attempt_is_cut_once_it_has_made_progress() {
    let rehearsal = rehearse(async || {
        retrying!(network, max_attempts = 2, name = "resumes", context = cx, async || {
            Flaky::failing(usize::from(cx.attempt() == 1)).step()?;
            yield_now().await;
            cx.progress();
            Counter::default().add().await.map(drop)
        })
        .await
    });
    assert_eq!(names(rehearsal.await.cuts()), ["resumes/1/2/1"]);
}

#[tokio::test]
async fn past_200_points_it_takes_an_even_sample_and_says_so() {
    let rehearsal = rehearse(async || turns(399).await).await;
    assert!(rehearsal.cuts().iter().map(Cut::wake_up).eq((1..=399).step_by(2)));
    assert_eq!(
        (rehearsal.is_complete(), &*rehearsal.to_string()),
        (false, "has cut at 200 of 399 points, as a sample")
    );
}

#[tokio::test]
async fn where_runs_differ_it_ends_and_says_what_it_covered() {
    let count = Cell::new(4);
    let fewer = rehearse(async || turns(count.replace(2)).await).await;
    assert_eq!(fewer.to_string(), "has cut at 2 of 4 points; no later run came to turns/1/1/3, turns/1/1/4");

    // Nothing waits in the first run, as when another thread is quick.
    count.set(0);
    let more = rehearse(async || turns(count.replace(4)).await).await;
    assert_eq!(more.to_string(), "has cut at 4 of 4 points");

    let never_the_same = rehearse(async || {
        turns(fastrand::Rng::with_seed(count.replace(count.get() + 1).into()).u32(..9)).await
    });
    assert!((5..=8).contains(&never_the_same.await.cuts().len()));
}

#[tokio::test]
async fn a_scenario_that_is_the_same_each_time_runs_once_more_than_it_has_points() {
    let mut runs = 0;
    let rehearsal = rehearse(async || {
        runs += 1;
        retrying!(network, name = "ready", async || Result::Ok(())).await.and(turns(3).await)
    });
    assert_eq!(rehearsal.await.to_string(), "has cut at 3 of 3 points; there was nothing to cut in `ready`");
    assert_eq!(runs, 4);
}

#[tokio::test]
async fn a_sample_passes_over_no_function() {
    let rehearsal = rehearse(async || {
        turns(1).await?;
        retrying!(network, name = "needle", async || Counter::default().add().await).await?;
        turns(600).await
    });
    assert_eq!(rehearsal.await.cuts().iter().filter(|cut| cut.name() == "needle").count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_covers_spawned_tasks_and_no_other_test() {
    #[retry(network)]
    async fn add(counter: Counter) -> Result<u32> {
        counter.add().await
    }

    let other_test = || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(async { tokio::spawn(add(Counter::default())).await.unwrap().unwrap() })
    };
    let rehearsal = rehearse(async || {
        assert_eq!(std::thread::spawn(other_test).join().unwrap(), 1);
        assert_eq!(tokio::spawn(add(Counter::default())).await.unwrap().unwrap(), 1, "in this test");
    });
    let message = failure(rehearsal).await;
    assert!(message.contains("in this test") && message.contains("add/1/1/1"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn it_works_on_a_paused_clock() {
    let slow = async || {
        retrying!(network, async || {
            tokio::time::sleep(secs(3600)).await;
            Result::Ok(())
        })
        .await
    };
    assert_eq!(rehearse(slow).await.cuts().len(), 1);
}

#[tokio::test]
async fn a_write_that_a_call_further_out_would_repeat_is_found() {
    #[retry(network, idempotent = false)]
    async fn write(counter: &Counter) -> std::io::Result<u32> {
        counter.add().await
    }

    #[retry(network)]
    async fn outer(counter: &Counter) -> std::io::Result<u32> {
        write(counter).await
    }

    let scenario = async || assert_eq!(outer(&Counter::default()).await.unwrap(), 1);
    assert!(failure(rehearse(scenario)).await.contains("`outer` is not safe to repeat"));
}
