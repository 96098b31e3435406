//! What the interpreter makes of programs whose results are known.

use eggress_ir::text;
use eggress_verify::{Stop, run, signature_of};

/// Runs the module's last function.
fn result(source: &str, args: &[u128]) -> Result<u128, Stop> {
    let module = text::parse(source.as_bytes()).unwrap();
    let entry = module.functions.last().unwrap();
    Ok(run(&module, entry, &signature_of(entry), args, 1000)?.results[0].unwrap())
}

#[test]
fn a_slot_is_usable_only_within_its_lifetime() {
    let program = |before: &str, between: &str| {
        let body = format!("{before}\n store $x, %a\n {between}\n %b: i32 = load $x\n lifetime_start $x\n return %b");
        result(&format!("func @f(%a: i32) -> i32 {{\n $x = slot i32\n {body}\n}}"), &[7])
    };
    assert_eq!(program("lifetime_start $x", ""), Ok(7));
    assert!(program("lifetime_start $x", "lifetime_start $x").is_ok_and(|junk| junk != 7));
    assert!(matches!(program("lifetime_start $x", "lifetime_end $x"), Err(Stop::Undefined(_))));
    assert!(matches!(program("", ""), Err(Stop::Undefined(_))));
}

#[test]
fn an_indirect_jump_goes_to_the_label_with_its_address() {
    let source = "
        declare private @one
        declare private @two
        func @f(%offset: i64) -> i64 labels(@one, @two) {
          %to = add %offset, @two
          jump_indirect %to, labels(@one, @two), ^one, ^two
        ^one:
          return 1
        ^two:
          return 2
        }";
    assert_eq!(result(source, &[0]), Ok(2));
    assert!(matches!(result(source, &[2]), Err(Stop::Undefined(_))));
}

#[test]
fn a_failed_compare_and_exchange_stores_nothing() {
    let source = "
        global @fixed: i8 constant = 5
        func @f(%expected: i8) -> i8 {
          %old = compare_exchange @fixed, %expected, %expected seq_cst
          return %old
        }";
    assert_eq!(result(source, &[4]), Ok(5));
    assert!(matches!(result(source, &[5]), Err(Stop::Undefined(_))));
}

#[test]
fn a_multiply_add_is_fused_only_where_a_register_holds_the_format() {
    let function = "func @f(%a: f64, %c: f64) -> f64 {\n %r = fmuladd %a, %a, %c\n return %r\n}";
    let (a, bits) = (1.0 + f64::EPSILON, |x: f64| u128::from(x.to_bits()));
    let on = |isa| result(&format!("target {isa}\n{function}"), &[bits(a), bits(-(a * a))]);
    assert_eq!((on("rv32ifd"), on("rv32if")), (Ok(bits(f64::EPSILON * f64::EPSILON)), Ok(0)));
}

#[test]
fn the_library_has_what_the_widths_libgcc_has() {
    let call = |isa: &str, name: &str, ty: &str| {
        let body = format!("%r: {ty} = call @{name}(%a: {ty}, %a: {ty}) -> {ty}\n return %r");
        result(&format!("target {isa}\nfunc @f(%a: {ty}) -> {ty} {{\n {body}\n}}"), &[1 << 31])
    };
    assert_eq!(call("rv32i", "__muldi3", "i64"), Ok(1 << 62));
    assert_eq!(call("rv64i", "__multi3", "i128"), Ok(1 << 62));
    assert!(matches!(call("rv32i", "__multi3", "i128"), Err(Stop::Unsupported(_))));
}
