//! The first half of `alloc`: the vector file, and its check.

use eggress_alloc::Report;
use eggress_ir::Header;
use eggress_ir::machine::Function;
use eggress_ir::target::RegSet;

use super::Options;
use crate::Cause;

/// Leaves a function that has only scalar values. `None` if it has nothing to do with vectors.
pub fn allocate(body: &mut Function, header: &Header, options: &Options) -> Result<Option<Report>, Cause> {
    let keeps = header.attributes.vector_cc && body.target.has_vectors();
    if !keeps && !eggress_alloc::uses_vectors(body) {
        return Ok(None);
    }
    let preserved = if keeps { RegSet::VECTORS_KEPT } else { RegSet::EMPTY };
    eggress_alloc::prepare_vectors(body);
    let before = body.clone();
    let alloc = eggress_alloc::Options { weights: options.weights(body), ..options.alloc.clone() };
    let report = eggress_alloc::allocate_vectors(body, preserved, &alloc)?;
    eggress_verify::check_vectors(&before, body, preserved).map_err(|violation| Cause::rejection(true, violation))?;
    body.compact();
    Ok(Some(report))
}
