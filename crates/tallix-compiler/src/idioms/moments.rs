//! Means of products, variances, lengths and normalisations. Their squares leave the range long before their results do,
//! so each becomes one op.
//!
//! A program's ops are met in order, and each takes in the `Moment` before it. What is left unused is dropped.

use tallix_ir::{Affine, Binary, DotAxes, Fault, Op, Unary, Value};
use tallix_tensor::Movement;
use tallix_tensor::shape::{self, collapsed, other_axes, pick};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by};

/// How many ops a match looks back through. It also limits the squares of a distance.
const MOST_DEPTH: usize = 8;

/// A mean's factor has been rounded to its type, and may divide by a term fewer than there are.
const MEAN_SLACK: f64 = 1.01;

/// factor·(a sum of products) + addend.
#[derive(Clone)]
struct Sum {
    /// One for squares.
    operands: Vec<Value>,
    axes: DotAxes,
    factor: f64,
    addend: f64,
}

impl Sum {
    fn new([x, y]: [Value; 2], axes: DotAxes) -> Self {
        Self {
            operands: if x == y { vec![x] } else { vec![x, y] },
            axes,
            factor: 1.0,
            addend: 0.0,
        }
    }

    fn times(self, factor: f64) -> Self {
        Self {
            factor: self.factor * factor,
            addend: self.addend * factor,
            ..self
        }
    }

    fn terms(&self, rewriter: &Rewriter) -> usize {
        shape::count(&pick(&rewriter.builder.shape(self.operands[0]), &self.axes.summed[0]))
    }

    fn is_elementwise(&self, rewriter: &Rewriter) -> bool {
        let shapes: Vec<_> = self.operands.iter().map(|&x| rewriter.builder.shape(x)).collect();
        shapes.first() == shapes.last() && self.axes == DotAxes::elementwise(shapes[0].len(), &self.axes.summed[0])
    }

    /// Whether it is never negative.
    fn is_of_squares(&self, rewriter: &Rewriter) -> bool {
        self.operands.len() == 1 && self.is_elementwise(rewriter) && self.factor > 0.0 && self.addend >= 0.0
    }

    /// Whether it is a mean of products or a covariance. A product of two different matrices is left as it is: that is
    /// a layer or a gradient, whose sums are in range, and which would cost many times as much.
    fn is_mean(&self, rewriter: &Rewriter) -> bool {
        let untransposed = |&x: &Value| match rewriter.definition(x) {
            Some(found) if matches!(found.op, Op::Move(Movement::Transpose(_))) => found.operands[0],
            _ => x,
        };
        let has_one_source = self.operands.first().map(untransposed) == self.operands.last().map(untransposed);
        let terms = self.terms(rewriter) as f64;
        let is_small = 0.0 < self.factor && self.factor < 1.0 && self.factor * (terms - 1.0) <= MEAN_SLACK;
        is_small && (has_one_source || self.is_elementwise(rewriter))
    }

    fn affine(&self) -> Affine {
        Affine::new(self.factor, self.addend)
    }

    fn emit(&self, rewriter: &mut Rewriter, is_rooted: bool) -> Result<Value, Fault> {
        let op = Op::Moment {
            axes: self.axes.clone(),
            affine: self.affine(),
            is_rooted,
        };
        rewriter.builder.op(op, &self.operands)
    }
}

/// What `value` is, before any views that only change its shape.
fn unviewed(rewriter: &Rewriter, mut value: Value) -> Value {
    let count = |value| rewriter.builder.type_of(value).count();
    for _ in 0..MOST_DEPTH {
        let Some(view) = rewriter.definition(value) else { break };
        let keeps_order = match &view.op {
            Op::Move(Movement::Reshape(_)) => true,
            Op::Move(Movement::Broadcast { axes, .. }) => axes.is_sorted() && count(view.operands[0]) == count(value),
            _ => false,
        };
        if !keeps_order {
            break;
        }
        value = view.operands[0];
    }
    value
}

