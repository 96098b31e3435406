//! Inline assembly, in typed and machine functions alike.

use super::{Check, count};
use crate::target::{Class, RegSet};
use crate::{AsmInput, AsmPiece, InlineAsm};

/// Checks a statement against the classes of its operands, and the number of its edges.
pub(super) fn check(asm: &InlineAsm, outputs: &[Class], inputs: &[Class], edges: usize) -> Check {
    count("output", outputs.len(), asm.outputs.len())?;
    count("input", inputs.len(), asm.inputs.len())?;
    let mut taken = RegSet::EMPTY;
    for (index, (output, &class)) in asm.outputs.iter().zip(outputs).enumerate() {
        ensure!(output.class == class, "output {index} must be of class {}", output.class);
        if let Some(reg) = output.fixed {
            ensure!(reg.class() == class, "output {index} cannot lie in {reg}");
            ensure!(!taken.contains(reg), "two outputs lie in {reg}");
            taken.insert(reg);
        }
    }
    let mut tied = vec![false; outputs.len()];
    for (index, (input, &class)) in asm.inputs.iter().zip(inputs).enumerate() {
        let expected = match *input {
            AsmInput::Any(class) => class,
            AsmInput::Fixed(reg) => reg.class(),
            AsmInput::Tied(output) => {
                let output = usize::from(output);
                ensure!(output < outputs.len(), "input {index} is tied to output {output}, which does not exist");
                ensure!(!std::mem::replace(&mut tied[output], true), "two inputs are tied to output {output}");
                outputs[output]
            }
        };
        ensure!(class == expected, "input {index} must be of class {expected}");
    }
    for piece in &asm.template {
        match *piece {
            AsmPiece::Operand(n) => ensure!((n as usize) < outputs.len() + inputs.len(), "there is no operand #{n}"),
            AsmPiece::Label(n) => ensure!((n as usize) < edges, "there is no edge for label({n})"),
            _ => {}
        }
    }
    Ok(())
}
