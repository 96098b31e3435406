# Negates its argument, and destroys every register that it may.
	.globl	replaced
replaced:
	neg	a0, a0
	.irp	reg, a1, a2, a3, a4, a5, a6, a7, t0, t1, t2, t3, t4, t5, t6
	li	\reg, -1
	.endr
	.irp	reg, a0, a1, a2, a3, a4, a5, a6, a7, t0, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11
	fmv.d.x	f\reg, a1
	.endr
	ret
	.section	.note.GNU-stack, "", @progbits