fn factors(rewriter: &Rewriter, product: Value) -> Option<[Value; 2]> {
    let square = || {
        let [x, power] = rewriter.operands(product, &Op::Binary(Binary::Power))?;
        (rewriter.uniform(power) == Some(2.0)).then_some([x, x])
    };
    rewriter
        .operands(product, &Op::Binary(Binary::Multiply))
        .or_else(square)
}

/// What `value` is a plain sum of, and along which axes.
fn summed(rewriter: &Rewriter, value: Value) -> Option<(Value, Vec<usize>)> {
    let reduce = rewriter.definition(value)?;
    let (Op::Reduce { axes, .. }, &[terms, start]) = (&reduce.op, &reduce.operands[..]) else {
        return None;
    };
    let adds = reduce.regions[0].as_reorderable() == Some(Binary::Add) && rewriter.uniform(start) == Some(0.0);
    adds.then(|| (terms, axes.clone()))
}

/// The other operand and the factor, if `op` scales it by a constant.
fn scaling(rewriter: &Rewriter, op: &Op, operands: &[Value]) -> Option<(Value, f64)> {
    let by = |x: Value, constant: Value| Some((x, rewriter.uniform(constant).filter(|constant| constant.is_normal())?));
    match (op, operands) {
        (Op::Binary(Binary::Multiply), &[x, y]) => by(x, y).or(by(y, x)),
        (Op::Binary(Binary::Divide), &[x, y]) => by(x, y).map(|(x, divisor)| (x, divisor.recip())),
        _ => None,
    }
}

fn as_sum(rewriter: &Rewriter, value: Value, depth: usize) -> Option<Sum> {
    let value = unviewed(rewriter, value);
    if let Some((products, axes)) = summed(rewriter, value) {
        let rank = rewriter.builder.shape(products).len();
        return Some(Sum::new(
            factors(rewriter, products)?,
            DotAxes::elementwise(rank, &axes),
        ));
    }
    let found = rewriter.definition(value).filter(|_| depth > 0)?;
    let inner = |value| as_sum(rewriter, value, depth - 1);
    if let Some((x, factor)) = scaling(rewriter, &found.op, &found.operands) {
        return Some(inner(x)?.times(factor));
    }
    match (&found.op, &found.operands[..]) {
        (Op::Dot(axes), &[x, y]) => Some(Sum::new([x, y], axes.clone())),
        (
            Op::Moment {
                axes,
                affine,
                is_rooted: false,
            },
            operands,
        ) => Some(Sum {
            operands: operands.to_vec(),
            axes: axes.clone(),
            factor: affine.factor(),
            addend: affine.addend(),
        }),
        (Op::Binary(Binary::Add), &[x, y]) => {
            let (sum, addend) = rewriter
                .uniform(y)
                .map(|addend| (x, addend))
                .or(rewriter.uniform(x).map(|addend| (y, addend)))?;
            let sum = inner(sum).filter(|_| addend.abs() < 1.0)?;
            Some(Sum {
                addend: sum.addend + addend,
                ..sum
            })
        }
        (Op::Binary(Binary::Maximum), _) => {
            inner(rewriter.beside(value, Binary::Maximum, 0.0)?).filter(|sum| sum.is_of_squares(rewriter))
        }
        _ => None,
    }
}

/// The x, y and so on of x² + y² + ….
fn coordinates(rewriter: &Rewriter, value: Value, depth: usize) -> Option<Vec<Value>> {
    if let Some([x, y]) = factors(rewriter, value) {
        return (x == y).then(|| vec![x]);
    }
    let [left, right] = rewriter
        .operands(value, &Op::Binary(Binary::Add))
        .filter(|_| depth > 0)?;
    let all = [
        coordinates(rewriter, left, depth - 1)?,
        coordinates(rewriter, right, depth - 1)?,
    ]
    .concat();
    (all.len() <= MOST_DEPTH).then_some(all)
}

