//! The tensors that a running program holds.

use tallix_engine::Engine;
use tallix_tensor::{Cells, ElementType, FixedPoint, Literal, Movement, NumberFormat, Span, Tensor};

use super::positions::{Positions, Rearrangement, Take};
use crate::arithmetic::Context;
use crate::bounds::Bounds;

/// Secret numbers. A float is in fixed point, or is its pattern. An integer is right modulo its type's width, and exact
/// while its bounds fit that type.
pub struct SecretTensor<E: Engine> {
    pub(crate) element: ElementType,
    pub(crate) shares: Tensor<E::Share>,
    pub(crate) bounds: Bounds,
    /// The fraction bits.
    pub(crate) scale: usize,
}

impl<E: Engine> SecretTensor<E> {
    /// Other shares of the same type, scale and bounds.
    pub(crate) fn with_shares(&self, shares: Tensor<E::Share>) -> Self {
        Self { shares, ..*self }
    }

    pub fn scale(&self) -> usize {
        self.scale
    }
}

impl<E: Engine> Clone for SecretTensor<E> {
    fn clone(&self) -> Self {
        self.with_shares(self.shares.clone())
    }
}

/// Fixed-point numbers of which some may be NaN. Where one is, its number means nothing. See `specials`.
pub struct Marked<E: Engine> {
    pub(crate) numbers: SecretTensor<E>,
    pub(crate) nans: Tensor<E::BitShare>,
}

pub enum Value<E: Engine> {
    Public(Literal),
    Secret(SecretTensor<E>),
    Marked(Marked<E>),
    SecretBits(Tensor<E::BitShare>),
}

impl<E: Engine> Clone for Value<E> {
    fn clone(&self) -> Self {
        match self {
            Self::Public(literal) => Self::Public(literal.clone()),
            Self::Secret(x) => Self::Secret(x.clone()),
            Self::Marked(x) => Self::Marked(Marked {
                numbers: x.numbers.clone(),
                nans: x.nans.clone(),
            }),
            Self::SecretBits(shares) => Self::SecretBits(shares.clone()),
        }
    }
}

/// Applies `view`, which is generic over the elements, to the tensor inside a value.
macro_rules! viewed {
    ($value:expr, |$tensor:ident| $view:expr) => {
        match $value {
            Value::Public(literal) => {
                let element = literal.element;
                let $tensor = literal.into_cells();
                Value::Public(Literal::from_cells(element, $view))
            }
            Value::Secret(SecretTensor {
                element,
                shares: $tensor,
                bounds,
                scale,
            }) => Value::Secret(SecretTensor {
                element,
                shares: $view,
                bounds,
                scale,
            }),
            Value::Marked(Marked { numbers, nans }) => {
                let $tensor = numbers.shares.clone();
                let numbers = numbers.with_shares($view);
                let $tensor = nans;
                Value::Marked(Marked { numbers, nans: $view })
            }
            Value::SecretBits($tensor) => Value::SecretBits($view),
        }
    };
}

impl<E: Engine> Value<E> {
    /// A secret from this party's shares of it. It is taken to be within its type, or in fixed point within the
    /// stated range.
    pub fn from_shares(element: ElementType, shares: Tensor<E::Share>, format: NumberFormat) -> Self {
        if element == ElementType::Bool {
            return Self::SecretBits(shares.map(E::lowest_bit));
        }
        let scale = if element.is_float() {
            format.fraction_bits() as usize
        } else {
            0
        };
        let bounds = if format.is_fixed(element) {
            Bounds::within(format.range_bits() as usize + scale)
        } else {
            Bounds::of_type(element)
        };
        Self::Secret(SecretTensor {
            element,
            shares,
            bounds,
            scale,
        })
    }

    /// Replaces the bounds that [`Self::from_shares`] assumes.
    pub fn within(mut self, bounds: Bounds) -> Self {
        if let Some(x) = self.numbers_mut() {
            x.bounds = bounds;
        }
        self
    }

    pub(crate) fn numbers(&self) -> Option<&SecretTensor<E>> {
        match self {
            Self::Secret(numbers) | Self::Marked(Marked { numbers, .. }) => Some(numbers),
            _ => None,
        }
    }

