//! Moves numbers between the job's ring and the wide one.
//!
//! **Algebra.** A sharing modulo 2^128 is also one modulo 2^k, so narrowing is local. A narrow sharing that is read in
//! the wide ring is right only in its low k bits. Multiplying it by 2^(128−k) pushes the rest out, and a truncation by
//! as many bits brings the number back. That truncation is exact, since it drops only zeros.
//!
//! **Views and cost.** Those of one truncation, or of the low bits of a number that is too large for it.

use tallix_engine::{Engine, SecretVector, Sharing};

use super::TRUNCATION_HEADROOM;
use super::context::Context;
use super::number::Number;
use super::products::rescale;
use super::rounding::wrap;
use super::tile::Tile;

use crate::bounds::Bounds;

fn shares_of<E: Engine>(x: &Number<E>) -> Vec<E::Share> {
    let mut shares = Vec::new();
    x.secret.store(&mut shares, 0);
    shares
}

/// x must be within its bounds, and not only modulo its type's width.
pub async fn widened<E: Engine>(cx: &Context<E>, wide: &Context<E::Wide>, x: Number<E>) -> Number<E::Wide> {
    let shares: Vec<_> = shares_of(&x).into_iter().map(E::extended).collect();
    let scale = x.scale;
    let extended = Number {
        secret: wide.engine.load(&shares),
        bounds: x.bounds,
        scale,
    };
    drop((x, shares));
    restored(wide, extended, cx.ring_bits(), scale).await
}

/// A number of which only the low `valid_bits` are right, made right in the whole ring, with `scale` fraction bits.
pub async fn restored<E: Engine>(cx: &Context<E>, x: Number<E>, valid_bits: usize, scale: usize) -> Number<E> {
    let spare_bits = cx.ring_bits() - valid_bits;
    let bounds = x.bounds;
    if spare_bits == 0 {
        return rescale(cx, x, scale).await;
    }

    // A truncation takes numbers around zero, so the middle of the bounds is taken off, and put back.
    let dropped = x.scale - scale;
    let middle = (bounds.low / 2 + bounds.high / 2) >> dropped;
    if bounds.plus(Bounds::exactly(-middle << dropped)).magnitude_bits() < valid_bits - TRUNCATION_HEADROOM {
        let at_the_top = x.scale + spare_bits;
        let centred = x.plus_units(-middle << dropped).refined(at_the_top);
        return rescale(cx, centred, scale).await.plus_units(middle);
    }
    let whole = wrap(cx, x, bounds.low, valid_bits).await;
    rescale(cx, whole.known_within(bounds), scale).await
}

pub fn narrowed<E: Engine>(cx: &Context<E>, x: Number<E::Wide>) -> Number<E> {
    let shares: Vec<_> = shares_of(&x).into_iter().map(E::narrowed).collect();
    Number {
        secret: cx.engine.load(&shares),
        bounds: x.bounds,
        scale: x.scale,
    }
}

pub async fn widened_tile<E: Engine>(cx: &Context<E>, wide: &Context<E::Wide>, x: Tile<E>) -> Tile<E::Wide> {
    match x {
        Tile::Public(literal) => Tile::Public(literal),
        Tile::Number(x) => Tile::Number(widened(cx, wide, x).await),
        Tile::Bits(bits) => Tile::Bits(bits),
    }
}

pub fn narrowed_tile<E: Engine>(cx: &Context<E>, x: Tile<E::Wide>) -> Tile<E> {
    match x {
        Tile::Public(literal) => Tile::Public(literal),
        Tile::Number(x) => Tile::Number(narrowed(cx, x)),
        Tile::Bits(bits) => Tile::Bits(bits),
    }
}
