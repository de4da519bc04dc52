//! Every op that runs on secrets, with a way to draw random uses of it. `docs/ops.md` is made from this list.

use tallix_ir::{
    Affine, Binary, BitAlgorithm, Direction, Distribution, Domain, DotAxes, Indexing, Op, Side, Unary, Window,
};
use tallix_tensor::shape::{self, other_axes, pick, resized};
use tallix_tensor::{Cells, ElementType, Literal, Movement, Padding, Slide, Span, TensorType};

use crate::draw::{Draw, Sample, applying, sample, single};
use crate::random::random_less_itself;

const ANY: &str = "none";
const START: &str = "start indices public, or `--rules extended`";
const PUBLIC: &str = "public operands and result";

pub struct Row {
    pub name: &'static str,
    pub domain: Domain,
    pub rule: &'static str,
    /// Inputs from this position on stay public.
    pub first_public: usize,
    pub draw: Box<dyn Fn(&mut Draw) -> Sample>,
}

pub fn row(name: &'static str, domain: Domain, draw: impl Fn(&mut Draw) -> Sample + 'static) -> Row {
    Row {
        name,
        domain,
        rule: ANY,
        first_public: usize::MAX,
        draw: Box::new(draw),
    }
}

/// The row that tests an op of the IR. A new op does not compile until it has one.
pub fn name_of(op: &Op) -> &'static str {
    match op {
        Op::Unary(op) => op.name(),
        Op::Binary(op) => op.name(),
        Op::Constant(_) | Op::Iota { .. } => "constant, iota",
        Op::Compare { .. } => "compare",
        Op::Select => "select",
        Op::MultiplyAdd => "fma",
        Op::Convert(_) => "convert",
        Op::WholeFactor(_) | Op::SumOfProducts => "sum of products",
        Op::Bitcast(_) => "bitcast_convert",
        Op::ReducePrecision { .. } => "reduce_precision",
        Op::Move(_) => "reshape, broadcast, transpose, slice, reverse, concatenate, pad",
        Op::DynamicSlice(_) => "dynamic_slice",
        Op::DynamicUpdateSlice => "dynamic_update_slice",
        Op::Dot(_) => "dot_general, dot",
        Op::Moment { .. } => "variance, length",
        Op::Normalise { .. } => "normalisation",
        Op::Gather { .. } | Op::Reorder { .. } => "gather",
        Op::Bisect(_) => "searchsorted",
        Op::Scatter(_) => "scatter",
        Op::Map => "map",
        Op::Reduce { .. } => "reduce",
        Op::ReduceWindow(_) => "reduce_window",
        Op::Scan { .. } => "cumulative reduce_window",
        Op::SelectAndScatter(_) => "select_and_scatter",
        Op::Sort { .. } => "sort",
        Op::While => "while",
        Op::Case => "case, if",
        Op::Reveal => "tallix.reveal",
        Op::SecretRandom(_) => "tallix.random",
        Op::Random { .. } => "rng",
        Op::RandomBits { .. } => "rng_bit_generator",
    }
}

/// A row that is named after the op of its typical sample.
fn primitive(domain: Domain, draw: impl Fn(&mut Draw) -> Sample + 'static) -> Row {
    let (program, _) = draw(&mut Draw::new(0, true));
    row(name_of(&program.main.body.last().unwrap().op), domain, draw)
}

fn unary(op: Unary) -> Row {
    primitive(op.domain(), move |draw| {
        let mut inputs = draw.alike(op.domain(), 1);
        if let Some(&(_, (low, high), _)) = crate::functions::DOMAINS.iter().find(|(own, ..)| *own == op) {
            inputs[0] = draw.floats(inputs[0].element, inputs[0].shape(), (low.max(-8.0), high.min(8.0)));
        }
        single(Op::Unary(op), inputs)
    })
}

fn binary(op: Binary) -> Row {
    let row = primitive(op.domain(), move |draw| {
        let mut inputs = draw.alike(op.domain(), 2);
        let element = inputs[0].element;
        let shape = inputs[0].shape().to_vec();
        if op == Binary::Power && element.is_float() {
            inputs = vec![
                draw.floats(element, &shape, (0.25, 4.0)),
                draw.floats(element, &shape, (-3.0, 3.0)),
            ];
        }
        // Fixed point makes no infinity or NaN of its own. `numbers.rs` has what it gives instead.
        if matches!(op, Binary::Divide | Binary::Remainder) && element.is_float() {
            let nonzero = |divisor| if divisor == 0.0 { 1.0 } else { divisor };
            inputs[1] = Literal::from_floats(element, &shape, inputs[1].floats().into_iter().map(nonzero));
        }
        single(Op::Binary(op), inputs)
    });
    Row {
        rule: if op.is_shift() {
            "amount public, or `--rules extended`"
        } else {
            ANY
        },
        ..row
    }
}

