//! What a check found, and the setting that would cure it.

use std::sync::Arc;

use tallix_ir::{Diagnostic, Site};
use tallix_tensor::{Cells, FixedPoint, Literal, NumberFormat, TensorType};
use tallix_text::Advice;

/// Room for data that is a little larger, or a little smaller, than the sample.
const SPARE_BITS: f64 = 2.0;
/// A cure for a loss adds at least this many fraction bits, so that a few tries get far.
const LEAST_ADDED_BITS: u32 = 4;

#[derive(Clone)]
pub(super) enum Place {
    Argument(String),
    Op(Arc<Site>),
}

pub(super) enum Problem {
    Overflow { place: Place, size: f64 },
    Precision { place: Place, size: f64, error: f64 },
}

impl Problem {
    /// A format that has the precision that this problem lacks, and the range for `largest`.
    pub fn cure(&self, format: NumberFormat, tolerance: f64, largest: f64) -> Option<NumberFormat> {
        let fraction_bits = match self {
            Self::Overflow { .. } => format.fraction_bits(),
            Self::Precision { size, .. } => {
                let allowed_error = size * tolerance;
                let needed = (SPARE_BITS - allowed_error.log2()).ceil() as u32;
                needed.max(format.fraction_bits() + LEAST_ADDED_BITS)
            }
        };
        let fraction_bits = fraction_bits.min(NumberFormat::most_fraction_bits(128));
        let mut formats = [64, 128]
            .into_iter()
            .filter_map(|ring_bits| NumberFormat::new(ring_bits, fraction_bits).ok());
        formats.find(|cure| *cure != format && f64::from(cure.range_bits()) >= largest.log2() + SPARE_BITS)
    }
}

/// How far a result in fixed point is from the one in floats.
pub struct ResultError {
    pub declared: TensorType,
    /// The largest difference of an element.
    pub worst: f64,
    /// The length of the difference over that of the result. For integers, the share of elements that differ.
    pub relative: f64,
    pub(super) differing: usize,
}

impl ResultError {
    pub(super) fn differing(float: &Literal, fixed: &Literal) -> usize {
        let float = float.cells().elements();
        let fixed = fixed.cells().elements();
        float.iter().zip(fixed.iter()).filter(|(x, y)| x != y).count()
    }

    fn summary(&self) -> String {
        let Self {
            declared,
            worst,
            relative,
            differing,
        } = self;
        if declared.element.is_float() {
            format!("{declared}: off by at most {worst:.1e}, and by {relative:.1e} of its size")
        } else {
            format!("{declared}: {differing} of {} differ", declared.count())
        }
    }
}

pub struct Findings {
    pub results: Vec<ResultError>,
    pub(super) format: NumberFormat,
    pub(super) cure: Option<NumberFormat>,
    /// Whether the cure mends the results, but leaves some value on the way imprecise.
    pub(super) is_cure_partial: bool,
    pub(super) largest: Option<(f64, Place)>,
    pub(super) problem: Option<Problem>,
}

impl Place {
    fn name(&self) -> String {
        match self {
            Self::Argument(argument) => argument.clone(),
            Self::Op(site) => format!("`{}`", site.op),
        }
    }

    /// With the Python line, if it has one.
    fn full_name(&self) -> String {
        match self {
            Self::Op(site) if let Some(source) = &site.source => format!("{} at {source}", self.name()),
            _ => self.name(),
        }
    }

    fn diagnostic(&self, message: String) -> Diagnostic {
        match self {
            Self::Argument(_) => Diagnostic::new(0, message),
            Self::Op(site) => Diagnostic::at_site(site, message),
        }
    }
}

impl Findings {
    /// The format with the most fraction bits whose range holds every value of the sample.
    pub(super) fn finest_format(&self) -> Option<NumberFormat> {
        let largest = self.largest.as_ref().map_or(0.0, |(size, _)| *size);
        let finest_first = (0..=NumberFormat::most_fraction_bits(128)).rev();
        finest_first
            .filter_map(|bits| NumberFormat::new(128, bits).ok())
            .find(|format| format.limit() >= largest)
    }

    /// Each result's error, and the value that comes closest to the range.
    pub fn summary(&self) -> String {
        let mut text = String::new();
        for (index, result) in self.results.iter().enumerate() {
            text += &format!("result{index} {}\n", result.summary());
        }
        if let Some((size, place)) = &self.largest {
            let range = format!("±2^{} = {:.3e}", self.format.range_bits(), self.format.limit());
            text += &format!(
                "closest to the range: {size:.3e} from {}; the range is {range}\n",
                place.full_name()
            );
        }
        text
    }

    fn advice(&self) -> Advice {
        let Some(cure) = self.cure else {
            return Advice::default().say("no number format cures this: rescale the data");
        };
        let advice = Advice::default().pass_format(cure.ring_bits(), cure.fraction_bits());
        if self.is_cure_partial {
            advice.say(", which brings the results within the tolerance; to cure every op too, rescale the data")
        } else {
            advice.say(", or rescale the data")
        }
    }

    /// The first op that overflows or loses precision.
    pub fn problem(&self) -> Option<Diagnostic> {
        let problem = self.problem.as_ref()?;
        let (Problem::Overflow { place, size } | Problem::Precision { place, size, .. }) = problem;
        let what = match problem {
            Problem::Overflow { .. } => format!(
                "overflows: it reaches {size:.3e}, and the range is ±2^{}",
                self.format.range_bits()
            ),
            Problem::Precision { error, .. } => format!(
                "loses precision: it holds values near {size:.1e} in steps of {:.1e}, and a later value is {:.0}% off",
                self.format.unit(),
                100.0 * error
            ),
        };
        Some(Diagnostic {
            help: Some(self.advice()),
            ..place.diagnostic(format!("{} {what}", place.name()))
        })
    }
}
