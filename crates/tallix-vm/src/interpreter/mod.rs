//! One party's run of a program, from its inputs to what it tells the recipient.

mod dataflow;
mod lead;
mod meter;
mod steps;

use std::future::poll_fn;
use std::ops::Range;

use tallix_engine::{Engine, join_all};
use tallix_ir::{Program, Region};
use tallix_tensor::units::result_width;
use tallix_tensor::{Cells, ElementType, Literal, NumberFormat, Tensor, TensorType};

use self::dataflow::Dataflow;
pub use self::meter::OpCost;
use self::steps::Steps;
use crate::arithmetic::Context;
use crate::bounds::Bounds;
use crate::memory::{self, Setting, Sizes};
use crate::tensors::compact::Operand;
use crate::tensors::elementwise::convert;
use crate::tensors::guard::confine;
use crate::tensors::specials::{cleared, is_cleared, with_marks};
use crate::tensors::value::Value;

const NOT_CLEARED: &str = "a value is cleared before it leaves";

/// They must be the same at every party.
#[derive(Clone, Copy)]
pub struct Options {
    pub format: NumberFormat,
    /// For a job that mixes owners. Its arguments must then have been through [`Interpreter::confine`].
    pub is_guarded: bool,
    /// What the program's `rng` ops draw from. Their results are public.
    pub public_seed: [u8; 32],
}

impl Options {
    /// For a rehearsal: no guard, and a fixed seed.
    pub fn new(format: NumberFormat) -> Self {
        Self {
            format,
            is_guarded: false,
            public_seed: [0; 32],
        }
    }
}

/// Follows a run.
pub trait Observer {
    /// `done` of the `total` steps of the main function have finished.
    fn progress(&self, _done: usize, _total: usize) {}
}

impl Observer for () {}

/// One party's message about a range of a result's elements.
pub enum Released {
    Public(Literal),
    Shares { bytes: Vec<u8>, may_be_infinite: bool },
}

pub struct Interpreter<'o, E: Engine> {
    steps: Steps<E>,
    observer: &'o dyn Observer,
}

impl<'o, E: Engine> Interpreter<'o, E> {
    pub fn new(engine: E, options: Options, observer: &'o dyn Observer) -> Self {
        let cx = Context::new(engine, options.format, options.is_guarded);
        Self {
            steps: Steps::new(cx, options.public_seed),
            observer,
        }
    }

    fn cx(&self) -> &Context<E> {
        &self.steps.cx
    }

    /// A secret argument, from what its client sent to this party.
    pub fn input(&self, declared: &TensorType, received: E::Input) -> Value<E> {
        let shares = Tensor::new(&declared.shape, self.cx().engine.input(received));
        Value::from_shares(declared.element, shares, self.cx().format)
    }

    /// Forces a value into its bounds, whatever its owner shared.
    pub async fn confine(&self, value: Value<E>) -> Value<E> {
        confine(self.cx(), value).await
    }

    /// Makes a stored tensor an argument of this type. A float may have been stored with another width.
    pub async fn admit(&self, value: Value<E>, element: ElementType) -> Value<E> {
        let value = with_marks(self.cx(), value).await;
        if value.element() == element {
            return value;
        }
        convert(self.cx(), &value, element).await
    }

    /// Clears a value of what its infinities and NaNs have absorbed. Only then can it be released or kept.
    pub async fn clear(&self, value: Value<E>) -> Value<E> {
        cleared(self.cx(), value).await
    }

    /// Runs a compiled program on arguments of its types, and clears its results.
    pub async fn run(&self, program: &Program, arguments: Vec<Operand<E>>) -> Vec<Value<E>> {
        let secret: Vec<_> = arguments.iter().map(|argument| argument.public().is_none()).collect();
        let sizes = self.sizes(program, &secret);
        let results = self.run_region(&sizes, &program.main, arguments).await;
        join_all(results.into_iter().map(|result| self.clear(result))).await
    }

    /// `secret` has a flag for each argument.
    pub fn sizes<'p>(&self, program: &'p Program, secret: &[bool]) -> Sizes<'p> {
        let Context {
            engine,
            format,
            is_guarded,
            ..
        } = self.cx();
        let setting = Setting {
            engine: engine.profile().memory(),
            prices: self.cx().prices(),
            format: *format,
            is_guarded: *is_guarded,
        };
        Sizes::new(program, secret, setting)
    }

    /// Runs a part of a program. `inputs` are the region's arguments, and then its captures.
    pub async fn run_region(&self, sizes: &Sizes<'_>, region: &Region, inputs: Vec<Operand<E>>) -> Vec<Value<E>> {
        let plan = memory::plan(sizes, region);
        let mut dataflow = Dataflow::new(&plan, inputs);
        poll_fn(|context| {
            let poll = dataflow.poll(&self.steps, context);
            self.observer.progress(dataflow.finished_steps, plan.steps.len());
            poll
        })
        .await
    }

    /// What this party tells the recipient of a result about its elements in `range`.
    pub fn release(&self, value: &Value<E>, range: Range<usize>) -> Released {
        assert!(is_cleared(value), "{NOT_CLEARED}");
        let Context { engine, format, .. } = self.cx();
        let width = result_width(value.element(), *format);
        match value {
            Value::Public(literal) => {
                let shape = [range.len()];
                Released::Public(Literal::new(
                    literal.element,
                    &shape,
                    literal.cells().read(range).into_owned(),
                ))
            }
            Value::Secret(x) => Released::Shares {
                bytes: engine.output(&x.shares.read(range), width),
                may_be_infinite: x.bounds.stand_ins.is_some(),
            },
            Value::Marked(_) => unreachable!("{NOT_CLEARED}"),
            Value::SecretBits(bits) => {
                let shares: Vec<_> = bits.read(range).iter().copied().map(E::widen).collect();
                Released::Shares {
                    bytes: engine.output(&shares, width),
                    may_be_infinite: false,
                }
            }
        }
    }

    /// The shares and bounds of a value, as they are stored. A public value takes the form of a secret.
    pub fn to_keep(&self, value: &Value<E>) -> (Tensor<E::Share>, Bounds) {
        assert!(is_cleared(value), "{NOT_CLEARED}");
        let secret = value.clone().into_secret(self.cx());
        let mut shares = secret.shares;
        // A later job would work on a broadcast in fewer steps than a party does that reads the value from disk.
        if shares.distinct_shape() != shares.shape() {
            shares = Tensor::new(shares.shape(), shares.to_vec());
        }
        (shares, secret.bounds)
    }

    /// In the order of the program text.
    pub fn costs(&self) -> Vec<OpCost> {
        self.steps.meter.costs()
    }
}
