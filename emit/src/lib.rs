//! The last two stages of eggress.
//!
//! [`frame`] turns an allocation into code: it adds the spills, reloads and saves, and lays out the stack.
//! [`function_assembly`] and [`module_assembly`] then write assembly that GNU as and clang both
//! accept. [`mlir()`] writes the same code in xDSL's dialects.

#![deny(missing_docs)]

mod assembly;
mod frame;
mod mlir;
mod registers;

use eggress_ir::Objective;

pub use assembly::{FunctionAssembly, function_assembly, module_assembly};
pub use frame::{FrameReport, clobbered_registers, frame, reserved_registers};
pub use mlir::mlir;

/// How to lay out frames and write assembly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// What is minimised.
    pub objective: Objective,
    /// Each function gets a section of its own, which the linker can drop.
    pub function_sections: bool,
    /// So does each variable.
    pub data_sections: bool,
    /// Constructors and destructors go to `.ctors` and `.dtors`, in place of `.init_array` and `.fini_array`.
    pub ctors_sections: bool,
    /// Each instruction that allocation or the frame added says so, as in `# spill`.
    pub comments: bool,
}

impl Options {
    /// What it costs to have one more instruction in a place that runs this often per call.
    fn price(&self, frequency: f64) -> f64 {
        match self.objective {
            Objective::Speed => frequency + LESSER_GOAL,
            // Speed only breaks ties.
            Objective::Size => 1.0 + LESSER_GOAL * frequency / (1.0 + frequency),
        }
    }
}

/// The weight of size when the objective is speed, and the reverse: a hundred more instructions in the file are as bad
/// as one more executed in each call.
const LESSER_GOAL: f64 = 0.01;

/// Why a frame or a module cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The input is well formed, but no frame or no assembly can express it.
    #[error("{0}")]
    Unsupported(String),
}
