//! Loops whose condition is "public and secret". Such a loop runs until the public part is false, so its length shows
//! nothing. Once the whole condition has been false, selects keep the values that it had then.

mod apart;
mod lanes;

use std::collections::HashSet;

use tallix_ir::{Binary, Builder, Diagnostic, Direction, Fault, Op, Program, Region, Unary, Value};
use tallix_tensor::{ElementType, Literal};

use crate::dead_code::without_dead_code;
use crate::replay::{Copies, replay};
use crate::rewrite::{Candidate, Pass, Replacement, Rewriter, rewrite, tidied};
use crate::{Visibility, incomplete};

/// Gives each loop on a secret a public length, if it can. Nothing if there is no such loop. The rules refuse the rest.
pub(crate) fn bound(program: &Program, secret: &[bool]) -> Result<Option<Program>, Diagnostic> {
    let visibility = Visibility::infer(program, secret);
    let mut ends_on_a_secret = false;
    program.main.walk(&mut |instruction| {
        ends_on_a_secret |= instruction.op == Op::While && visibility.is_secret(instruction.regions[0].results[0]);
    });
    if !ends_on_a_secret {
        return Ok(None);
    }
    let functions = incomplete::Loops::default();
    let mut program = rewrite_loops(&tidied(program, secret)?, secret, &|rewriter, candidate| {
        functions.rewrite(rewriter, candidate)
    })?;
    if functions.has_found() {
        program = rewrite(&program, secret, &incomplete::vanish_at_zero)?;
    }
    let program = rewrite_loops(&program, secret, &lanes::with_public_counter)?;
    rewrite_loops(&program, secret, &to_its_bound).map(Some)
}

/// Offers `pass` the loops whose condition is secret.
fn rewrite_loops(program: &Program, secret: &[bool], pass: Pass) -> Result<Program, Diagnostic> {
    rewrite(program, secret, &|rewriter, candidate| match candidate.op {
        Op::While if rewriter.is_secret(candidate.regions[0].results[0]) => pass(rewriter, candidate),
        _ => Ok(None),
    })
}

/// One of the things that must all hold for a loop to go on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Conjunct {
    value: Value,
    is_negated: bool,
}

/// It looks through `a and b`, and through `not (a or b)`.
fn conjuncts(rewriter: &Rewriter, condition: Value) -> Vec<Conjunct> {
    let mut conjuncts = Vec::new();
    let mut seen = HashSet::new();
    let mut open = vec![Conjunct {
        value: condition,
        is_negated: false,
    }];
    while let Some(conjunct @ Conjunct { value, is_negated }) = open.pop() {
        if !seen.insert(conjunct) {
            continue;
        }
        let joiner = if is_negated { Binary::Or } else { Binary::And };
        if let Some(sides) = rewriter.operands::<2>(value, &Op::Binary(joiner)) {
            open.extend(sides.map(|value| Conjunct { value, is_negated }));
        } else if let Some(value) = rewriter.argument(value, Unary::Not) {
            let is_negated = !is_negated;
            open.push(Conjunct { value, is_negated });
        } else if let Some(value) = before_conversion(rewriter, value) {
            open.push(Conjunct { value, is_negated });
        } else {
            conjuncts.push(conjunct);
        }
    }
    conjuncts
}

/// JAX converts a boolean to a boolean by `x != false`, and then `convert`.
fn before_conversion(rewriter: &Rewriter, value: Value) -> Option<Value> {
    let is_boolean = |&x: &Value| rewriter.builder.element(x) == ElementType::Bool;
    if let Some([x]) = rewriter.operands(value, &Op::Convert(ElementType::Bool)) {
        return Some(x).filter(is_boolean);
    }
    let [x, other] = rewriter.compared(value, Direction::NotEqual)?;
    let (other, _) = rewriter.before_broadcast(other);
    Some(x).filter(|x| is_boolean(x) && rewriter.uniform(other) == Some(0.0))
}

/// The values of the condition that a trip can change. A bound that is not among them would never end the loop.
fn changing(condition: &Region, body: &Region) -> HashSet<Value> {
    let is_changed = |&position: &usize| body.results[position] != body.parameters[position];
    let changed = (0..body.parameters.len()).filter(is_changed);
    let mut changing: HashSet<_> = changed.map(|position| condition.parameters[position]).collect();
    for instruction in &condition.body {
        let mut inputs = instruction.inputs().into_iter();
        if inputs.any(|input| changing.contains(&input)) {
            changing.extend(&instruction.results);
        }
    }
    changing
}

