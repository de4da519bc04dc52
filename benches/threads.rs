//! Each party's work on a program, alone against a recorded link, on one thread and on all:
//! `cargo bench --bench threads -- PROGRAM`. Every argument is secret.

use std::error::Error;
use std::time::Instant;

use rayon::ThreadPoolBuilder;
use tallix_compiler::{Rules, compile};
use tallix_ir::Program;
use tallix_mpc::local::Simulation;
use tallix_mpc::replay::Recording;
use tallix_mpc::{Party, Protocol, party_name};
use tallix_runtime::simulate::{SharedArgument, receive_all, share_all};
use tallix_runtime::{Machine, Options, STACK_BYTES};
use tallix_tensor::{Literal, NumberFormat, Z64};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PROTOCOL: Protocol = Protocol::Aby3;
const RUNS: usize = 7;

/// The seconds of the run itself.
fn run(party: &Party, program: &Program, arguments: &[SharedArgument]) -> f64 {
    let machine = Machine::<Z64>::new(party, Options::new(NumberFormat::default()), &());
    let arguments = receive_all(&machine, party, arguments);
    let start = Instant::now();
    machine.run(program, arguments).expect("the link does not fail");
    start.elapsed().as_secs_f64()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("name a program")?;
    let program = tallix_ir::parse(&std::fs::read_to_string(path)?)?;
    let types = program.argument_types();
    let program = compile(&program, &vec![true; types.len()], Rules::Strict)?;
    // No step depends on a secret's value.
    let zeros = types
        .iter()
        .map(|of| (Literal::splat(of.element, &of.shape, 0.0), true));
    let zeros: Vec<_> = zeros.collect();
    let arguments = share_all::<Z64>(&mut Simulation::new(PROTOCOL, 1), &zeros, NumberFormat::default());
    let recordings = Recording::of_all(PROTOCOL, 2, |party| {
        run(party, &program, &arguments);
    });

    let threads = rayon::current_num_threads();
    let pool = |threads| {
        ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .build()
    };
    let pools = [pool(1)?, pool(threads)?];
    for (index, recording) in recordings.iter().enumerate() {
        let replay = || {
            let party = recording.clone().into_party(rayon::current_num_threads());
            run(&party, &program, &arguments)
        };
        let mut best = [f64::INFINITY; 2];
        for _ in 0..RUNS {
            for (best, pool) in best.iter_mut().zip(&pools) {
                *best = best.min(pool.install(replay));
            }
        }
        let [on_one, on_all] = best;
        let name = party_name(PROTOCOL, index);
        let gain = on_one / on_all;
        println!("{name}: {on_one:.3} s on one thread, {on_all:.3} s on {threads}: {gain:.2} times as fast");
    }
    Ok(())
}
