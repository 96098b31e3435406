//! The meaning of the pure machine instructions, on the contents of registers.
//!
//! An integer register is its XLEN bits, zero-extended. A floating-point register is 64 bits on every machine: without
//! D, the upper half is always ones.

use eggress_ir::Float::{self, Double, Half, Single};
use eggress_ir::machine::Imm;
use eggress_ir::target::{Class, Cond, Opcode, Rounding, Xlen};
use eggress_ir::typed::Calc;
use smallvec::SmallVec;

use super::scalar::{eval_float, from_integer, to_integer};
use super::{Bits, Operator, Scalar};

/// A float as a register holds it, with ones above it.
pub fn boxed(bits: u64, width: u32) -> u64 {
    bits | u64::MAX.checked_shl(width).unwrap_or(0)
}

/// As [`boxed`], on numbers or terms.
pub fn in_register(float: &Bits) -> Bits {
    if float.width() == 64 { float.clone() } else { Bits::new(u128::MAX, 64 - float.width()).concat(float) }
}

/// The float that an instruction reads from a register: the canonical NaN, unless it is boxed.
pub fn unboxed(contents: &Bits, format: Float) -> Bits {
    let float = contents.zext(format.bits());
    in_register(&float).equals(contents).choose(&float, &Bits::new(format.quiet_nan(), format.bits()))
}

/// Whether a branch on these two registers is taken.
pub fn condition(cond: Cond, a: &Bits, b: &Bits) -> Bits {
    match cond {
        Cond::Eq => a.equals(b),
        Cond::Ne => !a.equals(b),
        Cond::Lt => a.slt(b),
        Cond::Ge => !a.slt(b),
        Cond::Ltu => a.ult(b),
        Cond::Geu => !a.ult(b),
    }
}

/// [`condition`] on numbers.
pub fn condition_holds(xlen: Xlen, cond: Cond, a: u64, b: u64) -> bool {
    condition(cond, &Bits::new(a.into(), xlen.bits()), &Bits::new(b.into(), xlen.bits())).holds()
}

/// The result of a pure instruction, given its uses in order. `None` if it is not pure, needs an address, or exists only
/// for the other width.
pub fn eval_opcode(xlen: Xlen, opcode: Opcode, imm: &Imm, args: &[u64]) -> Option<u64> {
    let (info, width) = (opcode.info(), xlen.bits());
    if info.xlen.is_some_and(|only| only != xlen) {
        return None;
    }
    if let (Opcode::Select | Opcode::Fselect, &Imm::Cond(cond)) = (opcode, imm) {
        return Some(args[if condition_holds(xlen, cond, args[0], args[1]) { 2 } else { 3 }]);
    }
    let contents = |(&arg, class): (&u64, &Class)| Bits::new(arg.into(), if *class == Class::Int { width } else { 64 });
    let mut args: SmallVec<[Bits; 3]> = args.iter().zip(info.uses).map(contents).collect();
    let mut rounding = None;
    match *imm {
        Imm::Int(imm) => args.push(Bits::new(imm as u128, width)),
        Imm::Rounding(mode) => rounding = Some(mode),
        Imm::None => {}
        _ => return None,
    }
    Some(eval_instruction(xlen, opcode, &args, rounding)?.number()? as u64)
}

/// As [`eval_opcode`], on numbers or terms. An immediate comes last among `args`, as a word.
pub fn eval_instruction(xlen: Xlen, opcode: Opcode, args: &[Bits], rounding: Option<Rounding>) -> Option<Bits> {
    let first = args.first()?;
    let result = match rounding {
        Some(rounding) => saturated(opcode, rounding, first)?,
        None => integer(opcode, first, args.last()?)
            .or_else(|| arithmetic(opcode, args))
            .or_else(|| conversion(opcode, first))?,
    };
    Some(if opcode.info().defs[0] == Class::Int { result.sext(xlen.bits()) } else { in_register(&result) })
}

