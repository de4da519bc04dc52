//! Tells a tie from an error.
//!
//! A comparison, a rounding or a sort *decides*: the least change in its operands can change its result a lot. If the
//! operands are right but for rounding, either decision is as good as the other.

use tallix_ir::{Binary, Instruction, Op, Unary};
use tallix_tensor::{Cells, Literal};

/// A number is right but for rounding if it is off by at most this part of its own size, or of its tensor's typical size.
const ROUNDING: f64 = 1e-3;

/// A value of one run beside that of the other.
pub(super) struct Both {
    pub float: Literal,
    pub fixed: Literal,
}

impl Both {
    fn typical_size(&self) -> f64 {
        let mut sizes: Vec<_> = self
            .float
            .floats()
            .into_iter()
            .filter(|x| x.is_normal())
            .map(f64::abs)
            .collect();
        if sizes.is_empty() {
            return 0.0;
        }
        let middle = sizes.len() / 2;
        *sizes.select_nth_unstable_by(middle, f64::total_cmp).1
    }

    /// For each element.
    fn are_close(&self) -> Vec<bool> {
        let typical = self.typical_size();
        let rounding = if self.float.element.is_float() { ROUNDING } else { 0.0 };
        let is_close = |(float, fixed): (f64, f64)| {
            let is_same = float == fixed || (float.is_nan() && fixed.is_nan());
            is_same || (float.is_finite() && (float - fixed).abs() <= rounding * float.abs().max(typical))
        };
        self.float
            .floats()
            .into_iter()
            .zip(self.fixed.floats())
            .map(is_close)
            .collect()
    }
}

pub(super) fn decides(instruction: &Instruction) -> bool {
    use Unary::*;
    match instruction.op {
        Op::Compare { .. }
        | Op::Sort { .. }
        | Op::SelectAndScatter(_)
        | Op::ReducePrecision { .. }
        | Op::Bitcast(_) => true,
        Op::Unary(Floor | Ceil | RoundAway | RoundEven | Sign) | Op::Binary(Binary::Remainder) => true,
        Op::Convert(to) => !to.is_float(),
        // An argmax.
        Op::Reduce { .. } => instruction.results.len() > 1,
        _ => false,
    }
}

/// Whether the two runs of an op that decides differ only at ties. It takes the secret operands and results.
pub(super) fn are_ties(op: &Op, operands: &[Both], results: &[Both]) -> bool {
    let grounds = match op {
        // Tied keys trade places, so the keys themselves come out the same.
        Op::Sort { .. } | Op::Reduce { .. } => &results[..1],
        _ => operands,
    };
    let agreements: Vec<_> = results.iter().map(Both::are_close).collect();
    let holds_where_they_differ = |ground: &Both| {
        let are_close = ground.are_close();
        let is_aligned = ground.float.cells().count() == agreements[0].len() && !matches!(op, Op::SelectAndScatter(_));
        let matters = |i: usize| !is_aligned || agreements.iter().any(|agrees| !agrees[i]);
        (0..are_close.len()).all(|i| are_close[i] || !matters(i))
    };
    grounds.iter().all(holds_where_they_differ)
}
