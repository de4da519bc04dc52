//! Drops what nothing reads: whole instructions, and the columns that a sort would only carry along.

use std::collections::HashSet;
use std::sync::Arc;

use tallix_ir::{Instruction, Op, Region, SortKey, Value};
use tallix_tensor::shape::pick;

pub(crate) fn without_dead_code(mut region: Region) -> Region {
    let mut live: HashSet<_> = region.results.iter().copied().collect();
    let mut kept = Vec::new();
    for instruction in region.body.into_iter().rev() {
        if !instruction.results.iter().any(|result| live.contains(result)) {
            continue;
        }
        let instruction = without_dead_columns(&instruction, &live).map_or(instruction, Arc::new);
        live.extend(instruction.inputs());
        kept.push(instruction);
    }
    kept.reverse();
    region.body = kept;
    region
}

/// Nothing unless this is a sort with a column that neither its comparator nor anything after it reads.
fn without_dead_columns(sort: &Instruction, live: &HashSet<Value>) -> Option<Instruction> {
    let Op::Sort { axis, keys } = &sort.op else {
        return None;
    };
    let comparator = &sort.regions[0];
    let mut compared: HashSet<_> = comparator.results.iter().copied().collect();
    comparator.walk(&mut |instruction| {
        compared.extend(&instruction.operands);
        compared.extend(instruction.regions.iter().flat_map(|region| &region.results));
    });

    let (pairs, _) = comparator.parameters.as_chunks::<2>();
    let is_read =
        |&column: &usize| live.contains(&sort.results[column]) || pairs[column].iter().any(|x| compared.contains(x));
    let columns: Vec<_> = (0..pairs.len()).filter(is_read).collect();
    if columns.len() == pairs.len() {
        return None;
    }
    let renumbered = |key: &SortKey| SortKey {
        operand: columns.partition_point(|&column| column < key.operand),
        ..*key
    };
    let comparator = Region {
        parameters: pick(pairs, &columns).concat(),
        ..comparator.clone()
    };
    Some(Instruction {
        op: Op::Sort {
            axis: *axis,
            keys: keys.as_ref().map(|keys| keys.iter().map(renumbered).collect()),
        },
        operands: pick(&sort.operands, &columns),
        regions: vec![comparator],
        results: pick(&sort.results, &columns),
        site: sort.site.clone(),
    })
}
