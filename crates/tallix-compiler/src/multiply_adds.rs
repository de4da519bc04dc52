//! Splits each `fma` that has a secret operand. Fixed point rounds only the product anyway, and idioms then meet one
//! spelling. On public values it stays, and rounds once.

use tallix_ir::{Binary, Diagnostic, Op, Program};

use crate::rewrite::{Candidate, Replacement, Rewriter, replaced_by, rewrite};

/// Nothing if the program has no `fma`.
pub(crate) fn split(program: &Program, secret: &[bool]) -> Result<Option<Program>, Diagnostic> {
    let mut has_any = false;
    program
        .main
        .walk(&mut |instruction| has_any |= instruction.op == Op::MultiplyAdd);
    has_any.then(|| rewrite(program, secret, &split_one)).transpose()
}

fn split_one(rewriter: &mut Rewriter, candidate: &Candidate) -> Replacement {
    let (Op::MultiplyAdd, &[x, y, addend]) = (candidate.op, &candidate.operands[..]) else {
        return Ok(None);
    };
    if !candidate.operands.iter().any(|&operand| rewriter.is_secret(operand)) {
        return Ok(None);
    }
    let product = rewriter.builder.binary(Binary::Multiply, x, y)?;
    replaced_by(rewriter.builder.binary(Binary::Add, product, addend)?)
}
