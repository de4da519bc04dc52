//! One line of JSON for each decision about a client's request.

use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;

use crate::store::disk::sync_folder_of;
use crate::store::{StoreError, cannot};

pub(crate) struct Audit(PathBuf);

impl Audit {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let audit = Self(folder.join("audit.log"));
        audit.append("").map(|()| audit)
    }

    /// Returns once the line is on disk. The file is opened for each line, so that it can be rotated by renaming it.
    fn append(&self, line: &str) -> Result<(), StoreError> {
        let append = || {
            let mut file = OpenOptions::new().create(true).append(true).mode(0o600).open(&self.0)?;
            let found = file.metadata()?;
            file.write_all(line.as_bytes())?;
            // The log may be a link to a pipe or a device, which cannot be synced.
            if found.is_file() {
                file.sync_data()?;
            }
            if found.len() == 0 {
                sync_folder_of(&self.0)
            } else {
                Ok(())
            }
        };
        append().map_err(cannot("write", &self.0))
    }

    /// Passes a decision on once it is logged. A request that cannot be logged is refused.
    pub fn decide<T, E: Display + From<StoreError>>(
        &self,
        client: &str,
        action: &str,
        subject: serde_json::Value,
        decision: Result<T, E>,
    ) -> Result<T, E> {
        let reason = decision.as_ref().err().map(E::to_string);
        let entry = json!({
            "time": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
            "client": client,
            "action": action,
            "subject": subject,
            "allowed": reason.is_none(),
            "reason": reason,
        });
        self.append(&format!("{entry}\n"))?;
        decision
    }
}
