//! What identifies a program, whatever its locations and names.

use blake3::Hasher;
use tallix_tensor::Cells;

use crate::{Instruction, Op, Program, Region};

impl Program {
    /// Equal for programs that have the same ops on the same types and constants.
    pub fn digest(&self) -> [u8; 32] {
        let mut hasher = Hasher::new_derive_key("tallix program");
        self.digest_region(&self.main, &mut hasher);
        hasher.finalize().into()
    }

    /// Stored grants hold digests, so what this hashes, which includes the `Debug` text of ops and types, is fixed.
    fn digest_region(&self, region: &Region, hasher: &mut Hasher) {
        let Region {
            parameters,
            body,
            results,
        } = region;
        let types = self.types_of(parameters);
        hasher.update(format!("{parameters:?}{types:?}{}{results:?}", body.len()).as_bytes());
        for instruction in body {
            let Instruction {
                op,
                operands,
                regions,
                results,
                ..
            } = &**instruction;
            hasher.update(format!("{op:?}{operands:?}{}{results:?}", regions.len()).as_bytes());
            // A literal prints only its type.
            if let Op::Constant(literal) = op {
                let cells = literal.cells().distinct();
                let bytes: Vec<_> = cells.to_vec().into_iter().flat_map(u64::to_le_bytes).collect();
                hasher.update(format!("{:?}", cells.shape()).as_bytes());
                hasher.update(&bytes);
            }
            for inner in regions {
                self.digest_region(inner, hasher);
            }
        }
    }
}
