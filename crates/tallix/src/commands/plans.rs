//! `tallix plans`, `review`, `approve`, `reset` and `withdraw`.

use std::time::SystemTime;

use clap::Args;
use tallix_client::{Approval, Grant, PlanSummary, Wording};
use tallix_text::table;

use crate::failure::Failure;
use crate::options::Connection;
use crate::print::{say, show};

#[derive(Args)]
pub struct Named {
    /// The plan's name
    name: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct ReviewOptions {
    #[command(flatten)]
    plan: Named,
    /// Prints the review as JSON
    #[arg(long)]
    json: bool,
    /// Prints the program's text instead
    #[arg(long, conflicts_with = "json")]
    program: bool,
}

#[derive(Args)]
pub struct ApproveOptions {
    #[command(flatten)]
    plan: Named,
    /// As the review showed it. If the plan has changed since, nothing is approved
    #[arg(long)]
    digest: String,
    /// How many times it may run [default: any number]
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// How long it may run for, such as 30d or 12h [default: with no end]
    #[arg(long, value_name = "DURATION", value_parser = from_now)]
    expires: Option<SystemTime>,
    /// Approves a plan that may overflow, though an overflow can leak
    #[arg(long)]
    accept_overflow: bool,
}

fn from_now(text: &str) -> Result<SystemTime, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    SystemTime::now().checked_add(duration).ok_or("it is too long".into())
}

pub fn list(connection: &Connection) -> Result<(), Failure> {
    let (plans, grants) = connection.call(async |client| Ok((client.plans().await?, client.grants().await?)))?;
    let row = |plan: PlanSummary| {
        let approves =
            |grant: &Grant, owner: &str| grant.owner == owner && grant.digest == plan.digest && grant.is_usable();
        let mut awaited = plan.owners.clone();
        awaited.retain(|owner| !grants.iter().any(|grant| approves(grant, owner)));
        let state = match awaited.is_empty() {
            _ if !plan.is_complete => "not at every daemon".into(),
            true => "approved".into(),
            false => format!("waits for {}", awaited.join(" and ")),
        };
        [
            plan.name,
            plan.proposer,
            plan.runners.join(","),
            plan.owners.join(","),
            state,
        ]
    };
    show(&table(
        ["name", "proposer", "runners", "owners", "state"],
        plans.into_iter().map(row),
    ))
}

pub fn review(options: &ReviewOptions) -> Result<(), Failure> {
    let Named { name, connection } = &options.plan;
    let plan = connection.call(async |client| client.plan(name).await)?;
    if options.program {
        return show(plan.program().source().text());
    }
    let review = connection.call(async |client| client.review(&plan, Wording::Flags).await)?;
    show(&if options.json {
        review.to_json() + "\n"
    } else {
        review.to_text()
    })
}

/// Prints the approval's id.
pub fn approve(options: &ApproveOptions) -> Result<(), Failure> {
    let Named { name, connection } = &options.plan;
    let mut approval = Approval::new(name, &options.digest);
    approval.runs = options.runs;
    approval.expires = options.expires;
    approval.accept_overflow = options.accept_overflow;
    let grant = connection.call(async |client| client.approve(&approval).await)?;
    if options.runs.is_none() {
        say("warning: this approval has no limit on runs");
    }
    show(&format!("{}\n", grant.id))
}

pub fn reset(Named { name, connection }: &Named) -> Result<(), Failure> {
    connection.call(async |client| client.reset(&client.plan(name).await?).await)
}

pub fn withdraw(Named { name, connection }: &Named) -> Result<(), Failure> {
    connection.call(async |client| client.withdraw(name).await)
}
