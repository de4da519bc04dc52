//! NaN and infinities follow the reference, and what they hide stays hidden.

use tallix_ir::{Binary, Direction, DotAxes, Op, Program, Unary};
use tallix_mpc::Protocol;
use tallix_mpc::local::Simulation;
use tallix_runtime::simulate::{receive_all, share_all};
use tallix_runtime::{Machine, Options, Released};
use tallix_tensor::{ElementType, Literal, NumberFormat, Z64};

use crate::catalogue::rows;
use crate::differential::draw_case;
use crate::draw::{Draw, inlined, sample};
use crate::harness::{Arguments, assert_close, compiled, in_the_clear, program, run_in, secrets};

const FOUR: &str = "tensor<4xf32>";

/// `%nan`, `%up` and `%down` are NaN, +∞ and −∞ where the count is under 5, and 0 elsewhere.
const MASKS: &str = "%five = $constant dense<5.0>; %zero = $constant dense<0.0>;
    %all_nan = $constant dense<0x7FC00000>; %all_up = $constant dense<0x7F800000>; %all_down = $constant dense<0xFF800000>;
    %few = $compare LT, %counts, %five : (T, T) -> tensor<4xi1>
    %nan = $select %few, %all_nan, %zero : tensor<4xi1>, T
    %up = $select %few, %all_up, %zero : tensor<4xi1>, T
    %down = $select %few, %all_down, %zero : tensor<4xi1>, T
";

/// Each gives `%y` from `%x`, of which it withholds the elements with a small count.
const WITHHOLDING: [(&str, &str); 14] = [
    ("a selected NaN", "%y = $select %few, %all_nan, %x : tensor<4xi1>, T"),
    ("an added NaN", "%y = $add %x, %nan;"),
    (
        "a running sum",
        r#"%a = $add %x, %nan; %start = $constant dense<0.0> : tensor<f32>
        %y = "$reduce_window"(%a, %start) ({
        ^bb0(%p: tensor<f32>, %q: tensor<f32>):
            %s = $add %p, %q : tensor<f32>
            $return %s : tensor<f32>
        }) {window_dimensions = array<i64: 4>, padding = dense<[[3, 0]]> : tensor<1x2xi64>} : (T, tensor<f32>) -> T"#,
    ),
    ("an added infinity", "%y = $add %x, %down;"),
    ("a scaled infinity", "%a = $add %x, %down; %y = $multiply %a, %counts;"),
    ("a shrunk infinity", "%a = $add %x, %up; %y = $divide %a, %counts;"),
    (
        "an infinity shrunk in public",
        "%a = $add %x, %up; %c = $constant dense<1.0e6>; %y = $divide %a, %c;",
    ),
    ("an infinity less itself", "%a = $add %x, %up; %y = $subtract %a, %up;"),
    (
        "an infinity in a product",
        "%a = $add %x, %down; %m = $reshape %a : (T) -> tensor<2x2xf32>
        %n = $reshape %counts : (T) -> tensor<2x2xf32>
        %p = $dot_general %m, %n, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
        %y = $reshape %p : (tensor<2x2xf32>) -> T",
    ),
    (
        "an infinity in a loop",
        "%a = $add %x, %up; %first = $constant dense<0> : tensor<i32>
        %last:2 = $while(%i = %first, %v = %a) : tensor<i32>, T
        cond {
            %trips = $constant dense<9> : tensor<i32>
            %more = $compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
            $return %more : tensor<i1>
        } do {
            %one = $constant dense<1> : tensor<i32>
            %j = $add %i, %one : tensor<i32>
            %two = $constant dense<2.0>; %w = $multiply %v, %two; %next = $subtract %w, %x;
            $return %j, %next : tensor<i32>, T
        }
        %y = $negate %last#1;",
    ),
    (
        "a test of NaN",
        "%a = $add %x, %nan; %limit = $constant dense<70.0>; %large = $compare GT, %a, %limit : (T, T) -> tensor<4xi1>
        %is_nan = $compare NE, %a, %a : (T, T) -> tensor<4xi1>
        %b = $select %is_nan, %zero, %a : tensor<4xi1>, T
        %y = $select %large, %five, %b : tensor<4xi1>, T",
    ),
    (
        "the order of two infinities",
        "%a = $add %x, %down; %b = $reverse %a, dims = [0] : T
        %c = $slice %a [1:4:2] : (T) -> tensor<2xf32>
        %d = $slice %b [0:4:2] : (T) -> tensor<2xf32>
        %less = $compare LT, %c, %d : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
        %e = $convert %less : (tensor<2xi1>) -> tensor<2xf32>
        %y = $concatenate %e, %e, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> T",
    ),
    (
        "a sort of infinities",
        r#"%a = $add %x, %down;
        %sorted:2 = "$sort"(%a, %counts) ({
        ^bb0(%p: tensor<f32>, %q: tensor<f32>, %r: tensor<f32>, %s: tensor<f32>):
            %less = $compare LT, %p, %q : (tensor<f32>, tensor<f32>) -> tensor<i1>
            $return %less : tensor<i1>
        }) {dimension = 0 : i64, is_stable = true} : (T, T) -> (T, T)
        %y = $negate %sorted#1;"#,
    ),
    (
        "the bits of an infinity",
        "%a = $add %x, %down; %bits = $bitcast_convert %a : (T) -> tensor<4xi32>
        %low = $constant dense<65535> : tensor<4xi32>
        %kept = $and %bits, %low : tensor<4xi32>
        %y = $convert %kept : (tensor<4xi32>) -> T",
    ),
];

