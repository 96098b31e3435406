//! The meaning of the pure machine instructions, on the contents of registers.
//!
//! An integer register is its XLEN bits, zero-extended. A floating-point register is 64 bits on every machine: without
//! D, the upper half is always ones.

use eggress_ir::Float::{self, Double, Half, Single};
use eggress_ir::machine::Imm;
use eggress_ir::target::{Class, Cond, Opcode, Rounding, Xlen};
use eggress_ir::typed::Calc;
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use rustc_apfloat::Round;
use smallvec::SmallVec;

use super::{float, sign_extend, zero_extend};

/// A float as a register holds it, with ones above it.
pub fn boxed(bits: u64, width: u32) -> u64 {
    bits | u64::MAX.checked_shl(width).unwrap_or(0)
}

/// The float that an instruction reads from a register: the canonical NaN, unless it is boxed.
fn unboxed(register: u64, format: Float) -> u64 {
    let is_boxed = boxed(register, format.bits()) == register;
    if is_boxed { zero_extend(register, format.bits()) } else { float::nan(format) as u64 }
}

/// Whether a branch on these two registers is taken.
pub fn condition_holds(xlen: Xlen, cond: Cond, a: u64, b: u64) -> bool {
    cond.holds(sign_extend(a, xlen.bits()), sign_extend(b, xlen.bits()))
}

/// The result of a pure instruction, given its uses in order. `None` if it is not pure, needs an address, or exists only
/// for the other width.
pub fn eval_opcode(xlen: Xlen, opcode: Opcode, imm: &Imm, args: &[u64]) -> Option<u64> {
    let (info, width) = (opcode.info(), xlen.bits());
    if info.xlen.is_some_and(|only| only != xlen) {
        return None;
    }
    let result = match (opcode, imm) {
        (Opcode::Select | Opcode::Fselect, &Imm::Cond(cond)) => {
            args[if condition_holds(xlen, cond, args[0], args[1]) { 2 } else { 3 }]
        }
        (Opcode::Li, &Imm::Int(imm)) => imm as u64,
        (Opcode::Lui, &Imm::Int(imm)) => sign_extend((imm as u64) << 12, 32),
        (_, &Imm::Int(imm)) => integer(opcode, width, *args.first()?, imm as u64)?,
        (_, &Imm::Rounding(rounding)) => to_integer(opcode, rounding, args[0])?,
        (_, Imm::None) => integer(opcode, width, *args.first()?, *args.last()?)
            .or_else(|| arithmetic(opcode, args))
            .or_else(|| conversion(opcode, args[0]))?,
        _ => return None,
    };
    Some(if info.defs[0] == Class::Int { zero_extend(result, width) } else { result })
}

/// Works on the low `width` bits, and leaves anything above them.
fn integer(opcode: Opcode, width: u32, a: u64, b: u64) -> Option<u64> {
    use Opcode::*;
    let (a, b) = (zero_extend(a, width), zero_extend(b, width));
    let (signed_a, signed_b) = (sign_extend(a, width) as i64, sign_extend(b, width) as i64);
    let (amount, low_a) = (b as u32 % width, zero_extend(a, 32));
    let on_low_half = |whole| Some(sign_extend(integer(whole, 32, a, b)?, 32));
    Some(match opcode {
        Mv => a,
        Add | Addi => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        And | Andi => a & b,
        Or | Ori => a | b,
        Xor | Xori => a ^ b,
        Sll | Slli => a << amount,
        Srl | Srli => a >> amount,
        Sra | Srai => (signed_a >> amount) as u64,
        Slt | Slti => (signed_a < signed_b).into(),
        Sltu | Sltiu => (a < b).into(),
        Addw | Addiw => on_low_half(Add)?,
        Subw => on_low_half(Sub)?,
        Sllw | Slliw => on_low_half(Sll)?,
        Srlw | Srliw => on_low_half(Srl)?,
        Sraw | Sraiw => on_low_half(Sra)?,

        Mul => a.wrapping_mul(b),
        Mulh => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        Mulhu => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Div | Divu if b == 0 => u64::MAX,
        Rem | Remu if b == 0 => a,
        Div => signed_a.wrapping_div(signed_b) as u64,
        Rem => signed_a.wrapping_rem(signed_b) as u64,
        Divu => a / b,
        Remu => a % b,
        Mulw => on_low_half(Mul)?,
        Divw => on_low_half(Div)?,
        Remw => on_low_half(Rem)?,
        Divuw => on_low_half(Divu)?,
        Remuw => on_low_half(Remu)?,

        Sh1add => b.wrapping_add(a << 1),
        Sh2add => b.wrapping_add(a << 2),
        Sh3add => b.wrapping_add(a << 3),
        AddUw => b.wrapping_add(low_a),
        Sh1addUw => b.wrapping_add(low_a << 1),
        Sh2addUw => b.wrapping_add(low_a << 2),
        Sh3addUw => b.wrapping_add(low_a << 3),
        SlliUw => low_a << amount,

        Andn => a & !b,
        Orn => a | !b,
        Xnor => !(a ^ b),
        Min => signed_a.min(signed_b) as u64,
        Max => signed_a.max(signed_b) as u64,
        Minu => a.min(b),
        Maxu => a.max(b),
        Rol => a << amount | a.unbounded_shr(width - amount),
        Ror | Rori => a >> amount | a.unbounded_shl(width - amount),
        Clz => (a.leading_zeros() - (64 - width)).into(),
        Ctz => a.trailing_zeros().min(width).into(),
        Cpop => a.count_ones().into(),
        SextB => sign_extend(a, 8),
        SextH => sign_extend(a, 16),
        ZextH => zero_extend(a, 16),
        Rev8 => a.swap_bytes() >> (64 - width),
        Rolw => on_low_half(Rol)?,
        Rorw | Roriw => on_low_half(Ror)?,
        Clzw => on_low_half(Clz)?,
        Ctzw => on_low_half(Ctz)?,
        Cpopw => on_low_half(Cpop)?,

        Bclr | Bclri => a & !(1 << amount),
        Bext | Bexti => a >> amount & 1,
        Binv | Binvi => a ^ 1 << amount,
        Bset | Bseti => a | 1 << amount,

        CzeroEqz => a * u64::from(b != 0),
        CzeroNez => a * u64::from(b == 0),
        _ => return None,
    })
}

