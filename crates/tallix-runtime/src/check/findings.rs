//! What a check found, and the setting that would cure it.

use std::fmt::Write;
use std::sync::Arc;

use tallix_ir::{Diagnostic, Site};
use tallix_tensor::{Literal, NumberFormat, TensorType};

/// Room for data that is a little larger, or a little smaller, than the sample.
const SPARE_BITS: f64 = 2.0;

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
                ((SPARE_BITS - (size * tolerance).log2()).ceil() as u32).max(format.fraction_bits() + 4)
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
        float
            .cells
            .elements()
            .iter()
            .zip(fixed.cells.elements().iter())
            .filter(|(x, y)| x != y)
            .count()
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
        for (
            index,
            ResultError {
                declared,
                worst,
                relative,
                differing,
            },
        ) in self.results.iter().enumerate()
        {
            let _ = match declared.element.is_float() {
                true => writeln!(
                    text,
                    "result{index} {declared}: off by at most {worst:.1e}, and by {relative:.1e} of its size"
                ),
                false => writeln!(
                    text,
                    "result{index} {declared}: {differing} of {} differ",
                    declared.count()
                ),
            };
        }
        if let Some((size, place)) = &self.largest {
            let source = if let Place::Op(site) = place {
                site.source.as_ref().map(|source| format!(" at {source}"))
            } else {
                None
            };
            let (name, source, bits) = (place.name(), source.unwrap_or_default(), self.format.range_bits());
            let _ = writeln!(
                text,
                "closest to the range: {size:.3e} from {name}{source}; the range is ±2^{bits} = {:.3e}",
                self.format.limit()
            );
        }
        text
    }

    /// The first op that overflows or loses precision.
    pub fn problem(&self) -> Option<Diagnostic> {
        let (place, message) = match self.problem.as_ref()? {
            Problem::Overflow { place, size } => (
                place,
                format!(
                    "overflows: it reaches {size:.3e}, and the range is ±2^{}",
                    self.format.range_bits()
                ),
            ),
            Problem::Precision { place, size, error } => {
                let (unit, percent) = (self.format.unit(), 100.0 * error);
                (
                    place,
                    format!(
                        "loses precision: it holds values near {size:.1e} in steps of {unit:.1e}, and a later value is {percent:.0}% off"
                    ),
                )
            }
        };
        let flags = |format: NumberFormat| {
            format!(
                "--ring {} --fraction-bits {}",
                format.ring_bits(),
                format.fraction_bits()
            )
        };
        let help = match self.cure {
            Some(format) if self.is_cure_partial => format!(
                "pass {}, which brings the results within the tolerance; to cure every op too, rescale the data",
                flags(format)
            ),
            Some(format) => format!("pass {}, or rescale the data", flags(format)),
            None => "no number format cures this: rescale the data".into(),
        };
        Some(Diagnostic {
            help: Some(help),
            ..place.diagnostic(format!("{} {message}", place.name()))
        })
    }
}
