//! `tallix propose`.

use clap::Args;
use tallix_client::{Keep, Origin, Proposal, Source};

use crate::arguments::{Bound, bind, position_of};
use crate::columns::{ArgumentColumns, ColumnOptions};
use crate::failure::Failure;
use crate::options::{Connection, ProgramOptions};
use crate::print::say;

#[derive(Args)]
#[command(
    after_help = "The runner chooses the arguments that no flag fills, and receives the results that none keeps."
)]
pub struct Options {
    /// The plan's name. Proposing again under it ends the earlier plan's approvals
    name: String,
    #[command(flatten)]
    program: ProgramOptions,
    /// A stored value and the arguments that it fills, as for `run --stored`
    #[arg(long, value_name = "[NAME=]VALUE")]
    stored: Vec<String>,
    #[command(flatten)]
    columns: ColumnOptions,
    /// Fails unless that value is that client's
    #[arg(long, value_name = "VALUE=CLIENT", value_parser = pair)]
    owner: Vec<(String, String)>,
    /// Binds that value in any version, and not only in its present one
    #[arg(long, value_name = "VALUE")]
    follow: Vec<String>,
    /// An argument that starts as zeros, and the result that replaces it for the next run, as in cache=result1
    #[arg(long, value_name = "NAME=RESULT", value_parser = pair)]
    state: Vec<(String, String)>,
    /// Stores a result such as result1 in this value, or else all that no other flag names
    #[arg(long, value_name = "[RESULT=]VALUE")]
    keep: Vec<String>,
    /// A client who may get that kept value, or else all of them
    #[arg(long, value_name = "[VALUE=]CLIENT", requires = "keep")]
    recipient: Vec<String>,
    /// Who may run it [default: the proposer]
    #[arg(long, value_name = "CLIENT")]
    runner: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (left, right) = text.rsplit_once('=').ok_or("it needs an `=`")?;
    Ok((left.into(), right.into()))
}

fn label(result: usize) -> String {
    format!("result{result}")
}

fn result_named(source: &Source, name: &str) -> Result<usize, Failure> {
    let count = source.result_types().len();
    let unknown = || Failure::Usage(format!("there is no {name}; the program has {count}, from result0 on"));
    (0..count).find(|&result| label(result) == name).ok_or_else(unknown)
}

fn fill(proposal: &mut Proposal, position: usize, origin: Origin) -> Result<(), Failure> {
    if std::mem::replace(&mut proposal.arguments[position], origin) == Origin::Runner {
        return Ok(());
    }
    let argument = proposal.program.source().describe_argument(position);
    Err(Failure::Usage(format!("{argument} is given twice")))
}

fn kept_values(options: &Options, source: &Source, states: &[Keep]) -> Result<Vec<Keep>, Failure> {
    let mut named = Vec::new();
    for (result, value) in options.keep.iter().filter_map(|keep| keep.split_once('=')) {
        named.push((value, result_named(source, result)?));
    }
    let in_states = states
        .iter()
        .flat_map(|state| &state.results)
        .map(|(result, _)| *result);
    let taken: Vec<_> = named.iter().map(|(_, result)| *result).chain(in_states).collect();
    for value in options.keep.iter().filter(|keep| !keep.contains('=')) {
        let rest = (0..source.result_types().len()).filter(|result| !taken.contains(result));
        named.extend(rest.map(|result| (value.as_str(), result)));
    }

    let mut values: Vec<Keep> = Vec::new();
    for (value, result) in named {
        match values.iter_mut().find(|keep| keep.name == value) {
            Some(keep) => keep.results.push((result, label(result))),
            None => values.push(Keep::new(value, vec![(result, label(result))])),
        }
    }
    for recipient in &options.recipient {
        let (value, client) = recipient.split_once('=').unwrap_or(("", recipient));
        let mut meant = values
            .iter_mut()
            .filter(|keep| value.is_empty() || keep.name == value)
            .peekable();
        if meant.peek().is_none() {
            return Err(Failure::Usage(format!(
                "--recipient {recipient} names nothing that --keep keeps"
            )));
        }
        meant.for_each(|keep| keep.recipients.push(client.into()));
    }
    Ok(values)
}

pub fn propose(options: &Options) -> Result<(), Failure> {
    let (program, format) = options.program.load()?;
    let source = program.source();
    let mut proposal = Proposal::new(&options.name, &program, vec![Origin::Runner; program.secret().len()]);
    proposal.format = format;
    proposal.runners.clone_from(&options.runner);
    proposal.owners.extend(options.owner.iter().cloned());
    proposal.follow.extend(options.follow.iter().cloned());
    let mut columns = ArgumentColumns::new(source);
    for stored in &options.stored {
        let Bound { value, bindings, note } = options
            .connection
            .call(async |client| bind(client, source, stored).await)?;
        columns.add_recorded(&note, &bindings)?;
        for (position, label) in bindings {
            let value = value.clone();
            fill(&mut proposal, position, Origin::Stored { value, label })?;
        }
    }
    for (name, result) in &options.state {
        let position =
            position_of(source, name).ok_or_else(|| Failure::Usage(format!("--state: {name} is no argument")))?;
        proposal
            .keep
            .push(Keep::new(name, vec![(result_named(source, result)?, result.clone())]));
        let origin = Origin::State {
            name: name.clone(),
            label: result.clone(),
        };
        fill(&mut proposal, position, origin)?;
    }
    proposal.keep.extend(kept_values(options, source, &proposal.keep)?);

    let chosen = (0..proposal.arguments.len()).filter(|&position| proposal.arguments[position] == Origin::Runner);
    let chosen: Vec<_> = chosen.map(|position| format!("arg{position}")).collect();
    for (position, names) in columns.resolve(options.columns.get(&chosen)?)? {
        columns.add(position, names)?;
    }
    proposal.note = columns.note();

    options
        .connection
        .call(async |client| client.propose(&proposal).await)?;
    say(&format!("proposed {:?}; each owner can now review it", options.name));
    Ok(())
}
