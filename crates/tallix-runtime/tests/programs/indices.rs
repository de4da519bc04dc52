//! Secret indices on so many rows that they are sorted, and sorts of which only a few results are read.

use std::sync::{Arc, Mutex};

use tallix_ir::{Binary, Builder, Direction, Fault, Indexing, Op, Program, Side, Value};
use tallix_mpc::Protocol;
use tallix_mpc::local::Simulation;
use tallix_runtime::simulate::simulate;
use tallix_runtime::{Options, Setting};
use tallix_tensor::{ElementType, Literal, Movement, NumberFormat};

use crate::draw::{Draw, sample};
use crate::harness::{Arguments, assert_close, compiled, in_the_clear, run_in};
use crate::memory::assert_estimated;

const ROWS: usize = 900;
const INDICES: usize = 1100;

type Case = (Program, Arguments);

fn case(inputs: Vec<Literal>, build: impl Fn(&mut Builder, &[Value]) -> Result<Vec<Value>, Fault>) -> Case {
    let (program, inputs) = sample(inputs, build);
    (program, inputs.into_iter().map(|input| (input, true)).collect())
}

/// They repeat, and some lie beyond each end.
fn indices(rows: usize, count: usize) -> Literal {
    let index = |i: usize| (i * i * 31 % (rows + 20)) as i128 - 10;
    Literal::from_integers(ElementType::I32, &[count], (0..count).map(index))
}

fn whole_rows() -> Indexing {
    Indexing {
        window_axes: vec![1],
        collapsed_axes: vec![0],
        indexed_axes: vec![0],
        component_axis: 1,
        ..Indexing::default()
    }
}

fn gather_rows(builder: &mut Builder, table: Value, indices: Value) -> Result<Vec<Value>, Fault> {
    let op = Op::Gather {
        indexing: whole_rows(),
        sizes: vec![1, builder.shape(table)[1]],
    };
    Ok(vec![builder.op(op, &[table, indices])?])
}

fn gather(element: ElementType, rows: usize, count: usize) -> Case {
    let table = Draw::new(1, false).data(element, &[rows, 2]);
    case(vec![table, indices(rows, count)], |builder, x| {
        gather_rows(builder, x[0], x[1])
    })
}

/// Without an op, it overwrites.
fn scatter(element: ElementType, op: Option<Binary>, rows: usize, count: usize) -> Case {
    let mut draw = Draw::new(2, false);
    let inputs = vec![
        draw.data(element, &[rows, 2]),
        indices(rows, count),
        draw.data(element, &[count, 2]),
    ];
    case(inputs, |builder, x| {
        let region = match op {
            Some(op) => builder.binary_region(op, element)?,
            None => builder.scalar_region(&[element; 2], |_, pair| Ok(vec![pair[1]]))?,
        };
        builder.emit(Op::Scatter(whole_rows()), x, vec![region])
    })
}

/// The table is not sorted, which must not change what a binary search finds.
fn search(element: ElementType, side: Side, rows: usize, count: usize) -> Case {
    let mut draw = Draw::new(3, false);
    let inputs = vec![draw.data(element, &[1, rows]), draw.data(element, &[1, count])];
    case(inputs, |builder, x| builder.emit(Op::Bisect(side), x, Vec::new()))
}

/// The keys of each row in descending order, and where they came from.
fn descending(builder: &mut Builder, keys: Value) -> Result<Vec<Value>, Fault> {
    let shape = builder.shape(keys);
    let axis = shape.len() - 1;
    let positions = builder.iota(&shape, axis)?;
    let element = builder.element(keys);
    let greater = Op::Compare {
        direction: Direction::Greater,
        total_order: element.is_float(),
    };
    let types = [element, element, ElementType::I32, ElementType::I32];
    let comparator = builder.scalar_region(&types, |builder, pairs| Ok(vec![builder.op(greater, &pairs[..2])?]))?;
    builder.emit(Op::Sort { axis, keys: None }, &[keys, positions], vec![comparator])
}

