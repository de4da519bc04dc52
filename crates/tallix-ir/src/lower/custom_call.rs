//! The custom calls that JAX emits for linear algebra, top-k and special functions.

use std::sync::Arc;

use tallix_tensor::{Cells, Literal};

use super::ops::Call;
use crate::expand::{self, Solve, Vectors};
use crate::{Binary, Fault, Op, Site, Unary, Value};

pub(super) const TARGET: &str = "call_target_name callee custom_call_target";

impl Call<'_, '_> {
    pub fn custom_call(&mut self) -> Result<Vec<Value>, Fault> {
        let attributes = self.attributes;
        let target = attributes.text(TARGET)?;
        // LAPACK's options are letters, and its routines start with a letter for their precision.
        let is = |option, letter: u8| attributes.integer(option, None).map(|code| code == letter.into());
        let routine = target
            .strip_prefix("lapack_")
            .and_then(|name| name.strip_suffix("_ffi")?.strip_prefix(['s', 'd']));
        match routine.unwrap_or(target) {
            "Sharding" | "annotate_device_placement" => Ok(self.operands.clone()),
            "potrf" => {
                let [matrix] = self.exactly()?;
                let factor = expand::cholesky(self.builder, matrix, is("uplo", b'L')?)?;
                Ok(vec![factor, self.success()?])
            }
            "trsm" => {
                let solve = Solve {
                    left_side: is("side", b'L')?,
                    lower: is("uplo", b'L')?,
                    transposed: !is("trans_x", b'N')?,
                    unit_diagonal: is("diag", b'U')?,
                };
                let [matrix, right_side, ref scale @ ..] = self.operands.clone()[..] else {
                    return Err("it needs two matrices".into());
                };
                self.scaled_solve(matrix, right_side, scale.first().copied(), solve)
            }
            "blas_strsm" | "blas_dtrsm" => {
                // Four options, three sizes, the scale and two matrices.
                let operands: [Value; 10] = self.exactly()?;
                let [left_side, lower, transposed, unit_diagonal, ..] = operands;
                let [.., scale, matrix, right_side] = operands;
                let solve = Solve {
                    left_side: self.constant(left_side)? != 0.0,
                    lower: self.constant(lower)? != 0.0,
                    transposed: self.constant(transposed)? != 0.0,
                    unit_diagonal: self.constant(unit_diagonal)? != 0.0,
                };
                self.scaled_solve(matrix, right_side, Some(scale), solve)
            }
            "getrf" => {
                let [matrix] = self.exactly()?;
                let [factors, pivots, _] = expand::lu(self.builder, matrix)?;
                // LAPACK counts rows from 1.
                self.builder.site = Arc::new(Site {
                    gives_pivots: true,
                    ..Site::clone(&self.builder.site)
                });
                let pivots = self.builder.binary_constant(Binary::Add, pivots, 1.0)?;
                Ok(vec![factors, pivots, self.success()?])
            }
            "geqrf" | "Qr" => {
                let [matrix] = self.exactly()?;
                expand::qr(self.builder, matrix).map(Vec::from)
            }
            "orgqr" | "ProductOfElementaryHouseholderReflectors" => {
                let [factors, taus] = self.exactly()?;
                Ok(vec![expand::householder_product(self.builder, factors, taus)?])
            }
            "ormqr" => {
                let operands = self.exactly()?;
                let is_left = attributes.flag("left", true)?;
                let is_transposed = attributes.flag("transpose", false)?;
                Ok(vec![expand::times_q(self.builder, operands, is_left, is_transposed)?])
            }
            "syevd" => {
                let [matrix] = self.exactly()?;
                let [vectors, values] = expand::eigh(self.builder, matrix, is("uplo", b'L')?)?;
                Ok(vec![vectors, values, self.success()?])
            }
            "gesdd" | "gesvd" => {
                let wanted = match (is("mode", b'N')?, is("mode", b'A')?) {
                    (true, _) => Vectors::None,
                    (_, true) => Vectors::Full,
                    _ => Vectors::Thin,
                };
                self.singular_values(wanted)
            }
            "LuDecomposition" => self
                .exactly()
                .and_then(|[matrix]| expand::lu(self.builder, matrix))
                .map(Vec::from),
            "ApproxTopK" => {
                // The exact answer is as good as any approximation.
                let axis = attributes.size("reduction_dim", None)?;
                let kept = *self
                    .results
                    .first()
                    .and_then(|result| result.shape.get(axis))
                    .ok_or("its axis is out of range")?;
                let inputs = &self.operands[..self.operands.len() / 2];
                let sorted =
                    self.builder
                        .emit(Op::Sort { axis, keys: None }, inputs, std::mem::take(&mut self.regions))?;
                sorted
                    .into_iter()
                    .map(|sorted| self.builder.slice(sorted, axis, 0, kept))
                    .collect()
            }
            "mhlo.topk" | "TopK" => {
                let [x] = self.exactly()?;
                let kept = self.results.first().and_then(|result| result.shape.last());
                let kept = kept.ok_or("it needs a result")?;
                expand::top_k(self.builder, x, *kept, attributes.flag("largest", true)?)
            }
            _ => match special_function(target) {
                Some(op) => self.builder.emit(Op::Unary(op), &self.operands, Vec::new()),
                None => Err(self.refusal()),
            },
        }
    }

