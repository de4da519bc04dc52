//! The building blocks, each on one core unless it says otherwise: `cargo bench --bench kernels`.

use std::num::Wrapping;

use divan::Bencher;
use divan::counter::ItemsCount;
use tallix_mpc::local::Simulation;
use tallix_mpc::{Party, Protocol, Secret, Share};
use tallix_tensor::gemm::{Layout, Matrices, TILE_COLUMNS, TILE_ROWS, kernels, multiply_add};
use tallix_tensor::{Tensor, Z64, planes};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TILE: usize = 8192;

fn main() {
    divan::main();
}

fn words(count: usize) -> Vec<Z64> {
    (0..count as u64)
        .map(|i| Wrapping(i) * Wrapping(0x9E37_79B9_7F4A_7C15))
        .collect()
}

/// Items are multiply-adds.
#[divan::bench(args = kernels::available().into_iter().map(|kernel| kernel.name))]
fn gemm_tile(bencher: Bencher, name: &str) {
    let kernel = kernels::available()
        .into_iter()
        .find(|kernel| kernel.name == name)
        .unwrap();
    let (rows, columns, mut tile) = (
        words(128 * TILE_ROWS),
        words(128 * TILE_COLUMNS),
        [[Wrapping(0); TILE_COLUMNS]; TILE_ROWS],
    );
    bencher
        .counter(ItemsCount::new(128 * TILE_ROWS * TILE_COLUMNS))
        .bench_local(|| (kernel.run)(&rows, &columns, divan::black_box(&mut tile)));
}

/// Batches, rows, depth and columns: square, a dense layer, attention heads, convolutions, and one token. On all cores.
#[divan::bench(args = [(1, 1024, 1024, 1024), (1, 128, 768, 3072), (12, 128, 64, 128), (1, 3136, 576, 64), (1, 49, 4608, 512), (1, 1, 768, 3072)].map(|shape| format!("{shape:?}")), sample_count = 10)]
fn gemm(bencher: Bencher, shape: &str) {
    let sizes: Vec<usize> = shape
        .split(['(', ',', ' ', ')'])
        .filter_map(|size| size.parse().ok())
        .collect();
    let [batches, rows, depth, columns] = sizes[..] else {
        unreachable!()
    };
    let matrices = |shape: [usize; 3], summed| {
        let tensor = Tensor::new(&shape, words(shape.iter().product()));
        Matrices {
            layout: Layout::of_axes(&shape, tensor.strides(), &[0], &[summed]),
            tensor,
        }
    };
    let (left, right, mut product) = (
        matrices([batches, rows, depth], 2),
        matrices([batches, depth, columns], 1),
        words(batches * rows * columns),
    );
    bencher
        .counter(ItemsCount::new(product.len() * depth))
        .bench_local(|| multiply_add(&mut product, (&left, |x| x), (&right, |y| y)));
}

#[divan::bench]
fn bit_planes(bencher: Bencher) {
    let words = words(TILE);
    bencher
        .counter(ItemsCount::new(TILE))
        .bench_local(|| planes::split(&words, 44));
}

/// Runs `kernel` on 64 tiles at each of the three parties, which are threads joined by channels.
fn between_parties(bencher: Bencher, kernel: impl Fn(&Party, &[Share<Z64>]) + Sync) {
    let mut simulation = Simulation::new(Protocol::Aby3, 1);
    let shares = simulation.share(&words(TILE));
    bencher
        .counter(ItemsCount::new(64 * TILE))
        .bench_local(|| simulation.run(|party| (0..64).for_each(|_| kernel(party, &shares[party.index()]))));
}

#[divan::bench(sample_count = 20)]
fn comparison(bencher: Bencher) {
    between_parties(bencher, |party, shares| {
        drop(party.run(party.is_negative(&Secret::load(shares), 44)))
    });
}

#[divan::bench(sample_count = 20)]
fn multiply_and_truncate(bencher: Bencher) {
    between_parties(bencher, |party, shares| {
        let x = Secret::load(shares);
        drop(party.run(party.truncate(party.product(&x, &x), 18)));
    });
}
