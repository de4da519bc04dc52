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
        Op::Bitcast(to) if to.bits() != program.type_of(operands[0]).element.bits() => (
            operands,
            "operand, whose width differs from the result's,",
            Ok("splits or joins the bits"),
        ),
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

/// Whether to suggest making an argument public. Users follow such advice, so it is only for what looks like a setting
/// and not like data: one integer or boolean, which is all that keeps the rule from holding.
fn is_only_a_setting(program: &Program, secret: &[bool], argument: usize, rule: &Rule) -> bool {
    let declared = program.type_of(program.main.parameters[argument]);
    let mut others = secret.to_vec();
    others[argument] = false;
    let visibility = Visibility::infer(program, &others);
    declared.count() == 1
        && !declared.element.is_float()
        && !rule.values.iter().any(|&value| visibility.is_secret(value))
}

/// Refuses the first op that breaks a rule.
pub(crate) fn check(program: &Program, secret: &[bool], rules: Rules) -> Result<(), Diagnostic> {
    let visibility = Visibility::infer(program, secret);
    let mut refusal = None;
    program.main.walk(&mut |instruction| {
        if refusal.is_none()
            && let Some(rule) = rule(program, instruction)
            && (rules == Rules::Strict || rule.remedy.is_err())
            && let Some(argument) = rule.values.iter().find_map(|&value| visibility.origin(value))
        {
            let mut help = rule
                .remedy
                .map_or_else(String::from, |form| format!("pass --rules extended, which {form}"));
            if is_only_a_setting(program, secret, argument, &rule) {
                help += &format!("; or, if all parties may see that argument, pass --public arg{argument}");
            }
            let message = format!(
                "`{}`: its {} is secret, but must be public",
                instruction.site.op, rule.what
            );
            refusal = Some(Diagnostic {
                notes: vec![format!(
                    "it depends on the secret argument {}",
                    program.describe_argument(argument)
                )],
                help: Some(help),
                ..Diagnostic::at_site(&instruction.site, message)
            });
        }
    });
    refusal.map_or(Ok(()), Err)
}
