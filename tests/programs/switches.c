// Each way to lower a switch, against the same cases as a chain of comparisons.
#include <limits.h>
#define KEEP __attribute__((noinline))

static volatile int effect;

#define AS_CASE(value, result) case value: effect = result; return effect;
#define AS_TEST(value, result) if (*copy == (value)) return result;
#define AS_VALUE(value, result) value,
#define DEFINE(name, type, CASES) \
    KEEP int name##_switch(type x) { switch (x) { CASES(AS_CASE) } return -1; } \
    KEEP int name##_chain(volatile type *copy) { CASES(AS_TEST) return -1; } \
    static int name(void) { \
        static const type values[] = {CASES(AS_VALUE)}; \
        for (unsigned i = 0; i < sizeof values / sizeof *values; i++) \
            for (int step = -70; step <= 70; step++) { \
                volatile type x = (type)((unsigned long)values[i] + step); \
                if (name##_switch(x) != name##_chain(&x)) return 0; \
            } \
        return 1; \
    }

#define TABLE(F) F(-3, 1) F(-2, 2) F(0, 3) F(1, 4) F(2, 5) F(5, 6) F(6, 7) F(9, 8)
#define BITS(F) F(9, 1) F(10, 1) F(13, 1) F(32, 1) F(44, 1) F(72, 1)
#define SPARSE(F) F(INT_MIN, 1) F(-1000, 2) F(7, 3) F(4096, 4) F(70000, 5) F(INT_MAX, 6)
#define ENDS(F) F(LONG_MIN, 1) F(LONG_MIN + 1, 1) F(-1, 2) F(0, 2) F(LONG_MAX - 1, 3) F(LONG_MAX, 4)
#define MIXED(F) TABLE(F) F(200, 9) F(201, 9) F(202, 9) F(1000, 1) F(1002, 2) F(1003, 3) F(1005, 4) F(1006, 5) F(1008, 6)
#define BYTES(F) F(0, 1) F(1, 2) F(127, 3) F(128, 4) F(250, 5) F(251, 6) F(252, 7) F(253, 8) F(254, 9) F(255, 10)
#define HIGH(F) F(0x7fffffffu, 1) F(0x80000000u, 2) F(0x80000001u, 3) F(0xfffffffeu, 4) F(0xffffffffu, 5) F(0, 6)
#define FROM_TWO(F) F(2, 1) F(3, 2) F(4, 3) F(6, 4) F(7, 5) F(8, 6) F(9, 7)
#define BITS_FROM_ONE(F) F(1, 1) F(5, 1) F(9, 1) F(64, 1) F(-900, 2)

DEFINE(table, int, TABLE)
DEFINE(small_table, signed char, TABLE)
DEFINE(bits, int, BITS)
DEFINE(sparse, int, SPARSE)
DEFINE(ends, long, ENDS)
DEFINE(mixed, short, MIXED)
DEFINE(bytes, unsigned char, BYTES)
DEFINE(high, unsigned, HIGH)
DEFINE(from_two, int, FROM_TWO)
DEFINE(unsigned_from_two, unsigned char, FROM_TWO)
DEFINE(bits_from_one, long, BITS_FROM_ONE)

int main(void) {
    return !(table() && small_table() && bits() && sparse() && ends() && mixed() && bytes() && high())
        || !(from_two() && unsigned_from_two() && bits_from_one());
}
