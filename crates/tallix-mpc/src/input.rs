//! How a client's secret tensor becomes shares.
//!
//! **Algebra.** The client draws a seed for each evaluator, which expands to that evaluator's share of λ. It sends each
//! evaluator its own seed and m = x + λ. It sends the helper all the seeds.
//!
//! **Views.** A coalition of evaluators lacks some other evaluator's seed, so m is uniform to it. The helper never sees
//! m.
//!
//! **Cost.** A word for each element to each evaluator, and only seeds to the helper.
//!
//! **Source.** The input sharing of ASTRA (Chaudhari, Choudhury, Patra and Suresh, CCSW 2019).

use rand::{Rng, SeedableRng};
use rand_chacha::{ChaCha12Rng, ChaCha20Rng};
use tallix_tensor::{Ring, simd};

use crate::shares::{EvaluatorShare, HelperShare, Share};
use crate::{Key, Protocol};

/// The helper expands so many elements at a time, which stay in the cache until they are shares.
const HELPER_PIECE: usize = 4096;

/// One share of λ, which is read from the start in pieces of any size.
struct MaskShare(ChaCha12Rng);

impl MaskShare {
    fn new(seed: &Key) -> Self {
        Self(ChaCha12Rng::from_seed(*seed.bytes()))
    }

    fn next<R: Ring>(&mut self, count: usize) -> Vec<R> {
        let mut share = vec![R::ZERO; count];
        self.0.fill_bytes(bytemuck::cast_slice_mut(&mut share));
        share
    }
}

/// Adds the next elements of each share to `sums`.
fn add_next<R: Ring>(sums: &mut [R], shares: &mut [MaskShare]) {
    for share in shares {
        simd::update(sums, &share.next(sums.len()), R::add);
    }
}

/// The client's side of one input.
pub struct Sharer {
    seeds: Vec<Key>,
    mask_shares: Vec<MaskShare>,
}

impl Sharer {
    pub fn new(protocol: Protocol, rng: &mut ChaCha20Rng) -> Self {
        let seeds: Vec<_> = (0..protocol.evaluators()).map(|_| Key::draw(rng)).collect();
        let mask_shares = seeds.iter().map(MaskShare::new).collect();
        Self { seeds, mask_shares }
    }

    /// The seeds that a party may have: an evaluator its own, and the helper all.
    pub fn seeds_for(&self, party: usize) -> &[Key] {
        self.seeds.get(party..=party).unwrap_or(&self.seeds)
    }

    /// The next piece of m, as bytes for every evaluator.
    pub fn mask<R: Ring>(&mut self, mut values: Vec<R>) -> Vec<u8> {
        add_next(&mut values, &mut self.mask_shares);
        bytemuck::cast_slice(&values).to_vec()
    }
}

/// What one party has received of an input.
pub enum Input<R> {
    Evaluator(Box<EvaluatorInput<R>>),
    Helper { seeds: Vec<Key>, count: usize },
}

/// An evaluator's shares so far.
pub struct EvaluatorInput<R> {
    mask_share: MaskShare,
    shares: Vec<Share<R>>,
}

impl<R: Ring> EvaluatorInput<R> {
    /// For an input of `count` elements.
    pub fn new(seed: &Key, count: usize) -> Box<Self> {
        Box::new(Self {
            mask_share: MaskShare::new(seed),
            shares: Vec::with_capacity(count),
        })
    }

    /// Takes the next piece of m. A partial element is dropped.
    pub fn extend(&mut self, piece: &[u8]) {
        let masked = piece.chunks_exact(size_of::<R>()).map(bytemuck::pod_read_unaligned);
        let mask_shares = self.mask_share.next(masked.len());
        let share = |(masked, mask_share)| Share::from(EvaluatorShare { masked, mask_share });
        self.shares.extend(masked.zip(mask_shares).map(share));
    }

    /// The shares that it holds.
    pub fn count(&self) -> usize {
        self.shares.len()
    }

    /// Hands those over. Later pieces go on from them.
    pub fn take(&mut self) -> Vec<Share<R>> {
        std::mem::take(&mut self.shares)
    }
}

impl<R: Ring> Input<R> {
    pub(crate) fn into_shares(self) -> Vec<Share<R>> {
        match self {
            Self::Evaluator(input) => input.shares,
            Self::Helper { seeds, count } => HelperInput::new(&seeds).take(count),
        }
    }
}

/// The helper's shares of an input, which follow from the seeds alone.
pub struct HelperInput {
    mask_shares: Vec<MaskShare>,
}

impl HelperInput {
    pub fn new(seeds: &[Key]) -> Self {
        Self {
            mask_shares: seeds.iter().map(MaskShare::new).collect(),
        }
    }

    /// The next `count`.
    pub fn take<R: Ring>(&mut self, count: usize) -> Vec<Share<R>> {
        let mut shares = Vec::with_capacity(count);
        while shares.len() < count {
            let first_shares: Vec<R> = self.mask_shares[0].next(HELPER_PIECE.min(count - shares.len()));
            let mut masks = first_shares.clone();
            add_next(&mut masks, &mut self.mask_shares[1..]);
            let share = |(mask, first_share)| Share::from(HelperShare { mask, first_share });
            shares.extend(masks.into_iter().zip(first_shares).map(share));
        }
        shares
    }
}
