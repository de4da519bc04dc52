//! Ops on the bits of integers.

use tallix_ir::{Binary, Unary};
use tallix_mpc::{Bits, join, join_all};
use tallix_tensor::{ElementType, Literal, Ring};

use super::{Lane, Number};
use crate::Machine;
use crate::bounds::Bounds;

impl<R: Ring> Machine<'_, R> {
    /// The `width` low bits. Those above what the bounds allow repeat the sign, and cost nothing.
    pub(crate) async fn split_bits(&self, x: &Number<R>, width: usize) -> Vec<Bits> {
        let mut bits = self.party.to_bits(&x.secret, x.bounds.width().min(width)).await;
        bits.resize(width, bits[bits.len() - 1].clone());
        bits
    }

    async fn join_bits(&self, bits: &[Bits], is_signed: bool) -> Number<R> {
        let weight = |bit: usize| {
            if is_signed && bit + 1 == bits.len() {
                -1 << bit
            } else {
                1 << bit
            }
        };
        self.weigh(bits, &(0..bits.len()).map(weight).collect::<Vec<_>>(), 0)
            .await
    }

    async fn bit_lanes(&self, x: Lane<R>, width: usize) -> Vec<Lane<R>> {
        match x {
            Lane::Public(x) => (0..width)
                .map(|bit| {
                    Lane::Public(Literal {
                        element: ElementType::Bool,
                        cells: x.cells.map(|cell| cell >> bit & 1),
                    })
                })
                .collect(),
            x => self
                .split_bits(&self.number(x), width)
                .await
                .into_iter()
                .map(Lane::Bits)
                .collect(),
        }
    }

    pub(super) async fn bitwise(&self, op: Binary, element: ElementType, x: Lane<R>, y: Lane<R>) -> Number<R> {
        let width = element.bits() as usize;
        if let (Binary::And, Lane::Number(x), Lane::Public(mask)) = (op, &x, &y)
            && let Some(mask) = mask
                .uniform_cell()
                .filter(|&mask| mask < 1 << (width - 1) && (mask + 1).is_power_of_two())
        {
            return self.low_bits(x, mask.count_ones() as usize).await;
        }
        // A public operand takes a cell for each bit, so it is split only after the wait for the secret one.
        let (x, y) = match (x, y) {
            (secret, public @ Lane::Public(_)) | (public @ Lane::Public(_), secret) => {
                (self.bit_lanes(secret, width).await, self.bit_lanes(public, width).await)
            }
            (x, y) => join(self.bit_lanes(x, width), self.bit_lanes(y, width)).await,
        };
        self.join_bits(
            &join_all(x.into_iter().zip(y).map(|(x, y)| self.logic(op, x, y))).await,
            element.is_signed(),
        )
        .await
    }

    pub(super) async fn integer_unary(&self, op: Unary, element: ElementType, x: Number<R>) -> Number<R> {
        let width = element.bits() as usize;
        let counted = match op {
            Unary::Negate => return -&x,
            Unary::Not => return self.plus_units(-&x, -1),
            Unary::Abs => return self.magnitude(self.exact(x, element).await).await.0,
            Unary::Sign => return self.sign(self.exact(x, element).await).await,
            Unary::Popcnt => self.split_bits(&x, width).await,
            _ => {
                let clear: Vec<_> = self
                    .split_bits(&x, width)
                    .await
                    .into_iter()
                    .rev()
                    .map(|bit| bit.not(self.party))
                    .collect();
                self.party.all_so_far(&clear).await
            }
        };
        self.weigh(&counted, &vec![1; width], 0).await
    }

    pub(super) async fn shift(&self, op: Binary, element: ElementType, x: Number<R>, amounts: Lane<R>) -> Number<R> {
        let (width, is_arithmetic) = (element.bits() as usize, op == Binary::ShiftRightArithmetic);
        if let Lane::Public(amounts) = &amounts {
            if op == Binary::ShiftLeft {
                let factors = amounts
                    .cells
                    .map(|amount| tallix_eval::scalar::binary(op, element, 1, amount));
                return self
                    .times_public(
                        x,
                        &Literal {
                            element,
                            cells: factors,
                        },
                    )
                    .await;
            }
            if let Some(amount) = amounts
                .uniform_cell()
                .filter(|&amount| amount < width as u64 && width < R::BITS)
            {
                let reading = if is_arithmetic {
                    ElementType::Signed(width as u32)
                } else {
                    ElementType::Unsigned(width as u32)
                };
                return self.floor_shift(self.exact(x, reading).await, amount as usize).await;
            }
        }
        let (mut bits, amounts) = join(self.split_bits(&x, width), self.bit_lanes(amounts, width)).await;
        let fill = if is_arithmetic {
            bits[width - 1].clone()
        } else {
            self.constant_bits(x.count(), false)
        };
        let reverse_if_left = |bits: &mut [Bits]| {
            if op == Binary::ShiftLeft {
                bits.reverse()
            }
        };
        reverse_if_left(&mut bits);
        let bits_of_width = width.ilog2() as usize;
        let small = amounts[bits_of_width..]
            .iter()
            .map(|bit| self.bits(bit.clone()).not(self.party))
            .collect::<Vec<_>>();
        let too_far = Lane::Bits(
            self.party
                .all_so_far(&small)
                .await
                .swap_remove(small.len() - 1)
                .not(self.party),
        );
        bits = self
            .barrel(bits, &[&amounts[..bits_of_width], &[too_far]].concat(), &fill)
            .await;
        reverse_if_left(&mut bits);
        self.join_bits(&bits, element.is_signed()).await
    }

    /// Moves `bits` down by the number whose bits are `amount`.
    pub(super) async fn barrel(&self, mut bits: Vec<Bits>, amount: &[Lane<R>], fill: &Bits) -> Vec<Bits> {
        for (stage, moves) in amount.iter().enumerate() {
            let choose = async |(i, bit): (usize, &Bits)| {
                let change = bits.get(i + (1 << stage)).unwrap_or(fill).clone().xor(bit);
                self.and(moves.clone(), Lane::Bits(change)).await.xor(bit)
            };
            let moved = join_all(bits.iter().enumerate().map(choose)).await;
            bits = moved;
        }
        bits
    }

    /// The `width` bits of x in `parts` equal fields, the lowest first.
    pub(super) async fn fields(&self, x: &Number<R>, width: usize, parts: usize) -> Vec<Number<R>> {
        let bits = self.split_bits(x, width).await;
        let fields = join_all(bits.chunks(width / parts).map(|field| self.join_bits(field, false))).await;
        fields
            .into_iter()
            .map(|field| field.known_within(Bounds::of_type(ElementType::Unsigned((width / parts) as u32))))
            .collect()
    }
}
