//! Each op's constraints, and the types of its results.

use tallix_tensor::shape::{self, MAX_ELEMENTS, are_axes, other_axes, pick};
use tallix_tensor::{ElementType, Movement, TensorType};

use crate::{Domain, DotAxes, Fault, Indexing, Op, Unary, Window};

/// As many as NumPy allows.
pub(crate) const MAX_AXES: usize = 64;

/// The types of a region's parameters and results.
#[derive(PartialEq)]
pub(crate) struct Signature {
    pub parameters: Vec<TensorType>,
    pub results: Vec<TensorType>,
}

type Types<'a> = &'a [&'a TensorType];

pub(crate) fn require(holds: bool, fault: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

pub(crate) fn check_size(shape: &[usize]) -> Result<(), Fault> {
    if shape.len() > MAX_AXES {
        return Err(format!("a tensor has more than {MAX_AXES} axes").into());
    }
    match shape::is_within_limit(shape) {
        true => Ok(()),
        false => Err(format!("a tensor of shape {shape:?} is past the limit of {MAX_ELEMENTS} elements").into()),
    }
}

fn exactly<'a, const N: usize>(operands: Types<'a>) -> Result<[&'a TensorType; N], Fault> {
    operands
        .try_into()
        .map_err(|_| format!("it takes {N} operands, not {}", operands.len()).into())
}

/// Of one operand or two.
fn first_and_last<'a>(operands: Types<'a>) -> Result<[&'a TensorType; 2], Fault> {
    match *operands {
        [x] => Ok([x, x]),
        _ => exactly(operands),
    }
}

fn scalar(element: ElementType) -> TensorType {
    TensorType::new(element, &[])
}

fn scalars(operands: Types) -> Vec<TensorType> {
    operands.iter().map(|operand| scalar(operand.element)).collect()
}

/// The one type of `N` operands.
fn common<const N: usize>(operands: Types, domain: Domain) -> Result<TensorType, Fault> {
    let first = exactly::<N>(operands)?[0];
    match operands.iter().find(|&&operand| operand != first) {
        Some(other) => Err(format!("its operands differ: {first} and {other}").into()),
        None if domain.contains(first.element) => Ok(first.clone()),
        None => Err(format!("it does not take {}", first.element).into()),
    }
}

fn common_shape<'a>(operands: Types<'a>) -> Result<&'a [usize], Fault> {
    let first = operands.first().ok_or("it needs an operand")?;
    require(
        operands.iter().all(|operand| operand.shape == first.shape),
        "its operands differ in shape",
    )?;
    Ok(&first.shape)
}

fn check_regions(regions: &[Signature], wanted: &[Signature]) -> Result<(), Fault> {
    require(
        regions == wanted,
        "its regions do not have the parameters and results that its operands call for",
    )
}

fn combiner(inputs: Types) -> Signature {
    Signature {
        parameters: [scalars(inputs), scalars(inputs)].concat(),
        results: scalars(inputs),
    }
}

fn comparator(inputs: Types) -> Signature {
    let parameters = scalars(inputs)
        .into_iter()
        .flat_map(|scalar| [scalar.clone(), scalar])
        .collect();
    Signature {
        parameters,
        results: vec![scalar(ElementType::Bool)],
    }
}

/// The inputs of a reduction, whose other operands are their initial values.
fn reduced<'a>(operands: Types<'a>, regions: &[Signature]) -> Result<Types<'a>, Fault> {
    let (inputs, starts) = operands.split_at(operands.len() / 2);
    require(
        starts.iter().copied().eq(&scalars(inputs)),
        "each input needs an initial scalar of its type",
    )?;
    common_shape(inputs)?;
    check_regions(regions, &[combiner(inputs)])?;
    Ok(inputs)
}

fn with_shape(inputs: Types, shape: &[usize]) -> Vec<TensorType> {
    inputs
        .iter()
        .map(|input| TensorType::new(input.element, shape))
        .collect()
}

fn check_starts(starts: Types, rank: usize) -> Result<(), Fault> {
    let scalar_integers = starts
        .iter()
        .all(|start| start.rank() == 0 && start.element.is_integer());
    require(
        starts.len() == rank && scalar_integers,
        "it needs one scalar integer index for each axis",
    )
}

fn fits_within(inner: &[usize], outer: &[usize]) -> bool {
    inner.len() == outer.len() && inner.iter().zip(outer).all(|(inner, outer)| inner <= outer)
}

