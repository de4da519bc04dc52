//! What is secret in a program, and what each source line will cost.

use std::collections::HashMap;

use indicatif::DecimalBytes;
use serde_json::{Value, json};
use tallix_client::{Literal, NumberFormat, Program, Protocol};
use tallix_compiler::Visibility;

use crate::print::table;

/// Each link between two parties.
#[derive(Clone, Copy)]
pub struct Link {
    pub round_trip_ms: f64,
    /// In each direction.
    pub megabits: f64,
}

/// `public` has the value of each argument that is not secret.
pub fn explain(
    program: &Program,
    public: &[Option<Literal>],
    protocol: Protocol,
    format: NumberFormat,
    link: Link,
) -> Result<Value, String> {
    if !(link.round_trip_ms >= 0.0 && link.megabits > 0.0) {
        return Err("a link needs a latency of at least 0, and a positive bandwidth".into());
    }
    let (forecast, costs) = tallix_runtime::Setting::unguarded(protocol, format).forecast(program.ir(), public);
    let (written, locate) = (program.source().ir(), crate::report::locator(program.source()));
    let (visibility, costs): (_, HashMap<_, _>) = (
        Visibility::infer(written, program.secret()),
        costs.iter().map(|cost| (cost.site.offset, cost)).collect(),
    );
    let word = |is_secret| if is_secret { "secret" } else { "public" };

    // An op of the text may be inlined or expanded many times. It is secret if any copy is.
    let mut sites = std::collections::BTreeMap::new();
    written.main.walk(&mut |instruction| {
        let (_, is_secret, types) =
            sites
                .entry(instruction.site.offset)
                .or_insert((&instruction.site, false, Vec::new()));
        *is_secret |= instruction.results.iter().any(|&result| visibility.is_secret(result));
        *types = instruction
            .results
            .iter()
            .map(|&result| written.type_of(result).to_string())
            .collect();
    });
    let (mut values, mut lines, mut line_of) = (
        Vec::new(),
        Vec::<(String, Vec<&str>, bool, u64, u64)>::new(),
        HashMap::new(),
    );
    for (offset, (site, is_secret, types)) in sites {
        let (location, (bytes, rounds)) = (
            locate(site.source.as_deref(), offset),
            costs.get(&offset).map_or((0, 0), |cost| (cost.bytes, cost.rounds)),
        );
        values.push(json!({"op": site.op, "at": locate(None, offset), "location": location, "types": types, "visibility": word(is_secret), "bytes": bytes, "rounds": rounds}));
        let index = *line_of.entry(location.clone()).or_insert_with(|| {
            lines.push((location, Vec::new(), false, 0, 0));
            lines.len() - 1
        });
        let line = &mut lines[index];
        line.1
            .extend((bytes > 0 && !line.1.contains(&&site.op[..])).then_some(&site.op[..]));
        (line.2, line.3, line.4) = (line.2 || is_secret, line.3 + bytes, line.4 + rounds);
    }
    let line = |(location, ops, is_secret, bytes, rounds)| json!({"location": location, "ops": ops, "visibility": word(is_secret), "bytes": bytes, "rounds": rounds});
    let argument = |(position, declared): (usize, &tallix_client::TensorType)| json!({"name": written.describe_argument(position), "type": declared.to_string(), "visibility": word(program.secret()[position])});
    Ok(json!({
        "protocol": protocol.to_string(),
        "bytes": forecast.traffic().bytes,
        "rounds": forecast.traffic().rounds,
        "link": {"round_trip_ms": link.round_trip_ms, "megabits": link.megabits},
        "seconds": forecast.seconds(link.round_trip_ms / 1e3, link.megabits * 1e6 / 8.0),
        "arguments": written.argument_types().iter().enumerate().map(argument).collect::<Vec<_>>(),
        "lines": lines.into_iter().map(line).collect::<Vec<_>>(),
        "values": values,
    }))
}

/// The tables for what [`explain`] gave, with a row for each value if `values` is set.
pub fn text(explanation: &Value, values: bool) -> String {
    fn cell(key: &str, value: &Value) -> String {
        match value {
            Value::Array(items) => items.iter().map(|item| cell(key, item)).collect::<Vec<_>>().join(", "),
            Value::String(text) => text.clone(),
            _ if key == "bytes" => DecimalBytes(value.as_u64().unwrap_or(0)).to_string(),
            _ => value.to_string(),
        }
    }
    let section = |name: &str, columns: &[&str]| {
        let rows = explanation[name].as_array().into_iter().flatten();
        table(
            columns,
            rows.map(|row| columns.iter().map(|key| cell(key, &row[key])).collect()),
        ) + "\n"
    };
    let total = |key: &str| cell(key, &explanation[key]);
    let (link, seconds) = (&explanation["link"], explanation["seconds"].as_f64().unwrap_or(0.0));
    [
        section("arguments", &["name", "type", "visibility"]),
        if values {
            section("values", &["at", "op", "types", "visibility", "bytes", "rounds"])
        } else {
            String::new()
        },
        section("lines", &["location", "visibility", "bytes", "rounds", "ops"]),
        format!(
            "{}: {} between the parties, {} rounds (independent ops share theirs)\n",
            total("protocol"),
            total("bytes"),
            total("rounds")
        ),
        format!(
            "{seconds:.3} s on links with a {} ms round trip and {} Mbit/s, plus computing\n",
            link["round_trip_ms"], link["megabits"]
        ),
    ]
    .concat()
}
