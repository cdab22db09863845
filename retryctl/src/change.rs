//! The commands that write: `replay`, `cancel` and `prune`.

use std::time::Duration;

use retry_runtime::durable::Store;
use serde_json::json;
use tokio::task::JoinSet;

use crate::error::Error;
use crate::find::{self, Pages};
use crate::output::Output;
use crate::state::ShownState;

pub(crate) async fn replay(store: &Store, name: &str, key: &str, output: &mut Output) -> Result<(), Error> {
    if !store.replay(name, key).await? {
        return refuse(store, name, key, "only an exhausted or unreadable record can be replayed").await;
    }
    report("replayed", 1, output)
}

/// Replays every record that allows it. It goes through the keys once, so work that gives up again meanwhile
/// is not replayed twice.
pub(crate) async fn replay_all(store: &Store, name: &str, output: &mut Output) -> Result<(), Error> {
    let (mut pages, mut replayed) =
        (Pages::new(store, name, &[ShownState::Exhausted, ShownState::Unreadable], None).await?, 0);
    while let Some(page) = pages.next().await? {
        // The replays run together, so that they share a commit.
        let mut replays = JoinSet::new();
        for record in page {
            let (store, name) = (store.clone(), name.to_owned());
            replays.spawn(async move { store.replay(&name, &record.key).await });
        }
        for found in replays.join_all().await {
            replayed += u64::from(found?);
        }
    }
    report("replayed", replayed, output)
}

pub(crate) async fn cancel(store: &Store, name: &str, key: &str, output: &mut Output) -> Result<(), Error> {
    if !store.cancel(name, key).await? {
        return refuse(store, name, key, "only a pending or unreadable record can be cancelled").await;
    }
    report("cancelled", 1, output)
}

pub(crate) async fn prune(
    store: &Store,
    name: &str,
    age: Duration,
    output: &mut Output,
) -> Result<(), Error> {
    find::check_name(store, name).await?;
    report("pruned", store.prune(name, age).await?, output)
}

async fn refuse(store: &Store, name: &str, key: &str, rule: &str) -> Result<(), Error> {
    let state = ShownState::from(find::record(store, name, key).await?.state).label();
    Err(Error::Failed(format!("`{key}` is {state}, and {rule}")))
}

fn report(done: &str, count: u64, output: &mut Output) -> Result<(), Error> {
    if output.is_json {
        return Ok(output.json(json!({ done: count }))?);
    }
    Ok(output.line(&format!("{count} {} {done}", if count == 1 { "record" } else { "records" }))?)
}
