//! What clients and parties must agree on: the gRPC messages, who is in a cluster, and how they connect.

mod cluster;
mod transport;

pub use cluster::{Cluster, Credentials, Member};
pub use transport::{MAX_MESSAGE_BYTES, describe, dial, server};

/// The most elements in one `Input` or `Output` message.
pub const PIECE_ELEMENTS: usize = 1 << 15;
/// The longest program text.
pub const MAX_PROGRAM_BYTES: usize = 256 << 20;

/// Generated from `proto/tallix/v1/tallix.proto`.
pub mod proto {
    tonic::include_proto!("tallix.v1");

    /// Messages that carry shares print only their names.
    macro_rules! opaque_debug {
        ($($message:ident),*) => {$(
            impl std::fmt::Debug for $message {
                fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                    f.write_str(stringify!($message))
                }
            }
        )*};
    }

    opaque_debug!(Input, Output, Frame);
}

#[cfg(test)]
mod tests {
    use super::proto::*;

    #[test]
    fn shares_stay_out_of_debug_output() {
        let input = Input { seeds: vec![vec![77; 32].into()], elements: vec![77; 8].into() };
        let request = RunRequest { kind: Some(run_request::Kind::Input(input)) };
        assert_eq!(format!("{request:?}"), "RunRequest { kind: Some(Input(Input)) }");
    }
}