/// The shape of the places of a window.
fn places(window: &Window, shape: &[usize]) -> Result<Vec<usize>, Fault> {
    let padded = Movement::Pad(window.padding.clone()).shape(&[shape, &[]])?;
    check_size(&padded)?;
    require(window.slides.iter().all(|slide| slide.size > 0), "a window is empty")?;
    Ok(Movement::Windows(window.slides.clone()).shape(&[&padded])?[..shape.len()].to_vec())
}

fn dot(axes: &DotAxes, [left, right]: [&TensorType; 2]) -> Result<TensorType, Fault> {
    require(
        left.element == right.element && left.element != ElementType::Bool,
        "its operands need one numeric type",
    )?;
    let sizes = |side: usize, operand: &TensorType| {
        let distinct = are_axes(&[&axes.batch[side][..], &axes.summed[side]].concat(), operand.rank());
        require(distinct, "an axis is out of range or used twice")?;
        Ok::<_, Fault>((
            pick(&operand.shape, &axes.batch[side]),
            pick(&operand.shape, &axes.summed[side]),
        ))
    };
    require(
        sizes(0, left)? == sizes(1, right)?,
        "the sizes of its batch or contracting axes differ",
    )?;
    Ok(TensorType {
        element: left.element,
        shape: axes.result_shape(&left.shape, &right.shape),
    })
}

fn check_indexing(indexing: &Indexing, operand: &[usize], indices: &TensorType) -> Result<(), Fault> {
    let Indexing {
        window_axes,
        collapsed_axes,
        operand_batch_axes,
        index_batch_axes,
        indexed_axes,
        component_axis,
    } = indexing;
    require(
        indices.element.is_integer() && *component_axis <= indices.rank(),
        "its indices are not integer vectors",
    )?;
    let components = indices.shape.get(*component_axis).copied().unwrap_or(1);
    let valid = are_axes(&[&collapsed_axes[..], operand_batch_axes].concat(), operand.len())
        && are_axes(&[&indexed_axes[..], operand_batch_axes].concat(), operand.len())
        && are_axes(index_batch_axes, indices.rank())
        && !index_batch_axes.contains(component_axis)
        && pick(operand, operand_batch_axes) == pick(&indices.shape, index_batch_axes)
        && indexed_axes.len() == components
        && window_axes.len() == indexing.spanned_axes(operand.len()).len()
        && window_axes.is_sorted()
        && are_axes(window_axes, indexing.places(&indices.shape).len() + window_axes.len());
    require(valid, "its dimension numbers do not fit its operands")
}

/// The shape of the windows of these `sizes` at all the indices.
fn windows_shape(indexing: &Indexing, sizes: &[usize], indices: &[usize]) -> Vec<usize> {
    let shape = [
        indexing.places(indices),
        pick(sizes, &indexing.spanned_axes(sizes.len())),
    ]
    .concat();
    pick(&shape, &shape::inverse(&indexing.windows_last(shape.len())))
}

fn gather(indexing: &Indexing, sizes: &[usize], [operand, indices]: [&TensorType; 2]) -> Result<TensorType, Fault> {
    check_indexing(indexing, &operand.shape, indices)?;
    require(fits_within(sizes, &operand.shape), "a slice is larger than the operand")?;
    let result = TensorType::new(operand.element, &windows_shape(indexing, sizes, &indices.shape));
    let collapsed = other_axes(sizes.len(), &indexing.spanned_axes(sizes.len()));
    let can_collapse = collapsed.iter().all(|&axis| sizes[axis] == 1) || result.count() == 0;
    require(can_collapse, "a collapsed axis has a slice size other than 1")?;
    Ok(result)
}

fn scatter(indexing: &Indexing, operands: Types, regions: &[Signature]) -> Result<Vec<TensorType>, Fault> {
    let (inputs, rest) = operands.split_at(operands.len() / 2);
    require(rest.len() == inputs.len() + 1, "each input needs an update")?;
    let indices = rest[0];
    let updates = &rest[1..];
    let shape = common_shape(inputs)?;
    let update_shape = common_shape(updates)?;
    check_indexing(indexing, shape, indices)?;
    let types_fit = are_axes(&indexing.window_axes, update_shape.len()) && scalars(inputs) == scalars(updates);
    require(types_fit, "the updates do not fit")?;
    let sizes = indexing.window_sizes(shape.len(), update_shape);
    let window_fits = fits_within(&sizes, shape) || shape.contains(&0);
    let shapes_fit = window_fits && windows_shape(indexing, &sizes, &indices.shape) == update_shape;
    require(shapes_fit, "the updates do not fit")?;
    check_regions(regions, &[combiner(inputs)])?;
    Ok(with_shape(inputs, shape))
}

