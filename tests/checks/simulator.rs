//! The simulator agrees with QEMU on each instruction of both widths, on edge values.
//!
//! Each instruction gets a function that takes four values, both as words and as doubles. It returns a word and a
//! double: the result, and a cell of memory unless the result is the double. The same compiled functions run on both.

use std::fs::{self, File};
use std::io::{self, Write};

use eggress::ir::target::{Class, Cond, Effect, Extension, Immediate, Isa, Opcode, Rounding, Syntax, Target, Xlen};
use eggress::ir::{Float, Module, text};
use eggress::platform::Platform;
use eggress::toolchain::{Tool, capture};
use eggress::verify::{Dice, Stop, run, signature_of};
use eggress::{Options, compile};

const INPUTS: usize = 200;

const DRIVER: &str = r#"
#include <stdint.h>
#include <stdio.h>
typedef unsigned long word;
typedef struct { word word; double real; } pair;
extern pair (*const functions[])(word, word, word, word, double, double, double, double);
int main(void) {
    union { uint64_t bits; double real; } in[5], out[2];
    while (fread(in, sizeof in, 1, stdin) == 1) {
        pair got = functions[in[4].bits](
            in[0].bits, in[1].bits, in[2].bits, in[3].bits, in[0].real, in[1].real, in[2].real, in[3].real);
        out[0].bits = got.word;
        out[1].real = got.real;
        fwrite(out, sizeof out, 1, stdout);
    }
}
"#;

/// The ways to write an instruction, on the words `%x0`.. or the floats `%f0`.., the cell at `%p`, and the result `%r`.
fn forms(opcode: Opcode, xlen: Xlen) -> Vec<String> {
    let info = opcode.info();
    let name = |(index, class): (usize, &Class)| format!("%{}{index}", if *class == Class::Int { 'x' } else { 'f' });
    let uses: Vec<String> = info.uses.iter().enumerate().map(name).collect();
    let line = format!("%r = {opcode} {}", uses.join(", "));
    let each = |items: &[i64]| {
        items.iter().map(|item| format!("{line}{}{item}", if uses.is_empty() { "" } else { ", " })).collect()
    };
    match (opcode, info.syntax, info.effect) {
        (Opcode::Lui, ..) => each(&[0, 1, 0x7ffff, 0x80000, 0xfffff]),
        (Opcode::Li, ..) if xlen == Xlen::Rv32 => each(&[0, -2049, 0x7fff_f800, i32::MIN.into(), 0x1234_5678]),
        (Opcode::Li, ..) => each(&[0, -2049, 0x7fff_f800, 1 << 31, i64::MIN, i64::MAX, 0x1234_5678_9abc_def1]),
        _ if let (Immediate::Shift | Immediate::Shift32, Some(range)) =
            (info.immediate, info.immediate.range(xlen)) =>
        {
            each(&[0, 1, range.end / 2, range.end - 1])
        }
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
    let results = match opcode.info().defs.first() {
        Some(Class::Float) => "%x0 fixed(a0), %r fixed(fa0)",
        _ => "%r fixed(a0), %cell fixed(fa0)",
    };
    format!(
        "machine @f{index} {{
           %x0 fixed(a0), %x1 fixed(a1), %x2 fixed(a2), %x3 fixed(a3), \
           %f0 fixed(fa0), %f1 fixed(fa1), %f2 fixed(fa2), %f3 fixed(fa3) = receive
           %p = lla @cell
           fsd %f3, %p, 0
           {form}
           %cell = fld %p, 0
           ret {results}
         }}\n"
    )
}

/// Four values, of which some repeat. Most suit the instruction, and some are floats that are not boxed.
fn inputs(opcode: Opcode, xlen: Xlen, dice: &mut Dice) -> [u64; 4] {
    let boxed = |dice: &mut Dice, float: Float| dice.float(float) as u64 | u64::MAX << float.bits();
    let mut last = u64::MAX << 32;
    [(); 4].map(|()| {
        last = match dice.below(10) {
            0 | 1 if opcode != Opcode::Ctzw => last,
            // Assembly leaves out a move of a register to itself, which would show on a single that is not boxed.
            _ if opcode == Opcode::FmvS => boxed(dice, Float::Single),
            // QEMU 7.2 counts on past the low half, if that is zero and the high half is not.
            _ if opcode == Opcode::Ctzw => Some(dice.integer(64)).filter(|&word| word as u32 != 0).unwrap_or(0),
            2 => dice.integer(64),
            _ if !opcode.info().uses.contains(&Class::Float) => dice.integer(xlen.bits()),
            _ if opcode.name().ends_with(".h") => boxed(dice, Float::Half),
            _ if opcode.name().ends_with(".s") => boxed(dice, Float::Single),
            _ => dice.float(Float::Double) as u64,
        };
        last
    })
}