/// Whether a conjunct compares a counter that steps away from its limit, as `step >= 0` does. That is no bound.
fn moves_away(rewriter: &Rewriter, candidate: &Candidate, conjunct: Conjunct) -> bool {
    let [condition, body] = &candidate.regions[..] else {
        return false;
    };
    let Some(comparison) = rewriter.definition(conjunct.value) else {
        return false;
    };
    let Op::Compare { direction, .. } = comparison.op else {
        return false;
    };
    let constant = |value| rewriter.uniform(rewriter.before_broadcast(value).0);
    // How much a trip adds to a side of the comparison.
    let step = |side: Value| {
        let Some(position) = condition.parameters.iter().position(|&parameter| parameter == side) else {
            return constant(side).map(|_| 0.0);
        };
        let (old, new) = (body.parameters[position], body.results[position]);
        let by = |op| {
            rewriter
                .operands(new, &Op::Binary(op))
                .filter(|&[x, _]| x == old)
                .and_then(|[_, step]| constant(step))
        };
        by(Binary::Add)
            .or(by(Binary::Subtract).map(|step| -step))
            .or((new == old).then_some(0.0))
    };
    let Some((left, right)) = step(comparison.operands[0]).zip(step(comparison.operands[1])) else {
        return false;
    };
    let is_ordering = !matches!(direction, Direction::Equal | Direction::NotEqual);
    is_ordering && direction.holds(left.partial_cmp(&right)) != conjunct.is_negated
}

fn all_hold(builder: &mut Builder, conjuncts: &[Conjunct], copies: &Copies) -> Result<Value, Fault> {
    let mut all = builder.constant(Literal::splat(ElementType::Bool, &[], 1.0))?;
    for conjunct in conjuncts {
        let mut holds = copies.of(conjunct.value);
        if conjunct.is_negated {
            holds = builder.unary(Unary::Not, holds)?;
        }
        all = builder.binary(Binary::And, all, holds)?;
    }
    Ok(all)
}

/// The new loop carries the old one's values, then whether that is still running, and then a kept copy of each public
/// value that changes. The public ones themselves run on, since the bound reads them.
fn to_its_bound(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let [condition, body] = &candidate.regions[..] else {
        return Ok(None);
    };
    let mut bounds = conjuncts(rewriter, condition.results[0]);
    bounds.retain(|conjunct| !rewriter.is_secret(conjunct.value));
    let changing = changing(condition, body);
    let may_end = |bound: &Conjunct| changing.contains(&bound.value) && !moves_away(rewriter, candidate, *bound);
    if !bounds.iter().any(may_end) {
        return Ok(None);
    }
    let count = body.parameters.len();
    let changed = (0..count).filter(|&position| body.results[position] != body.parameters[position]);
    let (secret, public): (Vec<_>, Vec<_>) =
        changed.partition(|&position| rewriter.is_secret(body.parameters[position]));

    let builder = &mut rewriter.builder;
    let mut starts = candidate.operands.clone();
    starts.push(builder.constant(Literal::splat(ElementType::Bool, &[], 1.0))?);
    starts.extend(public.iter().map(|&position| candidate.operands[position]));

    let carried = builder.begin_region(builder.types_of(&starts));
    let copies = replay(builder, condition, &carried[..count])?;
    let is_within_bounds = all_hold(builder, &bounds, &copies)?;
    let new_condition = without_dead_code(builder.end_region(vec![is_within_bounds]));

    let carried = builder.begin_region(builder.types_of(&starts));
    let goes_on = replay(builder, condition, &carried[..count])?.of(condition.results[0]);
    let is_running = builder.binary(Binary::And, carried[count], goes_on)?;
    let mut next = replay(builder, body, &carried[..count])?.of_all(&body.results);
    next.push(is_running);
    let mut while_running = |new, old| {
        let is_running = builder.stretch(is_running, &builder.shape(old))?;
        builder.select(is_running, new, old)
    };
    for &position in &secret {
        next[position] = while_running(next[position], carried[position])?;
    }
    for (&position, &kept) in public.iter().zip(&carried[count + 1..]) {
        next.push(while_running(next[position], kept)?);
    }
    let new_body = builder.end_region(next);

    let mut results = builder.emit(Op::While, &starts, vec![new_condition, new_body])?;
    let kept = results.split_off(count + 1);
    results.truncate(count);
    for (&position, kept) in public.iter().zip(kept) {
        results[position] = kept;
    }
    Ok(Some(results))
}
