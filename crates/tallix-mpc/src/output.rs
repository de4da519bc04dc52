//! The recipient's side of a result. `exchange::output` has the parties' side, and says why it shows only the result.

use tallix_tensor::Ring;
use tallix_tensor::packing::{add_packed, packed_size};

/// The schema promises clients whole bytes.
pub(crate) fn sent_width(width: usize) -> usize {
    width.next_multiple_of(8)
}

/// Adds one evaluator's message to `sums`, whose low `width` bits are the result once all have been added. False if the
/// message has the wrong size.
#[must_use]
pub fn add_message<R: Ring>(sums: &mut [R], width: usize, message: &[u8]) -> bool {
    let width = sent_width(width);
    let fits = message.len() == packed_size(sums.len(), width);
    if fits {
        add_packed(sums, width, message);
    }
    fits
}