/// Each evaluator's message to the recipient, as it is sent.
fn output_shares(program: &Program, arguments: &Arguments, protocol: Protocol, format: NumberFormat) -> Vec<Vec<u8>> {
    let program = compiled(program, arguments);
    let mut simulation = Simulation::new(protocol, 7);
    let shared = share_all::<Z64>(&mut simulation, arguments, format);
    simulation.run(|party| {
        let machine = Machine::<Z64>::new(party, Options::new(format), &());
        let results = machine.run(&program, receive_all(&machine, party, &shared)).unwrap();
        match machine.release(&results[0], 0..results[0].count()) {
            Released::Shares { bytes, .. } => bytes,
            Released::Public(_) => panic!("the result is secret"),
        }
    })
}

/// With the same randomness, the shares are the very same bytes whatever was withheld.
#[test]
fn a_recipients_shares_are_independent_of_what_is_withheld() {
    let counts = [40.0, 2.0, 17.0, 1.0];
    let table = |[second, fourth]: [f64; 2]| secrets(&[&[71.5, second, 80.75, fourth], &counts]);
    for (name, body) in WITHHOLDING {
        let program = program(FOUR, &["x", "counts"], &format!("{MASKS}{body}"), &["y"]);
        for format in [NumberFormat::default(), NumberFormat::FLOAT] {
            for protocol in [Protocol::Aby3, Protocol::Semi2k(3)] {
                let context = format!("{name} under {protocol}, with {format}");
                let arguments = table([64.25, 59.5]);
                let (results, _) = run_in(&program, &arguments, protocol, format, false);
                assert_close(&results[0], &in_the_clear(&program, &arguments)[0], 1e-4, &context);

                let shares = |withheld| output_shares(&program, &table(withheld), protocol, format);
                assert!(shares([64.25, 59.5]) == shares([-3.0, 9000.125]), "{context}");
            }
        }
    }
}

/// The test above can tell: a huge number that is not infinite hides nothing.
#[test]
fn the_shares_do_depend_on_what_is_not_withheld() {
    let body = "%c = $constant dense<-1.0e9>; %mask = $select %few, %c, %zero : tensor<4xi1>, T
        %y = $add %x, %mask;";
    let program = program(FOUR, &["x", "counts"], &format!("{MASKS}{body}"), &["y"]);
    let shares = |x| {
        output_shares(
            &program,
            &secrets(&[&[x; 4], &[1.0; 4]]),
            Protocol::Aby3,
            NumberFormat::default(),
        )
    };
    assert!(shares(1.0) != shares(2.0));
}

const SPECIAL: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

/// `op` of secrets that take each of these values, the special ones by way of an added constant.
fn on_special_values(op: &Op, columns: &[Vec<f64>]) -> (Program, Arguments) {
    let literal = |values: Vec<f64>| Literal::from_floats(ElementType::F32, &[values.len()], values);
    let finite = |column: &Vec<f64>| literal(column.iter().map(|&x| if x.is_finite() { x } else { 7.0 }).collect());
    let (program, inputs) = sample(columns.iter().map(finite).collect(), |builder, inputs| {
        let mut operands = Vec::new();
        for (&x, column) in inputs.iter().zip(columns) {
            // Chosen by a secret, so that the stand-ins drift.
            let always = builder
                .full(x, 100.0)
                .and_then(|limit| builder.compare(Direction::Less, x, limit))?;
            let specials = builder.constant(literal(
                column.iter().map(|&x| if x.is_finite() { 0.0 } else { x }).collect(),
            ))?;
            let zeros = builder.full(x, 0.0)?;
            let mask = builder.select(always, specials, zeros)?;
            operands.push(builder.binary(Binary::Add, x, mask)?);
        }
        builder.emit(op.clone(), &operands, Vec::new())
    });
    (program, inputs.into_iter().map(|input| (input, true)).collect())
}

