//! A stored grid within one process.

use retry_runtime::Periodic;
use retry_tests::{Flaky, secs};

use crate::support::child::eventually;
use crate::support::database::{Database, on_both};

on_both! {
    a_long_cycle_passes_over_the_grid_points_that_it_covers,
    a_cycle_that_a_shutdown_drops_is_due_again,
}

async fn a_long_cycle_passes_over_the_grid_points_that_it_covers(database: &Database) {
    let (store, cycles) = (database.store().await.with_lease(secs(86_400)), Flaky::down());
    let two_and_a_half_hours = || async {
        let _ = cycles.count();
        database.age(9000).await;
    };
    let finished = eventually(async || {
        database.number("SELECT count(*) FROM retry_schedules WHERE lease_until = written_at").await == 1
    });
    let schedule = Periodic::every(secs(3600)).durable(&store, "hourly");
    schedule.run_until(finished, two_and_a_half_hours).await.unwrap();

    let past_the_grid_point =
        database.number("SELECT (written_at - cycle_at) / 1000 FROM retry_schedules").await;
    assert!((1800..2000).contains(&past_the_grid_point), "{past_the_grid_point}");
    assert_eq!(cycles.calls(), 1);
}

async fn a_cycle_that_a_shutdown_drops_is_due_again(database: &Database) {
    let cycles = Flaky::down();
    for start in 1..=2 {
        let store = database.store().await.with_lease(secs(86_400));
        let endless = || async {
            let _ = cycles.count();
            std::future::pending::<()>().await;
        };
        let daily = Periodic::every(secs(86_400)).durable(&store, "daily");
        daily.run_until(eventually(async || cycles.calls() == start), endless).await.unwrap();
        store.close().await;
    }
}
