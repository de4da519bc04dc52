//! Stable sorting. Every key gets its position as a last tie-break, so all keys are distinct.
//!
//! Under `aby3`, a comparator that is proven to be an order shuffles and then quicksorts with revealed comparisons.
//! Distinct keys in a uniformly random order give outcomes that are independent of the keys. Everything else takes
//! Batcher's network, which reveals nothing.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use tallix_eval::indexing::axis_last;
use tallix_ir::{Binary, Direction, SortKey};
use tallix_mpc::{Bits, Protocol, Secret, Share, join, join_all};
use tallix_tensor::{ElementType, Literal, Movement, Ring, Tensor, shape};

use crate::bounds::Bounds;
use crate::dispatch::Closure;
use crate::lanes::{Lane, Number};
use crate::tiles::TILE;
use crate::value::Numbers;
use crate::weight::Weight;
use crate::{Machine, Value};

/// Partitions up to this size compare all their pairs at once, which saves the last levels.
const SMALL_PARTITION: usize = 8;

/// The pairs that each stage of Batcher's odd-even merge sort compares.
fn network(length: usize) -> impl Iterator<Item = Vec<(usize, usize)>> {
    let merges = (0..length.next_power_of_two().ilog2())
        .flat_map(|merge| (0..=merge).rev().map(move |gap| (1 << merge, 1 << gap)));
    merges.map(move |(run, gap): (usize, usize)| {
        let is_lower =
            |&i: &usize| i >= gap % run && (i - gap % run) / gap % 2 == 0 && i / (2 * run) == (i + gap) / (2 * run);
        (0..length - gap).filter(is_lower).map(|i| (i, i + gap)).collect()
    })
}

