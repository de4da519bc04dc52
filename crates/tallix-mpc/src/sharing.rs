//! How a client's inputs become shares, and how shares become its results.

use rand::{Rng, SeedableRng};
use rand_chacha::{ChaCha12Rng, ChaCha20Rng};
use tallix_tensor::packing::{add_packed, pack, packed_size};
use tallix_tensor::{ElementType, Literal, NumberFormat, Ring, Word, simd};

use crate::{Key, Party, Protocol, Secret, Share};

/// The shares of one input's mask that a seed each expands to, read from the start in pieces of any size.
pub struct InputMasks(Vec<ChaCha12Rng>);

impl InputMasks {
    pub fn new(seeds: &[Key]) -> Self {
        Self(seeds.iter().map(|seed| ChaCha12Rng::from_seed(*seed.bytes())).collect())
    }

    /// The next `count` elements of the first share, and of the sum of all.
    fn next<R: Ring>(&mut self, count: usize) -> (Vec<R>, Vec<R>) {
        let mut shares = self.0.iter_mut().map(|rng| {
            let mut share = vec![R::ZERO; count];
            rng.fill_bytes(bytemuck::cast_slice_mut(&mut share));
            share
        });
        let first = shares.next().unwrap_or_default();
        let mut sum = first.clone();
        shares.for_each(|share| simd::update(&mut sum, &share, R::add));
        (first, sum)
    }

    /// At the client, which has all the seeds: the next piece of m, as bytes for every evaluator. Each evaluator lacks
    /// another's seed, so m is uniform to it.
    pub fn mask<R: Ring>(&mut self, values: &[R]) -> Vec<u8> {
        let (_, mut masked) = self.next::<R>(values.len());
        simd::update(&mut masked, values, R::add);
        bytemuck::cast_slice(&masked).to_vec()
    }

    /// At an evaluator, which has one seed: appends the shares for a piece of m. A partial element is dropped.
    pub fn extend_evaluator<R: Ring>(&mut self, shares: &mut Vec<Share<R>>, masked: &[u8]) {
        let masked = masked.chunks_exact(size_of::<R>()).map(bytemuck::pod_read_unaligned);
        let (mask, _) = self.next(masked.len());
        shares.extend(masked.zip(mask).map(|(masked, mask)| Share { masked, mask }));
    }

    /// At the helper, which has all the seeds and never m: its shares of the whole input.
    pub fn helper_shares<R: Ring>(mut self, count: usize) -> Vec<Share<R>> {
        let mut shares = Vec::with_capacity(count);
        while shares.len() < count {
            let (first, sum) = self.next((count - shares.len()).min(4096));
            shares.extend(first.into_iter().zip(sum).map(|(masked, mask)| Share { masked, mask }));
        }
        shares
    }
}

/// The elements of an input in `range`, as units of the ring.
pub fn encode<R: Ring>(input: &Literal, range: std::ops::Range<usize>, format: NumberFormat) -> Vec<R> {
    let element = input.element;
    let units = |&cell| {
        if element.is_float() {
            format.encode(element.float(cell))
        } else {
            element.integer(cell)
        }
    };
    input
        .cells
        .read(range)
        .iter()
        .map(|cell| R::from_signed(units(cell)))
        .collect()
}

/// The bits of each element of a result that leave the parties.
pub fn result_width<R: Ring>(element: ElementType) -> usize {
    if element.is_float() {
        R::BITS
    } else {
        element.bits() as usize
    }
}

/// The cells of a result, from the sums of its released shares.
pub fn decode<R: Ring>(sums: &[R], element: ElementType, format: NumberFormat, may_be_infinite: bool) -> Vec<u64> {
    let cell = |sum: &R| {
        if element.is_float() {
            element.cell(format.decode(sum.signed(), may_be_infinite))
        } else {
            element.wrap(sum.bits() as u64)
        }
    };
    sums.iter().map(cell).collect()
}

/// Shares as they are stored: for each, its two little-endian words.
pub fn to_stored<R: Ring>(shares: &[Share<R>]) -> Vec<u8> {
    bytemuck::cast_slice(&simd::map(shares, |share| [share.masked, share.mask])).to_vec()
}

/// Appends the shares that [`to_stored`] wrote.
pub fn extend_from_stored<R: Ring>(shares: &mut Vec<Share<R>>, bytes: &[u8]) {
    let pairs = bytes
        .chunks_exact(size_of::<Share<R>>())
        .map(bytemuck::pod_read_unaligned);
    shares.extend(pairs.map(|[masked, mask]: [R; 2]| Share { masked, mask }));
}

/// One seed for each evaluator.
pub fn draw_seeds(protocol: Protocol, rng: &mut ChaCha20Rng) -> Vec<Key> {
    (0..protocol.evaluators()).map(|_| Key::draw(rng)).collect()
}

/// The seeds that party `index` may have: an evaluator its own, and the helper all.
pub fn seeds_for(seeds: &[Key], index: usize) -> &[Key] {
    seeds.get(index..=index).unwrap_or(seeds)
}

impl Party {
    /// The values behind `shares`, which only the one evaluator of `plain` can know.
    pub fn peek<R: Ring>(&self, shares: &[Share<R>]) -> Vec<R> {
        assert_eq!(
            (self.protocol(), self.index()),
            (Protocol::Plain, 0),
            "this party holds only a share"
        );
        self.additive(&Secret::load(shares)).shares
    }

    /// This party's message to the recipient of `shares`: nothing from the helper, and from an evaluator its additive
    /// share plus a share of zero. Only the low `width` bits leave, since the rest may tell more than the result.
    pub fn release<R: Ring>(&self, shares: &[Share<R>], width: usize) -> Vec<u8> {
        let (step, mut bytes) = (self.step(), Vec::new());
        if !self.is_helper() {
            let own = self.additive(&Secret::load(shares)).shares;
            let (zero, kept) = (self.share_of_zero(step, own.len(), width), (-R::ONE).low(width));
            pack(
                &simd::zip([&own, &zero], |[own, zero]| (own + zero) & kept),
                width,
                &mut bytes,
            );
        }
        bytes
    }
}

/// Adds one evaluator's [`Party::release`] to `sums`, whose low `width` bits are the result once all have been added.
/// False if it has the wrong size.
#[must_use]
pub fn add_released<W: Word>(sums: &mut [W], width: usize, released: &[u8]) -> bool {
    let fits = released.len() == packed_size(sums.len(), width);
    if fits {
        add_packed(sums, width, released);
    }
    fits
}
