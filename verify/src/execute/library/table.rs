//! The name and the signature of each routine. One that a width's libraries lack, such as `__multi3` on RV32, is left
//! out here too.

use std::sync::LazyLock;

use eggress_ir::Type;
use eggress_ir::target::Xlen;
use eggress_ir::typed::{Calc, Extension, Intrinsic, Rmw, Signature};
use hashbrown::HashMap;

use super::{Action, Atomic, Routine};

pub fn routines(xlen: Xlen) -> &'static HashMap<Vec<u8>, Routine> {
    static BY_WIDTH: [LazyLock<Table>; 2] =
        [LazyLock::new(|| Table::new(Xlen::Rv32)), LazyLock::new(|| Table::new(Xlen::Rv64))];
    &BY_WIDTH[xlen as usize].routines
}

/// GCC's names for the types.
const FLOATS: [(&str, &Type); 4] = [("hf", &Type::F16), ("sf", &Type::F32), ("df", &Type::F64), ("tf", &Type::F128)];
const INTEGERS: [(&str, &Type); 3] = [("si", &Type::I32), ("di", &Type::I64), ("ti", &Type::I128)];

struct Table {
    word: Type,
    routines: HashMap<Vec<u8>, Routine>,
}

impl Table {
    fn new(xlen: Xlen) -> Self {
        let mut table = Self { word: xlen.word(), routines: HashMap::new() };
        table.add_libc();
        table.add_integer_arithmetic();
        table.add_float_arithmetic();
        table.add_libm();
        table.add_libatomic();
        table
    }

    fn add(&mut self, name: impl Into<Vec<u8>>, action: Action, params: &[&Type], result: Option<&Type>) {
        let mut signature = Signature::new(params.iter().copied().cloned(), result.cloned());
        // libatomic only stores its operands, so what lies above them does not matter.
        let read_whole = if let Action::SizedAtomic(..) = action { &mut [] } else { &mut signature.params[..] };
        for param in read_whole.iter_mut().chain(&mut signature.results) {
            param.extension = match param.ty {
                Type::Int(32) => Extension::Sign,
                Type::Int(..32) => Extension::Zero,
                _ => Extension::None,
            };
        }
        self.routines.insert(name.into(), Routine { signature, action });
    }

    /// Those of up to two words.
    fn integers(&self) -> Vec<(&'static str, &'static Type)> {
        INTEGERS.into_iter().filter(|(_, int)| int.size() <= 2 * self.word.size()).collect()
    }

    fn add_libc(&mut self) {
        let word = &self.word.clone();
        self.add("memcpy", Action::Copy { may_overlap: false }, &[word; 3], Some(word));
        self.add("memmove", Action::Copy { may_overlap: true }, &[word; 3], Some(word));
        self.add("memset", Action::Fill, &[word; 3], Some(word));
        self.add("__tls_get_addr", Action::Identity, &[word], Some(word));
        self.add("__riscv_flush_icache", Action::Nothing, &[word; 3], None);
        self.add("__clear_cache", Action::Nothing, &[word; 2], None);
        self.add("__stack_chk_fail", Action::SmashedCanary, &[], None);
    }

    fn add_integer_arithmetic(&mut self) {
        use Calc::*;
        for (mode, int) in self.integers() {
            for (name, calc) in [("mul", Mul), ("div", SDiv), ("udiv", UDiv), ("mod", SRem), ("umod", URem)] {
                if calc != Mul || int.size() >= self.word.size() {
                    self.add(format!("__{name}{mode}3"), Action::Calc(calc), &[int; 2], Some(int));
                }
            }
        }
    }

