// Loops with a constant number of trips: with every remainder, in both directions, and with values that outlive them.
// flags: -fno-unroll-loops -fno-vectorize

#define OPAQUE __attribute__((noinline))
static volatile int one = 1;
static int data[300];

#define LOOPS(n)                                                                    \
    OPAQUE static unsigned up##n(const int *p) {                                    \
        unsigned sum = 0, last = 0, before = 0;                                     \
        for (int i = 0; i < n; i++) before = last, last = sum, sum = sum * 3 + p[i]; \
        return sum + 5 * last + 7 * before;                                         \
    }                                                                               \
    OPAQUE static unsigned down##n(int *p) {                                        \
        unsigned a = 1, b = 2;                                                      \
        for (int *q = p + 2 * n; q != p; q -= 2) {                                  \
            unsigned old = a;                                                       \
            a = b, b = old, q[-2] += a + q[0];                                      \
        }                                                                           \
        return a + p[0];                                                            \
    }                                                                               \
    OPAQUE static unsigned wrap##n(void) {                                          \
        unsigned sum = 0;                                                           \
        unsigned char i = 250;                                                      \
        do sum = sum * 5 + (i ^ one); while (++i != (unsigned char)(250 + n));      \
        return sum;                                                                 \
    }
#define EACH(do) do(4) do(6) do(8) do(9) do(11) do(12) do(100)
EACH(LOOPS)

// The same, with a number that the compiler cannot know.
OPAQUE static unsigned expected(int n) {
    unsigned sum = 0, last = 0, before = 0, a = 1, b = 2, carried = data[2 * n], wrapped = 0;
    for (int i = 0; i < n; i++) {
        unsigned old = a;
        before = last, last = sum, sum = sum * 3 + data[i];
        a = b, b = old, carried += data[2 * (n - 1 - i)] + a;
        wrapped = wrapped * 5 + ((unsigned char)(250 + i) ^ one);
    }
    return sum + 5 * last + 7 * before + a + carried + wrapped;
}

int main(void) {
    for (int i = 0; i < 300; i++) data[i] = i * i + one;
#define CHECK(n)                                                \
    {                                                           \
        unsigned wanted = expected(n * one), got = up##n(data); \
        if (got + down##n(data) + wrap##n() != wanted) return n; \
    }
    EACH(CHECK)
}