impl<R: Ring> Machine<'_, R> {
    pub(crate) async fn sort(
        &self,
        region: &Closure<'_, R>,
        operands: Vec<Value<R>>,
        axis: usize,
        keys: Option<&[SortKey]>,
    ) -> Vec<Value<R>> {
        let (count, length, order) = (
            operands[0].count(),
            operands[0].shape()[axis],
            axis_last(operands[0].shape().len(), axis),
        );
        if count == 0 || length == 1 {
            return operands;
        }
        let columns: Vec<_> = operands.iter().map(|x| x.transpose(&order).reshape(&[count])).collect();
        let positions = Value::Public(Literal::from_integers(
            ElementType::I64,
            &[count],
            (0..count).map(|i| (i % length) as i128),
        ));
        let sorted = match keys {
            Some(keys) if keys.iter().all(|key| columns[key.operand].public().is_some()) => {
                public_sort(&columns, keys, length)
            }
            Some(keys) => {
                let words = self.key_words(&columns, keys, positions).await;
                if self.party.protocol() == Protocol::Aby3 {
                    Box::pin(self.quicksort(words, columns, length)).await
                } else {
                    let width = words.len();
                    let precedes = async |x: &[Value<R>], y: &[Value<R>]| {
                        let compare = async |lanes: Vec<Lane<R>>| {
                            vec![Lane::Bits(
                                self.words_less(lanes.into_iter().map(|lane| self.number(lane)).collect())
                                    .await,
                            )]
                        };
                        let sides = [&x[..width], &y[..width]].concat();
                        self.tiled(sides, ElementType::Bool, Weight::of_keys(width), compare)
                            .await
                            .swap_remove(0)
                    };
                    self.network_sort([words, columns].concat(), length, precedes)
                        .await
                        .split_off(width)
                }
            }
            None => {
                let before = async |x: &[Value<R>], y: &[Value<R>]| {
                    self.map(
                        region,
                        x[1..]
                            .iter()
                            .zip(&y[1..])
                            .flat_map(|(x, y)| [x.clone(), y.clone()])
                            .collect(),
                    )
                    .await
                    .swap_remove(0)
                };
                let precedes = async |x: &[Value<R>], y: &[Value<R>]| {
                    let ((forward, backward), earlier) = join(
                        join(before(x, y), before(y, x)),
                        self.compare(Direction::Less, &x[0], &y[0]),
                    )
                    .await;
                    self.select(&self.binary(Binary::Xor, &forward, &backward).await, &forward, &earlier)
                        .await
                };
                self.network_sort([vec![positions], columns].concat(), length, precedes)
                    .await
                    .split_off(1)
            }
        };
        sorted
            .iter()
            .map(|x| {
                x.reshape(&shape::pick(operands[0].shape(), &order))
                    .transpose(&shape::inverse(&order))
            })
            .collect()
    }

    /// The keys and the position, packed into as few ascending words as fit. Each key is cut to the width of its bounds,
    /// so the words are totally ordered even if a key has overflowed.
    async fn key_words(&self, columns: &[Value<R>], keys: &[SortKey], positions: Value<R>) -> Vec<Value<R>> {
        let numeric = async |key: &SortKey| {
            let column = &columns[key.operand];
            let column = if column.element() == ElementType::Bool {
                self.convert(column, ElementType::I32).await
            } else {
                column.clone()
            };
            Value::Numbers(self.numbers(column))
        };
        let mut operands = join_all(keys.iter().map(numeric)).await;
        operands.push(Value::Numbers(self.numbers(positions)));
        let field = async |(i, lane): (usize, Lane<R>)| {
            let (element, Some(key)) = (operands[i].element(), keys.get(i)) else {
                return self.number(lane);
            };
            let x = self.exact(self.number(lane), element).await.read_at(0);
            let ascending = if key.descending { -&x } else { x };
            let lowest = ascending.bounds.low.max(if element.is_float() {
                -1 << (R::BITS - 3)
            } else {
                i128::MIN
            });
            let offset = self.plus_units(ascending, -lowest);
            self.low_bits(
                &offset,
                (offset.bounds.width() - 1).min(if element.is_float() { R::BITS - 2 } else { 64 }),
            )
            .await
        };
        let pack = async |lanes: Vec<Lane<R>>| {
            let mut words: Vec<Number<R>> = Vec::new();
            for field in join_all(lanes.into_iter().enumerate().map(field)).await {
                let bits = field.bounds.width() - 1;
                match words.pop_if(|word| word.bounds.width() + bits < R::BITS) {
                    Some(word) => words.push(word.times(1 << bits) + &field),
                    None => words.push(field),
                }
            }
            words.into_iter().map(Lane::Number).collect()
        };
        self.tiled(&operands[..], ElementType::I64, Weight::of_keys(keys.len()), pack)
            .await
    }

    /// Whether the first half of `words` is lexicographically below the second.
    async fn words_less(&self, words: Vec<Number<R>>) -> Bits {
        let (x, y) = words.split_at(words.len() / 2);
        let ties = join_all(
            x.iter()
                .zip(y)
                .take(x.len() - 1)
                .map(|(x, y)| self.compare_numbers(Direction::Equal, x, y)),
        );
        let (mut less, ties) = join(join_all(x.iter().zip(y).map(|(x, y)| self.less(x, y))), ties).await;
        let mut result = less.remove(ties.len());
        for (less, tie) in less.iter().zip(&ties).rev() {
            result = self.party.and(tie, &result).await.xor(less);
        }
        result
    }

    async fn network_sort(
        &self,
        mut columns: Vec<Value<R>>,
        length: usize,
        precedes: impl AsyncFn(&[Value<R>], &[Value<R>]) -> Value<R>,
    ) -> Vec<Value<R>> {
        let count = columns[0].count();
        for pairs in network(length) {
            let (lower, upper): (Vec<_>, Vec<_>) = (0..count)
                .step_by(length)
                .flat_map(|row| pairs.iter().map(move |(i, j)| (row + i, row + j)))
                .unzip();
            let [x, y] = [&lower, &upper].map(|positions| {
                columns
                    .iter()
                    .map(|column| column.take(positions.clone()))
                    .collect::<Vec<_>>()
            });
            let is_ordered = precedes(&x, &y).await;
            let exchange = async |(x, y): (&Value<R>, &Value<R>)| {
                let first = self.select(&is_ordered, x, y).await;
                let second = match &first {
                    Value::Numbers(kept) => {
                        let second = self
                            .binary(
                                Binary::Subtract,
                                &self
                                    .binary(Binary::Add, x, &Value::Numbers(self.numbers(y.clone())))
                                    .await,
                                &first,
                            )
                            .await;
                        Value::Numbers(Numbers {
                            bounds: kept.bounds,
                            ..self.numbers(second)
                        })
                    }
                    _ => self.select(&is_ordered, y, x).await,
                };
                self.rearrange(&Movement::Concatenate(0), vec![first, second])
            };
            let (exchanged, put) = (
                join_all(x.iter().zip(&y).map(exchange)).await,
                Movement::Put([lower, upper].concat()),
            );
            columns = columns
                .into_iter()
                .zip(exchanged)
                .map(|(column, new)| self.rearrange(&put, vec![column, new]))
                .collect();
        }
        columns
    }

    async fn quicksort(&self, words: Vec<Value<R>>, columns: Vec<Value<R>>, length: usize) -> Vec<Value<R>> {
        let (count, width) = (columns[0].count(), words.len());
        let numeric = |value: Value<R>| match value {
            Value::Booleans(bits) => Numbers {
                element: ElementType::Bool,
                shares: bits.map(|bit| bit.widen()),
                bounds: Bounds::new(0, 1),
                scale: 0,
            },
            value => self.numbers(value),
        };
        let all: Vec<_> = words.into_iter().chain(columns).map(numeric).collect();
        let shuffled = self
            .party
            .shuffle(
                &all.iter()
                    .map(|x| Secret::load(&x.shares.elements()))
                    .collect::<Vec<_>>(),
                length,
            )
            .await;
        let precedes = async |pairs: &[(usize, usize)]| {
            let sides = <[Vec<usize>; 2]>::from(pairs.iter().copied().unzip::<_, _, Vec<_>, Vec<_>>());
            let words = sides.iter().flat_map(|side| {
                shuffled.iter().zip(&all).take(width).map(|(word, x)| Number {
                    secret: word.take(side),
                    bounds: x.bounds,
                    scale: 0,
                })
            });
            let outcomes = self.party.reveal(&self.words_less(words.collect()).await).await;
            // A forecast has no keys, so it sorts a typical order.
            let key = |position| BuildHasherDefault::<DefaultHasher>::new().hash_one(position);
            if self.party.is_forecast() {
                pairs.iter().map(|&(i, j)| key(i) < key(j)).collect()
            } else {
                outcomes
            }
        };
        let (mut order, mut partitions): (Vec<_>, Vec<_>) = (
            (0..count).collect(),
            (0..count).step_by(length).map(|row| row..row + length).collect(),
        );
        while !partitions.is_empty() {
            let pairs: Vec<_> = partitions
                .iter()
                .flat_map(|partition| {
                    comparisons(partition.len()).map(|(i, j)| (order[partition.start + i], order[partition.start + j]))
                })
                .collect();
            let mut outcomes = Vec::with_capacity(pairs.len());
            for wave in pairs.chunks(Weight::of_keys(width).wave()) {
                outcomes.extend(join_all(wave.chunks(TILE).map(precedes)).await.into_iter().flatten());
            }
            let mut outcomes = outcomes.into_iter();
            partitions = partitions
                .into_iter()
                .flat_map(|partition| split(&mut order, partition, &mut outcomes))
                .filter(|part| part.len() > 1)
                .collect();
        }
        let sorted = |(secret, x): (&Secret<R>, &Numbers<R>)| {
            let mut shares = vec![Share::default(); count];
            secret.take(&order).store(&mut shares);
            let shares = Tensor::new(&[count], shares);
            if x.element == ElementType::Bool {
                Value::Booleans(shares.map(Into::into))
            } else {
                Value::Numbers(Numbers { shares, ..*x })
            }
        };
        shuffled.iter().zip(&all).skip(width).map(sorted).collect()
    }
}