fn movement(draw: &mut Draw) -> Sample {
    let x = draw.tensor(Domain::Any);
    let shape = x.shape().to_vec();
    let rank = x.shape().len();
    let axis = draw.within(0..=x.shape().len() - 1);
    let (movement, other) = match draw.within(0..=6) {
        0 => (Movement::Transpose(draw.order(rank)), None),
        1 => (Movement::Reshape(vec![shape::count(&shape)]), None),
        2 => (
            Movement::Broadcast {
                shape: [&[3], &shape[..]].concat(),
                axes: (1..=rank).collect(),
            },
            None,
        ),
        3 => (
            Movement::Slice(
                shape
                    .iter()
                    .map(|&size| Span {
                        start: draw.within(0..=size),
                        limit: size,
                        step: draw.within(1..=2),
                    })
                    .collect(),
            ),
            None,
        ),
        4 => (Movement::Reverse(vec![axis]), None),
        5 => (
            Movement::Concatenate(axis),
            Some(draw.data(x.element, &resized(&shape, axis, 2))),
        ),
        _ => (
            Movement::pad_axis(
                rank,
                axis,
                Padding {
                    low: draw.pick(&[-1, 0, 2]),
                    high: 1,
                    interior: draw.within(0..=2),
                },
            ),
            Some(draw.data(x.element, &[])),
        ),
    };
    single(Op::Move(movement), [x].into_iter().chain(other).collect())
}

/// A tensor, a block that fits in it, and start indices that may be out of range.
fn block(draw: &mut Draw) -> (Literal, Vec<usize>, Vec<Literal>) {
    let x = draw.tensor(Domain::Any);
    let sizes = x.shape().iter().map(|&size| draw.within(1..=size)).collect();
    let starts = x
        .shape()
        .iter()
        .map(|_| draw.integers(ElementType::I32, &[], -2..=6))
        .collect();
    (x, sizes, starts)
}

fn dot(draw: &mut Draw) -> Sample {
    let element = draw.element(Domain::Numbers);
    let batch = draw.within(1..=3);
    let sizes = [draw.size(), draw.size(), draw.size()];
    let orders = [draw.order(3), draw.order(3)];
    let inputs = [0, 1].map(|side| draw.data(element, &pick(&[batch, sizes[side], sizes[2]], &orders[side])));
    let [batch, summed] = [0, 2].map(|axis| orders.clone().map(|order| vec![shape::inverse(&order)[axis]]));
    single(Op::Dot(DotAxes { batch, summed }), inputs.into())
}

/// Dimension numbers for `x`, the sizes of a window, the indices, and the shape of all the windows.
fn indexing(draw: &mut Draw, x: &Literal) -> (Indexing, Vec<usize>, Literal, Vec<usize>) {
    let shape = x.shape();
    let mut order = draw.order(x.shape().len());
    let count = draw.index_count();
    let batch: Vec<_> = (order.len() > 1 && draw.flag())
        .then(|| order.remove(0))
        .into_iter()
        .collect();
    let indexed = order[..draw.within(1..=order.len())].to_vec();
    let collapsed: Vec<_> = (0..shape.len())
        .filter(|axis| indexed.contains(axis) && !draw.flag())
        .collect();
    let spanned = other_axes(shape.len(), &[&collapsed[..], &batch].concat());
    let sizes: Vec<_> = (0..shape.len())
        .map(|axis| {
            if spanned.contains(&axis) {
                draw.window(shape[axis])
            } else {
                1
            }
        })
        .collect();
    let places = [vec![count], pick(shape, &batch)].concat();
    let mut window_axes: Vec<_> = draw.order(places.len() + spanned.len()).split_off(places.len());
    window_axes.sort_unstable();
    let indices = draw.integers(ElementType::I32, &[&places[..], &[indexed.len()]].concat(), -1..=5);
    let indexing = Indexing {
        window_axes,
        collapsed_axes: collapsed,
        index_batch_axes: batch.iter().map(|_| 1).collect(),
        operand_batch_axes: batch,
        indexed_axes: indexed,
        component_axis: places.len(),
    };
    let windows_last = [places, pick(&sizes, &spanned)].concat();
    let windows = pick(
        &windows_last,
        &shape::inverse(&indexing.windows_last(windows_last.len())),
    );
    (indexing, sizes, indices, windows)
}