#[track_caller]
fn assert_follows_the_reference(
    program: &Program,
    arguments: &Arguments,
    format: NumberFormat,
    is_guarded: bool,
    context: &str,
) {
    let (results, _) = run_in(program, arguments, Protocol::Aby3, format, is_guarded);
    for (got, expected) in results.iter().zip(in_the_clear(program, arguments)) {
        assert_close(got, &expected, 1e-3, &format!("{context}, with {format}\n{program}"));
    }
}

#[test]
fn every_elementwise_op_follows_the_reference_on_special_values() {
    let on_floats = |op: &&Unary| op.domain().contains(ElementType::F32) && **op != Unary::ExpNonPositive;
    let conversions = [ElementType::Bool, ElementType::I32, ElementType::I64, ElementType::F64].map(Op::Convert);
    for op in Unary::ALL
        .iter()
        .filter(on_floats)
        .copied()
        .map(Op::Unary)
        .chain(conversions)
    {
        let inside = if op == Op::Unary(Unary::Acosh) { 1.5 } else { 0.5 };
        let (program, arguments) = on_special_values(&op, &[[&SPECIAL[..], &[inside]].concat()]);
        assert_follows_the_reference(&program, &arguments, NumberFormat::default(), false, &format!("{op:?}"));
    }

    let values = [&SPECIAL[..], &[-2.5, 0.0, 3.0]].concat();
    let pairs = values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y)));
    let (xs, ys): (Vec<_>, Vec<_>) = pairs.filter(|(x, y)| !(x.is_finite() && y.is_finite())).unzip();
    let compare = |&direction| [false, true].map(|total_order| Op::Compare { direction, total_order });
    let arithmetic = {
        use Binary::*;
        [Add, Subtract, Multiply, Divide, Remainder, Atan2, Maximum, Minimum].map(Op::Binary)
    };
    for op in arithmetic.into_iter().chain(Direction::ALL.iter().flat_map(compare)) {
        let (program, arguments) = on_special_values(&op, &[xs.clone(), ys.clone()]);
        for is_guarded in [false, true] {
            assert_follows_the_reference(
                &program,
                &arguments,
                NumberFormat::default(),
                is_guarded,
                &format!("{op:?}"),
            );
        }
    }
}

#[test]
fn a_matrix_product_follows_the_reference_on_special_values() {
    let values = [&SPECIAL[..], &[-2.5, 0.0, 3.0]].concat();
    let lines: Vec<_> = values
        .iter()
        .flat_map(|&x| values.iter().flat_map(move |&y| [x, y]))
        .collect();
    let shape = [values.len() * values.len(), 2];
    let (program, inputs) = sample(vec![Literal::splat(ElementType::F32, &shape, 0.0)], |builder, zeros| {
        let lines = builder.constant(Literal::from_floats(ElementType::F32, &shape, lines))?;
        let x = builder.binary(Binary::Add, zeros[0], lines)?;
        let axes = DotAxes {
            summed: [vec![1], vec![1]],
            ..DotAxes::default()
        };
        Ok(vec![
            builder.dot(x, x, axes.clone())?,
            builder.dot(x, lines, axes)?,
            builder.sum(x, &[1])?,
        ])
    });
    for format in [NumberFormat::default(), NumberFormat::FLOAT] {
        assert_follows_the_reference(&program, &vec![(inputs[0].clone(), true)], format, false, "a product");
    }
}

