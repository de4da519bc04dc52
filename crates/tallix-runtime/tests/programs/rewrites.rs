//! Each rewrite fires, keeps the results, and leaves a near miss alone.

use tallix_ir::Program;
use tallix_mpc::Protocol;
use tallix_tensor::NumberFormat;

use crate::draw::Draw;
use crate::harness::{assert_close, compiled, in_the_clear, parse, program, run_in};

/// How often `sign` occurs in the compiled program, which must still give the results of the written one.
fn occurrences(program: &Program, sign: &str) -> usize {
    let mut draw = Draw::new(3, false);
    let arguments = program
        .argument_types()
        .iter()
        .map(|declared| (draw.data(declared.element, &declared.shape), true))
        .collect();
    for protocol in [Protocol::Aby3, Protocol::Semi2k(3)] {
        for (got, expected) in run_in(program, &arguments, protocol, NumberFormat::default(), false)
            .0
            .iter()
            .zip(in_the_clear(program, &arguments))
        {
            assert_close(got, &expected, 1e-3, program);
        }
    }
    compiled(program, &arguments).to_string().matches(sign).count()
}

/// The counts of `sign` for a function of %x and %y that gives %z, and for the same with one piece changed.
fn with_and_without(body: &str, (piece, near_miss): (&str, &str), sign: &str) -> [usize; 2] {
    assert!(body.contains(piece));
    [body, &body.replace(piece, near_miss)]
        .map(|body| occurrences(&program("tensor<4x4xf32>", &["x", "y"], body, &["z"]), sign))
}

const SIGMOID: &str =
    "%one = $constant dense<1.0>; %n = $negate %x; %e = $exponential %n; %d = $add %one, %e; %s = $divide %one, %d;";

#[test]
fn sigmoid_and_silu_are_single_functions() {
    assert_eq!(
        with_and_without(
            &format!("{SIGMOID} %z = $add %s, %y;"),
            ("dense<1.0>", "dense<2.0>"),
            "logistic"
        ),
        [1, 0]
    );
    assert_eq!(
        with_and_without(
            &format!("{SIGMOID} %z = $multiply %s, %x;"),
            ("%s, %x", "%s, %y"),
            "silu"
        ),
        [1, 0]
    );
}

#[test]
fn fused_sums_keep_their_results_whatever_is_public() {
    let body = "%c = $constant dense<0.75>; %a = $subtract %x, %y; %b = $negate %a; %d = $subtract %w, %b; %e = $add %d, %c; %z = $maximum %x, %e;";
    let program = program("tensor<9000xf32>", &["x", "y", "w"], body, &["z"]);
    let mut draw = Draw::new(4, false);
    for (secret, is_guarded) in [
        ([true; 3], false),
        ([true; 3], true),
        ([false, false, true], false),
        ([false, true, false], false),
    ] {
        let arguments = secret
            .map(|is_secret| (draw.data(tallix_tensor::ElementType::F32, &[9000]), is_secret))
            .into();
        let (got, _) = run_in(
            &program,
            &arguments,
            Protocol::Aby3,
            NumberFormat::default(),
            is_guarded,
        );
        assert_close(&got[0], &in_the_clear(&program, &arguments)[0], 1e-4, &program);
    }
}

#[test]
fn softplus_is_a_single_function() {
    let body = "%zero = $constant dense<0.0>; %r = $maximum %x, %zero; %a = $abs %x; %n = $negate %a; %e = $exponential %n; %l = $log_plus_one %e; %z = $add %r, %l;";
    assert_eq!(with_and_without(body, ("$abs %x", "$abs %y"), "maximum"), [0, 1]);
}

