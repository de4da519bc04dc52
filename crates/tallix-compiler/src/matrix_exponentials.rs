//! `jax.scipy.linalg.expm`.
//!
//! JAX picks a Padé approximant by the matrix's norm. That branches on a secret, and the coefficients leave the range
//! of fixed point. So the spelling is known by what it computes: all that leads from one matrix to a result is run on
//! sample matrices, and is replaced if it gives their exponentials.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tallix_eval::Budget;
use tallix_eval::functions::real;
use tallix_ir::Binary::{Divide, Multiply};
use tallix_ir::{Builder, Diagnostic, Direction, DotAxes, Fault, Instruction, Op, Program, Region, Unary, Value};
use tallix_tensor::{ElementType, Literal, TensorType};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by, rewrite, tidied};

/// A matrix is halved until its norm is at most this. Each halving costs a squaring, which doubles the error.
const LARGEST_NORM: f64 = 2.0;
/// A larger norm than these halvings mend gives NaN, about where JAX's does.
const MOST_HALVINGS: usize = 18;
/// The next term of the series is below the type's precision.
const TERMS_FOR_F32: u32 = 14;
const TERMS_FOR_F64: u32 = 23;

/// These limit the work of trying, to a few seconds for a whole program.
const MOST_TRIES: usize = 256;
const MOST_OPS: usize = 1 << 13;
const MOST_ELEMENTS: usize = 1 << 27;
const MOST_ENTRIES: usize = 1 << 16;

/// Nothing if the program cannot hold that spelling, which solves a system and may give NaN.
pub(crate) fn replace(program: &Program, secret: &[bool]) -> Result<Option<Program>, Diagnostic> {
    let mut has_pivots = false;
    let mut has_nan = false;
    program.main.walk(&mut |instruction| {
        has_pivots |= instruction.site.gives_pivots;
        has_nan |= matches!(&instruction.op, Op::Constant(literal) if literal.shape().is_empty() && literal.floats()[0].is_nan());
    });
    if !has_pivots || !has_nan {
        return Ok(None);
    }
    let tries = Cell::new(0);
    let budget = RefCell::new(Budget::new(MOST_ELEMENTS));
    let pass = |rewriter: &mut Rewriter, candidate: &Candidate| {
        if !may_end_a_spelling(rewriter, candidate) || tries.replace(tries.get() + 1) >= MOST_TRIES {
            return Ok(None);
        }
        replace_one(rewriter, candidate, &mut budget.borrow_mut())
    };
    rewrite(&tidied(program, secret)?, secret, &pass).map(Some)
}

/// It ends by choosing NaN if the norm is too large. `vmap` makes that branch a select.
fn may_end_a_spelling(rewriter: &Rewriter, candidate: &Candidate) -> bool {
    let is_nan = |&value: &Value| {
        let (source, _) = rewriter.before_broadcast(value);
        rewriter.uniform(source).is_some_and(f64::is_nan)
    };
    let has_nan = match candidate.op {
        Op::Select => candidate.operands.iter().any(is_nan),
        Op::Case => candidate.regions.iter().any(|branch| branch.results.iter().any(is_nan)),
        _ => false,
    };
    has_nan && candidate.old_results.len() == 1 && rewriter.is_secret(candidate.operands[0])
}

/// What is emitted for a failed try is dead code.
fn replace_one(rewriter: &mut Rewriter, candidate: &Candidate, budget: &mut Budget) -> Replacement {
    let end = rewriter
        .builder
        .emit(candidate.op.clone(), &candidate.operands, candidate.regions.clone())?[0];
    let declared = rewriter.builder.type_of(end).clone();
    let is_square = matches!(declared.shape[..], [.., rows, columns] if rows == columns);
    if !is_square || !(1..=MOST_ENTRIES).contains(&declared.count()) {
        return Ok(None);
    }
    let Some(spelling) = spelling(rewriter, end) else {
        return Ok(None);
    };
    let source = spelling.parameters[0];
    if *rewriter.builder.type_of(source) != declared
        || !is_jaxs_own(&spelling)
        || !is_exponential(&rewriter.builder, &spelling, budget)?
    {
        return Ok(None);
    }
    replaced_by(exponential(&mut rewriter.builder, source)?)
}

/// Samples cannot show that a user's own guard round the function never fires. But JAX's spelling ends first, and so
/// has been replaced by then, by one that solves no system.
fn is_jaxs_own(spelling: &Region) -> bool {
    let mut solves = false;
    let mut has_effects = false;
    spelling.walk(&mut |instruction| {
        solves |= instruction.site.gives_pivots;
        has_effects |= instruction.op == Op::Reveal || instruction.op.is_random();
    });
    solves && !has_effects
}

/// All that computes `end` from one secret and constants. It walks back from the latest secret, until all paths have
/// met.
fn spelling(rewriter: &Rewriter, end: Value) -> Option<Region> {
    let mut steps: BTreeMap<Value, Arc<Instruction>> = BTreeMap::new();
    let mut secret = BTreeSet::from([end]);
    let mut public = Vec::new();
    while secret.len() > 1 || steps.is_empty() || !public.is_empty() {
        let step = rewriter.definition(public.pop().or_else(|| secret.pop_last())?)?;
        if steps.len() == MOST_OPS {
            return None;
        }
        if steps.insert(step.results[0], step.clone()).is_none() {
            let (new_secrets, new_public): (Vec<_>, Vec<_>) =
                step.inputs().into_iter().partition(|&input| rewriter.is_secret(input));
            secret.extend(new_secrets);
            public.extend(new_public);
        }
    }
    Some(Region {
        parameters: vec![secret.pop_last()?],
        body: steps.into_values().collect(),
        results: vec![end],
    })
}

