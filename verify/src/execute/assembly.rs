//! Inline assembly, which the executors do not assemble.
//!
//! They know the few templates that lowering writes. A comparison of runs takes any other as some function of its
//! inputs, and a self-contained run stops at it.

use eggress_ir::{AsmInput, AsmPiece, InlineAsm};

use super::Stop;
use super::world::World;
use crate::Dice;

/// Whether it only hides values from the optimiser: it is empty, and each output is the input at its position.
pub fn is_identity(asm: &InlineAsm) -> bool {
    let tied = (0..asm.outputs.len()).map(|output| AsmInput::Tied(output as u8));
    asm.template.is_empty() && asm.inputs.iter().copied().eq(tied)
}

/// The words of the template, without its operands.
fn words(asm: &InlineAsm) -> String {
    let text = asm.template.iter().flat_map(|piece| if let AsmPiece::Text(text) = piece { &text[..] } else { &[] });
    text.map(|&byte| char::from(byte)).filter(|letter| *letter != ',').collect::<String>()
}

/// The contents of the output registers, given those of the inputs. The caller cuts them to their registers' width.
pub fn outputs(world: &mut World, asm: &InlineAsm, inputs: &[u64]) -> Result<Vec<u64>, Stop> {
    let all = 0..asm.outputs.len();
    match (&words(asm).split_whitespace().collect::<Vec<_>>()[..], inputs, all.len()) {
        _ if is_identity(asm) => Ok(inputs.to_vec()),
        (["mv", "tp"], [], 1) => Ok(vec![world.memory.space.thread_pointer]),
        // The rounding mode is always zero, which is to nearest.
        (["frrm"], [], 1) => Ok(vec![0]),
        (["fsrm"], [0], 0) | (["fence.i"], [], 0) => Ok(Vec::new()),
        (["fsrm"], ..) => Err(other_rounding_mode()),
        _ if world.outside.is_some() => Ok(all.map(|output| Dice::keyed((inputs, output)).word()).collect()),
        _ if asm.template.is_empty() => {
            let tied = |output: usize| asm.inputs.iter().position(|&input| input == AsmInput::Tied(output as u8));
            Ok(all.map(|output| tied(output).map_or_else(|| world.memory.junk.word(), |input| inputs[input])).collect())
        }
        _ => Err(Stop::Unsupported("inline assembly".into())),
    }
}

pub fn other_rounding_mode() -> Stop {
    Stop::Unsupported("a change of the rounding mode".into())
}
