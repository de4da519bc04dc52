//! Who takes part in a job.

use std::fmt;
use std::ops::RangeInclusive;

pub const SEMI2K_EVALUATORS: RangeInclusive<usize> = 2..=8;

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
    /// Only `semi2k` takes a number of evaluators, which is 2 by default.
    pub fn from_name(name: &str, evaluators: Option<usize>) -> Option<Self> {
        match (name, evaluators) {
            ("aby3", None) => Some(Self::Aby3),
            ("plain", None) => Some(Self::Plain),
            ("semi2k", None) => Some(Self::Semi2k(2)),
            ("semi2k", Some(count)) if SEMI2K_EVALUATORS.contains(&count) => Some(Self::Semi2k(count)),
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

    pub fn parties(self) -> usize {
        self.evaluators() + 1
    }
}

pub fn helper_index(protocol: Protocol) -> usize {
    protocol.evaluators()
}

/// What messages and reports call a party.
pub fn party_name(protocol: Protocol, index: usize) -> String {
    let is_dealer = index == helper_index(protocol) && protocol != Protocol::Aby3;
    if is_dealer {
        "dealer".into()
    } else {
        format!("party{index}")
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
