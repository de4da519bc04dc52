//! What the ops in `crate::structured` hold while they run. The evaluator's public forms hold no more tensors than these.

use tallix_ir::{DotAxes, Indexing, SortKey, Window};
use tallix_tensor::ElementType;
use tallix_tensor::gemm::working_elements;
use tallix_tensor::shape::{self, other_axes, pick};

use super::working::Work;
use super::{Bytes, CELL};
use crate::structured::{PAIRS_AT_ONCE, adds_numbers};
use crate::weight::Weight;

/// A `Vec` in a list of them, with the allocator's least block.
const LIST: Bytes = 64;

fn product(shape: &[usize], axes: &[usize]) -> usize {
    shape::count(&pick(shape, axes))
}

/// How many pairs of an index and a position are held at once, as `runs` cuts them.
fn pairs_at_once(indices: Bytes, pairs_each: Bytes) -> Bytes {
    (indices * pairs_each).min(pairs_each.max(PAIRS_AT_ONCE as Bytes))
}

impl Work<'_> {
    fn width(&self) -> Bytes {
        self.instruction.results.len() as Bytes
    }

    fn element(&self) -> ElementType {
        self.sizes.program.type_of(self.instruction.operands[0]).element
    }

    fn is_boolean(&self) -> bool {
        self.element() == ElementType::Bool
    }

    /// The layouts and the panels of a matrix product, its terms, and their truncation.
    fn matrix_product(&self, batches: usize, rows: usize, columns: usize, depth: usize) -> Bytes {
        let layouts = (2 * (batches + depth) + rows + columns) as Bytes * 2 * CELL;
        let panels = working_elements(batches, rows, columns, depth) * self.sizes.setting.share() / 2;
        let results = batches as Bytes * rows as Bytes * columns as Bytes;
        layouts + panels + self.copies(2, results) + self.waiting(results, Weight::PRODUCT)
    }

    pub fn dot(&self, axes: &DotAxes) -> Bytes {
        let lines = |side: usize| {
            let taken = [&axes.batch[side][..], &axes.summed[side]].concat();
            product(self.shape(side), &other_axes(self.shape(side).len(), &taken))
        };
        let batches = product(self.shape(0), &axes.batch[0]);
        let depth = product(self.shape(0), &axes.summed[0]);
        // The evaluator turns the right side into lists of floats.
        let public = if self.is_secret {
            0
        } else {
            lines(1) as Bytes * (LIST + depth as Bytes * CELL)
        };
        self.as_shares(0) + self.as_shares(1) + public + self.matrix_product(batches, lines(0), lines(1), depth)
    }

    /// Public indices become a list of where each window starts, with an `i128` for each axis, twice over.
    fn window_starts(&self, indexing: &Indexing, indices: usize) -> Bytes {
        let places = shape::count(&indexing.places(self.shape(indices))) as Bytes;
        places * (LIST + self.shape(0).len() as Bytes * 4 * CELL)
    }

    /// Secret indices are clamped, tested and combined.
    fn secret_indices(&self, indices: usize) -> Bytes {
        self.copies(4, self.count(indices)) + self.waiting(self.count(indices), Weight::FUNCTION)
    }

    pub fn gather(&self, indexing: &Indexing, sizes: &[usize]) -> Bytes {
        let table = self.copies(1, self.count(0));
        if !self.is_secret_at(1) {
            // The positions are collected into a growing list, and then transposed.
            return table + self.window_starts(indexing, 1) + self.result_count() * 3 * CELL;
        }
        let places = shape::count(&indexing.places(self.shape(1)));
        let batches = product(self.shape(0), &indexing.operand_batch_axes).max(1);
        let starts = indexing
            .indexed_axes
            .iter()
            .map(|&axis| (self.shape(0)[axis] + 1).saturating_sub(sizes[axis]));
        let choices = starts.product::<usize>().max(1);
        let pairs = pairs_at_once((places / batches) as Bytes, (batches * choices) as Bytes);
        let rows = (pairs / (batches * choices) as Bytes) as usize;
        // The row that is being dealt is padded to a power of two.
        let one_hot = self.copies(1, pairs) + self.waiting(pairs, Weight::PRODUCT) + self.copies(8, choices as Bytes);
        // Booleans are converted to numbers on the way in, and back on the way out.
        let converted = self.count(0).max(self.result_count());
        let converting = if self.is_boolean() {
            self.waiting(converted, Weight::COMPARISON)
        } else {
            0
        };
        let picking =
            self.matrix_product(batches, rows, shape::count(sizes), choices) + self.copies(2, self.result_count());
        self.secret_indices(1) + self.as_shares(0) + converting + one_hot + picking
    }

    /// `Machine::apply_updates`: a list of pairs, the same pairs in waves, and each wave's old and new values.
    fn applying_updates(&self, region: usize, updates: Bytes) -> Bytes {
        let targets = self.count(0);
        let wave = updates.min(targets);
        let lists = updates * (8 * CELL + 2 * LIST) + targets * CELL;
        let tensors = self.copies(self.width(), targets + updates) + self.copies(3 * self.width(), wave);
        lists + tensors + self.region(region, wave)
    }

    pub fn scatter(&self, indexing: &Indexing) -> Bytes {
        let indices = self.instruction.results.len();
        let updates = self.count(indices + 1);
        let as_shares: Bytes = (0..self.instruction.operands.len())
            .map(|operand| self.as_shares(operand))
            .sum();
        if !self.is_secret_at(indices) {
            return as_shares + self.window_starts(indexing, indices) + self.applying_updates(0, updates);
        }
        let batches = product(self.shape(0), &indexing.operand_batch_axes).max(1);
        let targets = product(self.shape(0), &indexing.indexed_axes).max(1);
        let sizes = indexing.window_sizes(self.shape(0).len(), self.shape(indices + 1));
        let rest = (shape::count(&sizes) / product(&sizes, &indexing.indexed_axes).max(1)).max(1);
        let per_batch = updates / (batches * rest) as Bytes;
        // The updates in order with their positions; the targets' positions, and their old and new values.
        let arranged = self.copies(2 * self.width() + 2, updates) + self.copies(2 * self.width() + 2, self.count(0));

        let combining = if adds_numbers(self.plans[0].region, self.element()) {
            let pairs = pairs_at_once(per_batch, (batches * targets) as Bytes);
            let depth = (pairs / (batches * targets) as Bytes) as usize;
            self.copies(2, pairs)
                + self.waiting(pairs, Weight::COMPARISON)
                + self.matrix_product(batches, targets, rest, depth)
        } else {
            // The first level of the tree is the widest. It combines half of the pairs, and selects twice.
            let pairs = pairs_at_once(per_batch, (batches * targets * rest) as Bytes);
            let half = (pairs / 2).max(self.count(0));
            let selecting = self.copies(3 * self.width(), half) + self.width() * self.waiting(half, Weight::PRODUCT);
            self.waiting(pairs, Weight::COMPARISON)
                .max(selecting + self.region(0, half))
                + pairs
        };
        as_shares + self.secret_indices(indices) + arranged + combining
    }

    /// A reduction of `leaves` elements of each operand.
    pub fn reduce(&self, leaves: Bytes) -> Bytes {
        let in_rows = self.copies(self.width(), leaves);
        // The evaluator widens floats first.
        let widened = if self.is_secret { 0 } else { in_rows };
        let results = self.result_count();
        if self.is_secret_at(0) && adds_numbers(self.plans[0].region, self.element()) {
            return in_rows + self.region(0, results);
        }
        // A level of the tree is copied when the odd one out joins it.
        in_rows + widened + self.copies(self.width(), leaves / 2) + self.region(0, (leaves / 2).max(results))
    }

    fn padded(&self, window: &Window) -> Bytes {
        window
            .padding
            .iter()
            .zip(self.shape(0))
            .map(|(padding, &size)| padding.padded(size) as Bytes)
            .product()
    }

    /// The elements of all windows together.
    fn members(&self, window: &Window, places: Bytes) -> Bytes {
        let sizes: Vec<_> = window.slides.iter().map(|slide| slide.size).collect();
        places * shape::count(&sizes) as Bytes
    }

    pub fn reduce_window(&self, window: &Window) -> Bytes {
        let padded = self.padded(window);
        let members = self.members(window, self.result_count());
        let padding = self.copies(2 * self.width() + 1, padded.max(self.count(0)));
        if self.plans[0].region.as_reorderable().is_none() {
            // Flags for padding, or the evaluator's list of members, and two selections at each node.
            let selecting =
                self.copies(self.width(), members) + self.width() * self.waiting(members / 2, Weight::PRODUCT);
            return padding + members * 3 * CELL + selecting + self.reduce(members);
        }
        // Secrets are reduced along one axis at a time.
        let overlap = window
            .slides
            .iter()
            .map(|slide| slide.size.div_ceil(slide.stride))
            .max()
            .unwrap_or(1);
        padding
            + self.reduce(if self.is_secret {
                padded * overlap as Bytes
            } else {
                members
            })
    }

    pub fn scan(&self) -> Bytes {
        // The levels sum to one copy. The last is then joined twice, and put in order by a list of positions.
        let count = self.count(0);
        self.copies(4 * self.width(), count) + count * CELL + self.region(0, count / 2)
    }

    pub fn select_and_scatter(&self, window: &Window) -> Bytes {
        let members = self.members(window, self.count(1));
        // A position that may be missing takes two cells.
        let positions = (self.count(0) + self.padded(window) + members) * 2 * CELL;
        let choosing =
            self.copies(4, members) + self.waiting(members, Weight::COMPARISON) + self.region(0, members / 2);
        positions + choosing + self.applying_updates(1, members)
    }

    pub fn sort(&self, keys: Option<&[SortKey]>) -> Bytes {
        let count = self.count(0);
        // At most a word for each key, and one for the position.
        let words = keys.map_or(0, <[_]>::len) + 1;
        // Each column is held as it came, shuffled and sorted, and takes three more while it is shuffled or exchanged.
        let columns = self.copies(6 * (self.width() + words as Bytes), count);
        // Permutations, partitions, and up to four pairs for each element in a growing list.
        let lists = count * 24 * CELL;
        let comparing = match keys {
            Some(_) => self
                .waiting(4 * count, Weight::of_keys(1))
                .max(self.waiting(count, Weight::of_keys(words))),
            None => 2 * self.region(0, count / 2) + self.waiting(count, Weight::COMPARISON),
        };
        columns + lists + comparing
    }
}