/// Many keys are tied.
fn tied_keys(element: ElementType, shape: &[usize]) -> Literal {
    let count = shape.iter().product();
    Literal::from_floats(
        element,
        shape,
        (0..count).map(|i: usize| (i * i * 7 % 101) as f64 - 50.0),
    )
}

fn rows_by_argsort(rows: usize) -> Case {
    let table = Draw::new(4, false).data(ElementType::F32, &[rows, 3]);
    case(vec![tied_keys(ElementType::Signed(8), &[rows]), table], |builder, x| {
        let order = descending(builder, x[0])?[1];
        gather_rows(builder, x[1], order)
    })
}

/// Keys of about 58 bits, which leave no room in a word for their positions. Some differ only in their lowest bits.
fn wide_keys(rows: usize) -> Case {
    const SHIFT: u32 = 25;
    let high = (0..rows).map(|i| ((i * i * 7 % 101) as i128 - 50) << SHIFT);
    let high = Literal::from_integers(ElementType::I32, &[rows], high);
    case(vec![high, indices(5, rows)], |builder, x| {
        let high = builder.convert(x[0], ElementType::I64)?;
        let high = builder.binary_constant(Binary::Multiply, high, f64::from(1 << SHIFT))?;
        let low = builder.convert(x[1], ElementType::I64)?;
        let keys = builder.add(high, low)?;
        descending(builder, keys)
    })
}

fn first_five(keys: Literal, is_reversed: bool) -> Case {
    case(vec![keys], |builder, x| {
        let first = |builder: &mut Builder, mut sorted| {
            if is_reversed {
                sorted = builder.movement(Movement::Reverse(vec![1]), &[sorted])?;
            }
            builder.slice(sorted, 1, 0, 5)
        };
        descending(builder, x[0])?
            .into_iter()
            .map(|sorted| first(builder, sorted))
            .collect()
    })
}

fn cases(rows: usize, count: usize) -> Vec<Case> {
    use ElementType::Bool;
    const F32: ElementType = ElementType::F32;
    const I64: ElementType = ElementType::I64;
    vec![
        gather(F32, rows, count),
        gather(I64, rows, count),
        gather(Bool, rows, count),
        scatter(F32, Some(Binary::Add), rows, count),
        scatter(ElementType::Unsigned(8), Some(Binary::Subtract), rows, count),
        scatter(F32, Some(Binary::Maximum), rows, count),
        scatter(ElementType::I32, Some(Binary::Multiply), rows, count),
        scatter(Bool, Some(Binary::Or), rows, count),
        scatter(F32, None, rows, count),
        search(F32, Side::Left, rows, count),
        search(ElementType::Signed(8), Side::Right, rows, count),
        rows_by_argsort(rows),
        wide_keys(rows),
        first_five(tied_keys(F32, &[2, 2 * rows + 333]), false),
        first_five(tied_keys(ElementType::I32, &[2, 2 * rows + 333]), true),
    ]
}

fn forecast_bytes((program, arguments): &Case, protocol: Protocol) -> u64 {
    let setting = Setting::unguarded(protocol, NumberFormat::default());
    let (forecast, _) = setting.forecast(&compiled(program, arguments), &vec![None; arguments.len()]);
    forecast.traffic().bytes
}

#[test]
fn many_indices_agree_with_the_reference() {
    let settings = [
        (Protocol::Aby3, NumberFormat::default(), false),
        (Protocol::Semi2k(3), NumberFormat::default(), true),
        (Protocol::Aby3, NumberFormat::FLOAT, false),
        (Protocol::Semi2k(2), NumberFormat::new(128, 32).unwrap(), false),
    ];
    for (number, (program, arguments)) in cases(ROWS, INDICES).iter().enumerate() {
        let expected = in_the_clear(program, arguments);
        for (protocol, format, is_guarded) in settings {
            let (results, _) = run_in(program, arguments, protocol, format, is_guarded);
            for (got, expected) in results.iter().zip(&expected) {
                assert_close(
                    got,
                    expected,
                    1e-4,
                    &format!("case {number} under {protocol} with {format}"),
                );
            }
        }
    }
}

