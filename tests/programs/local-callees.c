// Values wait in the registers that a local callee spares: one that is a leaf, one that calls a leaf, one that jumps to
// a leaf, and one whose large frame takes a scratch register. A weak function may be replaced, so it spares none.
// needs: linux
#define KEEP __attribute__((noinline))

KEEP static long leaf(long a, long b) { return a * b + (a >> 3); }
KEEP static double real(double x, long n) { return x * n + 0.5; }
KEEP static long nested(long a) { return leaf(a, a + 1) - leaf(a, 2) + (long)real(a, 3); }
KEEP static long jumps(long a) { return leaf(a, 7); }

KEEP static long large(long a) {
    volatile long area[1000];
    area[999] = a, area[0] = 1;
    return area[999] + area[0];
}

KEEP __attribute__((weak)) long replaced(long a) { return a; }

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18)
#define LOAD(n) long i##n = seed + n; double d##n = seed - n;
#define SUM(n) + (n + 1) * (i##n - (long)d##n)
#define ACROSS(name, call) \
    KEEP long across_##name(void) { EACH(LOAD) long result = call; seed = 5; return result EACH(SUM); }

static volatile long seed = 5;
ACROSS(leaf, leaf(seed, seed))
ACROSS(nested, nested(seed))
ACROSS(jumps, jumps(seed))
ACROSS(large, large(seed))
ACROSS(replaced, replaced(seed))

int main(void) {
    const long kept = 4560;
    return across_leaf() != kept + 25 || across_nested() != kept + 35 || across_jumps() != kept + 35
        || across_large() != kept + 6 || across_replaced() != kept - 5;
}
