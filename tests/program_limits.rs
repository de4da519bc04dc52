//! A program or an input past a limit is refused by name, in a process that has 1 GiB.

use std::fmt::Write;

use crate::command::Folder;

#[track_caller]
fn refused(text: &str, words: &str) {
    let folder = Folder::capped();
    folder.write("program.txt", text);
    folder.fails("run program.txt", 3, &[words]);
}

/// Text with `line(i)` for each i below `count`.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|i| line(i) + "\n").collect()
}

pub fn splat(shape: &str) -> String {
    "func.func @main() -> T {\n%0 = stablehlo.constant dense<1.0> : T\nreturn %0 : T\n}"
        .replace('T', &format!("tensor<{shape}xf32>"))
}

/// Functions that each call the next twice, so that `body` is inlined 2^`levels` times. It turns %x into %z.
fn doubling(levels: usize, declared: &str, body: &str) -> String {
    let mut text = lines(levels, |i| {
        let call = |from| format!("call @f{}({from}) : (T) -> T", i + 1);
        format!(
            "func.func @f{i}(%x: T) -> T {{\n%y = {}\n%z = {}\nreturn %z : T\n}}",
            call("%x"),
            call("%y")
        )
    });
    write!(text, "func.func @f{levels}(%x: T) -> T {{\n{body}\nreturn %z : T\n}}").unwrap();
    text.replace("@f0(", "@main(").replace('T', declared)
}

#[test]
fn text_is_limited_as_written_as_parsed_and_as_inlined() {
    let folder = Folder::capped();
    std::fs::File::create(folder.path("long.mlir"))
        .unwrap()
        .set_len(1 << 32)
        .unwrap();
    folder.fails("run long.mlir", 3, &["limit of 256 MiB"]);

    for (start, repeated) in [
        ("func.func @main() {\n\"a\"() {b = [", "[1],"),
        ("func.func @main() {\nop ", "a "),
        ("func.func @main() {\nop ", "%a%b"),
        ("func.func @main() {\n", "a : !mhlo.token\n"),
        ("HloModule m\nENTRY e {\nx = f32[] op(), a=", "1_"),
    ] {
        refused(
            &(start.to_owned() + &repeated.repeat(5_000_000)),
            "once parsed, the program is past the limit of 256 MiB",
        );
    }
    let packed = format!("dense<\"0x{}\">", "5A".repeat(1 << 23));
    refused(
        &splat("67108864").replace("f32", "i1").replace("dense<1.0>", &packed),
        "limit of 256 MiB",
    );

    let constant = format!("%z = stablehlo.constant dense<\"0x{}\"> : T", "00".repeat(400_000));
    refused(
        &doubling(12, "tensor<100000xf32>", &constant),
        "with its calls inlined, the program is past the limit of 256 MiB",
    );
}

#[test]
fn ops_are_limited_however_they_come_about() {
    const LIMIT: &str = "limit of 500000 ops";
    let negations = |count| {
        let chain = lines(count, |i| format!("%{} = stablehlo.negate %{i} : T", i + 1));
        format!("%0 = stablehlo.negate %x : T\n{chain}%z = stablehlo.negate %{count} : T")
    };
    refused(&doubling(0, "tensor<f32>", &negations(500_000)), LIMIT);
    refused(&doubling(30, "tensor<f32>", &negations(10)), LIMIT);
    refused(
        &doubling(30, &format!("tensor<{}f32>", "1x".repeat(64)), &negations(10)),
        LIMIT,
    );
    refused(
        &doubling(
            6,
            "tensor<8000x8000xf32>",
            "%z = stablehlo.cholesky %x, lower = true : T",
        ),
        LIMIT,
    );

    let wide = ["f32[]"; 50_000].join(",");
    let uses = ["t"; 50_000].join(",");
    refused(
        &format!("HloModule m\nENTRY e {{\nt = ({wide}) parameter(0)\nu = () tuple({uses})\n}}"),
        LIMIT,
    );
}

#[test]
fn nesting_and_recursion_are_limited() {
    refused(
        &format!("func.func @main(%x: {}", "tuple<".repeat(100_000)),
        "nests more than 64 deep",
    );
    refused(
        &format!("func.func @main() {{{}", "\"a\"() ({".repeat(100_000)),
        "nests more than 64 deep",
    );
    refused(
        &doubling(1, "tensor<f32>", "%z = call @main(%x) : (T) -> T"),
        "recursive, or nest more than 64 deep",
    );
}

#[test]
fn tensors_are_limited() {
    refused(&splat("100000x100000"), "limit of 268435456 elements");
    refused(&splat("4294967296x4294967296"), "limit of 268435456 elements");
    refused(&splat(&["1"; 65].join("x")), "64 axes");
}

#[test]
fn the_work_of_one_op_is_limited() {
    let product = "%z = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (T, T) -> T";
    refused(
        &doubling(0, "tensor<16000x16000xf32>", product),
        "`dot_general`: its work is past the limit of 2^40",
    );
}

#[test]
fn a_loop_that_plainly_never_ends_is_refused() {
    refused(
        &crate::command::LOOP.replace("LT, %i, %n", "LE, %zero, %zero"),
        "`while`: its condition is always true",
    );
}

#[test]
fn a_rehearsal_is_held_to_a_partys_memory() {
    let folder = Folder::capped();
    let names = ["%0"; 8].join(", ");
    let text = splat("16000x16000")
        .replace("return %0", &format!("return {names}"))
        .replace("() -> tensor<16000x16000xf32>", "() -> (R)");
    let results = ["tensor<16000x16000xf32>"; 8].join(", ");
    folder.write(
        "many.mlir",
        text.replace("%0 : tensor<16000x16000xf32>\n}", "%0 : R\n}")
            .replace('R', &results),
    );
    for command in ["run", "explain", "check"] {
        folder.fails(&format!("{command} many.mlir"), 3, &["limits.memory_megabytes"]);
    }
}

#[test]
fn long_chains_within_the_limits_compile() {
    let views =
        "%y = stablehlo.reshape %x : (T) -> tensor<1x3xf32>\n%z = stablehlo.reshape %y : (tensor<1x3xf32>) -> T";
    let exponential = "%w = call @f1(%y) : (tensor<3xf32>) -> tensor<3xf32>\n%d = stablehlo.subtract %x, %w : tensor<3xf32>\n%z = stablehlo.exponential %d : tensor<3xf32>";
    let folder = Folder::new();
    let text = doubling(16, "tensor<3xf32>", views);
    folder.write(
        "views.mlir",
        text.replace("%z = call @f1(%y) : (tensor<3xf32>) -> tensor<3xf32>", exponential),
    );
    folder.run("run views.mlir --input arg0=x.csv --output out.csv");
    assert_eq!(
        folder
            .read("out.csv")
            .lines()
            .map(|x| x.parse::<f64>().unwrap().round())
            .collect::<Vec<_>>(),
        [1.0; 3]
    );
}