#[test]
fn ten_times_the_rows_send_at_most_sixteen_times_the_bytes() {
    for (number, (small, large)) in cases(3000, 3000).iter().zip(&cases(30_000, 30_000)).enumerate() {
        for protocol in [Protocol::Aby3, Protocol::Semi2k(2)] {
            let growth = forecast_bytes(large, protocol) as f64 / forecast_bytes(small, protocol) as f64;
            assert!(growth < 16.0, "case {number} under {protocol} grew {growth} times");
        }
    }
}

#[test]
fn many_indices_stay_within_their_estimates() {
    for (number, (program, arguments)) in cases(20_000, 30_000).iter().enumerate() {
        let protocol = [Protocol::Aby3, Protocol::Semi2k(3)][number % 2];
        let setting = Setting::unguarded(protocol, NumberFormat::default());
        assert_estimated(program, arguments, setting, &format!("case {number}"));
    }
}

/// The parties see which indices occur in a permutation, so nothing else may be taken for one.
#[test]
fn only_a_sorted_iota_is_taken_for_a_permutation() {
    let is_reordered = |indices: fn(&mut Builder, Value) -> Result<Value, Fault>| {
        let inputs = vec![
            tied_keys(ElementType::I32, &[300]),
            tied_keys(ElementType::F32, &[300, 1]),
        ];
        let (program, arguments) = case(inputs, |builder, x| {
            let indices = indices(builder, x[0])?;
            gather_rows(builder, x[1], indices)
        });
        let body = compiled(&program, &arguments).main.body;
        body.iter()
            .any(|instruction| matches!(instruction.op, Op::Reorder { .. }))
    };
    fn argsort(builder: &mut Builder, keys: Value) -> Result<Value, Fault> {
        Ok(descending(builder, keys)?[1])
    }
    assert!(is_reordered(argsort));
    assert!(!is_reordered(|builder, keys| Ok(descending(builder, keys)?[0])));
    assert!(!is_reordered(
        |builder, keys| argsort(builder, keys).and_then(|order| builder.slice(order, 0, 0, 299))
    ));
    assert!(!is_reordered(
        |builder, keys| argsort(builder, keys).and_then(|order| builder.convert(order, ElementType::Unsigned(8)))
    ));
    assert!(!is_reordered(|builder, keys| {
        let order = argsort(builder, keys)?;
        let zeros = builder.full(keys, 0.0)?;
        let is_negative = builder.compare(Direction::Less, keys, zeros)?;
        builder.select(is_negative, zeros, order)
    }));
    assert!(!is_reordered(|builder, keys| {
        let in_rows = builder.reshape(keys, &[2, 150])?;
        argsort(builder, in_rows).and_then(|order| builder.reshape(order, &[300]))
    }));
}

#[test]
fn views_do_not_make_a_permutation_of_what_is_none() {
    // Each row is a permutation, and so the columns are not.
    let columns = case(
        vec![
            tied_keys(ElementType::I32, &[4, 4]),
            tied_keys(ElementType::F32, &[4, 4]),
        ],
        |builder, x| {
            let order = descending(builder, x[0])?[1];
            let turned = builder.broadcast(order, &[4, 4], &[1, 0])?;
            let indices = builder.reshape(turned, &[4, 4, 1])?;
            let indexing = Indexing {
                collapsed_axes: vec![1],
                operand_batch_axes: vec![0],
                index_batch_axes: vec![0],
                indexed_axes: vec![1],
                component_axis: 2,
                ..Indexing::default()
            };
            builder.emit(
                Op::Gather {
                    indexing,
                    sizes: vec![1, 1],
                },
                &[x[1], indices],
                Vec::new(),
            )
        },
    );
    let zeros = case(
        vec![tied_keys(ElementType::I32, &[4]), tied_keys(ElementType::F32, &[4, 1])],
        |builder, x| {
            let zero = builder.iota(&[1], 0)?;
            let zeros = builder.broadcast(zero, &[4], &[0])?;
            let less = builder.scalar_region(&[ElementType::I32; 4], |builder, pairs| {
                Ok(vec![builder.compare(Direction::Less, pairs[0], pairs[1])?])
            })?;
            let sorted = builder.emit(Op::Sort { axis: 0, keys: None }, &[x[0], zeros], vec![less])?[1];
            gather_rows(builder, x[1], sorted)
        },
    );
    for (program, arguments) in [columns, zeros] {
        let body = compiled(&program, &arguments).main.body;
        assert!(
            !body
                .iter()
                .any(|instruction| matches!(instruction.op, Op::Reorder { .. })),
            "{program}"
        );
    }
}

