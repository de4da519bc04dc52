//! A program's text, through the parser and the compiler, and then through the interpreter if it is small.

use tallix_compiler::{Rules, compile};
use tallix_ir::{Op, Program};
use tallix_mpc::Protocol;
use tallix_runtime::Setting;
use tallix_tensor::{Literal, NumberFormat};

/// More than the buffers that every job has.
const QUICK_BYTES: u64 = 16 << 20;

fn is_quick(program: &Program, secret: &[bool]) -> bool {
    let setting = Setting::unguarded(Protocol::Aby3, NumberFormat::default());
    let mut is_quick = setting.memory_to_run(program, secret) < QUICK_BYTES && program.value_count() < 500;
    program.main.walk(&mut |instruction| {
        let elements = |&value| {
            program
                .type_of(value)
                .shape
                .iter()
                .fold(1, |count, &size| size.max(1).saturating_mul(count))
        };
        is_quick &= match &instruction.op {
            Op::While => false,
            Op::ReduceWindow(window) | Op::SelectAndScatter(window) => {
                window.slides.iter().all(|slide| slide.size < 10)
                    && window.padding.iter().all(|edge| edge.padded(2).abs() < 20)
            }
            _ => true,
        } && instruction
            .operands
            .iter()
            .chain(&instruction.results)
            .map(elements)
            .all(|count| count <= 1000);
    });
    is_quick
}

pub fn fuzz(text: &str) {
    let written = match tallix_ir::parse(text) {
        Ok(written) => written,
        Err(diagnostic) => return drop(diagnostic.render(text, "fuzz", Default::default())),
    };
    std::hint::black_box(written.digest());
    // The length picks the public arguments and the protocol.
    let choice = |bit: usize| text.len() >> bit & 1 == 1;
    let secret: Vec<_> = (0..written.argument_names.len())
        .map(|position| choice(0) || choice(1 + position % 2))
        .collect();
    match compile(&written, &secret, Rules::Extended) {
        Err(diagnostic) => drop(diagnostic.render(text, "fuzz", Default::default())),
        Ok(program) if is_quick(&program, &secret) => {
            let types = program.argument_types().into_iter().zip(secret);
            let public: Vec<_> = types
                .map(|(of, is_secret)| (!is_secret).then(|| Literal::splat(of.element, &of.shape, 1.0)))
                .collect();
            let protocol = if choice(3) { Protocol::Aby3 } else { Protocol::Semi2k(3) };
            Setting::unguarded(protocol, NumberFormat::default()).forecast(&program, &public);
        }
        Ok(_) => {}
    }
}
