use std::num::Wrapping;

use tallix_mpc::local::Simulation;
use tallix_mpc::{LinkError, Protocol, Secret, join, join_all};
use tallix_tensor::Z64;

fn run<T: Send>(protocol: Protocol, job: impl Fn(&tallix_mpc::Party, Secret<Z64>) -> T + Sync) -> Vec<T> {
    let mut simulation = Simulation::new(protocol, 1);
    let shares = simulation.share(&[Wrapping(3); 10]);
    simulation.run(|party| job(party, Secret::load(&shares[party.index()])))
}

#[test]
fn joined_work_shares_rounds() {
    let rounds = run(Protocol::Aby3, |party, x| {
        let products = join_all((0..40).map(|_| party.truncate(party.product(&x, &x), 5)));
        party.run(join(products, party.multiply(&x, &x))).unwrap();
        party.traffic().rounds
    });
    assert_eq!(rounds.iter().max(), Some(&2));
}

#[test]
fn falling_out_of_step_is_an_error() {
    let results = run(Protocol::Aby3, |party, x| {
        if party.index() == 0 {
            party.release::<Z64>(&[], 64);
        }
        party.run(party.multiply(&x, &x)).err()
    });
    assert_eq!(results[1], Some(LinkError::OutOfStep { party: "party0".into() }));
}

#[test]
fn a_lost_dealer_is_named() {
    let results = run(Protocol::Semi2k(3), |party, x| {
        if party.is_helper() {
            None
        } else {
            party.run(party.multiply(&x, &x)).err()
        }
    });
    assert!(matches!(&results[2], Some(LinkError::Lost { party, .. }) if party == "dealer"));
}

#[test]
fn released_shares_are_fresh_and_hold_only_the_results_bits() {
    let released = run(Protocol::Aby3, |party, x| {
        let mut shares = vec![Default::default(); x.count()];
        x.store(&mut shares);
        [party.release(&shares, 4), party.release(&shares, 4)]
    });
    assert_ne!(released[0][0], released[0][1]);
    assert!(released.iter().flatten().flatten().all(|&byte| byte < 16));
    assert!(released[2][0].is_empty());
}
