//! The tensors that a running program holds, and how they enter and leave it.

use tallix_mpc::{BitShare, Share};
use tallix_tensor::{ElementType, Literal, Movement, NumberFormat, Ring, Tensor, TensorType};

use crate::Machine;
use crate::bounds::Bounds;

/// Secret numbers. An integer is right modulo its type's width, and exact while its bounds fit that type.
#[derive(Clone)]
pub struct Numbers<R> {
    pub(crate) element: ElementType,
    pub(crate) shares: Tensor<Share<R>>,
    pub(crate) bounds: Bounds,
    /// The fraction bits.
    pub(crate) scale: usize,
}

#[derive(Clone)]
pub enum Value<R> {
    Public(Literal),
    Numbers(Numbers<R>),
    Booleans(Tensor<BitShare>),
}

/// One party's message about a range of a result's elements.
pub enum Released {
    Public(Literal),
    Shares { bytes: Vec<u8>, may_be_infinite: bool },
}

impl<R: Ring> Value<R> {
    /// A secret input, from this party's shares of it.
    pub fn secret(declared: &TensorType, shares: Vec<Share<R>>, format: NumberFormat) -> Self {
        Self::from_shares(declared.element, Tensor::new(&declared.shape, shares), format)
    }

    pub fn from_shares(element: ElementType, shares: Tensor<Share<R>>, format: NumberFormat) -> Self {
        let (scale, bounds) = match element {
            ElementType::Bool => return Self::Booleans(shares.map(BitShare::from)),
            ElementType::Float(_) => (
                format.fraction_bits(),
                Bounds::within((format.range_bits() + format.fraction_bits()) as usize),
            ),
            _ => (0, Bounds::of_type(element)),
        };
        Self::Numbers(Numbers {
            element,
            shares,
            bounds,
            scale: scale as usize,
        })
    }

    /// The shares and bounds of a value, as they are stored. A public value becomes a secret with no mask.
    pub fn into_shares(self, machine: &Machine<R>) -> (Tensor<Share<R>>, Bounds) {
        match self {
            Self::Booleans(shares) => (shares.map(BitShare::widen), Bounds::new(0, 1)),
            value => {
                let Numbers { shares, bounds, .. } = machine.numbers(value);
                (shares, bounds)
            }
        }
    }

    /// Replaces the bounds that [`Self::secret`] assumes.
    pub fn within(self, bounds: Bounds) -> Self {
        if let Self::Numbers(numbers) = self {
            Self::Numbers(Numbers { bounds, ..numbers })
        } else {
            self
        }
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Public(literal) => literal.shape(),
            Self::Numbers(numbers) => numbers.shares.shape(),
            Self::Booleans(shares) => shares.shape(),
        }
    }

    pub fn count(&self) -> usize {
        tallix_tensor::shape::count(self.shape())
    }

    pub fn element(&self) -> ElementType {
        match self {
            Self::Public(literal) => literal.element,
            Self::Numbers(numbers) => numbers.element,
            Self::Booleans(_) => ElementType::Bool,
        }
    }

    pub fn public(&self) -> Option<&Literal> {
        if let Self::Public(literal) = self {
            Some(literal)
        } else {
            None
        }
    }

    pub(crate) fn all_public(values: &[Self]) -> Option<Vec<Literal>> {
        values.iter().map(|value| value.public().cloned()).collect()
    }

    pub(crate) fn distinct_shape(&self) -> Vec<usize> {
        match self {
            Self::Public(literal) => literal.cells.distinct_shape(),
            Self::Numbers(numbers) => numbers.shares.distinct_shape(),
            Self::Booleans(shares) => shares.distinct_shape(),
        }
    }

    /// See [`Tensor::stretch`].
    pub(crate) fn stretch(&self, shape: &[usize]) -> Self {
        match self {
            Self::Public(literal) => Self::Public(Literal {
                element: literal.element,
                cells: literal.cells.stretch(shape),
            }),
            Self::Numbers(numbers) => Self::Numbers(Numbers {
                shares: numbers.shares.stretch(shape),
                ..*numbers
            }),
            Self::Booleans(shares) => Self::Booleans(shares.stretch(shape)),
        }
    }

    /// See [`Tensor::compacted`].
    pub(crate) fn compacted(self) -> Self {
        match self {
            Self::Public(literal) => Self::Public(Literal {
                cells: literal.cells.compacted(),
                ..literal
            }),
            Self::Numbers(numbers) => Self::Numbers(Numbers {
                shares: numbers.shares.compacted(),
                ..numbers
            }),
            Self::Booleans(shares) => Self::Booleans(shares.compacted()),
        }
    }

    pub(crate) fn moved(&self, movement: &Movement) -> Self {
        match self.clone() {
            Self::Public(literal) => Self::Public(Literal::rearrange(movement, vec![literal])),
            Self::Numbers(numbers) => Self::Numbers(Numbers {
                shares: movement.apply(vec![numbers.shares]),
                ..numbers
            }),
            Self::Booleans(shares) => Self::Booleans(movement.apply(vec![shares])),
        }
    }

    pub(crate) fn reshape(&self, shape: &[usize]) -> Self {
        self.moved(&Movement::Reshape(shape.to_vec()))
    }

    pub(crate) fn transpose(&self, permutation: &[usize]) -> Self {
        self.moved(&Movement::Transpose(permutation.to_vec()))
    }

    pub(crate) fn slice(&self, axis: usize, start: usize, limit: usize, step: usize) -> Self {
        self.moved(&Movement::slice_axis(
            self.shape(),
            axis,
            tallix_tensor::Span { start, limit, step },
        ))
    }

    pub(crate) fn take(&self, positions: Vec<usize>) -> Self {
        self.moved(&Movement::Take {
            shape: vec![positions.len()],
            positions,
        })
    }

    pub(crate) fn scalar(element: ElementType, value: i128) -> Self {
        Self::Public(Literal::from_integers(element, &[], [value]))
    }
}

