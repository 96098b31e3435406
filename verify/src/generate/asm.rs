//! Random inline assembly: only its constraints matter, as the executors give it a meaning of their own.

use eggress_ir::target::{Class, Reg, RegSet};
use eggress_ir::{AsmInput, AsmOutput, InlineAsm};

use crate::Dice;

/// So that the fewest registers of a class still suffice.
const MAX_OPERANDS: u64 = 3;

pub fn random(dice: &mut Dice, spare: RegSet, has_floats: bool) -> InlineAsm {
    let mut unnamed = spare;
    let mut fixed = |dice: &mut Dice, class| {
        let free: Vec<Reg> = (unnamed & RegSet::of_class(class)).iter().collect();
        (dice.percent(30) && !free.is_empty()).then(|| dice.choose(&free)).inspect(|&reg| unnamed.remove(reg))
    };
    let mut asm = InlineAsm::default();
    let mut tied = Vec::new();
    for _ in 0..=dice.below(MAX_OPERANDS) {
        let class = if dice.percent(33) && has_floats { Class::Float } else { Class::Int };
        let reg = fixed(dice, class);
        if dice.percent(40) {
            asm.inputs.push(reg.map_or(AsmInput::Any(class), AsmInput::Fixed));
            continue;
        }
        if dice.percent(50) {
            tied.push(AsmInput::Tied(asm.outputs.len() as u8));
        }
        asm.outputs.push(AsmOutput { class, fixed: reg, early: dice.percent(40) });
    }
    asm.inputs.extend(tied);
    let share = dice.choose(&[0, 0, 10, 50, 100]);
    asm.clobbers = unnamed.iter().filter(|_| dice.percent(share)).collect();
    asm
}

pub fn input_class(asm: &InlineAsm, input: AsmInput) -> Class {
    match input {
        AsmInput::Any(class) => class,
        AsmInput::Fixed(reg) => reg.class(),
        AsmInput::Tied(output) => asm.outputs[output as usize].class,
    }
}
