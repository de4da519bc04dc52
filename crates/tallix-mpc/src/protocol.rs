//! Who takes part in a job.

use std::fmt;
use std::ops::RangeInclusive;

/// The evaluators have the indices below [`Self::evaluators`], and the helper has the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// One evaluator, who therefore sees everything. For debugging.
    Plain,
    /// Two evaluators, and a helper that is a full party.
    Aby3,
    /// This many evaluators, and a dealer as the helper.
    Semi2k(usize),
}

impl Protocol {
    #[doc(hidden)]
    pub const SEMI2K_EVALUATORS: RangeInclusive<usize> = 2..=8;

    /// Only `semi2k` takes a number of evaluators, which is 2 by default.
    pub fn from_name(name: &str, evaluators: Option<usize>) -> Option<Self> {
        match (name, evaluators) {
            ("aby3", None) => Some(Self::Aby3),
            ("plain", None) => Some(Self::Plain),
            ("semi2k", None) => Some(Self::Semi2k(2)),
            ("semi2k", Some(count)) if Self::SEMI2K_EVALUATORS.contains(&count) => Some(Self::Semi2k(count)),
            _ => None,
        }
    }

    pub fn evaluators(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Aby3 => 2,
            Self::Semi2k(evaluators) => evaluators,
        }
    }

    #[doc(hidden)]
    pub fn helper(self) -> usize {
        self.evaluators()
    }

    pub fn parties(self) -> usize {
        self.evaluators() + 1
    }

    /// What messages and reports call a party.
    #[doc(hidden)]
    pub fn party_name(self, index: usize) -> String {
        if index == self.helper() && self != Self::Aby3 {
            "dealer".into()
        } else {
            format!("party{index}")
        }
    }

    /// Whether each opening goes through one evaluator, in two rounds, and not from all to all in one.
    ///
    /// Among n evaluators that sends 2(n − 1) messages and not n(n − 1). `docs/performance.md` has the measurement.
    #[doc(hidden)]
    pub fn opens_through_leader(self, count: usize) -> bool {
        self.evaluators() >= 4 || (self.evaluators() == 3 && count >= 1024)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plain => write!(f, "plain"),
            Self::Aby3 => write!(f, "aby3"),
            Self::Semi2k(evaluators) => write!(f, "semi2k with {evaluators} evaluators"),
        }
    }
}
