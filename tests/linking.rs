//! What the writer asks of the linker: sections, groups, aliases and notes, with both assemblers and both linkers.

mod common;

use std::fs;

use common::{Folder, emulate, link_and_run, stdout, tool};
use eggress::ir::target::{Relocation, System, Target};
use eggress::platform::Platform;
use eggress::toolchain::Tool;
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, elf};

/// The flags of `cc` for LLVM's assembler and linker, and for GNU's.
const TOOLS: [&str; 2] = ["-fuse-ld=lld", "-fno-integrated-as -Wa,--fatal-warnings -fuse-ld=bfd"];

/// Looks at an object file or a program.
fn inspect<T>(folder: &Folder, name: &str, look: impl FnOnce(object::File) -> T) -> T {
    look(object::File::parse(&*fs::read(folder.at(name)).unwrap()).unwrap())
}

fn section_of(file: &object::File, symbol: &str) -> String {
    let index = file.symbol_by_name(symbol).and_then(|symbol| symbol.section_index()).unwrap();
    file.section_by_index(index).unwrap().name().unwrap().into()
}

#[test]
fn an_unused_function_is_dropped_with_its_tables() {
    let source = "int missing(int); int unused_data = 1;
        int unused(int n) {
          try {
            switch (n) { case 0: return missing(7); case 1: return missing(n) + 1; case 2: return missing(3) * 3;
                         case 3: return -missing(5); case 4: return 9; case 5: return missing(unused_data) / 2; }
          } catch (int thrown) { return thrown; }
          return 0;
        }
        int main() { try { throw 3; } catch (int thrown) { return thrown - 3; } }";
    let folder = Folder::with(&[("a.cpp", source)]);
    for tools in TOOLS {
        stdout(
            &mut folder
                .eggress(&format!("c++ -O1 -ffunction-sections -fdata-sections -Wl,--gc-sections a.cpp {tools}")),
        );
        emulate(&folder.at("a.out"));
        assert!(inspect(&folder, "a.out", |file| file.symbol_by_name("unused_data").is_none()));
    }
}

#[test]
fn a_library_without_interposition_calls_its_own_function() {
    let library = "__attribute__((noinline)) int which(void) { static volatile int one = 1; return one; }
        int ask(void) { int (*volatile pointer)(void) = which; return which() + pointer(); }";
    let program = "int ask(void); int which(void) { return 5; } int main(void) { return ask() != 2; }";
    let folder = Folder::with(&[("library.c", library), ("program.c", program)]);
    for tools in TOOLS {
        stdout(
            &mut folder
                .eggress(&format!("cc -O1 -fPIC -fno-semantic-interposition -shared library.c -o libown.so {tools}")),
        );
        stdout(&mut folder.eggress("cc program.c -L. -lown -Wl,-rpath,$ORIGIN"));
        emulate(&folder.at("a.out"));
    }
}

#[test]
fn a_pragma_adds_a_library() {
    let source = "#pragma comment(lib, \"m\")\ndouble cbrt(double); volatile double x = 8;
        int main(void) { return cbrt(x) != 2; }";
    let folder = Folder::with(&[("a.c", source)]);
    for assembler in ["-fintegrated-as", "-fno-integrated-as"] {
        stdout(&mut folder.eggress(&format!("cc -static -fuse-ld=lld a.c {assembler}")));
        emulate(&folder.at("a.out"));
    }
}

#[test]
fn a_named_section_keeps_its_order() {
    let source = "#define ENTRY(how, n) __attribute__((used, how section(\"list\"))) static int entry##n = n;
        #define KEPT retain,
        ENTRY(KEPT, 1) ENTRY(, 2) ENTRY(KEPT, 3)
        extern int __start_list[];
        int main(void) { return __start_list[0] * 100 + __start_list[1] * 10 + __start_list[2] != 123; }";
    let folder = Folder::with(&[("a.c", source)]);
    for tools in TOOLS {
        stdout(&mut folder.eggress(&format!("cc -O1 a.c {tools}")));
        emulate(&folder.at("a.out"));
    }
}

#[test]
fn sections_have_the_flags_that_tools_ask_for() {
    let source = r#"$group = comdat nodeduplicate
        @record = private global ptr @grouped, section "records", comdat($group), !associated !0
        @grouped = global i32 1, section "counters", comdat($group)
        @map = private constant i32 2, section "__llvm_covmap"
        @blob = private constant i32 3, section "blob", !exclude !{}
        !0 = !{ptr @grouped}
        !llvm.linker.options = !{!{!"key", !"value"}}"#;
    let folder = Folder::with(&[("a.ll", source)]);
    stdout(&mut folder.eggress("compile a.ll -o a.s"));
    let data = elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_GROUP;
    for assembler in [Tool::Gcc, Tool::Clang] {
        stdout(tool(assembler).args(["-Wa,--fatal-warnings", "-c", "a.s"]).current_dir(folder.at("")));
        inspect(&folder, "a.o", |file| {
            let section = |name| file.section_by_name(name).unwrap();
            for (name, flags) in [
                ("records", data | elf::SHF_LINK_ORDER),
                ("counters", data),
                ("__llvm_covmap", Default::default()),
                ("blob", elf::SHF_EXCLUDE),
            ] {
                let found = section(name).flags();
                assert!(matches!(found, SectionFlags::Elf { sh_flags, .. } if sh_flags == flags), "{name}: {found:?}");
            }
            // A group's first word says whether duplicates are dropped.
            assert_eq!(section(".group").data().unwrap()[..4], [0; 4]);
            assert_eq!(section(".linker-options").data().unwrap(), b"key\0value\0");
        });
    }
}