/// The sum of squares that `value` is. Those of a distance are first put side by side.
fn squares(rewriter: &mut Rewriter, value: Value) -> Result<Option<Sum>, Fault> {
    if let Some(sum) = as_sum(rewriter, value, MOST_DEPTH) {
        return Ok(sum.is_of_squares(rewriter).then_some(sum));
    }
    let Some(coordinates) = coordinates(rewriter, value, MOST_DEPTH) else {
        return Ok(None);
    };
    let builder = &mut rewriter.builder;
    let column = [builder.type_of(value).count(), 1];
    let columns: Vec<_> = coordinates
        .into_iter()
        .map(|x| builder.reshape(x, &column))
        .collect::<Result<_, _>>()?;
    let rows = builder.concatenate(&columns, 1)?;
    Ok(Some(Sum::new([rows, rows], DotAxes::elementwise(column.len(), &[1]))))
}

/// A tensor whose elements are each repeated, as `jnp.repeat` spells it. Flax's group norm does so with its variances.
struct Repetition {
    source: Value,
    broadcast: Op,
}

impl Repetition {
    fn of(rewriter: &Rewriter, value: Value) -> Option<Self> {
        let reshape = rewriter.definition(value)?;
        let broadcast = rewriter.definition(*reshape.operands.first()?)?;
        let ops = (&broadcast.op, &reshape.op);
        matches!(
            ops,
            (Op::Move(Movement::Broadcast { .. }), Op::Move(Movement::Reshape(_)))
        )
        .then(|| Self {
            source: broadcast.operands[0],
            broadcast: broadcast.op.clone(),
        })
    }
}

/// The root of `value`, if that is a repeated sum of squares plus an epsilon.
fn repeated_size(rewriter: &mut Rewriter, value: Value) -> Result<Option<Value>, Fault> {
    let parts = || {
        let [repeated, epsilon] = rewriter.operands(value, &Op::Binary(Binary::Add))?;
        let repetition = Repetition::of(rewriter, repeated)?;
        let mut sum = as_sum(rewriter, repetition.source, MOST_DEPTH)?;
        sum.addend += rewriter.uniform(epsilon).filter(|epsilon| epsilon.abs() < 1.0)?;
        sum.is_of_squares(rewriter).then_some((sum, repetition))
    };
    let Some((sum, repetition)) = parts() else {
        return Ok(None);
    };
    let size = sum.emit(rewriter, true)?;
    let builder = &mut rewriter.builder;
    let size = builder.reshape(size, &builder.shape(repetition.source))?;
    let spread = builder.op(repetition.broadcast, &[size])?;
    builder.reshape(spread, &builder.shape(value)).map(Some)
}

fn is_repeated_size(rewriter: &Rewriter, value: Value) -> bool {
    let source = Repetition::of(rewriter, value).map(|repetition| unviewed(rewriter, repetition.source));
    source.is_some_and(|source| Size::of(rewriter, source, Vec::new()).is_some())
}

/// mean(x²) − mean(x)², as the mean of the squares of x less its mean.
fn variance(rewriter: &mut Rewriter, of_squares: Value, squared: Value) -> Result<Option<Sum>, Fault> {
    let parts = || {
        let sum =
            as_sum(rewriter, of_squares, MOST_DEPTH).filter(|sum| sum.is_of_squares(rewriter) && sum.addend == 0.0)?;
        let [mean, _] = factors(rewriter, unviewed(rewriter, squared)).filter(|[mean, again]| mean == again)?;
        let mean = unviewed(rewriter, mean);
        let found = rewriter.definition(mean)?;
        let (total, factor) = scaling(rewriter, &found.op, &found.operands)?;
        let (x, axes) = summed(rewriter, unviewed(rewriter, total))?;
        let is_of_one_term = (factor * sum.terms(rewriter) as f64 - 1.0).abs() <= f64::from(f32::EPSILON);
        let is_alike = x == sum.operands[0] && axes == sum.axes.summed[0] && factor == sum.factor;
        (is_alike && is_of_one_term).then_some((sum, mean))
    };
    let Some((sum, mean)) = parts() else { return Ok(None) };
    let builder = &mut rewriter.builder;
    let x = sum.operands[0];
    let mean = builder.reshape(mean, &collapsed(&builder.shape(x), &sum.axes.summed[0]))?;
    let centred = builder.binary_stretched(Binary::Subtract, x, mean)?;
    Ok(Some(Sum {
        operands: vec![centred],
        ..sum
    }))
}

