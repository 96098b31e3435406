//! The operations that readers hand over as the source has them. The `expand` pass lowers each to simpler ones or to a
//! library call, as suits the target.

use crate::Type;

/// The types of an intrinsic's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yields {
    /// No result.
    Nothing,
    /// The type of the first operand.
    Same,
    /// `i1`, in as many lanes as the first operand has.
    Truth,
    /// Integers of a width that the instruction states, in as many lanes as the first operand has.
    Integer,
    /// The lane type of the first operand.
    Lane,
    /// An `i32`.
    Int32,
    /// Two results: the type of the operand, and `i32`.
    WithExponent,
    /// Two results of the type of the operand.
    Twice,
}

macro_rules! intrinsics {
    ($($(#[$doc:meta])* $variant:ident $name:literal $operands:literal $yields:ident,)*) => {
        crate::named_enum! {
            /// The operations that `expand` lowers.
            pub enum Intrinsic { $($(#[$doc])* $variant = $name),* }
        }

        impl Intrinsic {
            /// A letter for each operand: see [`accepts`](Self::accepts).
            pub const fn operands(self) -> &'static str {
                match self { $(Self::$variant => $operands),* }
            }

            /// How its results' types follow from its operands'.
            pub const fn yields(self) -> Yields {
                match self { $(Self::$variant => Yields::$yields),* }
            }
        }
    };
}

intrinsics! {
    /// -1, 0 or 1, as the first is less, equal or greater.
    SCmp "scmp" "I=" Integer,
    UCmp "ucmp" "I=" Integer,
    /// A left shift that gives the nearest bound if it loses a bit. Poison if the amount is the width or more.
    SShlSat "sshl_sat" "I=" Same,
    UShlSat "ushl_sat" "I=" Same,

    /// `a * b + c`, rounded once if a register holds the format, and otherwise twice.
    FMulAdd "fmuladd" "F==" Same,
    /// A product that may be fused with a sum or a difference of this kind.
    FMulContract "fmul_contract" "F=" Same,
    FAddContract "fadd_contract" "F=" Same,
    FSubContract "fsub_contract" "F=" Same,
    /// As `fmin`, but the canonical NaN if either operand is a NaN.
    FMinimum "fminimum" "F=" Same,
    FMaximum "fmaximum" "F=" Same,
    /// Whether the value is in a class that the mask has. From bit 0 on, they are signalling NaN, quiet NaN, and the
    /// classes from negative infinity to positive infinity.
    IsClass "is_class" "Fk" Truth,
    /// Rounds towards zero, to the nearest bound if out of range, and a NaN to zero.
    FToSSat "ftos_sat" "F" Integer,
    FToUSat "ftou_sat" "F" Integer,
    /// `round`, then to a signed integer of at most 64 bits. Out of range the result is unspecified, but not poison.
    LRound "lround" "F" Integer,
    LRint "lrint" "F" Integer,
    /// As `flt`, but when strict it raises no flag for a quiet NaN.
    FLtQuiet "flt_quiet" "F=" Truth,
    FLeQuiet "fle_quiet" "F=" Truth,
    /// As `feq`, but when strict it raises "invalid" for a quiet NaN too.
    FEqSignalling "feq_signalling" "F=" Truth,

    /// C's `sqrt`, which may set `errno`.
    Sqrt "sqrt" "f" Same,
    /// The function of C's library by that name, without `errno`, like those down to `modf`.
    Sin "sin" "F" Same,
    Cos "cos" "F" Same,
    Tan "tan" "F" Same,
    ASin "asin" "F" Same,
    ACos "acos" "F" Same,
    ATan "atan" "F" Same,
    SinH "sinh" "F" Same,
    CosH "cosh" "F" Same,
    TanH "tanh" "F" Same,
    Exp "exp" "F" Same,
    Exp2 "exp2" "F" Same,
    Exp10 "exp10" "F" Same,
    Log "log" "F" Same,
    Log2 "log2" "F" Same,
    Log10 "log10" "F" Same,
    NearbyInt "nearbyint" "F" Same,
    RoundEven "roundeven" "F" Same,
    Pow "pow" "F=" Same,
    ATan2 "atan2" "F=" Same,
    LdExp "ldexp" "FJ" Same,
    FrExp "frexp" "f" WithExponent,
    /// The fraction, and the whole part.
    ModF "modf" "f" Twice,
    /// A power with an integer exponent.
    PowI "powi" "Fw" Same,
    /// The rounding mode, numbered as by C's `FLT_ROUNDS`.
    GetRounding "get_rounding" "" Int32,
    SetRounding "set_rounding" "w" Nothing,

    /// Combines the lanes by the operation that it names, in order, like the other reductions.
    ReduceAdd "reduce_add" "V" Lane,
    ReduceMul "reduce_mul" "V" Lane,
    ReduceAnd "reduce_and" "V" Lane,
    ReduceOr "reduce_or" "V" Lane,
    ReduceXor "reduce_xor" "V" Lane,
    ReduceSMin "reduce_smin" "V" Lane,
    ReduceSMax "reduce_smax" "V" Lane,
    ReduceUMin "reduce_umin" "V" Lane,
    ReduceUMax "reduce_umax" "V" Lane,
    /// It starts from its first operand, like the next.
    ReduceFAdd "reduce_fadd" "fW" Lane,
    ReduceFMul "reduce_fmul" "fW" Lane,
    ReduceFMin "reduce_fmin" "W" Lane,
    ReduceFMax "reduce_fmax" "W" Lane,
    ReduceFMinimum "reduce_fminimum" "W" Lane,
    ReduceFMaximum "reduce_fmaximum" "W" Lane,
    /// The lane at an index that is no constant. Poison past the end, like the next.
    ExtractLane "extract_lane" "Ai" Lane,
    InsertLane "insert_lane" "Ali" Same,

    /// Makes what was stored from one address up to another visible to instruction fetch.
    ClearCache "clear_cache" "pp" Nothing,
}

impl Intrinsic {
    /// Whether operands have the types that it takes, where an address is a `word`.
    ///
    /// | Letter | Operand |
    /// |---|---|
    /// | `I`, `F` | Integers or floats, as a scalar or a vector |
    /// | `J` | Integers, in as many lanes as the first operand has |
    /// | `=`, `l` | The first operand's type, and its lane type |
    /// | `A`, `V`, `W` | Any vector, one of integers, and one of the first operand's floats |
    /// | `i`, `f`, `p` | An integer, a float, an address |
    /// | `w`, `k` | An `i32`, and one that is a constant |
    pub fn accepts(self, operands: &[&Type], word: &Type) -> bool {
        let fits = |(letter, &ty): (char, &&Type)| {
            let (first, is_vector) = (operands[0], matches!(ty, Type::Vector(_)));
            match letter {
                'I' => ty.lane().is_int(),
                'F' => ty.lane().is_float(),
                'J' => ty.lane().is_int() && *ty == first.with_lane(ty.lane().clone()),
                '=' => ty == first,
                'l' => ty == first.lane(),
                'A' => is_vector,
                'V' => is_vector && ty.lane().is_int(),
                'W' => is_vector && ty.lane().is_float() && ty.lane() == first.lane(),
                'i' => ty.is_int(),
                'f' => ty.is_float(),
                'p' => ty == word,
                _ => *ty == Type::I32,
            }
        };
        operands.len() == self.operands().len() && self.operands().chars().zip(operands).all(fits)
    }

    /// The types of the results, given the first operand's. `None` if the instruction must state it.
    pub fn results(self, first: Option<&Type>) -> Option<Vec<Type>> {
        Some(match self.yields() {
            Yields::Nothing => Vec::new(),
            Yields::Same => vec![first?.clone()],
            Yields::Truth => vec![first?.with_lane(Type::I1)],
            Yields::Integer => return None,
            Yields::Lane => vec![first?.lane().clone()],
            Yields::Int32 => vec![Type::I32],
            Yields::WithExponent => vec![first?.clone(), Type::I32],
            Yields::Twice => vec![first?.clone(); 2],
        })
    }

    /// The name of the operation that a reduction applies.
    pub fn reduces_by(self) -> Option<&'static str> {
        self.name().strip_prefix("reduce_")
    }
}