/// A small matrix, larger ones for each of JAX's approximants and for its squarings, and one far beyond. All but the
/// last are dense and not symmetric.
fn samples(declared: &TensorType) -> Vec<Literal> {
    const NORMS: [f64; 4] = [0.25, 1.5, 3.5, 12.0];
    const FAR: f64 = -1e5;
    let size = declared.shape[declared.rank() - 1];
    let filled = |entry: &dyn Fn(usize) -> f64| {
        Literal::from_floats(declared.element, &declared.shape, (0..declared.count()).map(entry))
    };
    let scattered = |position: usize| real(Unary::Sin, (position * position + 1) as f64);
    let mut samples = Vec::from(NORMS.map(|norm| filled(&|position| scattered(position) * norm * 1.5 / size as f64)));
    samples.push(filled(&|position| {
        if position / size % size == position % size {
            FAR
        } else {
            0.0
        }
    }));
    samples
}

fn is_exponential(builder: &Builder, spelling: &Region, budget: &mut Budget) -> Result<bool, Fault> {
    /// Of the largest entry. JAX's own approximants err by some 1e-5 in `f32`.
    const TOLERANCE: f64 = 1e-3;
    let declared = builder.type_of(spelling.parameters[0]);
    let mut own = Builder::default();
    let matrix = own.begin_region([declared.clone()])[0];
    let result = exponential(&mut own, matrix)?;
    let series = own.end_region(vec![result]);
    for sample in samples(declared) {
        let got = budget.run(&|value| builder.type_of(value), spelling, vec![sample.clone()]);
        let wanted = budget.run(&|value| own.type_of(value), &series, vec![sample]);
        let Some((got, wanted)) = got.zip(wanted) else {
            return Ok(false);
        };
        let wanted = wanted[0].floats();
        let largest = wanted.iter().fold(1.0, |largest: f64, entry| largest.max(entry.abs()));
        let agrees = |(got, wanted): (f64, f64)| (got - wanted).abs() <= TOLERANCE * largest;
        if !got[0].floats().into_iter().zip(wanted).all(agrees) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Tensors here are [batch, row, column].
fn times(builder: &mut Builder, x: Value, y: Value) -> Result<Value, Fault> {
    let axes = DotAxes {
        batch: [vec![0], vec![0]],
        summed: [vec![2], vec![1]],
    };
    builder.dot(x, y, axes)
}

/// The largest sum of a column's magnitudes, with the shape [batch, 1, 1].
fn norm(builder: &mut Builder, matrices: Value) -> Result<Value, Fault> {
    let magnitudes = builder.unary(Unary::Abs, matrices)?;
    let sums = builder.sum(magnitudes, &[1])?;
    let largest = builder.largest(sums, &[1])?;
    builder.reshape(largest, &[builder.shape(matrices)[0], 1, 1])
}

/// exp(A) = exp(A / 2^s)^(2^s), with Taylor's series for the inner one. Every squaring runs, and a select keeps the
/// first s.
fn exponential(builder: &mut Builder, operand: Value) -> Result<Value, Fault> {
    let declared = builder.type_of(operand).clone();
    let size = declared.shape[declared.rank() - 1];
    let shape = [declared.count() / (size * size), size, size];
    let matrices = builder.reshape(operand, &shape)?;
    let norm = norm(builder, matrices)?;

    // Whether each halving is needed, and one more for a norm that is too large.
    let mut is_needed = Vec::new();
    let mut divisor = builder.full(norm, 1.0)?;
    for halving in 0..=MOST_HALVINGS {
        let power = f64::from(1 << halving);
        let is_above = builder.compare_constant(Direction::Greater, norm, LARGEST_NORM * power)?;
        let as_number = builder.convert(is_above, declared.element)?;
        let doubling = builder.binary_constant(Multiply, as_number, power)?;
        divisor = builder.add(divisor, doubling)?;
        is_needed.push(builder.stretch(is_above, &shape)?);
    }
    let small = builder.binary_stretched(Divide, matrices, divisor)?;

    let rows = builder.iota(&shape, 1)?;
    let columns = builder.iota(&shape, 2)?;
    let is_diagonal = builder.compare(Direction::Equal, rows, columns)?;
    let identity = builder.convert(is_diagonal, declared.element)?;
    let terms = if declared.element == ElementType::F64 {
        TERMS_FOR_F64
    } else {
        TERMS_FOR_F32
    };
    let mut result = identity;
    for term in (1..=terms).rev() {
        let product = times(builder, small, result)?;
        let rest = builder.binary_constant(Divide, product, term.into())?;
        result = builder.add(identity, rest)?;
    }

    for &is_needed in &is_needed[..MOST_HALVINGS] {
        let square = times(builder, result, result)?;
        result = builder.select(is_needed, square, result)?;
    }
    let result = builder.constant_if(is_needed[MOST_HALVINGS], f64::NAN, result)?;
    builder.reshape(result, &declared.shape)
}
