//! `explain`: a policy's schedule, by the arithmetic of the engine and the generated docs.

use std::time::Duration;

use retry_runtime_policy::{Band, DurationText};
use serde_json::{Value, json};

use crate::error::Error;
use crate::output::Output;
use crate::text::hide_passwords;

pub(crate) fn explain(policy: &str, output: &mut Output) -> Result<(), Error> {
    // Passwords are hidden first. The parser quotes pieces of what it refuses, and a password could not be
    // recognised in those.
    let plan = retry_runtime_policy::parse_plan(&hide_passwords(policy)).map_err(Error::Usage)?;
    let none = Band { low: Duration::ZERO, high: Duration::ZERO };
    let attempts: Vec<_> = (1u32..).zip([(none, none)].into_iter().chain(plan.waits())).collect();
    if output.is_json {
        let band = |band: Band| json!({ "min": band.low.as_secs_f64(), "max": band.high.as_secs_f64() });
        let attempts = attempts.into_iter().map(|(attempt, (wait, total))| {
            json!({ "attempt": attempt, "wait_seconds": band(wait), "total_seconds": band(total) })
        });
        return Ok(output.json(json!({
            "policy": plan.to_string(),
            "attempts": attempts.collect::<Value>(),
            "is_unlimited": plan.is_unlimited(),
            "deadline_seconds": plan.deadline.map(|deadline| deadline.as_secs_f64()),
        }))?);
    }
    let rows = attempts.iter().map(|&(attempt, (wait, total))| {
        [attempt.to_string(), if attempt == 1 { "none".into() } else { wait.to_string() }, total.to_string()]
    });
    output.line(&plan.to_string())?;
    output.line("")?;
    output.table(["ATTEMPT", "WAIT BEFORE IT", "TIME WAITED SO FAR"], rows)?;
    output.line("")?;
    if let Some(deadline) = plan.deadline {
        output.line(&format!(
            "The deadline is {} from the start: no wait ends past it.",
            DurationText(deadline)
        ))?;
    }
    if plan.is_unlimited() {
        output
            .line(&format!("There is no limit on the attempts. The waits come to {}.", plan.last_band()))?;
    } else if attempts.len() < plan.max_attempts as usize {
        output.line(&format!(
            "It leaves room for {} of the {} attempts.",
            attempts.len(),
            plan.max_attempts
        ))?;
    }
    if let Some(after) = plan.reset_after {
        output.line(&format!("An attempt that runs for {} resets the count to 1.", DurationText(after)))?;
    }
    let limit = DurationText(plan.hint_limit());
    Ok(output.line(&format!(
        "A hint such as `Retry-After` can lengthen a wait. One above {limit} ends the call."
    ))?)
}
