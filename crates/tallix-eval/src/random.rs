//! `rng`, and the counter-based generators of `rng_bit_generator` (Salmon et al., SC 2011).
//!
//! The specification leaves open how the generators' words fill a tensor. Here they fill it in row-major order.

use rand::RngExt;
use rand_chacha::ChaCha20Rng;
use tallix_ir::{BitAlgorithm, Distribution};
use tallix_tensor::{CellType, Cells, Literal, TensorType, shape};

// The constants of Threefry-2×32-20 and Philox-4×32-10, as the paper gives them.
const THREEFRY_PARITY: u32 = 0x1BD1_1BDA;
/// For the even groups of four rounds, and for the odd ones.
const THREEFRY_ROTATIONS: [[u32; 4]; 2] = [[17, 29, 16, 24], [13, 15, 26, 6]];
const THREEFRY_GROUPS: usize = 5;
const PHILOX_MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const PHILOX_KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const PHILOX_ROUNDS: usize = 10;

/// Every integer of the type is as likely as any other.
pub(crate) fn integers(rng: &mut ChaCha20Rng, result: &TensorType) -> Literal {
    let (low, high) = result.element.limits();
    let draws = (0..result.count()).map(|_| rng.random_range(low..=high));
    Literal::from_integers(result.element, &result.shape, draws)
}

/// The two parameters are a uniform draw's bounds, or a normal one's mean and spread.
pub(crate) fn draw(
    rng: &mut ChaCha20Rng,
    distribution: Distribution,
    parameters: &[Literal],
    shape: &[usize],
) -> Literal {
    let element = parameters[0].element;
    let draws = 0..shape::count(shape);
    if !element.is_float() {
        let low = parameters[0].integers()[0];
        let high = parameters[1].integers()[0].max(low + 1);
        return Literal::from_integers(element, shape, draws.map(|_| rng.random_range(low..high)));
    }
    let a = parameters[0].floats()[0];
    let b = parameters[1].floats()[0];
    let sample = |_| match distribution {
        Distribution::Uniform => {
            let x = a + (b - a) * rng.random::<f64>();
            // Rounding to the element type must not reach the upper bound.
            if element.float(element.cell(x)) < b { x } else { a }
        }
        // Box and Muller's transform.
        Distribution::Normal => {
            let radius = (-2.0 * libm::log1p(-rng.random::<f64>())).sqrt();
            let angle = std::f64::consts::TAU * rng.random::<f64>();
            a + b * radius * libm::cos(angle)
        }
    };
    Literal::from_floats(element, shape, draws.map(sample))
}

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

fn threefry(key: [u32; 2], counter: [u32; 2]) -> [u32; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ THREEFRY_PARITY];
    let mut x = counter[0].wrapping_add(keys[0]);
    let mut y = counter[1].wrapping_add(keys[1]);
    for group in 1..=THREEFRY_GROUPS {
        for rotation in THREEFRY_ROTATIONS[group % 2] {
            x = x.wrapping_add(y);
            y = y.rotate_left(rotation) ^ x;
        }
        x = x.wrapping_add(keys[group % 3]);
        y = y.wrapping_add(keys[(group + 1) % 3]).wrapping_add(group as u32);
    }
    [x, y]
}

fn philox(mut key: [u32; 2], mut x: [u32; 4]) -> [u32; 4] {
    for _ in 0..PHILOX_ROUNDS {
        let [low_0, high_0] = halves(u64::from(x[0]) * PHILOX_MULTIPLIERS[0]);
        let [low_2, high_2] = halves(u64::from(x[2]) * PHILOX_MULTIPLIERS[1]);
        x = [high_2 ^ x[1] ^ key[0], low_2, high_0 ^ x[3] ^ key[1], low_0];
        key = std::array::from_fn(|i| key[i].wrapping_add(PHILOX_KEY_STEPS[i]));
    }
    x
}

/// The next state and the bits. The state is a key and then a counter.
pub(crate) fn bits(algorithm: BitAlgorithm, state: &Literal, result: &TensorType) -> Vec<Literal> {
    let mut next = state.cells().to_vec();
    let key = halves(next[0]);
    // Philox has a longer counter. If the state lacks its upper half, the key stands in.
    let [c, d] = halves(*next.get(2).unwrap_or(&next[0]));
    let per_element = result.element.bits().div_ceil(32) as usize;
    let mut words = Vec::new();
    while words.len() < result.count() * per_element {
        let [a, b] = halves(next[1]);
        match algorithm {
            BitAlgorithm::ThreeFry => words.extend(threefry(key, [a, b])),
            BitAlgorithm::Philox => words.extend(philox(key, [a, b, c, d])),
        }
        next[1] = next[1].wrapping_add(1);
    }
    let append = |high: u64, word: &u32| high << 32 | u64::from(*word);
    let cell = |words: &[u32]| result.element.wrap(words.iter().rev().fold(0, append));
    let bits = words.chunks(per_element).take(result.count()).map(cell).collect();
    vec![
        Literal::new(state.element, state.shape(), next),
        Literal::new(result.element, &result.shape, bits),
    ]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_generators_give_their_published_answers_for_zeros() {
        assert_eq!(super::threefry([0; 2], [0; 2]), [0x6b200159, 0x99ba4efe]);
        assert_eq!(
            super::philox([0; 2], [0; 4]),
            [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]
        );
    }
}
