//! StableHLO and MHLO text.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tallix_fuzz::{PROGRAM, mutate, program};

const SAMPLES: [&str; 2] = [PROGRAM, include_str!("../../../examples/digits/classify.mlir")];

fuzz_target!(|text: &str| program::fuzz(text));
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::mutate(data, size, most, seed, &SAMPLES, mutate::text)
});
