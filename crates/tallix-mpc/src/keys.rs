//! Keys that two parties agree on afresh for each job.

use std::fmt;

use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek::scalar::Scalar;
use curve25519_dalek::traits::IsIdentity;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;
use thiserror::Error;
use zeroize::{ZeroizeOnDrop, Zeroizing};

/// A pair's key, or the seed of an input's mask.
#[derive(Clone, ZeroizeOnDrop)]
pub struct Key([u8; 32]);

impl Key {
    pub fn draw(rng: &mut ChaCha20Rng) -> Self {
        Self(rng.random())
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Key")
    }
}

#[derive(Debug, Error)]
pub enum KeyError {
    #[error("the operating system gave no randomness: {0}")]
    Entropy(getrandom::Error),
    #[error("the peer's Diffie-Hellman point is invalid")]
    InvalidPoint,
}

/// A generator seeded by the operating system.
pub fn fresh_rng() -> Result<ChaCha20Rng, KeyError> {
    let mut seed = Zeroizing::new([0; 32]);
    getrandom::fill(&mut *seed).map_err(KeyError::Entropy)?;
    Ok(ChaCha20Rng::from_seed(*seed))
}

/// One party's side of an ephemeral Diffie-Hellman exchange on Ristretto255.
#[derive(ZeroizeOnDrop)]
pub struct KeyExchange {
    scalar: Scalar,
    point: [u8; 32],
}

impl KeyExchange {
    pub fn new(rng: &mut ChaCha20Rng) -> Self {
        let scalar = Scalar::from_bytes_mod_order_wide(&Zeroizing::new(rng.random()));
        Self {
            scalar,
            point: RistrettoPoint::mul_base(&scalar).compress().to_bytes(),
        }
    }

    /// What to send to the other parties.
    pub fn point(&self) -> [u8; 32] {
        self.point
    }

    /// The key shared with the party that sent `point`, bound to both points and to the job.
    pub fn agree(&self, point: &[u8], job_digest: &[u8; 32]) -> Result<Key, KeyError> {
        let theirs = CompressedRistretto::from_slice(point)
            .ok()
            .and_then(|point| point.decompress());
        let theirs = theirs
            .filter(|point| !point.is_identity())
            .ok_or(KeyError::InvalidPoint)?;
        let shared = Zeroizing::new((self.scalar * theirs).compress().to_bytes());
        // Both sides must hash the points in one order.
        let first = point.min(&self.point);
        let second = point.max(&self.point);
        let material = Zeroizing::new([&shared[..], first, second, job_digest].concat());
        Ok(Key(blake3::derive_key("tallix 2026 pair key", &material)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_agrees_on_a_key_that_is_theirs_and_the_jobs_alone() {
        let [a, b, c] = [(); 3].map(|()| KeyExchange::new(&mut fresh_rng().unwrap()));
        let key = |me: &KeyExchange, other: &KeyExchange, job| *me.agree(&other.point(), &[job; 32]).unwrap().bytes();
        assert_eq!(key(&a, &b, 0), key(&b, &a, 0));
        assert_ne!(key(&a, &b, 0), key(&a, &c, 0));
        assert_ne!(key(&a, &b, 0), key(&a, &b, 1));
    }

    #[test]
    fn degenerate_points_are_refused() {
        let exchange = KeyExchange::new(&mut fresh_rng().unwrap());
        for point in [&[0; 32][..], &[0xFF; 32], &[1; 5]] {
            assert!(matches!(exchange.agree(point, &[0; 32]), Err(KeyError::InvalidPoint)));
        }
    }
}
