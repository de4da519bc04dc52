//! Shuffles, and then sorts with comparisons whose outcomes **all parties learn**.
//!
//! **Why that is private.** The keys are distinct and totally ordered, whatever the inputs (see `keys`). The shuffle
//! puts them in an order that is uniformly random to each party. So the outcomes are those of sorting a uniformly
//! random permutation. They have one distribution for all inputs, and `simulated_key` imitates it without any.
//!
//! **Cost.** A shuffle, and about 1.4·n·log n comparisons. All partitions of one depth share their rounds.
//!
//! **Source.** Hamada, Kikuchi, Ikarashi, Chida and Takahashi, "Practically Efficient Multi-party Sorting Protocols
//! from Comparison Sort Algorithms" (ICISC 2012).

use std::ops::Range;

use tallix_engine::{Branch, Engine, Rows, SecretVector, Tiles, join_all};
use tallix_tensor::shape::pick;

use super::keys::words_less;
use crate::arithmetic::{Context, Number};
use crate::tensors::permutations::load;
use crate::tensors::tiles::waves;
use crate::tensors::value::Value;
use crate::weight::{TILE, Weight};

/// Partitions up to this size compare all their pairs at once, which saves the last levels.
const SMALL_PARTITION: usize = 8;
/// After so many levels, the words are put in the order found so far. A partition's members are then neighbours in memory,
/// and no longer miss the cache one by one.
const LEVELS_BETWEEN_REGROUPINGS: usize = 5;

/// The permutation that sorts each row by the words.
pub async fn quicksort<E: Engine>(cx: &Context<E>, words: Vec<Value<E>>, rows: Rows) -> E::Permutation {
    let shuffle = cx.engine.shuffle(rows);
    let shuffled = async |word: Value<E>| {
        let word = word.into_secret(cx);
        Number {
            secret: cx.engine.permute(&shuffle, &load(cx, &word.shares)).await,
            bounds: word.bounds,
            scale: 0,
        }
    };
    let mut words = join_all(words.into_iter().map(shuffled)).await;
    let mut sorting = Sorting::new(rows.places(), rows.length);
    // Where in the shuffled columns each of `words` was.
    let mut sources: Vec<_> = (0..rows.places()).collect();
    let mut levels = 0;
    while !sorting.partitions.is_empty() {
        let outcomes = reveal_comparisons(cx, &words, &sources, &sorting.comparisons()).await;
        sorting.split(&outcomes);
        levels += 1;
        if levels % LEVELS_BETWEEN_REGROUPINGS == 0 && outcomes.len() > rows.places() / 2 {
            let order = std::mem::replace(&mut sorting.order, (0..rows.places()).collect());
            sources = pick(&sources, &order);
            for word in &mut words {
                word.secret = word.secret.take(&order);
            }
        }
    }
    E::followed_by(shuffle, &pick(&sources, &sorting.order))
}

/// Positions in the words. Each of `left` is compared with the same entry of `right`.
#[derive(Default)]
struct Comparisons {
    left: Vec<usize>,
    right: Vec<usize>,
}

/// For each comparison, whether its left key is the smaller.
async fn reveal_comparisons<E: Engine>(
    cx: &Context<E>,
    words: &[Number<E>],
    sources: &[usize],
    comparisons: &Comparisons,
) -> Vec<bool> {
    let at = |positions: &[usize]| -> Vec<_> {
        words
            .iter()
            .map(|word| Number {
                secret: word.secret.take(positions),
                ..*word
            })
            .collect()
    };
    let compare = async |Branch { engine, elements }| {
        let cx = cx.on(engine);
        let left = &comparisons.left[elements.clone()];
        let right = &comparisons.right[elements];
        let is_less = words_less(&cx, &at(left), &at(right)).await;
        let simulate = || {
            left.iter()
                .zip(right)
                .map(|(&i, &j)| simulated_key(sources[i]) < simulated_key(sources[j]))
                .collect()
        };
        cx.engine.reveal(&is_less, simulate).await
    };
    let mut outcomes = Vec::with_capacity(comparisons.left.len());
    for elements in waves(comparisons.left.len(), TILE, Weight::of_keys(words.len())) {
        let branches = cx.engine.branches(&Tiles {
            elements,
            length: TILE,
            are_alike: false,
        });
        outcomes.extend(join_all(branches.into_iter().map(compare)).await.into_iter().flatten());
    }
    outcomes
}

/// Distinct keys in an order that looks random: the mixing function of SplitMix64, which is one to one.
fn simulated_key(position: usize) -> u64 {
    let mut key = (position as u64).wrapping_add(0x9E37_79B9_7F4A_7C15);
    key = (key ^ key >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    key = (key ^ key >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    key ^ key >> 31
}

/// What is known of the order so far. All of it is public.
struct Sorting {
    /// Positions in the words.
    order: Vec<usize>,
    /// The stretches of `order` that are not sorted yet.
    partitions: Vec<Range<usize>>,
}

/// The places that a small partition compares: each with all before it.
fn all_pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..size).flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
}

impl Sorting {
    fn new(count: usize, length: usize) -> Self {
        Self {
            order: (0..count).collect(),
            partitions: (0..count).step_by(length).map(|start| start..start + length).collect(),
        }
    }

    /// A large partition compares each member with its first, the pivot.
    fn comparisons(&self) -> Comparisons {
        let mut comparisons = Comparisons::default();
        for partition in &self.partitions {
            let members = &self.order[partition.clone()];
            if members.len() <= SMALL_PARTITION {
                for (later, earlier) in all_pairs(members.len()) {
                    comparisons.left.push(members[later]);
                    comparisons.right.push(members[earlier]);
                }
            } else {
                comparisons.left.extend(&members[1..]);
                comparisons.right.resize(comparisons.left.len(), members[0]);
            }
        }
        comparisons
    }

    /// Takes the outcomes of [`Self::comparisons`].
    fn split(&mut self, outcomes: &[bool]) {
        let mut outcomes = outcomes.iter().copied();
        for partition in std::mem::take(&mut self.partitions) {
            let members = &mut self.order[partition.clone()];
            if members.len() <= SMALL_PARTITION {
                sort_by_ranks(members, &mut outcomes);
                continue;
            }
            let pivot = partition.start + split_around_first(members, &mut outcomes);
            let parts = [partition.start..pivot, pivot + 1..partition.end];
            self.partitions.extend(parts.into_iter().filter(|part| part.len() > 1));
        }
    }
}

/// A member's rank is the number of comparisons in which it was the larger.
fn sort_by_ranks(members: &mut [usize], outcomes: &mut impl Iterator<Item = bool>) {
    let mut ranks = [0; SMALL_PARTITION];
    for ((later, earlier), later_is_less) in all_pairs(members.len()).zip(outcomes) {
        ranks[if later_is_less { earlier } else { later }] += 1;
    }
    let mut places: [usize; SMALL_PARTITION] = std::array::from_fn(|place| place);
    let places = &mut places[..members.len()];
    places.sort_by_key(|&place| ranks[place]);
    for place in places.iter_mut() {
        *place = members[*place];
    }
    members.copy_from_slice(places);
}

/// Moves the smaller members before the first one and the larger ones after it, and returns its new place.
fn split_around_first(members: &mut [usize], outcomes: &mut impl Iterator<Item = bool>) -> usize {
    // The members from place 1 to `smaller` are smaller, and those after them, up to the current one, are larger.
    let mut smaller = 0;
    for (place, is_less) in (1..members.len()).zip(outcomes) {
        members.swap(place, smaller + 1);
        smaller += usize::from(is_less);
    }
    members.swap(0, smaller);
    smaller
}