/// Compares the instructions that these extensions bring to this width.
fn compare(xlen: Xlen, extensions: &[Extension]) {
    let target = Target::linux(Isa::general(xlen).with(extensions.iter().map(|extension| extension.name())));
    let mut qemu = match Platform(target).emulator() {
        Err(error) if extensions.iter().all(|&extension| !Isa::general(xlen).has(extension)) => {
            // The test harness would hide `eprintln!`.
            let note = format!("skipped comparing {} with QEMU: {error}\n", target.isa);
            return io::stderr().write_all(note.as_bytes()).unwrap();
        }
        qemu => qemu.unwrap(),
    };
    let is_chosen = |opcode: &Opcode| target.has_opcode(*opcode) && extensions.contains(&opcode.info().extension);
    let opcodes = Opcode::ALL.iter().copied().filter(is_chosen);
    let all: Vec<(Opcode, String)> =
        opcodes.flat_map(|opcode| forms(opcode, xlen).into_iter().map(move |form| (opcode, form))).collect();
    let table: Vec<String> = (0..all.len()).map(|index| format!("@f{index}")).collect();
    let mut source = format!(
        "target {}\nglobal internal @cell: i64 = 0\nglobal @functions: [{} x ptr] = {{{}}}\n",
        target.isa,
        all.len(),
        table.join(", ")
    );
    source.extend(all.iter().enumerate().map(|(index, (opcode, form))| function(index, *opcode, form)));
    let compiled = compile(text::parse(source.as_bytes()).unwrap(), &Options::default()).unwrap();

    let module = Module { target, globals: compiled.module.globals[..1].to_vec(), ..Module::default() };
    let (mut dice, mut questions, mut answers) = (Dice::new(1), Vec::new(), Vec::new());
    for (index, function) in compiled.module.functions.iter().enumerate() {
        for values in (0..INPUTS).map(|_| inputs(all[index].0, xlen, &mut dice)) {
            questions.extend(values.into_iter().chain([index as u64]).flat_map(u64::to_le_bytes));
            let args = [values.map(u128::from); 2].concat();
            let results = run(&module, function, &signature_of(function), &args, 100).unwrap().results;
            answers.push((index, values, results[1].unwrap() << 64 | results[0].unwrap()));
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let [assembly, driver, input, program] =
        ["all.s", "driver.c", "input", "program"].map(|name| folder.path().join(name));
    for (path, contents) in [(&assembly, &compiled.assembly[..]), (&driver, DRIVER.as_bytes()), (&input, &questions)] {
        fs::write(path, contents).unwrap();
    }
    capture(&mut Platform(target).linker(Tool::Clang, &[&assembly, &driver], &program).unwrap()).unwrap();
    let output = capture(qemu.arg(&program).stdin(File::open(input).unwrap())).unwrap();
    let (records, _) = output.as_chunks();
    assert_eq!(records.len(), answers.len());
    for (&record, (index, values, answer)) in records.iter().zip(answers) {
        let (form, expected) = (&all[index].1, u128::from_le_bytes(record));
        assert!(answer == expected, "on {xlen}, `{form}` of {values:x?} is {answer:x}, and in QEMU {expected:x}");
    }
}

#[test]
fn the_simulator_agrees_with_qemu_on_every_instruction() {
    // Older versions of QEMU lack some of the other extensions, so each has a run of its own. `tests/vectors` covers V.
    let (general, others): (Vec<_>, Vec<_>) = Extension::ALL
        .iter()
        .filter(|&&extension| extension != Extension::V)
        .partition(|&&extension| Isa::general(Xlen::Rv64).has(extension));
    for &xlen in Xlen::ALL {
        compare(xlen, &general);
        others.iter().for_each(|&extension| compare(xlen, &[extension]));
    }
}

#[test]
fn the_simulator_stops_at_an_instruction_that_the_isa_lacks() {
    let source = "machine @f {\n %x fixed(a0) = receive\n %y = mul %x, %x\n ret %y fixed(a0)\n}";
    let mut function = text::parse(source.as_bytes()).unwrap().functions.remove(0);
    crate::machine_code(&mut function).target = Target::linux(Isa::base(Xlen::Rv64));
    let stop = run(&Module::default(), &function, &signature_of(&function), &[3], 100).unwrap_err();
    assert_eq!(stop, Stop::Broken("`mul` is not an instruction of `rv64i`".into()));
}
