//! A daemon stays within the memory that it reserves for a job.

#![cfg(target_os = "linux")]

use tallix_client::{Argument, Error, Job, Literal, Program, Put};

use crate::cluster::{Cluster, block_on, compile, vector};

/// In each program `X` is the type of x and of the result, and `I` that of the indices.
const DIVIDE: &str = "func.func @main(%x: X, %y: X) -> X {\n%0 = stablehlo.divide %x, %y : X\nreturn %0 : X\n}";
const SORT: &str = r#"func.func @main(%x: X) -> X {
    %0 = "stablehlo.sort"(%x) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
    }) {dimension = 0 : i64} : (X) -> X
    return %0 : X
}"#;
const GATHER: &str = r#"func.func @main(%x: X, %i: I) -> X {
    %0 = "stablehlo.gather"(%x, %i) {dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0],
        start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>} : (X, I) -> X
    return %0 : X
}"#;
const SCATTER: &str = r#"func.func @main(%x: X, %i: I) -> X {
    %0 = "stablehlo.scatter"(%x, %i, %x) ({
    ^bb0(%old: tensor<i32>, %new: tensor<i32>):
        stablehlo.return %new : tensor<i32>
    }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],
        index_vector_dim = 1>} : (X, I, X) -> X
    return %0 : X
}"#;

fn sized(text: &str, count: usize) -> Program {
    let text = text
        .replace('X', &format!("tensor<{count}xi32>"))
        .replace('I', &format!("tensor<{count}x1xi32>"));
    compile(&text, &vec![true; text.lines().next().unwrap().matches('%').count()])
}

fn run(cluster: &Cluster, program: &Program) -> Result<(), Error> {
    let counting = |of: &tallix_client::TensorType| {
        Argument::Input(Literal::from_integers(of.element, &of.shape, 1..=of.count() as i128))
    };
    let arguments = program.source().argument_types().iter().map(counting).collect();
    block_on(cluster.client("user").run(Job::new(program, arguments), |_| ())).map(drop)
}

/// The most MiB that any of the daemons has had.
fn high_water_mark(cluster: &Cluster) -> usize {
    (0..3).map(|party| cluster.peak_kilobytes(party) >> 10).max().unwrap()
}

/// Reads what the job asks for from a refusal, and then runs it on new daemons that allow just that.
#[track_caller]
fn assert_within_reservation(too_small: &Cluster, job: impl Fn(&Cluster) -> Result<(), Error>) {
    let refusal = job(too_small).unwrap_err().to_string();
    let figure = refusal
        .split_once("needs about ")
        .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    let reserved: usize = figure.unwrap_or_else(|| panic!("{refusal}"));
    let cluster = Cluster::new("", &format!("memory_megabytes = {reserved}"));
    let idle = high_water_mark(&cluster);
    job(&cluster).unwrap();
    let taken = high_water_mark(&cluster).saturating_sub(idle);
    println!("{taken} MiB taken of {reserved} reserved");
    assert!(taken <= reserved);
}

#[test]
fn heavy_ops_take_no_more_than_they_reserve() {
    let too_small = Cluster::new("", "memory_megabytes = 20");
    for (text, count) in [(DIVIDE, 300_000), (SORT, 300_000), (GATHER, 60_000), (SCATTER, 60_000)] {
        assert_within_reservation(&too_small, |cluster| run(cluster, &sized(text, count)));
    }
}

#[test]
fn a_large_public_input_and_a_value_of_many_tensors_take_no_more_than_they_reserve() {
    let too_small = Cluster::new("", "memory_megabytes = 20");
    let text = "func.func @main(%x: T) -> tensor<1xi64> {\n%0 = stablehlo.slice %x [0:1] : (T) -> tensor<1xi64>\nreturn %0 : tensor<1xi64>\n}";
    let program = compile(&text.replace('T', "tensor<16000000xi64>"), &[false]);
    assert_within_reservation(&too_small, |cluster| run(cluster, &program));

    let tensors: Vec<_> = (0..20_000)
        .map(|label| (label.to_string(), vector(&[1.0; 4])))
        .collect();
    let put = |cluster: &Cluster| block_on(cluster.client("user").put(Put::new("many", tensors.clone()))).map(drop);
    assert_within_reservation(&too_small, put);
}

#[test]
fn a_gather_of_billions_of_pairs_runs_in_little_memory() {
    let cluster = Cluster::capped("");
    run(&cluster, &sized(GATHER, 50_000)).unwrap();
    assert!(high_water_mark(&cluster) < 500);
}
