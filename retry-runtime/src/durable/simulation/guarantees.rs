//! What has happened in a run, and the guarantees that it must keep.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use tokio::time::Instant;

use super::actors::ONCE;
use super::{LEASE, MAX_ATTEMPTS, SHORT_WAIT};

/// A record after a commit.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stored {
    pub(super) key: String,
    /// Its idempotency key.
    pub(super) work: String,
    pub(super) input: u32,
    pub(super) state: String,
    pub(super) attempts: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Party {
    /// Known by its input, which no other has.
    Caller(u32),
    Worker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    Succeeded,
    Failed,
    Dropped,
    /// By a worker's shutdown.
    Cut,
}

struct Attempt {
    party: Party,
    process: usize,
    key: String,
    work: String,
    life: u32,
    input: u32,
    end: Option<(End, Instant)>,
}

/// An operator's leave to delete a key's record.
struct Permit {
    verb: &'static str,
    key: String,
    until: Option<Instant>,
}

pub(super) struct Ledger {
    /// Some guarantees hold only without faults.
    is_calm: bool,
    start: Instant,
    story: Vec<String>,
    broken: Option<String>,
    inputs: u32,
    records: Vec<Stored>,
    /// How often each work has been stored or replayed. Each time, its count starts again.
    lives: BTreeMap<String, u32>,
    /// Each work, attempt and input that has been committed as running, and in which life.
    claims: BTreeMap<(String, u32, u32), u32>,
    stored_inputs: BTreeSet<u32>,
    attempts: Vec<Attempt>,
    permits: Vec<Permit>,
    /// Each live caller's key, and whether it has had that to itself.
    callers: BTreeMap<u32, (String, bool)>,
    crashed: BTreeSet<usize>,
}

