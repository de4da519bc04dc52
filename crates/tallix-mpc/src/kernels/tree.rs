//! The shapes of the trees that `carry` computes. They follow from the number of leaves alone, so they are public, and
//! nothing here touches a share.
//!
//! A *run* is a stretch of neighbouring digits of a comparison. It has two halves: whether one side is less on those
//! digits, and whether the sides are equal on them. A level of a tree merges runs in groups of up to four.

use super::monomials::{FAN_IN, Monomial};

/// Which half of its results a tree is asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Question {
    Less,
    /// No run has a "less" half.
    Equal,
}

/// Runs of the level before, which become one run.
pub(super) struct Group {
    /// The highest first.
    pub members: Vec<usize>,
    /// A run that starts at the lowest digit never comes before another, so its "equal" half is read only as a result.
    pub keeps_equal: bool,
}

impl Group {
    fn new(members: Vec<usize>, starts_at_lowest: bool, question: Question) -> Self {
        Self {
            members,
            keeps_equal: !starts_at_lowest || question == Question::Equal,
        }
    }
}

/// The levels that merge all `runs` runs, which are listed from the lowest, into one. There are as few levels as
/// possible, and the groups are as small as that allows, since large ones cost more.
pub(super) fn reduction(mut runs: usize, question: Question) -> Vec<Vec<Group>> {
    let mut levels = Vec::new();
    while runs > 1 {
        let levels_left = (runs - 1).ilog(FAN_IN) + 1;
        let size = (2..FAN_IN).find(|size| size.pow(levels_left) >= runs).unwrap_or(FAN_IN);
        let group = |lowest: usize| {
            let members = (lowest..runs.min(lowest + size)).rev().collect();
            Group::new(members, lowest == 0, question)
        };
        levels.push((0..runs).step_by(size).map(group).collect());
        runs = runs.div_ceil(size);
    }
    levels
}

/// The levels that merge each run with all those before it in the list: Sklansky's tree, of radix four.
pub(super) fn prefixes(runs: usize, question: Question) -> Vec<Vec<Group>> {
    let mut levels = Vec::new();
    // Before a level, each run reaches back to the start of its block. After it, blocks are four times as long.
    let mut block = 1;
    while block < runs {
        let group = |run: usize| {
            let start = run - run % (block * FAN_IN);
            let earlier_blocks = (run - start) / block;
            let their_ends = (1..=earlier_blocks).rev().map(|blocks| start + blocks * block - 1);
            let members = std::iter::once(run).chain(their_ends).collect();
            Group::new(members, start == 0, question)
        };
        levels.push((0..runs).map(group).collect());
        block *= FAN_IN;
    }
    levels
}

/// One half of the run at this position.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Half {
    Less(usize),
    Equal(usize),
}

/// The ANDs that one level needs.
#[derive(Default)]
pub(super) struct Products {
    /// Each is listed once.
    pub factors: Vec<Half>,
    /// For each group in turn: e₁l₂, e₁e₂l₃ and so on if the question is "less", and then e₁e₂… if it keeps that half.
    pub monomials: Vec<Monomial>,
}

impl Products {
    pub fn of(level: &[Group], question: Question) -> Self {
        let mut products = Self::default();
        for Group { members, keeps_equal } in level.iter().filter(|group| group.members.len() > 1) {
            let all_equal = |count: usize| members[..count].iter().map(|&run| Half::Equal(run));
            if question == Question::Less {
                for (higher, &run) in members.iter().enumerate().skip(1) {
                    products.add(all_equal(higher).chain([Half::Less(run)]));
                }
            }
            if *keeps_equal {
                products.add(all_equal(members.len()));
            }
        }
        products
    }

    fn add(&mut self, halves: impl Iterator<Item = Half>) {
        let positions = halves.map(|half| self.position(half)).collect();
        self.monomials.push(Monomial::new(positions));
    }

    fn position(&mut self, half: Half) -> usize {
        self.factors.iter().position(|&known| known == half).unwrap_or_else(|| {
            self.factors.push(half);
            self.factors.len() - 1
        })
    }
}
