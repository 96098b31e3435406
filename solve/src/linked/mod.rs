//! The solvers that are linked in. good_lp builds each model; its `solve` would hide the bound and has no limits on
//! work, so these go on with the model inside.

#[cfg(feature = "highs")]
pub mod highs;
pub mod microlp;
