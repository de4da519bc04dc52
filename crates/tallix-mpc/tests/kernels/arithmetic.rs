use tallix_mpc::cost::Costs;
use tallix_mpc::{Choice, Protocol, Secret, Share};
use tallix_tensor::gemm::{Layout, Matrices};
use tallix_tensor::{Ring, Tensor};

use crate::harness::*;

crate::in_both_rings!(
    products_wrap,
    truncation_never_wraps,
    rounding_is_unbiased,
    matrix_products,
    bits_times_numbers,
    shuffles
);

fn products_wrap<R: Ring>() {
    for_all((numbers(R::BITS), numbers(R::BITS)), |(x, y)| {
        let expected = pairs(&x, &y, |x, y| R::from_signed(x.wrapping_mul(y)).signed());
        let multiply =
            async |party: &tallix_mpc::Party, v: &[Secret<R>]| vec![whole(&party.multiply(&v[0], &v[1]).await)];
        check(&[&x, &y], multiply, Costs::finish, |got| assert_eq!(got[0], expected));
        check::<R>(
            &[&x, &y],
            async |party, v| vec![as_numbers(&party.and(&v[0].lowest_bit(), &v[1].lowest_bit()).await)],
            Costs::and,
            |got| assert_eq!(got[0], pairs(&x, &y, |x, y| x & y & 1)),
        );
    });
}

fn truncation_never_wraps<R: Ring>() {
    for_all((numbers(R::BITS - 1), 1..=R::BITS - 2), |(x, shift)| {
        let is_rounded = |got: &[Vec<i128>], shift: &dyn Fn(usize) -> usize| {
            for (i, (&got, &x)) in got[0].iter().zip(&x).enumerate() {
                assert!(
                    got == x >> shift(i) || got == -(-x >> shift(i)),
                    "{x} >> {} gave {got}",
                    shift(i)
                );
            }
        };
        check::<R>(
            &[&x, &vec![1; x.len()]],
            async |party, v| vec![whole(&party.truncate(party.product(&v[0], &v[1]), shift).await)],
            |costs| costs.truncate(shift),
            |got| is_rounded(got, &|_| shift),
        );
        check::<R>(
            &[&x],
            async |party, v| vec![whole(&party.shift_down(v[0].clone(), shift).await)],
            |costs| costs.shift_down(shift),
            |got| is_rounded(got, &|_| shift),
        );
        let shifts: Vec<_> = (0..x.len()).map(|i| 1 + i % shift).collect();
        check::<R>(
            &[&x],
            async |party, v| vec![whole(&party.shift_down_each(v[0].clone(), &shifts).await)],
            |costs| costs.shift_down(shift),
            |got| is_rounded(got, &|i| shifts[i]),
        );
    });
}

fn rounding_is_unbiased<R: Ring>() {
    check::<R>(
        &[&[1 << 16; 20_000]],
        async |party, v| vec![whole(&party.shift_down(v[0].clone(), 18).await)],
        |costs| costs.shift_down(18),
        |got| assert!((4750..5250).contains(&got[0].iter().sum::<i128>())),
    );
}

fn matrices<T: tallix_tensor::Element>(elements: Vec<T>, summed: usize) -> Matrices<T> {
    let tensor = Tensor::new(&[12, 12], elements);
    Matrices {
        layout: Layout::of_axes(tensor.shape(), tensor.strides(), &[], &[summed]),
        tensor,
    }
}

fn matrix_products<R: Ring>() {
    let shared = |x: &Secret<R>, summed| {
        let mut shares = vec![Share::default(); x.count()];
        x.store(&mut shares);
        matrices(shares, summed)
    };
    for_all((numbers(R::BITS), numbers(R::BITS)), |(x, y)| {
        let (x, y) = (&x[..144], &y[..144]);
        let expected = |factor: i128| -> Vec<_> {
            let term = |i: usize, k: usize| x[i / 12 * 12 + k].wrapping_mul(y[k * 12 + i % 12]).wrapping_mul(factor);
            (0..144)
                .map(|i| {
                    (0..12)
                        .fold(R::ZERO, |sum, k| sum + R::from_signed(term(i, k)))
                        .signed()
                })
                .collect()
        };
        let public = |values: &[i128], summed| matrices(values.iter().map(|&x| R::from_signed(x)).collect(), summed);
        check::<R>(
            &[x, y],
            async |party, v| {
                let product = party
                    .finish(party.matrix_product(&shared(&v[0], 1), &shared(&v[1], 0)))
                    .await;
                let by_public = Secret::matrix_times_public(&shared(&v[0], 1), &public(y, 0));
                [
                    product,
                    by_public,
                    Secret::public_times_matrix(&public(x, 1), &shared(&v[1], 0)),
                ]
                .iter()
                .map(whole)
                .collect()
            },
            Costs::finish,
            |got| assert_eq!(got, vec![expected(1); 3]),
        );
        check_under::<R>(
            &[Protocol::Aby3, Protocol::Semi2k(2)],
            &[x, y],
            async |party, v| {
                vec![whole(
                    &party
                        .finish(
                            party
                                .doubled_matrix_product(&shared(&v[0], 1), &shared(&v[1], 0))
                                .unwrap(),
                        )
                        .await,
                )]
            },
            Costs::finish,
            |got| assert_eq!(got[0], expected(2)),
        );
    });
}

fn bits_times_numbers<R: Ring>() {
    for_all((numbers(R::BITS), numbers(R::BITS)), |(x, y)| {
        let public: Vec<_> = y.iter().map(|&y| R::from_signed(y)).collect();
        let wrapped = |x: i128| R::from_signed(x).signed();
        check::<R>(
            &[&x, &y],
            async |party, v| {
                let (a, b) = (v[0].lowest_bit(), v[1].lowest_bit());
                let choices = [
                    (&a, Choice::Secret(&v[1])),
                    (&b, Choice::Public(&public)),
                    (&b, Choice::Constant(-R::ONE)),
                ];
                vec![whole(&party.sum_of_choices(&choices).await)]
            },
            |costs| costs.sum_of_choices(3, 1),
            |got| {
                assert_eq!(
                    got[0],
                    pairs(&x, &y, |x, y| wrapped(
                        ((x & 1) + (y & 1)).wrapping_mul(y).wrapping_sub(y & 1)
                    ))
                )
            },
        );
        check::<R>(
            &[&x, &y],
            async |party, v| {
                party
                    .bit_times_each(&v[0].lowest_bit(), &[Choice::Secret(&v[0]), Choice::Secret(&v[1])])
                    .await
                    .iter()
                    .map(whole)
                    .collect()
            },
            |costs| costs.bit_times_each(2),
            |got| assert_eq!(got, [each(&x, |x| (x & 1) * x), pairs(&x, &y, |x, y| (x & 1) * y)]),
        );
    });
}

fn shuffles<R: Ring>() {
    for_all(numbers(R::BITS), |x| {
        let (x, positions) = (&x[..150], (0..150).collect::<Vec<_>>());
        check_under::<R>(
            &[Protocol::Aby3],
            &[x, &positions],
            async |party, v| party.shuffle(v, 50).await.iter().map(whole).collect(),
            |costs| costs.shuffle(2),
            |got| {
                assert_eq!(got[0], each(&got[1], |position| x[position as usize]));
                assert_ne!(got[1], positions);
                let mut rows = got[1].clone();
                rows.chunks_mut(50).for_each(<[_]>::sort);
                assert_eq!(rows, positions);
            },
        );
    });
}
