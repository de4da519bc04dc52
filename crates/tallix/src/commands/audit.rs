//! `tallix audit`.

use std::time::{Duration, SystemTime};

use clap::Args;
use serde_json::Value;
use tallix_client::Decision;
use tallix_text::table;

use crate::failure::Failure;
use crate::options::Connection;
use crate::print::{moment, say, show};

/// The table leaves these fields of a subject to `--json`.
const IDS: [&str; 3] = ["job", "digest", "expires"];

#[derive(Args)]
pub struct Options {
    /// Prints everything as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

/// The fields that say something.
fn about(subject: &str) -> String {
    let fields: serde_json::Map<_, _> = serde_json::from_str(subject).unwrap_or_default();
    let says_something = |(key, value): &(String, Value)| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => !IDS.contains(&key.as_str()),
    };
    let shown = fields
        .into_iter()
        .filter(says_something)
        .map(|(key, value)| format!("{key} {value}"));
    Vec::from_iter(shown).join(", ")
}

fn row(decision: &Decision) -> [String; 4] {
    let since_1970 = Duration::try_from_secs_f64(decision.time).unwrap_or_default();
    let time = SystemTime::UNIX_EPOCH
        .checked_add(since_1970)
        .unwrap_or(SystemTime::UNIX_EPOCH);
    let refusal = decision.refusal.as_ref().map(|reason| format!("; refused: {reason}"));
    let detail = about(&decision.subject) + &refusal.unwrap_or_default();
    [moment(time), decision.client.clone(), decision.action.clone(), detail]
}

pub fn audit(options: &Options) -> Result<(), Failure> {
    let audit = options.connection.call(async |client| client.audit().await)?;
    if options.json {
        show(&(audit.to_json() + "\n"))?;
    } else {
        show(&table(
            ["time", "client", "action", "about"],
            audit.decisions.iter().map(row),
        ))?;
    }
    for party in &audit.shortened {
        say(&format!("note: {party} no longer holds the start of its log"));
    }
    if !audit.differences.is_empty() {
        return Err(Failure::Job(format!(
            "the parties' accounts differ:\n{}",
            audit.differences.join("\n")
        )));
    }
    say("the parties' accounts agree");
    Ok(())
}
