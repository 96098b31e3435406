//! The optimisations that change control flow or the skeleton, which the e-graph leaves alone.

mod demanded;

use eggress_ir::Objective;
use eggress_ir::typed::Function;

use crate::Error;
use crate::flow::simplify_cfg;
use crate::passes::Passes;

/// How often a decided branch may send the function through the e-graph again.
const MAX_ROUNDS: usize = 4;

/// The `optimize` pass.
pub fn run(passes: &mut Passes, function: &mut Function) -> Result<(), Error> {
    for _ in 0..MAX_ROUNDS {
        passes.simplify(function)?;
        if !simplify_cfg(function) {
            break;
        }
    }
    passes.promote_again(function)
}

/// The work on legal code, which sees every extension and comparison as it will be.
pub fn before_selection(function: &mut Function, _objective: Objective) {
    simplify_cfg(function);
    demanded::drop_extensions(function);
}
