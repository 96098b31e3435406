//! The intrinsics that are read: what each one does, and which arguments it takes.

use eggress_ir::Type;
use eggress_ir::typed::Calc;

use super::call::Argument;
use crate::llvm::operation::same_lanes;

#[derive(Clone, Copy)]
pub enum Intrinsic<'n> {
    /// On its leading arguments.
    Calc(Calc),
    /// The operation and its overflow test.
    WithOverflow(Calc, Calc),
    /// Its first argument.
    Identity,
    Constant(i64),
    Expect,
    IsConstant,
    ObjectSize,
    /// With this test for "less".
    ThreeWayCompare(Calc),
    SaturatingShift {
        signed: bool,
    },
    Reduce(Calc),
    /// Reduces floats by a minimum or maximum that propagates NaN.
    ReduceExtremum(Calc),

    MultiplyAdd,
    Extremum(Calc),
    Canonicalize,
    IsClass,
    SaturatingConvert {
        signed: bool,
    },
    /// The rounding, and the same together with the conversion.
    RoundToInt(Calc, Calc),
    /// The C function for `double`.
    Math(&'n str),
    IntegerPower,
    ScaleByPowerOfTwo,
    SplitExponent,
    SplitFraction,
    SineAndCosine,
    ToHalfBits,
    FromHalfBits,
    GetRounding,
    SetRounding,

    MemCopy {
        overlap: bool,
    },
    MemSet,
    LoadRelative,
    VaStart,
    VaCopy,
    StackSave,
    StackRestore,
    FrameAddress,
    ReturnAddress,
    CanonicalFrameAddress,
    SaveAllRegisters,
    TypeSelector,
    ClearCache,
    Trap,
    /// One instruction with no operands.
    Instruction(&'static str),
    /// One instruction that writes an integer register, given as its mnemonic and what follows that register.
    Read(&'static str, &'static str),
    ReadRegister,
    WriteRegister,
}

/// Whether an intrinsic is only a hint or a marker, so that not even its arguments are read.
pub fn vanishes(name: &str) -> bool {
    #[rustfmt::skip]
    let hint = matches!(name,
        "lifetime.start" | "lifetime.end" | "invariant.start" | "invariant.end" | "assume" | "prefetch" | "va_end"
        | "donothing" | "sideeffect" | "fake.use" | "experimental.noalias.scope.decl" | "var.annotation"
        | "codeview.annotation" | "pseudoprobe" | "pcmarker");
    hint || name.starts_with("dbg.")
}

/// An intrinsic and its arguments, a letter for each: see [`accepts`].
pub fn lookup(name: &str) -> Option<(Intrinsic<'_>, &'static str)> {
    integer(name).or_else(|| float(name)).or_else(|| system(name)).or_else(|| reduction(name))
}

fn integer(name: &str) -> Option<(Intrinsic<'_>, &'static str)> {
    use Intrinsic as I;
    Some(match name {
        "smin" | "smax" | "umin" | "umax" => (I::Calc(Calc::from_name(name)?), "I="),
        "sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat" => (I::Calc(Calc::from_name(&name.replace('.', "_"))?), "I="),
        "fshl" | "fshr" => (I::Calc(Calc::from_name(name)?), "I=="),
        "abs" => (I::Calc(Calc::Abs), "Ik"),
        "ctlz" => (I::Calc(Calc::Clz), "Ik"),
        "cttz" => (I::Calc(Calc::Ctz), "Ik"),
        "ctpop" => (I::Calc(Calc::Popcount), "I"),
        "bswap" => (I::Calc(Calc::ByteSwap), "B"),
        "bitreverse" => (I::Calc(Calc::BitReverse), "I"),
        "sadd.with.overflow" => (I::WithOverflow(Calc::Add, Calc::SAddOverflows), "I="),
        "uadd.with.overflow" => (I::WithOverflow(Calc::Add, Calc::UAddOverflows), "I="),
        "ssub.with.overflow" => (I::WithOverflow(Calc::Sub, Calc::SSubOverflows), "I="),
        "usub.with.overflow" => (I::WithOverflow(Calc::Sub, Calc::USubOverflows), "I="),
        "smul.with.overflow" => (I::WithOverflow(Calc::Mul, Calc::SMulOverflows), "I="),
        "umul.with.overflow" => (I::WithOverflow(Calc::Mul, Calc::UMulOverflows), "I="),
        "scmp" => (I::ThreeWayCompare(Calc::Slt), "I="),
        "ucmp" => (I::ThreeWayCompare(Calc::Ult), "I="),
        "sshl.sat" | "ushl.sat" => (I::SaturatingShift { signed: name == "sshl.sat" }, "I="),
        "ptrmask" => (I::Calc(Calc::And), "pl"),
        "expect" | "expect.with.probability" => (I::Expect, "I=*"),
        "is.constant" => (I::IsConstant, "?"),
        "objectsize" => (I::ObjectSize, "pk*"),
        "allow.runtime.check" | "allow.ubsan.check" => (I::Constant(1), "*"),
        "threadlocal.address"
        | "launder.invariant.group"
        | "strip.invariant.group"
        | "ptr.annotation"
        | "annotation"
        | "ssa.copy"
        | "arithmetic.fence" => (I::Identity, "?*"),
        _ => return None,
    })
}

fn float(name: &str) -> Option<(Intrinsic<'_>, &'static str)> {
    use Intrinsic as I;
    Some(match name {
        "fabs" | "floor" | "ceil" | "round" | "rint" => (I::Calc(Calc::from_name(name)?), "F"),
        "trunc" => (I::Calc(Calc::FTrunc), "F"),
        "sqrt" => (I::Calc(Calc::FSqrt), "F"),
        "copysign" => (I::Calc(Calc::CopySign), "F="),
        "minnum" | "minimumnum" => (I::Calc(Calc::FMin), "F="),
        "maxnum" | "maximumnum" => (I::Calc(Calc::FMax), "F="),
        "minimum" => (I::Extremum(Calc::FMin), "F="),
        "maximum" => (I::Extremum(Calc::FMax), "F="),
        "fma" => (I::Calc(Calc::Fma), "F=="),
        "fmuladd" => (I::MultiplyAdd, "F=="),
        "canonicalize" => (I::Canonicalize, "F"),
        "is.fpclass" => (I::IsClass, "Fk"),
        "fptosi.sat" | "fptoui.sat" => (I::SaturatingConvert { signed: name == "fptosi.sat" }, "F"),
        "lround" | "llround" => (I::RoundToInt(Calc::Round, Calc::RoundToS), "F"),
        "lrint" | "llrint" => (I::RoundToInt(Calc::Rint, Calc::RintToS), "F"),
        "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh" | "exp" | "exp2" | "exp10"
        | "log" | "log2" | "log10" | "nearbyint" | "roundeven" => (I::Math(name), "F"),
        "pow" | "atan2" => (I::Math(name), "F="),
        "powi" => (I::IntegerPower, "Fw"),
        "ldexp" => (I::ScaleByPowerOfTwo, "FJ"),
        "frexp" => (I::SplitExponent, "f"),
        "modf" => (I::SplitFraction, "f"),
        "sincos" => (I::SineAndCosine, "F"),
        "convert.to.fp16" => (I::ToHalfBits, "f"),
        "convert.from.fp16" => (I::FromHalfBits, "h"),
        "get.rounding" | "flt.rounds" => (I::GetRounding, ""),
        "set.rounding" => (I::SetRounding, "w"),
        _ => return None,
    })
}

fn system(name: &str) -> Option<(Intrinsic<'_>, &'static str)> {
    use Intrinsic as I;
    Some(match name {
        "memcpy" | "memcpy.inline" | "memmove" => (I::MemCopy { overlap: name == "memmove" }, "ppik"),
        "memset" | "memset.inline" => (I::MemSet, "pcik"),
        "load.relative" => (I::LoadRelative, "pi"),
        "va_start" => (I::VaStart, "p"),
        "va_copy" => (I::VaCopy, "pp"),
        "stacksave" | "stackaddress" => (I::StackSave, ""),
        "stackrestore" => (I::StackRestore, "p"),
        "frameaddress" => (I::FrameAddress, "k"),
        "returnaddress" => (I::ReturnAddress, "k"),
        "eh.dwarf.cfa" => (I::CanonicalFrameAddress, "w"),
        "eh.unwind.init" => (I::SaveAllRegisters, ""),
        "eh.typeid.for" => (I::TypeSelector, "p"),
        "clear_cache" => (I::ClearCache, "pp"),
        "trap" | "ubsantrap" => (I::Trap, "*"),
        "debugtrap" => (I::Instruction("ebreak"), ""),
        "thread.pointer" => (I::Read("mv", ", tp"), ""),
        "readcyclecounter" => (I::Read("rdcycle", ""), ""),
        "readsteadycounter" => (I::Read("rdtime", ""), ""),
        "read_register" | "read_volatile_register" => (I::ReadRegister, ""),
        "write_register" => (I::WriteRegister, "l"),
        _ => return None,
    })
}

fn reduction(name: &str) -> Option<(Intrinsic<'_>, &'static str)> {
    use Intrinsic as I;
    Some(match name.strip_prefix("vector.reduce.")? {
        name @ ("add" | "mul" | "and" | "or" | "xor" | "smin" | "smax" | "umin" | "umax") => {
            (I::Reduce(Calc::from_name(name)?), "V")
        }
        name @ ("fadd" | "fmul") => (I::Reduce(Calc::from_name(name)?), "fW"),
        name @ ("fmin" | "fmax") => (I::Reduce(Calc::from_name(name)?), "W"),
        "fminimum" => (I::ReduceExtremum(Calc::FMin), "W"),
        "fmaximum" => (I::ReduceExtremum(Calc::FMax), "W"),
        _ => return None,
    })
}

/// Whether the arguments fit a pattern. A capital letter stands for a scalar or a vector.
pub fn accepts(pattern: &str, args: &[Argument]) -> bool {
    let (fixed, more) = pattern.strip_suffix('*').map_or((pattern, false), |fixed| (fixed, true));
    let fits = |(letter, arg): (char, &Argument)| {
        let (ty, first) = (&arg.operand.ty, &args[0].operand.ty);
        match letter {
            '?' => true,
            '=' => ty == first,
            'I' => ty.lane().is_int(),
            // Integers of whole bytes.
            'B' => matches!(ty.lane(), Type::Int(bits) if bits % 8 == 0),
            // Integers with as many lanes as the first argument.
            'J' => ty.lane().is_int() && same_lanes(ty, first),
            'F' => ty.lane().is_float(),
            // Only vectors: of integers, and of the first argument's floats.
            'V' => ty.is_aggregate() && ty.lane().is_int(),
            'W' => ty.is_aggregate() && ty.lane().is_float() && ty.lane() == first.lane(),
            'i' => ty.is_int(),
            // An integer literal.
            'k' => ty.is_int() && arg.operand.literal().is_some(),
            'f' => ty.is_float(),
            'p' => ty.is_ptr(),
            // A char, a halfword, a word and a long.
            'c' => *ty == Type::I8,
            'h' => *ty == Type::I16,
            'w' => *ty == Type::I32,
            _ => *ty == Type::I64,
        }
    };
    (args.len() == fixed.len() || (more && args.len() > fixed.len())) && fixed.chars().zip(args).all(fits)
}
