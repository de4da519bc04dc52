//! Sends each op to the code that runs it, and runs control flow.

use tallix_eval::indexing;
use tallix_ir::{Binary, Direction, Instruction, Op};
use tallix_mpc::{join_all, next_round};
use tallix_tensor::{ElementType, Literal, Movement, Ring};

use crate::lanes::unpack;
use crate::schedule::{Plan, Task};
use crate::{Machine, Value};

/// A loop that sends nothing still ends a round this often, so that its job can be cancelled.
const TRIPS_BETWEEN_ROUNDS: usize = 4096;

/// A region with the values that it captures.
pub(crate) struct Closure<'a, R> {
    pub plan: &'a Plan<'a>,
    captured: Vec<Value<R>>,
}

impl<R: Ring> Machine<'_, R> {
    fn call<'a>(&'a self, closure: &Closure<'a, R>, mut arguments: Vec<Value<R>>) -> Task<'a, R> {
        arguments.extend(closure.captured.iter().cloned());
        self.run_plan(closure.plan, arguments, false)
    }

    /// Applies a region over scalars to every element of tensors of one shape.
    pub(crate) async fn map(&self, closure: &Closure<'_, R>, arguments: Vec<Value<R>>) -> Vec<Value<R>> {
        let (shape, count) = (arguments[0].shape().to_vec(), arguments[0].count());
        if closure.plan.is_elementwise || count == 0 {
            let stand_in = |x: &Value<R>| Value::Public(Literal::splat(x.element(), &[], 0.0));
            let arguments = if count == 0 {
                arguments.iter().map(stand_in).collect()
            } else {
                arguments
            };
            return self
                .call(closure, arguments)
                .await
                .iter()
                .map(|result| result.stretch(&shape))
                .collect();
        }
        let flat: Vec<_> = arguments.iter().map(|x| x.reshape(&[count])).collect();
        let call = |i: usize| {
            self.call(
                closure,
                flat.iter().map(|x| x.slice(0, i, i + 1, 1).reshape(&[])).collect(),
            )
        };
        let at_once = closure.plan.calls_at_once();
        let joined = Movement::Concatenate(0);
        let mut columns = vec![Vec::new(); closure.plan.results.len()];
        for start in (0..count).step_by(at_once) {
            let rows = join_all((start..count.min(start + at_once)).map(call)).await;
            for (i, column) in columns.iter_mut().enumerate() {
                column.push(self.rearrange(&joined, rows.iter().map(|row| row[i].reshape(&[1])).collect()));
            }
        }
        columns
            .into_iter()
            .map(|parts| self.rearrange(&joined, parts).reshape(&shape))
            .collect()
    }

    pub(crate) async fn dispatch(
        &self,
        instruction: &Instruction,
        plans: &[Plan<'_>],
        mut operands: Vec<Value<R>>,
    ) -> Vec<Value<R>> {
        let (op, mut captured) = (&instruction.op, operands.split_off(instruction.operands.len()));
        // The evaluator cannot be stopped, so it gets no loop.
        if !matches!(op, Op::While | Op::Case | Op::Move(_))
            && !plans.iter().any(|plan| plan.has_loop)
            && let (Some(literals), Some(captured)) = (Value::all_public(&operands), Value::all_public(&captured))
        {
            // An update writes in place once nothing else holds its operand.
            drop(operands);
            let mut evaluator = self.evaluator.borrow_mut();
            plans
                .iter()
                .flat_map(|plan| &plan.captures)
                .zip(captured)
                .for_each(|(&value, literal)| evaluator.bind(value, literal));
            return evaluator
                .instruction(instruction, literals)
                .into_iter()
                .map(Value::Public)
                .collect();
        }
        let regions: Vec<_> = plans
            .iter()
            .map(|plan| Closure {
                plan,
                captured: captured.drain(..plan.captures.len()).collect(),
            })
            .collect();
        let kind = self.guard_operands(op, &mut operands);
        let result = match op {
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare { .. }
            | Op::Select
            | Op::Convert(_)
            | Op::WholeFactor(_)
            | Op::SumOfProducts
            | Op::ReducePrecision { .. } => self.elementwise(op, operands).await,
            Op::Bitcast(to) => Box::pin(self.bitcast(operands.swap_remove(0), *to)).await,
            Op::Move(movement) => self.rearrange(movement, operands),
            Op::DynamicSlice(sizes) => match Value::all_public(&operands[1..]) {
                Some(starts) => operands[0].moved(&indexing::dynamic_slice(operands[0].shape(), sizes, &starts)),
                None => Box::pin(self.oblivious_slice(operands, sizes)).await,
            },
            Op::DynamicUpdateSlice => match Value::all_public(&operands[2..]) {
                Some(starts) => {
                    operands.truncate(2);
                    self.rearrange(
                        &indexing::dynamic_update(operands[0].shape(), operands[1].shape(), &starts),
                        operands,
                    )
                }
                None => Box::pin(self.oblivious_update(operands)).await,
            },
            Op::Dot(axes) => Box::pin(self.dot(unpack(operands), axes)).await,
            Op::Gather { indexing, sizes } => Box::pin(self.gather(&operands[0], &operands[1], indexing, sizes)).await,
            Op::SelectAndScatter(window) => Box::pin(self.select_and_scatter(&regions, operands, window)).await,
            Op::Scatter(indexing) => return Box::pin(self.scatter(&regions[0], operands, indexing)).await,
            Op::Map => return self.map(&regions[0], operands).await,
            Op::Reduce { axes, neutral_start } => {
                return Box::pin(self.reduce(&regions[0], operands, axes, *neutral_start)).await;
            }
            Op::ReduceWindow(window) => return Box::pin(self.reduce_window(&regions[0], operands, window)).await,
            Op::Scan { axis } => return Box::pin(self.scan(&regions[0], operands, *axis)).await,
            Op::Sort { axis, keys } => return Box::pin(self.sort(&regions[0], operands, *axis, keys.as_deref())).await,
            Op::While => return self.repeat(&regions, operands).await,
            Op::Case => return Box::pin(self.branch(&regions, &operands[0])).await,
            Op::Constant(_) | Op::Iota { .. } | Op::MultiplyAdd | Op::Random { .. } | Op::RandomBits { .. } => {
                unreachable!("the compiler keeps {op:?} public")
            }
        };
        vec![self.guard(op, kind, result).await]
    }

    async fn repeat(&self, regions: &[Closure<'_, R>], mut carried: Vec<Value<R>>) -> Vec<Value<R>> {
        loop {
            let condition = self.call(&regions[0], carried.clone()).await;
            if condition[0]
                .public()
                .expect("the rules keep a loop's condition public")
                .integers()[0]
                == 0
            {
                break;
            }
            carried = self
                .call(&regions[1], carried)
                .await
                .into_iter()
                .map(Value::compacted)
                .collect();
            self.trips.update(|trips| trips + 1);
            if self.trips.get().is_multiple_of(TRIPS_BETWEEN_ROUNDS) {
                next_round().await;
            }
        }
        carried
    }

    /// With a secret index, every branch runs.
    async fn branch(&self, branches: &[Closure<'_, R>], index: &Value<R>) -> Vec<Value<R>> {
        if let Some(index) = index.public() {
            return self
                .call(&branches[tallix_eval::branch(index, branches.len())], Vec::new())
                .await;
        }
        let mut outcomes = join_all(branches.iter().map(|branch| self.call(branch, Vec::new()))).await;
        let (index, mut results) = (
            self.convert(index, ElementType::I64).await,
            outcomes.pop().unwrap_or_default(),
        );
        for (outcome, position) in outcomes.into_iter().zip(0..) {
            let is_taken = self
                .compare(Direction::Equal, &index, &Value::scalar(ElementType::I64, position))
                .await;
            results = self.select_each(&is_taken, &outcome, &results).await;
        }
        results
    }

    pub(crate) async fn binary(&self, op: Binary, x: &Value<R>, y: &Value<R>) -> Value<R> {
        self.elementwise(&Op::Binary(op), vec![x.clone(), y.clone()]).await
    }

    pub(crate) async fn compare(&self, direction: Direction, x: &Value<R>, y: &Value<R>) -> Value<R> {
        self.elementwise(
            &Op::Compare {
                direction,
                total_order: false,
            },
            vec![x.clone(), y.clone()],
        )
        .await
    }

    pub(crate) async fn convert(&self, x: &Value<R>, to: ElementType) -> Value<R> {
        self.elementwise(&Op::Convert(to), vec![x.clone()]).await
    }

    pub(crate) async fn select(&self, condition: &Value<R>, x: &Value<R>, y: &Value<R>) -> Value<R> {
        self.elementwise(&Op::Select, vec![condition.clone(), x.clone(), y.clone()])
            .await
    }

    pub(crate) async fn select_each(&self, condition: &Value<R>, xs: &[Value<R>], ys: &[Value<R>]) -> Vec<Value<R>> {
        join_all(xs.iter().zip(ys).map(|(x, y)| self.select(condition, x, y))).await
    }
}
