//! What each kernel sends, declared apart from its code. Tests hold these figures against the link's.

use std::ops::Add;

use tallix_tensor::packing::packed_size;
use tallix_tensor::planes;

use crate::Protocol;
use crate::party_kernels::carry::{Group, plan, prefix_rounds, reduction_rounds};
use crate::party_kernels::compare::DIGIT_BITS;
use crate::party_kernels::monomials::dealt_products;

/// Bytes from all parties together, and the rounds in which evaluators wait for each other.
///
/// A job has one round more than its kernels if its first opening needs a dealt value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub bytes: usize,
    pub rounds: usize,
}

impl Add for Cost {
    type Output = Self;

    /// One after the other.
    fn add(self, next: Self) -> Self {
        Self {
            bytes: self.bytes + next.bytes,
            rounds: self.rounds + next.rounds,
        }
    }
}

impl Cost {
    /// This many side by side.
    fn side_by_side(self, copies: usize) -> Self {
        Self {
            bytes: self.bytes * copies,
            rounds: self.rounds * copies.min(1),
        }
    }
}

/// The costs of kernels on `count` elements. Each method is named after its kernel.
#[derive(Clone, Copy)]
pub struct Costs {
    pub protocol: Protocol,
    pub ring_bits: usize,
    pub count: usize,
}

impl Costs {
    pub(crate) fn deal(self, width: usize) -> Cost {
        Cost {
            bytes: packed_size(self.count, width),
            rounds: 0,
        }
    }

    pub(crate) fn open(self, width: usize) -> Cost {
        let n = self.protocol.evaluators();
        let (messages, rounds) = if self.protocol.opens_through_leader(self.count) {
            (2 * (n - 1), 2)
        } else {
            (n * (n - 1), 1)
        };
        Cost {
            bytes: messages * packed_size(self.count, width),
            rounds: rounds.min(messages),
        }
    }

    fn deal_bits(self, planes: usize) -> Cost {
        Self {
            count: planes::words(self.count),
            ..self
        }
        .deal(64)
        .side_by_side(planes)
    }

    fn open_bits(self, planes: usize) -> Cost {
        Self {
            count: planes::words(self.count),
            ..self
        }
        .open(64)
        .side_by_side(planes)
    }

    fn tree(self, rounds: Vec<Vec<Group>>, with_less: bool) -> Cost {
        rounds
            .iter()
            .map(|groups| plan(groups, with_less))
            .fold(Cost::default(), |cost, (factors, monomials)| {
                cost + self.open_bits(factors.len()) + self.deal_bits(dealt_products(&monomials))
            })
    }

    fn tables(self, width: usize) -> Cost {
        self.deal_bits(
            (0..width)
                .step_by(DIGIT_BITS)
                .map(|low| (1 << DIGIT_BITS.min(width - low)) - 1)
                .sum(),
        )
    }

    fn digit_tree(self, width: usize, with_less: bool) -> Cost {
        self.tree(reduction_rounds(width.div_ceil(DIGIT_BITS), with_less), with_less) + self.open_bits(1)
    }

    fn look_up(self, entries: usize) -> Cost {
        self.deal(self.ring_bits)
            .side_by_side(if self.protocol.evaluators() == 2 {
                1
            } else {
                entries.next_power_of_two()
            })
    }

    /// Also the cost of `multiply`, and for each element of the result that of an integer matrix product.
    pub fn finish(self) -> Cost {
        self.open(self.ring_bits) + self.deal(self.ring_bits)
    }

    pub fn and(self) -> Cost {
        self.open_bits(1) + self.deal_bits(1)
    }

    pub fn shift_down(self, shift: usize) -> Cost {
        self.deal(self.ring_bits) + self.deal(shift) + self.open(shift)
    }

    pub fn truncate(self, shift: usize) -> Cost {
        self.open(self.ring_bits) + self.shift_down(shift)
    }

    pub fn below(self, width: usize, thresholds: usize) -> Cost {
        let low = width.max(2) - 1;
        self.tables(low) + self.deal_bits(1) + self.digit_tree(low, true).side_by_side(thresholds)
    }

    pub fn is_zero(self, width: usize) -> Cost {
        self.tables(width) + self.digit_tree(width, false)
    }

    pub fn low_bits(self, width: usize) -> Cost {
        self.tables(width) + self.digit_tree(width, true) + self.deal(self.ring_bits - width) + self.finish()
    }

    pub fn to_bits(self, width: usize) -> Cost {
        self.deal_bits(width) + self.tree(prefix_rounds(width - 1, true), true) + self.open_bits(width - 1)
    }

    pub fn all_so_far(self, bits: usize) -> Cost {
        self.tree(prefix_rounds(bits, false), false) + self.open_bits(bits)
    }

    pub fn leading_position(self, bits: usize) -> Cost {
        let index_bits = (bits + 1).ilog2() as usize + 1;
        let leaves = self.deal_bits(bits + 3 + 4 * (bits + 1));
        let index = self.open_bits(index_bits) + self.deal(8).side_by_side(index_bits) + self.open(8);
        leaves + self.tree(prefix_rounds(bits + 1, false), false) + index
    }

    /// For so many bits, of which `secrets` multiply a secret.
    pub fn sum_of_choices(self, bits: usize, secrets: usize) -> Cost {
        self.deal(self.ring_bits).side_by_side(bits + secrets) + self.open(self.ring_bits)
    }

    pub fn bit_times_each(self, secrets: usize) -> Cost {
        self.deal(self.ring_bits) + self.finish().side_by_side(secrets)
    }

    pub fn one_hot(self, size: usize) -> Cost {
        self.deal(self.ring_bits).side_by_side(size.next_power_of_two())
            + Self {
                count: self.count * size,
                ..self
            }
            .open(self.ring_bits)
    }

    pub fn entries(self, entries: usize, columns: usize) -> Cost {
        let unsign = self.deal(self.ring_bits) + self.finish().side_by_side(columns);
        self.look_up(entries)
            + self.open(self.ring_bits).side_by_side(columns)
            + unsign.side_by_side((self.protocol.evaluators() == 2).into())
    }

    pub fn polynomial(self, entries: usize, columns: usize) -> Cost {
        self.look_up(entries) + self.finish().side_by_side(columns)
    }

    /// `between` is the shift of the truncation between the factors, if there is one.
    pub fn exponential(self, entries: usize, between: Option<usize>) -> Cost {
        self.look_up(entries)
            + between.map_or(self.open(self.ring_bits), |shift| self.truncate(shift))
            + self.deal(self.ring_bits)
    }

    pub fn shuffle(self, columns: usize) -> Cost {
        (Cost {
            bytes: 2 * packed_size(self.count, self.ring_bits),
            rounds: 1,
        } + self.open(self.ring_bits))
        .side_by_side(columns)
    }

    pub fn reveal(self) -> Cost {
        Cost {
            rounds: 1,
            ..self.deal_bits(4)
        }
    }
}