    pub(crate) fn numbers_mut(&mut self) -> Option<&mut SecretTensor<E>> {
        match self {
            Self::Secret(numbers) | Self::Marked(Marked { numbers, .. }) => Some(numbers),
            _ => None,
        }
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Public(literal) => literal.shape(),
            Self::Secret(x) => x.shares.shape(),
            Self::Marked(x) => x.nans.shape(),
            Self::SecretBits(shares) => shares.shape(),
        }
    }

    pub fn count(&self) -> usize {
        tallix_tensor::shape::count(self.shape())
    }

    pub fn element(&self) -> ElementType {
        match self {
            Self::Public(literal) => literal.element,
            Self::Secret(x) => x.element,
            Self::Marked(x) => x.numbers.element,
            Self::SecretBits(_) => ElementType::Bool,
        }
    }

    pub fn public(&self) -> Option<&Literal> {
        if let Self::Public(literal) = self {
            Some(literal)
        } else {
            None
        }
    }

    pub fn all_public(values: &[Self]) -> Option<Vec<Literal>> {
        values.iter().map(|value| value.public().cloned()).collect()
    }

    pub(crate) fn float(element: ElementType, value: f64) -> Self {
        Self::Public(Literal::splat(element, &[], value))
    }

    pub(crate) fn scalar(element: ElementType, value: i128) -> Self {
        Self::Public(Literal::from_integers(element, &[], [value]))
    }

    /// As shares of numbers. A public value hides nothing by that. Of a secret boolean, only the lowest bit is right.
    pub(crate) fn into_secret(self, cx: &Context<E>) -> SecretTensor<E> {
        match self {
            Self::Secret(x) => x,
            Self::Marked(_) => unreachable!("marks are taken off before numbers are used"),
            Self::Public(literal) => {
                let (units, bounds) = cx.encode(&literal);
                let shares = units.map(|units| cx.engine.constant_share(units));
                SecretTensor {
                    element: literal.element,
                    shares,
                    bounds,
                    scale: cx.scale_of(literal.element),
                }
            }
            Self::SecretBits(bits) => SecretTensor {
                element: ElementType::Bool,
                shares: bits.map(E::widen),
                bounds: Bounds::new(0, 1),
                scale: 0,
            },
        }
    }

    /// As shares of booleans.
    pub(crate) fn into_bits(self, cx: &Context<E>) -> Tensor<E::BitShare> {
        match self {
            Self::SecretBits(shares) => shares,
            public => public.into_secret(cx).shares.map(E::lowest_bit),
        }
    }

    /// See [`Tensor::distinct_shape`].
    pub(crate) fn distinct_shape(&self) -> Vec<usize> {
        match self {
            Self::Public(literal) => literal.cells().distinct_shape(),
            Self::Secret(x) => x.shares.distinct_shape(),
            Self::Marked(Marked { numbers, nans }) => {
                let sizes = numbers.shares.distinct_shape().into_iter().zip(nans.distinct_shape());
                sizes.map(|(of_numbers, of_nans)| of_numbers.max(of_nans)).collect()
            }
            Self::SecretBits(shares) => shares.distinct_shape(),
        }
    }

    /// See [`Tensor::stretch`].
    pub(crate) fn stretch(&self, shape: &[usize]) -> Self {
        viewed!(self.clone(), |tensor| tensor.stretch(shape))
    }

    /// See [`Tensor::compacted`].
    pub(crate) fn compacted(self) -> Self {
        viewed!(self, |tensor| tensor.compacted())
    }

    pub(crate) fn moved(&self, movement: &impl Rearrangement) -> Self {
        viewed!(self.clone(), |tensor| movement.apply(vec![tensor]))
    }

    pub(crate) fn reshape(&self, shape: &[usize]) -> Self {
        self.moved(&Movement::Reshape(shape.to_vec()))
    }

    pub(crate) fn transpose(&self, permutation: &[usize]) -> Self {
        self.moved(&Movement::Transpose(permutation.to_vec()))
    }

    pub(crate) fn slice(&self, axis: usize, span: Span) -> Self {
        self.moved(&Movement::slice_axis(self.shape(), axis, span))
    }

    /// The elements at these row-major positions, as a vector.
    pub(crate) fn take(&self, positions: &Positions) -> Self {
        self.moved(&Take(positions))
    }
}

pub(crate) fn slice_each<E: Engine>(values: &[Value<E>], axis: usize, span: Span) -> Vec<Value<E>> {
    values.iter().map(|value| value.slice(axis, span)).collect()
}