fn scatter(draw: &mut Draw) -> Sample {
    let x = draw.tensor(Domain::Numbers);
    let (indexing, _, indices, windows) = indexing(draw, &x);
    let element = x.element;
    let op = draw.pick(&[Some(Binary::Add), Some(Binary::Maximum), Some(Binary::Subtract), None]);
    sample(vec![x, indices, draw.data(element, &windows)], |builder, operands| {
        let region = match op {
            Some(op) => applying(builder, Op::Binary(op), element)?,
            None => builder.scalar_region(&[element; 2], |_, pair| Ok(vec![pair[1]]))?,
        };
        builder.emit(Op::Scatter(indexing), operands, vec![region])
    })
}

/// A reduction with its neutral start.
fn reduction(draw: &mut Draw, op: impl FnOnce(&mut Draw, &[usize]) -> Op) -> Sample {
    let x = draw.tensor(Domain::Any);
    let combine = draw.pick(&[Binary::Maximum, Binary::Minimum, Binary::Add]);
    let op = op(draw, x.shape());
    let element = x.element;
    sample(vec![x], |builder, x| {
        let start = builder.constant(Literal::new(element, &[], vec![combine.neutral(element).unwrap()]))?;
        let region = applying(builder, Op::Binary(combine), element)?;
        let operands = if let Op::Scan { .. } = op {
            vec![x[0]]
        } else {
            vec![x[0], start]
        };
        builder.emit(op, &operands, vec![region])
    })
}

fn window(draw: &mut Draw, rank: usize) -> Window {
    let padding = (0..rank)
        .map(|_| Padding {
            low: draw.pick(&[0, 1]),
            high: draw.pick(&[0, 1]),
            interior: 0,
        })
        .collect();
    Window {
        padding,
        slides: (0..rank)
            .map(|_| Slide {
                size: draw.pick(&[2, 1, 3]),
                stride: draw.pick(&[2, 1]),
                dilation: 1,
            })
            .collect(),
    }
}

fn comparing(direction: Direction) -> Op {
    Op::Compare {
        direction,
        total_order: false,
    }
}

fn select_and_scatter(draw: &mut Draw) -> Sample {
    let x = draw.tensor(Domain::Numbers);
    let window = window(draw, x.shape().len());
    let element = x.element;
    let places: Vec<_> = (0..x.shape().len())
        .map(|axis| window.slides[axis].places(window.padding[axis].padded(x.shape()[axis]) as usize))
        .collect();
    sample(
        vec![x, draw.data(element, &places), Literal::splat(element, &[], 0.0)],
        |builder, operands| {
            let regions = vec![
                applying(builder, comparing(Direction::GreaterOrEqual), element)?,
                applying(builder, Op::Binary(Binary::Add), element)?,
            ];
            builder.emit(Op::SelectAndScatter(window), operands, regions)
        },
    )
}

/// With a payload, and sometimes by a comparator that is not recognised as an order.
fn sort(draw: &mut Draw) -> Sample {
    let keys = draw.tensor(Domain::Numbers);
    let axis = draw.within(0..=keys.shape().len() - 1);
    let element = keys.element;
    let by_size = draw.within(0..=3) == 3;
    let payload = draw.data(ElementType::I32, keys.shape());
    let direction = draw.pick(&[Direction::Less, Direction::Greater]);
    sample(vec![keys, payload], |builder, operands| {
        let region = builder.scalar_region(
            &[element, element, ElementType::I32, ElementType::I32],
            |builder, pairs| {
                let keys = if by_size {
                    vec![
                        builder.unary(Unary::Abs, pairs[0])?,
                        builder.unary(Unary::Abs, pairs[1])?,
                    ]
                } else {
                    pairs[..2].to_vec()
                };
                Ok(vec![builder.op(comparing(direction), &keys)?])
            },
        )?;
        builder.emit(Op::Sort { axis, keys: None }, operands, vec![region])
    })
}

fn repeat(draw: &mut Draw) -> Sample {
    let x = draw.tensor(Domain::Numbers);
    let trips = draw.pick(&[1.0, 0.0, 5.0]);
    sample(
        vec![x, Literal::splat(ElementType::I32, &[], trips)],
        |builder, inputs| {
            let zeros = builder.full(inputs[0], 0.0)?;
            let types = [inputs[0], inputs[1]].map(|input| builder.type_of(input).clone());
            let carried = builder.begin_region(types.clone());
            let goes_on = builder
                .full(carried[1], 0.0)
                .and_then(|zero| builder.compare(Direction::Greater, carried[1], zero))?;
            let condition = builder.end_region(vec![goes_on]);
            let carried = builder.begin_region(types);
            let next = vec![
                builder.binary(Binary::Add, carried[0], inputs[0])?,
                builder.binary_constant(Binary::Subtract, carried[1], 1.0)?,
            ];
            let body = builder.end_region(next);
            builder.emit(Op::While, &[zeros, inputs[1]], vec![condition, body])
        },
    )
}

