//! The frames from peers. A real run is recorded, and one party runs again on a copy that the input has edited.

#![no_main]

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex};

use libfuzzer_sys::fuzz_target;
use tallix_compiler::{Rules, compile};
use tallix_ir::Program;
use tallix_mpc::local::Simulation;
use tallix_mpc::{Frame, Key, Link, LinkError, Party, Protocol};
use tallix_runtime::simulate::{SharedArgument, receive_all, share_all};
use tallix_runtime::{Machine, Options};
use tallix_tensor::{ElementType, Literal, NumberFormat, Z64};

const PROTOCOLS: [Protocol; 3] = [Protocol::Aby3, Protocol::Semi2k(3), Protocol::Semi2k(4)];

/// One party's side of a run.
struct Recording {
    protocol: Protocol,
    index: usize,
    keys: Vec<Option<Key>>,
    /// With their senders.
    frames: Vec<(usize, Frame)>,
}

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let text = tallix_fuzz::PROGRAM.replace("4xf32", "12xf32");
    compile(&tallix_ir::parse(&text).unwrap(), &[true; 2], Rules::Strict).unwrap()
});

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| PROTOCOLS.into_iter().flat_map(record).collect());

/// By the number of evaluators.
static ARGUMENTS: LazyLock<HashMap<usize, Vec<SharedArgument>>> = LazyLock::new(|| {
    let vector = (
        Literal::from_floats(ElementType::F32, &[12], (0..12).map(f64::from)),
        true,
    );
    let share = |protocol: Protocol| {
        share_all::<Z64>(
            &mut Simulation::new(protocol, 1),
            &[vector.clone(), vector.clone()],
            NumberFormat::default(),
        )
    };
    PROTOCOLS
        .map(|protocol| (protocol.evaluators(), share(protocol)))
        .into()
});

fn run(party: &Party, protocol: Protocol) -> Result<(), LinkError> {
    let machine = Machine::<Z64>::new(party, Options::new(NumberFormat::default()), &());
    let arguments = receive_all(&machine, party, &ARGUMENTS[&protocol.evaluators()]);
    machine.run(&PROGRAM, arguments).map(drop)
}

fn record(protocol: Protocol) -> Vec<Recording> {
    let received = Arc::new(Mutex::new(vec![Vec::new(); protocol.parties()]));
    let inboxes = received.clone();
    let tap = move |from: usize, to: usize, frame: &Frame| inboxes.lock().unwrap()[to].push((from, frame.clone()));
    Simulation::new(protocol, 2)
        .tapped(Arc::new(tap))
        .run(|party| run(party, protocol).unwrap());
    let recording = |(index, keys): (usize, _)| {
        let mut frames = received.lock().unwrap()[index].clone();
        frames.sort_by_key(|(from, _)| *from);
        Recording {
            protocol,
            index,
            keys,
            frames,
        }
    };
    Simulation::new(protocol, 2)
        .draw_keys()
        .into_iter()
        .enumerate()
        .map(recording)
        .collect()
}

struct Replay(VecDeque<(usize, Frame)>);

impl Link for Replay {
    fn name(&self, party: usize) -> String {
        party.to_string()
    }

    fn send(&mut self, _: usize, _: Frame) -> Result<(), LinkError> {
        Ok(())
    }

    fn receive(&mut self, from: usize) -> Result<Frame, LinkError> {
        let next = self
            .0
            .iter()
            .position(|(sender, _)| *sender == from)
            .and_then(|place| self.0.remove(place));
        next.map(|(_, frame)| frame)
            .ok_or_else(|| LinkError::Left { party: self.name(from) })
    }
}

fn edit(frames: &mut Vec<(usize, Frame)>, [kind, which, low, high, byte]: [u8; 5]) {
    let Some(which) = usize::from(which).checked_rem(frames.len()) else {
        return;
    };
    let place = usize::from(u16::from_le_bytes([low, high]));
    let (_, frame) = &mut frames[which];
    let mut payload = frame.payload.to_vec();
    match kind % 16 {
        0 => return drop(frames.remove(which)),
        1 => return frames.insert(which, frames[which].clone()),
        2 => return frames[which..].rotate_left(1),
        3 => payload.resize(place, byte),
        4 => frame.round = u64::from_le_bytes([byte; 8]),
        5 => frame.digest ^= u64::from(byte),
        6 => payload.fill(byte),
        _ => place
            .checked_rem(payload.len())
            .into_iter()
            .for_each(|place| payload[place] ^= byte),
    }
    frame.payload = payload.into();
}

fuzz_target!(|input: &[u8]| {
    let Some((&choice, edits)) = input.split_first() else {
        return;
    };
    let Recording {
        protocol,
        index,
        keys,
        frames,
    } = &RECORDINGS[usize::from(choice) % RECORDINGS.len()];
    let mut frames = frames.clone();
    let (edits, _) = edits.as_chunks();
    edits.iter().for_each(|&change| edit(&mut frames, change));
    let outcome = run(
        &Party::new(*protocol, *index, keys, Box::new(Replay(frames.into()))),
        *protocol,
    );
    assert!(outcome.is_ok() || !edits.is_empty(), "the recording itself replays");
});
