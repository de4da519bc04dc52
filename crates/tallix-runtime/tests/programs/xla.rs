//! Answers that XLA's CPU back end gives, where the specification says otherwise or rounding shows.

use tallix_tensor::{ElementType, Literal};

use crate::harness::{assert_gives, in_the_clear, parse, program, secrets};

/// Holds public and secret inputs alike to these results.
#[track_caller]
fn assert_window_gives(op: &str, attributes: &str, expected: &[f64]) {
    let result = format!("tensor<{}xf32>", expected.len());
    let windows = parse(&format!(
        r#"func.func @main(%x: tensor<3xf32>) -> {result} {{
          %start = $constant dense<10.0> : tensor<f32>
          %z = "$reduce_window"(%x, %start) <{{window_dimensions = array<i64: 2>, {attributes}}}> ({{
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            {op} : tensor<f32>
            $return %c : tensor<f32>
          }}) : (tensor<3xf32>, tensor<f32>) -> {result}
          return %z : {result}
        }}"#
    ));
    let arguments = secrets(&[&[1.0, 2.0, 3.0]]);
    assert_eq!(in_the_clear(&windows, &arguments)[0].floats(), expected);
    assert_gives(&windows, &arguments, &[expected], 1e-5);
}

#[test]
fn a_window_counts_its_start_once_and_its_padding_never() {
    let padded = "padding = dense<[[2, 1]]> : tensor<1x2xi64>";
    assert_window_gives("%c = $add %a, %b", padded, &[10.0, 11.0, 13.0, 15.0, 13.0]);
    assert_window_gives("%c = $multiply %a, %b", padded, &[10.0, 10.0, 20.0, 60.0, 30.0]);
    assert_window_gives(
        "%c = $add %a, %b",
        "base_dilations = array<i64: 2>",
        &[11.0, 12.0, 12.0, 13.0],
    );
    let sum_and_product = "%p = $multiply %a, %b : tensor<f32>\n%s = $add %a, %b : tensor<f32>\n%c = $add %s, %p";
    assert_window_gives(sum_and_product, padded, &[10.0, 21.0, 65.0, 131.0, 43.0]);
}

#[test]
fn a_scatter_drops_the_whole_of_a_window_that_is_partly_outside() {
    let scatter = parse(
        r#"func.func @main(%x: tensor<3xf32>, %at: tensor<2x1xi32>, %u: tensor<2x2xf32>) -> tensor<3xf32> {
          %z = "$scatter"(%x, %at, %u) <{scatter_dimension_numbers = #$scatter<update_window_dims = [1],
              scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
          ^bb0(%a: tensor<f32>, %b: tensor<f32>):
            $return %b : tensor<f32>
          }) : (tensor<3xf32>, tensor<2x1xi32>, tensor<2x2xf32>) -> tensor<3xf32>
          return %z : tensor<3xf32>
        }"#,
    );
    for is_secret in [true, false] {
        let arguments = vec![
            (Literal::splat(ElementType::F32, &[3], 0.0), true),
            (Literal::from_integers(ElementType::I32, &[2, 1], [0, 2]), is_secret),
            (Literal::splat(ElementType::F32, &[2, 2], 1.0), true),
        ];
        assert_gives(&scatter, &arguments, &[&[1.0, 1.0, 0.0]], 0.0);
    }
}

#[test]
fn public_values_round_once_in_fma_and_not_at_all_at_powers_of_two() {
    let body = "%p = $multiply %x, %x; %n = $negate %p; %e = $fma %x, %x, %n; %l = $log2 %y; %t = $exp2 %l;";
    let inputs = [4097.0, 536_870_912.0].map(|value| (Literal::splat(ElementType::F32, &[], value), false));
    let program = program("tensor<f32>", &["x", "y"], body, &["e", "l", "t"]);
    assert_gives(&program, &inputs.into(), &[&[1.0], &[29.0], &[536_870_912.0]], 0.0);
}