/// The result may be narrower than a register, and is then sign-extended.
fn integer(opcode: Opcode, a: &Bits, b: &Bits) -> Option<Bits> {
    use Opcode::*;
    let width = a.width();
    let amount = || b & b.constant(i128::from(width) - 1);
    let bit = || a.constant(1) << amount();
    let low_a = || a.zext(32).zext(width);
    let scaled = |a: &Bits, shift| b + (a << a.constant(shift));
    let on_low_half = |whole| integer(whole, &a.zext(32), &b.zext(32));
    Some(match opcode {
        Mv | Li => a.clone(),
        Lui => a.zext(20).concat(&Bits::new(0, 12)),
        Add | Addi => a + b,
        Sub => a - b,
        And | Andi => a & b,
        Or | Ori => a | b,
        Xor | Xori => a ^ b,
        Sll | Slli => a << amount(),
        Srl | Srli => a >> amount(),
        Sra | Srai => a.ashr(&amount()),
        Slt | Slti => a.slt(b).zext(width),
        Sltu | Sltiu => a.ult(b).zext(width),
        Addw | Addiw => on_low_half(Add)?,
        Subw => on_low_half(Sub)?,
        Sllw | Slliw => on_low_half(Sll)?,
        Srlw | Srliw => on_low_half(Srl)?,
        Sraw | Sraiw => on_low_half(Sra)?,

        Mul => a * b,
        Mulh => a.high_product(b, Bits::sext),
        Mulhu => a.high_product(b, Bits::zext),
        Div => b.is(0).choose(&a.constant(-1), &a.sdiv(b)),
        Rem => a.srem(b),
        Divu => a.udiv(b),
        Remu => a.urem(b),
        Mulw => on_low_half(Mul)?,
        Divw => on_low_half(Div)?,
        Remw => on_low_half(Rem)?,
        Divuw => on_low_half(Divu)?,
        Remuw => on_low_half(Remu)?,

        Sh1add => scaled(a, 1),
        Sh2add => scaled(a, 2),
        Sh3add => scaled(a, 3),
        AddUw => b + low_a(),
        Sh1addUw => scaled(&low_a(), 1),
        Sh2addUw => scaled(&low_a(), 2),
        Sh3addUw => scaled(&low_a(), 3),
        SlliUw => low_a() << amount(),

        Andn => a & !b,
        Orn => a | !b,
        Xnor => !(a ^ b),
        Min => a.slt(b).choose(a, b),
        Max => a.slt(b).choose(b, a),
        Minu => a.ult(b).choose(a, b),
        Maxu => a.ult(b).choose(b, a),
        Rol => a.funnel_left(a, &amount()),
        Ror | Rori => a.funnel_right(a, &amount()),
        Clz => a.leading_zeros(),
        Ctz => a.trailing_zeros(width),
        Cpop => a.count_ones().zext(width),
        SextB => a.zext(8),
        SextH => a.zext(16),
        ZextH => a.zext(16).zext(width),
        Rev8 => a.reversed(8),
        Rolw => on_low_half(Rol)?,
        Rorw | Roriw => on_low_half(Ror)?,
        Clzw => on_low_half(Clz)?,
        Ctzw => on_low_half(Ctz)?,
        Cpopw => on_low_half(Cpop)?,

        Bclr | Bclri => a & !bit(),
        Bext | Bexti => (a >> amount()) & a.constant(1),
        Binv | Binvi => a ^ bit(),
        Bset | Bseti => a | bit(),

        CzeroEqz => b.is(0).choose(&a.constant(0), a),
        CzeroNez => b.is(0).choose(a, &a.constant(0)),
        _ => return None,
    })
}

/// The format of the float operands of an instruction whose mnemonic ends in it.
fn source_format(opcode: Opcode) -> Float {
    if opcode.name().ends_with(".s") { Single } else { Double }
}

