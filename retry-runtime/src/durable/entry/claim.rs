//! Getting the right to make the next attempt.

use std::mem;
use std::sync::OnceLock;
use std::time::Duration;

use retry_policy::MAX_CASES;
use tokio::time::Instant;
use uuid::Uuid;

use super::debt::{Debt, fingerprint};
use super::{Attempt, Claim, Denied, Entry, Hold, Mark, Place, count};
use crate::GiveUp;
use crate::durable::DurableError;
use crate::durable::lease::Lease;
use crate::durable::record::{Row, State};
use crate::durable::store::Tries;
use crate::durable::transition::{Failed, Fence, Transition, Work, new_token};
use crate::durable::writer::Answer;
use crate::protocol::{Standing, Terms, readmit};

/// How often a second caller looks at a lease, to learn whether its holder lives.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// What stands between a call and its next attempt.
#[allow(clippy::large_enum_variant, reason = "it is only ever returned")]
enum Found {
    NoRecord,
    Place(Place),
    Holder(Duration),
}

impl Entry {
    /// Commits the next attempt, or says what to wait for first.
    pub(crate) async fn claim(&mut self, terms: Terms) -> Result<Claim, Denied> {
        loop {
            let started = match self.find(terms).await? {
                Found::Holder(left) => return Ok(Claim::Watch(left.min(WATCH_INTERVAL))),
                Found::NoRecord => self.begin(terms).await?,
                Found::Place(place) => {
                    let (standing, left) = (place.standing_now(), place.time_left());
                    if self.served.replace(standing.attempts) != Some(standing.attempts) && !left.is_zero() {
                        self.hold = Hold::Waiting(place);
                        return Ok(Claim::Wait(standing, left));
                    }
                    self.start(place, terms).await?
                }
            };
            if let Some((standing, work)) = started.zip(self.work) {
                self.served = None;
                return Ok(Claim::Go(standing, work));
            }
        }
    }

    /// Something holds the call back for `wait`, and no attempt is spent. A stored wait is never shortened, and
    /// is still to be served if the hold ends early.
    pub(crate) async fn postpone(&mut self, terms: Terms, wait: Duration) -> Result<(), Denied> {
        let kept = if self.is_resumed { Duration::ZERO } else { self.store.lease };
        loop {
            let (place, transition) = match self.find(terms).await? {
                Found::Holder(_) => return Ok(()),
                Found::NoRecord => {
                    let (token, work) = (new_token(), self.new_work());
                    let place =
                        Place { is_first: true, ..Place::new(token, unstarted(terms), Duration::ZERO) };
                    (place, Transition::Enqueue { token, work, after: wait, kept })
                }
                Found::Place(place) => {
                    let (fence, wait) = (place.fence(), wait.max(place.time_left()));
                    (
                        Place { token: fence.next, is_reserved: false, ..place },
                        Transition::Postpone { fence, wait, kept },
                    )
                }
            };
            let keep = |kept| Transition::Keep { token: place.token, kept };
            if self.send(&transition, &keep(kept), keep(Duration::ZERO)).await?.is_some() {
                if let Transition::Enqueue { work, .. } = transition {
                    self.has_stored(&work);
                }
                self.hold = Hold::Waiting(Place { kept_at: (!kept.is_zero()).then(Instant::now), ..place });
                return Ok(());
            }
        }
    }

    async fn find(&mut self, terms: Terms) -> Result<Found, Denied> {
        loop {
            let found = match mem::replace(&mut self.hold, Hold::Apart) {
                Hold::Refused(error) => return Err(error.into()),
                Hold::Waiting(place) => Some(Found::Place(place)),
                Hold::New => match self.ticket.as_ref().map_or(Ok(None), |ticket| ticket.redeem(&self.id))? {
                    Some((row, age)) => {
                        (self.is_resumed, self.input) = (true, None);
                        self.stored_input = Some(fingerprint(row.input.as_deref()));
                        self.adopt(row, Some(age), terms).await?
                    }
                    None => Some(Found::NoRecord),
                },
                Hold::Apart => self.contend(terms).await?,
                over @ (Hold::Attempt(_) | Hold::Owing(_) | Hold::Ended) => {
                    self.hold = over;
                    return Err(DurableError::LeaseLost.into());
                }
            };
            if let Some(found) = found {
                return Ok(found);
            }
        }
    }