fn branch(draw: &mut Draw) -> Sample {
    sample(
        vec![
            draw.tensor(Domain::Numbers),
            draw.integers(ElementType::I32, &[], -1..=3),
        ],
        |builder, inputs| {
            let mut branch = |addend| {
                builder.begin_region([]);
                builder
                    .binary_constant(Binary::Add, inputs[0], addend)
                    .map(|sum| builder.end_region(vec![sum]))
            };
            let branches = vec![branch(1.0)?, branch(2.0)?, branch(3.0)?];
            builder.emit(Op::Case, &inputs[1..], branches)
        },
    )
}

fn bitcast(draw: &mut Draw) -> Sample {
    let (from, to) = draw.pick(&[
        ("f32", "i32"),
        ("f32", "ui8"),
        ("f64", "ui64"),
        ("i32", "ui32"),
        ("ui16", "i8"),
        ("i64", "i16"),
    ]);
    let [from, to] = [from, to].map(|name| ElementType::from_name(name).unwrap());
    let shape = draw.shape();
    let there_and_back = draw.flag();
    sample(vec![draw.data(from, &shape)], |builder, x| {
        let cast = builder.op(Op::Bitcast(to), x)?;
        Ok(vec![if there_and_back {
            builder.op(Op::Bitcast(from), &[cast])?
        } else {
            cast
        }])
    })
}

fn sum_of_products(draw: &mut Draw) -> Sample {
    let mut inputs = draw.alike(Domain::Floats, 4);
    let element = inputs[0].element;
    let whole = draw
        .flag()
        .then(|| draw.pick(&[ElementType::Bool, ElementType::Signed(8)]));
    inputs[1] = whole.map_or(inputs[1].clone(), |whole| draw.data(whole, inputs[0].shape()));
    let op = draw.pick(&[Binary::Add, Binary::Subtract]);
    sample(inputs, |builder, x| {
        let factor = builder.convert(x[1], element)?;
        let first = builder.binary(Binary::Multiply, x[0], factor)?;
        let second = builder.binary(Binary::Multiply, x[2], x[3])?;
        Ok(vec![builder.binary(op, first, second)?])
    })
}

