//! The recipient's side of a result. `exchange::output` has the parties' side, and says why it shows only the result.

use tallix_tensor::Ring;
use tallix_tensor::packing::{add_packed, packed_size};

/// Adds one evaluator's message to `sums`, whose low `width` bits are the result once all have been added. False if the
/// message has the wrong size.
#[must_use]
pub fn add_message<R: Ring>(sums: &mut [R], width: usize, message: &[u8]) -> bool {
    let fits = message.len() == packed_size(sums.len(), width);
    if fits {
        add_packed(sums, width, message);
    }
    fits
}
