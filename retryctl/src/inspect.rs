//! The commands that only read: `status`, `list` and `show`.

use std::time::{Duration, SystemTime};

use retry_runtime::GiveUp;
use retry_runtime::durable::{Failure, Record, RecordState, Store, Summary};
use retry_runtime_policy::DurationText;
use serde_json::{Value, json};

use crate::arguments::Selection;
use crate::error::Error;
use crate::find::{self, Pages};
use crate::output::{Columns, Output};
use crate::state::ShownState;
use crate::text::error_text;

pub(crate) async fn status(store: &Store, output: &mut Output) -> Result<(), Error> {
    let summary = store.summary().await?;
    if output.is_json {
        let counts = |Summary { name, pending, running, exhausted, unreadable, oldest_due, .. }| {
            json!({
                "name": name, "pending": pending, "running": running, "exhausted": exhausted,
                "unreadable": unreadable, "oldest_due_seconds": oldest_due.map(|age| age.as_secs()),
            })
        };
        return Ok(output.json(summary.into_iter().map(counts).collect())?);
    }
    let rows = summary.into_iter().map(|it| {
        [
            it.name,
            it.pending.to_string(),
            it.running.to_string(),
            it.exhausted.to_string(),
            it.unreadable.to_string(),
            it.oldest_due.map_or("none".into(), age_text),
        ]
    });
    Ok(output.table(["NAME", "PENDING", "RUNNING", "EXHAUSTED", "UNREADABLE", "OLDEST DUE"], rows)?)
}

pub(crate) async fn list(store: &Store, selection: Selection, output: &mut Output) -> Result<(), Error> {
    let Selection { name, state, after, limit } = selection;
    let mut pages = Pages::new(store, &name, state.as_slice(), after).await?;
    let (limit, mut listed) = (limit.map_or(usize::MAX, usize::from), 0);
    let mut head = Some(["KEY", "STATE", "ATTEMPTS", "DUE OR ENDED", "LAST ERROR"].map(String::from));
    let mut columns = Columns::default();
    while listed < limit {
        let Some(mut page) = pages.next().await? else { break };
        page.truncate(limit - listed);
        if output.is_json {
            for (index, record) in (listed..).zip(&page) {
                output.json_item(index == 0, record_json(&name, record))?;
            }
        } else {
            output.rows(&mut columns, head.take().into_iter().chain(page.iter().map(record_row)))?;
        }
        output.flush()?;
        listed += page.len();
    }
    if output.is_json {
        return Ok(output.line(if listed == 0 { "[]" } else { "]" })?);
    }
    Ok(output.rows(&mut columns, head)?)
}

pub(crate) async fn show(store: &Store, name: &str, key: &str, output: &mut Output) -> Result<(), Error> {
    let record = find::record(store, name, key).await?;
    let history = store.history(name, key).await?;
    if output.is_json {
        let failure = |Failure { attempt, at, error, .. }| json!({ "attempt": attempt, "at": time(at), "error": error.as_deref().map(error_text) });
        let mut shown = record_json(name, &record);
        shown["input"] = record.input.into();
        shown["history"] = history.into_iter().map(failure).collect();
        return Ok(output.json(shown)?);
    }
    let state = ShownState::from(record.state);
    let due = match state {
        ShownState::Pending | ShownState::Unreadable => "Due",
        ShownState::Running => "Lease ends",
        ShownState::Exhausted => "Gave up",
    };
    let fields = [
        ("Name", Some(name.into())),
        ("Key", Some(key.into())),
        ("State", Some(state.label().into())),
        ("Reason", reason(&record).map(|reason| reason.to_string())),
        ("Attempts", Some(record.attempts.to_string())),
        ("Policy", policy(&record).map(String::from)),
        (if record.policy.is_empty() { "Enqueued" } else { "Started" }, Some(time(record.started_at))),
        (due, Some(time(record.due_at))),
        ("Deadline", record.deadline.map(time)),
        ("Idempotency key", Some(record.idempotency_key)),
        ("Last error", record.last_error.as_deref().map(error_text)),
        ("Input", record.input),
    ];
    let fields = fields.into_iter().filter_map(|(label, value)| Some([format!("{label}:"), value?]));
    output.rows(&mut Columns::default(), fields)?;
    if !history.is_empty() {
        let rows = history
            .into_iter()
            .map(|it| [it.attempt.to_string(), time(it.at), error_text(&it.error.unwrap_or_default())]);
        output.line("")?;
        output.table(["ATTEMPT", "FAILED", "ERROR"], rows)?;
    }
    Ok(())
}

fn record_row(record: &Record) -> [String; 5] {
    const LONGEST_ERROR: usize = 80;
    // Secrets are removed before the text is cut, because a URL that is cut short no longer shows where its
    // password ends.
    let mut error = error_text(record.last_error.as_deref().unwrap_or_default());
    if let Some((end, _)) = error.char_indices().nth(LONGEST_ERROR) {
        error.replace_range(end.., "…");
    }
    let state = ShownState::from(record.state).label();
    [record.key.clone(), state.into(), record.attempts.to_string(), time(record.due_at), error]
}

fn record_json(name: &str, record: &Record) -> Value {
    json!({
        "name": name,
        "key": record.key,
        "state": ShownState::from(record.state).label(),
        "reason": reason(record).map(GiveUp::as_str),
        "attempts": record.attempts,
        "policy": policy(record),
        "started_at": time(record.started_at),
        "due_at": time(record.due_at),
        "deadline": record.deadline.map(time),
        "idempotency_key": record.idempotency_key,
        "last_error": record.last_error.as_deref().map(error_text),
    })
}

fn reason(record: &Record) -> Option<GiveUp> {
    if let RecordState::Exhausted(reason) = record.state { Some(reason) } else { None }
}

fn policy(record: &Record) -> Option<&str> {
    Some(&*record.policy).filter(|policy| !policy.is_empty())
}

fn age_text(age: Duration) -> String {
    DurationText(Duration::from_secs(age.as_secs())).to_string()
}

fn time(at: SystemTime) -> String {
    /// RFC 3339 has no later time.
    const END_OF_9999: Duration = Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(at.min(SystemTime::UNIX_EPOCH + END_OF_9999)).to_string()
}