/// A root of a sum of squares, and where it varies in a tensor that it is broadcast to.
struct Size {
    value: Value,
    sum: Sum,
    varies_along: Vec<usize>,
}

impl Size {
    fn of(rewriter: &Rewriter, value: Value, varies_along: Vec<usize>) -> Option<Self> {
        let found = rewriter.definition(value)?;
        let Op::Moment {
            axes,
            affine,
            is_rooted: true,
        } = &found.op
        else {
            return None;
        };
        let sum = Sum {
            operands: found.operands.clone(),
            axes: axes.clone(),
            factor: affine.factor(),
            addend: affine.addend(),
        };
        Some(Self {
            value,
            sum,
            varies_along,
        })
    }

    /// Of which `spread` is the reciprocal, broadcast.
    fn under(rewriter: &Rewriter, spread: Value) -> Option<Self> {
        let (reciprocal, varies_along) = rewriter.before_broadcast(spread);
        let [one, size] = rewriter.operands(reciprocal, &Op::Binary(Binary::Divide))?;
        Self::of(rewriter, unviewed(rewriter, size), varies_along).filter(|_| rewriter.uniform(one) == Some(1.0))
    }

    /// y over it, if it is the size of y's own rows, or of rows of y's shape.
    fn normalised(&self, rewriter: &mut Rewriter, y: Value) -> Result<Option<Value>, Fault> {
        let x = self.sum.operands[0];
        let axes = self.sum.axes.summed[0].clone();
        let shape = rewriter.builder.shape(y);
        // A gain that is broadcast over the rows waits for the rows themselves. See `product`.
        let (source, _) = rewriter.before_broadcast(y);
        let is_broadcast = rewriter.builder.type_of(source).count() < shape::count(&shape);
        let kept = other_axes(shape.len(), &axes)
            .into_iter()
            .filter(|&axis| shape[axis] > 1);
        if is_broadcast || rewriter.builder.shape(x) != shape || !kept.eq(self.varies_along.iter().copied()) {
            return Ok(None);
        }
        let operands = if x == y { vec![x] } else { vec![x, y] };
        rewriter
            .builder
            .op(
                Op::Normalise {
                    axes,
                    affine: self.sum.affine(),
                },
                &operands,
            )
            .map(Some)
    }

    /// y over it. A reciprocal would have too few bits once the size is large.
    fn divide(&self, rewriter: &mut Rewriter, y: Value) -> Result<Value, Fault> {
        if let Some(normalised) = self.normalised(rewriter, y)? {
            return Ok(normalised);
        }
        let builder = &mut rewriter.builder;
        let shape = builder.shape(y);
        let sizes = builder.reshape(self.value, &pick(&shape, &self.varies_along))?;
        let spread = builder.broadcast(sizes, &shape, &self.varies_along)?;
        builder.binary(Binary::Divide, y, spread)
    }
}

