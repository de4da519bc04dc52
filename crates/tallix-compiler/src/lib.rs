//! Passes from IR to IR. They check what a program would leak, and rewrite it for the costs of secret sharing.

mod comparisons;
mod dead_code;
mod fold;
mod idioms;
mod incomplete;
mod loops;
mod matrix_exponentials;
mod multiply_adds;
mod ranges;
mod replay;
mod reveals;
mod rewrite;
mod rules;
mod selections;
mod single_trips;
mod visibility;
mod work;

use tallix_ir::{Diagnostic, Program};

use self::rewrite::rewrite;
pub use ranges::{Range, largest_float, with_ranges};
pub use reveals::for_rehearsal;
pub use rules::Rules;
pub use visibility::Visibility;

/// Checks `program` against the rules once its loops have public lengths, and then optimises it. `secret` has a flag
/// for each argument.
pub fn compile(program: &Program, secret: &[bool], rules: Rules) -> Result<Program, Diagnostic> {
    reveals::check(program, secret)?;
    let replaced = matrix_exponentials::replace(program, secret)?;
    let program = replaced.as_ref().unwrap_or(program);
    let bounded = loops::bound(program, secret)?;
    let program = bounded.as_ref().unwrap_or(program);
    rules::check(program, secret, rules)?;
    let split = multiply_adds::split(program, secret)?;
    let program = rewrite(split.as_ref().unwrap_or(program), secret, &fold::fold)?;
    let expansions = idioms::Expansions::new(&program);
    let program = rewrite(&program, secret, &|rewriter, candidate| {
        idioms::gather_up(&expansions, rewriter, candidate)
    })?;
    let program = selections::narrow(program, secret)?;
    let program = rewrite(&program, secret, &idioms::cheapen)?;
    let compiled = comparisons::share(program, secret)?;
    work::check(&compiled).map(|()| compiled)
}
