use tallix_compiler::Rules;
use tallix_ir::{Binary, Domain, Unary};
use tallix_tensor::{Cells, Literal};

use super::rules::Limits;
use super::*;

/// Of a function of a secret %x and a public %p, which gives %y. T is their type, and S that of a scalar.
fn proof(body: &str, x: Interval, p: Interval) -> Proof {
    let text = format!("func.func @main(%x: T, %p: T) -> T {{\n{body}\nreturn %y : T\n}}")
        .replace(';', " : T\n")
        .replace('$', "stablehlo.")
        .replace("LT", "lt")
        .replace('T', "tensor<4x4xf32>")
        .replace('S', "tensor<f32>")
        .replace(" lt", " LT");
    let written = tallix_ir::parse(&text).unwrap();
    let program = tallix_compiler::compile(&written, &[true, false], Rules::Strict).unwrap();
    prove(&program, &[true, false], &[x, p], NumberFormat::default())
}

/// The op and the hazard, for an x within ±`size`.
fn risk(body: &str, size: f64) -> Option<(String, Hazard)> {
    let risk = proof(body, Interval::within(size), Interval::UNIT).risk?;
    Some((risk.site.op.clone(), risk.hazard))
}

#[test]
fn a_product_needs_the_range_and_a_sum_has_more_room() {
    assert_eq!(risk("%y = $multiply %x, %x;", 4096.0), None);
    assert_eq!(
        risk("%y = $multiply %x, %x;", 8192.0),
        Some(("multiply".into(), Hazard::Overflow(8192.0 * 8192.0)))
    );
    assert_eq!(risk("%twice = $add %x, %x; %y = $multiply %twice, %p;", 1e9), None);
    assert!(risk("%y = $add %x, %x;", 1e13).is_some());
    let dot = "%y = $dot_general %x, %x, contracting_dims = [1] x [0] : (T, T) -> T";
    assert!(risk(dot, 2048.0).is_none() && risk(dot, 2100.0).is_some());
}

#[test]
fn a_public_argument_with_no_range_can_be_anything() {
    for body in ["%y = $multiply %x, %p;", "%y = $add %x, %p;"] {
        assert!(proof(body, Interval::UNIT, Interval::ANY_FLOAT).risk.is_some());
    }
    assert_eq!(risk("%y = $divide %x, %p;", 1.0).unwrap().1, Hazard::Domain);
}

#[test]
fn a_huge_constant_hides_no_large_factor() {
    let body = "%huge = $constant dense<3.0e38>; %tiny = $constant dense<1.0e-30>;
        %part = $multiply %p, %huge; %factor = $multiply %part, %tiny; %y = $multiply %x, %factor;";
    assert!(risk(body, 1e6).is_some());
}

#[test]
fn a_function_needs_its_domain() {
    assert_eq!(risk("%y = $sqrt %x;", 1.0), Some(("sqrt".into(), Hazard::Domain)));
    assert_eq!(risk("%size = $abs %x; %y = $log %size;", 1e6), None);
    assert!(risk("%y = $exponential %x;", 16.0).is_none() && risk("%y = $exponential %x;", 17.0).is_some());
}

#[test]
fn a_softmax_is_at_most_one_only_over_its_own_rows() {
    let body = "%zero = $constant dense<0.0> : S
        %e = $exponential %x;
        %sums = $reduce(%e init: %zero) applies $add across dimensions = [1] : (T, S) -> tensor<4xf32>
        %spread = $broadcast_in_dim %sums, dims = [0] : (tensor<4xf32>) -> T
        %weights = $divide %e, %spread; %y = $multiply %weights, %x;";
    assert_eq!(risk(body, 10.0), None);
    assert!(risk(&body.replace("dims = [0]", "dims = [1]"), 10.0).is_some());
}

#[test]
fn a_loop_is_followed_for_its_trips() {
    let doubling = |trips: i32| {
        let body = format!(
            "%zero = $constant dense<0> : tensor<i32>
            %count, %y = $while(%i = %zero, %z = %x) : tensor<i32>, T
            cond {{
              %end = $constant dense<{trips}> : tensor<i32>
              %more = $compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
              $return %more : tensor<i1>
            }} do {{
              %one = $constant dense<1> : tensor<i32>
              %next = $add %i, %one : tensor<i32>
              %twice = $add %z, %z;
              $return %next, %twice : tensor<i32>, T
            }}"
        );
        let proof = proof(&body, Interval::UNIT, Interval::UNIT);
        (proof.risk.is_none(), proof.has_known_length)
    };
    assert_eq!(
        [40, 50, i32::MAX].map(doubling),
        [(true, true), (false, true), (false, false)]
    );
}

#[test]
fn every_rule_holds_what_the_reference_gives() {
    let limits = Limits::of(NumberFormat::default());
    let ends = [-300.0, -2.5, -1.0, -0.4, 0.0, 0.01, 0.7, 1.0, 1.4, 3.0, 9.0, 300.0];
    let intervals: Vec<_> = (0..ends.len())
        .flat_map(|low| (low..ends.len()).map(move |high| Interval::new(ends[low], ends[high])))
        .collect();
    let points = |x: Interval| (0..=6).map(move |step| (x.low + (x.high - x.low) * f64::from(step) / 6.0).min(x.high));
    let mut checked = 0;
    let mut check = |op: Op, claimed: Result<Interval, Hazard>, operands: Vec<Vec<f64>>| {
        let Ok(claimed) = claimed else { return };
        let literal = |values: &Vec<f64>| Literal::from_floats(ElementType::F64, &[values.len()], values.clone());
        let results = tallix_eval::evaluate(&op, operands.iter().map(literal).collect()).unwrap();
        assert_eq!(results.cells().count(), operands[0].len());
        // Fixed point has no pole: it takes a zero for a fraction of a unit.
        let is_off_a_pole = |i: &usize| {
            operands
                .iter()
                .all(|values| [0.0, 1.0].iter().all(|pole| (values[*i].abs() - pole).abs() > 1e-6))
        };
        for i in (0..operands[0].len()).filter(is_off_a_pole) {
            let result = results.floats()[i];
            let is_held = claimed.loosened(1e-9, 1e-9).contains(Interval::hull(&[result]));
            assert!(
                is_held,
                "{op:?} gives {result} for element {i} of {operands:?}, and not {claimed:?}"
            );
            checked += 1;
        }
    };
    let takes_floats = |domain: Domain| domain.contains(ElementType::F64);
    for &x in &intervals {
        for &op in Unary::ALL
            .iter()
            .filter(|op| takes_floats(op.domain()) && !op.is_test())
        {
            // The compiler gives this op no positive operand.
            let is_possible = |point: &f64| op != Unary::ExpNonPositive || *point <= 0.0;
            check(
                Op::Unary(op),
                limits.unary(op, x),
                vec![points(x).filter(is_possible).collect()],
            );
        }
        for &y in &intervals {
            let pairs: (Vec<_>, Vec<_>) = points(x).flat_map(|x| points(y).map(move |y| (x, y))).unzip();
            for &op in Binary::ALL
                .iter()
                .filter(|&&op| takes_floats(op.domain()) && op != Binary::SubtractMaximum)
            {
                check(
                    Op::Binary(op),
                    limits.binary(op, x, y),
                    vec![pairs.0.clone(), pairs.1.clone()],
                );
            }
        }
    }
    assert!(checked > 1_000_000);
}