/// Each element of a partition against its first, or against all before it if the partition is small.
fn comparisons(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..size).flat_map(move |i| (0..if size <= SMALL_PARTITION { i } else { 1 }).map(move |j| (i, j)))
}

/// Reorders a partition by the outcomes of its [`comparisons`], and returns the parts that are not yet sorted.
fn split(order: &mut [usize], partition: Range<usize>, outcomes: &mut impl Iterator<Item = bool>) -> [Range<usize>; 2] {
    let (members, start) = (&mut order[partition.clone()], partition.start);
    let mut ranks = vec![0; members.len()];
    for ((i, j), is_less) in comparisons(members.len()).zip(outcomes) {
        ranks[if is_less { j } else { i }] += 1;
    }
    let (is_small, below) = (members.len() <= SMALL_PARTITION, ranks[0]);
    let mut ranked: Vec<_> = members
        .iter()
        .enumerate()
        .map(|(i, &member)| {
            (
                if is_small {
                    ranks[i]
                } else if i == 0 {
                    1
                } else {
                    2 * ranks[i]
                },
                member,
            )
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    members
        .iter_mut()
        .zip(ranked)
        .for_each(|(slot, (_, member))| *slot = member);
    if is_small {
        [start..start, start..start]
    } else {
        [start..start + below, start + below + 1..partition.end]
    }
}

fn public_sort<R: Ring>(columns: &[Value<R>], keys: &[SortKey], length: usize) -> Vec<Value<R>> {
    let keys: Vec<_> = keys
        .iter()
        .filter_map(|key| {
            columns[key.operand]
                .public()
                .map(|x| (x.element, x.cells.to_vec(), key.descending))
        })
        .collect();
    let mut order: Vec<_> = (0..columns[0].count()).collect();
    let compare = |&i: &usize, &j: &usize| {
        let orders = keys.iter().filter_map(|(element, cells, descending)| {
            tallix_eval::scalar::order(*element, cells[i], cells[j], true)
                .map(|order| if *descending { order.reverse() } else { order })
        });
        orders.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
    };
    order.chunks_mut(length).for_each(|row| row.sort_by(compare));
    columns.iter().map(|column| column.take(order.clone())).collect()
}
