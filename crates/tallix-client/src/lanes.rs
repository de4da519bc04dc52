//! Which lane a job goes to. A lane is one daemon of each party.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rand::seq::SliceRandom;
use rand_chacha::ChaCha20Rng;
use tallix_wire::{Config, Pool};

use crate::error::{Error, Refusal};

/// How long a lane that has lost a party is tried only after all the others.
const REST: Duration = Duration::from_secs(5);

pub(crate) struct Lane {
    pub config: Config,
    pub index: usize,
    /// By party.
    pub pools: Vec<Pool>,
    is_alone: bool,
    /// This client's calls there now.
    load: AtomicUsize,
    failed_at: Mutex<Option<Instant>>,
}

impl Lane {
    pub fn all(config: &Config) -> Vec<Self> {
        let lane = |(index, own): (usize, Config)| Self {
            pools: own.cluster.parties.iter().map(|_| Pool::default()).collect(),
            config: own,
            index,
            is_alone: config.further_lanes.is_empty(),
            load: 0.into(),
            failed_at: None.into(),
        };
        config.lanes().into_iter().enumerate().map(lane).collect()
    }

    /// What errors call a daemon.
    pub fn name(&self, party: usize) -> String {
        let name = self.config.cluster.name(party);
        if self.is_alone {
            name.into()
        } else {
            format!("{name} of lane {}", self.index + 1)
        }
    }

    fn is_resting(&self) -> bool {
        self.failed_at
            .lock()
            .is_ok_and(|failed_at| failed_at.is_some_and(|time| time.elapsed() < REST))
    }
}

/// A lane that counts as busy until this is dropped.
pub(crate) struct Busy<'a>(&'a Lane);

impl std::ops::Deref for Busy<'_> {
    type Target = Lane;

    fn deref(&self) -> &Lane {
        self.0
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.load.fetch_sub(1, Relaxed);
    }
}

/// The lanes that one call has not tried yet.
pub(crate) struct Tries<'a> {
    untried: Vec<&'a Lane>,
    failure: Option<Error>,
}

impl<'a> Tries<'a> {
    /// Clients know nothing of each other's load, so ties go to a random lane.
    pub fn new(lanes: &'a [Lane], rng: &mut ChaCha20Rng) -> Self {
        let mut untried: Vec<_> = lanes.iter().collect();
        untried.shuffle(rng);
        Self { untried, failure: None }
    }

    /// The least busy of the healthy lanes, or why they have all failed.
    pub fn next_lane(&mut self) -> Result<Busy<'a>, Error> {
        let burden = |lane: &Lane| (lane.is_resting(), lane.load.load(Relaxed));
        let Some(best) = (0..self.untried.len()).min_by_key(|&index| burden(self.untried[index])) else {
            return Err(self.failure.take().expect("a cluster has a lane"));
        };
        let lane = self.untried.remove(best);
        lane.load.fetch_add(1, Relaxed);
        Ok(Busy(lane))
    }

    /// Passes on an error that no other lane should be tried after.
    pub fn failed(&mut self, lane: &Lane, error: Error) -> Result<(), Error> {
        match &error {
            Error::Lost { .. } | Error::Aborted { .. } => {
                if let Ok(mut failed_at) = lane.failed_at.lock() {
                    *failed_at = Some(Instant::now());
                }
            }
            // Another lane may have the value, the room, or runs left.
            Error::Refused { kind, .. } if !matches!(kind, Refusal::Invalid | Refusal::TooSlow) => {}
            _ => return Err(error),
        }
        // That a new lane lacks a value says less than why the lanes that have it failed.
        if self
            .failure
            .as_ref()
            .is_none_or(|first| first.refusal() == Some(Refusal::NotFound))
        {
            self.failure = Some(error);
        }
        Ok(())
    }
}
