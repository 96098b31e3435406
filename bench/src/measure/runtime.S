/* The fixed part of a program's reporting copy. copy.rs defines the names in capitals, and knows the three entries.

   No register is free, so those that are borrowed wait below sp, where the psABI lets a program keep nothing. */

#if __riscv_xlen == 64
#define LOAD ld
#define STORE sd
#define WORD 8
#else
#define LOAD lw
#define STORE sw
#define WORD 4
#endif

	.option norelax
	j dispatch
	j system_call
	j start

/* Reports the address in t0, and goes to the copy of the code there. The old t0 and t1 are at -8(sp) and -16(sp). */
dispatch:
	STORE t2, -24(sp)
	li t1, CURSOR		/* It lies just past the buffer. */
	lw t2, 0(t1)
	sw t0, 0(t2)
	addi t2, t2, 4
	sw t2, 0(t1)
	bne t2, t1, 1f
	jal t1, flush
1:	li t1, CODE
	sub t0, t0, t1
	li t1, CODE_BYTES
	bgeu t0, t1, give_up
	srli t0, t0, 1
	slli t0, t0, 2
	li t1, TABLE
	add t0, t0, t1
	lw t0, 0(t0)
	beqz t0, give_up
resume:
	LOAD t1, -16(sp)
	LOAD t2, -24(sp)
	jr t0

/* Comes before each system call, which may be the last, and goes on at t0. Registers wait as for `dispatch`. */
system_call:
	STORE t2, -24(sp)
	.irp number, 220, 221, 281, 435	/* clone, execve, execveat and clone3 */
	li t1, \number
	beq a7, t1, give_up
	.endr
	jal t1, flush
	j resume

/* Writes out the buffer, and returns to t1. */
flush:
	STORE a0, -32(sp)
	STORE a1, -40(sp)
	STORE a2, -48(sp)
	STORE a7, -56(sp)
	li a0, FILE
	li a1, BUFFER
	li t2, CURSOR
	lw a2, 0(t2)
	sw a1, 0(t2)
	sub a2, a2, a1
	li a7, 64		/* write */
	ecall
	bne a0, a2, give_up
	LOAD a0, -32(sp)
	LOAD a1, -40(sp)
	LOAD a2, -48(sp)
	LOAD a7, -56(sp)
	jr t1

give_up:
	li a0, 125
	li a7, 94		/* exit_group */
	ecall

/* Hides the vDSO, which only newer QEMUs have, and whose code has no copy. Its address is in the auxiliary vector,
   which follows the count of the arguments and two lists that end in null. */
start:
	mv t0, sp
	.rept 2
1:	addi t0, t0, WORD
	LOAD t1, 0(t0)
	bnez t1, 1b
	.endr
	mv t2, t0
2:	LOAD t1, WORD(t0)
	LOAD t3, 2 * WORD(t0)
	STORE t1, WORD(t2)
	STORE t3, 2 * WORD(t2)
	addi t0, t0, 2 * WORD
	li t3, 33		/* AT_SYSINFO_EHDR, which the next entry overwrites */
	beq t1, t3, 2b
	addi t2, t2, 2 * WORD
	bnez t1, 2b
	li t0, ENTRY
	j dispatch
