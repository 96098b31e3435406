//! What eggress says of the vector file: its report, its model, its drawing and its unwind tables.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::common::{Folder, llvm_tool, stdout};
use crate::{clang, random, translate};

fn functions(folder: &Folder, options: &str) -> Vec<Value> {
    stdout(&mut folder.eggress(&format!("compile a.ll -o a.s --report report.json {options}")));
    let report: Value = serde_json::from_str(&folder.read("report.json")).unwrap();
    report["functions"].as_array().unwrap().iter().filter(|function| !function["vectors"].is_null()).cloned().collect()
}

fn translated(source: &str, flags: &[&str]) -> Folder {
    let folder = Folder::with(&[("a.c", source)]);
    translate(&folder.at("a.c"), &[&["-O2"], flags].concat(), &folder, "a.ll");
    folder
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn the_report_bounds_the_vector_spills() {
    let folder = translated(&random::program(33..39), &[]);
    let (solved, greedy) = (functions(&folder, ""), functions(&folder, "--allocator greedy"));
    for (solved, greedy) in solved.iter().zip(&greedy) {
        assert!(number(&solved["vectors"]["bound"]) <= number(&greedy["vectors"]["objective"]) + 1e-6, "{solved}");
        assert!(["objective", "bound"].iter().all(|key| number(&solved[key]) >= number(&solved["vectors"][key])));
        assert!(solved["status"] != "optimal" || solved["vectors"]["status"] == "optimal", "{solved}");
    }
    let total =
        |functions: &[Value], key| functions.iter().map(|function| number(&function["vectors"][key])).sum::<f64>();
    assert!(total(&solved, "objective") < total(&greedy, "objective") && total(&solved, "bound") > 0.0);
}

/// Five groups of eight, of which the file holds four.
const CROWDED: &str = "#include <riscv_vector.h>
void f(int *p, int **q, size_t n) {
    #define LOAD(i) vint32m8_t v##i = __riscv_vle32_v_i32m8(q[i], n); __asm__ volatile(\"\" ::: \"memory\");
    #define STORE(i) __riscv_vse32(q[i + 5], v##i, n);
    LOAD(0) LOAD(1) LOAD(2) LOAD(3) LOAD(4) STORE(0) STORE(1) STORE(2) STORE(3) STORE(4)
}";

#[test]
fn the_model_is_written_and_a_solution_from_outside_is_used() {
    let folder = translated(CROWDED, &[]);
    stdout(&mut folder.eggress("compile a.ll --emit lp -o models"));
    let model = folder.read("models/0-f.placement.vector.lp");
    let spilled = |rows: &str| {
        fs::write(folder.at("edited.lp"), model.replace("Subject To\n", &format!("Subject To\n{rows}\n"))).unwrap();
        stdout(Command::new("cbc").arg(folder.at("edited.lp")).args(["solve", "solution"]).arg(folder.at("f.sol")));
        assert_eq!(functions(&folder, "--solution f.sol")[0]["vectors"]["status"], "optimal");
        let assembly = folder.read("a.s");
        assert_eq!(assembly.matches("vs8r.v").count(), 1);
        // How many of the values are stored before the spilled one comes back.
        assembly[..assembly.find("vl8r.v").unwrap()].matches("vse32.v").count()
    };
    assert_eq!(spilled(" own: stores_p1_b0_1 = 1"), 1);
    assert_eq!(spilled(" own: stores_p2_b0_2 = 1"), 2);
}

#[test]
fn a_group_is_drawn_as_wide_as_its_registers() {
    let page = stdout(&mut translated(CROWDED, &[]).eggress("compile a.ll --emit html"));
    let widths: Vec<&str> =
        page.split("<rect class=\"group\"").skip(1).map(|bar| bar.split('"').nth(5).unwrap()).collect();
    // Five loads and a reload, each over eight lanes of 26 pixels, less the margins.
    assert_eq!(widths, ["202"; 6]);
    assert!(page.contains("<div class=\"spill\"") && page.contains(">v31</span>"));
}

/// A function further in finds the first caller's v25 by the unwind rule for it, as a debugger would.
#[test]
fn unwind_tables_say_where_the_callers_vectors_are() {
    for (local, flags) in
        [("char local[16]", &[][..]), ("_Alignas(64) char local[9000]", &["-fstack-clash-protection"])]
    {
        let source = format!(
            "#include <riscv_vector.h>\nvoid g(char *);
            __attribute__((riscv_vector_cc)) vint8m1_t f(vint8m1_t a) {{ {local}; g(local); return a; }}"
        );
        let folder = translated(&source, &[flags, &["-fasynchronous-unwind-tables"]].concat());
        stdout(&mut folder.eggress("compile a.ll -o a.s"));
        stdout(clang().arg("-c").arg(folder.at("a.s")).arg("-o").arg(folder.at("a.o")));
        let table = stdout(llvm_tool("llvm-dwarfdump").arg("--eh-frame").arg(folder.at("a.o")));
        let rule = |register: &str| {
            let start = format!("DW_CFA_expression: {register} ");
            table.lines().find_map(|line| line.trim().strip_prefix(&start)).expect(register)
        };
        assert_eq!(table.matches("DW_CFA_restore_extended: V").count(), 15, "{table}");
        fs::write(folder.at("main.c"), caller(&in_c(rule("V25")))).unwrap();
        assert_eq!(crate::outputs(&folder, &["main.c", "a.s"]), ["77\n"; 3], "{table}");
    }
}

/// A DWARF expression on `cfa` and `vlenb`.
fn in_c(expression: &str) -> String {
    let mut stack = vec!["cfa".to_owned()];
    for operation in expression.split(", ") {
        let operators = [("DW_OP_plus", '+'), ("DW_OP_mul", '*'), ("DW_OP_and", '&')];
        let term = match (operation.split_once(' '), operators.iter().find(|found| found.0 == operation)) {
            (Some(("DW_OP_consts", number)), _) => format!("({number}L)"),
            (Some(("DW_OP_bregx", "VLENB+0")), _) => "vlenb".into(),
            (_, Some((_, operator))) => format!("({} {operator} {})", stack.pop().unwrap(), stack.pop().unwrap()),
            _ => panic!("{operation} is not expected"),
        };
        stack.push(term);
    }
    stack.concat()
}

/// Calls `f` with 77 in v25, and prints the byte at `place` when that calls back.
fn caller(place: &str) -> String {
    format!(
        r#"#include <stdio.h>
        #include <stdlib.h>
        long cfa, vlenb;
        void g(char *local) {{ printf("%d\n", *(char *){place}); exit(0); }}
        int main(void) {{
            __asm__ volatile("mv %0, sp; csrr %1, vlenb" : "=r"(cfa), "=r"(vlenb));
            __asm__ volatile("vsetvli t0, zero, e8, m1, ta, ma; li t0, 77; vmv.v.x v25, t0; call f" ::: "memory", "ra", "t0");
        }}"#
    )
}
