//! The pure operations that carry no data of their own. Rewrite rules use the same names.

use crate::target::{Extension, Target, Xlen};
use crate::{Float, Type};

/// How an operation's types relate. The first seven shapes also work lane by lane on vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Integers of one type to that type.
    Int,
    /// Floats of one type to that type.
    Float,
    /// Integers of one type to `i1`. After legalisation the result is a word that is 0 or 1.
    IntTest,
    /// Floats of one type to `i1`, or to a word after legalisation.
    FloatTest,
    /// Operands of one type to a type that the instruction states.
    Convert,
    /// A condition (`i1`, or after legalisation any word, true unless zero) and two values of any one type.
    Select,
    /// Any type to that type.
    Same,
    /// Words to a word.
    Word,
    /// An operation on member pointers; its documentation gives the types.
    Member,
}

macro_rules! calcs {
    ($($(#[$doc:meta])* $variant:ident $name:literal $arity:literal $shape:ident,)*) => {
        crate::named_enum! {
            /// The pure operations that carry no data.
            pub enum Calc { $($(#[$doc])* $variant = $name),* }
        }

        impl Calc {
            /// How many operands it takes.
            pub const fn arity(self) -> usize {
                match self { $(Self::$variant => $arity),* }
            }

            /// How its types relate.
            pub const fn shape(self) -> Shape {
                match self { $(Self::$variant => Shape::$shape),* }
            }
        }
    };
}

calcs! {
    Add "add" 2 Int,
    Sub "sub" 2 Int,
    Mul "mul" 2 Int,
    /// Poison on signed overflow, like the next three. A flagged operation never stands for a plain one.
    AddNsw "add_nsw" 2 Int,
    SubNsw "sub_nsw" 2 Int,
    MulNsw "mul_nsw" 2 Int,
    ShlNsw "shl_nsw" 2 Int,
    /// The upper half of the signed product.
    MulHs "mulhs" 2 Int,
    /// The upper half of the unsigned product.
    MulHu "mulhu" 2 Int,
    /// Poison on a zero divisor, like every division, and on overflow, like `srem`.
    SDiv "sdiv" 2 Int,
    /// Also poison if there is a remainder.
    SDivExact "sdiv_exact" 2 Int,
    UDiv "udiv" 2 Int,
    SRem "srem" 2 Int,
    URem "urem" 2 Int,
    And "and" 2 Int,
    Or "or" 2 Int,
    Xor "xor" 2 Int,
    /// Poison if the amount is the width or more, like `lshr` and `ashr`.
    Shl "shl" 2 Int,
    LShr "lshr" 2 Int,
    AShr "ashr" 2 Int,
    /// The upper half of `high:low << amount % width`.
    FShl "fshl" 3 Int,
    /// The lower half of `high:low >> amount % width`.
    FShr "fshr" 3 Int,
    /// Rotates by the amount modulo the width, like `rotr`.
    RotL "rotl" 2 Int,
    RotR "rotr" 2 Int,
    SMin "smin" 2 Int,
    SMax "smax" 2 Int,
    UMin "umin" 2 Int,
    UMax "umax" 2 Int,
    /// Wraps on the most negative value.
    Abs "abs" 1 Int,
    SAddSat "sadd_sat" 2 Int,
    UAddSat "uadd_sat" 2 Int,
    SSubSat "ssub_sat" 2 Int,
    USubSat "usub_sat" 2 Int,
    /// The width if the operand is zero, like `ctz`.
    Clz "clz" 1 Int,
    Ctz "ctz" 1 Int,
    Popcount "popcount" 1 Int,
    /// The width is a multiple of 8.
    ByteSwap "bswap" 1 Int,
    BitReverse "bitreverse" 1 Int,

    Eq "eq" 2 IntTest,
    Ne "ne" 2 IntTest,
    Slt "slt" 2 IntTest,
    Sle "sle" 2 IntTest,
    Ult "ult" 2 IntTest,
    Ule "ule" 2 IntTest,
    SAddOverflows "sadd_overflows" 2 IntTest,
    UAddOverflows "uadd_overflows" 2 IntTest,
    SSubOverflows "ssub_overflows" 2 IntTest,
    USubOverflows "usub_overflows" 2 IntTest,
    SMulOverflows "smul_overflows" 2 IntTest,
    UMulOverflows "umul_overflows" 2 IntTest,

    /// Rounds to nearest even and gives the canonical NaN, like all float arithmetic.
    FAdd "fadd" 2 Float,
    FSub "fsub" 2 Float,
    FMul "fmul" 2 Float,
    FDiv "fdiv" 2 Float,
    /// C's `fmod`.
    FRem "frem" 2 Float,
    /// `a * b + c`, rounded once.
    Fma "fma" 3 Float,
    FSqrt "fsqrt" 1 Float,
    /// Ignores a NaN operand and takes -0 to be below +0, like `fmax`.
    FMin "fmin" 2 Float,
    FMax "fmax" 2 Float,
    /// Changes the sign bit alone, like `fabs` and `copysign`.
    FNeg "fneg" 1 Float,
    FAbs "fabs" 1 Float,
    CopySign "copysign" 2 Float,
    Floor "floor" 1 Float,
    Ceil "ceil" 1 Float,
    FTrunc "ftrunc" 1 Float,
    /// Ties away from zero.
    Round "round" 1 Float,
    /// In the current rounding mode.
    Rint "rint" 1 Float,

    /// False if either operand is a NaN, like `flt` and `fle`.
    FEq "feq" 2 FloatTest,
    FLt "flt" 2 FloatTest,
    FLe "fle" 2 FloatTest,

    Trunc "trunc" 1 Convert,
    ZExt "zext" 1 Convert,
    SExt "sext" 1 Convert,
    /// One float type to another.
    FConvert "fconvert" 1 Convert,
    /// Rounds towards zero. Poison out of range, like every conversion from float to integer.
    FToS "ftos" 1 Convert,
    FToU "ftou" 1 Convert,
    SToF "stof" 1 Convert,
    UToF "utof" 1 Convert,
    /// Between integers, floats and vectors of one width. Not lane by lane.
    Bitcast "bitcast" 1 Convert,
    /// `f32` or `f64` to `i32` or `i64`, rounding down; the next three round as their names say.
    FloorToS "floor_to_s" 1 Convert,
    CeilToS "ceil_to_s" 1 Convert,
    RoundToS "round_to_s" 1 Convert,
    RintToS "rint_to_s" 1 Convert,
    /// `f32` or `f64` to a signed 32-bit integer, sign-extended to `i64`.
    FToSW "ftosw" 1 Convert,
    /// `f32` or `f64` to an unsigned 32-bit integer, sign-extended to `i64`.
    FToUW "ftouw" 1 Convert,
    /// The bits of an `f32`, sign-extended to `i64`.
    SingleToWord "single_to_word" 1 Convert,
    /// The `f32` in the low bits of an `i64`.
    WordToSingle "word_to_single" 1 Convert,
    /// The low 32 bits of an `f64`, as an `i32`.
    DoubleLow "double_low" 1 Convert,
    DoubleHigh "double_high" 1 Convert,
    /// The `f64` whose low and high halves are two `i32`s.
    WordsToDouble "words_to_double" 2 Convert,
    /// Extends the `f16` in the low bits of an `i32` or `i64` to `f32`.
    HalfToSingle "half_to_single" 1 Convert,
    /// Rounds an `f32` or `f64` to `f16`, and sign-extends its bits to an `i32` or `i64`.
    FloatToHalf "float_to_half" 1 Convert,

    Select "select" 3 Select,
    /// Turns poison into some fixed value.
    Freeze "freeze" 1 Same,

    /// Sign-extends the low `n` bits of its first operand, where `n`, the second, is a constant from 1 to the width.
    SExtLow "sext_low" 2 Word,
    /// The first operand, or poison unless it is the sign extension of its low `n` bits (a constant as above).
    AssumeSExt "assume_sext" 2 Word,
    /// The first operand, or poison unless it is the zero extension of its low `n` bits (a constant as above).
    AssumeZExt "assume_zext" 2 Word,
    /// Works on the low 32 bits of an `i64` and sign-extends the result, like the others whose names end in 32. Shifts
    /// take the amount modulo 32.
    ShlW "shl32" 2 Word,
    LShrW "lshr32" 2 Word,
    AShrW "ashr32" 2 Word,
    SDivW "sdiv32" 2 Word,
    UDivW "udiv32" 2 Word,
    SRemW "srem32" 2 Word,
    URemW "urem32" 2 Word,
    RotLW "rotl32" 2 Word,
    RotRW "rotr32" 2 Word,
    ClzW "clz32" 1 Word,
    CtzW "ctz32" 1 Word,
    PopcountW "popcount32" 1 Word,

    /// A byte offset to `data_member`.
    DataMember "data_member" 1 Member,
    /// A function's address to `method`. Poison if it is odd.
    DirectMethod "direct_method" 1 Member,
    /// A byte offset in the vtable to `method`.
    VirtualMethod "virtual_method" 1 Member,
    /// Either member pointer to `i1`: whether it is not null.
    MemberIsSet "member_is_set" 1 Member,
    /// `method` to `i1`: whether a call goes through the vtable.
    MethodIsVirtual "method_is_virtual" 1 Member,
    /// Two member pointers of one type to `i1`.
    MemberEq "member_eq" 2 Member,
    /// Either member pointer, and the offset of the base in the derived class, to that member pointer type.
    ToDerived "to_derived" 2 Member,
    ToBase "to_base" 2 Member,
    /// A `data_member` and the address of an object to the address of the member.
    MemberAddress "member_address" 2 Member,
}

impl Calc {
    /// The result type before legalisation, given the type of the first operand (of an arm, for `select`). A
    /// conversion has none of its own.
    pub fn result(self, operand: &Type) -> Option<Type> {
        Some(match (self.shape(), self) {
            (Shape::Convert, _) => return None,
            (Shape::IntTest | Shape::FloatTest, _) => operand.with_lane(Type::I1),
            (_, Calc::DataMember) => Type::DataMember(Xlen::of_word(operand)?),
            (_, Calc::DirectMethod | Calc::VirtualMethod) => Type::Method(Xlen::of_word(operand)?),
            (_, Calc::MemberIsSet | Calc::MethodIsVirtual | Calc::MemberEq) => Type::I1,
            (_, Calc::MemberAddress) if let Type::DataMember(xlen) = operand => xlen.word(),
            _ => operand.clone(),
        })
    }

    /// Whether this conversion exists between two types.
    pub fn converts(self, from: &Type, to: &Type) -> bool {
        use Calc::*;
        let hard_float = matches!(from, Type::Float(Float::Single | Float::Double));
        match self {
            Bitcast if let (Some(from), Some(to)) = (from.as_scalable(), to.as_scalable()) => {
                let bits = |vector: &crate::Scalable| {
                    vector.element.bits().map(|bits| u64::from(bits) * u64::from(vector.lanes))
                };
                (from.fields, to.fields) == (1, 1) && bits(from) == bits(to)
            }
            Bitcast => from.bits().is_some() && from.bits() == to.bits(),
            FloorToS | CeilToS | RoundToS | RintToS | FloatToHalf => hard_float && Xlen::of_word(to).is_some(),
            FToSW | FToUW => hard_float && *to == Type::I64,
            DoubleLow | DoubleHigh => (from, to) == (&Type::F64, &Type::I32),
            WordsToDouble => (from, to) == (&Type::I32, &Type::F64),
            HalfToSingle => Xlen::of_word(from).is_some() && *to == Type::F32,
            SingleToWord => (from, to) == (&Type::F32, &Type::I64),
            WordToSingle => (from, to) == (&Type::I64, &Type::F32),
            _ if from.with_lane(to.lane().clone()) != *to => false,
            _ => match (self, from.lane(), to.lane()) {
                (Trunc, Type::Int(from), Type::Int(to)) => from > to,
                (ZExt | SExt, Type::Int(from), Type::Int(to)) => from < to,
                (FConvert, Type::Float(from), Type::Float(to)) => from != to,
                (FToS | FToU, Type::Float(_), Type::Int(_)) | (SToF | UToF, Type::Int(_), Type::Float(_)) => true,
                _ => false,
            },
        }
    }

    /// Whether a machine has the operation between these types. Those that only lowering makes are tied to the
    /// instructions that they stand for; all others exist everywhere.
    pub fn exists_on(self, target: Target, from: &Type, to: &Type) -> bool {
        use Calc::*;
        let (is_rv64, in_registers) = (target.xlen() == Xlen::Rv64, target.holds(from) && target.holds(to));
        match self {
            FloorToS | CeilToS | RoundToS | RintToS | FToSW | FToUW | SingleToWord | WordToSingle => in_registers,
            DoubleLow | DoubleHigh | WordsToDouble => in_registers,
            HalfToSingle | FloatToHalf => in_registers && target.has(Extension::Zfhmin),
            ShlW | LShrW | AShrW | SDivW | UDivW | SRemW | URemW => is_rv64,
            RotLW | RotRW | ClzW | CtzW | PopcountW => is_rv64 && target.has(Extension::Zbb),
            _ => true,
        }
    }

    /// Whether the operation may remain after legalisation on some machine.
    pub fn is_legal(self) -> bool {
        self == self.unflagged() && !matches!(self.shape(), Shape::Same | Shape::Member)
    }

    /// Whether it gives a truth value, of integers or of floats.
    pub fn is_test(self) -> bool {
        matches!(self.shape(), Shape::IntTest | Shape::FloatTest)
    }

    /// Whether its two operands may change places.
    pub fn is_commutative(self) -> bool {
        use Calc::*;
        matches!(
            self,
            Add | AddNsw | Mul | MulNsw | MulHs | MulHu | And | Or | Xor | SMin | SMax | UMin | UMax | Eq | Ne
        )
    }

    /// The same operation without its promise.
    pub fn unflagged(self) -> Calc {
        match self {
            Calc::AddNsw => Calc::Add,
            Calc::SubNsw => Calc::Sub,
            Calc::MulNsw => Calc::Mul,
            Calc::ShlNsw => Calc::Shl,
            Calc::SDivExact => Calc::SDiv,
            other => other,
        }
    }
}
