//! What each op that has no region can give, and what fixed point needs of its operands.

use std::f64::consts::PI;

use tallix_ir::{Affine, Binary, Direction, Op, Unary};
use tallix_tensor::{ElementType, FixedPoint, Literal, NumberFormat};

use super::Hazard;
use super::interval::Interval;

/// A function of zero is that of a fraction of a unit, which is at least this.
const LEAST_PART_OF_A_UNIT: f64 = 0.25;
/// SiLU and both GELUs are never below this.
const LOWEST_GATED: f64 = -0.3;
/// The tangent is accurate up to here.
const TANGENT_DOMAIN: f64 = 1.5;
/// A special value stays one when it is scaled by no more than this, up or down.
const MOST_SCALING: f64 = 1024.0;

type Outcome = Result<Interval, Hazard>;

/// The limits of a number format, as real numbers.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The stated range, for products and functions.
    pub range: f64,
    /// For sums and selections: two such numbers can still be compared.
    pub room: f64,
    /// The same beside special values, from which a number must stay apart.
    pub room_beside_specials: f64,
    /// A constant from here up stands for an infinity.
    pub huge: f64,
    pub unit: f64,
}

impl Limits {
    pub fn of(format: NumberFormat) -> Self {
        /// The stand-in for infinity is this many times smaller than the room.
        const ROOM_IN_STAND_INS: f64 = 8.0;
        let huge = format.decode(format.infinity(), false);
        Self {
            range: format.limit(),
            room: ROOM_IN_STAND_INS * huge,
            room_beside_specials: format.decode(format.infinity_threshold() / 2, false),
            huge,
            unit: format.unit(),
        }
    }

    fn least(self) -> f64 {
        LEAST_PART_OF_A_UNIT * self.unit
    }

    pub fn in_range(self, x: Interval) -> Outcome {
        if x.has_specials {
            Err(Hazard::Special)
        } else if x.size() > self.range {
            Err(Hazard::Overflow(x.size()))
        } else {
            Ok(x)
        }
    }

    /// Of integers or booleans, which wrap as they do in JAX.
    pub fn of_integers(op: &Op, operands: &[Interval], element: ElementType) -> Interval {
        use Binary::*;
        let is_boolean = element == ElementType::Bool;
        let result = match (op, operands) {
            (Op::Unary(Unary::Not), &[x]) if is_boolean => Interval::new(1.0, 1.0).minus(x),
            (Op::Binary(And), &[x, y]) if is_boolean => x.corners(y, f64::min),
            (Op::Binary(Or), &[x, y]) if is_boolean => x.corners(y, f64::max),
            _ if is_boolean => Interval::UNIT,
            (Op::Unary(Unary::Negate), &[x]) => x.scaled(-1.0),
            (Op::Unary(Unary::Abs), &[x]) => x.absolute(),
            (Op::Unary(Unary::Sign), _) => Interval::within(1.0),
            (Op::Binary(Add), &[x, y]) => x.plus(y),
            (Op::Binary(Subtract), &[x, y]) => x.minus(y),
            (Op::Binary(Multiply), &[x, y]) => x.times(y),
            (Op::Binary(Maximum), &[x, y]) => x.corners(y, f64::max),
            (Op::Binary(Minimum), &[x, y]) => x.corners(y, f64::min),
            (Op::Binary(Divide), &[x, y]) if y.low > 0.0 => x.union(Interval::ZERO),
            (Op::Binary(Remainder), &[_, y]) if y.low > 0.0 => Interval::within(y.high),
            (Op::Convert(_), &[x]) if !x.has_specials => Interval::new(x.low.floor(), x.high.ceil()),
            _ => Interval::of_type(element),
        };
        result.wrapped(element)
    }

    /// Of integers that are exact.
    pub fn comparison(direction: Direction, x: Interval, y: Interval) -> Interval {
        let orders = [
            (x.low < y.high).then_some(std::cmp::Ordering::Less),
            (x.low <= y.high && y.low <= x.high).then_some(std::cmp::Ordering::Equal),
            (x.high > y.low).then_some(std::cmp::Ordering::Greater),
        ];
        let answer = |order| f64::from(u8::from(direction.holds(Some(order))));
        Interval::hull(&Vec::from_iter(orders.into_iter().flatten().map(answer)))
    }

    pub fn unary(self, op: Unary, x: Interval) -> Outcome {
        use Unary::*;
        let least = self.least();
        // For a function that only rises, or only falls, from one end of its domain to the other.
        let monotone = |low: f64, high: f64, margin: f64| {
            let x = self.in_range(x)?;
            if !Interval::new(low, high).contains(x) {
                return Err(Hazard::Domain);
            }
            self.in_range(at_ends(
                op,
                [x.low, x.high].map(|end| end.clamp(low + margin, high - margin)),
            ))
        };
        let endless = f64::INFINITY;
        match op {
            Negate => Ok(x.scaled(-1.0)),
            Abs => Ok(x.absolute()),
            Canonical => Ok(x),
            Floor | Ceil | RoundAway | RoundEven => {
                Ok(Interval::new(x.low.floor(), x.high.ceil()).with_specials(x.has_specials))
            }
            // A mask makes weights of zero. The NaN of a marked value passes beside the numbers, and changes none.
            ExpNonPositive => Ok(Interval::UNIT),
            Logistic => Ok(Interval::UNIT.with_specials(x.has_specials)),
            Sign | Tanh | Erf => Ok(Interval::within(1.0).with_specials(x.has_specials)),
            Erfc => Ok(Interval::new(0.0, 2.0).with_specials(x.has_specials)),
            _ if x.has_specials => Err(Hazard::Special),
            Silu | GeluTanh | GeluErf => Ok(Interval::new(LOWEST_GATED, x.high.max(0.0))),
            Softplus => Ok(Interval::new(0.0, x.high.max(0.0) + 1.0)),
            Exp | Exp2 | Expm1 => self.in_range(at_ends(op, [x.low, x.high])),
            Sin | Cos | Dawson | ScaledErfc | BesselI0e | BesselI1e => self.in_range(x).map(|_| Interval::within(1.0)),
            Cosh => self.in_range(at_ends(op, [0.0, x.size()])),
            Cbrt | Atan | Sinh | Asinh => monotone(-endless, endless, 0.0),
            Sqrt => monotone(0.0, endless, 0.0),
            Rsqrt | Log | Log2 | Digamma => monotone(0.0, endless, least),
            Log1p => monotone(-1.0, endless, least),
            Acosh => monotone(1.0, endless, 0.0),
            Asin | Acos => monotone(-1.0, 1.0, 0.0),
            Atanh | ErfInv => monotone(-1.0, 1.0, least),
            Tan => monotone(-TANGENT_DOMAIN, TANGENT_DOMAIN, 0.0),
            // Each falls and then rises, and is never below −1.
            Gamma | Lgamma => Ok(monotone(0.0, endless, least)?.union(Interval::new(-1.0, 0.0))),
            Not | Popcnt | CountLeadingZeros | IsFinite | IsNan => unreachable!("{op:?} gives no float"),
        }
    }

