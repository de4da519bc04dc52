//! The real functions behind the unary ops. Tables for secrets are fitted to these.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI, PI};

use tallix_ir::Unary;

pub fn real(op: Unary, x: f64) -> f64 {
    match op {
        Unary::Abs => x.abs(),
        Unary::Negate => -x,
        Unary::Sign if x == 0.0 => x,
        Unary::Sign => x.signum(),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::RoundAway => x.round(),
        Unary::RoundEven => x.round_ties_even(),
        Unary::Sqrt => x.sqrt(),
        Unary::Rsqrt => 1.0 / x.sqrt(),
        Unary::Cbrt => libm::cbrt(x),
        Unary::Exp | Unary::ExpNonPositive => libm::exp(x),
        Unary::Exp2 => libm::exp2(x),
        Unary::Expm1 => libm::expm1(x),
        Unary::Log => libm::log(x),
        Unary::Log2 => libm::log2(x),
        Unary::Log1p => libm::log1p(x),
        Unary::Logistic => 1.0 / (1.0 + libm::exp(-x)),
        Unary::Tanh => libm::tanh(x),
        Unary::Erf => libm::erf(x),
        Unary::Erfc => libm::erfc(x),
        Unary::ErfInv => erf_inv(x),
        Unary::Sin => libm::sin(x),
        Unary::Cos => libm::cos(x),
        Unary::Tan => libm::tan(x),
        Unary::Asin => libm::asin(x),
        Unary::Acos => libm::acos(x),
        Unary::Atan => libm::atan(x),
        Unary::Sinh => libm::sinh(x),
        Unary::Cosh => libm::cosh(x),
        Unary::Asinh => libm::asinh(x),
        // `libm` gives a number for some negative arguments.
        Unary::Acosh if x < 1.0 => f64::NAN,
        Unary::Acosh => libm::acosh(x),
        Unary::Atanh => libm::atanh(x),
        Unary::Lgamma => libm::lgamma(x),
        Unary::Digamma => digamma(x),
        Unary::BesselI0e => scaled_bessel(0.0, x.abs()),
        Unary::BesselI1e => scaled_bessel(1.0, x.abs()).copysign(x),
        Unary::Gamma => libm::tgamma(x),
        Unary::Dawson => dawson(x),
        Unary::ScaledErfc => scaled_erfc(x.abs()),
        Unary::Silu => x * real(Unary::Logistic, x),
        Unary::Softplus => x.max(0.0) + libm::log1p(libm::exp(-x.abs())),
        // (1 + tanh u) / 2 is σ(2u), in which nothing cancels.
        Unary::GeluTanh => x * real(Unary::Logistic, 2.0 * FRAC_2_PI.sqrt() * (x + GELU_CUBIC * x * x * x)),
        Unary::GeluErf => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        Unary::Canonical if x.is_nan() => f64::NAN.abs(),
        Unary::Canonical => x + 0.0,
        Unary::Not | Unary::Popcnt | Unary::CountLeadingZeros | Unary::IsFinite | Unary::IsNan => {
            unreachable!("{op:?} is not a real function")
        }
    }
}

/// The weight of x³ in the definition of GELU by tanh.
pub const GELU_CUBIC: f64 = 0.044715;

fn erf_inv(x: f64) -> f64 {
    /// Below this, 1 − x would lose x's digits. So Newton's method runs on erf itself, which is nearly straight there.
    const SMALL: f64 = 0.5;
    const STEPS: u32 = 6;
    let improve = |y: f64, _| y - (libm::erf(y) - x) * libm::exp(y * y) / FRAC_2_SQRT_PI;
    match x.abs() {
        1.0 => f64::INFINITY.copysign(x),
        size if size < SMALL => (0..STEPS).fold(x / FRAC_2_SQRT_PI, improve).copysign(x),
        size => erfc_inv(1.0 - size).copysign(x),
    }
}

/// For `tail` in (0, 1]. Newton's method on ln erfc, which is concave, converges from any start above the root.
pub fn erfc_inv(tail: f64) -> f64 {
    /// Each doubles the digits, from a start that is right to within a factor.
    const STEPS: u32 = 12;
    (0..STEPS).fold((-libm::log(tail)).sqrt(), |y, _| {
        let erfc = libm::erfc(y);
        y + libm::log(erfc / tail) * erfc * libm::exp(y * y) / FRAC_2_SQRT_PI
    })
}

