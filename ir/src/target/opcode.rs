//! The instruction table. Validation, selection, costs, sizes and printing all draw on it.

use super::{Class, Compressed, Effect, Extension, Immediate, Info, Syntax, Unit, Xlen};

const X: Class = Class::Int;
const F: Class = Class::Float;

const BOTH: Option<Xlen> = None;
const RV64: Option<Xlen> = Some(Xlen::Rv64);

const NEVER: Compressed = Compressed::Never;
const ALWAYS: Compressed = Compressed::Always;
const FIRST: Compressed = Compressed::InPlace { commutes: false, narrow: false };
const EITHER: Compressed = Compressed::InPlace { commutes: true, narrow: false };
const NARROW_FIRST: Compressed = Compressed::InPlace { commutes: false, narrow: true };
const NARROW_EITHER: Compressed = Compressed::InPlace { commutes: true, narrow: true };
const ADD_IMMEDIATE: Compressed = Compressed::AddImmediate;
const UPPER: Compressed = Compressed::Upper;
const ACCESS: Compressed = Compressed::Access;
const ACCESS_ON_RV32: Compressed = Compressed::AccessOnRv32;

macro_rules! opcodes {
    ($(
        $(#[$doc:meta])* $variant:ident $name:literal [$($def:ident)*] [$($use:ident)*] ($($immediate:tt)+)
        $syntax:ident $effect:ident $extension:ident $xlen:ident $unit:ident $length:literal $compressed:ident,
    )*) => {
        crate::named_enum! {
            /// The machine instructions, with the pseudo-instructions.
            pub enum Opcode { $($(#[$doc])* $variant = $name),* }
        }

        impl Opcode {
            /// The instruction's row.
            pub const fn info(self) -> &'static Info {
                match self {$(
                    Self::$variant => &Info {
                        defs: &[$($def),*],
                        uses: &[$($use),*],
                        immediate: Immediate::$($immediate)+,
                        syntax: Syntax::$syntax,
                        effect: Effect::$effect,
                        extension: Extension::$extension,
                        xlen: $xlen,
                        unit: Unit::$unit,
                        length: $length,
                        compressed: $compressed,
                    },
                )*}
            }
        }
    };
}

// Name, definitions, uses, immediate, syntax, effect, extension, XLEN, unit, length and compressed form.
opcodes! {
    Add "add" [X] [X X] (None) Regs Pure I BOTH Alu 1 EITHER,
    Sub "sub" [X] [X X] (None) Regs Pure I BOTH Alu 1 NARROW_FIRST,
    And "and" [X] [X X] (None) Regs Pure I BOTH Alu 1 NARROW_EITHER,
    Or "or" [X] [X X] (None) Regs Pure I BOTH Alu 1 NARROW_EITHER,
    Xor "xor" [X] [X X] (None) Regs Pure I BOTH Alu 1 NARROW_EITHER,
    Sll "sll" [X] [X X] (None) Regs Pure I BOTH Alu 1 NEVER,
    Srl "srl" [X] [X X] (None) Regs Pure I BOTH Alu 1 NEVER,
    Sra "sra" [X] [X X] (None) Regs Pure I BOTH Alu 1 NEVER,
    Slt "slt" [X] [X X] (None) Regs Pure I BOTH Alu 1 NEVER,
    Sltu "sltu" [X] [X X] (None) Regs Pure I BOTH Alu 1 NEVER,
    Addw "addw" [X] [X X] (None) Regs Pure I RV64 Alu 1 NARROW_EITHER,
    Subw "subw" [X] [X X] (None) Regs Pure I RV64 Alu 1 NARROW_FIRST,
    Sllw "sllw" [X] [X X] (None) Regs Pure I RV64 Alu 1 NEVER,
    Srlw "srlw" [X] [X X] (None) Regs Pure I RV64 Alu 1 NEVER,
    Sraw "sraw" [X] [X X] (None) Regs Pure I RV64 Alu 1 NEVER,
    /// With `Imm::Slot`, the slot's address.
    Addi "addi" [X] [X] (Signed12) Imm Pure I BOTH Alu 1 ADD_IMMEDIATE,
    Andi "andi" [X] [X] (Signed12) Imm Pure I BOTH Alu 1 NARROW_FIRST,
    Ori "ori" [X] [X] (Signed12) Imm Pure I BOTH Alu 1 NEVER,
    Xori "xori" [X] [X] (Signed12) Imm Pure I BOTH Alu 1 NEVER,
    Slti "slti" [X] [X] (Signed12) Imm Pure I BOTH Alu 1 NEVER,
    Sltiu "sltiu" [X] [X] (Signed12) Imm Pure I BOTH Alu 1 NEVER,
    Slli "slli" [X] [X] (Shift) Imm Pure I BOTH Alu 1 FIRST,
    Srli "srli" [X] [X] (Shift) Imm Pure I BOTH Alu 1 NARROW_FIRST,
    Srai "srai" [X] [X] (Shift) Imm Pure I BOTH Alu 1 NARROW_FIRST,
    Addiw "addiw" [X] [X] (Signed12) Imm Pure I RV64 Alu 1 FIRST,
    Slliw "slliw" [X] [X] (Shift32) Imm Pure I RV64 Alu 1 NEVER,
    Srliw "srliw" [X] [X] (Shift32) Imm Pure I RV64 Alu 1 NEVER,
    Sraiw "sraiw" [X] [X] (Shift32) Imm Pure I RV64 Alu 1 NEVER,
    Lui "lui" [X] [] (Unsigned20) Imm Pure I BOTH Alu 1 UPPER,
    Mv "mv" [X] [X] (None) Regs Pure I BOTH Alu 1 ALWAYS,

    Mul "mul" [X] [X X] (None) Regs Pure M BOTH Multiply 1 NEVER,
    Mulh "mulh" [X] [X X] (None) Regs Pure M BOTH Multiply 1 NEVER,
    Mulhu "mulhu" [X] [X X] (None) Regs Pure M BOTH Multiply 1 NEVER,
    Mulw "mulw" [X] [X X] (None) Regs Pure M RV64 MultiplyWord 1 NEVER,
    Div "div" [X] [X X] (None) Regs Pure M BOTH Divide 1 NEVER,
    Divu "divu" [X] [X X] (None) Regs Pure M BOTH Divide 1 NEVER,
    Rem "rem" [X] [X X] (None) Regs Pure M BOTH Divide 1 NEVER,
    Remu "remu" [X] [X X] (None) Regs Pure M BOTH Divide 1 NEVER,
    Divw "divw" [X] [X X] (None) Regs Pure M RV64 Divide 1 NEVER,
    Divuw "divuw" [X] [X X] (None) Regs Pure M RV64 Divide 1 NEVER,
    Remw "remw" [X] [X X] (None) Regs Pure M RV64 Divide 1 NEVER,
    Remuw "remuw" [X] [X X] (None) Regs Pure M RV64 Divide 1 NEVER,

    /// Loads and stores take the base last, and `Imm::Int` or `Imm::Slot`. With `Imm::Symbol` or `Imm::Pool` they
    /// build the address themselves: the base is then an early definition used as scratch, which integer loads leave out.
    Lb "lb" [X] [X] (Offset(1)) Memory Load I BOTH Load 1 NEVER,
    Lbu "lbu" [X] [X] (Offset(1)) Memory Load I BOTH Load 1 NEVER,
    Lh "lh" [X] [X] (Offset(2)) Memory Load I BOTH Load 1 NEVER,
    Lhu "lhu" [X] [X] (Offset(2)) Memory Load I BOTH Load 1 NEVER,
    Lw "lw" [X] [X] (Offset(4)) Memory Load I BOTH Load 1 ACCESS,
    Lwu "lwu" [X] [X] (Offset(4)) Memory Load I RV64 Load 1 NEVER,
    Ld "ld" [X] [X] (Offset(8)) Memory Load I RV64 Load 1 ACCESS,
    Flw "flw" [F] [X] (Offset(4)) Memory Load F BOTH Load 1 ACCESS_ON_RV32,
    Fld "fld" [F] [X] (Offset(8)) Memory Load D BOTH Load 1 ACCESS,
    Sb "sb" [] [X X] (Offset(1)) Memory Store I BOTH Store 1 NEVER,
    Sh "sh" [] [X X] (Offset(2)) Memory Store I BOTH Store 1 NEVER,
    Sw "sw" [] [X X] (Offset(4)) Memory Store I BOTH Store 1 ACCESS,
    Sd "sd" [] [X X] (Offset(8)) Memory Store I RV64 Store 1 ACCESS,
    Fsw "fsw" [] [F X] (Offset(4)) Memory Store F BOTH Store 1 ACCESS_ON_RV32,
    Fsd "fsd" [] [F X] (Offset(8)) Memory Store D BOTH Store 1 ACCESS,

    FaddS "fadd.s" [F] [F F] (None) Regs Pure F BOTH Float 1 NEVER,
    FsubS "fsub.s" [F] [F F] (None) Regs Pure F BOTH Float 1 NEVER,
    FmulS "fmul.s" [F] [F F] (None) Regs Pure F BOTH Float 1 NEVER,
    FminS "fmin.s" [F] [F F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FmaxS "fmax.s" [F] [F F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FsgnjS "fsgnj.s" [F] [F F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FsgnjnS "fsgnjn.s" [F] [F F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FdivS "fdiv.s" [F] [F F] (None) Regs Pure F BOTH FloatDivide 1 NEVER,
    FsqrtS "fsqrt.s" [F] [F] (None) Regs Pure F BOTH FloatDivide 1 NEVER,
    FmvS "fmv.s" [F] [F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FnegS "fneg.s" [F] [F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FabsS "fabs.s" [F] [F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FmaddS "fmadd.s" [F] [F F F] (None) Regs Pure F BOTH Float 1 NEVER,
    FmsubS "fmsub.s" [F] [F F F] (None) Regs Pure F BOTH Float 1 NEVER,
    FnmaddS "fnmadd.s" [F] [F F F] (None) Regs Pure F BOTH Float 1 NEVER,
    FnmsubS "fnmsub.s" [F] [F F F] (None) Regs Pure F BOTH Float 1 NEVER,
    FeqS "feq.s" [X] [F F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FltS "flt.s" [X] [F F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FleS "fle.s" [X] [F F] (None) Regs Pure F BOTH FloatSimple 1 NEVER,
    FcvtWS "fcvt.w.s" [X] [F] (Rounding) Rounded Pure F BOTH FloatConvert 1 NEVER,
    FcvtWuS "fcvt.wu.s" [X] [F] (Rounding) Rounded Pure F BOTH FloatConvert 1 NEVER,
    FcvtLS "fcvt.l.s" [X] [F] (Rounding) Rounded Pure F RV64 FloatConvert 1 NEVER,
    FcvtLuS "fcvt.lu.s" [X] [F] (Rounding) Rounded Pure F RV64 FloatConvert 1 NEVER,
    FcvtSW "fcvt.s.w" [F] [X] (None) Regs Pure F BOTH FloatConvert 1 NEVER,
    FcvtSWu "fcvt.s.wu" [F] [X] (None) Regs Pure F BOTH FloatConvert 1 NEVER,
    FcvtSL "fcvt.s.l" [F] [X] (None) Regs Pure F RV64 FloatConvert 1 NEVER,
    FcvtSLu "fcvt.s.lu" [F] [X] (None) Regs Pure F RV64 FloatConvert 1 NEVER,

    FaddD "fadd.d" [F] [F F] (None) Regs Pure D BOTH Double 1 NEVER,
    FsubD "fsub.d" [F] [F F] (None) Regs Pure D BOTH Double 1 NEVER,
    FmulD "fmul.d" [F] [F F] (None) Regs Pure D BOTH Double 1 NEVER,
    FminD "fmin.d" [F] [F F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FmaxD "fmax.d" [F] [F F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FsgnjD "fsgnj.d" [F] [F F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FsgnjnD "fsgnjn.d" [F] [F F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FdivD "fdiv.d" [F] [F F] (None) Regs Pure D BOTH DoubleDivide 1 NEVER,
    FsqrtD "fsqrt.d" [F] [F] (None) Regs Pure D BOTH DoubleDivide 1 NEVER,
    FmvD "fmv.d" [F] [F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FnegD "fneg.d" [F] [F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FabsD "fabs.d" [F] [F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FmaddD "fmadd.d" [F] [F F F] (None) Regs Pure D BOTH Double 1 NEVER,
    FmsubD "fmsub.d" [F] [F F F] (None) Regs Pure D BOTH Double 1 NEVER,
    FnmaddD "fnmadd.d" [F] [F F F] (None) Regs Pure D BOTH Double 1 NEVER,
    FnmsubD "fnmsub.d" [F] [F F F] (None) Regs Pure D BOTH Double 1 NEVER,
    FeqD "feq.d" [X] [F F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FltD "flt.d" [X] [F F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FleD "fle.d" [X] [F F] (None) Regs Pure D BOTH FloatSimple 1 NEVER,
    FcvtWD "fcvt.w.d" [X] [F] (Rounding) Rounded Pure D BOTH FloatConvert 1 NEVER,
    FcvtWuD "fcvt.wu.d" [X] [F] (Rounding) Rounded Pure D BOTH FloatConvert 1 NEVER,
    FcvtLD "fcvt.l.d" [X] [F] (Rounding) Rounded Pure D RV64 FloatConvert 1 NEVER,
    FcvtLuD "fcvt.lu.d" [X] [F] (Rounding) Rounded Pure D RV64 FloatConvert 1 NEVER,
    FcvtDW "fcvt.d.w" [F] [X] (None) Regs Pure D BOTH FloatConvert 1 NEVER,
    FcvtDWu "fcvt.d.wu" [F] [X] (None) Regs Pure D BOTH FloatConvert 1 NEVER,
    FcvtDL "fcvt.d.l" [F] [X] (None) Regs Pure D RV64 FloatConvert 1 NEVER,
    FcvtDLu "fcvt.d.lu" [F] [X] (None) Regs Pure D RV64 FloatConvert 1 NEVER,

    FcvtSD "fcvt.s.d" [F] [F] (None) Regs Pure D BOTH FloatConvert 1 NEVER,
    FcvtDS "fcvt.d.s" [F] [F] (None) Regs Pure D BOTH FloatConvert 1 NEVER,
    FmvXW "fmv.x.w" [X] [F] (None) Regs Pure F BOTH FloatConvert 1 NEVER,
    FmvXD "fmv.x.d" [X] [F] (None) Regs Pure D RV64 FloatConvert 1 NEVER,
    FmvWX "fmv.w.x" [F] [X] (None) Regs Pure F BOTH FloatConvert 1 NEVER,
    FmvDX "fmv.d.x" [F] [X] (None) Regs Pure D RV64 FloatConvert 1 NEVER,

    /// In its register, a half lies in the low bits of a single whose other bits are set.
    FmvXH "fmv.x.h" [X] [F] (None) Regs Pure Zfhmin BOTH FloatConvert 1 NEVER,
    FmvHX "fmv.h.x" [F] [X] (None) Regs Pure Zfhmin BOTH FloatConvert 1 NEVER,
    FcvtSH "fcvt.s.h" [F] [F] (None) Regs Pure Zfhmin BOTH FloatConvert 1 NEVER,
    FcvtHS "fcvt.h.s" [F] [F] (None) Regs Pure Zfhmin BOTH FloatConvert 1 NEVER,
    /// It needs D too, as a double in a register does.
    FcvtHD "fcvt.h.d" [F] [F] (None) Regs Pure Zfhmin BOTH FloatConvert 1 NEVER,

    Sh1add "sh1add" [X] [X X] (None) Regs Pure Zba BOTH Bits 1 NEVER,
    Sh2add "sh2add" [X] [X X] (None) Regs Pure Zba BOTH Bits 1 NEVER,
    Sh3add "sh3add" [X] [X X] (None) Regs Pure Zba BOTH Bits 1 NEVER,
    AddUw "add.uw" [X] [X X] (None) Regs Pure Zba RV64 Alu 1 NEVER,
    Sh1addUw "sh1add.uw" [X] [X X] (None) Regs Pure Zba RV64 Bits 1 NEVER,
    Sh2addUw "sh2add.uw" [X] [X X] (None) Regs Pure Zba RV64 Bits 1 NEVER,
    Sh3addUw "sh3add.uw" [X] [X X] (None) Regs Pure Zba RV64 Bits 1 NEVER,
    SlliUw "slli.uw" [X] [X] (Shift) Imm Pure Zba RV64 Alu 1 NEVER,

    Andn "andn" [X] [X X] (None) Regs Pure Zbb BOTH Alu 1 NEVER,
    Orn "orn" [X] [X X] (None) Regs Pure Zbb BOTH Alu 1 NEVER,
    Xnor "xnor" [X] [X X] (None) Regs Pure Zbb BOTH Alu 1 NEVER,
    Min "min" [X] [X X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Max "max" [X] [X X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Minu "minu" [X] [X X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Maxu "maxu" [X] [X X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Rol "rol" [X] [X X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Ror "ror" [X] [X X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Rori "rori" [X] [X] (Shift) Imm Pure Zbb BOTH Bits 1 NEVER,
    Clz "clz" [X] [X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Ctz "ctz" [X] [X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Cpop "cpop" [X] [X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    SextB "sext.b" [X] [X] (None) Regs Pure Zbb BOTH Alu 1 NEVER,
    SextH "sext.h" [X] [X] (None) Regs Pure Zbb BOTH Alu 1 NEVER,
    ZextH "zext.h" [X] [X] (None) Regs Pure Zbb BOTH Alu 1 NEVER,
    Rev8 "rev8" [X] [X] (None) Regs Pure Zbb BOTH Bits 1 NEVER,
    Rolw "rolw" [X] [X X] (None) Regs Pure Zbb RV64 Bits 1 NEVER,
    Rorw "rorw" [X] [X X] (None) Regs Pure Zbb RV64 Bits 1 NEVER,
    Roriw "roriw" [X] [X] (Shift32) Imm Pure Zbb RV64 Bits 1 NEVER,
    Clzw "clzw" [X] [X] (None) Regs Pure Zbb RV64 Bits 1 NEVER,
    Ctzw "ctzw" [X] [X] (None) Regs Pure Zbb RV64 Bits 1 NEVER,
    Cpopw "cpopw" [X] [X] (None) Regs Pure Zbb RV64 Bits 1 NEVER,

    Bclr "bclr" [X] [X X] (None) Regs Pure Zbs BOTH Alu 1 NEVER,
    Bext "bext" [X] [X X] (None) Regs Pure Zbs BOTH Alu 1 NEVER,
    Binv "binv" [X] [X X] (None) Regs Pure Zbs BOTH Alu 1 NEVER,
    Bset "bset" [X] [X X] (None) Regs Pure Zbs BOTH Alu 1 NEVER,
    Bclri "bclri" [X] [X] (Shift) Imm Pure Zbs BOTH Alu 1 NEVER,
    Bexti "bexti" [X] [X] (Shift) Imm Pure Zbs BOTH Alu 1 NEVER,
    Binvi "binvi" [X] [X] (Shift) Imm Pure Zbs BOTH Alu 1 NEVER,
    Bseti "bseti" [X] [X] (Shift) Imm Pure Zbs BOTH Alu 1 NEVER,

    CzeroEqz "czero.eqz" [X] [X X] (None) Regs Pure Zicond BOTH Alu 1 NEVER,
    CzeroNez "czero.nez" [X] [X X] (None) Regs Pure Zicond BOTH Alu 1 NEVER,

    /// The atomic operations take the operand and the address.
    AmoswapW "amoswap.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmoaddW "amoadd.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmoandW "amoand.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmoorW "amoor.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmoxorW "amoxor.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmominW "amomin.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmomaxW "amomax.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmominuW "amominu.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmomaxuW "amomaxu.w" [X] [X X] (Ordering) Atomic Ordered A BOTH Atomic 1 NEVER,
    AmoswapD "amoswap.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmoaddD "amoadd.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmoandD "amoand.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmoorD "amoor.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmoxorD "amoxor.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmominD "amomin.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmomaxD "amomax.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmominuD "amominu.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    AmomaxuD "amomaxu.d" [X] [X X] (Ordering) Atomic Ordered A RV64 Atomic 1 NEVER,
    /// A whole `lr`/`sc` loop, so that nothing can be spilled inside it. Defines the old value and a scratch, both
    /// early; takes the address, the expected and the new value.
    CmpxchgW "cmpxchg.w" [X X] [X X X] (Ordering) Pseudo Ordered A BOTH Atomic 4 NEVER,
    CmpxchgD "cmpxchg.d" [X X] [X X X] (Ordering) Pseudo Ordered A RV64 Atomic 4 NEVER,
    /// `r, rw` to acquire, `rw, w` to release, `fence.tso` for both, and `rw, rw` for `seq_cst`.
    Fence "fence" [] [] (Ordering) Pseudo Ordered I BOTH Alu 1 NEVER,
    Unimp "unimp" [] [] (None) Regs Ordered I BOTH Alu 1 NEVER,

    /// A constant, sign-extended from the width of a register, as [`constant_steps`](super::constant_steps) builds it.
    Li "li" [X] [] (Integer) Pseudo Pure I BOTH Alu 1 NEVER,
    /// The address of a symbol: absolute or pc-relative, [as the target has it](super::Target::is_absolute).
    Lla "lla" [X] [] (Address) Pseudo Pure I BOTH Alu 2 NEVER,
    /// The address of a symbol, from the GOT.
    LaGot "la.got" [X] [] (Symbol) Pseudo Pure I BOTH Load 2 NEVER,
    /// The address of a local-exec symbol, tp included.
    LaTlsLe "la.tls.le" [X] [] (Address) Pseudo Pure I BOTH Alu 3 NEVER,
    /// The address of an initial-exec symbol, tp included.
    LaTlsIe "la.tls.ie" [X] [] (Symbol) Pseudo Pure I BOTH Load 3 NEVER,
    /// The argument of `__tls_get_addr` for a symbol.
    LaTlsGd "la.tls.gd" [X] [] (Address) Pseudo Pure I BOTH Alu 2 NEVER,
    /// Takes `a`, `b`, `then` and `otherwise`, which is tied to the result: branches over a move unless
    /// the condition holds for `a` and `b`.
    Select "select" [X] [X X X X] (Condition) Pseudo Pure I BOTH Branch 2 NEVER,
    Fselect "fselect" [F] [X X F F] (Condition) Pseudo Pure F BOTH Branch 2 NEVER,
    /// Takes a size that is a multiple of 16. `frame` expands it and the next three.
    Alloca "alloca" [X] [X] (Alignment) Pseudo Ordered I BOTH Alu 3 NEVER,
    StackSave "stack_save" [X] [] (None) Pseudo Ordered I BOTH Alu 1 NEVER,
    StackRestore "stack_restore" [] [X] (None) Pseudo Ordered I BOTH Alu 1 NEVER,
    /// The frame pointer. The function keeps it in s0, with ra and the caller's s0 saved just below it.
    FrameAddress "frame_address" [X] [] (None) Pseudo Ordered I BOTH Alu 1 NEVER,
    /// Only `frame` writes it. It lowers sp, which it defines, to the address that it takes: it adds the immediate to sp
    /// again and again, the last time less, and stores zero at each stop. An address above sp counts as zero.
    Probe "probe" [X] [X] (Signed12) Pseudo Ordered I BOTH Store 8 NEVER,
    /// No code, like the next: as [the typed operation](crate::typed::Op::LifetimeStart). Both outlast `frame`.
    LifetimeStart "lifetime_start" [] [] (Object) Pseudo Ordered I BOTH Alu 0 NEVER,
    LifetimeEnd "lifetime_end" [] [] (Object) Pseudo Ordered I BOTH Alu 0 NEVER,
    /// No code: defines one of the function's labels. In a successor of `asm_goto`, that is where the block starts.
    Label "label" [] [] (Symbol) Pseudo Ordered I BOTH Alu 0 NEVER,

    /// No code: defines the values that arrive in fixed registers. It stands only first in the entry block (where
    /// `ra` may be one of them) or first in a successor of `invoke` or `asm_goto`.
    Receive "receive" [] [] (None) Variadic Ordered I BOTH Alu 0 NEVER,
    /// Defines the results and uses the arguments in fixed registers. Without a symbol, the last operand is the callee.
    Call "call" [] [] (Callee) Variadic Ordered I BOTH Branch 2 NEVER,
    /// Its outputs, then its inputs.
    Asm "asm" [] [] (Template) Variadic Ordered I BOTH Alu 1 NEVER,
    /// Any instruction of the vector extension: its results, then its operands. [`Rvv`](crate::rvv::Rvv) says which.
    Vector "vector" [] [] (Vector) Variadic Ordered V RV64 Alu 1 NEVER,
    /// A parallel move. It exists only between `alloc` and `frame`.
    Moves "moves" [] [] (Moves) Variadic Ordered I BOTH Alu 0 NEVER,

    /// The only terminator whose edge has arguments.
    J "j" [] [] (None) Pseudo Terminator I BOTH Branch 1 NEVER,
    /// Edge 0 if the condition holds, else edge 1.
    Branch "branch" [] [X X] (Condition) Pseudo Terminator I BOTH Branch 1 NEVER,
    /// Defines two scratches, the first early; takes the index into the table.
    JumpTable "jump_table" [X X] [X] (Table) Pseudo Terminator I BOTH Load 6 NEVER,
    /// Jumps to an address. Each edge has a label, which is the start of that edge's target.
    JumpIndirect "jump_indirect" [] [X] (Labels) Pseudo Terminator I BOTH Branch 1 ALWAYS,
    /// Uses the results in fixed registers.
    Ret "ret" [] [] (None) Variadic Terminator I BOTH Branch 1 ALWAYS,
    /// As `call`, with no definitions, after the epilogue. A direct one needs t1; an indirect callee is fixed to t1.
    Tail "tail" [] [] (Callee) Variadic Terminator I BOTH Branch 2 NEVER,
    /// As `call`, with no definitions: edge 0 returns and edge 1 unwinds, and each target may start with `receive`.
    Invoke "invoke" [] [] (Callee) Variadic Terminator I BOTH Branch 2 NEVER,
    /// As `asm`. Its outputs are bare registers within its clobber set, which each target may `receive`.
    AsmGoto "asm_goto" [] [] (Template) Variadic Terminator I BOTH Alu 1 NEVER,
    Unreachable "unreachable" [] [] (None) Pseudo Terminator I BOTH Alu 0 NEVER,
}

impl Opcode {
    /// How many bytes a load or a store touches.
    pub const fn access_bytes(self) -> Option<u8> {
        if let Immediate::Offset(bytes) = self.info().immediate { Some(bytes) } else { None }
    }
}
