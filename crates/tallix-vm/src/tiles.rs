//! Runs element-wise work in tiles that fit the cache. Tiles share their rounds, in waves that bound the memory
//! for what is half done.

use std::cell::RefCell;
use std::ops::Range;

use tallix_mpc::{BitShare, Bits, Secret, Share, join_all};
use tallix_tensor::{ElementType, Literal, Ring, Tensor, shape};

use crate::Machine;
use crate::bounds::Bounds;
use crate::lanes::{Lane, Number};
use crate::value::{Numbers, Value};
use crate::weight::Weight;

pub(crate) use crate::weight::TILE;

/// A result that tiles fill in as they finish.
enum Sink<R> {
    Numbers {
        shares: Vec<Share<R>>,
        bounds: Bounds,
        scale: usize,
    },
    Booleans(Vec<BitShare>),
}

impl<R: Ring> Value<R> {
    fn lane(&self, range: Range<usize>) -> Lane<R> {
        match self {
            Self::Public(literal) if literal.cells.distinct().count() == 1 => Lane::Public(Literal {
                element: literal.element,
                cells: Tensor::splat(&[range.len()], literal.cells.read(0..1)[0]),
            }),
            Self::Public(literal) => Lane::Public(Literal::new(
                literal.element,
                &[range.len()],
                literal.cells.read(range).into_owned(),
            )),
            Self::Numbers(x) => Lane::Number(Number {
                secret: Secret::load(&x.shares.read(range)),
                bounds: x.bounds,
                scale: x.scale,
            }),
            Self::Booleans(shares) => Lane::Bits(Bits::load(&shares.read(range))),
        }
    }
}

impl<R: Ring> Machine<'_, R> {
    /// Applies `kernel` to the operands element-wise. Numbers among its results get the type `element`. Work along an
    /// axis where all operands are broadcast is done once.
    pub(crate) async fn tiled(
        &self,
        operands: impl Into<Vec<Value<R>>>,
        element: ElementType,
        weight: Weight,
        kernel: impl AsyncFn(Vec<Lane<R>>) -> Vec<Lane<R>>,
    ) -> Vec<Value<R>> {
        let operands: Vec<_> = operands.into();
        let (distinct, full) = tallix_eval::common_shapes(operands.iter().map(|x| (x.distinct_shape(), x.shape())));
        let operands = RefCell::new(
            operands
                .into_iter()
                .map(|operand| operand.stretch(&distinct))
                .collect::<Vec<_>>(),
        );
        // The operands go with the last tile that reads them, so that the results can have their memory.
        let lanes = |range: Range<usize>| {
            let lanes = operands
                .borrow()
                .iter()
                .map(|operand| operand.lane(range.clone()))
                .collect();
            operands.borrow_mut().retain(|_| range.end < shape::count(&distinct));
            lanes
        };
        let results = self
            .generate(&distinct, TILE, element, weight, async |range| {
                kernel(lanes(range)).await
            })
            .await;
        results.iter().map(|result| result.stretch(&full)).collect()
    }

    /// Builds tensors of `shape` from the lanes that `kernel` gives for each range of at most `tile` positions.
    pub(crate) async fn generate(
        &self,
        shape: &[usize],
        tile: usize,
        element: ElementType,
        weight: Weight,
        kernel: impl AsyncFn(Range<usize>) -> Vec<Lane<R>>,
    ) -> Vec<Value<R>> {
        let (count, sinks) = (shape::count(shape), RefCell::new(Vec::new()));
        let run = async |start: usize| {
            let range = start..count.min(start + tile);
            for (position, lane) in kernel(range.clone()).await.into_iter().enumerate() {
                let mut sinks = sinks.borrow_mut();
                if position == sinks.len() {
                    sinks.push(match &lane {
                        Lane::Number(x) => Sink::Numbers {
                            shares: Vec::with_capacity(count),
                            bounds: x.bounds,
                            scale: x.scale,
                        },
                        _ => Sink::Booleans(bytemuck::zeroed_vec(count)),
                    });
                }
                match (&mut sinks[position], lane) {
                    (Sink::Numbers { shares, bounds, .. }, Lane::Number(x)) => {
                        x.secret.store_at(shares, range.start);
                        *bounds = bounds.union(x.bounds);
                    }
                    (Sink::Booleans(shares), Lane::Bits(bits)) => bits.store(&mut shares[range.clone()]),
                    _ => unreachable!("every tile gives secrets of the same kinds"),
                }
            }
        };
        for wave in (0..count.max(1))
            .step_by(tile)
            .collect::<Vec<_>>()
            .chunks(weight.wave().div_ceil(tile))
        {
            join_all(wave.iter().map(|&start| run(start))).await;
        }
        let value = |sink| match sink {
            Sink::Numbers { shares, bounds, scale } => Value::Numbers(Numbers {
                element,
                shares: Tensor::new(shape, shares),
                bounds,
                scale,
            }),
            Sink::Booleans(shares) => Value::Booleans(Tensor::new(shape, shares)),
        };
        sinks.into_inner().into_iter().map(value).collect()
    }
}
