//! Passes from IR to IR. They check what a program would leak, and rewrite it for the costs of secret sharing.

mod fold;
mod idioms;
mod rewrite;
mod rules;
mod visibility;

use tallix_ir::{Diagnostic, Program};

pub use rules::Rules;
pub use visibility::Visibility;

/// Checks `program` as written against the rules, and then optimises it. `secret` has a flag for each argument.
pub fn compile(program: &Program, secret: &[bool], rules: Rules) -> Result<Program, Diagnostic> {
    rules::check(program, &Visibility::infer(program, secret), rules)?;
    let folded = rewrite::rewrite(program, secret, fold::fold)?;
    let rewritten = rewrite::rewrite(&folded, secret, idioms::rewrite)?;
    // Idioms nest: SiLU holds a sigmoid.
    rewrite::rewrite(&rewritten, secret, idioms::rewrite)
}
