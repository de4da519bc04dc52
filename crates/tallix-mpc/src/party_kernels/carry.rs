//! Trees that combine "less" and "equal" across the digits of a comparison.
//!
//! **Algebra.** For neighbouring runs of digits, the first being the highest, less = l₁ ⊕ e₁l₂ ⊕ e₁e₂l₃ ⊕ e₁e₂e₃l₄ and
//! equal = e₁e₂e₃e₄. One round opens the factors, and `monomials` multiplies them.

use tallix_tensor::Xor;

use super::monomials::FAN_IN;
use crate::share::Additive;
use crate::{Party, join_all};

/// What is known of a run of digits. A half that nothing will read is left out.
#[derive(Clone)]
pub(crate) struct Run {
    pub less: Option<Additive<Xor>>,
    pub equal: Option<Additive<Xor>>,
}

/// Runs to combine, the highest first.
pub(crate) struct Group {
    members: Vec<usize>,
    needs_equal: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Factor {
    Less(usize),
    Equal(usize),
}

/// The groups of each round that reduces `runs` runs, lowest first, to one in the fewest rounds.
pub(crate) fn reduction_rounds(mut runs: usize, with_less: bool) -> Vec<Vec<Group>> {
    let mut rounds = Vec::new();
    while runs > 1 {
        let rounds_left = (runs - 1).ilog(FAN_IN) + 1;
        let fan_in = (2..FAN_IN)
            .find(|fan_in| fan_in.pow(rounds_left) >= runs)
            .unwrap_or(FAN_IN);
        let group = |low: usize| Group {
            members: (low..runs.min(low + fan_in)).rev().collect(),
            needs_equal: low > 0 || !with_less,
        };
        rounds.push((0..runs).step_by(fan_in).map(group).collect());
        runs = runs.div_ceil(fan_in);
    }
    rounds
}

/// The groups of each round that combines every run with all those before it: Sklansky's tree, of radix four.
pub(crate) fn prefix_rounds(runs: usize, with_less: bool) -> Vec<Vec<Group>> {
    let sizes = std::iter::successors(Some(1), |size| Some(size * FAN_IN)).take_while(|&size| size < runs);
    let round = |size: usize| {
        let group = |run: usize| {
            let base = run - run % (size * FAN_IN);
            let earlier = (1..=(run - base) / size).rev().map(|block| base + block * size - 1);
            Group {
                members: std::iter::once(run).chain(earlier).collect(),
                needs_equal: base > 0 || !with_less,
            }
        };
        (0..runs).map(group).collect()
    };
    sizes.map(round).collect()
}

/// The factors that a round opens, and the monomials over them, in the order that `combine` consumes them.
pub(crate) fn plan(groups: &[Group], with_less: bool) -> (Vec<Factor>, Vec<Vec<usize>>) {
    let (mut factors, mut monomials) = (Vec::new(), Vec::new());
    let mut index = |factor| {
        factors.iter().position(|&known| known == factor).unwrap_or_else(|| {
            factors.push(factor);
            factors.len() - 1
        })
    };
    for Group { members, needs_equal } in groups.iter().filter(|group| group.members.len() > 1) {
        let equal = |count: usize| members[..count].iter().map(|&run| Factor::Equal(run));
        if with_less {
            monomials.extend(
                (1..members.len()).map(|i| equal(i).chain([Factor::Less(members[i])]).map(&mut index).collect()),
            );
        }
        if *needs_equal {
            monomials.push(equal(members.len()).map(&mut index).collect());
        }
    }
    (factors, monomials)
}

impl Party {
    async fn combine(&self, mut runs: Vec<Run>, groups: &[Group]) -> Vec<Run> {
        let with_less = runs[0].less.is_some();
        let (factors, monomials) = plan(groups, with_less);
        let open = |&factor| {
            let half = match factor {
                Factor::Less(run) => &runs[run].less,
                Factor::Equal(run) => &runs[run].equal,
            };
            self.open(half.clone().expect("earlier rounds keep what later ones read"), 64)
        };
        let opened = join_all(factors.iter().map(open).collect::<Vec<_>>()).await;
        let mut products = self.monomials(&opened, &monomials).into_iter();
        let combine = |Group { members, needs_equal }: &Group| {
            let highest = std::mem::replace(
                &mut runs[members[0]],
                Run {
                    less: None,
                    equal: None,
                },
            );
            if members.len() == 1 {
                return highest;
            }
            let less = highest.less.map(|less| {
                products
                    .by_ref()
                    .take(members.len() - 1)
                    .fold(less, |sum, term| sum + &term)
            });
            Run {
                less,
                equal: if *needs_equal { products.next() } else { None },
            }
        };
        groups.iter().map(combine).collect()
    }

    /// Combines all runs, which are listed from the lowest.
    pub(crate) async fn reduce_runs(&self, mut runs: Vec<Run>) -> Run {
        for groups in reduction_rounds(runs.len(), runs[0].less.is_some()) {
            runs = self.combine(runs, &groups).await;
        }
        runs.swap_remove(0)
    }

    /// Combines each run with all those before it in the list.
    pub(crate) async fn prefix_runs(&self, mut runs: Vec<Run>) -> Vec<Run> {
        for groups in prefix_rounds(runs.len(), runs.first().is_some_and(|run| run.less.is_some())) {
            runs = self.combine(runs, &groups).await;
        }
        runs
    }
}
