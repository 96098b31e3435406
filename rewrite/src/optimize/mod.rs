//! The optimisations that change control flow or the skeleton, or that depend on a value's users. None of those is
//! an equality, so they run between trips through the e-graph, and leave it to that to tidy up.

mod affine;
mod balance;
mod blend;
mod branches;
mod conditions;
mod demanded;
mod exit;
mod induction;

mod unroll;
mod updates;

use eggress_ir::Objective;
use eggress_ir::target::CostModel;
use eggress_ir::typed::Function;

use crate::Error;
use crate::flow::{add_preheaders, simplify_cfg, split_rare_edges};

/// How often a decided branch or a hoisted load may send the function through the e-graph again.
const MAX_ROUNDS: usize = 4;

/// The trips through the e-graph that the optimisations alternate with.
pub trait Trips {
    /// Runs the optional rules, and drops what is dead. Returns whether a load has left a loop, and so might leave the next.
    fn simplify(&mut self, function: &mut Function) -> Result<bool, Error>;
    /// Promotes the slots that no longer escape.
    fn promote_again(&mut self, function: &mut Function) -> Result<(), Error>;
}

/// The `optimize` pass. `entry_count` is that of the function's profile.
pub fn run(
    trips: &mut impl Trips,
    function: &mut Function,
    objective: Objective,
    entry_count: Option<u64>,
) -> Result<(), Error> {
    simplify_cfg(function);
    for _ in 0..MAX_ROUNDS {
        if !(trips.simplify(function)? | simplify_cfg(function)) {
            break;
        }
    }
    trips.promote_again(function)?;
    // An outer loop comes second, since the inner one's pointers start from its values.
    for nested in [0, 1] {
        if objective == Objective::Speed && induction::reduce_strength(function, nested) {
            trips.simplify(function)?;
        }
    }
    if objective == Objective::Speed && entry_count != Some(0) && unroll::unroll(function, entry_count.is_some()) {
        trips.simplify(function)?;
    }
    conditions::split(function);
    Ok(())
}

/// The work on legal code, which sees every extension and comparison as it will be.
pub fn before_selection(function: &mut Function, costs: CostModel) {
    simplify_cfg(function);
    branches::duplicate_returns(function);
    function.compact();
    demanded::drop_extensions(function);
    if costs.objective == Objective::Speed {
        updates::skip_idle_stores(function);
        blend::blend_erratic_selects(function, costs.core);
        balance::shorten_chains(function, costs.core);
    }
    branches::expand_selects(function);
    if costs.objective == Objective::Speed {
        add_preheaders(function);
        split_rare_edges(function);
    }
    function.compact();
}