    /// Of an op on floats whose operands are both secret, or both public. See [`Self::by_public`].
    pub fn binary(self, op: Binary, x: Interval, y: Interval) -> Outcome {
        use Binary::*;
        match op {
            Add => Ok(x.plus(y)),
            Subtract => Ok(x.minus(y)),
            SubtractMaximum => Ok(x.minus(y).corners(Interval::ZERO, f64::min)),
            // The extreme of a number and an infinity may be that number.
            Maximum | Minimum if x.has_specials || y.has_specials => Ok(x.union(y)),
            Maximum => Ok(x.corners(y, f64::max)),
            Minimum => Ok(x.corners(y, f64::min)),
            NextAfter => Ok(x.plus(Interval::within(self.unit))),
            Multiply => self.in_range(x.times(y)),
            Divide => self.in_range(self.quotient(self.in_range(x)?, self.in_range(y)?)),
            Remainder if y.absolute().low == 0.0 => Err(Hazard::Domain),
            Remainder => self.in_range(x.union(y)).map(|_| Interval::within(y.size())),
            Atan2 => self.in_range(x.union(y).scaled(2.0)).map(|_| Interval::within(PI)),
            Power => self.power(self.in_range(x)?, self.in_range(y)?),
            And | Or | Xor | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical => {
                unreachable!("{op:?} takes no floats")
            }
        }
    }

    /// A secret times or over a public number. That has the room of a sum.
    pub fn by_public(op: Binary, secret: Interval, public: Interval) -> Outcome {
        let sizes = public.absolute();
        let is_mild = Interval::new(MOST_SCALING.recip(), MOST_SCALING).contains(sizes);
        if public.has_specials || (secret.has_specials && !is_mild) {
            return Err(Hazard::Special);
        }
        match op {
            Binary::Divide if sizes.low == 0.0 => Err(Hazard::Domain),
            Binary::Divide => Ok(secret.corners(public, |x, y| x / y)),
            _ => Ok(secret.times(public)),
        }
    }

    /// A divisor of zero counts as a fraction of a unit.
    pub fn quotient(self, x: Interval, y: Interval) -> Interval {
        let largest = y.absolute().low.max(self.least()).recip();
        let lowest = if y.low >= 0.0 { 0.0 } else { -largest };
        let highest = if y.high >= 0.0 { largest } else { 0.0 };
        x.times(Interval::new(lowest, highest))
    }

    fn power(self, base: Interval, exponent: Interval) -> Outcome {
        let whole = exponent.only().filter(|exponent| exponent.fract() == 0.0);
        if base.low < 0.0 && whole.is_none() {
            return Err(Hazard::Domain);
        }
        let sizes = base
            .absolute()
            .corners(Interval::new(self.least(), self.least()), f64::max);
        let largest = sizes.corners(exponent, f64::powf).high;
        let is_even = whole.is_some_and(|exponent| exponent % 2.0 == 0.0);
        let lowest = if base.low >= 0.0 || is_even { 0.0 } else { -largest };
        self.in_range(Interval::new(lowest, largest))
    }

    /// Of `Op::Moment`, whose sums have a wider ring. `products` are its terms.
    pub fn moment(self, products: Interval, terms: usize, affine: Affine, is_rooted: bool) -> Outcome {
        let addend = Interval::new(affine.addend(), affine.addend());
        let moment = products.summed(terms).scaled(affine.factor()).plus(addend);
        if is_rooted {
            self.in_range(Interval::new(0.0, moment.high.sqrt()))
        } else {
            self.in_range(moment)
        }
    }

    /// Of `Op::Normalise`. No element is longer than its own row.
    pub fn normalised(self, operands: &[Interval], affine: Affine) -> Outcome {
        for &operand in operands {
            self.in_range(operand)?;
        }
        let largest = match operands {
            [_, y] => y.size() / affine.addend().sqrt().max(self.least()),
            _ => affine.factor().sqrt().recip(),
        };
        self.in_range(Interval::within(largest))
    }
}

/// From the reference's values at two points.
fn at_ends(op: Unary, ends: [f64; 2]) -> Interval {
    let ends = Literal::from_floats(ElementType::F64, &[ends.len()], ends);
    let values = tallix_eval::evaluate(&Op::Unary(op), vec![ends]).expect("the op is element-wise");
    Interval::hull(&values.floats())
}
