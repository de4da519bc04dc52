//! Which keys a quicksort compares next, and what it makes of the outcomes. All of it is public.
//!
//! A large partition first sorts a sample of its members. The sample's median is a far better pivot than any one
//! member, and its two halves serve the two parts in the same way.
//!
//! **Source.** Frazer and McKellar, "Samplesort" (Journal of the ACM, 1970).

use std::ops::Range;

/// Partitions up to this size compare all their pairs at once, which saves the last levels.
const SMALL_PARTITION: usize = 6;
/// A sample takes a level of its own, which a smaller partition does not win back.
const FEWEST_TO_SAMPLE: usize = 32;

/// Positions in the words. Each of `left` is compared with the same entry of `right`.
#[derive(Default)]
pub struct Comparisons {
    pub left: Vec<usize>,
    pub right: Vec<usize>,
}

/// A stretch of the order that is not sorted yet. Its members are in random order, but for the first few.
struct Partition {
    places: Range<usize>,
    /// So many of the first are in order among themselves.
    sorted: usize,
}

enum Step {
    /// Compares each of so many of the first members with all before it.
    SortFirst(usize),
    /// Compares the members after so many with the middle one of those.
    Split(usize),
}

impl Partition {
    fn next_step(&self) -> Step {
        let size = self.places.len();
        if size <= SMALL_PARTITION {
            Step::SortFirst(size)
        } else if self.sorted == 0 && size >= FEWEST_TO_SAMPLE {
            // One less than a power of two halves evenly. With up to √size members, it costs less than half a split.
            Step::SortFirst((1 << size.isqrt().ilog2()) - 1)
        } else {
            Step::Split(self.sorted.max(1))
        }
    }

    fn is_done(&self) -> bool {
        self.places.len() <= self.sorted.max(1)
    }
}

/// What is known of the order so far.
pub struct Sorting {
    /// Positions in the words.
    pub order: Vec<usize>,
    partitions: Vec<Partition>,
}

fn all_pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..size).flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
}

impl Sorting {
    pub fn new(count: usize, length: usize) -> Self {
        let row = |start| Partition {
            places: start..start + length,
            sorted: 0,
        };
        Self {
            order: (0..count).collect(),
            partitions: (0..count).step_by(length).map(row).collect(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.partitions.is_empty()
    }

    pub fn comparisons(&self) -> Comparisons {
        let mut comparisons = Comparisons::default();
        for partition in &self.partitions {
            let members = &self.order[partition.places.clone()];
            match partition.next_step() {
                Step::SortFirst(count) => {
                    for (later, earlier) in all_pairs(count) {
                        comparisons.left.push(members[later]);
                        comparisons.right.push(members[earlier]);
                    }
                }
                Step::Split(sample) => {
                    comparisons.left.extend(&members[sample..]);
                    comparisons.right.resize(comparisons.left.len(), members[sample / 2]);
                }
            }
        }
        comparisons
    }

    /// Takes the outcomes of [`Self::comparisons`].
    pub fn split(&mut self, outcomes: &[bool]) {
        let mut outcomes = outcomes.iter().copied();
        for partition in std::mem::take(&mut self.partitions) {
            let Range { start, end } = partition.places;
            let members = &mut self.order[start..end];
            let mut go_on = |places, sorted| {
                let part = Partition { places, sorted };
                self.partitions.extend((!part.is_done()).then_some(part));
            };
            match partition.next_step() {
                Step::SortFirst(count) => {
                    sort_by_ranks(&mut members[..count], &mut outcomes);
                    go_on(start..end, count);
                }
                Step::Split(sample) => {
                    let pivot = start + split_around_middle(members, sample, &mut outcomes);
                    go_on(start..pivot, sample / 2);
                    go_on(pivot + 1..end, (sample - 1) / 2);
                }
            }
        }
    }
}

/// A member's rank is the number of comparisons in which it was the larger.
fn sort_by_ranks(members: &mut [usize], outcomes: &mut impl Iterator<Item = bool>) {
    let mut ranked: Vec<_> = members.iter().map(|&member| (0, member)).collect();
    for ((later, earlier), later_is_less) in all_pairs(members.len()).zip(outcomes) {
        ranked[if later_is_less { earlier } else { later }].0 += 1;
    }
    ranked.sort_unstable();
    for (place, (_, member)) in members.iter_mut().zip(ranked) {
        *place = member;
    }
}

/// Moves the smaller members before the middle one of the sample and the larger ones after it, and returns its new
/// place. Each side starts with its half of the sample.
fn split_around_middle(members: &mut [usize], sample: usize, outcomes: &mut impl Iterator<Item = bool>) -> usize {
    // After the sample come `smaller` smaller members, and then the larger ones, up to the current one.
    let mut smaller = 0;
    for (place, is_less) in (sample..members.len()).zip(outcomes) {
        members.swap(place, sample + smaller);
        smaller += usize::from(is_less);
    }
    members[sample / 2..sample + smaller].rotate_right(smaller);
    sample / 2 + smaller
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the comparisons that it took.
    fn sort(keys: &[u64], length: usize) -> usize {
        let mut sorting = Sorting::new(keys.len(), length);
        let mut count = 0;
        while !sorting.is_done() {
            let Comparisons { left, right } = sorting.comparisons();
            let outcomes: Vec<_> = left.iter().zip(&right).map(|(&i, &j)| keys[i] < keys[j]).collect();
            count += outcomes.len();
            sorting.split(&outcomes);
        }
        for (row, places) in sorting.order.chunks(length).enumerate() {
            assert!(places.iter().all(|place| place / length == row));
            assert!(places.is_sorted_by(|&i, &j| keys[i] < keys[j]));
        }
        count
    }

    fn shuffled(count: usize) -> Vec<u64> {
        (0..count).map(super::super::quicksort::simulated_key).collect()
    }

    #[test]
    fn rows_of_every_short_length_are_sorted() {
        for length in 1..300 {
            sort(&shuffled(3 * length), length);
            sort(&Vec::from_iter((0..length as u64).rev()), length);
        }
    }

    #[test]
    fn a_long_row_takes_little_more_than_a_comparison_for_each_bit_of_its_length() {
        const BITS: usize = 16;
        assert!(sort(&shuffled(1 << BITS), 1 << BITS) < (BITS + 2) << BITS);
    }
}
