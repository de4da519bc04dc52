//! Tiles that run in the same rounds, each on a strand of its own.
//!
//! Each thread takes a *share* of them. In every round the tiles post their parcels in order, so the peers get the same
//! messages from any number of threads.

use std::collections::BTreeMap;
use std::ops::Range;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use crate::branch::Branch;
use crate::post::Addressed;
use crate::strand::{Seat, Strand};

/// A thread may be so many of its tiles ahead of the slowest, which bounds the parcels that wait for their turn.
const MOST_LEAD: usize = 8;

/// A tile's work. It stays on the thread that made it.
pub(crate) type Task = Pin<Box<dyn Future<Output = ()>>>;
/// Makes the task for the tile with these elements.
pub(crate) type MakeTask = Box<dyn Fn(Rc<Branch>, Range<usize>) -> Task + Send + Sync>;

/// How far the tiles have come with posting in this round.
#[derive(Default)]
struct Turns {
    next: usize,
    /// By tile.
    waiting: BTreeMap<usize, Vec<Addressed>>,
    /// A thread has panicked, so its tiles' turns will never end.
    is_broken: bool,
}

pub(crate) struct Wave {
    seat: Arc<Seat>,
    /// Of the first tile's branch and strand. The others follow.
    pub number: u64,
    tiles: Vec<Range<usize>>,
    make_task: MakeTask,
    pub threads: usize,
    turns: Mutex<Turns>,
    has_advanced: Condvar,
}

impl Wave {
    /// `number` must be the first of as many fresh ones as there are tiles.
    pub fn new(seat: Arc<Seat>, number: u64, tiles: Vec<Range<usize>>, make_task: MakeTask, threads: usize) -> Self {
        Self {
            seat,
            number,
            tiles,
            make_task,
            threads,
            turns: Mutex::default(),
            has_advanced: Condvar::new(),
        }
    }

    fn turns(&self) -> MutexGuard<'_, Turns> {
        self.turns.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start_round(&self) {
        self.turns().next = 0;
    }

    /// Hands in a tile's parcels of this round, and waits if its thread is too far ahead.
    fn post(&self, tile: usize, parcels: Vec<Addressed>) {
        let mut guard = self.turns();
        let turns = &mut *guard;
        turns.waiting.insert(tile, parcels);
        while let Some(parcels) = turns.waiting.remove(&turns.next) {
            if !parcels.is_empty() {
                self.seat.post().send(parcels);
            }
            turns.next += 1;
        }
        if self.threads > 1 {
            self.has_advanced.notify_all();
            let is_ahead = |turns: &mut Turns| tile >= turns.next + MOST_LEAD * self.threads && !turns.is_broken;
            drop(self.has_advanced.wait_while(guard, is_ahead));
        }
    }
}

struct Tile {
    index: usize,
    strand: Rc<Strand>,
    /// None once it has finished.
    task: Option<Task>,
}

impl Tile {
    fn new(wave: &Wave, index: usize) -> Self {
        let number = wave.number + index as u64;
        let strand = Rc::new(Strand::of_tile(Arc::clone(&wave.seat), wave.number..=number));
        let task = (wave.make_task)(Branch::new(&strand, number), wave.tiles[index].clone());
        Self {
            index,
            strand,
            task: Some(task),
        }
    }

    fn advance(&mut self) {
        let Some(task) = &mut self.task else { return };
        if task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            self.task = None;
            self.strand.finish();
        }
    }
}

/// One thread's tiles of a wave.
pub(crate) struct Share {
    wave: Arc<Wave>,
    thread: usize,
    /// Empty before the first round.
    tiles: Vec<Tile>,
}

impl Share {
    pub fn new(wave: Arc<Wave>, thread: usize) -> Self {
        Self {
            wave,
            thread,
            tiles: Vec::new(),
        }
    }

    /// One round. It must be called in each until all shares are ready, since a finished tile still has its turn.
    pub fn poll(&mut self) -> Poll<()> {
        let wave = &*self.wave;
        let _alarm = Alarm(wave);
        if self.tiles.is_empty() {
            let indices = (self.thread..wave.tiles.len()).step_by(wave.threads);
            self.tiles.extend(indices.map(|index| Tile::new(wave, index)));
        }
        for tile in &mut self.tiles {
            tile.advance();
            wave.post(tile.index, tile.strand.take_parcels());
        }
        if self.tiles.iter().any(|tile| tile.task.is_some()) {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }
}

/// On a panic, it frees the threads that wait for this one.
struct Alarm<'a>(&'a Wave);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.seat.post().abandon();
            self.0.turns().is_broken = true;
            self.0.has_advanced.notify_all();
        }
    }
}
