// flags: -O2 -fPIC
#include <fenv.h>
#include <stdatomic.h>
#include <stdio.h>

#define APART __attribute__((noinline))

_Thread_local int shared = 5;
static _Thread_local long own __attribute__((tls_model("local-exec")));
_Atomic int counter = 1;
_Atomic short flags = 6;

APART float third(float x, int mode) {
#pragma STDC FENV_ACCESS ON
    fesetround(mode);
    float result = x / 3;
    fesetround(FE_TONEAREST);
    return result;
}

APART int exchange(short expected) {
    atomic_fetch_add(&counter, 4);
    atomic_fetch_xor_explicit(&flags, 3, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
    return atomic_compare_exchange_strong(&flags, &expected, 70) + atomic_exchange(&counter, 0);
}

APART long shift_add(long a, long b) {
    __asm__("slli %0, %0, %2\n\tadd %0, %0, %1" : "+&r"(a) : "r"(b), "i"(3) : "t0");
    return own += a + shared++;
}

APART long double wide(unsigned __int128 a, double b) { return (long double)(a * a >> 70) + b * b + 1; }

int main(void) {
    printf("%a %a\n", third(1, FE_UPWARD), third(1, FE_DOWNWARD));
    printf("%d", exchange(5));
    printf(" %d %ld", flags, shift_add(2, 1));
    printf(" %ld %Lg\n", shift_add(1, 0), wide(1ul << 40, 1.5));
}
