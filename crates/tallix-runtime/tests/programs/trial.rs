//! A trial warns of wrong results, names their cause and their cheapest cure, and is quiet otherwise.

use tallix_ir::Program;
use tallix_mpc::Protocol;
use tallix_runtime::check::{Tried, Verdict};
use tallix_tensor::NumberFormat;
use tallix_text::Wording;

use crate::harness::{Arguments, compiled, program, run_in, secrets};

const FOUR: &str = "tensor<4xf32>";

fn verdict(written: &Program, arguments: &Arguments, format: NumberFormat) -> Verdict {
    let (results, _) = run_in(written, arguments, Protocol::Aby3, format, false);
    let compiled = &compiled(written, arguments);
    let tried = Tried {
        written,
        compiled,
        arguments,
        format,
        results: &results,
    };
    tried.verdict().unwrap()
}

/// The message and the advice, if there is a warning.
fn warning(body: &str, x: [f64; 4], format: NumberFormat) -> Option<(String, String)> {
    match verdict(&program(FOUR, &["x"], body, &["y"]), &secrets(&[&x]), format) {
        Verdict::Agrees => None,
        Verdict::Disagrees(warning) => Some((warning.message, warning.help.unwrap().worded(Wording::Flags))),
        Verdict::TooLarge => panic!("it is small"),
    }
}

#[test]
fn a_warning_names_the_first_op_and_the_cheapest_cure() {
    let cube = "%a = $multiply %x, %x; %b = $multiply %a, %x; %y = $negate %b;";
    let cases = [
        (cube, 500.0, "`multiply` overflows", "--ring 64 --fraction-bits 15"),
        (cube, 1e6, "`multiply` overflows", "--ring 128 --fraction-bits 18"),
        (cube, 0.03, "`multiply` loses precision", "--ring 64 --fraction-bits 24"),
        (cube, 1e-3, "`multiply` loses precision", "--ring 128"),
        (cube, 1e-9, "loses precision", "--numbers float"),
        (
            "%y = $exponential %x;",
            80.0,
            "`exponential` overflows",
            "--numbers float",
        ),
        (
            "%a = $log %x; %y = $add %a, %x;",
            -1.0,
            "`log` gives",
            "--numbers float",
        ),
    ];
    for (body, x, cause, cure) in cases {
        let (message, advice) = warning(body, [x, x * 0.9, x * 0.8, x * 0.7], NumberFormat::default()).expect(body);
        assert!(
            message.contains(cause) && advice.contains(cure),
            "{x}: {message}; {advice}"
        );
        assert_eq!(warning(body, [x; 4], NumberFormat::FLOAT), None);
    }
}

#[test]
fn a_tie_is_no_error() {
    // In floats the two sides are equal or a last place apart, and in fixed point a unit or so.
    let sides = "%c = $constant dense<0.1>; %d = $constant dense<10.0>; %a = $multiply %x, %c; %b = $multiply %a, %d;";
    let decisions = [
        "%same = $compare EQ, %b, %x : (T, T) -> tensor<4xi1>
        %y = $select %same, %x, %c : tensor<4xi1>, T",
        "%y = $floor %b;",
    ];
    for decision in decisions {
        let body = format!("{sides}{decision}");
        let arguments = secrets(&[&[3.0, 7.0, 11.0, 13.0]]);
        let program = program(FOUR, &["x"], &body, &["y"]);
        let (results, _) = run_in(&program, &arguments, Protocol::Aby3, NumberFormat::default(), false);
        assert_ne!(
            results[0].floats(),
            arguments[0].0.floats(),
            "some tie falls the other way"
        );
        assert_eq!(warning(&body, [3.0, 7.0, 11.0, 13.0], NumberFormat::default()), None);
    }
}

#[test]
fn a_decision_on_numbers_that_were_lost_is_no_tie() {
    let body =
        "%a = $multiply %x, %x; %c = $constant dense<1.0e-9>; %large = $compare GT, %a, %c : (T, T) -> tensor<4xi1>
        %y = $convert %large : (tensor<4xi1>) -> T";
    assert!(warning(body, [1e-4, 2e-4, 3e-4, 4e-4], NumberFormat::default()).is_some());
}

#[test]
fn random_numbers_are_no_error_and_hide_none() {
    let noisy = |rest: &str| {
        format!(
            "%low = $constant dense<0.0> : tensor<f32>
            %high = $constant dense<1.0> : tensor<f32>
            %shape = $constant dense<4> : tensor<1xi64>
            %noise = $rng %low, %high, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> T
            %a = $add %x, %noise; {rest}"
        )
    };
    let program = program(FOUR, &["x"], &noisy("%y = $negate %a;"), &["y"]);
    let arguments = secrets(&[&[0.0; 4]]);
    // The parties draw from a seed of their own.
    let results = [arguments[0].0.clone()];
    let compiled = &compiled(&program, &arguments);
    let tried = Tried {
        written: &program,
        compiled,
        arguments: &arguments,
        format: NumberFormat::default(),
        results: &results,
    };
    assert!(matches!(tried.verdict().unwrap(), Verdict::Agrees));
    assert!(warning(&noisy("%y = $multiply %a, %a;"), [1e6; 4], NumberFormat::default()).is_some());
}

#[test]
fn a_long_loop_is_past_the_limit() {
    let body = "%first = $constant dense<0> : tensor<i32>
        %last:2 = $while(%i = %first, %v = %x) : tensor<i32>, T
        cond {
            %trips = $constant dense<400> : tensor<i32>
            %more = $compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
            $return %more : tensor<i1>
        } do {
            %one = $constant dense<1> : tensor<i32>
            %j = $add %i, %one : tensor<i32>
            %next = $negate %v;
            $return %j, %next : tensor<i32>, T
        }
        %y = $negate %last#1;";
    let program = program("tensor<100000xf32>", &["x"], body, &["y"]);
    assert!(matches!(
        verdict(&program, &secrets(&[&[1.0; 100_000]]), NumberFormat::default()),
        Verdict::TooLarge
    ));
}
