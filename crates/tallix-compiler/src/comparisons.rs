//! One comparison for a maximum and for the `compare` of the same operands, as a ReLU and its gradient have.

use std::collections::HashMap;

use tallix_ir::{Binary, Diagnostic, Direction, Op, Program, Value};

use crate::rewrite::{Candidate, Rewriter, rewrite};

pub(crate) fn share(program: Program, secret: &[bool]) -> Result<Program, Diagnostic> {
    // For the operands of each extreme: a comparison of them, and whether it has them the other way round.
    let (mut compared, mut extremes) = (HashMap::<[Value; 2], (Op, bool)>::new(), Vec::new());
    program
        .main
        .walk(&mut |instruction| match (&instruction.op, &instruction.operands[..]) {
            (
                Op::Compare {
                    direction: Direction::Equal | Direction::NotEqual,
                    ..
                },
                _,
            ) => {}
            (op @ Op::Compare { .. }, &[x, y]) => {
                compared.extend([([x, y], (op.clone(), false)), ([y, x], (op.clone(), true))])
            }
            (Op::Binary(Binary::Maximum | Binary::Minimum), &[x, y]) => extremes.push([x, y]),
            _ => {}
        });
    if !extremes.iter().any(|pair| compared.contains_key(pair)) {
        return Ok(program);
    }
    let as_select = |rewriter: &mut Rewriter, candidate: &Candidate| {
        let (Op::Binary(op @ (Binary::Maximum | Binary::Minimum)), &[x, y]) = (candidate.op, &candidate.operands[..])
        else {
            return Ok(None);
        };
        let comparison = compared
            .get(candidate.old_operands)
            .filter(|_| rewriter.is_secret(x) || rewriter.is_secret(y));
        let Some((comparison @ Op::Compare { direction, .. }, is_swapped)) = comparison else {
            return Ok(None);
        };
        let (x, y) = if *is_swapped { (y, x) } else { (x, y) };
        let holds = rewriter.builder.op(comparison.clone(), &[x, y])?;
        let picks_x = direction.holds(Some(std::cmp::Ordering::Greater)) == (*op == Binary::Maximum);
        Ok(Some(vec![if picks_x {
            rewriter.builder.select(holds, x, y)
        } else {
            rewriter.builder.select(holds, y, x)
        }?]))
    };
    // The second pass merges the copies of each comparison.
    rewrite(&rewrite(&program, secret, &as_select)?, secret, &|_, _| Ok(None))
}
