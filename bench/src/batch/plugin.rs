//! A QEMU plugin that counts how often each translated block runs. The build script compiles this file alone, into a
//! shared library that the `eggress` binary embeds.
//!
//! At exit it writes one line per block to QEMU's log: the address, the count, and the block's code, all in
//! hexadecimal. It uses version 1 of the plugin interface, which is that of QEMU 7.2 to 8.2.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::fmt::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// A translated block or one of its instructions.
type Handle = *mut c_void;

const READS_NO_REGISTERS: c_int = 0;

unsafe extern "C" {
    safe fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, callback: unsafe extern "C" fn(u64, Handle));
    safe fn qemu_plugin_register_atexit_cb(id: u64, callback: extern "C" fn(u64, Handle), data: Handle);
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        block: Handle,
        callback: extern "C" fn(c_uint, &'static AtomicU64),
        flags: c_int,
        data: &'static AtomicU64,
    );
    fn qemu_plugin_tb_vaddr(block: Handle) -> u64;
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
    fn qemu_plugin_insn_data(inst: Handle) -> *const u8;
    fn qemu_plugin_insn_size(inst: Handle) -> usize;
    fn qemu_plugin_outs(text: *const c_char);
}

struct Block {
    address: u64,
    insts: Vec<u32>,
    runs: AtomicU64,
}

static BLOCKS: Mutex<Vec<&Block>> = Mutex::new(Vec::new());

#[unsafe(export_name = "qemu_plugin_version")]
static VERSION: c_int = 1;

#[unsafe(no_mangle)]
extern "C" fn qemu_plugin_install(id: u64, _info: Handle, _argc: c_int, _argv: Handle) -> c_int {
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_atexit_cb(id, exited, std::ptr::null_mut());
    0
}

/// # Safety
/// `handle` must be the block that QEMU is translating.
unsafe extern "C" fn translated(_id: u64, handle: Handle) {
    // SAFETY: the block and its instructions are valid during this call, and an instruction's data has its size.
    unsafe {
        let inst = |index| {
            let inst = qemu_plugin_tb_get_insn(handle, index);
            let bytes = std::slice::from_raw_parts(qemu_plugin_insn_data(inst), qemu_plugin_insn_size(inst));
            bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
        };
        let insts = (0..qemu_plugin_tb_n_insns(handle)).map(inst).collect();
        let block =
            Box::leak(Box::new(Block { address: qemu_plugin_tb_vaddr(handle), insts, runs: AtomicU64::new(0) }));
        qemu_plugin_register_vcpu_tb_exec_cb(handle, entered, READS_NO_REGISTERS, &block.runs);
        BLOCKS.lock().expect("a panic ends the process").push(block);
    }
}

extern "C" fn entered(_cpu: c_uint, runs: &'static AtomicU64) {
    runs.fetch_add(1, Ordering::Relaxed);
}

extern "C" fn exited(_id: u64, _data: Handle) {
    let mut text = String::new();
    for Block { address, insts, runs } in BLOCKS.lock().expect("a panic ends the process").iter() {
        for number in [*address, runs.load(Ordering::Relaxed)].into_iter().chain(insts.iter().map(|&inst| inst.into()))
        {
            write!(text, "{number:x} ").expect("a string takes any text");
        }
        text.push('\n');
    }
    text.push('\0');
    // SAFETY: the text ends in a zero byte.
    unsafe { qemu_plugin_outs(text.as_ptr().cast()) }
}