#[test]
fn an_indirect_call_checks_its_callees_type() {
    let source = "int takes_int(int n) { return n; } long takes_long(long n) { return n; }
        int main(int count, char **) {
          int (*volatile callee)(int) = count > 1 ? (int (*)(int))takes_long : takes_int;
          return callee(0) + callee(0);
        }";
    let folder = Folder::with(&[("a.c", source)]);
    for (check, tools) in
        ["kcfi", "kcfi", "function -fsanitize-trap=function"].into_iter().zip(TOOLS.into_iter().cycle())
    {
        stdout(&mut folder.eggress(&format!("cc -std=c2x -O1 -fsanitize={check} a.c {tools}")));
        emulate(&folder.at("a.out"));
        let mut mismatch = tool(Tool::Qemu);
        assert_eq!(mismatch.args(["a.out", "wrong"]).current_dir(folder.at("")).output().unwrap().status.code(), None);
        let traps = inspect(&folder, "a.out", |file| file.section_by_name(".kcfi_traps").map(|section| section.size()));
        assert_eq!(traps, (check == "kcfi").then_some(8));
    }
}

/// It reaches data, constants, a jump table, labels and a null reference, and runs a constructor.
const REACHING: &str = "extern int absent __attribute__((weak));
    int small = 1, zeroed, large[8] = {2};
    int *const pointer = &small;
    static __thread int own = 4;
    volatile double scale = 1;
    __attribute__((constructor)) static void start(void) { zeroed = scale * 3; }
    __attribute__((noinline)) int pick(int n) {
      switch (n) { case 0: return small; case 1: return zeroed; case 2: return large[0]; case 3: return own++;
                   case 4: return scale * 5.3; case 5: return &absent != 0; }
      return 0;
    }
    int main(void) {
      static void *const next[] = {&&more, &&done};
      int sum = 0;
      volatile int n = 0;
    more:
      sum += pick(n++);
      goto *next[n == 6];
    done:
      return sum != 15;
    }";

#[test]
fn every_code_model_reaches_its_symbols() {
    let folder = Folder::with(&[("a.c", REACHING)]);
    for (isa, flags, absent) in [
        ("rv32imac", "-O2 -mcmodel=medlow", "auipc"),
        ("rv32id", "-Os -mcmodel=medany", "%hi"),
        ("rv32imafc_zba", "-Os -fPIE", "%hi"),
        ("rv64imac", "-Os -mcmodel=medlow", "auipc"),
        ("rv64imafd_zba", "-O2 -mcmodel=medany", "%hi"),
    ] {
        let target =
            Target { system: System::BareMetal, relocation: Relocation::Static, ..Target::linux(isa.parse().unwrap()) };
        let mut compile = folder.eggress(&format!("cc -S a.c -msmall-data-limit=8 {flags}"));
        stdout(compile.args(Platform(target).clang_flags()));
        let assembly = folder.read("a.s");
        assert!(!assembly.contains(absent) && !assembly.contains(".cfi_"), "{isa} {flags}:\n{assembly}");
        link_and_run(target, &[folder.at("a.s")], &folder.at("program"));
        if !flags.contains("PIE") {
            let mut assembler = Platform(target).compiler(Tool::Gcc).unwrap();
            stdout(assembler.args(["-Wa,--fatal-warnings", "-c", "a.s"]).current_dir(folder.at("")));
            let sections =
                |file: object::File| ["small", "zeroed", "large", "pointer"].map(|name| section_of(&file, name));
            assert_eq!(inspect(&folder, "a.o", sections), [".sdata", ".sbss", ".data", ".rodata"]);
        }
    }
}

#[test]
fn a_function_may_use_an_extension_that_its_module_lacks() {
    let source = r#"__attribute__((target("arch=+zbb"))) long ones(long n) { asm("cpop %0, %0" : "+r"(n)); return n; }
        int main(void) { return ones(7) != 3; }"#;
    let folder = Folder::with(&[("a.c", source)]);
    for tools in TOOLS {
        stdout(&mut folder.eggress(&format!("cc a.c {tools}")));
        emulate(&folder.at("a.out"));
    }
}