#[test]
fn both_gelus_are_single_functions() {
    let tanh = "%c = $constant dense<0.044715>; %k = $constant dense<0.797884583>; %one = $constant dense<1.0>; %half = $constant dense<0.5>;
        %x2 = $multiply %x, %x; %x3 = $multiply %x2, %x; %a = $multiply %c, %x3; %b = $add %x, %a; %i = $multiply %k, %b; %t = $tanh %i;
        %g = $add %one, %t; %h = $multiply %half, %g; %z = $multiply %x, %h;";
    assert_eq!(with_and_without(tanh, ("0.044715", "0.045"), "gelu_tanh"), [1, 0]);
    let scaled = format!(
        "%big = $constant dense<8.0>; %u = $multiply %x, %big; {}",
        tanh.replace("%x,", "%u,").replace("%x;", "%u;")
    );
    assert_eq!(
        with_and_without(&scaled, ("%z = $multiply %u", "%z = $multiply %y"), "gelu_tanh"),
        [1, 0]
    );
    let erf = r#"%k = $constant dense<-0.707106769>; %half = $constant dense<0.5>; %i = $multiply %x, %k; %e = "chlo.erfc"(%i) : (T) -> T
        %h = $multiply %half, %x; %z = $multiply %h, %e;"#;
    assert_eq!(with_and_without(erf, ("-0.707", "0.707"), "gelu_erf"), [1, 0]);
}

#[test]
fn idioms_match_through_fma() {
    let body = "%c = $constant dense<0.044715>; %k = $constant dense<0.797884583>; %one = $constant dense<1.0>; %half = $constant dense<0.5>;
        %x2 = $multiply %x, %x; %x3 = $multiply %x2, %x; %b = $fma %c, %x3, %x; %i = $multiply %k, %b; %t = $tanh %i;
        %g = $add %one, %t; %h = $multiply %half, %g; %z = $multiply %x, %h;";
    assert_eq!(with_and_without(body, ("%x3, %x;", "%x3, %y;"), "gelu_tanh"), [1, 0]);
    let sum = "%a = $multiply %x, %x; %z = $fma %x, %y, %a;";
    assert_eq!(with_and_without(sum, ("%y, %a", "%a, %y"), "SumOfProducts"), [1, 0]);
}

/// Abramowitz and Stegun's formula 7.1.26, which no version of JAX emits.
const SPELT_ERFC: &str = "%zero = $constant dense<0.0>; %one = $constant dense<1.0>; %two = $constant dense<2.0>;
    %p = $constant dense<0.3275911>; %c1 = $constant dense<0.254829592>; %c2 = $constant dense<-0.284496736>;
    %c3 = $constant dense<1.421413741>; %c4 = $constant dense<-1.453152027>; %c5 = $constant dense<1.061405429>;
    %a = $abs %x; %d = $fma %p, %a, %one; %t = $divide %one, %d; %h4 = $fma %c5, %t, %c4; %h3 = $fma %h4, %t, %c3;
    %h2 = $fma %h3, %t, %c2; %h1 = $fma %h2, %t, %c1; %h = $multiply %h1, %t; %s = $multiply %a, %a; %n = $negate %s;
    %e = $exponential %n; %r = $multiply %h, %e; %l = $subtract %two, %r;
    %is_left = $compare LT, %x, %zero : (T, T) -> tensor<4x4xi1>
    %z = $select %is_left, %l, %r : tensor<4x4xi1>, T";

#[test]
fn a_spelt_out_function_is_known_by_its_values() {
    for near_miss in [
        ("0.254829592", "0.2549"),
        ("$abs %x", "$abs %y"),
        (
            "%a = $abs %x;",
            "%top = $constant dense<2.5>; %b = $abs %x; %a = $minimum %b, %top;",
        ),
        (
            "%is_left = $compare LT, %x, %zero",
            "%low = $constant dense<-0.001>; %is_left = $compare LT, %x, %low",
        ),
    ] {
        assert_eq!(with_and_without(SPELT_ERFC, near_miss, "erfc"), [1, 0], "{near_miss:?}");
    }
}

