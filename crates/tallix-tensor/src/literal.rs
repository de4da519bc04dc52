//! Tensors in the clear.

use std::fmt;

use crate::{CellType, ElementType, Movement, Tensor, TensorType, simd};

/// A typed tensor in the clear. `Debug` shows only its type, since it may be a client's secret input.
#[derive(Clone)]
pub struct Literal {
    pub element: ElementType,
    cells: Tensor<u64>,
}

impl Literal {
    pub fn splat(element: ElementType, shape: &[usize], value: f64) -> Self {
        Self {
            element,
            cells: Tensor::splat(shape, element.cell(value)),
        }
    }

    /// `values` are in row-major order. It panics unless they fill the shape.
    pub fn from_floats(element: ElementType, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        let cells = values.into_iter().map(|value| element.cell(value));
        Self::new(element, shape, cells.collect())
    }

    /// Wraps `values` to an integer or boolean type. It panics unless they fill the shape.
    pub fn from_integers(element: ElementType, shape: &[usize], values: impl IntoIterator<Item = i128>) -> Self {
        let cells = values.into_iter().map(|value| element.wrap(value as u64));
        Self::new(element, shape, cells.collect())
    }

    /// Reads little-endian elements of whole bytes, or nothing if they do not fill the shape. As in NumPy, any byte but
    /// 0 is true.
    pub fn from_bytes(element: ElementType, shape: &[usize], bytes: &[u8]) -> Option<Self> {
        let size = element.bits().div_ceil(8) as usize;
        if crate::shape::count(shape).checked_mul(size) != Some(bytes.len()) {
            return None;
        }
        let cells = match size {
            _ if element == ElementType::Bool => simd::map(bytes, |byte| (byte != 0).into()),
            1 => simd::map(bytes, |byte| element.wrap(byte.into())),
            2 => simd::map(bytes.as_chunks().0, |bytes| {
                element.wrap(u16::from_le_bytes(bytes).into())
            }),
            4 => simd::map(bytes.as_chunks().0, |bytes| {
                element.wrap(u32::from_le_bytes(bytes).into())
            }),
            _ => simd::map(bytes.as_chunks().0, u64::from_le_bytes),
        };
        Some(Self::new(element, shape, cells))
    }

    /// The inverse of [`Self::from_bytes`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let size = self.element.bits().div_ceil(8) as usize;
        self.cells
            .elements()
            .iter()
            .flat_map(|cell| cell.to_le_bytes().into_iter().take(size))
            .collect()
    }

    pub fn shape(&self) -> &[usize] {
        self.cells.shape()
    }

    pub fn tensor_type(&self) -> TensorType {
        TensorType::new(self.element, self.shape())
    }

    pub fn floats(&self) -> Vec<f64> {
        self.cells
            .elements()
            .iter()
            .map(|&cell| self.element.float(cell))
            .collect()
    }

    /// The values of an integer or boolean tensor.
    pub fn integers(&self) -> Vec<i128> {
        self.cells
            .elements()
            .iter()
            .map(|&cell| self.element.integer(cell))
            .collect()
    }

    pub fn convert(&self, to: ElementType) -> Self {
        Self {
            element: to,
            cells: self.cells.map(|cell| self.element.convert(cell, to)),
        }
    }
}

/// A literal as a tensor of cells.
pub trait Cells: Sized {
    /// It panics unless the cells fill the shape.
    fn new(element: ElementType, shape: &[usize], cells: Vec<u64>) -> Self;

    /// The cell that every element holds, if there is one.
    fn uniform_cell(&self) -> Option<u64>;

    /// The value that every element has, if there is one.
    fn uniform(&self) -> Option<f64>;

    fn rearrange(movement: &Movement, inputs: Vec<Self>) -> Self;

    fn from_cells(element: ElementType, cells: Tensor<u64>) -> Self;

    /// The elements, as [`CellType`] lays them out.
    fn cells(&self) -> &Tensor<u64>;

    fn into_cells(self) -> Tensor<u64>;
}

impl Cells for Literal {
    fn new(element: ElementType, shape: &[usize], cells: Vec<u64>) -> Self {
        Self {
            element,
            cells: Tensor::new(shape, cells),
        }
    }

    fn uniform_cell(&self) -> Option<u64> {
        let distinct = self.cells.distinct();
        let cells = distinct.elements();
        cells
            .first()
            .copied()
            .filter(|first| cells.iter().all(|cell| cell == first))
    }

    fn uniform(&self) -> Option<f64> {
        self.uniform_cell().map(|cell| self.element.float(cell))
    }

    fn rearrange(movement: &Movement, inputs: Vec<Self>) -> Self {
        let element = inputs[0].element;
        let cells = inputs.into_iter().map(|input| input.cells).collect();
        Self::from_cells(element, movement.apply(cells))
    }

    fn from_cells(element: ElementType, cells: Tensor<u64>) -> Self {
        Self { element, cells }
    }

    fn cells(&self) -> &Tensor<u64> {
        &self.cells
    }

    fn into_cells(self) -> Tensor<u64> {
        self.cells
    }
}

impl PartialEq for Literal {
    /// The same type and the same bits.
    fn eq(&self, other: &Self) -> bool {
        let same_cells = || match self.uniform_cell() {
            Some(cell) => other.uniform_cell() == Some(cell),
            None => self.cells.elements() == other.cells.elements(),
        };
        self.element == other.element && self.shape() == other.shape() && same_cells()
    }
}

impl Eq for Literal {}

impl std::hash::Hash for Literal {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        /// Enough to tell most constants apart, without a pass over a large one.
        const HASHED_CELLS: usize = 16;
        self.element.hash(state);
        self.shape().hash(state);
        self.cells.read(0..self.cells.count().min(HASHED_CELLS)).hash(state);
    }
}

impl fmt::Debug for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.tensor_type())
    }
}
