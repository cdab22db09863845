//! What a rehearsal says when it fails.

use super::coverage::Rehearsal;
use super::cuts::Cut;

pub(super) const NESTED: &str =
    "it runs beside another rehearsal, or inside one or inside `skip_waits`; await each rehearsal by itself";

const MAKE_STATE_INSIDE: &str = "Make all state inside the scenario, so that each run starts afresh.";

pub(super) fn fails_with_no_cut(failure: &str) -> String {
    format!("the scenario fails as it is, before anything is cut.\n\n{}", indented(failure))
}

pub(super) fn fails_when_run_again(failure: &str) -> String {
    format!(
        "the scenario has passed once, and now fails with no cut.\n\n{}\n\n{MAKE_STATE_INSIDE}",
        indented(failure)
    )
}

/// Returns the message for a failure after `cut`. The attempt has `wake_ups` points in all, and
/// `passes_again` says whether a later run with no cut has passed.
pub(super) fn fails_after_cut(cut: &Cut, wake_ups: u32, failure: &str, passes_again: bool) -> String {
    let Cut { name, call, attempt, wake_up, place, .. } = cut;
    let inside: String = cut.inside.iter().rev().map(|outer| format!(", inside `{outer}`")).collect();
    let (verdict, advice) = match passes_again {
        true => (format!("`{name}` is not safe to repeat."), ADVICE.to_owned()),
        false => (
            "the scenario fails after a cut, and from then on also with none.".to_owned(),
            format!("{MAKE_STATE_INSIDE} Only then does a failure show that `{name}` is not safe to repeat."),
        ),
    };
    // The test harness names each thread for its test, unless it runs them one by one.
    let test = std::thread::current().name().filter(|name| *name != "main").map(|name| format!(" {name}"));
    format!(
        "{verdict}\n\n\
         The call:  call {call} of `{name}`, at {place}{inside}\n\
         The cut:   attempt {attempt} was dropped at wake-up {wake_up} of {wake_ups}, as if a reply were lost, and was made again\n\
         The scenario then failed:\n\n{failure}\n\n\
         {advice}\n\n\
         To run only this cut:  RETRY_REHEARSE='{value}' cargo test{test}",
        failure = indented(failure),
        value = cut.to_string().replace('\'', r"'\''"),
        test = test.unwrap_or_default(),
    )
}

const ADVICE: &str = "All that the attempt did before that await has happened twice. Look there for:
- a write with no idempotency key, or with one that is made in the body or by a call inside it;
- a change to `self`, a `&mut` argument or a file;
- statements that are not in one transaction;
- an error, such as \"already exists\", that the first attempt's own work has caused. `cx.may_have_had_effect()` tells.
If it must not be repeated, write `idempotent = false`.
A rehearsal cuts whatever `on` says. It also cuts after a write inside the attempt, where a real failure would end the call as `NotIdempotent`.";

pub(super) fn nothing_cut(rehearsal: &Rehearsal) -> String {
    match (rehearsal.missed(), rehearsal.report().calls()) {
        ([], []) => {
            "it has found nothing to cut, since the scenario has made no retrying call in this runtime."
                .into()
        }
        ([], _) => format!(
            "it has found nothing to cut in these calls:\n\n{}\n\n\
             An attempt is cut where it is woken, so give a mock that is always ready a `tokio::task::yield_now().await` after \
             it has acted. It is not cut if it is `blocking`, or would never be repeated: under `idempotent = false`, as a \
             middleware's POST with no key, as the last attempt, or after `cx.stop_retrying()`.",
            indented(&rehearsal.report().to_string())
        ),
        _ => format!("it {rehearsal}. {MAKE_STATE_INSIDE}"),
    }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n")
}
