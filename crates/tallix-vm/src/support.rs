//! Small things that every layer uses.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Boxing keeps each op's future as small as that op needs, and keeps the types shallow.
pub(crate) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// A list whose length the caller knows, such as the operands of a verified op.
pub(crate) fn unpack<T, const N: usize>(list: Vec<T>) -> [T; N] {
    list.try_into()
        .unwrap_or_else(|_| unreachable!("the list has {N} entries"))
}

/// The entry of a list of one.
pub(crate) fn only<T>(list: Vec<T>) -> T {
    let [entry] = unpack(list);
    entry
}

/// A panic on another thread ends the job anyway.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn power_of_two(exponent: i32) -> f64 {
    libm::scalbn(1.0, exponent)
}

/// The least e for which |x| < 2^e.
pub(crate) fn exponent_of(x: f64) -> i32 {
    libm::frexp(x).1
}
