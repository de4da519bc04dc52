//! What is secret, and what is refused for it.

use tallix_compiler::{Rules, Visibility, compile};
use tallix_ir::Program;

fn program(body: &str) -> Program {
    returning(body, "%i")
}

fn returning(body: &str, result: &str) -> Program {
    let text = format!(
        "func.func @main(%x: tensor<4xi32>, %i: tensor<i32> loc(\"index\")) -> tensor<i32> {{\n{body}\nreturn {result} : tensor<i32>\n}}"
    );
    tallix_ir::parse(&text.replace('$', "stablehlo.")).unwrap()
}

fn counting_loop(step: &str) -> String {
    format!(
        "%zero = $constant dense<0> : tensor<i32>
        %r:2 = $while(%count = %zero, %sum = %zero) : tensor<i32>, tensor<i32>
         cond {{
          %more = $compare LT, %count, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
          $return %more : tensor<i1>
        }} do {{
          %next = $add %count, {step} : tensor<i32>
          %total = $add %sum, %i : tensor<i32>
          $return %next, %total : tensor<i32>, tensor<i32>
        }}"
    )
}

#[test]
fn strict_rules_name_the_op_the_operand_the_argument_and_the_way_out() {
    for (body, op) in [
        (
            "%n = $negate %i : tensor<i32>\n%0 = $shift_left %i, %n : tensor<i32>",
            "`shift_left`: its shift amount",
        ),
        (
            "%0 = $dynamic_slice %x, %i, sizes = [1] : (tensor<4xi32>, tensor<i32>) -> tensor<1xi32>",
            "`dynamic_slice`: its start index",
        ),
        (
            "%0 = $dynamic_update_slice %x, %x, %i : (tensor<4xi32>, tensor<4xi32>, tensor<i32>) -> tensor<4xi32>",
            "`dynamic_update_slice`",
        ),
        (
            "%0 = \"$case\"(%i) ({\n$return %x : tensor<4xi32>\n}) : (tensor<i32>) -> tensor<4xi32>",
            "`case`: its condition",
        ),
        (
            "%0 = $bitcast_convert %i : (tensor<i32>) -> tensor<4xi8>",
            "`bitcast_convert`",
        ),
    ] {
        let refusal = compile(&program(body), &[true, true], Rules::Strict)
            .unwrap_err()
            .to_string();
        assert!(
            [op, "arg1 (index)", "--rules extended", "--public arg1"]
                .iter()
                .all(|word| refusal.contains(word)),
            "{refusal}"
        );
        assert!(
            compile(&program(body), &[true, false], Rules::Strict).is_ok()
                && compile(&program(body), &[true, true], Rules::Extended).is_ok()
        );
    }
}

#[test]
fn each_carried_value_has_its_own_visibility() {
    let program = program(&counting_loop("%count"));
    let visibility = Visibility::infer(&program, &[false, true]);
    assert_eq!(
        program.main.body[1]
            .results
            .iter()
            .map(|&result| visibility.is_secret(result))
            .collect::<Vec<_>>(),
        [false, true]
    );
    assert!(compile(&program, &[true, true], Rules::Strict).is_ok());
}

#[test]
fn a_loop_whose_condition_turns_secret_after_two_trips_is_always_refused() {
    let refusal = compile(
        &returning(&counting_loop("%sum"), "%r#1"),
        &[false, true],
        Rules::Extended,
    )
    .unwrap_err()
    .to_string();
    assert!(
        refusal.contains("`while`") && refusal.contains("public bound") && refusal.contains("--allow-reveal"),
        "{refusal}"
    );
}
