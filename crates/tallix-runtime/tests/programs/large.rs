//! A tensor of more elements than one wave of tiles holds, whose last tile is short.

use tallix_mpc::Protocol;
use tallix_tensor::NumberFormat;

use crate::harness::{assert_close, in_the_clear, program, run_in, secrets};

const ELEMENTS: usize = (1 << 21) + 77;

#[test]
fn every_element_of_a_large_tensor_is_right() {
    // The periods are prime, so an element in the wrong tile or wave is a wrong element.
    let pattern = |period: usize| Vec::from_iter((0..ELEMENTS).map(|i| (i % period) as f64 / 128.0 - 4.0));
    let arguments = secrets(&[&pattern(1021), &pattern(1013)]);
    let body = "%p = $multiply %x, %y; %m = $maximum %p, %x; %t = $tanh %y;";
    let program = program(&format!("tensor<{ELEMENTS}xf32>"), &["x", "y"], body, &["m", "t"]);
    let expected = in_the_clear(&program, &arguments);
    for protocol in [Protocol::Aby3, Protocol::Semi2k(3)] {
        let (results, _) = run_in(&program, &arguments, protocol, NumberFormat::default(), false);
        for (got, expected) in results.iter().zip(&expected) {
            assert_close(got, expected, 5e-5, &protocol);
        }
    }
}
