//! What identifies a program, whatever its locations and names.

use blake3::Hasher;
use tallix_tensor::Cells;

use crate::{Op, Program, Region};

impl Program {
    /// Equal for programs that have the same ops on the same types and constants. It may change between versions.
    pub fn digest(&self) -> [u8; 32] {
        let mut hasher = Hasher::new_derive_key("tallix program");
        self.digest_region(&self.main, &mut hasher);
        hasher.finalize().into()
    }

    fn digest_region(&self, region: &Region, hasher: &mut Hasher) {
        let types: Vec<_> = region.parameters.iter().map(|&value| self.type_of(value)).collect();
        hasher.update(
            format!(
                "{:?}{types:?}{}{:?}",
                region.parameters,
                region.body.len(),
                region.results
            )
            .as_bytes(),
        );
        for instruction in &region.body {
            let (op, regions) = (&instruction.op, instruction.regions.len());
            hasher.update(format!("{op:?}{:?}{regions}{:?}", instruction.operands, instruction.results).as_bytes());
            // A literal prints only its type.
            if let Op::Constant(literal) = op {
                let cells = literal.cells().distinct();
                hasher.update(format!("{:?}", cells.shape()).as_bytes());
                hasher.update(
                    &cells
                        .elements()
                        .iter()
                        .flat_map(|cell| cell.to_le_bytes())
                        .collect::<Vec<_>>(),
                );
            }
            instruction
                .regions
                .iter()
                .for_each(|region| self.digest_region(region, hasher));
        }
    }
}
