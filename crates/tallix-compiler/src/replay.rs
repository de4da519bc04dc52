//! Builds a region's instructions again, where the builder is now.

use std::collections::HashMap;

use tallix_ir::{Builder, Fault, Region, Value};

/// For each value of a region, its copy. Any other value stands for itself.
#[derive(Default)]
pub(crate) struct Copies(HashMap<Value, Value>);

impl Copies {
    pub fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }

    pub fn of_all(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.of(value)).collect()
    }

    fn note(&mut self, values: &[Value], copies: &[Value]) {
        self.0.extend(values.iter().copied().zip(copies.iter().copied()));
    }

    fn replay(&mut self, builder: &mut Builder, region: &Region, arguments: &[Value]) -> Result<(), Fault> {
        self.note(&region.parameters, arguments);
        for instruction in &region.body {
            let mut regions = Vec::new();
            for inner in &instruction.regions {
                let parameters = builder.begin_region(builder.types_of(&inner.parameters));
                self.replay(builder, inner, &parameters)?;
                regions.push(builder.end_region(self.of_all(&inner.results)));
            }
            builder.site = instruction.site.clone();
            let results = builder.emit(instruction.op.clone(), &self.of_all(&instruction.operands), regions)?;
            self.note(&instruction.results, &results);
        }
        Ok(())
    }
}

pub(crate) fn replay(builder: &mut Builder, region: &Region, arguments: &[Value]) -> Result<Copies, Fault> {
    let site = builder.site.clone();
    let mut copies = Copies::default();
    copies.replay(builder, region, arguments)?;
    builder.site = site;
    Ok(copies)
}
