//! The instructions that the `vectors` pass chooses.

use crate::common::{Folder, stdout};
use crate::{compare, translate};

/// LLVM IR around a body, in which `<v4` stands for `<vscale x 4`.
fn function(body: &str) -> String {
    let header = r#"define void @f(ptr %p, ptr %q, i64 %n) "target-features"="+m,+f,+d,+v""#;
    format!("target triple = \"riscv64\"\n{header} {{\nentry:\n{}\nret void\n}}", body.replace("<v", "<vscale x "))
}

/// The rows of the instructions that compute, after the pass.
fn rows(body: &str, options: &str) -> Vec<String> {
    let source = function(body);
    let rules = "double: lanes (shl ?a (splat 1)) => (rv.vadd.vv ?a ?a)";
    let folder = Folder::with(&[("a.ll", &source), ("own.rules", rules)]);
    let text = stdout(&mut folder.eggress(&format!("compile a.ll --stop-after vectors {options}")));
    let rows = text.lines().filter_map(|line| line.split_once("rvv ")?.1.split(['(', ',']).next());
    rows.filter(|row| !["vle", "vse", "vlm.v", "vsm.v", "vlenb"].contains(row)).map(String::from).collect()
}

/// The same for the operations from `%a` and `%b` to `%r`.
fn between(from: &str, operations: &str, to: &str, options: &str) -> Vec<String> {
    rows(&format!("%a = load {from}, ptr %p\n%b = load {from}, ptr %q\n{operations}\nstore {to} %r, ptr %p"), options)
}

#[test]
fn rules_fold_splats_extensions_and_selects_at_each_effort() {
    let (narrow, wide) = ("<v4 x i16>", "<v4 x i32>");
    let extended = "%x = sext <v4 x i16> %a to <v4 x i32>\n%y = sext <v4 x i16> %b to <v4 x i32>";
    let masked = "%m = icmp slt <v4 x i32> %a, %b\n%s = sub <v4 x i32> %a, %b\n\
                  %r = select <v4 x i1> %m, <v4 x i32> %s, <v4 x i32> %a";
    let clamped = "%c = call <v4 x i32> @llvm.umin.nxv4i32(<v4 x i32> %a, <v4 x i32> splat (i32 255))\n\
                   %r = trunc <v4 x i32> %c to <v4 x i8>";
    for options in ["", "--effort fast"] {
        assert_eq!(between(wide, "%r = sub <v4 x i32> splat (i32 99), %a", wide, options), ["vrsub.vx"]);
        assert_eq!(between(narrow, &format!("{extended}\n%r = mul <v4 x i32> %x, %y"), wide, options), ["vwmul.vv"]);
        assert_eq!(between(wide, masked, wide, options), ["vmslt.vv", "vsub.vv"]);
        assert_eq!(between(wide, clamped, "<v4 x i8>", options), ["vnclipu.wx"; 2]);
    }
}

#[test]
fn a_rule_of_your_own_stands_in_for_a_built_in_one() {
    let (ty, shift) = ("<v4 x i32>", "%r = shl <v4 x i32> %a, splat (i32 1)");
    assert_eq!(between(ty, shift, ty, ""), ["vsll.vx"]);
    assert_eq!(between(ty, shift, ty, "--rules own.rules --disable-rule rv.vsll.vx"), ["vadd.vv"]);
    let folder = Folder::with(&[("own.rules", "wrong: lanes (sub ?a (splat ?x)) => (rv.vrsub.vx ?a ?x)")]);
    let output = folder.eggress("check rules own.rules").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("the left side is"));
}

#[test]
fn a_part_that_starts_at_a_register_takes_no_instruction() {
    let part = |whole: &str, part: &str, start: u32| {
        let extract = format!("%r = call {part} @llvm.vector.extract({whole} %a, i64 {start})");
        between(whole, &extract, part, "").into_iter().filter(|row| row.starts_with('v')).collect::<Vec<_>>()
    };
    assert!(part("<v8 x i32>", "<v2 x i32>", 4).is_empty());
    assert_eq!(part("<v8 x i32>", "<v1 x i32>", 5), ["vslidedown.vx"]);
    // A mask goes by way of bytes.
    assert_eq!(part("<v32 x i1>", "<v8 x i1>", 8), ["vmv.v.x", "vmerge.vxm", "vand.vx", "vmsne.vx"]);
}

