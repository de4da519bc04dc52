//! `tallix.reveal`, which makes a secret public: where it may stand, and how to rehearse a program that it steers.

use std::collections::HashSet;

use tallix_ir::{Binary, Diagnostic, Instruction, Op, Program, Region, Value};
use tallix_tensor::{ElementType, Literal};
use tallix_text::Advice;

use crate::Visibility;
use crate::replay::replay;
use crate::rewrite::{Candidate, Replacement, Rewriter, rewrite};
use crate::visibility::spread;

/// Refuses a reveal in code that the parties run more often than JAX would. It would open values that the program never
/// has.
pub(crate) fn check(program: &Program, secret: &[bool]) -> Result<(), Diagnostic> {
    if program.reveals().is_empty() {
        return Ok(());
    }
    check_region(&program.main, &Visibility::infer(program, secret), None)
}

/// Why an op's regions run on values that JAX would not give them, if they do.
fn doubt(instruction: &Instruction, visibility: &Visibility) -> Option<&'static str> {
    match instruction.op {
        Op::While => visibility
            .is_secret(instruction.regions[0].results[0])
            .then_some("a loop that ends on a secret, which runs on after its end"),
        Op::Case => visibility
            .is_secret(instruction.operands[0])
            .then_some("a branch on a secret, which runs even if it is not taken"),
        _ => Some("a function that another op applies to its elements"),
    }
}

fn check_region(region: &Region, visibility: &Visibility, outer_doubt: Option<&str>) -> Result<(), Diagnostic> {
    for instruction in &region.body {
        if let (Op::Reveal, Some(place)) = (&instruction.op, outer_doubt) {
            return Err(Diagnostic {
                help: Some(Advice::default().say("reveal the whole condition, or move the reveal outside")),
                ..Diagnostic::at_site(&instruction.site, format!("`tallix.reveal` stands in {place}"))
            });
        }
        for inner in &instruction.regions {
            check_region(
                inner,
                visibility,
                outer_doubt.or_else(|| doubt(instruction, visibility)),
            )?;
        }
    }
    Ok(())
}

/// A compiled program for a run without data, in which each loop that a revealed value ends makes one trip. Nothing if
/// there is no such loop.
pub fn for_rehearsal(program: &Program, secret: &[bool]) -> Result<Option<Program>, Diagnostic> {
    let reveals = program.reveals();
    if reveals.is_empty() {
        return Ok(None);
    }
    let revealed = reveals.iter().map(|reveal| ((), reveal.results[0]));
    let steered = spread(program, revealed, |_| false);
    let mut loops: HashSet<Value> = HashSet::new();
    program.main.walk(&mut |instruction| {
        if instruction.op == Op::While && steered[instruction.regions[0].results[0].index()].is_some() {
            loops.extend(instruction.results.first());
        }
    });
    let pass = |rewriter: &mut Rewriter, candidate: &Candidate| match candidate.old_results.first() {
        Some(first) if loops.contains(first) => with_one_trip(rewriter, candidate),
        _ => Ok(None),
    };
    rewrite(program, secret, &pass).map(Some)
}

/// The loop carries last whether to make a trip. The old condition feeds that, so that it is not dropped as dead code.
fn with_one_trip(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let builder = &mut rewriter.builder;
    let count = candidate.operands.len();
    let mut starts = candidate.operands.clone();
    starts.push(builder.constant(Literal::splat(ElementType::Bool, &[], 1.0))?);

    let carried = builder.begin_region(builder.types_of(&starts));
    let condition = builder.end_region(vec![carried[count]]);

    let carried = builder.begin_region(builder.types_of(&starts));
    let mut results_of =
        |region: &Region| replay(builder, region, &carried[..count]).map(|copies| copies.of_all(&region.results));
    let goes_on = results_of(&candidate.regions[0])?[0];
    let mut next = results_of(&candidate.regions[1])?;
    next.push(builder.binary_constant(Binary::And, goes_on, 0.0)?);
    let body = builder.end_region(next);

    let mut results = builder.emit(Op::While, &starts, vec![condition, body])?;
    results.truncate(count);
    Ok(Some(results))
}
