//! Shuffles, and then sorts with comparisons whose outcomes **all parties learn**.
//!
//! **Why that is private.** The keys are distinct and totally ordered, whatever the inputs (see `keys`). The shuffle
//! puts them in an order that is uniformly random to each party. So the outcomes are those of sorting a uniformly
//! random permutation. They have one distribution for all inputs, and `simulated_key` imitates it without any.
//!
//! **Cost.** A shuffle, and about n·log₂ n comparisons. All partitions of one depth share their rounds.
//!
//! **Source.** Hamada, Kikuchi, Ikarashi, Chida and Takahashi, "Practically Efficient Multi-party Sorting Protocols
//! from Comparison Sort Algorithms" (ICISC 2012).

use tallix_engine::{Branch, Engine, Rows, SecretVector, Tiles, join_all};
use tallix_tensor::shape::pick;

use super::keys::words_less;
use super::partitions::{Comparisons, Sorting};
use crate::arithmetic::{Context, Number};
use crate::tensors::permutations::load;
use crate::tensors::tiles::waves;
use crate::tensors::value::Value;
use crate::weight::{TILE, Weight};

/// After so many levels, the words are put in the order found so far. A partition's members are then neighbours in
/// memory, and no longer miss the cache one by one.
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
    while !sorting.is_done() {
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
pub(super) fn simulated_key(position: usize) -> u64 {
    let mut key = (position as u64).wrapping_add(0x9E37_79B9_7F4A_7C15);
    key = (key ^ key >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    key = (key ^ key >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    key ^ key >> 31
}
