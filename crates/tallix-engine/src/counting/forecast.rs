//! The traffic of a whole job, round by round.

use crate::{Round, Traffic};

#[derive(Clone, Copy, Default)]
struct Stage {
    round: Round,
    /// Whether its `ahead` bytes could not leave early: at the job's start, and after something was revealed.
    starts_late: bool,
}

impl Stage {
    fn waits(self) -> u64 {
        let for_late_bytes = self.starts_late && self.round.ahead > 0;
        let for_exchange = self.round.exchanged > 0;
        u64::from(for_late_bytes) + u64::from(for_exchange)
    }
}

/// Of all parties together.
#[derive(Clone)]
pub struct Forecast {
    links: usize,
    finished: Vec<Stage>,
    current: Stage,
    has_revealed: bool,
    bytes: u64,
}

impl Forecast {
    pub(super) fn new(links: usize) -> Self {
        Self {
            links,
            finished: Vec::new(),
            current: Stage {
                starts_late: true,
                ..Stage::default()
            },
            has_revealed: false,
            bytes: 0,
        }
    }

    pub(super) fn add(&mut self, round: Round) {
        self.current.round.ahead += round.ahead;
        self.current.round.exchanged += round.exchanged;
        self.bytes += round.ahead + round.exchanged;
    }

    pub(super) fn note_reveal(&mut self) {
        self.has_revealed = true;
    }

    /// A round with nothing to wait for merges with the next.
    pub(super) fn end_round(&mut self) {
        if self.current.round.exchanged > 0 {
            self.finished.push(self.current);
            self.current = Stage {
                starts_late: self.has_revealed,
                ..Stage::default()
            };
            self.has_revealed = false;
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    fn stages(&self) -> impl Iterator<Item = Stage> {
        self.finished.iter().copied().chain([self.current])
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            bytes: self.bytes,
            rounds: self.stages().map(Stage::waits).sum(),
        }
    }

    /// The seconds spent on links that each have this round trip, and this rate in each direction. Computing is extra.
    pub fn seconds(&self, round_trip: f64, bytes_per_second: f64) -> f64 {
        let delay = round_trip / 2.0;
        let mut now = 0.0;
        // Bytes that are sent ahead stream over a link of their own. This is when the last of them has left.
        let mut streamed_until = 0.0;
        for Stage { round, starts_late } in self.stages() {
            if starts_late {
                streamed_until = now;
            }
            streamed_until += round.ahead as f64 / bytes_per_second;
            if round.ahead > 0 {
                now = f64::max(now, streamed_until + delay);
            }
            if round.exchanged > 0 {
                now += round.exchanged as f64 / self.links as f64 / bytes_per_second + delay;
            }
        }
        now
    }
}
