//! A `Control` shows a call's status, and can end its wait.

use retry_runtime::{Control, GiveUp, Status, retry};
use retry_tests::{Flaky, secs};
use std::io::Result;
use tokio::time::{Instant, sleep};

#[retry(local_io, control = control)]
async fn watched(flaky: &Flaky, control: Control) -> Result<usize> {
    sleep(secs(2)).await;
    flaky.step()
}

#[tokio::test(start_paused = true)]
async fn a_control_shows_each_state_and_ends_a_wait() {
    let (control, start) = (Control::new(), Instant::now());
    let mut watch = control.watch();
    let mut next = async || {
        watch.changed().await.unwrap();
        *watch.borrow_and_update()
    };
    assert_eq!(control.status(), Status::Idle);
    tokio::spawn(watched(Flaky::failing(2), control.clone()));
    assert!(matches!(next().await, Status::Running { attempt: 1, .. }));
    control.retry_now();
    assert!(matches!(next().await, Status::Waiting { attempt: 1, until, .. } if until == start + secs(12)));
    assert!(matches!(next().await, Status::Running { attempt: 2, .. }));
    assert_eq!(start.elapsed(), secs(12), "a press during an attempt is not saved up");
    assert!(matches!(next().await, Status::Waiting { attempt: 2, until, .. } if until == start + secs(34)));
    control.retry_now();
    assert!(matches!([next().await, next().await], [Status::Running { attempt: 3, .. }, Status::Succeeded]));
    assert_eq!(start.elapsed(), secs(16));
}

#[tokio::test(start_paused = true)]
async fn a_control_shows_how_a_call_ended() {
    let control = Control::new();
    watched(Flaky::down(), control.clone()).await.unwrap_err();
    assert!(matches!(control.status(), Status::Failed { reason: GiveUp::AttemptsExhausted, .. }));
    tokio::time::timeout(secs(5), watched(Flaky::down(), control.clone())).await.unwrap_err();
    assert_eq!(control.status(), Status::Cancelled);
}