fn bitcast(operand: &TensorType, to: ElementType) -> Result<TensorType, Fault> {
    let mut shape = operand.shape.clone();
    let from = operand.element;
    require(
        (from == ElementType::Bool) == (to == ElementType::Bool),
        "booleans have no fixed bit pattern",
    )?;
    if to.bits() < from.bits() {
        shape.push((from.bits() / to.bits()) as usize);
    } else if to.bits() > from.bits() {
        require(
            shape.pop() == Some((to.bits() / from.bits()) as usize),
            "the last axis does not make up the wider type",
        )?;
    }
    Ok(TensorType { element: to, shape })
}

/// The types of an op's results, or the constraint that it breaks.
pub(crate) fn infer(op: &Op, operands: Types, regions: &[Signature]) -> Result<Vec<TensorType>, Fault> {
    let one = |result| require(regions.is_empty(), "it takes no region").map(|()| vec![result]);
    let first = || operands.first().copied().ok_or("it needs an operand");
    let same = || operands.iter().copied().cloned().collect::<Vec<_>>();
    match op {
        Op::Constant(literal) => exactly::<0>(operands).and_then(|_| one(literal.tensor_type())),
        Op::Iota { result, axis } => {
            require(operands.is_empty() && *axis < result.rank(), "its axis is out of range")?;
            one(result.clone())
        }
        Op::Unary(Unary::IsFinite | Unary::IsNan) => one(TensorType::new(
            ElementType::Bool,
            &common::<1>(operands, Domain::Floats)?.shape,
        )),
        Op::Unary(op) => one(common::<1>(operands, op.domain())?),
        Op::Binary(op) => one(common::<2>(operands, op.domain())?),
        Op::Compare { .. } => one(TensorType::new(
            ElementType::Bool,
            &common::<2>(operands, Domain::Any)?.shape,
        )),
        Op::Select => {
            let [condition, ..] = exactly::<3>(operands)?;
            let result = common::<2>(&operands[1..], Domain::Any)?;
            require(
                *condition == TensorType::new(ElementType::Bool, &result.shape),
                "its condition is not booleans of its shape",
            )?;
            one(result)
        }
        Op::MultiplyAdd => one(common::<3>(operands, Domain::Floats)?),
        &Op::Convert(to) => one(TensorType::new(to, &common::<1>(operands, Domain::Any)?.shape)),
        &Op::WholeFactor(to) => one(TensorType::new(to, &common::<1>(operands, Domain::Bits)?.shape)),
        Op::SumOfProducts => {
            let first = first()?;
            require(
                operands.len().is_multiple_of(2) && operands.iter().all(|&operand| operand == first),
                "it needs pairs of one type",
            )?;
            one(first.clone())
        }
        &Op::Bitcast(to) => one(bitcast(exactly::<1>(operands)?[0], to)?),
        Op::ReducePrecision { exponent_bits, .. } => {
            require(*exponent_bits > 0, "it needs an exponent bit")?;
            one(common::<1>(operands, Domain::Floats)?)
        }
        Op::Move(movement) => {
            let shape = movement.shape(&operands.iter().map(|operand| &operand.shape[..]).collect::<Vec<_>>())?;
            require(
                operands.iter().all(|operand| operand.element == operands[0].element),
                "its operands differ in type",
            )?;
            one(TensorType {
                element: operands[0].element,
                shape,
            })
        }
        Op::DynamicSlice(sizes) => {
            require(
                fits_within(sizes, &first()?.shape),
                "the slice is larger than the operand",
            )?;
            check_starts(&operands[1..], sizes.len())?;
            one(TensorType::new(operands[0].element, sizes))
        }
        Op::DynamicUpdateSlice => {
            let [operand, update, starts @ ..] = operands else {
                return Err("it needs an operand and an update".into());
            };
            require(
                update.element == operand.element && fits_within(&update.shape, &operand.shape),
                "the update does not fit",
            )?;
            check_starts(starts, operand.rank())?;
            one((*operand).clone())
        }
        Op::Dot(axes) => one(dot(axes, exactly(operands)?)?),
        Op::Moment { axes, .. } => one(dot(axes, first_and_last(operands)?)?),
        Op::Normalise { axes, .. } => {
            let x = common::<2>(&first_and_last(operands)?, Domain::Floats)?;
            require(are_axes(axes, x.rank()), "an axis is out of range or used twice")?;
            one(x)
        }
        Op::Gather { indexing, sizes } | Op::Reorder { indexing, sizes } => {
            one(gather(indexing, sizes, exactly(operands)?)?)
        }
        Op::Bisect(_) => {
            let [table, queries] = exactly(operands)?;
            let are_matrices = table.rank() == 2 && queries.rank() == 2 && table.shape[0] == queries.shape[0];
            let are_numbers = table.element == queries.element && table.element != ElementType::Bool;
            require(
                are_matrices && are_numbers,
                "it needs a row of queries for each row of numbers",
            )?;
            one(TensorType::new(ElementType::I32, &queries.shape))
        }
        Op::Scatter(indexing) => scatter(indexing, operands, regions),
        Op::Map => {
            let result = regions.first().and_then(|region| region.results.first());
            let element = result.ok_or("it needs a region")?.element;
            let function = Signature {
                parameters: scalars(operands),
                results: vec![scalar(element)],
            };
            check_regions(regions, &[function])?;
            Ok(vec![TensorType::new(element, common_shape(operands)?)])
        }
        Op::Reduce { axes, .. } => {
            let inputs = reduced(operands, regions)?;
            require(
                are_axes(axes, inputs[0].rank()),
                "an axis is out of range or used twice",
            )?;
            Ok(with_shape(
                inputs,
                &pick(&inputs[0].shape, &other_axes(inputs[0].rank(), axes)),
            ))
        }
        Op::ReduceWindow(window) => {
            let inputs = reduced(operands, regions)?;
            Ok(with_shape(inputs, &places(window, &inputs[0].shape)?))
        }
        Op::Scan { axis } => {
            require(*axis < common_shape(operands)?.len(), "its axis is out of range")?;
            check_regions(regions, &[combiner(operands)]).map(|()| same())
        }
        Op::SelectAndScatter(window) => {
            let [operand, source, start] = exactly(operands)?;
            let wanted = TensorType {
                element: operand.element,
                shape: places(window, &operand.shape)?,
            };
            require(
                *source == wanted && *start == scalar(operand.element),
                "it needs a value for each window, and a scalar",
            )?;
            let sizes: Vec<_> = window.slides.iter().map(|slide| slide.size).collect();
            check_size(&[wanted.count(), shape::count(&sizes)])?;
            check_regions(regions, &[comparator(&[operand]), combiner(&[operand])])?;
            Ok(vec![operand.clone()])
        }
        Op::Sort { axis, .. } => {
            require(*axis < common_shape(operands)?.len(), "its axis is out of range")?;
            check_regions(regions, &[comparator(operands)]).map(|()| same())
        }
        Op::While => {
            let condition = Signature {
                parameters: same(),
                results: vec![scalar(ElementType::Bool)],
            };
            let body = Signature {
                parameters: same(),
                results: same(),
            };
            check_regions(regions, &[condition, body])?;
            Ok(same())
        }
        Op::Case => {
            require(
                common::<1>(operands, Domain::Bits)?.rank() == 0,
                "its index is not a scalar",
            )?;
            let results = &regions.first().ok_or("it needs a branch")?.results;
            let is_alike = |region: &Signature| region.parameters.is_empty() && region.results == *results;
            require(regions.iter().all(is_alike), "its branches differ in type")?;
            Ok(results.clone())
        }
        Op::Reveal => one(common::<1>(operands, Domain::Any)?),
        Op::SecretRandom(result) => {
            require(operands.is_empty(), "it takes no operand")?;
            require(result.element.is_integer(), "it draws only integers")?;
            one(result.clone())
        }
        Op::Random { distribution, shape } => {
            let domain = if *distribution == crate::Distribution::Normal {
                Domain::Floats
            } else {
                Domain::Any
            };
            let bounds = common::<2>(operands, domain)?;
            require(bounds.rank() == 0, "its bounds are not scalars")?;
            one(TensorType::new(bounds.element, shape))
        }
        Op::RandomBits { algorithm, result } => {
            let state = common::<1>(operands, Domain::Integers)?;
            let sized = state.shape == [2] || (state.shape == [3] && *algorithm == crate::BitAlgorithm::Philox);
            require(
                state.element == ElementType::Unsigned(64) && sized,
                "its state does not fit its algorithm",
            )?;
            Ok(vec![state, result.clone()])
        }
    }
}
