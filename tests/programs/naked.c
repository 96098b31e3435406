// needs: rv64
/* A naked function gets no prologue, whatever the flags ask for and its assembly clobbers. */
// flags: -fstack-protector-all -fno-omit-frame-pointer
#define NAKED __attribute__((naked, noinline))

NAKED long first_and_tenth(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
    __asm__("ld t0, 8(sp)\n add a0, a0, t0\n ret");
}

NAKED long stack_pointer(void) { __asm__("mv a0, sp\n ret" : : : "s1", "ra"); }

int main(void) {
    long own, seen = stack_pointer();
    __asm__ volatile("mv %0, sp" : "=r"(own) : "r"(seen));
    return own != seen || first_and_tenth(100, 2, 3, 4, 5, 6, 7, 8, 9, 10) != 110;
}
