//! What an owner should think twice about.

use tallix_terms::{Hazard, Origin, Risk, copied_results};
use tallix_text::{Advice, Wording, inert};
use tallix_wire::proto::PlanValue;

use super::Facts;

/// A copy is followed through the state of so many runs.
const MOST_RUNS: usize = 4;

impl Facts<'_> {
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(
            self.plan
                .problem
                .iter()
                .map(|problem| format!("it cannot run: {problem}")),
        );
        warnings.extend(self.revealing());
        warnings.extend(self.copies());
        warnings.extend(
            self.plan
                .terms
                .plan
                .values
                .iter()
                .filter_map(|value| self.replaceable(value)),
        );
        warnings.extend(self.unlimited());
        warnings.extend(self.proof.risk.as_ref().map(|risk| self.overflow(risk)));
        warnings
    }

    fn revealing(&self) -> Option<String> {
        let warning = "it uses tallix.reveal, so every party and a dealer see what that opens. The runner can tell it too, \
                       from what the job sends, even if no result goes to the runner";
        (!self.unclamped.reveals().is_empty()).then(|| warning.into())
    }

    fn is_own(&self, value: &PlanValue) -> bool {
        value.owners.contains(&self.plan.client)
    }

    fn others<'n>(&self, clients: &'n [String]) -> Vec<&'n String> {
        clients.iter().filter(|client| !self.is_reader(client)).collect()
    }

    /// For each result, whether it copies an argument from such a source, in this run or an earlier one.
    fn copied(&self, is_watched: impl Fn(&Origin) -> bool) -> Vec<bool> {
        let terms = &self.plan.terms;
        let program = &self.unclamped.compiled;
        let mut watched: Vec<_> = terms.origins.iter().map(is_watched).collect();
        let feedback = terms.feedback().unwrap_or_default();
        for _ in 1..MOST_RUNS.min(1 + feedback.len()) {
            let copied = copied_results(program, &watched);
            feedback
                .iter()
                .for_each(|&(argument, result)| watched[argument] |= copied[result]);
        }
        copied_results(program, &watched)
    }

    /// The other clients who get one of these results.
    fn receivers(&self, results: &[bool], with_runners: bool) -> Vec<&String> {
        let plan = &self.plan.terms.plan;
        let mut receivers = Vec::new();
        if with_runners && self.unkept().into_iter().any(|result| results[result]) {
            receivers.extend(self.others(&plan.runners));
        }
        for keep in plan
            .keep
            .iter()
            .filter(|keep| keep.results.iter().any(|kept| results[kept.result as usize]))
        {
            receivers.extend(self.others(&keep.recipients));
        }
        receivers.sort();
        receivers.dedup();
        receivers
    }

    fn copies(&self) -> Vec<String> {
        let plan = &self.plan.terms.plan;
        let mut warnings = Vec::new();
        let mut warn = |what: String, receivers: Vec<&String>| {
            if !receivers.is_empty() {
                let to = self.names(receivers);
                warnings.push(format!(
                    "a result for {to} is plainly a copy of {what}, or of a part of it, perhaps scaled or shifted"
                ));
            }
        };
        for value in plan.values.iter().filter(|value| self.is_own(value)) {
            let copied = self.copied(|origin| matches!(origin, Origin::Stored(read) if read.name == value.name));
            warn(format!("your value {:?}", value.name), self.receivers(&copied, true));
        }
        if plan.runners.contains(&self.plan.client) {
            let copied = self.copied(|origin| *origin == Origin::Runner);
            warn("your input".into(), self.receivers(&copied, false));
        }
        warnings
    }

    fn replaceable(&self, value: &PlanValue) -> Option<String> {
        let PlanValue { name, keeper, .. } = value;
        match (value.version.is_empty(), self.is_reader(keeper)) {
            (false, _) => None,
            (true, true) => Some(format!("an approval also covers whatever you later store as {name:?}")),
            (true, false) => Some(format!(
                "{keeper} may replace {name:?} after you approve, with data that is made to single out yours"
            )),
        }
    }

    fn unlimited(&self) -> Option<String> {
        let terms = &self.plan.terms;
        let runners = self.others(&terms.plan.runners);
        let is_limited = self
            .approvals
            .iter()
            .any(|grant| self.is_reader(&grant.owner) && grant.runs_left.is_some());
        let is_exposed = terms.has_inputs() && !runners.is_empty() && terms.owners().contains(&self.plan.client);
        let option = if self.wording == Wording::Keywords {
            "runs="
        } else {
            "--runs"
        };
        (is_exposed && !is_limited).then(|| {
            format!(
                "{} may choose inputs, and you have set no limit on runs. Many answers together can give your data away, so approve with {option}",
                self.names(runners)
            )
        })
    }

    fn overflow(&self, Risk { site, hazard }: &Risk) -> String {
        let place = inert(
            &self.unclamped.source().locator()(site.source.as_deref(), site.offset),
            &[],
        );
        let trouble = match hazard {
            Hazard::Overflow(size) if size.is_finite() => {
                format!(
                    "could overflow: its numbers could reach {size:.1e}, and the range is ±{:.1e}",
                    self.plan.format().limit()
                )
            }
            Hazard::Overflow(_) => "could overflow: nothing limits its numbers".into(),
            Hazard::Domain => "could overflow: it could get a number for which it has no answer".into(),
            Hazard::Special => "could overflow: it could get a huge number, an infinity or a NaN".into(),
            Hazard::TooLong => "could overflow: it is too long to prove anything of".into(),
        };
        let [ranges, accept] = match self.wording {
            Wording::Keywords => ["ranges=", "accept_overflow=True"],
            _ => ["--range", "--accept-overflow"],
        };
        Advice::default()
            .say(format!("`{}` at {place} {trouble}. ", inert(&site.op, &[])))
            .say("An overflow can leak: a client who causes one may read more from the results than they are meant to say. ")
            .say(format!("The proposer can declare narrower ranges with {ranges}, clip before that op, use the 128-bit ring, or "))
            .pass_floats()
            .say(format!(". To approve the plan as it is, pass {accept}"))
            .worded(self.wording)
    }
}