/// A few elements of each float operand are special: in the secret itself for floats, and public in fixed point.
#[test]
fn ops_with_indices_or_regions_follow_the_reference_on_special_values() {
    let names = [
        "dot",
        "gather",
        "scatter",
        "reduce",
        "cumulative",
        "dynamic_",
        "reshape",
        "case",
        "while",
        "top_k",
    ];
    let is_structured = |name: &str| names.iter().any(|start| name.starts_with(start)) && name != "reduce_precision";
    for (index, row) in (0..).zip(rows()).filter(|(_, row)| is_structured(row.name)) {
        for seed in (0..24).map(|draw| index << 20 | draw) {
            let mut draw = Draw::new(seed, false);
            let (program, mut arguments) = draw_case(&row, &mut draw);
            for (input, _) in arguments.iter_mut().filter(|(input, _)| input.element.is_float()) {
                let spoiled = input
                    .floats()
                    .into_iter()
                    .map(|x| *SPECIAL.get(draw.within(0..=15)).unwrap_or(&x));
                *input = Literal::from_floats(input.element, input.shape(), spoiled.collect::<Vec<_>>());
            }
            let context = format!("{} with seed {seed}", row.name);
            assert_follows_the_reference(&program, &arguments, NumberFormat::FLOAT, false, &context);

            let (program, arguments) = with_special_constants(&program, &arguments);
            assert_follows_the_reference(&program, &arguments, NumberFormat::default(), false, &context);
        }
    }
}

/// The same program, with each secret's special values taken out of it, and added back by a constant.
fn with_special_constants(program: &Program, arguments: &Arguments) -> (Program, Arguments) {
    let part = |x: &Literal, is_finite: bool| {
        let values = x
            .floats()
            .into_iter()
            .map(|x| if x.is_finite() == is_finite { x } else { 0.0 });
        Literal::from_floats(x.element, x.shape(), values)
    };
    let is_split = |(x, is_secret): &(Literal, bool)| *is_secret && x.element.is_float();
    let finite = |argument: &(Literal, bool)| {
        if is_split(argument) {
            part(&argument.0, true)
        } else {
            argument.0.clone()
        }
    };
    let (whole, inputs) = sample(arguments.iter().map(finite).collect(), |builder, inputs| {
        let mut operands = inputs.to_vec();
        for (operand, argument) in operands
            .iter_mut()
            .zip(arguments)
            .filter(|(_, argument)| is_split(argument))
        {
            let specials = builder.constant(part(&argument.0, false))?;
            *operand = builder.binary(Binary::Add, *operand, specials)?;
        }
        inlined(
            builder,
            program,
            &program.main,
            &mut program.main.parameters.iter().copied().zip(operands).collect(),
        )
    });
    (
        whole,
        inputs
            .into_iter()
            .zip(arguments.iter().map(|(_, is_secret)| *is_secret))
            .collect(),
    )
}

#[test]
fn an_attention_mask_costs_no_more_than_a_finite_one() {
    let softmax = |fill: &str, masking: &str| {
        let body = format!(
            r#"%zero = $constant dense<0.0>; %fill = $constant dense<{fill}>; %half = $constant dense<0.5>;
            %keep = $compare GT, %mask, %zero : (T, T) -> tensor<4xi1>
            {masking}
            %scaled = $multiply %masked, %half; %start = $constant dense<0xFF800000> : tensor<f32>
            %max = $reduce(%scaled init: %start) applies $maximum across dimensions = [0] : (T, tensor<f32>) -> tensor<f32>
            %spread = $broadcast_in_dim %max, dims = [] : (tensor<f32>) -> T
            %shifted = $subtract %scaled, %spread; %y = $exponential %shifted;"#
        );
        program(FOUR, &["x", "mask"], &body, &["y"])
    };
    let selected = "%masked = $select %keep, %x, %fill : tensor<4xi1>, T";
    let added = "%bias = $select %keep, %zero, %fill : tensor<4xi1>, T
        %masked = $add %x, %bias;";
    for (masking, is_mask_secret) in [(selected, true), (selected, false), (added, false)] {
        let mut arguments = secrets(&[&[1.0, 2.0, 3.0, 4.0], &[1.0, 1.0, 0.0, 0.0]]);
        arguments[1].1 = is_mask_secret;
        let rounds = |fill| {
            let program = softmax(fill, masking);
            assert_follows_the_reference(&program, &arguments, NumberFormat::default(), false, masking);
            run_in(&program, &arguments, Protocol::Aby3, NumberFormat::default(), false)
                .1
                .rounds
        };
        // This one is almost as wide, and is an ordinary number.
        let finite = rounds("-1.0e12");
        assert_eq!([rounds("0xFF800000"), rounds("-3.4e38")], [finite; 2], "{masking}");
    }

    // A row that is masked whole gives away nothing.
    let arguments = secrets(&[&[1.0, 2.0, 3.0, 4.0], &[0.0; 4]]);
    let (weights, _) = run_in(
        &softmax("0xFF800000", added),
        &arguments,
        Protocol::Aby3,
        NumberFormat::default(),
        false,
    );
    assert_eq!(weights[0].floats(), [0.0; 4]);
}
