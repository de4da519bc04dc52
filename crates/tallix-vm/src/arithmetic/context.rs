//! What arithmetic works with: an engine, and the job's number format. All of it is public.
//!
//! A number v with the *scale* s is held as v·2^s *units*, modulo 2^k. A float's usual scale is the fraction bits, f.

use std::sync::Arc;

use tallix_engine::{Engine, Portable, Sharing};
use tallix_tensor::{CellType, Cells, ElementType, FixedPoint, Literal, NumberFormat, Ring, Tensor};

use super::fields::Fields;
use super::fit::Tables;
use crate::bounds::Bounds;
use crate::prices::Prices;
use crate::stand_ins::StandIns;

/// An intermediate result of order one has this many more fraction bits than the final one, so that its rounding costs
/// an eighth of a unit. Its product with another number of order one then has 2f + 3 fraction bits. Every number format
/// has 2f ≤ k − 16, so that fits the k − 2 bits that truncation allows.
const FINE_BITS: usize = 3;

pub struct Context<E: Engine> {
    pub engine: E,
    pub format: NumberFormat,
    /// Whether bounds must hold even for inputs that were chosen to break them. See `tensors::guard`.
    pub is_guarded: bool,
    /// The polynomials that have been fitted so far.
    pub(super) tables: Arc<Tables<E::Ring>>,
    wide_tables: Arc<Tables<<E::Wide as Sharing>::Ring>>,
}

impl<E: Engine> Context<E> {
    pub fn new(engine: E, format: NumberFormat, is_guarded: bool) -> Self {
        Self {
            engine,
            format,
            is_guarded,
            tables: Arc::default(),
            wide_tables: Arc::default(),
        }
    }

    /// Makes the same job's context for the engine of a tile, on whichever thread that runs.
    pub fn for_tiles(&self) -> impl Fn(E) -> Self + Portable + use<E> {
        let Self { format, is_guarded, .. } = *self;
        let tables = Arc::clone(&self.tables);
        let wide_tables = Arc::clone(&self.wide_tables);
        move |engine| Self {
            engine,
            format,
            is_guarded,
            tables: Arc::clone(&tables),
            wide_tables: Arc::clone(&wide_tables),
        }
    }

    /// The same job, in the 128-bit ring.
    pub fn wide(&self) -> Context<E::Wide> {
        Context {
            engine: self.engine.wide(),
            format: self.format.wide(),
            is_guarded: self.is_guarded,
            tables: Arc::clone(&self.wide_tables),
            wide_tables: Arc::clone(&self.wide_tables),
        }
    }

    pub fn prices(&self) -> Prices {
        Prices::new(self.engine.profile())
    }

    /// Whether secrets of this type are in fixed point.
    pub fn is_fixed(&self, element: ElementType) -> bool {
        self.format.is_fixed(element)
    }

    /// Whether secrets of this type are IEEE bit patterns. See `floats`.
    pub fn is_pattern(&self, element: ElementType) -> bool {
        element.is_float() && self.format.is_float()
    }

    /// k, which is 64 or 128.
    pub fn ring_bits(&self) -> usize {
        self.format.ring_bits() as usize
    }

    pub fn fraction_bits(&self) -> usize {
        self.format.fraction_bits() as usize
    }

    /// The *stated range* is ±2^this.
    pub fn range_bits(&self) -> usize {
        self.format.range_bits() as usize
    }

    /// The scale of intermediate results that are of order one.
    pub fn fine_scale(&self) -> usize {
        self.fraction_bits() + FINE_BITS
    }

    pub fn scale_of(&self, element: ElementType) -> usize {
        if element.is_float() { self.fraction_bits() } else { 0 }
    }

    /// The range in which products and functions are promised to be right, in units of this scale.
    pub fn stated_range(&self, scale: usize) -> Bounds {
        Bounds::within(self.range_bits() + scale)
    }

    /// A public value in units, and its bounds. In fixed point, a huge or infinite float becomes the stand-in for
    /// infinity.
    pub fn encode(&self, literal: &Literal) -> (Tensor<E::Ring>, Bounds) {
        let element = literal.element;
        let units = literal.cells().map(|cell| {
            match Fields::of(element) {
                Some(_) if self.is_fixed(element) => self.format.encode_constant(element.float(cell)),
                // A computed NaN's pattern differs from one processor to another, and the parties must agree.
                Some(fields) if element.float(cell).is_nan() => fields.nan(),
                _ => element.integer(cell),
            }
        });
        let bounds = Bounds::of_values(&units.distinct().elements());
        (units.map(E::Ring::from_signed), bounds.with(self.stand_ins_of(literal)))
    }

    /// Those that a public value has once it is encoded.
    pub fn stand_ins_of(&self, literal: &Literal) -> Option<StandIns> {
        let element = literal.element;
        if !self.is_fixed(element) {
            return None;
        }
        let huge = self.stand_in();
        let mut stand_ins = StandIns::default();
        for &cell in literal.cells().distinct().elements().iter() {
            let value = element.float(cell);
            stand_ins.has_positive |= value >= huge;
            stand_ins.has_negative |= value <= -huge;
            stand_ins.is_infinite |= value.is_infinite();
            stand_ins.has_nan |= value.is_nan();
        }
        stand_ins.if_any()
    }

    /// The number that stands in for infinity, and for everything above it.
    pub fn stand_in(&self) -> f64 {
        self.format.decode(self.format.infinity(), false)
    }

    pub fn constant_bits(&self, count: usize, truth: bool) -> E::Bits {
        self.engine.constant_bits(&vec![truth; count])
    }
}
