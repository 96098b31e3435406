//! The instruction table. Selection, constraints, costs and printing all draw on it.

use super::Class;

/// How the assembler writes an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// `name rd, rs1, rs2`
    Regs,
    /// `name rd, rs1, imm`
    Imm,
    /// `name reg, offset(base)`
    Memory,
    /// `name rd, rs1, mode`, from `Imm::Rounding`
    Rounded,
    /// `name.aqrl rd, rs2, (rs1)`
    Atomic,
    /// Expands to a sequence of its own.
    Pseudo,
    /// As `Pseudo`, and the instruction rather than the table says which operands it has.
    Variadic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Pure,
    Load,
    Store,
    /// Keeps its place among loads, stores and its own kind.
    Ordered,
    Terminator,
}

#[derive(Clone, Copy, Debug)]
pub struct Info {
    /// The classes of the definitions, which come first among the operands.
    pub defs: &'static [Class],
    pub uses: &'static [Class],
    pub syntax: Syntax,
    pub effect: Effect,
    /// Roughly the cycles on a simple in-order core.
    pub cost: u32,
}

const X: Class = Class::Int;
const F: Class = Class::Float;

macro_rules! opcodes {
    ($(
        $(#[$doc:meta])* $variant:ident $name:literal [$($def:ident)*] [$($use:ident)*] $syntax:ident $effect:ident $cost:literal,
    )*) => {
        crate::named_enum! {
            pub enum Opcode { $($(#[$doc])* $variant = $name),* }
        }

        impl Opcode {
            pub const fn info(self) -> &'static Info {
                match self {$(
                    Self::$variant => &Info {
                        defs: &[$($def),*],
                        uses: &[$($use),*],
                        syntax: Syntax::$syntax,
                        effect: Effect::$effect,
                        cost: $cost,
                    },
                )*}
            }
        }
    };
}

opcodes! {
    Add "add" [X] [X X] Regs Pure 1,
    Sub "sub" [X] [X X] Regs Pure 1,
    And "and" [X] [X X] Regs Pure 1,
    Or "or" [X] [X X] Regs Pure 1,
    Xor "xor" [X] [X X] Regs Pure 1,
    Sll "sll" [X] [X X] Regs Pure 1,
    Srl "srl" [X] [X X] Regs Pure 1,
    Sra "sra" [X] [X X] Regs Pure 1,
    Slt "slt" [X] [X X] Regs Pure 1,
    Sltu "sltu" [X] [X X] Regs Pure 1,
    Addw "addw" [X] [X X] Regs Pure 1,
    Subw "subw" [X] [X X] Regs Pure 1,
    Sllw "sllw" [X] [X X] Regs Pure 1,
    Srlw "srlw" [X] [X X] Regs Pure 1,
    Sraw "sraw" [X] [X X] Regs Pure 1,
    /// With `Imm::Slot`, the slot's address.
    Addi "addi" [X] [X] Imm Pure 1,
    Andi "andi" [X] [X] Imm Pure 1,
    Ori "ori" [X] [X] Imm Pure 1,
    Xori "xori" [X] [X] Imm Pure 1,
    Slti "slti" [X] [X] Imm Pure 1,
    Sltiu "sltiu" [X] [X] Imm Pure 1,
    Slli "slli" [X] [X] Imm Pure 1,
    Srli "srli" [X] [X] Imm Pure 1,
    Srai "srai" [X] [X] Imm Pure 1,
    Addiw "addiw" [X] [X] Imm Pure 1,
    Slliw "slliw" [X] [X] Imm Pure 1,
    Srliw "srliw" [X] [X] Imm Pure 1,
    Sraiw "sraiw" [X] [X] Imm Pure 1,
    Lui "lui" [X] [] Imm Pure 1,
    Mv "mv" [X] [X] Regs Pure 1,
    Mul "mul" [X] [X X] Regs Pure 3,
    Mulh "mulh" [X] [X X] Regs Pure 3,
    Mulhu "mulhu" [X] [X X] Regs Pure 3,
    Mulw "mulw" [X] [X X] Regs Pure 3,
    Div "div" [X] [X X] Regs Pure 20,
    Divu "divu" [X] [X X] Regs Pure 20,
    Rem "rem" [X] [X X] Regs Pure 20,
    Remu "remu" [X] [X X] Regs Pure 20,
    Divw "divw" [X] [X X] Regs Pure 20,
    Divuw "divuw" [X] [X X] Regs Pure 20,
    Remw "remw" [X] [X X] Regs Pure 20,
    Remuw "remuw" [X] [X X] Regs Pure 20,

    /// Loads and stores take the base last, and `Imm::Int` or `Imm::Slot`. With `Imm::Symbol` or `Imm::Pool` they
    /// are pc-relative: the base is then an early definition used as scratch, which integer loads leave out.
    Lb "lb" [X] [X] Memory Load 2,
    Lbu "lbu" [X] [X] Memory Load 2,
    Lh "lh" [X] [X] Memory Load 2,
    Lhu "lhu" [X] [X] Memory Load 2,
    Lw "lw" [X] [X] Memory Load 2,
    Lwu "lwu" [X] [X] Memory Load 2,
    Ld "ld" [X] [X] Memory Load 2,
    Flw "flw" [F] [X] Memory Load 2,
    Fld "fld" [F] [X] Memory Load 2,
    Sb "sb" [] [X X] Memory Store 2,
    Sh "sh" [] [X X] Memory Store 2,
    Sw "sw" [] [X X] Memory Store 2,
    Sd "sd" [] [X X] Memory Store 2,
    Fsw "fsw" [] [F X] Memory Store 2,
    Fsd "fsd" [] [F X] Memory Store 2,

    FaddS "fadd.s" [F] [F F] Regs Pure 1,
    FsubS "fsub.s" [F] [F F] Regs Pure 1,
    FmulS "fmul.s" [F] [F F] Regs Pure 1,
    FminS "fmin.s" [F] [F F] Regs Pure 1,
    FmaxS "fmax.s" [F] [F F] Regs Pure 1,
    FsgnjS "fsgnj.s" [F] [F F] Regs Pure 1,
    FsgnjnS "fsgnjn.s" [F] [F F] Regs Pure 1,
    FdivS "fdiv.s" [F] [F F] Regs Pure 20,
    FsqrtS "fsqrt.s" [F] [F] Regs Pure 20,
    FmvS "fmv.s" [F] [F] Regs Pure 1,
    FnegS "fneg.s" [F] [F] Regs Pure 1,
    FabsS "fabs.s" [F] [F] Regs Pure 1,
    FmaddS "fmadd.s" [F] [F F F] Regs Pure 1,
    FmsubS "fmsub.s" [F] [F F F] Regs Pure 1,
    FnmaddS "fnmadd.s" [F] [F F F] Regs Pure 1,
    FnmsubS "fnmsub.s" [F] [F F F] Regs Pure 1,
    FeqS "feq.s" [X] [F F] Regs Pure 1,
    FltS "flt.s" [X] [F F] Regs Pure 1,
    FleS "fle.s" [X] [F F] Regs Pure 1,
    FcvtWS "fcvt.w.s" [X] [F] Rounded Pure 1,
    FcvtWuS "fcvt.wu.s" [X] [F] Rounded Pure 1,
    FcvtLS "fcvt.l.s" [X] [F] Rounded Pure 1,
    FcvtLuS "fcvt.lu.s" [X] [F] Rounded Pure 1,
    FcvtSW "fcvt.s.w" [F] [X] Regs Pure 1,
    FcvtSWu "fcvt.s.wu" [F] [X] Regs Pure 1,
    FcvtSL "fcvt.s.l" [F] [X] Regs Pure 1,
    FcvtSLu "fcvt.s.lu" [F] [X] Regs Pure 1,

    FaddD "fadd.d" [F] [F F] Regs Pure 1,
    FsubD "fsub.d" [F] [F F] Regs Pure 1,
    FmulD "fmul.d" [F] [F F] Regs Pure 1,
    FminD "fmin.d" [F] [F F] Regs Pure 1,
    FmaxD "fmax.d" [F] [F F] Regs Pure 1,
    FsgnjD "fsgnj.d" [F] [F F] Regs Pure 1,
    FsgnjnD "fsgnjn.d" [F] [F F] Regs Pure 1,
    FdivD "fdiv.d" [F] [F F] Regs Pure 20,
    FsqrtD "fsqrt.d" [F] [F] Regs Pure 20,
    FmvD "fmv.d" [F] [F] Regs Pure 1,
    FnegD "fneg.d" [F] [F] Regs Pure 1,
    FabsD "fabs.d" [F] [F] Regs Pure 1,
    FmaddD "fmadd.d" [F] [F F F] Regs Pure 1,
    FmsubD "fmsub.d" [F] [F F F] Regs Pure 1,
    FnmaddD "fnmadd.d" [F] [F F F] Regs Pure 1,
    FnmsubD "fnmsub.d" [F] [F F F] Regs Pure 1,
    FeqD "feq.d" [X] [F F] Regs Pure 1,
    FltD "flt.d" [X] [F F] Regs Pure 1,
    FleD "fle.d" [X] [F F] Regs Pure 1,
    FcvtWD "fcvt.w.d" [X] [F] Rounded Pure 1,
    FcvtWuD "fcvt.wu.d" [X] [F] Rounded Pure 1,
    FcvtLD "fcvt.l.d" [X] [F] Rounded Pure 1,
    FcvtLuD "fcvt.lu.d" [X] [F] Rounded Pure 1,
    FcvtDW "fcvt.d.w" [F] [X] Regs Pure 1,
    FcvtDWu "fcvt.d.wu" [F] [X] Regs Pure 1,
    FcvtDL "fcvt.d.l" [F] [X] Regs Pure 1,
    FcvtDLu "fcvt.d.lu" [F] [X] Regs Pure 1,

    FcvtSD "fcvt.s.d" [F] [F] Regs Pure 1,
    FcvtDS "fcvt.d.s" [F] [F] Regs Pure 1,
    FmvXW "fmv.x.w" [X] [F] Regs Pure 1,
    FmvXD "fmv.x.d" [X] [F] Regs Pure 1,
    FmvWX "fmv.w.x" [F] [X] Regs Pure 1,
    FmvDX "fmv.d.x" [F] [X] Regs Pure 1,

    /// The atomic operations take the operand, the address and `Imm::Ordering`.
    AmoswapW "amoswap.w" [X] [X X] Atomic Ordered 4,
    AmoaddW "amoadd.w" [X] [X X] Atomic Ordered 4,
    AmoandW "amoand.w" [X] [X X] Atomic Ordered 4,
    AmoorW "amoor.w" [X] [X X] Atomic Ordered 4,
    AmoxorW "amoxor.w" [X] [X X] Atomic Ordered 4,
    AmominW "amomin.w" [X] [X X] Atomic Ordered 4,
    AmomaxW "amomax.w" [X] [X X] Atomic Ordered 4,
    AmominuW "amominu.w" [X] [X X] Atomic Ordered 4,
    AmomaxuW "amomaxu.w" [X] [X X] Atomic Ordered 4,
    AmoswapD "amoswap.d" [X] [X X] Atomic Ordered 4,
    AmoaddD "amoadd.d" [X] [X X] Atomic Ordered 4,
    AmoandD "amoand.d" [X] [X X] Atomic Ordered 4,
    AmoorD "amoor.d" [X] [X X] Atomic Ordered 4,
    AmoxorD "amoxor.d" [X] [X X] Atomic Ordered 4,
    AmominD "amomin.d" [X] [X X] Atomic Ordered 4,
    AmomaxD "amomax.d" [X] [X X] Atomic Ordered 4,
    AmominuD "amominu.d" [X] [X X] Atomic Ordered 4,
    AmomaxuD "amomaxu.d" [X] [X X] Atomic Ordered 4,
    /// A whole `lr`/`sc` loop, so that nothing can be spilled inside it. Defines the old value and a scratch, both
    /// early; takes the address, the expected and the new value, and `Imm::Ordering`.
    CmpxchgW "cmpxchg.w" [X X] [X X X] Pseudo Ordered 8,
    CmpxchgD "cmpxchg.d" [X X] [X X X] Pseudo Ordered 8,
    /// `Imm::Ordering`: `r, rw` to acquire, `rw, w` to release, `fence.tso` for both, and `rw, rw` for `seq_cst`.
    Fence "fence" [] [] Pseudo Ordered 1,
    Unimp "unimp" [] [] Regs Ordered 1,

    /// Any `Imm::Int`, as [`constant_steps`](super::constant_steps) builds it.
    Li "li" [X] [] Pseudo Pure 1,
    /// The pc-relative address of `Imm::Symbol`.
    Lla "lla" [X] [] Pseudo Pure 2,
    /// The address of `Imm::Symbol` (offset 0), from the GOT.
    LaGot "la.got" [X] [] Pseudo Pure 3,
    /// The address of a local-exec `Imm::Symbol`, tp included.
    LaTlsLe "la.tls.le" [X] [] Pseudo Pure 3,
    /// The address of an initial-exec `Imm::Symbol` (offset 0), tp included.
    LaTlsIe "la.tls.ie" [X] [] Pseudo Pure 4,
    /// The argument of `__tls_get_addr` for `Imm::Symbol`.
    LaTlsGd "la.tls.gd" [X] [] Pseudo Pure 2,
    /// Takes `a`, `b`, `then` and `otherwise`, which is tied to the result: branches over a move unless
    /// `Imm::Cond` holds for `a` and `b`.
    Select "select" [X] [X X X X] Pseudo Pure 2,
    Fselect "fselect" [F] [X X F F] Pseudo Pure 2,
    /// Takes a size that is a multiple of 16, and the alignment as `Imm::Int`. `frame` expands it and the next three.
    Alloca "alloca" [X] [X] Pseudo Ordered 3,
    StackSave "stack_save" [X] [] Pseudo Ordered 1,
    StackRestore "stack_restore" [] [X] Pseudo Ordered 1,
    /// The stack pointer at entry. The function keeps it in s0, with ra and the caller's s0 saved just below it.
    FrameAddress "frame_address" [X] [] Pseudo Ordered 1,
    /// No code: defines the values that arrive in fixed registers. It stands only first in the entry block (where
    /// `ra` may be one of them) or first in a successor of `invoke` or `asm_goto`.
    Receive "receive" [] [] Variadic Ordered 0,
    /// `Imm::Call`. Defines the results and uses the arguments in fixed registers. Without a symbol, the last
    /// operand is the callee.
    Call "call" [] [] Variadic Ordered 2,
    /// `Imm::Asm`: its outputs, then its inputs.
    Asm "asm" [] [] Variadic Ordered 1,
    /// `Imm::Moves`: a parallel move. It exists only between `alloc` and `frame`.
    Moves "moves" [] [] Variadic Ordered 0,

    /// The only terminator whose edge has arguments.
    J "j" [] [] Pseudo Terminator 1,
    /// Edge 0 if `Imm::Cond` holds, else edge 1.
    Branch "branch" [] [X X] Pseudo Terminator 1,
    /// Defines two scratches, the first early; takes the index into `Imm::Table`.
    JumpTable "jump_table" [X X] [X] Pseudo Terminator 7,
    /// Uses the results in fixed registers.
    Ret "ret" [] [] Variadic Terminator 1,
    /// As `call`, with no definitions, after the epilogue. A direct one needs t1; an indirect callee is fixed to t1.
    Tail "tail" [] [] Variadic Terminator 2,
    /// As `call`, with no definitions: edge 0 returns and edge 1 unwinds, and each target may start with `receive`.
    Invoke "invoke" [] [] Variadic Terminator 2,
    /// As `asm`. Its outputs are bare registers within its clobber set, which each target may `receive`.
    AsmGoto "asm_goto" [] [] Variadic Terminator 1,
    Unreachable "unreachable" [] [] Pseudo Terminator 0,
}

impl Opcode {
    /// How many bytes a load or a store touches.
    pub const fn access_bytes(self) -> Option<u8> {
        use Opcode::*;
        match self {
            Lb | Lbu | Sb => Some(1),
            Lh | Lhu | Sh => Some(2),
            Lw | Lwu | Sw | Flw | Fsw => Some(4),
            Ld | Sd | Fld | Fsd => Some(8),
            _ => None,
        }
    }
}

crate::named_enum! {
    /// What a branch compares, named by its mnemonic.
    pub enum Cond {
        Eq = "beq",
        Ne = "bne",
        Lt = "blt",
        Ge = "bge",
        Ltu = "bltu",
        Geu = "bgeu",
    }
}

impl Cond {
    pub const fn inverse(self) -> Cond {
        match self {
            Cond::Eq => Cond::Ne,
            Cond::Ne => Cond::Eq,
            Cond::Lt => Cond::Ge,
            Cond::Ge => Cond::Lt,
            Cond::Ltu => Cond::Geu,
            Cond::Geu => Cond::Ltu,
        }
    }

    pub const fn holds(self, a: u64, b: u64) -> bool {
        match self {
            Cond::Eq => a == b,
            Cond::Ne => a != b,
            Cond::Lt => (a as i64) < b as i64,
            Cond::Ge => a as i64 >= b as i64,
            Cond::Ltu => a < b,
            Cond::Geu => a >= b,
        }
    }
}

crate::named_enum! {
    pub enum Rounding {
        NearestEven = "rne",
        TowardZero = "rtz",
        Down = "rdn",
        Up = "rup",
        NearestAway = "rmm",
        Dynamic = "dyn",
    }
}
