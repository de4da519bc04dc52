//! `tallix check` names the right op, and its cure works.

use tallix_ir::{Diagnostic, Program};
use tallix_runtime::check::{DEFAULT_TOLERANCE, check};
use tallix_tensor::NumberFormat;
use tallix_text::Wording;

use crate::harness::{Arguments, compiled, program, secrets};

const FOUR: &str = "tensor<4xf32>";

fn problem(program: &Program, arguments: &Arguments, format: NumberFormat) -> Option<Diagnostic> {
    check(&compiled(program, arguments), arguments, format, DEFAULT_TOLERANCE)
        .unwrap()
        .problem()
}

/// The index of the blamed op in the program, and the message.
fn blamed(program: &Program, arguments: &Arguments) -> (usize, String) {
    let found = problem(program, arguments, NumberFormat::default()).expect("there is a problem");
    let numbers: Vec<u32> = found
        .help
        .as_ref()
        .unwrap()
        .worded(Wording::Flags)
        .split([' ', ','])
        .filter_map(|word| word.parse().ok())
        .collect();
    assert_eq!(
        problem(program, arguments, NumberFormat::new(numbers[0], numbers[1]).unwrap()),
        None,
        "{found}"
    );
    (
        program
            .main
            .body
            .iter()
            .position(|instruction| instruction.site.offset == found.offset)
            .unwrap(),
        found.message,
    )
}

#[test]
fn an_overflowing_product_is_named() {
    let (op, message) = blamed(
        &program(
            FOUR,
            &["x"],
            "%a = $add %x, %x; %b = $multiply %a, %x; %c = $sqrt %b;",
            &["c"],
        ),
        &secrets(&[&[1.0, 2.0, 9e4, 3.0]]),
    );
    assert!(op == 1 && message.starts_with("`multiply` overflows"), "{message}");
}

#[test]
fn an_exp_past_the_range_is_named() {
    let (op, message) = blamed(
        &program(FOUR, &["x"], "%a = $exponential %x; %b = $log %a;", &["b"]),
        &secrets(&[&[1.0, 2.0, 25.0, 3.0]]),
    );
    assert!(op == 0 && message.starts_with("`exponential` overflows"), "{message}");
}

fn adam() -> Program {
    let body = "%decay = $constant dense<0.001>; %square = $multiply %g, %g; %v = $multiply %square, %decay; %unbiased = $divide %v, %decay;
        %root = $sqrt %unbiased; %eps = $constant dense<1.0e-8>; %d = $add %root, %eps; %step = $divide %g, %d; %change = $multiply %step, %decay; %next = $subtract %w, %change;";
    program(FOUR, &["w", "g"], body, &["next"])
}

#[test]
fn the_finest_format_is_offered_whenever_it_mends_the_results() {
    let help = |weight: f64, smallest: f64| {
        let arguments = secrets(&[&[weight; 4], &[smallest, -2e-4, 3e-4, 5e-4]]);
        problem(&adam(), &arguments, NumberFormat::default())
            .unwrap()
            .help
            .unwrap()
            .worded(Wording::Flags)
    };
    // These weights leave its range no bit to spare.
    assert_eq!(
        help(2e8, 1e-5),
        "pass --ring 128 --fraction-bits 48, or rescale the data"
    );
    // One step is far too long even then, which matters only if the weights are small.
    assert!(help(100.0, 1e-7).starts_with("pass --ring 128 --fraction-bits 48, which brings the results within"));
    assert_eq!(help(0.01, 1e-7), "pass --numbers float");
}

#[test]
fn adams_second_moment_on_tiny_gradients_is_named() {
    let adam = adam();
    for (gradients, culprit) in [([0.01, -0.02, 0.015, 0.03], 2), ([1e-4, -2e-4, 3e-4, 5e-4], 1)] {
        let (op, message) = blamed(&adam, &secrets(&[&[1.0; 4], &gradients]));
        assert!(
            op == culprit && message.starts_with("`multiply` loses precision"),
            "{op}: {message}"
        );
    }
}

#[test]
fn harmless_extremes_are_no_problem() {
    let body = "%tiny = $constant dense<1.0e-9>; %huge = $constant dense<-1.0e9>; %zero = $constant dense<0.0>;
        %decay = $multiply %x, %tiny; %a = $add %x, %decay; %mask = $multiply %drop, %huge; %masked = $add %a, %mask; %e = $exponential %masked;
        %negative = $compare LT, %x, %zero : (T, T) -> tensor<4xi1>
        %y = $select %negative, %e, %x : tensor<4xi1>, T";
    assert_eq!(
        problem(
            &program(FOUR, &["x", "drop"], body, &["y"]),
            &secrets(&[&[-1.0, 30.0, -2.0, 3.0], &[0.0, 0.0, 1.0, 1.0]]),
            NumberFormat::default()
        ),
        None
    );
}

#[test]
fn a_lost_nan_is_named_even_if_it_only_changes_a_number() {
    let body =
        "%zero = $constant dense<0.0>; %root = $sqrt %x; %is_nan = $compare NE, %root, %root : (T, T) -> tensor<4xi1>
        %y = $select %is_nan, %zero, %x : tensor<4xi1>, T";
    for result in ["root", "y"] {
        let program = program(FOUR, &["x"], body, &[result]);
        let arguments = secrets(&[&[4.0, -9.0, 1.0, 16.0]]);
        let found = problem(&program, &arguments, NumberFormat::default()).expect("there is a problem");
        assert!(
            found.message.starts_with("`sqrt` gives") && found.message.ends_with("NaN"),
            "{found}"
        );
        assert_eq!(found.help.unwrap().worded(Wording::Flags), "pass --numbers float");
        assert_eq!(problem(&program, &arguments, NumberFormat::FLOAT), None);
    }
}