#[test]
fn softmax_knows_that_its_exponents_are_not_positive() {
    let body = "%low = $constant dense<0xFF800000> : tensor<f32>
        %m = $reduce(%x init: %low) applies $maximum across dimensions = [1] : (T, tensor<f32>) -> tensor<4xf32>
        %b = $broadcast_in_dim %m, dims = [0] : (tensor<4xf32>) -> T
        %d = $subtract %x, %b; %z = $exponential %d;";
    assert_eq!(
        with_and_without(body, ("dims = [0]", "dims = [1]"), "non_positive"),
        [1, 0]
    );
}

#[test]
fn sums_of_products_are_truncated_once() {
    assert_eq!(
        with_and_without(
            "%a = $multiply %x, %y; %b = $multiply %x, %x; %z = $subtract %a, %b;",
            ("$multiply %x, %x", "$add %a, %x"),
            "SumOfProducts"
        ),
        [1, 0]
    );
    let reduced = "%zero = $constant dense<0.0> : tensor<f32>\n%p = $multiply %x, %y;
        %s = $reduce(%p init: %zero) applies $add across dimensions = [1] : (T, tensor<f32>) -> tensor<4xf32>
        %z = $broadcast_in_dim %s, dims = [0] : (tensor<4xf32>) -> T";
    assert_eq!(
        with_and_without(reduced, ("applies $add", "applies $maximum"), "Dot("),
        [1, 0]
    );
}

#[test]
fn products_with_integers_and_bits_are_not_truncated() {
    let whole = "%i = $convert %y : (T) -> tensor<4x4xi8>\n%f = $convert %i : (tensor<4x4xi8>) -> T\n%z = $dot_general %x, %f, contracting_dims = [1] x [0] : (T, T) -> T";
    assert_eq!(with_and_without(whole, ("xi8", "xf64"), "WholeFactor"), [1, 0]);
    let bit = "%b = $compare LT, %x, %y : (T, T) -> tensor<4x4xi1>\n%f = $convert %b : (tensor<4x4xi1>) -> T\n%z = $multiply %f, %x;";
    assert_eq!(with_and_without(bit, ("$multiply", "$add"), "Select"), [1, 0]);
}

#[test]
fn a_maximum_shares_the_comparison_of_its_operands() {
    let body = "%m = $maximum %x, %y; %b = $compare GT, %y, %x : (T, T) -> tensor<4x4xi1>\n%z = $select %b, %m, %y : tensor<4x4xi1>, T";
    assert_eq!(with_and_without(body, ("GT", "EQ"), "maximum"), [0, 1]);
    assert_eq!(with_and_without(body, ("$maximum", "$minimum"), "Compare"), [1, 1]);
}

#[test]
fn common_subexpressions_run_once() {
    assert_eq!(
        with_and_without(
            "%a = $tanh %x; %b = $tanh %x; %z = $add %a, %b;",
            ("%b = $tanh %x", "%b = $tanh %y"),
            "tanh"
        ),
        [1, 2]
    );
}

fn windows(op: &str, start: &str, attributes: &str) -> String {
    format!(
        r#"%zero = $constant dense<0.0>; %r = $maximum %x, %zero; %start = $constant dense<{start}> : tensor<f32>
        %z = "$reduce_window"(%r, %start) <{{{attributes}}}> ({{
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = ${op} %a, %b : tensor<f32>
          $return %c : tensor<f32>
        }}) : (T, tensor<f32>) -> T"#
    )
}

#[test]
fn a_cumulative_window_is_a_scan() {
    let body = windows(
        "add",
        "0.0",
        "padding = dense<[[0, 0], [3, 0]]> : tensor<2x2xi64>, window_dimensions = array<i64: 1, 4>",
    );
    assert_eq!(with_and_without(&body, ("[3, 0]", "[2, 1]"), "Scan"), [1, 0]);
}

