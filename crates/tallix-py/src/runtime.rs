//! The runtime that a thread keeps between its calls, since a client's idle connections live in it.

use std::cell::Cell;
use std::io;

use tokio::runtime::{Builder, Runtime};

const STACK_BYTES: usize = 64 << 20;

thread_local! {
    static KEPT: Cell<Option<ThreadRuntime>> = const { Cell::new(None) };
}

/// Dropping it closes its connections, and waits for nothing.
pub struct ThreadRuntime {
    /// None only while it is dropped.
    runtime: Option<Runtime>,
    process: u32,
}

impl ThreadRuntime {
    /// The one that this thread has kept, or a new one.
    pub fn take() -> io::Result<Self> {
        if let Some(kept) = KEPT.take().filter(|kept| !kept.is_inherited()) {
            return Ok(kept);
        }
        let runtime = Builder::new_current_thread()
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        Ok(Self {
            runtime: Some(runtime),
            process: std::process::id(),
        })
    }

    pub fn keep(self) {
        KEPT.set(Some(self));
    }

    pub fn block_on<T>(&self, task: impl Future<Output = T>) -> T {
        self.runtime.as_ref().expect("it is not dropped yet").block_on(task)
    }

    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl Drop for ThreadRuntime {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        if self.is_inherited() {
            // After a fork it shares its parent's poller, from which a shutdown would remove the parent's sockets.
            std::mem::forget(runtime);
        } else {
            runtime.shutdown_background();
        }
    }
}
