//! All parties as threads of one process, joined by channels. It is private from nobody: it serves tests, and
//! rehearsals of a program on data that is in the clear anyway.

use std::sync::mpsc::{Receiver, Sender, channel};

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use tallix_tensor::Ring;

use crate::input::{EvaluatorInput, Input, Sharer};
use crate::sharing::{InputMasks, add_released, draw_seeds, seeds_for};
use crate::{Frame, Key, Link, LinkError, Party, Protocol, Share};

/// Sees every frame, with its sender and receiver.
pub type Tap = std::sync::Arc<dyn Fn(usize, usize, &Frame) + Send + Sync>;

struct ChannelLink {
    protocol: Protocol,
    index: usize,
    senders: Vec<Sender<Frame>>,
    receivers: Vec<Receiver<Frame>>,
    tap: Option<Tap>,
}

impl ChannelLink {
    fn lost(&self, peer: usize) -> LinkError {
        LinkError::Lost {
            party: self.protocol.party_name(peer),
            reason: "its thread ended".into(),
        }
    }
}

impl Link for ChannelLink {
    fn name(&self, party: usize) -> String {
        self.protocol.party_name(party)
    }

    fn send(&mut self, to: usize, frame: Frame) -> Result<(), LinkError> {
        self.tap.iter().for_each(|tap| tap(self.index, to, &frame));
        self.senders[to].send(frame).map_err(|_| self.lost(to))
    }

    fn receive(&mut self, from: usize) -> Result<Frame, LinkError> {
        self.receivers[from].recv().map_err(|_| self.lost(from))
    }
}

/// All that a client sends of one input.
pub struct SharedInput {
    sharer: Sharer,
    masked: Vec<u8>,
    count: usize,
    evaluators: usize,
}

impl SharedInput {
    pub fn for_party<R: Ring>(&self, party: usize) -> Input<R> {
        let seeds = self.sharer.seeds_for(party);
        if party == self.evaluators {
            return Input::Helper {
                seeds: seeds.to_vec(),
                count: self.count,
            };
        }
        let mut input = EvaluatorInput::new(&seeds[0], self.count);
        input.extend(&self.masked);
        Input::Evaluator(input)
    }
}

/// A simulated cluster, whose keys and masks all follow from a seed.
pub struct Simulation {
    protocol: Protocol,
    rng: ChaCha20Rng,
    tap: Option<Tap>,
}

impl Simulation {
    /// The protocols that every kernel and op is tested under.
    pub const PROTOCOLS: [Protocol; 5] = [
        Protocol::Plain,
        Protocol::Aby3,
        Protocol::Semi2k(2),
        Protocol::Semi2k(3),
        Protocol::Semi2k(5),
    ];

    pub fn new(protocol: Protocol, seed: u64) -> Self {
        Self {
            protocol,
            rng: ChaCha20Rng::seed_from_u64(seed),
            tap: None,
        }
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn tapped(self, tap: Tap) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// Each party's shares of `values`.
    pub fn share<R: Ring>(&mut self, values: &[R]) -> Vec<Vec<Share<R>>> {
        let seeds = draw_seeds(self.protocol, &mut self.rng);
        let masked = InputMasks::new(&seeds).mask(values);
        let evaluators = (0..self.protocol.evaluators()).map(|index| {
            let mut shares = Vec::new();
            InputMasks::new(seeds_for(&seeds, index)).extend_evaluator(&mut shares, &masked);
            shares
        });
        evaluators
            .chain([InputMasks::new(&seeds).helper_shares(values.len())])
            .collect()
    }

    /// Shares `values` as a client would.
    pub fn share_input<R: Ring>(&mut self, values: &[R]) -> SharedInput {
        let mut sharer = Sharer::new(self.protocol, &mut self.rng);
        SharedInput {
            masked: sharer.mask(values.to_vec()),
            sharer,
            count: values.len(),
            evaluators: self.protocol.evaluators(),
        }
    }

    /// The values behind the parties' [`Party::release`] messages.
    pub fn reconstruct<'a, R: Ring>(
        released: impl IntoIterator<Item = &'a [u8]>,
        count: usize,
        width: usize,
    ) -> Vec<R> {
        let mut sums = vec![R::ZERO; count];
        for released in released.into_iter().filter(|released| !released.is_empty()) {
            assert!(
                add_released(&mut sums, width, released),
                "every evaluator releases the same amount"
            );
        }
        sums.into_iter().map(|sum| sum.low(width)).collect()
    }

    /// The keys of the next run: for each party, the one that it shares with each other.
    pub fn draw_keys(&mut self) -> Vec<Vec<Option<Key>>> {
        let parties = self.protocol.parties();
        let mut keys = vec![vec![None; parties]; parties];
        for (low, high) in (0..parties).flat_map(|low| (low + 1..parties).map(move |high| (low, high))) {
            keys[low][high] = Some(Key::draw(&mut self.rng));
            keys[high][low] = keys[low][high].clone();
        }
        keys
    }

    /// Runs `job` as every party at once, and returns what each got.
    pub fn run<T: Send>(&mut self, job: impl Fn(&Party) -> T + Sync) -> Vec<T> {
        let (protocol, parties, keys) = (self.protocol, self.protocol.parties(), self.draw_keys());
        let link = |index| ChannelLink {
            protocol,
            index,
            senders: Vec::new(),
            receivers: Vec::new(),
            tap: self.tap.clone(),
        };
        let mut links: Vec<_> = (0..parties).map(link).collect();
        for (from, to) in (0..parties).flat_map(|from| (0..parties).map(move |to| (from, to))) {
            let (sender, receiver) = channel();
            links[from].senders.push(sender);
            links[to].receivers.push(receiver);
        }
        std::thread::scope(|scope| {
            let spawn = |(link, keys): (ChannelLink, Vec<Option<Key>>)| {
                let job = &job;
                let run = move || job(&Party::new(protocol, link.index, &keys, Box::new(link)));
                std::thread::Builder::new()
                    .stack_size(Party::STACK_BYTES)
                    .spawn_scoped(scope, run)
                    .expect("a thread starts")
            };
            let threads: Vec<_> = links.into_iter().zip(keys).map(spawn).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }
}
