//! The meaning of the pure machine instructions, on the contents of registers.

use eggress_ir::Float::{self, Double, Single};
use eggress_ir::machine::Imm;
use eggress_ir::target::{Opcode, Rounding};
use eggress_ir::typed::Calc;
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use rustc_apfloat::Round;
use smallvec::SmallVec;

use super::{float, sign_extend};

/// A float as a register holds it, with ones above it.
pub fn boxed(bits: u64, width: u32) -> u64 {
    bits | u64::MAX.checked_shl(width).unwrap_or(0)
}

/// The float that an instruction reads from a register: the canonical NaN, if a single is not boxed.
fn unboxed(register: u64, format: Float) -> u64 {
    match format {
        Single if register >> 32 == 0xffff_ffff => register & 0xffff_ffff,
        Single => 0x7fc0_0000,
        _ => register,
    }
}

/// The result of a pure instruction, given its uses in order. `None` if it is not pure, or needs an address.
pub fn eval_opcode(opcode: Opcode, imm: &Imm, args: &[u64]) -> Option<u64> {
    match (opcode, imm) {
        (Opcode::Select | Opcode::Fselect, Imm::Cond(cond)) => {
            Some(args[if cond.holds(args[0], args[1]) { 2 } else { 3 }])
        }
        (Opcode::Li, &Imm::Int(imm)) => Some(imm as u64),
        (Opcode::Lui, &Imm::Int(imm)) => Some(sign_extend((imm as u64) << 12, 32)),
        (Opcode::Mv, _) => Some(args[0]),
        (_, &Imm::Int(imm)) => integer(opcode, *args.first()?, imm as u64),
        (_, &Imm::Rounding(rounding)) => to_integer(opcode, rounding, args[0]),
        (_, Imm::None) => integer(opcode, *args.first()?, *args.last()?)
            .or_else(|| arithmetic(opcode, args))
            .or_else(|| conversion(opcode, args[0])),
        _ => None,
    }
}

fn integer(opcode: Opcode, a: u64, b: u64) -> Option<u64> {
    use Opcode::*;
    let word = |result: u64| sign_extend(result, 32);
    let (low_a, low_b) = (a & 0xffff_ffff, b & 0xffff_ffff);
    Some(match opcode {
        Add | Addi => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        And | Andi => a & b,
        Or | Ori => a | b,
        Xor | Xori => a ^ b,
        Sll | Slli => a << (b % 64),
        Srl | Srli => a >> (b % 64),
        Sra | Srai => (a as i64 >> (b % 64)) as u64,
        Slt | Slti => ((a as i64) < b as i64).into(),
        Sltu | Sltiu => (a < b).into(),
        Mul => a.wrapping_mul(b),
        Mulh => ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64,
        Mulhu => ((u128::from(a) * u128::from(b)) >> 64) as u64,
        Div | Divu if b == 0 => u64::MAX,
        Rem | Remu if b == 0 => a,
        Div => (a as i64).wrapping_div(b as i64) as u64,
        Rem => (a as i64).wrapping_rem(b as i64) as u64,
        Divu => a / b,
        Remu => a % b,
        Addw | Addiw => word(a.wrapping_add(b)),
        Subw => word(a.wrapping_sub(b)),
        Mulw => word(a.wrapping_mul(b)),
        Sllw | Slliw => word(a << (b % 32)),
        Srlw | Srliw => word(low_a >> (b % 32)),
        Sraw | Sraiw => integer(Sra, word(a), b % 32)?,
        Divw => word(integer(Div, word(a), word(b))?),
        Remw => word(integer(Rem, word(a), word(b))?),
        Divuw => word(integer(Divu, low_a, low_b)?),
        Remuw => word(integer(Remu, low_a, low_b)?),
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
    let integer = match opcode {
        FmvXD | FmvDX => return Some(a),
        FmvXW => return Some(sign_extend(a, 32)),
        FmvWX => return Some(boxed(a, 32)),
        FcvtSD => return Some(boxed(float::convert(Double, Single, a.into()) as u64, 32)),
        FcvtDS => return Some(float::convert(Single, Double, unboxed(a, Single).into()) as u64),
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