pub fn rows() -> Vec<Row> {
    let public = |row| Row {
        rule: PUBLIC,
        first_public: 0,
        ..row
    };
    let others = [
        primitive(Domain::Any, |draw| {
            single(
                comparing(draw.pick(&[&Direction::ALL[2..], &Direction::ALL[..2]].concat())),
                draw.alike(Domain::Any, 2),
            )
        }),
        primitive(Domain::Any, |draw| {
            let choices = draw.alike(Domain::Any, 2);
            single(
                Op::Select,
                [vec![draw.data(ElementType::Bool, choices[0].shape())], choices].concat(),
            )
        }),
        primitive(Domain::Any, |draw| {
            let x = draw.tensor(Domain::Any);
            let to = if x.element.bits() > 16 && !x.element.is_float() {
                draw.element(Domain::Bits)
            } else {
                draw.pick(&[
                    ElementType::I32,
                    ElementType::F32,
                    ElementType::Unsigned(8),
                    ElementType::Bool,
                ])
            };
            single(Op::Convert(to), vec![x])
        }),
        Row {
            rule: "same width, or `--rules extended`",
            ..primitive(Domain::Numbers, bitcast)
        },
        primitive(Domain::Floats, |draw| {
            single(
                Op::ReducePrecision {
                    exponent_bits: draw.pick(&[8, 5]),
                    mantissa_bits: draw.pick(&[7, 2, 10]),
                },
                draw.alike(Domain::Floats, 1),
            )
        }),
        primitive(Domain::Floats, |draw| {
            single(Op::MultiplyAdd, draw.alike(Domain::Floats, 3))
        }),
        row("sum of products", Domain::Floats, sum_of_products),
        primitive(Domain::Any, movement),
        Row {
            rule: START,
            ..primitive(Domain::Any, |draw| {
                let (x, sizes, starts) = block(draw);
                single(Op::DynamicSlice(sizes), [vec![x], starts].concat())
            })
        },
        Row {
            rule: START,
            ..primitive(Domain::Any, |draw| {
                let (x, sizes, starts) = block(draw);
                let update = draw.data(x.element, &sizes);
                single(Op::DynamicUpdateSlice, [vec![x, update], starts].concat())
            })
        },
        primitive(Domain::Numbers, dot),
        primitive(Domain::Floats, |draw| {
            let mut inputs = vec![draw.tensor(Domain::Floats)];
            let is_rooted = !draw.flag();
            if !is_rooted && draw.flag() {
                inputs.push(draw.data(inputs[0].element, inputs[0].shape()));
            }
            let rank = inputs[0].shape().len();
            let axes = DotAxes::elementwise(rank, &[draw.within(0..=rank - 1)]);
            single(
                Op::Moment {
                    axes,
                    affine: Affine::new(0.25, 0.125),
                    is_rooted,
                },
                inputs,
            )
        }),
        primitive(Domain::Floats, |draw| {
            let mut inputs = vec![draw.tensor(Domain::Floats)];
            if draw.flag() {
                inputs.push(draw.data(inputs[0].element, inputs[0].shape()));
            }
            let axes = vec![draw.within(0..=inputs[0].shape().len() - 1)];
            single(
                Op::Normalise {
                    axes,
                    affine: Affine::new(0.25, 0.125),
                },
                inputs,
            )
        }),
        primitive(Domain::Any, |draw| {
            let x = draw.tensor(Domain::Any);
            let (indexing, sizes, indices, _) = indexing(draw, &x);
            single(Op::Gather { indexing, sizes }, vec![x, indices])
        }),
        primitive(Domain::Numbers, |draw| {
            let as_matrix = |x: Literal| {
                let count = x.cells().count();
                let rows = if x.shape().len() > 1 { x.shape()[0] } else { 1 };
                Literal::from_cells(x.element, x.cells().reshape(&[rows, count / rows.max(1)]))
            };
            let inputs = draw.alike(Domain::Numbers, 2).into_iter().map(as_matrix).collect();
            single(Op::Bisect(draw.pick(&[Side::Left, Side::Right])), inputs)
        }),
        primitive(Domain::Any, scatter),
        primitive(Domain::Any, |draw| {
            sample(draw.alike(Domain::Numbers, 2), |builder, x| {
                applying(builder, Op::Binary(Binary::Multiply), builder.element(x[0]))
                    .and_then(|region| builder.emit(Op::Map, x, vec![region]))
            })
        }),
        primitive(Domain::Any, |draw| {
            reduction(draw, |draw, shape| Op::Reduce {
                axes: draw.order(shape.len())[..draw.within(1..=shape.len())].to_vec(),
                neutral_start: false,
            })
        }),
        primitive(Domain::Any, |draw| {
            reduction(draw, |draw, shape| Op::ReduceWindow(window(draw, shape.len())))
        }),
        primitive(Domain::Any, |draw| {
            reduction(draw, |draw, shape| Op::Scan {
                axis: draw.within(0..=shape.len() - 1),
            })
        }),
        primitive(Domain::Any, select_and_scatter),
        primitive(Domain::Any, sort),
        Row {
            rule: "condition public, or with a public bound",
            first_public: 1,
            ..primitive(Domain::Any, repeat)
        },
        Row {
            rule: "condition public, or `--rules extended`",
            ..primitive(Domain::Any, branch)
        },
        Row {
            rule: "`--allow-reveal`",
            ..primitive(Domain::Any, |draw| single(Op::Reveal, draw.alike(Domain::Any, 1)))
        },
        row("tallix.random", Domain::Integers, random_less_itself),
        public(primitive(Domain::Any, |draw| {
            single(
                Op::Iota {
                    result: TensorType {
                        element: draw.element(Domain::Numbers),
                        shape: draw.shape(),
                    },
                    axis: 0,
                },
                Vec::new(),
            )
        })),
        public(primitive(Domain::Numbers, |draw| {
            let op = Op::Random {
                distribution: draw.pick(&[Distribution::Uniform, Distribution::Normal]),
                shape: draw.shape(),
            };
            single(
                op,
                [0.0, 2.0]
                    .map(|bound| Literal::splat(ElementType::F32, &[], bound))
                    .into(),
            )
        })),
        public(primitive(Domain::Integers, |draw| {
            let op = Op::RandomBits {
                algorithm: draw.pick(&[BitAlgorithm::ThreeFry, BitAlgorithm::Philox]),
                result: TensorType::new(ElementType::Unsigned(32), &draw.shape()),
            };
            single(op, vec![draw.data(ElementType::Unsigned(64), &[2])])
        })),
    ];
    Unary::ALL
        .iter()
        .copied()
        .map(unary)
        .chain(Binary::ALL.iter().copied().map(binary))
        .chain(others)
        .chain(crate::compositions::rows())
        .collect()
}
