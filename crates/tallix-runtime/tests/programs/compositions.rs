//! Ops that the IR spells as several. The evaluator runs the same spelling, so each also has an answer worked by hand.

use tallix_ir::Domain;
use tallix_mpc::Protocol;
use tallix_tensor::{ElementType, Literal, NumberFormat};

use crate::catalogue::{Row, row};
use crate::draw::Draw;
use crate::harness::{assert_gives, parse, program, run_in};

struct Worked {
    name: &'static str,
    /// Shapes of f32 inputs, named %0, %1 and so on, with their values.
    inputs: &'static [(&'static str, &'static [f64])],
    /// The op, without its types.
    op: &'static str,
    results: &'static [(&'static str, &'static [f64])],
}

const MATRIX: (&str, &[f64]) = ("2x2xf32", &[4.0, 2.0, 2.0, 5.0]);
const PAIR: (&str, &[f64]) = ("2xf32", &[1.0, 4.0]);
const COLUMNS: (&str, &[f64]) = ("2x2xf32", &[1.0, 2.0, 3.0, 6.0]);

const WORKED: &[Worked] = &[
    Worked {
        name: "square",
        inputs: &[PAIR],
        op: r#""chlo.square"(%0)"#,
        results: &[("2xf32", &[1.0, 16.0])],
    },
    Worked {
        name: "mulhi",
        inputs: &[
            ("3xi32", &[-2147483648.0, 2147483647.0, -3.0]),
            ("3xi32", &[-2147483648.0, -2147483647.0, 5.0]),
        ],
        op: "chlo.mulhi %0, %1",
        results: &[("3xi32", &[1073741824.0, -1073741824.0, -1.0])],
    },
    Worked {
        name: "scan",
        inputs: &[COLUMNS, PAIR],
        op: "chlo.scan(%0) inits (%1) dimension=1 attributes {is_associative = true, is_reverse = true} {
             ^bb0(%x: tensor<2xf32>, %carry: tensor<2xf32>):
               %sum = $add %x, %carry : tensor<2xf32>
               $return %sum, %sum : tensor<2xf32>, tensor<2xf32>
             }",
        results: &[("2x2xf32", &[4.0, 3.0, 13.0, 10.0]), ("2xf32", &[4.0, 13.0])],
    },
    Worked {
        name: "clamp",
        inputs: &[("f32", &[2.0]), PAIR, ("f32", &[3.5])],
        op: "$clamp %0, %1, %2",
        results: &[("2xf32", &[2.0, 3.5])],
    },
    Worked {
        name: "convolution",
        inputs: &[
            ("1x4x2xf32", &[1.0, 5.0, 2.0, 6.0, 3.0, 7.0, 4.0, 8.0]),
            ("2x1x2xf32", &[1.0, 2.0, 10.0, -1.0]),
        ],
        op: "$convolution(%0, %1) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [1], pad = [[1, -1]], rhs_dilate = [2]} \
             {batch_group_count = 1 : i64, feature_group_count = 2 : i64}",
        results: &[("1x2x2xf32", &[20.0, -6.0, 31.0, 3.0])],
    },
    Worked {
        name: "einsum, unary_einsum",
        inputs: &[COLUMNS, PAIR],
        op: r#""$einsum"(%0, %1) {einsum_config = "ij,i->j"}"#,
        results: &[("2xf32", &[13.0, 26.0])],
    },
    Worked {
        name: "cholesky",
        inputs: &[MATRIX],
        op: r#""$cholesky"(%0) {lower = true}"#,
        results: &[("2x2xf32", &[2.0, 0.0, 1.0, 2.0])],
    },
    Worked {
        name: "triangular_solve",
        inputs: &[MATRIX, ("2x1xf32", &[8.0, 19.0])],
        op: r#""$triangular_solve"(%0, %1) {left_side = true, lower = true, transpose_a = #stablehlo<transpose NO_TRANSPOSE>, unit_diagonal = false}"#,
        results: &[("2x1xf32", &[2.0, 3.0])],
    },
    Worked {
        name: "LU custom calls",
        inputs: &[("2x2xf32", &[1.0, 3.0, 4.0, 2.0])],
        op: "$custom_call @LuDecomposition(%0)",
        results: &[
            ("2x2xf32", &[4.0, 2.0, 0.25, 2.5]),
            ("2xi32", &[1.0, 1.0]),
            ("2xi32", &[1.0, 0.0]),
        ],
    },
    Worked {
        name: "top_k, ApproxTopK",
        inputs: &[("4xf32", &[1.0, 7.0, -2.0, 7.0])],
        op: r#""chlo.top_k"(%0) {k = 3 : i64}"#,
        results: &[("3xf32", &[7.0, 7.0, 1.0]), ("3xi32", &[1.0, 3.0, 0.0])],
    },
    Worked {
        name: "torch_index_select",
        inputs: &[COLUMNS, ("1xi32", &[1.0])],
        op: r#""$torch_index_select"(%0, %1) {dim = 1 : i64, batch_dims = 0 : i64}"#,
        results: &[("2x1xf32", &[2.0, 6.0])],
    },
    Worked {
        name: "batch_norm_inference",
        inputs: &[COLUMNS, PAIR, PAIR, PAIR, PAIR],
        op: r#""$batch_norm_inference"(%0, %1, %2, %3, %4) {epsilon = 0.0 : f32, feature_index = 1 : i64}"#,
        results: &[("2x2xf32", &[1.0, 0.0, 3.0, 8.0])],
    },
    Worked {
        name: "batch_norm_training",
        inputs: &[COLUMNS, PAIR, PAIR],
        op: r#""$batch_norm_training"(%0, %1, %2) {epsilon = 0.0 : f32, feature_index = 1 : i64}"#,
        results: &[("2x2xf32", &[0.0, 0.0, 2.0, 8.0]), ("2xf32", &[2.0, 4.0]), PAIR],
    },
    Worked {
        name: "batch_norm_grad",
        inputs: &[COLUMNS, PAIR, ("2xf32", &[2.0, 4.0]), PAIR, MATRIX],
        op: r#""$batch_norm_grad"(%0, %1, %2, %3, %4) {epsilon = 0.0 : f32, feature_index = 1 : i64}"#,
        results: &[("2x2xf32", &[0.0; 4]), ("2xf32", &[-2.0, 3.0]), ("2xf32", &[6.0, 7.0])],
    },
];

