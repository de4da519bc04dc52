//! Sorts by one digit after another, the lowest first. Its steps follow from the sizes alone, so a dealer can follow them
//! without learning anything.
//!
//! **Algebra.** A pass moves the next digits into the order so far, and makes a one-hot row of each. A digit's *rank* is
//! the number of smaller digits, and of equal ones before it. Those counts are running sums of the one-hot rows, and the
//! digit's own row picks its rank from them. The ranks move back, and are the destinations of the next order.
//!
//! **Why that is private.** A permutation shows which destinations occur. A digit is made of secret bits, so it is in
//! range whatever the key holds, and each rank occurs exactly once.
//!
//! **Cost.** For each pass and key: a one-hot row, a product, and three moves.
//!
//! **Source.** Asharov and others, "Efficient Secure Three-Party Sorting with Applications to Data Analysis and Heavy
//! Hitters" (CCS 2022).

use tallix_engine::{Engine, Rows};
use tallix_ir::{Binary, DotAxes};
use tallix_tensor::ElementType;

use super::keys::bits_of;
use crate::arithmetic::select::from_bits;
use crate::arithmetic::{Context, Tile};
use crate::bounds::Bounds;
use crate::prices::RADIX_BITS;
use crate::support::only;
use crate::tensors::dot::secret_dot;
use crate::tensors::elementwise::binary;
use crate::tensors::gather::one_hot;
use crate::tensors::permutations::{load, permuted, unpermuted};
use crate::tensors::tiles::tiled;
use crate::tensors::value::{SecretTensor, Value};
use crate::weight::Weight;

/// The permutation that sorts each row by the fields.
pub async fn radix_sort<E: Engine>(cx: &Context<E>, fields: Vec<Value<E>>, rows: Rows) -> E::Permutation {
    let mut bits = Vec::new();
    for field in fields.into_iter().rev() {
        bits.extend(split(cx, field).await);
    }
    let mut order = None;
    for digit_bits in bits.chunks(RADIX_BITS) {
        let digits = joined(cx, digit_bits.to_vec()).await;
        let values = 1 << digit_bits.len();
        let destinations = match &order {
            None => ranks(cx, digits, values, rows).await,
            Some(order) => {
                let digits = permuted(cx, order, digits).await;
                unpermuted(cx, order, ranks(cx, digits, values, rows).await).await
            }
        };
        let destinations = load(cx, &destinations.into_secret(cx).shares);
        order = Some(cx.engine.permutation_to(&destinations, rows).await);
    }
    order.expect("a field has a bit")
}

/// The bits of a field, the least significant first.
async fn split<E: Engine>(cx: &Context<E>, field: Value<E>) -> Vec<Value<E>> {
    let width = bits_of(&field).max(1);
    let kernel = async move |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let bits = cx.engine.to_bits(&only(tiles).into_number(cx).secret, width).await;
        bits.into_iter().map(Tile::Bits).collect()
    };
    tiled(cx, vec![field], ElementType::Bool, Weight::FUNCTION, kernel).await
}

async fn joined<E: Engine>(cx: &Context<E>, bits: Vec<Value<E>>) -> Value<E> {
    let kernel = async |cx: &Context<E>, tiles: Vec<Tile<E>>| {
        let bits: Vec<_> = tiles.into_iter().map(|tile| tile.into_bits(cx)).collect();
        vec![Tile::Number(from_bits(cx, &bits).await)]
    };
    only(tiled(cx, bits, ElementType::I64, Weight::PRODUCT, kernel).await)
}

/// Where a stable sort of each row puts each digit. A digit has so many `values`.
async fn ranks<E: Engine>(cx: &Context<E>, digits: Value<E>, values: usize, rows: Rows) -> Value<E> {
    let ones = one_hot(cx, digits, values, &[rows.count, rows.length, values]).await;
    // A row's ones are counted for one value after another, so each one gets its rank, counted from 1.
    let by_value = ones.shares.transpose(&[0, 2, 1]);
    let counts = by_value.reshape(&[rows.count, values * rows.length]).running_sums(1);
    let counts = SecretTensor {
        shares: counts.reshape(by_value.shape()).transpose(&[0, 2, 1]),
        bounds: Bounds::new(0, rows.length as i128),
        ..ones
    };
    let bounds = counts.bounds;
    let picked = secret_dot(cx, ones, counts, &DotAxes::elementwise(3, &[2]), bounds).await;
    binary(cx, Binary::Subtract, &picked, &Value::scalar(ElementType::I64, 1)).await
}
