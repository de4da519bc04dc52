//! Secret values that the parties keep.

use std::collections::{BTreeMap, BTreeSet};

use tallix_wire::MAX_MESSAGE_BYTES;
use tallix_wire::proto::values_client::ValuesClient;
use tallix_wire::proto::{self, ValueFilter, ValueName, Version};

use crate::lanes::Lane;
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
        Self {
            name: name.into(),
            tensors,
            format: NumberFormat::default(),
            note: String::new(),
        }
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
    /// False if an interrupted put or removal has left it at only some parties, or if some lane lacks this version.
    pub is_complete: bool,
}

impl StoredValue {
    fn new(value: proto::StoredValue, is_complete: bool) -> Option<Self> {
        let tensors = value
            .tensors
            .into_iter()
            .map(|tensor| Some((tensor.label, tensor.r#type?.checked().ok()?)))
            .collect::<Option<_>>()?;
        let proto::StoredValue {
            name,
            keeper,
            owners,
            note,
            bytes,
            format,
            ..
        } = value;
        Some(Self {
            name,
            keeper,
            owners,
            tensors,
            format: format?.checked().ok()?,
            note,
            bytes,
            is_complete,
        })
    }
}

impl Client {
    /// Replaces this client's value of that name. Once it returns, the value is on every party's disk.
    pub async fn put(
        &self,
        Put {
            name,
            tensors,
            format,
            note,
        }: Put,
    ) -> Result<Report, Error> {
        let (labels, arguments): (Vec<_>, _) = tensors
            .into_iter()
            .map(|(label, tensor)| (label, Argument::Input(tensor)))
            .unzip();
        let mut job = Job::without_program(arguments);
        (job.keep, job.format) = (
            vec![Keep {
                note,
                ..Keep::new(&name, labels.into_iter().enumerate().collect())
            }],
            format,
        );
        Ok(self.run(job, |_| ()).await?.report)
    }

    /// A value's tensors with their labels. Every other owner of it must have named this client as a recipient.
    pub async fn get(&self, value: &StoredValue) -> Result<Vec<(String, Literal)>, Error> {
        let mut job = Job::without_program(
            value
                .tensors
                .iter()
                .map(|(label, _)| Argument::stored(&value.name, label))
                .collect(),
        );
        job.format = value.format;
        let results = self.run(job, |_| ()).await?.results;
        Ok(value
            .tensors
            .iter()
            .map(|(label, _)| label.clone())
            .zip(results.into_iter().flatten())
            .collect())
    }

    /// The values that this client keeps, owns a part of, may get, or has a grant on.
    pub async fn list(&self) -> Result<Vec<StoredValue>, Error> {
        let lanes =
            futures::future::try_join_all(self.lanes.iter().map(|lane| lane.values("")).collect::<Vec<_>>()).await?;
        let all: BTreeMap<_, _> = lanes.iter().flatten().collect();
        let value = |(name, (value, _)): (&String, &Held)| {
            StoredValue::new(value.clone(), agreed_version(&lanes, name).is_some())
        };
        Ok(all.into_iter().filter_map(value).collect())
    }

    /// As the first lane that answers and has the value describes it.
    pub async fn describe(&self, name: &str) -> Result<StoredValue, Error> {
        let mut tries = self.tries()?;
        loop {
            let lane = tries.next_lane()?;
            let reason = format!(
                "there is no value {name:?} that {} owns or has been allowed to use",
                self.name()
            );
            let missing = Error::Refused {
                party: lane.name(0),
                kind: Refusal::NotFound,
                reason,
                stored_format: None,
            };
            let found = lane.values(name).await.map(|mut values| {
                values
                    .remove(name)
                    .and_then(|(value, is_complete)| StoredValue::new(value, is_complete))
            });
            match found.and_then(|value| value.ok_or(missing)) {
                Ok(value) => return Ok(value),
                Err(error) => tries.failed(&lane, error)?,
            }
        }
    }

    /// Removes a value that this client keeps, and revokes this client's grants on it.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        self.end_at_all(|channel| async { ValuesClient::new(channel).remove(ValueName { name: name.into() }).await })
            .await
    }
}

/// A value's version that counts in a lane, and whether all parties there hold it.
pub(crate) type Held = (proto::StoredValue, bool);

/// The id of a value's version, if all these lanes hold that version whole.
pub(crate) fn agreed_version<'a>(lanes: &'a [BTreeMap<String, Held>], name: &str) -> Option<&'a [u8]> {
    let id = |lane: &'a BTreeMap<String, Held>| {
        Some(
            &lane
                .get(name)
                .filter(|(_, is_complete)| *is_complete)?
                .0
                .version
                .as_ref()?
                .id[..],
        )
    };
    id(lanes.first()?).filter(|&first| lanes.iter().all(|lane| id(lane) == Some(first)))
}

impl Lane {
    /// By name. An empty `name` asks for all.
    pub(crate) async fn values(&self, name: &str) -> Result<BTreeMap<String, Held>, Error> {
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
            Some((name.clone(), (value.clone(), common.is_some())))
        };
        Ok(all()
            .map(|value| &value.name)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(current)
            .collect())
    }
}