/// By receiver and then by sender, all that was sent.
fn transcript((program, arguments): &Case, protocol: Protocol, seed: u64) -> Vec<Vec<Vec<u8>>> {
    let received = Arc::new(Mutex::new(vec![
        vec![Vec::new(); protocol.parties()];
        protocol.parties()
    ]));
    let record = Arc::clone(&received);
    let mut simulation = Simulation::new(protocol, seed).tapped(Arc::new(move |from, to, frame| {
        for parcel in &frame.parcels {
            record.lock().unwrap()[to][from].extend_from_slice(&parcel.payload);
        }
    }));
    let options = Options::new(NumberFormat::default());
    simulate(&mut simulation, &compiled(program, arguments), arguments, options).unwrap();
    received.lock().unwrap().clone()
}

/// It receives nothing, and what it sends follows from its keys alone. So it cannot even count comparisons.
#[test]
fn a_dealers_view_is_the_same_for_all_data() {
    const DEALER: usize = 2;
    for (program, arguments) in cases(ROWS, INDICES) {
        let zeros = |(input, _): &(Literal, bool)| (Literal::splat(input.element, input.shape(), 0.0), true);
        let on_zeros = (program.clone(), arguments.iter().map(zeros).collect());
        let [one, other] = [(program, arguments), on_zeros].map(|case| transcript(&case, Protocol::Semi2k(2), 1));
        assert!(one[DEALER].iter().all(Vec::is_empty));
        assert!((0..DEALER).all(|evaluator| one[evaluator][DEALER] == other[evaluator][DEALER]));
    }
}

/// The helper of `aby3` receives nothing but two shares of each revealed bit.
#[test]
fn the_bits_that_a_selection_reveals_are_alike_for_all_keys() {
    const HELPER: usize = 2;
    const RUNS: u64 = 24;
    const LENGTH: usize = 4096;
    // The first comparisons are of all pairs in a sample of seven of the blocks' best keys.
    const FIRST_BITS: usize = 21;
    let statistics = |key: fn(f64) -> f64| {
        let keys = Literal::from_floats(ElementType::F32, &[1, LENGTH], (0..LENGTH).map(|i| key(i as f64)));
        let case = first_five(keys, false);
        let mut bytes = 0;
        let mut ones = 0;
        for seed in 0..RUNS {
            let view = &transcript(&case, Protocol::Aby3, seed)[HELPER];
            let bit = |at: usize| (view[0][at / 8] ^ view[1][at / 8]) >> (at % 8) & 1;
            ones += (0..FIRST_BITS).filter(|&at| bit(at) == 1).count();
            bytes += view[0].len();
        }
        (bytes as f64, ones as f64 / (RUNS as usize * FIRST_BITS) as f64)
    };
    let all = [
        statistics(|_| 0.0),
        statistics(|i| i),
        statistics(|i| -i),
        statistics(|i| (i % 31.0) * 1e10),
    ];
    for (bytes, ones) in all {
        assert!((bytes / all[0].0 - 1.0).abs() < 0.08, "{all:?}");
        // In a uniform order, half of the pairs descend. In a sorted one none does, or all do.
        assert!((ones - 0.5).abs() < 0.1, "{all:?}");
    }
}