impl Worked {
    fn sample(&self) -> crate::draw::Sample {
        let join = |tensors: &[(&str, &[f64])], item: fn(usize, &str) -> String| {
            tensors
                .iter()
                .enumerate()
                .map(|(i, (shape, _))| item(i, shape))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let [inputs, results] =
            [self.inputs, self.results].map(|tensors| join(tensors, |_, shape| format!("tensor<{shape}>")));
        let parameters = join(self.inputs, |i, shape| format!("%{i}: tensor<{shape}>"));
        let values = join(self.results, |i, _| format!("%r{i}"));
        let program = parse(&format!(
            "func.func @main({parameters}) -> ({results}) {{\n{values} = {} : ({inputs}) -> ({results})\nreturn {values} : {results}\n}}",
            self.op
        ));
        let inputs = program
            .argument_types()
            .iter()
            .zip(self.inputs)
            .map(|(declared, (_, values))| {
                Literal::from_floats(declared.element, &declared.shape, values.iter().copied())
            })
            .collect();
        (program, inputs)
    }
}

/// How the names of the ops that also take integers start.
const GENERIC: [&str; 7] = ["square", "scan", "clamp", "conv", "einsum", "top_k", "torch"];

pub fn rows() -> impl Iterator<Item = Row> {
    let domain = |name: &str| match name {
        "mulhi" => Domain::Integers,
        _ if GENERIC.iter().any(|start| name.starts_with(start)) => Domain::Numbers,
        _ => Domain::Floats,
    };
    WORKED
        .iter()
        .map(move |worked| row(worked.name, domain(worked.name), |_| worked.sample()))
}

#[test]
fn compositions_give_their_worked_answers() {
    for worked in WORKED {
        println!("{}", worked.name);
        let (program, inputs) = worked.sample();
        assert_gives(
            &program,
            &inputs.into_iter().map(|input| (input, true)).collect(),
            &worked.results.iter().map(|(_, values)| *values).collect::<Vec<_>>(),
            2e-4,
        );
    }
}

#[test]
fn the_high_half_of_a_product_is_exact_for_every_type() {
    for element in ["i8", "ui8", "ui32", "i64", "ui64"].map(|name| ElementType::from_name(name).unwrap()) {
        let program = program(
            &format!("tensor<200x{element}>"),
            &["x", "y"],
            "%z = chlo.mulhi %x, %y;",
            &["z"],
        );
        let mut draw = Draw::new(1, false);
        let arguments = vec![(draw.data(element, &[200]), true), (draw.data(element, &[200]), true)];
        let high = |(x, y): (i128, i128)| x.wrapping_mul(y) >> element.bits();
        let factors = arguments[0].0.integers().into_iter().zip(arguments[1].0.integers());
        let expected = Literal::from_integers(element, &[200], factors.map(high));
        let (results, _) = run_in(&program, &arguments, Protocol::Aby3, NumberFormat::default(), false);
        assert_eq!(results[0].integers(), expected.integers(), "{element}");
    }
}
