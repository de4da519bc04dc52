//! A party that has no data and no peers. It goes through the kernels, and adds up the costs that they declare.

use std::cell::RefCell;

use crate::cost::{Cost, Costs};
use crate::{Frame, Link, LinkError, Party, Protocol, Traffic};

/// What the helper has dealt, and what the evaluators then send each other.
#[derive(Clone, Copy, Default)]
struct Round {
    dealt: usize,
    exchanged: usize,
    /// Whether the helper starts dealing only now, and so is not ahead.
    helper_starts: bool,
}

impl Round {
    fn waits(self) -> usize {
        usize::from(self.helper_starts && self.dealt > 0) + usize::from(self.exchanged > 0)
    }
}

/// The traffic of all parties together.
#[derive(Clone)]
pub struct Forecast {
    protocol: Protocol,
    finished: Vec<Round>,
    current: Round,
    has_revealed: bool,
    traffic: Traffic,
}

impl Forecast {
    pub(crate) fn deal(&mut self, cost: Cost) {
        self.current.dealt += cost.bytes;
        self.traffic.bytes += cost.bytes as u64;
    }

    pub(crate) fn exchange(&mut self, bytes: usize) {
        self.current.exchanged += bytes;
        self.traffic.bytes += bytes as u64;
    }

    pub(crate) fn reveal(&mut self, cost: Cost) {
        self.exchange(cost.bytes);
        self.has_revealed = true;
    }

    pub(crate) fn end_round(&mut self) {
        if self.current.exchanged > 0 {
            self.traffic.rounds += self.current.waits() as u64;
            let next = Round {
                helper_starts: std::mem::take(&mut self.has_revealed),
                ..Round::default()
            };
            self.finished.push(std::mem::replace(&mut self.current, next));
        }
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            rounds: self.traffic.rounds + self.current.waits() as u64,
            ..self.traffic
        }
    }

    /// The seconds spent on links that each have this round trip, and this rate in each direction. Computing is extra.
    pub fn seconds(&self, round_trip: f64, bytes_per_second: f64) -> f64 {
        let (delay, links) = (
            round_trip / 2.0,
            (self.protocol.evaluators() * (self.protocol.evaluators() - 1)).max(1) as f64,
        );
        let (mut now, mut helper_done) = (0.0, 0.0);
        for round in self.finished.iter().chain([&self.current]) {
            helper_done = if round.helper_starts { now } else { helper_done } + round.dealt as f64 / bytes_per_second;
            now = if round.dealt > 0 {
                f64::max(now, helper_done + delay)
            } else {
                now
            };
            now += if round.exchanged > 0 {
                round.exchanged as f64 / links / bytes_per_second + delay
            } else {
                0.0
            };
        }
        now
    }
}

struct NoLink;

impl Link for NoLink {
    fn name(&self, _: usize) -> String {
        "nobody".into()
    }

    fn send(&mut self, to: usize, _: Frame) -> Result<(), LinkError> {
        self.receive(to).map(drop)
    }

    fn receive(&mut self, from: usize) -> Result<Frame, LinkError> {
        Err(LinkError::Lost {
            party: self.name(from),
            reason: "a forecast has no peers".into(),
        })
    }
}

impl Party {
    pub fn forecasting(protocol: Protocol) -> Self {
        let current = Round {
            helper_starts: true,
            ..Round::default()
        };
        let mut party = Self::new(protocol, 0, &[], Box::new(NoLink));
        party.forecast = Some(RefCell::new(Forecast {
            protocol,
            finished: Vec::new(),
            current,
            has_revealed: false,
            traffic: Traffic::default(),
        }));
        party
    }

    pub fn is_forecast(&self) -> bool {
        self.forecast.is_some()
    }

    pub fn into_forecast(self) -> Option<Forecast> {
        self.forecast.map(RefCell::into_inner)
    }

    /// Whether this is a forecast, in which case `record` has been given the costs of `count` words.
    pub(crate) fn forecasts(&self, count: usize, record: impl FnOnce(&mut Forecast, Costs)) -> bool {
        let costs = Costs {
            protocol: self.protocol(),
            ring_bits: 64,
            count,
        };
        self.forecast
            .as_ref()
            .map(|forecast| record(&mut forecast.borrow_mut(), costs))
            .is_some()
    }
}
