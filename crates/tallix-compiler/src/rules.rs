//! The operands that must be public.

use tallix_ir::{Diagnostic, Instruction, Op, Program, Value};

use crate::Visibility;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rules {
    #[default]
    Strict,
    /// Lifts each rule that has an oblivious form, which costs more and reveals nothing.
    Extended,
}

struct Rule<'a> {
    values: &'a [Value],
    what: &'static str,
    /// What the oblivious form does, or else what to do for want of one.
    remedy: Result<&'static str, &'static str>,
}

fn rule<'a>(program: &Program, instruction: &'a Instruction) -> Option<Rule<'a>> {
    let operands = &instruction.operands[..];
    let (values, what, remedy) = match instruction.op {
        Op::Binary(op) if op.is_shift() => (&operands[1..], "shift amount", Ok("shifts by every amount and selects")),
        Op::DynamicSlice(_) => (&operands[1..], "start index", Ok("touches every position")),
        Op::DynamicUpdateSlice => (&operands[2..], "start index", Ok("touches every position")),
        Op::Case => (operands, "condition", Ok("runs every branch and selects")),
        Op::Bitcast(to) if to.bits() != program.type_of(operands[0]).element.bits() => {
            (operands, "operand, whose width differs from the result's,", Ok("splits or joins the bits"))
        }
        Op::While => (
            &instruction.regions[0].results[..],
            "condition",
            Err(
                "the number of trips would leak, so loop a fixed number of times and keep finished values with jnp.where",
            ),
        ),
        Op::Random { .. } | Op::RandomBits { .. } => (
            operands,
            "parameter",
            Err("random numbers are public, so draw with public parameters and then scale the result"),
        ),
        _ => return None,
    };
    Some(Rule { values, what, remedy })
}

/// Refuses the first op that breaks a rule.
pub(crate) fn check(program: &Program, visibility: &Visibility, rules: Rules) -> Result<(), Diagnostic> {
    let mut refusal = None;
    program.main.walk(&mut |instruction| {
        if refusal.is_none()
            && let Some(Rule { values, what, remedy }) = rule(program, instruction)
            && (rules == Rules::Strict || remedy.is_err())
            && let Some(argument) = values.iter().find_map(|&value| visibility.origin(value))
        {
            let remedy = remedy.map_or_else(String::from, |form| format!("pass --rules extended, which {form}"));
            refusal = Some(Diagnostic {
                notes: vec![format!("it depends on the secret argument {}", program.describe_argument(argument))],
                help: Some(format!("{remedy}; or, if all parties may see that argument, pass --public arg{argument}")),
                ..Diagnostic::at_site(
                    &instruction.site,
                    format!("`{}`: its {what} is secret, but must be public", instruction.site.op),
                )
            });
        }
    });
    refusal.map_or(Ok(()), Err)
}
