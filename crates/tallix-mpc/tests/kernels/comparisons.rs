use tallix_mpc::Protocol;
use tallix_mpc::cost::Costs;
use tallix_tensor::Ring;

use crate::harness::*;

crate::in_both_rings!(
    signs,
    thresholds,
    zeros,
    low_bits,
    all_bits,
    prefixes,
    leading_positions,
    revealed_bits
);

fn signs<R: Ring>() {
    for_all(widths_and_numbers(R::BITS), |(width, x)| {
        check::<R>(
            &[&x],
            async |party, v| vec![as_numbers(&party.is_negative(&v[0], width).await)],
            |costs| costs.below(width, 1),
            |got| assert_eq!(got[0], each(&x, |x| (x < 0).into())),
        );
    });
}

fn thresholds<R: Ring>() {
    for_all(widths_and_numbers(R::BITS - 1), |(width, x)| {
        let thresholds = [x[0], x[3], x[20]];
        check::<R>(
            &[&x],
            async |party, v| {
                party
                    .below(&v[0], width + 1, &thresholds.map(R::from_signed))
                    .await
                    .iter()
                    .map(as_numbers)
                    .collect()
            },
            |costs| costs.below(width + 1, 3),
            |got| assert_eq!(got, thresholds.map(|threshold| each(&x, |x| (x < threshold).into()))),
        );
    });
}

fn zeros<R: Ring>() {
    for_all(widths_and_numbers(R::BITS), |(width, x)| {
        check::<R>(
            &[&x],
            async |party, v| vec![as_numbers(&party.is_zero(&v[0], width).await)],
            |costs| costs.is_zero(width),
            |got| assert_eq!(got[0], each(&x, |x| (x == 0).into())),
        );
    });
}

fn low_bits<R: Ring>() {
    for_all((numbers(R::BITS), 1..R::BITS), |(x, width)| {
        check::<R>(
            &[&x],
            async |party, v| vec![whole(&party.low_bits(&v[0], width).await)],
            |costs| costs.low_bits(width),
            |got| assert_eq!(got[0], each(&x, |x| x & i128::MAX >> (127 - width))),
        );
    });
}

fn all_bits<R: Ring>() {
    for_all(widths_and_numbers(R::BITS), |(width, x)| {
        check::<R>(
            &[&x],
            async |party, v| party.to_bits(&v[0], width).await.iter().map(as_numbers).collect(),
            |costs| costs.to_bits(width),
            |got| {
                assert_eq!(
                    got,
                    (0..width).map(|bit| each(&x, |x| x >> bit & 1)).collect::<Vec<_>>()
                )
            },
        );
    });
}

fn prefixes<R: Ring>() {
    for_all(widths_and_numbers(40), |(width, x)| {
        let bits: Vec<_> = (0..width).rev().map(|bit| each(&x, |x| x >> bit & 1)).collect();
        check::<R>(
            &bits.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            async |party, v| {
                party
                    .all_so_far(&v.iter().map(|x| x.lowest_bit()).collect::<Vec<_>>())
                    .await
                    .iter()
                    .map(as_numbers)
                    .collect()
            },
            |costs| costs.all_so_far(width),
            |got| {
                assert_eq!(
                    got,
                    (0..width)
                        .rev()
                        .map(|bit| each(&x, |x| (x >> bit == -1).into()))
                        .collect::<Vec<_>>()
                )
            },
        );
    });
}

fn leading_positions<R: Ring>() {
    for_all(widths_and_numbers(R::BITS - 2), |(width, mut x)| {
        x.push(-x[0]);
        check::<R>(
            &[&x],
            async |party, v| vec![modulo(&party.leading_position(&v[0], width - 1).await, 8)],
            |costs| costs.leading_position(width - 1),
            |got| {
                for (&n, x) in got[0].iter().zip(&x) {
                    let bracketed = x.abs() < 1 << n && 4 * x.unsigned_abs() > 1 << n;
                    assert!(if *x == 0 { n == 0 } else { bracketed }, "{x} gave {n}");
                }
            },
        );
    });
}

fn revealed_bits<R: Ring>() {
    for_all(numbers(R::BITS), |x| {
        check_under::<R>(
            &[Protocol::Aby3],
            &[&x],
            async |party, v| {
                vec![as_numbers(
                    &party.constant_bits(&party.reveal(&v[0].lowest_bit()).await),
                )]
            },
            Costs::reveal,
            |got| assert_eq!(got[0], each(&x, |x| x & 1)),
        );
    });
}
