//! Secret values that the parties keep.

use std::collections::BTreeSet;

use tallix_wire::MAX_MESSAGE_BYTES;
use tallix_wire::proto::values_client::ValuesClient;
use tallix_wire::proto::{self, ValueFilter, ValueName, Version};

use crate::{Argument, Client, Error, Job, Keep, Literal, NumberFormat, Refusal, Report, TensorType};

/// Labelled tensors to store under a name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Put {
    /// 1 to 200 bytes, with no control character, `=` or `#`.
    pub name: String,
    pub tensors: Vec<(String, Literal)>,
    /// Only jobs with this format can use the value.
    pub format: NumberFormat,
    /// Public text to store with it.
    pub note: String,
}

impl Put {
    pub fn new(name: &str, tensors: Vec<(String, Literal)>) -> Self {
        Self { name: name.into(), tensors, format: NumberFormat::default(), note: String::new() }
    }
}

/// What is public about a stored value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredValue {
    pub name: String,
    /// The client who may replace or remove it.
    pub keeper: String,
    /// The clients whose data is in it.
    pub owners: Vec<String>,
    pub tensors: Vec<(String, TensorType)>,
    pub format: NumberFormat,
    pub note: String,
    /// At each party.
    pub bytes: u64,
    /// False if an interrupted put or removal has left it at only some parties. Then it cannot be used.
    pub is_complete: bool,
}

impl StoredValue {
    fn new(value: proto::StoredValue, is_complete: bool) -> Option<Self> {
        let tensors = value
            .tensors
            .into_iter()
            .map(|tensor| Some((tensor.label, tensor.r#type?.checked().ok()?)))
            .collect::<Option<_>>()?;
        let proto::StoredValue { name, keeper, owners, note, bytes, format, .. } = value;
        Some(Self { name, keeper, owners, tensors, format: format?.checked().ok()?, note, bytes, is_complete })
    }
}

impl Client {
    /// Replaces this client's value of that name. Once it returns, the value is on every party's disk.
    pub async fn put(&self, Put { name, tensors, format, note }: Put) -> Result<Report, Error> {
        let (labels, arguments): (Vec<_>, _) =
            tensors.into_iter().map(|(label, tensor)| (label, Argument::Input(tensor))).unzip();
        let mut job = Job::without_program(arguments);
        (job.keep, job.format) =
            (vec![Keep { note, ..Keep::new(&name, labels.into_iter().enumerate().collect()) }], format);
        Ok(self.run(job, |_| ()).await?.report)
    }

    /// A value's tensors with their labels. Every other owner of it must have named this client as a recipient.
    pub async fn get(&self, value: &StoredValue) -> Result<Vec<(String, Literal)>, Error> {
        let mut job =
            Job::without_program(value.tensors.iter().map(|(label, _)| Argument::stored(&value.name, label)).collect());
        job.format = value.format;
        let results = self.run(job, |_| ()).await?.results;
        Ok(value.tensors.iter().map(|(label, _)| label.clone()).zip(results.into_iter().flatten()).collect())
    }

    /// The values that this client keeps, owns a part of, may get, or has a grant on.
    pub async fn list(&self) -> Result<Vec<StoredValue>, Error> {
        self.find("").await
    }

    pub async fn describe(&self, name: &str) -> Result<StoredValue, Error> {
        self.find(name).await?.into_iter().find(|value| value.name == name).ok_or_else(|| Error::Refused {
            party: self.config.cluster.name(0).into(),
            kind: Refusal::NotFound,
            reason: format!("there is no value {name:?} that {} owns or has been allowed to use", self.name()),
        })
    }

    async fn find(&self, name: &str) -> Result<Vec<StoredValue>, Error> {
        let ask = |channel| async {
            ValuesClient::new(channel)
                .max_decoding_message_size(MAX_MESSAGE_BYTES)
                .list(ValueFilter { name: name.into() })
                .await
        };
        let lists = self.ask_all(ask).await?;
        let all = || lists.iter().flat_map(|list| &list.values);
        let current = |name: &String| {
            let held: Vec<Vec<_>> = lists
                .iter()
                .map(|list| {
                    list.values
                        .iter()
                        .filter(|value| value.name == *name)
                        .filter_map(|value| value.version.clone())
                        .collect()
                })
                .collect();
            let common = Version::latest_common(&held.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let value =
                all().find(|value| value.name == *name && (common.is_none() || value.version.as_ref() == common))?;
            StoredValue::new(value.clone(), common.is_some())
        };
        Ok(all().map(|value| &value.name).collect::<BTreeSet<_>>().into_iter().filter_map(current).collect())
    }

    /// Removes a value that this client keeps, and revokes this client's grants on it.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        self.end_at_all(|channel| async { ValuesClient::new(channel).remove(ValueName { name: name.into() }).await })
            .await
    }
}
