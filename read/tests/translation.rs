//! What LLVM IR is read as. Programs that run check the expansions; these tests check what running cannot show.

use eggress_ir::typed::{self, Effects, Extension, Op, Tail};
use eggress_ir::{Body, Clause, Constant, Linkage, Module, TlsModel, validate};
use eggress_read::read_llvm;

const SAMPLE: &str = include_str!("samples/opaque_pointers.ll");

#[track_caller]
fn read(source: &str) -> Module {
    let module =
        read_llvm(source.as_bytes()).unwrap_or_else(|error| panic!("{error} at `{}`", &source[error.span.clone()]));
    validate::module(&module).unwrap();
    module
}

fn body<'m>(module: &'m Module, name: &str) -> &'m typed::Function {
    let function = module.functions.iter().find(|function| function.header.symbol.name == name.as_bytes()).unwrap();
    let Body::Typed(body) = &function.body else { panic!("LLVM IR is read as typed SSA") };
    body
}

fn initialiser(definition: &str) -> Constant {
    read(&format!("@a = global {definition}")).globals.remove(0).init
}

#[test]
fn an_empty_file_is_an_empty_module() {
    for source in ["", "\u{feff}", "; nothing\r\n\n"] {
        assert_eq!(read(source), Module::default());
    }
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    for source in [SAMPLE, include_str!("samples/typed_pointers.ll")] {
        assert_eq!(read(&format!("\u{feff}{}", source.replace('\n', "\r\n"))), read(source));
        assert_eq!(read(&source.replace('\n', "\r")), read(source));
    }
}

#[test]
fn debug_information_and_hints_leave_no_trace() {
    let plain = "define i32 @f(i32 %0) { %2 = alloca i32\n store i32 %0, ptr %2\n ret i32 1 }";
    let noisy = r#"define noundef i32 @f(i32 range(i32 0, 9) %x) optnone "prefer-vector-width"="128" !dbg !0 {
        %"a name" = alloca i32
          #dbg_declare(ptr %"a name", !0, !DIExpression(), !0)
        call void @llvm.dbg.declare(metadata ptr %"a name", metadata !0, metadata !DIExpression())
        call void @llvm.assume(i1 true) [ "align"(ptr %"a name", i64 4) ]
        store i32 %x, ptr %"a\20name", !unheard.of !{!0}
        ret i32 1, !dbg !0
      }
      !0 = distinct !DISubprogram(name: "f")"#;
    assert_eq!(read(noisy), read(plain));
}