/// The format of the float operands of an instruction whose mnemonic ends in it.
fn source_format(opcode: Opcode) -> Float {
    if opcode.name().ends_with(".s") { Single } else { Double }
}

fn arithmetic(opcode: Opcode, args: &[u64]) -> Option<u64> {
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
    let mut args: SmallVec<[u128; 3]> = args.iter().map(|&arg| unboxed(arg, format).into()).collect();
    negated.iter().for_each(|&index| args[index] ^= 1 << (format.bits() - 1));
    let result = float::eval(calc, format, &args) as u64;
    Some(if calc.is_test() { result } else { boxed(result, format.bits()) })
}

fn conversion(opcode: Opcode, a: u64) -> Option<u64> {
    use Opcode::*;
    let converted = |from, to: Float| boxed(float::convert(from, to, unboxed(a, from).into()) as u64, to.bits());
    let integer = match opcode {
        FmvXD | FmvDX => return Some(a),
        FmvXW => return Some(sign_extend(a, 32)),
        FmvWX => return Some(boxed(a, 32)),
        FmvXH => return Some(sign_extend(a, 16)),
        FmvHX => return Some(boxed(a, 16)),
        FcvtSD => return Some(converted(Double, Single)),
        FcvtDS => return Some(converted(Single, Double)),
        FcvtSH => return Some(converted(Half, Single)),
        FcvtHS => return Some(converted(Single, Half)),
        FcvtHD => return Some(converted(Double, Half)),
        FcvtSW | FcvtDW => BigInt::from(a as i32),
        FcvtSWu | FcvtDWu => BigInt::from(a as u32),
        FcvtSL | FcvtDL => BigInt::from(a as i64),
        FcvtSLu | FcvtDLu => BigInt::from(a),
        _ => return None,
    };
    let format = if matches!(opcode, FcvtSW | FcvtSWu | FcvtSL | FcvtSLu) { Single } else { Double };
    Some(boxed(float::from_integer(format, &integer) as u64, format.bits()))
}

/// Saturates, and takes a NaN to the greatest integer.
fn to_integer(opcode: Opcode, rounding: Rounding, a: u64) -> Option<u64> {
    use Opcode::*;
    let (width, least, greatest): (u32, i128, i128) = match opcode {
        FcvtWS | FcvtWD => (32, i32::MIN.into(), i32::MAX.into()),
        FcvtWuS | FcvtWuD => (32, 0, u32::MAX.into()),
        FcvtLS | FcvtLD => (64, i64::MIN.into(), i64::MAX.into()),
        FcvtLuS | FcvtLuD => (64, 0, u64::MAX.into()),
        _ => return None,
    };
    let round = match rounding {
        Rounding::NearestEven | Rounding::Dynamic => Round::NearestTiesToEven,
        Rounding::TowardZero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
        Rounding::NearestAway => Round::NearestTiesToAway,
    };
    let format = source_format(opcode);
    let bits = unboxed(a, format).into();
    let limit = if float::eval(Calc::FLt, format, &[bits, 0]) == 1 { least } else { greatest };
    let exact = float::to_integer(format, bits, round).and_then(|exact| exact.to_i128());
    Some(sign_extend(exact.map_or(limit, |exact| exact.clamp(least, greatest)) as u64, width))
}
