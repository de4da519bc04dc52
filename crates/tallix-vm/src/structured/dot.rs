//! `dot_general`: local matrix products, and one truncation for each element of the result.

use std::cell::RefCell;
use std::ops::Range;

use tallix_eval::matrices;
use tallix_ir::DotAxes;
use tallix_mpc::{Secret, Share};
use tallix_tensor::{Literal, Ring, Tensor, shape};

use crate::bounds::Bounds;
use crate::lanes::{Lane, Number};
use crate::tiles::TILE;
use crate::value::Numbers;
use crate::weight::Weight;
use crate::{Machine, Value};

impl<R: Ring> Machine<'_, R> {
    pub(crate) async fn dot(&self, [left, right]: [Value<R>; 2], axes: &DotAxes) -> Value<R> {
        let (shape, depth) = (
            axes.result_shape(left.shape(), right.shape()),
            shape::count(&shape::pick(left.shape(), &axes.summed[0])),
        );
        let (x, y, side) = match (&left, &right) {
            (Value::Numbers(x), Value::Public(y)) if x.scale == self.scale_of(x.element) => (x, y, 0),
            (Value::Public(y), Value::Numbers(x)) if x.scale == self.scale_of(x.element) => (x, y, 1),
            _ => {
                let (x, y) = (self.numbers(left), self.numbers(right));
                let bounds = x.bounds.times(y.bounds).scaled(depth as i128);
                return self.secret_dot(x, y, axes, bounds).await;
            }
        };
        let (weights, weight_bounds, shift) = self.weights(y, x.bounds.scaled(depth as i128));
        let (secret, public) = (
            matrices(x.shares.clone(), axes, side),
            matrices(weights, axes, 1 - side),
        );
        let product = if side == 0 {
            Secret::matrix_times_public(&secret, &public)
        } else {
            Secret::public_times_matrix(&public, &secret)
        };
        let mut shares = vec![Share::default(); product.count()];
        product.store(&mut shares);
        let bounds = x.bounds.times(weight_bounds).scaled(depth as i128);
        let bounds = if shift == 0 {
            bounds
        } else {
            bounds.clamped(self.stated_range(x.scale + shift))
        };
        let product = Value::Numbers(Numbers {
            shares: Tensor::new(&shape, shares),
            bounds,
            scale: x.scale + shift,
            ..*x
        });
        let rescale = async |mut lanes: Vec<Lane<R>>| {
            vec![Lane::Number(
                self.rescale(self.number(lanes.swap_remove(0)), x.scale).await,
            )]
        };
        self.tiled([product], x.element, Weight::PRODUCT, rescale)
            .await
            .swap_remove(0)
    }

    /// Public weights as integers with as many fraction bits as the products have room for, and that number of bits.
    fn weights(&self, weights: &Literal, sums: Bounds) -> (Tensor<R>, Bounds, usize) {
        let (element, distinct) = (
            weights.element,
            Literal {
                element: weights.element,
                cells: weights.cells.distinct(),
            }
            .floats(),
        );
        if !element.is_float() {
            let (units, bounds) = self.encode(weights);
            return (units, bounds, 0);
        }
        let largest = distinct.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        let proven = R::BITS as i32 - 2 - sums.magnitude_bits() as i32 - libm::frexp(largest).1;
        let shift = if distinct.iter().all(|weight| weight.fract() == 0.0) {
            0
        } else {
            proven.min(R::BITS as i32 / 2).max(self.fraction_bits() as i32 + 1)
        };
        let units = weights
            .cells
            .map(|cell| R::from_float(libm::scalbn(element.float(cell), shift)));
        (
            units,
            Bounds::within(0).scaled(libm::scalbn(largest, shift).ceil() as i128),
            shift as usize,
        )
    }

    /// The product has the type of y, and the larger of the scales. `bounds` hold for it before it is truncated.
    pub(super) async fn secret_dot(&self, x: Numbers<R>, y: Numbers<R>, axes: &DotAxes, bounds: Bounds) -> Value<R> {
        let (shape, dropped, scale) = (
            axes.result_shape(x.shares.shape(), y.shares.shape()),
            x.scale.min(y.scale),
            x.scale.max(y.scale),
        );
        let (left, right) = (matrices(x.shares, axes, 0), matrices(y.shares, axes, 1));
        // Without a truncation to share, halving the doubled product pays only for long sums.
        let may_double = dropped > 0 || (left.layout.depth.len() >= 64 && bounds.magnitude_bits() < R::BITS - 3);
        let doubled = if may_double {
            self.party.doubled_matrix_product(&left, &right)
        } else {
            None
        };
        let shift = dropped + usize::from(doubled.is_some());
        let terms = doubled.unwrap_or_else(|| self.party.matrix_product(&left, &right));
        drop((left, right));
        let bounds = if dropped == 0 {
            bounds
        } else {
            bounds.shifted(dropped).clamped(self.stated_range(scale))
        };
        let (count, terms) = (terms.count(), RefCell::new(Some(terms)));
        let settle = async |range: Range<usize>| {
            let tile = terms
                .borrow()
                .as_ref()
                .map(|terms| terms.slice(range.clone()))
                .expect("the terms last until the last tile");
            terms.borrow_mut().take_if(|_| range.end == count);
            vec![Lane::Number(Number {
                secret: self.party.truncate(tile, shift).await,
                bounds,
                scale,
            })]
        };
        self.generate(&shape, TILE, y.element, Weight::PRODUCT, settle)
            .await
            .swap_remove(0)
    }
}
