//! What is publicly known of the infinities in a fixed-point secret.
//!
//! Fixed point has no infinity, so a number far above the range *stands in* for it. Only constants bring one in, so most
//! secrets are known to have none.

/// A stand-in counts as one until it has been halved five times. The last is left for its drift.
pub(crate) const MOST_HALVINGS: u32 = 4;

/// The worst that may have happened to a stand-in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Drift {
    #[default]
    None,
    /// Only by public factors.
    Scaled,
    /// Its low bits tell of numbers that it should have absorbed.
    AddedTo,
}

/// Of a secret that may have some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StandIns {
    pub has_positive: bool,
    pub has_negative: bool,
    /// Whether one may stand for a true infinity. Otherwise all are huge constants such as `finfo.min`, whose product
    /// with 0 and whose difference are not NaN.
    pub is_infinite: bool,
    pub drift: Drift,
    /// How many times one may have been halved.
    pub halvings: u32,
    /// Whether the number that stands for NaN may be there too. That is only so outside a job, and inside a sort.
    pub has_nan: bool,
}

impl StandIns {
    /// Those of a stored value, of which only the two flags are recorded. Release 0.1 stored them as they had drifted.
    pub fn stored(has_infinity: bool, has_nan: bool) -> Option<Self> {
        Self {
            has_positive: has_infinity,
            has_negative: has_infinity,
            is_infinite: has_infinity,
            drift: if has_infinity { Drift::AddedTo } else { Drift::None },
            halvings: if has_infinity { MOST_HALVINGS } else { 0 },
            has_nan,
        }
        .if_any()
    }

    pub fn has_infinity(self) -> bool {
        self.has_positive || self.has_negative
    }

    pub(crate) fn if_any(self) -> Option<Self> {
        (self.has_infinity() || self.has_nan).then_some(self)
    }

    pub(crate) fn negated(self) -> Self {
        Self {
            has_positive: self.has_negative,
            has_negative: self.has_positive,
            ..self
        }
    }

    pub(crate) fn union(x: Option<Self>, y: Option<Self>) -> Option<Self> {
        let (x, y) = (x.unwrap_or_default(), y.unwrap_or_default());
        Self {
            has_positive: x.has_positive || y.has_positive,
            has_negative: x.has_negative || y.has_negative,
            is_infinite: x.is_infinite || y.is_infinite,
            drift: x.drift.max(y.drift),
            halvings: x.halvings.max(y.halvings),
            has_nan: x.has_nan || y.has_nan,
        }
        .if_any()
    }
}
