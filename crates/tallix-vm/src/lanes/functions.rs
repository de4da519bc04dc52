//! The unary functions of floats, reduced to tables, `exp`, `log`, roots and division.

use std::f64::consts::{FRAC_PI_2, LN_2, PI, TAU};

use tallix_eval::functions::{erfc_inv, real};
use tallix_ir::Unary;
use tallix_mpc::{Choice, join};
use tallix_tensor::Ring;

use super::elementwise::Boxed;
use super::table::Curve;
use super::{Number, power_of_two, unpack};
use crate::Machine;
use crate::bounds::Bounds;

impl<R: Ring> Machine<'_, R> {
    pub(super) fn function(&self, op: Unary, x: Number<R>) -> Boxed<'_, Number<R>> {
        let (scale, fine) = (self.fraction_bits(), self.fine_scale());
        match op {
            Unary::Negate => Box::pin(std::future::ready(-&x)),
            Unary::Abs => Box::pin(async { self.magnitude(x).await.0 }),
            Unary::Sign => Box::pin(self.sign(x)),
            Unary::Floor | Unary::Ceil | Unary::RoundAway | Unary::RoundEven => Box::pin(self.round(op, x)),
            Unary::Sqrt => self.root(x, 0.5, scale),
            Unary::Rsqrt => self.root(x, -0.5, scale),
            Unary::Exp => Box::pin(self.exp(x)),
            Unary::ExpNonPositive => self.function(
                Unary::Exp,
                Number {
                    bounds: Bounds {
                        high: 0,
                        low: x.bounds.low.min(0),
                        ..x.bounds
                    },
                    ..x
                },
            ),
            Unary::Exp2 => Box::pin(async { self.function(Unary::Exp, self.times_real(x, LN_2).await).await }),
            Unary::Log2 => Box::pin(self.log2(x, scale)),
            Unary::Expm1 => Box::pin(async { self.plus(self.function(Unary::Exp, x).await, -1.0) }),
            Unary::Log => self.logarithm(x, scale),
            Unary::Log1p => self.logarithm(self.plus(x, 1.0), scale),
            Unary::Logistic
            | Unary::Tanh
            | Unary::Erf
            | Unary::Erfc
            | Unary::Silu
            | Unary::Softplus
            | Unary::GeluTanh
            | Unary::GeluErf => Box::pin(self.with_straight_tails(op, x)),
            Unary::Sin => self.wave(&x, 1.0 / TAU, 0.0, scale),
            Unary::Cos => self.wave(&x, 1.0 / TAU, 0.25, scale),
            Unary::Tan => Box::pin(async move {
                let (sine, cosine) = join(
                    self.wave(&x, 1.0 / TAU, 0.0, fine + 3),
                    self.wave(&x, 1.0 / TAU, 0.25, fine + 3),
                )
                .await;
                self.ratio(sine, cosine).await
            }),
            Unary::Sinh | Unary::Cosh => Box::pin(async move {
                let (up, down) = join(
                    self.function(Unary::Exp, self.plus(x.clone(), -LN_2)),
                    self.function(Unary::Exp, self.plus(-&x, -LN_2)),
                )
                .await;
                if op == Unary::Sinh { up - &down } else { up + &down }
            }),
            Unary::Acos => Box::pin(async move { self.plus(-&self.function(Unary::Asin, x).await, FRAC_PI_2) }),
            Unary::Acosh => Box::pin(async move {
                let (below, above) = join(
                    self.root(self.plus(x.clone(), -1.0), 0.5, fine),
                    self.root(self.plus(x.clone(), 1.0), 0.5, scale),
                )
                .await;
                self.logarithm(
                    self.multiply(self.rescale(below, scale + 1).await, above, scale).await + &x,
                    scale,
                )
                .await
            }),
            Unary::Atanh => Box::pin(async move {
                let (up, down) = join(
                    self.logarithm(self.plus(x.clone(), 1.0), scale),
                    self.logarithm(self.plus(-&x, 1.0), scale),
                )
                .await;
                self.rescale((up - &down).read_at(scale + 1), scale).await
            }),
            Unary::Cbrt
            | Unary::Asin
            | Unary::Atan
            | Unary::Asinh
            | Unary::ErfInv
            | Unary::BesselI1e
            | Unary::Dawson => Box::pin(async move {
                let (size, is_negative) = self.magnitude(x).await;
                self.negate_if(&is_negative, self.odd_function(op, size).await).await
            }),
            Unary::BesselI0e => Box::pin(async move { self.scaled_bessel(op, self.magnitude(x).await.0).await }),
            Unary::Lgamma | Unary::Digamma => Box::pin(self.gamma(op, x)),
            Unary::Gamma => Box::pin(self.signed_gamma(x)),
            Unary::Not | Unary::Popcnt | Unary::CountLeadingZeros | Unary::IsFinite => {
                unreachable!("{op:?} does not map floats to floats")
            }
        }
    }

    fn root(&self, x: Number<R>, exponent: f64, scale: usize) -> Boxed<'_, Number<R>> {
        Box::pin(self.power_law(x, exponent, scale))
    }

    fn logarithm(&self, x: Number<R>, scale: usize) -> Boxed<'_, Number<R>> {
        Box::pin(self.log(x, scale))
    }

    fn ratio(&self, x: Number<R>, y: Number<R>) -> Boxed<'_, Number<R>> {
        Box::pin(self.divide(x, y))
    }

    fn tabulated<'a>(
        &'a self,
        x: Number<R>,
        op: Unary,
        domain: (f64, f64),
        function: impl Fn(f64) -> f64 + 'a,
    ) -> Boxed<'a, Number<R>> {
        Box::pin(async move {
            self.curve(
                x,
                Curve {
                    name: (op.name(), 0.0),
                    domain,
                    is_periodic: false,
                    function: &function,
                },
                self.fraction_bits(),
            )
            .await
        })
    }

    /// sin(2π(`frequency`·x + `phase`)). With a whole turn as 2^k, the ring's own wrapping reduces the angle.
    fn wave(&self, x: &Number<R>, frequency: f64, phase: f64, scale: usize) -> Boxed<'_, Number<R>> {
        let turns = x
            .secret
            .times(R::from_float(frequency * power_of_two((R::BITS - x.scale) as i32)));
        let turns = Number {
            secret: turns,
            bounds: x.bounds,
            scale: R::BITS,
        };
        Box::pin(async move {
            let function = &|turns: f64| libm::sin(TAU * (turns + phase));
            self.curve(
                turns,
                Curve {
                    name: ("wave", phase),
                    domain: (0.0, 1.0),
                    is_periodic: true,
                    function,
                },
                scale,
            )
            .await
        })
    }

    /// A function that is constant far to the left, and constant or x far to the right.
    async fn with_straight_tails(&self, op: Unary, x: Number<R>) -> Number<R> {
        let (left, right) = (real(op, -1e3).round(), real(op, 1e3));
        let is_ramp = right == 1e3;
        let gap = |reach: f64| {
            (real(op, -reach) - left)
                .abs()
                .max((real(op, reach) - if is_ramp { reach } else { right }).abs())
        };
        let reach = (4..200)
            .map(|halves| f64::from(halves) / 2.0)
            .find(|&reach| gap(reach) < self.format.unit() * 0.9)
            .unwrap_or(100.0);
        let middle = self.tabulated(x.clone(), op, (-reach, reach), move |x| real(op, x));
        let (middle, tests) = join(middle, self.below(&x, &[x.units(-reach), x.units(reach)])).await;
        let [too_low, low_enough] = unpack(tests);
        let (inside, too_high, middle) = (
            too_low.xor(&low_enough),
            low_enough.not(self.party),
            self.plus(middle, -left),
        );
        let tail = if is_ramp {
            Choice::Secret(&x.secret)
        } else {
            Choice::Constant(R::from_signed(x.units(right - left)))
        };
        let secret = self
            .party
            .sum_of_choices(&[(&inside, Choice::Secret(&middle.secret)), (&too_high, tail)])
            .await;
        let bounds = if is_ramp {
            middle.bounds.union(Bounds::new(0, x.bounds.high.max(0)))
        } else {
            middle.bounds
        };
        self.plus(
            Number {
                secret,
                bounds,
                scale: x.scale,
            },
            left,
        )
    }

    /// An odd function for x ≥ 0. Most become smooth on [0, 1] in u = 1 / (1 + x), or in its root.
    async fn odd_function(&self, op: Unary, x: Number<R>) -> Number<R> {
        let (scale, fine, above, below) = (
            x.scale,
            self.fine_scale(),
            self.plus(x.clone(), 1.0),
            self.plus(-&x, 1.0),
        );
        match op {
            Unary::Cbrt => self.root(x, 1.0 / 3.0, scale).await,
            Unary::Asin => {
                let smooth = self.tabulated(x, op, (0.0, 1.0), |x| {
                    libm::acos(x) / (1.0 - x).sqrt().max(1e-300) + if x == 1.0 { 2f64.sqrt() } else { 0.0 }
                });
                let (smooth, root) = join(smooth, self.root(below, 0.5, fine)).await;
                self.plus(-&self.multiply(smooth, root, scale).await, FRAC_PI_2)
            }
            Unary::Atan => {
                self.tabulated(self.root(above, -1.0, fine).await, op, (0.0, 1.0), |u| {
                    libm::atan2(1.0 - u, u)
                })
                .await
            }
            Unary::Dawson => {
                let in_u = move |u: f64| if u == 0.0 { 0.0 } else { real(op, 1.0 / u - 1.0) };
                self.tabulated(self.root(above, -1.0, fine).await, op, (0.0, 1.0), in_u)
                    .await
            }
            Unary::Asinh => {
                let (u, logarithm) = join(self.root(above.clone(), -1.0, fine), self.logarithm(above, scale)).await;
                self.tabulated(u, op, (0.0, 1.0), |u| libm::log(1.0 - u + libm::hypot(1.0 - u, u)))
                    .await
                    + &logarithm
            }
            Unary::ErfInv => {
                let (depth, deepest) = (-&self.logarithm(below, fine).await, LN_2 * scale as f64 + 0.5);
                self.tabulated(depth, op, (0.0, deepest), |depth| erfc_inv(libm::exp(-depth)))
                    .await
            }
            _ => self.scaled_bessel(op, x).await,
        }
    }

    /// For x ≥ 0. Both fall as 1 / √x, so they are smooth in v = 1 / √(1 + x).
    async fn scaled_bessel(&self, op: Unary, x: Number<R>) -> Number<R> {
        let v = self.root(self.plus(x, 1.0), -0.5, self.fine_scale()).await;
        self.tabulated(v, op, (0.0, 1.0), move |v| {
            if v == 0.0 { 0.0 } else { real(op, 1.0 / (v * v) - 1.0) }
        })
        .await
    }

    pub(super) async fn atan2(&self, y: Number<R>, x: Number<R>) -> Number<R> {
        let ((height, is_below), (width, is_behind)) = join(self.magnitude(y), self.magnitude(x)).await;
        let part = self.ratio(height.clone(), height + &width).await;
        let angle = self
            .tabulated(part, Unary::Tan, (0.0, 1.0), |part| libm::atan2(part, 1.0 - part))
            .await;
        self.negate_if(&is_below, self.choose(&is_behind, self.plus(-&angle, PI), angle).await)
            .await
    }

    /// |Γ| is e^lgamma. Γ is negative where x is negative and its floor is odd.
    async fn signed_gamma(&self, x: Number<R>) -> Number<R> {
        let flips = async {
            let (tests, bits) = join(self.below(&x, &[0]), self.split_bits(&x, x.scale + 1)).await;
            self.party.and(&tests[0], &bits[x.scale]).await
        };
        let logarithm = self.function(Unary::Lgamma, x.clone()).await;
        let (size, flips) = join(self.function(Unary::Exp, logarithm), flips).await;
        self.negate_if(&flips, size).await
    }

    /// For x > 0, both step up to z = x + 1, where what Stirling's formula leaves is smooth in 1 / z. For x < 0 they
    /// reflect: Γ(x)·Γ(1 − x) = π / sin πx.
    async fn gamma(&self, op: Unary, x: Number<R>) -> Number<R> {
        let (scale, fine, (size, is_negative)) = (x.scale, self.fine_scale(), self.magnitude(x.clone()).await);
        let z = self.plus(size.clone(), 1.0);
        let ((u, log_z), (sine, cosine)) = join(
            join(self.root(z.clone(), -1.0, fine), self.logarithm(z.clone(), scale + 1)),
            join(self.wave(&x, 0.5, 0.0, fine + 3), self.wave(&x, 0.5, 0.25, fine + 3)),
        )
        .await;
        if op == Unary::Digamma {
            let rest = self.tabulated(u, op, (0.0, 1.0), move |u| {
                if u == 0.0 {
                    0.0
                } else {
                    real(op, 1.0 / u) + libm::log(u)
                }
            });
            let step = async {
                let pi_cosine = self.times_real(cosine, PI).await;
                let (above, below) = join(
                    self.choose(&is_negative, pi_cosine, self.constant(&x, x.units(1.0))),
                    self.choose(&is_negative, sine, x.clone()),
                )
                .await;
                self.ratio(above, below).await
            };
            let (rest, step) = join(rest, step).await;
            return self.rescale(log_z, scale).await + &rest - &step;
        }
        let stirling = |u: f64| {
            if u < 1e-3 {
                libm::log(TAU) / 2.0 + u / 12.0 - u * u * u / 360.0
            } else {
                libm::lgamma(1.0 / u) + (1.0 / u - 0.5) * libm::log(u) + 1.0 / u
            }
        };
        let (rest, leading) = join(
            self.tabulated(u, op, (0.0, 1.0), stirling),
            self.multiply(self.plus(z.clone(), -0.5), log_z, scale),
        )
        .await;
        let of_z = leading - &z + &rest;
        let divisor = self.choose(&is_negative, self.magnitude(sine).await.0, size).await;
        let (signed, logarithm) = join(
            self.choose(&is_negative, self.plus(-&of_z, libm::log(PI)), of_z.clone()),
            self.logarithm(divisor, scale),
        )
        .await;
        signed - &logarithm
    }
}
