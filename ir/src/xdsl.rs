//! The instructions that xDSL has an operation for, which serve both reading and writing.

/// How xDSL spells one instruction. The operation's name is the dialect, a dot and the mnemonic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct XdslInstruction {
    /// Where `rv32` has the instruction too, this is `rv64`.
    pub dialect: &'static str,
    /// The type of its `immediate` attribute, if it has one.
    pub immediate: Option<&'static str>,
    /// Its first operand is tied to its result, and is left out of the assembly.
    pub tied: bool,
}

impl XdslInstruction {
    /// Looks up a mnemonic. Control flow, control registers and Snitch's streams are not among these.
    #[rustfmt::skip]
    pub fn find(mnemonic: &str) -> Option<Self> {
        let (dialect, immediate) = match mnemonic {
            "add" | "sub" | "and" | "or" | "xor" | "sll" | "srl" | "sra" | "slt" | "sltu" | "addw" | "subw" | "sllw"
            | "srlw" | "sraw" | "mul" | "mulh" | "mulhsu" | "mulhu" | "mulw" | "div" | "divu" | "divw" | "divuw" | "rem"
            | "remu" | "remw" | "remuw" | "mv" | "seqz" | "snez" | "zext.b" | "zext.h" | "zext.w" | "sext.b" | "sext.h"
            | "sext.w" | "nop" | "ebreak" | "wfi" => ("riscv", None),
            "addi" | "slti" | "sltiu" | "andi" | "ori" | "xori" | "sraiw" | "lb" | "lbu" | "lh" | "lhu" | "lw" | "sb"
            | "sh" | "sw" => ("riscv", Some("si12")),
            "flw" | "fld" | "fsw" | "fsd" => ("riscv", Some("i12")),
            "lui" => ("riscv", Some("i20")),
            "li" => ("rv64", Some("i64")),
            "ld" | "sd" => ("rv64", Some("si12")),
            "slli" | "srli" | "srai" | "slliw" | "srliw" | "bclri" | "bexti" | "binvi" | "bseti" | "rori" => {
                ("rv64", Some("ui6"))
            }

            "fmv.s" | "fmv.d" | "fsqrt.s" | "fmadd.s" | "fmsub.s" | "fnmadd.s" | "fnmsub.s" | "fmadd.d" | "fmsub.d"
            | "fadd.s" | "fsub.s" | "fmul.s" | "fdiv.s" | "fmin.s" | "fmax.s" | "fadd.d" | "fsub.d" | "fmul.d" | "fdiv.d"
            | "fmin.d" | "fmax.d" | "fsgnj.s" | "fsgnjn.s" | "fsgnjx.s" | "feq.s" | "flt.s" | "fle.s" | "fclass.s"
            | "fcvt.w.s" | "fcvt.wu.s" | "fcvt.s.w" | "fcvt.s.wu" | "fcvt.d.w" | "fcvt.d.wu" | "fmv.x.w" | "fmv.w.x" => {
                ("riscv", None)
            }

            // Outside RV64GC: the bit-manipulation and conditional extensions, and Snitch's packed floats.
            "clz" | "clzw" | "ctz" | "ctzw" | "cpop" | "cpopw" | "rol" | "ror" | "rolw" | "rorw" | "andn" | "orn" | "xnor"
            | "max" | "maxu" | "min" | "minu" | "bclr" | "bext" | "binv" | "bset" | "add.uw" | "sh1add" | "sh2add"
            | "sh3add" | "sh1add.uw" | "sh2add.uw" | "sh3add.uw" | "czero.eqz" | "czero.nez" => ("riscv", None),
            "roriw" | "slli.uw" => ("riscv", Some("ui5")),
            "vfadd.s" | "vfsub.s" | "vfmul.s" | "vfmax.s" | "vfadd.h" | "vfsub.h" | "vfmul.h" | "vfcpka.s.s" | "vfmac.s"
            | "vfsum.s" => ("riscv_snitch", None),
            _ => return None,
        };
        Some(Self { dialect, immediate, tied: matches!(mnemonic, "vfmac.s" | "vfsum.s") })
    }
}
