// Operands of both signs are multiplied in 65 bits, which RV32 aligns less than RV64.
volatile long long minus = -16, large = 1ll << 62;
volatile unsigned long long small = 3, huge = -1;
int main(void) {
    long long product;
    if (__builtin_mul_overflow(small, minus, &product) || product != -48) return 1;
    return !__builtin_mul_overflow(huge, minus, &product) || !__builtin_mul_overflow(small, large, &product);
}