impl<R: Ring> Machine<'_, R> {
    pub(crate) fn scale_of(&self, element: ElementType) -> usize {
        if element.is_float() { self.fraction_bits() } else { 0 }
    }

    /// A public value's distinct elements in units of the ring, and their bounds.
    pub(crate) fn encode(&self, literal: &Literal) -> (Tensor<R>, Bounds) {
        let element = literal.element;
        let units = literal.cells.map(|cell| {
            if element.is_float() {
                self.format.encode_constant(element.float(cell))
            } else {
                element.integer(cell)
            }
        });
        let bounds = Bounds::of_values(&units.distinct().elements());
        let infinite = element.is_float() && bounds.absolute().high == self.format.infinity();
        (units.map(R::from_signed), Bounds { infinite, ..bounds })
    }

    /// A value that is not secret booleans, as shares.
    pub(crate) fn numbers(&self, value: Value<R>) -> Numbers<R> {
        match value {
            Value::Numbers(numbers) => numbers,
            Value::Public(literal) => {
                let (units, bounds) = self.encode(&literal);
                let shares = units.map(|units| self.party.constant_share(units));
                Numbers {
                    element: literal.element,
                    shares,
                    bounds,
                    scale: self.scale_of(literal.element),
                }
            }
            Value::Booleans(_) => unreachable!("booleans are converted before arithmetic"),
        }
    }

    pub(crate) fn rearrange(&self, movement: &Movement, inputs: Vec<Value<R>>) -> Value<R> {
        if inputs.iter().all(|input| input.public().is_some()) {
            let literals = inputs.into_iter().filter_map(|input| input.public().cloned()).collect();
            return Value::Public(Literal::rearrange(movement, literals));
        }
        if inputs[0].element() == ElementType::Bool {
            let shares = |input| {
                if let Value::Booleans(shares) = input {
                    shares
                } else {
                    self.numbers(input).shares.map(BitShare::from)
                }
            };
            return Value::Booleans(movement.apply(inputs.into_iter().map(shares).collect()));
        }
        let inputs: Vec<_> = inputs.into_iter().map(|input| self.numbers(input)).collect();
        let Numbers {
            element, scale, bounds, ..
        } = inputs[0];
        let bounds = inputs.iter().fold(bounds, |bounds, input| bounds.union(input.bounds));
        Value::Numbers(Numbers {
            element,
            scale,
            bounds,
            shares: movement.apply(inputs.into_iter().map(|input| input.shares).collect()),
        })
    }

    /// What this party tells the recipient of a result about its elements in `range`.
    pub fn release(&self, value: &Value<R>, range: std::ops::Range<usize>) -> Released {
        let width = tallix_mpc::sharing::result_width::<R>(value.element());
        let (bytes, may_be_infinite) = match value {
            Value::Public(literal) => {
                return Released::Public(Literal::new(
                    literal.element,
                    &[range.len()],
                    literal.cells.read(range).into_owned(),
                ));
            }
            Value::Numbers(numbers) => (
                self.party.release(&numbers.shares.read(range), width),
                numbers.bounds.infinite,
            ),
            Value::Booleans(shares) => (
                self.party.release(
                    &shares
                        .read(range)
                        .iter()
                        .map(|bit| bit.widen())
                        .collect::<Vec<Share<R>>>(),
                    width,
                ),
                false,
            ),
        };
        Released::Shares { bytes, may_be_infinite }
    }
}
