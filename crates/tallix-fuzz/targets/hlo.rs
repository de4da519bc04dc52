//! HLO text.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use tallix_fuzz::{mutate, program};

const SAMPLE: &str = "HloModule sample

largest {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] maximum(a, b)
}

ENTRY main {
  x = f32[1,2,4]{2,1,0} parameter(0)
  k = f32[2,2,1] constant({ { {1}, {2} }, { {3}, {4} } })
  low = f32[] constant(-inf)
  y = f32[1,2,4] convolution(x, k), window={size=1}, dim_labels=bf0_oi0->bf0
  z = f32[1,2,2] reduce-window(y, low), window={size=1x1x2 stride=1x1x2}, to_apply=largest
  s = f32[1,1,2] slice(z), slice={[0:1], [1:2], [0:2]}
  ROOT t = (f32[1,1,2], f32[]) tuple(s, low)
}";

fuzz_target!(|text: &str| -> Corpus {
    if !text.starts_with("HloModule") {
        return Corpus::Reject;
    }
    program::fuzz(text);
    Corpus::Keep
});
fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::mutate(data, size, most, seed, &[SAMPLE], mutate::text)
});
