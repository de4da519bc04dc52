//! Every kernel that sends, at a small width.

use std::num::Wrapping;

use tallix_tensor::Z64;

use super::Kernel;
use crate::{Choice, Exponential, Protocol};

fn column(length: u64) -> Vec<Z64> {
    (0..length).map(|i| Wrapping(i * i + 7)).collect()
}

macro_rules! kernels {
    ($($name:literal: |$party:ident, $x:ident| $call:expr;)*) => {
        vec![$(($name, (|$party, $x| $party.run(async { drop($call.await) }).map(|()| Vec::new()).unwrap()) as Kernel)),*]
    };
}

pub(super) fn all(protocol: Protocol) -> Vec<(&'static str, Kernel)> {
    let mut kernels = kernels! {
        "multiply": |party, x| party.multiply(x, x);
        "and": |party, x| party.and(&x.lowest_bit(), &x.lowest_bit());
        "truncate": |party, x| party.truncate(party.product(x, x), 18);
        "shift_down": |party, x| party.shift_down(x.clone(), 40);
        "shift_down_each": |party, x| party.shift_down_each(x.clone(), &(0..x.count()).map(|i| 1 + i % 30).collect::<Vec<_>>());
        "below": |party, x| party.below(x, 15, &[Wrapping(0), Wrapping(9)]);
        "is_zero": |party, x| party.is_zero(x, 7);
        "low_bits": |party, x| party.low_bits(x, 5);
        "to_bits": |party, x| party.to_bits(x, 6);
        "all_so_far": |party, x| party.all_so_far(&vec![x.lowest_bit(); 5]);
        "leading_position": |party, x| party.leading_position(x, 4);
        "sum_of_choices": |party, x| party.sum_of_choices(&[(&x.lowest_bit(), Choice::Secret(x)), (&x.lowest_bit(), Choice::Constant(Wrapping(4)))]);
        "bit_times_each": |party, x| party.bit_times_each(&x.lowest_bit(), &[Choice::Secret(x), Choice::Secret(x)]);
        "weigh_bits": |party, x| party.weigh_bits(&vec![x.lowest_bit(); 2], &[Wrapping(1u64), Wrapping(1 << 40)]);
        "one_hot": |party, x| party.one_hot(x, 3);
        "entries": |party, x| party.entries(x, &[column(4), column(4)]);
        "polynomial": |party, x| party.polynomial(x, 10, &[column(4), column(4), column(4)], 12);
        "exponential": |party, x| party.exponential(x, &Exponential { table: &column(4), shift: 16, cell: 0.25, precision: 20, truncate_between: true });
    };
    if protocol == Protocol::Aby3 {
        kernels.extend(kernels! { "shuffle": |party, x| party.shuffle(&[x.clone(), x.clone()], 8); });
    }
    kernels
}

/// Shuffles rows of two, and reveals whether the first of each is odd.
pub(super) const SHUFFLE_AND_REVEAL: Kernel = |party, x| {
    let task = async {
        party
            .reveal(&party.shuffle(std::slice::from_ref(x), 2).await[0].lowest_bit())
            .await
    };
    party.run(task).unwrap().into_iter().step_by(2).collect()
};

/// Records what each evaluator sends to the recipient of a result.
pub(super) const RELEASE: Kernel = |party, x| {
    let mut shares = vec![crate::Share::default(); x.count()];
    x.store(&mut shares);
    let released = party.release(&shares, 64);
    super::record(
        party.index(),
        usize::MAX,
        crate::masks::Step { branch: 0, index: 0 },
        &bytemuck::pod_collect_to_vec::<u8, Z64>(&released),
        64,
    );
    Vec::new()
};
