//! The simulator agrees with QEMU on each instruction, on edge values.
//!
//! Each instruction gets a function that takes four words and returns its result and a cell of memory. The same
//! compiled functions run on both.

use std::fmt::Write;
use std::fs::{self, File};

use eggress::ir::target::{Class, Cond, Effect, Opcode, Rounding, Syntax};
use eggress::ir::{Float, Module, text};
use eggress::toolchain::{Tool, capture};
use eggress::verify::{Dice, run, signature_of};
use eggress::{Options, compile};

const INPUTS: usize = 300;

const DRIVER: &str = r#"
#include <stdio.h>
typedef unsigned long word;
typedef struct { word result, cell; } pair;
extern pair (*const functions[])(word, word, word, word);
int main(void) {
    word index, a, b, c, d;
    while (scanf("%lx %lx %lx %lx %lx", &index, &a, &b, &c, &d) == 5) {
        pair got = functions[index](a, b, c, d);
        printf("%lx %lx\n", got.result, got.cell);
    }
}
"#;

/// The ways to write an instruction, on the words `%x0`.. or the floats `%f0`.., the cell at `%p`, and the result `%r`.
fn forms(opcode: Opcode) -> Vec<String> {
    let info = opcode.info();
    let name = |(index, class): (usize, &Class)| format!("%{}{index}", if *class == Class::Int { 'x' } else { 'f' });
    let uses: Vec<String> = info.uses.iter().enumerate().map(name).collect();
    let line = format!("%r = {opcode} {}", uses.join(", "));
    let each = |items: &[i64]| {
        items.iter().map(|item| format!("{line}{}{item}", if uses.is_empty() { "" } else { ", " })).collect()
    };
    match (opcode, info.syntax, info.effect) {
        (Opcode::Lui, ..) => each(&[0, 1, 0x7ffff, 0x80000, 0xfffff]),
        (Opcode::Li, ..) => each(&[0, -2049, 0x7fff_f800, 1 << 31, i64::MIN, i64::MAX, 0x1234_5678_9abc_def1]),
        (Opcode::Slli | Opcode::Srli | Opcode::Srai, ..) => each(&[0, 1, 32, 63]),
        (Opcode::Slliw | Opcode::Srliw | Opcode::Sraiw, ..) => each(&[0, 1, 31]),
        (_, Syntax::Imm, _) => each(&[0, 1, -1, 2047, -2048]),
        (_, Syntax::Regs, Effect::Pure) => vec![line],
        (_, Syntax::Rounded, _) => Rounding::ALL.iter().map(|mode| format!("{line}, {mode}")).collect(),
        (_, Syntax::Memory, Effect::Load) => vec![format!("%r = {opcode} %p, 0")],
        (_, Syntax::Memory, _) => vec![format!("{opcode} {}, %p, 0\n%r = li 0", uses[0])],
        (_, Syntax::Atomic, _) => vec![format!("%r = {opcode} %x0, %p, seq_cst")],
        (Opcode::CmpxchgW | Opcode::CmpxchgD, ..) => {
            vec![format!("early %r, early %t = {opcode} %p, %x1, %x2, seq_cst")]
        }
        (Opcode::Select | Opcode::Fselect, ..) => {
            Cond::ALL.iter().map(|cond| format!("{line} tied(0), {cond}")).collect()
        }
        (Opcode::Branch, ..) => {
            let arms = "^yes, ^no\n^yes:\nj ^on(%x2)\n^no:\nj ^on(%x3)\n^on(%r:int):";
            Cond::ALL.iter().map(|cond| format!("branch %x0, %x1, {cond}, {arms}")).collect()
        }
        _ => Vec::new(),
    }
}

fn function(index: usize, opcode: Opcode, form: &str) -> String {
    let floats: String = (0..4).map(|index| format!("%f{index} = fmv.d.x %x{index}\n")).collect();
    let to_word = if opcode.info().defs.first() == Some(&Class::Float) { "fmv.x.d" } else { "mv" };
    format!(
        "machine @f{index} {{
           %x0 fixed(a0), %x1 fixed(a1), %x2 fixed(a2), %x3 fixed(a3) = receive
           {floats}
           %p = lla @cell
           sd %x3, %p, 0
           {form}
           %result = {to_word} %r
           %cell = ld %p, 0
           ret %result fixed(a0), %cell fixed(a1)
         }}\n"
    )
}

/// Four words, of which some repeat. Most suit the instruction, and some are floats that are not boxed.
fn inputs(opcode: Opcode, dice: &mut Dice) -> [u128; 4] {
    let mut last = 0xffff_ffff << 32;
    [(); 4].map(|()| {
        last = match dice.below(10) {
            0 | 1 => last,
            // Assembly leaves out a move of a register to itself, which would show on a single that is not boxed.
            _ if opcode == Opcode::FmvS => dice.float(Float::Single) | 0xffff_ffff << 32,
            2 => dice.integer(64).into(),
            _ if !opcode.info().uses.contains(&Class::Float) => dice.integer(64).into(),
            _ if opcode.name().ends_with(".s") => dice.float(Float::Single) | 0xffff_ffff << 32,
            _ => dice.float(Float::Double),
        };
        last
    })
}

#[test]
fn the_simulator_agrees_with_qemu_on_every_instruction() {
    let all = Opcode::ALL.iter().flat_map(|&opcode| forms(opcode).into_iter().map(move |form| (opcode, form)));
    let all: Vec<(Opcode, String)> = all.collect();
    let table: Vec<String> = (0..all.len()).map(|index| format!("@f{index}")).collect();
    let mut source = format!(
        "global internal @cell: i64 = 0\nglobal @functions: [{} x ptr] = {{{}}}\n",
        all.len(),
        table.join(", ")
    );
    source.extend(all.iter().enumerate().map(|(index, (opcode, form))| function(index, *opcode, form)));
    let compiled = compile(text::parse(source.as_bytes()).unwrap(), &Options::default()).unwrap();

    let (mut dice, mut questions, mut answers) = (Dice::new(1), String::new(), Vec::new());
    for (index, function) in compiled.module.functions.iter().enumerate() {
        let module = Module { globals: compiled.module.globals[..1].to_vec(), ..Module::default() };
        for args @ [a, b, c, d] in (0..INPUTS).map(|_| inputs(all[index].0, &mut dice)) {
            writeln!(questions, "{index:x} {a:x} {b:x} {c:x} {d:x}").unwrap();
            let results = run(&module, function, &signature_of(function), &args, 100).unwrap().results;
            answers.push((index, args, format!("{:x} {:x}", results[0].unwrap(), results[1].unwrap())));
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let [assembly, driver, input, program] =
        ["all.s", "driver.c", "input", "program"].map(|name| folder.path().join(name));
    for (path, contents) in
        [(&assembly, &compiled.assembly[..]), (&driver, DRIVER.as_bytes()), (&input, questions.as_bytes())]
    {
        fs::write(path, contents).unwrap();
    }
    capture(Tool::Gcc.command().unwrap().args([&assembly, &driver]).arg("-o").arg(&program)).unwrap();
    let output = capture(Tool::Qemu.command().unwrap().arg(&program).stdin(File::open(input).unwrap())).unwrap();
    let output = String::from_utf8(output).unwrap();
    assert_eq!(output.lines().count(), answers.len());
    for (line, (index, args, answer)) in output.lines().zip(answers) {
        assert_eq!(answer, line, "`{}` on {args:x?}", all[index].1);
    }
}
