//! The rules for range, rounding and special values, and faults that other runtimes are known for.

use tallix_mpc::local::Simulation;
use tallix_tensor::{ElementType, Literal, NumberFormat};

use crate::harness::{assert_gives, program, run_in, secrets};

const FOUR: &str = "tensor<4xf32>";

#[test]
fn products_near_1e12_are_right_in_the_large_ring() {
    let product = program("tensor<3xf64>", &["x", "y"], "%z = $multiply %x, %y;", &["z"]);
    let arguments = [[1e6 + 0.5, -999_999.25, 4e9], [1e6, 1_234_567.125, 250.5]]
        .map(|x| (Literal::from_floats(ElementType::F64, &[3], x), true));
    for protocol in Simulation::PROTOCOLS {
        let (results, _) = run_in(
            &product,
            &arguments.to_vec(),
            protocol,
            NumberFormat::new(128, 32).unwrap(),
            false,
        );
        assert_eq!(
            results[0].floats(),
            [1_000_000_500_000.0, -999_999.25 * 1_234_567.125, 1.002e12]
        );
    }
}

#[test]
fn public_factors_keep_their_own_scale() {
    let body = "%day = $constant dense<86400.0>; %rate = $constant dense<3.0e-5>; %days = $divide %x, %day; %step = $multiply %x, %rate;";
    let x = [8.64e6, -86_400.0, 1.6e7, 0.0];
    assert_gives(
        &program(FOUR, &["x"], body, &["days", "step"]),
        &secrets(&[&x]),
        &[&x.map(|x| x / 86_400.0), &x.map(|x| x * 3e-5)],
        5e-6,
    );
}

#[test]
fn stacked_masks_vanish_under_exp() {
    let body = "%huge = $constant dense<-1.0e9>; %lowest = $constant dense<[0.0, -3.4e38, 0.0, 0xFF800000]>;
        %mask = $multiply %drop, %huge; %a = $add %x, %mask; %b = $add %a, %lowest; %y = $exponential %b;";
    assert_gives(
        &program(FOUR, &["x", "drop"], body, &["y"]),
        &secrets(&[&[0.0, 5.0, 5.0, 5.0], &[0.0, 0.0, 1.0, 1.0]]),
        &[&[1.0, 0.0, 0.0, 0.0]],
        2e-5,
    );
}

#[test]
fn an_epsilon_stays_positive_and_zero_stays_zero() {
    let body = "%eps = $constant dense<1.0e-12>; %v = $multiply %g, %g; %s = $sqrt %v; %d = $add %s, %eps; %y = $divide %g, %d;";
    assert_gives(
        &program(FOUR, &["g"], body, &["y"]),
        &secrets(&[&[0.0, 2.0, -3.0, 0.0]]),
        &[&[0.0, 1.0, -1.0, 0.0]],
        2e-5,
    );
}

#[test]
fn garbage_that_a_select_discards_is_harmless() {
    let body = "%zero = $constant dense<0.0>; %nan = $constant dense<0x7FC00000>; %log = $log %x;
        %positive = $compare GT, %x, %zero : (T, T) -> tensor<4xi1>
        %is_nan = $compare NE, %x, %x : (T, T) -> tensor<4xi1>
        %a = $select %positive, %log, %x : tensor<4xi1>, T
        %y = $select %is_nan, %nan, %a : tensor<4xi1>, T";
    assert_gives(
        &program(FOUR, &["x"], body, &["y"]),
        &secrets(&[&[-1e7, 0.0, 1.0, -0.5]]),
        &[&[-1e7, 0.0, 0.0, -0.5]],
        2e-5,
    );
}

#[test]
fn rounding_is_exact() {
    let body = "%a = $floor %x; %b = $ceil %x; %c = $round_nearest_even %x; %d = $round_nearest_afz %x;";
    let expected: [&[f64]; 4] = [
        &[-1.0, -3.0, 0.0, 3.0],
        &[0.0, -2.0, 1.0, 3.0],
        &[0.0, -2.0, 0.0, 3.0],
        &[0.0, -3.0, 1.0, 3.0],
    ];
    assert_gives(
        &program(FOUR, &["x"], body, &["a", "b", "c", "d"]),
        &secrets(&[&[-1.0 / 262_144.0, -2.5, 0.5, 3.0]]),
        &expected,
        0.0,
    );
}

#[test]
fn negative_bases_take_whole_exponents() {
    let power = program(FOUR, &["x", "y"], "%z = $power %x, %y;", &["z"]);
    assert_gives(
        &power,
        &secrets(&[&[-2.0, -2.0, 0.0, 0.0], &[3.0, -2.0, 0.0, 2.0]]),
        &[&[-8.0, 0.25, 1.0, 0.0]],
        5e-5,
    );
}

#[test]
fn truncation_errors_do_not_add_up() {
    // Each product is a third of a unit, so rounding one way would give 0 or 3 times the sum.
    let x = vec![1.0 / 512.0; 9000];
    let y = vec![1.0 / 1536.0; 9000];
    let (results, _) = run_in(
        &program("tensor<9000xf32>", &["x", "y"], "%z = $multiply %x, %y;", &["z"]),
        &secrets(&[&x, &y]),
        tallix_mpc::Protocol::Aby3,
        NumberFormat::default(),
        false,
    );
    assert!((results[0].floats().iter().sum::<f64>() * 262_144.0 - 3000.0).abs() < 200.0);
}

#[test]
fn a_secret_divisor_of_zero_counts_as_one_unit() {
    let program = program("tensor<3xf32>", &["x", "y"], "%q = $divide %x, %y;", &["q"]);
    let arguments = secrets(&[&[7.5, -1.0, 0.0], &[0.0; 3]]);
    let unit = NumberFormat::default().unit();
    assert_gives(&program, &arguments, &[&[7.5 / unit, -1.0 / unit, 0.0]], 1e-4);
}
