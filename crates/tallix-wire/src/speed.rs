//! The speed of the links between parties, by which a job trades bytes for rounds.

use serde::{Deserialize, Serialize};
use tallix_mpc::RoundPrice;

/// Of each link between two parties.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinkSpeed {
    pub round_trip_ms: f64,
    /// In a second, in each direction.
    pub megabits: f64,
}

impl Default for LinkSpeed {
    fn default() -> Self {
        Self {
            round_trip_ms: 1.0,
            megabits: 1000.0,
        }
    }
}

pub fn is_possible(link: LinkSpeed) -> bool {
    link.round_trip_ms >= 0.0 && link.megabits > 0.0
}

/// A round is half a round trip, since both sides send at once.
pub fn round_price(link: LinkSpeed) -> RoundPrice {
    let bytes_per_ms = link.megabits * 1e3 / 8.0;
    RoundPrice::new((link.round_trip_ms / 2.0 * bytes_per_ms) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_link_has_the_default_price_and_no_link_passes_the_limit() {
        assert_eq!(round_price(LinkSpeed::default()), RoundPrice::default());
        let slowest = LinkSpeed {
            round_trip_ms: f64::INFINITY,
            ..LinkSpeed::default()
        };
        assert_eq!(round_price(slowest), RoundPrice::MOST);
    }
}
