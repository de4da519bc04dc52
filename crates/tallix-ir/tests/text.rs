//! Programs in each language, and the messages for those that are malformed.

use tallix_ir::parse;

const PRETTY: &str = r#"#loc1 = loc("model.py":7:2 to :9)
module @jit_f attributes {mhlo.num_partitions = 1 : i32} {
  func.func public @main(%arg0: tensor<2xf32> loc("params['w']")) -> (tensor<2xf32> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<"0x0000803F00000040"> : tensor<2xf32> loc(#loc1)
    %0 = call @sum(%arg0, %cst) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32> loc(#loc1)
    return %0 : tensor<2xf32>
  }
  func.func private @sum(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
    %0 = stablehlo.add %a, %b : tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}"#;

const GENERIC_MHLO: &str = r#"func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c = "mhlo.constant"() {value = dense<[1.0, 0x40000000]> : tensor<2xf32>} : () -> tensor<2xf32>
  %y = "mhlo.add"(%x, %c) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  "func.return"(%y) : (tensor<2xf32>) -> ()
}"#;

const HLO: &str = "HloModule jit_f, entry_computation_layout={(f32[2]{0})->f32[2]{0}}

ENTRY main.1 {
  x.1 = f32[2]{0} parameter(0)
  constant.1 = f32[2]{0} constant({1, 2})
  ROOT add.1 = f32[2]{0} add(x.1, constant.1)
}";

fn refusal(text: &str) -> String {
    parse(text)
        .expect_err("the program is refused")
        .render(text, "f.mlir", Default::default())
}

#[test]
fn every_language_gives_the_same_program() {
    let digest = |text: &str| parse(text).unwrap().digest();
    let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for text in [GENERIC_MHLO, HLO, &from_windows(PRETTY), &from_windows(HLO)] {
        assert_eq!(digest(text), digest(PRETTY));
    }
    assert_ne!(digest(&HLO.replace("{1, 2}", "{1, 3}")), digest(HLO));
    assert_ne!(
        digest(&HLO.replace("add(x.1, constant.1)", "add(x.1, x.1)")),
        digest(HLO)
    );
}

#[test]
fn names_and_python_lines_survive_inlining() {
    let program = parse(PRETTY).unwrap();
    assert_eq!(program.describe_argument(0), "arg0 (params['w'])");
    assert_eq!(program.main.body[1].site.source.as_deref(), Some("model.py:7"));
}

#[test]
fn a_layer_names_its_ops_and_those_of_the_functions_that_it_calls() {
    let in_layer = r#""jit(f)/vmap(tallix.layer[fc/1\0A])/sum"("model.py":7:2)"#;
    let text = PRETTY
        .replace(r#""model.py":7:2 to :9"#, in_layer)
        .replace("%b : tensor<2xf32>", r#"%b : tensor<2xf32> loc("helper.py":3:1)"#);
    let program = parse(&text).unwrap();
    let sources = Vec::from_iter(program.main.body.iter().map(|op| op.site.source.as_deref()));
    assert_eq!(sources, [Some(r"layer fc/1\0A"); 2]);
}

#[test]
fn errors_show_the_line_the_column_and_the_cause() {
    for (old, new, words) in [
        ("add %a, %b", "add %a, %c", ["f.mlir:9:28", "`c` is not defined"]),
        ("stablehlo.add", "stablehlo.fft", ["f.mlir:9:10", "fft_type"]),
        ("stablehlo.add", "stablehlo.all_reduce", ["`all_reduce`", "collectives"]),
        ("stablehlo.add", "stablehlo.and", ["`and`", "does not take f32"]),
        ("%arg0: tensor<2xf32>", "%arg0: tensor<?xf32>", ["f.mlir:3:", "dynamic"]),
        (
            "%arg0: tensor<2xf32>",
            "%arg0: tensor<2xcomplex<f16>>",
            ["f.mlir:3:", "complex"],
        ),
        (
            "%arg0: tensor<2xf32>",
            "%arg0: tensor<4294967296x4294967296xf32>",
            ["f.mlir:3:", "limit"],
        ),
        (
            "stablehlo.add %a, %b : tensor<2xf32>",
            "call @sum(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>",
            ["f.mlir:9:", "recursive"],
        ),
    ] {
        let message = refusal(&PRETTY.replace(old, new));
        assert!(
            words.iter().all(|word| message.replace('%', "").contains(word)),
            "{message}"
        );
    }
    assert!(refusal(&HLO.replace("{1, 2}", "{...}")).contains("elide"));
}

#[test]
fn inlining_stops_at_its_limit() {
    let level = |n: usize| {
        format!(
            "func.func @f{n}() {{\ncall @f{0}() : () -> ()\ncall @f{0}() : () -> ()\nreturn\n}}\n",
            n + 1
        )
    };
    let text = (0..40).map(level).collect::<String>().replace("@f0", "@main") + "func.func @f40() {\nreturn\n}";
    assert!(refusal(&text).contains("limit of 500000 ops"));
}

#[test]
fn a_program_that_is_cut_or_lacks_a_character_never_panics() {
    for text in [PRETTY, GENERIC_MHLO, HLO] {
        let broken =
            (0..text.len() - 1).flat_map(|at| [text[..at].to_owned(), format!("{}{}", &text[..at], &text[at + 1..])]);
        let refused = broken.filter_map(|text| {
            parse(&text)
                .err()
                .map(|diagnostic| diagnostic.render(&text, "f", Default::default()))
        });
        assert!(refused.count() > text.len());
    }
}

#[test]
fn a_constants_lists_must_have_its_shape() {
    let constant = |elements: &str, shape: &str| {
        let text =
            format!("func.func @main() -> T {{\n%0 = stablehlo.constant dense<{elements}> : T\nreturn %0 : T\n}}");
        text.replace('T', &format!("tensor<{shape}>"))
    };
    for (elements, shape) in [
        ("[[1, 2], [3, 4]]", "2x2xi8"),
        ("7", "2x2xi8"),
        ("", "0x2xi8"),
        ("[[], []]", "2x0xi8"),
    ] {
        parse(&constant(elements, shape)).unwrap();
    }
    let deep = format!("{}1{}", "[".repeat(200_000), "]".repeat(200_000));
    for (elements, shape, words) in [
        ("[[1, 2, 3], [4, 5, 6]]", "3x2xi8", "does not end after 2 items"),
        ("[[1], [2, 3, 4]]", "2x2xi8", "has 1 items, and not 2"),
        ("[1, 2, 3, 4]", "2x2xi8", "less deeply"),
        ("[[1], [2]]", "2xi8", "more deeply"),
        ("[1 2]", "2xi8", "lacks a `,`"),
        ("1, 2", "2xi8", "follows its last element"),
        ("0x100", "i8", "not a value of type i8"),
        (&deep, "1xi8", "nests more than"),
    ] {
        let message = refusal(&constant(elements, shape));
        assert!(message.contains(words), "{message}");
    }
    assert!(refusal(&HLO.replace("{1, 2}", "{{1}, {2}}")).contains("more deeply"));
}

/// The ops of the StableHLO specification that no program can use.
#[test]
fn what_is_left_out_of_the_specification_is_refused_with_a_reason() {
    let left_out = "after_all all_gather all_reduce all_to_all async_done async_start collective_broadcast \
        collective_permute collective_reduce dynamic_broadcast_in_dim dynamic_conv dynamic_gather dynamic_iota \
        dynamic_pad dynamic_reshape infeed outfeed partition_id recv reduce_scatter replica_id send \
        uniform_dequantize uniform_quantize";
    for op in left_out.split_whitespace() {
        let message = refusal(&PRETTY.replace("stablehlo.add", &format!("stablehlo.{op}")));
        assert!(
            message.contains(op) && !message.contains("this op is not supported"),
            "{message}"
        );
    }
}
