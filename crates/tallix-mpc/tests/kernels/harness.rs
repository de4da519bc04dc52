use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tallix_mpc::cost::{Cost, Costs};
use tallix_mpc::local::Simulation;
use tallix_mpc::{BitShare, Bits, Party, Protocol, Secret, Share};
use tallix_tensor::Ring;

/// Calls a function that is generic over the ring for both rings.
#[macro_export]
macro_rules! in_both_rings {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn ring_64() {
                super::$test::<tallix_tensor::Z64>();
            }

            #[test]
            fn ring_128() {
                super::$test::<tallix_tensor::Z128>();
            }
        }
    )*};
}

/// Runs `test` on a fixed sequence of cases.
pub fn for_all<S: Strategy>(strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&strategy, |case| {
        test(case);
        Ok(())
    });
    assert!(result.is_ok(), "{result:?}");
}

/// Signed integers of `width` bits: both ends, those around zero, and random ones of every magnitude.
pub fn numbers(width: usize) -> impl Strategy<Value = Vec<i128>> {
    let (low, high) = (i128::MIN >> (128 - width), i128::MAX >> (128 - width));
    prop::collection::vec((low..=high, 0..width), 150).prop_map(move |drawn| {
        let random = drawn
            .into_iter()
            .enumerate()
            .map(|(i, (x, shift))| if i % 2 == 0 { x } else { x >> shift });
        [low, (low + 1).min(high), (high - 1).max(low), high, -1, 0, high.min(1)]
            .into_iter()
            .chain(random)
            .collect()
    })
}

/// A width up to `most`, which is often `most` itself, and numbers of that width.
pub fn widths_and_numbers(most: usize) -> impl Strategy<Value = (usize, Vec<i128>)> {
    prop_oneof![1 => Just(most), 3 => 2..=most].prop_flat_map(|width| (Just(width), numbers(width)))
}

pub fn as_numbers<R: Ring>(bits: &Bits) -> Output<R> {
    let mut shares = vec![BitShare::default(); bits.count()];
    bits.store(&mut shares);
    Output {
        shares: shares.into_iter().map(BitShare::widen).collect(),
        width: 1,
    }
}

pub struct Output<R> {
    shares: Vec<Share<R>>,
    width: usize,
}

pub fn modulo<R: Ring>(x: &Secret<R>, width: usize) -> Output<R> {
    let mut shares = vec![Share::default(); x.count()];
    x.store(&mut shares);
    Output { shares, width }
}

pub fn whole<R: Ring>(x: &Secret<R>) -> Output<R> {
    modulo(x, R::BITS)
}

/// Runs `kernel` under `protocols`, and gives `check` its outputs each time.
pub fn check_under<R: Ring>(
    protocols: &[Protocol],
    inputs: &[&[i128]],
    kernel: impl AsyncFn(&Party, &[Secret<R>]) -> Vec<Output<R>> + Sync,
    cost: impl Fn(Costs) -> Cost,
    check: impl Fn(&[Vec<i128>]),
) {
    for &protocol in protocols {
        let run = |inputs: &[&[i128]], seed| {
            let received = Arc::new(Mutex::new(vec![Vec::new(); protocol.parties().pow(2)]));
            let record = Arc::clone(&received);
            let mut simulation = Simulation::new(protocol, seed).tapped(Arc::new(move |from, to, frame| {
                record.lock().unwrap()[to * protocol.parties() + from].extend_from_slice(&frame.payload);
            }));
            let encode = |input: &[i128]| input.iter().map(|&x| R::from_signed(x)).collect::<Vec<_>>();
            let shares: Vec<_> = inputs.iter().map(|input| simulation.share(&encode(input))).collect();
            let results = simulation.run(|party| {
                let inputs: Vec<_> = shares
                    .iter()
                    .map(|shares| Secret::load(&shares[party.index()]))
                    .collect();
                let outputs = party.run(kernel(party, &inputs)).unwrap();
                let release = |output: &Output<R>| {
                    (
                        party.release(&output.shares, output.width),
                        output.shares.len(),
                        output.width,
                    )
                };
                (outputs.iter().map(release).collect::<Vec<_>>(), party.traffic())
            });
            let received = received.lock().unwrap().clone();
            (results, received)
        };
        let (results, received) = run(inputs, inputs[0].last().map_or(0, |&x| x as u64));
        let output = |(i, &(_, count, width)): (usize, &(Vec<u8>, usize, usize))| {
            let values =
                Simulation::reconstruct::<R>(results.iter().map(|(released, _)| &released[i].0[..]), count, width);
            values.into_iter().map(R::signed).collect()
        };
        check(&results[0].0.iter().enumerate().map(output).collect::<Vec<_>>());

        let declared = cost(Costs {
            protocol,
            ring_bits: R::BITS,
            count: inputs[0].len(),
        });
        assert_eq!(
            results.iter().map(|(_, traffic)| traffic.bytes as usize).sum::<usize>(),
            declared.bytes,
            "{protocol}"
        );
        let rounds = results
            .iter()
            .map(|(_, traffic)| traffic.rounds as usize)
            .max()
            .unwrap();
        let waits_for_helper = usize::from(declared.bytes > 0);
        assert!(
            (declared.rounds..=declared.rounds + waits_for_helper).contains(&rounds),
            "{protocol}: {rounds}, {declared:?}"
        );

        if let Protocol::Semi2k(dealer) = protocol {
            assert!(
                received[dealer * protocol.parties()..].iter().all(Vec::is_empty),
                "the dealer received something"
            );
        }
        if protocol.evaluators() == 2 {
            // With zeros for inputs, a missing pad would show as a lack of ones.
            let zeros: Vec<_> = inputs.iter().map(|input| vec![0; input.len()]).collect();
            let (_, received) = run(&zeros.iter().map(Vec::as_slice).collect::<Vec<_>>(), 7);
            for bytes in received.iter().filter(|bytes| !bytes.is_empty()) {
                let (ones, bits) = (
                    bytes.iter().map(|byte| byte.count_ones()).sum::<u32>() as f64,
                    8.0 * bytes.len() as f64,
                );
                assert!(
                    (ones - bits / 2.0).abs() < 3.0 * bits.sqrt(),
                    "{protocol}: {ones} of {bits} bits are set"
                );
            }
        }
    }
}

/// [`check_under`] every protocol.
pub fn check<R: Ring>(
    inputs: &[&[i128]],
    kernel: impl AsyncFn(&Party, &[Secret<R>]) -> Vec<Output<R>> + Sync,
    cost: impl Fn(Costs) -> Cost,
    check: impl Fn(&[Vec<i128>]),
) {
    check_under(&Simulation::PROTOCOLS, inputs, kernel, cost, check);
}

pub fn each(values: &[i128], f: impl Fn(i128) -> i128) -> Vec<i128> {
    values.iter().map(|&x| f(x)).collect()
}

pub fn pairs(x: &[i128], y: &[i128], f: impl Fn(i128, i128) -> i128) -> Vec<i128> {
    x.iter().zip(y).map(|(&x, &y)| f(x, y)).collect()
}