/// y·(1 / size), or y·(gain / size), which is what Flax's y·((1 / size)·gain) has become.
fn product(rewriter: &mut Rewriter, y: Value, factor: Value) -> Result<Option<Value>, Fault> {
    if let Some(size) = Size::under(rewriter, factor) {
        return size.divide(rewriter, y).map(Some);
    }
    let Some([gain, spread]) = rewriter.operands(factor, &Op::Binary(Binary::Divide)) else {
        return Ok(None);
    };
    // If y is the gain, the rows have been divided already.
    let distinct = |value| rewriter.builder.type_of(rewriter.before_broadcast(value).0).count();
    if distinct(y) < distinct(gain) && rewriter.uniform(gain).is_none() {
        return Ok(None);
    }
    if is_repeated_size(rewriter, spread) {
        let normalised = rewriter.builder.binary(Binary::Divide, y, spread)?;
        return match rewriter.uniform(gain) {
            Some(1.0) => Ok(Some(normalised)),
            _ => rewriter.builder.binary(Binary::Multiply, normalised, gain).map(Some),
        };
    }
    let (size, varies_along) = rewriter.before_broadcast(spread);
    let Some(size) = Size::of(rewriter, size, varies_along) else {
        return Ok(None);
    };
    let normalised = size.divide(rewriter, y)?;
    rewriter.builder.binary(Binary::Multiply, normalised, gain).map(Some)
}

/// The x of `root`(x), or of x to the power that is the same.
fn radicand(rewriter: &Rewriter, candidate: &Candidate, root: Unary, exponent: f64) -> Option<Value> {
    match (candidate.op, &candidate.operands[..]) {
        (Op::Unary(op), &[x]) if *op == root => Some(x),
        (Op::Binary(Binary::Power), &[x, power]) if rewriter.uniform(power) == Some(exponent) => Some(x),
        _ => None,
    }
}

/// 1 / √value, if that is a sum of squares or a repeated one.
fn reciprocal_size(rewriter: &mut Rewriter, value: Value) -> Result<Option<Value>, Fault> {
    let size = match squares(rewriter, value)? {
        Some(sum) => Some(sum.emit(rewriter, true)?),
        None => repeated_size(rewriter, value)?,
    };
    let Some(size) = size else { return Ok(None) };
    let one = rewriter.builder.full(size, 1.0)?;
    rewriter.builder.binary(Binary::Divide, one, size).map(Some)
}

pub(super) fn rewrite(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let declared = rewriter.builder.type_of(candidate.operands[0]).clone();
    if !declared.element.is_float() || declared.count() == 0 {
        return Ok(None);
    }
    let mean = scaling(rewriter, candidate.op, &candidate.operands)
        .and_then(|(x, factor)| Some(as_sum(rewriter, x, MOST_DEPTH)?.times(factor)));
    let result = match (candidate.op, &candidate.operands[..]) {
        _ if let Some(sum) = mean.filter(|sum| sum.is_mean(rewriter)) => Some(sum.emit(rewriter, false)?),
        (Op::Binary(Binary::Subtract), &[x, y]) => variance(rewriter, x, y)?
            .map(|sum| sum.emit(rewriter, false))
            .transpose()?,
        _ if let Some(x) = radicand(rewriter, candidate, Unary::Sqrt, 0.5) => {
            squares(rewriter, x)?.map(|sum| sum.emit(rewriter, true)).transpose()?
        }
        _ if let Some(x) = radicand(rewriter, candidate, Unary::Rsqrt, -0.5) => reciprocal_size(rewriter, x)?,
        (Op::Binary(Binary::Divide), &[y, spread]) => {
            let (size, varies_along) = rewriter.before_broadcast(spread);
            match Size::of(rewriter, size, varies_along) {
                Some(size) => size.normalised(rewriter, y)?,
                None => None,
            }
        }
        (Op::Binary(Binary::Multiply), &[x, y]) => match product(rewriter, x, y)? {
            None => product(rewriter, y, x)?,
            found => found,
        },
        _ => None,
    };
    match result {
        Some(result) if rewriter.builder.shape(result) == declared.shape => replaced_by(result),
        Some(result) => replaced_by(rewriter.builder.reshape(result, &declared.shape)?),
        None => Ok(None),
    }
}
