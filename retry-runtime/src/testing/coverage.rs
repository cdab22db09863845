//! The points that a rehearsal has found, and those that it has cut.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use super::cuts::{AttemptId, Cut};
use super::report::{CallReport, Report, counted};

/// Past this many points, it takes a sample.
const MOST_POINTS: usize = 200;

/// What a rehearsal has tried. Its `Display` says that in a sentence.
#[derive(Clone, Debug)]
pub struct Rehearsal {
    points: Vec<Cut>,
    /// The attempts that have not been woken equally often in every run.
    unsteady: HashSet<AttemptId>,
    cuts: Vec<Cut>,
    missed: Vec<Cut>,
    /// The one point that `RETRY_REHEARSE` has named.
    chosen: Option<Cut>,
    report: Report,
}

impl Rehearsal {
    /// How many points it has found.
    pub fn points(&self) -> usize {
        self.points.len()
    }

    /// The cuts that it has made. The scenario has passed after each.
    pub fn cuts(&self) -> &[Cut] {
        &self.cuts
    }

    /// The points that one run reached, but that the run which should cut there did not reach. This happens
    /// with real sockets.
    pub fn missed(&self) -> &[Cut] {
        &self.missed
    }

    /// Whether it has cut at every point, with no sample taken and none missed.
    pub fn is_complete(&self) -> bool {
        self.cuts.len() == self.points.len()
    }

    /// The waits and the calls of the first run, which had no cut.
    pub fn report(&self) -> &Report {
        &self.report
    }

    pub(super) fn new(points: Vec<Cut>, report: Report) -> Self {
        let chosen = std::env::var("RETRY_REHEARSE").ok().filter(|text| !text.is_empty());
        let chosen = chosen.and_then(|text| Cut::parse(&text, &points));
        Self { points, unsteady: HashSet::new(), cuts: Vec::new(), missed: Vec::new(), chosen, report }
    }

    /// The points to cut at.
    pub(super) fn targets(&self) -> Vec<Cut> {
        self.chosen.clone().map_or_else(|| sample(&self.points), |chosen| vec![chosen])
    }

    /// Returns the targets that may lie at a different await in each run, and so are worth cutting again. The
    /// last ones matter most, so they come first.
    pub(super) fn unsteady_targets(&self) -> Vec<Cut> {
        let is_unsteady = |target: &Cut| self.unsteady.contains(&target.attempt_id());
        self.targets().into_iter().rev().filter(is_unsteady).collect()
    }

    /// Records whether a run reached `target` and was cut there.
    pub(super) fn note_try(&mut self, target: Cut, was_cut: bool) {
        if !was_cut {
            self.unsteady.insert(target.attempt_id());
        }
        if !self.cuts.contains(&target) {
            self.missed.retain(|missed| *missed != target);
            if was_cut { self.cuts.push(target) } else { self.missed.push(target) }
        }
    }

    /// Records the points of another run that had no cut.
    pub(super) fn note_run(&mut self, points: Vec<Cut>) {
        let (known, new) = (wake_ups(&self.points), wake_ups(&points));
        self.unsteady.extend(known.keys().chain(new.keys()).filter(|id| known.get(*id) != new.get(*id)));
        self.points
            .extend(points.into_iter().filter(|point| Some(&point.wake_up) > known.get(&point.attempt_id())));
    }

    /// The most often that the attempt of `cut` has been woken.
    pub(super) fn wake_ups_of(&self, cut: &Cut) -> u32 {
        wake_ups(&self.points).get(&cut.attempt_id()).map_or(cut.wake_up, |most| cut.wake_up.max(*most))
    }

    /// The names of the calls that had no point.
    pub(super) fn uncut_names(&self) -> BTreeSet<&'static str> {
        let woken: HashSet<_> = self.points.iter().map(Cut::name).collect();
        self.report.calls().iter().map(CallReport::name).filter(|name| !woken.contains(name)).collect()
    }
}

impl fmt::Display for Rehearsal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "has cut at {} of {}", self.cuts.len(), counted(self.points.len(), "point"))?;
        if self.chosen.is_some() {
            f.write_str(", as RETRY_REHEARSE asks")?;
        } else if self.points.len() > MOST_POINTS {
            f.write_str(", as a sample")?;
        }
        let missed: BTreeSet<_> = self.missed.iter().map(Cut::to_string).collect();
        if !missed.is_empty() {
            write!(f, "; no later run came to {}", Vec::from_iter(missed).join(", "))?;
        }
        let uncut = Vec::from_iter(self.uncut_names());
        if uncut.is_empty() {
            Ok(())
        } else {
            write!(f, "; there was nothing to cut in `{}`", uncut.join("`, `"))
        }
    }
}

/// How often each attempt has been woken.
fn wake_ups(points: &[Cut]) -> HashMap<AttemptId, u32> {
    points.iter().map(|point| (point.attempt_id(), point.wake_up)).collect()
}

/// Returns [`MOST_POINTS`] evenly spread points, plus the last point of each function that has none among
/// them.
fn sample(points: &[Cut]) -> Vec<Cut> {
    if points.len() <= MOST_POINTS {
        return points.to_vec();
    }
    let spread = (0..MOST_POINTS).map(|index| points[index * (points.len() - 1) / (MOST_POINTS - 1)].clone());
    let mut sample: Vec<_> = spread.collect();
    let mut places: HashSet<_> = sample.iter().map(|point| point.place).collect();
    sample.extend(points.iter().rev().filter(|point| places.insert(point.place)).cloned());
    sample
}
