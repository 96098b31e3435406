//! A RISC-V back end that rewrites on e-graphs and allocates registers by integer linear programming.
//!
//! [`compile`] is the whole pipeline, and the command line is a thin layer over it.
//!
//! ```
//! let module = eggress::ir::text::parse(b"func @answer() -> i32 { return 42 }")?;
//! let compiled = eggress::compile(module, &eggress::Options::default())?;
//! assert!(String::from_utf8(compiled.assembly)?.contains("a0, 42"));
//! assert_eq!(compiled.report.functions[0].frame.bytes, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each stage is a crate of its own, re-exported here. They share only [`ir`].

#![deny(missing_docs)]

pub mod check;
pub mod cli;
mod error;
pub mod input;
mod pipeline;

pub use eggress_emit::mlir;
use eggress_host::output;
pub use eggress_host::{platform, toolchain};
pub use error::{Cause, Error, Result};
pub use pipeline::{
    Allocate, Compiled, ForbiddenCall, FunctionReport, Options, OwnPass, Profiling, Report, Transform, Warning, When,
    assembly, compile, explain, run_pass, run_passes,
};
pub use {
    eggress_alloc as alloc, eggress_emit as emit, eggress_ir as ir, eggress_profile as profile, eggress_read as read,
    eggress_rewrite as rewrite, eggress_schedule as schedule, eggress_verify as verify,
};
