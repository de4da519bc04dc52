//! One party of a simulated run, alone with the frames that it received. It serves benchmarks and fuzzing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::local::Simulation;
use crate::{Frame, Key, Link, LinkError, Party, Protocol, Tuning};

/// One party's side of a run.
#[derive(Clone)]
pub struct Recording {
    protocol: Protocol,
    index: usize,
    keys: Vec<Option<Key>>,
    /// By sender.
    pub frames: Vec<VecDeque<Frame>>,
}

impl Recording {
    /// Runs `job` as every party, with keys that follow from `seed`.
    pub fn of_all(protocol: Protocol, seed: u64, job: impl Fn(&Party) + Sync) -> Vec<Self> {
        let blank = |(index, keys)| Self {
            protocol,
            index,
            keys,
            frames: vec![VecDeque::new(); protocol.parties()],
        };
        let keys = Simulation::new(protocol, seed).draw_keys();
        let recordings: Arc<Mutex<Vec<_>>> = Arc::new(Mutex::new(keys.into_iter().enumerate().map(blank).collect()));
        let shared = Arc::clone(&recordings);
        let tap = move |from: usize, to: usize, frame: &Frame| {
            shared.lock().expect(NO_PANIC)[to].frames[from].push_back(frame.clone());
        };
        Simulation::new(protocol, seed).tapped(Arc::new(tap)).run(job);
        std::mem::take(&mut recordings.lock().expect(NO_PANIC))
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// What it sends goes nowhere.
    pub fn into_party(self, threads: usize) -> Party {
        let tuning = Tuning {
            threads,
            ..Tuning::default()
        };
        Party::new(
            self.protocol,
            self.index,
            &self.keys,
            Box::new(Replay(self.frames)),
            tuning,
        )
    }
}

const NO_PANIC: &str = "nothing panics while it records a frame";

struct Replay(Vec<VecDeque<Frame>>);

impl Link for Replay {
    fn name(&self, party: usize) -> String {
        party.to_string()
    }

    fn send(&mut self, _: usize, _: Frame) -> Result<(), LinkError> {
        Ok(())
    }

    fn receive(&mut self, from: usize) -> Result<Frame, LinkError> {
        let next = self.0[from].pop_front();
        next.ok_or_else(|| LinkError::Left { party: self.name(from) })
    }
}
