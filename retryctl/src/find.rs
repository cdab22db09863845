//! Finds records, and explains a name or a key that is not there.

use retry_runtime::durable::{Record, Store};

use crate::error::Error;
use crate::state::ShownState;

pub(crate) async fn record(store: &Store, name: &str, key: &str) -> Result<Record, Error> {
    if let Some(record) = store.get(name, key).await? {
        return Ok(record);
    }
    check_name(store, name).await?;
    Err(Error::NotFound(format!(
        "`{name}` has no record with the key `{key}`; work that succeeds leaves none"
    )))
}

/// Fails if no record has this name. A store has no other list of names.
pub(crate) async fn check_name(store: &Store, name: &str) -> Result<(), Error> {
    const NAMES_SHOWN: usize = 20;
    if !store.list_page(name, None, 1).await?.is_empty() {
        return Ok(());
    }
    let summary = store.summary().await?;
    let names: Vec<_> = summary.iter().take(NAMES_SHOWN).map(|it| format!("`{}`", it.name)).collect();
    let others = match summary.len() {
        0 => "the store is empty".into(),
        1..=NAMES_SHOWN => format!("the store has {}", names.join(", ")),
        _ => "`retryctl status` lists the names".into(),
    };
    Err(Error::NotFound(format!("no record has the name `{name}`; {others}")))
}

/// The records of one name by key, a page at a time, so that memory does not grow with the store.
pub(crate) struct Pages<'a> {
    store: &'a Store,
    name: &'a str,
    /// The states to keep. If it is empty, all records are kept.
    states: &'a [ShownState],
    after: Option<String>,
}

impl<'a> Pages<'a> {
    pub(crate) async fn new(
        store: &'a Store,
        name: &'a str,
        states: &'a [ShownState],
        after: Option<String>,
    ) -> Result<Self, Error> {
        check_name(store, name).await?;
        Ok(Self { store, name, states, after })
    }

    /// Returns the next page, which is never empty.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Record>>, Error> {
        loop {
            let mut page = self.store.next_page(self.name, self.after.as_deref()).await?;
            let Some(last) = page.last() else { return Ok(None) };
            self.after = Some(last.key.clone());
            page.retain(|record| self.states.is_empty() || self.states.contains(&record.state.into()));
            if !page.is_empty() {
                return Ok(Some(page));
            }
        }
    }
}
