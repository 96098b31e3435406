//! HiGHS's limits and its bound.
//!
//! Its own limit on iterations does not apply within branch and bound, and its limit on nodes not to the rounds of cuts
//! at the root. But it asks a callback whether to go on, after each round and each node, and that counts both.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

use good_lp::IntoAffineExpression;
use highs::{HighsModelStatus, HighsSolutionStatus, Model};
use highs_sys::{HighsCallbackDataIn, HighsCallbackDataOut};

use crate::{Limit, Program, Reply};

/// The work between two calls of the callback, beside its iterations, counts as one iteration for so many terms.
const TERMS_PER_ITERATION: usize = 200;

struct Meter {
    limit: u64,
    per_call: u64,
    calls: Cell<u64>,
    used: Cell<u64>,
}

pub fn run(program: &Program, limit: Limit) -> Result<Reply, String> {
    let terms: usize = program.rows.iter().map(|row| row.expression().linear_coefficients().count()).sum();
    let per_call = 1 + (terms / TERMS_PER_ITERATION) as u64;
    let meter = Meter { limit: limit.iterations, per_call, calls: Cell::new(0), used: Cell::new(0) };
    let mut model = program.using(good_lp::highs).try_into_inner().map_err(|error| error.to_string())?;
    // Functions are compiled in parallel already.
    model.set_option("threads", 1);
    // Given a start, HiGHS's presolve can call a worse solution optimal.
    model.set_option("presolve", "off");
    let has_integers = program.has_integers();
    if has_integers {
        set_up_search(&mut model, program, limit);
        // SAFETY: the model is alive, and `meter` outlives it. With one thread, only this one runs the callback.
        unsafe {
            highs_sys::Highs_setCallback(model.as_mut_ptr(), Some(count), (&raw const meter).cast_mut().cast());
            highs_sys::Highs_startCallback(model.as_mut_ptr(), highs_sys::kHighsCallbackMipInterrupt);
        }
    } else {
        model.set_option("simplex_iteration_limit", saturated(limit.iterations));
    }
    let Ok(solved) = model.try_solve() else { return Ok(Reply::default()) };
    let is_feasible = solved.primal_solution_status() == HighsSolutionStatus::Feasible;
    let bound = match solved.status() {
        HighsModelStatus::Infeasible => Some(f64::INFINITY),
        HighsModelStatus::ReachedInterrupt | HighsModelStatus::ReachedSolutionLimit if has_integers => {
            solved.double_info_value(c"mip_dual_bound").ok()
        }
        _ => None,
    };
    Ok(Reply {
        values: is_feasible.then(|| solved.get_solution().columns().to_vec()),
        is_optimal: solved.status() == HighsModelStatus::Optimal,
        bound: bound.map(|bound| bound + program.constant()),
        iterations: Some(meter.used.get().max(solved.simplex_iteration_count().max(0) as u64)),
    })
}

fn saturated(count: u64) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

fn set_up_search(model: &mut Model, program: &Program, limit: Limit) {
    model.set_option("mip_max_nodes", saturated(limit.nodes.into()));
    model.set_option("mip_rel_gap", 0.0);
    // The callback does not see into these, and they would take most of the time.
    for heuristic in ["feasibility_jump", "rins", "rens", "root_reduced_cost"] {
        model.set_option(format!("mip_heuristic_run_{heuristic}"), false);
    }
    model.set_option("mip_detect_symmetry", false);
    model.set_option("mip_pscost_minreliable", 0);
    if let Some(start) = program.start() {
        model.set_solution(Some(&program.values_in(&start)), None, None, None);
    }
}

/// # Safety
///
/// `meter` points to a [`Meter`], and the other pointers are those that HiGHS gives to a callback.
unsafe extern "C" fn count(
    _kind: c_int,
    _message: *const c_char,
    state: *const HighsCallbackDataOut,
    orders: *mut HighsCallbackDataIn,
    meter: *mut c_void,
) {
    // SAFETY: as the caller promises.
    let (state, orders, meter) = unsafe { (&*state, &mut *orders, &*meter.cast::<Meter>()) };
    meter.calls.set(meter.calls.get() + 1);
    meter.used.set(state.mip_total_lp_iterations.max(0) as u64 + meter.calls.get() * meter.per_call);
    orders.user_interrupt = (meter.used.get() >= meter.limit).into();
}