#[test]
fn relu_moves_after_max_pooling() {
    let body = windows(
        "maximum",
        "0xFF800000",
        "padding = dense<[[0, 0], [1, 0]]> : tensor<2x2xi64>, window_dimensions = array<i64: 1, 2>",
    );
    assert_eq!(with_and_without(&body, ("[1, 0]]", "[2, -1]]"), " %0, %"), [1, 1]);
    let pools_the_argument = |body: &str| {
        let program = compiled(
            &program("tensor<4x4xf32>", &["x"], body, &["z"]),
            &crate::harness::secrets(&[&[]]),
        );
        program
            .main
            .body
            .iter()
            .any(|step| !step.regions.is_empty() && step.operands[0] == program.main.parameters[0])
    };
    assert!(pools_the_argument(&body) && !pools_the_argument(&body.replace("[1, 0]]", "[2, -1]]")));
}

#[test]
fn jaxs_sort_comparator_is_one_comparison() {
    let canonical = |x: &str| {
        format!(
            "%{x}_is_zero = $compare EQ, %{x}, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
            %{x}_unsigned = $select %{x}_is_zero, %zero, %{x} : tensor<i1>, tensor<f32>
            %{x}_is_nan = $compare NE, %{x}, %{x} : (tensor<f32>, tensor<f32>) -> tensor<i1>
            %{x}_key = $select %{x}_is_nan, %nan, %{x}_unsigned : tensor<i1>, tensor<f32>"
        )
    };
    let [a, b] = ["a", "b"].map(canonical);
    let body = format!(
        r#"%z = "$sort"(%x) <{{dimension = 1 : i64, is_stable = true}}> ({{
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %zero = $constant dense<0.0> : tensor<f32>
          %nan = $constant dense<0x7FC00000> : tensor<f32>
          {a}
          {b}
          %less = $compare LT, %a_key, %b_key, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
          $return %less : tensor<i1>
        }}) : (T) -> T"#
    );
    assert_eq!(
        with_and_without(
            &body.replace(" TOTALORDER", "TOTALORDER"),
            ("compare LT", "compare LE"),
            "keys: Some"
        ),
        [1, 0]
    );
}

#[test]
fn argmax_takes_one_comparison_for_each_node() {
    let text = "func.func @main(%x: tensor<9xf32>) -> tensor<i32> {
        %iota = $iota dim = 0 : tensor<9xi32>
        %low = $constant dense<0xFF800000> : tensor<f32>
        %first = $constant dense<0> : tensor<i32>
        %r:2 = $reduce(%x init: %low), (%iota init: %first) across dimensions = [0] : (tensor<9xf32>, tensor<9xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
         reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>) {
          %above = $compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
          %tie = $compare EQ, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
          %before = $compare LT, %i, %j : (tensor<i32>, tensor<i32>) -> tensor<i1>
          %wins_tie = $and %tie, %before : tensor<i1>
          %wins = $or %above, %wins_tie : tensor<i1>
          %value = $select %above, %a, %b : tensor<i1>, tensor<f32>
          %index = $select %wins, %i, %j : tensor<i1>, tensor<i32>
          $return %value, %index : tensor<f32>, tensor<i32>
        }
        return %r#1 : tensor<i32>
    }";
    assert_eq!(
        [text, &text.replace("compare LT", "compare GT")].map(|text| occurrences(&parse(text), "Compare")),
        [1, 3]
    );
}

#[test]
fn a_loop_of_one_trip_gives_way_to_its_body() {
    let body = "%zero = $constant dense<0> : tensor<i32>
        %r:2 = $while(%i = %zero, %a = %x) : tensor<i32>, T
        cond {
            %limit = $constant dense<1> : tensor<i32>
            %goes_on = $compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
            $return %goes_on : tensor<i1>
        } do {
            %one = $constant dense<1> : tensor<i32>
            %next = $add %i, %one : tensor<i32>
            %b = $add %a, %y;
            $return %next, %b : tensor<i32>, T
        }
        %z = $negate %r#1;";
    for near_miss in [
        ("%limit = $constant dense<1>", "%limit = $constant dense<2>"),
        ("dense<0>", "dense<1>"),
    ] {
        assert_eq!(with_and_without(body, near_miss, "While"), [0, 1], "{near_miss:?}");
    }
}
