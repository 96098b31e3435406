//! The interface of `eggress-rewrite`, until that crate has its passes.

use std::collections::BTreeMap;

use eggress_ir::{Diagnostic, Effort, Function, Global, Objective, Pass};

#[derive(Clone, Default)]
pub struct Options {
    pub promote: bool,
    pub algebra: bool,
    pub objective: Objective,
    pub effort: Effort,
    pub rules: Vec<()>,
}

#[derive(Clone, Debug, Default)]
pub struct Stats {
    pub slots: usize,
    pub slots_promoted: usize,
    pub fired: BTreeMap<String, u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Internal(String),
}

pub fn run(pass: Pass, function: &mut Function, options: &Options, _: &mut Stats) -> Result<(), Error> {
    dot(pass, function, options).map(drop)
}

pub fn dot(_: Pass, _: &Function, _: &Options) -> Result<String, Error> {
    Err(Error::Internal("the e-graph passes are not written yet".into()))
}

pub fn lower_global(_: &mut Global) {}

pub fn parse_rules(_: &str) -> Result<Vec<()>, Diagnostic> {
    Err(Diagnostic::unsupported(0..0, "the e-graph passes are not written yet"))
}