/// For x ≥ 0.
fn scaled_erfc(x: f64) -> f64 {
    /// From here on, the asymptotic series has fallen below 1e-17 by its last term.
    const FAR: f64 = 8.0;
    const TERMS: u32 = 20;
    if x < FAR {
        return libm::erfc(x) * libm::exp(x * x);
    }
    let add_term = |rest: f64, k: u32| 1.0 - rest * f64::from(2 * k - 1) / (2.0 * x * x);
    (1..=TERMS).rev().fold(1.0, add_term) / x / PI.sqrt()
}

/// e^(−x²) times the integral of e^(t²) from 0 to x. No term of either series cancels another.
fn dawson(x: f64) -> f64 {
    /// From here on, the asymptotic series has fallen below 1e-17 by its last term.
    const FAR: f64 = 6.5;
    const FAR_TERMS: u32 = 40;
    const NEAR_TERMS: u32 = 150;
    let mut term = 1.0;
    let mut sum = 1.0;
    if x.abs() < FAR {
        for n in (1..NEAR_TERMS).map(f64::from) {
            term *= x * x / n;
            sum += term / (2.0 * n + 1.0);
        }
        return x * libm::exp(-x * x) * sum;
    }
    for n in (1..FAR_TERMS).map(f64::from) {
        term *= (2.0 * n - 1.0) / (2.0 * x * x);
        sum += term;
    }
    sum / (2.0 * x)
}

fn digamma(x: f64) -> f64 {
    if x <= 0.0 {
        return if x == x.floor() {
            f64::NAN
        } else {
            // Whole turns go first, since π·x would round away the distance to a pole.
            digamma(1.0 - x) - PI / libm::tan(PI * (x - x.round()))
        };
    }
    /// ψ(x) = ψ(x + 1) − 1/x leads this far up, where the first omitted term of the asymptotic series is below 1e-18.
    const STEPS: u32 = 40;
    let steps: f64 = (0..STEPS).map(|k| 1.0 / (x + f64::from(k))).sum();
    let z = x + f64::from(STEPS);
    let r = 1.0 / (z * z);
    // The coefficients are B₂ₖ/2k, for the Bernoulli numbers B.
    let series = r * (1.0 / 12.0 - r * (1.0 / 120.0 - r * (1.0 / 252.0 - r / 240.0)));
    libm::log(z) - 0.5 / z - series - steps
}

/// The sum of so many terms, of which term k is the one before it times `ratio(k)`.
fn series(first: f64, terms: u32, ratio: impl Fn(f64) -> f64) -> f64 {
    let mut term = first;
    let mut sum = first;
    for k in 1..terms {
        term *= ratio(k.into());
        sum += term;
    }
    sum
}

/// e^−x·Iₙ(x) for x ≥ 0 and an order n of 0 or 1, by the power series or the asymptotic one.
fn scaled_bessel(order: f64, x: f64) -> f64 {
    /// With these terms, the two series agree here to 1e-13.
    const FAR: f64 = 30.0;
    const NEAR_TERMS: u32 = 80;
    const FAR_TERMS: u32 = 25;
    if x < FAR {
        let ratio = |k: f64| x * x / (4.0 * k * (k + order));
        libm::exp(-x) * series(libm::pow(x / 2.0, order), NEAR_TERMS, ratio)
    } else {
        let ratio = |k: f64| ((2.0 * k - 1.0) * (2.0 * k - 1.0) - 4.0 * order * order) / (8.0 * k * x);
        series(1.0, FAR_TERMS, ratio) / (2.0 * PI).sqrt() / x.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_functions_that_libm_lacks_have_their_known_values() {
        assert!((real(Unary::Digamma, 1.0) + 0.577_215_664_901_532_9).abs() < 1e-13);
        assert!((real(Unary::BesselI1e, -1.0) + 0.207_910_415_349_708_4).abs() < 1e-13);
        assert!((real(Unary::BesselI0e, -1.0) - 0.465_759_607_593_640_4).abs() < 1e-13);
        for order in [0.0, 1.0] {
            assert!((scaled_bessel(order, 30.0 - 1e-12) - scaled_bessel(order, 30.0)).abs() < 1e-13);
        }
        for x in [-0.999_999, -0.3, 0.0, 1e-5, 0.9] {
            assert!((libm::erf(real(Unary::ErfInv, x)) - x).abs() < 1e-14);
        }
    }
}
