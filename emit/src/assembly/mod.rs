//! The assembly writer. It needs nothing but the framed function.

mod address;
mod cfi;
mod code;
mod data;
mod dwarf;
mod exceptions;
mod flow;
mod function;
mod lines;
mod module;
mod names;
mod notes;
mod order;
mod relax;
mod section;
mod size;
mod tables;
mod tails;
mod text;
mod vector;
mod vector_saves;

pub use function::{FunctionAssembly, function_assembly};
pub use module::module_assembly;
pub use size::may_need_far_jumps;