fn arithmetic(opcode: Opcode, args: &[Bits]) -> Option<Bits> {
    use Opcode::*;
    // The operation, and the operands that are negated first.
    let (calc, negated): (_, &[usize]) = match opcode {
        FaddS | FaddD => (Calc::FAdd, &[]),
        FsubS | FsubD => (Calc::FSub, &[]),
        FmulS | FmulD => (Calc::FMul, &[]),
        FdivS | FdivD => (Calc::FDiv, &[]),
        FminS | FminD => (Calc::FMin, &[]),
        FmaxS | FmaxD => (Calc::FMax, &[]),
        FsqrtS | FsqrtD => (Calc::FSqrt, &[]),
        FsgnjS | FsgnjD => (Calc::CopySign, &[]),
        FsgnjnS | FsgnjnD => (Calc::CopySign, &[1]),
        FmvS | FmvD => (Calc::FNeg, &[0]),
        FnegS | FnegD => (Calc::FNeg, &[]),
        FabsS | FabsD => (Calc::FAbs, &[]),
        FmaddS | FmaddD => (Calc::Fma, &[]),
        FmsubS | FmsubD => (Calc::Fma, &[2]),
        FnmsubS | FnmsubD => (Calc::Fma, &[0]),
        FnmaddS | FnmaddD => (Calc::Fma, &[0, 2]),
        FeqS | FeqD => (Calc::FEq, &[]),
        FltS | FltD => (Calc::FLt, &[]),
        FleS | FleD => (Calc::FLe, &[]),
        _ => return None,
    };
    let format = source_format(opcode);
    let mut args: SmallVec<[Bits; 3]> = args.iter().map(|arg| unboxed(arg, format)).collect();
    for &index in negated {
        args[index] = eval_float(Calc::FNeg, format, &args[index..=index]);
    }
    let result = eval_float(calc, format, &args);
    Some(if calc.is_test() { result.zext(32) } else { result })
}

fn conversion(opcode: Opcode, a: &Bits) -> Option<Bits> {
    use Opcode::*;
    let converted = |from, to: Float| Bits::apply(Operator::Convert(from, to), to.bits(), &[&unboxed(a, from)]);
    let format = if matches!(opcode, FcvtSW | FcvtSWu | FcvtSL | FcvtSLu) { Single } else { Double };
    Some(match opcode {
        FmvXD | FmvDX => a.clone(),
        FmvXW | FmvWX => a.zext(32),
        FmvXH | FmvHX => a.zext(16),
        FcvtSD => converted(Double, Single),
        FcvtDS => converted(Single, Double),
        FcvtSH => converted(Half, Single),
        FcvtHS => converted(Single, Half),
        FcvtHD => converted(Double, Half),
        FcvtSW | FcvtDW => from_integer(format, &a.zext(32), true),
        FcvtSWu | FcvtDWu => from_integer(format, &a.zext(32), false),
        FcvtSL | FcvtDL => from_integer(format, a, true),
        FcvtSLu | FcvtDLu => from_integer(format, a, false),
        _ => return None,
    })
}

fn saturated(opcode: Opcode, rounding: Rounding, a: &Bits) -> Option<Bits> {
    use Opcode::*;
    let (width, is_signed) = match opcode {
        FcvtWS | FcvtWD => (32, true),
        FcvtWuS | FcvtWuD => (32, false),
        FcvtLS | FcvtLD => (64, true),
        FcvtLuS | FcvtLuD => (64, false),
        _ => return None,
    };
    let format = source_format(opcode);
    Some(to_saturated(format, &unboxed(a, format), rounding, width, is_signed))
}

/// A float as an integer. It saturates, and takes a NaN to the greatest.
pub fn to_saturated(format: Float, x: &Bits, rounding: Rounding, width: u32, is_signed: bool) -> Bits {
    let rounding = match rounding {
        Rounding::NearestEven | Rounding::Dynamic => Calc::Rint,
        Rounding::TowardZero => Calc::FTrunc,
        Rounding::Down => Calc::Floor,
        Rounding::Up => Calc::Ceil,
        Rounding::NearestAway => Calc::Round,
    };
    let Scalar { bits, poison: is_beyond } = to_integer(format, x, rounding, width, is_signed);
    let least = Bits::new(u128::from(is_signed) << (width - 1), width);
    let limit = eval_float(Calc::FLt, format, &[x.clone(), x.constant(0)]).choose(&least, &!&least);
    is_beyond.choose(&limit, &bits)
}
