//! One line of JSON for each decision about a client's request.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;
use tonic::Status;

use crate::store::disk::{cannot, sync_folder_of};

pub(crate) struct Audit(PathBuf);

impl Audit {
    pub fn open(folder: &Path) -> Result<Self, Status> {
        let audit = Self(folder.join("audit.log"));
        audit.append("").map(|()| audit)
    }

    /// Returns once the line is on disk. The file is opened for each line, so that it can be rotated by renaming it.
    fn append(&self, line: &str) -> Result<(), Status> {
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
    pub fn decide<T>(
        &self,
        client: &str,
        action: &str,
        subject: serde_json::Value,
        decision: Result<T, Status>,
    ) -> Result<T, Status> {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let reason = decision.as_ref().err().map(Status::message);
        let entry = json!({"time": time, "client": client, "action": action, "subject": subject, "allowed": reason.is_none(), "reason": reason});
        self.append(&format!("{entry}\n")).and(decision)
    }
}