impl Ledger {
    pub(super) fn new(has_faults: bool) -> Self {
        Self {
            is_calm: !has_faults,
            start: Instant::now(),
            story: Vec::new(),
            broken: None,
            inputs: 0,
            records: Vec::new(),
            lives: BTreeMap::new(),
            claims: BTreeMap::new(),
            stored_inputs: BTreeSet::new(),
            attempts: Vec::new(),
            permits: Vec::new(),
            callers: BTreeMap::new(),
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

    pub(super) fn new_input(&mut self) -> u32 {
        self.inputs += 1;
        self.inputs
    }

    pub(super) fn committed(&mut self, what: String, records: Vec<Stored>) {
        self.note(what);
        let before = std::mem::replace(&mut self.records, records.clone());
        for new in records.iter().filter(|new| !before.contains(new)) {
            self.note(format!("    {new:?}"));
            let goes_on =
                |old: &Stored| old.work == new.work && (old.state != "exhausted" || new.state == "exhausted");
            let life = self.lives.entry(new.work.clone()).or_default();
            *life += u32::from(!before.iter().any(goes_on));
            if new.state == "running" {
                self.claims.insert((new.work.clone(), new.attempts, new.input), *life);
            }
            self.stored_inputs.insert(new.input);
            self.check(new.attempts <= MAX_ATTEMPTS, "the stored count stays within the cap");
        }
        for old in before.iter().filter(|old| records.iter().all(|new| new.work != old.work)) {
            self.note(format!("    gone: {old:?}"));
            let is_permitted = |permit: &Permit| {
                permit.until.is_none_or(|until| Instant::now() <= until)
                    && match permit.verb {
                        "reset" | "replace" => permit.key == old.key,
                        "cancel" => permit.key == old.key && old.state != "exhausted",
                        verb => verb == "prune" && old.state == "exhausted",
                    }
            };
            let is_due = self.successes(old).next().is_some() || self.permits.iter().any(is_permitted);
            self.check(
                is_due,
                "a record goes only when its input has been delivered, or an operator removes it",
            );
        }
    }

    fn successes(&self, record: &Stored) -> impl Iterator<Item = &Attempt> {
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
        let life = claim.unwrap_or_default();
        let earlier = || self.attempts.iter().filter(|attempt| attempt.work == work && attempt.life == life);
        let counted = earlier().filter(|attempt| !matches!(attempt.end, Some((End::Cut, _)))).count() as u32;
        let (last_party, last_end) = earlier().next_back().map(|last| (last.party, last.end)).unzip();
        let is_running = self.attempts.iter().any(|attempt| attempt.key == key && attempt.end.is_none());

        self.check(counted < MAX_ATTEMPTS && counted < number, "every attempt counts, and the cap holds");
        let follows_a_refusal = last_end.is_none_or(|end| matches!(end, Some((End::Failed, _))));
        self.check(
            key != ONCE || follows_a_refusal,
            "what is not idempotent is repeated only if it had no effect",
        );
        if self.is_calm {
            self.check(!is_running, "an attempt is dropped before the next begins");
            self.check(
                number == counted + 1,
                "an attempt that never began, or that a shutdown cut short, is not counted",
            );
            let is_early = matches!(last_end, Some(Some((End::Failed, at))) if at.elapsed() < SHORT_WAIT);
            self.check(!is_early, "a wait is served");
            let has_a_caller = matches!(last_party, Some(Party::Caller(caller)) if self.callers.get(&caller).is_some_and(|it| it.1));
            self.check(party != Party::Worker || !has_a_caller, "a live caller keeps its work");
        }
        self.attempts.push(Attempt {
            party,
            process,
            key: key.into(),
            work: work.into(),
            life,
            input,
            end: None,
        });
        id
    }

    pub(super) fn stepped(&mut self, id: usize) {
        let is_latest = self.attempts[id + 1..].iter().all(|later| later.key != self.attempts[id].key);
        self.check(is_latest, &format!("one attempt runs at a time, but #{id} goes on"));
    }

    pub(super) fn ended(&mut self, id: usize, end: End) {
        self.note(format!("#{id} ends: {end:?}"));
        self.attempts[id].end = Some((end, Instant::now()));
    }

    pub(super) fn returned(&mut self, party: Party, result: &io::Result<()>, has_succeeded: bool) {
        self.note(format!("{party:?} returns {result:?}"));
        self.check(
            result.is_ok() == has_succeeded,
            "a call succeeds if its body does within the lease, and only then",
        );
    }

    pub(super) fn arrived(&mut self, caller: u32, key: &str) {
        self.note(format!("caller {caller} arrives for {key}"));
        let mut is_alone = true;
        for other in self.callers.values_mut().filter(|other| other.0 == key) {
            (other.1, is_alone) = (false, false);
        }
        self.callers.insert(caller, (key.into(), is_alone));
    }

    pub(super) fn left(&mut self, caller: u32) {
        self.note(format!("caller {caller} has left"));
        self.callers.remove(&caller);
    }

    pub(super) fn operates(&mut self, verb: &'static str, key: &str) -> usize {
        self.note(format!("an operator asks to {verb} {key}"));
        self.permits.push(Permit { verb, key: key.into(), until: None });
        self.permits.len() - 1
    }

    pub(super) fn has_operated(&mut self, permit: usize) {
        // A statement that has failed may still arrive.
        self.permits[permit].until = Some(Instant::now() + LEASE * u32::from(!self.is_calm));
    }

    pub(super) fn enqueued(&mut self, input: u32) {
        self.check(self.stored_inputs.contains(&input), "`enqueue` returns once its record is committed");
    }

    pub(super) fn crashed(&mut self, process: usize) {
        self.note(format!("process {process} crashes"));
        self.crashed.insert(process);
    }

    /// After the faults have ceased and a drain has run.
    pub(super) fn close(&mut self, has_ended: bool) {
        self.check(has_ended, "every call and every drain ends");
        for record in self.records.clone() {
            self.note(format!("left: {record:?}"));
            self.check(record.state == "exhausted", "a drain leaves nothing pending");
            let is_known = |attempt: &Attempt| {
                attempt.life == self.lives[&record.work] && !self.crashed.contains(&attempt.process)
            };
            let has_succeeded = self.successes(&record).any(is_known);
            self.check(!has_succeeded, "a success is not listed as exhausted");
        }
    }

    /// The number of attempts, or how a guarantee came to be broken.
    pub(super) fn verdict(&self) -> Result<usize, String> {
        match &self.broken {
            None => Ok(self.attempts.len()),
            Some(guarantee) => Err(format!("{}\nbroken: {guarantee}", self.story.join("\n"))),
        }
    }
}
