//! `rng`, and the counter-based generators of `rng_bit_generator` (Salmon et al., SC 2011).
//!
//! The specification leaves open how the generators' words fill a tensor. Here they fill it in row-major order.

use rand::RngExt;
use rand_chacha::ChaCha20Rng;
use tallix_ir::{BitAlgorithm, Distribution};
use tallix_tensor::{CellType, Cells, Literal, TensorType, shape};

pub(crate) fn draw(rng: &mut ChaCha20Rng, distribution: Distribution, bounds: &[Literal], shape: &[usize]) -> Literal {
    let (element, draws) = (bounds[0].element, 0..shape::count(shape));
    if !element.is_float() {
        let (low, high) = (bounds[0].integers()[0], bounds[1].integers()[0]);
        return Literal::from_integers(element, shape, draws.map(|_| rng.random_range(low..high.max(low + 1))));
    }
    let (a, b) = (bounds[0].floats()[0], bounds[1].floats()[0]);
    let sample = |_| match (distribution, rng.random::<f64>()) {
        // Rounding to the element type must not reach the upper bound.
        (Distribution::Uniform, u) => Some(a + (b - a) * u)
            .filter(|&x| element.float(element.cell(x)) < b)
            .unwrap_or(a),
        (Distribution::Normal, u) => {
            a + b * (-2.0 * libm::log1p(-u)).sqrt() * libm::cos(std::f64::consts::TAU * rng.random::<f64>())
        }
    };
    Literal::from_floats(element, shape, draws.map(sample))
}

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

fn threefry(key: [u32; 2], [mut x, mut y]: [u32; 2]) -> [u32; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1BD1_1BDA];
    (x, y) = (x.wrapping_add(keys[0]), y.wrapping_add(keys[1]));
    for group in 1..=5 {
        for rotation in [[17, 29, 16, 24], [13, 15, 26, 6]][group % 2] {
            x = x.wrapping_add(y);
            y = y.rotate_left(rotation) ^ x;
        }
        (x, y) = (
            x.wrapping_add(keys[group % 3]),
            y.wrapping_add(keys[(group + 1) % 3]).wrapping_add(group as u32),
        );
    }
    [x, y]
}

fn philox(mut key: [u32; 2], mut x: [u32; 4]) -> [u32; 4] {
    for _ in 0..10 {
        let ([low_0, high_0], [low_2, high_2]) = (
            halves(u64::from(x[0]) * 0xD251_1F53),
            halves(u64::from(x[2]) * 0xCD9E_8D57),
        );
        x = [high_2 ^ x[1] ^ key[0], low_2, high_0 ^ x[3] ^ key[1], low_0];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    x
}

/// The next state and the bits. The state is a key and then a counter.
pub(crate) fn bits(algorithm: BitAlgorithm, state: &Literal, result: &TensorType) -> Vec<Literal> {
    let (mut cells, mut words) = (state.cells().to_vec(), Vec::new());
    let per_element = result.element.bits().div_ceil(32) as usize;
    while words.len() < result.count() * per_element {
        let (key, [a, b], [c, d]) = (
            halves(cells[0]),
            halves(cells[1]),
            halves(*cells.get(2).unwrap_or(&cells[0])),
        );
        match algorithm {
            BitAlgorithm::ThreeFry => words.extend(threefry(key, [a, b])),
            BitAlgorithm::Philox => words.extend(philox(key, [a, b, c, d])),
        }
        cells[1] = cells[1].wrapping_add(1);
    }
    let cell = |words: &[u32]| {
        result
            .element
            .wrap(words.iter().rev().fold(0, |cell, &word| cell << 32 | u64::from(word)))
    };
    let bits = words.chunks(per_element).take(result.count()).map(cell).collect();
    vec![
        Literal::new(state.element, state.shape(), cells),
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
