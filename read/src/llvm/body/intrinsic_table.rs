//! The intrinsics that are read: what each one does, and which arguments it takes.

use eggress_ir::Type;
use eggress_ir::typed::{self, Calc};

use super::call::Argument;

#[derive(Clone, Copy)]
pub enum Intrinsic {
    /// On its leading arguments.
    Calc(Calc),
    /// It stays an intrinsic, which says itself which arguments it takes.
    Typed(typed::Intrinsic),
    /// The operation and its overflow test.
    WithOverflow(Calc, Calc),
    /// Its first argument.
    Identity,
    Constant(i64),
    Expect,
    IsConstant,
    ObjectSize,
    Canonicalize,
    SineAndCosine,
    ToHalfBits,
    FromHalfBits,
    MemCopy {
        overlap: bool,
    },
    MemSet,
    InlineCopy,
    InlineFill,
    LifetimeStart,
    LifetimeEnd,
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
    Trap,
    DebugTrap,
    ThreadPointer,
    /// A 64-bit counter, by the name that its instructions have after `rd`.
    Counter(&'static str),
    ReadRegister,
    WriteRegister,
}

/// Whether an intrinsic is only a hint or a marker, so that not even its arguments are read.
pub fn vanishes(name: &str) -> bool {
    #[rustfmt::skip]
    let hint = matches!(name,
        "invariant.start" | "invariant.end" | "assume" | "prefetch" | "va_end"
        | "donothing" | "sideeffect" | "fake.use"  | "var.annotation"
        | "codeview.annotation" | "pseudoprobe" | "pcmarker");
    hint || name.starts_with("dbg.")
}

/// An intrinsic and its arguments, a letter for each: see [`accepts`].
pub fn lookup(name: &str) -> Option<(Intrinsic, &'static str)> {
    integer(name)
        .or_else(|| float(name))
        .or_else(|| system(name))
        .or_else(|| Some((Intrinsic::Typed(typed(name)?), "*")))
}

fn integer(name: &str) -> Option<(Intrinsic, &'static str)> {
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
        "ptrmask" => (I::Calc(Calc::And), "px"),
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

fn float(name: &str) -> Option<(Intrinsic, &'static str)> {
    use Intrinsic as I;
    Some(match name {
        "fabs" | "floor" | "ceil" | "round" | "rint" => (I::Calc(Calc::from_name(name)?), "F"),
        "trunc" => (I::Calc(Calc::FTrunc), "F"),
        "sqrt" => (I::Calc(Calc::FSqrt), "F"),
        "copysign" => (I::Calc(Calc::CopySign), "F="),
        "minnum" | "minimumnum" => (I::Calc(Calc::FMin), "F="),
        "maxnum" | "maximumnum" => (I::Calc(Calc::FMax), "F="),
        "fma" => (I::Calc(Calc::Fma), "F=="),
        "canonicalize" => (I::Canonicalize, "F"),
        "sincos" => (I::SineAndCosine, "F"),
        "convert.to.fp16" => (I::ToHalfBits, "f"),
        "convert.from.fp16" => (I::FromHalfBits, "h"),
        _ => return None,
    })
}

fn system(name: &str) -> Option<(Intrinsic, &'static str)> {
    use Intrinsic as I;
    Some(match name {
        "memcpy" | "memmove" => (I::MemCopy { overlap: name == "memmove" }, "ppik"),
        "memset" => (I::MemSet, "pcik"),
        "memcpy.inline" => (I::InlineCopy, "ppik"),
        "memset.inline" => (I::InlineFill, "pcik"),
        "lifetime.start" => (I::LifetimeStart, "?*"),
        "lifetime.end" => (I::LifetimeEnd, "?*"),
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

        "trap" | "ubsantrap" => (I::Trap, "*"),
        "debugtrap" => (I::DebugTrap, ""),
        "thread.pointer" => (I::ThreadPointer, ""),
        "readcyclecounter" => (I::Counter("cycle"), ""),
        "readsteadycounter" => (I::Counter("time"), ""),
        "read_register" | "read_volatile_register" => (I::ReadRegister, ""),
        "write_register" => (I::WriteRegister, "x"),
        _ => return None,
    })
}

fn typed(name: &str) -> Option<typed::Intrinsic> {
    use typed::Intrinsic as T;
    match name {
        "minimum" => Some(T::FMinimum),
        "maximum" => Some(T::FMaximum),
        "is.fpclass" => Some(T::IsClass),
        "fptosi.sat" => Some(T::FToSSat),
        "fptoui.sat" => Some(T::FToUSat),
        "llround" => Some(T::LRound),
        "llrint" => Some(T::LRint),
        "flt.rounds" => Some(T::GetRounding),
        "sshl.sat" | "ushl.sat" | "get.rounding" | "set.rounding" => T::from_name(&name.replace('.', "_")),
        "scmp" | "ucmp" | "fmuladd" | "lround" | "lrint" | "sin" | "cos" | "tan" | "asin" | "acos" | "atan"
        | "sinh" | "cosh" | "tanh" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" | "nearbyint"
        | "roundeven" | "pow" | "atan2" | "powi" | "ldexp" | "frexp" | "modf" | "clear_cache" => T::from_name(name),
        _ => T::from_name(&format!("reduce_{}", name.strip_prefix("vector.reduce.")?)),
    }
}

/// Whether the arguments fit a pattern. A capital letter stands for a scalar or a vector.
pub fn accepts(pattern: &str, args: &[Argument], word: &Type) -> bool {
    let (fixed, more) = pattern.strip_suffix('*').map_or((pattern, false), |fixed| (fixed, true));
    let fits = |(letter, arg): (char, &Argument)| {
        let (ty, first) = (&arg.operand.ty, &args[0].operand.ty);
        match letter {
            '?' => true,
            '=' => ty == first,
            'I' => ty.lane().is_int(),
            // Integers of whole bytes.
            'B' => matches!(ty.lane(), Type::Int(bits) if bits % 8 == 0),
            'F' => ty.lane().is_float(),
            'i' => ty.is_int(),
            // An integer literal.
            'k' => ty.is_int() && arg.operand.literal().is_some(),
            'f' => ty.is_float(),
            'p' => ty.is_ptr(),
            // A char, a halfword, an int and a word.
            'c' => *ty == Type::I8,
            'h' => *ty == Type::I16,
            'w' => *ty == Type::I32,
            _ => ty == word,
        }
    };
    (args.len() == fixed.len() || (more && args.len() > fixed.len())) && fixed.chars().zip(args).all(fits)
}