    /// Someone else made the record, or has touched it. `None` means to look again.
    async fn contend(&mut self, terms: Terms) -> Result<Option<Found>, Denied> {
        let Some(row) = self.store.peek(&self.id, self.stored_input.is_some()).await? else {
            // Any other record that has gone has just succeeded, and running it again would repeat it.
            let was_removed = self.watched.take().is_some_and(|mark| mark.state == State::Removed);
            return if was_removed { Ok(Some(Found::NoRecord)) } else { Err(DurableError::Elsewhere.into()) };
        };
        if row.is_from_the_future() {
            self.store.ask(&self.id, &Transition::Rebase { token: row.token }).await?;
            return Ok(None);
        }
        let work = row.idempotency_key.parse().ok();
        // An attempt with this call's arguments would count as one of the later work, and delete it.
        let has_later_input =
            self.stored_input.is_some_and(|input| input != fingerprint(row.input.as_deref()));
        if has_later_input || self.work.is_some() && self.work != work {
            return Err(DurableError::Elsewhere.into());
        }
        self.work = work;
        let mark =
            Mark { token: row.token, written_at: row.written_at, state: row.state, attempts: row.attempts };
        let before = self.watched.take().filter(|before| *before != mark && before.state != State::Removed);
        match (row.state, row.held_for()) {
            (State::Exhausted(reason), _) => {
                let error =
                    DurableError::Exhausted { attempts: row.attempts, reason, last_error: row.last_error };
                Err(Denied { reason: GiveUp::AlreadyExhausted, ..error.into() })
            }
            (State::Removed, None) => {
                self.watched = Some(mark);
                self.store.ask(&self.id, &Transition::Sweep).await?;
                Ok(None)
            }
            // A renewal or a result is a sign of life. A lease that was let go is not.
            (_, Some(_)) if before.is_some() => Err(DurableError::Elsewhere.into()),
            (State::Waiting, None) if before.is_some_and(|before| before.results() < mark.results()) => {
                Err(DurableError::Elsewhere.into())
            }
            (_, Some(left)) => {
                self.watched = Some(mark);
                Ok(Some(Found::Holder(left)))
            }
            (_, None) => self.adopt(row, None, terms).await,
        }
    }

    /// Takes on the record's terms, and ends its work if they allow no other attempt.
    async fn adopt(
        &mut self,
        row: Row,
        reserved_for: Option<Duration>,
        terms: Terms,
    ) -> Result<Option<Found>, Denied> {
        let (policy, work) = row.terms()?;
        self.work = Some(work);
        let was_interrupted = row.state == State::Running;
        let mut standing = policy.map_or(unstarted(terms), |plan| Standing {
            plan,
            attempts: row.attempts,
            age: row.age() + reserved_for.unwrap_or_default(),
            previous: row.previous_wait,
            cases: row.cases,
            may_have_had_effect: false,
        });
        // A record does not say what its attempts did. Work that is not idempotent goes on only after those that had
        // no effect, unless it has been replayed, which keeps its failures and sets its count back.
        standing.may_have_had_effect = terms.idempotent && row.attempts > 0 || row.failures > row.attempts;
        let admitted = readmit(&mut standing, terms.idempotent, was_interrupted.then_some(row.ran));
        let interrupted = was_interrupted.then(|| "the attempt was interrupted".to_owned());
        let place = Place {
            is_reserved: reserved_for.is_some(),
            is_first: policy.is_none(),
            interrupted: was_interrupted
                .then(|| Failed { attempt: row.attempts, error: interrupted.clone() }),
            ..Place::new(
                row.token,
                standing,
                if reserved_for.is_some() { Duration::ZERO } else { row.time_left() },
            )
        };
        let Err(reason) = admitted else { return Ok(Some(Found::Place(place))) };
        let exhaust = Transition::Exhaust { fence: place.fence(), reason, failed: place.interrupted };
        if self.send(&exhaust, &exhaust, exhaust.clone()).await?.is_none() {
            return Ok(None);
        }
        self.hold = Hold::Ended;
        let last_error = interrupted.or(row.last_error);
        Err(DurableError::Exhausted { attempts: row.attempts, reason, last_error }.into())
    }

