//! What has happened in a run, and the guarantees that it must keep.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use tokio::time::Instant;

use super::functions::{ONCE, POISON, REPLACING, is_full, most_attempts};
use super::{LEASE, SHORT_WAIT, TOKENS};
use crate::durable::{DurableError, Enqueued};

/// A record after a commit.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StoredWork {
    pub(super) key: String,
    /// Its idempotency key.
    pub(super) work: String,
    pub(super) input: u32,
    pub(super) state: String,
    pub(super) attempts: u32,
    pub(super) crashes: u32,
}

/// A caller or a worker, with a number that no other has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Party {
    Caller(u32),
    Worker(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verb {
    Enqueue,
    Replace,
    Reset,
    Cancel,
    Replay,
    Prune,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    Succeeded,
    Failed,
    Dropped,
    /// A worker's shutdown has ended it.
    Aborted,
}

struct SeenAttempt {
    party: Party,
    process: usize,
    key: String,
    work: String,
    life: u32,
    input: u32,
    number: u32,
    runs_alone: bool,
    end: Option<(End, Instant)>,
}

/// An operator's permission to delete a key's record.
struct Permit {
    verb: Verb,
    key: String,
    until: Option<Instant>,
}

pub(super) struct Ledger {
    /// Some guarantees hold only without faults.
    is_calm: bool,
    start: Instant,
    story: Vec<String>,
    broken: Option<String>,
    /// The last number that was given to a process or a party.
    number: u32,
    records: Vec<StoredWork>,
    commits: usize,
    /// The last commit after which each key was exhausted.
    exhausted_at: BTreeMap<String, usize>,
    /// How often each work has been stored or replayed. Each time, its count starts again.
    lives: BTreeMap<String, u32>,
    /// Each work, attempt and input that has been committed as running, with its life and its crashes.
    claims: BTreeMap<(String, u32, u32), (u32, u32)>,
    /// The input of each work.
    inputs: BTreeMap<String, u32>,
    attempts: Vec<SeenAttempt>,
    permits: Vec<Permit>,
    /// Each live caller's key, whether it has had that to itself, and its permit to replace.
    callers: BTreeMap<Party, (String, bool, Option<usize>)>,
    /// The work that an open transaction was told is kept.
    kept: Option<String>,
    crashed: BTreeSet<usize>,
}

impl Ledger {
    pub(super) fn new(has_faults: bool) -> Self {
        Self {
            is_calm: !has_faults,
            start: Instant::now(),
            story: Vec::new(),
            broken: None,
            number: POISON,
            records: Vec::new(),
            commits: 0,
            exhausted_at: BTreeMap::new(),
            lives: BTreeMap::new(),
            claims: BTreeMap::new(),
            inputs: BTreeMap::new(),
            attempts: Vec::new(),
            permits: Vec::new(),
            callers: BTreeMap::new(),
            kept: None,
            crashed: BTreeSet::new(),
        }
    }

    pub(super) fn note(&mut self, event: String) {
        if self.broken.is_none() {
            self.story.push(format!("{:>7} {event}", self.start.elapsed().as_millis()));
        }
    }

    fn check(&mut self, holds: bool, guarantee: &str) {
        if !holds {
            self.broken.get_or_insert_with(|| guarantee.into());
        }
    }

    pub(super) fn new_number(&mut self) -> u32 {
        self.number += 1;
        self.number
    }

    pub(super) fn commits(&self) -> usize {
        self.commits
    }

    pub(super) fn committed(&mut self, what: String, records: Vec<StoredWork>) {
        self.note(what);
        self.commits += 1;
        let before = std::mem::replace(&mut self.records, records.clone());
        for record in records.iter().filter(|record| record.state == "exhausted") {
            self.exhausted_at.insert(record.key.clone(), self.commits);
        }
        for new in records.iter().filter(|new| !before.contains(new)) {
            self.note(format!("    {new:?}"));
            let is_back =
                self.inputs.contains_key(&new.work) && before.iter().all(|old| old.work != new.work);
            self.check(!is_back || new.attempts > 0, "one `enqueue` stores its work at most once");
            let goes_on = |old: &StoredWork| {
                old.work == new.work && (old.state != "exhausted" || new.state == "exhausted")
            };
            let life = self.lives.entry(new.work.clone()).or_default();
            *life += u32::from(!before.iter().any(goes_on));
            if new.state == "running" {
                self.claims.insert((new.work.clone(), new.attempts, new.input), (*life, new.crashes));
            }
            let input = *self.inputs.entry(new.work.clone()).or_insert(new.input);
            self.check(input == new.input, "an idempotency key has one input");
            self.check(new.attempts <= most_attempts(&new.key), "the stored count stays within the cap");
        }
        for old in before.iter().filter(|old| records.iter().all(|new| new.work != old.work)) {
            self.note(format!("    gone: {old:?}"));
            let is_permitted = |permit: &Permit| {
                permit.until.is_none_or(|until| Instant::now() <= until)
                    && match permit.verb {
                        Verb::Reset | Verb::Replace => permit.key == old.key,
                        Verb::Cancel => permit.key == old.key && old.state != "exhausted",
                        Verb::Prune => old.state == "exhausted",
                        Verb::Enqueue | Verb::Replay => false,
                    }
            };
            let may_be_removed =
                self.successes(old).next().is_some() || self.permits.iter().any(is_permitted);
            self.check(
                may_be_removed,
                "a record goes only when its input has been delivered, or an operator removes it",
            );
        }
    }

    fn successes(&self, record: &StoredWork) -> impl Iterator<Item = &SeenAttempt> {
        self.attempts.iter().filter(|attempt| {
            (&attempt.work, attempt.input) == (&record.work, record.input)
                && matches!(attempt.end, Some((End::Succeeded, _)))
        })
    }

    pub(super) fn began(
        &mut self,
        party: Party,
        process: usize,
        key: &str,
        work: &str,
        input: u32,
        number: u32,
    ) -> usize {
        let id = self.attempts.len();
        self.note(format!(
            "#{id} begins: {party:?} in process {process}, attempt {number} of {key} {work}, input {input}"
        ));
        let claim = self.claims.get(&(work.into(), number, input)).copied();
        self.check(claim.is_some(), "an attempt is committed, with its own input, before its body runs");
        let (life, crashes) = claim.unwrap_or_default();
        let earlier = || self.attempts.iter().filter(|attempt| attempt.work == work && attempt.life == life);
        let counted =
            earlier().filter(|attempt| !matches!(attempt.end, Some((End::Aborted, _)))).count() as u32;
        let (last_party, last_end) = earlier().next_back().map(|last| (last.party, last.end)).unzip();
        let is_running = self.attempts.iter().any(|attempt| attempt.key == key && attempt.end.is_none());

        self.check(
            counted < most_attempts(key) && counted < number,
            "every attempt counts, and the cap holds",
        );
        let follows_a_refusal = last_end.is_none_or(|end| matches!(end, Some((End::Failed, _))));
        self.check(
            key != ONCE || follows_a_refusal,
            "what is not idempotent is repeated only if it had no effect",
        );
        self.check(self.kept.as_deref() != Some(work), "work that a transaction keeps waits for its end");
        let runs_alone = crashes >= 2 && matches!(party, Party::Worker(_));
        if runs_alone {
            self.note(format!("#{id} runs alone"));
        }
        let mut running =
            self.attempts.iter().filter(|attempt| attempt.party == party && attempt.end.is_none());
        let has_company = running.any(|other| runs_alone || other.runs_alone);
        self.check(!has_company, "a record that two crashes have interrupted runs alone");
        if self.is_calm {
            self.check(!is_full(key) || number == 1 || self.has_token(), "a retry pays the budget");
            self.check(!is_running, "an attempt is dropped before the next begins");
            self.check(
                number == counted + 1,
                "an attempt that never began, or that a shutdown cut short, is not counted",
            );
            let is_early = matches!(last_end, Some(Some((End::Failed, at))) if at.elapsed() < SHORT_WAIT);
            self.check(!is_early, "a wait is served");
            let has_a_caller = last_party.is_some_and(|last| self.callers.get(&last).is_some_and(|it| it.1));
            self.check(matches!(party, Party::Caller(_)) || !has_a_caller, "a live caller keeps its work");
        }
        self.attempts.push(SeenAttempt {
            party,
            process,
            key: key.into(),
            work: work.into(),
            life,
            input,
            number,
            runs_alone,
            end: None,
        });
        id
    }

    /// Whether the budget can have had a token for one more retry.
    fn has_token(&self) -> bool {
        let mut tenths = i64::from(TOKENS) * 10 + (self.start.elapsed().as_secs() as i64 / 10 + 1) * 10;
        for attempt in self.attempts.iter().filter(|attempt| is_full(&attempt.key)) {
            tenths += match attempt.end {
                Some((End::Succeeded, _)) => 1,
                Some((End::Aborted, _)) => 0,
                _ => -10 * i64::from(attempt.number > 1),
            };
        }
        tenths >= 10
    }

    /// The attempt is at work, in its body or in a recovery.
    pub(super) fn stepped(&mut self, id: usize) {
        self.attempts[id].end = None;
        let is_latest = self.attempts[id + 1..].iter().all(|later| later.key != self.attempts[id].key);
        self.check(is_latest, &format!("one attempt runs at a time, but #{id} goes on"));
    }

    pub(super) fn ended(&mut self, id: usize, end: End) {
        self.note(format!("#{id} ends: {end:?}"));
        self.attempts[id].end = Some((end, Instant::now()));
    }

    fn has_given_up(&self, key: &str, since: usize) -> bool {
        self.exhausted_at.get(key).is_some_and(|at| *at >= since)
    }

    /// A call that began after `since` commits has returned to its caller, or to a worker's closure.
    pub(super) fn returned(
        &mut self,
        party: Party,
        key: &str,
        since: usize,
        result: &io::Result<()>,
        has_succeeded: bool,
    ) {
        self.note(format!("{party:?} returns {result:?}"));
        self.check(result.is_ok() == has_succeeded, "a call succeeds if its body does, and only then");
        let Err(error) = result else { return };
        let is_final = self.has_given_up(key, since);
        self.check(
            is_final || matches!(party, Party::Caller(_)),
            "a worker's closure sees only final results",
        );
        let says_no_effect = error.kind() == io::ErrorKind::ConnectionRefused;
        self.check(
            is_final || !says_no_effect,
            "a caller whose work goes on is not told that it had no effect",
        );
    }

    pub(super) fn fell_back(&mut self, party: Party, key: &str, since: usize) {
        self.note(format!("{party:?} falls back"));
        self.check(self.has_given_up(key, since), "a fallback runs only once the work has given up");
    }

    pub(super) fn arrived(&mut self, caller: Party, key: &str, input: u32) {
        self.note(format!("{caller:?} arrives for {key}, with input {input}"));
        let mut is_alone = true;
        for other in self.callers.values_mut().filter(|other| other.0 == key) {
            (other.1, is_alone) = (false, false);
        }
        let permit = (key == REPLACING).then(|| self.operates(Verb::Replace, key));
        self.callers.insert(caller, (key.into(), is_alone, permit));
    }

    pub(super) fn left(&mut self, caller: Party) {
        self.note(format!("{caller:?} has left"));
        if let Some((_, _, Some(permit))) = self.callers.remove(&caller) {
            // The write of a caller that was dropped is still made.
            self.permits[permit].until = Some(Instant::now() + LEASE * 4);
        }
    }

    pub(super) fn operates(&mut self, verb: Verb, key: &str) -> usize {
        self.note(format!("someone asks to {verb:?} {key}"));
        self.permits.push(Permit { verb, key: key.into(), until: None });
        self.permits.len() - 1
    }

    pub(super) fn has_operated(&mut self, permit: usize) {
        // A statement that has failed may still arrive.
        self.permits[permit].until = Some(Instant::now() + LEASE * u32::from(!self.is_calm));
    }

    /// There is no outcome where a transaction was rolled back.
    pub(super) fn enqueued(
        &mut self,
        verb: Verb,
        key: &str,
        input: u32,
        outcome: Option<Result<Enqueued, DurableError>>,
    ) {
        self.note(format!("{verb:?} of {key}, with input {input}, gives {outcome:?}"));
        let stored = self.inputs.values().filter(|stored| **stored == input).count();
        let is_its_own = input > POISON;
        match outcome {
            // Of the replacements in one commit, only the last is ever seen.
            Some(Ok(_)) if verb == Verb::Replace => {}
            Some(Ok(_)) => self.check(stored > 0, "`enqueue` returns once its record is committed"),
            Some(Err(DurableError::InDoubt(_))) => {}
            _ => self
                .check(!is_its_own || stored == 0, "an `enqueue` that fails for certain has stored nothing"),
        }
    }

    /// A transaction has been told that the work of `key` is kept, or with `None` has ended.
    pub(super) fn keeps(&mut self, key: Option<&str>) {
        self.kept =
            self.records.iter().find(|record| Some(&*record.key) == key).map(|record| record.work.clone());
        key.into_iter().for_each(|key| self.note(format!("a transaction keeps {key}")));
    }

    pub(super) fn has_crashed(&self, process: usize) -> bool {
        self.crashed.contains(&process)
    }

    pub(super) fn crashed(&mut self, process: usize) {
        self.note(format!("process {process} crashes"));
        self.crashed.insert(process);
    }

    /// After the faults have ceased and a drain has run.
    pub(super) fn close(&mut self, has_ended: bool) {
        self.check(has_ended, "every call and every drain ends");
        let mut own_inputs = BTreeSet::new();
        let is_once = self.inputs.values().all(|input| *input <= POISON || own_inputs.insert(*input));
        self.check(is_once, "one `enqueue` or call stores its work at most once");
        for record in self.records.clone() {
            self.note(format!("left: {record:?}"));
            self.check(record.state == "exhausted", "a drain leaves nothing pending");
            let is_known = |attempt: &SeenAttempt| {
                attempt.life == self.lives[&record.work] && !self.crashed.contains(&attempt.process)
            };
            let has_succeeded = self.successes(&record).any(is_known);
            self.check(!has_succeeded, "a success is not listed as exhausted");
        }
    }

    /// What has happened. It is an error if that has broken a guarantee.
    pub(super) fn verdict(&self) -> Result<String, String> {
        let story = self.story.join("\n");
        match &self.broken {
            None => Ok(story),
            Some(guarantee) => Err(format!("{story}\nbroken: {guarantee}")),
        }
    }
}