    fn add_float_arithmetic(&mut self) {
        use Calc::*;
        let word = &self.word.clone();
        for (mode, float) in FLOATS {
            for (name, calc) in [("add", FAdd), ("sub", FSub), ("mul", FMul), ("div", FDiv)] {
                self.add(format!("__{name}{mode}3"), Action::Calc(calc), &[float; 2], Some(float));
            }
            self.add(format!("__neg{mode}2"), Action::Calc(FNeg), &[float], Some(float));
            self.add(format!("__powi{mode}2"), Action::Intrinsic(Intrinsic::PowI), &[float, &Type::I32], Some(float));
            for (name, unordered) in [("eq", 1), ("ne", 1), ("lt", 1), ("le", 1), ("gt", -1), ("ge", -1)] {
                self.add(format!("__{name}{mode}2"), Action::Compare(unordered), &[float; 2], Some(word));
            }
            self.add(format!("__unord{mode}2"), Action::Unordered, &[float; 2], Some(word));
            for (other_mode, other) in FLOATS.into_iter().filter(|(_, other)| *other != float) {
                let verb = if other.size() > float.size() { "extend" } else { "trunc" };
                self.add(format!("__{verb}{mode}{other_mode}2"), Action::Calc(FConvert), &[float], Some(other));
            }
            for (int_mode, int) in self.integers() {
                self.add(format!("__fix{mode}{int_mode}"), Action::Calc(FToS), &[float], Some(int));
                self.add(format!("__fixuns{mode}{int_mode}"), Action::Calc(FToU), &[float], Some(int));
                self.add(format!("__float{int_mode}{mode}"), Action::Calc(SToF), &[int], Some(float));
                self.add(format!("__floatun{int_mode}{mode}"), Action::Calc(UToF), &[int], Some(float));
            }
        }
    }

    fn add_libm(&mut self) {
        use Intrinsic::*;
        let word = &self.word.clone();
        let calcs = [Calc::Floor, Calc::Ceil, Calc::Round, Calc::Rint, Calc::Fma, Calc::FMin, Calc::FMax];
        let calcs = calcs.map(|calc| (calc.name(), calc));
        let of_floats = [
            Sqrt, Sin, Cos, Tan, ASin, ACos, ATan, SinH, CosH, TanH, Exp, Exp2, Exp10, Log, Log2, Log10, NearbyInt,
            RoundEven, Pow, ATan2,
        ];
        for (suffix, float) in [("f", &Type::F32), ("", &Type::F64), ("l", &Type::F128)] {
            for (name, calc) in calcs.into_iter().chain([("trunc", Calc::FTrunc), ("fmod", Calc::FRem)]) {
                self.add(format!("{name}{suffix}"), Action::Calc(calc), &[float; 3][..calc.arity()], Some(float));
            }
            for function in of_floats {
                let params = &[float; 2][..function.operands().len()];
                self.add(format!("{function}{suffix}"), Action::Intrinsic(function), params, Some(float));
            }
            for function in [LRound, LRint] {
                self.add(format!("{function}{suffix}"), Action::Intrinsic(function), &[float], Some(word));
                self.add(format!("l{function}{suffix}"), Action::Intrinsic(function), &[float], Some(&Type::I64));
            }
            for function in [FrExp, ModF] {
                self.add(format!("{function}{suffix}"), Action::Split(function), &[float, word], Some(float));
            }
            self.add(format!("ldexp{suffix}"), Action::Intrinsic(LdExp), &[float, &Type::I32], Some(float));
        }
    }

    /// The signatures leave out the orderings.
    fn add_libatomic(&mut self) {
        use Atomic::*;
        let (word, truth) = (&self.word.clone(), Some(&Type::I1));
        self.add("__atomic_load", Action::GenericAtomic(Load), &[word; 3], None);
        self.add("__atomic_store", Action::GenericAtomic(Store), &[word; 3], None);
        self.add("__atomic_exchange", Action::GenericAtomic(Update(Rmw::Swap)), &[word; 4], None);
        self.add("__atomic_compare_exchange", Action::GenericAtomic(CompareExchange), &[word; 4], truth);
        for bytes in [1, 2, 4, 8, 16].into_iter().filter(|&bytes| u64::from(bytes) <= 2 * word.size()) {
            let int = &Type::Int(bytes * 8);
            let mut add = |name: &str, atomic, params: &[&Type], result| {
                self.add(format!("__atomic_{name}_{bytes}"), Action::SizedAtomic(atomic, bytes), params, result);
            };
            add("load", Load, &[word], Some(int));
            add("store", Store, &[word, int], None);
            add("exchange", Update(Rmw::Swap), &[word, int], Some(int));
            add("compare_exchange", CompareExchange, &[word, word, int], truth);
            for op in [Rmw::Add, Rmw::Sub, Rmw::And, Rmw::Or, Rmw::Xor, Rmw::Nand] {
                add(&format!("fetch_{op}"), Update(op), &[word, int], Some(int));
            }
        }
    }
}
