//! A job's report and trace as JSON.

use serde_json::{Value, json};
use tallix_client::{OpReport, PartyReport, Report, Source};

/// For an op at an offset of the text: its Python line if it has one, and otherwise its line in the text.
pub(crate) fn locator(source: &Source) -> impl Fn(Option<&str>, usize) -> String {
    let ends: Vec<_> = source.text().match_indices('\n').map(|(offset, _)| offset).collect();
    move |traced, offset| {
        traced.map_or_else(
            || format!("{}:{}", source.name(), ends.partition_point(|&end| end < offset) + 1),
            String::from,
        )
    }
}

pub fn json(source: &Source, report: &Report, compile_seconds: f64, total_seconds: f64) -> Value {
    let locate = locator(source);
    let op = |op: &OpReport| json!({"op": op.op, "location": locate(op.source.as_deref(), op.offset), "seconds": op.seconds, "bytes": op.bytes, "rounds": op.rounds});
    json!({
        "seconds": {"compile": compile_seconds, "share": report.share_seconds, "execute": report.execute_seconds, "total": total_seconds},
        "rounds": report.rounds,
        "bytes": report.bytes(),
        "client_bytes": report.client_bytes,
        "parties": report.parties.iter().map(|party| json!({"name": party.name, "bytes_sent": party.bytes_sent})).collect::<Vec<_>>(),
        "ops": report.ops.iter().map(op).collect::<Vec<_>>(),
    })
}

/// The Chrome trace format, with a track for each party.
pub(crate) fn trace(report: &Report) -> Value {
    let mut events = Vec::new();
    for (
        track,
        PartyReport {
            name,
            execute_seconds,
            waits,
            ..
        },
    ) in (1..).zip(&report.parties)
    {
        let span = |name: &str, start: f64, end: f64| json!({"name": name, "ph": "X", "pid": 1, "tid": track, "ts": start * 1e6, "dur": (end - start) * 1e6});
        events.push(json!({"name": "thread_name", "ph": "M", "pid": 1, "tid": track, "args": {"name": name}}));
        let mut now = 0.0;
        for &(start, end, peer) in waits {
            let peer = report.parties.get(peer).map_or("a party", |party| &party.name);
            events.extend([
                span("compute", now, start),
                span(&format!("wait for {peer}"), start, end),
            ]);
            now = end;
        }
        events.push(span("compute", now, execute_seconds.max(now)));
    }
    json!({"traceEvents": events, "displayTimeUnit": "ms"})
}