#[test]
fn literals_keep_their_bits() {
    assert_eq!(initialiser("i7 -1"), Constant::Bits(0x7f));
    assert_eq!(initialiser("i72 -2"), Constant::Bytes([&[0xfe][..], &[0xff; 8]].concat()));
    assert_eq!(initialiser("float 0x3FB99999A0000000"), Constant::Bits(0.1f32.to_bits().into()));
    assert_eq!(initialiser("float 0x7FF4000000000000"), Constant::Bits(0x7fa0_0000), "the NaN still signals");
    assert_eq!(initialiser("half -2.0"), Constant::Bits(0xc000));
    let one_and_a_bit = (0x3fffu128 << 112 | 1).to_le_bytes().to_vec();
    assert_eq!(initialiser("fp128 0xL00000000000000013FFF000000000000"), Constant::Bytes(one_and_a_bit));
    assert_eq!(initialiser(r#"[4 x i8] c"\\\22\0A\FF""#), Constant::Bytes(b"\\\"\n\xff".into()));
    assert_eq!(initialiser("[1073741824 x i8] zeroinitializer"), Constant::Zero);
}

#[test]
fn constant_expressions_fold_to_relocations() {
    let folded = initialiser("ptr getelementptr ({ i8, [4 x i32] }, ptr @a, i64 -1, i32 1, i64 2)");
    assert!(matches!(folded, Constant::Address { offset: -8, .. }), "{folded:?}");
    let to_itself =
        "i64 sub (i64 ptrtoint (ptr getelementptr (i8, ptr @a, i64 3) to i64), i64 ptrtoint (ptr @a to i64))";
    assert_eq!(initialiser(to_itself), Constant::Bits(3));
}

#[test]
fn the_thread_local_model_follows_the_kind_of_output() {
    use TlsModel::*;
    let models = |flags: &str| {
        let module = read(&format!(
            "@a = internal thread_local global i8 0\n@b = thread_local global i8 0\n\
             @c = thread_local(localexec) global i8 0\n!llvm.module.flags = !{{{flags}}}\n\
             !0 = !{{i32 8, !\"PIC Level\", i32 2}}\n!1 = !{{i32 7, !\"PIE Level\", i32 2}}"
        ));
        module.globals.iter().map(|global| global.symbol.tls.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(models("!0"), [GeneralDynamic, GeneralDynamic, LocalExec]);
    assert_eq!(models("!0, !1"), [LocalExec, InitialExec, LocalExec]);
}

#[test]
fn bindings_say_what_can_be_reached_directly() {
    let module = read(
        "@a = external hidden global i8\n@b = extern_weak hidden global i8\n@c = external global i8\n\
         define available_externally dso_local void @d() { ret void }",
    );
    let bindings: Vec<_> = module.declarations.iter().map(|symbol| (symbol.linkage, symbol.dso_local)).collect();
    let external = Linkage::External;
    assert_eq!(bindings, [(external, true), (Linkage::Weak, false), (external, false), (external, true)]);
    assert!(module.functions.is_empty());
}

#[test]
fn a_call_has_its_callees_attributes_too() {
    let module = read(
        "declare zeroext i8 @g(i16 signext) cold memory(argmem: read)\ndeclare i32 @_setjmp(ptr)\n\
         define void @f() { tail call i8 @g(i16 1)\n tail call i32 @_setjmp(ptr null)\n ret void }",
    );
    let calls: Vec<_> = body(&module, "f").insts().filter_map(|inst| inst.op.call()).collect();
    let signature = &calls[0].signature;
    assert_eq!((signature.params[0].extension, signature.results[0].extension), (Extension::Sign, Extension::Zero));
    assert_eq!((calls[0].cold, calls[0].effects, calls[0].tail), (true, Effects::Reads, Tail::May));
    assert_eq!((calls[1].returns_twice, calls[1].tail), (true, Tail::No));
}

#[test]
fn edges_keep_their_weights_and_cases_share_them() {
    let module = read(SAMPLE);
    let edges = |name, wanted: fn(&Op) -> bool| {
        let blocks = body(&module, name).blocks.values().filter(|block| wanted(&block.terminator().op));
        blocks.map(|block| block.edges.iter().map(|edge| edge.weight).collect()).collect::<Vec<Vec<_>>>()
    };
    assert_eq!(edges("sum", |op| *op == Op::Branch), [[2000, 1]]);
    assert_eq!(edges("jumps", |op| matches!(op, Op::Switch(cases) if cases[..] == [(1, 1), (5, 1)])), [[0, 0]]);
}

#[test]
fn an_invoke_has_the_clauses_of_its_landing_pad() {
    let module = read(SAMPLE);
    let landing = |inst: &typed::Inst| if let Op::Invoke(_, landing) = &inst.op { Some(landing.clone()) } else { None };
    let landing = body(&module, "throws").insts().find_map(landing).unwrap();
    assert_eq!((landing.cleanup, &landing.clauses[..]), (true, &[Clause::Catch(0), Clause::Filter(Vec::new())][..]));
}

#[test]
fn code_that_cannot_run_may_use_values_in_any_order() {
    let module = read("define i8 @f() { ret i8 0\n dead: %a = add i8 %a, %b\n %b = add i8 %a, 1\n br label %dead }");
    assert_eq!(body(&module, "f").blocks.len(), 1);
}