    /// Makes the record, with its first attempt counted, unless there is one.
    async fn begin(&mut self, terms: Terms) -> Result<Option<Standing>, DurableError> {
        let (token, work, lease) = (new_token(), self.new_work(), self.store.lease);
        let begin = Transition::Begin { token, work: work.clone(), policy: terms.plan.to_string(), lease };
        let undo = Transition::Unclaim {
            fence: Fence::held(token),
            attempts: 0,
            was_first: true,
            pause: Duration::ZERO,
        };
        let Some(answer) = self.send(&begin, &Transition::Renew { token, lease, ran: None }, undo).await?
        else {
            return Ok(None);
        };
        self.has_stored(&work);
        self.has_claimed(Lease::new(token, lease, &answer), 1, true, terms);
        Ok(Some(Standing { attempts: 1, ..unstarted(terms) }))
    }

    /// Counts an attempt, if the record is as it was.
    async fn start(&mut self, place: Place, terms: Terms) -> Result<Option<Standing>, DurableError> {
        let (fence, lease, before) = (place.fence(), self.store.lease, place.standing_now());
        let standing = Standing { attempts: before.attempts.saturating_add(1), ..before };
        let policy = place.is_first.then(|| standing.plan.to_string());
        let (input, interrupted) = (self.input.clone(), place.interrupted);
        let claim = Transition::Claim { fence, count: count(&standing), lease, policy, input, interrupted };
        let undo = Transition::Unclaim {
            fence: Fence { seen: Some(place.token), ..Fence::held(fence.next) },
            attempts: before.attempts,
            was_first: place.is_first,
            pause: self.rest(),
        };
        let Some(answer) = self.send(&claim, &claim, undo).await? else {
            if place.is_reserved {
                self.store.vacate(&self.id, place.token).await;
            }
            return Ok(None);
        };
        if let Some(input) = self.input.take() {
            self.stored_input = Some(fingerprint(Some(&input)));
        }
        self.has_claimed(Lease::new(fence.next, lease, &answer), standing.attempts, place.is_first, terms);
        Ok(Some(standing))
    }

    /// Applies `transition`, and gives the answer if it matched. Until that is known, the call owes `undo`.
    ///
    /// After a try whose reply was lost, `check` matches if that try did.
    async fn send(
        &mut self,
        transition: &Transition,
        check: &Transition,
        undo: Transition,
    ) -> Result<Option<Answer>, DurableError> {
        self.hold = Hold::Owing(Debt::Write(undo));
        let mut tries = Tries::within(self.store.time_limit());
        let answer = loop {
            let answer = self.flight.insert(self.store.apply(&self.id, transition)).await;
            self.flight = None;
            match answer {
                Ok(answer) if !answer.matched() && tries.may_have_applied => {
                    break self.store.ask(&self.id, check).await?;
                }
                Ok(answer) => break answer,
                Err(error) => tries.outwait(error, DurableError::is_hiccup).await?,
            }
        };
        self.hold = Hold::Apart;
        Ok(answer.matched().then_some(answer))
    }

    fn new_work(&self) -> Work {
        Work { idempotency_key: Uuid::new_v4(), input: self.input.clone() }
    }

    fn has_stored(&mut self, work: &Work) {
        (self.work, self.input) = (Some(work.idempotency_key), None);
        self.stored_input = Some(fingerprint(work.input.as_deref()));
    }

    fn has_claimed(&mut self, lease: Lease, number: u32, is_first: bool, terms: Terms) {
        let (is_idempotent, began) = (terms.idempotent, OnceLock::new());
        self.hold = Hold::Attempt(Attempt { lease, number, is_first, is_idempotent, began });
    }
}

impl Mark {
    /// The attempts that have ended.
    fn results(self) -> u32 {
        self.attempts.saturating_sub((self.state == State::Running).into())
    }
}

fn unstarted(terms: Terms) -> Standing {
    Standing {
        plan: terms.plan,
        attempts: 0,
        age: Duration::ZERO,
        previous: Duration::ZERO,
        cases: [0; MAX_CASES],
        may_have_had_effect: false,
    }
}