    pub fn refusal(&self) -> Fault {
        match self.attributes.text(TARGET) {
            Ok(target) => format!(
                "the target `{target}` is not supported: {}",
                reason_for_refusing(target)
            )
            .into(),
            Err(fault) => fault,
        }
    }

    /// LAPACK gives its scratch copy of the matrix first, and has a place for vectors even if it leaves them out.
    fn singular_values(&mut self, wanted: Vectors) -> Result<Vec<Value>, Fault> {
        let [matrix] = self.exactly()?;
        let mut results = vec![matrix];
        results.extend(expand::svd(self.builder, matrix, wanted)?);
        for unfilled in self.results.iter().skip(results.len()) {
            results.push(
                self.builder
                    .constant(Literal::splat(unfilled.element, &unfilled.shape, 0.0))?,
            );
        }
        Ok(results)
    }

    /// LAPACK's `info` result, which is 0 for success.
    fn success(&mut self) -> Result<Value, Fault> {
        let info = self.results.last().ok_or("it needs a result")?;
        self.builder.constant(Literal::splat(info.element, &info.shape, 0.0))
    }

    fn constant(&self, value: Value) -> Result<f64, Fault> {
        match self.builder.definition(value).map(|definition| &definition.op) {
            Some(Op::Constant(literal)) => literal.uniform(),
            _ => None,
        }
        .ok_or_else(|| "its options are not constants".into())
    }

    fn scaled_solve(
        &mut self,
        matrix: Value,
        mut right_side: Value,
        scale: Option<Value>,
        solve: Solve,
    ) -> Result<Vec<Value>, Fault> {
        if let Some(scale) = scale {
            right_side = self.builder.binary_stretched(Binary::Multiply, right_side, scale)?;
        }
        Ok(vec![expand::triangular_solve(self.builder, matrix, right_side, solve)?])
    }
}

/// The op behind a target such as `mhlo.erf`, or JAX's `cpu_lgamma_ffi` and its twins for CUDA and ROCm.
fn special_function(target: &str) -> Option<Unary> {
    let platforms = ["cpu_", "cu_", "hip_"];
    let foreign = || {
        platforms
            .iter()
            .find_map(|platform| target.strip_prefix(platform)?.strip_suffix("_ffi"))
    };
    Unary::from_name(target.strip_prefix("mhlo.").or_else(foreign)?)
}

fn reason_for_refusing(target: &str) -> &'static str {
    let mentions = |words: &[&str]| words.iter().any(|word| target.contains(word));
    if mentions(&["callback"]) {
        "a host callback would open secrets, so remove jax.debug.print and the like"
    } else if mentions(&["geev", "gees"]) {
        "the eigenvalues of a matrix that is not symmetric take a number of steps that depends on the data; for a \
         symmetric one, use eigh"
    } else if mentions(&["lapack_"]) {
        "of LAPACK, tallix has Cholesky, LU, triangular solves, QR without pivoting, eigh and SVD, on real matrices"
    } else {
        "it is code outside the program, which cannot run on shares"
    }
}
