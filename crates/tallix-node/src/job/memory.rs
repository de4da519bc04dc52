//! The memory that a party reserves for a job.

use tallix_mpc::Protocol;
use tallix_runtime::Setting;
use tallix_tensor::TensorType;

use super::access::Access;
use super::order::Order;

/// Buffers of the links, and the thread.
const BASE_BYTES: u64 = 16 << 20;
/// A tensor's type, label and header, in a request and in the store.
const TENSOR_BYTES: u64 = 2 << 10;
/// The allocator keeps what a job has freed for about a second, to use it again. A job is allowed half as much again as
/// it holds for that, up to this.
const MOST_FREED_BYTES: u64 = 512 << 20;

pub(super) fn memory_bytes(order: &Order, access: &Access, protocol: Protocol) -> u64 {
    let setting = Setting {
        protocol,
        format: order.format,
        is_guarded: access.is_guarded,
    };
    let secret: Vec<_> = (0..order.arguments.len())
        .map(|position| order.is_secret(position))
        .collect();
    let computing = match &order.compiled {
        Some(compiled) => setting.memory_to_run(&compiled.program, &secret),
        None => setting.memory_to_store(&Vec::from_iter(order.arguments.iter().map(TensorType::count))),
    };
    // A stored value is loaded whole, and its booleans are then copied at an eighth of their size.
    let loading = access.stored_bytes() + access.stored_bytes() / 8;
    let held = computing.max(loading);
    let freed = (held / 2).min(MOST_FREED_BYTES);
    let tensors = (order.job.arguments.len() + order.results.len()) as u64 * TENSOR_BYTES;
    held.saturating_add(freed + tensors + BASE_BYTES)
}
