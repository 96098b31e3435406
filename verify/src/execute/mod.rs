//! Runs modules: the [`interpreter`] for typed SSA, and the [`simulator`] for machine IR at each of its stages.
//!
//! Both act on one [`world`]: memory, the library routines that lowering calls, and the functions [`outside`] the
//! module. They meet it through the [`convention`], which is written apart from the `callconv` pass.

mod assembly;
mod convention;
mod interpreter;
mod library;
mod memory;
mod oracle;
mod outside;
mod simulator;
mod vector;
mod world;

use eggress_ir::typed::Signature;
use eggress_ir::{Body, Function, Module, Type};

pub use oracle::{Difference, Inputs, Oracle};
pub use simulator::Counts;
pub use vector::VectorMachine;

use crate::meaning::Datum;
use memory::Junk;
use world::World;

/// Why a run did not return.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The program did this, which has no meaning.
    #[error("undefined behaviour: {0}")]
    Undefined(String),
    /// The code broke the calling convention, or left the calls that it was to repeat.
    #[error("{0}")]
    Broken(String),
    /// The executors have no meaning for this.
    #[error("cannot execute {0}")]
    Unsupported(String),
    /// The program trapped.
    #[error("the program trapped")]
    Trapped,
    /// It needed more of this than it may have.
    #[error("the program ran out of {0}")]
    Exhausted(&'static str),
}

fn undefined<T>(what: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Undefined(what.into()))
}

/// A value as it lies in memory: what crosses the module's boundary, whatever the stage.
type Image = Vec<u8>;

/// How a function is called. That of a machine function is read from its fixed registers.
pub fn signature_of(function: &Function) -> Signature {
    match &function.body {
        Body::Typed(body) => body.signature.clone(),
        Body::Machine(body) => simulator::entry_signature(body),
    }
}

/// What [`run`] gives.
#[derive(Clone, Debug)]
pub struct Finished {
    /// The bits of each result, if it is a scalar of at most 128 bits.
    pub results: Vec<Option<u128>>,
    /// All zero for typed code.
    pub counts: Counts,
}

/// Runs a function of a self-contained module, at any stage, for at most `steps` instructions.
///
/// `signature` is the one that the function had in the source, and `args` are the bits of its scalar arguments.
pub fn run(
    module: &Module,
    entry: &Function,
    signature: &Signature,
    args: &[u128],
    steps: u64,
) -> Result<Finished, Stop> {
    run_on(VectorMachine::default(), module, entry, signature, args, steps)
}

/// As [`run`], with other vector registers than the shortest.
pub fn run_on(
    vectors: VectorMachine,
    module: &Module,
    entry: &Function,
    signature: &Signature,
    args: &[u128],
    steps: u64,
) -> Result<Finished, Stop> {
    let mut world = World::new(module, Junk::random(0), steps, vectors)?;
    let is_scalar = |ty: &Type| !ty.is_aggregate() && ty.size() <= 16;
    if args.len() != signature.params.len() || !signature.params.iter().all(|param| is_scalar(&param.ty)) {
        return Err(Stop::Unsupported("a function without one scalar for each parameter".into()));
    }
    let images = signature.params.iter().zip(args);
    let images: Vec<Image> =
        images.map(|(param, &bits)| world.image(&param.ty, &Datum::from_bits(bits, &param.ty))).collect();
    let results = world.enter(entry, signature, &images)?;
    let results = signature.results.iter().zip(results);
    let results = results.map(|(result, image)| Datum::decode(&result.ty, &image, |_| false).bits()).collect();
    Ok(Finished { results, counts: world.counts })
}