#[test]
fn a_sum_in_order_stays_in_its_vector_register() {
    let body = "br label %loop\nloop:\n%s = phi float [0.0, %entry], [%t, %loop]\n%i = phi i64 [%n, %entry], [%j, %loop]\n\
        %a = load volatile <v4 x float>, ptr %p\n%t = call float @llvm.vector.reduce.fadd.nxv4f32(float %s, <v4 x float> %a)\n\
        %j = add i64 %i, -1\n%c = icmp eq i64 %j, 0\nbr i1 %c, label %done, label %loop\ndone:\nstore float %t, ptr %q";
    let source = function(body);
    let assembly = stdout(&mut Folder::with(&[("a.ll", &source)]).eggress("compile a.ll"));
    let inside = &assembly[assembly.find("vle32").or(assembly.find("vl2r")).unwrap()..assembly.find("\tbne").unwrap()];
    assert!(inside.contains("vfredosum") && !inside.contains("vfmv"), "{assembly}");
}

fn assembly(body: &str, flags: &str) -> String {
    let source = format!("#include <riscv_vector.h>\ntypedef int ints __attribute__((vector_size(32)));\n{body}");
    stdout(&mut Folder::with(&[("a.c", &source)]).eggress(&format!("compile a.c {flags} -march=rv64gcv")))
}

#[test]
fn fixed_vectors_go_into_registers_where_that_pays() {
    let sum = assembly("void f(ints *a, ints *b) { *a = *a * *b + 3; }", "--");
    assert!(sum.contains("vsetivli\tzero, 8, e32, m2") && !sum.contains("\tlw"), "{sum}");
    assert!(!assembly("int f(ints *a) { return (*a)[5]; }", "--").contains("\tv"));
}

#[test]
fn scalable_locals_are_promoted() {
    let body = "void f(int *p, size_t n) {
        vint32m4_t a = __riscv_vle32_v_i32m4(p, n);
        for (int i = 0; i < n; i++) a = __riscv_vmul(a, a, n);
        __riscv_vse32(p, a, n); }";
    let code = assembly(body, "-- -O0");
    assert!(code.contains("vmul.vv") && !code.contains("vlenb"), "{code}");
}

#[test]
fn a_result_may_take_the_registers_of_a_source_of_another_width() {
    let body = "vint16m4_t f(vint32m8_t a, size_t n) { return __riscv_vnsra(a, 3, n); }";
    assert!(assembly(body, "--").contains("vnsra.wi\tv8, v8, 3"));
}

#[test]
fn a_conversion_towards_zero_sets_the_mode_unless_that_is_disabled() {
    let body = "vint32m1_t f(vfloat32m1_t a, size_t n) { return __riscv_vfcvt_rtz_x(a, n); }";
    let (usual, plain) = (assembly(body, "--"), assembly(body, "--disable erratum --"));
    assert!(usual.contains("fsrmi") && !usual.contains("rtz") && plain.contains("vfcvt.rtz.x.f.v"));
}

#[test]
fn division_by_each_kind_of_constant_is_exact() {
    let divisors = [2, 3, 5, 6, 7, 10, 14, 19, 64, 100, 127];
    let mut source = String::from("#include <stdio.h>\nunsigned long hash;\n");
    let mut calls = String::new();
    for (index, ty) in
        ["signed char", "unsigned char", "short", "unsigned short", "int", "unsigned", "long", "unsigned long"]
            .iter()
            .enumerate()
    {
        source += &format!("{ty} in{index}[512], out{index}[512];\n");
        calls += &format!(
            "for (long i = 0; i < 512; i++) in{index}[i] = (i & 256 ? 1ul << (8 * sizeof({ty}) - 1) : 0) + (i & 255) - 128;\n"
        );
        for divisor in divisors {
            source += &format!(
                "__attribute__((noinline)) void f{index}_{divisor}(int n) {{\n#pragma clang loop vectorize(enable)\n\
                 for (int i = 0; i < n; i++) out{index}[i] = in{index}[i] / {divisor}; }}\n"
            );
            calls += &format!("f{index}_{divisor}(n); for (int i = 0; i < n; i++) hash = hash * 31 + out{index}[i];\n");
        }
    }
    source += &format!("volatile int count = 512;\nint main(void) {{ int n = count;\n{calls}printf(\"%lu\", hash); }}");
    let folder = Folder::with(&[("a.c", &source)]);
    translate(&folder.at("a.c"), &["-O2"], &folder, "a.ll");
    compare(&folder, &["--allocator greedy"]);
    assert!(folder.read("a.s").contains("vmulhu.vx") && !folder.read("a.s").contains("vdiv"));
}
