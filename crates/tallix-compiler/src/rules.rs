//! The operands that must be public.

use tallix_ir::{Diagnostic, Instruction, Op, Program, Value};
use tallix_text::Advice;

use crate::visibility::{Origin, Visibility};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rules {
    #[default]
    Strict,
    /// Lifts each rule that has an oblivious form, which costs more and reveals nothing.
    Extended,
}

enum Remedy {
    /// The op has an oblivious form, which does this.
    Oblivious(&'static str),
    /// It has none, so the program must change like this.
    Rewrite(&'static str),
    /// A loop needs a public bound, or must reveal its condition.
    BoundOrReveal,
}

struct Rule<'a> {
    /// These must be public.
    values: &'a [Value],
    what: &'static str,
    remedy: Remedy,
}

fn rule<'a>(program: &Program, instruction: &'a Instruction) -> Option<Rule<'a>> {
    use Remedy::{Oblivious, Rewrite};
    let operands = &instruction.operands[..];
    let rule = |values, what, remedy| Some(Rule { values, what, remedy });
    match instruction.op {
        Op::Binary(op) if op.is_shift() => rule(
            &operands[1..],
            "shift amount",
            Oblivious("shifts by every amount and selects"),
        ),
        Op::DynamicSlice(_) => rule(&operands[1..], "start index", Oblivious("touches every position")),
        Op::DynamicUpdateSlice => rule(&operands[2..], "start index", Oblivious("touches every position")),
        Op::Case => rule(operands, "condition", Oblivious("runs every branch and selects")),
        Op::Bitcast(to) if to.bits() != program.type_of(operands[0]).element.bits() => rule(
            operands,
            "operand, whose width differs from the result's,",
            Oblivious("splits or joins the bits"),
        ),
        Op::While => rule(&instruction.regions[0].results, "condition", Remedy::BoundOrReveal),
        Op::Random { .. } | Op::RandomBits { .. } => {
            let remedy = "these random numbers are public, so draw with public parameters and then scale the result";
            rule(operands, "parameter", Rewrite(remedy))
        }
        _ => None,
    }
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

/// `origin` is a secret that the rule's values depend on.
fn refusal(program: &Program, secret: &[bool], instruction: &Instruction, rule: &Rule, origin: Origin) -> Diagnostic {
    let mut help = match rule.remedy {
        Remedy::Oblivious(form) => Advice::default().pass_extended_rules().say(format!(", which {form}")),
        Remedy::Rewrite(how) => Advice::default().say(how),
        Remedy::BoundOrReveal => Advice::default()
            .say("the number of trips would leak. Give the loop a public bound, as in `(step < 100) & unfinished`, and it ")
            .say("runs to that bound. Or, if all parties may learn when it ends, return `tallix.reveal(unfinished)` and ")
            .allow_reveal(),
    };
    if let Origin::Argument(argument) = origin
        && is_only_a_setting(program, secret, argument, rule)
    {
        help = help
            .say("; or, if all parties may see that argument, ")
            .make_public(argument);
    }
    let message = format!(
        "`{}`: its {} is secret, but must be public",
        instruction.site.op, rule.what
    );
    let note = match origin {
        Origin::Argument(argument) => format!(
            "it depends on the secret argument {}",
            program.describe_argument(argument)
        ),
        Origin::Draw => "it depends on `tallix.random`, whose numbers are secret".into(),
    };
    Diagnostic {
        notes: vec![note],
        help: Some(help),
        ..Diagnostic::at_site(&instruction.site, message)
    }
}

/// Refuses the first op that breaks a rule.
pub(crate) fn check(program: &Program, secret: &[bool], rules: Rules) -> Result<(), Diagnostic> {
    let visibility = Visibility::infer(program, secret);
    // An LU's pivots are its own business, so what only they make secret takes the oblivious form unasked.
    let apart_from_pivots = Visibility::infer_around(program, secret, |instruction| instruction.site.gives_pivots);
    let origin = |rule: &Rule, value| match rule.remedy {
        Remedy::Oblivious(_) if rules == Rules::Extended => None,
        Remedy::Oblivious(_) => apart_from_pivots.origin(value),
        _ => visibility.origin(value),
    };
    let mut outcome = Ok(());
    program.main.walk(&mut |instruction| {
        if outcome.is_ok()
            && let Some(rule) = rule(program, instruction)
            && let Some(origin) = rule.values.iter().find_map(|&value| origin(&rule, value))
        {
            outcome = Err(refusal(program, secret, instruction, &rule, origin));
        }
    });
    outcome
}
