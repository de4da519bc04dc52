//! Sorts with a fixed network of comparisons. Which pairs meet follows from the length alone, and a secret bit says
//! whether each pair is exchanged. So nothing is revealed, whatever the comparator does.
//!
//! **Cost.** About n·log²n / 4 comparisons, in log²n / 2 stages.
//!
//! **Source.** The odd-even merge sort of Batcher, "Sorting Networks and Their Applications" (AFIPS 1968).

use tallix_engine::{Engine, join_all};
use tallix_ir::Binary;

use crate::arithmetic::Context;
use crate::tensors::elementwise::{binary, select};
use crate::tensors::positions::Positions;
use crate::tensors::rearrange::{concatenate, put_each};
use crate::tensors::specials::may_be_special;
use crate::tensors::value::Value;

/// One stage of merging sorted runs of `run` elements in twos. It compares elements that are `gap` apart.
#[derive(Clone, Copy)]
struct Stage {
    run: usize,
    gap: usize,
}

fn stages(length: usize) -> impl Iterator<Item = Stage> {
    let merge = |level: u32| {
        (0..=level).rev().map(move |gap| Stage {
            run: 1 << level,
            gap: 1 << gap,
        })
    };
    (0..length.next_power_of_two().ilog2()).flat_map(merge)
}

impl Stage {
    /// A merge starts by comparing its two runs. After that, it compares each odd stretch of `gap` elements with the
    /// next.
    fn is_lower(self, index: usize) -> bool {
        let Self { run, gap } = self;
        let place = index % (2 * run);
        if gap == run {
            place < run
        } else {
            place / gap % 2 == 1 && place + gap < 2 * run
        }
    }

    /// The lower index of each pair in a row of `length`.
    fn lower_indices(self, length: usize) -> impl Iterator<Item = usize> {
        (0..length - self.gap).filter(move |&index| self.is_lower(index))
    }

    /// How many those are.
    fn pair_count(self, length: usize) -> usize {
        let Self { run, gap } = self;
        let in_merge_below = |end: usize| {
            if gap == run {
                return end.min(run);
            }
            let end = end.min(2 * run - gap);
            end / (2 * gap) * gap + (end % (2 * gap)).saturating_sub(gap)
        };
        let end = length - gap;
        end / (2 * run) * in_merge_below(2 * run) + in_merge_below(end % (2 * run))
    }
}

/// Sorts every run of `length` elements. `precedes` takes one element of each column, for both sides.
pub async fn network_sort<E: Engine>(
    cx: &Context<E>,
    mut columns: Vec<Value<E>>,
    length: usize,
    precedes: impl AsyncFn(&[Value<E>], &[Value<E>]) -> Value<E>,
) -> Vec<Value<E>> {
    let count = columns[0].count();
    for stage in stages(length) {
        let pairs = count / length * stage.pair_count(length);
        let side = move |offset: usize| {
            let in_row = move |start| stage.lower_indices(length).map(move |index| start + index + offset);
            (0..count).step_by(length).flat_map(in_row)
        };
        let take = |offset| {
            let positions = Positions::lazy(pairs, move || side(offset).collect());
            columns.iter().map(|column| column.take(&positions)).collect::<Vec<_>>()
        };
        let lower = take(0);
        let upper = take(stage.gap);

        let is_ordered = precedes(&lower, &upper).await;
        let exchanged = join_all(lower.iter().zip(&upper).map(|(x, y)| exchange(cx, &is_ordered, x, y))).await;
        let positions = Positions::lazy(2 * pairs, move || side(0).chain(side(stage.gap)).collect());
        columns = put_each(cx, columns, &positions, exchanged);
    }
    columns
}

/// The first of each pair, and then the second of each.
async fn exchange<E: Engine>(cx: &Context<E>, is_ordered: &Value<E>, x: &Value<E>, y: &Value<E>) -> Value<E> {
    let first = select(cx, is_ordered, x, y).await;
    let second = if let Value::Secret(kept) = &first
        && !cx.is_pattern(kept.element)
        && !may_be_special(cx, &first)
    {
        // What is left of the sum takes no second selection. It is a sum of shares, even if both sides are public
        // floats.
        let sum = binary(cx, Binary::Add, x, &Value::Secret(y.clone().into_secret(cx))).await;
        binary(cx, Binary::Subtract, &sum, &first).await.within(kept.bounds)
    } else {
        select(cx, is_ordered, y, x).await
    };
    concatenate(cx, vec![first, second], 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_counted_without_listing_them() {
        for length in 2..200 {
            for stage in stages(length) {
                assert_eq!(stage.pair_count(length), stage.lower_indices(length).count());
            }
        }
    }

    /// A network that sorts all rows of zeros and ones sorts everything.
    #[test]
    fn every_row_of_bits_is_sorted() {
        for length in 2..=13 {
            for bits in 0..1u32 << length {
                let mut row: Vec<_> = (0..length).map(|i| bits >> i & 1).collect();
                for stage in stages(length) {
                    for lower in stage.lower_indices(length) {
                        if row[lower] > row[lower + stage.gap] {
                            row.swap(lower, lower + stage.gap);
                        }
                    }
                }
                assert!(row.is_sorted(), "{bits:b}");
            }
        }
    }
}
